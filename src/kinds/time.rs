//! Kinds for dates, timestamps, times and intervals.

use super::Family::Time;
use super::hypothesis::{Hypothesis, Pair, Strength, Term};
use super::shift::{nanos, shifted};
use super::zones::{later_by, offset};
use super::{Context, Kind, edges, error, variant, zones};
use crate::value::moment::{self, DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};
use crate::value::{Precision, Value};

pub const KINDS: &[Kind] = &[
    error(
        Time,
        "one-microsecond",
        "A timestamp passes through a double",
        |value, _| shifted(value, MICROSECOND),
    )
    .fitted(|pair| fit_offset(pair, MICROSECOND)),
    error(
        Time,
        "microseconds-dropped",
        "BSON, Java or JavaScript keeps only milliseconds",
        |value, _| truncated(value, MILLISECOND),
    )
    .fitted(fit_milliseconds),
    error(
        Time,
        "fraction-dropped",
        "A format or type with whole seconds drops the fraction",
        |value, _| truncated(value, SECOND),
    )
    .fitted(fit_seconds),
    error(
        Time,
        "one-second",
        "A fraction is rounded up",
        |value, _| shifted(value, SECOND),
    )
    .fitted(|pair| fit_offset(pair, SECOND)),
    error(
        Time,
        "one-minute",
        "A zone's historic offset is rounded",
        |value, _| shifted(value, MINUTE),
    )
    .fitted(|pair| fit_offset(pair, MINUTE)),
    error(
        Time,
        "one-hour",
        "Daylight saving is applied twice, or not at all",
        |value, _| shifted(value, HOUR),
    )
    .fitted(|pair| fit_offset(pair, HOUR)),
    error(
        Time,
        "twelve-hours",
        "A twelve-hour format is written without AM or PM",
        |value, _| swap_am_and_pm(value),
    )
    .fitted(fit_twelve_hours),
    error(
        Time,
        "zone-shift",
        "A local time is taken for UTC",
        |value, _| shifted(value, -5 * HOUR - 30 * MINUTE),
    )
    .fitted(zones::fit),
    error(
        Time,
        "across-midnight",
        "A shift moves a late time into the next day",
        |value, _| across_midnight(value),
    )
    .fitted(fit_across_midnight),
    error(
        Time,
        "one-day",
        "A date is taken for midnight in one zone and cut in another",
        |value, _| value.wall_nanos().and(shifted(value, -DAY)),
    )
    .fitted(|pair| fit_offset(pair, DAY)),
    error(
        Time,
        "day-month-swapped",
        "A date is read month first instead of day first",
        |value, _| change_date(value, |(year, month, day)| (year, day, month)),
    )
    .shows("The day and the month are swapped"),
    error(
        Time,
        "century",
        "A two-digit year is given the wrong century",
        |value, _| change_date(value, |(year, month, day)| (year - 100, month, day)),
    )
    .fitted(fit_century),
    error(
        Time,
        "time-dropped",
        "A timestamp is mapped to a date",
        |value, _| value.wall_nanos().and(truncated(value, DAY)),
    )
    .fitted(fit_time_dropped),
    error(
        Time,
        "epoch-for-null",
        "NULL is read as zero, which is 1970",
        |value, _| value.is_null().then_some(Value::Instant(0)),
    )
    .fitted(fit_epoch),
    error(
        Time,
        "infinity-clamped",
        "Infinity becomes the last day of 9999",
        |value, _| clamp_infinity(value),
    )
    .fitted(fit_infinity),
    error(
        Time,
        "month-to-days",
        "An interval passes through a fixed length of time",
        |value, _| months_to_days(value),
    )
    .shows("Each month of the interval became 30 days"),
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

/// One `unit`, or else several if no larger unit divides the offset and no zone has it.
fn fit_offset(pair: &Pair, unit: i128) -> Vec<Hypothesis> {
    let Some(by) = offset(pair) else {
        return Vec::new();
    };
    if by.abs() == unit {
        return vec![later_by(pair, by).with_strength(Strength::Plausible)];
    }
    let largest = [DAY, HOUR, MINUTE, SECOND]
        .into_iter()
        .find(|larger| by % larger == 0);
    if largest.unwrap_or(MICROSECOND) != unit || zones::is_offset_of_a_zone(by) {
        return Vec::new();
    }
    vec![later_by(pair, by).with_strength(Strength::Fitted)]
}

/// The time is cut to whole `units`, or rounded to them.
fn brought_to(unit: i128, units: &str, precision: Option<Precision>) -> [Hypothesis; 2] {
    [
        Hypothesis::change(format!("The time is cut to whole {units}"), move |value| {
            truncated(value, unit)
        })
        .allowed_by(precision.map(Term::Precision)),
        Hypothesis::change(
            format!("The time is rounded to whole {units}"),
            move |value| truncated(&shifted(value, unit / 2)?, unit),
        ),
    ]
    .map(|hypothesis| hypothesis.with_strength(Strength::Plausible))
}

fn fit_milliseconds(_: &Pair) -> Vec<Hypothesis> {
    let mut hypotheses = Vec::from(brought_to(
        MICROSECOND,
        "microseconds",
        Some(Precision::Microsecond),
    ));
    hypotheses.extend(brought_to(
        MILLISECOND,
        "milliseconds",
        Some(Precision::Millisecond),
    ));
    hypotheses
}

fn fit_seconds(_: &Pair) -> Vec<Hypothesis> {
    let mut hypotheses = Vec::from(brought_to(SECOND, "seconds", Some(Precision::Second)));
    hypotheses.extend(brought_to(MINUTE, "minutes", None));
    hypotheses
}

fn fit_twelve_hours(_: &Pair) -> Vec<Hypothesis> {
    let without_pm = |value: &Value| {
        shifted(
            value,
            -(nanos(value)?.rem_euclid(DAY) / (12 * HOUR)) * 12 * HOUR,
        )
    };
    // A twelve-hour clock shows the hour after midnight as 12, and keeps the hour after noon.
    let as_on_a_clock = |value: &Value| match nanos(value)?.rem_euclid(DAY) / HOUR {
        0 => shifted(value, 12 * HOUR),
        13.. => shifted(value, -12 * HOUR),
        _ => None,
    };
    let hypotheses = [
        Hypothesis::change("AM and PM are swapped", swap_am_and_pm),
        Hypothesis::change("Times after noon became times before it", without_pm),
        Hypothesis::change("The hour is that of a twelve-hour clock", as_on_a_clock),
    ];
    hypotheses
        .map(|hypothesis| hypothesis.with_strength(Strength::Plausible))
        .into()
}

fn fit_across_midnight(_: &Pair) -> Vec<Hypothesis> {
    vec![
        Hypothesis::change("A late time moved to just after midnight", across_midnight)
            .with_strength(Strength::Plausible),
    ]
}

fn fit_century(_: &Pair) -> Vec<Hypothesis> {
    vec![
        Hypothesis::change("The target is 100 years earlier", |value| {
            change_date(value, |(year, month, day)| (year - 100, month, day))
        }),
        Hypothesis::change("The target is 100 years later", |value| {
            change_date(value, |(year, month, day)| (year + 100, month, day))
        }),
    ]
}

fn fit_time_dropped(_: &Pair) -> Vec<Hypothesis> {
    let midnight = |value: &Value| value.wall_nanos().and(truncated(value, DAY));
    vec![
        Hypothesis::change("The time of day is lost", midnight)
            .with_strength(Strength::Plausible)
            .allowed_by([Term::Precision(Precision::Day)]),
    ]
}

fn fit_epoch(pair: &Pair) -> Vec<Hypothesis> {
    if pair.target.wall_nanos() != Some(0) {
        return Vec::new();
    }
    let epoch = pair.target.clone();
    vec![
        Hypothesis::change("NULL became the start of 1970", move |value| {
            value.is_null().then(|| epoch.clone())
        })
        .allowed_by([Term::NullIs(pair.target.clone())]),
    ]
}

fn fit_infinity(_: &Pair) -> Vec<Hypothesis> {
    vec![Hypothesis::relation("Infinity became a date", |pair| {
        matches!(pair.source, Value::Forever { .. }) && pair.target.wall_nanos().is_some()
    })]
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
