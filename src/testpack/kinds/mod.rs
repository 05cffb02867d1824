//! The catalogue: errors that real migrations make, and correct variants that look like errors.
//!
//! A kind only says what becomes of a value. Whether that is an error is for the agreement to say, so a trimmed
//! value is a correct variant under `trim = true`.

mod any;
mod composite;
mod numbers;
pub mod structural;
mod text;
mod time;

use bigdecimal::BigDecimal;

pub use time::{nanos, shifted};

use crate::value::{Distance, Kind as ValueKind, Leeway, Type, Value};

/// Past the 65,535 bytes of MySQL's TEXT, the longest of the usual limits.
pub const LONG_TEXT: usize = 70_000;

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
        [
            "any type",
            "numbers",
            "time",
            "text",
            "booleans",
            "bytes",
            "UUIDs",
            "JSON",
            "arrays",
            "references",
            "rows",
            "documents",
            "settings",
        ][self as usize]
    }

    pub fn suits(self, value_type: &Type) -> bool {
        match (self, value_type) {
            (Family::Any, _)
            | (Family::Json | Family::Array, Type::Json)
            | (Family::Array, Type::Array(_)) => true,
            (Family::Number, _) => ValueKind::NUMBERS.has(value_type.kind()),
            (
                Family::Time,
                Type::Date | Type::Timestamp { .. } | Type::Time { .. } | Type::Interval,
            ) => true,
            (Family::Text, Type::Text { .. } | Type::Untyped | Type::Enum(_)) => true,
            (Family::Boolean, Type::Boolean)
            | (Family::Binary, Type::Binary)
            | (Family::Uuid, Type::Uuid | Type::ObjectId) => true,
            _ => false,
        }
    }
}

/// What a kind knows of the cell that it changes.
pub struct Context<'a> {
    /// The type of the side that gets the changed value.
    pub value_type: &'a Type,
    /// That side's smallest step in a number, and in time.
    pub step: BigDecimal,
    pub tick: i128,
    pub leeway: &'a Leeway,
    pub day_zone: chrono_tz::Tz,
    pub tolerance: Option<&'a Distance>,
    /// The same column in other rows.
    pub other_rows: &'a [Value],
    pub next_column: Option<&'a Value>,
    /// Values that the column's lookup or reference finds a row for.
    pub referable: &'a [Value],
    /// Both sides are documents, so types and absent fields matter.
    pub documents: bool,
}

type Edges = fn(&Value, &Context) -> Option<Vec<(Value, Value)>>;

#[derive(Clone, Copy)]
pub enum Make {
    /// What becomes of a value, if the kind applies to it.
    Change(fn(&Value, &Context) -> Option<Value>),
    /// Pairs of values near this one, all of which are planted.
    Edges(Edges),
    /// Made from more than one cell, by the generator.
    Elsewhere,
}

pub struct Kind {
    pub name: &'static str,
    pub family: Family,
    /// It is correct whatever the agreement, or it is aimed at the agreement's edge.
    pub variant: bool,
    pub arises: &'static str,
    pub make: Make,
}

const fn error(
    family: Family,
    name: &'static str,
    arises: &'static str,
    change: fn(&Value, &Context) -> Option<Value>,
) -> Kind {
    Kind {
        name,
        family,
        variant: false,
        arises,
        make: Make::Change(change),
    }
}

const fn variant(
    family: Family,
    name: &'static str,
    arises: &'static str,
    change: fn(&Value, &Context) -> Option<Value>,
) -> Kind {
    Kind {
        variant: true,
        ..error(family, name, arises, change)
    }
}

const fn edges(family: Family, name: &'static str, arises: &'static str, make: Edges) -> Kind {
    Kind {
        name,
        family,
        variant: true,
        arises,
        make: Make::Edges(make),
    }
}

const fn elsewhere(family: Family, name: &'static str, arises: &'static str) -> Kind {
    Kind {
        name,
        family,
        variant: false,
        arises,
        make: Make::Elsewhere,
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
