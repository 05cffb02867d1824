//! The differing cells of each column, starting with those that have been read already.

use std::collections::HashMap;
use std::ops::ControlFlow;

use crate::base::{Result, Sides};
use crate::compare::{Diff, MAX_LISTED, RawFinding};
use crate::value::Value;

/// A cell with more text or bytes than this is not kept.
const MAX_KEPT_BYTES: usize = 1000;

/// Most questions about a column are settled by a few of its pairs. Keeping those that went by
/// while the findings were listed saves a query for each column.
#[derive(Default)]
pub struct DifferingCells {
    by_column: HashMap<usize, Vec<Sides<Value>>>,
    kept: usize,
}

impl DifferingCells {
    /// Keeps the cells of `finding`, if they are small. No finding may be given twice.
    pub fn keep(&mut self, finding: &RawFinding) {
        if self.kept < MAX_LISTED
            && let (Some(column), Some(cells)) = (finding.column, &finding.cells)
            && cells.iter().all(is_small)
        {
            self.by_column
                .entry(column)
                .or_default()
                .push(cells.clone());
            self.kept += 1;
        }
    }

    /// Visits the differing pairs of `column`, and gives true if `visit` saw them all. It starts
    /// with the kept ones, which it may see again later.
    pub(super) fn for_each(
        &self,
        diff: &Diff,
        column: usize,
        mut visit: impl FnMut(&Sides<Value>) -> ControlFlow<()>,
    ) -> Result<bool> {
        let kept = self.kept_of(column);
        if kept.iter().try_for_each(&mut visit).is_break() {
            return Ok(false);
        }
        if kept.len() as u64 == diff.differing(column) {
            return Ok(true);
        }
        // Reading all of many pairs takes long even to start, so a few are tried first.
        let is_remote = diff.table.is_remote();
        let has_many = diff.differing(column) > MAX_LISTED as u64;
        if has_many
            && kept.len() < MAX_LISTED / 10
            && !diff.for_each_pair(column, Some(MAX_LISTED), &mut visit)?
        {
            return Ok(false);
        }
        // All of a cluster's may be too many to come here.
        Ok(!(has_many && is_remote) && diff.for_each_pair(column, None, visit)?)
    }

    /// Up to `count` of the small differing pairs of `column`, each once.
    pub(super) fn some(
        &self,
        diff: &Diff,
        column: usize,
        count: usize,
    ) -> Result<Vec<Sides<Value>>> {
        let kept = self.kept_of(column);
        if kept.len() as u64 >= diff.differing(column).min(count as u64) {
            return Ok(kept.iter().take(count).cloned().collect());
        }
        let mut pairs = Vec::new();
        diff.for_each_pair(column, Some(count), |cells| {
            if cells.iter().all(is_small) {
                pairs.push(cells.clone());
            }
            ControlFlow::Continue(())
        })?;
        Ok(pairs)
    }

    fn kept_of(&self, column: usize) -> &[Sides<Value>] {
        self.by_column.get(&column).map_or(&[], Vec::as_slice)
    }
}

fn is_small(cell: &Value) -> bool {
    match cell {
        Value::Text(text) => text.len() <= MAX_KEPT_BYTES,
        Value::Binary(bytes) => bytes.len() <= MAX_KEPT_BYTES,
        Value::Json(_) | Value::Array(_) | Value::Object(_) => {
            cell.to_string().len() <= MAX_KEPT_BYTES
        }
        _ => true,
    }
}
