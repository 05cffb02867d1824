//! Iceberg's equality deletes, which name rows by their values in some columns.

use foldhash::HashMap;

use super::binding::Binding;
use super::schema::Field;
use crate::base::Result;
use crate::connect::file::parquet_batches::Batch;
use crate::value::bytes;

/// All that some delete files say, which have the same columns and apply to the same data files.
pub struct EqualityDeletes {
    pub columns: Vec<Field>,
    /// For each key, the sequence number of the last commit that deleted it.
    last_deleted: HashMap<Vec<u8>, i64>,
    /// The highest of those.
    pub last_sequence: i64,
}

/// Writes a row's values in the columns that `key` binds. NULL equals NULL here.
fn write_key(key: &[Binding], batch: &Batch, row: usize, out: &mut Vec<u8>) -> Result<()> {
    out.clear();
    for binding in key {
        bytes::write(&binding.value(batch, row)?, out);
    }
    Ok(())
}

impl EqualityDeletes {
    pub fn new(columns: Vec<Field>) -> EqualityDeletes {
        EqualityDeletes {
            columns,
            last_deleted: HashMap::default(),
            last_sequence: i64::MIN,
        }
    }

    /// Adds the rows of a delete file that was committed at `sequence`. `key` binds its columns.
    pub fn add(&mut self, key: &[Binding], batch: &Batch, sequence: i64) -> Result<()> {
        for row in 0..batch.row_count() {
            let mut written = Vec::new();
            write_key(key, batch, row, &mut written)?;
            let last = self.last_deleted.entry(written).or_insert(sequence);
            *last = sequence.max(*last);
        }
        self.last_sequence = self.last_sequence.max(sequence);
        Ok(())
    }

    /// Clears in `live` each row of a data file's `batch` that a commit after `sequence` deleted.
    pub fn apply(
        &self,
        key: &[Binding],
        batch: &Batch,
        sequence: i64,
        live: &mut [bool],
    ) -> Result<()> {
        let mut written = Vec::new();
        for (row, is_live) in live.iter_mut().enumerate() {
            write_key(key, batch, row, &mut written)?;
            *is_live &= self
                .last_deleted
                .get(&written)
                .is_none_or(|last| *last <= sequence);
        }
        Ok(())
    }
}
