//! Reading dates and times by a strftime pattern.

use chrono::format::{Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{NaiveTime, Timelike};

use super::{Type, Value, moment};

/// A strftime pattern, such as `%d/%m/%Y`, that reads text without guessing or dropping anything.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    items: Vec<Item<'static>>,
    /// The start of the hundred years that a year of two digits is in.
    first_year: Option<i32>,
}

/// Whether `item` is one of the `wanted` numeric fields.
fn is_numeric(item: &Item, wanted: &[Numeric]) -> bool {
    matches!(item, Item::Numeric(numeric, _) if wanted.contains(numeric))
}

impl Pattern {
    /// Parses `format`. `first_year` starts the hundred years that a `%y` falls in.
    ///
    /// # Errors
    /// If `format` is no pattern, or leaves a zone or century open. The error says which.
    pub fn new(format: &str, first_year: Option<i32>) -> Result<Pattern, &'static str> {
        // chrono skips a zone's name without reading it, so two zones would look alike.
        let items = match StrftimeItems::new(format).parse_to_owned() {
            Ok(items) if format.contains('%') && !format.contains("%Z") => items,
            _ => {
                return Err("a date or time format is a strftime pattern without %Z, \
                     such as \"%d/%m/%Y %H:%M\"");
            }
        };
        let has = |wanted: &[Numeric]| items.iter().any(|item| is_numeric(item, wanted));
        if has(&[Numeric::IsoYearMod100]) {
            return Err("%g does not give its century: use %G");
        }
        if has(&[Numeric::YearMod100])
            && !has(&[Numeric::YearDiv100, Numeric::Year])
            && first_year.is_none()
        {
            return Err("%y does not give its century: add first_year = 1950, \
                 or whichever year starts its hundred");
        }
        Ok(Pattern { items, first_year })
    }

    /// Reads `text` as a date or timestamp, or as a time of day if `as_type` is a time.
    ///
    /// The fields that the text has decide between a date, a local time and an instant.
    pub fn read(&self, text: &str, as_type: &Type) -> Option<Value> {
        let mut parsed = self.parse_fields(text)?;
        if let Some(seconds) = parsed.timestamp() {
            let nanos = i128::from(parsed.nanosecond().unwrap_or(0));
            return Some(Value::Instant(i128::from(seconds) * moment::SECOND + nanos));
        }
        let has_time = parsed.hour_mod_12().is_some() || parsed.minute().is_some();
        if has_time && parsed.minute().is_none() {
            parsed.set_minute(0).ok()?;
        }
        let time = if has_time {
            parsed.to_naive_time().ok()?
        } else {
            NaiveTime::MIN
        };
        // A leap second would equal the second after it.
        if time.nanosecond() >= 1_000_000_000 {
            return None;
        }
        // Seconds with no hour would be dropped.
        if !has_time && (parsed.second().is_some() || parsed.nanosecond().is_some()) {
            return None;
        }
        if let Type::Time { .. } = as_type {
            // A time of day has no place for a date or an offset.
            if !has_time || has_date(&parsed) || parsed.offset().is_some() {
                return None;
            }
            let seconds = i64::from(time.num_seconds_from_midnight());
            let nanos = seconds * 1_000_000_000 + i64::from(time.nanosecond());
            return Some(Value::Time(nanos));
        }
        let date = parsed.to_naive_date().ok()?;
        let wall = moment::nanos_of(date.and_time(time));
        Some(match parsed.offset() {
            Some(offset) => Value::Instant(wall - i128::from(offset) * moment::SECOND),
            None if has_time => Value::Local(wall),
            None => Value::Date(date.to_epoch_days().into()),
        })
    }

    /// The fields of `text`, or `None` unless the whole of it fits the pattern.
    fn parse_fields(&self, text: &str) -> Option<Parsed> {
        // chrono drops fraction digits past the ninth.
        let mut fractions = text.split(['.', ',']).skip(1);
        if fractions.any(|part| leading_digits(part).len() > 9) {
            return None;
        }
        // chrono reads `%f` as a number of nanoseconds, so that `.25` would be 25 of them. So it
        // gets only the runs of items around each `%f`, and the fraction is read here.
        let runs = self
            .items
            .split(|item| is_numeric(item, &[Numeric::Nanosecond]));
        let mut parsed = Parsed::new();
        let mut rest = text;
        for (index, items) in runs.enumerate() {
            if index > 0 {
                let fraction = leading_digits(rest);
                if !(1..=9).contains(&fraction.len()) {
                    return None;
                }
                let nanos: i64 = format!("{fraction:0<9}").parse().ok()?;
                parsed.set_nanosecond(nanos).ok()?;
                rest = &rest[fraction.len()..];
            }
            rest = parse_and_remainder(&mut parsed, rest, items.iter()).ok()?;
        }
        if let Some(first_year) = self.first_year
            && let Some(last_two_digits) = parsed.year_mod_100()
            && parsed.year().is_none()
            && parsed.year_div_100().is_none()
        {
            let year = first_year + (last_two_digits - first_year).rem_euclid(100);
            parsed.set_year(i64::from(year)).ok()?;
        }
        rest.is_empty().then_some(parsed)
    }
}

/// Whether a year, a month or a day was read.
fn has_date(parsed: &Parsed) -> bool {
    parsed.year().is_some()
        || parsed.month().is_some()
        || parsed.day().is_some()
        || parsed.ordinal().is_some()
}

fn leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(format: &str, first_year: Option<i32>, text: &str) -> Option<String> {
        let as_type = Type::named(if format.contains("%d") {
            "timestamp"
        } else {
            "time"
        })
        .unwrap();
        Pattern::new(format, first_year)
            .unwrap()
            .read(text, &as_type)
            .map(|value| value.to_string())
    }

    #[test]
    fn percent_f_is_a_fraction_of_a_second() {
        assert_eq!(
            read("%H:%M:%S.%f", None, "14:11:12.25").unwrap(),
            "14:11:12.250"
        );
        assert_eq!(
            read("%H:%M:%S,%f h", None, "14:11:12,000250 h").unwrap(),
            "14:11:12.000250"
        );
        assert_eq!(
            read("%H%M%S%f", None, "141112000000001").unwrap(),
            "14:11:12.000000001"
        );
        assert_eq!(read("%H:%M:%S:%f", None, "14:11:12:0000000001"), None);
    }

    #[test]
    fn a_century_is_given_and_never_guessed() {
        for format in ["%d-%b-%y", "%D", "%x", "%g-%V-%u"] {
            assert!(Pattern::new(format, None).is_err(), "{format}");
        }
        assert_eq!(
            read("%d/%m/%y", Some(1950), "03/11/50").unwrap(),
            "1950-11-03"
        );
        assert_eq!(
            read("%d/%m/%y", Some(1950), "03/11/49").unwrap(),
            "2049-11-03"
        );
        assert_eq!(
            read("%d/%m/%C%y", None, "03/11/1849").unwrap(),
            "1849-11-03"
        );
    }
}
