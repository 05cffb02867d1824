//! Kinds for a column of any type, and for references.

use super::Family::{Any, Reference};
use super::{Context, Kind, edges, error};
use crate::value::{Distance, Kind as ValueKind, Spelling, Value, read};

pub const KINDS: &[Kind] = &[
    error(
        Any,
        "null-to-default",
        "A NOT NULL column, or a language with no NULL, writes zero or false",
        |value, context| value.is_null().then(|| default(context))?,
    ),
    error(
        Any,
        "default-to-null",
        "A loader takes zero or false for \"no value\"",
        |value, context| (Some(value) == default(context).as_ref()).then_some(Value::Null),
    ),
    error(
        Any,
        "null-to-placeholder",
        "NULL is written as -1, N/A or the year 9999",
        |value, context| value.is_null().then(|| placeholder(context))?,
    ),
    error(
        Any,
        "placeholder-to-null",
        "A real -1, N/A or year 9999 is cleaned away",
        |value, context| (Some(value) == placeholder(context).as_ref()).then_some(Value::Null),
    ),
    error(
        Any,
        "value-to-null",
        "A failed cast or an unmapped column leaves NULL",
        |value, _| (!value.is_null()).then_some(Value::Null),
    ),
    error(
        Any,
        "null-to-value",
        "An update to NULL is not applied, so the old value stays",
        |value, context| {
            context
                .other_rows
                .iter()
                .find(|other| value.is_null() && !other.is_null())
                .cloned()
        },
    ),
    error(
        Any,
        "next-row-value",
        "A wrong join or a shifted sort gives a row its neighbour's value",
        |value, context| {
            context
                .other_rows
                .iter()
                .find(|other| *other != value && !other.is_null())
                .cloned()
        },
    ),
    error(
        Any,
        "next-column-value",
        "Columns are loaded by position, and one is out of place",
        |_, context| context.next_column.cloned(),
    ),
    edges(
        Any,
        "distance-edge",
        "Values exactly as far apart as `within` or `tolerance` allows, and one step further",
        |value, context| {
            let distances = context.leeway.within.iter().chain(context.tolerance);
            let others: Vec<Value> = distances
                .filter_map(|distance| around(value, distance, context))
                .flatten()
                .collect();
            Some(
                others
                    .into_iter()
                    .map(|other| (value.clone(), other))
                    .collect(),
            )
        },
    ),
    edges(
        Any,
        "agreed-default",
        "NULL against the default that `null_is` names",
        |value, context| {
            context
                .leeway
                .null_is
                .clone()
                .filter(|_| value.is_null())
                .map(|default| vec![(Value::Null, default)])
        },
    ),
    error(
        Reference,
        "reference-nulled",
        "A table loaded too early finds no row to refer to, and writes NULL",
        |value, context| (!value.is_null() && !context.referable.is_empty()).then_some(Value::Null),
    ),
    error(
        Reference,
        "reference-to-other-row",
        "An id map is out of date, so a reference finds the wrong row",
        |value, context| {
            context
                .referable
                .iter()
                .find(|other| other.to_string() != value.to_string())
                .cloned()
        },
    ),
    error(
        Reference,
        "reference-to-nothing",
        "An old id is copied without being mapped",
        |value, context| match value {
            _ if context.referable.is_empty() => None,
            Value::Number(_) => Some(Value::integer(32_749)),
            Value::ObjectId(_) => Some(Value::ObjectId([0xee; 12])),
            Value::Uuid(bits) => Some(Value::Uuid(!bits)),
            Value::Text(text) => Some(Value::Text(
                text.chars()
                    .map(|c| if c == 'e' { 'f' } else { 'e' })
                    .collect(),
            )),
            _ => None,
        },
    ),
];

fn spelled(text: &str, context: &Context) -> Option<Value> {
    context
        .value_type
        .store(&read(text, &context.value_type.opened(), Spelling::Cell)?)
}

fn default(context: &Context) -> Option<Value> {
    [
        "0",
        "00:00:00",
        "00000000-0000-0000-0000-000000000000",
        "\\x",
        "{}",
    ]
    .into_iter()
    .find_map(|text| spelled(text, context))
}

fn placeholder(context: &Context) -> Option<Value> {
    let texts = if context.value_type.kind() == ValueKind::Text {
        &["N/A"][..]
    } else {
        &["-1", "9999-12-31"]
    };
    texts.iter().find_map(|text| spelled(text, context))
}

/// The farthest values that `distance` allows on either side of `value`, and the nearest that it does not.
fn around(value: &Value, distance: &Distance, context: &Context) -> Option<Vec<Value>> {
    if let Some(nanos) = distance.nanos() {
        let inside = nanos - nanos % context.tick;
        return [inside, inside + context.tick]
            .into_iter()
            .flat_map(|far| [far, -far])
            .map(|far| super::time::shifted(value, far))
            .collect();
    }
    let number = value.decimal()?;
    let inside = distance
        .around(&number)?
        .with_scale(context.step.fractional_digit_count());
    Some(
        [&inside + &context.step, inside]
            .into_iter()
            .flat_map(|far| [&number + &far, &number - far])
            .map(Value::Number)
            .collect(),
    )
}
