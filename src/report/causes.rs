//! The causes of all tables, joined so that one mistake is told once.

use std::cmp::Reverse;

use indexmap::IndexMap;
use unicode_width::UnicodeWidthStr;

use super::page::{Fact, fact};
use super::text::subject;
use super::{Block, show};
use crate::base::{Side, count, grouped};
use crate::compare::{Cause, CauseName, Finding, FindingKind, TableResult};

/// How many causes the terminal shows in full, and how many more in a line each.
const MAX_IN_FULL: usize = 8;
const MAX_IN_BRIEF: usize = 12;

/// How many of a cause's columns or tables the terminal names, and gives a condition for.
const MAX_PLACES: usize = 4;
const MAX_CONDITIONS: usize = 2;

/// The room for an example's text on one line of the terminal.
const EXAMPLE_WIDTH: usize = 68;

/// A cause in one table.
pub struct Place<'a> {
    pub table: &'a str,
    pub cause: &'a Cause,
}

impl Place<'_> {
    /// Such as `orders.amount`.
    pub fn name(&self) -> String {
        subject(self.table, self.cause.column.as_deref())
    }
}

/// One cause, wherever it strikes.
pub struct Joined<'a> {
    pub name: &'a CauseName,
    pub count: u64,
    /// With the largest first. There is at least one.
    pub places: Vec<Place<'a>>,
}

/// The causes of `tables`, with the largest first.
pub fn join<'a>(tables: &[&'a TableResult]) -> Vec<Joined<'a>> {
    let mut by_name: IndexMap<&CauseName, Vec<Place>> = IndexMap::new();
    for table in tables {
        for cause in &table.causes {
            by_name.entry(&cause.name).or_default().push(Place {
                table: &table.name,
                cause,
            });
        }
    }
    let mut joined = Vec::new();
    for (name, mut places) in by_name {
        places.sort_by_key(|place| Reverse(place.cause.count));
        joined.push(Joined {
            name,
            count: places.iter().map(|place| place.cause.count).sum(),
            places,
        });
    }
    joined.sort_by_key(|cause| Reverse(cause.count));
    joined
}

/// How many findings some causes of one name have, such as `1,650 cells` or `about 1,200,000 rows`.
pub fn size(places: &[Place]) -> String {
    let first = places.first().map(|place| place.cause);
    let noun = match first
        .and_then(|cause| cause.examples.first())
        .map(|example| example.kind)
    {
        // Each changed key is both a missing row and an extra one.
        _ if first.is_some_and(|cause| cause.name.kind == crate::kinds::KEY_CHANGED.name) => {
            "finding"
        }
        Some(FindingKind::Value) => "cell",
        Some(FindingKind::Missing | FindingKind::Extra) => "row",
        Some(FindingKind::Duplicate) => "key",
        Some(FindingKind::Schema) | None => "finding",
    };
    let size = count(places.iter().map(|place| place.cause.count).sum(), noun);
    if places.iter().any(|place| place.cause.sample.is_some()) {
        format!("about {size}, by a sample")
    } else {
        size
    }
}

impl<'a> Joined<'a> {
    /// The largest place that has lines for the config, or else the largest of all.
    pub fn with_remedy(&self) -> &Place<'a> {
        self.places
            .iter()
            .find(|place| !place.cause.remedy.lines.is_empty())
            .unwrap_or(&self.places[0])
    }

    /// The first few of its columns or tables.
    fn place_names(&self) -> String {
        let names: Vec<String> = self
            .places
            .iter()
            .take(MAX_PLACES)
            .map(Place::name)
            .collect();
        match self.places.len() - names.len() {
            0 => names.join(", "),
            more => format!("{} and {} more", names.join(", "), grouped(more as u64)),
        }
    }

    fn facts(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        let is_alone = self.places.len() == 1;
        let mut line = format!("{} in {}", size(&self.places), self.place_names());
        let mut conditions = Vec::new();
        for place in &self.places {
            match (&place.cause.condition, &place.cause.extent) {
                (Some(condition), _) if is_alone && place.cause.is_pinpointed => {
                    line += &format!(", just where {condition}")
                }
                (Some(condition), Some(extent)) if conditions.len() < MAX_CONDITIONS => {
                    let within = if is_alone {
                        String::new()
                    } else {
                        format!(" in {}", place.name())
                    };
                    conditions.push(fact("where", format!("{condition}{within}. {extent}")));
                }
                (None, Some(extent)) if is_alone => line += &format!(". {extent}"),
                _ => {}
            }
        }
        facts.push(fact("strikes", line));
        facts.extend(conditions);
        let largest = &self.places[0];
        if let Some(example) = largest.cause.examples.first() {
            let within = if is_alone {
                String::new()
            } else {
                largest.name()
            };
            facts.extend(example_facts(&within, example));
        }
        facts.push(fact(
            "remedy",
            self.with_remedy().cause.remedy.advice.clone(),
        ));
        facts
    }
}

/// A finding in as few lines as fit. It has none if it says no more than its cause does.
fn example_facts(within: &str, finding: &Finding) -> Vec<Fact> {
    let mut parts = vec![within.to_owned(), show::key(&finding.key)];
    parts.extend(finding.path.as_ref().map(|path| format!("at {path}")));
    parts.retain(|part| !part.is_empty());
    let name = parts.join(" ");
    let remarks = show::remarks(finding);
    let mut facts = match finding.kind {
        FindingKind::Schema if remarks.starts_with("only in") => return Vec::new(),
        FindingKind::Schema => return vec![fact("detail", remarks)],
        FindingKind::Value => {
            let shown = show::differing(finding);
            let line = format!("{name}: {} became {}", shown.source, shown.target);
            if line.width() <= EXAMPLE_WIDTH {
                vec![fact("example", line)]
            } else {
                let mut facts = vec![fact("example", name)];
                facts.extend(Side::BOTH.map(|side| fact(&format!(" {side}"), shown[side].clone())));
                facts
            }
        }
        _ if finding.cells.is_empty() => vec![fact("example", name)],
        _ => vec![fact(
            "example",
            format!("{name}: {}", show::cells(&finding.cells, EXAMPLE_WIDTH)),
        )],
    };
    if !remarks.is_empty() {
        facts.push(fact(" detail", remarks));
    }
    facts
}

/// The largest causes in full, and the next ones in a line each.
pub fn blocks(tables: &[&TableResult]) -> Vec<Block> {
    let joined = join(tables);
    let mut blocks = Vec::new();
    for (number, cause) in (1..).zip(joined.iter().take(MAX_IN_FULL)) {
        blocks.push(Block::Title(format!(
            "Cause {number}: {} ({})",
            cause.name.summary, cause.name.kind
        )));
        blocks.push(Block::Facts(cause.facts()));
        let lines = &cause.with_remedy().cause.remedy.lines;
        if !lines.is_empty() {
            let likewise = (cause.places.len() > 1)
                .then(|| "# and likewise wherever else it strikes".to_owned());
            blocks.push(Block::Code(lines.iter().cloned().chain(likewise).collect()));
        }
    }
    let rest = &joined[MAX_IN_FULL.min(joined.len())..];
    if rest.is_empty() {
        return blocks;
    }
    blocks.push(Block::Title(format!(
        "{}, in full in --html and --format json",
        count(rest.len() as u64, "smaller cause")
    )));
    let mut facts = Vec::new();
    for (number, cause) in (MAX_IN_FULL + 1..).zip(rest.iter().take(MAX_IN_BRIEF)) {
        let line = format!(
            "{}: {} in {}",
            cause.name.summary,
            size(&cause.places),
            cause.place_names()
        );
        facts.push(fact(&number.to_string(), line));
    }
    blocks.push(Block::Facts(facts));
    blocks
}
