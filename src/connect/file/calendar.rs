//! Parquet and Avro files whose old dates count in the Julian calendar, as Spark 2, Hive and Spark's LEGACY
//! mode write them.
//!
//! Such a file keeps 1500-01-01 under the day number that every other reader shows as 1500-01-10.

use parquet::file::metadata::FileMetaData;

use crate::base::{Error, Result};
use crate::value::{Value, moment};

/// 1582-10-15, from which the two calendars agree.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// 1900-01-01. Before it, the writer's old and new libraries also disagree on the offsets of time
/// zones.
const FIRST_DAY_OF_SHARED_ZONES: i128 = -25_567;

/// Which of a file's values are in the old calendar.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LegacyCalendar {
    /// Whether dates, and timestamps with a zone, are in the old calendar.
    pub dates: bool,
    /// Whether INT96 timestamps are in the old calendar.
    pub int96: bool,
    /// Whether the writer's zone was UTC, so that no disputed offset went into a timestamp.
    written_in_utc: bool,
}

impl LegacyCalendar {
    /// Reads from a file's footer which calendar its writer used.
    pub fn of(file: &FileMetaData) -> LegacyCalendar {
        LegacyCalendar::of_metadata(|key| footer_value(file, key))
    }

    /// The same, given the `value` of each key that the writer left.
    pub fn of_metadata<'a>(value: impl Fn(&str) -> Option<&'a str>) -> LegacyCalendar {
        // Spark itself compares its versions as text.
        let spark_version = value("org.apache.spark.version");
        let by_spark_before = |version: &str| spark_version.is_some_and(|used| used < version);
        let by_hive = ["writer.date.proleptic", "writer.proleptic"]
            .into_iter()
            .any(|key| value(key) == Some("false"));
        LegacyCalendar {
            dates: by_hive
                || by_spark_before("3.0.0")
                || value("org.apache.spark.legacyDateTime").is_some(),
            int96: by_hive
                || by_spark_before("3.1.0")
                || value("org.apache.spark.legacyINT96").is_some(),
            written_in_utc: matches!(
                value("org.apache.spark.timeZone"),
                Some("UTC" | "Etc/UTC" | "GMT" | "Z")
            ),
        }
    }

    /// Returns the value that the writer meant.
    ///
    /// `is_int96` says that the value's column holds INT96 timestamps, which come with no zone.
    pub fn rebased(self, value: Value, is_int96: bool) -> Result<Value> {
        let rebased = |value| self.rebased(value, is_int96);
        let has_legacy_instants = if is_int96 { self.int96 } else { self.dates };
        Ok(match value {
            Value::Date(days) if self.dates && days < FIRST_GREGORIAN_DAY => {
                match gregorian(days) {
                    Ok(days) => Value::Date(days),
                    Err(leap_day) => Value::Text(leap_day),
                }
            }
            Value::Instant(nanos) if has_legacy_instants => {
                Value::Instant(self.rebased_timestamp(nanos)?)
            }
            Value::Local(nanos) if is_int96 && self.int96 => {
                Value::Local(self.rebased_timestamp(nanos)?)
            }
            Value::Array(items) => {
                Value::Array(items.into_iter().map(rebased).collect::<Result<_>>()?)
            }
            Value::Object(members) => {
                let member = |(name, member)| Ok((name, rebased(member)?));
                Value::Object(members.into_iter().map(member).collect::<Result<_>>()?)
            }
            other => other,
        })
    }

    /// Returns the timestamp that the writer meant, or fails if that cannot be known exactly.
    fn rebased_timestamp(self, nanos: i128) -> Result<i128> {
        let days = nanos.div_euclid(moment::DAY);
        if days >= FIRST_DAY_OF_SHARED_ZONES {
            return Ok(nanos);
        }
        if !self.written_in_utc {
            return Err(inexact_timestamp());
        }
        if days >= i128::from(FIRST_GREGORIAN_DAY) {
            return Ok(nanos);
        }
        let julian_days = i64::try_from(days).map_err(|_| inexact_timestamp())?;
        let gregorian_days = gregorian(julian_days).map_err(|_| inexact_timestamp())?;
        Ok(i128::from(gregorian_days) * moment::DAY + nanos.rem_euclid(moment::DAY))
    }
}

/// Looks up `key` in a file's footer. A key that has no value gives empty text.
fn footer_value<'a>(file: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let entries = file.key_value_metadata()?;
    let entry = entries.iter().find(|entry| entry.key == key)?;
    Some(entry.value.as_deref().unwrap_or_default())
}

fn inexact_timestamp() -> Error {
    Error::new(
        "a timestamp before 1900 is in the legacy calendar of Spark or Hive, \
         and cannot be read exactly",
    )
    .help(
        "write the file again with Spark's datetimeRebaseModeInWrite \
         and int96RebaseModeInWrite CORRECTED",
    )
}

/// Finds the year, month and day that `days` has in the Julian calendar, and returns the day
/// number of that date in the Gregorian calendar.
///
/// # Errors
/// The date's text, for a leap day that only the Julian calendar has, such as 1500-02-29.
fn gregorian(days: i64) -> Result<i64, String> {
    // Days are counted from 1 March of year 0, so that a leap day is the last of each four years.
    // Four years have 1461 days, and each five months from March on have 153.
    const DAYS_BEFORE_1970: i64 = 719_470;
    let from_march = days + DAYS_BEFORE_1970;
    let years = (4 * from_march + 3).div_euclid(1461);
    let day_of_year = from_march - (1461 * years).div_euclid(4);
    let months = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * months + 2) / 5 + 1;
    let (year, month) = if months < 10 {
        (years, months + 3)
    } else {
        (years + 1, months - 9)
    };
    moment::days_from(year, month as u32, day as u32)
        .ok_or_else(|| format!("{year:04}-{month:02}-{day:02}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn julian_days_keep_their_year_month_and_day() {
        let day = |year, month, day| moment::days_from(year, month, day).unwrap();
        assert_eq!(FIRST_GREGORIAN_DAY, day(1582, 10, 15));
        assert_eq!(FIRST_DAY_OF_SHARED_ZONES, day(1900, 1, 1).into());
        assert_eq!(gregorian(day(1582, 10, 14)), Ok(day(1582, 10, 4)));
        assert_eq!(gregorian(day(1500, 1, 10)), Ok(day(1500, 1, 1)));
        assert_eq!(gregorian(day(0, 12, 30)), Ok(day(1, 1, 1)));
        assert_eq!(gregorian(day(1500, 3, 10)), Err("1500-02-29".to_owned()));
    }

    #[test]
    fn an_old_timestamp_is_read_only_if_it_was_written_in_utc() {
        let old = |day| {
            Value::Instant(i128::from(moment::days_from(1500, 1, day).unwrap()) * moment::DAY + 5)
        };
        let elsewhere = LegacyCalendar {
            dates: true,
            ..LegacyCalendar::default()
        };
        assert!(elsewhere.rebased(old(10), false).is_err());
        assert_eq!(
            elsewhere.rebased(Value::Instant(0), false).unwrap(),
            Value::Instant(0)
        );
        assert_eq!(
            LegacyCalendar {
                written_in_utc: true,
                ..elsewhere
            }
            .rebased(old(10), false)
            .unwrap(),
            old(1)
        );
    }
}
