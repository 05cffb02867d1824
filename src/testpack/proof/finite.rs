//! Proof by trying every value, for booleans, enums and the smallest integers.

use super::domain::{Domain, Values};
use super::flow::Argument;
use crate::base::{Side, Sides};
use crate::compare::{Setting, StagedTable};
use crate::engine::Samples;
use crate::plan::Field;
use crate::testpack::cells::{cell, planted_type};
use crate::value::{Rule, Type, Value};

/// Every value of one side is held against every value of the other.
const MAX_VALUES: usize = 300;

/// A value of a side, and what some SQL gives for it.
struct Tried {
    value: Value,
    result: Value,
}

fn every_value(field: &Field) -> Option<Vec<Value>> {
    let mut values: Vec<Value> = match planted_type(field) {
        Type::Boolean => vec![Value::Boolean(false), Value::Boolean(true)],
        Type::Enum(labels) if labels.len() <= MAX_VALUES => {
            labels.iter().map(Value::text).collect()
        }
        &Type::Integer { least, most } if most.saturating_sub(least) < MAX_VALUES as i128 => {
            (least..=most).map(Value::integer).collect()
        }
        _ => return None,
    };
    values.extend(field.column.nullable.then_some(Value::Null));
    Some(values)
}

fn try_all(table: &StagedTable, index: usize, side: Side, setting: &Setting) -> Option<Vec<Tried>> {
    let (column, expression) = (&table.plan.columns[index], &setting.expression);
    if expression.columns != [index] || column.lookups[side].is_some() {
        return None;
    }
    let field = column.fields[side].as_ref()?;
    let values = every_value(field)?;
    let stored: Vec<Value> = values
        .iter()
        .map(|value| Some(cell(field, false, value)?.1))
        .collect::<Option<_>>()?;
    let rows: Vec<Vec<&Value>> = stored.iter().map(|cell| vec![cell]).collect();
    let samples = Samples::new(&table.engine, &[(index, &field.layout)], &rows).ok()?;
    let results = samples.results(expression);
    // A missing result may also be one that could not be read, so nothing is proved without all of
    // them.
    values
        .into_iter()
        .zip(results)
        .map(|(value, result)| {
            Some(Tried {
                value,
                result: result?,
            })
        })
        .collect()
}

fn argument() -> Argument {
    Argument {
        reasons: ["it was tried on every value that the column can hold"].into(),
        ..Argument::default()
    }
}

pub fn prove_settings(table: &StagedTable, index: usize) -> Option<Argument> {
    let column = &table.plan.columns[index];
    if column.settings.tolerance.is_some() {
        return None;
    }
    let mut tried = Sides::<Option<Vec<Tried>>>::default();
    for side in Side::BOTH {
        if let Some(transform) = table.transform(index, side) {
            tried[side] = Some(try_all(table, index, side, transform)?);
        }
    }
    if let Some(convert) = table.convert(index) {
        let converted = try_all(table, index, Side::Source, convert)?;
        for (own, converted) in tried.source.as_mut()?.iter_mut().zip(converted) {
            own.value = converted.result;
        }
    }
    // A side with no transform passes just where it holds the other side's result.
    for side in Side::BOTH {
        if table.transform(index, side).is_none() {
            let result = Values::of_type(Some(
                &table
                    .transform(index, side.other())?
                    .expression
                    .result
                    .value_type,
            ));
            if column.lookups[side].is_some()
                || !Domain::of_field(column.fields[side].as_ref()?)
                    .values
                    .is_like(&result)
            {
                return None;
            }
            let mirrored = |other: &Tried| Tried {
                value: other.result.clone(),
                result: other.result.clone(),
            };
            tried[side] = Some(tried[side.other()].as_ref()?.iter().map(mirrored).collect());
        }
    }
    let (Sides { source, target }, agreed, exact) =
        (tried.both()?, table.agreed_rule(index), Rule::default());
    for Tried { value, result } in &source {
        if target
            .iter()
            .any(|other| exact.same(result, &other.result) && !agreed.same(value, &other.value))
        {
            return None;
        }
    }
    Some(argument())
}

pub fn prove_convert(table: &StagedTable, index: usize) -> Option<Argument> {
    let (tried, exact) = (
        try_all(table, index, Side::Source, table.convert(index)?)?,
        Rule::default(),
    );
    for (place, Tried { value, result }) in tried.iter().enumerate() {
        let repeats = tried[..place]
            .iter()
            .any(|earlier| exact.same(&earlier.result, result));
        if repeats || result.is_null() && !value.is_null() {
            return None;
        }
    }
    Some(argument())
}
