//! Reading both sides at once, and walking through their rows in step.

use std::sync::atomic::{AtomicBool, Ordering};

use super::in_step;
use super::kept::Kept;
use super::matcher::Matcher;
use super::queue::{Queue, Rows};
use super::rules::PairingRules;
use super::scan::{Scan, Scanned};
use super::sorter::Sorter;
use super::whole::WholeRows;
use crate::base::{Error, Result, Side, Sides, parallel};
use crate::rows::{Batch, BatchTaker, Chunk, NumberedRow, RowNumber};

/// The share of the memory that each reader may be ahead by.
const QUEUE_SHARE: usize = 32;

/// Reads both sides, which have the same number of partitions, and pairs their rows in `memory`
/// bytes. `on_first_kept` is called as soon as a row has to go to the engine.
pub fn pair<'a>(
    rules: &'a PairingRules,
    scans: Sides<&Scan>,
    memory: usize,
    on_first_kept: impl FnOnce(),
) -> Result<(Kept<'a>, Sides<Scanned>)> {
    if scans.source.partitions() != scans.target.partitions() {
        return Err(Error::bug(
            "the sides were split into different numbers of partitions",
        ));
    }
    let queues: Vec<Sides<Queue>> = (0..scans.source.partitions())
        .map(|_| Sides::new(|_| Queue::new(memory / QUEUE_SHARE)))
        .collect();
    let whole = WholeRows::new(scans.source.records);
    let mut matcher = Matcher::new(Sorter::new(rules, whole, on_first_kept), memory);
    let can_take_batches = rules.drops_same_bytes() && scans.iter().all(|scan| !scan.records);
    let takes_batches = AtomicBool::new(can_take_batches);
    let parts = std::thread::scope(|scope| {
        let mut readers = Sides::<Vec<_>>::default();
        for (index, queues) in queues.iter().enumerate() {
            for side in Side::BOTH {
                let (scan, queue) = (scans[side], &queues[side]);
                let taker = Batches {
                    queue,
                    scan,
                    is_wanted: &takes_batches,
                };
                readers[side].push(scope.spawn(move || {
                    let _closer = queue.closer();
                    scan.read_with(index, Some(&taker), |chunk| {
                        queue.push(Rows::Encoded(chunk))
                    })
                }));
            }
        }
        let closers: Vec<_> = queues
            .iter()
            .flat_map(Sides::iter)
            .map(Queue::closer)
            .collect();
        let matched = match_lanes(&queues, &mut matcher, &takes_batches)
            .map_err(|error| scans.source.failure.note(error));
        drop(closers);
        // A reader that fails closes its queue, as one that ends does. Only here does that show.
        let parts = readers.map(|readers| {
            readers
                .into_iter()
                .map(parallel::joined)
                .collect::<Result<Vec<_>>>()
        });
        matched.and(parts.transpose())
    })?;
    let scanned = Sides {
        source: scans.source.finish(parts.source),
        target: scans.target.finish(parts.target),
    };
    Ok((matcher.finish()?, scanned))
}

/// Lets a reader queue its rows as Arrow, until that is seen not to pay.
struct Batches<'a> {
    queue: &'a Queue,
    scan: &'a Scan<'a>,
    is_wanted: &'a AtomicBool,
}

impl BatchTaker for Batches<'_> {
    fn wants_batches(&self) -> bool {
        self.is_wanted.load(Ordering::Relaxed)
    }

    fn take(&self, batch: Batch) -> Result<()> {
        self.scan.progress.add_rows(batch.row_count as u64);
        self.queue.push(Rows::Arrow(batch))
    }
}

/// The next row of one partition of one side.
struct Cursor<'a> {
    queue: &'a Queue,
    /// The rows at hand are either here, or in `chunk` from `offset` on.
    batch: Option<Batch>,
    chunk: Chunk,
    offset: usize,
    number: RowNumber,
    has_ended: bool,
}

impl<'a> Cursor<'a> {
    fn new(queue: &'a Queue) -> Cursor<'a> {
        Cursor {
            queue,
            batch: None,
            chunk: Chunk::default(),
            offset: 0,
            number: 0,
            has_ended: false,
        }
    }

    /// Waits for more rows, if those at hand are used up.
    fn refill(&mut self) -> Result<()> {
        self.batch.take_if(|batch| batch.row_count == 0);
        if self.batch.is_some() || self.offset < self.chunk.bytes.len() || self.has_ended {
            return Ok(());
        }
        match self.queue.pop()? {
            Some(Rows::Encoded(chunk)) => self.start(chunk),
            Some(Rows::Arrow(batch)) => self.batch = Some(batch),
            None => self.has_ended = true,
        }
        Ok(())
    }

    fn start(&mut self, chunk: Chunk) {
        self.offset = 0;
        self.number = chunk.first_row;
        self.chunk = chunk;
    }

    /// The next row, and the offset after it. `None` if the chunk is used up.
    #[inline]
    fn head(&self) -> Option<(NumberedRow<'_>, usize)> {
        let (row, next) = self.chunk.row_at(self.offset)?;
        Some((
            NumberedRow {
                number: self.number,
                row,
            },
            next,
        ))
    }

    #[inline]
    fn advance_to(&mut self, offset: usize) {
        self.offset = offset;
        self.number += 1;
    }
}

/// One partition of each side. Their rows are likely to be partners, in about the same order.
struct Lane<'a> {
    cursors: Sides<Cursor<'a>>,
    /// The side whose head is set aside the next time that the heads are not partners.
    turn: Side,
}

fn match_lanes(
    queues: &[Sides<Queue>],
    matcher: &mut Matcher,
    takes_batches: &AtomicBool,
) -> Result<()> {
    let lane = |queues| Lane {
        cursors: Sides::each_ref(queues).map(Cursor::new),
        turn: Side::Source,
    };
    let mut lanes: Vec<Lane> = queues.iter().map(lane).collect();
    while !lanes.is_empty() {
        for lane in &mut lanes {
            lane.cursors.source.refill()?;
            lane.cursors.target.refill()?;
            if !lane.match_batches(matcher, takes_batches)? {
                lane.match_chunk(matcher)?;
            }
        }
        lanes.retain(|lane| lane.cursors.iter().any(|cursor| !cursor.has_ended));
    }
    Ok(())
}

impl Lane<'_> {
    /// Matches the rows at hand, and gives true, if both sides have a batch and that still pays.
    /// Otherwise it encodes any batch.
    fn match_batches(&mut self, matcher: &mut Matcher, takes_batches: &AtomicBool) -> Result<bool> {
        if let (Some(source), Some(target)) = (
            &mut self.cursors.source.batch,
            &mut self.cursors.target.batch,
        ) && takes_batches.load(Ordering::Relaxed)
        {
            let count = source.row_count.min(target.row_count);
            let batches = Sides { source, target }.map(|batch| batch.take_first(count));
            takes_batches.store(
                in_step::match_batches(&batches, matcher)?,
                Ordering::Relaxed,
            );
            return Ok(true);
        }
        for side in Side::BOTH {
            if let Some(batch) = self.cursors[side].batch.take() {
                // From now on the readers encode, since each has a thread of its own.
                takes_batches.store(false, Ordering::Relaxed);
                self.cursors[side].start(batch.encode()?);
            }
        }
        Ok(false)
    }

    /// Matches rows until either side's chunk is used up.
    fn match_chunk(&mut self, matcher: &mut Matcher) -> Result<()> {
        if let Some(ended) = Side::BOTH
            .into_iter()
            .find(|side| self.cursors[*side].has_ended)
        {
            while self.set_aside(ended.other(), matcher)?.is_some() {}
            return Ok(());
        }
        while let Some((source, source_next)) = self.cursors.source.head()
            && let Some((target, target_next)) = self.cursors.target.head()
        {
            if matcher.try_pair(Sides { source, target })? {
                self.cursors.source.advance_to(source_next);
                self.cursors.target.advance_to(target_next);
            } else if self.set_aside(self.turn, matcher)? == Some(false) {
                // A side whose row found its partner waiting is behind, and goes on until it has
                // caught up. Otherwise there is no telling which is behind, so they take turns.
                self.turn = self.turn.other();
            }
        }
        Ok(())
    }

    /// Hands the head of `side` to the matcher, and says whether its partner was waiting. `None` if
    /// the chunk is used up.
    fn set_aside(&mut self, side: Side, matcher: &mut Matcher) -> Result<Option<bool>> {
        let Some((head, next)) = self.cursors[side].head() else {
            return Ok(None);
        };
        let was_awaited = matcher.add(side, head)?;
        self.cursors[side].advance_to(next);
        Ok(Some(was_awaited))
    }
}
