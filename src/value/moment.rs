//! Dates, timestamps, times and intervals: their spellings and zones. All times are in nanoseconds.

use chrono::{DateTime, Datelike, MappedLocalTime, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;

use super::Value;

pub const MICROSECOND: i128 = 1000;
pub const MILLISECOND: i128 = 1000 * MICROSECOND;
pub const SECOND: i128 = 1000 * MILLISECOND;
pub const MINUTE: i128 = 60 * SECOND;
pub const HOUR: i128 = 60 * MINUTE;
pub const DAY: i128 = 24 * HOUR;

/// The calendar repeats after 400 years, which carries chrono's range to PostgreSQL's year 5,874,897.
const CYCLE_DAYS: i64 = 146_097;

/// The smallest step of a type with this many fraction digits.
pub fn tick(digits: Option<u8>) -> i128 {
    10i128.pow(9 - u32::from(digits.unwrap_or(9).min(9)))
}

pub fn floor(nanos: i128, unit: i128) -> i128 {
    nanos - nanos.rem_euclid(unit)
}

pub fn days_from(year: i64, month: u32, day: u32) -> Option<i64> {
    let date = NaiveDate::from_ymd_opt(year.rem_euclid(400) as i32, month, day)?;
    Some(i64::from(date.to_epoch_days()) + year.div_euclid(400) * CYCLE_DAYS)
}

/// Year, month and day.
pub fn civil(days: i64) -> (i64, u32, u32) {
    let date = NaiveDate::from_epoch_days(days.rem_euclid(CYCLE_DAYS) as i32).unwrap_or_default();
    (
        i64::from(date.year()) + days.div_euclid(CYCLE_DAYS) * 400,
        date.month(),
        date.day(),
    )
}

fn naive(nanos: i128) -> NaiveDateTime {
    // No zone has rules outside these 200,000 years, so the offset at the edge holds beyond it.
    let seconds = nanos
        .div_euclid(SECOND)
        .clamp(-3_000_000_000_000, 3_000_000_000_000);
    DateTime::from_timestamp(seconds as i64, 0)
        .unwrap_or_default()
        .naive_utc()
}

pub fn nanos_of(moment: NaiveDateTime) -> i128 {
    let moment = moment.and_utc();
    i128::from(moment.timestamp()) * SECOND + i128::from(moment.timestamp_subsec_nanos())
}

/// What a clock in `zone` shows at `instant`.
pub fn wall(instant: i128, zone: Tz) -> i128 {
    instant
        + i128::from(
            zone.offset_from_utc_datetime(&naive(instant))
                .fix()
                .local_minus_utc(),
        ) * SECOND
}

/// The first and last instants at which a clock in `zone` shows `wall`. `None` if it never does.
pub fn instants(wall: i128, zone: Tz) -> Option<(i128, i128)> {
    if zone == Tz::UTC {
        return Some((wall, wall));
    }
    let at =
        |offset: chrono_tz::TzOffset| wall - i128::from(offset.fix().local_minus_utc()) * SECOND;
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

pub fn spell_date(days: i64) -> String {
    match civil(days) {
        (year @ 0.., month, day) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day) => format!("-{:04}-{month:02}-{day:02}", -year),
    }
}

pub fn spell_time(nanos: i128) -> String {
    let (sign, nanos) = (if nanos < 0 { "-" } else { "" }, nanos.abs());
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

pub fn spell_timestamp(nanos: i128) -> String {
    format!(
        "{}T{}",
        spell_date(nanos.div_euclid(DAY) as i64),
        spell_time(nanos.rem_euclid(DAY))
    )
}

pub fn spell_interval(months: i32, days: i32, nanos: i128) -> String {
    let unit =
        |number: i32, name: &str| format!("{number} {name}{}", if number == 1 { "" } else { "s" });
    let mut parts = Vec::new();
    parts.extend((months != 0).then(|| unit(months, "mon")));
    parts.extend((days != 0).then(|| unit(days, "day")));
    if nanos != 0 || parts.is_empty() {
        parts.push(spell_time(nanos));
    }
    parts.join(" ")
}

/// A length of time in its largest whole unit: `2 hours`, `1.5 seconds`.
pub fn spell_duration(nanos: i128) -> String {
    let units = [
        (DAY, "day"),
        (HOUR, "hour"),
        (MINUTE, "minute"),
        (SECOND, "second"),
    ];
    match units
        .into_iter()
        .find(|(unit, _)| nanos != 0 && nanos % unit == 0)
    {
        Some((unit, name)) => format!(
            "{} {name}{}",
            nanos / unit,
            if nanos.abs() == unit { "" } else { "s" }
        ),
        None if nanos.abs() > MINUTE => spell_time(nanos),
        None => format!(
            "{} seconds",
            super::number::minimal(&super::number::scaled(nanos, 9)).to_plain_string()
        ),
    }
}

fn digits(text: &str, widths: std::ops::RangeInclusive<usize>) -> Option<i128> {
    (widths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().ok())?
}

/// `ss[.fff]`. Digits past the ninth must be zeros, since nothing here rounds.
fn seconds(text: &str, widths: std::ops::RangeInclusive<usize>) -> Option<i128> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let fraction = if fraction.len() > 9 {
        fraction.trim_end_matches('0')
    } else {
        fraction
    };
    let width = fraction.len().max(1);
    let fraction = if fraction.is_empty() && text.ends_with('0') {
        0
    } else {
        digits(fraction, 1..=9)?
    };
    Some(digits(whole, widths)? * SECOND + fraction * 10i128.pow(9 - width as u32))
}

/// `[-]hh:mm[:ss[.fff]]`
pub fn parse_time(text: &str) -> Option<i128> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (hours, rest) = text.split_once(':')?;
    let (minutes, rest) = rest.split_once(':').unwrap_or((rest, "00"));
    let (minutes, rest) = (digits(minutes, 2..=2)?, seconds(rest, 2..=2)?);
    (minutes < 60 && rest < MINUTE)
        .then_some(sign * (digits(hours, 1..=10)? * HOUR + minutes * MINUTE + rest))
}

/// `Z`, `UTC`, `+02`, `+0200`, `+02:00` or `+02:00:00`
fn parse_offset(text: &str) -> Option<i128> {
    if matches!(text, "Z" | "z" | "UTC") {
        return Some(0);
    }
    let (sign, rest) = text
        .strip_prefix('+')
        .map(|rest| (1, rest))
        .or(text.strip_prefix('-').map(|rest| (-1, rest)))?;
    let offset = match rest.len() {
        2 => digits(rest, 2..=2)? * HOUR,
        4 => digits(rest, 4..=4)
            .filter(|n| n % 100 < 60)
            .map(|n| n / 100 * HOUR + n % 100 * MINUTE)?,
        _ => parse_time(rest)?,
    };
    (0..DAY).contains(&offset).then_some(sign * offset)
}

/// An ISO 8601 date or timestamp, as servers and libraries vary it. Year first, so nothing is guessed.
pub fn parse_moment(text: &str) -> Option<Value> {
    if let "infinity" | "-infinity" = text {
        return Some(Value::Forever {
            future: text == "infinity",
        });
    }
    let (text, before_christ) = text
        .strip_suffix(" BC")
        .map_or((text, false), |rest| (rest, true));
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (date, time) = text
        .split_once(['T', ' '])
        .map_or((text, None), |(date, time)| (date, Some(time)));
    let (year, rest) = date.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let year = digits(year, 4..=9).filter(|_| year.len() == 4 || !year.starts_with('0'))? as i64;
    let year = if before_christ { 1 - year } else { sign * year };
    let days = days_from(
        year,
        digits(month, 2..=2)? as u32,
        digits(day, 2..=2)? as u32,
    )?;
    let Some(time) = time else {
        return Some(Value::Date(days));
    };
    let (clock, offset) = time.split_at(time.find(['+', '-', 'Z', 'z', ' ']).unwrap_or(time.len()));
    let wall = i128::from(days) * DAY + parse_time(clock).filter(|nanos| *nanos < DAY)?;
    match offset {
        "" => Some(Value::Local(wall)),
        _ => Some(Value::Instant(
            wall - parse_offset(offset.strip_prefix(' ').unwrap_or(offset))?,
        )),
    }
}

/// PostgreSQL's `1 year 2 mons 3 days 04:05:06`, or ISO 8601's `P1Y2M3DT4H5M6S`.
pub fn parse_interval(text: &str) -> Option<Value> {
    let (mut months, mut days, mut nanos) = (0i128, 0i128, 0i128);
    let whole = |number: &str| number.parse::<i32>().ok().map(i128::from);
    if let Some(iso) = text.strip_prefix('P').filter(|rest| !rest.is_empty()) {
        let mut in_time = false;
        for part in iso.split_inclusive(|c: char| c.is_ascii_uppercase()) {
            match (part.split_at_checked(part.len() - 1)?, in_time) {
                (("", "T"), false) => in_time = true,
                ((number, "Y"), false) => months += 12 * whole(number)?,
                ((number, "M"), false) => months += whole(number)?,
                ((number, "W"), false) => days += 7 * whole(number)?,
                ((number, "D"), false) => days += whole(number)?,
                ((number, "H"), true) => nanos += HOUR * whole(number)?,
                ((number, "M"), true) => nanos += MINUTE * whole(number)?,
                ((number, "S"), true) => match number.strip_prefix('-') {
                    Some(number) => nanos -= seconds(number, 1..=12)?,
                    None => nanos += seconds(number, 1..=12)?,
                },
                _ => return None,
            }
        }
    } else {
        let mut words = text.split(' ');
        while let Some(word) = words.next() {
            match words
                .next()
                .map(|unit| unit.strip_suffix('s').unwrap_or(unit))
            {
                None => nanos = parse_time(word.strip_prefix('+').unwrap_or(word))?,
                Some("year") => months += 12 * whole(word)?,
                Some("mon" | "month") => months += whole(word)?,
                Some("day") => days += whole(word)?,
                Some(_) => return None,
            }
        }
    }
    Some(Value::Interval {
        months: months.try_into().ok()?,
        days: days.try_into().ok()?,
        nanos,
    })
}

/// To the second.
pub fn now() -> Value {
    Value::Instant(floor(nanos_of(chrono::Utc::now().naive_utc()), SECOND))
}
