//! The report of generated cases: the blind settings, and a line for the rest.

use indexmap::IndexMap;

use super::{Block, show};
use crate::base::{Side, count, grouped};
use crate::compare::Verdict;
use crate::testpack::{BlindSpot, CaseResult, Outcome};

pub fn spot_blocks(spot: &BlindSpot, cases: &[&CaseResult]) -> Vec<Block> {
    let fact = |label: &str, text: String| (label.to_owned(), text);
    let subject = spot.column.as_ref().map_or(spot.table.clone(), |column| format!("{}.{column}", spot.table));
    let mut facts: Vec<_> = spot
        .terms
        .iter()
        .map(|term| {
            fact("setting", term.place.as_ref().map_or(term.text.clone(), |place| format!("{} at {place}", term.text)))
        })
        .collect();
    if let Some(case) = cases.iter().find(|case| case.table == spot.table && case.name == spot.example) {
        let verb = if case.outcome == Outcome::Missed { "passes" } else { "is reported" };
        facts.push(fact(
            "example",
            match &case.planted {
                Some(planted) => {
                    let shown = show::pair(planted.each_ref().map(Option::as_deref));
                    format!("{} against {} {verb}", shown[Side::Source], shown[Side::Target])
                }
                None => format!(
                    "{} {verb}",
                    case.missed.iter().chain(&case.unexpected).map(show::finding).next().unwrap_or_default()
                ),
            },
        ));
    }
    let unit = if spot.column.is_some() { "real cell" } else { "real row" };
    facts.extend(spot.hidden.map(|hidden| fact("today", format!("It hides {}.", count(hidden, unit)))));
    facts.push(fact(
        "either",
        format!("{}{}", spot.tighter, if spot.setting.is_some() { " This does the same:" } else { "" }),
    ));
    let mut blocks = vec![Block::Heading(Verdict::Hold, format!("{subject}: {}.", spot.summary))];
    if let Some(line) = &spot.setting {
        blocks.extend([Block::Facts(std::mem::take(&mut facts)), Block::Code(vec![line.clone()])]);
    }
    facts.extend(spot.agreement.as_ref().map(|_| fact("or     ", "Agree to the loss, with your reason:".to_owned())));
    blocks.extend((!facts.is_empty()).then_some(Block::Facts(facts)));
    blocks.extend(spot.agreement.as_ref().map(|line| Block::Code(vec![line.clone()])));
    blocks
}

/// One line for all of a table's columns that fail no case.
pub fn sound_fact(cases: &[&CaseResult]) -> Option<(String, String)> {
    const MOST_NAMED: usize = 20;
    let mut columns: IndexMap<&str, Vec<&CaseResult>> = IndexMap::new();
    cases.iter().for_each(|case| columns.entry(case.column.as_deref().unwrap_or("whole rows")).or_default().push(case));
    columns.retain(|_, cases| crate::testpack::verdict(cases.iter().copied()) == Verdict::Pass);
    let caught = columns.values().flatten().filter(|case| case.outcome == Outcome::Caught).count() as u64;
    let more =
        if columns.len() > MOST_NAMED { format!(" and {} more", columns.len() - MOST_NAMED) } else { String::new() };
    let named: Vec<&str> = columns.keys().take(MOST_NAMED).copied().collect();
    (!named.is_empty())
        .then(|| ("sound".to_owned(), format!("{}{more}: all {} errors caught", named.join(", "), grouped(caught))))
}
