//! The rows of one Parquet file, through Arrow's reader, which keeps every type exactly.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};

use super::intervals::Intervals;
use super::parquet_file::{ParquetFile, WRONG_COUNT, guarded};
use super::parts::Position;
use crate::base::{Error, Result};
use crate::rows::{ArrowColumn, RowWriter, value_at, value_type};
use crate::value::{Type, Value};

const MAX_BATCH_ROWS: u64 = 4096;
/// Large cells make a batch shorter.
const BATCH_BYTES: u64 = 4 << 20;

/// Writes the rows `rows` of `file`, with a cell for each of `positions`.
pub fn scan(
    file: &ParquetFile,
    rows: Range<u64>,
    positions: &[Position],
    out: &mut RowWriter,
) -> Result<()> {
    let part = &file.part;
    // INT96 has more range than 64 bits of nanoseconds, and more digits than 64 bits of
    // microseconds, so such columns are read in both units.
    let metadata = as_read(file, TimeUnit::Nanosecond)?;
    let mut coarse_batches = None;
    if !file.int96.is_empty() {
        let in_micros = as_read(file, TimeUnit::Microsecond)?;
        coarse_batches = Some(batches(file, in_micros, file.int96.clone(), &rows)?);
    }
    let mut fine_batches = batches(file, metadata, 0..file.names.len(), &rows)?;
    let mut intervals = Intervals::open(part, &file.metadata)?;
    let partition_columns = part.doubled(&file.names);
    let mut rows_read = 0;
    while let Some(fine) = guarded(part, || fine_batches.next().transpose())? {
        let coarse = guarded(part, || {
            coarse_batches.as_mut().and_then(Iterator::next).transpose()
        })?;
        let exact_intervals = guarded(part, || intervals.next(fine.num_rows()))?;
        let batch = Batch {
            file,
            fine,
            coarse,
            intervals: exact_intervals,
        };
        for (column, folder) in &partition_columns {
            for row in 0..batch.fine.num_rows() {
                part.check_in_right_folder(folder, &batch.value(*column, row)?)?;
            }
        }
        batch.write(positions, out)?;
        rows_read += batch.fine.num_rows() as u64;
    }
    if rows_read != rows.end - rows.start {
        return Err(part.error(WRONG_COUNT));
    }
    part.stamp.check_unchanged()
}

struct Batch<'a> {
    file: &'a ParquetFile,
    /// Every column, with any INT96 in nanoseconds.
    fine: RecordBatch,
    /// The columns that hold INT96, in microseconds.
    coarse: Option<RecordBatch>,
    /// The columns of intervals, which are read apart.
    intervals: HashMap<usize, Vec<Value>>,
}

impl Batch<'_> {
    fn write(&self, positions: &[Position], out: &mut RowWriter) -> Result<()> {
        let arrays: Vec<Option<&ArrayRef>> = positions
            .iter()
            .map(|position| self.plain_column(position))
            .collect();
        let all_plain: Option<Vec<ArrayRef>> = arrays.iter().map(|array| array.cloned()).collect();
        if let Some(all_plain) = all_plain
            && out.offer_batch(&all_plain, self.fine.num_rows())?
        {
            return Ok(());
        }
        let column = |array: Option<_>| {
            array.map_or_else(ArrowColumn::default, |array: &ArrayRef| {
                ArrowColumn::new(array)
            })
        };
        let columns: Vec<ArrowColumn> = arrays.into_iter().map(column).collect();
        for row in 0..self.fine.num_rows() {
            for (column, position) in columns.iter().zip(positions) {
                if !column.try_write(row, out) {
                    self.write_value(position, row, out)?;
                }
            }
            out.end_row()?;
        }
        Ok(())
    }

    /// The column at `position`, if Arrow has its cells just as they are.
    fn plain_column(&self, position: &Position) -> Option<&ArrayRef> {
        let Position::Column(column) = *position else {
            return None;
        };
        let array = self.fine.column(column);
        let is_annotated = value_type(array.data_type()).as_ref() != Some(&self.file.types[column]);
        let needs_correcting =
            is_annotated || self.file.int96.contains(&column) || self.file.legacy.contains(&column);
        if needs_correcting || self.intervals.contains_key(&column) {
            return None;
        }
        Some(array)
    }

    #[inline(never)]
    fn write_value(&self, position: &Position, row: usize, out: &mut RowWriter) -> Result<()> {
        match *position {
            Position::Column(column) if let Some(intervals) = self.intervals.get(&column) => {
                out.value(&intervals[row])
            }
            Position::Column(column) => {
                let in_column = |error: Error| error.within(&self.file.names[column]);
                out.value(&self.value(column, row).map_err(in_column)?);
            }
            Position::Partition(value) => out.value(value),
            Position::Missing => out.null(),
        }
        Ok(())
    }

    /// A cell with all that Arrow's reader leaves to be done.
    fn value(&self, column: usize, row: usize) -> Result<Value> {
        let mut value = value_at(self.fine.column(column), row)?;
        let int96_place = self.file.int96.iter().position(|int96| *int96 == column);
        if let (Some(place), Some(coarse)) = (int96_place, &self.coarse) {
            value = joined(value, value_at(coarse.column(place), row)?);
        }
        let value = annotated(value, &self.file.types[column])?;
        self.file.calendar.rebased(value, int96_place.is_some())
    }
}

/// A reader of the rows `rows`, which opens only the row groups that hold them.
fn batches(
    file: &ParquetFile,
    metadata: ArrowReaderMetadata,
    columns: impl IntoIterator<Item = usize>,
    rows: &Range<u64>,
) -> Result<ParquetRecordBatchReader> {
    let mut groups = Vec::new();
    let mut skipped_rows = 0;
    let mut batch_rows = MAX_BATCH_ROWS;
    let mut start = 0;
    for (index, group) in metadata.metadata().row_groups().iter().enumerate() {
        let group_rows = group.num_rows().unsigned_abs();
        if start < rows.end && rows.start < start + group_rows {
            skipped_rows += rows.start.saturating_sub(start);
            groups.push(index);
            let row_bytes = group.total_byte_size().unsigned_abs() / group_rows.max(1);
            batch_rows = batch_rows.min(1 + BATCH_BYTES / row_bytes.max(1));
        }
        start += group_rows;
    }
    let mask = ProjectionMask::roots(metadata.parquet_schema(), columns);
    let mut builder =
        ParquetRecordBatchReaderBuilder::new_with_metadata(file.part.file()?, metadata)
            .with_projection(mask)
            .with_batch_size(batch_rows as usize);
    if *rows != (0..file.row_count()) {
        builder = builder
            .with_row_groups(groups)
            .with_offset(skipped_rows as usize)
            .with_limit((rows.end - rows.start) as usize);
    }
    guarded(&file.part, || builder.build())
}

/// The file's metadata, changed so that its INT96 timestamps are read in `unit`, and its text as
/// views into its pages, which saves copying that.
fn as_read(file: &ParquetFile, unit: TimeUnit) -> Result<ArrowReaderMetadata> {
    let mut fields = file.metadata.schema().fields().to_vec();
    for &column in &file.int96 {
        fields[column] = in_unit(&fields[column], unit);
    }
    for field in fields
        .iter_mut()
        .filter(|field| field.data_type() == &DataType::Utf8)
    {
        *field = Arc::new(field.as_ref().clone().with_data_type(DataType::Utf8View));
    }
    let options =
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(Fields::from(fields))));
    guarded(&file.part, || {
        ArrowReaderMetadata::try_new(file.metadata.metadata().clone(), options)
    })
}

fn in_unit(field: &FieldRef, unit: TimeUnit) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Timestamp(_, zone) => DataType::Timestamp(unit, zone.clone()),
        DataType::List(item) => DataType::List(in_unit(item, unit)),
        DataType::LargeList(item) => DataType::LargeList(in_unit(item, unit)),
        DataType::Map(entries, sorted) => DataType::Map(in_unit(entries, unit), *sorted),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| in_unit(field, unit)).collect())
        }
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// One value from its readings in nanoseconds, which wrap around, and in microseconds.
fn joined(fine: Value, coarse: Value) -> Value {
    let exact =
        |fine: i128, coarse: i128| coarse + i128::from((fine as i64).wrapping_sub(coarse as i64));
    match (fine, coarse) {
        (Value::Local(fine), Value::Local(coarse)) => Value::Local(exact(fine, coarse)),
        (Value::Instant(fine), Value::Instant(coarse)) => Value::Instant(exact(fine, coarse)),
        (Value::Array(fine), Value::Array(coarse)) => Value::Array(
            fine.into_iter()
                .zip(coarse)
                .map(|(fine, coarse)| joined(fine, coarse))
                .collect(),
        ),
        (Value::Object(fine), Value::Object(coarse)) => Value::Object(
            fine.into_iter()
                .zip(coarse)
                .map(|((name, fine), (_, coarse))| (name, joined(fine, coarse)))
                .collect(),
        ),
        (fine, _) => fine,
    }
}

/// Applies what Parquet says of a column and Arrow's type leaves out.
fn annotated(value: Value, declared: &Type) -> Result<Value> {
    Ok(match (value, declared) {
        (Value::Array(items), Type::Array(element)) => Value::Array(
            items
                .into_iter()
                .map(|item| annotated(item, element))
                .collect::<Result<_>>()?,
        ),
        (Value::Binary(bytes), Type::Uuid) => bytes[..]
            .try_into()
            .map(u128::from_be_bytes)
            .map_or(Value::Binary(bytes), Value::Uuid),
        (Value::Binary(bytes), Type::Text { .. }) => {
            Value::Text(String::from_utf8(bytes).map_err(|_| Error::new("a label is not UTF-8"))?)
        }
        (Value::Text(text), Type::Json) => Value::json_cell(&text),
        (value, _) => value,
    })
}
