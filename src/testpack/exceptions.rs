//! Errors that are planted in the very rows that exceptions accept. None may be accepted too.

use std::ops::ControlFlow;

use super::cells::{cell, keeps_absent, planted_type};
use super::generate::{case_prefix, hard_values};
use super::overlay::{self, Row, alike};
use super::{CaseResult, Outcome};
use crate::base::{Result, Side, Sides};
use crate::compare::{
    CaseColumns, Diff, Finding, FindingKind, Mode, RawFinding, StagedTable, is_compared,
};

const KIND: &str = "exception-changed";

/// How many accepted findings of a table get cases. All exceptions are matched in one way.
const MAX_ACCEPTED: usize = 8;

/// The rows of an accepted finding, perhaps with one cell changed.
struct Planting {
    /// The position among the plantings of the same rows as they are.
    unchanged: usize,
    /// The side and the column of the changed cell.
    change: Option<(Side, usize)>,
    rows: Sides<Vec<Row>>,
}

/// Changes a cell in some accepted findings, on each side, and sees whether they are findings again.
pub fn cases(table: &StagedTable) -> Result<Vec<CaseResult>> {
    if table.plan.exceptions.is_none() || table.engine.cluster().is_some() {
        return Ok(Vec::new());
    }
    let plantings = plant(table, &first_accepted(table)?)?;
    let seen = observe(table, &plantings)?;
    let mut results = Vec::new();
    for (number, planting) in plantings.iter().enumerate() {
        let Some((side, column)) = planting.change else {
            continue;
        };
        // Only what the change itself brings about says anything of the exception.
        let before = &seen[planting.unchanged];
        let mut new = seen[number].clone();
        new.retain(|after| before.iter().all(|before| before.finding != after.finding));
        if new.is_empty() || !before.iter().any(|seen| seen.is_accepted) {
            continue;
        }
        let findings = |is_accepted: bool| -> Vec<Finding> {
            let chosen = new.iter().filter(|seen| seen.is_accepted == is_accepted);
            chosen.map(|seen| seen.finding.clone()).collect()
        };
        let (observed, missed) = (findings(false), findings(true));
        let outcome = if missed.is_empty() {
            Outcome::Caught
        } else {
            Outcome::Missed
        };
        let prefix = case_prefix(table, Some(column));
        let name = format!("{prefix}/{KIND}/{side}/{}", results.len() + 1);
        results.push(CaseResult {
            column: Some(table.plan.columns[column].name.clone()),
            kind: Some(KIND.to_owned()),
            expected: [&observed[..], &missed].concat(),
            observed,
            missed,
            ..CaseResult::new(name, &table.plan.name, outcome)
        });
    }
    Ok(results)
}

fn first_accepted(table: &StagedTable) -> Result<Vec<RawFinding>> {
    let diff = Diff::of_table(table, Mode::Agreement)?;
    let mut accepted = Vec::new();
    diff.for_each_whole(|finding| {
        if diff.has_exception_for(&finding) {
            accepted.push(finding);
        }
        Ok(if accepted.len() < MAX_ACCEPTED {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    })?;
    Ok(accepted)
}

fn plant(table: &StagedTable, accepted: &[RawFinding]) -> Result<Vec<Planting>> {
    let numbers = Sides::new(|side| accepted.iter().filter_map(|own| own.rows[side]).collect());
    let real = overlay::fetch(table, numbers)?;
    let mut plantings = Vec::new();
    for finding in accepted {
        let rows = Sides::new(|side| {
            let cells = finding.rows[side].and_then(|number| real[side].get(&number));
            Vec::from_iter(cells.map(|cells| Row::new(cells.clone())))
        });
        let unchanged = plantings.len();
        plantings.push(Planting {
            unchanged,
            change: None,
            rows: rows.clone(),
        });
        let Some(column) = column_to_change(table, finding) else {
            continue;
        };
        for side in Side::BOTH {
            if let Some(changed) = rows[side]
                .first()
                .and_then(|row| changed(table, side, column, row))
            {
                let mut rows = rows.clone();
                rows[side] = vec![changed];
                plantings.push(Planting {
                    unchanged,
                    change: Some((side, column)),
                    rows,
                });
            }
        }
    }
    Ok(plantings)
}

/// The finding's own column, or for a whole row its last compared one, which is seldom in the key.
fn column_to_change(table: &StagedTable, finding: &RawFinding) -> Option<usize> {
    if finding.kind == FindingKind::Value {
        return finding.column;
    }
    let mut columns = table.plan.columns.iter();
    columns.rposition(|column| is_compared(column, Mode::Agreement))
}

/// `row` with another value in `column`, if that can hold one.
fn changed(table: &StagedTable, side: Side, column: usize, row: &Row) -> Option<Row> {
    let column = &table.plan.columns[column];
    let field = column.fields[side]
        .as_ref()
        .filter(|_| column.is_stored_on(side))?;
    for value in hard_values(planted_type(field)) {
        if let Some((_, stored)) = cell(field, keeps_absent(&table.plan, side), &value)
            && !alike(&stored, row.cell(field.index))
        {
            let mut changed = row.clone();
            changed.changes.push((field.index, stored));
            return Some(changed);
        }
    }
    None
}

#[derive(Clone)]
struct Seen {
    finding: Finding,
    is_accepted: bool,
}

/// The findings of each planting.
fn observe(table: &StagedTable, plantings: &[Planting]) -> Result<Vec<Vec<Seen>>> {
    let staged = Sides::try_new(|side| {
        let rows = plantings.iter().enumerate().flat_map(|(case, planting)| {
            planting.rows[side]
                .iter()
                .map(move |row| (case, row.cells()))
        });
        table.cases(side, CaseColumns::All, rows)
    })?;
    let diff = Diff::of_cases(table, staged.each_ref(), Mode::Agreement)?;
    let mut seen = vec![Vec::new(); plantings.len()];
    diff.for_each_whole(|found| {
        seen[found.case].push(Seen {
            finding: found.finding(&table.plan, &diff.key),
            is_accepted: diff.has_exception_for(&found),
        });
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(seen)
}
