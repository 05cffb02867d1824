//! Kinds for a column of any type, and for references.

use bigdecimal::{BigDecimal, Zero};

use super::Family::{self, Any};
use super::hypothesis::{Hypothesis, Neighbour, Pair, Reference, Strength, Term, shown};
use super::shift::shifted;
use super::{Context, Kind, edges, error};
use crate::value::{Distance, Kind as ValueKind, Spelling, Value, read};

pub const KINDS: &[Kind] = &[
    error(
        Any,
        "null-to-default",
        "A NOT NULL column, or a language with no NULL, writes zero or false",
        null_to_default,
    )
    .fitted(fit_null_to_default),
    error(
        Any,
        "default-to-null",
        "A loader takes zero or false for \"no value\"",
        |value, context| (Some(value) == default(context).as_ref()).then_some(Value::Null),
    )
    .fitted(fit_default_to_null),
    error(
        Any,
        "null-to-placeholder",
        "NULL is written as -1, N/A or the year 9999",
        null_to_placeholder,
    )
    .fitted(fit_null_to_placeholder),
    error(
        Any,
        "placeholder-to-null",
        "A real -1, N/A or year 9999 is cleaned away",
        |value, context| (Some(value) == placeholder(context).as_ref()).then_some(Value::Null),
    )
    .fitted(fit_placeholder_to_null),
    error(
        Any,
        "value-to-null",
        "A failed cast or an unmapped column leaves NULL",
        |value, _| (!value.is_null()).then_some(Value::Null),
    )
    .fitted(fit_value_to_null),
    error(
        Any,
        "null-to-value",
        "An update to NULL is not applied, so the old value stays",
        null_to_value,
    )
    .fitted(fit_null_to_value),
    error(
        Any,
        "next-row-value",
        "A wrong join or a shifted sort gives a row its neighbour's value",
        next_row_value,
    )
    .fitted(fit_next_row),
    error(
        Any,
        "next-column-value",
        "Columns are loaded by position, and one is out of place",
        |_, context| context.next_column.cloned(),
    )
    .fitted(fit_next_column),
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
        Family::Reference,
        "reference-nulled",
        "A table loaded too early finds no row to refer to, and writes NULL",
        |value, context| (!value.is_null() && !context.referable.is_empty()).then_some(Value::Null),
    )
    .fitted(fit_reference_nulled),
    error(
        Family::Reference,
        "reference-to-other-row",
        "An id map is out of date, so a reference finds the wrong row",
        reference_to_other_row,
    )
    .fitted(fit_reference_to_other_row),
    error(
        Family::Reference,
        "reference-to-nothing",
        "An old id is copied without being mapped",
        reference_to_nothing,
    )
    .fitted(fit_reference_to_nothing),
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

fn null_becomes(pair: &Pair) -> Hypothesis {
    let (summary, value) = (
        pair.saying("NULL became ", shown(pair.target), ""),
        pair.target.clone(),
    );
    Hypothesis::change(summary, move |source| {
        source.is_null().then(|| value.clone())
    })
    .allowed_by([Term::NullIs(pair.target.clone())])
}

fn becomes_null(pair: &Pair) -> Hypothesis {
    let (summary, value) = (
        pair.saying("", shown(pair.source), " became NULL"),
        pair.source.clone(),
    );
    Hypothesis::change(summary, move |source| {
        (*source == value).then_some(Value::Null)
    })
}

/// Whether a value is the zero of its type.
fn is_default(value: &Value) -> bool {
    match value {
        Value::Boolean(truth) => !truth,
        Value::Text(text) => text == "0",
        Value::Time(nanos) => *nanos == 0,
        Value::Interval {
            months,
            days,
            nanos,
        } => (*months, *days, *nanos) == (0, 0, 0),
        Value::Uuid(bits) => *bits == 0,
        Value::Binary(bytes) => bytes.is_empty(),
        Value::Json(inner) => is_default(inner),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        other => other.decimal().is_some_and(|number| number.is_zero()),
    }
}

/// Whether a value is one that is often written to mean "no value".
fn is_placeholder(value: &Value) -> bool {
    match value {
        Value::Text(text) => {
            ["N/A", "n/a", "-", "?", "unknown", "Unknown"].contains(&text.as_str())
        }
        Value::Date(_) | Value::Local(_) | Value::Instant(_) => {
            let text = value.to_string();
            ["0001-01-01", "1753-01-01", "1900-01-01", "9999-12-31"]
                .iter()
                .any(|day| text.starts_with(day))
        }
        other => other
            .decimal()
            .is_some_and(|number| [-1, -999, -9999].map(BigDecimal::from).contains(&number)),
    }
}

fn fit_null_to_default(pair: &Pair) -> Vec<Hypothesis> {
    if !pair.source.is_null() || !is_default(pair.target) {
        return Vec::new();
    }
    vec![null_becomes(pair)]
}

fn fit_default_to_null(pair: &Pair) -> Vec<Hypothesis> {
    // An empty array has a kind of its own.
    if !pair.target.is_null() || !is_default(pair.source) || pair.source.to_string() == "[]" {
        return Vec::new();
    }
    vec![becomes_null(pair)]
}

/// Any value that stands in for several NULLs is a placeholder.
fn fit_null_to_placeholder(pair: &Pair) -> Vec<Hypothesis> {
    if !pair.source.is_null() || pair.target.is_null() {
        return Vec::new();
    }
    let strength = if is_placeholder(pair.target) {
        Strength::Evident
    } else {
        Strength::Fitted
    };
    vec![null_becomes(pair).with_strength(strength)]
}

fn fit_placeholder_to_null(pair: &Pair) -> Vec<Hypothesis> {
    if !pair.target.is_null() || !is_placeholder(pair.source) {
        return Vec::new();
    }
    vec![becomes_null(pair)]
}

fn fit_value_to_null(pair: &Pair) -> Vec<Hypothesis> {
    let is_lost = |pair: &Pair| !pair.source.is_null() && pair.target.is_null();
    if !is_lost(pair) {
        return Vec::new();
    }
    vec![
        Hypothesis::relation("The value is lost: the target has NULL", is_lost)
            .with_strength(Strength::Broad),
    ]
}

fn fit_null_to_value(pair: &Pair) -> Vec<Hypothesis> {
    let is_kept = |pair: &Pair| pair.source.is_null() && !pair.target.is_null();
    if !is_kept(pair) {
        return Vec::new();
    }
    vec![
        Hypothesis::relation("The target has a value where the source has NULL", is_kept)
            .with_strength(Strength::LastResort),
    ]
}

fn fit_next_row(pair: &Pair) -> Vec<Hypothesis> {
    copied_neighbours(pair, |neighbour, _| match neighbour.rows_later {
        0 => None,
        ..0 => Some("The target has the value of the row before".to_owned()),
        _ => Some("The target has the value of the row after".to_owned()),
    })
}

fn fit_next_column(pair: &Pair) -> Vec<Hypothesis> {
    copied_neighbours(pair, |neighbour, name| {
        (neighbour.rows_later == 0)
            .then(|| format!("The target has the value of the column {name}"))
    })
}

/// A hypothesis for each neighbour that the target equals, and that `describe` has words for.
fn copied_neighbours(
    pair: &Pair,
    describe: fn(Neighbour, &str) -> Option<String>,
) -> Vec<Hypothesis> {
    // Flags and small numbers equal their neighbours by chance.
    const MIN_TELLING_BYTES: usize = 5;
    if pair.target.is_null() {
        return Vec::new();
    }
    let is_telling = pair.target.kind() != ValueKind::Boolean
        && pair.target.to_string().len() >= MIN_TELLING_BYTES;
    let mut hypotheses = Vec::new();
    for (neighbour, name) in pair.neighbours.candidates() {
        let is_copied = move |pair: &Pair| {
            pair.neighbours
                .cell(neighbour)
                .is_some_and(|cell| pair.target_is(&cell))
        };
        if let Some(summary) = describe(neighbour, name)
            && is_copied(pair)
        {
            let mut hypothesis = Hypothesis::relation(summary, is_copied);
            hypothesis.neighbour = Some(neighbour);
            hypothesis.strength = if is_telling && neighbour.rows_later == 0 {
                Strength::Plausible
            } else {
                Strength::Coincidental
            };
            hypotheses.push(hypothesis);
        }
    }
    hypotheses
}

fn fit_reference_nulled(_: &Pair) -> Vec<Hypothesis> {
    vec![Hypothesis::relation(
        "The reference is lost: the target has NULL",
        |pair| !pair.stored.source.is_null() && pair.stored.target.is_null(),
    )]
}

fn fit_reference_to_other_row(_: &Pair) -> Vec<Hypothesis> {
    vec![Hypothesis::relation(
        "The target refers to another row",
        |pair| {
            pair.reference == Some(Reference::FindsRow)
                && pair.stored.iter().all(|cell| !cell.is_null())
        },
    )]
}

fn fit_reference_to_nothing(_: &Pair) -> Vec<Hypothesis> {
    let is_unmapped = |pair: &Pair| {
        !pair.stored.target.is_null()
            && pair.stored.source.to_string() == pair.stored.target.to_string()
    };
    vec![
        Hypothesis::relation(
            "The target has the source's own id, which was not mapped",
            is_unmapped,
        ),
        Hypothesis::relation("The target refers to a row that does not exist", |pair| {
            pair.reference == Some(Reference::FindsNothing)
        }),
    ]
}
