//! One table's comparison, as the reports of a run and of an audit both show it.

use std::collections::HashMap;

use super::page::{Fact, fact};
use super::text::{read_facts, term_text};
use super::{Block, show};
use crate::base::{Side, count, grouped};
use crate::compare::{Finding, FindingKind, KeyGroup, Recheck, TableResult};

/// How many of a table's findings are shown.
const MAX_EXAMPLES: usize = 12;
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
    } else {
        "no findings".to_owned()
    }
}

/// Shows a table in full: its verdict, what was read, its differing columns and some findings.
pub fn table_blocks(table: &TableResult) -> Vec<Block> {
    let mut blocks = vec![
        Block::Heading(table.verdict, format!("{}: {}", table.name, summary(table))),
        Block::Facts(table_facts(table)),
    ];
    if !table.columns.is_empty() {
        let rows = table.columns.iter().map(|column| {
            [
                column.name.clone(),
                grouped(column.value),
                grouped(column.hidden),
            ]
        });
        blocks.push(Block::table(["column", "differing", "hidden"], rows));
    }
    let examples = pick_examples(&table.findings);
    if !examples.is_empty() && table.read.is_some() {
        let facts = examples.iter().copied().flat_map(example_facts).collect();
        blocks.push(Block::Facts(facts));
    }
    let more = table.counts.total().saturating_sub(examples.len() as u64);
    if more > 0 {
        let text = format!("And {} more. A findings file has them all.", grouped(more));
        blocks.push(Block::Paragraph(text));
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

/// Picks the first few findings of each kind and column, so that one noisy column does not crowd
/// out the rest. They stay in their original order.
fn pick_examples(findings: &[Finding]) -> Vec<&Finding> {
    // A finding's rank is the number of earlier findings with the same kind and column.
    let mut seen: HashMap<(FindingKind, Option<&str>), usize> = HashMap::new();
    let mut ranked: Vec<(usize, usize)> = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        let rank = seen
            .entry((finding.kind, finding.column.as_deref()))
            .or_default();
        ranked.push((*rank, index));
        *rank += 1;
    }
    ranked.sort_unstable();
    ranked.truncate(MAX_EXAMPLES);
    ranked.sort_unstable_by_key(|(_, index)| *index);
    ranked
        .into_iter()
        .map(|(_, index)| &findings[index])
        .collect()
}

/// One line that names a finding. For a differing value, a line for each side follows.
fn example_facts(finding: &Finding) -> Vec<Fact> {
    let mut parts = vec![
        show::key(&finding.key),
        finding.column.clone().unwrap_or_default(),
        finding.detail.clone().unwrap_or_default(),
    ];
    parts.retain(|part| !part.is_empty());
    let mut facts = vec![fact(finding.kind.name(), parts.join(", "))];
    if finding.kind == FindingKind::Value {
        let shown = show::pair(show::values_of(finding));
        for side in Side::BOTH {
            facts.push(fact(&format!("  {side}"), shown[side].clone()));
        }
    }
    facts
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;

    use super::{MAX_EXAMPLES, pick_examples, summary};
    use crate::compare::{Finding, FindingKind, TableResult, Verdict};

    fn value_finding(column: &str) -> Finding {
        Finding::new(FindingKind::Value, IndexMap::new(), Some(column.to_owned()))
    }

    #[test]
    fn a_noisy_column_does_not_crowd_out_a_later_one() {
        let mut findings = vec![value_finding("noisy"); 50];
        findings.push(value_finding("rare"));
        let examples = pick_examples(&findings);
        assert_eq!(examples.len(), MAX_EXAMPLES);
        assert_eq!(examples[MAX_EXAMPLES - 1].column.as_deref(), Some("rare"));
    }

    #[test]
    fn the_summary_counts_the_kinds_that_occur() {
        let mut table = TableResult::new("orders", Verdict::Hold);
        assert_eq!(summary(&table), "not compared");
        table.counts.value = 3;
        table.counts.missing = 1;
        assert_eq!(summary(&table), "4 findings (3 value, 1 missing)");
    }
}
