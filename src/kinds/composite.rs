//! Kinds for booleans, bytes, UUIDs, JSON, arrays and the cells of documents.

use std::collections::BTreeMap;

use bigdecimal::Zero;

use super::Family::{Array, Binary, Boolean, Document, Json, Uuid};
use super::hypothesis::{Hypothesis, Pair, Strength, Term};
use super::numbers::through_double;
use super::{Kind, error, spelling, variant};
use crate::base::{Side, Sides};
use crate::value::{Value, json};

pub const KINDS: &[Kind] = &[
    error(
        Boolean,
        "boolean-flipped",
        "The text \"false\" is truthy, or a flag's sense is reversed",
        |value, _| match value {
            Value::Boolean(truth) => Some(Value::Boolean(!truth)),
            _ => None,
        },
    )
    .fitted(fit_flipped),
    error(
        Binary,
        "bytes-as-hex",
        "Bytes are exported as hex and loaded as that text",
        |value, _| change_bytes(value, |bytes| hex::encode(bytes).into_bytes()),
    )
    .fitted(fit_hex),
    error(
        Binary,
        "bytes-through-text",
        "Bytes are decoded as UTF-8",
        |value, _| {
            change_bytes(value, |bytes| {
                String::from_utf8_lossy(bytes).into_owned().into_bytes()
            })
        },
    )
    .shows("The bytes were decoded as UTF-8"),
    error(
        Binary,
        "bytes-cut-at-zero",
        "A C string ends at the first zero byte",
        |value, _| change_bytes(value, before_first_zero),
    )
    .shows("The bytes are cut at the first zero"),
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
    )
    .shows("The UUID's first three groups are reversed"),
    error(
        Uuid,
        "id-regenerated",
        "A default makes a new identifier instead of keeping the old",
        |value, _| flip_last_bit(value),
    )
    .fitted(fit_regenerated),
    error(
        Json,
        "json-long-number",
        "A JSON parser reads every number as a double",
        |value, _| change_parts(value, &through_double),
    )
    .shows("Numbers in the JSON passed through a 64-bit float"),
    error(
        Json,
        "json-null-for-null",
        "NULL is serialised, and stored as JSON's null",
        |value, _| value.is_null().then(|| Value::Json(Box::new(Value::Null))),
    )
    .shows("NULL became JSON's null"),
    error(
        Json,
        "json-null-member-dropped",
        "A serialiser leaves out members that are null",
        |value, _| {
            change_members(value, |members| {
                members.retain(|(_, member)| !member.is_null())
            })
        },
    )
    .fitted(fit_null_members),
    error(
        Json,
        "json-string-for-number",
        "Numbers are quoted to keep their digits",
        |value, _| {
            change_parts(value, &|part| {
                part.decimal().map(|_| Value::text(part.to_string()))
            })
        },
    )
    .shows("Numbers in the JSON became strings"),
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
    )
    .fitted(fit_element_dropped),
    error(
        Array,
        "element-repeated",
        "A rerun appends an element again",
        |value, _| change_elements(value, |items| items.extend(items.first().cloned())),
    )
    .fitted(fit_element_repeated),
    error(
        Array,
        "elements-reordered",
        "Elements are gathered with no ORDER BY",
        |value, _| change_elements(value, |items| items.reverse()),
    )
    .fitted(fit_reordered),
    error(
        Array,
        "repeats-removed",
        "An array passes through a set",
        |value, _| change_elements(value, Vec::dedup),
    )
    .fitted(fit_repeats_removed),
    error(
        Array,
        "empty-array-to-null",
        "An aggregate over no rows gives NULL",
        |value, _| (value.to_string() == "[]").then_some(Value::Null),
    )
    .fitted(fit_empty_array),
    error(
        Document,
        "null-to-absent",
        "A writer omits null fields",
        |value, context| (context.documents && *value == Value::Null).then_some(Value::Absent),
    )
    .shows("A null field is left out"),
    error(
        Document,
        "absent-to-null",
        "A fixed schema writes null for fields that were not there",
        |value, context| (context.documents && *value == Value::Absent).then_some(Value::Null),
    )
    .shows("A field that was absent is null"),
    error(
        Document,
        "type-to-string",
        "A number, date or ObjectId passes through plain JSON or CSV",
        |value, context| {
            (context.documents && !value.is_null()).then(|| Value::Text(value.to_string()))
        },
    )
    .fitted(spelling::fit),
    error(
        Document,
        "boolean-to-number",
        "A boolean passes through a table that has none",
        |value, context| match value {
            Value::Boolean(truth) if context.documents => Some(Value::integer(u8::from(*truth))),
            _ => None,
        },
    )
    .shows("A boolean became a number"),
    error(
        Document,
        "value-wrapped-in-array",
        "One child is embedded as an array of one",
        |value, context| {
            (context.documents && !value.is_null()).then(|| Value::Array(vec![value.clone()]))
        },
    )
    .shows("The value is wrapped in an array"),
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

fn fit_flipped(_: &Pair) -> Vec<Hypothesis> {
    // MySQL and SQLite hold a boolean as a number, which the rule takes for one.
    let flip = |value: &Value| match value {
        Value::Boolean(truth) => Some(Value::Boolean(!truth)),
        number => number
            .decimal()
            .map(|number| Value::Boolean(number.is_zero())),
    };
    vec![
        Hypothesis::change("True and false are swapped", flip)
            .allowed_by([Term::Convert("NOT {}".to_owned())]),
    ]
}

fn fit_hex(_: &Pair) -> Vec<Hypothesis> {
    vec![Hypothesis::relation(
        "The target holds the bytes' hex digits",
        |pair| {
            let digits = match pair.target {
                Value::Binary(bytes) => bytes.as_slice(),
                Value::Text(text) => text.as_bytes(),
                _ => return false,
            };
            let digits = digits
                .strip_prefix(b"\\x")
                .or(digits.strip_prefix(b"0x"))
                .unwrap_or(digits);
            hex::decode(digits).is_ok_and(|bytes| *pair.source == Value::Binary(bytes))
        },
    )]
}

fn fit_regenerated(_: &Pair) -> Vec<Hypothesis> {
    let is_another = |pair: &Pair| {
        matches!(
            (pair.source, pair.target),
            (Value::Uuid(_), Value::Uuid(_)) | (Value::ObjectId(_), Value::ObjectId(_))
        )
    };
    vec![
        Hypothesis::relation("The target has another identifier", is_another)
            .with_strength(Strength::LastResort),
    ]
}

fn fit_null_members(_: &Pair) -> Vec<Hypothesis> {
    vec![Hypothesis::change(
        "Members that are null are left out",
        |value| Some(without_null_members(value)),
    )]
}

fn without_null_members(value: &Value) -> Value {
    match value {
        Value::Json(inner) => Value::Json(Box::new(without_null_members(inner))),
        Value::Array(items) => Value::Array(items.iter().map(without_null_members).collect()),
        Value::Object(members) => {
            let filled = members.iter().filter(|(_, member)| !member.is_null());
            Value::Object(
                filled
                    .map(|(name, member)| (name.clone(), without_null_members(member)))
                    .collect(),
            )
        }
        other => other.clone(),
    }
}

/// How often each element occurs in the source's array and in the target's.
type Occurrences = BTreeMap<String, Sides<usize>>;

/// Both values are arrays, and `holds` is true of their elements.
fn of_elements(summary: &str, holds: fn(&Occurrences) -> bool) -> Hypothesis {
    Hypothesis::relation(summary, move |pair| {
        let (Value::Array(source), Value::Array(target)) =
            (pair.source.without_json(), pair.target.without_json())
        else {
            return false;
        };
        let mut occurrences = Occurrences::new();
        for (side, items) in [(Side::Source, source), (Side::Target, target)] {
            for item in items {
                occurrences.entry(json::spell(item)).or_default()[side] += 1;
            }
        }
        holds(&occurrences)
    })
}

fn is_unchanged(occurrences: &Occurrences) -> bool {
    occurrences
        .values()
        .all(|times| times.source == times.target)
}

fn fit_element_dropped(_: &Pair) -> Vec<Hypothesis> {
    vec![of_elements("The array lacks some of its elements", |all| {
        !is_unchanged(all) && all.values().all(|times| times.target <= times.source)
    })]
}

fn fit_element_repeated(_: &Pair) -> Vec<Hypothesis> {
    vec![of_elements(
        "The array repeats some of its elements",
        |all| {
            !is_unchanged(all)
                && all
                    .values()
                    .all(|times| times.source > 0 && times.target >= times.source)
        },
    )]
}

fn fit_reordered(_: &Pair) -> Vec<Hypothesis> {
    vec![
        of_elements("The array's elements are in another order", is_unchanged)
            .allowed_by([Term::Unordered]),
    ]
}

fn fit_repeats_removed(_: &Pair) -> Vec<Hypothesis> {
    vec![of_elements(
        "The array's repeated elements are removed",
        |all| {
            !is_unchanged(all)
                && all
                    .values()
                    .all(|times| times.source > 0 && (1..=times.source).contains(&times.target))
        },
    )]
}

fn fit_empty_array(_: &Pair) -> Vec<Hypothesis> {
    let is_empty =
        |value: &Value| matches!(value.without_json(), Value::Array(items) if items.is_empty());
    vec![
        Hypothesis::change("An empty array became NULL", move |value| {
            is_empty(value).then_some(Value::Null)
        })
        .allowed_by([Term::NullIsEmpty]),
    ]
}
