//! MongoDB's Extended JSON, canonical and relaxed.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bigdecimal::ToPrimitive;

use crate::base::{Error, Result};
use crate::value::{Spelling, Type, Value, json, moment, number, read};

const UUID_SUBTYPE: u8 = 4;

pub fn parse(text: &str) -> Result<Value> {
    from_json(json::parse(text).map_err(|cause| Error::new(format!("it is not JSON: {cause}")))?)
}

/// A wrapper such as `{"$oid": …}` becomes its value. One that is malformed is an error, never a plain object.
pub fn from_json(value: Value) -> Result<Value> {
    Ok(match value {
        Value::Array(items) => {
            Value::Array(items.into_iter().map(from_json).collect::<Result<_>>()?)
        }
        Value::Object(ref members) if let Some(typed) = unwrapped(members, &value) => typed
            .ok_or_else(|| {
                Error::new(format!(
                    "the Extended JSON for `{}` is malformed",
                    members[0].0
                ))
            })?,
        Value::Object(members) => Value::Object(
            members
                .into_iter()
                .map(|(name, member)| Ok((name, from_json(member)?)))
                .collect::<Result<_>>()?,
        ),
        other => other,
    })
}

/// The outer `None` is for an object that is no wrapper.
fn unwrapped(members: &[(String, Value)], whole: &Value) -> Option<Option<Value>> {
    let (name, inner) = members.first().filter(|(name, _)| name.starts_with('$'))?;
    let member = |name: &str| whole.member(name);
    let as_type = |value_type: Type| read(text(inner)?, &value_type, Spelling::Cell);
    Some(match (name.as_str(), members.len()) {
        ("$oid", 1) => as_type(Type::ObjectId),
        ("$uuid", 1) => as_type(Type::Uuid),
        ("$numberInt" | "$numberLong", 1) => as_type(Type::WHOLE),
        ("$numberDecimal", 1) => text(inner).and_then(decimal),
        ("$numberDouble", 1) => text(inner)
            .and_then(|text| text.parse().ok())
            .map(Value::Float),
        ("$date", 1) => match from_json(inner.clone()) {
            Ok(Value::Text(text)) => {
                moment::parse_moment(&text).and_then(|moment| moment.wall_nanos())
            }
            Ok(Value::Number(millis)) if millis.is_integer() => millis
                .to_i64()
                .map(|millis| i128::from(millis) * moment::MILLISECOND),
            _ => None,
        }
        .map(Value::Instant),
        ("$binary", 1) => encoded(inner.member("base64"), inner.member("subType")),
        ("$binary" | "$type", 2) if member("$binary").is_some() => {
            encoded(member("$binary"), member("$type"))
        }
        ("$timestamp", 1) => {
            let part = |name: &str| {
                inner
                    .member(name)?
                    .decimal()
                    .filter(|number| number.is_integer())?
                    .to_u32()
            };
            part("t")
                .zip(part("i"))
                .map(|(seconds, step)| timestamp(seconds, step))
        }
        ("$regularExpression", 1) => inner
            .member("pattern")
            .and_then(text)
            .zip(inner.member("options").and_then(text))
            .map(|(pattern, options)| regex(pattern, options)),
        ("$code", 1) => text(inner).map(code),
        ("$code" | "$scope", 2)
            if let (Some(code), Some(scope)) =
                (member("$code").and_then(text), member("$scope")) =>
        {
            from_json(scope.clone())
                .ok()
                .map(|scope| code_with_scope(code, scope))
        }
        ("$symbol", 1) => text(inner).map(symbol),
        ("$minKey", 1) => Some(min_key()),
        ("$maxKey", 1) => Some(max_key()),
        ("$undefined", 1) => Some(undefined()),
        ("$dbPointer", 1) => inner
            .member("$ref")
            .and_then(text)
            .zip(
                inner
                    .member("$id")
                    .and_then(|id| from_json(id.clone()).ok()),
            )
            .map(|(name, id)| pointer(name, id)),
        _ => return None,
    })
}

fn text(value: &Value) -> Option<&str> {
    if let Value::Text(text) = value {
        Some(text)
    } else {
        None
    }
}

fn encoded(base64: Option<&Value>, subtype: Option<&Value>) -> Option<Value> {
    Some(binary(
        &BASE64_STANDARD.decode(text(base64?)?).ok()?,
        u8::from_str_radix(text(subtype?)?, 16).ok()?,
    ))
}

/// A Decimal128's text.
pub fn decimal(text: &str) -> Option<Value> {
    match text {
        "NaN" | "-NaN" | "sNaN" | "-sNaN" => Some(Value::Float(f64::NAN)),
        _ => read(text, &Type::Decimal(None), Spelling::Cell),
    }
}

fn whole_of(name: &str, value: Value) -> Value {
    Value::Object(vec![(name.to_owned(), value)])
}

/// A BSON type with no rule of its own is known by its canonical Extended JSON.
fn other(kind: &str, wrapper: Value) -> Value {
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
    whole_of(
        "$binary",
        object([
            ("base64", Value::text(BASE64_STANDARD.encode(bytes))),
            ("subType", Value::text(format!("{subtype:02x}"))),
        ]),
    )
}

/// Subtype 3 stays apart from UUIDs, since each driver wrote its bytes in an order of its own.
pub fn binary(bytes: &[u8], subtype: u8) -> Value {
    match (subtype, bytes.try_into()) {
        (0, _) => Value::Binary(bytes.to_vec()),
        (UUID_SUBTYPE, Ok(bytes)) => Value::Uuid(u128::from_be_bytes(bytes)),
        _ => other("binary", binary_wrapper(bytes, subtype)),
    }
}

pub fn timestamp(seconds: u32, step: u32) -> Value {
    other(
        "BSON timestamp",
        whole_of(
            "$timestamp",
            object([("t", Value::integer(seconds)), ("i", Value::integer(step))]),
        ),
    )
}

pub fn regex(pattern: &str, options: &str) -> Value {
    let mut options: Vec<char> = options.chars().collect();
    options.sort_unstable();
    other(
        "regex",
        whole_of(
            "$regularExpression",
            object([
                ("pattern", Value::text(pattern)),
                ("options", Value::Text(options.into_iter().collect())),
            ]),
        ),
    )
}

pub fn code(code: &str) -> Value {
    other("code", whole_of("$code", Value::text(code)))
}

pub fn code_with_scope(code: &str, scope: Value) -> Value {
    other(
        "code",
        object([("$code", Value::text(code)), ("$scope", scope)]),
    )
}

pub fn symbol(symbol: &str) -> Value {
    other("symbol", whole_of("$symbol", Value::text(symbol)))
}

pub fn pointer(collection: &str, id: Value) -> Value {
    other(
        "pointer",
        whole_of(
            "$dbPointer",
            object([("$ref", Value::text(collection)), ("$id", id)]),
        ),
    )
}

pub fn min_key() -> Value {
    other("MinKey", whole_of("$minKey", Value::integer(1)))
}

pub fn max_key() -> Value {
    other("MaxKey", whole_of("$maxKey", Value::integer(1)))
}

pub fn undefined() -> Value {
    other("undefined", whole_of("$undefined", Value::Boolean(true)))
}

/// Extended JSON that [`parse`] reads back as `value`, for the values that documents can hold.
pub fn spell(value: &Value) -> String {
    let wrapped = |name: &str, text: String| Some(json::spell(&whole_of(name, Value::Text(text))));
    json::spell_with(value, &|value| match value {
        Value::Float(_) | Value::Real(_) => wrapped("$numberDouble", value.to_string()),
        Value::Number(exact) if number::parse(&value.to_string()).is_none() => {
            wrapped("$numberDecimal", exact.to_string())
        }
        Value::ObjectId(_) => wrapped("$oid", value.to_string()),
        Value::Uuid(_) => wrapped("$uuid", value.to_string()),
        Value::Instant(_) => wrapped("$date", value.to_string()),
        Value::Binary(bytes) => Some(json::spell(&binary_wrapper(bytes, 0))),
        Value::Other { text, .. } => Some(text.clone()),
        _ => None,
    })
}
