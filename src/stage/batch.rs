//! Gathering rows into Arrow batches.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use arrow::datatypes::{Field, Schema};

use super::column::{BATCH_BYTES, ColumnWriter};
use super::layout::Layout;
use super::names::{self, CASE_NO, ROW_NO};
use crate::base::{Error, Result, Shelf};
use crate::rows::{Row, RowNumber};
use crate::sql::{Name, SqlType};
use crate::value::{ColumnStats, Value};

/// Enough that a batch's own costs vanish, and few enough for the processor's cache.
const BATCH_CELLS: usize = 1 << 17;

/// Whether a relation has one of its side's columns, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Staged,
    /// As `Staged`, but cells of more than so many bytes wait in the scratch file, where no user's
    /// SQL can see them.
    StagedUpTo(usize),
    /// Pairing showed the column to be identical in each pair of these rows.
    Identical,
    /// Nothing that the relation is for needs the column. SQL that names it fails.
    Omitted,
}

impl Presence {
    pub fn is_staged(self) -> bool {
        matches!(self, Presence::Staged | Presence::StagedUpTo(_))
    }
}

/// How one of a side's columns is to be staged.
#[derive(Clone, Debug)]
pub struct ColumnSpec {
    pub layout: Layout,
    pub presence: Presence,
}

impl ColumnSpec {
    pub fn staged(layout: &Layout) -> ColumnSpec {
        ColumnSpec {
            layout: layout.clone(),
            presence: Presence::Staged,
        }
    }
}

/// Writes rows as batches whose columns are called as [`super::names`] says.
pub struct BatchWriter<'a> {
    /// One for each of the side's columns. It is `None` if the column is not staged.
    columns: Vec<Option<ColumnWriter>>,
    rows_per_batch: usize,
    numbers: Vec<i64>,
    cases: Vec<i32>,
    rows: u64,
    number_end: RowNumber,
    emit: Box<dyn FnMut(RecordBatch) -> Result<()> + 'a>,
}

/// What went through a [`BatchWriter`].
pub struct Written {
    pub rows: u64,
    /// A number above that of every row.
    pub number_end: RowNumber,
    /// For each column: what it held, and whether any cell has a stored part.
    pub columns: Vec<(ColumnStats, bool)>,
    /// The large cells that the batches have only the addresses of.
    pub large_cells: Vec<Shelf>,
}

impl<'a> BatchWriter<'a> {
    pub fn new(specs: &[ColumnSpec], emit: impl FnMut(RecordBatch) -> Result<()> + 'a) -> Self {
        let writer = |spec: &ColumnSpec| match spec.presence {
            Presence::Staged => Some(ColumnWriter::new(spec.layout.clone(), usize::MAX)),
            Presence::StagedUpTo(bytes) => Some(ColumnWriter::new(spec.layout.clone(), bytes)),
            Presence::Identical | Presence::Omitted => None,
        };
        let columns: Vec<_> = specs.iter().map(writer).collect();
        let width = columns
            .iter()
            .flatten()
            .count()
            .next_power_of_two()
            .clamp(8, 128);
        BatchWriter {
            columns,
            rows_per_batch: BATCH_CELLS / width,
            numbers: Vec::new(),
            cases: Vec::new(),
            rows: 0,
            number_end: 0,
            emit: Box::new(emit),
        }
    }

    /// Adds a real row, which has a cell for each of the side's columns.
    #[inline]
    pub fn row(&mut self, number: RowNumber, row: Row) -> Result<()> {
        let mut bytes = 0;
        for (column, cell) in self.columns.iter_mut().zip(row) {
            if let Some(column) = column {
                column.cell(cell)?;
                bytes += column.bytes();
            }
        }
        self.end_row(number, bytes)
    }

    /// Adds a row of a case. Such rows are numbered from 0, and never stand beside real ones.
    pub fn case_row<'v>(
        &mut self,
        case: usize,
        cells: impl IntoIterator<Item = &'v Value>,
    ) -> Result<()> {
        self.cases.push(case as i32);
        let mut bytes = 0;
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            if let Some(column) = column {
                column.value(cell);
                bytes += column.bytes();
            }
        }
        self.end_row(self.rows, bytes)
    }

    /// `bytes` is the size of the batch's text and other cells that vary in size.
    #[inline]
    fn end_row(&mut self, number: RowNumber, bytes: usize) -> Result<()> {
        self.numbers.push(number as i64);
        self.rows += 1;
        self.number_end = self.number_end.max(number + 1);
        if self.numbers.len() >= self.rows_per_batch || bytes >= BATCH_BYTES {
            return self.flush();
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let capacity = self.numbers.len();
        let numbers = std::mem::replace(&mut self.numbers, Vec::with_capacity(capacity));
        let mut parts = vec![part(ROW_NO, Arc::new(Int64Array::from(numbers)))];
        if !self.cases.is_empty() {
            let cases = Int32Array::from(std::mem::take(&mut self.cases));
            parts.push(part(CASE_NO, Arc::new(cases)));
        }
        for (index, column) in self.columns.iter_mut().enumerate() {
            let Some(column) = column else { continue };
            let (native, stored) = column.finish_batch()?;
            parts.push(part(names::native(index), native));
            if let Some(stored) = stored {
                parts.push(part(names::stored(index), stored));
            }
        }
        let (fields, arrays): (Vec<Field>, Vec<ArrayRef>) = parts.into_iter().unzip();
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)
            .map_err(|cause| Error::bug(format!("staging failed: {cause}")))?;
        (self.emit)(batch)
    }

    pub fn finish(mut self) -> Result<Written> {
        if !self.numbers.is_empty() {
            self.flush()?;
        }
        let mut written = Written {
            rows: self.rows,
            number_end: self.number_end,
            columns: Vec::new(),
            large_cells: Vec::new(),
        };
        for column in self.columns {
            let Some(column) = column else {
                written.columns.push((ColumnStats::default(), false));
                continue;
            };
            written.columns.push((column.stats, column.has_stored));
            written.large_cells.push(column.large_cells);
        }
        Ok(written)
    }
}

fn part(name: Name, array: ArrayRef) -> (Field, ArrayRef) {
    let mut field = Field::new(name.to_string(), array.data_type().clone(), true);
    if array.data_type() == &SqlType::Uuid.arrow() {
        let extension = ("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned());
        field = field.with_metadata(HashMap::from([extension]));
    }
    (field, array)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::Encoder;
    use crate::value::{Digits, Reading, Type};

    fn batch(
        spec: &ColumnSpec,
        write: impl FnOnce(&mut BatchWriter) -> Result<()>,
    ) -> (RecordBatch, Written) {
        let mut batches = Vec::new();
        let mut out = BatchWriter::new(std::slice::from_ref(spec), |batch| {
            batches.push(batch);
            Ok(())
        });
        write(&mut out).unwrap();
        let written = out.finish().unwrap();
        (batches.remove(0), written)
    }

    fn read_back(layout: &Layout, batch: &RecordBatch) -> Value {
        let stored = batch.column_by_name("r0").map(AsRef::as_ref);
        layout
            .stored(batch.column_by_name("v0").unwrap(), stored, 0)
            .unwrap()
    }

    /// Evidence of format 1 hashes both parts, so the quick ways have to give just the same ones.
    #[test]
    fn a_cell_is_staged_as_its_value_is_and_comes_back_exactly() {
        let money = Type::Decimal(Some(Digits {
            precision: 12,
            scale: 2,
        }));
        let types = Type::NAMES.into_iter().filter_map(Type::named).chain([
            money,
            Type::Real,
            Type::BIGINT,
        ]);
        let number = |text: &str| Value::Number(text.parse().unwrap());
        let mut values = vec![
            Value::Null,
            Value::Absent,
            Value::Boolean(true),
            Value::Float(0.5),
            Value::Real(0.5),
        ];
        values.extend(
            [
                "0",
                "7",
                "1.5",
                "1.50",
                "1000",
                "-9223372036854775808",
                "1e-12",
            ]
            .map(number),
        );
        values
            .extend(["", "7", "-0", "1.50", ".5", "2026-01-01", &"9".repeat(38)].map(Value::text));
        values.extend([
            Value::Date(-5),
            Value::Local(1000),
            Value::Instant(0),
            Value::Uuid(1),
        ]);
        values.extend([Value::Binary(vec![1]), Value::json_cell("[1.0]")]);
        for value_type in types {
            for reading in [None, Some(Reading::new(value_type.clone()))] {
                let layout = Layout {
                    reading,
                    ..Layout::of(value_type.clone())
                };
                let spec = ColumnSpec::staged(&layout);
                for value in &values {
                    let mut encoder = Encoder::default();
                    encoder.value(value);
                    let (quick, _) = batch(&spec, |out| out.row(0, encoder.row()));
                    let (plain, _) = batch(&spec, |out| out.case_row(0, [value]));
                    for part in ["v0", "r0"] {
                        assert_eq!(
                            quick.column_by_name(part),
                            plain.column_by_name(part),
                            "{value:?} as {value_type}"
                        );
                    }
                    assert_eq!(
                        format!("{:?}", read_back(&layout, &quick)),
                        format!("{value:?}")
                    );
                }
            }
        }
    }

    #[test]
    fn a_large_cell_is_left_out_of_its_batch_and_still_comes_back() {
        let layout = Layout::of(Type::TEXT);
        let spec = ColumnSpec {
            layout: layout.clone(),
            presence: Presence::StagedUpTo(1000),
        };
        let large = Value::text("x".repeat(1 << 20));
        let mut encoder = Encoder::default();
        encoder.value(&large);
        let (batch, written) = batch(&spec, |out| out.row(0, encoder.row()));
        assert!(batch.get_array_memory_size() < 10_000);
        assert_eq!(written.columns[0].0.unrepresentable, 1);
        assert_eq!(read_back(&layout, &batch), large);
    }
}
