//! Kinds for numbers.

use bigdecimal::{BigDecimal, One, RoundingMode, Signed, ToPrimitive, Zero};

use super::Family::Number;
use super::hypothesis::{Hypothesis, Pair, Strength, Term};
use super::{Context, Kind, edges, error, variant};
use crate::base::count;
use crate::value::number::{self, Float};
use crate::value::{Rounding, Scale, Value};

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
    )
    .fitted(fit_last_place),
    error(
        Number,
        "off-by-one",
        "A count starts from one instead of zero",
        |value, _| change_decimal(value, |number| number + 1),
    )
    .fitted(fit_offset),
    error(
        Number,
        "scale-cut",
        "A narrower decimal drops the last digits",
        |value, _| rounded(value, 2, RoundingMode::Down),
    )
    .fitted(fit_cut),
    error(
        Number,
        "scale-rounded",
        "A narrower decimal rounds the number",
        |value, _| rounded(value, 2, RoundingMode::HalfUp),
    )
    .fitted(fit_rounded),
    error(
        Number,
        "fraction-lost",
        "A decimal is mapped to an integer",
        |value, _| rounded(value, 0, RoundingMode::Down),
    )
    .fitted(fit_fraction_lost),
    error(
        Number,
        "through-float32",
        "The value passes through a 32-bit float",
        |value, _| through_float32(value),
    )
    .fitted(fit_float32),
    error(
        Number,
        "through-double",
        "The value passes through JSON, JavaScript or a data frame as a double",
        |value, _| through_double(value),
    )
    .fitted(fit_double),
    error(
        Number,
        "sign-lost",
        "An unsigned column or a trailing minus loses the sign",
        |value, _| change_decimal(value, |number| number.abs()),
    )
    .fitted(fit_sign),
    error(
        Number,
        "times-100",
        "Cents and whole units are confused, or a decimal comma is dropped",
        |value, _| change_decimal(value, |number| number * 100),
    )
    .fitted(fit_factor),
    error(
        Number,
        "wrap-32-bit",
        "A large integer is stored in 32 bits",
        |value, _| Some(Value::integer(whole(value)? as i32)),
    )
    .shows("The number wrapped around in 32 bits"),
    error(
        Number,
        "wrap-unsigned",
        "A negative integer is read as unsigned",
        |value, _| Some(Value::integer(i32::try_from(whole(value)?).ok()? as u32)),
    )
    .shows("A negative number was read as unsigned"),
    error(
        Number,
        "clamped",
        "A server that is not strict stores the largest value that fits",
        |value, _| {
            change_decimal(value, |number| {
                number.clamp(i16::MIN.into(), i16::MAX.into())
            })
        },
    )
    .fitted(fit_clamped),
    error(
        Number,
        "nan-lost",
        "NaN becomes NULL in a type or format that has none",
        |value, _| (value.to_string() == "NaN").then_some(Value::Null),
    )
    .shows("NaN became NULL"),
    error(
        Number,
        "infinity-lost",
        "Infinity becomes a large number",
        |value, _| (value.to_string() == "Infinity").then(|| Value::integer(999_999)),
    )
    .fitted(fit_infinity_lost),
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

/// The source's number and the target's, if both are finite and could be written out in a summary.
fn numbers(pair: &Pair) -> Option<(BigDecimal, BigDecimal)> {
    const MAX_DIGITS: u64 = 60;
    let short = |value: &Value| {
        value.decimal().filter(|number| {
            number.digits() + number.fractional_digit_count().unsigned_abs() <= 2 * MAX_DIGITS
        })
    };
    Some((short(pair.source)?, short(pair.target)?))
}

/// The target is `amount` above the source.
fn offset_by(pair: &Pair, amount: BigDecimal) -> Hypothesis {
    let size = number::minimal(&amount.abs()).to_plain_string();
    let (direction, sign) = if amount.is_positive() {
        (" higher", '+')
    } else {
        (" lower", '-')
    };
    let convert = Term::Convert(format!("{{}} {sign} {size}"));
    let summary = pair.saying("The target is ", size, direction);
    Hypothesis::change(summary, move |value| {
        change_decimal(value, |number| number + &amount)
    })
    .allowed_by([convert])
}

/// Whether `amount` is 0.1, 0.01 or the like, in the last place that the source is written to.
fn is_last_place(amount: &BigDecimal, source: &BigDecimal, target: &BigDecimal) -> bool {
    let places = source
        .fractional_digit_count()
        .max(target.fractional_digit_count());
    places > 0 && amount.abs() == number::scaled(1, places)
}

fn fit_last_place(pair: &Pair) -> Vec<Hypothesis> {
    let mut hypotheses = vec![Hypothesis::relation(
        "The target is the next float",
        |pair| match (pair.source, pair.target) {
            (Value::Real(source), Value::Real(target)) => source.neighbours().contains(target),
            (Value::Float(source), Value::Float(target)) => source.neighbours().contains(target),
            _ => false,
        },
    )];
    if let Some((source, target)) = numbers(pair)
        && is_last_place(&(&target - &source), &source, &target)
    {
        hypotheses.push(offset_by(pair, target - source).with_strength(Strength::Common));
    }
    hypotheses
}

fn fit_offset(pair: &Pair) -> Vec<Hypothesis> {
    let Some((source, target)) = numbers(pair) else {
        return Vec::new();
    };
    let amount = &target - &source;
    if is_last_place(&amount, &source, &target) {
        return Vec::new();
    }
    let strength = if amount.abs().is_one() {
        Strength::Common
    } else {
        Strength::Fitted
    };
    vec![offset_by(pair, amount).with_strength(strength)]
}

/// The places to which the source may have been brought, with the most first. A target of 1.50 may
/// have been rounded to two places or to one.
fn possible_places(pair: &Pair) -> impl Iterator<Item = i64> + use<> {
    const MAX_TRAILING_ZEROS: i64 = 4;
    let (least, too_many) = numbers(pair).map_or((0, 0), |(source, target)| {
        (
            number::fraction_digits(&target),
            number::fraction_digits(&source),
        )
    });
    (least..too_many.min(least + MAX_TRAILING_ZEROS + 1)).rev()
}

fn brought_to(digits: i64, rounding: Rounding) -> Hypothesis {
    let places = count(digits.unsigned_abs(), "place");
    let summary = match (rounding, digits) {
        (Rounding::Down, 0) => "The fraction is cut off".to_owned(),
        (Rounding::Down, _) => format!("The number is cut after {places}"),
        (Rounding::HalfAway, _) => format!("The number is rounded to {places}"),
        (Rounding::HalfEven, _) => {
            format!("The number is rounded to {places}, with halves to even")
        }
    };
    let scale = Scale { digits, rounding };
    Hypothesis::change(summary, move |value| {
        change_decimal(value, |number| scale.round(&number))
    })
    .with_strength(Strength::Plausible)
    .allowed_by([Term::Scale(scale)])
}

fn fit_cut(pair: &Pair) -> Vec<Hypothesis> {
    possible_places(pair)
        .filter(|digits| *digits > 0)
        .map(|digits| brought_to(digits, Rounding::Down))
        .collect()
}

fn fit_rounded(pair: &Pair) -> Vec<Hypothesis> {
    let mut hypotheses = Vec::new();
    for digits in possible_places(pair) {
        hypotheses.extend(
            [Rounding::HalfAway, Rounding::HalfEven].map(|rounding| brought_to(digits, rounding)),
        );
    }
    hypotheses
}

fn fit_fraction_lost(pair: &Pair) -> Vec<Hypothesis> {
    // One 10.0049 that became 10.00 was more likely rounded to two places.
    let has_places =
        matches!(pair.target, Value::Number(target) if target.fractional_digit_count() > 0);
    vec![brought_to(0, Rounding::Down).with_strength(if has_places {
        Strength::Common
    } else {
        Strength::Plausible
    })]
}

fn fit_float32(pair: &Pair) -> Vec<Hypothesis> {
    fit_float::<f32>(pair, "The number passed through a 32-bit float", 7)
}

fn fit_double(pair: &Pair) -> Vec<Hypothesis> {
    fit_float::<f64>(pair, "The number passed through a 64-bit float", 15)
}

/// What comes back from a float is its shortest decimal, or its exact value rounded to the target's
/// digits. Either way it is the same float, which has at least `digits` significant digits.
fn fit_float<F: Float + PartialEq + 'static>(
    pair: &Pair,
    summary: &str,
    digits: usize,
) -> Vec<Hypothesis> {
    let passed_through = |pair: &Pair| {
        let (source, target) = numbers(pair)?;
        let float: F = number::nearest_float(&source)?;
        let exact = BigDecimal::try_from(float.into()).ok()?;
        let places = target.fractional_digit_count().max(0);

        let is_widened = number::shortest(&float.into())? == target;
        Some(
            is_widened
                || number::shortest(&float)? == target
                || exact.with_scale_round(places, RoundingMode::HalfUp) == target,
        )
    };
    // A number with few digits that is rounded would look the same.
    let is_long = |number: BigDecimal| number::significant(&number).0.len() + 1 >= digits;
    if !pair.target.decimal().is_some_and(is_long) {
        return Vec::new();
    }
    vec![
        Hypothesis::relation(summary, move |pair| passed_through(pair) == Some(true))
            .with_strength(Strength::Plausible),
    ]
}

fn fit_sign(_: &Pair) -> Vec<Hypothesis> {
    vec![
        Hypothesis::change("The minus sign is lost", |value| {
            change_decimal(value, |number| number.abs())
        })
        .with_strength(Strength::Plausible),
        Hypothesis::change("The sign is reversed", |value| {
            change_decimal(value, |number| -number)
        })
        .with_strength(Strength::Plausible)
        .allowed_by([Term::Convert("-{}".to_owned())]),
    ]
}

/// The same digits with the point in another place.
fn fit_factor(pair: &Pair) -> Vec<Hypothesis> {
    const MAX_POWER: i64 = 12;
    let Some((source, target)) = numbers(pair) else {
        return Vec::new();
    };
    let ((digits, from), (target_digits, to)) =
        (number::significant(&source), number::significant(&target));
    if digits != target_digits || from == to || (to - from).abs() > MAX_POWER {
        return Vec::new();
    }
    let factor = number::scaled(1, from - to);
    let written = factor.to_plain_string();
    let power = 10_f64.powi((to - from).unsigned_abs() as i32);
    let summary = if to > from {
        format!("The target is {written} times the source")
    } else {
        format!(
            "The target is the source divided by {}",
            number::scaled(1, to - from).to_plain_string()
        )
    };
    vec![
        Hypothesis::change(summary, move |value| {
            change_decimal(value, |number| number * &factor)
        })
        .or_on_doubles(move |double| {
            if to > from {
                double * power
            } else {
                double / power
            }
        })
        .with_strength(if digits.len() > 3 {
            Strength::Evident
        } else {
            Strength::Plausible
        })
        .allowed_by([Term::Convert(format!("{{}} * {written}"))]),
    ]
}

/// The target is the limit of an integer type, or all nines as that of a decimal is.
fn fit_clamped(pair: &Pair) -> Vec<Hypothesis> {
    let Some((_, limit)) = numbers(pair) else {
        return Vec::new();
    };
    let digits = number::significant(&limit).0;
    let is_all_nines = digits.len() > 2 && digits.bytes().all(|digit| digit == b'9');
    let is_integer_limit = whole(pair.target).is_some_and(|limit| {
        [7, 8, 15, 16, 23, 24, 31, 32, 63, 64]
            .iter()
            .any(|bits| limit == (1 << bits) - 1 || limit == -(1 << bits))
    });
    if !is_all_nines && !is_integer_limit {
        return Vec::new();
    }
    let summary = pair.saying(
        "The number is clamped to ",
        number::minimal(&limit).to_plain_string(),
        "",
    );
    let clamp = move |number: BigDecimal| {
        if limit.is_positive() {
            number.min(limit.clone())
        } else {
            number.max(limit.clone())
        }
    };
    vec![
        Hypothesis::change(summary, move |value| change_decimal(value, &clamp))
            .with_strength(Strength::Plausible),
    ]
}

fn fit_infinity_lost(_: &Pair) -> Vec<Hypothesis> {
    vec![Hypothesis::relation(
        "Infinity became a number, or NULL",
        |pair| {
            let is_infinite = match pair.source {
                Value::Float(float) => float.is_infinite(),
                Value::Real(real) => real.is_infinite(),
                _ => false,
            };
            is_infinite && (pair.target.is_null() || pair.target.decimal().is_some())
        },
    )]
}
