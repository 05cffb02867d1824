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

/// `None` in a limit means that the type declares none.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// `padded` is `char(n)`, which cannot keep trailing spaces.
    Text {
        length: Option<u64>,
        padded: bool,
    },
    Enum(Arc<[String]>),
    /// A server type with no rule of its own, held as the server's text for it.
    ServerText,
    Integer {
        least: i128,
        most: i128,
    },
    Decimal(Option<Digits>),
    Real,
    Float,
    Boolean,
    Date,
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
    /// `type = "integer"` sets no limit.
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
    pub const NAMES: [&str; 12] = [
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
        "binary",
        "json",
    ];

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
            "binary" => Type::Binary,
            "json" => Type::Json,
            _ => return None,
        })
    }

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

    /// `value` as a column of this type would store it, if that loses nothing.
    pub fn store(&self, value: &Value) -> Option<Value> {
        let kept = |fits: bool| fits.then(|| value.clone());
        match (self, value) {
            (Type::Any, _) | (_, Value::Null) => kept(true),
            (Type::Untyped, Value::Text(_)) => kept(true),
            (Type::Text { length, padded }, Value::Text(text)) => kept(
                length.is_none_or(|length| text.chars().count() as u64 <= length)
                    && !(*padded && text.ends_with(' ')),
            ),
            (Type::Enum(labels), Value::Text(text)) => kept(labels.contains(text)),
            (Type::ServerText, Value::Text(_)) => kept(true),
            (Type::Integer { least, most }, _) => {
                let whole = value.decimal().filter(BigDecimal::is_integer)?.to_i128()?;
                (least..=most)
                    .contains(&&whole)
                    .then(|| Value::integer(whole))
            }
            (Type::Decimal(digits), Value::Float(float)) if !float.is_finite() => {
                kept(float.is_nan() || digits.is_none())
            }
            (Type::Decimal(None), _) => value.decimal().map(Value::Number),
            (Type::Decimal(Some(digits)), _) => {
                let exact = value.decimal()?;
                let fits = number::fraction_digits(&exact) <= digits.scale.max(0)
                    && number::whole_digits(&exact) <= (digits.precision - digits.scale).max(0)
                    && exact.with_scale(digits.scale) == exact;
                fits.then(|| Value::Number(exact.with_scale(digits.scale.max(0))))
            }
            (Type::Real, Value::Real(_)) | (Type::Float, Value::Float(_)) => kept(true),
            (Type::Real, Value::Float(float)) if !float.is_finite() => {
                Some(Value::Real(*float as f32))
            }
            (Type::Float, Value::Real(real)) if !real.is_finite() => {
                Some(Value::Float(f64::from(*real)))
            }
            (Type::Real, _) => number::as_float(&value.decimal()?).map(Value::Real),
            (Type::Float, _) => number::as_float(&value.decimal()?).map(Value::Float),
            (Type::Date | Type::Timestamp { .. }, Value::Forever { .. }) => kept(true),
            (Type::Date, _) => {
                let nanos = value
                    .wall_nanos()
                    .filter(|nanos| nanos % moment::DAY == 0)?;
                i64::try_from(nanos / moment::DAY).ok().map(Value::Date)
            }
            (Type::Timestamp { digits, zoned }, _) => {
                let nanos = value
                    .wall_nanos()
                    .filter(|nanos| nanos % moment::tick(*digits) == 0)?;
                Some(if *zoned {
                    Value::Instant(nanos)
                } else {
                    Value::Local(nanos)
                })
            }
            (Type::Time { digits }, Value::Time(nanos)) => {
                kept(i128::from(*nanos) % moment::tick(*digits) == 0)
            }
            (Type::Interval, Value::Interval { nanos, .. }) => kept(nanos % 1000 == 0),
            (Type::Json, Value::Json(_)) => kept(true),
            (Type::Json, Value::Array(_) | Value::Object(_)) => {
                Some(Value::Json(Box::new(value.clone())))
            }
            (Type::Array(_), Value::Json(inner)) if matches!(**inner, Value::Array(_)) => {
                self.store(inner)
            }
            (Type::Array(element), Value::Array(items)) => {
                let store = |item| element.store(item).or_else(|| self.store(item));
                items
                    .iter()
                    .map(store)
                    .collect::<Option<_>>()
                    .map(Value::Array)
            }
            (Type::Boolean | Type::Uuid | Type::ObjectId | Type::Binary, _) => {
                kept(self.kind() == value.kind())
            }
            _ => None,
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
