//! Findings with their differing characters marked.

use serde::Serialize;

use crate::base::{REDACTED, Sides, grouped};
use crate::compare::{Finding, FindingKind, TableResult};
use crate::report::show;

/// A page with more rows than this is slow to open and to filter.
const MAX_LISTED: usize = 3000;
const CONTEXT: usize = 30;
const MAX_MARKED: usize = 120;

#[derive(Default, Serialize)]
pub struct Listing {
    rows: Vec<Row>,
    total: String,
    is_whole: bool,
}

#[derive(Serialize)]
struct Row {
    table: String,
    kind: &'static str,
    key: String,
    column: String,
    /// For each side: what comes before the difference, the difference, and what follows it.
    values: Option<Sides<[String; 3]>>,
    detail: String,
}

impl Listing {
    pub fn new<'a>(tables: impl Iterator<Item = &'a TableResult> + Clone) -> Listing {
        let share = (MAX_LISTED
            / tables
                .clone()
                .filter(|table| !table.findings.is_empty())
                .count()
                .max(1))
        .max(1);
        let rows: Vec<Row> = tables
            .clone()
            .flat_map(|table| {
                table
                    .findings
                    .iter()
                    .take(share)
                    .map(|finding| row(table, finding))
            })
            .collect();
        let total: u64 = tables.map(|table| table.counts.total()).sum();
        Listing {
            is_whole: rows.len() as u64 == total,
            rows,
            total: grouped(total),
        }
    }
}

fn row(table: &TableResult, finding: &Finding) -> Row {
    Row {
        table: table.name.clone(),
        kind: finding.kind.name(),
        key: show::key(finding),
        column: finding.column.clone().unwrap_or_default(),
        values: (finding.kind == FindingKind::Value).then(|| {
            marked(Sides {
                source: finding.source.as_deref(),
                target: finding.target.as_deref(),
            })
        }),
        detail: finding.detail.clone().unwrap_or_default(),
    }
}

fn marked(values: Sides<Option<&str>>) -> Sides<[String; 3]> {
    let Some(texts) = values.both().filter(|texts| texts.source != REDACTED) else {
        return values.map(|value| [String::new(), show::value(value), String::new()]);
    };
    let chars = texts.map(|text| text.chars().collect::<Vec<char>>());
    let before = chars
        .source
        .iter()
        .zip(&chars.target)
        .take_while(|(one, other)| one == other)
        .count();
    let after = chars.source[before..]
        .iter()
        .rev()
        .zip(chars.target[before..].iter().rev())
        .take_while(|(one, other)| one == other)
        .count();
    let shown = |part: &[char]| show::unquoted(&part.iter().collect::<String>());
    let dots = |cut: bool| if cut { "…" } else { "" };
    chars.map(|chars| {
        let (middle, end) = chars[before..].split_at(chars.len() - before - after);
        [
            format!(
                "{}\"{}",
                dots(before > CONTEXT),
                shown(&chars[before.saturating_sub(CONTEXT)..before])
            ),
            shown(&middle[..middle.len().min(MAX_MARKED)]) + dots(middle.len() > MAX_MARKED),
            format!(
                "{}\"{}",
                shown(&end[..after.min(CONTEXT)]),
                dots(after > CONTEXT)
            ),
        ]
    })
}
