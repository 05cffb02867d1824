//! Runs drafts through the comparison, and judges what it finds against what the oracle expects.

use std::collections::HashMap;

use super::draft::Draft;
use super::oracle::Oracle;
use crate::base::{REDACTED, Result, Side, Sides};
use crate::compare::{Mode, StagedTable};
use crate::kinds::{COLLIDES, FILTERED};
use crate::plan::ColumnPlan;
use crate::testpack::judge::Judgement;
use crate::testpack::overlay::{self, Row};
use crate::testpack::proof::Topic;
use crate::testpack::{Case, CaseResult, Outcome};

/// A case that was run.
pub struct Trial {
    /// `None` for a real error, which needs no edit.
    pub case: Option<Case>,
    /// The settings that the case is known to be about.
    pub topic: Option<Topic>,
    pub result: CaseResult,
    /// `None` for a real error, and for a case that is planted in a document.
    pub draft: Option<Draft>,
}

impl Trial {
    /// The column that the error was planted in, if that column's own settings missed it.
    pub(super) fn missed_column(&self) -> Option<usize> {
        if self.result.outcome != Outcome::Missed || self.result.allowed || self.topic.is_some() {
            return None;
        }
        self.draft.as_ref()?.column
    }
}

/// Runs the drafts. `name_counts` says how many cases have each name so far.
///
/// A draft is dropped if its rows meet other real rows or make a setting fail, since it would then
/// not show what it was made to show.
pub fn run(
    table: &StagedTable,
    drafts: Vec<Draft>,
    name_counts: &mut HashMap<String, usize>,
) -> Result<Vec<Trial>> {
    if drafts.is_empty() {
        return Ok(Vec::new());
    }
    let rows: Vec<_> = drafts.iter().map(|draft| draft.rows(table)).collect();
    let oracle = Oracle::new(table, &rows)?;
    let overlays: Vec<_> = drafts.iter().map(|draft| draft.overlays(table)).collect();
    let observations = overlay::observe(table, &overlays, Mode::Settings)?;

    let mut trials = Vec::new();
    for (number, (draft, observation)) in drafts.into_iter().zip(observations).enumerate() {
        if observation.failed.is_some()
            || !observation.before.is_empty()
            || observation.related != draft.template.related
        {
            continue;
        }
        let name = unique_name(table, &draft, name_counts);
        let case = draft.case(table, name, &oracle, number);
        let judgement = Judgement::new(table, case.expect.iter(), &observation)?;
        let mut result = judgement.result(table, &case)?;
        let mut topic = None;
        if let Some(index) = draft.column {
            record_planted_cells(table, &draft, index, &rows[number], &mut result);
            if draft.lost_in_convert.is_some() {
                topic = Some(Topic::Convert(index));
            }
        }
        if [COLLIDES.name, FILTERED.name].contains(&draft.kind) {
            record_other_cells(table, &draft, &mut result);
        }
        trials.push(Trial {
            case: Some(case),
            topic,
            result,
            draft: Some(draft),
        });
    }
    Ok(trials)
}

/// The start of a case's name: `orders.amount` for a column, and `orders` for whole rows.
pub fn case_prefix(table: &StagedTable, column: Option<usize>) -> String {
    match column {
        Some(index) => format!("{}.{}", table.plan.name, table.plan.columns[index].name),
        None => table.plan.name.clone(),
    }
}

/// Names a case, as in `orders/row-missing/target`. A second one of that name ends in `/2`.
fn unique_name(
    table: &StagedTable,
    draft: &Draft,
    name_counts: &mut HashMap<String, usize>,
) -> String {
    let prefix = case_prefix(table, draft.column);
    let name = format!("{prefix}/{}/{}", draft.kind, draft.side);
    let count = name_counts.entry(name.clone()).or_insert(0);
    *count += 1;
    if *count > 1 {
        format!("{name}/{count}")
    } else {
        name
    }
}

/// Adds to `result` what `rows` hold in the column `index`, redacted where it has to be.
fn record_planted_cells(
    table: &StagedTable,
    draft: &Draft,
    index: usize,
    rows: &Sides<Vec<Row>>,
    result: &mut CaseResult,
) {
    let column = &table.plan.columns[index];
    let cells = Sides::new(|side| {
        let field = column.fields[side].as_ref()?;
        let row = rows[side].first()?;
        Some((field, row.cell(field.index)))
    });
    result.skipped_setting = cells
        .iter()
        .flatten()
        .any(|(field, cell)| !field.layout.holds(cell));

    let shown_by = redacted_input(table, index).unwrap_or(column);
    if shown_by.redact && !column.redact {
        redact_findings(result);
    }
    result.merged_with = draft
        .lost_in_convert
        .as_ref()
        .map(|cell| shown_by.shown(cell));
    result.planted = Some(cells.map(|cell| cell.and_then(|(_, cell)| shown_by.shown(cell))));
}

/// Finds a redacted column that a transform of the column `index` reads.
///
/// A transform's result may hold the value of any column that it names, so it must be hidden too.
fn redacted_input(table: &StagedTable, index: usize) -> Option<&ColumnPlan> {
    Side::BOTH
        .into_iter()
        .filter_map(|side| table.transform(index, side))
        .flat_map(|setting| &setting.expression.columns)
        .map(|&input| &table.plan.columns[input])
        .find(|input| input.redact)
}

fn redact_findings(result: &mut CaseResult) {
    for finding in result.observed.iter_mut().chain(&mut result.unexpected) {
        let values = [&mut finding.source, &mut finding.target];
        for value in values.into_iter().flatten() {
            *value = REDACTED.to_owned();
        }
    }
}

/// Adds to `result` the cells that the draft sets in columns other than its own.
fn record_other_cells(table: &StagedTable, draft: &Draft, result: &mut CaseResult) {
    for (index, (_, cell)) in &draft.changes[draft.side].set {
        if Some(*index) != draft.column {
            let column = &table.plan.columns[*index];
            result.given.insert(column.name.clone(), column.shown(cell));
        }
    }
}
