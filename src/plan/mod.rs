//! Binds a config to the catalogs of both sides. It decides which tables, columns and keys pair,
//! and by what rule their values are compared.
//!
//! [`plan()`] is the entry point. It opens each table, pairs its columns and settles their types.
//! Then it looks across all tables for paths of documents that none compares, and for columns that
//! have to be redacted. [`Account::take`] holds the result against all that the source contains.

mod account;
mod by_name;
mod claims;
mod columns;
mod coverage;
mod field;
mod first_rows;
mod follows;
mod ignore;
mod key;
mod leeway;
mod locations;
mod lookups;
mod lost_sheet;
mod maps;
mod opening;
mod pair;
mod pairing;
mod parent_values;
mod redaction;
mod schema;
mod split;
mod tables;
mod terms;
mod typing;

use std::sync::Arc;

pub use account::{Account, State};
pub use key::find_column;
pub use locations::Locations;
pub use pairing::{Pairing, pair_tables};
pub use tables::{plan, table_names};
pub use terms::Term;

use crate::base::{Error, Located, Place, RedactableText, Side, Sides, names};
use crate::config::{
    Agreement, ColumnSettings, FollowsConfig, Others, Sql, TableAgreement, TableExceptions,
    TableSettings,
};
use crate::connect::documents::Path;
use crate::connect::{Column, Input, Origin};
use crate::stage::Layout;
use crate::value::{Kind, Rule, TextRole, Type, Value};

/// What becomes of one table.
///
/// Where a variant has `source`, that is the table's name in the source, if the source has it.
pub enum Entry {
    /// Both sides have the table, and it will be compared.
    Paired(Box<TablePlan>),
    /// Only `side` has the table.
    Unpaired {
        name: String,
        side: Side,
        source: Option<String>,
        label: String,
    },
    /// The table is agreed `unchecked`.
    Excused {
        name: String,
        source: Option<String>,
        why: String,
    },
    /// The table of `side` has no rows, and so made no collection on the other side.
    Empty { name: String, side: Side },
    /// The table could not be opened or planned.
    Unreadable {
        name: String,
        source: Option<String>,
        error: Error,
    },
}

impl Entry {
    /// Explains an entry that is not compared, and yet is no failure. Other entries have no note.
    pub fn note(&self) -> Option<String> {
        match self {
            Entry::Excused { why, .. } => Some(format!("Not compared, as agreed: {why}")),
            Entry::Empty { side, .. } => Some(format!(
                "The {side}'s table is empty, and the {} has no collection for it.",
                side.other()
            )),
            Entry::Paired(_) | Entry::Unpaired { .. } | Entry::Unreadable { .. } => None,
        }
    }

    /// The name of the source's table, if this entry itself reports that it was not compared.
    fn uncompared_source(&self) -> Option<&str> {
        match self {
            Entry::Unpaired { source, .. } | Entry::Unreadable { source, .. } => source.as_deref(),
            Entry::Paired(_) | Entry::Excused { .. } | Entry::Empty { .. } => None,
        }
    }

    pub fn plan(&self) -> Option<&TablePlan> {
        match self {
            Entry::Paired(plan) => Some(plan),
            _ => None,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Entry::Paired(plan) => &plan.name,
            Entry::Unpaired { name, .. }
            | Entry::Excused { name, .. }
            | Entry::Empty { name, .. }
            | Entry::Unreadable { name, .. } => name,
        }
    }
}

/// How one table is read on both sides and compared.
#[derive(Clone)]
pub struct TablePlan {
    pub name: String,
    pub inputs: Sides<Input>,
    pub columns: Vec<ColumnPlan>,
    /// The key's positions in `columns`. With no key, rows are compared as multisets.
    pub key: Vec<usize>,
    pub agreement: Option<TableAgreement>,
    pub follows: Option<Follows>,
    pub exceptions: Option<Arc<TableExceptions>>,
    pub settings: TableSettings,
    pub queries: Sides<Option<Located<String>>>,
    /// Populated paths of documents that no table compares.
    pub uncompared_paths: Vec<UncomparedPath>,
    pub notes: Vec<RedactableText>,
    /// Whether the config has a section for it. If not, it was paired by its name.
    pub has_section: bool,
    /// Whether either side's stored rows may hold a redacted value, if only for another section.
    pub stores_redacted: bool,
    /// The keys that make rows of documents, such as `source_each`, as `key = value`.
    readings: Vec<String>,
    /// Whether a file's first row is known to be a header: the user referred to some column by
    /// name, and no cell of that row is a number.
    has_known_header: bool,
    /// For a side that is read as documents, what all the tables that they feed compare of them.
    covered: Sides<Option<Arc<coverage::Covered>>>,
}

/// The table whose promise another's rows follow.
#[derive(Clone)]
pub struct Follows {
    /// The positions of the child's columns that hold the key of `parent`.
    pub columns: Vec<usize>,
    /// It has only the columns that say which rows are promised, and its key is what is referred to.
    pub parent: Arc<TablePlan>,
}

impl TablePlan {
    /// A side's staged columns, in their order.
    pub fn fields(&self, side: Side) -> impl Iterator<Item = &Field> {
        self.columns
            .iter()
            .filter_map(move |column| column.fields[side].as_ref())
    }

    /// Its two sides, and all that its lookups and its parents read.
    pub fn all_inputs(&self) -> Vec<&Input> {
        let lookups = self
            .columns
            .iter()
            .flat_map(ColumnPlan::lookups_and_references);
        let mut inputs = Vec::from_iter(self.inputs.iter());
        inputs.extend(lookups.map(|lookup| &lookup.input));
        if let Some(follows) = &self.follows {
            inputs.extend(follows.parent.all_inputs());
        }
        inputs
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// Blanks the data in `sentence` that comes, or may come, from a redacted column.
    pub fn redact(&self, sentence: &mut RedactableText) {
        sentence.redact(|name| {
            self.columns
                .iter()
                .any(|column| column.redact && name.is_none_or(|name| name == column.name))
        });
    }

    /// What is agreed of the target's rows outside the promise.
    pub fn others(&self) -> Option<Others> {
        self.agreement.as_ref()?.others
    }

    /// Whether the table's agreement has `query = true`.
    pub fn is_query_agreed(&self) -> bool {
        self.agreement
            .as_ref()
            .is_some_and(|agreement| agreement.query)
    }

    /// What the target is, such as "a view", if it may only show the source's own rows and no
    /// agreement accepts that.
    pub fn unagreed_view(&self) -> Option<&'static str> {
        if self.is_query_agreed() {
            return None;
        }
        self.inputs.target.table.computed
    }

    /// The `where` of the table's agreement, which limits the promise to some rows.
    pub fn promised_rows(&self) -> Option<&Sql> {
        self.agreement.as_ref()?.filter.as_ref()
    }

    pub fn follows_config(&self) -> Option<&FollowsConfig> {
        self.agreement.as_ref()?.follows.as_ref()
    }

    /// Whether the agreement promises only some rows, by a `where` or by `follows`.
    pub fn limits_rows(&self) -> bool {
        self.promised_rows().is_some() || self.follows_config().is_some()
    }

    /// Whether a key that repeats in the source is a `duplicate`, even if the target repeats it too.
    /// That is so for merged sources, whose rows have collided then.
    pub fn needs_distinct_keys(&self) -> bool {
        !self.key.is_empty() && self.inputs.source.table.parts.len() > 1
    }

    /// Whether a `derive` mentions the column. Only the engine can tell whether it reads it.
    pub fn may_derive_from(&self, column: &ColumnPlan) -> bool {
        let mut derives = self.columns.iter().filter_map(ColumnPlan::derive);
        derives.any(|derive| names::is_mentioned(&column.name, &derive.text))
    }

    /// The text of all its agreements' and settings' SQL.
    fn all_sql(&self) -> Vec<String> {
        let mut all: Vec<&Sql> = self.settings.filters.iter().flatten().collect();
        all.extend(self.promised_rows());
        for column in &self.columns {
            all.extend(column.settings.transforms.iter().flatten());
            all.extend(column.convert());
        }
        all.into_iter().map(|sql| sql.text.value.clone()).collect()
    }

    /// Drops the columns that are not `wanted`, but never those of the key or of `follows`.
    fn retain_columns(&mut self, wanted: impl Fn(&ColumnPlan) -> bool) {
        let mut referred: Vec<&mut usize> = self.key.iter_mut().collect();
        if let Some(follows) = &mut self.follows {
            referred.extend(&mut follows.columns);
        }
        let mut new_positions = Vec::new();
        let mut next_indexes = Sides::<usize>::default();
        for (position, mut column) in std::mem::take(&mut self.columns).into_iter().enumerate() {
            new_positions.push(self.columns.len());
            if !wanted(&column) && !referred.iter().any(|index| **index == position) {
                continue;
            }
            for side in Side::BOTH {
                if let Some(field) = &mut column.fields[side] {
                    field.index = next_indexes[side];
                    next_indexes[side] += 1;
                }
            }
            self.columns.push(column);
        }
        for index in referred {
            *index = new_positions[*index];
        }
    }
}

/// A path that holds values in some documents, and that no table compares or ignores.
#[derive(Clone, Debug)]
pub struct UncomparedPath {
    pub side: Side,
    pub path: String,
    /// The path as reports give it, which redaction may hide.
    pub shown: String,
    /// How many values the documents hold at the path.
    pub values: u64,
}

/// How one column is read on each side that has it, and compared.
#[derive(Clone)]
pub struct ColumnPlan {
    /// Its name in the config and in findings.
    pub name: String,
    /// Its real name, if that may be data and `name` is a redacted stand-in.
    pub hidden_name: Option<String>,
    /// Where its section is in the config, if it has one.
    pub place: Option<Place>,
    pub fields: Sides<Option<Field>>,
    /// Equality under the agreement.
    pub rule: Rule,
    pub agreement: Option<Agreement>,
    pub settings: ColumnSettings,
    /// The entry of `ignore` that leaves it out.
    pub ignored: Option<Located<String>>,
    /// Only the source has it, and another section of a split table compares it.
    pub is_in_other_section: bool,
    pub lookups: Sides<Option<LookupPlan>>,
    /// The table that its values point to, which shows whether a reference dangles.
    pub references: Option<LookupPlan>,
    /// The keys that say how it is read, as `key = value`.
    pub readings: Vec<String>,
    pub redact: bool,
}

impl ColumnPlan {
    pub fn has_lookup(&self) -> bool {
        self.lookups.iter().any(Option::is_some)
    }

    /// Whether `side` really has the column. The source lacks one that is derived from others.
    pub fn is_stored_on(&self, side: Side) -> bool {
        let field = self.fields[side].as_ref();
        field.is_some_and(|field| field.origin != Origin::Blank)
    }

    /// Whether both sides have the column, or a `derive` stands in for the source's.
    pub fn is_paired(&self) -> bool {
        self.fields.iter().all(Option::is_some)
    }

    /// Whether the migration promises the column's values.
    ///
    /// It does unless the column is agreed `unchecked`, or is ignored and in the target only.
    pub fn is_promised(&self) -> bool {
        let is_ignored_addition = self.ignored.is_some() && self.fields.source.is_none();
        let is_unchecked = self
            .agreement
            .as_ref()
            .is_some_and(|agreement| agreement.unchecked);
        !is_ignored_addition && !is_unchecked
    }

    /// The agreement's SQL for the target's value, be it a `convert` or a `derive`.
    pub fn convert(&self) -> Option<&Sql> {
        self.agreement.as_ref()?.convert.as_ref()
    }

    pub fn derive(&self) -> Option<&Sql> {
        self.agreement.as_ref()?.derive()
    }

    pub fn dangling_is_null(&self) -> bool {
        self.agreement
            .as_ref()
            .is_some_and(|agreement| agreement.dangling_is_null)
    }

    pub fn dangling_is_dropped(&self) -> bool {
        self.agreement
            .as_ref()
            .is_some_and(|agreement| agreement.dangling_is_dropped)
    }

    /// Whether `other` is a path inside this column's, on either side.
    pub fn encloses(&self, other: &ColumnPlan) -> bool {
        for side in Side::BOTH {
            if let Some(outer) = self.stored_path(side)
                && let Some(inner) = other.stored_path(side)
                && outer != inner
                && outer.contains(inner)
            {
                return true;
            }
        }
        false
    }

    /// The column's path on `side`, if that side has the column and is read as documents.
    pub fn stored_path(&self, side: Side) -> Option<&Path> {
        self.fields[side].as_ref()?.origin.path()
    }

    /// The column's stored name on `side`, if that side has the column.
    fn stored_name(&self, side: Side) -> Option<&str> {
        let field = self.fields[side].as_ref()?;
        self.is_stored_on(side)
            .then_some(field.column.name.as_str())
    }

    /// Each step of the lookups of both sides, and then `references`.
    fn lookups_and_references(&self) -> impl Iterator<Item = &LookupPlan> {
        let all = self.lookups.iter().chain([&self.references]).flatten();
        all.flat_map(LookupPlan::steps)
    }

    /// Whether the column stands for an object whose members are columns of their own.
    pub fn is_container(&self) -> bool {
        self.fields
            .iter()
            .flatten()
            .any(|field| matches!(field.origin, Origin::Container(_)))
    }
}

/// One side of a column.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its position among its side's staged columns.
    pub index: usize,
    pub origin: Origin,
    /// The column as the location declares it.
    pub column: Column,
    pub layout: Layout,
    pub text: TextRole,
    /// For a field of documents, the kind of most of its values.
    pub usual_kind: Option<Kind>,
}

impl Field {
    /// The cell that is read as `value`, if the field keeps its UUIDs as bytes or its timestamps as numbers.
    pub fn as_stored(&self, value: &Value) -> Option<Value> {
        let reading = self.layout.reading.as_ref()?;
        let kind = match self.usual_kind.unwrap_or(self.column.value_type.kind()) {
            // BSON's legacy UUIDs have no type of their own, and so pass for text.
            Kind::Text if self.column.value_type == Type::Any => Kind::Other,
            kind => kind,
        };
        reading.store_as(kind, value)
    }
}

/// A table in which values are looked up.
#[derive(Clone)]
pub struct LookupPlan {
    pub from: Located<String>,
    pub on: Side,
    pub input: Input,
    /// `match`, then any `take`, then the columns that `filter` may use.
    pub fields: Vec<Field>,
    pub has_take: bool,
    /// What other compared columns take from the same row. With `take`, they tell the rows apart.
    /// They are staged after `fields`.
    pub other_takes: Vec<OtherTake>,
    pub repeats: Repeats,
    /// The step that looks up what this one takes.
    pub next: Option<Box<LookupPlan>>,
    /// For `references` from a column with a `type`: the same, with `match` read as that column is. A
    /// reference dangles only if it finds no row either way.
    pub read_alike: Option<Box<LookupPlan>>,
    pub filter: Option<Sql>,
    /// The lookup as the config wrote it, for the evidence.
    pub written: String,
}

/// What another column takes from the row that a lookup finds.
#[derive(Clone)]
pub struct OtherTake {
    /// That column's position, before any is dropped from the plan.
    column: usize,
    pub field: Field,
}

/// What it means if two rows of a lookup's table have the same `take`, which could hide a wrong
/// reference.
#[derive(Clone, Copy, PartialEq)]
pub struct Repeats {
    /// Whether `take_repeats` accepts that.
    pub are_agreed: bool,
    /// Whether the migration made that table, so that a repeat, also of `match`, is its fault and
    /// not the config's. Such rows are then found by no value, and there is no error.
    pub are_findings: bool,
}

impl LookupPlan {
    /// This step, and those that follow it.
    pub fn steps(&self) -> impl Iterator<Item = &LookupPlan> {
        std::iter::successors(Some(self), |step| step.next.as_deref())
    }

    /// The field whose value replaces the one that is looked up. `references` has none.
    pub fn take(&self) -> Option<&Field> {
        self.steps().last()?.own_take()
    }

    fn take_mut(&mut self) -> Option<&mut Field> {
        match &mut self.next {
            Some(next) => next.take_mut(),
            None => self.fields.get_mut(1),
        }
    }

    /// The field that this step takes.
    pub fn own_take(&self) -> Option<&Field> {
        if !self.has_take {
            return None;
        }
        self.fields.get(1)
    }
}
