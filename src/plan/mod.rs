//! A config bound to both catalogs: which tables, columns and keys pair, and by what rule.

mod account;
mod columns;
mod coverage;
mod first_rows;
mod locations;
mod lookups;
mod redaction;
mod schema;
mod tables;
mod terms;
mod typing;

pub use account::{Account, Accounted, State};
pub use columns::find as find_column;
pub use locations::Locations;
pub use tables::{Pairing, pair_tables, plan};
pub use terms::Term;

use crate::base::{Error, Located, Place, RedactableText, Side, Sides};
use crate::config::{Agreement, ColumnSettings, Others, Sql, TableAgreement, TableSettings};
use crate::connect::{Column, Input, Origin};
use crate::stage::Layout;
use crate::value::{Kind, Rule, TextRole};

/// What becomes of one table. In each, `source` is the name of the source's table, if it has one.
pub enum Entry {
    Paired(Box<TablePlan>),
    /// A table that only `side` has.
    Unpaired {
        name: String,
        side: Side,
        source: Option<String>,
        label: String,
    },
    /// It is agreed `unchecked`.
    Excused {
        name: String,
        source: Option<String>,
        why: String,
    },
    /// The table of `side` has no rows, and so made no collection on the other.
    Empty {
        name: String,
        side: Side,
    },
    Unreadable {
        name: String,
        source: Option<String>,
        error: Error,
    },
}

impl Entry {
    /// Why nothing is compared and nothing is wrong, if that is so.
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

    /// The source's table, if this entry itself reports that it was not compared.
    fn source_without_rows(&self) -> Option<&str> {
        match self {
            Entry::Unpaired { source, .. } | Entry::Unreadable { source, .. } => source.as_deref(),
            Entry::Paired(_) | Entry::Excused { .. } | Entry::Empty { .. } => None,
        }
    }
    pub fn plan(&self) -> Option<&TablePlan> {
        if let Entry::Paired(plan) = self {
            Some(plan)
        } else {
            None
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

#[derive(Clone)]
pub struct TablePlan {
    pub name: String,
    pub inputs: Sides<Input>,
    pub columns: Vec<ColumnPlan>,
    /// Positions in `columns`. With none, rows are compared as multisets.
    pub key: Vec<usize>,
    pub agreement: Option<TableAgreement>,
    pub settings: TableSettings,
    pub queries: Sides<Option<Located<String>>>,
    /// Populated paths of documents that no table compares.
    pub uncompared_paths: Vec<UncomparedPath>,
    pub notes: Vec<RedactableText>,
    /// Each `each` and unpivot, as `key = value`.
    readings: Vec<String>,
    /// The user called some column by a name that no number stands beside, which shows that a file's first row is
    /// a header.
    has_known_header: bool,
    covered: Sides<Option<std::sync::Arc<coverage::Covered>>>,
}

impl TablePlan {
    /// A side's staged columns, in their order.
    pub fn fields(&self, side: Side) -> impl Iterator<Item = &Field> {
        self.columns
            .iter()
            .filter_map(move |column| column.fields[side].as_ref())
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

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

    pub fn is_query_agreed(&self) -> bool {
        self.agreement
            .as_ref()
            .is_some_and(|agreement| agreement.query)
    }

    /// What the target is, such as "a view", if it may only show the source's own rows and that is not agreed.
    pub fn unagreed_view(&self) -> Option<&'static str> {
        self.inputs
            .target
            .table
            .computed
            .filter(|_| !self.is_query_agreed())
    }

    pub fn promised_rows(&self) -> Option<&Sql> {
        self.agreement.as_ref()?.filter.as_ref()
    }
}

#[derive(Clone, Debug)]
pub struct UncomparedPath {
    pub side: Side,
    pub path: String,
    /// The path as reports give it, which redaction may hide.
    pub shown: String,
    pub values: u64,
}

#[derive(Clone)]
pub struct ColumnPlan {
    /// Its name in the config and in findings.
    pub name: String,
    /// The name that it had, if that may be data and `name` stands in for it.
    pub hidden_name: Option<String>,
    pub place: Option<Place>,
    pub fields: Sides<Option<Field>>,
    /// Equality under the agreement.
    pub rule: Rule,
    pub agreement: Option<Agreement>,
    pub settings: ColumnSettings,
    /// The entry of `ignore` that leaves it out.
    pub ignored: Option<Located<String>>,
    pub lookups: Sides<Option<LookupPlan>>,
    pub references: Option<LookupPlan>,
    /// The keys that say how it is read, as `key = value`.
    pub readings: Vec<String>,
    pub redact: bool,
}

impl ColumnPlan {
    pub fn is_paired(&self) -> bool {
        self.fields.iter().all(Option::is_some)
    }

    /// Whether the agreement promises its values.
    pub fn is_promised(&self) -> bool {
        let only_added = self.ignored.is_some() && self.fields.source.is_none();
        !only_added
            && !self
                .agreement
                .as_ref()
                .is_some_and(|agreement| agreement.unchecked)
    }

    pub fn convert(&self) -> Option<&Sql> {
        self.agreement.as_ref()?.convert.as_ref()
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
        Side::BOTH.into_iter().any(|side| {
            let paths = [self, other].map(|column| {
                column.fields[side]
                    .as_ref()
                    .and_then(|field| field.origin.path())
            });
            matches!(paths, [Some(outer), Some(inner)] if outer != inner && outer.contains(inner))
        })
    }

    /// It stands for an object whose members are columns of their own.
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
    /// As the location declares it.
    pub column: Column,
    pub layout: Layout,
    pub text: TextRole,
    /// For a field of documents, the kind of most of its values.
    pub usual_kind: Option<Kind>,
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
    pub filter: Option<Sql>,
    /// As it was written, for the evidence.
    pub written: String,
}

impl LookupPlan {
    pub fn take(&self) -> Option<&Field> {
        self.fields.get(1).filter(|_| self.has_take)
    }
}
