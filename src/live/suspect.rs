//! A key that differed, and what has been seen of it.

use std::collections::HashSet;

use crate::base::{Side, Sides};
use crate::compare::{FindingKind, RawFinding};
use crate::value::Value;

/// The whole rows that each side has for one key.
pub type Rows = Sides<Vec<Vec<Value>>>;

pub struct Suspect {
    /// Its rows as they were first read, which say what the key is. Of a repeated key, that is one
    /// row on each side.
    pub first: Rows,
    pub last: Rows,
    /// The findings among the `last` rows.
    pub findings: Vec<RawFinding>,
    /// Whether the last round found other rows than the one before it.
    pub has_changed: bool,
}

impl Suspect {
    pub fn new(rows: Rows, findings: Vec<RawFinding>) -> Suspect {
        Suspect {
            last: rows.clone(),
            first: rows,
            findings,
            has_changed: false,
        }
    }

    /// Takes the rows that a new round found.
    pub fn update(&mut self, now: Rows) {
        self.has_changed = Side::BOTH
            .into_iter()
            .any(|side| self.differs_from(side, &now[side]));
        self.last = now;
    }

    fn differs_from(&self, side: Side, now: &[Vec<Value>]) -> bool {
        let duplicate = self
            .findings
            .iter()
            .find(|finding| finding.kind == FindingKind::Duplicate);
        let row_count = match duplicate {
            Some(duplicate) => duplicate.repeats[side],
            None => self.last[side].len() as u64,
        };
        // As text, a NaN is the same as itself.
        let spelled = |row: &Vec<Value>| format!("{row:?}");
        let present: HashSet<String> = now.iter().map(spelled).collect();
        row_count != now.len() as u64
            || self.last[side]
                .iter()
                .any(|row| !present.contains(&spelled(row)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(source: &[f64], target: &[f64]) -> Rows {
        Sides { source, target }
            .map(|cells| cells.iter().map(|cell| vec![Value::Float(*cell)]).collect())
    }

    #[test]
    fn only_the_last_round_counts_as_a_change() {
        let mut suspect = Suspect::new(rows(&[f64::NAN], &[]), Vec::new());
        suspect.update(rows(&[f64::NAN], &[1.0]));
        assert!(suspect.has_changed);
        suspect.update(rows(&[f64::NAN], &[1.0]));
        assert!(!suspect.has_changed);
        suspect.update(rows(&[f64::NAN], &[2.0]));
        assert!(suspect.has_changed);
    }
}
