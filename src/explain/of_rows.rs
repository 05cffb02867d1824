//! The causes of findings on whole rows.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::cell::interpreted;
use crate::base::Sides;
use crate::compare::{FindingKind, RawFinding};
use crate::kinds::structural::{CHILD_OMITTED, CHILD_REPEATED, STALE_CHILD, WRONG_PARENT};
use crate::kinds::{KEY_CHANGED, Kind, ROW_DUPLICATED, ROW_EXTRA, ROW_MISSING};
use crate::plan::TablePlan;
use crate::value::{Value, number};

/// Rows with less in them than this are alike by chance.
const MIN_TELLING_BYTES: usize = 8;

/// The kind of a cause, if it has one, and its summary.
pub type Named = (Option<&'static Kind>, &'static str);

/// The missing and extra rows, by a hash of their cells outside the key. It is for advice only, so
/// two rows that share a hash by chance do no harm.
#[derive(Default)]
pub struct UnpairedRows(HashMap<u64, Sides<u32>>);

impl UnpairedRows {
    pub fn add(&mut self, plan: &TablePlan, finding: &RawFinding) {
        if let Some(hash) = hash_of_cells(plan, finding) {
            self.0.entry(hash).or_default()[finding.side()] += 1;
        }
    }

    /// Whether the other side has just one row like this one, under another key.
    fn has_twin(&self, plan: &TablePlan, finding: &RawFinding) -> bool {
        let counts = || self.0.get(&hash_of_cells(plan, finding)?);
        !self.0.is_empty() && counts().is_some_and(|counts| counts.iter().all(|count| *count == 1))
    }
}

fn hash_of_cells(plan: &TablePlan, finding: &RawFinding) -> Option<u64> {
    if !matches!(finding.kind, FindingKind::Missing | FindingKind::Extra) {
        return None;
    }
    let mut hasher = FixedState::default().build_hasher();
    let mut bytes = 0;
    for (column, cell) in finding.others.iter().filter(|(_, cell)| !cell.is_null()) {
        let text = spelled_alike(&interpreted(&plan.columns[*column], finding.side(), cell));
        bytes += text.len();
        (column, text).hash(&mut hasher);
    }
    (bytes >= MIN_TELLING_BYTES).then(|| hasher.finish())
}

/// Text that is mostly the same for equal values of different types.
pub fn spelled_alike(value: &Value) -> String {
    match (value, value.decimal(), value.wall_nanos()) {
        (Value::Boolean(truth), ..) => u8::from(*truth).to_string(),
        (_, Some(number), _) => number::minimal(&number).to_plain_string(),
        (_, _, Some(nanos)) => nanos.to_string(),
        _ => value.to_string(),
    }
}

/// Whether the target's rows are the elements of arrays in documents.
fn is_embedded(plan: &TablePlan) -> bool {
    plan.inputs
        .target
        .nested
        .as_ref()
        .is_some_and(|nested| nested.each.levels() > 0)
}

pub fn of_row(plan: &TablePlan, finding: &RawFinding, unpaired: &UnpairedRows) -> Named {
    let repeats = finding.repeats;
    let (kind, summary) = match (finding.kind, is_embedded(plan)) {
        _ if unpaired.has_twin(plan, finding) => {
            (&KEY_CHANGED, "The row is in the target under another key")
        }
        (FindingKind::Missing, false) => (&ROW_MISSING, "The target lacks the row"),
        (FindingKind::Missing, true) => (&CHILD_OMITTED, "The target's array lacks the row"),
        (FindingKind::Extra, false) => (&ROW_EXTRA, "The source lacks the row"),
        (FindingKind::Extra, true) => (
            &STALE_CHILD,
            "The target's array has a row that the source lacks",
        ),
        (_, false) if repeats.target > repeats.source => {
            (&ROW_DUPLICATED, "The target repeats the key")
        }
        (_, true) if repeats.target > repeats.source => {
            (&CHILD_REPEATED, "The target's array repeats the key")
        }
        _ if repeats.target < repeats.source => (
            &ROW_MISSING,
            "The source repeats the key, and the target lacks some of its rows",
        ),
        _ if plan.needs_distinct_keys() => {
            return (
                None,
                "The key repeats among the merged sources, and in the target",
            );
        }
        _ => return (None, "Both sides repeat the key, with different rows"),
    };
    (Some(kind), summary)
}

/// Whether the target takes the column from a parent of its embedded rows.
pub fn is_from_parent(plan: &TablePlan, column: usize) -> bool {
    let levels = plan
        .inputs
        .target
        .nested
        .as_ref()
        .map_or(0, |nested| nested.each.levels());
    let path = plan.columns[column]
        .fields
        .target
        .as_ref()
        .and_then(|field| field.origin.path());
    path.is_some_and(|path| path.level < levels)
}

/// The cause of a differing cell that no change to its value explains.
pub fn of_unexplained_cell(plan: &TablePlan, column: usize) -> Named {
    if is_from_parent(plan, column) {
        (
            Some(&WRONG_PARENT),
            "The row is under another parent, or its parent's value changed",
        )
    } else {
        (None, "No known error gives the target's value")
    }
}
