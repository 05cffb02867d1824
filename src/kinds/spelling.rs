//! Recognising that the two sides only write one value in different ways.

use std::sync::Arc;

use super::formats::{self, FORMATTED_TYPES, Guess};
use super::hypothesis::{Hypothesis, Pair, Strength, Term};
use crate::base::{Side, Sides};
use crate::value::{Kind, Reading, Type, Value};

/// The types that text is tried as. The first that fits is named.
const TYPES: [&str; 8] = [
    "decimal",
    "boolean",
    "date",
    "timestamp",
    "time",
    "uuid",
    "ObjectId",
    "json",
];

/// `value`, read in the usual way. `None` for text that does not read so.
fn read(value: &Value, usual: &Reading) -> Option<Value> {
    match value {
        Value::Text(text) => usual.read(text),
        typed => Some(usual.read_cell(typed).unwrap_or_else(|| typed.clone())),
    }
}

/// Whether `value` could equal one of the type called `type_name`. It only saves time.
fn could_be_of_type(value: &Value, type_name: &str) -> bool {
    let Some(as_type) = Type::named(type_name) else {
        return false;
    };
    let wanted = as_type.kind();
    let is_number = |kind: Kind| Kind::NUMBERS.has(kind) || kind == Kind::Boolean;
    read(value, &Reading::new(as_type)).is_some_and(|read| {
        let kind = read.without_json().kind();
        kind == wanted
            || (is_number(kind) && is_number(wanted))
            || (Kind::MOMENTS.has(kind) && Kind::MOMENTS.has(wanted))
    })
}

/// Whether the pair would be the same, were `guess` declared as the format of `side`.
fn accounts_for(guess: &Guess, pair: &Pair, side: Side) -> bool {
    let compared = Sides {
        source: pair.source,
        target: pair.target,
    };
    let (Some(formatted), Some(other)) = (
        guess.read(pair.stored[side]),
        read(compared[side.other()], &guess.usual),
    ) else {
        return false;
    };
    match side {
        Side::Source => pair.rule.same(&formatted, &other),
        Side::Target => pair.rule.same(&other, &formatted),
    }
}

fn written_as(guess: Arc<Guess>, side: Side) -> Hypothesis {
    let summary = format!(
        "The {side} writes the same {} value as {}",
        guess.type_name, guess.format
    );
    let term = Term::ReadAs(guess.type_name, Some((side, guess.format.clone())));
    Hypothesis::relation(summary, move |pair| accounts_for(&guess, pair, side))
        .with_strength(Strength::Plausible)
        .allowed_by([term])
}

fn is_same_as_type(pair: &Pair, usual: &Reading) -> bool {
    let (Some(source), Some(target)) = (read(pair.source, usual), read(pair.target, usual)) else {
        return false;
    };
    // Text of a date equals a timestamp at midnight, but such a column is not one of dates.
    let are_dates = matches!((&source, &target), (Value::Date(_), Value::Date(_)));
    // A number with a space before it is JSON too.
    let is_nested = matches!(source.without_json(), Value::Array(_) | Value::Object(_));
    let suits = match usual.as_type {
        Type::Date => are_dates,
        Type::Json => is_nested,
        _ => true,
    };
    suits && pair.rule.same(&source, &target)
}

pub(super) fn fit(pair: &Pair) -> Vec<Hypothesis> {
    let mut hypotheses = Vec::new();
    if pair.source.is_null() || pair.target.is_null() {
        return hypotheses;
    }
    for type_name in TYPES {
        if let Some(usual) = Type::named(type_name).map(Reading::new)
            && is_same_as_type(pair, &usual)
        {
            let summary = format!("The sides write the same {type_name} value in different ways");
            let hypothesis =
                Hypothesis::relation(summary, move |pair| is_same_as_type(pair, &usual));
            hypotheses.push(hypothesis.allowed_by([Term::ReadAs(type_name, None)]));
        }
    }
    for side in Side::BOTH {
        let other = if side == Side::Source {
            pair.target
        } else {
            pair.source
        };
        let types = FORMATTED_TYPES
            .into_iter()
            .filter(|name| could_be_of_type(other, name));
        for guess in types.flat_map(|name| formats::guesses(pair.stored[side], name)) {
            if accounts_for(&guess, pair, side) {
                hypotheses.push(written_as(guess, side));
            }
        }
    }
    hypotheses.push(
        Hypothesis::relation("The value became text", |pair| {
            // No `type` makes a value that has no rule equal to any text.
            !matches!(pair.source, Value::Other { .. })
                && matches!(pair.target, Value::Text(text) if *text == pair.source.to_string())
        })
        .allowed_by([Term::ReadAs("text", None)]),
    );
    hypotheses
}
