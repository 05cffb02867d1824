//! MySQL's types: how each is asked for, read and written as a literal.

use mysql_async::Value as Sent;
use mysql_async::consts::{ColumnFlags, ColumnType};

use crate::connect::Resolution;
use crate::stage::ColumnWriter;
use crate::value::{Digits, Type, Value, moment};

const BINARY_CHARSET: u16 = 63;

#[derive(Clone, Debug)]
pub struct ServerType {
    pub value_type: Type,
    /// Sent as big-endian bytes.
    bits: bool,
    charset: Option<String>,
    pub resolution: Option<Resolution>,
}

/// The labels of `enum('a','b')` or `set('a','b')`.
fn labels(declared: &str) -> Vec<String> {
    let list = declared
        .split_once("('")
        .and_then(|(_, list)| list.strip_suffix("')"))
        .unwrap_or_default();
    list.split("','")
        .map(|label| label.replace("''", "'").replace("\\\\", "\\"))
        .collect()
}

impl ServerType {
    /// `declared` and `charset` are the catalog's, which a query's columns lack.
    pub fn new(
        column: &mysql_async::Column,
        declared: &str,
        charset: Option<String>,
    ) -> ServerType {
        use ColumnType::*;
        let (flags, length, scale) = (column.flags(), column.column_length(), column.decimals());
        let unsigned = flags.contains(ColumnFlags::UNSIGNED_FLAG);
        let integer = |bits| {
            if unsigned {
                Type::unsigned(bits)
            } else {
                Type::signed(bits)
            }
        };
        let label = || {
            if declared.is_empty() {
                Type::TEXT
            } else {
                Type::Enum(labels(declared).into())
            }
        };
        let value_type = match column.column_type() {
            MYSQL_TYPE_TINY => integer(8),
            MYSQL_TYPE_SHORT => integer(16),
            MYSQL_TYPE_INT24 => integer(24),
            MYSQL_TYPE_LONG => integer(32),
            MYSQL_TYPE_LONGLONG => integer(64),
            MYSQL_TYPE_BIT => Type::unsigned(length.clamp(1, 64)),
            MYSQL_TYPE_YEAR => Type::Integer {
                least: 1901,
                most: 2155,
            },
            MYSQL_TYPE_FLOAT => Type::Real,
            MYSQL_TYPE_DOUBLE => Type::Float,
            // The length counts the sign and the point.
            MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => Type::Decimal(Some(Digits {
                precision: (i64::from(length) - i64::from(!unsigned) - i64::from(scale > 0)).max(1),
                scale: scale.into(),
            })),
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Type::Date,
            MYSQL_TYPE_DATETIME => Type::Timestamp {
                digits: Some(scale.min(6)),
                zoned: false,
            },
            MYSQL_TYPE_TIMESTAMP => Type::Timestamp {
                digits: Some(scale.min(6)),
                zoned: true,
            },
            MYSQL_TYPE_TIME => Type::Time {
                digits: Some(scale.min(6)),
            },
            MYSQL_TYPE_JSON => Type::Json,
            _ if declared == "uuid" => Type::Uuid,
            _ if declared.starts_with("inet") => Type::ServerText,
            _ if flags.contains(ColumnFlags::SET_FLAG) => Type::Array(Box::new(label())),
            _ if flags.contains(ColumnFlags::ENUM_FLAG) => label(),
            _ if column.character_set() == BINARY_CHARSET => Type::Binary,
            // In utf8mb4, the length allows four bytes for each character.
            other => Type::Text {
                length: Some(u64::from(length / 4)).filter(|length| *length < 1 << 24),
                padded: other == MYSQL_TYPE_STRING,
            },
        };
        // A float with no declared scale says that it has 31 decimals or more.
        let is_rounded = matches!(value_type, Type::Real | Type::Float) && scale < 31;
        let resolution = is_rounded.then_some(Resolution::Scale(scale.into()));
        ServerType {
            value_type,
            bits: column.column_type() == MYSQL_TYPE_BIT,
            charset,
            resolution,
        }
    }

    /// The server sends `?` for bytes that a legacy character set has no character for. Such a cell is asked
    /// for as its own bytes instead, after one that UTF-8 never holds.
    pub fn select(&self, column: &str) -> String {
        match self.charset.as_deref().filter(|name| {
            !name.starts_with("utf8")
                && *name != "latin1"
                && name.chars().all(|c| c.is_ascii_alphanumeric())
        }) {
            Some(name) => {
                let unicode = format!("CONVERT({column} USING utf8mb4)");
                format!(
                    "IF(CAST(CONVERT({unicode} USING {name}) AS BINARY) = CAST({column} AS BINARY), CAST({unicode} AS BINARY), CONCAT(X'FF', CAST({column} AS BINARY)))"
                )
            }
            None => column.to_owned(),
        }
    }

    /// `None` if the cell cannot be read as this type.
    pub fn write(&self, sent: Sent, column: &mut ColumnWriter) -> Option<()> {
        match (sent, &self.value_type) {
            (Sent::NULL, _) => column.null(),
            (Sent::Int(integer), _) => column.integer(integer),
            (Sent::UInt(integer), _) => column.decimal(integer.into(), 0),
            (Sent::Float(real), _) => column.value(&Value::Real(real)),
            (Sent::Double(float), _) => column.float(float),
            (Sent::Time(negative, days, hours, minutes, seconds, micros), _) => {
                let nanos = i128::from(days) * moment::DAY + clock(hours, minutes, seconds, micros);
                column.value(&Value::Time(
                    (if negative { -nanos } else { nanos }).try_into().ok()?,
                ));
            }
            (Sent::Date(year, month, day, hours, minutes, seconds, micros), declared) => {
                let time = clock(hours, minutes, seconds, micros);
                match (
                    moment::days_from(year.into(), month.into(), day.into()),
                    declared,
                ) {
                    (Some(days), Type::Timestamp { zoned, .. }) => {
                        column.timestamp((i128::from(days) * moment::DAY + time) / 1000, *zoned)
                    }
                    (Some(days), _) => column.date(days),
                    // A zero date is no date and not NULL, so it stays the text that MySQL shows.
                    (None, Type::Date) => column.text(&format!("{year:04}-{month:02}-{day:02}")),
                    (None, _) => column.text(&format!(
                        "{year:04}-{month:02}-{day:02} {}",
                        moment::spell_time(time)
                    )),
                }
            }
            (Sent::Bytes(bytes), _) if self.bits && bytes.len() <= 8 => column.decimal(
                bytes
                    .iter()
                    .fold(0, |sum, byte| sum << 8 | i128::from(*byte)),
                0,
            ),
            (Sent::Bytes(bytes), Type::Binary) => column.value(&Value::Binary(bytes)),
            (Sent::Bytes(bytes), declared) => {
                match (simdutf8::basic::from_utf8(&bytes), declared) {
                    (Err(_), _) => column.value(&Value::undecodable(
                        bytes.strip_prefix(&[0xff]).unwrap_or(&bytes),
                    )),
                    (Ok(text), Type::Decimal(_)) => {
                        match rust_decimal::Decimal::from_str_exact(text) {
                            Ok(exact) => column.decimal(exact.mantissa(), exact.scale()),
                            Err(_) => column.value(&Value::Number(text.parse().ok()?)),
                        }
                    }
                    (Ok(text), Type::Json) => column.json(text),
                    (Ok(text), Type::Uuid) => {
                        column.value(&Value::Uuid(uuid::Uuid::try_parse(text).ok()?.as_u128()))
                    }
                    (Ok(text), Type::Array(_)) => column.value(&Value::Array(
                        text.split(',')
                            .filter(|_| !text.is_empty())
                            .map(Value::text)
                            .collect(),
                    )),
                    (Ok(text), Type::Text { padded: true, .. }) => {
                        column.text(text.trim_end_matches(' '))
                    }
                    (Ok(text), _) => column.text(text),
                }
            }
        }
        Some(())
    }

    /// A literal that finds `value` in a column of this type, and that takes the column's collation.
    pub fn key_literal(&self, value: &Value) -> Option<String> {
        match value {
            Value::Number(_) => Some(value.to_string()),
            // A legacy character set would refuse other text.
            _ => Some(value.to_string())
                .filter(|text| text.is_ascii() || self.charset.as_deref() == Some("utf8mb4"))
                .map(|text| format!("_utf8mb4 X'{}'", hex::encode(text))),
        }
    }

    /// An expression that has the server make `value` in this type, if the type has room for it.
    pub fn literal(&self, value: &Value) -> Option<String> {
        let text = |text: &str| format!("_utf8mb4 X'{}'", hex::encode(text));
        let cast = |to: &str| {
            Some(format!(
                "CAST({} AS {to})",
                text(value.to_string().trim_end_matches('Z'))
            ))
        };
        match (value, &self.value_type) {
            (Value::Null, _) => Some("NULL".to_owned()),
            (Value::Forever { .. }, _) => None,
            (Value::Real(_) | Value::Float(_), _) if value.decimal().is_none() => None,
            (_, Type::Integer { .. }) if self.bits => {
                Some(format!("UNHEX(LPAD(HEX({value}), 16, '0'))"))
            }
            (_, Type::Integer { least, .. }) => {
                cast(if *least < 0 { "SIGNED" } else { "UNSIGNED" })
            }
            (_, Type::Decimal(Some(Digits { precision, scale }))) => {
                cast(&format!("DECIMAL({}, {scale})", precision.min(&65)))
            }
            // The double that it widens to, since the largest FLOAT's own digits round up and out of range.
            (Value::Real(real), _) => Some(format!("CAST({:e} AS FLOAT)", f64::from(*real))),
            (Value::Float(float), _) => Some(format!("{float:e}")),
            (_, Type::Date) => cast("DATE"),
            (_, Type::Timestamp { digits, .. }) => {
                cast(&format!("DATETIME({})", digits.unwrap_or(6)))
            }
            (_, Type::Time { digits }) => cast(&format!("TIME({})", digits.unwrap_or(6))),
            (_, Type::Json) => cast("JSON"),
            (Value::Binary(bytes), _) => Some(format!("X'{}'", hex::encode(bytes))),
            (Value::Array(items), _) => Some(text(
                &items
                    .iter()
                    .map(Value::to_string)
                    .collect::<Vec<_>>()
                    .join(","),
            )),
            _ => {
                let (spelled, charset) = (
                    value.to_string(),
                    self.charset.as_deref().unwrap_or("utf8mb4"),
                );
                let most = match charset {
                    "utf8mb4" | "utf16" | "utf32" => char::MAX,
                    "utf8" | "utf8mb3" | "ucs2" => '\u{ffff}',
                    "latin1" => 'ÿ',
                    _ => 'Z',
                };
                let fits = spelled.chars().all(|c| c <= most || c.is_ascii_lowercase())
                    && charset.chars().all(|c| c.is_ascii_alphanumeric());
                fits.then(|| self.select(&format!("CONVERT({} USING {charset})", text(&spelled))))
            }
        }
    }
}

fn clock(hours: u8, minutes: u8, seconds: u8, micros: u32) -> i128 {
    i128::from(hours) * moment::HOUR
        + i128::from(minutes) * moment::MINUTE
        + i128::from(seconds) * moment::SECOND
        + i128::from(micros) * moment::MICROSECOND
}
