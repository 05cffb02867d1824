//! A table's findings: listing them, giving them to a sink, and finding their causes.

use std::cmp::Reverse;

use crate::base::{Result, Side, count};
use crate::compare::{
    Cause, Diff, Finding, FindingSink, Listing, Mode, StagedTable, findings_query,
};
use crate::explain::{self, Unpaired};
use crate::plan::ColumnPlan;
use crate::value::Type;

pub struct Findings {
    /// Those that a report lists.
    pub listed: Vec<Finding>,
    pub causes: Vec<Cause>,
    pub of_schema: u64,
}

/// Gives every finding to `sink`, with its cause.
pub fn gather(diff: &Diff, mut sink: Option<&mut FindingSink>) -> Result<Findings> {
    let plan = &diff.table.plan;
    let mut listing = Listing::default();
    let mut of_schema = Vec::new();
    for (unpaired, mut finding) in schema_findings(diff.table, diff.mode) {
        of_schema.push(unpaired.explain(&mut finding));
        if let Some(sink) = &mut sink {
            sink.finding(&plan.name, &finding)?;
        }
        listing.add(finding);
    }
    // A cluster's findings may be too many to come here, so it writes them itself if it can.
    let mut wants_all = sink.is_some();
    if diff.table.is_remote()
        && diff.differing_rows > 0
        && let Some(sink) = &mut sink
    {
        wants_all = !sink.query(&plan.name, findings_query(diff)?.as_str())?;
    }
    let mut causes = explain::explain(diff, wants_all, &mut |raw, cause| {
        if sink.is_none() && listing.is_full() {
            return Ok(());
        }
        let finding = Finding {
            cause: Some(cause.clone()),
            ..raw.finding(plan, &diff.key)
        };
        if let Some(sink) = &mut sink {
            sink.finding(&plan.name, &finding)?;
        }
        listing.add(finding);
        Ok(())
    })?;
    let schema_count = of_schema.len() as u64;
    causes.extend(of_schema);
    causes.sort_by_key(|cause| Reverse(cause.count));
    Ok(Findings {
        listed: listing.into_findings(),
        causes,
        of_schema: schema_count,
    })
}

/// A finding for each column or path that holds data and is compared with nothing.
fn schema_findings(table: &StagedTable, mode: Mode) -> Vec<(Unpaired<'_>, Finding)> {
    let plan = &table.plan;
    let mut findings = Vec::new();
    for (index, column) in plan.columns.iter().enumerate() {
        if let Some(side) = only_side(table, column, mode)
            && !table.feeds_derive(index)
        {
            findings.push((
                Unpaired::Column(side, plan, column),
                Finding::schema(Some(&column.name), side),
            ));
        }
    }
    for path in &plan.uncompared_paths {
        let values = count(path.values, "value");
        let detail = format!(
            "no table compares this path, which holds {values} in the {}",
            path.side
        );
        findings.push((
            Unpaired::Path(path.side),
            Finding {
                detail: Some(detail),
                ..Finding::schema(Some(&path.shown), path.side)
            },
        ));
    }
    if let Some(reason) = &plan.inputs.source.table.hidden_columns {
        let finding = Finding {
            detail: Some(reason.to_string()),
            ..Finding::schema(Some("(hidden columns)"), Side::Source)
        };
        findings.push((Unpaired::HiddenColumns, finding));
    }
    findings
}

/// The side that has the column, if it needs a partner and has none.
fn only_side(table: &StagedTable, column: &ColumnPlan, mode: Mode) -> Option<Side> {
    let (side, field) = match (&column.fields.source, &column.fields.target) {
        (Some(field), None) => (Side::Source, field),
        (None, Some(field)) => (Side::Target, field),
        _ => return None,
    };
    if !column.is_promised() || mode == Mode::Settings && column.ignored.is_some() {
        return None;
    }
    if column.is_in_other_section {
        return None;
    }
    // An absent field is NULL to a table, so a column of NULLs needs no partner in documents.
    let can_be_absent = table.plan.inputs.iter().any(|input| input.is_documents())
        || field.column.value_type == Type::Any;
    if can_be_absent && table.filled(side, field) == 0 {
        return None;
    }
    Some(side)
}
