//! Dates, timestamps, times and intervals: their spellings and zones.
//!
//! All times are in nanoseconds. An "instant" counts them from 1970 in UTC. A "wall" time is what
//! a clock in some zone shows, counted from when that clock showed the start of 1970.

use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, MappedLocalTime, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{Tz, TzOffset};

use super::{Value, number};

pub const MICROSECOND: i128 = 1000;
pub const MILLISECOND: i128 = 1000 * MICROSECOND;
pub const SECOND: i128 = 1000 * MILLISECOND;
pub const MINUTE: i128 = 60 * SECOND;
pub const HOUR: i128 = 60 * MINUTE;
pub const DAY: i128 = 24 * HOUR;

/// The days in 400 years, after which the calendar repeats.
///
/// Counting whole cycles apart extends chrono's range to PostgreSQL's year 5,874,897.
const CYCLE_DAYS: i64 = 146_097;

/// The smallest step of a type with this many fraction digits.
pub fn tick(digits: Option<u8>) -> i128 {
    10i128.pow(9 - u32::from(digits.unwrap_or(9).min(9)))
}

/// Rounds `nanos` down to a multiple of `unit`. A time before 1970 also moves toward the past.
pub fn floor(nanos: i128, unit: i128) -> i128 {
    nanos - nanos.rem_euclid(unit)
}

/// The days from 1970 to a date, or `None` if there is no such date.
pub fn days_from(year: i64, month: u32, day: u32) -> Option<i64> {
    let date = NaiveDate::from_ymd_opt(year.rem_euclid(400) as i32, month, day)?;
    Some(i64::from(date.to_epoch_days()) + year.div_euclid(400) * CYCLE_DAYS)
}

/// The year, month and day that lie `days` after the start of 1970.
pub fn civil(days: i64) -> (i64, u32, u32) {
    let date = NaiveDate::from_epoch_days(days.rem_euclid(CYCLE_DAYS) as i32).unwrap_or_default();
    (
        i64::from(date.year()) + days.div_euclid(CYCLE_DAYS) * 400,
        date.month(),
        date.day(),
    )
}

/// A time as chrono's type, to the second, for looking up a zone's offset.
fn naive(nanos: i128) -> NaiveDateTime {
    // No zone has rules outside these 200,000 years, so the offset at the edge holds beyond it.
    let seconds = nanos
        .div_euclid(SECOND)
        .clamp(-3_000_000_000_000, 3_000_000_000_000);
    DateTime::from_timestamp(seconds as i64, 0)
        .unwrap_or_default()
        .naive_utc()
}

/// The nanoseconds from 1970 to `moment`, on its own clock.
pub fn nanos_of(moment: NaiveDateTime) -> i128 {
    let moment = moment.and_utc();
    i128::from(moment.timestamp()) * SECOND + i128::from(moment.timestamp_subsec_nanos())
}

/// What a clock in `zone` shows at `instant`.
pub fn wall(instant: i128, zone: Tz) -> i128 {
    let offset = zone.offset_from_utc_datetime(&naive(instant));
    instant + offset_nanos(offset)
}

/// How far clocks with this offset are ahead of UTC.
fn offset_nanos(offset: TzOffset) -> i128 {
    i128::from(offset.fix().local_minus_utc()) * SECOND
}

/// The first and last instants at which a clock in `zone` shows `wall`.
///
/// The two differ when clocks go back. A time that is skipped when they go forward gives `None`.
pub fn instants(wall: i128, zone: Tz) -> Option<(i128, i128)> {
    if zone == Tz::UTC {
        return Some((wall, wall));
    }
    let at = |offset: TzOffset| wall - offset_nanos(offset);
    match zone.offset_from_local_datetime(&naive(wall)) {
        MappedLocalTime::Single(offset) => Some((at(offset), at(offset))),
        MappedLocalTime::Ambiguous(first, last) => Some((at(first), at(last))),
        MappedLocalTime::None => None,
    }
}

/// The earliest instant that a date or timestamp can mean in `zone`.
pub fn instant(value: &Value, zone: Tz) -> Option<i128> {
    match value {
        Value::Instant(nanos) => Some(*nanos),
        other => instants(other.wall_nanos()?, zone).map(|(first, _)| first),
    }
}

/// Spells a date as `2026-01-31`. A year before 0 has a minus sign.
pub fn spell_date(days: i64) -> String {
    match civil(days) {
        (year @ 0.., month, day) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day) => format!("-{:04}-{month:02}-{day:02}", -year),
    }
}

/// Spells a time as `14:05:00`, with three, six or nine digits of a fraction if it has one.
pub fn spell_time(nanos: i128) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let nanos = nanos.abs();
    let fraction = match nanos % SECOND {
        0 => String::new(),
        rest if rest % MILLISECOND == 0 => format!(".{:03}", rest / MILLISECOND),
        rest if rest % MICROSECOND == 0 => format!(".{:06}", rest / MICROSECOND),
        rest => format!(".{rest:09}"),
    };
    format!(
        "{sign}{:02}:{:02}:{:02}{fraction}",
        nanos / HOUR,
        nanos / MINUTE % 60,
        nanos / SECOND % 60
    )
}

/// Spells a timestamp as `2026-01-31T14:05:00`, with no zone.
pub fn spell_timestamp(nanos: i128) -> String {
    format!(
        "{}T{}",
        spell_date(nanos.div_euclid(DAY) as i64),
        spell_time(nanos.rem_euclid(DAY))
    )
}

/// Spells an interval as `14 mons 3 days 04:05:06`, leaving out the parts that are zero.
pub fn spell_interval(months: i32, days: i32, nanos: i128) -> String {
    let mut parts = Vec::new();
    if months != 0 {
        let plural = if months == 1 { "" } else { "s" };
        parts.push(format!("{months} mon{plural}"));
    }
    if days != 0 {
        let plural = if days == 1 { "" } else { "s" };
        parts.push(format!("{days} day{plural}"));
    }
    if nanos != 0 || parts.is_empty() {
        parts.push(spell_time(nanos));
    }
    parts.join(" ")
}

/// Spells a length of time in its largest whole unit, such as `2 hours`.
///
/// A length that is not whole seconds is spelled `1.5 seconds`, or as a time if it passes a minute.
pub fn spell_duration(nanos: i128) -> String {
    let units = [
        (DAY, "day"),
        (HOUR, "hour"),
        (MINUTE, "minute"),
        (SECOND, "second"),
    ];
    for (unit, name) in units {
        if nanos != 0 && nanos % unit == 0 {
            let plural = if nanos.abs() == unit { "" } else { "s" };
            return format!("{} {name}{plural}", nanos / unit);
        }
    }
    if nanos.abs() > MINUTE {
        return spell_time(nanos);
    }
    let seconds = number::minimal(&number::scaled(nanos, 9));
    format!("{} seconds", seconds.to_plain_string())
}

/// Parses text that is nothing but digits, and whose length is one of `widths`.
fn parse_digits(text: &str, widths: RangeInclusive<usize>) -> Option<i128> {
    if !widths.contains(&text.len()) || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    text.parse().ok()
}

/// Splits a leading minus off `text`, and gives -1 if there was one, or else 1.
fn split_sign(text: &str) -> (i8, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text),
    }
}

/// Parses `ss[.fff]` into nanoseconds. `widths` are the lengths that `ss` may have.
///
/// Digits past the ninth must be zeros, since nothing here rounds.
fn parse_seconds(text: &str, widths: RangeInclusive<usize>) -> Option<i128> {
    let (whole, mut fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    if fraction.len() > 9 {
        fraction = fraction.trim_end_matches('0');
        if fraction.is_empty() {
            fraction = "0";
        }
    }
    let fraction_value = parse_digits(fraction, 1..=9)?;
    let fraction_nanos = fraction_value * 10i128.pow(9 - fraction.len() as u32);
    Some(parse_digits(whole, widths)? * SECOND + fraction_nanos)
}

/// Parses `[-]hh:mm[:ss[.fff]]` into nanoseconds. The hours may pass 24.
pub fn parse_time(text: &str) -> Option<i128> {
    let (sign, text) = split_sign(text);
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "00"));
    let minutes = parse_digits(minutes, 2..=2)?;
    let nanos = parse_seconds(seconds, 2..=2)?;
    let hours = parse_digits(hours, 1..=10)?;
    if minutes >= 60 || nanos >= MINUTE {
        return None;
    }
    Some(i128::from(sign) * (hours * HOUR + minutes * MINUTE + nanos))
}

/// Parses an offset from UTC: `Z`, `UTC`, `+02`, `+0200`, `+02:00` or `+02:00:00`.
fn parse_offset(text: &str) -> Option<i128> {
    if matches!(text, "Z" | "z" | "UTC") {
        return Some(0);
    }
    let (sign, rest) = match text.strip_prefix('+') {
        Some(rest) => (1, rest),
        None => (-1, text.strip_prefix('-')?),
    };
    let offset = match rest.len() {
        2 => parse_digits(rest, 2..=2)? * HOUR,
        4 => {
            let hhmm = parse_digits(rest, 4..=4)?;
            if hhmm % 100 >= 60 {
                return None;
            }
            hhmm / 100 * HOUR + hhmm % 100 * MINUTE
        }
        _ => parse_time(rest)?,
    };
    (0..DAY).contains(&offset).then_some(sign * offset)
}

/// Parses an ISO 8601 date or timestamp, in the variants that servers and libraries write.
///
/// The year has to come first, so nothing is guessed. A timestamp with an offset gives an instant,
/// and one without gives a local time.
pub fn parse_moment(text: &str) -> Option<Value> {
    if let "infinity" | "-infinity" = text {
        return Some(Value::Forever {
            future: text == "infinity",
        });
    }
    let (text, before_christ) = match text.strip_suffix(" BC") {
        Some(rest) => (rest, true),
        None => (text, false),
    };
    let Some((date, time)) = text.split_once(['T', ' ']) else {
        return parse_date(text, before_christ).map(Value::Date);
    };
    let days = parse_date(date, before_christ)?;
    let offset_start = time.find(['+', '-', 'Z', 'z', ' ']).unwrap_or(time.len());
    let (clock, offset) = time.split_at(offset_start);
    let time_of_day = parse_time(clock).filter(|nanos| *nanos < DAY)?;
    let wall = i128::from(days) * DAY + time_of_day;
    if offset.is_empty() {
        return Some(Value::Local(wall));
    }
    let offset = parse_offset(offset.strip_prefix(' ').unwrap_or(offset))?;
    Some(Value::Instant(wall - offset))
}

/// Parses `[-]yyyy-mm-dd` into days from 1970. A longer year may not start with a zero.
fn parse_date(text: &str, before_christ: bool) -> Option<i64> {
    let (sign, text) = split_sign(text);
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    if year.len() != 4 && year.starts_with('0') {
        return None;
    }
    let year = parse_digits(year, 4..=9)? as i64;
    // 1 BC is the year 0.
    let year = if before_christ {
        1 - year
    } else {
        i64::from(sign) * year
    };
    let month = parse_digits(month, 2..=2)? as u32;
    let day = parse_digits(day, 2..=2)? as u32;
    days_from(year, month, day)
}

/// The sums of an interval's parts while it is parsed, wide enough that none overflows.
#[derive(Default)]
struct IntervalParts {
    months: i128,
    days: i128,
    nanos: i128,
}

/// Parses PostgreSQL's `1 year 2 mons 3 days 04:05:06`, or ISO 8601's `P1Y2M3DT4H5M6S`.
pub fn parse_interval(text: &str) -> Option<Value> {
    let parts = match text.strip_prefix('P') {
        Some(iso) if !iso.is_empty() => parse_iso_interval(iso)?,
        _ => parse_postgres_interval(text)?,
    };
    Some(Value::Interval {
        months: parts.months.try_into().ok()?,
        days: parts.days.try_into().ok()?,
        nanos: parts.nanos,
    })
}

/// Parses what follows the `P` of an ISO 8601 interval.
fn parse_iso_interval(text: &str) -> Option<IntervalParts> {
    let mut parts = IntervalParts::default();
    // `M` means months before the `T`, and minutes after it.
    let mut in_time = false;
    for field in text.split_inclusive(|c: char| c.is_ascii_uppercase()) {
        let (count, unit) = field.split_at_checked(field.len() - 1)?;
        match (unit, in_time) {
            ("T", false) if count.is_empty() => in_time = true,
            ("Y", false) => parts.months += 12 * parse_count(count)?,
            ("M", false) => parts.months += parse_count(count)?,
            ("W", false) => parts.days += 7 * parse_count(count)?,
            ("D", false) => parts.days += parse_count(count)?,
            ("H", true) => parts.nanos += HOUR * parse_count(count)?,
            ("M", true) => parts.nanos += MINUTE * parse_count(count)?,
            ("S", true) => {
                let (sign, seconds) = split_sign(count);
                parts.nanos += i128::from(sign) * parse_seconds(seconds, 1..=12)?;
            }
            _ => return None,
        }
    }
    Some(parts)
}

/// Parses pairs of a count and its unit. A last word that has no unit is the time.
fn parse_postgres_interval(text: &str) -> Option<IntervalParts> {
    let mut parts = IntervalParts::default();
    let mut words = text.split(' ');
    while let Some(word) = words.next() {
        let Some(unit) = words.next() else {
            parts.nanos = parse_time(word.strip_prefix('+').unwrap_or(word))?;
            break;
        };
        match unit.strip_suffix('s').unwrap_or(unit) {
            "year" => parts.months += 12 * parse_count(word)?,
            "mon" | "month" => parts.months += parse_count(word)?,
            "day" => parts.days += parse_count(word)?,
            _ => return None,
        }
    }
    Some(parts)
}

/// Parses how many of one unit an interval has, which has to fit 32 bits.
fn parse_count(text: &str) -> Option<i128> {
    text.parse::<i32>().ok().map(i128::from)
}

/// The present instant, to the second.
pub fn now() -> Value {
    Value::Instant(floor(nanos_of(chrono::Utc::now().naive_utc()), SECOND))
}

#[cfg(test)]
mod tests {
    use super::{DAY, HOUR, SECOND, parse_interval, parse_moment, parse_time};
    use crate::value::Value;

    #[test]
    fn an_offset_makes_a_timestamp_an_instant() {
        assert_eq!(parse_moment("1970-01-02"), Some(Value::Date(1)));
        assert_eq!(parse_moment("1970-01-02 00:00"), Some(Value::Local(DAY)));
        assert_eq!(
            parse_moment("1970-01-01T00:00:00-0200"),
            Some(Value::Instant(2 * HOUR))
        );
    }

    #[test]
    fn digits_past_the_nanosecond_must_be_zeros() {
        assert_eq!(parse_time("00:00:01.0000000000"), Some(SECOND));
        assert_eq!(parse_time("00:00:01.0000000010"), Some(SECOND + 1));
        assert_eq!(parse_time("00:00:01.0000000001"), None);
        assert_eq!(parse_time("00:00:10."), None);
    }

    #[test]
    fn both_spellings_of_an_interval_agree() {
        let iso = parse_interval("P1Y2M3DT4H5M6S").unwrap();
        assert_eq!(iso.to_string(), "14 mons 3 days 04:05:06");
        assert_eq!(parse_interval("1 year 2 mons 3 days 04:05:06"), Some(iso));
    }
}
