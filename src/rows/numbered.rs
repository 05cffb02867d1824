//! Rows that are set aside one by one, each with its number and a hash of its key.

use super::cell::Row;
use super::chunk::RowNumber;
use crate::base::{Result, Spool};

/// A row, and its place in the reading of its side.
#[derive(Clone, Copy)]
pub struct NumberedRow<'a> {
    pub number: RowNumber,
    pub row: Row<'a>,
}

/// Each record is three `u64` for the hash, the number and the row's length, and then the row.
#[derive(Default)]
pub struct NumberedRows(Spool);

const HEADER_BYTES: usize = 24;

impl NumberedRows {
    /// As [`Spool::with_block_bytes`].
    pub fn with_block_bytes(block_bytes: usize) -> NumberedRows {
        NumberedRows(Spool::with_block_bytes(block_bytes))
    }

    #[inline]
    pub fn push(&mut self, hash: u64, NumberedRow { number, row }: NumberedRow) -> Result<()> {
        self.0.push(|out| {
            let header = [hash, number, row.bytes().len() as u64].map(u64::to_le_bytes);
            out.extend_from_slice(header.as_flattened());
            out.extend_from_slice(row.bytes());
        })
    }

    /// As [`Spool::flush`].
    pub fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Visits each row, with its hash.
    pub fn for_each(&self, mut visit: impl FnMut(u64, NumberedRow) -> Result<()>) -> Result<()> {
        for block in self.0.blocks() {
            let block = block?;
            let mut unread = &block[..];
            while let Some((header, rest)) = unread.split_first_chunk::<HEADER_BYTES>() {
                let [hash, number, length] =
                    std::array::from_fn(|index| u64::from_le_bytes(header.as_chunks().0[index]));
                let (row, rest) = rest.split_at(length as usize);
                visit(
                    hash,
                    NumberedRow {
                        number,
                        row: Row::new(row),
                    },
                )?;
                unread = rest;
            }
        }
        Ok(())
    }
}
