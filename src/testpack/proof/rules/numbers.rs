//! Rules for numbers and booleans, and for casts that stay within a type.

use bigdecimal::{BigDecimal, One, Zero};

use super::{
    AGREED, BOTH, CASTS, Call, Change, DUCKDB, Effect, Place, REVERSIBLE, Rule, SPARK, UNCHANGED,
    require,
};
use crate::sql::Dialect;
use crate::testpack::proof::domain::{Numbers, Values};
use crate::testpack::proof::flow::{Drift, Linear, Loss};
use crate::testpack::proof::ranges::{is_exact_arithmetic, is_kept};
use crate::value::{Rounding, Type, Value, number};

const ROUNDINGS: &[&str] = &[
    "cast",
    "try_cast",
    "round",
    "trunc",
    "bround",
    "round_even",
    "floor",
    "ceil",
    "ceiling",
];

pub const RULES: &[Rule] = &[
    Rule {
        names: CASTS,
        dialects: BOTH,
        subject: Place::Only,
        reason: "the cast changes no value of this type",
        effect: |call| {
            (is_kept(call.input(), call.node) && never_gives_null(call)).then_some(UNCHANGED)
        },
    },
    Rule {
        names: CASTS,
        dialects: BOTH,
        subject: Place::Only,
        reason: "true becomes 1 and false 0",
        effect: |call| {
            require(*call.input() == Values::Boolean)?;
            (call.result().numbers()?.most >= 1).then_some(UNCHANGED)
        },
    },
    Rule {
        names: CASTS,
        dialects: BOTH,
        subject: Place::Only,
        reason: "the float has room for every digit of this type",
        effect: to_float,
    },
    Rule {
        names: ROUNDINGS,
        dialects: BOTH,
        subject: Place::First,
        reason: "the rounding keeps every digit that this type has",
        effect: |call| {
            call.input()
                .numbers()?
                .has_at_most(rounding(call)?.0)
                .then_some(UNCHANGED)
        },
    },
    Rule {
        names: &["floor", "ceil", "ceiling"],
        dialects: DUCKDB,
        subject: Place::Only,
        reason: "these numbers are whole, and fit the double that it gives",
        effect: |call| {
            let is_integer = matches!(call.argument().value_type, Some(Type::Integer { .. }));
            (is_integer
                && call.result() == Values::Float
                && fits_float(call.input().numbers()?, f64::DIGITS))
            .then_some(UNCHANGED)
        },
    },
    Rule {
        names: ROUNDINGS,
        dialects: BOTH,
        subject: Place::First,
        reason: "it rounds as the agreed `scale` does",
        effect: rounds_as_agreed,
    },
    Rule {
        names: ROUNDINGS,
        dialects: BOTH,
        subject: Place::First,
        reason: "the rounding moves a value by less than is agreed",
        effect: rounds_within,
    },
    Rule {
        names: &["+", "-", "*"],
        dialects: BOTH,
        subject: Place::Any,
        reason: "the arithmetic is exact, and fails on overflow",
        effect: exact_arithmetic,
    },
    Rule {
        names: &["+", "-", "*", "/"],
        dialects: BOTH,
        subject: Place::Any,
        reason: "at most a float's sign changes",
        effect: |call| {
            require(
                matches!(call.input(), Values::Real | Values::Float)
                    && call.result() == *call.input(),
            )?;
            let linear = linear(call)?;
            (linear.times.abs().is_one() && linear.plus.is_zero()).then(|| lossless(linear))
        },
    },
    Rule {
        names: &["/"],
        dialects: SPARK,
        subject: Place::First,
        reason: "dividing by a power of ten only moves the point",
        effect: |call| {
            let (linear, input) = (linear(call)?, call.input().numbers()?);
            input
                .has_at_most(call.result().numbers()?.scale? + linear.shift()?)
                .then(|| lossless(linear))
        },
    },
    Rule {
        names: &["/", "*"],
        dialects: DUCKDB,
        subject: Place::First,
        reason: "a double keeps numbers of 15 digits apart when it scales them",
        effect: |call| {
            let factor = call.operand()?.decimal()?.abs();
            require(
                call.is_shared
                    && call.result() == Values::Float
                    && fits_float(call.input().numbers()?, f64::DIGITS),
            )?;
            (number::scaled(1, 30) <= factor && factor <= number::scaled(1, -30))
                .then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["abs"],
        dialects: BOTH,
        subject: Place::Only,
        reason: "this type has no negative values",
        effect: |call| {
            (call.input().numbers()?.least >= 0 && call.result().numbers().is_some())
                .then_some(UNCHANGED)
        },
    },
    Rule {
        names: &["least", "greatest"],
        dialects: BOTH,
        subject: Place::Any,
        reason: "no value of this type passes the limit",
        effect: |call| {
            // Both pass over NULL, and so would give the limit for it.
            require(!call.is_nullable() && is_kept(call.input(), call.node))?;
            let (input, Value::Number(limit)) = (call.input().numbers()?, call.operand()?) else {
                return None;
            };
            let is_idle = if call.node.name() == "least" {
                input.most <= *limit
            } else {
                input.least >= *limit
            };
            is_idle.then_some(UNCHANGED)
        },
    },
    Rule {
        names: &["xor", "~"],
        dialects: DUCKDB,
        subject: Place::Any,
        reason: FLIPS,
        effect: flips_bits,
    },
    Rule {
        names: &["^", "~"],
        dialects: SPARK,
        subject: Place::Any,
        reason: FLIPS,
        effect: flips_bits,
    },
    Rule {
        names: &["not"],
        dialects: BOTH,
        subject: Place::Only,
        reason: "NOT can be undone",
        effect: |call| (*call.input() == Values::Boolean).then_some(REVERSIBLE),
    },
];

const FLIPS: &str = "flipping bits can be undone";

fn lossless(linear: Linear) -> Effect {
    Effect {
        loss: Loss::Nothing,
        change: Change::Linear(linear),
    }
}

/// A strict cast fails on what does not fit, which stops the table. `try_cast` would give NULL for
/// it.
fn never_gives_null(call: &Call) -> bool {
    match (call.node.name(), call.input(), call.result()) {
        ("try_cast", Values::Exact(input), Values::Exact(result)) => input.is_within(&result),
        // Nanoseconds reach only from 1677 to 2262.
        ("try_cast", Values::Timestamp(_), Values::Timestamp(1)) => false,
        _ => true,
    }
}

/// Past these scales, the engine's own power of ten is not exact.
fn fits_float(numbers: &Numbers, digits: u32) -> bool {
    numbers.digits().is_some_and(|own| own <= digits.into()) && numbers.has_at_most(digits.into())
}

fn to_float(call: &Call) -> Option<Effect> {
    let has_few_places = Values::of_type(call.argument().value_type.as_ref())
        .numbers()
        .is_some_and(|own| own.has_at_most(9));
    match (call.input(), call.result()) {
        // The engine divides the digits by a power of ten, and both have to be exact for the
        // nearest double to result.
        (Values::Exact(numbers), Values::Float) if fits_float(numbers, f64::DIGITS) => {
            let is_nearest = Values::of_type(call.argument().value_type.as_ref())
                .numbers()?
                .scale
                <= numbers.scale.max(Some(0));
            Some(if is_nearest {
                UNCHANGED
            } else {
                require(call.is_shared).map(|()| REVERSIBLE)?
            })
        }
        (Values::Exact(numbers), Values::Real)
            if fits_float(numbers, f32::DIGITS) && has_few_places =>
        {
            call.is_shared.then_some(REVERSIBLE)
        }
        // A real equals its widening. Against an exact number, the two stand for different
        // decimals.
        (Values::Real, Values::Float) => Some(
            if matches!(call.partner, Some(Values::Real | Values::Float)) {
                UNCHANGED
            } else {
                REVERSIBLE
            },
        ),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    /// As an agreement can round.
    As(Rounding),
    Floor,
    Ceiling,
}

/// The digits that a call keeps of an exact number, and how it rounds to them.
fn rounding(call: &Call) -> Option<(i64, Direction)> {
    let (input, result) = (call.input().numbers()?, call.result().numbers()?.clone());
    let digits = if call.has_arguments(1) {
        0
    } else {
        call.number_at(1).filter(|digits| digits.abs() <= 38)?
    };
    let to_integer = matches!(call.node.value_type, Some(Type::Integer { .. }));
    let (digits, direction) = match (call.node.name(), call.dialect) {
        ("try_cast", _) if input.largest() + 1 > result.most || input.least < result.least => {
            return None;
        }
        ("cast" | "try_cast", Dialect::Spark) if to_integer => (0, Direction::As(Rounding::Down)),
        ("cast" | "try_cast", _) => (result.scale?, Direction::As(Rounding::HalfAway)),
        ("round", _) => (digits, Direction::As(Rounding::HalfAway)),
        ("trunc", Dialect::DuckDb) => (digits, Direction::As(Rounding::Down)),
        ("round_even", Dialect::DuckDb) | ("bround", Dialect::Spark) => {
            (digits, Direction::As(Rounding::HalfEven))
        }
        ("floor", _) => (digits, Direction::Floor),
        ("ceil" | "ceiling", _) => (digits, Direction::Ceiling),
        _ => return None,
    };
    (call.node.arguments.len() <= 2).then_some((digits, direction))
}

fn rounds_as_agreed(call: &Call) -> Option<Effect> {
    let ((digits, direction), agreed) = (rounding(call)?, call.leeway.scale?);
    let is_same = digits == agreed.digits && direction == Direction::As(agreed.rounding);
    // Cutting later digits moves no value across a half. Rounding them does, as from 0.0049 to
    // 0.005.
    let cuts_later_digits = digits > agreed.digits
        && direction == Direction::As(Rounding::Down)
        && agreed.rounding != Rounding::HalfEven;
    (is_same || cuts_later_digits).then_some(AGREED)
}

fn rounds_within(call: &Call) -> Option<Effect> {
    let (digits, direction) = rounding(call).filter(|_| call.leeway.within.is_some())?;
    let (whole, half, none) = (
        number::scaled(1, digits),
        number::scaled(5, digits + 1),
        BigDecimal::zero(),
    );
    let (below, above) = match direction {
        Direction::As(Rounding::HalfAway | Rounding::HalfEven) => (half.clone(), half),
        Direction::As(Rounding::Down) => (whole.clone(), whole),
        Direction::Floor => (whole, none),
        Direction::Ceiling => (none, whole),
    };
    Some(Effect {
        loss: Loss::Drift(Drift { below, above }),
        change: Change::None,
    })
}

/// What a sign, or arithmetic with a constant, would do if it were exact. Multiplying by 0 is not
/// linear.
fn linear(call: &Call) -> Option<Linear> {
    let (one, zero) = (BigDecimal::one(), BigDecimal::zero());
    let operand = if call.has_arguments(1) {
        zero.clone()
    } else {
        call.operand()?.decimal()?
    };
    let (times, plus) = match (call.node.name(), call.place) {
        ("+", _) => (one, operand),
        ("-", 0) if call.has_arguments(2) => (one, -operand),
        ("-", _) => (-one, operand),
        ("*", _) => (operand, zero),
        ("/", 0) => (
            number::scaled(
                1,
                Linear {
                    times: operand,
                    plus: zero.clone(),
                }
                .shift()?,
            ),
            zero,
        ),
        _ => return None,
    };
    (!times.is_zero()).then_some(Linear { times, plus })
}

fn exact_arithmetic(call: &Call) -> Option<Effect> {
    require(is_exact_arithmetic(call.node, &call.domains))?;
    if let Some(linear) = linear(call) {
        return Some(lossless(linear));
    }
    let (_, other) = call.others().next()?;
    let is_undone = call.node.name() != "*" || !other.may_hold(&Value::integer(0));
    (is_undone && !other.nullable).then_some(REVERSIBLE)
}

fn flips_bits(call: &Call) -> Option<Effect> {
    let are_integers = call
        .node
        .arguments
        .iter()
        .all(|argument| matches!(argument.value_type, Some(Type::Integer { .. })));
    (are_integers && call.others().all(|(_, other)| !other.nullable)).then_some(REVERSIBLE)
}
