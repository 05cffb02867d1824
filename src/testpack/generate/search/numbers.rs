//! Numbers to try, the most promising first.

use bigdecimal::{BigDecimal, Zero};

use super::hints::Hints;
use crate::testpack::generate::seeds::step;
use crate::value::{Type, Value, number};

/// How many constants are combined in pairs, as `v * 3 > 1000` calls for.
const MAX_PAIRED: usize = 8;
/// The limit for a number that may be a count of repeats.
const MAX_REPEATS: i32 = 200;

/// Numbers around the constants of the SQL and the usual limits, then fractions that rounding
/// treats differently, and then every small whole number.
pub fn candidates(value_type: &Type, hints: &Hints) -> Vec<Value> {
    let step = step(value_type);
    let mut numbers = Vec::new();
    for centre in centres(value_type, hints) {
        let on_grid = centre.with_scale(step.fractional_digit_count());
        for near in [
            &on_grid + &step,
            &on_grid - &step,
            &on_grid + &step * 2,
            &on_grid + 1,
            &on_grid - 1,
            &on_grid - 2,
            on_grid,
            centre,
        ] {
            numbers.extend([-near.clone(), near]);
        }
    }
    for scale in 1..=step.fractional_digit_count().min(20) {
        for last in [1, 4, 5, 6, 15, 25, 45, 49, 50] {
            let fraction = number::scaled(last, scale);
            numbers.extend([&fraction + 1, &fraction + 2, -1 - &fraction, fraction]);
        }
    }
    numbers.extend((-130..=1100).map(BigDecimal::from));
    if hints.numbers_must_be_small {
        numbers.retain(|exact| exact.abs() <= MAX_REPEATS);
    }
    match value_type {
        Type::Real | Type::Float => floats(value_type, &numbers, hints),
        _ => numbers
            .into_iter()
            .map(|exact| Value::Number(number::minimal(&exact)))
            .collect(),
    }
}

/// The numbers near which behaviour may change: the constants, what arithmetic makes of them,
/// powers of ten and of two, and the type's limits.
fn centres(value_type: &Type, hints: &Hints) -> Vec<BigDecimal> {
    let mut centres: Vec<BigDecimal> = [0, 1, 2, 7]
        .map(BigDecimal::from)
        .into_iter()
        .chain(hints.numbers.iter().cloned())
        .collect();
    for one in hints.numbers.iter().take(MAX_PAIRED) {
        centres.extend([one.double(), one.half(), one * 10, one + 7, one * 3 + 7]);
        for other in hints
            .numbers
            .iter()
            .take(MAX_PAIRED)
            .filter(|other| !other.is_zero())
        {
            centres.extend([
                one + other,
                one - other,
                one * other,
                (one / other).with_prec(18),
                (one + other).half(),
            ]);
        }
    }
    centres.extend((-9..=37).map(|power| number::scaled(1, -power)));
    centres.extend(
        [7, 8, 15, 16, 24, 31, 32, 53, 54, 62, 63, 64]
            .map(|power| BigDecimal::from(1i128 << power)),
    );
    centres.extend(limits(value_type));
    centres
}

/// Numbers at the ends of the type's range, if it has a fixed one.
fn limits(value_type: &Type) -> Vec<BigDecimal> {
    match value_type {
        Type::Integer { least, most } => vec![(*least).into(), (*most).into()],
        Type::Decimal(Some(digits)) => vec![number::scaled(1, digits.scale - digits.precision) - 1],
        _ => Vec::new(),
    }
}

/// The nearest float to each number, and then the one after each.
fn floats(value_type: &Type, numbers: &[BigDecimal], hints: &Hints) -> Vec<Value> {
    let extremes = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::MAX.next_down(),
        1e300,
        1e38,
        1e-45,
        1e-300,
        0.1,
        1.005,
    ];
    let mut nearest: Vec<f64> = numbers.iter().filter_map(number::nearest_float).collect();
    if !hints.numbers_must_be_small {
        nearest.extend(extremes);
    }
    let mut values = Vec::new();
    let mut neighbours = Vec::new();
    for float in nearest {
        if *value_type == Type::Real {
            values.push(Value::Real(float as f32));
            neighbours.push(Value::Real((float as f32).next_up()));
        } else {
            values.push(Value::Float(float));
            neighbours.push(Value::Float(float.next_up()));
        }
    }
    values.extend(neighbours);
    values
}
