//! Generates cases from a table's own schema, data and settings, and runs them.
//!
//! 1. `template` finds a matching pair of rows to plant in, or `made_up` invents one.
//! 2. `column` and `rows` draft what to plant.
//! 3. `trial` runs the drafts: `oracle` says what the agreement expects of each, and the comparison
//!    says what it finds.
//! 4. `search` looks harder wherever an unproved setting has missed nothing so far.
//! 5. `structural` plants errors in how documents nest.

mod column;
mod column_rules;
mod draft;
mod made_up;
mod oracle;
mod pool;
mod rows;
mod search;
mod seeds;
mod structural;
mod template;
mod trial;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use draft::Draft;
pub use oracle::meets;
pub use seeds::{hard_values, step, tick};
pub use trial::{Trial, case_prefix};

use super::proof::{Claim, Topic};
use super::{CaseResult, Outcome};
use crate::base::{Result, Side};
use crate::compare::StagedTable;
use crate::kinds::{FILTERED, Make, catalogue};
use crate::plan::ColumnPlan;
use column::Column;
use draft::Fate;
use template::Template;

/// How many of the real rows that a filter drops get a case of their own, on each side.
const MAX_DROPPED_ROWS: usize = 2;

/// The generated cases of one table.
#[derive(Default)]
pub struct Generated {
    pub trials: Vec<Trial>,
    /// The errors that suit a column's type, but that could not be planted in it.
    pub not_applicable: Vec<CaseResult>,
}

/// Generates and runs the cases of `group[own]`. The rest of `group` are fed by the same documents.
pub fn generate(
    group: &[StagedTable],
    own: usize,
    claims: &[Claim],
    seed: u64,
) -> Result<Generated> {
    let table = &group[own];
    table
        .engine
        .progress()
        .step("planting errors in", &table.plan.name);
    let mut random = fastrand::Rng::with_seed(seed);
    let templates = find_templates(table, seed, &mut random)?;
    let Some(first) = templates.first() else {
        return Ok(Generated::default());
    };
    let unproved: HashSet<Topic> = claims
        .iter()
        .filter(|claim| !claim.is_proved)
        .map(|claim| claim.topic)
        .collect();

    let mut drafts = rows::whole_rows(table, first);
    if let Some(&index) = table.plan.key.last() {
        drafts.extend(rows::changed(
            table,
            first,
            Side::Target,
            index,
            &mut random,
        ));
    }
    let is_filter_proved = !unproved.contains(&Topic::Filter);
    for side in Side::BOTH {
        drafts.extend(filter_drafts(table, first, side, is_filter_proved, seed)?);
    }

    drafts.extend(rows::under_unpromised_parent(table, first)?);

    let mut columns = Vec::new();
    for (index, column) in table.plan.columns.iter().enumerate() {
        if !column.is_promised() {
            continue;
        }
        match column.fields.each_ref().map(Option::as_ref).both() {
            Some(fields) if !column.is_container() => {
                columns.push(Column::new(table, index, fields, &templates, &mut random)?);
            }
            None if column.ignored.is_some() || table.feeds_derive(index) => {
                drafts.extend(rows::changed(
                    table,
                    first,
                    Side::Source,
                    index,
                    &mut random,
                ));
            }
            _ => {}
        }
    }
    column::aim(table, &mut columns)?;
    drafts.extend(columns.iter().flat_map(Column::drafts));

    let mut name_counts = HashMap::new();
    let mut trials = trial::run(table, drafts, &mut name_counts)?;
    let searched = search_unproved(table, &columns, &unproved, &trials, seed)?;
    trials.extend(trial::run(table, searched, &mut name_counts)?);
    trials.extend(structural::trials(group, own, &templates, &mut random)?);
    Ok(Generated {
        not_applicable: not_applicable(table, &columns, &trials),
        trials,
    })
}

/// Finds the pairs of rows to plant in, and makes one up if no real pair suits.
///
/// Rows that meet the filter or the promise are preferred. In a row that the filter drops, every
/// column would seem to miss its errors, when the blind spot is the filter's.
fn find_templates(
    table: &StagedTable,
    seed: u64,
    random: &mut fastrand::Rng,
) -> Result<Vec<Arc<Template>>> {
    let scopes = [table.filter(Side::Source), table.promise(Side::Source)]
        .into_iter()
        .flatten()
        .map(|filter| Some((filter, true)));
    for scope in scopes.chain([None]) {
        let found = template::real(table, Side::Source, seed, scope)?;
        let promised = template::keep_promised(table, found)?;
        if !promised.is_empty() {
            return Ok(promised);
        }
    }
    match made_up::template(table, random)? {
        Some(template) => Ok(vec![Arc::new(template)]),
        None => Ok(Vec::new()),
    }
}

/// Drafts rows that only `side` has, within and beyond its filter and its promise.
fn filter_drafts(
    table: &StagedTable,
    template: &Arc<Template>,
    side: Side,
    is_proved: bool,
    seed: u64,
) -> Result<Vec<Draft>> {
    if table.filter(side).is_none() && table.promise(side).is_none() {
        return Ok(Vec::new());
    }
    let mut drafts = search::filtered_rows(table, template, side, is_proved, seed)?;
    // Real rows that the filter drops are tried too, since no made-up value may resemble them.
    if let Some(filter) = table.filter(side) {
        let dropped = template::real(table, side, seed, Some((filter, false)))?;
        for pair in dropped.into_iter().take(MAX_DROPPED_ROWS) {
            let draft = Draft::new(FILTERED.name, None, side.other(), &Arc::new(pair));
            drafts.push(draft.with_fate(side.other(), Fate::Deleted));
        }
    }
    Ok(drafts)
}

/// Searches for a missed error in each unproved column for which `trials` have no convincing one.
fn search_unproved(
    table: &StagedTable,
    columns: &[Column],
    unproved: &HashSet<Topic>,
    trials: &[Trial],
    seed: u64,
) -> Result<Vec<Draft>> {
    let missed: HashSet<usize> = trials.iter().filter_map(Trial::missed_column).collect();
    let mut drafts = Vec::new();
    for column in columns {
        let index = column.index;
        if !unproved.contains(&Topic::Column(index)) {
            continue;
        }
        // Under a regular expression, the errors missed so far are mostly made of the pattern's own
        // text, which convinces no one.
        if uses_regexp(&table.plan.columns[index]) || !missed.contains(&index) {
            drafts.extend(search::collisions(table, &column.template, index, seed)?);
        }
    }
    Ok(drafts)
}

fn uses_regexp(column: &ColumnPlan) -> bool {
    column
        .setting_terms()
        .iter()
        .any(|term| term.text.to_lowercase().contains("regexp"))
}

/// Lists the errors of each column's own family that the column cannot hold.
fn not_applicable(table: &StagedTable, columns: &[Column], trials: &[Trial]) -> Vec<CaseResult> {
    let planted: HashSet<_> = trials
        .iter()
        .filter_map(|trial| trial.draft.as_ref())
        .map(|draft| (draft.column, draft.kind))
        .collect();
    let mut results = Vec::new();
    for column in columns {
        let index = column.index;
        let prefix = trial::case_prefix(table, Some(index));
        for kind in catalogue() {
            let is_error = matches!(kind.make, Make::Change(_)) && !kind.variant;
            if is_error && column.suits(kind) && !planted.contains(&(Some(index), kind.name)) {
                let name = format!("{prefix}/{}", kind.name);
                results.push(CaseResult {
                    column: Some(table.plan.columns[index].name.clone()),
                    kind: Some(kind.name.to_owned()),
                    ..CaseResult::new(name, &table.plan.name, Outcome::NotApplicable)
                });
            }
        }
    }
    results
}
