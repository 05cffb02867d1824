//! Reading text as a type, strictly: what does not read stays text.

use super::pattern::Pattern;
use super::{Type, Value, json, moment, number};
use base64::Engine;

/// How many spellings of one value are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// A CSV cell, which has to spell its value somehow: `1.10` is 1.1.
    Cell,
    /// A text column, where the spelling is data: `1.10` is not 1.1.
    Exact,
}

pub fn read(text: &str, as_type: &Type, spelling: Spelling) -> Option<Value> {
    let usual =
        |value: Value| (spelling == Spelling::Cell || value.to_string() == text).then_some(value);
    match as_type {
        Type::Text { .. } | Type::Enum(_) | Type::ServerText | Type::Untyped | Type::Any => {
            Some(Value::text(text))
        }
        Type::Integer { .. } => read_number(text, spelling)
            .filter(|value| matches!(value, Value::Number(number) if number.is_integer())),
        Type::Decimal(_) => read_number(text, spelling),
        Type::Real | Type::Float => {
            let exact = read_number(text, Spelling::Cell)?;
            // A number that no float of this width stands for stays exact, so it equals none of them.
            let value = match exact.decimal() {
                Some(number)
                    if *as_type == Type::Real
                        && let Some(real) = number::as_printed_float(&number) =>
                {
                    Value::Real(real)
                }
                Some(number) => number::as_printed_float(&number).map_or(exact, Value::Float),
                None => as_type.store(&exact)?,
            };
            if read_number(text, spelling).is_some() {
                Some(value)
            } else {
                usual(value)
            }
        }
        Type::Boolean => match text.get(..text.len().min(6))?.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Some(Value::Boolean(true)),
            "false" | "f" | "0" => Some(Value::Boolean(false)),
            _ => None,
        },
        Type::Date | Type::Timestamp { .. } => moment::parse_moment(text),
        Type::Time { .. } => moment::parse_time(text)?.try_into().ok().map(Value::Time),
        Type::Interval => moment::parse_interval(text),
        Type::Uuid => usual(Value::Uuid(uuid::Uuid::try_parse(text).ok()?.as_u128())),
        Type::ObjectId => usual(Value::ObjectId(hex::FromHex::from_hex(text).ok()?)),
        Type::Binary => hex::decode(text.strip_prefix("\\x").or(text.strip_prefix("0x"))?)
            .ok()
            .map(Value::Binary),
        Type::Json => json::parse(text)
            .ok()
            .map(|value| Value::Json(Box::new(value))),
        Type::Array(element) => match json::parse(text) {
            Ok(array @ Value::Array(_)) => Some(typed_elements(array, element)),
            _ => {
                let (array, rest) = read_braces(text, element, spelling, 0)?;
                rest.is_empty().then_some(array)
            }
        },
    }
}

fn read_number(text: &str, spelling: Spelling) -> Option<Value> {
    let Some(number) = number::parse(text) else {
        let named = ["NaN", "Infinity", "-Infinity"].contains(&text)
            || spelling == Spelling::Cell && ["nan", "inf", "-inf", "Inf", "-Inf"].contains(&text);
        return text.parse().ok().filter(|_| named).map(Value::Float);
    };
    let usual = || number::is_plain(text) && number::minimal(&number).to_plain_string() == text;
    (spelling == Spelling::Cell || usual()).then_some(Value::Number(number))
}

/// JSON has only strings for dates, UUIDs and the like. It has numbers, so `"1"` stays text.
fn typed_elements(value: Value, element: &Type) -> Value {
    match (value, element) {
        (Value::Array(items), _) => Value::Array(
            items
                .into_iter()
                .map(|item| typed_elements(item, element))
                .collect(),
        ),
        (Value::Text(text), Type::Json | Type::Array(_) | Type::Boolean) => Value::Text(text),
        (Value::Text(text), _) if number::parse(&text).is_none() => {
            read(&text, element, Spelling::Cell).unwrap_or(Value::Text(text))
        }
        (Value::Number(number), Type::Real | Type::Float) => {
            let number = Value::Number(number);
            element.store(&number).unwrap_or(number)
        }
        (other, _) => other,
    }
}

/// PostgreSQL's `{1,NULL,"a b"}`, and the text after it.
fn read_braces<'a>(
    text: &'a str,
    element: &Type,
    spelling: Spelling,
    depth: usize,
) -> Option<(Value, &'a str)> {
    const MAX_DIMENSIONS: usize = 6;
    let mut rest = text.strip_prefix('{').filter(|_| depth < MAX_DIMENSIONS)?;
    let mut items = Vec::new();
    while !rest.starts_with('}') {
        if !items.is_empty() {
            rest = rest.strip_prefix(',')?;
        }
        let (item, after) = if rest.starts_with('{') {
            read_braces(rest, element, spelling, depth + 1)?
        } else if let Some(quoted) = rest.strip_prefix('"') {
            let (mut item, mut chars) = (String::new(), quoted.chars());
            loop {
                match chars.next()? {
                    '"' => break,
                    '\\' => item.push(chars.next()?),
                    other => item.push(other),
                }
            }
            (read(&item, element, spelling)?, chars.as_str())
        } else {
            match rest.split_at(rest.find([',', '}'])?) {
                ("", _) => return None,
                ("NULL", after) => (Value::Null, after),
                (item, after) => (read(item, element, spelling)?, after),
            }
        };
        items.push(item);
        rest = after;
    }
    Some((Value::Array(items), &rest[1..]))
}

/// How a column's text is read: a type, and perhaps a `format` for spellings other than the usual.
#[derive(Clone, Debug)]
pub struct Reading {
    pub as_type: Type,
    format: Option<Format>,
}

#[derive(Clone, Debug)]
enum Format {
    Number {
        thousands: Option<char>,
        point: char,
    },
    Boolean {
        yes: String,
        no: String,
    },
    Calendar(Pattern),
    /// `00000101` for 5.
    Bits,
    /// `a,b` for an array.
    Commas,
    Hex,
    Base64,
}

impl Reading {
    pub fn new(as_type: Type) -> Reading {
        Reading {
            as_type,
            format: None,
        }
    }

    /// `first_year` starts the hundred years of a `%y`. The error says what formats the type takes.
    pub fn with_format(
        as_type: Type,
        format: &str,
        first_year: Option<i32>,
    ) -> Result<Reading, &'static str> {
        let format = match &as_type {
            Type::Integer { .. } if format == "bits" => Format::Bits,
            Type::Array(_) if format == "commas" => Format::Commas,
            Type::Integer { .. } | Type::Decimal(_) | Type::Real | Type::Float => number_format(format)
                .ok_or("a number's format is the way 1234.56 is written, such as \"1.234,56\" or \"1234,56\"")?,
            Type::Boolean => match format.split_once('/') {
                Some((yes, no)) if yes != no => Format::Boolean { yes: yes.to_owned(), no: no.to_owned() },
                _ => return Err("a boolean's format is its two words, true first, such as \"Y/N\""),
            },
            Type::Date | Type::Timestamp { .. } | Type::Time { .. } => {
                Format::Calendar(Pattern::new(format, first_year)?)
            }
            Type::Binary if format == "hex" => Format::Hex,
            Type::Binary if format == "base64" => Format::Base64,
            Type::Binary => return Err("the formats of binary are \"hex\" and \"base64\""),
            _ => return Err("only numbers, booleans, dates, times and binary take a format"),
        };
        Ok(Reading {
            as_type,
            format: Some(format),
        })
    }

    pub fn has_format(&self) -> bool {
        self.format.is_some()
    }

    pub fn read(&self, text: &str) -> Option<Value> {
        let usual = || read(text, &self.as_type, Spelling::Cell);
        match &self.format {
            None => usual(),
            // No second try with the usual spelling: under "1.234,56" the text `1.5` is a mistake, not 1.5.
            Some(Format::Number { thousands, point }) => read(
                &without_separators(text, *thousands, *point)?,
                &self.as_type,
                Spelling::Cell,
            ),
            Some(Format::Boolean { yes, no }) if text == yes || text == no => {
                Some(Value::Boolean(text == yes))
            }
            Some(Format::Boolean { .. }) => usual(),
            Some(Format::Calendar(pattern)) => pattern.read(text, &self.as_type).or_else(usual),
            Some(Format::Bits) => u128::from_str_radix(text, 2)
                .ok()
                .filter(|_| !text.starts_with('+'))
                .map(Value::integer),
            Some(Format::Commas) => usual().or_else(|| {
                Some(Value::Array(
                    text.split(',')
                        .filter(|_| !text.is_empty())
                        .map(Value::text)
                        .collect(),
                ))
            }),
            Some(Format::Hex) => hex::decode(text).ok().map(Value::Binary).or_else(usual),
            Some(Format::Base64) => base64::prelude::BASE64_STANDARD
                .decode(text)
                .ok()
                .map(Value::Binary),
        }
    }

    /// Text that [`Reading::read`] takes as `value`.
    pub fn spell(&self, value: &Value) -> String {
        match (&self.format, value) {
            (Some(Format::Number { point, .. }), _) => {
                value.to_string().replace('.', &point.to_string())
            }
            (Some(Format::Boolean { yes, no }), Value::Boolean(truth)) => {
                if *truth { yes } else { no }.clone()
            }
            (Some(Format::Bits), Value::Number(whole)) => {
                format!("{:b}", whole.with_scale(0).into_bigint_and_scale().0)
            }
            (Some(Format::Base64), Value::Binary(bytes)) => {
                base64::prelude::BASE64_STANDARD.encode(bytes)
            }
            _ => value.to_string(),
        }
    }
}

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
    let distinct = thousands.is_none_or(|mark| mark != point && !mark.is_alphanumeric());
    distinct.then_some(Format::Number { thousands, point })
}

fn without_separators(text: &str, thousands: Option<char>, point: char) -> Option<String> {
    let (whole, fraction) = text
        .split_once(point)
        .map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    // Spreadsheets write the space between thousands as a no-break space.
    let is_mark = |c: char| {
        Some(c) == thousands || thousands == Some(' ') && matches!(c, '\u{a0}' | '\u{202f}')
    };
    let mut groups = whole.split(is_mark);
    let mut plain = groups.next()?.to_owned();
    let first_fits = (1..=3).contains(&plain.trim_start_matches('-').len());
    for group in groups {
        plain.push_str(Some(group).filter(|group| first_fits && group.len() == 3)?);
    }
    (!plain.contains('.'))
        .then(|| fraction.map_or_else(|| plain.clone(), |fraction| format!("{plain}.{fraction}")))
}
