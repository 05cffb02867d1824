//! The value model and the one equality rule, in plain Rust.
//!
//! A [`Value`] is one cell, and a [`Type`] is what a column declares. [`Rule::same`] says whether
//! two cells are equal. [`Canon`] gives each cell a text form, so that SQL can ask the same thing.

pub mod bytes;
mod canon;
mod decidable;
mod equality;
pub mod exact;
pub mod extended;
pub mod json;
mod kinds;
pub mod moment;
pub mod number;
mod number_format;
mod paths;
mod pattern;
mod read;
mod reading;
mod rule;
pub mod serial;
mod small;
mod spell;
mod stats;
mod types;
mod uuid_bytes;

use bigdecimal::BigDecimal;

pub use canon::{Canon, Form, Use};
pub use kinds::{Kind, Kinds};
pub use read::{Spelling, read};
pub use reading::{EPOCH_UNITS, Reading};
pub use rule::{Distance, Leeway, Precision, Rounding, Rule, Scale, SideRule, TextRole};
pub use small::SmallDecimal;
pub use stats::ColumnStats;
pub use types::{Digits, Type};
pub use uuid_bytes::ByteOrder;

/// The deepest nesting of arrays and documents. MongoDB itself stops at 100 for users' data.
pub const MAX_DEPTH: usize = 128;

/// One cell, held exactly.
///
/// The derived `==` means that two cells are stored alike. [`Rule::same`] is the equality rule.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    /// A field that a document lacks, where the other side is documents too.
    Absent,
    Boolean(bool),
    Number(BigDecimal),
    Real(f32),
    /// A double. A decimal column's NaN and infinities are also held as this.
    Float(f64),
    Text(String),
    Binary(Vec<u8>),
    /// Days from 1970.
    Date(i64),
    /// A timestamp with no zone, in nanoseconds from 1970.
    Local(i128),
    /// Nanoseconds from 1970 in UTC.
    Instant(i128),
    /// The date or timestamp after, or before, all others.
    Forever {
        future: bool,
    },
    /// Nanoseconds from midnight. MySQL's can be negative or pass a day.
    Time(i64),
    Interval {
        months: i32,
        days: i32,
        nanos: i128,
    },
    Uuid(u128),
    ObjectId([u8; 12]),
    /// A JSON cell. JSON's null is `Json(Null)`, which is not NULL.
    Json(Box<Value>),
    Array(Vec<Value>),
    Object(Vec<(String, Value)>),
    /// A value with no rule of its own, which equals only its like.
    Other {
        kind: String,
        text: String,
    },
}

impl Value {
    pub fn text(text: impl Into<String>) -> Value {
        Value::Text(text.into())
    }

    pub fn integer(integer: impl Into<BigDecimal>) -> Value {
        Value::Number(integer.into())
    }

    /// The UUID that has these bytes in this order. Any but 16 stay bytes.
    pub fn uuid_or_bytes(bytes: Vec<u8>) -> Value {
        match bytes[..].try_into() {
            Ok(sixteen) => Value::Uuid(u128::from_be_bytes(sixteen)),
            Err(_) => Value::Binary(bytes),
        }
    }

    /// Parses a JSON cell.
    ///
    /// A cell that cannot be parsed, as when it nests too deeply, equals only the same text.
    pub fn json_cell(text: &str) -> Value {
        let unread = |_| Value::Other {
            kind: "json".to_owned(),
            text: text.to_owned(),
        };
        json::parse(text).map_or_else(unread, |value| Value::Json(Box::new(value)))
    }

    /// Bytes in a text column that are not text. They equal only the same bytes in such a column.
    pub fn undecodable(bytes: &[u8]) -> Value {
        Value::Other {
            kind: "undecodable text".to_owned(),
            text: format!("\\x{}", hex::encode(bytes)),
        }
    }

    /// Whether the value is NULL or absent.
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null | Value::Absent)
    }

    /// A finite number's value. A float stands for its shortest round-trip decimal.
    pub fn decimal(&self) -> Option<BigDecimal> {
        match self {
            Value::Number(number) => Some(number.clone()),
            Value::Real(real) => number::shortest(real),
            Value::Float(float) => number::shortest(float),
            _ => None,
        }
    }

    /// Nanoseconds from 1970 on the value's own clock.
    pub fn wall_nanos(&self) -> Option<i128> {
        match self {
            Value::Date(days) => Some(i128::from(*days) * moment::DAY),
            Value::Local(nanos) | Value::Instant(nanos) => Some(*nanos),
            _ => None,
        }
    }

    /// What a JSON cell holds, or any other value as it is.
    pub fn without_json(&self) -> &Value {
        if let Value::Json(inner) = self {
            inner
        } else {
            self
        }
    }

    /// The member of a document or JSON object.
    pub fn member(&self, name: &str) -> Option<&Value> {
        match self {
            Value::Json(inner) => inner.member(name),
            Value::Object(members) => members
                .iter()
                .find(|(each, _)| each == name)
                .map(|(_, value)| value),
            _ => None,
        }
    }
}
