//! Arrow batches that DuckDB scans where they are: in memory while there is room, and in the
//! scratch file after that. Copying them into a table would cost more than comparing them, and a
//! table of many columns needs much memory however few its rows are.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;

use super::registry::Registry;
use crate::base::{Block, Error, Result};
use crate::sql::Table;

/// The table function that scans them. It takes their number.
pub const SCAN_FUNCTION: &str = "arrow_batches";

/// DuckDB's vector size: the most rows that one step of a scan can give.
const CHUNK_ROWS: usize = 2048;

pub static BATCHES: Registry<Batches> = Registry::new();

/// Up to [`CHUNK_ROWS`] rows.
pub enum Chunk {
    InMemory(RecordBatch),
    /// As an Arrow IPC stream.
    OnDisk(Block),
}

fn failed(cause: ArrowError) -> Error {
    Error::bug(&format!("staged rows could not be set aside: {cause}"))
}

impl Chunk {
    fn on_disk(batch: &RecordBatch) -> Result<Chunk> {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).map_err(failed)?;
        writer.write(batch).map_err(failed)?;
        Ok(Chunk::OnDisk(Block::write(
            &writer.into_inner().map_err(failed)?,
        )?))
    }

    pub fn read(&self) -> Result<RecordBatch> {
        match self {
            Chunk::InMemory(batch) => Ok(batch.clone()),
            Chunk::OnDisk(block) => {
                let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(block.read()?));
                batch
                    .map_err(failed)?
                    .ok_or_else(|| Error::bug("a chunk on disk holds no batch"))
            }
        }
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
    rows: u64,
    reservations: Vec<Reservation>,
}

impl BatchesBuilder {
    /// `fields` are the columns that it has if no batch comes.
    pub fn new(fields: Vec<Field>) -> BatchesBuilder {
        BatchesBuilder {
            schema: Arc::new(Schema::new(fields)),
            chunks: Vec::new(),
            rows: 0,
            reservations: Vec::new(),
        }
    }

    /// The batch stays in memory if it fits in the bytes that are `free`.
    pub fn add(&mut self, batch: RecordBatch, free: &Arc<AtomicU64>) -> Result<()> {
        let reservation = Reservation::take(free, batch.get_array_memory_size() as u64);
        for start in (0..batch.num_rows()).step_by(CHUNK_ROWS) {
            let rows = batch.slice(start, CHUNK_ROWS.min(batch.num_rows() - start));
            self.chunks.push(match reservation {
                Some(_) => Chunk::InMemory(rows),
                None => Chunk::on_disk(&rows)?,
            });
        }
        self.reservations.extend(reservation);
        self.rows += batch.num_rows() as u64;
        self.schema = batch.schema();
        Ok(())
    }

    pub fn finish(self) -> Arc<Batches> {
        BATCHES.add(|number| Batches {
            number,
            schema: self.schema,
            chunks: self.chunks,
            rows: self.rows,
            _reservations: self.reservations,
        })
    }
}

pub struct Batches {
    number: u64,
    pub(super) schema: SchemaRef,
    pub(super) chunks: Vec<Chunk>,
    pub(super) rows: u64,
    _reservations: Vec<Reservation>,
}

impl Batches {
    pub fn table(&self) -> Table {
        Table::raw(format!("(FROM {SCAN_FUNCTION}({}))", self.number))
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        BATCHES.remove(self.number);
    }
}
