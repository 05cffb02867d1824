//! Parquet's INTERVAL columns, which are read separately because Arrow's reader drops their months.

use std::collections::{HashMap, VecDeque};

use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::FixedLenByteArrayType;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};

use super::parts::Part;
use crate::connect::storage::RandomReader;
use crate::value::{Value, moment};

/// Reads the interval columns of one file, in step with Arrow's reader of the other columns.
pub struct Intervals {
    /// `None` if the file has no interval column.
    file: Option<SerializedFileReader<RandomReader>>,
    columns: Vec<IntervalColumn>,
    next_group: usize,
}

struct IntervalColumn {
    /// The column's position among the file's top-level fields, as Arrow numbers them.
    root: usize,
    /// The column's position among the leaves of the schema, as Parquet stores them.
    leaf: usize,
    /// Values that were read with their row group, and have not been asked for yet.
    buffered: VecDeque<Value>,
}

impl Intervals {
    pub fn open(part: &Part, metadata: &ArrowReaderMetadata) -> crate::base::Result<Intervals> {
        let schema = metadata.parquet_schema();
        let mut columns = Vec::new();
        for leaf in 0..schema.num_columns() {
            let root = schema.get_column_root_idx(leaf);
            if let DataType::Interval(_) = metadata.schema().field(root).data_type() {
                columns.push(IntervalColumn {
                    root,
                    leaf,
                    buffered: VecDeque::new(),
                });
            }
        }
        let file = if columns.is_empty() {
            None
        } else {
            let reader = SerializedFileReader::new(part.stamp.open_at_random(1)?);
            Some(reader.map_err(|cause| part.error(cause.to_string()))?)
        };
        Ok(Intervals {
            file,
            columns,
            next_group: 0,
        })
    }

    /// Returns the next `rows` values of each interval column, by the column's top-level position.
    pub fn next(&mut self, rows: usize) -> Result<HashMap<usize, Vec<Value>>> {
        let Some(file) = &self.file else {
            return Ok(HashMap::new());
        };
        while self
            .columns
            .iter()
            .any(|column| column.buffered.len() < rows)
        {
            let group = file.get_row_group(self.next_group)?;
            self.next_group += 1;
            for column in &mut self.columns {
                column.read_group(&*group)?;
            }
        }
        Ok(self
            .columns
            .iter_mut()
            .map(|column| (column.root, column.buffered.drain(..rows).collect()))
            .collect())
    }
}

impl IntervalColumn {
    /// Buffers all of this column's values in one row group.
    fn read_group(&mut self, group: &dyn RowGroupReader) -> Result<()> {
        let mut reader =
            get_typed_column_reader::<FixedLenByteArrayType>(group.get_column_reader(self.leaf)?);
        let mut levels = Vec::new();
        let mut values = Vec::new();
        let (rows, ..) = reader.read_records(usize::MAX, Some(&mut levels), None, &mut values)?;
        let mut values = values.iter();
        for row in 0..rows {
            // A definition level of 0 marks a NULL, which has no entry in `values`.
            let value = if levels.get(row) == Some(&0) {
                Value::Null
            } else {
                values
                    .next()
                    .and_then(|bytes| decode_interval(bytes.data()))
                    .ok_or_else(|| ParquetError::General("an interval is malformed".to_owned()))?
            };
            self.buffered.push_back(value);
        }
        Ok(())
    }
}

/// Decodes months, days and milliseconds, each of four bytes with the lowest first.
fn decode_interval(bytes: &[u8]) -> Option<Value> {
    let &[months, days, millis] = bytes.as_chunks().0 else {
        return None;
    };
    let nanos = i128::from(u32::from_le_bytes(millis)) * moment::MILLISECOND;
    Some(Value::Interval {
        months: i32::from_le_bytes(months),
        days: i32::from_le_bytes(days),
        nanos,
    })
}
