//! Gathering rows into Arrow batches.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use arrow::datatypes::{Field, Schema};

use super::writer::BATCH_BYTES;
use super::{ColumnWriter, Layout, SqlType};
use crate::base::{Error, Result};
use crate::value::{ColumnStats, Value};

/// Enough that a batch's own costs vanish, and few enough for the processor's cache.
const BATCH_CELLS: usize = 1 << 17;

/// Writes rows as batches of `row_no`, `case_no`, and `v0`, `r0`, `v1`, … for the native and stored parts.
/// A stored part is left out until a cell needs it.
pub struct BatchWriter<'a> {
    pub columns: Vec<ColumnWriter>,
    cases: Vec<i32>,
    rows: u64,
    pending: usize,
    emit: Box<dyn FnMut(RecordBatch) -> Result<()> + 'a>,
}

/// What went through a [`BatchWriter`].
pub struct Written {
    pub rows: u64,
    /// For each column: what it held, and whether any cell has a stored part.
    pub columns: Vec<(ColumnStats, bool)>,
}

impl<'a> BatchWriter<'a> {
    pub fn new(layouts: &[Layout], emit: impl FnMut(RecordBatch) -> Result<()> + 'a) -> Self {
        BatchWriter {
            columns: layouts.iter().cloned().map(ColumnWriter::new).collect(),
            cases: Vec::new(),
            rows: 0,
            pending: 0,
            emit: Box::new(emit),
        }
    }

    /// Call after one cell has gone to each column.
    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.pending += 1;
        let full = self.pending * self.columns.len().next_power_of_two().clamp(8, 32)
            >= BATCH_CELLS
            || self
                .columns
                .iter()
                .map(|column| column.bytes)
                .sum::<usize>()
                >= BATCH_BYTES;
        if full { self.flush() } else { Ok(()) }
    }

    /// One whole row. Either every row has a case or none has.
    pub fn row<'v>(
        &mut self,
        case: Option<i32>,
        cells: impl IntoIterator<Item = &'v Value>,
    ) -> Result<()> {
        self.cases.extend(case);
        self.columns
            .iter_mut()
            .zip(cells)
            .for_each(|(column, cell)| column.value(cell));
        self.end_row()
    }

    fn flush(&mut self) -> Result<()> {
        let (first, count) = (self.rows as i64, std::mem::take(&mut self.pending));
        self.rows += count as u64;
        let mut parts = vec![part(
            "row_no",
            Arc::new(Int64Array::from_iter_values(first..first + count as i64)),
        )];
        if !self.cases.is_empty() {
            parts.push(part(
                "case_no",
                Arc::new(Int32Array::from(std::mem::take(&mut self.cases))),
            ));
        }
        for (index, column) in self.columns.iter_mut().enumerate() {
            let (native, stored) = column.finish()?;
            parts.push(part(&format!("v{index}"), native));
            parts.extend(stored.map(|stored| part(&format!("r{index}"), stored)));
        }
        let (fields, arrays): (Vec<Field>, Vec<ArrayRef>) = parts.into_iter().unzip();
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays);
        (self.emit)(batch.map_err(|cause| Error::new(format!("staging failed: {cause}")))?)
    }

    pub fn finish(mut self) -> Result<Written> {
        if self.pending > 0 {
            self.flush()?;
        }
        let columns = self
            .columns
            .iter()
            .map(|column| (column.stats, column.any_stored))
            .collect();
        Ok(Written {
            rows: self.rows,
            columns,
        })
    }
}

fn part(name: &str, array: ArrayRef) -> (Field, ArrayRef) {
    let mut field = Field::new(name, array.data_type().clone(), true);
    if array.data_type() == &SqlType::Uuid.arrow() {
        field = field.with_metadata(HashMap::from([(
            "ARROW:extension:name".to_owned(),
            "arrow.uuid".to_owned(),
        )]));
    }
    (field, array)
}
