//! Kinds for numbers.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use super::Family::Number;
use super::{Context, Kind, edges, error, variant};
use crate::value::{Value, number};

pub const KINDS: &[Kind] = &[
    error(
        Number,
        "last-place",
        "One unit in the last place is lost or gained in a conversion",
        |value, context| match value {
            Value::Real(real) => Some(Value::Real(real.next_up())),
            Value::Float(float) => Some(Value::Float(float.next_up())),
            _ => change_decimal(value, |number| number + &context.step),
        },
    ),
    error(
        Number,
        "off-by-one",
        "A count starts from one instead of zero",
        |value, _| change_decimal(value, |number| number + 1),
    ),
    error(
        Number,
        "scale-cut",
        "A narrower decimal drops the digits past the second",
        |value, _| rounded(value, 2, RoundingMode::Down),
    ),
    error(
        Number,
        "scale-rounded",
        "A narrower decimal rounds to two places",
        |value, _| rounded(value, 2, RoundingMode::HalfUp),
    ),
    error(
        Number,
        "fraction-lost",
        "A decimal is mapped to an integer",
        |value, _| rounded(value, 0, RoundingMode::Down),
    ),
    error(
        Number,
        "through-float32",
        "The value passes through a 32-bit float",
        |value, _| through_float32(value),
    ),
    error(
        Number,
        "through-double",
        "The value passes through JSON, JavaScript or a data frame as a double",
        |value, _| through_double(value),
    ),
    error(
        Number,
        "sign-lost",
        "An unsigned column or a trailing minus loses the sign",
        |value, _| change_decimal(value, |number| number.abs()),
    ),
    error(
        Number,
        "times-100",
        "Cents and whole units are confused, or a decimal comma is dropped",
        |value, _| change_decimal(value, |number| number * 100),
    ),
    error(
        Number,
        "wrap-32-bit",
        "A large integer is stored in 32 bits",
        |value, _| Some(Value::integer(whole(value)? as i32)),
    ),
    error(
        Number,
        "wrap-unsigned",
        "A negative integer is read as unsigned",
        |value, _| Some(Value::integer(i32::try_from(whole(value)?).ok()? as u32)),
    ),
    error(
        Number,
        "clamped",
        "A server that is not strict stores the largest value that fits",
        |value, _| {
            change_decimal(value, |number| {
                number.clamp(i16::MIN.into(), i16::MAX.into())
            })
        },
    ),
    error(
        Number,
        "nan-lost",
        "NaN becomes NULL in a type or format that has none",
        |value, _| (value.to_string() == "NaN").then_some(Value::Null),
    ),
    error(
        Number,
        "infinity-lost",
        "Infinity becomes a large number",
        |value, _| (value.to_string() == "Infinity").then(|| Value::integer(999_999)),
    ),
    variant(
        Number,
        "trailing-zeros",
        "The same number has another scale",
        |value, _| {
            change_decimal(value, |number| {
                number.with_scale(number.fractional_digit_count().max(0) + 2)
            })
        },
    ),
    edges(
        Number,
        "rounding-edge",
        "Values on both sides of each boundary of the agreed `scale`, and their roundings",
        rounding_edges,
    ),
];

/// The decimal that comes back after `value` was stored in a 32-bit float.
fn through_float32(value: &Value) -> Option<Value> {
    let float = Value::Real(number::nearest_float(&value.decimal()?)?);
    float.decimal().map(Value::Number)
}

/// The decimal that comes back after `value` was stored in a double.
pub(super) fn through_double(value: &Value) -> Option<Value> {
    let double = Value::Float(number::nearest_float(&value.decimal()?)?);
    double.decimal().map(Value::Number)
}

/// Pairs around the points near `value` at which rounding to the agreed `scale` changes its result.
///
/// With `scale = 2` and the value 1.234, the first such points are 1.235 and 1.24.
fn rounding_edges(value: &Value, context: &Context) -> Option<Vec<(Value, Value)>> {
    let digits = context.leeway.scale?.digits;
    let decimal = value.decimal()?;
    if decimal.is_zero() {
        return None;
    }
    let start = decimal.abs().with_scale(digits);
    let unit = number::scaled(1, digits);
    let step = &context.step;
    let mut pairs = Vec::new();
    // Two starts in a row give a tie that rounds to an even digit, and one that does not.
    for (low, sign) in [(start.clone(), 1), (&start + &unit, 1), (start, -1)] {
        let half = &low + unit.half();
        let high = &low + &unit;
        let changed_and_kept = [
            (&half - step, low.clone()),
            (half.clone(), low.clone()),
            (half.clone(), high.clone()),
            (&half - step, half),
            (&high - step, low.clone()),
            (&high - step, high.clone()),
            (high, low),
        ];
        for (changed, kept) in changed_and_kept {
            pairs.push((Value::Number(kept * sign), Value::Number(changed * sign)));
        }
    }
    Some(pairs)
}

/// Makes `change` to a number in exact arithmetic. `None` for a value that has no decimal.
fn change_decimal(value: &Value, change: impl FnOnce(BigDecimal) -> BigDecimal) -> Option<Value> {
    value.decimal().map(change).map(Value::Number)
}

/// Rounds a number to `digits` places. `None` if it has no more places than that.
fn rounded(value: &Value, digits: i64, mode: RoundingMode) -> Option<Value> {
    let number = value
        .decimal()
        .filter(|number| number::fraction_digits(number) > digits)?;
    Some(Value::Number(number.with_scale_round(digits, mode)))
}

/// The value as an integer. `None` if it has a fraction.
fn whole(value: &Value) -> Option<i128> {
    value.decimal().filter(BigDecimal::is_integer)?.to_i128()
}
