//! The first reading of one side, in partitions that are read at the same time.

use std::time::Instant;

use super::replay::{RecordedChunk, Replay, RowSource};
use crate::base::{FirstFailure, Progress, Result, count, verbose};
use crate::connect::{Input, Origin};
use crate::rows::{BatchTaker, Chunk, Totals};

pub struct Scan<'a> {
    source: RowSource,
    /// Whether each chunk is also written to the scratch file, for a [`Replay`].
    pub(super) records: bool,
    pub(super) progress: &'a Progress,
    pub(super) failure: &'a FirstFailure,
}

/// What is known of a side once it has been read.
pub struct Scanned {
    pub totals: Totals,
    /// `None` if its rows were not recorded, and cannot be read again.
    pub replay: Option<Replay>,
}

/// What one partition gave.
pub struct PartitionRead {
    totals: Totals,
    recorded: Vec<RecordedChunk>,
}

impl<'a> Scan<'a> {
    pub fn new(
        input: &Input,
        origins: Vec<Origin>,
        partitions: usize,
        records: bool,
        progress: &'a Progress,
        failure: &'a FirstFailure,
    ) -> Scan<'a> {
        Scan {
            source: RowSource {
                input: input.clone(),
                origins,
                partitions,
            },
            records,
            progress,
            failure,
        }
    }

    pub fn partitions(&self) -> usize {
        self.source.partitions
    }

    /// Gives `emit` every row of the partition `index`.
    pub fn read(
        &self,
        index: usize,
        emit: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<PartitionRead> {
        self.read_with(index, None, emit)
    }

    /// Only a scan that does not record may be given a `batch_taker`.
    pub(super) fn read_with(
        &self,
        index: usize,
        batch_taker: Option<&dyn BatchTaker>,
        mut emit: impl FnMut(Chunk) -> Result<()>,
    ) -> Result<PartitionRead> {
        let started = Instant::now();
        let mut recorded = Vec::new();
        let take = |chunk: Chunk| {
            self.failure.check()?;
            self.progress.add_rows(chunk.row_count);
            if self.records {
                recorded.push(RecordedChunk::write(&chunk)?);
            }
            emit(chunk)
        };
        let totals = self
            .failure
            .watch(|| self.source.read(index, batch_taker, take))?;
        let part = format!("part {} of {}", index + 1, self.partitions());
        verbose::step(
            &format!("read {}, {part}", count(totals.rows, "row")),
            started,
        );
        Ok(PartitionRead { totals, recorded })
    }

    /// `parts` are what [`Scan::read`] gave for each partition, in order.
    pub fn finish(&self, parts: Vec<PartitionRead>) -> Scanned {
        let totals = Totals::sum(parts.iter().map(|part| part.totals.clone()));
        let replay = if self.records {
            Some(Replay::of_recording(
                parts.into_iter().flat_map(|part| part.recorded).collect(),
            ))
        } else if self.source.input.can_rescan() {
            Some(Replay::by_rescan(self.source.clone(), totals.clone()))
        } else {
            None
        };
        Scanned { totals, replay }
    }
}
