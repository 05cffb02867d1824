//! The records and values gates, which are both read off a table's comparison.

use super::{AuditedTable, Gate, GateName};
use crate::base::{count, grouped};
use crate::compare::{FindingKind, TableResult, Verdict};
use crate::plan::TablePlan;

/// The most columns that one reason names.
const MAX_NAMED_COLUMNS: usize = 20;

/// Starts a table's audit from its comparison. The other three gates pass until they are run.
///
/// A comparison that failed leaves every gate undecided, and gives its error under `connection`.
pub fn judge(comparison: TableResult) -> AuditedTable {
    let mut gates = GateName::ALL.map(Gate::new);
    hold_for_records(&comparison, &mut gates[GateName::Records as usize]);
    hold_for_values(&comparison, &mut gates[GateName::Values as usize]);
    if let Some(error) = &comparison.error {
        for gate in &mut gates {
            gate.verdict = Verdict::Undecided;
        }
        gates[GateName::Connection as usize].hold(error.to_string());
    }
    AuditedTable {
        name: comparison.name.clone(),
        verdict: comparison.verdict,
        gates: gates.into(),
        inputs: Vec::new(),
        settings: Vec::new(),
        causes: comparison.causes.clone(),
        readings: comparison.readings.clone(),
        excused: comparison.excused.clone(),
        comparison,
    }
}

fn hold_for_records(comparison: &TableResult, gate: &mut Gate) {
    let counts = comparison.counts;
    let wordings = [
        (FindingKind::Missing, "row", "missing from the target"),
        (FindingKind::Extra, "row", "in the target only"),
        (
            FindingKind::Duplicate,
            "key",
            "with repeated rows that the sides do not share",
        ),
    ];
    for (kind, noun, what) in wordings {
        if counts[kind] > 0 {
            gate.hold(format!("{} {what}.", count(counts[kind], noun)));
        }
    }
    if counts.schema > 0 {
        let names: Vec<&str> = comparison
            .findings
            .iter()
            .filter(|finding| finding.kind == FindingKind::Schema)
            .map(|finding| finding.column.as_deref().unwrap_or("the table itself"))
            .take(MAX_NAMED_COLUMNS)
            .collect();
        gate.hold(format!("On one side only: {}.", names.join(", ")));
    }
}

fn hold_for_values(comparison: &TableResult, gate: &mut Gate) {
    if comparison.counts.value == 0 {
        return;
    }
    let columns: Vec<String> = comparison
        .columns
        .iter()
        .take(MAX_NAMED_COLUMNS)
        .map(|column| format!("{} ({})", column.name, grouped(column.value)))
        .collect();
    gate.hold(format!(
        "{} between source and target, in {}.",
        count(comparison.counts.value, "differing value"),
        columns.join(", ")
    ));
}

/// Holds the records gate for rows and columns that no finding names and no agreement excuses.
pub fn hold_unaccounted(plan: &TablePlan, audited: &mut AuditedTable) {
    let comparison = &audited.comparison;
    let gate = &mut audited.gates[GateName::Records as usize];
    if comparison.source_rows > 0 && comparison.rows_compared == 0 {
        gate.hold(format!(
            "None of the source's {} is promised. Mend the `where`, or agree the table \
             `unchecked`.",
            count(comparison.source_rows, "row")
        ));
    }
    if comparison.unpromised_rows.target > 0 && plan.others().is_none() {
        gate.hold(format!(
            "The target holds {} outside the promise. Add others = \"absent\" to the \
             agreement if there should be none, or others = \"unchecked\" if they may stay.",
            count(comparison.unpromised_rows.target, "row")
        ));
    }
    // Hidden columns are a `schema` finding, which has held the gate already. This adds why they
    // may be hidden.
    if let Some(reason) = &plan.inputs.source.table.hidden_columns {
        gate.reasons.push(reason.clone());
    }
}
