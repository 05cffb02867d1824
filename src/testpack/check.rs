//! The work of `testpack check`: it runs written or generated cases on a config's tables.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::diagnosis::blind_spots;
use super::generate::{Generated, generate};
use super::proof::prove;
use super::real::Hidden;
use super::status::proofs;
use super::{Action, Case, CheckResult, CheckedTable, Pack, exceptions, run_written};
use crate::base::{Error, Limits, Located, Result, Side, parallel};
use crate::compare::{Purpose, StagedTable};
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::{self, Entry, Locations, TablePlan};

/// Puts the plans into groups, so that no two groups share a collection. A group is staged
/// together, since one document feeds all of its tables.
pub fn groups(entries: &[Entry]) -> Vec<Vec<&TablePlan>> {
    let plans: Vec<&TablePlan> = entries.iter().filter_map(Entry::plan).collect();
    // For each plan: an earlier plan of its group, or itself if it is the first.
    let mut earlier: Vec<usize> = (0..plans.len()).collect();
    let first_of = |earlier: &[usize], mut plan: usize| {
        while earlier[plan] != plan {
            plan = earlier[plan];
        }
        plan
    };
    let mut first_reader = HashMap::new();
    for (position, plan) in plans.iter().enumerate() {
        for side in Side::BOTH {
            let Some(nested) = &plan.inputs[side].nested else {
                continue;
            };
            let other = *first_reader
                .entry((side, Arc::as_ptr(&nested.documents)))
                .or_insert(position);
            let (one, other) = (first_of(&earlier, position), first_of(&earlier, other));
            earlier[one.max(other)] = one.min(other);
        }
    }
    let mut groups: IndexMap<usize, Vec<&TablePlan>> = IndexMap::new();
    for (position, plan) in plans.into_iter().enumerate() {
        groups
            .entry(first_of(&earlier, position))
            .or_default()
            .push(plan);
    }
    groups.into_values().collect()
}

/// Stages the tables of one group.
pub fn load(engine: &Engine, group: &[&TablePlan]) -> Result<Vec<StagedTable>> {
    group
        .iter()
        .map(|plan| StagedTable::load(engine, plan, Purpose::Search))
        .collect()
}

fn check_readable(engine: &Engine, entries: &[Entry]) -> Result<()> {
    for entry in entries {
        if let Entry::Unreadable { error, .. } = entry {
            return Err(error.clone());
        }
    }
    StagedTable::check_all(engine, entries)
}

/// Runs the cases of written packs.
pub fn check_packs(engine: &Engine, config: &Config, packs: &[Pack]) -> Result<CheckResult> {
    let mut result = CheckResult::new(engine, None);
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
            let group = load(&engine.without_digests(), &group)?;
            result.cases.extend(run_written(&group, &pack.cases)?);
            result.tables.extend(group.iter().map(CheckedTable::of));
        }
        // The cases ran table by table, and are reported in the pack's order.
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

/// Checks that every case names a table that is compared. Any other case would never run, and so
/// never fail.
pub fn check_tables_compared(pack: &Pack, entries: &[Entry]) -> Result<()> {
    let names = entries
        .iter()
        .filter_map(Entry::plan)
        .map(|plan| plan.name.as_str());
    let compared: HashSet<&str> = names.clone().collect();
    for case in &pack.cases {
        let name = &case.table;
        if !compared.contains(name.as_str()) {
            let cause = format!("no table `{name}` is compared, so no case can run on it");
            return Err(name.blame(Error::unknown(cause, name, names)));
        }
    }
    Ok(())
}

/// The tables that the cases name, and those that their edited documents also feed.
fn tables_needed(config: &Config, pack: &Pack) -> Vec<Located<String>> {
    let mut names: IndexMap<&str, &Located<String>> = IndexMap::new();
    for case in &pack.cases {
        names.entry(&case.table).or_insert(&case.table);
        for edit in &case.edits {
            if !matches!(edit.action, Action::Document { .. }) {
                continue;
            }
            let case_table = config
                .tables
                .iter()
                .find(|table| table.name.value == case.table.value);
            let Some(case_table) = case_table else {
                continue;
            };
            let collection = case_table.stored_name(edit.side);
            for table in &config.tables {
                if table.stored_name(edit.side).value == collection.value {
                    names.entry(&table.name).or_insert(&table.name);
                }
            }
        }
    }
    names.into_values().cloned().collect()
}

/// Checks that each `[frozen.NAME]` names a table or a lookup. A misspelt name would leave the live
/// connection in use.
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
    for (name, _) in &pack.frozen {
        if !known.contains(&name.as_str()) {
            let cause = format!("the config has no table or lookup `{name}` to freeze");
            return Err(name.blame(Error::unknown(cause, name, known)));
        }
    }
    Ok(())
}

/// Generates and runs the cases of each table. It also gives the cases, for writing as a pack.
pub fn check_generated(
    engine: &Engine,
    entries: &[Entry],
    seed: u64,
) -> Result<(CheckResult, Vec<Case>)> {
    check_readable(engine, entries)?;
    let mut result = CheckResult::new(engine, Some(seed));
    for entry in entries {
        if let Entry::Unpaired { name, side, .. } = entry {
            let note = format!("{name} is only in the {side}, so it has no cases.");
            result.notes.push(note.into());
        }
    }
    let mut cases = Vec::new();
    parallel::in_order(
        groups(entries),
        Limits::get().jobs,
        |group| load(engine, &group),
        |group| -> Result<()> {
            let group = group?;
            for table_index in 0..group.len() {
                cases.extend(add_generated(&group, table_index, seed, &mut result)?);
            }
            Ok(())
        },
    )?;
    Ok((result.decided(), cases))
}

/// Proves the settings of `group[table_index]`, generates and runs its cases, and adds all of that
/// to `result`. It gives the cases that can be written as a pack.
pub fn add_generated(
    group: &[StagedTable],
    table_index: usize,
    seed: u64,
    result: &mut CheckResult,
) -> Result<Vec<Case>> {
    let table = &group[table_index];
    let name = &table.plan.name;
    let claims = prove(table);
    let Generated {
        mut trials,
        not_applicable,
    } = generate(group, table_index, &claims, seed)?;
    let none_planted = trials.is_empty();

    let mut hidden = Hidden::new(table);
    trials.extend(hidden.trials(&claims)?);
    let spots = blind_spots(table, &trials, &mut hidden)?;
    result.proofs.extend(proofs(name, &claims, &spots));
    result.blind_spots.extend(spots);
    result.tables.push(CheckedTable::of(table));

    if none_planted {
        let note = format!(
            "No error could be planted in {name}: no sampled row matches, and no matching pair \
             could be made up."
        );
        result.notes.push(note.into());
    }
    if table.plan.queries.iter().any(Option::is_some) {
        let note = format!(
            "{name} is read by a query, which runs before errors are planted: what it hides is \
             not tested."
        );
        result.notes.push(note.into());
    }

    let mut cases = Vec::new();
    for trial in trials {
        result.cases.push(trial.result);
        if let Some(case) = trial.case {
            cases.push(case);
        }
    }
    result.cases.extend(exceptions::cases(table)?);
    result.cases.extend(not_applicable);
    Ok(cases)
}
