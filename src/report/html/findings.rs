//! The page's list of findings, in which the characters that differ are marked.

use serde::Serialize;

use crate::base::{REDACTED, Sides, grouped};
use crate::compare::{Finding, FindingKind, TableResult};
use crate::report::show::{self, common_length, ellipsis};

/// A page with more rows than this is slow to open and to filter.
const MAX_LISTED: usize = 3000;
/// How many characters are shown on each side of a difference.
const CONTEXT: usize = 30;
/// How many characters of the difference itself are shown.
const MAX_MARKED: usize = 120;

/// A value in three parts: what comes before the difference, the difference, and what follows it.
type MarkedValue = [String; 3];

/// The findings that the page lists.
#[derive(Default, Serialize)]
pub struct Listing {
    rows: Vec<Row>,
    /// The number of all findings, whether they are listed or not.
    total: String,
    /// Whether every finding is listed.
    is_whole: bool,
}

/// One finding in the list.
#[derive(Serialize)]
struct Row {
    table: String,
    kind: &'static str,
    key: String,
    column: String,
    /// The two values, which only a finding of the kind `value` has.
    values: Option<Sides<MarkedValue>>,
    detail: String,
}

impl Listing {
    /// Gives each table that has findings an equal share of the rows, and at least one.
    pub fn new(tables: &[&TableResult]) -> Listing {
        let with_findings = tables
            .iter()
            .filter(|table| !table.findings.is_empty())
            .count();
        let share = (MAX_LISTED / with_findings.max(1)).max(1);
        let mut rows = Vec::new();
        for table in tables {
            for finding in table.findings.iter().take(share) {
                rows.push(row(table, finding));
            }
        }
        let total: u64 = tables.iter().map(|table| table.counts.total()).sum();
        Listing {
            is_whole: rows.len() as u64 == total,
            rows,
            total: grouped(total),
        }
    }
}

fn row(table: &TableResult, finding: &Finding) -> Row {
    let values = match finding.kind {
        FindingKind::Value => Some(mark_difference(show::values_of(finding))),
        _ => None,
    };
    Row {
        table: table.name.clone(),
        kind: finding.kind.name(),
        key: show::key(&finding.key),
        column: finding.column.clone().unwrap_or_default(),
        values,
        detail: finding.detail.clone().unwrap_or_default(),
    }
}

/// Marks what lies between the common start and the common end of two values. If one is NULL or
/// they are redacted, each is marked whole.
fn mark_difference(values: Sides<Option<&str>>) -> Sides<MarkedValue> {
    let texts = match values.both() {
        Some(texts) if texts.source != REDACTED => texts,
        _ => return values.map(|value| [String::new(), show::value(value), String::new()]),
    };
    let chars = texts.map(|text| text.chars().collect::<Vec<char>>());
    let prefix = common_length(chars.source.iter(), chars.target.iter());
    let suffix = common_length(
        chars.source[prefix..].iter().rev(),
        chars.target[prefix..].iter().rev(),
    );
    chars.map(|chars| split_value(&chars, prefix, suffix))
}

/// Splits a value after its first `prefix` characters and before its last `suffix`. Each part is
/// shortened if it is long, and the outer two get the quotes.
fn split_value(chars: &[char], prefix: usize, suffix: usize) -> MarkedValue {
    let (middle, end) = chars[prefix..].split_at(chars.len() - prefix - suffix);
    let before = escaped(&chars[prefix.saturating_sub(CONTEXT)..prefix]);
    let difference = escaped(&middle[..middle.len().min(MAX_MARKED)]);
    let after = escaped(&end[..suffix.min(CONTEXT)]);
    [
        format!("{}\"{before}", ellipsis(prefix > CONTEXT)),
        difference + ellipsis(middle.len() > MAX_MARKED),
        format!("{after}\"{}", ellipsis(suffix > CONTEXT)),
    ]
}

fn escaped(chars: &[char]) -> String {
    show::unquoted(&chars.iter().collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::mark_difference;
    use crate::base::Sides;

    #[test]
    fn the_common_start_and_end_do_not_overlap() {
        let marked = mark_difference(Sides {
            source: Some("abc"),
            target: Some("abbc"),
        });
        assert_eq!(marked.source, ["\"ab", "", "c\""]);
        assert_eq!(marked.target, ["\"ab", "b", "c\""]);
    }

    #[test]
    fn a_value_beside_null_is_marked_whole() {
        let marked = mark_difference(Sides {
            source: Some("a"),
            target: None,
        });
        assert_eq!(marked.source, ["", "\"a\"", ""]);
        assert_eq!(marked.target, ["", "NULL", ""]);
    }
}
