//! Dates, timestamps, times and intervals to try, the most promising first.

use bigdecimal::ToPrimitive;
use chrono_tz::Tz;

use super::hints::Hints;
use crate::testpack::generate::seeds::tick;
use crate::value::moment::{self, DAY, HOUR, MILLISECOND, MINUTE, SECOND};
use crate::value::{Type, Value};

/// Those at which some system's calendar, or its range, begins or ends.
const YEARS: [i64; 16] = [
    1, 24, 999, 1582, 1624, 1753, 1899, 1900, 1924, 1969, 1970, 2000, 2038, 2124, 2263, 9999,
];
/// 09:41:27.638214
const TIME_OF_DAY: i128 = 9 * HOUR + 41 * MINUTE + 27_638_214_000;
/// Of each zone, the first and the last so many.
const TRANSITIONS: usize = 4;

fn day(year: i64, month: u32, day: u32) -> Option<i128> {
    Some(i128::from(moment::days_from(year, month, day)?) * DAY)
}

/// `zone` is that of the column's own clock.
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
        Type::Time { .. } => {
            let times = times_of_day(hints, tick)
                .into_iter()
                .filter(|nanos| (0..=DAY).contains(nanos));
            times
                .map(|nanos| Value::Time(on_grid(nanos) as i64))
                .collect()
        }
        _ => {
            let calendar = [
                (0, 1),
                (0, 30),
                (1, 0),
                (1, 1),
                (12, 0),
                (0, 360),
                (0, 365),
                (0, -1),
            ];
            let calendar = calendar.map(|(months, days)| Value::Interval {
                months,
                days,
                nanos: 0,
            });
            let spans = times_of_day(hints, tick)
                .into_iter()
                .map(|nanos| Value::Interval {
                    months: 0,
                    days: 0,
                    nanos: on_grid(nanos),
                });
            calendar.into_iter().chain(spans).collect()
        }
    }
}

/// Every hour, minute and second, each with the others held still.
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
            times
                .push(moment::floor(TIME_OF_DAY, unit * count) + value * unit + TIME_OF_DAY % unit);
        }
    }
    times
}

fn instants(hints: &Hints, tick: i128, zone: Tz) -> Vec<i128> {
    let (leap_year, ordinary) = (day(2024, 1, 1).unwrap_or(0), day(2024, 3, 7).unwrap_or(0));
    let mut edges: Vec<i128> = [ordinary, 0]
        .into_iter()
        .chain(hints.moments.iter().copied())
        .collect();
    for number in hints.numbers.iter().filter_map(|exact| exact.to_i64()) {
        // It may be a year, a date such as 20240307, or a count from 1970.
        edges.extend(
            [number, number.saturating_add(1)]
                .into_iter()
                .filter(|year| (1..=9999).contains(year))
                .filter_map(|year| day(year, 1, 1)),
        );
        edges.extend(
            day(
                number / 10_000,
                (number / 100 % 100) as u32,
                (number % 100) as u32,
            )
            .filter(|_| number < 99_991_232),
        );
        edges.extend(
            [SECOND, MILLISECOND]
                .map(|unit| i128::from(number) * unit)
                .into_iter()
                .filter(|nanos| nanos.abs() < 2_900_000 * DAY),
        );
    }
    edges.extend(
        hints
            .texts
            .iter()
            .filter_map(|text| moment::parse_moment(&format!("{text}-01"))?.wall_nanos()),
    );
    let mut instants = Vec::new();
    for edge in edges {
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
    for zone in hints
        .texts
        .iter()
        .filter_map(|name| name.parse().ok())
        .chain([zone])
        .filter(|zone| *zone != Tz::UTC)
        .take(6)
    {
        for (at, jump) in transitions(zone) {
            // A wall clock near the change, taken for an instant, is near it too.
            let local = moment::wall(at, zone);
            instants.extend(
                [at, local]
                    .into_iter()
                    .flat_map(|centre| (-4..=4).map(move |half| centre + half * jump / 2)),
            );
        }
    }
    for year in YEARS {
        instants.extend(
            [(1, 1), (3, 7), (10, 10), (12, 31)]
                .into_iter()
                .filter_map(|(month, of_month)| day(year, month, of_month)),
        );
    }
    instants.extend(
        times_of_day(hints, tick)
            .into_iter()
            .map(|time| ordinary + time),
    );
    // A week's year is not its days' year around each new year, and months end on different days.
    for year in 2019..=2027 {
        instants.extend(
            day(year, 1, 1)
                .into_iter()
                .flat_map(|new_year| (-4..4).map(move |days| new_year + days * DAY)),
        );
        instants.extend(
            (1..=12)
                .flat_map(|month| [1, 28, 29, 30, 31].map(|of_month| day(year, month, of_month)))
                .flatten(),
        );
    }
    instants.extend((0..7 * 24).map(|hours| ordinary + hours * HOUR));
    instants.extend((0..366).map(|days| leap_year + days * DAY));
    instants
}

/// When the zone's clocks change, each with the size of its jump.
fn transitions(zone: Tz) -> Vec<(i128, i128)> {
    let offset = |instant: i128| moment::wall(instant, zone) - instant;
    let (start, step, mut found) = (day(1850, 1, 1).unwrap_or(0), 16 * DAY, Vec::new());
    for before in (0..4000).map(|number| start + number * step) {
        let (mut early, mut late) = (before, before + step);
        while offset(early) != offset(late) && late - early > SECOND {
            let middle = moment::floor((early + late) / 2, SECOND);
            if offset(middle) == offset(early) {
                early = middle
            } else {
                late = middle
            }
        }
        if offset(early) != offset(late) {
            found.push((late, (offset(late) - offset(early)).abs()));
        }
    }
    let (latest, earliest) = (
        found.iter().rev().take(TRANSITIONS),
        found.iter().take(TRANSITIONS),
    );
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
