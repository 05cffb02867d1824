//! Runs the cases of a written pack on staged tables.

use super::documents::{self, Change};
use super::edits::PickedRows;
use super::judge::Judgement;
use super::overlay::{Observation, Overlay, observe};
use super::{Action, Case, CaseResult};
use crate::base::{Result, Sides};
use crate::compare::{Mode, StagedTable};

/// Runs the cases that name a table of `group`, which holds every table that their documents feed.
pub fn run_written(group: &[StagedTable], cases: &[Case]) -> Result<Vec<CaseResult>> {
    let mut results = Vec::new();
    for (table_index, table) in group.iter().enumerate() {
        let cases: Vec<&Case> = cases
            .iter()
            .filter(|case| case.table.value == table.plan.name)
            .collect();
        results.extend(run_cases_of_table(group, table_index, &cases)?);
    }
    Ok(results)
}

/// Runs the cases of `group[table_index]`. An edited document can change any table of the group,
/// so each case is observed on all of them.
fn run_cases_of_table(
    group: &[StagedTable],
    table_index: usize,
    cases: &[&Case],
) -> Result<Vec<CaseResult>> {
    let table = &group[table_index];
    table
        .engine
        .progress()
        .step("running the cases of", &table.plan.name);
    let picked = PickedRows::new(table, cases)?;
    let changes = cases
        .iter()
        .map(|case| document_changes(&picked, case))
        .collect::<Result<Vec<_>>>()?;
    let mut effects_by_case = documents::effects(group, table_index, &changes)?;
    for (case, effects) in cases.iter().zip(&mut effects_by_case) {
        let row_edits = picked.overlays(table, case)?;
        merge_overlays(&mut effects.overlays[table_index], row_edits, case)?;
    }

    let mut observations_by_table = Vec::new();
    for (index, observed_table) in group.iter().enumerate() {
        let overlays: Vec<_> = effects_by_case
            .iter_mut()
            .map(|effects| std::mem::take(&mut effects.overlays[index]))
            .collect();
        observations_by_table.push(observe(observed_table, &overlays, Mode::Settings)?);
    }

    let mut results = Vec::new();
    for (number, (case, effects)) in cases.iter().zip(&effects_by_case).enumerate() {
        let observations = observations_by_table.iter().map(|by_case| &by_case[number]);
        for observation in observations.clone() {
            check_can_be_judged(case, observation)?;
        }
        let paths = &effects.uncompared_paths;
        let judgement = Judgement::across(group, table_index, case, observations, paths)?;
        results.push(judgement.result(table, case)?);
    }
    Ok(results)
}

/// The case's edits of documents, each with the number of the row that its key picks.
fn document_changes<'a>(picked: &PickedRows<'a>, case: &'a Case) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for edit in &case.edits {
        if let Action::Document { path, operation } = &edit.action {
            let (number, _) = picked.row(edit.side, &edit.key)?;
            changes.push(Change {
                side: edit.side,
                row: *number,
                path: path.clone(),
                operation: operation.clone(),
            });
        }
    }
    Ok(changes)
}

/// Adds a case's edits of rows to the `overlays` that its edits of documents made.
fn merge_overlays(
    overlays: &mut Sides<Overlay>,
    row_edits: Sides<Overlay>,
    case: &Case,
) -> Result<()> {
    for (overlay, row_edits) in [
        (&mut overlays.source, row_edits.source),
        (&mut overlays.target, row_edits.target),
    ] {
        let edits_row_twice = row_edits
            .replaced
            .keys()
            .any(|number| overlay.replaced.contains_key(number));
        if edits_row_twice {
            return Err(case.name.error(format!(
                "case `{}` edits one row both as a row and through its document",
                case.name
            )));
        }
        overlay.replaced.extend(row_edits.replaced);
        overlay.added.extend(row_edits.added);
    }
    Ok(())
}

/// Refuses a case if a setting fails on its rows, or if they differed before its edits.
fn check_can_be_judged(case: &Case, observation: &Observation) -> Result<()> {
    if let Some(error) = &observation.failed {
        let error = match error {
            Some(error) => error.clone(),
            None => case.name.error("a setting fails on its rows"),
        };
        return Err(error.within(format!("case `{}`", case.name)));
    }
    if let Some(found) = observation.before.first() {
        let cause = format!(
            "case `{}` is on a row that already differs, with a `{}` finding",
            case.name,
            found.kind.name()
        );
        let help = "pick a row that matches, or freeze records that do";
        return Err(case.name.error(cause).help(help));
    }
    Ok(())
}
