//! Arrow batches that DuckDB scans where they are: in memory while there is room, and in a
//! scratch file after that. Copying them into a table would cost more than comparing them, and a
//! table of many columns needs much memory however few its rows are.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use bytes::Bytes;
use memmap2::{Mmap, UncheckedAdvice};

use super::registry::Registry;
use crate::base::{Error, Result, cores, scratch_error};
use crate::sql::Table;

/// The table function that scans them. It takes their number.
pub const SCAN_FUNCTION: &str = "arrow_batches";

/// DuckDB's vector size: the most rows that one step of a scan can give.
const CHUNK_ROWS: usize = 2048;

pub static BATCHES: Registry<Batches> = Registry::new();

/// Arrow would copy a buffer that is not aligned.
const ALIGNMENT: usize = 64;

/// Up to [`CHUNK_ROWS`] rows.
enum Chunk {
    InMemory(RecordBatch),
    /// Where it is in [`Batches::spilled`], as an Arrow IPC stream.
    OnDisk(Range<usize>),
}

fn failed(cause: ArrowError) -> Error {
    Error::bug(format!("staged rows could not be set aside: {cause}"))
}

/// The chunks that did not fit in memory, in a file that is mapped into it.
///
/// DuckDB is given pointers to text, which have to stay valid for the whole query. It could copy the
/// text itself, but if it then lacked memory, its exception would abort the process.
#[derive(Clone)]
struct Mapping(Arc<Mmap>);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Mapping {
    fn read(&self, range: Range<usize>) -> Result<RecordBatch> {
        let mut stream = Buffer::from(Bytes::from_owner(self.clone()).slice(range));
        // The decoder copies nothing of a whole message that is aligned, and refuses one that is not.
        let batch = StreamDecoder::new()
            .with_require_alignment(true)
            .decode(&mut stream)
            .map_err(failed)?;
        let is_mapped = |array: &ArrayRef| {
            let is_inside = |buffer: &Buffer| {
                buffer.is_empty() || self.0.as_ptr_range().contains(&buffer.as_ptr())
            };
            array.to_data().buffers().iter().all(is_inside)
        };
        batch
            .filter(|batch| batch.columns().iter().all(is_mapped))
            .ok_or_else(|| Error::bug("a chunk on disk could not be read in place"))
    }

    /// Stops `range` from counting as the memory of this process, until it is read again.
    fn release(&self, range: &Range<usize>) {
        // SAFETY: the mapping is shared and read-only, so its pages come back unchanged.
        _ = unsafe {
            self.0
                .unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len())
        };
    }
}

/// Some of the bytes that an engine may keep in memory, given back when this is dropped.
struct Reservation {
    free: Arc<AtomicU64>,
    bytes: u64,
}

impl Reservation {
    fn take(free: &Arc<AtomicU64>, bytes: u64) -> Option<Reservation> {
        free.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| {
            free.checked_sub(bytes)
        })
        .ok()?;
        Some(Reservation {
            free: free.clone(),
            bytes,
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.free.fetch_add(self.bytes, Ordering::Relaxed);
    }
}

pub struct BatchesBuilder {
    /// That of the last batch, which has every column that came late.
    schema: SchemaRef,
    chunks: Vec<Chunk>,
    /// The file of the chunks that are on disk, and its length.
    spilled: Option<(File, usize)>,
    rows: u64,
    reservations: Vec<Reservation>,
}

impl BatchesBuilder {
    /// `fields` are the columns that it has if no batch comes.
    pub fn new(fields: Vec<Field>) -> BatchesBuilder {
        BatchesBuilder {
            schema: Arc::new(Schema::new(fields)),
            chunks: Vec::new(),
            spilled: None,
            rows: 0,
            reservations: Vec::new(),
        }
    }

    /// The batch stays in memory if it fits in the bytes that are `free`.
    pub fn add(&mut self, batch: RecordBatch, free: &Arc<AtomicU64>) -> Result<()> {
        let reservation = Reservation::take(free, batch.get_array_memory_size() as u64);
        for start in (0..batch.num_rows()).step_by(CHUNK_ROWS) {
            let rows = batch.slice(start, CHUNK_ROWS.min(batch.num_rows() - start));
            let chunk = match reservation {
                Some(_) => Chunk::InMemory(rows),
                None => self.spill(&rows)?,
            };
            self.chunks.push(chunk);
        }
        self.reservations.extend(reservation);
        self.rows += batch.num_rows() as u64;
        self.schema = batch.schema();
        Ok(())
    }

    fn spill(&mut self, batch: &RecordBatch) -> Result<Chunk> {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).map_err(failed)?;
        writer.write(batch).map_err(failed)?;
        let mut stream = writer.into_inner().map_err(failed)?;
        stream.resize(stream.len().next_multiple_of(ALIGNMENT), 0);
        let (file, length) = match &mut self.spilled {
            Some(spilled) => spilled,
            None => self
                .spilled
                .insert((tempfile::tempfile().map_err(scratch_error)?, 0)),
        };
        file.write_all(&stream).map_err(scratch_error)?;
        let start = *length;
        *length += stream.len();
        Ok(Chunk::OnDisk(start..*length))
    }

    pub fn finish(self) -> Result<Arc<Batches>> {
        // SAFETY: the file has no name, and is closed here, so nothing can change it any more.
        let map = |(file, _): (File, usize)| unsafe { Mmap::map(&file) };
        let spilled = self.spilled.map(map).transpose().map_err(scratch_error)?;
        Ok(BATCHES.add(|number| Batches {
            number,
            schema: self.schema,
            chunks: self.chunks,
            spilled: spilled.map(|map| Mapping(Arc::new(map))),
            rows: self.rows,
            _reservations: self.reservations,
        }))
    }
}

pub struct Batches {
    number: u64,
    pub(super) schema: SchemaRef,
    chunks: Vec<Chunk>,
    spilled: Option<Mapping>,
    pub(super) rows: u64,
    _reservations: Vec<Reservation>,
}

impl Batches {
    pub(super) fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    /// The chunk at `index`, or `None` past the last. Its text lives as long as `self` does.
    pub(super) fn chunk(&self, index: usize) -> Result<Option<RecordBatch>> {
        // Scans go forward, so the threads are done with a chunk this far behind.
        self.release(index.checked_sub(2 * cores()));
        match (self.chunks.get(index), &self.spilled) {
            (None, _) => {
                (self.chunks.len().saturating_sub(2 * cores())..self.chunks.len())
                    .for_each(|last| self.release(Some(last)));
                Ok(None)
            }
            (Some(Chunk::InMemory(batch)), _) => Ok(Some(batch.clone())),
            (Some(Chunk::OnDisk(range)), Some(mapping)) => mapping.read(range.clone()).map(Some),
            (Some(Chunk::OnDisk(_)), None) => Err(Error::bug("a chunk on disk has no file")),
        }
    }

    fn release(&self, index: Option<usize>) {
        if let (Some(Chunk::OnDisk(range)), Some(mapping)) = (
            index.and_then(|index| self.chunks.get(index)),
            &self.spilled,
        ) {
            mapping.release(range);
        }
    }

    pub fn table(&self) -> Table {
        Table::raw(format!("(FROM {SCAN_FUNCTION}({}))", self.number))
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        BATCHES.remove(self.number);
    }
}
