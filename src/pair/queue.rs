//! Chunks on their way from a reader's thread to the pairing's.
//!
//! A reader that is ahead waits, which keeps the two sides in step. But it must not wait for ever.
//! It may hold the very connection that the other side of another table is waiting for, and a
//! server drops a client that stops reading. So once pairing stands still, chunks go to disk.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::replay::RecordedChunk;
use crate::base::{Error, Result};
use crate::rows::{Batch, Chunk};

const MAX_BATCHES: usize = 8;

/// How long pairing may take no chunk before it counts as standing still.
const MAX_WAIT: Duration = Duration::from_millis(200);

pub struct Queue {
    max_bytes: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    chunks: VecDeque<Queued>,
    bytes_in_memory: usize,
    /// No chunk was taken for [`MAX_WAIT`], nor has one been since.
    stands_still: bool,
    is_closed: bool,
}

/// What a reader hands over.
pub enum Rows {
    Encoded(Chunk),
    Arrow(Batch),
}

enum Queued {
    /// With the bytes that it counts for.
    InMemory(Rows, usize),
    OnDisk(RecordedChunk),
}

/// Closes its queue when it is dropped, so that not even a panic leaves the other end waiting.
pub struct Closer<'a>(&'a Queue);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.state().is_closed = true;
        self.0.changed.notify_all();
    }
}

impl Queue {
    /// It keeps one chunk in memory, and more while they take less than `max_bytes`.
    pub fn new(max_bytes: usize) -> Queue {
        Queue {
            max_bytes: max_bytes.max(1),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn closer(&self) -> Closer<'_> {
        Closer(self)
    }

    pub fn push(&self, rows: Rows) -> Result<()> {
        let mut state = self.state();
        while state.bytes_in_memory >= self.max_bytes && !state.stands_still && !state.is_closed {
            let waited;
            (state, waited) = self
                .changed
                .wait_timeout(state, MAX_WAIT)
                .unwrap_or_else(PoisonError::into_inner);
            state.stands_still = waited.timed_out();
        }
        if state.is_closed {
            return Err(Error::new("the rows are no longer wanted"));
        }
        if state.bytes_in_memory < self.max_bytes {
            let bytes = match &rows {
                Rows::Encoded(chunk) => chunk.bytes.len(),
                // Batches share their buffers, so they are counted and not measured.
                Rows::Arrow(_) => self.max_bytes.div_ceil(MAX_BATCHES),
            };
            state.bytes_in_memory += bytes;
            state.chunks.push_back(Queued::InMemory(rows, bytes));
        } else {
            let chunk = match rows {
                Rows::Encoded(chunk) => chunk,
                Rows::Arrow(batch) => batch.encode()?,
            };
            state
                .chunks
                .push_back(Queued::OnDisk(RecordedChunk::write(&chunk)?));
        }
        drop(state);
        self.changed.notify_all();
        Ok(())
    }

    /// Waits for the next chunk. `None` once the queue is closed and empty.
    pub fn pop(&self) -> Result<Option<Rows>> {
        let is_empty = |state: &mut State| state.chunks.is_empty() && !state.is_closed;
        let mut state = self
            .changed
            .wait_while(self.state(), is_empty)
            .unwrap_or_else(PoisonError::into_inner);
        let next = state.chunks.pop_front();
        state.stands_still = false;
        if let Some(Queued::InMemory(_, bytes)) = &next {
            state.bytes_in_memory -= bytes;
        }
        drop(state);
        self.changed.notify_all();
        match next {
            None => Ok(None),
            Some(Queued::InMemory(rows, _)) => Ok(Some(rows)),
            Some(Queued::OnDisk(recorded)) => Ok(Some(Rows::Encoded(recorded.read()?))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunk(number: u8) -> Rows {
        Rows::Encoded(Chunk {
            first_row: number.into(),
            row_count: 1,
            bytes: vec![number; 100],
        })
    }

    #[test]
    fn a_reader_goes_on_when_no_chunk_is_taken_and_the_order_is_kept() {
        let queue = Queue::new(250);
        for number in 0..20 {
            queue.push(chunk(number)).unwrap();
        }
        assert_eq!(queue.state().bytes_in_memory, 300);
        drop(queue.closer());
        for number in 0..20 {
            let next = queue.pop().unwrap();
            assert!(matches!(next, Some(Rows::Encoded(chunk)) if chunk.bytes == [number; 100]));
        }
        assert!(queue.pop().unwrap().is_none());
    }

    #[test]
    fn a_reader_fails_once_the_other_end_is_gone() {
        let queue = Queue::new(250);
        drop(queue.closer());
        assert!(queue.push(chunk(0)).is_err());
    }
}
