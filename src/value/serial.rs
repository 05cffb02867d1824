//! A workbook's dates and times, which it stores as a double that counts days.

use super::Value;
use super::moment::{DAY, MICROSECOND, MILLISECOND, SECOND};

/// The day from which a workbook counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Epoch {
    From1900,
    From1904,
}

/// The serial number of 1970-01-01 in each epoch.
const UNIX_DAY_FROM_1900: i128 = 25_569;
const UNIX_DAY_FROM_1904: i128 = 24_107;

/// Excel counts 1900-02-29, which never was.
const FALSE_LEAP_DAY: i128 = 60;

/// The serial number of the year 10000, or near it. Excel shows no later date.
const MAX_DAYS: f64 = 2_958_466.0;

/// The value of a number that is formatted as a date or a time of day.
pub fn moment(serial: f64, epoch: Epoch) -> Value {
    let Some(nanos) = nanos(serial) else {
        return Value::Float(serial);
    };
    let unix_day = match (nanos.div_euclid(DAY), epoch) {
        (0, _) => return Value::Time(nanos as i64),
        (_, Epoch::From1904) => UNIX_DAY_FROM_1904,
        (1..FALSE_LEAP_DAY, Epoch::From1900) => UNIX_DAY_FROM_1900 - 1,
        (FALSE_LEAP_DAY, Epoch::From1900) => return Value::Float(serial),
        (_, Epoch::From1900) => UNIX_DAY_FROM_1900,
    };
    Value::Local(nanos - unix_day * DAY)
}

/// The number that stands for a time on the clock, counted from 1900. `None` before its leap day.
pub fn of_moment(wall_nanos: i128) -> Option<f64> {
    let nanos = wall_nanos + UNIX_DAY_FROM_1900 * DAY;
    (nanos / DAY > FALSE_LEAP_DAY)
        .then(|| (nanos / MICROSECOND) as f64 / (DAY / MICROSECOND) as f64)
}

/// The value of a number that is formatted as elapsed time, as by `[h]:mm`.
pub fn duration(serial: f64) -> Value {
    match nanos(serial) {
        Some(nanos) => Value::Interval {
            months: 0,
            days: 0,
            nanos,
        },
        None => Value::Float(serial),
    }
}

/// The roundest length of time that a program could have stored as `serial`.
///
/// Few times are exact in days. But to round all to the millisecond would hide a lost fraction.
fn nanos(serial: f64) -> Option<i128> {
    if !serial.is_finite() || serial.abs() >= MAX_DAYS {
        return None;
    }
    let whole_days = serial.floor();
    let rounded_to = |unit: i128| {
        let units = ((serial - whole_days) * (DAY / unit) as f64).round();
        whole_days as i128 * DAY + units as i128 * unit
    };
    for unit in [SECOND, MILLISECOND] {
        if could_be_stored_as(rounded_to(unit), serial) {
            return Some(rounded_to(unit));
        }
    }
    Some(rounded_to(MICROSECOND))
}

/// Excel stores the nearest double, give or take its arithmetic. LibreOffice stores 15 digits.
fn could_be_stored_as(nanos: i128, serial: f64) -> bool {
    let days = (nanos / MILLISECOND) as f64 / (DAY / MILLISECOND) as f64;
    (days - serial).abs() <= serial.abs() * f64::EPSILON
        || format!("{days:.14e}").parse() == Ok(serial)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(serial: f64) -> String {
        moment(serial, Epoch::From1900).to_string()
    }

    #[test]
    fn the_days_around_the_false_leap_day_are_those_that_excel_shows() {
        assert_eq!(shown(1.0), "1900-01-01T00:00:00");
        assert_eq!(shown(59.0), "1900-02-28T00:00:00");
        assert_eq!(moment(60.0, Epoch::From1900), Value::Float(60.0));
        assert_eq!(shown(61.0), "1900-03-01T00:00:00");
        assert_eq!(shown(-1.0), "1899-12-29T00:00:00");
        assert_eq!(
            moment(1.0, Epoch::From1904).to_string(),
            "1904-01-02T00:00:00"
        );
    }

    #[test]
    fn a_time_has_no_more_digits_than_its_number_shows_and_no_fewer() {
        assert_eq!(shown(0.75), "18:00:00");
        assert_eq!(shown(45376.59111111111), "2024-03-25T14:11:12");
        assert_eq!(shown(45376.5911111111), "2024-03-25T14:11:12");
        assert_eq!(shown(2958465.99998843), "9999-12-31T23:59:59");
        let later_by = |seconds: f64| shown(45376.0 + (51072.0 + seconds) / 86400.0);
        assert_eq!(later_by(0.25), "2024-03-25T14:11:12.250");
        assert_eq!(later_by(0.000_003), "2024-03-25T14:11:12.000003");
    }

    #[test]
    fn a_number_that_is_no_date_stays_a_number() {
        assert_eq!(moment(1e300, Epoch::From1900), Value::Float(1e300));
    }
}
