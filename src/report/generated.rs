//! The report of generated cases: the blind and unproved settings, and a line for the rest.

use indexmap::IndexMap;

use super::run::term_text;
use super::{Block, show};
use crate::base::{Sides, count, grouped};
use crate::compare::Verdict;
use crate::plan::Term;
use crate::testpack::{BlindSpot, CaseResult, Outcome, Proof, Status};

pub fn spot_blocks(spot: &BlindSpot, cases: &[&CaseResult]) -> Vec<Block> {
    let fact = |label: &str, text: String| (label.to_owned(), text);
    let subject = spot.column.as_ref().map_or(spot.table.clone(), |column| {
        format!("{}.{column}", spot.table)
    });
    let mut facts: Vec<_> = spot
        .terms
        .iter()
        .map(|term| fact("setting", with_place(term)))
        .collect();
    if let Some(case) = cases
        .iter()
        .find(|case| case.table == spot.table && case.name == spot.example)
    {
        facts.push(fact("example", example(case)));
    }
    let unit = if spot.column.is_some() {
        "real cell"
    } else {
        "real row"
    };
    facts.extend(
        spot.hidden
            .map(|hidden| fact("today", format!("It hides {}.", count(hidden, unit)))),
    );
    facts.push(fact(
        if spot.agreement.is_some() {
            "either"
        } else {
            "to mend"
        },
        format!(
            "{}{}",
            spot.tighter,
            if spot.setting.is_some() {
                " This does the same:"
            } else {
                ""
            }
        ),
    ));
    let mut blocks = vec![Block::Heading(
        Verdict::Hold,
        format!("{subject}: {}.", spot.summary),
    )];
    if let Some(line) = &spot.setting {
        blocks.extend([
            Block::Facts(std::mem::take(&mut facts)),
            Block::Code(vec![line.clone()]),
        ]);
    }
    facts.extend(
        spot.agreement
            .as_ref()
            .map(|_| fact("or     ", "Agree to the loss, with your reason:".to_owned())),
    );
    blocks.extend((!facts.is_empty()).then_some(Block::Facts(facts)));
    blocks.extend(
        spot.agreement
            .as_ref()
            .map(|line| Block::Code(vec![line.clone()])),
    );
    blocks
}

/// A failed case in a few words, such as `"a" against "A" passes, where kind = "x"`.
pub fn example(case: &CaseResult) -> String {
    let verb = if case.outcome == Outcome::Missed {
        "passes"
    } else {
        "is reported"
    };
    let finding = case.missed.iter().chain(&case.unexpected).next();
    if let Some((other, planted)) = case.merged_with.as_ref().zip(case.planted.as_ref()) {
        let Sides { source, target } = show::pair(Sides {
            source: other.as_deref(),
            target: planted.source.as_deref(),
        });
        return format!("`convert` gives one result for {source} and {target}");
    }
    let named = finding.map(show::finding).unwrap_or_default();
    let shown = case
        .planted
        .as_ref()
        .map(|planted| show::pair(planted.each_ref().map(Option::as_deref)));
    let mut text = match (
        shown,
        finding.and_then(|finding| finding.detail.as_ref()),
        case.is_real(),
    ) {
        (Some(Sides { source, target }), Some(detail), true) => {
            format!("{detail}, in the real data: {source} and {target} ({named})")
        }
        (Some(Sides { source, target }), None, true) => {
            format!("{source} against {target} passes, in the real data ({named})")
        }
        (None, _, true) => "real rows that differ are outside the filter".to_owned(),
        (Some(Sides { source, target }), _, false) => format!("{source} against {target} {verb}"),
        (None, _, false) => format!("{named} {verb}"),
    };
    for (place, (name, value)) in case.given.iter().enumerate() {
        text += &format!(
            "{} {name} = {}",
            if place == 0 { ", where" } else { " and" },
            show::value(value.as_deref())
        );
    }
    text
}

/// `tolerance = "1" at reconcile.toml:7`
fn with_place(term: &Term) -> String {
    term.place.as_ref().map_or(term.text.clone(), |place| {
        format!("{} at {place}", term.text)
    })
}

/// A line for each setting that passes. The others get blocks of their own.
pub fn proof_facts(proofs: &[&Proof]) -> Vec<(String, String)> {
    const MAX_LISTED: usize = 20;
    let mut facts = Vec::new();
    for status in [Status::Vouched, Status::Proved] {
        let with_status: Vec<_> = proofs
            .iter()
            .filter(|proof| proof.status == status)
            .collect();
        for proof in with_status.iter().take(MAX_LISTED) {
            let why = proof
                .why
                .as_ref()
                .map_or(String::new(), |why| format!(" Why it is accepted: {why}"));
            facts.push((
                status.name().to_owned(),
                format!("{}. {}{why}", term_text(&proof.term()), proof.reason),
            ));
        }
        if with_status.len() > MAX_LISTED {
            facts.push((
                status.name().to_owned(),
                format!("And {} more.", with_status.len() - MAX_LISTED),
            ));
        }
    }
    facts
}

/// What to do about a setting that has neither a proof nor a missed error.
pub fn unproved_blocks(proof: &Proof) -> Vec<Block> {
    let fact = |label: &str, text: String| (label.to_owned(), text);
    let mut facts = vec![
        fact("setting", with_place(&proof.term())),
        fact("reason", proof.reason.to_string()),
        fact(
            "either",
            "Delete the setting, or write it so that it can be proved.".to_owned(),
        ),
    ];
    let mut agreement = None;
    if let Some(terms) = proof.vouching_terms {
        facts.push(fact(
            "or",
            "If you know that it hides nothing, vouch for it in its section:".to_owned(),
        ));
        agreement = Some(Block::Code(vec![format!(
            "agree = {{ {terms}, why = \"…\" }}"
        )]));
    }
    let heading = format!(
        "{}: unproved. No error was seen to get through, but one may.",
        proof.subject()
    );
    let mut blocks = vec![Block::Heading(Verdict::Hold, heading), Block::Facts(facts)];
    blocks.extend(agreement);
    blocks
}

/// One line for all of a table's columns that fail no case, and whose settings are all proved.
pub fn sound_fact(cases: &[&CaseResult], proofs: &[&Proof]) -> Option<(String, String)> {
    const MAX_NAMED: usize = 20;
    let mut columns: IndexMap<&str, Vec<&CaseResult>> = IndexMap::new();
    cases.iter().for_each(|case| {
        columns
            .entry(case.column.as_deref().unwrap_or("whole rows"))
            .or_default()
            .push(case)
    });
    columns.retain(|_, cases| crate::testpack::verdict(cases.iter().copied()) == Verdict::Pass);
    for proof in proofs.iter().filter(|proof| proof.status != Status::Proved) {
        columns.shift_remove(proof.column.as_deref().unwrap_or("whole rows"));
    }
    let caught = columns
        .values()
        .flatten()
        .filter(|case| case.outcome == Outcome::Caught)
        .count() as u64;
    let more = if columns.len() > MAX_NAMED {
        format!(" and {} more", columns.len() - MAX_NAMED)
    } else {
        String::new()
    };
    let named: Vec<&str> = columns.keys().take(MAX_NAMED).copied().collect();
    (!named.is_empty()).then(|| {
        (
            "sound".to_owned(),
            format!(
                "{}{more}: all {} errors caught",
                named.join(", "),
                grouped(caught)
            ),
        )
    })
}
