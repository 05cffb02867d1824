//! Column types, and which values each can hold.

use std::fmt;
use std::sync::Arc;

use bigdecimal::{BigDecimal, ToPrimitive};

use super::{Kind, Value, moment, number};

/// A decimal's declared limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digits {
    pub precision: i64,
    pub scale: i64,
}

/// A column's type. A limit that is `None` is one that the type does not declare.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// `length` counts characters. `padded` marks `char(n)`, which cannot keep trailing spaces.
    Text {
        length: Option<u64>,
        padded: bool,
    },
    /// Text that has to be one of these labels.
    Enum(Arc<[String]>),
    /// A server type with no rule of its own, held as the server's text for it.
    ServerText,
    /// A whole number from `least` to `most`, inclusive.
    Integer {
        least: i128,
        most: i128,
    },
    Decimal(Option<Digits>),
    Real,
    Float,
    Boolean,
    Date,
    /// `digits` is the number of digits kept of a fraction of a second, as it is for `Timestamp`.
    Time {
        digits: Option<u8>,
    },
    Timestamp {
        digits: Option<u8>,
        zoned: bool,
    },
    Interval,
    Uuid,
    ObjectId,
    Binary,
    Json,
    Array(Box<Type>),
    /// A CSV cell: text until a `type` or the other side says otherwise.
    Untyped,
    /// A document's field: each cell has its own type.
    Any,
}

impl Type {
    pub const TEXT: Type = Type::Text {
        length: None,
        padded: false,
    };
    pub const BIGINT: Type = Type::signed(64);
    /// An integer with no declared limit, which is what `type = "integer"` means.
    pub const WHOLE: Type = Type::Integer {
        least: i128::MIN,
        most: i128::MAX,
    };

    pub const fn signed(bits: u32) -> Type {
        Type::Integer {
            least: -(1 << (bits - 1)),
            most: (1 << (bits - 1)) - 1,
        }
    }

    pub const fn unsigned(bits: u32) -> Type {
        Type::Integer {
            least: 0,
            most: (1 << bits) - 1,
        }
    }

    /// The names that `type` and `[types.…]` take.
    pub const NAMES: [&str; 13] = [
        "text",
        "integer",
        "decimal",
        "float",
        "boolean",
        "date",
        "time",
        "timestamp",
        "interval",
        "uuid",
        "ObjectId",
        "binary",
        "json",
    ];

    /// The type for one of [`Type::NAMES`], with no limits.
    pub fn named(name: &str) -> Option<Type> {
        Some(match name {
            "text" => Type::TEXT,
            "integer" => Type::WHOLE,
            "decimal" => Type::Decimal(None),
            "float" => Type::Float,
            "boolean" => Type::Boolean,
            "date" => Type::Date,
            "time" => Type::Time { digits: None },
            "timestamp" => Type::Timestamp {
                digits: None,
                zoned: true,
            },
            "interval" => Type::Interval,
            "uuid" => Type::Uuid,
            "ObjectId" => Type::ObjectId,
            "binary" => Type::Binary,
            "json" => Type::Json,
            _ => return None,
        })
    }

    /// The name of the type's family, without its limits.
    pub fn name(&self) -> &'static str {
        match self {
            Type::Text { .. } | Type::Enum(_) | Type::ServerText | Type::Untyped => "text",
            Type::Integer { .. } => "integer",
            Type::Decimal(_) => "decimal",
            Type::Real | Type::Float => "float",
            Type::Boolean => "boolean",
            Type::Date => "date",
            Type::Time { .. } => "time",
            Type::Timestamp { .. } => "timestamp",
            Type::Interval => "interval",
            Type::Uuid => "uuid",
            Type::ObjectId => "ObjectId",
            Type::Binary => "binary",
            Type::Json => "json",
            Type::Array(_) => "array",
            Type::Any => "any",
        }
    }

    /// The kind of the type's usual values.
    pub fn kind(&self) -> Kind {
        match self {
            Type::Text { .. } | Type::Enum(_) | Type::ServerText | Type::Untyped | Type::Any => {
                Kind::Text
            }
            Type::Integer { .. } | Type::Decimal(_) => Kind::Number,
            Type::Real => Kind::Real,
            Type::Float => Kind::Float,
            Type::Boolean => Kind::Boolean,
            Type::Date => Kind::Date,
            Type::Time { .. } => Kind::Time,
            Type::Timestamp { zoned: true, .. } => Kind::Instant,
            Type::Timestamp { zoned: false, .. } => Kind::Local,
            Type::Interval => Kind::Interval,
            Type::Uuid => Kind::Uuid,
            Type::ObjectId => Kind::ObjectId,
            Type::Binary => Kind::Binary,
            Type::Json => Kind::Json,
            Type::Array(_) => Kind::Array,
        }
    }

    /// The same type with its limits lifted, for reading text that may exceed them.
    pub fn opened(&self) -> Type {
        match self {
            Type::Integer { .. } => Type::WHOLE,
            Type::Array(element) => Type::Array(Box::new(element.opened())),
            other => other.kind().open_type(),
        }
    }

    /// `value` as a column of this type would store it, or `None` if that would lose anything.
    ///
    /// For example, an integer column stores the double 2.0 as 2, and cannot store 2.5.
    pub fn store(&self, value: &Value) -> Option<Value> {
        let unchanged_if = |fits: bool| fits.then(|| value.clone());
        match (self, value) {
            (Type::Any, _) | (_, Value::Null) => Some(value.clone()),
            (Type::Untyped | Type::ServerText, Value::Text(_)) => Some(value.clone()),
            (Type::Text { length, padded }, Value::Text(text)) => {
                let fits = length.is_none_or(|length| text.chars().count() as u64 <= length);
                let loses_spaces = *padded && text.ends_with(' ');
                unchanged_if(fits && !loses_spaces)
            }
            (Type::Enum(labels), Value::Text(text)) => unchanged_if(labels.contains(text)),
            (Type::Integer { least, most }, _) => {
                let whole = value.decimal().filter(BigDecimal::is_integer)?.to_i128()?;
                let fits = (*least..=*most).contains(&whole);
                fits.then(|| Value::integer(whole))
            }
            // Any decimal column holds NaN, but only one without limits holds the infinities.
            (Type::Decimal(digits), Value::Float(float)) if !float.is_finite() => {
                unchanged_if(float.is_nan() || digits.is_none())
            }
            (Type::Decimal(None), _) => value.decimal().map(Value::Number),
            (Type::Decimal(Some(digits)), _) => store_decimal(&value.decimal()?, *digits),
            (Type::Real, Value::Real(_)) | (Type::Float, Value::Float(_)) => Some(value.clone()),
            (Type::Real, Value::Float(float)) if !float.is_finite() => {
                Some(Value::Real(*float as f32))
            }
            (Type::Float, Value::Real(real)) if !real.is_finite() => {
                Some(Value::Float(f64::from(*real)))
            }
            (Type::Real, _) => number::as_float(&value.decimal()?).map(Value::Real),
            (Type::Float, _) => number::as_float(&value.decimal()?).map(Value::Float),
            (Type::Date | Type::Timestamp { .. }, Value::Forever { .. }) => Some(value.clone()),
            (Type::Date, _) => {
                let nanos = value.wall_nanos()?;
                if nanos % moment::DAY != 0 {
                    return None;
                }
                i64::try_from(nanos / moment::DAY).ok().map(Value::Date)
            }
            (Type::Timestamp { digits, zoned }, _) => {
                let nanos = value.wall_nanos()?;
                if nanos % moment::tick(*digits) != 0 {
                    None
                } else if *zoned {
                    Some(Value::Instant(nanos))
                } else {
                    Some(Value::Local(nanos))
                }
            }
            (Type::Time { digits }, Value::Time(nanos)) => {
                unchanged_if(i128::from(*nanos) % moment::tick(*digits) == 0)
            }
            (Type::Interval, Value::Interval { nanos, .. }) => {
                unchanged_if(nanos % moment::MICROSECOND == 0)
            }
            (Type::Json, Value::Json(_)) => Some(value.clone()),
            (Type::Json, Value::Array(_) | Value::Object(_)) => {
                Some(Value::Json(Box::new(value.clone())))
            }
            (Type::Array(_), Value::Json(inner)) if matches!(**inner, Value::Array(_)) => {
                self.store(inner)
            }
            // An item is either an element, or an inner array of an array of several dimensions.
            (Type::Array(element), Value::Array(items)) => items
                .iter()
                .map(|item| element.store(item).or_else(|| self.store(item)))
                .collect::<Option<_>>()
                .map(Value::Array),
            (Type::Boolean | Type::Uuid | Type::ObjectId | Type::Binary, _) => {
                unchanged_if(self.kind() == value.kind())
            }
            _ => None,
        }
    }
}

/// `exact` as a decimal column with these limits would store it, if it fits.
fn store_decimal(exact: &BigDecimal, digits: Digits) -> Option<Value> {
    // The last test is for a negative scale, which rounds to tens, hundreds and so on.
    let fits = number::fraction_digits(exact) <= digits.scale.max(0)
        && number::whole_digits(exact) <= (digits.precision - digits.scale).max(0)
        && exact.with_scale(digits.scale) == *exact;
    fits.then(|| Value::Number(exact.with_scale(digits.scale.max(0))))
}

impl Kind {
    /// The type that holds values of this kind with no limit.
    pub fn open_type(self) -> Type {
        match self {
            Kind::Number => Type::Decimal(None),
            Kind::Float => Type::Float,
            Kind::Real => Type::Real,
            Kind::Boolean => Type::Boolean,
            Kind::Instant | Kind::Forever => Type::Timestamp {
                digits: None,
                zoned: true,
            },
            Kind::Local => Type::Timestamp {
                digits: None,
                zoned: false,
            },
            Kind::Date => Type::Date,
            Kind::Time => Type::Time { digits: None },
            Kind::Interval => Type::Interval,
            Kind::Uuid => Type::Uuid,
            Kind::ObjectId => Type::ObjectId,
            Kind::Binary => Type::Binary,
            Kind::Array | Kind::Object | Kind::Json => Type::Json,
            Kind::Null | Kind::Absent | Kind::Text | Kind::Other => Type::TEXT,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Decimal(Some(Digits { precision, scale })) => {
                write!(f, "decimal({precision},{scale})")
            }
            Type::Real => f.write_str("real"),
            Type::Timestamp {
                digits: Some(digits),
                ..
            } => write!(f, "timestamp({digits})"),
            Type::Array(element) => write!(f, "{element}[]"),
            other => f.write_str(other.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Digits, Type};
    use crate::value::{Value, number};

    #[test]
    fn a_column_stores_only_what_it_can_hold_exactly() {
        let price = Type::Decimal(Some(Digits {
            precision: 4,
            scale: 2,
        }));
        let decimal = |text: &str| Value::Number(number::parse(text).unwrap());
        assert!(price.store(&decimal("99.990")).is_some());
        assert!(price.store(&decimal("9.999")).is_none());
        assert!(price.store(&decimal("100")).is_none());
        assert!(Type::signed(8).store(&decimal("-128")).is_some());
        assert!(Type::signed(8).store(&decimal("128")).is_none());
    }
}
