//! The report of `reconcile run`.

use std::cmp::Reverse;

use super::page::fact;
use super::table::{MAX_IN_FULL, blocks_in_brief, summary, table_blocks};
use super::{Block, Page, Report, Test, causes, coverage};
use crate::base::{Side, Sides, count, grouped};
use crate::compare::{InputRead, RunResult, TableResult, Verdict};

impl Report for RunResult {
    fn page(&self) -> Page {
        let tables: Vec<&TableResult> = self.tables.iter().collect();
        let mut blocks = vec![Block::Heading(self.verdict, headline(self))];
        blocks.extend(coverage::opening_blocks(&self.account, &tables));
        if tables.len() > MAX_IN_FULL && tables.iter().any(|table| !table.causes.is_empty()) {
            blocks.extend(blocks_in_brief(&tables));
            return Page(blocks);
        }
        let mut in_full = Vec::new();
        let mut in_brief = Vec::new();
        for table in &self.tables {
            if self.tables.len() <= MAX_IN_FULL || !passes_quietly(table) {
                in_full.push(table);
            } else if let Some(read) = &table.read {
                let name = &table.name;
                in_brief.push(QuietTable { name, read });
            }
        }
        // The worst verdicts come first.
        in_full.sort_by_key(|table| Reverse(table.verdict));
        blocks.extend(in_full.into_iter().flat_map(table_blocks));
        if !in_brief.is_empty() {
            blocks.extend(quiet_blocks(&in_brief));
        }
        Page(blocks)
    }

    fn tests(&self) -> Vec<Test> {
        self.tables.iter().map(table_test).collect()
    }
}

fn headline(run: &RunResult) -> String {
    // A table that passes without being read, as an unchecked one does, is not counted.
    let counted: Vec<&TableResult> = run
        .tables
        .iter()
        .filter(|table| table.read.is_some() || table.verdict != Verdict::Pass)
        .collect();
    let tables = count(counted.len() as u64, "table");
    let with_run_verdict = counted
        .iter()
        .filter(|table| table.verdict == run.verdict)
        .count();
    let total: u64 = counted.iter().map(|table| table.counts.total()).sum();
    let findings = count(total, "finding");
    let rows = count(run.account.rows, "source row");
    let mut headline = match run.verdict {
        Verdict::Pass if total == 0 => format!("No findings in {tables}, {rows}."),
        Verdict::Pass => format!("{findings} in {tables}, within allow_differences."),
        Verdict::Hold => {
            let causes = count(causes::join(&counted).len() as u64, "cause");
            format!("{findings} in {with_run_verdict} of {tables}, from {causes}.")
        }
        Verdict::Undecided => format!("{with_run_verdict} of {tables} could not be read."),
    };

    let hidden: u64 = counted.iter().map(|table| table.hidden).sum();
    let has_settings = counted.iter().any(|table| !table.settings.is_empty());
    if hidden > 0 {
        headline += &format!(" The settings hide {}.", count(hidden, "real difference"));
    } else if run.verdict == Verdict::Pass && has_settings {
        headline += " That is under the settings: `testpack check` shows what they cannot see.";
    }
    if !run.skipped.is_empty() {
        let skipped = count(run.skipped.len() as u64, "table");
        headline += &format!(" Skipped {skipped} that passed earlier.");
    }
    headline
}

/// Whether a table passes with nothing more to say about it.
fn passes_quietly(table: &TableResult) -> bool {
    table.verdict == Verdict::Pass
        && table.hidden == 0
        && table.recheck.is_none()
        && table.notes.is_empty()
        && table.settings.is_empty()
}

/// A table that was compared and passes quietly, so that one line is enough for it.
struct QuietTable<'a> {
    name: &'a str,
    read: &'a Sides<InputRead>,
}

/// Lists tables with one row each. A location that they all share is named once, above the rows.
fn quiet_blocks(tables: &[QuietTable]) -> [Block; 3] {
    let locations = Sides::new(|side| shared_location(tables, side));
    let mut facts = Vec::new();
    for side in Side::BOTH {
        if let Some(location) = locations[side] {
            facts.push(fact(side.name(), location));
        }
    }
    let rows = tables.iter().map(|table| {
        [
            table.name.to_owned(),
            without_location(&table.read.source.object, locations.source),
            without_location(&table.read.target.object, locations.target),
            grouped(table.read.source.rows),
        ]
    });
    let heading = format!("{} with no findings", count(tables.len() as u64, "table"));
    [
        Block::Heading(Verdict::Pass, heading),
        Block::Facts(facts),
        Block::table(["table", "source", "target", "rows"], rows),
    ]
}

/// The location that ends the label of every table on `side`, if there is one.
///
/// A server's tables are labelled `<table> in <location>`, so they share the part after " in ".
fn shared_location<'a>(tables: &[QuietTable<'a>], side: Side) -> Option<&'a str> {
    let first: &'a Sides<InputRead> = tables.first()?.read;
    let (_, location) = first[side].object.rsplit_once(" in ")?;
    let is_shared = tables.iter().all(|table| {
        table.read[side]
            .object
            .ends_with(&format!(" in {location}"))
    });
    is_shared.then_some(location)
}

/// Shortens `<table> in <location>` to `<table>`. Any other label is kept whole.
fn without_location(label: &str, location: Option<&str>) -> String {
    if let Some(location) = location
        && let Some(table) = label.strip_suffix(&format!(" in {location}"))
    {
        return table.to_owned();
    }
    label.to_owned()
}

fn table_test(table: &TableResult) -> Test {
    let mut blocks = table_blocks(table);
    blocks.extend(causes::blocks(&[table]));
    blocks.push(Block::Facts(coverage::term_facts(&[table])));
    Test {
        suite: "reconcile".to_owned(),
        name: table.name.clone(),
        verdict: Some(table.verdict),
        summary: summary(table),
        detail: Page(blocks),
    }
}
