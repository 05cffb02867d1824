//! The exact encoding of a cell: what the stored part of a staged column holds.
//!
//! Evidence of format 1 hashes these bytes, so they never change. A value is one byte for its tag,
//! then its parts in [postcard's wire format](https://postcard.jamesmunns.com/wire-format):
//!
//! | part | bytes |
//! |---|---|
//! | unsigned integer, length | LEB128 |
//! | signed integer | zigzag, then LEB128 |
//! | float | IEEE 754, little-endian |
//! | text, bytes, list | a length, then the items |
//! | decimal | its text, with any trailing zeros |

use serde::{Deserialize, Serialize};

use super::Value;

/// The first byte of each kind of value. Never renumber these.
mod tag {
    pub const NULL: u8 = 0;
    pub const ABSENT: u8 = 1;
    pub const BOOLEAN: u8 = 2;
    pub const NUMBER: u8 = 3;
    pub const REAL: u8 = 4;
    pub const FLOAT: u8 = 5;
    pub const TEXT: u8 = 6;
    pub const BINARY: u8 = 7;
    pub const DATE: u8 = 8;
    pub const LOCAL: u8 = 9;
    pub const INSTANT: u8 = 10;
    pub const FOREVER: u8 = 11;
    pub const TIME: u8 = 12;
    pub const INTERVAL: u8 = 13;
    pub const UUID: u8 = 14;
    pub const OBJECT_ID: u8 = 15;
    pub const JSON: u8 = 16;
    pub const ARRAY: u8 = 17;
    pub const OBJECT: u8 = 18;
    pub const OTHER: u8 = 19;
}

/// The whole encoding of an absent field.
pub const ABSENT: [u8; 1] = [tag::ABSENT];

/// A first byte that no value has, for whoever keeps something else in the place of a value.
pub const NO_VALUE: u8 = 0xff;

fn put<T: Serialize + ?Sized>(part: &T, out: &mut Vec<u8>) {
    postcard::to_io(part, out).expect("numbers and text can always be written to a vector");
}

fn put_tagged<T: Serialize + ?Sized>(tag: u8, part: &T, out: &mut Vec<u8>) {
    out.push(tag);
    put(part, out);
}

/// Appends the same bytes as [`write`] does for text, with no [`Value`] made first.
pub fn write_text(text: &str, out: &mut Vec<u8>) {
    put_tagged(tag::TEXT, text, out);
}

pub fn write(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(tag::NULL),
        Value::Absent => out.push(tag::ABSENT),
        Value::Boolean(truth) => put_tagged(tag::BOOLEAN, truth, out),
        Value::Number(number) => put_tagged(tag::NUMBER, &number.to_string(), out),
        Value::Real(real) => put_tagged(tag::REAL, real, out),
        Value::Float(float) => put_tagged(tag::FLOAT, float, out),
        Value::Text(text) => write_text(text, out),
        Value::Binary(bytes) => {
            put_tagged(tag::BINARY, &bytes.len(), out);
            out.extend_from_slice(bytes);
        }
        Value::Date(days) => put_tagged(tag::DATE, days, out),
        Value::Local(nanos) => put_tagged(tag::LOCAL, nanos, out),
        Value::Instant(nanos) => put_tagged(tag::INSTANT, nanos, out),
        Value::Forever { future } => put_tagged(tag::FOREVER, future, out),
        Value::Time(nanos) => put_tagged(tag::TIME, nanos, out),
        Value::Interval {
            months,
            days,
            nanos,
        } => put_tagged(tag::INTERVAL, &(months, days, nanos), out),
        Value::Uuid(bits) => put_tagged(tag::UUID, bits, out),
        Value::ObjectId(bytes) => put_tagged(tag::OBJECT_ID, bytes, out),
        Value::Json(inner) => {
            out.push(tag::JSON);
            write(inner, out);
        }
        Value::Array(items) => {
            put_tagged(tag::ARRAY, &items.len(), out);
            for item in items {
                write(item, out);
            }
        }
        Value::Object(members) => {
            put_tagged(tag::OBJECT, &members.len(), out);
            for (name, member) in members {
                put(name, out);
                write(member, out);
            }
        }
        Value::Other { kind, text } => put_tagged(tag::OTHER, &(kind, text), out),
    }
}

/// The value that [`write`] wrote. `None` if `bytes` are anything else.
pub fn read(mut bytes: &[u8]) -> Option<Value> {
    let value = take_value(&mut bytes)?;
    bytes.is_empty().then_some(value)
}

fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (part, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(part)
}

fn take_value(bytes: &mut &[u8]) -> Option<Value> {
    Some(match take::<u8>(bytes)? {
        tag::NULL => Value::Null,
        tag::ABSENT => Value::Absent,
        tag::BOOLEAN => Value::Boolean(take(bytes)?),
        tag::NUMBER => Value::Number(take::<&str>(bytes)?.parse().ok()?),
        tag::REAL => Value::Real(take(bytes)?),
        tag::FLOAT => Value::Float(take(bytes)?),
        tag::TEXT => Value::Text(take(bytes)?),
        tag::BINARY => Value::Binary(take::<&[u8]>(bytes)?.to_vec()),
        tag::DATE => Value::Date(take(bytes)?),
        tag::LOCAL => Value::Local(take(bytes)?),
        tag::INSTANT => Value::Instant(take(bytes)?),
        tag::FOREVER => Value::Forever {
            future: take(bytes)?,
        },
        tag::TIME => Value::Time(take(bytes)?),
        tag::INTERVAL => {
            let (months, days, nanos) = take(bytes)?;
            Value::Interval {
                months,
                days,
                nanos,
            }
        }
        tag::UUID => Value::Uuid(take(bytes)?),
        tag::OBJECT_ID => Value::ObjectId(take(bytes)?),
        tag::JSON => Value::Json(Box::new(take_value(bytes)?)),
        tag::ARRAY => {
            let mut items = Vec::new();
            for _ in 0..take::<usize>(bytes)? {
                items.push(take_value(bytes)?);
            }
            Value::Array(items)
        }
        tag::OBJECT => {
            let mut members = Vec::new();
            for _ in 0..take::<usize>(bytes)? {
                members.push((take(bytes)?, take_value(bytes)?));
            }
            Value::Object(members)
        }
        tag::OTHER => {
            let (kind, text) = take(bytes)?;
            Value::Other { kind, text }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_value_keeps_its_format_1_bytes() {
        let number = |text: &str| Value::Number(text.parse().unwrap());
        let other = Value::Other {
            kind: "k".into(),
            text: "t".into(),
        };
        let cases = [
            (Value::Null, "00"),
            (Value::Absent, "01"),
            (Value::Boolean(true), "0201"),
            (number("1.50"), "0304312e3530"),
            (number("1e30"), "030531652b3330"),
            (number("0.00000001"), "030431452d38"),
            (Value::Real(1.0), "040000803f"),
            (Value::Float(-2.0), "0500000000000000c0"),
            (Value::text("é"), "0602c3a9"),
            (Value::Binary(vec![0, 255]), "070200ff"),
            (Value::Date(-1), "0801"),
            (Value::Local(64), "098001"),
            (Value::Instant(1), "0a02"),
            (Value::Forever { future: false }, "0b00"),
            (Value::Time(3), "0c06"),
            (
                Value::Interval {
                    months: 1,
                    days: -1,
                    nanos: 2,
                },
                "0d020104",
            ),
            (Value::Uuid(300), "0eac02"),
            (Value::ObjectId([7; 12]), "0f070707070707070707070707"),
            (Value::Json(Box::new(Value::Null)), "1000"),
            (Value::Array(vec![Value::Null, Value::Absent]), "11020001"),
            (Value::Object(vec![("a".into(), Value::Null)]), "1201016100"),
            (other, "13016b0174"),
        ];
        for (value, expected) in cases {
            let mut bytes = Vec::new();
            write(&value, &mut bytes);
            assert_eq!(hex::encode(&bytes), expected, "{value:?}");
            assert_eq!(read(&bytes), Some(value));
        }
    }

    #[test]
    fn other_bytes_are_no_value() {
        for bytes in [&[][..], &[NO_VALUE], &[tag::TEXT, 5, b'a'], &[tag::NULL, 0]] {
            assert_eq!(read(bytes), None);
        }
    }
}
