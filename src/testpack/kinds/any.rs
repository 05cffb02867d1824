//! Kinds for a column of any type, and for references.

use super::Family::{Any, Reference};
use super::time::shifted;
use super::{Context, Kind, edges, error};
use crate::value::{Distance, Kind as ValueKind, Spelling, Value, read};

pub const KINDS: &[Kind] = &[
    error(
        Any,
        "null-to-default",
        "A NOT NULL column, or a language with no NULL, writes zero or false",
        null_to_default,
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
        null_to_placeholder,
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
        null_to_value,
    ),
    error(
        Any,
        "next-row-value",
        "A wrong join or a shifted sort gives a row its neighbour's value",
        next_row_value,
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
        distance_edges,
    ),
    edges(
        Any,
        "agreed-default",
        "NULL against the default that `null_is` names",
        agreed_default,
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
        reference_to_other_row,
    ),
    error(
        Reference,
        "reference-to-nothing",
        "An old id is copied without being mapped",
        reference_to_nothing,
    ),
];

fn null_to_default(value: &Value, context: &Context) -> Option<Value> {
    if value.is_null() {
        default(context)
    } else {
        None
    }
}

fn null_to_placeholder(value: &Value, context: &Context) -> Option<Value> {
    if value.is_null() {
        placeholder(context)
    } else {
        None
    }
}

fn null_to_value(value: &Value, context: &Context) -> Option<Value> {
    if !value.is_null() {
        return None;
    }
    context
        .other_rows
        .iter()
        .find(|other| !other.is_null())
        .cloned()
}

fn next_row_value(value: &Value, context: &Context) -> Option<Value> {
    context
        .other_rows
        .iter()
        .find(|other| *other != value && !other.is_null())
        .cloned()
}

fn distance_edges(value: &Value, context: &Context) -> Option<Vec<(Value, Value)>> {
    let mut pairs = Vec::new();
    for distance in context.leeway.within.iter().chain(context.tolerance) {
        for other in values_at_limit(value, distance, context).unwrap_or_default() {
            pairs.push((value.clone(), other));
        }
    }
    Some(pairs)
}

fn agreed_default(value: &Value, context: &Context) -> Option<Vec<(Value, Value)>> {
    if !value.is_null() {
        return None;
    }
    let default = context.leeway.null_is.clone()?;
    Some(vec![(Value::Null, default)])
}

fn reference_to_other_row(value: &Value, context: &Context) -> Option<Value> {
    let spelling = value.to_string();
    context
        .referable
        .iter()
        .find(|other| other.to_string() != spelling)
        .cloned()
}

/// An id of the same type as `value`, which no row is likely to have.
fn reference_to_nothing(value: &Value, context: &Context) -> Option<Value> {
    if context.referable.is_empty() {
        return None;
    }
    match value {
        Value::Number(_) => Some(Value::integer(32_749)),
        Value::ObjectId(_) => Some(Value::ObjectId([0xee; 12])),
        Value::Uuid(bits) => Some(Value::Uuid(!bits)),
        Value::Text(text) => {
            // Every character changes, and an id in hex stays hex.
            let changed = text.chars().map(|c| if c == 'e' { 'f' } else { 'e' });
            Some(Value::Text(changed.collect()))
        }
        _ => None,
    }
}

/// The zero or empty value of the column's type.
fn default(context: &Context) -> Option<Value> {
    let spellings = [
        "0",
        "00:00:00",
        "00000000-0000-0000-0000-000000000000",
        "\\x",
        "{}",
    ];
    first_that_fits(&spellings, context)
}

/// A value of the column's type that is often written to mean "no value".
fn placeholder(context: &Context) -> Option<Value> {
    if context.value_type.kind() == ValueKind::Text {
        first_that_fits(&["N/A"], context)
    } else {
        first_that_fits(&["-1", "9999-12-31"], context)
    }
}

/// The first of the `spellings` that the column's type can read and store.
fn first_that_fits(spellings: &[&str], context: &Context) -> Option<Value> {
    spellings.iter().find_map(|text| {
        let value = read(text, &context.value_type.opened(), Spelling::Cell)?;
        context.value_type.store(&value)
    })
}

/// The farthest values that `distance` allows on either side of `value`, and the nearest that it
/// does not.
fn values_at_limit(value: &Value, distance: &Distance, context: &Context) -> Option<Vec<Value>> {
    let mut values = Vec::new();
    if let Some(nanos) = distance.nanos() {
        let inside = nanos - nanos % context.tick;
        for offset in [inside, inside + context.tick] {
            values.push(shifted(value, offset)?);
            values.push(shifted(value, -offset)?);
        }
        return Some(values);
    }
    let number = value.decimal()?;
    let inside = distance
        .around(&number)?
        .with_scale(context.step.fractional_digit_count());
    for offset in [&inside + &context.step, inside] {
        values.push(Value::Number(&number + &offset));
        values.push(Value::Number(&number - offset));
    }
    Some(values)
}
