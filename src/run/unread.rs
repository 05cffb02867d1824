//! The results of tables whose rows were not compared.

use crate::base::{Error, RedactableText, Result, Side};
use crate::compare::{Counts, Finding, TableResult, Verdict};
use crate::config::Config;
use crate::explain::Unpaired;
use crate::plan::Entry;

pub fn undecided(config: &Config, name: &str, mut error: Error) -> TableResult {
    if config.redacts_anything() {
        error.redact();
    }
    TableResult {
        error: Some(error),
        ..TableResult::new(name, Verdict::Undecided)
    }
}

/// The result of an entry that has no pair of tables to read.
pub fn without_rows(entry: &Entry) -> Result<TableResult> {
    match entry {
        Entry::Unpaired {
            name, side, label, ..
        } => {
            let note = format!("Nothing in the {} is paired with {label}.", side.other());
            Ok(only_in(*side, name, note.into()))
        }
        Entry::Excused { name, .. } | Entry::Empty { name, .. } => {
            let notes = entry.note().into_iter().map(RedactableText::from).collect();
            Ok(TableResult {
                notes,
                ..TableResult::new(name, Verdict::Pass)
            })
        }
        Entry::Unreadable { error, .. } => Err(error.clone()),
        Entry::Paired(plan) => Err(Error::bug(format!("{} was not read", plan.name))),
    }
}

/// The result of a table or file that has no partner.
pub fn only_in(side: Side, name: &str, note: RedactableText) -> TableResult {
    let mut finding = Finding::schema(None, side);
    TableResult {
        counts: Counts {
            schema: 1,
            ..Counts::default()
        },
        causes: vec![Unpaired::Table(side).explain(&mut finding)],
        findings: vec![finding],
        notes: vec![note],
        ..TableResult::new(name, Verdict::Hold)
    }
}
