//! The findings that a report lists, kept within a number and a size.

use super::finding::Finding;
use super::result::MAX_LISTED;
use crate::base::Sides;

/// The bytes of long values that one table's listed findings may hold whole.
const TABLE_BYTES: usize = 8 << 20;
/// The same, for all the tables of a report.
const REPORT_BYTES: usize = 64 << 20;
/// A value of up to this many characters is never shortened.
const KEPT_CHARS: usize = 200;
/// How many characters a shortened value keeps before its first difference.
const CONTEXT_CHARS: usize = 40;

/// Room for long values. Once it is used up, they are shortened.
pub struct ValueRoom {
    bytes: usize,
}

impl ValueRoom {
    pub fn of_report() -> ValueRoom {
        ValueRoom {
            bytes: REPORT_BYTES,
        }
    }

    /// No room, so that every long value is shortened.
    pub fn none() -> ValueRoom {
        ValueRoom { bytes: 0 }
    }

    /// Takes room for the long values of `finding`, or else shortens them.
    pub fn fit(&mut self, finding: &mut Finding) {
        let at_path = finding.at_path.iter().flat_map(Sides::iter);
        let cells = finding
            .key
            .values()
            .chain(finding.cells.values())
            .chain(at_path);
        let values = cells
            .chain([&finding.source, &finding.target, &finding.path])
            .chain(&finding.expected)
            .flatten();
        let needed: usize = values.filter(|value| is_long(value)).map(String::len).sum();
        match self.bytes.checked_sub(needed) {
            Some(left) => self.bytes = left,
            None => shorten(finding),
        }
    }
}

/// The first findings of one table.
pub struct Listing {
    findings: Vec<Finding>,
    room: ValueRoom,
}

impl Default for Listing {
    fn default() -> Listing {
        Listing {
            findings: Vec::new(),
            room: ValueRoom { bytes: TABLE_BYTES },
        }
    }
}

impl Listing {
    pub fn is_full(&self) -> bool {
        self.findings.len() == MAX_LISTED
    }

    /// Lists `finding`, unless the list is full.
    pub fn add(&mut self, mut finding: Finding) {
        if !self.is_full() {
            self.room.fit(&mut finding);
            self.findings.push(finding);
        }
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings
    }
}

/// Whether shortening would gain anything. A value that was shortened has two marks more.
fn is_long(value: &str) -> bool {
    value.chars().nth(KEPT_CHARS + 2).is_some()
}

fn shorten(finding: &mut Finding) {
    shorten_pair(&mut finding.source, &mut finding.target);
    if let Some(Sides { source, target }) = &mut finding.at_path {
        shorten_pair(source, target);
    }
    let cells = finding.key.values_mut().chain(finding.cells.values_mut());
    for cell in cells
        .chain([&mut finding.path])
        .chain(&mut finding.expected)
        .flatten()
    {
        if is_long(cell) {
            *cell = excerpt(cell, 0);
        }
    }
    finding.add_detail("shortened here, and whole in --findings");
}

fn shorten_pair(source: &mut Option<String>, target: &mut Option<String>) {
    let alike = match (&source, &target) {
        (Some(source), Some(target)) => source
            .chars()
            .zip(target.chars())
            .take_while(|(one, other)| one == other)
            .count(),
        _ => 0,
    };
    // Both are cut at the same place, so that they still show their difference.
    let start = alike.saturating_sub(CONTEXT_CHARS);
    let values = [source, target];
    if values
        .iter()
        .any(|value| value.as_deref().is_some_and(is_long))
    {
        for value in values.into_iter().flatten() {
            *value = excerpt(value, start);
        }
    }
}

fn excerpt(value: &str, start: usize) -> String {
    let mut rest = value.chars().skip(start);
    let mut excerpt = String::from(if start > 0 { "…" } else { "" });
    excerpt.extend(rest.by_ref().take(KEPT_CHARS));
    if rest.next().is_some() {
        excerpt.push('…');
    }
    excerpt
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::finding::FindingKind;

    fn differing_at_the_end(length: usize) -> Finding {
        let common = "é".repeat(length);
        Finding {
            source: Some(format!("{common}a")),
            target: Some(format!("{common}b")),
            ..Finding::new(FindingKind::Value, Default::default(), None)
        }
    }

    #[test]
    fn values_stay_whole_until_the_room_is_used_up() {
        let mut room = ValueRoom { bytes: 5000 };
        let [mut first, mut second, mut short] = [1000, 1000, 100].map(differing_at_the_end);
        for finding in [&mut first, &mut second, &mut short] {
            room.fit(finding);
        }
        assert_eq!(first, differing_at_the_end(1000));
        assert_eq!(short, differing_at_the_end(100));
        let context = "é".repeat(CONTEXT_CHARS);
        assert_eq!(second.source, Some(format!("…{context}a")));
        assert_eq!(second.target, Some(format!("…{context}b")));
    }

    #[test]
    fn a_finding_is_shortened_only_once() {
        let mut finding = differing_at_the_end(1000);
        finding.target = Some("x".repeat(1000));
        ValueRoom { bytes: 0 }.fit(&mut finding);
        let once = finding.clone();
        ValueRoom { bytes: 0 }.fit(&mut finding);
        assert_eq!(finding, once);
    }
}
