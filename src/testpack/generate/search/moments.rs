//! Dates, timestamps, times and intervals to try, the most promising first.

use bigdecimal::ToPrimitive;
use chrono_tz::Tz;

use super::hints::Hints;
use crate::testpack::generate::seeds::tick;
use crate::value::moment::{self, DAY, HOUR, MILLISECOND, MINUTE, SECOND};
use crate::value::{Type, Value};

/// Years at which some system's calendar, or its range, begins or ends.
const YEARS: [i64; 16] = [
    1, 24, 999, 1582, 1624, 1753, 1899, 1900, 1924, 1969, 1970, 2000, 2038, 2124, 2263, 9999,
];
/// 09:41:27.638214, a time in which no part is zero.
const TIME_OF_DAY: i128 = 9 * HOUR + 41 * MINUTE + 27_638_214_000;
/// How many of a zone's earliest clock changes are tried, and how many of its latest.
const TRANSITIONS: usize = 4;
const MAX_ZONES: usize = 6;

/// The start of a day in nanoseconds from 1970, if there is such a day.
fn day(year: i64, month: u32, day: u32) -> Option<i128> {
    Some(i128::from(moment::days_from(year, month, day)?) * DAY)
}

/// The values to try for a type of time. `zone` is that of the column's own clock.
pub fn candidates(value_type: &Type, hints: &Hints, zone: Tz) -> Vec<Value> {
    let tick = tick(value_type);
    let on_grid = |nanos: i128| moment::floor(nanos, tick);
    match value_type {
        Type::Date => instants(hints, tick, zone)
            .into_iter()
            .map(|nanos| Value::Date(nanos.div_euclid(DAY) as i64))
            .collect(),
        Type::Timestamp { .. } => instants(hints, tick, zone)
            .into_iter()
            .map(|nanos| Value::Instant(on_grid(nanos)))
            .collect(),
        Type::Time { .. } => times_of_day(hints, tick)
            .into_iter()
            .filter(|nanos| (0..=DAY).contains(nanos))
            .map(|nanos| Value::Time(on_grid(nanos) as i64))
            .collect(),
        _ => intervals(hints, tick),
    }
}

/// Months and days that engines take for one another, such as a month and 30 days, and then spans
/// of the clock.
fn intervals(hints: &Hints, tick: i128) -> Vec<Value> {
    let months_and_days = [
        (0, 1),
        (0, 30),
        (1, 0),
        (1, 1),
        (12, 0),
        (0, 360),
        (0, 365),
        (0, -1),
    ];
    let mut intervals = Vec::new();
    for (months, days) in months_and_days {
        intervals.push(Value::Interval {
            months,
            days,
            nanos: 0,
        });
    }
    for nanos in times_of_day(hints, tick) {
        intervals.push(Value::Interval {
            months: 0,
            days: 0,
            nanos: moment::floor(nanos, tick),
        });
    }
    intervals
}

/// The ends of the day, times around the hinted durations, and then every hour, minute and second,
/// each with the others held still.
fn times_of_day(hints: &Hints, tick: i128) -> Vec<i128> {
    let mut times = vec![0, tick, DAY - tick, DAY, TIME_OF_DAY, TIME_OF_DAY + tick];
    for duration in &hints.durations {
        times.extend([
            *duration,
            duration - tick,
            duration + tick,
            duration / 2,
            TIME_OF_DAY + duration,
        ]);
    }
    for (unit, count) in [
        (HOUR, 24),
        (MINUTE, 60),
        (SECOND, 60),
        (100 * MILLISECOND, 10),
        (MILLISECOND, 3),
        (MILLISECOND / 10, 10),
    ] {
        for value in 0..count {
            times.push(value * unit);
            let larger_units = moment::floor(TIME_OF_DAY, unit * count);
            let smaller_units = TIME_OF_DAY % unit;
            times.push(larger_units + value * unit + smaller_units);
        }
    }
    times
}

/// Moments in nanoseconds from 1970: around the hints, around clock changes, and over the calendar.
fn instants(hints: &Hints, tick: i128, zone: Tz) -> Vec<i128> {
    let ordinary_day = day(2024, 3, 7).unwrap_or(0);
    let mut instants = Vec::new();
    for edge in [ordinary_day, 0].into_iter().chain(hinted_moments(hints)) {
        for distance in [
            0,
            tick,
            2 * tick,
            SECOND / 2,
            SECOND,
            12 * HOUR,
            DAY,
            2 * DAY,
            400 * DAY,
        ] {
            instants.extend([edge + distance, edge - distance]);
        }
    }
    instants.extend(around_clock_changes(hints, zone));
    for year in YEARS {
        for (month, day_of_month) in [(1, 1), (3, 7), (10, 10), (12, 31)] {
            instants.extend(day(year, month, day_of_month));
        }
    }
    for time in times_of_day(hints, tick) {
        instants.push(ordinary_day + time);
    }
    for year in 2019..=2027 {
        // Around each new year, a week may belong to another year than its days do.
        if let Some(new_year) = day(year, 1, 1) {
            instants.extend((-4..4).map(|days| new_year + days * DAY));
        }
        // Months end on different days.
        for month in 1..=12 {
            for day_of_month in [1, 28, 29, 30, 31] {
                instants.extend(day(year, month, day_of_month));
            }
        }
    }
    // Last come every hour of a week, and every day of a leap year.
    let leap_year = day(2024, 1, 1).unwrap_or(0);
    instants.extend((0..7 * 24).map(|hours| ordinary_day + hours * HOUR));
    instants.extend((0..366).map(|days| leap_year + days * DAY));
    instants
}

/// The moments that the constants of the SQL may stand for.
fn hinted_moments(hints: &Hints) -> Vec<i128> {
    let mut moments: Vec<i128> = hints.moments.iter().copied().collect();
    // A number may be a year, a date such as 20240307, or a count from 1970.
    for number in hints.numbers.iter().filter_map(|exact| exact.to_i64()) {
        for year in [number, number.saturating_add(1)] {
            if (1..=9999).contains(&year) {
                moments.extend(day(year, 1, 1));
            }
        }
        if number < 99_991_232 {
            let month = (number / 100 % 100) as u32;
            moments.extend(day(number / 10_000, month, (number % 100) as u32));
        }
        for unit in [SECOND, MILLISECOND] {
            let nanos = i128::from(number) * unit;
            if nanos.abs() < 2_900_000 * DAY {
                moments.push(nanos);
            }
        }
    }
    // A text may be a month, such as `2024-03`.
    for text in &hints.texts {
        if let Some(first_of_month) = moment::parse_moment(&format!("{text}-01")) {
            moments.extend(first_of_month.wall_nanos());
        }
    }
    moments
}

/// Moments around the clock changes of any zones that the SQL names, and of the column's own.
fn around_clock_changes(hints: &Hints, column_zone: Tz) -> Vec<i128> {
    let zones = hints
        .texts
        .iter()
        .filter_map(|name| name.parse::<Tz>().ok())
        .chain([column_zone])
        .filter(|zone| *zone != Tz::UTC);
    let mut instants: Vec<i128> = Vec::new();
    for zone in zones.take(MAX_ZONES) {
        for (at, jump) in transitions(zone) {
            // A wall clock near the change, taken for an instant, is near it too.
            for centre in [at, moment::wall(at, zone)] {
                instants.extend((-4..=4).map(|halves| centre + halves * jump / 2));
            }
        }
    }
    instants
}

/// The latest and the earliest instants at which the zone's clocks change, each with its jump.
///
/// It steps through the 175 years from 1850, and bisects each step in which the offset changes.
fn transitions(zone: Tz) -> Vec<(i128, i128)> {
    let offset = |instant: i128| moment::wall(instant, zone) - instant;
    let start = day(1850, 1, 1).unwrap_or(0);
    let step = 16 * DAY;
    let mut found = Vec::new();
    for before in (0..4000).map(|number| start + number * step) {
        let mut early = before;
        let mut late = before + step;
        while offset(early) != offset(late) && late - early > SECOND {
            let middle = moment::floor((early + late) / 2, SECOND);
            if offset(middle) == offset(early) {
                early = middle;
            } else {
                late = middle;
            }
        }
        if offset(early) != offset(late) {
            found.push((late, (offset(late) - offset(early)).abs()));
        }
    }
    let latest = found.iter().rev().take(TRANSITIONS);
    let earliest = found.iter().take(TRANSITIONS);
    latest.chain(earliest).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zones_clocks_are_found_to_go_back() {
        let back = moment::parse_moment("2024-10-27T01:00:00Z")
            .and_then(|moment| moment.wall_nanos())
            .unwrap();
        assert!(transitions(Tz::Europe__Berlin).contains(&(back, HOUR)));
        assert_eq!(transitions(Tz::Etc__GMTPlus5), []);
    }
}
