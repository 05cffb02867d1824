//! Running written cases on staged tables.

use super::documents::{self, Change};
use super::judge::Judgement;
use super::overlay::{Observation, Overlay, Picked, observe};
use super::{Action, Case, CaseResult};
use crate::base::{Error, Result, Sides};
use crate::compare::{Mode, StagedTable};

/// Runs the cases that name a table of `group`, which holds every table that their documents feed.
pub fn run_written(group: &[StagedTable], cases: &[Case]) -> Result<Vec<CaseResult>> {
    let mut results = Vec::new();
    for (own, table) in group.iter().enumerate() {
        let cases: Vec<&Case> = cases
            .iter()
            .filter(|case| case.table.value == table.plan.name)
            .collect();
        table
            .engine
            .progress()
            .step("running the cases of", &table.plan.name);
        let picked = Picked::new(table, &cases)?;
        let changes = cases
            .iter()
            .map(|case| document_changes(&picked, case))
            .collect::<Result<Vec<_>>>()?;
        let mut effects = documents::effects(group, own, &changes)?;
        for (case, effects) in cases.iter().zip(&mut effects) {
            merge(
                &mut effects.overlays[own],
                picked.overlays(table, case)?,
                case,
            )?;
        }
        let mut observations = Vec::new();
        for (index, table) in group.iter().enumerate() {
            let overlays: Vec<_> = effects
                .iter_mut()
                .map(|effects| std::mem::take(&mut effects.overlays[index]))
                .collect();
            observations.push(observe(table, &overlays, Mode::Settings)?);
        }
        for (number, (case, effects)) in cases.iter().zip(&effects).enumerate() {
            let observations = observations.iter().map(|all| &all[number]);
            observations
                .clone()
                .try_for_each(|observation| check_ran(case, observation))?;
            results.push(
                Judgement::across(group, own, case, observations, &effects.uncompared_paths)?
                    .result(table, case)?,
            );
        }
    }
    Ok(results)
}

fn document_changes<'a>(picked: &Picked<'a>, case: &'a Case) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for edit in &case.edits {
        if let Action::Document { path, operation } = &edit.action {
            changes.push(Change {
                side: edit.side,
                row: picked.row(edit.side, &edit.key)?.0,
                path: path.clone(),
                operation: operation.clone(),
            });
        }
    }
    Ok(changes)
}

fn merge(into: &mut Sides<Overlay>, more: Sides<Overlay>, case: &Case) -> Result<()> {
    for (into, more) in [
        (&mut into.source, more.source),
        (&mut into.target, more.target),
    ] {
        if more
            .replaced
            .keys()
            .any(|number| into.replaced.contains_key(number))
        {
            return Err(case.name.error(format!(
                "case `{}` edits one row both as a row and through its document",
                case.name
            )));
        }
        into.replaced.extend(more.replaced);
        into.added.extend(more.added);
    }
    Ok(())
}

fn check_ran(case: &Case, observation: &Observation) -> Result<()> {
    if let Some(error) = &observation.failed {
        let error: Error = error
            .clone()
            .unwrap_or_else(|| case.name.error("a setting fails on its rows"));
        return Err(error.within(format!("case `{}`", case.name)));
    }
    observation.before.first().map_or(Ok(()), |found| {
        let cause = format!(
            "case `{}` is on a row that already differs, with a `{}` finding",
            case.name,
            found.kind.name()
        );
        Err(case
            .name
            .error(cause)
            .help("pick a row that matches, or freeze records that do"))
    })
}
