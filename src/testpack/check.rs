//! `testpack check`: written or generated cases on a config's tables.

use super::blind::blind_spots;
use super::generate::{Generated, generate};
use super::judge::Judgement;
use super::overlay::{Picked, observe};
use super::{Case, CaseResult, CheckResult, CheckedTable, Pack};
use crate::base::{Error, Located, Result, Side};
use crate::compare::{Mode, StagedTable};
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::{self, Entry, Locations};

pub fn check_packs(engine: &Engine, config: &Config, packs: &[Pack]) -> Result<CheckResult> {
    let mut result = CheckResult::new(engine, None)?;
    for pack in packs {
        check_frozen_names(config, pack)?;
        let names: Vec<Located<String>> = pack.cases.iter().map(|case| case.table.clone()).collect();
        let entries = plan::plan(&Locations::with_frozen(config, pack.frozen_files()), &names)?;
        StagedTable::check_all(engine, &entries)?;
        let first = result.cases.len();
        for entry in &entries {
            let cases: Vec<&Case> = pack.cases.iter().filter(|case| case.table.value == entry.name()).collect();
            let table = match entry {
                Entry::Paired(plan) => StagedTable::load(engine, plan)?,
                Entry::Unreadable { error, .. } => return Err(error.clone()),
                _ => {
                    return Err(cases[0]
                        .table
                        .error(format!("{} is not compared, so no case can run on it", entry.name())));
                }
            };
            result.cases.extend(run_written(&table, &cases)?);
            result.tables.push(CheckedTable::of(&table));
        }
        let places: std::collections::HashMap<&str, usize> =
            pack.cases.iter().enumerate().map(|(place, case)| (case.name.as_str(), place)).collect();
        result.cases[first..].sort_by_key(|case| places.get(case.name.as_str()).copied());
        result.packs.push(pack.file.name.clone());
    }
    Ok(result.decided())
}

/// A misspelt name would leave the live connection in use.
fn check_frozen_names(config: &Config, pack: &Pack) -> Result<()> {
    let columns = config.tables.iter().flat_map(|table| &table.columns);
    let looked_up = columns.flat_map(|column| {
        Side::BOTH
            .map(|side| column.lookups[side].as_ref().map(|lookup| &lookup.reference))
            .into_iter()
            .chain([column.references.as_ref()])
    });
    let mut known: Vec<&str> = config.tables.iter().map(|table| table.name.as_str()).collect();
    known.extend(looked_up.flatten().map(|reference| reference.from.as_str()));
    match pack.frozen.iter().find(|(name, _)| !known.contains(&name.as_str())) {
        Some((name, _)) => Err(name.blame(Error::unknown(
            format!("the config has no table or lookup `{name}` to freeze"),
            name,
            known,
        ))),
        None => Ok(()),
    }
}

pub fn run_written(table: &StagedTable, cases: &[&Case]) -> Result<Vec<CaseResult>> {
    table.engine.progress().step("running the cases of", &table.plan.name);
    let picked = Picked::new(table, cases)?;
    let overlays = cases.iter().map(|case| picked.overlays(table, case)).collect::<Result<Vec<_>>>()?;
    let mut results = Vec::new();
    for (case, observation) in cases.iter().zip(observe(table, &overlays, Mode::Settings)?) {
        if let Some(error) = observation.failed {
            return Err(error
                .unwrap_or_else(|| case.name.error("a setting fails on its rows"))
                .within(format!("case `{}`", case.name)));
        } else if let Some(found) = observation.before.first() {
            let cause = format!(
                "case `{}` is on a row that already differs, with a `{}` finding",
                case.name,
                found.kind.name()
            );
            return Err(case.name.error(cause).help("pick a row that matches, or freeze records that do"));
        }
        results.push(Judgement::new(table, case.expect.iter(), &observation)?.result(table, case)?);
    }
    Ok(results)
}

/// Generates and runs the cases of each table in turn. It also gives the cases, for writing as a pack.
pub fn check_generated(engine: &Engine, entries: &[Entry], seed: u64) -> Result<(CheckResult, Vec<Case>)> {
    StagedTable::check_all(engine, entries)?;
    let (mut result, mut cases) = (CheckResult::new(engine, Some(seed))?, Vec::new());
    for entry in entries {
        match entry {
            Entry::Paired(plan) => cases.extend(add_generated(&StagedTable::load(engine, plan)?, seed, &mut result)?),
            Entry::Unreadable { error, .. } => return Err(error.clone()),
            Entry::Unpaired { name, side, .. } => {
                result.notes.push(format!("{name} is only in the {side}, so it has no cases.").into())
            }
            Entry::Noted { .. } => {}
        }
    }
    Ok((result.decided(), cases))
}

pub fn add_generated(table: &StagedTable, seed: u64, result: &mut CheckResult) -> Result<Vec<Case>> {
    let Generated { trials, not_applicable } = generate(table, seed)?;
    let name = &table.plan.name;
    result.blind_spots.extend(blind_spots(table, &trials)?);
    result.tables.push(CheckedTable::of(table));
    if trials.is_empty() {
        result.notes.push(
            format!(
                "No error could be planted in {name}: no sampled row matches, and no matching pair could be made up."
            )
            .into(),
        );
    }
    if table.plan.queries.iter().any(Option::is_some) {
        result.notes.push(
            format!("{name} is read by a query, which runs before errors are planted: what it hides is not tested.")
                .into(),
        );
    }
    let (cases, results): (Vec<_>, Vec<_>) = trials.into_iter().map(|trial| (trial.case, trial.result)).unzip();
    result.cases.extend(results.into_iter().chain(not_applicable));
    Ok(cases)
}
