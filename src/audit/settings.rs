//! The settings gate: whether the comparison, as it is set up, could miss an error.

use super::{Gate, SettingProof};
use crate::base::{RedactableText, Result};
use crate::compare::StagedTable;
use crate::plan::TablePlan;
use crate::testpack::{self, CaseResult, CheckResult, Outcome, Proof, Status};

/// Proves the settings of the table `own` and plants errors under them. The results go into `generated` too.
pub fn gate(
    group: &[StagedTable],
    own: usize,
    seed: u64,
    generated: &mut CheckResult,
    gate: &mut Gate,
) -> Result<Vec<SettingProof>> {
    let plan = &group[own].plan;
    let (cases, spots, proofs) = (
        generated.cases.len(),
        generated.blind_spots.len(),
        generated.proofs.len(),
    );
    testpack::add_generated(group, own, seed, generated)?;
    for spot in &generated.blind_spots[spots..] {
        let subject = spot.column.as_deref().unwrap_or("whole rows");
        let reason =
            RedactableText::from(format!("The comparison of {subject} cannot be trusted: "));
        gate.hold(
            reason
                .then(spot.gist.as_ref().unwrap_or(&spot.summary).clone())
                .words("."),
        );
    }
    if let Some(what) = plan.unagreed_view() {
        gate.hold(format!(
            "The target is {what}, which may only show the source's own rows. To accept that, agree query = true in \
             the table's section."
        ));
    }
    let mut settings = Vec::new();
    for proof in &generated.proofs[proofs..] {
        if proof.status == Status::Unproved {
            gate.hold(unproved(proof));
        }
        settings.push(with_examples(plan, proof, &generated.cases[cases..], gate));
    }
    Ok(settings)
}

fn unproved(proof: &Proof) -> RedactableText {
    let of_column = proof
        .column
        .as_ref()
        .map_or(String::new(), |column| format!(" of {column}"));
    let reason = RedactableText::from(format!("{}{of_column} is unproved. ", proof.setting))
        .then(proof.reason.clone());
    match proof.vouching_terms {
        Some(terms) => reason.words(format!(" To accept that, agree {terms} in its section.")),
        None => reason,
    }
}

/// Puts a caught error and an accepted variant beside a setting. It holds the gate if none was caught.
fn with_examples(
    plan: &TablePlan,
    proof: &Proof,
    cases: &[CaseResult],
    gate: &mut Gate,
) -> SettingProof {
    let term = proof.term();
    let column = plan
        .columns
        .iter()
        .find(|column| Some(&column.name) == proof.column.as_ref());
    let is_testable = !plan.query_terms().iter().any(|query| proof.is_of(query))
        && column.is_none_or(|column| column.is_promised() && !column.is_container());
    let own: Vec<&CaseResult> = cases
        .iter()
        .filter(|case| is_testable && case.column == proof.column)
        .collect();
    let with = |outcome: Outcome| {
        own.iter()
            .find(|case| case.outcome == outcome && !case.skipped_setting)
            .map(|case| (*case).clone())
    };
    let (caught, accepted) = (with(Outcome::Caught), with(Outcome::Accepted));
    let is_setting = column
        .and_then(|column| column.convert_term())
        .is_none_or(|convert| !proof.is_of(&convert));
    if is_testable && is_setting && caught.is_none() && !own.iter().any(|case| case.outcome.fails())
    {
        gate.hold(format!(
            "No planted error was caught under {}, so nothing shows what it can see.",
            term.text
        ));
    }
    SettingProof {
        term,
        status: proof.status,
        reason: proof.reason.clone(),
        caught,
        accepted,
    }
}
