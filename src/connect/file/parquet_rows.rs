//! The rows of one file of a Parquet table, with the columns that its folders stand for.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::arrays;
use super::parquet_batches::{self, Batch};
use super::parquet_file::ParquetFile;
use super::parts::Position;
use crate::base::{Error, Result};
use crate::rows::{RowWriter, value_type};
use crate::value::{Type, Value};

/// Writes the rows `rows` of `file`, with a cell for each of `positions`.
pub fn scan(
    file: &ParquetFile,
    rows: Range<u64>,
    positions: &[Position],
    out: &mut RowWriter,
) -> Result<()> {
    let partition_columns = file.part.doubled(&file.names);
    parquet_batches::for_each(file, rows, |batch| {
        for (column, folder) in &partition_columns {
            for row in 0..batch.row_count() {
                let cell = value(file, batch, *column, row)?;
                file.part.check_in_right_folder(folder, &cell)?;
            }
        }
        let plain = |position| plain_column(file, batch, position);
        let arrays: Vec<_> = positions.iter().map(plain).collect();
        arrays::write(
            &arrays,
            batch.row_count(),
            None,
            out,
            &mut |place, row, out| {
                match positions[place] {
                    Position::Column(column) => out.value(&value(file, batch, column, row)?),
                    Position::Partition(value) => out.value(value),
                    Position::Missing => out.null(),
                }
                Ok(())
            },
        )
    })
}

/// The column at `position`, if its cells need nothing done to them.
fn plain_column<'a>(
    file: &ParquetFile,
    batch: &'a Batch,
    position: &Position,
) -> Option<&'a ArrayRef> {
    let Position::Column(column) = *position else {
        return None;
    };
    let array = batch.array(column)?;
    let is_annotated = value_type(array.data_type()).as_ref() != Some(&file.types[column]);
    (!is_annotated).then_some(array)
}

fn value(file: &ParquetFile, batch: &Batch, column: usize, row: usize) -> Result<Value> {
    let stored = batch.value(column, row);
    let value = stored.and_then(|stored| annotated(stored, &file.types[column]));
    value.map_err(|error| error.within(&file.names[column]))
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
        (Value::Binary(bytes), Type::Uuid) => Value::uuid_or_bytes(bytes),
        (Value::Binary(bytes), Type::Text { .. }) => {
            Value::Text(String::from_utf8(bytes).map_err(|_| Error::new("a label is not UTF-8"))?)
        }
        (Value::Text(text), Type::Json) => Value::json_cell(&text),
        (value, _) => value,
    })
}
