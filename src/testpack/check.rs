//! `testpack check`: written or generated cases on a config's tables.

use std::collections::HashMap;

use super::blind::blind_spots;
use super::documents::feeds_both;
use super::generate::{Generated, generate};
use super::proof::prove;
use super::real::Hidden;
use super::status::proofs;
use super::{Action, Case, CheckResult, CheckedTable, Pack, run_written};
use crate::base::{Error, Limits, Located, Result, Side, parallel};
use crate::compare::StagedTable;
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::{self, Entry, Locations, TablePlan};

/// The plans in groups that share no collection. A group is staged together, since one document feeds all of it.
pub fn groups(entries: &[Entry]) -> Vec<Vec<&TablePlan>> {
    let mut groups: Vec<Vec<&TablePlan>> = Vec::new();
    for plan in entries.iter().filter_map(Entry::plan) {
        let shares = |group: &Vec<&TablePlan>| {
            group.iter().any(|other| {
                Side::BOTH
                    .into_iter()
                    .any(|side| feeds_both(plan, other, side))
            })
        };
        let place = groups.iter().position(shares).unwrap_or(groups.len());
        let joined: Vec<&TablePlan> = groups
            .extract_if(.., |group| shares(group))
            .flatten()
            .chain([plan])
            .collect();
        groups.insert(place, joined);
    }
    groups
}

pub fn load(engine: &Engine, group: &[&TablePlan]) -> Result<Vec<StagedTable>> {
    group
        .iter()
        .map(|plan| StagedTable::load(engine, plan))
        .collect()
}

fn check_readable(engine: &Engine, entries: &[Entry]) -> Result<()> {
    entries.iter().try_for_each(|entry| {
        if let Entry::Unreadable { error, .. } = entry {
            Err(error.clone())
        } else {
            Ok(())
        }
    })?;
    StagedTable::check_all(engine, entries)
}

pub fn check_packs(engine: &Engine, config: &Config, packs: &[Pack]) -> Result<CheckResult> {
    let mut result = CheckResult::new(engine, None)?;
    for pack in packs {
        check_frozen_names(config, pack)?;
        let entries = plan::plan(
            &Locations::with_frozen(config, pack.frozen_files()),
            &tables_needed(config, pack),
        )?;
        check_readable(engine, &entries)?;
        check_tables_compared(pack, &entries)?;
        let first = result.cases.len();
        for group in groups(&entries) {
            let group = load(engine, &group)?;
            result.cases.extend(run_written(&group, &pack.cases)?);
            result.tables.extend(group.iter().map(CheckedTable::of));
        }
        let places: HashMap<&str, usize> = pack
            .cases
            .iter()
            .enumerate()
            .map(|(place, case)| (case.name.as_str(), place))
            .collect();
        result.cases[first..].sort_by_key(|case| places.get(case.name.as_str()).copied());
        result.packs.push(pack.file.name.clone());
    }
    Ok(result.decided())
}

/// A case on a table that is not compared would never run, and so never fail.
pub fn check_tables_compared(pack: &Pack, entries: &[Entry]) -> Result<()> {
    let compared = entries
        .iter()
        .filter_map(Entry::plan)
        .map(|plan| plan.name.as_str());
    match pack
        .cases
        .iter()
        .map(|case| &case.table)
        .find(|name| !compared.clone().any(|each| each == name.value))
    {
        Some(name) => Err(name.blame(Error::unknown(
            format!("no table `{name}` is compared, so no case can run on it"),
            name,
            compared,
        ))),
        None => Ok(()),
    }
}

/// The tables that the cases name, and those that their edited documents also feed.
fn tables_needed(config: &Config, pack: &Pack) -> Vec<Located<String>> {
    let mut names: indexmap::IndexMap<&str, &Located<String>> = indexmap::IndexMap::new();
    for case in &pack.cases {
        names.entry(&case.table).or_insert(&case.table);
        let own = config
            .tables
            .iter()
            .find(|table| table.name.value == case.table.value);
        for edit in case
            .edits
            .iter()
            .filter(|edit| matches!(edit.action, Action::Document { .. }))
        {
            let fed = config.tables.iter().filter(|table| {
                own.is_some_and(|own| {
                    own.stored_name(edit.side).value == table.stored_name(edit.side).value
                })
            });
            fed.for_each(|table| _ = names.entry(&table.name).or_insert(&table.name));
        }
    }
    names.into_values().cloned().collect()
}

/// A misspelt name would leave the live connection in use.
fn check_frozen_names(config: &Config, pack: &Pack) -> Result<()> {
    let mut known: Vec<&str> = config
        .tables
        .iter()
        .map(|table| table.name.as_str())
        .collect();
    for column in config.tables.iter().flat_map(|table| &table.columns) {
        let references = column
            .lookups
            .iter()
            .flatten()
            .map(|lookup| &lookup.reference)
            .chain(&column.references);
        known.extend(references.map(|reference| reference.from.as_str()));
    }
    match pack
        .frozen
        .iter()
        .find(|(name, _)| !known.contains(&name.as_str()))
    {
        Some((name, _)) => Err(name.blame(Error::unknown(
            format!("the config has no table or lookup `{name}` to freeze"),
            name,
            known,
        ))),
        None => Ok(()),
    }
}

/// Generates and runs the cases of each table. It also gives the cases, for writing as a pack.
pub fn check_generated(
    engine: &Engine,
    entries: &[Entry],
    seed: u64,
) -> Result<(CheckResult, Vec<Case>)> {
    check_readable(engine, entries)?;
    let (mut result, mut cases) = (CheckResult::new(engine, Some(seed))?, Vec::new());
    for entry in entries {
        if let Entry::Unpaired { name, side, .. } = entry {
            result
                .notes
                .push(format!("{name} is only in the {side}, so it has no cases.").into());
        }
    }
    parallel::in_order(
        groups(entries),
        Limits::get().jobs,
        |group| load(engine, &group),
        |group| {
            let group = group?;
            (0..group.len()).try_for_each(|own| {
                add_generated(&group, own, seed, &mut result).map(|own| cases.extend(own))
            })
        },
    )?;
    Ok((result.decided(), cases))
}

pub fn add_generated(
    group: &[StagedTable],
    own: usize,
    seed: u64,
    result: &mut CheckResult,
) -> Result<Vec<Case>> {
    let (table, name) = (&group[own], &group[own].plan.name);
    let (claims, mut hidden) = (prove(table), Hidden::new(table));
    let Generated {
        mut trials,
        not_applicable,
    } = generate(group, own, &claims, seed)?;
    let none_planted = trials.is_empty();
    trials.extend(hidden.trials(&claims)?);
    let spots = blind_spots(table, &trials, &mut hidden)?;
    result.proofs.extend(proofs(name, &claims, &spots));
    result.blind_spots.extend(spots);
    result.tables.push(CheckedTable::of(table));
    if none_planted {
        let note = format!(
            "No error could be planted in {name}: no sampled row matches, and no matching pair could be made up."
        );
        result.notes.push(note.into());
    }
    if table.plan.queries.iter().any(Option::is_some) {
        let note = format!(
            "{name} is read by a query, which runs before errors are planted: what it hides is not tested."
        );
        result.notes.push(note.into());
    }
    let (cases, results): (Vec<_>, Vec<_>) = trials
        .into_iter()
        .map(|trial| (trial.case, trial.result))
        .unzip();
    result
        .cases
        .extend(results.into_iter().chain(not_applicable));
    Ok(cases.into_iter().flatten().collect())
}
