//! MySQL's types: how each is asked for, read and written as a literal.

use mysql_async::Value as Sent;
use mysql_async::consts::{ColumnFlags, ColumnType};

use crate::connect::Resolution;
use crate::rows::{Encoder, RowWriter};
use crate::value::{Digits, SmallDecimal, Type, Value, moment};

/// The number by which the protocol says that a column holds bytes and not text.
const BINARY_CHARSET: u16 = 63;

/// A column's type, with what is needed to select and decode its cells.
#[derive(Clone, Debug)]
pub struct ServerType {
    pub value_type: Type,
    /// Whether it is a `BIT(n)`, whose values are sent as big-endian bytes.
    is_bit: bool,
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

/// The type of an enum, or of one member of a set. Without a declaration, its labels are unknown.
fn label_type(declared: &str) -> Type {
    if declared.is_empty() {
        Type::TEXT
    } else {
        Type::Enum(labels(declared).into())
    }
}

/// The type of the values of a result's column, which the catalog declares as `declared`.
fn value_type(column: &mysql_async::Column, declared: &str) -> Type {
    use ColumnType::*;
    let flags = column.flags();
    let length = column.column_length();
    let scale = column.decimals();
    let unsigned = flags.contains(ColumnFlags::UNSIGNED_FLAG);
    let integer = |bits| {
        if unsigned {
            Type::unsigned(bits)
        } else {
            Type::signed(bits)
        }
    };
    match column.column_type() {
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
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            let sign = i64::from(!unsigned);
            let point = i64::from(scale > 0);
            Type::Decimal(Some(Digits {
                precision: (i64::from(length) - sign - point).max(1),
                scale: scale.into(),
            }))
        }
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
        _ if flags.contains(ColumnFlags::SET_FLAG) => Type::Array(Box::new(label_type(declared))),
        _ if flags.contains(ColumnFlags::ENUM_FLAG) => label_type(declared),
        _ if column.character_set() == BINARY_CHARSET => Type::Binary,
        other => {
            // In utf8mb4, the length allows four bytes for each character.
            let characters = u64::from(length / 4);
            Type::Text {
                length: (characters < 1 << 24).then_some(characters),
                padded: other == MYSQL_TYPE_STRING,
            }
        }
    }
}

impl ServerType {
    /// `declared` and `charset` come from the catalog. A query's columns have neither.
    pub fn new(
        column: &mysql_async::Column,
        declared: &str,
        charset: Option<String>,
    ) -> ServerType {
        let value_type = value_type(column, declared);
        // A float with no declared scale says that it has 31 decimals or more.
        let scale = column.decimals();
        let is_rounded = matches!(value_type, Type::Real | Type::Float) && scale < 31;
        ServerType {
            value_type,
            is_bit: column.column_type() == ColumnType::MYSQL_TYPE_BIT,
            charset,
            resolution: is_rounded.then_some(Resolution::Scale(scale.into())),
        }
    }

    /// The SQL that selects `column` without losing anything.
    ///
    /// The server sends `?` for bytes that a legacy character set has no character for. Such a cell
    /// is asked for as its own bytes instead, marked by a first byte of FF, which UTF-8 never
    /// holds.
    pub fn select(&self, column: &str) -> String {
        let Some(charset) = self.charset.as_deref() else {
            return column.to_owned();
        };
        if charset.starts_with("utf8") || charset == "latin1" || !is_plain_word(charset) {
            return column.to_owned();
        }
        let unicode = format!("CONVERT({column} USING utf8mb4)");
        let is_whole = if ["cp932", "eucjpms"].contains(&charset) {
            // Hundreds of their characters have two codes, of which converting back gives only one.
            let others = |text: &str| format!("CHAR_LENGTH(REPLACE({text}, '?', ''))");
            format!("{} = {}", others(&unicode), others(column))
        } else {
            format!("CAST(CONVERT({unicode} USING {charset}) AS BINARY) = CAST({column} AS BINARY)")
        };
        format!(
            "IF({is_whole}, CAST({unicode} AS BINARY), CONCAT(X'FF', CAST({column} AS BINARY)))"
        )
    }

    /// SQL for the bytes that a scan gets for a cell of text.
    pub fn utf8(&self, cell: &str) -> String {
        match self.select(cell) {
            selected if selected == cell => format!("CONVERT({cell} USING utf8mb4)"),
            marked => marked,
        }
    }

    /// Writes a cell that the server sent. Returns `None` if it cannot be read as this type.
    #[inline]
    pub fn write(&self, sent: Sent, out: &mut RowWriter) -> Option<()> {
        match sent {
            Sent::NULL => out.null(),
            Sent::Int(integer) => out.filled().integer(integer),
            Sent::UInt(integer) => out.filled().decimal(integer.into(), 0),
            Sent::Float(real) => out.filled().real(real),
            Sent::Double(float) => out.filled().float(float),
            Sent::Time(is_negative, days, hours, minutes, seconds, micros) => {
                let nanos =
                    i128::from(days) * moment::DAY + clock_nanos(hours, minutes, seconds, micros);
                let nanos = if is_negative { -nanos } else { nanos };
                out.value(&Value::Time(nanos.try_into().ok()?));
            }
            Sent::Date(year, month, day, hours, minutes, seconds, micros) => {
                let time = clock_nanos(hours, minutes, seconds, micros);
                self.write_moment((year, month, day), time, out.filled());
            }
            Sent::Bytes(bytes) => self.write_bytes(&bytes, out.filled())?,
        }
        Some(())
    }

    /// Writes a date or a timestamp. `time` is in nanoseconds from midnight.
    fn write_moment(&self, (year, month, day): (u16, u8, u8), time: i128, out: &mut Encoder) {
        let days = moment::days_from(year.into(), month.into(), day.into());
        match (days, &self.value_type) {
            (Some(days), Type::Timestamp { zoned, .. }) => {
                out.timestamp((i128::from(days) * moment::DAY + time) / 1000, *zoned)
            }
            (Some(days), _) => out.date(days),
            // A zero date is no date and not NULL, so it stays the text that MySQL shows.
            (None, Type::Date) => out.text(&format!("{year:04}-{month:02}-{day:02}")),
            (None, _) => {
                let time = moment::spell_time(time);
                out.text(&format!("{year:04}-{month:02}-{day:02} {time}"));
            }
        }
    }

    /// Writes a cell that was sent as bytes, as all are but integers, floats, dates and times.
    fn write_bytes(&self, bytes: &[u8], out: &mut Encoder) -> Option<()> {
        if self.is_bit && bytes.len() <= 8 {
            let number = bytes
                .iter()
                .fold(0, |high, byte| (high << 8) | i128::from(*byte));
            out.decimal(number, 0);
            return Some(());
        }
        if matches!(self.value_type, Type::Binary) {
            out.binary(bytes);
            return Some(());
        }
        let Ok(text) = simdutf8::basic::from_utf8(bytes) else {
            // The first byte may be the mark that `select` puts before such a cell.
            let stored = bytes.strip_prefix(&[0xff]).unwrap_or(bytes);
            out.value(&Value::undecodable(stored));
            return Some(());
        };
        match self.value_type {
            Type::Decimal(_) => match SmallDecimal::parse(bytes) {
                Some(small) => out.decimal(small.mantissa, small.scale),
                None => out.value(&Value::Number(text.parse().ok()?)),
            },
            Type::Json => out.json(text),
            Type::Uuid => out.uuid(uuid::Uuid::try_parse(text).ok()?.as_u128()),
            Type::Array(_) if text.is_empty() => out.value(&Value::Array(Vec::new())),
            Type::Array(_) => out.value(&Value::Array(text.split(',').map(Value::text).collect())),
            Type::Text { padded: true, .. } => out.text(text.trim_end_matches(' ')),
            _ => out.text(text),
        }
        Some(())
    }

    /// A literal that finds `value` in a column of this type, and that takes the column's
    /// collation. Returns `None` if the server might refuse it.
    pub fn key_literal(&self, value: &Value) -> Option<String> {
        let text = value.to_string();
        if matches!(value, Value::Number(_)) {
            return Some(text);
        }
        // A legacy character set would refuse any text but ASCII.
        if !text.is_ascii() && self.charset.as_deref() != Some("utf8mb4") {
            return None;
        }
        Some(text_literal(&text))
    }

    /// An expression that has the server make `value` in this type and send it as a scan would, if the
    /// type has room for it.
    pub fn literal(&self, value: &Value) -> Option<String> {
        let made = self.stored_literal(value)?;
        Some(match value {
            Value::Number(_) if self.is_bit => format!("UNHEX(LPAD(HEX({made}), 16, '0'))"),
            Value::Text(_) => self.select(&made),
            _ => made,
        })
    }

    /// An expression that stands for a column that holds `value`.
    pub fn stored_literal(&self, value: &Value) -> Option<String> {
        let cast = |to: &str| {
            // MySQL does not take the `Z` that ends an instant.
            let text = text_literal(value.to_string().trim_end_matches('Z'));
            Some(format!("CAST({text} AS {to})"))
        };
        match (value, &self.value_type) {
            (Value::Null, _) => Some("NULL".to_owned()),
            (Value::Forever { .. }, _) => None,
            // MySQL has no NaN and no infinity.
            (Value::Real(_) | Value::Float(_), _) if value.decimal().is_none() => None,

            (_, Type::Integer { least, .. }) => {
                cast(if *least < 0 { "SIGNED" } else { "UNSIGNED" })
            }
            (_, Type::Decimal(Some(Digits { precision, scale }))) => {
                cast(&format!("DECIMAL({}, {scale})", precision.min(&65)))
            }
            // A FLOAT is written as the double that it widens to, since the largest one's own
            // digits round up and out of range.
            (Value::Real(real), _) => Some(format!("CAST({:e} AS FLOAT)", f64::from(*real))),
            (Value::Float(float), _) => Some(format!("{float:e}")),
            (_, Type::Date) => cast("DATE"),
            (_, Type::Timestamp { digits, .. }) => {
                cast(&format!("DATETIME({})", digits.unwrap_or(6)))
            }
            (_, Type::Time { digits }) => cast(&format!("TIME({})", digits.unwrap_or(6))),
            (_, Type::Json) => cast("JSON"),
            (Value::Binary(bytes), _) => Some(format!("X'{}'", hex::encode(bytes))),
            (Value::Array(items), _) => {
                let members: Vec<String> = items.iter().map(Value::to_string).collect();
                Some(text_literal(&members.join(",")))
            }
            _ => self.text_in_charset(&value.to_string()),
        }
    }

    /// An expression that makes `text` in the column's character set. Returns `None` unless that set
    /// is sure to have all its characters.
    fn text_in_charset(&self, text: &str) -> Option<String> {
        let charset = self.charset.as_deref().unwrap_or("utf8mb4");
        let highest = match charset {
            "utf8mb4" | "utf16" | "utf32" => char::MAX,
            "utf8" | "utf8mb3" | "ucs2" => '\u{ffff}',
            "latin1" => 'ÿ',
            _ => 'Z',
        };
        let fits = text.chars().all(|c| c <= highest || c.is_ascii_lowercase());
        if !fits || !is_plain_word(charset) {
            return None;
        }
        Some(format!("CONVERT({} USING {charset})", text_literal(text)))
    }
}

/// Whether a character set's name can go into SQL as it is.
fn is_plain_word(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric())
}

/// `text` as a literal in hexadecimal, which needs no escapes.
pub fn text_literal(text: &str) -> String {
    format!("_utf8mb4 X'{}'", hex::encode(text))
}

/// The nanoseconds from midnight to a time of day.
fn clock_nanos(hours: u8, minutes: u8, seconds: u8, micros: u32) -> i128 {
    i128::from(hours) * moment::HOUR
        + i128::from(minutes) * moment::MINUTE
        + i128::from(seconds) * moment::SECOND
        + i128::from(micros) * moment::MICROSECOND
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_type(charset: &str) -> ServerType {
        ServerType {
            value_type: Type::TEXT,
            is_bit: false,
            charset: Some(charset.to_owned()),
            resolution: None,
        }
    }

    #[test]
    fn labels_lose_their_escapes() {
        assert_eq!(
            labels(r"enum('a,b','it''s','c\\d')"),
            ["a,b", "it's", r"c\d"]
        );
    }

    #[test]
    fn only_a_legacy_character_set_is_selected_as_bytes() {
        assert_eq!(text_type("utf8mb3").select("c"), "c");
        assert_eq!(text_type("latin1").select("c"), "c");
        assert!(text_type("sjis").select("c").contains("CONCAT(X'FF'"));
    }

    #[test]
    fn text_is_made_only_in_a_character_set_that_has_it() {
        let latin1 = text_type("latin1");
        assert_eq!(
            latin1.text_in_charset("é").as_deref(),
            Some("CONVERT(_utf8mb4 X'c3a9' USING latin1)")
        );
        assert_eq!(latin1.text_in_charset("日"), None);
    }
}
