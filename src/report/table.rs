//! One table's comparison, as the reports of a run and of an audit both show it.

use std::cmp::Reverse;

use super::coverage::at_most;
use super::page::{Fact, fact};
use super::text::{read_facts, term_text};
use super::{Block, show};
use crate::base::{Side, count, grouped};
use crate::compare::{Finding, FindingKind, KeyGroup, Recheck, TableResult};

/// With more tables than this, most take one line each.
pub const MAX_IN_FULL: usize = 3;

/// How many tables, and how many of their notes, are shown after the causes of many.
const MAX_IN_BRIEF: usize = 12;

/// A table with no more findings than this has them all shown. Otherwise its causes stand for them.
const MAX_SHOWN: u64 = 6;
/// How many of a table's settings are shown.
const MAX_SETTINGS: usize = 12;
/// How many keys are shown for each outcome of a recheck.
const MAX_RECHECKED_KEYS: usize = 3;

/// Sums a table up in a few words, such as `4 findings (3 value, 1 missing)`.
pub fn summary(table: &TableResult) -> String {
    if table.error.is_some() {
        return "could not be read".to_owned();
    }
    let kinds: Vec<String> = FindingKind::ALL
        .into_iter()
        .filter(|kind| table.counts[*kind] > 0)
        .map(|kind| format!("{} {}", grouped(table.counts[kind]), kind.name()))
        .collect();
    if !kinds.is_empty() {
        let total = count(table.counts.total(), "finding");
        format!("{total} ({})", kinds.join(", "))
    } else if table.read.is_none() {
        "not compared".to_owned()
    } else if let Some(accepted) = table
        .accepted
        .as_ref()
        .filter(|accepted| accepted.total() > 0)
    {
        format!("no findings but {} accepted", grouped(accepted.total()))
    } else {
        "no findings".to_owned()
    }
}

/// Shows a table in full: its verdict, what was read, and its findings if they are few.
pub fn table_blocks(table: &TableResult) -> Vec<Block> {
    let mut blocks = vec![
        Block::Heading(table.verdict, format!("{}: {}", table.name, summary(table))),
        Block::Facts(table_facts(table)),
    ];
    if table.hidden > 0 {
        let rows = table.columns.iter().map(|column| {
            [
                column.name.clone(),
                grouped(column.value),
                grouped(column.hidden),
            ]
        });
        blocks.push(Block::table(["column", "differing", "hidden"], rows));
    }
    if table.counts.total() <= MAX_SHOWN && table.causes.iter().any(|cause| cause.count > 1) {
        blocks.push(Block::Facts(
            table.findings.iter().flat_map(finding_facts).collect(),
        ));
    }
    blocks
}

/// Shows many tables after their causes. Only what no cause tells gets more than a line.
pub fn blocks_in_brief(tables: &[&TableResult]) -> Vec<Block> {
    let needs_room =
        |table: &&TableResult| table.error.is_some() || table.hidden > 0 || table.recheck.is_some();
    let (in_full, mut in_brief): (Vec<&TableResult>, Vec<&TableResult>) =
        tables.iter().copied().partition(needs_room);
    in_brief.sort_by_key(|table| Reverse((table.verdict, table.counts.total())));
    let (differing, same): (Vec<&TableResult>, Vec<&TableResult>) =
        in_brief.iter().partition(|table| table.counts.total() > 0);
    let mut facts = Vec::new();
    for line in at_most(
        differing
            .iter()
            .map(|table| format!("{}: {}", table.name, summary(table)))
            .collect(),
        MAX_IN_BRIEF,
    ) {
        facts.push(fact("differs", line));
    }
    let same: Vec<String> = same
        .iter()
        .filter(|table| table.read.is_some())
        .map(|table| table.name.clone())
        .collect();
    if !same.is_empty() {
        facts.push(fact("matches", at_most(same, MAX_IN_BRIEF).join(", ")));
    }
    let notes = in_brief.iter().flat_map(|table| {
        table
            .notes
            .iter()
            .map(|note| format!("{}: {note}", table.name))
    });
    facts.extend(
        at_most(notes.collect(), MAX_IN_BRIEF)
            .into_iter()
            .map(|note| fact("note", note)),
    );
    let settings = in_brief
        .iter()
        .map(|table| table.settings.len() as u64)
        .sum();
    if settings > 0 {
        facts.push(fact(
            "settings",
            format!(
                "{} applied. `testpack check` shows what they cannot see.",
                count(settings, "setting")
            ),
        ));
    }
    let mut blocks: Vec<Block> = in_full.into_iter().flat_map(table_blocks).collect();
    if !facts.is_empty() {
        blocks.extend([Block::Title("Tables".to_owned()), Block::Facts(facts)]);
    }
    blocks
}

/// The lines under a table's heading.
fn table_facts(table: &TableResult) -> Vec<Fact> {
    let mut facts = Vec::new();
    if let Some(read) = &table.read {
        facts.extend(read_facts(read));
    }
    if let Some(error) = &table.error {
        facts.push(fact("error", error.to_string()));
    }
    if !table.key.is_empty() {
        facts.push(fact("key", table.key.join(", ")));
    }
    for term in table.settings.iter().take(MAX_SETTINGS) {
        facts.push(fact("setting", term_text(term)));
    }
    if table.settings.len() > MAX_SETTINGS {
        let more = table.settings.len() - MAX_SETTINGS;
        facts.push(fact("setting", format!("and {more} more")));
    }
    if table.hidden > 0 {
        let hidden = count(table.hidden, "real difference");
        let text = format!("The settings let through {hidden} that the agreement does not allow.");
        facts.push(fact("hidden", text));
    }
    if let Some(recheck) = &table.recheck {
        facts.extend(recheck_facts(recheck));
    }
    for note in &table.notes {
        facts.push(fact("note", note.to_string()));
    }
    facts
}

/// Says what became of the keys that differed at first.
fn recheck_facts(recheck: &Recheck) -> [Fact; 3] {
    let settled = format!("matched within {}", count(recheck.rounds.into(), "recheck"));
    let changing = "changed again, and did not match yet";
    let wrong = "stood still, and did not match";
    [
        fact("settled", describe_keys(&recheck.settled, &settled)),
        fact("changing", describe_keys(&recheck.changing, changing)),
        fact("wrong", describe_keys(&recheck.wrong, wrong)),
    ]
}

/// Counts a group of keys and names the first few, as in `2 keys <outcome>: id=1; id=2`.
fn describe_keys(group: &KeyGroup, outcome: &str) -> String {
    let total = count(group.count, "key");
    if group.count == 0 {
        return total;
    }
    let keys: Vec<String> = group
        .keys
        .iter()
        .take(MAX_RECHECKED_KEYS)
        .map(show::key)
        .collect();
    let mut text = format!("{total} {outcome}: {}", keys.join("; "));
    if group.count > MAX_RECHECKED_KEYS as u64 {
        text += "; …";
    }
    text
}

/// One line that names a finding. For a differing value, a line for each side follows.
fn finding_facts(finding: &Finding) -> Vec<Fact> {
    let lacking = match finding.kind {
        FindingKind::Missing => "not in the target",
        FindingKind::Extra => "not in the source",
        _ => "",
    };
    let mut parts = vec![
        show::key(&finding.key),
        finding.column.clone().unwrap_or_default(),
        finding
            .path
            .as_ref()
            .map(|path| format!("at {path}"))
            .unwrap_or_default(),
        lacking.to_owned(),
        show::remarks(finding),
    ];
    parts.retain(|part| !part.is_empty());
    let mut facts = vec![fact(finding.kind.name(), parts.join(", "))];
    if finding.kind == FindingKind::Value {
        let shown = show::differing(finding);
        for side in Side::BOTH {
            facts.push(fact(&format!("  {side}"), shown[side].clone()));
        }
    }
    facts
}
