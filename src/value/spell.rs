//! The usual spelling of each value, which reads back as that value.

use std::fmt;

use bigdecimal::Zero;

use super::{Value, json, moment, number};

impl Value {
    /// The usual spelling, or `None` for NULL.
    pub fn spelled(&self) -> Option<String> {
        if self.is_null() {
            None
        } else {
            Some(self.to_string())
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("NULL"),
            Value::Absent => f.write_str("absent"),
            Value::Boolean(boolean) => write!(f, "{boolean}"),
            // 0e3 would be spelled 0000, which is no number.
            Value::Number(number) if number.is_zero() && number.fractional_digit_count() < 0 => {
                f.write_str("0")
            }
            // An exponent above 200 is kept, and not written out as zeros.
            Value::Number(number) if number.fractional_digit_count() < -200 => {
                number.write_scientific_notation(f)
            }
            Value::Number(number) => number.write_plain_string(f),
            Value::Real(real) => write_float(f, *real),
            Value::Float(float) => write_float(f, *float),
            Value::Text(text) | Value::Other { text, .. } => f.write_str(text),
            Value::Binary(bytes) => write!(f, "\\x{}", hex::encode(bytes)),
            Value::Date(days) => f.write_str(&moment::spell_date(*days)),
            Value::Local(nanos) => f.write_str(&moment::spell_timestamp(*nanos)),
            Value::Instant(nanos) => write!(f, "{}Z", moment::spell_timestamp(*nanos)),
            Value::Forever { future: true } => f.write_str("infinity"),
            Value::Forever { future: false } => f.write_str("-infinity"),
            Value::Time(nanos) => f.write_str(&moment::spell_time(i128::from(*nanos))),
            Value::Interval {
                months,
                days,
                nanos,
            } => f.write_str(&moment::spell_interval(*months, *days, *nanos)),
            Value::Uuid(bits) => write!(f, "{}", uuid::Uuid::from_u128(*bits)),
            Value::ObjectId(bytes) => f.write_str(&hex::encode(bytes)),
            Value::Json(_) | Value::Array(_) | Value::Object(_) => f.write_str(&json::spell(self)),
        }
    }
}

/// Writes a float as PostgreSQL prints it: the shortest digits, and an exponent only at the
/// extremes. So 0.0001 has none, and 0.00001 is `1e-05`.
fn write_float(f: &mut fmt::Formatter<'_>, float: impl number::Float) -> fmt::Result {
    let wide: f64 = float.into();
    let sign = if wide.is_sign_negative() { "-" } else { "" };
    let Some(exact) = number::shortest(&float) else {
        return if wide.is_nan() {
            f.write_str("NaN")
        } else {
            write!(f, "{sign}Infinity")
        };
    };
    let (digits, exponent) = number::significant(&exact);
    if !(-3..=15).contains(&exponent)
        && let Some((first, rest)) = digits.split_at_checked(1)
    {
        let point = if rest.is_empty() { "" } else { "." };
        // `exponent` is for a point before the first digit, and this point comes after it.
        return write!(f, "{sign}{first}{point}{rest}e{:+03}", exponent - 1);
    }
    let plain = number::minimal(&exact.abs()).to_plain_string();
    write!(f, "{sign}{plain}")
}

#[cfg(test)]
mod tests {
    use crate::value::Value;

    #[test]
    fn a_float_has_an_exponent_only_at_the_extremes() {
        assert_eq!(Value::Float(0.0001).to_string(), "0.0001");
        assert_eq!(Value::Float(0.00001).to_string(), "1e-05");
        assert_eq!(Value::Float(1e14).to_string(), "100000000000000");
        assert_eq!(Value::Float(-1.5e15).to_string(), "-1.5e+15");
    }
}
