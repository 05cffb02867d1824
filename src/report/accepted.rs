//! What exceptions accepted, as reports word it.

use super::coverage::at_most;
use super::page::{Fact, fact};
use crate::base::count;
use crate::compare::{AcceptedFor, TableResult};

/// How many columns, or numbers of lines, one line of a report names.
const MAX_NAMED: usize = 10;

/// Says what was accepted for one reason, such as `3 cells in price, 1 missing row`.
pub fn amounts(accepted: &AcceptedFor) -> String {
    let counts = accepted.counts;
    let mut parts = Vec::new();
    for (column, cells) in &accepted.columns {
        parts.push(format!("{} in {column}", count(*cells, "cell")));
    }
    let mut parts = at_most(parts, MAX_NAMED);
    for (rows, noun) in [(counts.missing, "missing row"), (counts.extra, "extra row")] {
        if rows > 0 {
            parts.push(count(rows, noun));
        }
    }
    parts.join(", ")
}

/// Up to `max` lines for what was accepted, and as many for the exceptions that match nothing.
pub fn facts(tables: &[&TableResult], max: usize) -> Vec<Fact> {
    let (mut used, mut stale) = (Vec::new(), Vec::new());
    for table in tables {
        let Some(accepted) = &table.accepted else {
            continue;
        };
        for reason in &accepted.reasons {
            let amounts = amounts(reason);
            used.push(format!("{}: {amounts} ({})", table.name, reason.why));
        }
        if accepted.stale > 0 {
            let listed = accepted.stale_lines.iter().take(MAX_NAMED);
            let numbers: Vec<String> = listed.map(usize::to_string).collect();
            let lines = match accepted.stale {
                1 => "line",
                stale if stale <= MAX_NAMED as u64 => "lines",
                _ => "the first are lines",
            };
            stale.push(format!(
                "{}: no difference matches {} ({lines} {})",
                table.name,
                count(accepted.stale, "exception"),
                numbers.join(", ")
            ));
        }
    }
    let mut facts = Vec::new();
    for (label, lines) in [("accepted", used), ("stale", stale)] {
        facts.extend(
            at_most(lines, max)
                .into_iter()
                .map(|line| fact(label, line)),
        );
    }
    facts
}
