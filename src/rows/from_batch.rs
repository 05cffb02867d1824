//! Encoding the rows of a [`Batch`].

use arrow::array::ArrayRef;

use super::arrow::{ArrowColumn, value_at};
use super::batch::Batch;
use super::chunk::Chunk;
use super::writer::RowWriter;
use crate::base::Result;

/// Writes the rows at the positions `rows` of `arrays`.
pub fn write_rows(
    arrays: &[ArrayRef],
    rows: impl Iterator<Item = usize>,
    out: &mut RowWriter,
) -> Result<()> {
    let columns: Vec<_> = arrays.iter().map(|array| ArrowColumn::new(array)).collect();
    for row in rows {
        for (column, array) in columns.iter().zip(arrays) {
            if !column.try_write(row, out) {
                out.value(&value_at(array, row)?);
            }
        }
        out.end_row()?;
    }
    Ok(())
}

impl Batch {
    pub fn encode(&self) -> Result<Chunk> {
        self.encode_rows(0..self.row_count)
    }

    /// Only the rows at the positions `rows`. Their numbers in the chunk mean nothing.
    pub fn encode_rows(&self, rows: impl Iterator<Item = usize>) -> Result<Chunk> {
        let mut all = Chunk {
            first_row: self.first_row,
            ..Chunk::default()
        };
        let mut out = RowWriter::new(self.columns.len(), 0, |mut chunk| {
            all.row_count += chunk.row_count;
            all.bytes.append(&mut chunk.bytes);
            Ok(())
        });
        write_rows(&self.columns, rows, &mut out)?;
        out.finish()?;
        Ok(all)
    }
}
