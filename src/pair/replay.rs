//! Going through all rows of a side again, after pairing has dropped most of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Block, Error, Result};
use crate::connect::{Input, Origin, Partition};
use crate::rows::{BatchTaker, Chunk, Row, RowNumber, RowWriter, Totals, first_row_of_partition};
use crate::value::Value;

/// A chunk that waits in the scratch file.
pub struct RecordedChunk {
    first_row: RowNumber,
    row_count: u64,
    block: Block,
}

impl RecordedChunk {
    pub fn write(chunk: &Chunk) -> Result<RecordedChunk> {
        Ok(RecordedChunk {
            first_row: chunk.first_row,
            row_count: chunk.row_count,
            block: Block::write(&chunk.bytes)?,
        })
    }

    pub fn read(&self) -> Result<Chunk> {
        Ok(Chunk {
            first_row: self.first_row,
            row_count: self.row_count,
            bytes: self.block.read()?,
        })
    }
}

/// The rows of an input: which of its columns, and in how many partitions.
#[derive(Clone)]
pub struct RowSource {
    pub input: Input,
    pub origins: Vec<Origin>,
    pub partitions: usize,
}

impl RowSource {
    /// Gives `emit` every row of the partition `index`, but for those that `batch_taker` takes.
    pub fn read(
        &self,
        index: usize,
        batch_taker: Option<&dyn BatchTaker>,
        emit: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<Totals> {
        let mut out = RowWriter::new(self.origins.len(), first_row_of_partition(index), emit)
            .with_batch_taker(batch_taker);
        let partition = Partition {
            index,
            count: self.partitions,
        };
        self.input.scan(&self.origins, partition, &mut out)?;
        out.finish()
    }
}

/// A way to all rows of a side, with the numbers that they had when they were first read.
pub struct Replay(Rows);

enum Rows {
    /// Files are simply read again, and have to give the same totals.
    Rescanned(Box<RowSource>, Totals),
    Recorded(Vec<RecordedChunk>),
}

impl Replay {
    pub(super) fn by_rescan(source: RowSource, totals: Totals) -> Replay {
        Replay(Rows::Rescanned(Box::new(source), totals))
    }

    pub(super) fn of_recording(chunks: Vec<RecordedChunk>) -> Replay {
        Replay(Rows::Recorded(chunks))
    }

    /// Whether [`Replay::fetch`] goes straight to the rows that it is asked for.
    pub fn is_recorded(&self) -> bool {
        matches!(self.0, Rows::Recorded(_))
    }

    /// Visits every row, in the order of their numbers.
    pub fn for_each(&self, mut visit: impl FnMut(RowNumber, Row) -> Result<()>) -> Result<()> {
        self.for_each_chunk(|chunk| {
            chunk
                .rows()
                .try_for_each(|(number, row)| visit(number, row))
        })
    }

    /// The same, many rows at a time.
    pub fn for_each_chunk(&self, mut visit_chunk: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        match &self.0 {
            Rows::Recorded(chunks) => chunks
                .iter()
                .try_for_each(|recorded| visit_chunk(recorded.read()?)),
            Rows::Rescanned(source, first_totals) => {
                let mut totals = Vec::new();
                for index in 0..source.partitions {
                    totals.push(source.read(index, None, &mut visit_chunk)?);
                }
                if Totals::sum(totals) != *first_totals {
                    let label = &source.input.table.label;
                    return Err(Error::new(format!(
                        "{label} changed while it was being read"
                    )));
                }
                Ok(())
            }
        }
    }

    /// The whole rows with these `numbers`.
    pub fn fetch(&self, numbers: &BTreeSet<RowNumber>) -> Result<BTreeMap<RowNumber, Vec<Value>>> {
        let mut rows = BTreeMap::new();
        self.for_each_of(numbers, |number, row| {
            rows.insert(number, row.to_values());
        })?;
        Ok(rows)
    }

    /// Visits the rows with these `numbers`.
    pub fn for_each_of(
        &self,
        numbers: &BTreeSet<RowNumber>,
        mut visit: impl FnMut(RowNumber, Row),
    ) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        let wanted_in =
            |first_row: RowNumber, count: u64| numbers.range(first_row..first_row + count);
        let mut visit_chunk = |chunk: Chunk| {
            let mut rows = chunk.rows();
            for wanted in wanted_in(chunk.first_row, chunk.row_count) {
                if let Some((number, row)) = rows.find(|(number, _)| number == wanted) {
                    visit(number, row);
                }
            }
            Ok(())
        };
        let Rows::Recorded(chunks) = &self.0 else {
            return self.for_each_chunk(visit_chunk);
        };
        for recorded in chunks {
            if wanted_in(recorded.first_row, recorded.row_count)
                .next()
                .is_some()
            {
                visit_chunk(recorded.read()?)?;
            }
        }
        Ok(())
    }
}
