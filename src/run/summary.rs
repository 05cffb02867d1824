//! One table's comparison to its result.

use std::ops::ControlFlow;
use std::time::Instant;

use crate::base::{Result, Side, count, verbose};
use crate::compare::{
    ColumnCount, Counts, Diff, Finding, FindingSink, Listing, MAX_LISTED, Mode, StagedTable,
    TableResult, Verdict, allowance_note, count_excused, findings_query, is_compared,
};
use crate::explain::{self, DifferingCells};
use crate::plan::ColumnPlan;
use crate::value::Type;

/// Compares a table's real rows. Every finding goes to `sink`, and the first are in the result.
pub fn judge(
    table: &StagedTable,
    mode: Mode,
    sink: Option<&mut FindingSink>,
) -> Result<TableResult> {
    summarize(&compare(table, mode)?, mode, sink)
}

pub fn compare(table: &StagedTable, mode: Mode) -> Result<Diff<'_>> {
    let started = Instant::now();
    table.engine.progress().step("comparing", &table.plan.name);
    let diff = Diff::of_table(table, mode)?;
    verbose::step(&format!("compared {}", table.plan.name), started);
    Ok(diff)
}

pub fn summarize(diff: &Diff, mode: Mode, sink: Option<&mut FindingSink>) -> Result<TableResult> {
    let (table, plan) = (diff.table, &diff.table.plan);
    let of_schema = schema_findings(table, mode);
    let counts = Counts {
        schema: of_schema.len() as u64,
        ..diff.counts
    };
    let (findings, cells) = list_findings(diff, of_schema, sink)?;

    let allowed = if mode == Mode::Settings {
        plan.settings.allowed()
    } else {
        0
    };
    let mut notes = plan.notes.clone();
    notes.extend(explain::notes(diff, &cells)?);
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
        notes,
        findings,
        columns,
        read: Some(table.inputs_read()),
        key: plan
            .key
            .iter()
            .map(|&index| plan.columns[index].name.clone())
            .collect(),
        settings: plan.setting_terms(),
        agreements: plan.agreement_terms(),
        excused: count_excused(diff),
        readings: plan.reading_terms(),
        ..TableResult::new(&plan.name, verdict)
    })
}

/// Gives every finding to `sink`, and gives back those that a report lists.
fn list_findings(
    diff: &Diff,
    of_schema: Vec<Finding>,
    mut sink: Option<&mut FindingSink>,
) -> Result<(Vec<Finding>, DifferingCells)> {
    let plan = &diff.table.plan;
    let mut cells = DifferingCells::default();
    let mut listing = Listing::default();
    for finding in of_schema {
        if let Some(sink) = &mut sink {
            sink.finding(&plan.name, &finding)?;
        }
        listing.add(finding);
    }
    // A cluster's findings may be too many to come here, so it writes them itself if it can.
    let is_remote = diff.table.is_remote();
    if is_remote
        && diff.differing_rows > 0
        && let Some(taker) = &mut sink
        && taker.query(findings_query(diff)?.as_str())?
    {
        sink = None;
    }
    let limit = if sink.is_none() || is_remote {
        Some(MAX_LISTED)
    } else {
        None
    };
    diff.for_each(limit, |raw| {
        cells.keep(&raw);
        let finding = raw.finding(plan, &diff.key);
        match &mut sink {
            Some(sink) => sink.finding(&plan.name, &finding)?,
            None if listing.is_full() => return Ok(ControlFlow::Break(())),
            None => {}
        }
        listing.add(finding);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok((listing.into_findings(), cells))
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

/// A finding for each column or path that holds data and is compared with nothing.
fn schema_findings(table: &StagedTable, mode: Mode) -> Vec<Finding> {
    let plan = &table.plan;
    let mut findings: Vec<Finding> = plan
        .columns
        .iter()
        .filter_map(|column| unpaired_column(table, column, mode))
        .collect();
    for path in &plan.uncompared_paths {
        let values = count(path.values, "value");
        findings.push(Finding {
            detail: Some(format!(
                "no table compares this path, which holds {values} in the {}",
                path.side
            )),
            ..Finding::schema(Some(&path.shown), path.side)
        });
    }
    if let Some(reason) = &plan.inputs.source.table.hidden_columns {
        findings.push(Finding {
            detail: Some(reason.to_string()),
            ..Finding::schema(Some("(hidden columns)"), Side::Source)
        });
    }
    findings
}

fn unpaired_column(table: &StagedTable, column: &ColumnPlan, mode: Mode) -> Option<Finding> {
    let (side, field) = match (&column.fields.source, &column.fields.target) {
        (Some(field), None) => (Side::Source, field),
        (None, Some(field)) => (Side::Target, field),
        _ => return None,
    };
    if !column.is_promised() || mode == Mode::Settings && column.ignored.is_some() {
        return None;
    }
    // An absent field is NULL to a table, so a column of NULLs needs no partner in documents.
    let can_be_absent = table.plan.inputs.iter().any(|input| input.is_documents())
        || field.column.value_type == Type::Any;
    if can_be_absent && table.filled(side, field) == 0 {
        return None;
    }
    Some(Finding::schema(Some(&column.name), side))
}
