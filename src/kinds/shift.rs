//! Moving a date, timestamp, time or interval by some nanoseconds.

use crate::value::Value;
use crate::value::moment::DAY;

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
