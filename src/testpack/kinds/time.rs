//! Kinds for dates, timestamps, times and intervals.

use super::Family::Time;
use super::{Context, Kind, edges, error, variant};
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
        |value, _| truncated(value, MILLISECOND),
    ),
    error(
        Time,
        "fraction-dropped",
        "A format or type with whole seconds drops the fraction",
        |value, _| truncated(value, SECOND),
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
        |value, _| swap_am_and_pm(value),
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
        |value, _| across_midnight(value),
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
        |value, _| change_date(value, |(year, month, day)| (year, day, month)),
    ),
    error(
        Time,
        "century",
        "A two-digit year is given the wrong century",
        |value, _| change_date(value, |(year, month, day)| (year - 100, month, day)),
    ),
    error(
        Time,
        "time-dropped",
        "A timestamp is mapped to a date",
        |value, _| value.wall_nanos().and(truncated(value, DAY)),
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
        |value, _| clamp_infinity(value),
    ),
    error(
        Time,
        "month-to-days",
        "An interval passes through a fixed length of time",
        |value, _| months_to_days(value),
    ),
    variant(
        Time,
        "other-offset",
        "The same instant is written at another offset",
        |value, _| at_other_offset(value),
    ),
    edges(
        Time,
        "precision-edge",
        "The first and last moments of one unit of the agreed `precision`, and their neighbours",
        precision_edges,
    ),
];

fn swap_am_and_pm(value: &Value) -> Option<Value> {
    let time_of_day = nanos(value)?.rem_euclid(DAY);
    if time_of_day < 12 * HOUR {
        shifted(value, 12 * HOUR)
    } else {
        shifted(value, -12 * HOUR)
    }
}

/// Moves a time in the last hour of a day to 15 seconds past midnight.
fn across_midnight(value: &Value) -> Option<Value> {
    let time_of_day = nanos(value)?.rem_euclid(DAY);
    if time_of_day < 23 * HOUR {
        return None;
    }
    shifted(value, DAY - time_of_day + 15 * SECOND)
}

fn clamp_infinity(value: &Value) -> Option<Value> {
    match value {
        Value::Forever { .. } => moment::parse_moment("9999-12-31"),
        _ => None,
    }
}

/// Counts each month of an interval as 30 days.
fn months_to_days(value: &Value) -> Option<Value> {
    let Value::Interval {
        months,
        days,
        nanos,
    } = *value
    else {
        return None;
    };
    Some(Value::Interval {
        months: 0,
        days: days.checked_add(months.checked_mul(30)?)?,
        nanos,
    })
}

/// Spells an instant at the offset -03:30.
fn at_other_offset(value: &Value) -> Option<Value> {
    let Value::Instant(nanos) = value else {
        return None;
    };
    let wall_clock = moment::spell_timestamp(nanos - 3 * HOUR - 30 * MINUTE);
    Some(Value::Text(format!("{wall_clock}-03:30")))
}

/// Pairs in and around the unit of the agreed `precision` that holds `value`, such as its second.
fn precision_edges(value: &Value, context: &Context) -> Option<Vec<(Value, Value)>> {
    let precision = context.leeway.precision?;
    let unit = precision.nanos();
    let tick = context.tick;
    // A day starts at midnight in `day_zone`, and not in UTC.
    let zone_offset = if precision == Precision::Day {
        moment::wall(nanos(value)?, context.day_zone) - nanos(value)?
    } else {
        0
    };
    let local_start = truncated(&shifted(value, zone_offset)?, unit)?;
    let start = shifted(&local_start, -zone_offset)?;
    let offsets = [
        (0, unit - tick),
        (0, unit / 2),
        (0, -tick),
        (unit, unit - tick),
        (0, unit),
    ];
    let mut pairs = Vec::new();
    for (kept, changed) in offsets {
        pairs.push((shifted(&start, kept)?, shifted(&start, changed)?));
    }
    Some(pairs)
}

/// The nanoseconds of a value: since midnight for a time, since 1970 for a date or timestamp, and
/// apart from its months and days for an interval.
pub fn nanos(value: &Value) -> Option<i128> {
    match value {
        Value::Time(nanos) => Some((*nanos).into()),
        Value::Interval { nanos, .. } => Some(*nanos),
        other => other.wall_nanos(),
    }
}

/// Moves a value `by` some nanoseconds.
///
/// A date that no longer falls on midnight becomes a local timestamp. A time that would leave its
/// day gives `None`.
pub fn shifted(value: &Value, by: i128) -> Option<Value> {
    let moved = nanos(value)? + by;
    Some(match *value {
        Value::Time(_) if !(0..DAY).contains(&moved) => return None,
        Value::Time(_) => Value::Time(i64::try_from(moved).ok()?),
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

/// Rounds a value down to a whole `unit`, which is given in nanoseconds.
fn truncated(value: &Value, unit: i128) -> Option<Value> {
    shifted(value, -nanos(value)?.rem_euclid(unit))
}

/// Year, month and day.
type Civil = (i64, u32, u32);

/// Changes the date and keeps the time of day. `None` if there is no such date.
fn change_date(value: &Value, change: fn(Civil) -> Civil) -> Option<Value> {
    let days = i64::try_from(value.wall_nanos()?.div_euclid(DAY)).ok()?;
    let (year, month, day) = change(moment::civil(days));
    let days_moved = moment::days_from(year, month, day)? - days;
    shifted(value, i128::from(days_moved) * DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_cannot_be_shifted_out_of_its_day() {
        assert_eq!(shifted(&Value::Time(0), 1), Some(Value::Time(1)));
        assert_eq!(shifted(&Value::Time(0), -1), None);
        assert_eq!(shifted(&Value::Time(0), DAY), None);
    }

    #[test]
    fn a_date_stays_a_date_only_at_midnight() {
        assert_eq!(shifted(&Value::Date(0), DAY), Some(Value::Date(1)));
        assert_eq!(shifted(&Value::Date(0), HOUR), Some(Value::Local(HOUR)));
    }

    #[test]
    fn truncation_rounds_down_before_1970_too() {
        assert_eq!(
            truncated(&Value::Instant(-1), SECOND),
            Some(Value::Instant(-SECOND))
        );
    }
}
