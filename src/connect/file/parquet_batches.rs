//! The rows of one Parquet file in batches, through Arrow's reader, which keeps every type exactly.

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

use parquet::basic::Type as Physical;

use super::intervals::Intervals;
use super::parquet_file::{ParquetFile, WRONG_COUNT};
use super::parts::guarded;
use crate::base::Result;
use crate::rows::value_at;
use crate::value::Value;

const MAX_BATCH_ROWS: u64 = 4096;
/// Large cells make a batch shorter.
const BATCH_BYTES: u64 = 4 << 20;

/// Gives `visit` the rows `rows` of `file`, in order.
pub fn for_each(
    file: &ParquetFile,
    rows: Range<u64>,
    mut visit: impl FnMut(&Batch) -> Result<()>,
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
        visit(&batch)?;
        rows_read += batch.row_count() as u64;
    }
    if rows_read != rows.end - rows.start {
        return Err(part.error(WRONG_COUNT));
    }
    part.stamp.check_unchanged()
}

pub struct Batch<'a> {
    file: &'a ParquetFile,
    /// Every column, with any INT96 in nanoseconds.
    fine: RecordBatch,
    /// The columns that hold INT96, in microseconds.
    coarse: Option<RecordBatch>,
    /// The columns of intervals, which are read apart.
    intervals: HashMap<usize, Vec<Value>>,
}

impl Batch<'_> {
    pub fn row_count(&self) -> usize {
        self.fine.num_rows()
    }

    /// The file's column at this position, if Arrow has its cells just as they are.
    pub fn array(&self, column: usize) -> Option<&ArrayRef> {
        let needs_correcting = self.file.int96.contains(&column)
            || self.file.legacy.contains(&column)
            || self.intervals.contains_key(&column);
        (!needs_correcting).then(|| self.fine.column(column))
    }

    /// A cell with all that Arrow's reader leaves to be done.
    pub fn value(&self, column: usize, row: usize) -> Result<Value> {
        if let Some(intervals) = self.intervals.get(&column) {
            return Ok(intervals[row].clone());
        }
        let mut value = value_at(self.fine.column(column), row)?;
        let int96_place = self.file.int96.iter().position(|int96| *int96 == column);
        if let (Some(place), Some(coarse)) = (int96_place, &self.coarse) {
            value = joined(value, value_at(coarse.column(place), row)?);
        }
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
    let reader = file
        .part
        .stamp
        .open_at_random(metadata.parquet_schema().num_columns())?;
    let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(reader, metadata)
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
        let schema = file.metadata.parquet_schema();
        let leaves =
            (0..schema.num_columns()).filter(|leaf| schema.get_column_root_idx(*leaf) == column);
        let mut are_int96 =
            leaves.map(|leaf| schema.column(leaf).physical_type() == Physical::INT96);
        fields[column] = in_unit(&fields[column], unit, &mut are_int96);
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

/// `field` with its INT96 timestamps in `unit`. `are_int96` tells that of each of its leaves in turn.
fn in_unit(
    field: &FieldRef,
    unit: TimeUnit,
    are_int96: &mut dyn Iterator<Item = bool>,
) -> FieldRef {
    let mut inner = |field: &FieldRef| in_unit(field, unit, are_int96);
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(inner(item)),
        DataType::LargeList(item) => DataType::LargeList(inner(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(inner(item), *size),
        DataType::Map(entries, sorted) => DataType::Map(inner(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        leaf => match (are_int96.next(), leaf) {
            (Some(true), DataType::Timestamp(_, zone)) => DataType::Timestamp(unit, zone.clone()),
            _ => leaf.clone(),
        },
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
