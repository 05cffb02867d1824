//! Encodes a value as bytes that no other value has.
//!
//! Evidence of format 2 hashes these bytes, so they must never change.
//!
//! A value is its tag, then its parts. Whole numbers are little-endian, and a length of eight bytes
//! goes before whatever varies in size.

use bigdecimal::ToPrimitive;

use super::Value;

/// The first byte of an encoded value. Evidence depends on these numbers, so never renumber them.
#[repr(u8)]
enum Tag {
    Null = 0,
    Absent = 1,
    Boolean = 2,
    Number = 3,
    /// A number whose digits do not fit 128 bits.
    WideNumber = 4,
    Real = 5,
    Float = 6,
    Text = 7,
    Binary = 8,
    Date = 9,
    Local = 10,
    Instant = 11,
    Forever = 12,
    Time = 13,
    Interval = 14,
    Uuid = 15,
    ObjectId = 16,
    Json = 17,
    Array = 18,
    Object = 19,
    Other = 20,
}

/// Appends a tag, and then `bytes` with no length before them.
fn put(tag: Tag, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag as u8);
    out.extend_from_slice(bytes);
}

/// Appends a tag, the length of `bytes`, and then `bytes`.
fn put_sized(tag: Tag, bytes: &[u8], out: &mut Vec<u8>) {
    put(tag, &(bytes.len() as u64).to_le_bytes(), out);
    out.extend_from_slice(bytes);
}

/// Appends the number `mantissa` × 10^-`scale`. For example, 1.5 has the mantissa 15 and scale 1.
pub fn write_number(mantissa: i128, scale: i64, out: &mut Vec<u8>) {
    put(Tag::Number, &mantissa.to_le_bytes(), out);
    out.extend(scale.to_le_bytes());
}

/// Appends a text that is given as its bytes in UTF-8.
pub fn write_utf8(text: &[u8], out: &mut Vec<u8>) {
    put_sized(Tag::Text, text, out);
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    write_utf8(text.as_bytes(), out);
}

/// Appends a date, as [`write()`] does a [`Value::Date`].
pub fn write_date(days: i64, out: &mut Vec<u8>) {
    put(Tag::Date, &days.to_le_bytes(), out);
}

/// Appends a [`Value::Instant`] if `zoned`, and otherwise a [`Value::Local`].
pub fn write_timestamp(nanos: i128, zoned: bool, out: &mut Vec<u8>) {
    put(
        if zoned { Tag::Instant } else { Tag::Local },
        &nanos.to_le_bytes(),
        out,
    );
}

/// Appends the encoding of any value to `out`.
pub fn write(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => put(Tag::Null, &[], out),
        Value::Absent => put(Tag::Absent, &[], out),
        Value::Boolean(truth) => put(Tag::Boolean, &[u8::from(*truth)], out),
        Value::Number(number) => match number.as_bigint_and_scale() {
            (mantissa, scale) if let Some(small) = mantissa.to_i128() => {
                write_number(small, scale, out)
            }
            (mantissa, scale) => {
                put_sized(Tag::WideNumber, &mantissa.to_signed_bytes_le(), out);
                out.extend(scale.to_le_bytes());
            }
        },
        Value::Real(real) => put(Tag::Real, &real.to_le_bytes(), out),
        Value::Float(float) => put(Tag::Float, &float.to_le_bytes(), out),
        Value::Text(text) => write_text(text, out),
        Value::Binary(bytes) => put_sized(Tag::Binary, bytes, out),
        Value::Date(days) => write_date(*days, out),
        Value::Local(nanos) => write_timestamp(*nanos, false, out),
        Value::Instant(nanos) => write_timestamp(*nanos, true, out),
        Value::Forever { future } => put(Tag::Forever, &[u8::from(*future)], out),
        Value::Time(nanos) => put(Tag::Time, &nanos.to_le_bytes(), out),
        Value::Interval {
            months,
            days,
            nanos,
        } => {
            put(Tag::Interval, &months.to_le_bytes(), out);
            out.extend(days.to_le_bytes());
            out.extend(nanos.to_le_bytes());
        }
        Value::Uuid(bits) => put(Tag::Uuid, &bits.to_le_bytes(), out),
        Value::ObjectId(bytes) => put(Tag::ObjectId, bytes, out),
        Value::Json(inner) => {
            put(Tag::Json, &[], out);
            write(inner, out);
        }
        Value::Array(items) => {
            put(Tag::Array, &(items.len() as u64).to_le_bytes(), out);
            items.iter().for_each(|item| write(item, out));
        }
        Value::Object(members) => {
            put(Tag::Object, &(members.len() as u64).to_le_bytes(), out);
            // The order of members is no part of a value.
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(name, _)| name);
            for (name, member) in members {
                write_text(name, out);
                write(member, out);
            }
        }
        Value::Other { kind, text } => {
            put_sized(Tag::Other, kind.as_bytes(), out);
            write_text(text, out);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::value::json;

    fn bytes(text: &str) -> String {
        let mut out = Vec::new();
        super::write(&json::parse(text).unwrap(), &mut out);
        hex::encode(out)
    }

    #[test]
    fn values_keep_their_bytes() {
        assert_eq!(
            bytes(r#"[null, true, "a"]"#),
            concat!("120300000000000000", "00", "0201", "07010000000000000061")
        );
        assert_eq!(
            bytes("1.5"),
            concat!("030f000000000000000000000000000000", "0100000000000000")
        );
    }

    #[test]
    fn boundaries_count_and_the_order_of_members_does_not() {
        assert_ne!(bytes(r#"["ab", "c"]"#), bytes(r#"["a", "bc"]"#));
        assert_ne!(bytes("[[1], 2]"), bytes("[[1, 2]]"));
        assert_eq!(bytes(r#"{"a": 1, "b": 2}"#), bytes(r#"{"b": 2, "a": 1}"#));
    }
}
