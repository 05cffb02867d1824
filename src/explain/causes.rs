//! From a comparison to its causes.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::time::Instant;

use super::cell::{Cell, Column};
use super::extent::{Extent, Locator};
use super::key_spelling;
use super::of_rows::UnpairedRows;
use super::remedy::Advisor;
use super::sample::Sample;
use super::source_rows::SourceRows;
use super::tally::{Entry, Tally};
use crate::base::{Limits, Result, parallel, verbose};
use crate::compare::{
    Cause, CauseName, Diff, FindingKind, Group, MAX_LISTED, RawFinding, Sampling, StagedTable,
    Which,
};
use crate::rows::{LOTS, RowNumber};
use crate::value::Value;

/// Up to this many findings, of this size in all, each one is examined. Past it, that would cost as
/// much as the comparison did, so counts are estimated unless every finding is read anyway.
const MAX_EXAMINED: u64 = 100_000;
const MAX_EXAMINED_BYTES: u64 = 256 << 20;

/// Only the largest causes of a table are looked for among its rows.
const MAX_LOCATED: usize = 20;

/// Takes a finding, and the name of its cause.
pub type Visit<'a> = dyn FnMut(&RawFinding, &CauseName) -> Result<()> + 'a;

/// The causes of a comparison's findings, with the largest first.
///
/// `visit` is given findings in the order of their keys: all if `wants_all`, and otherwise at least
/// those that a report lists.
pub fn explain(diff: &Diff, wants_all: bool, visit: &mut Visit) -> Result<Vec<Cause>> {
    if diff.differing_rows == 0 {
        return Ok(Vec::new());
    }
    let (started, plan) = (Instant::now(), &diff.table.plan);
    let sample = Sample::draw(diff)?;
    let rows = SourceRows::fetch(diff, &sample)?;
    let mut tally = Tally::fit(
        plan,
        &diff.key,
        &sample,
        &rows,
        unpaired_rows(diff, &sample)?,
    );
    let is_exact = wants_all
        || diff.counts.total() <= MAX_EXAMINED && sample.estimated_bytes() <= MAX_EXAMINED_BYTES;
    if sample.is_whole() {
        visit_sample(&mut tally, &sample, visit)?;
    } else {
        let which = if is_exact {
            Which::All
        } else {
            Which::First(MAX_LISTED)
        };
        diff.for_each_in_full(which, &tally.neighbours(), |finding| {
            let entry = tally.assign(&finding);
            visit(&finding, tally.record(entry, &finding))?;
            Ok(ControlFlow::Continue(()))
        })?;
    }
    let is_estimated = !sample.is_whole() && !is_exact;
    if is_estimated {
        estimate(&mut tally, &sample);
    }
    let causes = describe(diff.table, tally, &sample, &rows, is_estimated);
    verbose::step(&format!("explained {}", plan.name), started);
    Ok(causes)
}

/// The causes of the findings that are left after a recheck, given the source's rows that have them.
pub fn explain_rechecked<'r>(
    table: &StagedTable,
    findings: Vec<RawFinding>,
    source_rows: impl Iterator<Item = (RowNumber, &'r [Value])>,
    visit: &mut Visit,
) -> Result<Vec<Cause>> {
    let (plan, sample) = (&table.plan, Sample::of(findings));
    let mut rows = SourceRows::default();
    source_rows.for_each(|(number, cells)| rows.insert(number, cells));
    let mut unpaired = UnpairedRows::default();
    sample
        .findings
        .iter()
        .for_each(|finding| unpaired.add(plan, finding));
    let mut tally = Tally::fit(plan, &plan.key, &sample, &rows, unpaired);
    visit_sample(&mut tally, &sample, visit)?;
    Ok(describe(table, tally, &sample, &rows, false))
}

fn visit_sample(tally: &mut Tally, sample: &Sample, visit: &mut Visit) -> Result<()> {
    for (place, finding) in sample.findings.iter().enumerate() {
        visit(finding, tally.record(tally.of_sample[place], finding))?;
    }
    Ok(())
}

/// All missing and extra rows, if there are both and they are not too many.
fn unpaired_rows(diff: &Diff, sample: &Sample) -> Result<UnpairedRows> {
    let (plan, counts) = (&diff.table.plan, diff.counts);
    let mut unpaired = UnpairedRows::default();
    if counts.missing == 0
        || counts.extra == 0
        || counts.missing + counts.extra > MAX_EXAMINED
        || sample.is_cut
    {
        return Ok(unpaired);
    }
    let groups = [FindingKind::Missing, FindingKind::Extra].map(Group::Rows);
    if groups.iter().all(|group| sample.has_all_of(*group)) {
        sample
            .findings
            .iter()
            .for_each(|finding| unpaired.add(plan, finding));
    } else {
        let all = Sampling(groups.map(|group| (group, LOTS)).into());
        diff.for_each_in_full(Which::Sample(&all), &[], |finding| {
            unpaired.add(plan, &finding);
            Ok(ControlFlow::Continue(()))
        })?;
    }
    Ok(unpaired)
}

/// Shares out each group's findings among its causes as the sample does.
fn estimate(tally: &mut Tally, sample: &Sample) {
    for (place, finding) in sample.findings.iter().enumerate() {
        // An entry that the listing did not reach has no example yet.
        if tally.entries[tally.of_sample[place]].count == 0 {
            tally.add_example(tally.of_sample[place], finding);
        }
    }
    for (&group, &total) in &sample.totals {
        if !tally.entries.iter().any(|entry| entry.group == group) {
            tally.unexplained(group);
        }
        let mut entries: Vec<&mut Entry> = tally
            .entries
            .iter_mut()
            .filter(|entry| entry.group == group)
            .collect();
        let seen: Vec<Seen> = entries
            .iter()
            .map(|entry| Seen {
                sampled: entry.sampled.len() as u64,
                listed: entry.count,
            })
            .collect();
        for (entry, count) in entries.iter_mut().zip(share_out(total, &seen)) {
            entry.count = count;
        }
    }
}

/// How many findings of a cause are in the sample, and how many are among the first.
struct Seen {
    sampled: u64,
    listed: u64,
}

/// Counts that add up to `total`, in the proportions of the sample. No count is below what was seen.
fn share_out(total: u64, seen: &[Seen]) -> Vec<u64> {
    let sampled = seen.iter().map(|seen| seen.sampled).sum::<u64>().max(1);
    let mut counts: Vec<u64> = seen
        .iter()
        .map(|seen| (total * seen.sampled / sampled).max(seen.listed))
        .collect();
    let sum: u64 = counts.iter().sum();
    if let Some(largest) = counts.iter_mut().max() {
        *largest = (*largest + total).saturating_sub(sum);
    }
    counts
}

/// Adds to each cause where it strikes, and its remedy.
fn describe(
    table: &StagedTable,
    tally: Tally,
    sample: &Sample,
    rows: &SourceRows,
    is_estimated: bool,
) -> Vec<Cause> {
    let plan = &table.plan;
    let mut entries = tally.entries;
    entries.retain(|entry| entry.count > 0);
    entries.sort_by_key(|entry| Reverse(entry.count));
    let locator = Locator {
        table,
        key: tally.key,
        sample,
        rows,
    };
    let advisor = Advisor {
        plan,
        dialect: table.engine.dialect(),
    };
    let mut extents = Vec::new();
    let Ok(()) = parallel::in_order(
        entries.iter().take(MAX_LOCATED),
        Limits::get().jobs,
        |entry| locator.locate(entry),
        |extent| {
            extents.push(extent);
            Ok::<(), Infallible>(())
        },
    );
    extents.resize_with(entries.len(), Extent::default);
    let key_spelling = key_spelling::find(plan, locator.key, sample);
    let mut causes: Vec<Cause> = Vec::new();
    for (entry, mut extent) in entries.iter().zip(extents) {
        let index = match entry.group {
            Group::Column(index) => Some(index),
            Group::Rows(_) => None,
        };
        let column = index.map(|index| plan.columns[index].name.clone());
        // A changed key has a missing row and an extra one, and redaction may hide what tells two
        // causes apart.
        if let Some(same) = causes
            .iter_mut()
            .find(|cause| cause.column == column && cause.name == entry.name)
        {
            same.count += entry.count;
            (same.condition, same.extent) = (None, None);
            continue;
        }

        let remedy = match (index, &entry.explanation) {
            (Some(index), Some(explanation)) => {
                let column = Column::new(plan, index);
                let findings = entry.sampled.iter().map(|place| &sample.findings[*place]);
                let cells: Vec<Cell> = findings
                    .filter_map(|finding| Cell::new(&column, finding, rows))
                    .collect();
                advisor.for_cells(&column, explanation, &cells, &extent)
            }
            _ if entry.group != Group::Rows(FindingKind::Duplicate)
                && index.is_none()
                && let Some((column, term)) = &key_spelling =>
            {
                advisor.for_key(&plan.columns[*column], term)
            }
            _ => advisor.for_rows(entry, &extent),
        };
        if let Some(condition) = &mut extent.condition {
            plan.redact(condition);
        }
        let examined = || {
            entries
                .iter()
                .filter(|other| other.group == entry.group)
                .map(|other| other.sampled.len() as u64)
                .sum()
        };
        // A row has its cause from its kind alone, so a group that has just one needs no estimate.
        let is_certain = sample.has_all_of(entry.group)
            || matches!(
                entry.group,
                Group::Rows(FindingKind::Missing | FindingKind::Extra)
            ) && entry.count == sample.totals[&entry.group];
        causes.push(Cause {
            name: entry.name.clone(),
            column,
            count: entry.count,
            sample: (is_estimated && !is_certain).then(examined),
            condition: extent.condition,
            extent: extent.sentence,
            is_pinpointed: extent.is_pinpointed,
            examples: entry.examples.clone(),
            remedy,
        });
    }
    causes.sort_by_key(|cause| Reverse(cause.count));
    causes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_add_up_and_leave_no_cause_that_was_seen_at_zero() {
        let seen = [(1999, 990), (1, 0), (0, 10)].map(|(sampled, listed)| Seen { sampled, listed });
        assert_eq!(share_out(1_000_001, &seen), [999_491, 500, 10]);
        assert_eq!(
            share_out(
                7,
                &[Seen {
                    sampled: 0,
                    listed: 0
                }]
            ),
            [7]
        );
    }
}
