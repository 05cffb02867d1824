//! The account as reports show it: what was compared, and what each agreement excused.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::page::{Fact, fact};
use super::text::{subject, term_text};
use super::{Block, accepted, causes};
use crate::base::{count, grouped};
use crate::compare::{Coverage, Excused, TableResult};
use crate::plan::{State, Term};

/// How many lines of one label a terminal shows. JSON and HTML have them all.
const MAX_ON_A_TERMINAL: usize = 12;

/// Says how much was compared, such as `3 tables, 1,200 rows, 9,600 cells`.
pub fn compared(coverage: &Coverage) -> String {
    format!(
        "{}, {}, {}",
        count(coverage.tables, "table"),
        count(coverage.rows, "row"),
        count(coverage.cells, "cell")
    )
}

/// The counts of what one of the table's agreements let through, one for each term.
fn excused_counts<'a>(table: &'a TableResult, agreement: &Term) -> Vec<&'a Excused> {
    table
        .excused
        .iter()
        .filter(|excused| excused.column == agreement.column)
        .collect()
}

/// Says what one of the table's agreements let through, such as `1,234 cells`. Several terms are
/// counted apart, as in `trim: 3 cells, ignore_case: 1 cell`.
pub fn excused_by(table: &TableResult, agreement: &Term) -> String {
    let counts = excused_counts(table, agreement);
    match &counts[..] {
        // Vouching for a setting changes no comparison, so there is nothing to count.
        [] if agreement.text == "lossless = true" => "nothing".to_owned(),
        [] => "not counted".to_owned(),
        [one] => amount(one),
        several => {
            let mut parts = Vec::new();
            for excused in several {
                parts.push(format!("{}: {}", excused.term, amount(excused)));
            }
            parts.join(", ")
        }
    }
}

fn amount(excused: &Excused) -> String {
    let amount = count(excused.count, excused.unit());
    match excused.merged {
        Some(merged) => format!(
            "{amount}; it may lose information, and merges {}",
            count(merged, "distinct input")
        ),
        None => amount,
    }
}

/// One line for each agreement. Those that excuse the most come first.
pub fn agreement_lines(tables: &[&TableResult]) -> Vec<String> {
    let mut lines = Vec::new();
    for table in tables {
        for term in &table.agreements {
            let counts = excused_counts(table, term);
            let total: u64 = counts.iter().map(|excused| excused.count).sum();
            let line = format!(
                "{}: {} (excused: {})",
                subject(&table.name, term.column.as_deref()),
                term.text,
                excused_by(table, term)
            );
            lines.push((total, line));
        }
    }
    lines.sort_by_key(|(total, _)| Reverse(*total));
    lines.into_iter().map(|(_, line)| line).collect()
}

/// One line for each table that is not read as it is stored.
///
/// Tables with a key of the whole table, such as a file's layout, come before those that only give
/// their columns types.
fn reading_lines(tables: &[&TableResult]) -> Vec<String> {
    let mut tables = tables.to_vec();
    tables.retain(|table| !table.readings.is_empty());
    tables.sort_by_key(|table| table.readings.iter().all(|term| term.column.is_some()));
    let mut lines = Vec::new();
    for table in tables {
        let terms: Vec<String> = table.readings.iter().map(term_text).collect();
        let terms = at_most(terms, MAX_ON_A_TERMINAL).join("; ");
        lines.push(format!("{}: {terms}", table.name));
    }
    lines
}

/// Lists the objects that were not compared, under the labels `unread`, `excused` and `exempt`.
/// Each reason gets one line, which names up to `max_named` objects.
pub fn object_facts(coverage: &Coverage, max_named: usize) -> Vec<Fact> {
    let Some(account) = &coverage.objects else {
        return Vec::new();
    };
    // The number in the key puts the labels in order of importance.
    let mut by_reason: BTreeMap<(usize, &str, String), Vec<String>> = BTreeMap::new();
    for object in account.objects() {
        let key = match &object.state {
            State::Compared => continue,
            State::Unread(_) => (0, "unread", String::new()),
            State::Excused(why) => (1, "excused", format!(" ({why})")),
            State::Exempt(what) => (2, "exempt", format!(" ({what})")),
        };
        by_reason.entry(key).or_default().push(object.name.clone());
    }
    let mut facts = Vec::new();
    for ((_, label, reason), names) in by_reason {
        let names = at_most(names, max_named).join(", ");
        facts.push(fact(label, format!("{names}{reason}")));
    }
    facts
}

/// What follows a report's heading on the terminal: the account, and any causes. The agreements and
/// readings may be many, so they give way to the causes.
///
/// Exempt objects are left out, since they hold no data to migrate.
pub fn opening_blocks(coverage: &Coverage, tables: &[&TableResult]) -> Vec<Block> {
    let (causes, terms) = (causes::blocks(tables), term_facts(tables));
    if causes.is_empty() || terms.is_empty() {
        return std::iter::once(Block::Facts([facts(coverage), terms].concat()))
            .chain(causes)
            .collect();
    }
    let mut blocks = vec![Block::Facts(facts(coverage))];
    blocks.extend(causes);
    blocks.extend([
        Block::Title("Agreements and readings".to_owned()),
        Block::Facts(terms),
    ]);
    blocks
}

/// What was compared, and what was not.
pub fn facts(coverage: &Coverage) -> Vec<Fact> {
    let mut facts = vec![fact("compared", compared(coverage))];
    facts.extend(
        object_facts(coverage, MAX_ON_A_TERMINAL)
            .into_iter()
            .filter(|(label, _)| label != "exempt"),
    );
    facts
}

/// Lists the agreements and exceptions with their counts, and then the keys that say how data is read.
pub fn term_facts(tables: &[&TableResult]) -> Vec<Fact> {
    let mut facts = Vec::new();
    for line in at_most(agreement_lines(tables), MAX_ON_A_TERMINAL) {
        facts.push(fact("agreed", line));
    }
    facts.extend(accepted::facts(tables, MAX_ON_A_TERMINAL));
    for line in at_most(reading_lines(tables), MAX_ON_A_TERMINAL) {
        facts.push(fact("read as", line));
    }
    let by_digests = tables.iter().filter_map(|table| digest_line(table));
    for line in at_most(by_digests.collect(), MAX_ON_A_TERMINAL) {
        facts.push(fact("digests", line));
    }
    let resumed = tables.iter().filter(|table| table.resumed).map(|table| {
        let time = table.read_at.as_deref().unwrap_or_default();
        format!("{}: read at {time}, by an earlier call", table.name)
    });
    for line in at_most(resumed.collect(), MAX_ON_A_TERMINAL) {
        facts.push(fact("resumed", line));
    }
    facts
}

/// Says how much of a table was fetched, if digests showed the rest to be identical.
fn digest_line(table: &TableResult) -> Option<String> {
    let source = &table.read.as_ref()?.source;
    Some(format!(
        "{}: {} of {} fetched, and the others identical by SHA-256",
        table.name,
        grouped(source.fetched_rows?),
        count(source.rows, "row")
    ))
}

/// Keeps the first `max` items, and replaces the rest with one such as `and 3 more`.
pub fn at_most(mut items: Vec<String>, max: usize) -> Vec<String> {
    if items.len() > max {
        let more = items.len() - max;
        items.truncate(max);
        items.push(format!("and {} more", grouped(more as u64)));
    }
    items
}

#[cfg(test)]
mod tests {
    use super::at_most;

    #[test]
    fn only_items_past_the_limit_are_replaced_by_their_number() {
        let items = ["a", "b", "c"].map(String::from).to_vec();
        assert_eq!(at_most(items.clone(), 3), ["a", "b", "c"]);
        assert_eq!(at_most(items, 1), ["a", "and 2 more"]);
    }
}
