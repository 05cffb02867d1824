//! Rows that travel together.

use super::cell::Row;

/// A row's place in the reading of its side. Numbers rise in that order, but may have gaps.
pub type RowNumber = u64;

/// Partitions are read at the same time, so each numbers its rows from a start of its own.
pub fn first_row_of_partition(index: usize) -> RowNumber {
    (index as u64) << 44
}

/// The bytes of the `u32` length that goes before each row.
pub(super) const LENGTH_BYTES: usize = 4;

/// Some rows with consecutive numbers.
#[derive(Default)]
pub struct Chunk {
    pub first_row: RowNumber,
    pub row_count: u64,
    /// Each row's length, and then its cells.
    pub bytes: Vec<u8>,
}

impl Chunk {
    /// The row that starts at the byte `offset`, and the offset of the next. `None` at the end.
    #[inline]
    pub fn row_at(&self, offset: usize) -> Option<(Row<'_>, usize)> {
        let (length, rest) = self.bytes[offset..].split_first_chunk::<LENGTH_BYTES>()?;
        let length = u32::from_le_bytes(*length) as usize;
        Some((Row::new(&rest[..length]), offset + LENGTH_BYTES + length))
    }

    pub fn rows(&self) -> impl Iterator<Item = (RowNumber, Row<'_>)> {
        let mut offset = 0;
        let rows = std::iter::from_fn(move || {
            let (row, next) = self.row_at(offset)?;
            offset = next;
            Some(row)
        });
        (self.first_row..).zip(rows)
    }
}
