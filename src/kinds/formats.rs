//! The formats that are tried on a cell, to advise the one that reads it.

use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;

use crate::value::{ByteOrder, EPOCH_UNITS, Reading, Type, Value, moment, number};

/// The century in which a year of two digits is tried.
pub const FIRST_YEAR: i32 = 1950;

/// No number or date is written in more bytes.
const MAX_FORMATTED_BYTES: usize = 99;

const NUMBERS: [&str; 5] = ["1.234,56", "1,234.56", "1 234,56", "1 234.56", "1'234.56"];
const BOOLEANS: [&str; 8] = [
    "Y/N",
    "y/n",
    "Yes/No",
    "yes/no",
    "YES/NO",
    "on/off",
    "WAHR/FALSCH",
    "VRAI/FAUX",
];

/// A year of two digits comes first, since `%Y` would read it as one of the first century.
const DAYS: [&str; 17] = [
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%b-%y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d-%b-%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%Y-%m-%d",
];

/// Each is tried alone, after a day, and with an offset after it.
const CLOCKS: [&str; 11] = [
    "%H:%M",
    "%H:%M:%S%.f",
    "%H:%M:%S,%f",
    "%I:%M %p",
    "%I:%M:%S%.f %p",
    // SQL Server's styles 113 and 109 have a colon before their milliseconds.
    "%H:%M:%S:%f",
    "%I:%M:%S:%f %p",
    // Oracle and Db2 have points for colons.
    "%H.%M.%S%.f",
    "%H.%M.%S,%f",
    "%I.%M.%S%.f %p",
    "%I.%M.%S,%f %p",
];
const OFFSETS: [&str; 3] = ["", "%#z", " UTC"];
const OTHER_TIMESTAMPS: [&str; 4] = [
    "%Y-%m-%d-%H.%M.%S%.f",
    "%Y-%m-%d-%H.%M.%S%.f%#z",
    "%Y%m%d%H%M%S",
    "%Y%m%d%H%M%S%f",
];

/// A guess at how one side's cells are written.
pub struct Guess {
    pub type_name: &'static str,
    pub format: String,
    reading: Reading,
    /// That of the other side, which gets the type and no format.
    pub usual: Reading,
}

impl Guess {
    fn new(type_name: &'static str, format: impl Into<String>) -> Option<Arc<Guess>> {
        let (as_type, format) = (Type::named(type_name)?, format.into());
        Some(Arc::new(Guess {
            type_name,
            reading: Reading::with_format(as_type.clone(), &format, Some(FIRST_YEAR)).ok()?,
            format,
            usual: Reading::new(as_type),
        }))
    }

    /// Seconds that were loaded as milliseconds give January 1970, and the reverse a year past 50,000.
    /// That is a fault of the load, and no way of writing.
    fn is_plausible(&self, value: &Value) -> bool {
        const YEAR: i128 = 365 * moment::DAY;
        match (self.reading.epoch_unit(), value.wall_nanos()) {
            (Some(_), Some(nanos)) => (YEAR..230 * YEAR).contains(&nanos.abs()),
            _ => true,
        }
    }

    /// What the cell means in this format. `None` if it means the same with no format, since that
    /// says nothing for this one.
    pub fn read(&self, stored: &Value) -> Option<Value> {
        let formatted = self.reading.read_cell(stored)?;
        (self.usual.read_cell(stored).as_ref() != Some(&formatted)).then_some(formatted)
    }
}

/// The types that have formats.
pub const FORMATTED_TYPES: [&str; 8] = [
    "integer",
    "decimal",
    "boolean",
    "binary",
    "uuid",
    "date",
    "time",
    "timestamp",
];

/// The formats that are tried for one of [`FORMATTED_TYPES`].
fn formats_of(type_name: &str) -> Vec<String> {
    let fixed: Vec<&str> = match type_name {
        "decimal" => [&NUMBERS[..], &["padded"]].concat(),
        "integer" => vec!["padded"],
        "boolean" => BOOLEANS.to_vec(),
        "binary" => vec!["hex", "base64"],
        "uuid" => ByteOrder::NAMED.map(|(format, _)| format).to_vec(),
        "date" => [&DAYS[..], &["serial"]].concat(),
        "time" => CLOCKS.to_vec(),
        _ => [
            &OTHER_TIMESTAMPS[..],
            &EPOCH_UNITS.map(|(format, _)| format),
            &["serial"],
        ]
        .concat(),
    };
    let mut formats = Vec::new();
    if type_name == "timestamp" {
        for offset in OFFSETS {
            for day in DAYS {
                formats.extend(CLOCKS.map(|clock| format!("{day} {clock}{offset}")));
            }
        }
    }
    formats.extend(fixed.into_iter().map(str::to_owned));
    formats
}

/// The formats of a type that read a stored cell as something that no usual spelling does.
pub fn guesses(stored: &Value, type_name: &'static str) -> Vec<Arc<Guess>> {
    // Timestamps have hundreds, which most runs never need.
    static BY_TYPE: [OnceLock<Vec<Arc<Guess>>>; FORMATTED_TYPES.len()] =
        [const { OnceLock::new() }; FORMATTED_TYPES.len()];
    let Some(place) = FORMATTED_TYPES.iter().position(|name| *name == type_name) else {
        return Vec::new();
    };
    let of_amounts = match stored {
        Value::Text(text) if text.len() > MAX_FORMATTED_BYTES => return Vec::new(),
        Value::Text(text) if type_name == "decimal" && number::parse(text).is_none() => {
            with_currency_of(text)
        }
        _ => Vec::new(),
    };
    let fixed = BY_TYPE[place].get_or_init(|| {
        let formats = formats_of(type_name).into_iter();
        formats
            .filter_map(|format| Guess::new(type_name, format))
            .collect()
    });
    let reads_it = |guess: &&Arc<Guess>| {
        guess
            .read(stored)
            .is_some_and(|value| guess.is_plausible(&value))
    };
    fixed
        .iter()
        .chain(&of_amounts)
        .filter(reads_it)
        .cloned()
        .collect()
}

/// The formats of numbers with the currency that `text` has, if it has one.
fn with_currency_of(text: &str) -> Vec<Arc<Guess>> {
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        let currency = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|CNY|INR|BRL|MXN|ZAR|kr\.?|zł|Kč|Ft|Fr\.)";
        Regex::new(&format!(
            r"\A[(-]?({currency}\s?|)-?[0-9][0-9.,'\s]*?(\s?{currency}|)\)?\z"
        ))
        .expect("the pattern is a constant, and tests run it")
    });
    match AMOUNT.captures(text).map(|found| found.extract()) {
        None | Some((_, ["", ""])) => Vec::new(),
        Some((_, [before, after])) => NUMBERS
            .iter()
            .filter_map(|number| Guess::new("decimal", format!("{before}{number}{after}")))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(text: &str) -> Vec<String> {
        let stored = Value::text(text);
        let read = FORMATTED_TYPES
            .into_iter()
            .flat_map(|name| guesses(&stored, name))
            .filter_map(|guess| guess.read(&stored));
        read.map(|value| value.to_string()).collect()
    }

    #[test]
    fn the_timestamps_of_oracle_db2_and_sql_server_have_a_format() {
        for (text, meant) in [
            ("25-MAR-24", "2024-03-25"),
            ("25-MAR-24 02.11.12.250000 PM", "2024-03-25T14:11:12.250"),
            (
                "25-MAR-24 02.11.12.250000000 PM +01:00",
                "2024-03-25T13:11:12.250Z",
            ),
            ("25.03.24 14:11:12,250000", "2024-03-25T14:11:12.250"),
            ("2024-03-25-14.11.12.250000", "2024-03-25T14:11:12.250"),
            ("14.11.12", "14:11:12"),
            ("Mar 25 2024  2:11PM", "2024-03-25T14:11:00"),
            ("Mar  5 2024  2:11:12:250PM", "2024-03-05T14:11:12.250"),
            (
                "Mar 25 2024  2:11:12.2500000PM -05:00",
                "2024-03-25T19:11:12.250Z",
            ),
            ("25 Mar 2024 14:11:12:250", "2024-03-25T14:11:12.250"),
            ("1711375872250", "2024-03-25T14:11:12.250Z"),
        ] {
            assert!(
                readings(text).iter().any(|read| read == meant),
                "{text}: {:?}",
                readings(text)
            );
        }
    }

    #[test]
    fn a_currency_is_guessed_and_a_unit_is_not() {
        assert_eq!(readings("-$1,234.50"), ["-1234.50"]);
        assert_eq!(readings("1.234,50 €"), ["1234.50"]);
        assert!(
            readings("12 kg").is_empty()
                && readings("12%").is_empty()
                && readings("INV100").is_empty()
        );
    }
}
