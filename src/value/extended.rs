//! MongoDB's Extended JSON, canonical and relaxed.
//!
//! Extended JSON writes a BSON value that JSON has no type for as a "wrapper": an object whose
//! member names start with `$`, such as `{"$oid": "66f0…"}`. This file also makes the values of
//! those BSON types, so that each is the same whether it was read from JSON or from BSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bigdecimal::ToPrimitive;

use super::{Spelling, Type, Value, json, moment, number, read};
use crate::base::{Error, Result};

/// The subtype of BSON's binary that holds a UUID in the standard order of bytes.
const UUID_SUBTYPE: u8 = 4;

/// That of a UUID in the order of the driver that wrote it.
pub const LEGACY_UUID_SUBTYPE: u8 = 3;

/// That of plain bytes from the first drivers. In BSON itself, their length is written twice.
pub const OLD_BYTES_SUBTYPE: u8 = 2;

/// Parses Extended JSON.
pub fn parse(text: &str) -> Result<Value> {
    let plain =
        json::parse(text).map_err(|cause| Error::new(format!("it is not JSON: {cause}")))?;
    from_json(plain)
}

/// Replaces each wrapper in plain JSON, such as `{"$oid": …}`, with the value that it stands for.
///
/// # Errors
/// If a wrapper is malformed. It is never taken for a plain object.
pub fn from_json(value: Value) -> Result<Value> {
    Ok(match value {
        Value::Array(items) => {
            Value::Array(items.into_iter().map(from_json).collect::<Result<_>>()?)
        }
        Value::Object(ref members) if let Some(typed) = read_wrapper(members, &value) => typed?,
        Value::Object(members) => Value::Object(
            members
                .into_iter()
                .map(|(name, member)| Ok((name, from_json(member)?)))
                .collect::<Result<_>>()?,
        ),
        other => other,
    })
}

/// Reads the object `wrapper`, whose members are `members`. Gives `None` if it is no wrapper.
fn read_wrapper(members: &[(String, Value)], wrapper: &Value) -> Option<Result<Value>> {
    let (name, inner) = members.first()?;
    if !name.starts_with('$') {
        return None;
    }
    let read_as = |value_type: Type| read(as_text(inner)?, &value_type, Spelling::Cell);
    let value = match (name.as_str(), members.len()) {
        ("$oid", 1) => read_as(Type::ObjectId),
        ("$uuid", 1) => read_as(Type::Uuid),
        ("$numberInt" | "$numberLong", 1) => read_as(Type::WHOLE),
        ("$numberDecimal", 1) => as_text(inner).and_then(decimal),
        ("$numberDouble", 1) => as_text(inner)
            .and_then(|text| text.parse().ok())
            .map(Value::Float),
        ("$date", 1) => read_date(inner),
        ("$binary", 1) => read_binary(inner.member("base64"), inner.member("subType")),
        // The legacy wrapper has the subtype beside the bytes, in either order.
        ("$binary" | "$type", 2) if wrapper.member("$binary").is_some() => {
            read_binary(wrapper.member("$binary"), wrapper.member("$type"))
        }
        ("$timestamp", 1) => read_timestamp(inner),
        ("$regularExpression", 1) => read_regex(inner),
        ("$code", 1) => as_text(inner).map(code),
        ("$code" | "$scope", 2) => {
            // An object that lacks either of these members is no wrapper.
            let code = as_text(wrapper.member("$code")?)?;
            let scope = wrapper.member("$scope")?;
            from_json(scope.clone())
                .ok()
                .map(|scope| code_with_scope(code, scope))
        }
        ("$symbol", 1) => as_text(inner).map(symbol),
        ("$minKey", 1) => Some(min_key()),
        ("$maxKey", 1) => Some(max_key()),
        ("$undefined", 1) => Some(undefined()),
        ("$dbPointer", 1) => read_pointer(inner),
        _ => return None,
    };
    let malformed = || Error::new(format!("the Extended JSON for `{name}` is malformed"));
    Some(value.ok_or_else(malformed))
}

fn as_text(value: &Value) -> Option<&str> {
    if let Value::Text(text) = value {
        Some(text)
    } else {
        None
    }
}

/// Reads what `$date` holds: ISO 8601 text, or milliseconds from 1970.
fn read_date(inner: &Value) -> Option<Value> {
    let nanos = match from_json(inner.clone()).ok()? {
        Value::Text(text) => moment::parse_moment(&text)?.wall_nanos()?,
        Value::Number(millis) if millis.is_integer() => {
            i128::from(millis.to_i64()?) * moment::MILLISECOND
        }
        _ => return None,
    };
    Some(Value::Instant(nanos))
}

/// Reads bytes in Base64, and their subtype in hexadecimal.
fn read_binary(base64: Option<&Value>, subtype: Option<&Value>) -> Option<Value> {
    let bytes = BASE64_STANDARD.decode(as_text(base64?)?).ok()?;
    let subtype = u8::from_str_radix(as_text(subtype?)?, 16).ok()?;
    Some(binary(&bytes, subtype))
}

fn read_timestamp(inner: &Value) -> Option<Value> {
    let seconds = as_u32(inner.member("t")?)?;
    let increment = as_u32(inner.member("i")?)?;
    Some(timestamp(seconds, increment))
}

fn as_u32(value: &Value) -> Option<u32> {
    value
        .decimal()
        .filter(|number| number.is_integer())?
        .to_u32()
}

fn read_regex(inner: &Value) -> Option<Value> {
    let pattern = as_text(inner.member("pattern")?)?;
    let options = as_text(inner.member("options")?)?;
    Some(regex(pattern, options))
}

fn read_pointer(inner: &Value) -> Option<Value> {
    let collection = as_text(inner.member("$ref")?)?;
    let id = from_json(inner.member("$id")?.clone()).ok()?;
    Some(pointer(collection, id))
}

/// Reads the text of a Decimal128. All its kinds of NaN give the same value.
pub fn decimal(text: &str) -> Option<Value> {
    match text {
        "NaN" | "-NaN" | "sNaN" | "-sNaN" => Some(Value::Float(f64::NAN)),
        _ => read(text, &Type::Decimal(None), Spelling::Cell),
    }
}

/// The object `{name: value}`.
fn wrap(name: &str, value: Value) -> Value {
    Value::Object(vec![(name.to_owned(), value)])
}

/// A value of a BSON type that has no rule of its own. It is compared by its canonical Extended
/// JSON, which `wrapper` gives.
fn opaque(kind: &str, wrapper: Value) -> Value {
    Value::Other {
        kind: kind.to_owned(),
        text: spell(&wrapper),
    }
}

fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::Object(
        members
            .map(|(name, value)| (name.to_owned(), value))
            .to_vec(),
    )
}

fn binary_wrapper(bytes: &[u8], subtype: u8) -> Value {
    let fields = object([
        ("base64", Value::text(BASE64_STANDARD.encode(bytes))),
        ("subType", Value::text(format!("{subtype:02x}"))),
    ]);
    wrap("$binary", fields)
}

/// The value of a BSON binary: plain bytes for subtypes 0 and 2, and a UUID for subtype 4.
///
/// Subtype 3, the legacy UUID, stays apart from UUIDs, since each driver wrote its bytes in an
/// order of its own.
pub fn binary(bytes: &[u8], subtype: u8) -> Value {
    match (subtype, bytes.try_into()) {
        (0 | OLD_BYTES_SUBTYPE, _) => Value::Binary(bytes.to_vec()),
        (UUID_SUBTYPE, Ok(bytes)) => Value::Uuid(u128::from_be_bytes(bytes)),
        _ => opaque("binary", binary_wrapper(bytes, subtype)),
    }
}

/// The bytes of a binary of [`LEGACY_UUID_SUBTYPE`]. `None` for any other value.
pub fn legacy_uuid_bytes(value: &Value) -> Option<Vec<u8>> {
    let Value::Other { text, .. } = value else {
        return None;
    };
    let wrapper = json::parse(text).ok()?;
    let base64 = as_text(wrapper.member("$binary")?.member("base64")?)?;
    let bytes = BASE64_STANDARD.decode(base64).ok()?;
    (binary(&bytes, LEGACY_UUID_SUBTYPE) == *value).then_some(bytes)
}

/// The value of a BSON timestamp, in which `increment` orders the events of one second.
pub fn timestamp(seconds: u32, increment: u32) -> Value {
    let fields = object([
        ("t", Value::integer(seconds)),
        ("i", Value::integer(increment)),
    ]);
    opaque("BSON timestamp", wrap("$timestamp", fields))
}

/// The value of a regular expression. Its options are sorted, since their order means nothing.
pub fn regex(pattern: &str, options: &str) -> Value {
    let mut options: Vec<char> = options.chars().collect();
    options.sort_unstable();
    let fields = object([
        ("pattern", Value::text(pattern)),
        ("options", Value::Text(options.into_iter().collect())),
    ]);
    opaque("regex", wrap("$regularExpression", fields))
}

pub fn code(code: &str) -> Value {
    opaque("code", wrap("$code", Value::text(code)))
}

pub fn code_with_scope(code: &str, scope: Value) -> Value {
    opaque(
        "code",
        object([("$code", Value::text(code)), ("$scope", scope)]),
    )
}

pub fn symbol(symbol: &str) -> Value {
    opaque("symbol", wrap("$symbol", Value::text(symbol)))
}

/// The value of a DBPointer, which refers to the document `id` in `collection`.
pub fn pointer(collection: &str, id: Value) -> Value {
    let fields = object([("$ref", Value::text(collection)), ("$id", id)]);
    opaque("pointer", wrap("$dbPointer", fields))
}

pub fn min_key() -> Value {
    opaque("MinKey", wrap("$minKey", Value::integer(1)))
}

pub fn max_key() -> Value {
    opaque("MaxKey", wrap("$maxKey", Value::integer(1)))
}

pub fn undefined() -> Value {
    opaque("undefined", wrap("$undefined", Value::Boolean(true)))
}

/// Extended JSON that [`parse`] reads back as `value`, for the values that documents can hold.
pub fn spell(value: &Value) -> String {
    json::spell_with(value, &spell_wrapper)
}

/// The wrapper for `value` as JSON text, or `None` if plain JSON can spell the value.
fn spell_wrapper(value: &Value) -> Option<String> {
    let wrapper = match value {
        Value::Float(_) | Value::Real(_) => wrap("$numberDouble", Value::Text(value.to_string())),
        Value::Number(exact) if number::parse(&value.to_string()).is_none() => {
            wrap("$numberDecimal", Value::Text(exact.to_string()))
        }
        Value::ObjectId(_) => wrap("$oid", Value::Text(value.to_string())),
        Value::Uuid(_) => wrap("$uuid", Value::Text(value.to_string())),
        Value::Instant(_) => wrap("$date", Value::Text(value.to_string())),
        Value::Binary(bytes) => binary_wrapper(bytes, 0),
        // The text of an opaque value is its wrapper already.
        Value::Other { text, .. } => return Some(text.clone()),
        _ => return None,
    };
    Some(json::spell(&wrapper))
}

#[cfg(test)]
mod tests {
    use super::parse;
    use crate::value::{Value, moment};

    #[test]
    fn canonical_and_relaxed_dates_agree() {
        for text in [
            r#"{"$date": {"$numberLong": "1000"}}"#,
            r#"{"$date": "1970-01-01T00:00:01Z"}"#,
        ] {
            assert_eq!(parse(text).unwrap(), Value::Instant(moment::SECOND));
        }
    }

    #[test]
    fn a_malformed_wrapper_is_an_error_and_an_unknown_one_is_an_object() {
        assert!(parse(r#"{"$oid": "xyz"}"#).is_err());
        assert!(matches!(parse(r#"{"$price": 1}"#), Ok(Value::Object(_))));
    }
}
