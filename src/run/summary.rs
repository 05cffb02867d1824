//! One table's comparison to its result.

use std::time::Instant;

use super::findings;
use crate::base::{Result, Side, verbose};
use crate::compare::{
    ColumnCount, Counts, Diff, FindingSink, Mode, StagedTable, TableResult, Verdict,
    allowance_note, count_excused, is_compared,
};
use crate::explain;
use crate::plan::ColumnPlan;

/// Compares a table's real rows. Every finding goes to `sink`, and the first are in the result.
pub fn judge(
    table: &StagedTable,
    mode: Mode,
    sink: Option<&mut FindingSink>,
) -> Result<TableResult> {
    summarize(&compare(table, mode)?, sink)
}

pub fn compare(table: &StagedTable, mode: Mode) -> Result<Diff<'_>> {
    let started = Instant::now();
    table.engine.progress().step("comparing", &table.plan.name);
    let mut diff = Diff::of_table(table, mode)?;
    diff.apply_exceptions()?;
    verbose::step(&format!("compared {}", table.plan.name), started);
    Ok(diff)
}

pub fn summarize(diff: &Diff, sink: Option<&mut FindingSink>) -> Result<TableResult> {
    let (table, plan, mode) = (diff.table, &diff.table.plan, diff.mode);
    let findings = findings::gather(diff, sink)?;
    let counts = Counts {
        schema: findings.of_schema,
        ..diff.counts
    };

    let allowed = if mode == Mode::Settings {
        plan.settings.allowed()
    } else {
        0
    };
    let mut notes = plan.notes.clone();
    notes.extend(explain::notes(diff)?);
    notes.extend(allowance_note(allowed, diff.differing_rows));
    notes.iter_mut().for_each(|note| plan.redact(note));

    let columns = column_counts(diff);
    let holds_cells = |column: &&ColumnPlan| is_compared(column, mode) && !column.is_container();
    let verdict = Verdict::pass_if(counts.schema == 0 && diff.differing_rows <= allowed);
    Ok(TableResult {
        source_rows: table.row_count(Side::Source),
        target_rows: table.row_count(Side::Target),
        rows_compared: diff.scope.compared,
        cells_compared: diff.scope.compared
            * plan.columns.iter().filter(holds_cells).count() as u64,
        unpromised_rows: diff.scope.unpromised,
        counts,
        hidden: columns.iter().map(|column| column.hidden).sum(),
        causes: findings.causes,
        notes,
        findings: findings.listed,
        columns,
        read: Some(table.inputs_read()),
        key: plan
            .key
            .iter()
            .map(|&index| plan.columns[index].name.clone())
            .collect(),
        settings: plan.setting_terms(),
        agreements: plan.agreement_terms(),
        excused: count_excused(diff)?,
        accepted: diff.accepted.clone(),
        readings: plan.reading_terms(),
        ..TableResult::new(&plan.name, verdict)
    })
}

/// The columns that have findings or hidden cells.
fn column_counts(diff: &Diff) -> Vec<ColumnCount> {
    let mut counts = Vec::new();
    for (index, column) in diff.table.plan.columns.iter().enumerate() {
        let (value, hidden) = (diff.differing(index), diff.hidden(index));
        if value + hidden > 0 {
            counts.push(ColumnCount {
                name: column.name.clone(),
                value,
                hidden,
            });
        }
    }
    counts
}
