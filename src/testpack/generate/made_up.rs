//! Makes up a template for a table that is empty, or in which no row matches.

use std::collections::BTreeSet;

use super::column_rules::mapped;
use super::oracle::Oracle;
use super::seeds::hard;
use super::template::{Template, spelled_key};
use crate::base::{Result, Side, Sides};
use crate::compare::{Mode, StagedTable, identifying};
use crate::plan::TablePlan;
use crate::testpack::cells::{cell, keeps_absent, planted_type};
use crate::testpack::overlay::{self, Overlay, Row};
use crate::testpack::queries::{self, Evaluated};
use crate::value::Value;

/// How many values a made-up row tries in each column.
const ATTEMPTS: usize = 12;
/// How many of those come from each side's type. This leaves room for a real value and NULL.
const HARD_VALUES_PER_SIDE: usize = ATTEMPTS / 2 - 1;

/// Makes up a matching pair of rows under a new key, or gives `None` if no attempt matches.
///
/// Each column starts with its first candidate, and moves to the next whenever it is at fault.
pub fn template(table: &StagedTable, random: &mut fastrand::Rng) -> Result<Option<Template>> {
    let plan = &table.plan;
    let sample = queries::sample(table, Side::Source, 0, 1, None)?;
    let fetched = table.rows.source.fetch(&table.engine, sample)?;
    let real_row = fetched.into_values().next();
    let mut candidates = Vec::new();
    for (index, column) in plan.columns.iter().enumerate() {
        let real_value = match (&column.fields.source, &real_row) {
            (Some(field), Some(row)) => {
                Some(field.layout.interpret(&row[field.index]).into_owned())
            }
            _ => None,
        };
        candidates.push(column_candidates(plan, index, real_value, random));
    }

    let mut choices = vec![0; plan.columns.len()];
    for _ in 0..ATTEMPTS {
        let mut rows = Sides::new(|side| chosen_row(plan, side, &candidates, &choices));
        apply_converts(table, &mut rows)?;
        let at_fault = columns_at_fault(table, &rows)?;
        if at_fault.is_empty() {
            // A column that has run out of candidates holds NULL, which a pack may not insert.
            if Side::BOTH
                .into_iter()
                .any(|side| has_forbidden_null(plan, side, &rows[side]))
            {
                return Ok(None);
            }
            let keys = Sides::new(|side| spelled_key(table, side, &rows[side]));
            return Ok(Some(Template {
                rows: rows.map(|row| row.cells().cloned().collect()),
                numbers: None,
                keys,
                related: Sides::default(),
            }));
        }
        for index in at_fault {
            choices[index] += 1;
        }
    }
    Ok(None)
}

/// Whether a column that names the row is NULL, although `side` allows no NULL in it.
fn has_forbidden_null(plan: &TablePlan, side: Side, row: &Row) -> bool {
    let key = identifying(plan, Mode::Agreement);
    let mut fields = key
        .iter()
        .filter_map(|&index| plan.columns[index].fields[side].as_ref());
    fields.any(|field| !field.column.nullable && row.cell(field.index).is_null())
}

/// The stored cells to try in the column `index`, in order. A column outside the key tries
/// `real_value` and NULL before the hard values.
fn column_candidates(
    plan: &TablePlan,
    index: usize,
    real_value: Option<Value>,
    random: &mut fastrand::Rng,
) -> Vec<Sides<Value>> {
    let column = &plan.columns[index];
    let mut values = Vec::new();
    if !plan.key.contains(&index) {
        values.extend(real_value);
        values.push(Value::Null);
    }
    for field in column.fields.iter().flatten() {
        let hard_values = hard(planted_type(field), random);
        values.extend(hard_values.into_iter().take(HARD_VALUES_PER_SIDE));
    }

    let mut candidates = Vec::new();
    for value in &values {
        let cells = Sides {
            source: stored(plan, index, Side::Source, value),
            target: stored(plan, index, Side::Target, mapped(column, value)),
        };
        candidates.extend(cells.both());
    }
    candidates
}

/// `value` as `side` stores it in the column `index`, or `None` if it cannot.
///
/// A side that lacks the column rules out no value. It gets a NULL, which goes into no row.
fn stored(plan: &TablePlan, index: usize, side: Side, value: &Value) -> Option<Value> {
    let column = &plan.columns[index];
    let Some(field) = column.fields[side]
        .as_ref()
        .filter(|_| column.is_stored_on(side))
    else {
        return Some(Value::Null);
    };
    cell(field, keeps_absent(plan, side), value).map(|(_, stored)| stored)
}

/// The row of `side` with each column's chosen candidate, or NULL where it has run out of them.
fn chosen_row(
    plan: &TablePlan,
    side: Side,
    candidates: &[Vec<Sides<Value>>],
    choices: &[usize],
) -> Row {
    let mut cells: Vec<Value> = Vec::new();
    for (index, column) in plan.columns.iter().enumerate() {
        if column.fields[side].is_some() {
            let candidate = candidates[index].get(choices[index]);
            cells.push(candidate.map_or(Value::Null, |pair| pair[side].clone()));
        }
    }
    Row::new(cells)
}

/// Gives the target what each `convert` makes of the source.
fn apply_converts(table: &StagedTable, rows: &mut Sides<Row>) -> Result<()> {
    let staged = overlay::stage(table, Side::Source, [(0, &rows.source)])?;
    for (index, column) in table.plan.columns.iter().enumerate() {
        let (Some(convert), Some(field)) = (table.convert(index), &column.fields.target) else {
            continue;
        };
        let result = queries::evaluate(table, &staged, Side::Source, convert)?.pop();
        if let Some(Evaluated::Value(value)) = result
            && let Some(converted) = stored(&table.plan, index, Side::Target, &value)
        {
            rows.target.changes.push((field.index, converted));
        }
    }
    Ok(())
}

/// The columns that keep `rows` from matching, under the agreement or under the settings.
///
/// The columns that pair rows take the blame for a finding about a whole row, for meeting a real row,
/// and for a setting that fails.
fn columns_at_fault(table: &StagedTable, rows: &Sides<Row>) -> Result<BTreeSet<usize>> {
    let mut at_fault = BTreeSet::new();
    let case = rows.clone().map(|row| vec![row]);
    let findings = Oracle::new(table, std::slice::from_ref(&case))?.findings(0);
    for expected in findings {
        if let Some(index) = expected.column {
            at_fault.insert(index);
        } else {
            at_fault.extend(queries::pairing_columns(table));
        }
    }

    let overlays = case.map(|added| Overlay {
        added,
        ..Overlay::default()
    });
    let observed = overlay::observe(table, &[overlays], Mode::Settings)?.remove(0);
    at_fault.extend(observed.after.iter().filter_map(|found| found.column));
    if observed.related.iter().any(|rows| !rows.is_empty())
        || observed.after.iter().any(|found| found.column.is_none())
        || observed.failed.is_some()
    {
        at_fault.extend(queries::pairing_columns(table));
    }
    Ok(at_fault)
}
