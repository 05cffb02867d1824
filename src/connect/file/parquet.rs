//! Parquet, through Arrow's reader, which keeps every type exactly.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::*;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::ParquetMetaData;

use super::Opened;
use super::calendar::LegacyCalendar;
use super::parts::{Part, Position};
use crate::base::{Error, RedactableText, Result};
use crate::connect::{Column, Content, Reader};
use crate::stage::{BatchWriter, ColumnWriter, InPlace, value_at, value_type};
use crate::value::{Kind, Type, Value, moment};

const BATCH_ROWS: usize = 4096;
const WRONG_COUNT: &str = "it does not hold as many rows as its footer says";

struct Parquet {
    files: Vec<ParquetFile>,
    columns: Vec<String>,
}

struct ParquetFile {
    part: Part,
    metadata: ArrowReaderMetadata,
    names: Vec<String>,
    types: Vec<Type>,
    /// The columns that hold INT96 timestamps, at any depth.
    int96: Vec<usize>,
    calendar: LegacyCalendar,
    /// The columns that may hold values in that calendar.
    legacy: Vec<usize>,
}

pub fn open(parts: Vec<Part>) -> Result<Opened> {
    let files = parts
        .into_iter()
        .map(ParquetFile::open)
        .collect::<Result<Vec<_>>>()?;
    // Every part's columns count, since a column may have been added to later ones.
    let mut columns: Vec<Column> = Vec::new();
    for file in &files {
        let in_folders = file
            .part
            .partition
            .iter()
            .map(|(name, _)| (name, &Type::Untyped));
        for (name, found) in file.names.iter().zip(&file.types).chain(in_folders) {
            match columns.iter_mut().find(|column| column.name == *name) {
                None => columns.push(Column::new(name, found.clone())),
                Some(column) if column.value_type == *found || *found == Type::Untyped => {}
                Some(column) => *column = Column::new(name, column.value_type.opened()),
            }
        }
    }
    let names = columns.iter().map(|column| column.name.clone()).collect();
    let content = Content::Rows(Box::new(Parquet {
        files,
        columns: names,
    }));
    Ok(Opened {
        columns,
        notes: Vec::new(),
        title: Vec::new(),
        content,
    })
}

/// Readers stop at the number of rows that the footer gives, so every other count of them has to agree with it.
fn counts_agree(metadata: &ParquetMetaData) -> bool {
    let mut rows = 0;
    for group in metadata.row_groups() {
        rows += i128::from(group.num_rows());
        for chunk in group.columns() {
            let agrees = match chunk.column_descr().max_rep_level() {
                0 => chunk.num_values() == group.num_rows(),
                // Each row of a list has at least one entry.
                _ => {
                    chunk.num_values() >= group.num_rows()
                        && (group.num_rows() > 0 || chunk.num_values() == 0)
                }
            };
            if !agrees {
                return false;
            }
        }
    }
    rows == i128::from(metadata.file_metadata().num_rows())
}

/// The Parquet library panics on some damaged files.
fn guarded<T, E: std::fmt::Display>(part: &Part, work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let damaged = |cause: String| {
        part.error(RedactableText::from("cannot be read as Parquet: ").any_data(cause))
            .help("it may be cut short or damaged: export it again")
    };
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| damaged("its data is malformed".to_owned()))?
        .map_err(|cause| damaged(cause.to_string()))
}

impl ParquetFile {
    fn open(part: Part) -> Result<ParquetFile> {
        let file = part.file()?;
        let metadata = guarded(&part, || {
            ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())
        })?;
        let (schema, fields) = (metadata.parquet_schema(), metadata.schema().fields());
        if !counts_agree(metadata.metadata()) {
            return Err(part
                .error(WRONG_COUNT)
                .help("it may be damaged: export it again"));
        }
        let (mut types, mut int96, mut distinct) = (Vec::new(), Vec::new(), HashSet::new());
        for field in fields {
            if !distinct.insert(field.name()) {
                return Err(part.error(format!("it has two columns named `{}`", field.name())));
            }
            let unreadable = || {
                part.error(format!(
                    "column {} has the type {}, which cannot be compared",
                    field.name(),
                    field.data_type()
                ))
            };
            types.push(value_type(field.data_type()).ok_or_else(unreadable)?);
        }
        for (leaf, column) in schema.columns().iter().enumerate() {
            let root = schema.get_column_root_idx(leaf);
            let Some(found) = types.get_mut(root) else {
                continue;
            };
            let mut element = found;
            while let Type::Array(inner) = element {
                element = inner;
            }
            match (
                column.logical_type_ref(),
                column.converted_type(),
                &*element,
            ) {
                (Some(LogicalType::Uuid), _, Type::Binary) => *element = Type::Uuid,
                (_, ConvertedType::JSON, Type::Text { .. }) => *element = Type::Json,
                (_, ConvertedType::ENUM, Type::Binary) => *element = Type::TEXT,
                // Only an interval that is a whole column can be read apart, by `intervals`.
                (_, ConvertedType::INTERVAL, _)
                    if matches!(fields[root].data_type(), DataType::Interval(_)) => {}
                (_, ConvertedType::INTERVAL, _) => {
                    return Err(part.error(format!(
                        "column {} nests an interval, which cannot be read exactly",
                        fields[root].name()
                    )));
                }
                _ if column.physical_type() == Physical::INT96 && !int96.contains(&root) => {
                    int96.push(root)
                }
                _ => {}
            }
        }
        let names = fields.iter().map(|field| field.name().clone()).collect();
        let calendar = LegacyCalendar::of(metadata.metadata().file_metadata());
        let is_legacy = |root: &usize| match int96.contains(root) {
            true => calendar.int96 || calendar.dates,
            false => {
                calendar.dates
                    && (fields[*root].data_type().is_nested()
                        || Kind::MOMENTS.has(types[*root].kind()))
            }
        };
        let legacy = (0..types.len()).filter(is_legacy).collect();
        Ok(ParquetFile {
            part,
            metadata,
            names,
            types,
            int96,
            calendar,
            legacy,
        })
    }

    fn batches(
        &self,
        metadata: ArrowReaderMetadata,
        roots: impl IntoIterator<Item = usize>,
    ) -> Result<ParquetRecordBatchReader> {
        let mask = ProjectionMask::roots(metadata.parquet_schema(), roots);
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.part.file()?, metadata);
        guarded(&self.part, || {
            builder
                .with_projection(mask)
                .with_batch_size(BATCH_ROWS)
                .build()
        })
    }

    /// The file with its INT96 timestamps in `unit`.
    fn retyped(&self, unit: TimeUnit) -> Result<ArrowReaderMetadata> {
        let fields = self.metadata.schema().fields().iter().enumerate();
        let fields = fields.map(|(root, field)| {
            if self.int96.contains(&root) {
                in_unit(field, unit)
            } else {
                field.clone()
            }
        });
        let options = ArrowReaderOptions::new()
            .with_schema(Arc::new(Schema::new(fields.collect::<Fields>())));
        guarded(&self.part, || {
            ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options)
        })
    }

    fn read(&self, positions: &[Position], out: &mut BatchWriter) -> Result<()> {
        // INT96 has more range than 64 bits of nanoseconds, and more digits than 64 bits of microseconds: read both.
        let (metadata, mut coarse) = match self.int96[..] {
            [] => (self.metadata.clone(), None),
            _ => (
                self.retyped(TimeUnit::Nanosecond)?,
                Some(self.batches(self.retyped(TimeUnit::Microsecond)?, self.int96.clone())?),
            ),
        };
        let (mut batches, mut rows) = (self.batches(metadata, 0..self.names.len())?, 0);
        let mut intervals = super::intervals::Intervals::open(&self.part, &self.metadata)?;
        let doubled = self.part.doubled(&self.names);
        while let Some(batch) = guarded(&self.part, || batches.next().transpose())? {
            let coarse = guarded(&self.part, || {
                coarse.as_mut().and_then(Iterator::next).transpose()
            })?;
            let exact = guarded(&self.part, || intervals.next(batch.num_rows()))?;
            let cell = |root: usize, row: usize| -> Result<Value> {
                let int96 = self
                    .int96
                    .iter()
                    .position(|each| *each == root)
                    .zip(coarse.as_ref());
                let mut value = value_at(batch.column(root), row)?;
                if let Some((index, coarse)) = int96 {
                    value = joined(value, value_at(coarse.column(index), row)?);
                }
                self.calendar
                    .rebased(annotated(value, &self.types[root])?, int96.is_some())
            };
            for row in 0..batch.num_rows() {
                for (root, folder) in &doubled {
                    self.part
                        .check_in_right_folder(folder, &cell(*root, row)?)?;
                }
                for (position, column) in positions.iter().zip(&mut out.columns) {
                    match *position {
                        Position::Partition(value) => column.value(value),
                        Position::Missing => column.null(),
                        Position::Column(root) if let Some(values) = exact.get(&root) => {
                            column.value(&values[row])
                        }
                        Position::Column(root) => {
                            let written = match self.int96.contains(&root)
                                || self.legacy.contains(&root)
                            {
                                true => cell(root, row).map(|value| column.value(&value)),
                                false => write(batch.column(root), row, &self.types[root], column),
                            };
                            written.map_err(|error| error.within(&self.names[root]))?;
                        }
                    }
                }
                out.end_row()?;
            }
            rows += batch.num_rows() as i64;
        }
        if rows != self.metadata.metadata().file_metadata().num_rows() {
            return Err(self.part.error(WRONG_COUNT));
        }
        self.part.stamp.check_unchanged()
    }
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

#[inline]
fn write(array: &ArrayRef, row: usize, declared: &Type, column: &mut ColumnWriter) -> Result<()> {
    match (array.data_type(), declared) {
        _ if array.is_null(row) => column.null(),
        (DataType::Int32, _) => column.integer(array.as_primitive::<Int32Type>().value(row).into()),
        (DataType::Int64, _) => column.integer(array.as_primitive::<Int64Type>().value(row)),
        (DataType::Float64, _) => column.float(array.as_primitive::<Float64Type>().value(row)),
        (DataType::Decimal128(_, scale @ 0..), _) => column.decimal(
            array.as_primitive::<Decimal128Type>().value(row),
            scale.unsigned_abs().into(),
        ),
        (DataType::Utf8, Type::Text { .. }) => column.text(array.as_string::<i32>().value(row)),
        _ => match annotated(value_at(array, row)?, declared)? {
            Value::Date(days) => column.date(days),
            Value::Instant(nanos) if nanos % moment::MICROSECOND == 0 => {
                column.timestamp(nanos / moment::MICROSECOND, true)
            }
            Value::Local(nanos) if nanos % moment::MICROSECOND == 0 => {
                column.timestamp(nanos / moment::MICROSECOND, false)
            }
            value => column.value(&value),
        },
    }
    Ok(())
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

impl Reader for Parquet {
    fn read(&self, picks: &[usize], out: &mut BatchWriter) -> Result<()> {
        self.files.iter().try_for_each(|file| {
            let positions: Vec<_> = picks
                .iter()
                .map(|&pick| file.part.position(&self.columns[pick], &file.names))
                .collect();
            file.read(&positions, out)
        })
    }

    fn in_place(&self, picks: &[usize]) -> Option<InPlace> {
        let first = self.files.first()?;
        // The engine adds a column of this name, and tells no two names apart by their case.
        let names: HashSet<String> = first.names.iter().map(|name| name.to_lowercase()).collect();
        let has_plain_names = names.len() == first.names.len()
            && !names.contains("file_row_number")
            && !names.contains("file_index");
        let file = |file: &ParquetFile| {
            let rows = file.metadata.metadata().file_metadata().num_rows();
            let path = file.part.path.canonicalize().ok()?;
            let suits = has_plain_names
                && file.metadata.parquet_schema().columns()
                    == first.metadata.parquet_schema().columns()
                && file.legacy.is_empty()
                && file.part.doubled(&file.names).is_empty()
                && !path.to_str()?.contains(['*', '?', '[', '\\']);
            suits.then_some((path, u64::try_from(rows).ok()?))
        };
        let column = |&pick: &usize| {
            let index = first
                .names
                .iter()
                .position(|name| *name == self.columns[pick])?;
            let filled = self
                .files
                .iter()
                .map(|file| super::in_place::filled(&file.metadata, index));
            Some((index, filled.sum::<Option<u64>>()?))
        };
        let files = self.files.iter().map(file).collect::<Option<_>>()?;
        Some(InPlace {
            files,
            columns: picks.iter().map(column).collect::<Option<_>>()?,
        })
    }
}
