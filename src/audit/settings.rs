//! The settings gate: whether the comparison, as it is set up, could miss an error.

use super::{Gate, SettingProof};
use crate::base::{RedactableText, Result};
use crate::compare::StagedTable;
use crate::plan::{ColumnPlan, TablePlan};
use crate::testpack::{self, BlindSpot, CaseResult, CheckResult, Outcome, Proof, Status};

/// Proves the settings of the table at `index` of `group`, and plants errors under them.
///
/// The cases, blind spots and proofs are also added to `generated`, after those of earlier tables.
pub fn gate(
    group: &[StagedTable],
    index: usize,
    seed: u64,
    generated: &mut CheckResult,
    gate: &mut Gate,
) -> Result<Vec<SettingProof>> {
    let plan = &group[index].plan;
    let first_case = generated.cases.len();
    let first_spot = generated.blind_spots.len();
    let first_proof = generated.proofs.len();
    testpack::add_generated(group, index, seed, generated)?;

    for spot in &generated.blind_spots[first_spot..] {
        gate.hold(blind_spot_reason(spot));
    }
    if let Some(what) = plan.unagreed_view() {
        gate.hold(format!(
            "The target is {what}, which may only show the source's own rows. To accept that, \
             agree query = true in the table's section."
        ));
    }
    let cases = &generated.cases[first_case..];
    // A failed case that no setting is blamed for, as one on an exception is, has no blind spot.
    if gate.reasons.is_empty()
        && let Some(case) = cases.iter().find(|case| case.outcome.fails())
    {
        gate.hold(format!("The case {} fails.", case.name));
    }
    let mut settings = Vec::new();
    for proof in &generated.proofs[first_proof..] {
        if proof.status == Status::Unproved {
            gate.hold(unproved_reason(proof));
        }
        settings.push(with_examples(plan, proof, cases, gate));
    }
    Ok(settings)
}

fn blind_spot_reason(spot: &BlindSpot) -> RedactableText {
    let subject = spot.column.as_deref().unwrap_or("whole rows");
    let explanation = spot.gist.as_ref().unwrap_or(&spot.summary);
    RedactableText::from(format!("The comparison of {subject} cannot be trusted: "))
        .then(explanation.clone())
        .words(".")
}

fn unproved_reason(proof: &Proof) -> RedactableText {
    let subject = match &proof.column {
        Some(column) => format!("{} of {column} is unproved. ", proof.setting),
        None => format!("{} is unproved. ", proof.setting),
    };
    let reason = RedactableText::from(subject).then(proof.reason.clone());
    match proof.vouching_terms {
        Some(terms) => reason.words(format!(" To accept that, agree {terms} in its section.")),
        None => reason,
    }
}

/// Puts a caught error and an accepted variant from the table's `cases` beside a setting.
///
/// It holds the gate if errors could be planted under the setting, and none was caught.
fn with_examples(
    plan: &TablePlan,
    proof: &Proof,
    cases: &[CaseResult],
    gate: &mut Gate,
) -> SettingProof {
    let mut setting = SettingProof {
        term: proof.term(),
        status: proof.status,
        reason: proof.reason.clone(),
        caught: None,
        accepted: None,
    };
    let column = plan
        .columns
        .iter()
        .find(|column| Some(&column.name) == proof.column.as_ref());
    if !can_plant_errors(plan, proof, column) {
        return setting;
    }
    let cases: Vec<&CaseResult> = cases
        .iter()
        .filter(|case| case.column == proof.column)
        .collect();
    setting.caught = first_example(&cases, Outcome::Caught);
    setting.accepted = first_example(&cases, Outcome::Accepted);

    // A `convert` is part of an agreement and not a setting, so it needs no caught error.
    let convert = column.and_then(ColumnPlan::convert_term);
    let is_convert = convert.is_some_and(|convert| proof.is_of(&convert));
    let any_failed = cases.iter().any(|case| case.outcome.fails());
    if setting.caught.is_none() && !is_convert && !any_failed {
        gate.hold(format!(
            "No planted error was caught under {}, so nothing shows what it can see.",
            setting.term.text
        ));
    }
    setting
}

/// Whether errors can be planted under the setting of `proof`. They cannot under a query, in a
/// column that is not promised, or in an object whose members are columns of their own.
fn can_plant_errors(plan: &TablePlan, proof: &Proof, column: Option<&ColumnPlan>) -> bool {
    let is_query = plan.query_terms().iter().any(|query| proof.is_of(query));
    !is_query && column.is_none_or(|column| column.is_promised() && !column.is_container())
}

/// The first case with `outcome` to which the setting really applied.
fn first_example(cases: &[&CaseResult], outcome: Outcome) -> Option<CaseResult> {
    cases
        .iter()
        .copied()
        .find(|case| case.outcome == outcome && !case.skipped_setting)
        .cloned()
}
