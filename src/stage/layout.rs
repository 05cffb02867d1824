//! How a column is held in the engine.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, TimeUnit};
use bigdecimal::ToPrimitive;
use chrono_tz::Tz;

use super::value_at;
use crate::base::{Error, Result};
use crate::value::{Digits, Reading, Spelling, Type, Value, json, moment, number, read};

/// The engine's types that staging uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlType {
    Boolean,
    Integer,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Real,
    Double,
    Text,
    Binary,
    Date,
    Time,
    Timestamp,
    TimestampNanos,
    /// Held as text, since the engine's Arrow appender turns a NULL interval into zero.
    Interval,
    Uuid,
    Json,
}

impl SqlType {
    pub const MAX_DIGITS: u8 = 38;
    /// For decimals with no declared limit: room for 18 whole and 9 fraction digits, and for arithmetic on them.
    pub const OPEN_DECIMAL: SqlType = SqlType::Decimal {
        precision: 38,
        scale: 9,
    };

    pub fn of(value_type: &Type) -> SqlType {
        match value_type {
            Type::Text { .. }
            | Type::Enum(_)
            | Type::ServerText
            | Type::Untyped
            | Type::Any
            | Type::ObjectId => SqlType::Text,
            Type::Integer { most, .. } if *most == i128::from(u64::MAX) => SqlType::Decimal {
                precision: 20,
                scale: 0,
            },
            Type::Integer { .. } => SqlType::Integer,
            Type::Decimal(Some(Digits {
                precision: precision @ 1..=38,
                scale,
            })) if (0..=*precision).contains(scale) => SqlType::Decimal {
                precision: *precision as u8,
                scale: *scale as u8,
            },
            Type::Decimal(_) => SqlType::OPEN_DECIMAL,
            Type::Real => SqlType::Real,
            Type::Float => SqlType::Double,
            Type::Boolean => SqlType::Boolean,
            Type::Date => SqlType::Date,
            Type::Time { .. } => SqlType::Time,
            Type::Timestamp { .. } => SqlType::Timestamp,
            Type::Interval => SqlType::Interval,
            Type::Uuid => SqlType::Uuid,
            Type::Binary => SqlType::Binary,
            Type::Json | Type::Array(_) => SqlType::Json,
        }
    }

    /// Whole and fraction digits, for the exact number types.
    pub fn digits(self) -> Option<(u8, u8)> {
        match self {
            SqlType::Integer => Some((19, 0)),
            SqlType::Decimal { precision, scale } => Some((precision - scale, scale)),
            _ => None,
        }
    }

    pub fn arrow(self) -> DataType {
        match self {
            SqlType::Boolean => DataType::Boolean,
            SqlType::Integer => DataType::Int64,
            SqlType::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            SqlType::Real => DataType::Float32,
            SqlType::Double => DataType::Float64,
            SqlType::Text | SqlType::Json | SqlType::Interval => DataType::LargeUtf8,
            SqlType::Binary => DataType::LargeBinary,
            SqlType::Date => DataType::Date32,
            SqlType::Time => DataType::Time64(TimeUnit::Microsecond),
            SqlType::Timestamp => {
                DataType::Timestamp(TimeUnit::Microsecond, Some(Arc::from("UTC")))
            }
            // With a zone, the engine would cut these to microseconds on the way in.
            SqlType::TimestampNanos => DataType::Timestamp(TimeUnit::Nanosecond, None),
            SqlType::Uuid => DataType::FixedSizeBinary(16),
        }
    }
}

/// The type's name in SQL.
impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            SqlType::Decimal { precision, scale } => {
                return write!(f, "DECIMAL({precision},{scale})");
            }
            SqlType::Boolean => "BOOLEAN",
            SqlType::Integer => "BIGINT",
            SqlType::Real => "FLOAT",
            SqlType::Double => "DOUBLE",
            SqlType::Text | SqlType::Json | SqlType::Interval => "VARCHAR",
            SqlType::Binary => "BLOB",
            SqlType::Date => "DATE",
            SqlType::Time => "TIME",
            SqlType::Timestamp => "TIMESTAMPTZ",
            SqlType::TimestampNanos => "TIMESTAMP_NS",
            SqlType::Uuid => "UUID",
        })
    }
}

/// A cell's native part.
pub(super) enum Native<'a> {
    Boolean(bool),
    /// An integer, a decimal's mantissa, or a count of days or of the type's unit of time.
    Whole(i128),
    Real(f32),
    Double(f64),
    Text(Cow<'a, str>),
    Binary(&'a [u8]),
    Uuid(u128),
}

/// Years 1 to 9999 and far beyond, with room left for a setting's arithmetic.
pub const MAX_DAYS: i128 = 100_000_000;

#[derive(Clone, Debug)]
pub struct Layout {
    /// The type of the column's values, once any reading has applied.
    pub value_type: Type,
    pub sql: SqlType,
    pub reading: Option<Reading>,
    /// The zone of timestamps that have none.
    pub zone: Tz,
}

impl Layout {
    pub fn of(value_type: Type) -> Layout {
        Layout {
            sql: SqlType::of(&value_type),
            value_type,
            reading: None,
            zone: Tz::UTC,
        }
    }

    /// What a stored cell means: its text read as the column's type, where there is a reading.
    pub fn interpret<'a>(&self, stored: &'a Value) -> Cow<'a, Value> {
        match (stored, &self.reading) {
            (Value::Text(text), Some(reading)) => {
                reading.read(text).map_or(Cow::Borrowed(stored), Cow::Owned)
            }
            _ => Cow::Borrowed(stored),
        }
    }

    /// Whether settings can see this stored cell.
    pub fn holds(&self, stored: &Value) -> bool {
        stored.is_null() || self.native(&self.interpret(stored)).is_some()
    }

    /// Whether the column's scale is that of its native part, so that trailing zeros need no stored part.
    pub fn has_fixed_scale(&self) -> bool {
        let declared = |digits: Digits| {
            self.sql
                .digits()
                .is_some_and(|(_, scale)| i64::from(scale) == digits.scale)
        };
        matches!(self.value_type, Type::Decimal(Some(digits)) if declared(digits))
    }

    /// The native part of a value, and whether that alone gives the value back.
    pub(super) fn native<'a>(&self, value: &'a Value) -> Option<(Native<'a>, bool)> {
        let usual = value.kind() == self.value_type.kind();
        Some(match (self.sql, value) {
            (SqlType::Boolean, Value::Boolean(truth)) => (Native::Boolean(*truth), true),
            (SqlType::Integer | SqlType::Decimal { .. }, _) => {
                let ((whole, scale), exact) = (self.sql.digits()?, value.decimal()?);
                let fraction = number::fraction_digits(&exact);
                if number::whole_digits(&exact) > whole.into() || fraction > scale.into() {
                    return None;
                }
                let mantissa = exact
                    .with_scale(scale.into())
                    .into_bigint_and_scale()
                    .0
                    .to_i128()?;
                let shown = if self.has_fixed_scale() {
                    scale.into()
                } else {
                    fraction
                };
                let fits = self.sql != SqlType::Integer || i64::try_from(mantissa).is_ok();
                (
                    fits.then_some(Native::Whole(mantissa))?,
                    usual && exact.fractional_digit_count() == shown,
                )
            }
            (SqlType::Real | SqlType::Double, _) => match self.value_type.store(value)? {
                Value::Real(real) => (Native::Real(real), usual),
                Value::Float(float) => (Native::Double(float), usual),
                _ => return None,
            },
            (SqlType::Text, Value::Text(text)) if usual => (Native::Text(text.into()), true),
            (SqlType::Text, Value::ObjectId(_)) if usual => {
                (Native::Text(value.to_string().into()), true)
            }
            (SqlType::Binary, Value::Binary(bytes)) => (Native::Binary(bytes), true),
            (SqlType::Date, _) => {
                let nanos = match value {
                    Value::Instant(nanos) => moment::wall(*nanos, self.zone),
                    other => other.wall_nanos()?,
                };
                let days = Some(nanos / moment::DAY)
                    .filter(|days| nanos % moment::DAY == 0 && days.abs() < MAX_DAYS)?;
                (Native::Whole(days), usual)
            }
            (SqlType::Time, Value::Time(nanos)) => {
                let fits = (0..=moment::DAY).contains(&i128::from(*nanos)) && nanos % 1000 == 0;
                (fits.then_some(Native::Whole((nanos / 1000).into()))?, true)
            }
            (SqlType::Timestamp | SqlType::TimestampNanos, _) => {
                let nanos = moment::instant(value, self.zone)?;
                let (unit, most) = match self.sql {
                    SqlType::Timestamp => (moment::MICROSECOND, MAX_DAYS * moment::DAY),
                    _ => (1, i128::from(i64::MAX) - moment::DAY),
                };
                let fits = nanos % unit == 0 && nanos.abs() < most;
                (
                    fits.then_some(Native::Whole(nanos / unit))?,
                    usual && value.wall_nanos() == Some(nanos),
                )
            }
            (SqlType::Interval, Value::Interval { nanos, .. })
                if nanos % 1000 == 0 && i64::try_from(*nanos).is_ok() =>
            {
                (Native::Text(value.to_string().into()), true)
            }
            (SqlType::Uuid, Value::Uuid(bits)) => (Native::Uuid(*bits), true),
            (SqlType::Json, Value::Json(_) | Value::Array(_) | Value::Object(_)) => {
                (Native::Text(json::spell(value).into()), false)
            }
            _ => return None,
        })
    }

    /// A cell as it was stored, from the parts that the engine gives back.
    pub fn stored(
        &self,
        native: &dyn Array,
        stored: Option<&dyn Array>,
        row: usize,
    ) -> Result<Value> {
        if let Some(stored) =
            stored.filter(|stored| stored.data_type() != &DataType::Null && stored.is_valid(row))
        {
            let bytes = match stored.as_binary_opt::<i32>() {
                Some(small) => Some(small.value(row)),
                None => stored.as_binary_opt::<i64>().map(|large| large.value(row)),
            };
            let value = bytes.and_then(|bytes| postcard::from_bytes(bytes).ok());
            return value.ok_or_else(|| Error::new("a staged cell could not be read back"));
        }
        Ok(match (value_at(native, row)?, &self.value_type) {
            (Value::Number(exact), Type::Decimal(_)) if !self.has_fixed_scale() => {
                Value::Number(number::minimal(&exact))
            }
            (Value::Instant(nanos) | Value::Local(nanos), Type::Timestamp { zoned: true, .. }) => {
                Value::Instant(nanos)
            }
            (Value::Instant(nanos), Type::Timestamp { zoned: false, .. }) => Value::Local(nanos),
            // A batch holds a UUID's bytes, where the engine gives its text.
            (Value::Binary(bytes), Type::Uuid) => uuid::Uuid::from_slice(&bytes)
                .map_or(Value::Binary(bytes), |uuid| Value::Uuid(uuid.as_u128())),
            (Value::Text(text), Type::Json) => Value::json_cell(&text),
            (Value::Text(text), Type::Uuid | Type::ObjectId | Type::Interval) => {
                read(&text, &self.value_type, Spelling::Cell).unwrap_or(Value::Text(text))
            }
            (value, _) => value,
        })
    }
}
