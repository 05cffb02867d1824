//! Kinds for booleans, bytes, UUIDs, JSON, arrays and the cells of documents.

use super::Family::{Array, Binary, Boolean, Document, Json, Uuid};
use super::numbers::through_double;
use super::{Kind, error, variant};
use crate::value::Value;

pub const KINDS: &[Kind] = &[
    error(
        Boolean,
        "boolean-flipped",
        "The text \"false\" is truthy, or a flag's sense is reversed",
        |value, _| match value {
            Value::Boolean(truth) => Some(Value::Boolean(!truth)),
            _ => None,
        },
    ),
    error(
        Binary,
        "bytes-as-hex",
        "Bytes are exported as hex and loaded as that text",
        |value, _| change_bytes(value, |bytes| hex::encode(bytes).into_bytes()),
    ),
    error(
        Binary,
        "bytes-through-text",
        "Bytes are decoded as UTF-8",
        |value, _| {
            change_bytes(value, |bytes| {
                String::from_utf8_lossy(bytes).into_owned().into_bytes()
            })
        },
    ),
    error(
        Binary,
        "bytes-cut-at-zero",
        "A C string ends at the first zero byte",
        |value, _| change_bytes(value, before_first_zero),
    ),
    error(
        Uuid,
        "uuid-byte-order",
        "SQL Server and .NET store a UUID's first three groups reversed",
        |value, _| match value {
            Value::Uuid(bits) => Some(Value::Uuid(u128::from_be_bytes(
                uuid::Uuid::from_u128(*bits).to_bytes_le(),
            ))),
            _ => None,
        },
    ),
    error(
        Uuid,
        "id-regenerated",
        "A default makes a new identifier instead of keeping the old",
        |value, _| flip_last_bit(value),
    ),
    error(
        Json,
        "json-long-number",
        "A JSON parser reads every number as a double",
        |value, _| change_parts(value, &through_double),
    ),
    error(
        Json,
        "json-null-for-null",
        "NULL is serialised, and stored as JSON's null",
        |value, _| value.is_null().then(|| Value::Json(Box::new(Value::Null))),
    ),
    error(
        Json,
        "json-null-member-dropped",
        "A serialiser leaves out members that are null",
        |value, _| {
            change_members(value, |members| {
                members.retain(|(_, member)| !member.is_null())
            })
        },
    ),
    error(
        Json,
        "json-string-for-number",
        "Numbers are quoted to keep their digits",
        |value, _| {
            change_parts(value, &|part| {
                part.decimal().map(|_| Value::text(part.to_string()))
            })
        },
    ),
    variant(
        Json,
        "member-order",
        "Members come back in another order",
        |value, _| change_members(value, |members| members.reverse()),
    ),
    error(
        Array,
        "element-dropped",
        "A child row fails to load",
        |value, _| change_elements(value, |items| _ = items.pop()),
    ),
    error(
        Array,
        "element-repeated",
        "A rerun appends an element again",
        |value, _| change_elements(value, |items| items.extend(items.first().cloned())),
    ),
    error(
        Array,
        "elements-reordered",
        "Elements are gathered with no ORDER BY",
        |value, _| change_elements(value, |items| items.reverse()),
    ),
    error(
        Array,
        "repeats-removed",
        "An array passes through a set",
        |value, _| change_elements(value, Vec::dedup),
    ),
    error(
        Array,
        "empty-array-to-null",
        "An aggregate over no rows gives NULL",
        |value, _| (value.to_string() == "[]").then_some(Value::Null),
    ),
    error(
        Document,
        "null-to-absent",
        "A writer omits null fields",
        |value, context| (context.documents && *value == Value::Null).then_some(Value::Absent),
    ),
    error(
        Document,
        "absent-to-null",
        "A fixed schema writes null for fields that were not there",
        |value, context| (context.documents && *value == Value::Absent).then_some(Value::Null),
    ),
    error(
        Document,
        "type-to-string",
        "A number, date or ObjectId passes through plain JSON or CSV",
        |value, context| {
            (context.documents && !value.is_null()).then(|| Value::Text(value.to_string()))
        },
    ),
    error(
        Document,
        "boolean-to-number",
        "A boolean passes through a table that has none",
        |value, context| match value {
            Value::Boolean(truth) if context.documents => Some(Value::integer(u8::from(*truth))),
            _ => None,
        },
    ),
    error(
        Document,
        "value-wrapped-in-array",
        "One child is embedded as an array of one",
        |value, context| {
            (context.documents && !value.is_null()).then(|| Value::Array(vec![value.clone()]))
        },
    ),
];

fn before_first_zero(bytes: &[u8]) -> Vec<u8> {
    bytes
        .iter()
        .copied()
        .take_while(|byte| *byte != 0)
        .collect()
}

/// The UUID or ObjectId that differs from `value` in its last bit alone.
fn flip_last_bit(value: &Value) -> Option<Value> {
    match *value {
        Value::Uuid(bits) => Some(Value::Uuid(bits ^ 1)),
        Value::ObjectId(mut bytes) => {
            bytes[11] ^= 1;
            Some(Value::ObjectId(bytes))
        }
        _ => None,
    }
}

fn change_bytes(value: &Value, change: impl FnOnce(&[u8]) -> Vec<u8>) -> Option<Value> {
    if let Value::Binary(bytes) = value {
        Some(Value::Binary(change(bytes)))
    } else {
        None
    }
}

/// Changes the elements of an array, which may be JSON. `None` for any other value.
fn change_elements(value: &Value, change: impl FnOnce(&mut Vec<Value>)) -> Option<Value> {
    match value {
        Value::Json(inner) => {
            change_elements(inner, change).map(|inner| Value::Json(Box::new(inner)))
        }
        Value::Array(items) => {
            let mut items = items.clone();
            change(&mut items);
            Some(Value::Array(items))
        }
        _ => None,
    }
}

/// Changes the members of an object, which may be JSON. `None` for any other value.
fn change_members(value: &Value, change: impl FnOnce(&mut Vec<(String, Value)>)) -> Option<Value> {
    match value {
        Value::Json(inner) => {
            change_members(inner, change).map(|inner| Value::Json(Box::new(inner)))
        }
        Value::Object(members) => {
            let mut members = members.clone();
            change(&mut members);
            Some(Value::Object(members))
        }
        _ => None,
    }
}

/// Makes `change` to every part of a JSON value that takes it, at any depth. `None` for a value
/// that has no parts.
fn change_parts(value: &Value, change: &dyn Fn(&Value) -> Option<Value>) -> Option<Value> {
    let changed = |part: &Value| {
        change(part)
            .or_else(|| change_parts(part, change))
            .unwrap_or_else(|| part.clone())
    };
    match value {
        Value::Json(inner) => Some(Value::Json(Box::new(changed(inner)))),
        Value::Array(items) => Some(Value::Array(items.iter().map(changed).collect())),
        Value::Object(members) => Some(Value::Object(
            members
                .iter()
                .map(|(name, member)| (name.clone(), changed(member)))
                .collect(),
        )),
        _ => None,
    }
}
