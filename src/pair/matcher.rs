//! Finding each row's partner, in bounded memory and whatever the order of the rows.
//!
//! There are three ways, of which each serves what the one before it leaves:
//!
//! 1. Copies mostly keep their order, so the two rows at the heads of the sides are tried first.
//! 2. A row that is out of step waits in memory for its partner.
//! 3. When that memory is full, the waiting rows go to disk, in buckets by the hashes of their
//!    keys. Partners share a bucket, so each bucket is matched by itself once all rows are read.

use arrow::buffer::BooleanBuffer;

use super::kept::Kept;
use super::sorter::Sorter;
use super::waiting::Waiting;
use crate::base::{Result, Side, Sides};
use crate::rows::{Batch, NumberedRow, NumberedRows};

/// With 64 MB for each, these match about 10 GB of shuffled rows. The engine gets any more.
const BUCKETS: usize = 256;

/// The share of the memory in which rows wait while the sides are read. It is enough to find the
/// step again after a gap of tens of thousands of rows, and keeps the table in the cache.
const STREAMING_SHARE: usize = 8;

pub struct Matcher<'a, 'f> {
    sorter: Sorter<'a, 'f>,
    memory: usize,
    waiting: Waiting,
    /// Empty until rows first go to disk.
    buckets: Vec<Sides<NumberedRows>>,
}

impl<'a, 'f> Matcher<'a, 'f> {
    pub fn new(sorter: Sorter<'a, 'f>, memory: usize) -> Matcher<'a, 'f> {
        Matcher {
            sorter,
            memory,
            waiting: Waiting::new(memory / STREAMING_SHARE),
            buckets: Vec::new(),
        }
    }

    /// As [`Sorter::try_pair`].
    #[inline]
    pub fn try_pair(&mut self, heads: Sides<NumberedRow>) -> Result<bool> {
        self.sorter.try_pair(heads)
    }

    /// As [`Sorter::drop_identical`].
    pub fn drop_identical(&mut self, source: &Batch, places: &BooleanBuffer) -> Result<()> {
        self.sorter.drop_identical(source, places)
    }

    /// Takes a row that is out of step, and says whether its partner was waiting for it.
    pub fn add(&mut self, side: Side, row: NumberedRow) -> Result<bool> {
        let hash = self.sorter.hash_key(side, row.row).exact;
        if self.pair_with_waiting(side, hash, row)? {
            return Ok(true);
        }
        if !self.waiting.has_room_for(row.row) {
            self.move_waiting_to_buckets()?;
        }
        if self.waiting.has_room_for(row.row) {
            self.waiting.add(side, hash, row);
        } else {
            self.buckets[bucket_of(hash)][side].push(hash, row)?;
        }
        Ok(false)
    }

    #[inline]
    fn pair_with_waiting(&mut self, side: Side, hash: u64, row: NumberedRow) -> Result<bool> {
        self.waiting.offer(side.other(), hash, |partner| {
            self.sorter.try_pair(match side {
                Side::Source => Sides {
                    source: row,
                    target: partner,
                },
                Side::Target => Sides {
                    source: partner,
                    target: row,
                },
            })
        })
    }

    fn move_waiting_to_buckets(&mut self) -> Result<()> {
        // The buckets' buffers take a quarter of the memory, and may grow to twice that.
        let block_bytes = (self.memory / (8 * BUCKETS)).max(4 << 10) * 15 / 16;
        self.buckets.resize_with(BUCKETS, || {
            Sides::new(|_| NumberedRows::with_block_bytes(block_bytes))
        });
        self.waiting
            .drain(|side, hash, row| self.buckets[bucket_of(hash)][side].push(hash, row))
    }

    /// Call it once both sides have been read.
    pub fn finish(mut self) -> Result<Kept<'a>> {
        if !self.buckets.is_empty() {
            self.move_waiting_to_buckets()?;
            self.waiting = Waiting::new(self.memory);
        }
        for bucket in std::mem::take(&mut self.buckets) {
            self.match_bucket(&bucket)?;
        }
        self.give_up_waiting()?;
        self.sorter.finish()
    }

    fn match_bucket(&mut self, bucket: &Sides<NumberedRows>) -> Result<()> {
        bucket.source.for_each(|hash, row| {
            if bucket.target.is_empty() || !self.waiting.has_room_for(row.row) {
                return self.sorter.keep_unpaired(Side::Source, row);
            }
            self.waiting.add(Side::Source, hash, row);
            Ok(())
        })?;
        bucket.target.for_each(|hash, row| {
            if self.pair_with_waiting(Side::Target, hash, row)? {
                return Ok(());
            }
            self.sorter.keep_unpaired(Side::Target, row)
        })?;
        self.give_up_waiting()
    }

    fn give_up_waiting(&mut self) -> Result<()> {
        self.waiting
            .drain(|side, _, row| self.sorter.keep_unpaired(side, row))
    }
}

/// It takes other bits than the table of waiting rows does, which uses the lowest and the highest.
fn bucket_of(hash: u64) -> usize {
    (hash >> 40) as usize % BUCKETS
}
