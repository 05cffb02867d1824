//! A config bound to both catalogs: which tables, columns and keys pair, and by what rule.

mod columns;
mod coverage;
mod left_out;
mod locations;
mod lookups;
mod sheet;
mod tables;
mod terms;
mod typing;

pub use columns::find as find_column;
pub use left_out::left_out;
pub use locations::Locations;
pub use tables::{Pairing, pair_tables, plan};
pub use terms::Term;

use crate::base::{Error, Located, Place, Sentence, Side, Sides};
use crate::config::{Agreement, ColumnSettings, Sql, TableAgreement, TableSettings};
use crate::connect::{Column, Input, Origin};
use crate::stage::Layout;
use crate::value::{Kind, Rule, TextRole};

pub enum Entry {
    Paired(Box<TablePlan>),
    /// A table that only `side` has.
    Unpaired {
        name: String,
        side: Side,
        label: String,
    },
    /// Nothing to compare, and nothing wrong.
    Noted {
        name: String,
        note: Sentence,
    },
    Unreadable {
        name: String,
        error: Error,
    },
}

impl Entry {
    pub fn plan(&self) -> Option<&TablePlan> {
        if let Entry::Paired(plan) = self { Some(plan) } else { None }
    }

    pub fn name(&self) -> &str {
        match self {
            Entry::Paired(plan) => &plan.name,
            Entry::Unpaired { name, .. } | Entry::Noted { name, .. } | Entry::Unreadable { name, .. } => name,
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
    pub strays: Vec<Stray>,
    pub notes: Vec<Sentence>,
    covered: Sides<Option<std::sync::Arc<coverage::Covered>>>,
}

impl TablePlan {
    /// A side's staged columns, in their order.
    pub fn fields(&self, side: Side) -> impl Iterator<Item = &Field> {
        self.columns.iter().filter_map(move |column| column.fields[side].as_ref())
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn redact(&self, sentence: &mut Sentence) {
        sentence.redact(|name| {
            self.columns.iter().any(|column| column.redact && name.is_none_or(|name| name == column.name))
        });
    }

    pub fn promised_rows(&self) -> Option<&Sql> {
        self.agreement.as_ref()?.filter.as_ref()
    }
}

#[derive(Clone, Debug)]
pub struct Stray {
    pub side: Side,
    pub path: String,
    pub values: u64,
}

#[derive(Clone)]
pub struct ColumnPlan {
    /// Its name in the config and in findings.
    pub name: String,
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
        !only_added && !self.agreement.as_ref().is_some_and(|agreement| agreement.unchecked)
    }

    pub fn convert(&self) -> Option<&Sql> {
        self.agreement.as_ref()?.convert.as_ref()
    }

    pub fn dangling_is_null(&self) -> bool {
        self.agreement.as_ref().is_some_and(|agreement| agreement.dangling_is_null)
    }

    pub fn dangling_is_dropped(&self) -> bool {
        self.agreement.as_ref().is_some_and(|agreement| agreement.dangling_is_dropped)
    }

    /// Whether `other` is a path inside this column's, on either side.
    pub fn encloses(&self, other: &ColumnPlan) -> bool {
        Side::BOTH.into_iter().any(|side| {
            let paths = [self, other].map(|column| column.fields[side].as_ref().and_then(|field| field.origin.path()));
            matches!(paths, [Some(outer), Some(inner)] if outer != inner && outer.contains(inner))
        })
    }

    /// It stands for an object whose members are columns of their own.
    pub fn is_shell(&self) -> bool {
        self.fields.iter().flatten().any(|field| matches!(field.origin, Origin::Shell(_)))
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
