//! The findings from which a table's causes are worked out.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use crate::base::Result;
use crate::compare::{Diff, FindingKind, Group, RawFinding, Sampling, Which};
use crate::rows::{LOTS, cutoff_for};
use crate::value::Value;

/// A sample has about this many findings in all, within these bounds for each group.
const MAX_FINDINGS: u64 = 20_000;
const MIN_OF_A_GROUP: u64 = 50;
const MAX_OF_A_GROUP: u64 = 2000;

const MAX_BYTES: usize = 48 << 20;

pub struct Sample {
    /// In the order of their keys.
    pub findings: Vec<RawFinding>,
    pub sampling: Sampling,
    /// How many findings each group has in all.
    pub totals: BTreeMap<Group, u64>,
    /// Whether it lacks findings that `sampling` draws, since they were too large.
    pub is_cut: bool,
    bytes: usize,
}

impl Sample {
    pub fn draw(diff: &Diff) -> Result<Sample> {
        let mut totals = BTreeMap::new();
        for kind in [
            FindingKind::Missing,
            FindingKind::Extra,
            FindingKind::Duplicate,
        ] {
            totals.insert(Group::Rows(kind), diff.counts[kind]);
        }
        for column in 0..diff.table.plan.columns.len() {
            totals.insert(Group::Column(column), diff.differing(column));
        }
        totals.retain(|_, total| *total > 0);
        let size =
            (MAX_FINDINGS / totals.len().max(1) as u64).clamp(MIN_OF_A_GROUP, MAX_OF_A_GROUP);
        let sampling = Sampling(
            totals
                .iter()
                .map(|(group, total)| (*group, cutoff_for(size, *total)))
                .collect(),
        );
        let (mut findings, mut bytes) = (Vec::new(), 0);
        let which = if sampling.draws_all() {
            Which::All
        } else {
            Which::Sample(&sampling)
        };
        diff.for_each_in_full(which, &[], |finding| {
            bytes += size_of_finding(&finding);
            findings.push(finding);
            Ok(if bytes > MAX_BYTES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        Ok(Sample {
            findings,
            sampling,
            totals,
            is_cut: bytes > MAX_BYTES,
            bytes,
        })
    }

    /// All of some findings that are at hand.
    pub fn of(findings: Vec<RawFinding>) -> Sample {
        let mut totals = BTreeMap::new();
        for finding in &findings {
            *totals.entry(finding.group()).or_default() += 1;
        }
        let sampling = Sampling(totals.keys().map(|group| (*group, LOTS)).collect());
        Sample {
            findings,
            sampling,
            totals,
            is_cut: false,
            bytes: 0,
        }
    }

    pub fn is_whole(&self) -> bool {
        !self.is_cut && self.sampling.draws_all()
    }

    /// Whether it has every finding of `group`.
    pub fn has_all_of(&self, group: Group) -> bool {
        !self.is_cut && self.sampling.cutoff(group) >= LOTS
    }

    /// About how many bytes the cells of all findings have.
    pub fn estimated_bytes(&self) -> u64 {
        (self.bytes / self.findings.len().max(1)) as u64 * self.totals.values().sum::<u64>()
    }
}

fn size_of_finding(finding: &RawFinding) -> usize {
    let keys = finding.key.iter().flatten().flatten();
    let cells = finding.cells.iter().flat_map(|cells| cells.iter());
    keys.chain(cells)
        .chain(finding.others.iter().map(|(_, cell)| cell))
        .map(size_of_value)
        .sum()
}

/// About how much memory a value takes.
pub fn size_of_value(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(text) | Value::Other { text, .. } => text.len(),
            Value::Binary(bytes) => bytes.len(),
            Value::Json(inner) => size_of_value(inner),
            Value::Array(items) => items.iter().map(size_of_value).sum(),
            Value::Object(members) => members
                .iter()
                .map(|(name, member)| name.len() + size_of_value(member))
                .sum(),
            _ => 0,
        }
}
