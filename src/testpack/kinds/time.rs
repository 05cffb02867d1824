//! Kinds for dates, timestamps, times and intervals.

use super::Family::Time;
use super::{Kind, edges, error, variant};
use crate::value::moment::{self, DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};
use crate::value::{Precision, Value};

pub const KINDS: &[Kind] = &[
    error(
        Time,
        "one-microsecond",
        "A timestamp passes through a double",
        |value, _| shifted(value, MICROSECOND),
    ),
    error(
        Time,
        "microseconds-dropped",
        "BSON, Java or JavaScript keeps only milliseconds",
        |value, _| cut(value, MILLISECOND),
    ),
    error(
        Time,
        "fraction-dropped",
        "A format or type with whole seconds drops the fraction",
        |value, _| cut(value, SECOND),
    ),
    error(
        Time,
        "one-second",
        "A fraction is rounded up",
        |value, _| shifted(value, SECOND),
    ),
    error(
        Time,
        "one-minute",
        "A zone's historic offset is rounded",
        |value, _| shifted(value, MINUTE),
    ),
    error(
        Time,
        "one-hour",
        "Daylight saving is applied twice, or not at all",
        |value, _| shifted(value, HOUR),
    ),
    error(
        Time,
        "twelve-hours",
        "A twelve-hour format is written without AM or PM",
        |value, _| {
            shifted(
                value,
                if nanos(value)?.rem_euclid(DAY) < 12 * HOUR {
                    12 * HOUR
                } else {
                    -12 * HOUR
                },
            )
        },
    ),
    error(
        Time,
        "zone-shift",
        "A local time is taken for UTC",
        |value, _| shifted(value, -5 * HOUR - 30 * MINUTE),
    ),
    error(
        Time,
        "across-midnight",
        "A shift moves a late time into the next day",
        |value, _| {
            let rest = nanos(value)?.rem_euclid(DAY);
            (rest >= 23 * HOUR).then(|| shifted(value, DAY - rest + 15 * SECOND))?
        },
    ),
    error(
        Time,
        "one-day",
        "A date is taken for midnight in one zone and cut in another",
        |value, _| value.wall_nanos().and(shifted(value, -DAY)),
    ),
    error(
        Time,
        "day-month-swapped",
        "A date is read month first instead of day first",
        |value, _| dated(value, |(year, month, day)| (year, day, month)),
    ),
    error(
        Time,
        "century",
        "A two-digit year is given the wrong century",
        |value, _| dated(value, |(year, month, day)| (year - 100, month, day)),
    ),
    error(
        Time,
        "time-dropped",
        "A timestamp is mapped to a date",
        |value, _| value.wall_nanos().and(cut(value, DAY)),
    ),
    error(
        Time,
        "epoch-for-null",
        "NULL is read as zero, which is 1970",
        |value, _| value.is_null().then_some(Value::Instant(0)),
    ),
    error(
        Time,
        "infinity-clamped",
        "Infinity becomes the last day of 9999",
        |value, _| {
            moment::parse_moment("9999-12-31").filter(|_| matches!(value, Value::Forever { .. }))
        },
    ),
    error(
        Time,
        "month-to-days",
        "An interval passes through a fixed length of time",
        |value, _| match *value {
            Value::Interval {
                months,
                days,
                nanos,
            } => Some(Value::Interval {
                months: 0,
                days: days.checked_add(months.checked_mul(30)?)?,
                nanos,
            }),
            _ => None,
        },
    ),
    variant(
        Time,
        "other-offset",
        "The same instant is written at another offset",
        |value, _| match value {
            Value::Instant(nanos) => Some(Value::Text(format!(
                "{}-03:30",
                moment::spell_timestamp(nanos - 3 * HOUR - 30 * MINUTE)
            ))),
            _ => None,
        },
    ),
    edges(
        Time,
        "precision-edge",
        "The first and last moments of one unit of the agreed `precision`, and their neighbours",
        |value, context| {
            let (precision, tick) = (context.leeway.precision?, context.tick);
            let offset = if precision == Precision::Day {
                moment::wall(nanos(value)?, context.day_zone) - nanos(value)?
            } else {
                0
            };
            let (unit, start) = (
                precision.nanos(),
                shifted(&cut(&shifted(value, offset)?, precision.nanos())?, -offset)?,
            );
            let pairs = [
                (0, unit - tick),
                (0, unit / 2),
                (0, -tick),
                (unit, unit - tick),
                (0, unit),
            ];
            pairs
                .into_iter()
                .map(|(kept, changed)| shifted(&start, kept).zip(shifted(&start, changed)))
                .collect()
        },
    ),
];

pub fn nanos(value: &Value) -> Option<i128> {
    match value {
        Value::Time(nanos) => Some((*nanos).into()),
        Value::Interval { nanos, .. } => Some(*nanos),
        other => other.wall_nanos(),
    }
}

pub fn shifted(value: &Value, by: i128) -> Option<Value> {
    let moved = nanos(value)? + by;
    Some(match *value {
        Value::Time(_) => Value::Time(
            i64::try_from(moved)
                .ok()
                .filter(|_| (0..DAY).contains(&moved))?,
        ),
        Value::Interval { months, days, .. } => Value::Interval {
            months,
            days,
            nanos: moved,
        },
        Value::Instant(_) => Value::Instant(moved),
        Value::Date(_) if moved % DAY == 0 => Value::Date((moved / DAY).try_into().ok()?),
        _ => Value::Local(moved),
    })
}

fn cut(value: &Value, unit: i128) -> Option<Value> {
    shifted(value, -nanos(value)?.rem_euclid(unit))
}

/// Year, month and day.
type Civil = (i64, u32, u32);

fn dated(value: &Value, change: fn(Civil) -> Civil) -> Option<Value> {
    let days = i64::try_from(value.wall_nanos()?.div_euclid(DAY)).ok()?;
    let (year, month, day) = change(moment::civil(days));
    shifted(
        value,
        i128::from(moment::days_from(year, month, day)? - days) * DAY,
    )
}
