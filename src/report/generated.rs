//! The parts of a report that are about generated cases.
//!
//! Each blind or unproved setting gets blocks of its own, which say how to mend it. The settings
//! and columns that pass get a line.

use indexmap::IndexMap;

use super::page::{Fact, fact};
use super::text::{WHOLE_ROWS, subject, term_text};
use super::{Block, show};
use crate::base::{Sides, count, grouped};
use crate::compare::Verdict;
use crate::plan::Term;
use crate::testpack::{BlindSpot, CaseResult, Outcome, Proof, Status};

/// Describes a blind spot and how to mend it. Its example is looked up in `cases`.
pub fn spot_blocks(spot: &BlindSpot, cases: &[&CaseResult]) -> Vec<Block> {
    let subject = subject(&spot.table, spot.column.as_deref());
    let heading = format!("{subject}: {}.", spot.summary);
    let mut blocks = vec![Block::Heading(Verdict::Hold, heading)];

    let mut facts = spot_facts(spot, cases);
    let label = if spot.agreement.is_some() {
        "either"
    } else {
        "to mend"
    };
    if let Some(setting) = &spot.setting {
        facts.push(fact(label, format!("{} This does the same:", spot.tighter)));
        blocks.push(Block::Facts(std::mem::take(&mut facts)));
        blocks.push(Block::Code(vec![setting.clone()]));
    } else {
        facts.push(fact(label, spot.tighter.clone()));
    }

    if let Some(agreement) = &spot.agreement {
        // The label is padded so that it lines up with those above, even in a block of its own.
        facts.push(fact("or     ", "Agree to the loss, with your reason:"));
        blocks.push(Block::Facts(facts));
        blocks.push(Block::Code(vec![agreement.clone()]));
    } else if !facts.is_empty() {
        blocks.push(Block::Facts(facts));
    }
    blocks
}

/// The settings to blame for a blind spot, an example, and how much real data it hides.
fn spot_facts(spot: &BlindSpot, cases: &[&CaseResult]) -> Vec<Fact> {
    let mut facts = Vec::new();
    for term in &spot.terms {
        facts.push(fact("setting", with_place(term)));
    }
    if let Some(example) = spot_example(spot, cases) {
        facts.push(fact("example", example));
    }
    if let Some(hidden) = spot.hidden {
        let unit = if spot.column.is_some() {
            "real cell"
        } else {
            "real row"
        };
        facts.push(fact("today", format!("It hides {}.", count(hidden, unit))));
    }
    facts
}

/// Describes the case that a blind spot names as its example, if that is among `cases`.
pub fn spot_example(spot: &BlindSpot, cases: &[&CaseResult]) -> Option<String> {
    let case = cases
        .iter()
        .find(|case| case.table == spot.table && case.name == spot.example)?;
    Some(describe_failed_case(case))
}

/// Describes a failed case in a few words, such as `"a" against "A" passes, where kind = "x"`.
fn describe_failed_case(case: &CaseResult) -> String {
    if let Some(other) = &case.merged_with
        && let Some(planted) = &case.planted
    {
        let Sides { source, target } = show::pair(Sides {
            source: other.as_deref(),
            target: planted.source.as_deref(),
        });
        return format!("`convert` gives one result for {source} and {target}");
    }
    let mut text = describe_outcome(case);
    for (index, (name, value)) in case.given.iter().enumerate() {
        let joiner = if index == 0 { ", where" } else { " and" };
        text += &format!("{joiner} {name} = {}", show::value(value.as_deref()));
    }
    text
}

/// Says what a failed case compared, and what the comparison made of it.
fn describe_outcome(case: &CaseResult) -> String {
    let finding = case.missed.first().or(case.unexpected.first());
    let finding_text = finding.map(show::finding).unwrap_or_default();
    let values = planted_values(case);
    if case.is_real() {
        let Some(Sides { source, target }) = values else {
            return "real rows that differ are outside the filter".to_owned();
        };
        return match finding.and_then(|finding| finding.detail.as_ref()) {
            Some(detail) => {
                format!("{detail}, in the real data: {source} and {target} ({finding_text})")
            }
            None => format!("{source} against {target} passes, in the real data ({finding_text})"),
        };
    }
    let verb = if case.outcome == Outcome::Missed {
        "passes"
    } else {
        "is reported"
    };
    match values {
        Some(Sides { source, target }) => format!("{source} against {target} {verb}"),
        None => format!("{finding_text} {verb}"),
    }
}

/// Shows the two cells that a generated case compares, if it is about cells.
pub fn planted_values(case: &CaseResult) -> Option<Sides<String>> {
    let planted = case.planted.as_ref()?;
    Some(show::pair(planted.each_ref().map(Option::as_deref)))
}

/// Shows a term and where it was written, such as `tolerance = "1" at reconcile.toml:7`.
fn with_place(term: &Term) -> String {
    match &term.place {
        Some(place) => format!("{} at {place}", term.text),
        None => term.text.clone(),
    }
}

/// One line for each setting that passes. The others get blocks of their own.
pub fn proof_facts(proofs: &[&Proof]) -> Vec<Fact> {
    const MAX_LISTED: usize = 20;
    let mut facts = Vec::new();
    for status in [Status::Vouched, Status::Proved] {
        let with_status: Vec<_> = proofs
            .iter()
            .filter(|proof| proof.status == status)
            .collect();
        for proof in with_status.iter().take(MAX_LISTED) {
            let mut text = format!("{}. {}", term_text(&proof.term()), proof.reason);
            if let Some(why) = &proof.why {
                text += &format!(" Why it is accepted: {why}");
            }
            facts.push(fact(status.name(), text));
        }
        if with_status.len() > MAX_LISTED {
            let more = with_status.len() - MAX_LISTED;
            facts.push(fact(status.name(), format!("And {more} more.")));
        }
    }
    facts
}

/// Says what to do about a setting that has neither a proof nor a missed error.
pub fn unproved_blocks(proof: &Proof) -> Vec<Block> {
    let mut facts = vec![
        fact("setting", with_place(&proof.term())),
        fact("reason", proof.reason.to_string()),
        fact(
            "either",
            "Delete the setting, or write it so that it can be proved.",
        ),
    ];
    if proof.vouching_terms.is_some() {
        facts.push(fact(
            "or",
            "If you know that it hides nothing, vouch for it in its section:",
        ));
    }
    let heading = format!(
        "{}: unproved. No error was seen to get through, but one may.",
        proof.subject()
    );
    let mut blocks = vec![Block::Heading(Verdict::Hold, heading), Block::Facts(facts)];
    if let Some(terms) = proof.vouching_terms {
        let agreement = format!("agree = {{ {terms}, why = \"…\" }}");
        blocks.push(Block::Code(vec![agreement]));
    }
    blocks
}

/// One line that names a table's sound columns, if it has any. A column is sound if its cases pass
/// and all its settings are proved.
pub fn sound_fact(cases: &[&CaseResult], proofs: &[&Proof]) -> Option<Fact> {
    const MAX_NAMED: usize = 20;
    let mut columns: IndexMap<&str, Vec<&CaseResult>> = IndexMap::new();
    for &case in cases {
        let column = case.column.as_deref().unwrap_or(WHOLE_ROWS);
        columns.entry(column).or_default().push(case);
    }
    columns.retain(|_, cases| crate::testpack::verdict(cases.iter().copied()) == Verdict::Pass);
    for proof in proofs.iter().filter(|proof| proof.status != Status::Proved) {
        columns.shift_remove(proof.column.as_deref().unwrap_or(WHOLE_ROWS));
    }
    if columns.is_empty() {
        return None;
    }

    let named: Vec<&str> = columns.keys().take(MAX_NAMED).copied().collect();
    let mut names = named.join(", ");
    if columns.len() > MAX_NAMED {
        names += &format!(" and {} more", columns.len() - MAX_NAMED);
    }
    let caught = columns
        .values()
        .flatten()
        .filter(|case| case.outcome == Outcome::Caught)
        .count();
    let text = format!("{names}: all {} errors caught", grouped(caught as u64));
    Some(fact("sound", text))
}
