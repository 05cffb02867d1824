//! Rules for dates and timestamps. Both engines work in UTC, where every day is as long and no hour
//! repeats.

use bigdecimal::{BigDecimal, One, Zero};

use super::{
    BOTH, Call, Change, DUCKDB, Effect, Place, REVERSIBLE, Rule, SPARK, UNCHANGED, require,
};
use crate::engine::Node;
use crate::testpack::proof::domain::Values;
use crate::testpack::proof::flow::{Drift, Linear, Loss};
use crate::testpack::proof::formats::DateFormat;
use crate::testpack::proof::ranges::{duration, unit, whole_number};
use crate::value::{Precision, Value, moment};

const CUT: &str = "it cuts off no more of the time than this type lacks or the agreement allows";
const COUNTED: &str =
    "it counts time in units that keep all that this type has or the agreement promises";
const DAYS: &str = "it counts the days from one fixed day";
const WRITTEN: &str = "the format has every field that this type has or the agreement promises";

pub const RULES: &[Rule] = &[
    Rule {
        names: &["cast"],
        dialects: BOTH,
        subject: Place::Only,
        reason: "a date is its midnight",
        effect: |call| {
            (*call.input() == Values::Date && matches!(call.result(), Values::Timestamp(_)))
                .then_some(UNCHANGED)
        },
    },
    Rule {
        names: &["cast", "try_cast", "date", "to_date"],
        dialects: BOTH,
        subject: Place::Only,
        reason: CUT,
        effect: |call| {
            cut(call, moment::DAY, Change::None).filter(|_| call.result() == Values::Date)
        },
    },
    Rule {
        names: &["cast"],
        dialects: DUCKDB,
        subject: Place::Only,
        reason: "the cast moves a moment by less than is agreed",
        effect: |call| {
            let (Values::Timestamp(_), Values::Timestamp(unit), Some(_)) =
                (call.input(), call.result(), &call.leeway.within)
            else {
                return None;
            };
            // It rounds to the nearest, but from nanoseconds it may cut.
            let half = BigDecimal::from(unit).half();
            let below = if call.input().tick()? < moment::MICROSECOND {
                unit.into()
            } else {
                half.clone()
            };
            Some(Effect {
                loss: Loss::Drift(Drift { below, above: half }),
                change: Change::None,
            })
        },
    },
    Rule {
        names: &["date_trunc"],
        dialects: BOTH,
        subject: Place::Second,
        reason: CUT,
        effect: |call| cut(call, unit(&call.node.arguments[0])?, Change::None),
    },
    Rule {
        names: &["+", "-", "date_add"],
        dialects: BOTH,
        subject: Place::First,
        reason: "it moves every moment by the same time",
        effect: shifts,
    },
    Rule {
        names: &["-"],
        dialects: DUCKDB,
        subject: Place::Any,
        reason: DAYS,
        effect: |call| {
            (*call.input() == Values::Date && matches!(call.operand()?, Value::Date(_)))
                .then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["date_diff", "datediff"],
        dialects: BOTH,
        subject: Place::Any,
        reason: DAYS,
        effect: |call| {
            let is_fixed_day =
                |(other, _): &(&Node, _)| matches!(other.constant, Some(Value::Date(_)));
            let are_days =
                call.has_arguments(2) || unit(&call.node.arguments[0]) == Some(moment::DAY);
            (*call.input() == Values::Date
                && are_days
                && call.others().any(|other| is_fixed_day(&other)))
            .then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["timezone"],
        dialects: DUCKDB,
        subject: Place::Second,
        reason: "this zone's clocks never change",
        effect: |call| {
            require(
                matches!(call.input(), Values::Timestamp(tick) if tick % moment::MICROSECOND == 0),
            )?;
            match call.text_at(0)?.to_uppercase().as_str() {
                "UTC" | "ETC/UTC" | "GMT" => Some(UNCHANGED),
                other => other.starts_with("ETC/GMT").then_some(REVERSIBLE),
            }
        },
    },
    Rule {
        names: &["epoch", "epoch_ms", "epoch_us", "epoch_ns"],
        dialects: DUCKDB,
        subject: Place::Only,
        reason: COUNTED,
        effect: |call| {
            // Finer times are rounded, not cut. A double has room for all whole seconds.
            let unit = match call.node.name() {
                "epoch" => moment::SECOND,
                "epoch_ms" => moment::MILLISECOND,
                "epoch_us" => moment::MICROSECOND,
                _ => 1,
            };
            (call.input().tick()? % unit == 0).then_some(REVERSIBLE)
        },
    },
    Rule {
        names: &["unix_date", "unix_seconds", "unix_millis", "unix_micros"],
        dialects: SPARK,
        subject: Place::Only,
        reason: COUNTED,
        effect: |call| {
            let unit = match call.node.name() {
                "unix_date" => moment::DAY,
                "unix_seconds" => moment::SECOND,
                "unix_millis" => moment::MILLISECOND,
                _ => moment::MICROSECOND,
            };
            cut(call, unit, Change::Reversible)
        },
    },
    Rule {
        names: &["strftime"],
        dialects: DUCKDB,
        subject: Place::Any,
        reason: WRITTEN,
        effect: writes,
    },
    Rule {
        names: &["date_format"],
        dialects: SPARK,
        subject: Place::First,
        reason: WRITTEN,
        effect: writes,
    },
];

/// The effect of a call that keeps only whole multiples of `unit`, and then does `change`.
fn cut(call: &Call, unit: i128, change: Change) -> Option<Effect> {
    // Another zone's day starts at a whole second, but perhaps not at a whole hour or minute.
    let is_agreed = |precision: Precision| {
        precision.nanos() % unit == 0
            && (precision != Precision::Day || call.days_are_utc || unit <= moment::SECOND)
    };
    let loss = if call.input().tick()? % unit == 0 {
        Loss::Nothing
    } else if call.leeway.precision.is_some_and(is_agreed) {
        Loss::Agreed
    } else if call.leeway.within.is_some() {
        Loss::Drift(Drift {
            below: unit.into(),
            above: BigDecimal::zero(),
        })
    } else {
        return None;
    };
    Some(Effect { loss, change })
}

fn shifts(call: &Call) -> Option<Effect> {
    let (tick, (amount, _)) = (
        call.input().tick()?,
        call.others().next().filter(|_| call.has_arguments(2))?,
    );
    let nanos = match whole_number(amount) {
        Some(days) if *call.input() == Values::Date => i128::from(days) * moment::DAY,
        _ => duration(amount)?,
    };
    let kept = call.result().tick()?;
    require(tick % kept == 0 && nanos % kept == 0)?;
    let plus = BigDecimal::from(if call.node.name() == "-" {
        -nanos
    } else {
        nanos
    });
    Some(Effect {
        loss: Loss::Nothing,
        change: Change::Linear(Linear {
            times: BigDecimal::one(),
            plus,
        }),
    })
}

fn writes(call: &Call) -> Option<Effect> {
    let Value::Text(format) = call.operand()? else {
        return None;
    };
    cut(
        call,
        DateFormat::parse(format, call.dialect)?.resolution()?,
        Change::Reversible,
    )
}
