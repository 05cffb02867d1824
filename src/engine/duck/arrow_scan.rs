//! The table function by which DuckDB scans [`Batches`].

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, GenericByteArray, RecordBatch};
use arrow::datatypes::{ByteArrayType, DataType};
use duckdb::core::{DataChunkHandle, FlatVector, LogicalTypeHandle, LogicalTypeId};
use duckdb::vtab::arrow::{to_duckdb_logical_type_for_field, write_arrow_array_to_vector};
use duckdb::vtab::{BindInfo, InitInfo, TableFunctionInfo, VTab};

use super::batches::{BATCHES, Batches};

type Failure = Box<dyn Error>;

/// A thread pays only with at least this many chunks to scan.
const CHUNKS_PER_THREAD: usize = 16;

/// DuckDB keeps text of up to this many bytes inside its cell.
const MAX_INLINE_BYTES: usize = 12;

/// One scan, which all its threads share.
pub struct ArrowScan {
    /// The positions of the columns that the query wants.
    columns: Vec<u64>,
    next_chunk: AtomicUsize,
}

impl VTab for ArrowScan {
    /// It keeps the batches alive for as long as their query runs.
    type BindData = Arc<Batches>;
    type InitData = ArrowScan;

    fn bind(bind: &BindInfo) -> Result<Arc<Batches>, Failure> {
        let batches = BATCHES
            .get(bind.get_parameter(0).to_uint64())
            .ok_or("the staged rows are gone")?;
        for field in batches.schema.fields() {
            let logical_type = match field.data_type() {
                DataType::FixedSizeBinary(16) => LogicalTypeId::Uuid.into(),
                _ => to_duckdb_logical_type_for_field(field)?,
            };
            bind.add_result_column(field.name(), logical_type);
        }
        bind.set_cardinality(batches.rows, true);
        Ok(batches)
    }

    fn init(init: &InitInfo) -> Result<ArrowScan, Failure> {
        // SAFETY: this is the type that `bind` gave, and DuckDB keeps it for the whole query.
        let batches = unsafe { &*init.get_bind_data::<Arc<Batches>>() };
        init.set_max_threads(batches.chunk_count().div_ceil(CHUNKS_PER_THREAD).max(1) as u64);
        Ok(ArrowScan {
            columns: init.get_column_indices(),
            next_chunk: AtomicUsize::new(0),
        })
    }

    fn func(
        func: &TableFunctionInfo<ArrowScan>,
        output: &mut DataChunkHandle,
    ) -> Result<(), Failure> {
        let (batches, scan) = (func.get_bind_data(), func.get_init_data());
        let Some(batch) = batches.chunk(scan.next_chunk.fetch_add(1, Ordering::Relaxed))? else {
            output.set_len(0);
            return Ok(());
        };

        for (place, &column) in scan.columns.iter().enumerate() {
            match find_column(batches, &batch, column as usize) {
                Some(array) => write(array, output, place)?,
                None => {
                    let mut vector = output.flat_vector(place);
                    (0..batch.num_rows()).for_each(|row| vector.set_null(row));
                }
            }
        }
        output.set_len(batch.num_rows());
        Ok(())
    }

    fn supports_pushdown() -> bool {
        true
    }

    fn parameters() -> Option<Vec<LogicalTypeHandle>> {
        Some(vec![LogicalTypeId::UBigint.into()])
    }
}

/// The relation's column at `position`. `None` if it came only with a later batch.
fn find_column<'a>(
    batches: &Batches,
    batch: &'a RecordBatch,
    position: usize,
) -> Option<&'a ArrayRef> {
    let name = batches.schema.fields().get(position)?.name();
    match batch.schema_ref().fields().get(position) {
        Some(field) if field.name() == name => Some(batch.column(position)),
        _ => batch.column_by_name(name),
    }
}

/// Writes `array` as the column `place` of `output`. Its text is not copied.
fn write(array: &ArrayRef, output: &DataChunkHandle, place: usize) -> Result<(), Failure> {
    let mut vector = output.flat_vector(place);
    if array.len() > vector.capacity() {
        return Err("the engine's vectors are too small".into());
    }
    match array.data_type() {
        DataType::LargeUtf8 => write_bytes(array.as_string::<i64>(), &mut vector)?,
        DataType::LargeBinary => write_bytes(array.as_binary::<i64>(), &mut vector)?,
        DataType::FixedSizeBinary(16) => {
            // SAFETY: such a column is bound as UUID, whose cells are a low and a high half. The
            // length was checked.
            let cells = unsafe { vector.as_mut_slice_with_len::<[u64; 2]>(array.len()) };
            for (cell, bytes) in cells.iter_mut().zip(array.as_fixed_size_binary()) {
                let bits = bytes
                    .and_then(|bytes| bytes.try_into().ok())
                    .map_or(0, u128::from_be_bytes);
                // DuckDB flips the top bit, so that its signed order is that of the text.
                *cell = [bits as u64, (bits >> 64) as u64 ^ 1 << 63];
            }
        }
        _ => {
            // SAFETY: the chunk is live, and has this column.
            let mut raw = unsafe {
                duckdb::ffi::duckdb_data_chunk_get_vector(output.get_ptr(), place as u64)
            };
            return write_arrow_array_to_vector(array, &mut raw);
        }
    }
    if let Some(nulls) = array.nulls() {
        for (row, is_valid) in nulls.iter().enumerate() {
            if !is_valid {
                vector.set_null(row);
            }
        }
    }
    Ok(())
}

/// Writes each cell as a `duckdb_string_t`: its length, and then either all of its bytes, or the
/// first four and a pointer to all.
fn write_bytes<T: ByteArrayType<Offset = i64>>(
    array: &GenericByteArray<T>,

    vector: &mut FlatVector,
) -> Result<(), Failure> {
    let bytes_of = |ends: &[i64]| &array.value_data()[ends[0] as usize..ends[1] as usize];
    // SAFETY: text and bytes are bound as types with such cells, and the length was checked. The
    // bytes pointed at belong to the query's bind data.
    let cells = unsafe { vector.as_mut_slice_with_len::<[u8; 16]>(array.len()) };
    for (cell, ends) in cells.iter_mut().zip(array.value_offsets().windows(2)) {
        let bytes = bytes_of(ends);
        *cell = [0; 16];
        cell[..4].copy_from_slice(&u32::try_from(bytes.len())?.to_ne_bytes());
        if bytes.len() <= MAX_INLINE_BYTES {
            cell[4..4 + bytes.len()].copy_from_slice(bytes);
        } else {
            cell[4..8].copy_from_slice(&bytes[..4]);
            cell[8..].copy_from_slice(&(bytes.as_ptr().expose_provenance() as u64).to_ne_bytes());
        }
    }

    Ok(())
}
