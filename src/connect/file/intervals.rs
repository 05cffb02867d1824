//! Parquet's INTERVAL columns, read apart because Arrow's reader drops their months.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::FixedLenByteArrayType;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::parts::Part;
use crate::value::{Value, moment};

pub struct Intervals {
    file: Option<SerializedFileReader<std::fs::File>>,
    /// For each interval column: its root, its leaf, and the values read ahead.
    columns: Vec<(usize, usize, std::collections::VecDeque<Value>)>,
    next_group: usize,
}

impl Intervals {
    pub fn open(part: &Part, metadata: &ArrowReaderMetadata) -> crate::base::Result<Intervals> {
        let schema = metadata.parquet_schema();
        let is_interval = |root: usize| {
            matches!(
                metadata.schema().field(root).data_type(),
                DataType::Interval(_)
            )
        };
        let leaves = (0..schema.num_columns())
            .map(|leaf| (schema.get_column_root_idx(leaf), leaf, Default::default()));
        let columns: Vec<_> = leaves.filter(|(root, ..)| is_interval(*root)).collect();
        let file = (!columns.is_empty()).then(|| {
            SerializedFileReader::new(part.file()?).map_err(|cause| part.error(cause.to_string()))
        });
        Ok(Intervals {
            file: file.transpose()?,
            columns,
            next_group: 0,
        })
    }

    /// The next `rows` values of each interval column, by its root.
    pub fn next(&mut self, rows: usize) -> Result<HashMap<usize, Vec<Value>>> {
        let Some(file) = &self.file else {
            return Ok(HashMap::new());
        };
        while self.columns.iter().any(|(.., ahead)| ahead.len() < rows) {
            let group = file.get_row_group(self.next_group)?;
            self.next_group += 1;
            for (_, leaf, ahead) in &mut self.columns {
                let (mut levels, mut values) = (Vec::new(), Vec::new());
                let mut reader = get_typed_column_reader::<FixedLenByteArrayType>(
                    group.get_column_reader(*leaf)?,
                );
                let (count, ..) =
                    reader.read_records(usize::MAX, Some(&mut levels), None, &mut values)?;
                let mut values = values.iter();
                for row in 0..count {
                    let value = if levels.get(row) == Some(&0) {
                        Some(Value::Null)
                    } else {
                        values.next().and_then(|bytes| interval(bytes.data()))
                    };
                    ahead.push_back(value.ok_or_else(|| {
                        ParquetError::General("an interval is malformed".to_owned())
                    })?);
                }
            }
        }
        Ok(self
            .columns
            .iter_mut()
            .map(|(root, _, ahead)| (*root, ahead.drain(..rows).collect()))
            .collect())
    }
}

fn interval(bytes: &[u8]) -> Option<Value> {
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
