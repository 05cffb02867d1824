//! What a connector writes its rows to.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};

use super::batch::Batch;
use super::cell::{Cell, Row};
use super::chunk::{Chunk, LENGTH_BYTES, RowNumber};
use super::encoder::{Encoder, TextRoom};
use crate::base::{Block, Error, Result};
use crate::value::Value;

/// Enough that handing a chunk to another thread costs nothing, and little enough to stay in the
/// processor's cache. A chunk then also fits in one block of the scratch file.
const CHUNK_BYTES: usize = Block::USUAL_BYTES;

/// An empty buffer, with some slack for the row that ends its chunk.
///
/// Its memory was last read by another core. To fill it once claims all of that for this core, which
/// is much quicker than claiming it line by line as rows are written.
#[cold]
fn buffer_for_chunk() -> Vec<u8> {
    let mut buffer = std::hint::black_box(vec![1; CHUNK_BYTES + CHUNK_BYTES / 16]);
    buffer.clear();
    buffer
}

/// Takes the cells of [`RowWriter::try_row_of_texts`].
pub struct TextRow<'a, 'room> {
    buffer: &'a str,
    room: &'a mut TextRoom<'room>,
    /// The count of NULLs of each column that has no cell yet.
    nulls: std::slice::IterMut<'a, u64>,
}

impl TextRow<'_, '_> {
    /// Gives `None` if the row has no column or no room for it.
    #[inline(always)]
    pub fn push(&mut self, cell: Option<Range<usize>>) -> Option<()> {
        let nulls = self.nulls.next()?;
        match cell {
            Some(range) => self.room.text(self.buffer, range),
            None => {
                self.room.null()?;
                *nulls += 1;
                Some(())
            }
        }
    }
}

/// How much a side holds, counted over every row that was read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Totals {
    pub rows: u64,
    /// For each column: its cells that are neither NULL nor absent.
    pub filled: Vec<u64>,
}

impl Totals {
    /// The totals of a side, from those of its partitions.
    pub fn sum(parts: impl IntoIterator<Item = Totals>) -> Totals {
        let mut sum = Totals::default();
        for part in parts {
            sum.rows += part.rows;
            sum.filled.resize(part.filled.len(), 0);
            for (all, more) in sum.filled.iter_mut().zip(part.filled) {
                *all += more;
            }
        }
        sum
    }
}

/// Takes some rows as they are in Arrow, in place of their chunks.
pub trait BatchTaker: Sync {
    fn wants_batches(&self) -> bool;
    fn take(&self, batch: Batch) -> Result<()>;
}

/// Takes rows cell by cell, counts them, and hands them on in chunks.
pub struct RowWriter<'a> {
    encoder: Encoder,
    /// Where the current row's length will go.
    row_start: usize,
    /// The position of the next cell in its row.
    column: usize,
    nulls: Vec<u64>,
    rows: u64,
    /// The number of the first row that has not been handed on, and how many such rows there are.
    first_pending: RowNumber,
    pending: u64,
    emit: Box<dyn FnMut(Chunk) -> Result<()> + 'a>,
    batch_taker: Option<&'a dyn BatchTaker>,
}

impl<'a> RowWriter<'a> {
    /// Each row has to have `width` cells. Rows are numbered from `first_row`.
    pub fn new(
        width: usize,
        first_row: RowNumber,
        emit: impl FnMut(Chunk) -> Result<()> + 'a,
    ) -> RowWriter<'a> {
        RowWriter {
            encoder: Encoder {
                bytes: vec![0; LENGTH_BYTES],
            },
            row_start: 0,
            column: 0,
            nulls: vec![0; width],
            rows: 0,
            first_pending: first_row,
            pending: 0,
            emit: Box::new(emit),
            batch_taker: None,
        }
    }

    pub fn with_batch_taker(self, batch_taker: Option<&'a dyn BatchTaker>) -> RowWriter<'a> {
        RowWriter {
            batch_taker,
            ..self
        }
    }

    /// Hands on whole rows without encoding them, and gives true, if anything wants them so.
    pub fn offer_batch(&mut self, columns: &[ArrayRef], row_count: usize) -> Result<bool> {
        // Rows that wait in the current chunk have to go first.
        let is_wanted = self.pending == 0 && self.column == 0 && columns.len() == self.nulls.len();
        let Some(taker) = self
            .batch_taker
            .filter(|taker| is_wanted && taker.wants_batches())
        else {
            return Ok(false);
        };
        for (nulls, column) in self.nulls.iter_mut().zip(columns) {
            *nulls += column.logical_null_count() as u64;
        }
        taker.take(Batch {
            first_row: self.first_pending,
            row_count,
            columns: columns.to_vec(),
        })?;
        self.first_pending += row_count as u64;
        self.rows += row_count as u64;
        Ok(true)
    }

    /// How many rows have been written so far.
    pub fn row_count(&self) -> u64 {
        self.rows + self.pending
    }

    /// Gives the encoder for the next cell, which must be neither NULL nor absent.
    #[inline]
    pub fn filled(&mut self) -> &mut Encoder {
        self.column += 1;
        &mut self.encoder
    }

    #[inline]
    pub fn null(&mut self) {
        self.cell(Cell::NULL);
    }

    /// Writes `null`, which is NULL or absent, in each column up to `column`.
    #[inline]
    pub fn skip_to(&mut self, column: usize, null: Cell) {
        debug_assert!(null.is_null());
        for nulls in &mut self.nulls[self.column..column] {
            *nulls += 1;
        }
        let bytes = &mut self.encoder.bytes;
        bytes.resize(bytes.len() + column - self.column, null.bytes()[0]);
        self.column = column;
    }

    /// Writes a whole row whose cells are each some range of `buffer`, or else NULL. It gives what
    /// [`Encoder::text`] would, in a fraction of the time.
    ///
    /// Returns false, with nothing written, if `fill` gives `None` or too few cells.
    #[inline(always)]
    pub fn try_row_of_texts(
        &mut self,
        buffer: &str,
        fill: impl FnOnce(&mut TextRow) -> Option<()>,
    ) -> Result<bool> {
        let start = self.encoder.bytes.len();
        let nulls = self.nulls.iter_mut();
        let is_whole = self.encoder.texts(
            #[inline(always)]
            |room| {
                let mut row = TextRow {
                    buffer,
                    room,
                    nulls,
                };
                fill(&mut row).is_some() && row.nulls.len() == 0
            },
        );
        if !is_whole {
            self.take_back(start);
            return Ok(false);
        }
        self.column += self.nulls.len();
        self.end_row()?;
        Ok(true)
    }

    /// Removes the cells of the present row, which begin at `start`.
    #[cold]
    fn take_back(&mut self, start: usize) {
        let cells = Row::new(&self.encoder.bytes[start..]);
        for (cell, nulls) in cells.zip(&mut self.nulls) {
            *nulls -= u64::from(cell.is_null());
        }
        self.encoder.bytes.truncate(start);
    }

    #[inline]
    pub fn cell(&mut self, cell: Cell) {
        // A cell past the last column is not counted, since it fails its row.
        if cell.is_null()
            && let Some(nulls) = self.nulls.get_mut(self.column)
        {
            *nulls += 1;
        }
        self.filled().cell(cell);
    }

    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.null(),
            Value::Absent => self.cell(Cell::ABSENT),
            _ => self.filled().value(value),
        }
    }

    /// Writes one whole row.
    pub fn row<'v>(&mut self, cells: impl IntoIterator<Item = &'v Value>) -> Result<()> {
        for cell in cells {
            self.value(cell);
        }
        self.end_row()
    }

    #[inline(always)]
    pub fn end_row(&mut self) -> Result<()> {
        if self.column != self.nulls.len() {
            return Err(Error::bug("a row has too many cells, or too few"));
        }
        let bytes = &mut self.encoder.bytes;
        let cells_start = self.row_start + LENGTH_BYTES;
        let Ok(length) = u32::try_from(bytes.len() - cells_start) else {
            return Err(Error::new("a row is larger than the limit of 4 GB"));
        };
        bytes[self.row_start..cells_start].copy_from_slice(&length.to_le_bytes());
        self.column = 0;
        self.pending += 1;
        if bytes.len() >= CHUNK_BYTES {
            self.hand_on(buffer_for_chunk())?;
        }
        self.row_start = self.encoder.bytes.len();
        self.encoder.bytes.extend_from_slice(&[0; LENGTH_BYTES]);
        Ok(())
    }

    #[cold]
    fn hand_on(&mut self, next_buffer: Vec<u8>) -> Result<()> {
        let chunk = Chunk {
            first_row: self.first_pending,
            row_count: std::mem::take(&mut self.pending),
            bytes: std::mem::replace(&mut self.encoder.bytes, next_buffer),
        };
        self.first_pending += chunk.row_count;
        self.rows += chunk.row_count;
        (self.emit)(chunk)
    }

    pub fn finish(mut self) -> Result<Totals> {
        if self.column != 0 {
            return Err(Error::bug("the last row was not ended"));
        }
        if self.pending > 0 {
            self.encoder.bytes.truncate(self.row_start);
            self.hand_on(Vec::new())?;
        }
        Ok(Totals {
            rows: self.rows,
            filled: self.nulls.iter().map(|nulls| self.rows - nulls).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_numbered_across_chunks_and_their_values_are_counted() {
        let row = |number: u64| {
            let gap = if number.is_multiple_of(2) {
                Value::Null
            } else {
                Value::Absent
            };
            vec![Value::integer(number), gap, Value::text("x".repeat(100))]
        };
        let mut chunks = Vec::new();
        let mut out = RowWriter::new(3, 50, |chunk| {
            chunks.push(chunk);
            Ok(())
        });
        for number in 50..5050 {
            out.row(&row(number)).unwrap();
        }
        let totals = out.finish().unwrap();
        assert_eq!((totals.rows, totals.filled), (5000, vec![5000, 0, 5000]));
        assert!(chunks.len() > 1);
        let rows = chunks.iter().flat_map(Chunk::rows);
        let back: Vec<_> = rows
            .map(|(number, row)| (number, row.to_values()))
            .collect();
        assert_eq!(
            back,
            Vec::from_iter((50..5050).map(|number| (number, row(number))))
        );
    }

    #[test]
    fn a_row_of_the_wrong_width_is_refused() {
        for width in [1, 3] {
            let mut out = RowWriter::new(width, 0, |_| Ok(()));
            assert!(out.row(&[Value::Null, Value::Null]).is_err());
        }
    }
}
