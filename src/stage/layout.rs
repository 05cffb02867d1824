//! How one column's values are held in the engine, and how they are read back.

use std::borrow::Cow;

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use bigdecimal::ToPrimitive;
use chrono_tz::Tz;

use crate::base::{Error, Result, Shelf};
use crate::rows::{Row, value_at};
use crate::sql::SqlType;
use crate::value::{Digits, Reading, Spelling, Type, Value, exact, json, moment, number, read};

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

/// How a column's cells are read, and the type of their native parts.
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
        let read = self
            .reading
            .as_ref()
            .and_then(|reading| reading.read_cell(stored));
        read.map_or(Cow::Borrowed(stored), Cow::Owned)
    }

    /// Whether settings can see this stored cell.
    pub fn holds(&self, stored: &Value) -> bool {
        stored.is_null() || self.native(&self.interpret(stored)).is_some()
    }

    /// Whether the column's scale is that of its native part, so that trailing zeros need no stored
    /// part.
    pub fn has_fixed_scale(&self) -> bool {
        let declared = |digits: Digits| {
            self.sql
                .digits()
                .is_some_and(|(_, scale)| i64::from(scale) == digits.scale)
        };
        matches!(self.value_type, Type::Decimal(Some(digits)) if declared(digits))
    }

    /// The native part of a value, and whether that alone gives the value back. `None` if the
    /// value is NULL or unrepresentable.
    pub(super) fn native<'a>(&self, value: &'a Value) -> Option<(Native<'a>, bool)> {
        let is_usual = value.kind() == self.value_type.kind();
        Some(match (self.sql, value) {
            (SqlType::Boolean, Value::Boolean(truth)) => (Native::Boolean(*truth), true),
            (SqlType::Integer | SqlType::Decimal { .. }, _) => {
                let (mantissa, keeps_scale) = self.mantissa(value)?;
                (Native::Whole(mantissa), is_usual && keeps_scale)
            }
            (SqlType::Real | SqlType::Double, _) => match self.value_type.store(value)? {
                Value::Real(real) => (Native::Real(real), is_usual),
                Value::Float(float) => (Native::Double(float), is_usual),
                _ => return None,
            },
            (SqlType::Text, Value::Text(text)) if is_usual => (Native::Text(text.into()), true),
            (SqlType::Text, Value::ObjectId(_)) if is_usual => {
                (Native::Text(value.to_string().into()), true)
            }
            (SqlType::Binary, Value::Binary(bytes)) => (Native::Binary(bytes), true),
            (SqlType::Date, _) => (Native::Whole(self.days(value)?), is_usual),
            (SqlType::Time, Value::Time(nanos))
                if (0..=moment::DAY).contains(&i128::from(*nanos)) && nanos % 1000 == 0 =>
            {
                (Native::Whole((nanos / 1000).into()), true)
            }
            (SqlType::Timestamp | SqlType::TimestampNanos, _) => {
                let nanos = moment::instant(value, self.zone)?;
                let is_unshifted = value.wall_nanos() == Some(nanos);
                (Native::Whole(self.ticks(nanos)?), is_usual && is_unshifted)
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

    /// A number's native mantissa, and whether reading that back gives the number's own scale.
    fn mantissa(&self, value: &Value) -> Option<(i128, bool)> {
        let (whole, scale) = self.sql.digits()?;
        let decimal = value.decimal()?;
        let fraction = number::fraction_digits(&decimal);
        if number::whole_digits(&decimal) > whole.into() || fraction > scale.into() {
            return None;
        }
        let mantissa = decimal
            .with_scale(scale.into())
            .into_bigint_and_scale()
            .0
            .to_i128()?;
        if self.sql == SqlType::Integer && i64::try_from(mantissa).is_err() {
            return None;
        }
        let scale_read_back = if self.has_fixed_scale() {
            scale.into()
        } else {
            fraction
        };
        Some((
            mantissa,
            decimal.fractional_digit_count() == scale_read_back,
        ))
    }

    /// The days from 1970 of a date, or of a timestamp at midnight.
    fn days(&self, value: &Value) -> Option<i128> {
        let nanos = match value {
            Value::Instant(nanos) => moment::wall(*nanos, self.zone),
            other => other.wall_nanos()?,
        };
        let days = nanos / moment::DAY;
        (nanos % moment::DAY == 0 && days.abs() < MAX_DAYS).then_some(days)
    }

    /// An instant in the unit of the column's timestamps.
    fn ticks(&self, nanos: i128) -> Option<i128> {
        let (unit, limit) = match self.sql {
            SqlType::Timestamp => (moment::MICROSECOND, MAX_DAYS * moment::DAY),
            _ => (1, i128::from(i64::MAX) - moment::DAY),
        };
        (nanos % unit == 0 && nanos.abs() < limit).then_some(nanos / unit)
    }

    /// A cell as it was stored, from the parts that the engine gives back.
    pub fn stored(
        &self,
        native: &dyn Array,
        stored: Option<&dyn Array>,
        row: usize,
    ) -> Result<Value> {
        if let Some(stored) = stored
            && stored.data_type() != &DataType::Null
            && stored.is_valid(row)
        {
            return read_stored_part(stored, row);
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
            (Value::Binary(bytes), Type::Uuid) => Value::uuid_or_bytes(bytes),
            (Value::Text(text), Type::Json) => Value::json_cell(&text),
            (Value::Text(text), Type::Uuid | Type::ObjectId | Type::Interval) => {
                read(&text, &self.value_type, Spelling::Cell).unwrap_or(Value::Text(text))
            }
            (value, _) => value,
        })
    }
}

fn read_stored_part(stored: &dyn Array, row: usize) -> Result<Value> {
    let bytes = match stored.as_binary_opt::<i32>() {
        Some(small) => Some(small.value(row)),
        None => stored.as_binary_opt::<i64>().map(|large| large.value(row)),
    };
    let value = match bytes {
        Some([exact::NO_VALUE, address @ ..]) => Row::new(&Shelf::get(address)?).to_values().pop(),
        Some(bytes) => exact::read(bytes),
        None => None,
    };
    value.ok_or_else(|| Error::bug("a staged cell could not be read back"))
}
