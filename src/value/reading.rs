//! Reading a column's text by its declared `type` and `format`, such as `1.234,56` or `%d/%m/%Y`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use bigdecimal::{BigDecimal, ToPrimitive};

use super::number_format::{NumberFormat, without_padding};
use super::pattern::Pattern;
use super::{ByteOrder, Kind, Spelling, Type, Value, extended, moment, number, read, serial};

/// The formats of a timestamp as a count from 1970, each with the nanoseconds of its unit.
pub const EPOCH_UNITS: [(&str, i128); 4] = [
    ("epoch_s", moment::SECOND),
    ("epoch_ms", moment::MILLISECOND),
    ("epoch_us", moment::MICROSECOND),
    ("epoch_ns", 1),
];

/// How a column's text is read: a type, and perhaps a `format` for spellings other than the usual.
///
/// Some readings also take cells that are not text, as that of a UUID takes 16 bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub as_type: Type,
    format: Option<Format>,
}

/// A parsed `format` setting.
#[derive(Clone, Debug, PartialEq)]
enum Format {
    Number(NumberFormat),
    /// A number with zeros before it, or spaces around it.
    Padded,
    /// A timestamp as a count from 1970, in units of this many nanoseconds.
    Epoch(i128),
    /// A date or timestamp as a spreadsheet's count of days.
    Serial,
    /// A UUID as its 16 bytes.
    Bytes(ByteOrder),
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
            Type::Integer { .. } | Type::Decimal(_) | Type::Real | Type::Float => match format {
                "padded" => Format::Padded,
                example => Format::Number(NumberFormat::parse(example).ok_or(
                    "a number's format is \"padded\", or the way 1234.56 is written, \
                     such as \"1.234,56\" or \"$1,234.56\"",
                )?),
            },
            Type::Timestamp { .. } if let Some(unit) = named(&EPOCH_UNITS, format) => {
                Format::Epoch(unit)
            }
            Type::Date | Type::Timestamp { .. } if format == "serial" => Format::Serial,
            Type::Uuid => Format::Bytes(named(&ByteOrder::NAMED, format).ok_or(
                "the formats of uuid are \"standard\", \"csharp\", \"java\" and \"swapped\"",
            )?),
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
            _ => {
                return Err(
                    "only numbers, booleans, dates, times, uuid, binary and json take a format",
                );
            }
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

    /// The nanoseconds of its unit, if it reads timestamps as counts from 1970.
    pub fn epoch_unit(&self) -> Option<i128> {
        match self.format {
            Some(Format::Epoch(unit)) => Some(unit),
            _ => None,
        }
    }

    /// Whether it gives another meaning to any cells of this kind, which is not text.
    pub fn takes(&self, kind: Kind) -> bool {
        match (&self.format, &self.as_type) {
            (Some(Format::Extended), _) => matches!(kind, Kind::Json | Kind::Object | Kind::Array),
            (Some(Format::Epoch(_) | Format::Serial), _) => Kind::NUMBERS.has(kind),
            (Some(Format::Bytes(_)), _) => matches!(kind, Kind::Binary | Kind::Other),
            (None, Type::Uuid) => kind == Kind::Binary,
            _ => false,
        }
    }

    /// Reads a stored cell. Gives `None` if it means just what it holds.
    pub fn read_cell(&self, cell: &Value) -> Option<Value> {
        match (cell, &self.format) {
            (Value::Text(text), _) => self.read(text),
            _ if !self.takes(cell.kind()) => None,
            (_, Some(Format::Extended)) => self.read_json(cell),
            (_, Some(Format::Epoch(unit))) => from_epoch(&cell.decimal()?, *unit),
            (_, Some(Format::Serial)) => self.read_serial(&cell.decimal()?),
            (Value::Binary(bytes), _) => self.byte_order()?.read(bytes).map(Value::Uuid),
            _ => self
                .byte_order()?
                .read(&extended::legacy_uuid_bytes(cell)?)
                .map(Value::Uuid),
        }
    }

    fn read_serial(&self, days: &BigDecimal) -> Option<Value> {
        let read = serial::moment(number::nearest_float(days)?, serial::Epoch::From1900);
        match (read, &self.as_type) {
            (local @ Value::Local(_), Type::Date) => {
                Some(Type::Date.store(&local).unwrap_or(local))
            }
            (local @ Value::Local(_), _) => Some(local),
            _ => None,
        }
    }

    /// The order of a UUID's bytes, if it reads UUIDs.
    fn byte_order(&self) -> Option<ByteOrder> {
        match self.format {
            Some(Format::Bytes(order)) => Some(order),
            _ => (self.as_type == Type::Uuid).then_some(ByteOrder::Standard),
        }
    }

    /// A cell of `kind`, which is not text, that is read as `value`.
    pub fn store_as(&self, kind: Kind, value: &Value) -> Option<Value> {
        match (value, &self.format) {
            _ if !self.takes(kind) => None,
            (_, Some(Format::Epoch(unit))) => {
                Some(Value::Number(to_epoch(value.wall_nanos()?, *unit)))
            }
            (_, Some(Format::Serial)) => {
                let days = Value::Float(serial::of_moment(value.wall_nanos()?)?);
                let is_exact = self.read_cell(&days)?.wall_nanos() == value.wall_nanos();
                is_exact.then_some(days)
            }
            (Value::Uuid(uuid), _) => {
                let bytes = self.byte_order()?.write(*uuid);
                Some(match kind {
                    Kind::Binary => Value::Binary(bytes.to_vec()),
                    _ => extended::binary(&bytes, extended::LEGACY_UUID_SUBTYPE),
                })
            }
            _ => None,
        }
    }

    /// Reads a cell that is JSON already. Gives `None` if it means just what it holds, as it does
    /// if a wrapper in it is malformed.
    fn read_json(&self, cell: &Value) -> Option<Value> {
        let json = cell.without_json();
        if !matches!(json, Value::Object(_) | Value::Array(_)) {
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
            Format::Number(format) => self.read_usual(&format.to_usual(text)?),
            Format::Padded => self.read_usual(&without_padding(text)),
            Format::Epoch(_) | Format::Serial => match number::parse(text) {
                Some(count) => self.read_cell(&Value::Number(count)),
                None => self.read_usual(text),
            },
            // Text has the groups in their places, whatever order a program keeps the bytes in.
            Format::Bytes(_) => self.read_usual(text),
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
            (Some(Format::Number(format)), _) => format.spell(&value.to_string()),
            (Some(Format::Epoch(unit)), Value::Instant(nanos)) => {
                to_epoch(*nanos, *unit).to_plain_string()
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

fn named<T: Copy>(choices: &[(&str, T)], wanted: &str) -> Option<T> {
    let (_, choice) = choices.iter().find(|(name, _)| *name == wanted)?;
    Some(*choice)
}

/// The instant that is `count` units after 1970. `None` if that is no whole nanosecond, or far past
/// any calendar.
fn from_epoch(count: &BigDecimal, unit: i128) -> Option<Value> {
    const MAX_DIGITS: i64 = 21;
    let unit_digits = i64::from(unit.ilog10());
    if number::whole_digits(count) + unit_digits > MAX_DIGITS
        || number::fraction_digits(count) > unit_digits
    {
        return None;
    }
    (count * BigDecimal::from(unit))
        .to_i128()
        .map(Value::Instant)
}

fn to_epoch(nanos: i128, unit: i128) -> BigDecimal {
    number::minimal(&number::scaled(nanos, unit.ilog10().into()))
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

/// The array of the texts between commas. Empty text is an empty array.
fn split_commas(text: &str) -> Value {
    if text.is_empty() {
        return Value::Array(Vec::new());
    }
    Value::Array(text.split(',').map(Value::text).collect())
}
