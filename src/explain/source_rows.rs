//! Whole rows of the source: those of the sampled findings, and a sample of all.

use std::collections::{BTreeMap, BTreeSet};

use super::sample::Sample;
use crate::base::{Result, Side};
use crate::compare::Diff;
use crate::plan::TablePlan;
use crate::rows::{Encoder, Row, RowNumber};
use crate::value::Value;

const MAX_BYTES: usize = 48 << 20;

#[derive(Default)]
pub struct SourceRows {
    pub rows: BTreeMap<RowNumber, Box<[u8]>>,
    /// It has every row whose lot is below this. With 0, the rows are no fair sample of anything.
    pub cutoff: u64,
}

impl SourceRows {
    pub fn fetch(diff: &Diff, sample: &Sample) -> Result<SourceRows> {
        let mut numbers = BTreeSet::new();
        for finding in &sample.findings {
            match finding.rows.source {
                // A cell may have come from the row before its own, or from the row after.
                Some(number) if finding.column.is_some() => {
                    numbers.extend(number.saturating_sub(1)..=number + 1)
                }
                number => numbers.extend(number),
            }
        }
        let (mut rows, mut bytes) = (BTreeMap::new(), 0);
        let cutoff =
            diff.table
                .rows
                .source
                .sample_with(&diff.table.engine, &numbers, |number, row| {
                    bytes += row.bytes().len();
                    if bytes <= MAX_BYTES {
                        rows.insert(number, row.bytes().into());
                    }
                })?;
        let is_fair = bytes <= MAX_BYTES && !sample.is_cut;
        Ok(SourceRows {
            rows,
            cutoff: if is_fair { cutoff } else { 0 },
        })
    }

    /// Adds a row that is at hand, with a cell for each of the source's fields.
    pub fn insert(&mut self, number: RowNumber, cells: &[Value]) {
        self.rows.insert(number, encoded(cells));
    }

    /// The stored cell of the plan's `column` in the row `number`.
    pub fn cell(&self, plan: &TablePlan, number: RowNumber, column: usize) -> Option<Value> {
        stored_cell(plan, Side::Source, self.rows.get(&number)?, column)
    }
}

pub fn encoded(cells: &[Value]) -> Box<[u8]> {
    let mut encoder = Encoder::default();
    cells.iter().for_each(|cell| encoder.value(cell));
    encoder.row().bytes().into()
}

/// The cell of the plan's `column` in an encoded row of `side`. `None` if that side lacks it.
pub fn stored_cell(plan: &TablePlan, side: Side, row: &[u8], column: usize) -> Option<Value> {
    let field = plan.columns[column].fields[side].as_ref()?;
    Some(Row::new(row).cell_at(field.index)?.to_value())
}
