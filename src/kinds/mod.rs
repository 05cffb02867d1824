//! The catalogue: errors that real migrations make, and correct variants that look like errors.
//!
//! A kind only says what becomes of a value. Whether that is an error is for the agreement to say,
//! so a trimmed value is a correct variant under `trim = true`.
//!
//! Each kind also says how it is recognised in two real cells that differ. So the same entry plants
//! an error for `testpack`, and names it as a cause for `reconcile`.

mod any;
mod composite;
pub mod formats;
mod hypothesis;
mod numbers;
mod shift;
mod spelling;
pub mod structural;
mod text;
mod time;
mod zones;

use bigdecimal::BigDecimal;

pub use formats::FIRST_YEAR;
pub use hypothesis::{Hypothesis, Neighbour, Neighbours, Pair, Reference, Strength, Term};
pub use shift::{nanos, shifted};

use crate::value::{Distance, Kind as ValueKind, Kinds, Leeway, Type, Value};

/// The length of a long text where no type limits it. It is past the 65,535 bytes of MySQL's TEXT,
/// the longest of the usual limits.
pub const LONG_TEXT: usize = 70_000;

/// What a kind applies to: a type of column, or something larger than a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Any,
    Number,
    Time,
    Text,
    Boolean,
    Binary,
    Uuid,
    Json,
    Array,
    Reference,
    Row,
    Document,
    Setting,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Family::Any => "any type",
            Family::Number => "numbers",
            Family::Time => "time",
            Family::Text => "text",
            Family::Boolean => "booleans",
            Family::Binary => "bytes",
            Family::Uuid => "UUIDs",
            Family::Json => "JSON",
            Family::Array => "arrays",
            Family::Reference => "references",
            Family::Row => "rows",
            Family::Document => "documents",
            Family::Setting => "settings",
        }
    }

    /// Whether a column's type alone calls for the kinds of this family.
    pub fn suits(self, value_type: &Type) -> bool {
        match self {
            Family::Any => true,
            Family::Number => ValueKind::NUMBERS.has(value_type.kind()),
            Family::Time => matches!(
                value_type,
                Type::Date | Type::Timestamp { .. } | Type::Time { .. } | Type::Interval
            ),
            Family::Text => matches!(
                value_type,
                Type::Text { .. } | Type::Untyped | Type::Enum(_)
            ),
            Family::Boolean => matches!(value_type, Type::Boolean),
            Family::Binary => matches!(value_type, Type::Binary),
            Family::Uuid => matches!(value_type, Type::Uuid | Type::ObjectId),
            Family::Json => matches!(value_type, Type::Json),
            Family::Array => matches!(value_type, Type::Json | Type::Array(_)),
            Family::Reference | Family::Row | Family::Document | Family::Setting => false,
        }
    }

    /// Whether a kind of this family could have made `pair`. It only saves time.
    fn could_make(self, pair: &Pair) -> bool {
        let has = |kinds: Kinds| kinds.has(pair.source.kind()) || kinds.has(pair.target.kind());
        let has_one = |kind: ValueKind| has(Kinds::of(&[kind]));
        match self {
            Family::Any | Family::Document => true,
            Family::Number => ValueKind::NUMBERS.has(pair.source.kind()),
            Family::Time => nanos(pair.source).or(nanos(pair.target)).is_some(),
            Family::Text => has_one(ValueKind::Text),
            Family::Boolean => has_one(ValueKind::Boolean),
            Family::Binary => has_one(ValueKind::Binary),
            Family::Uuid => has_one(ValueKind::Uuid) || has_one(ValueKind::ObjectId),
            Family::Json | Family::Array => has(Kinds::of(&[
                ValueKind::Json,
                ValueKind::Array,
                ValueKind::Object,
            ])),
            Family::Reference => pair.reference.is_some(),
            Family::Row | Family::Setting => false,
        }
    }
}

/// What a kind knows of the cell that it changes.
pub struct Context<'a> {
    /// The type of the side that gets the changed value.
    pub value_type: &'a Type,
    /// That side's smallest step in a number.
    pub step: BigDecimal,
    /// That side's smallest step in time, in nanoseconds.
    pub tick: i128,
    /// The differences that the column's agreement allows.
    pub leeway: &'a Leeway,
    /// The zone in which an agreed `precision` of a day is counted.
    pub day_zone: chrono_tz::Tz,
    pub tolerance: Option<&'a Distance>,
    /// Values of the same column in other rows.
    pub other_rows: &'a [Value],
    pub next_column: Option<&'a Value>,
    /// Values that the column's lookup or reference finds a row for.
    pub referable: &'a [Value],
    /// Whether both sides are documents, so that types and absent fields matter.
    pub documents: bool,
}

/// Gives what becomes of a value, or `None` if the kind does not apply to it.
type Change = fn(&Value, &Context) -> Option<Value>;

/// Gives pairs of values near a value: one that a side keeps, and one that the other side gets.
type Edges = fn(&Value, &Context) -> Option<Vec<(Value, Value)>>;

/// How the cases of a kind are made.
#[derive(Clone, Copy)]
pub enum Make {
    /// One value is changed.
    Change(Change),
    /// Several pairs of values are made, and all of them are planted.
    Edges(Edges),
    /// The generator makes the case itself, from more than one cell.
    Elsewhere,
}

/// How a kind is recognised in two cells that differ.
#[derive(Clone, Copy)]
enum Recognise {
    /// It is no change to one cell, or is no error.
    Never,
    /// The change that plants it gives the target's value. The text sums that up.
    AsPlanted(&'static str),
    /// It has a parameter, or several forms. The function gives those that may fit a pair, with the
    /// likeliest first.
    Fitted(fn(&Pair) -> Vec<Hypothesis>),
}

/// An entry of the catalogue.
pub struct Kind {
    pub name: &'static str,
    pub family: Family,
    /// Whether the kind is correct whatever the agreement, or is aimed at the agreement's edge.
    pub variant: bool,
    /// How it comes about in a real migration, as the manual says it.
    pub arises: &'static str,
    pub make: Make,
    recognise: Recognise,
}

impl Kind {
    const fn shows(self, summary: &'static str) -> Kind {
        Kind {
            recognise: Recognise::AsPlanted(summary),
            ..self
        }
    }

    const fn fitted(self, fit: fn(&Pair) -> Vec<Hypothesis>) -> Kind {
        Kind {
            recognise: Recognise::Fitted(fit),
            ..self
        }
    }

    /// Each way in which this kind gives the pair's target from its source.
    pub fn hypotheses(&self, pair: &Pair) -> Vec<Hypothesis> {
        if !self.family.could_make(pair) {
            return Vec::new();
        }
        let mut hypotheses = match (self.recognise, self.make) {
            (Recognise::Fitted(fit), _) => fit(pair),
            (Recognise::AsPlanted(summary), Make::Change(change)) => {
                let documents = pair.rule.documents;
                vec![Hypothesis::change(summary, move |value| {
                    change_alone(change, value, documents)
                })]
            }
            _ => Vec::new(),
        };
        hypotheses.retain(|hypothesis| hypothesis.explains(pair));
        hypotheses
    }
}

/// Makes a change that needs to know nothing of the value's column.
fn change_alone(change: Change, value: &Value, documents: bool) -> Option<Value> {
    let context = Context {
        value_type: &Type::Any,
        step: BigDecimal::default(),
        tick: 1,
        leeway: &Leeway::default(),
        day_zone: chrono_tz::Tz::UTC,
        tolerance: None,
        other_rows: &[],
        next_column: None,
        referable: &[],
        documents,
    };
    change(value, &context)
}

/// A kind that damages one value.
const fn error(family: Family, name: &'static str, arises: &'static str, change: Change) -> Kind {
    Kind {
        name,
        family,
        variant: false,
        arises,
        make: Make::Change(change),
        recognise: Recognise::Never,
    }
}

/// A kind that gives the same value in another form.
const fn variant(family: Family, name: &'static str, arises: &'static str, change: Change) -> Kind {
    Kind {
        variant: true,
        ..error(family, name, arises, change)
    }
}

/// A kind that plants pairs on both sides of a limit of the agreement.
const fn edges(family: Family, name: &'static str, arises: &'static str, make: Edges) -> Kind {
    Kind {
        name,
        family,
        variant: true,
        arises,
        make: Make::Edges(make),
        recognise: Recognise::Never,
    }
}

/// A kind that the generator plants itself.
const fn elsewhere(family: Family, name: &'static str, arises: &'static str) -> Kind {
    Kind {
        name,
        family,
        variant: false,
        arises,
        make: Make::Elsewhere,
        recognise: Recognise::Never,
    }
}

pub const ROW_MISSING: Kind = elsewhere(
    Family::Row,
    "row-missing",
    "A failed batch or a swallowed duplicate-key error loses a row",
);
pub const ROW_EXTRA: Kind = elsewhere(
    Family::Row,
    "row-extra",
    "A row deleted at the source, or left by a test load, stays in the target",
);
pub const ROW_DUPLICATED: Kind = elsewhere(
    Family::Row,
    "row-duplicated",
    "A retried batch is loaded twice",
);
pub const KEY_CHANGED: Kind = elsewhere(
    Family::Row,
    "key-changed",
    "The target numbers its rows anew",
);
pub const ROW_ORDER: Kind = Kind {
    variant: true,
    ..elsewhere(Family::Row, "row-order", "Rows arrive in another order")
};
pub const UNCHANGED: Kind = Kind {
    variant: true,
    ..elsewhere(
        Family::Any,
        "unchanged",
        "A value, real or hard to carry, arrives as it was",
    )
};
pub const TRANSFORMED: Kind = elsewhere(
    Family::Setting,
    "transformed",
    "The migration did to a value what a transform does to it",
);
pub const COLLIDES: Kind = elsewhere(
    Family::Setting,
    "collides",
    "Two values, such as those around a literal in the SQL, give one result",
);
pub const FILTERED: Kind = elsewhere(
    Family::Setting,
    "filtered-row",
    "A row at or past the edge of a filter is lost or added",
);

/// The kinds of every family.
pub fn catalogue() -> impl Iterator<Item = &'static Kind> + Clone {
    const MADE_ELSEWHERE: &[Kind] = &[
        ROW_MISSING,
        ROW_EXTRA,
        ROW_DUPLICATED,
        KEY_CHANGED,
        ROW_ORDER,
        TRANSFORMED,
        COLLIDES,
        FILTERED,
    ];
    [
        any::KINDS,
        &[UNCHANGED],
        numbers::KINDS,
        time::KINDS,
        text::KINDS,
        composite::KINDS,
        structural::KINDS,
        MADE_ELSEWHERE,
    ]
    .into_iter()
    .flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_columns_get_the_kinds_for_arrays_too() {
        assert!(Family::Json.suits(&Type::Json));
        assert!(Family::Array.suits(&Type::Json));
        assert!(!Family::Text.suits(&Type::Json));
    }
}
