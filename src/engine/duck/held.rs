//! Arrow batches that DuckDB scans where they are. Copying them into a table would cost more than comparing them.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use arrow::array::{Array, ArrayRef, AsArray, GenericByteArray, RecordBatch};
use arrow::datatypes::{ByteArrayType, DataType, SchemaRef};
use duckdb::core::{DataChunkHandle, FlatVector, LogicalTypeHandle, LogicalTypeId};
use duckdb::vtab::arrow::{to_duckdb_logical_type_for_field, write_arrow_array_to_vector};
use duckdb::vtab::{BindInfo, InitInfo, TableFunctionInfo, VTab};

pub const FUNCTION: &str = "held_batches";
/// DuckDB's vector size.
const CHUNK_ROWS: usize = 2048;

/// How a query finds batches by their number.
static KNOWN: Mutex<BTreeMap<u64, Weak<Batches>>> = Mutex::new(BTreeMap::new());

fn known() -> MutexGuard<'static, BTreeMap<u64, Weak<Batches>>> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Some of the bytes that an engine may hold outside DuckDB, given back when this is dropped.
pub struct Share {
    free: Arc<AtomicU64>,
    taken: u64,
}

impl Share {
    pub fn of(free: &Arc<AtomicU64>) -> Share {
        Share {
            free: free.clone(),
            taken: 0,
        }
    }

    pub fn take(&mut self, bytes: u64) -> bool {
        let is_free = self
            .free
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| {
                free.checked_sub(bytes)
            })
            .is_ok();
        self.taken += if is_free { bytes } else { 0 };
        is_free
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.free.fetch_add(self.taken, Ordering::Relaxed);
    }
}

pub struct Batches {
    number: u64,
    /// Of the last batch, which has every column that came late.
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// Each a batch, and the row at which the chunk starts.
    chunks: Vec<(usize, usize)>,
    _share: Share,
}

impl Batches {
    /// `None` if there are none.
    pub fn hold(batches: Vec<RecordBatch>, share: Share) -> Option<Arc<Batches>> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let starts = |(index, batch): (usize, &RecordBatch)| {
            (0..batch.num_rows())
                .step_by(CHUNK_ROWS)
                .map(move |start| (index, start))
        };
        let (schema, chunks) = (
            batches.last()?.schema(),
            batches.iter().enumerate().flat_map(starts).collect(),
        );
        let held = Arc::new(Batches {
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            schema,
            batches,
            chunks,
            _share: share,
        });
        known().insert(held.number, Arc::downgrade(&held));
        Some(held)
    }

    /// What stands for them after FROM.
    pub fn sql(&self) -> String {
        format!("(FROM {FUNCTION}({}))", self.number)
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        known().remove(&self.number);
    }
}

pub struct Scan {
    columns: Vec<u64>,
    next_chunk: AtomicUsize,
}

impl VTab for Scan {
    /// It keeps the batches alive for as long as their query runs.
    type BindData = Arc<Batches>;
    type InitData = Scan;

    fn bind(bind: &BindInfo) -> Result<Arc<Batches>, Box<dyn Error>> {
        let held = known().get(&bind.get_parameter(0).to_uint64()).cloned();
        let held = held
            .and_then(|held| held.upgrade())
            .ok_or("the staged rows are gone")?;
        for field in held.schema.fields() {
            bind.add_result_column(field.name(), to_duckdb_logical_type_for_field(field)?);
        }
        bind.set_cardinality(
            held.batches
                .iter()
                .map(|batch| batch.num_rows() as u64)
                .sum(),
            true,
        );
        Ok(held)
    }

    fn init(init: &InitInfo) -> Result<Scan, Box<dyn Error>> {
        // SAFETY: this is the type that `bind` gave, and DuckDB keeps it for the whole query.
        let held = unsafe { &*init.get_bind_data::<Arc<Batches>>() };
        init.set_max_threads(held.chunks.len().div_ceil(16).max(1) as u64);
        Ok(Scan {
            columns: init.get_column_indices(),
            next_chunk: AtomicUsize::new(0),
        })
    }

    fn func(
        func: &TableFunctionInfo<Scan>,
        output: &mut DataChunkHandle,
    ) -> Result<(), Box<dyn Error>> {
        let (held, scan) = (func.get_bind_data(), func.get_init_data());
        let Some(&(batch, start)) = held
            .chunks
            .get(scan.next_chunk.fetch_add(1, Ordering::Relaxed))
        else {
            output.set_len(0);
            return Ok(());
        };
        let batch = &held.batches[batch];
        let rows = CHUNK_ROWS.min(batch.num_rows() - start);
        for (place, &column) in scan.columns.iter().enumerate() {
            let own = held
                .schema
                .fields()
                .get(column as usize)
                .map(|field| field.name());
            let at_hand = batch
                .schema_ref()
                .fields()
                .get(column as usize)
                .filter(|field| Some(field.name()) == own);
            match at_hand
                .map(|_| batch.column(column as usize))
                .or_else(|| batch.column_by_name(own?))
            {
                Some(array) => write(&array.slice(start, rows), output, place)?,
                None => (0..rows).for_each(|row| output.flat_vector(place).set_null(row)),
            }
        }
        output.set_len(rows);
        Ok(())
    }

    fn supports_pushdown() -> bool {
        true
    }

    fn parameters() -> Option<Vec<LogicalTypeHandle>> {
        Some(vec![LogicalTypeId::UBigint.into()])
    }
}

fn write(array: &ArrayRef, output: &DataChunkHandle, place: usize) -> Result<(), Box<dyn Error>> {
    let mut vector = output.flat_vector(place);
    match array.data_type() {
        _ if array.len() > vector.capacity() => {
            return Err("the engine's vectors are too small".into());
        }
        DataType::LargeUtf8 => point_at(array.as_string::<i64>(), &mut vector)?,
        DataType::LargeBinary => point_at(array.as_binary::<i64>(), &mut vector)?,
        DataType::FixedSizeBinary(16) => {
            // SAFETY: such a column is bound as UUID, whose cells are a low and a high half. The length was checked.
            let cells = unsafe { vector.as_mut_slice_with_len::<[u64; 2]>(array.len()) };
            for (cell, bytes) in cells.iter_mut().zip(array.as_fixed_size_binary()) {
                let bits = bytes
                    .and_then(|bytes| bytes.try_into().ok())
                    .map_or(0, u128::from_be_bytes);
                // DuckDB flips the top bit, so that its signed order is that of the text.
                *cell = [bits as u64, (bits >> 64) as u64 ^ 1 << 63];
            }
        }
        // SAFETY: the chunk is live, and has this column.
        _ => {
            return write_arrow_array_to_vector(array, &mut unsafe {
                duckdb::ffi::duckdb_data_chunk_get_vector(output.get_ptr(), place as u64)
            });
        }
    }
    array
        .nulls()
        .into_iter()
        .flat_map(|nulls| nulls.iter().enumerate())
        .filter(|(_, is_valid)| !is_valid)
        .for_each(|(row, _)| vector.set_null(row));
    Ok(())
}

/// Writes each cell as a `duckdb_string_t`: its length, then up to 12 bytes, or else four and a pointer to all.
fn point_at<T: ByteArrayType<Offset = i64>>(
    array: &GenericByteArray<T>,
    vector: &mut FlatVector,
) -> Result<(), Box<dyn Error>> {
    // SAFETY: text and bytes are bound as types with such cells, and the length was checked. The bytes pointed at
    // belong to the query's bind data, and DuckDB copies whatever outlives a query.
    let cells = unsafe { vector.as_mut_slice_with_len::<[u8; 16]>(array.len()) };
    for (cell, ends) in cells.iter_mut().zip(array.value_offsets().windows(2)) {
        let bytes = &array.value_data()[ends[0] as usize..ends[1] as usize];
        *cell = [0; 16];
        cell[..4].copy_from_slice(&u32::try_from(bytes.len())?.to_ne_bytes());
        if bytes.len() <= 12 {
            cell[4..4 + bytes.len()].copy_from_slice(bytes);
        } else {
            cell[4..8].copy_from_slice(&bytes[..4]);
            cell[8..].copy_from_slice(&(bytes.as_ptr().expose_provenance() as u64).to_ne_bytes());
        }
    }
    Ok(())
}
