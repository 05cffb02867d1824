//! Reading a column's text by its declared `type` and `format`, such as `1.234,56` or `%d/%m/%Y`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::pattern::Pattern;
use super::{Spelling, Type, Value, extended, read};

/// How a column's text is read: a type, and perhaps a `format` for spellings other than the usual.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub as_type: Type,
    format: Option<Format>,
}

/// A parsed `format` setting.
#[derive(Clone, Debug, PartialEq)]
enum Format {
    /// A number with these separators, such as `1.234,56`.
    Number {
        thousands: Option<char>,
        point: char,
    },
    /// A boolean as one of two words, such as `Y` and `N`.
    Boolean {
        yes: String,
        no: String,
    },
    /// A date, time or timestamp by a strftime pattern.
    Calendar(Pattern),
    /// An integer in binary digits, such as `00000101` for 5.
    Bits,
    /// An array as its elements between commas, such as `a,b`.
    Commas,
    /// Bytes as hexadecimal digits with no prefix.
    Hex,
    Base64,
    /// JSON in which MongoDB's wrappers, such as `{"$oid": …}`, stand for their values.
    Extended,
}

impl Reading {
    /// A reading that takes only the usual spellings of the type.
    pub fn new(as_type: Type) -> Reading {
        Reading {
            as_type,
            format: None,
        }
    }

    /// A reading by `format`. `first_year` starts the hundred years that a `%y` falls in.
    ///
    /// # Errors
    /// If the type does not take this format. The error says which formats it does take.
    pub fn with_format(
        as_type: Type,
        format: &str,
        first_year: Option<i32>,
    ) -> Result<Reading, &'static str> {
        let format = match &as_type {
            Type::Integer { .. } if format == "bits" => Format::Bits,
            Type::Array(_) if format == "commas" => Format::Commas,
            Type::Integer { .. } | Type::Decimal(_) | Type::Real | Type::Float => {
                number_format(format).ok_or(
                    "a number's format is the way 1234.56 is written, \
                     such as \"1.234,56\" or \"1234,56\"",
                )?
            }
            Type::Boolean => boolean_format(format)
                .ok_or("a boolean's format is its two words, true first, such as \"Y/N\"")?,
            Type::Date | Type::Timestamp { .. } | Type::Time { .. } => {
                Format::Calendar(Pattern::new(format, first_year)?)
            }
            Type::Binary if format == "hex" => Format::Hex,
            Type::Binary if format == "base64" => Format::Base64,
            Type::Binary => return Err("the formats of binary are \"hex\" and \"base64\""),
            Type::Json if format == "extended" => Format::Extended,
            Type::Json => return Err("the only format of json is \"extended\""),
            _ => return Err("only numbers, booleans, dates, times, binary and json take a format"),
        };
        Ok(Reading {
            as_type,
            format: Some(format),
        })
    }

    pub fn has_format(&self) -> bool {
        self.format.is_some()
    }

    pub fn is_extended_json(&self) -> bool {
        self.format == Some(Format::Extended)
    }

    /// Reads a cell that is JSON already. Gives `None` if it means just what it holds, as it does
    /// if a wrapper in it is malformed.
    pub fn read_json(&self, cell: &Value) -> Option<Value> {
        let json = cell.without_json();
        if !self.is_extended_json() || !matches!(json, Value::Object(_) | Value::Array(_)) {
            return None;
        }
        Some(match extended::from_json(json.clone()).ok()? {
            nested @ (Value::Object(_) | Value::Array(_)) => Value::Json(Box::new(nested)),
            unwrapped => unwrapped,
        })
    }

    /// Reads one cell, or gives `None` if it does not spell a value of the type.
    pub fn read(&self, text: &str) -> Option<Value> {
        let Some(format) = &self.format else {
            return self.read_usual(text);
        };
        match format {
            // A number gets no second try in the usual spelling: under "1.234,56" the text `1.5`
            // is a mistake, and not 1.5.
            Format::Number { thousands, point } => {
                self.read_usual(&without_separators(text, *thousands, *point)?)
            }
            Format::Boolean { yes, no } if text == yes || text == no => {
                Some(Value::Boolean(text == yes))
            }
            Format::Boolean { .. } => self.read_usual(text),
            Format::Calendar(pattern) => pattern
                .read(text, &self.as_type)
                .or_else(|| self.read_usual(text)),
            // `from_str_radix` would take a plus sign.
            Format::Bits if text.starts_with('+') => None,
            Format::Bits => u128::from_str_radix(text, 2).ok().map(Value::integer),
            Format::Commas => self.read_usual(text).or_else(|| Some(split_commas(text))),
            Format::Hex => match hex::decode(text) {
                Ok(bytes) => Some(Value::Binary(bytes)),
                Err(_) => self.read_usual(text),
            },
            Format::Base64 => BASE64_STANDARD.decode(text).ok().map(Value::Binary),
            Format::Extended => {
                let plain = self.read_usual(text)?;
                Some(self.read_json(&plain).unwrap_or(plain))
            }
        }
    }

    /// Reads `text` as if the column had no format.
    fn read_usual(&self, text: &str) -> Option<Value> {
        read(text, &self.as_type, Spelling::Cell)
    }

    /// Text that [`Reading::read`] takes as `value`.
    pub fn spell(&self, value: &Value) -> String {
        match (&self.format, value) {
            (Some(Format::Number { point, .. }), _) => {
                value.to_string().replace('.', &point.to_string())
            }
            (Some(Format::Boolean { yes, .. }), Value::Boolean(true)) => yes.clone(),
            (Some(Format::Boolean { no, .. }), Value::Boolean(false)) => no.clone(),
            (Some(Format::Bits), Value::Number(whole)) => {
                format!("{:b}", whole.with_scale(0).into_bigint_and_scale().0)
            }
            (Some(Format::Base64), Value::Binary(bytes)) => BASE64_STANDARD.encode(bytes),
            (Some(Format::Extended), _) => extended::spell(value.without_json()),
            _ => value.to_string(),
        }
    }
}

/// Parses a boolean's format: two different words around a `/`, with the one for true first.
fn boolean_format(words: &str) -> Option<Format> {
    let (yes, no) = words.split_once('/')?;
    if yes == no {
        return None;
    }
    Some(Format::Boolean {
        yes: yes.to_owned(),
        no: no.to_owned(),
    })
}

/// Parses a number's format, which is the way 1234.56 or 1234 is written.
fn number_format(example: &str) -> Option<Format> {
    let (thousands, rest) = example.strip_prefix('1')?.split_once("234")?;
    let thousands = if thousands.is_empty() {
        None
    } else {
        Some(thousands.parse::<char>().ok()?)
    };
    let point = match rest {
        ",56" => ',',
        ".56" => '.',
        "" if thousands == Some('.') => ',',
        "" => '.',
        _ => return None,
    };
    let is_unambiguous = thousands.is_none_or(|mark| mark != point && !mark.is_alphanumeric());
    is_unambiguous.then_some(Format::Number { thousands, point })
}

/// Rewrites a number in the usual spelling, so that `1.234,56` gives `1234.56`.
///
/// Gives `None` if the digits are not grouped in threes, or a stray `.` would pass for the point.
fn without_separators(text: &str, thousands: Option<char>, point: char) -> Option<String> {
    let (whole, fraction) = match text.split_once(point) {
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (text, None),
    };
    // Spreadsheets write the space between thousands as a no-break space.
    let is_separator = |c: char| {
        Some(c) == thousands || (thousands == Some(' ') && matches!(c, '\u{a0}' | '\u{202f}'))
    };
    let mut groups = whole.split(is_separator);
    let mut plain = groups.next()?.to_owned();
    let first_group_fits = (1..=3).contains(&plain.trim_start_matches('-').len());
    for group in groups {
        if !first_group_fits || group.len() != 3 {
            return None;
        }
        plain.push_str(group);
    }
    if plain.contains('.') {
        return None;
    }
    if let Some(fraction) = fraction {
        plain.push('.');
        plain.push_str(fraction);
    }
    Some(plain)
}

/// The array of the texts between commas. Empty text is an empty array.
fn split_commas(text: &str) -> Value {
    if text.is_empty() {
        return Value::Array(Vec::new());
    }
    Value::Array(text.split(',').map(Value::text).collect())
}

#[cfg(test)]
mod tests {
    use super::without_separators;

    #[test]
    fn thousands_come_in_groups_of_three() {
        let plain = |text: &str| without_separators(text, Some('.'), ',');
        assert_eq!(plain("-1.234,56").as_deref(), Some("-1234.56"));
        assert_eq!(plain("1234").as_deref(), Some("1234"));
        assert_eq!(plain("1.5"), None);
        assert_eq!(plain("1234.567"), None);
    }
}
