//! Compares one table, and chooses which of its findings a script mends.

use std::ops::ControlFlow;

use foldhash::HashSet;

use super::changes::{Deleting, TableRepair};
use super::documents;
use super::rows::{StillMissing, Writer};
use crate::base::{Result, Side, grouped};
use crate::compare::{Diff, FindingId, FindingKind, Mode, Purpose, RawFinding, StagedTable};
use crate::connect::script::{Language, Obstacle, TableScript};
use crate::engine::Engine;
use crate::plan::TablePlan;

/// A table's statements are held in memory to be ordered. Past this, loading it again is quicker.
const MAX_ROWS: u64 = 1_000_000;

/// Compares a table, and writes the statements that mend it.
///
/// Only what `reconcile run` reports is touched, so that no setting is overruled. The values are
/// those that the agreement asks for.
pub fn repair(
    engine: &Engine,
    plan: &TablePlan,
    language: Language,
    deleting: Deleting,
    still_missing: &mut StillMissing,
) -> Result<TableRepair> {
    let table = StagedTable::load(engine, plan, Purpose::for_both_modes(plan))?;
    let mut diff = Diff::of_table(&table, Mode::Settings)?;
    diff.apply_exceptions()?;
    let counts = diff.counts;
    if counts.total() == 0 {
        return Ok(TableRepair::default());
    }
    let script = match method_for(&diff, language)? {
        Method::Sql(script) => Some(script),
        Method::Documents => None,
        Method::Leave(obstacle) => return Ok(TableRepair::all_left(obstacle, counts.total())),
    };
    let mut reasons = diff.accepted.iter().flat_map(|accepted| &accepted.reasons);
    let accepts_missing = reasons.any(|reason| reason.counts.missing > 0);
    let mut unvisited = reported(&diff)?;
    if plan.has_settings() {
        diff = Diff::of_table(&table, Mode::Agreement)?;
        diff.apply_exceptions()?;
    }

    let mut repair = match &script {
        Some(script) => {
            let mut writer = Writer::new(plan, &diff.key, script.as_ref(), deleting, still_missing);
            visit(&diff, &mut unvisited, |finding| writer.add(finding))?;
            writer.finish()
        }
        None => {
            let mut findings = Vec::new();
            visit(&diff, &mut unvisited, |finding| findings.push(finding))?;
            documents::repair(plan, &findings, deleting)?
        }
    };
    if accepts_missing {
        repair.keep_extra_rows();
    }
    repair.leave("the key repeats", counts.duplicate);
    repair.leave(
        "a setting reports it, and the agreement does not",
        unvisited.len() as u64,
    );
    table.check_unchanged()?;
    if let Some(script) = script.filter(|_| plan.key.is_empty()) {
        if !repair.left.is_empty() {
            return Ok(with_no_change(repair, counts.total()));
        }
        repair.first = script.expect_rows(table.row_count(Side::Target), &script.table().name);
    }
    Ok(repair)
}

/// The findings of `diff` that are about one row.
fn reported(diff: &Diff) -> Result<HashSet<FindingId>> {
    let mut reported = HashSet::default();
    diff.for_each(|finding| {
        if finding.kind != FindingKind::Duplicate {
            reported.insert(finding.id());
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(reported)
}

/// Gives `mend` each finding that is in `unvisited`, and takes it out of that.
fn visit(
    diff: &Diff,
    unvisited: &mut HashSet<FindingId>,
    mut mend: impl FnMut(RawFinding),
) -> Result<()> {
    diff.for_each_whole(|finding| {
        if unvisited.remove(&finding.id()) {
            mend(finding);
        }
        Ok(ControlFlow::Continue(()))
    })
}

/// With no key, a changed row is one missing and one extra. To mend only half would lose it, or
/// double it. `findings` is how many the table has in all.
fn with_no_change(repair: TableRepair, findings: u64) -> TableRepair {
    let others = findings - repair.left.values().sum::<u64>();
    let mut unchanged = TableRepair {
        left: repair.left,
        left_rows: repair.left_rows,
        ..TableRepair::default()
    };
    unchanged.leave("with no key, a table is mended whole or not at all", others);
    unchanged
}

/// How a table is mended.
enum Method<'a> {
    Sql(Box<dyn TableScript + 'a>),
    /// By whole documents, in `mongosh`.
    Documents,
    Leave(Obstacle),
}

fn method_for<'a>(diff: &Diff<'a>, language: Language) -> Result<Method<'a>> {
    let (table, plan) = (diff.table, &diff.table.plan);
    let target = &plan.inputs.target;
    let leave = |why: &str| Ok(Method::Leave(why.to_owned()));
    // A document is written whole, with the parts that other sections compare.
    if plan.columns.iter().any(|column| column.redact)
        || (language == Language::Mongosh && plan.stores_redacted)
    {
        return leave("its values are redacted");
    }
    if diff.differing_rows > MAX_ROWS {
        let limit = grouped(MAX_ROWS);
        return leave(&format!(
            "more than the limit of {limit} rows differ: load the table again"
        ));
    }
    if let Some(what) = target.table.computed {
        return leave(&format!("the target is {what}"));
    }
    // A statement would not know what to write there, nor tell this row from another source's.
    if table.promise_picks_in_target() || table.filter_picks_in_target() {
        return leave("its `where` goes by a column that only the target has");
    }
    if language == Language::Mongosh {
        return match documents::check_is_copy(plan) {
            Ok(()) => Ok(Method::Documents),
            Err(obstacle) => leave(&obstacle),
        };
    }
    let (None, Some(source)) = (&target.nested, target.table.source()) else {
        return leave("the target is read as documents");
    };
    match source.script()? {
        Some(script) => Ok(Method::Sql(script)),
        None => leave("no script is safe for this kind of table: see the manual's page on repair"),
    }
}
