//! One version of a lake table, whatever its format.

use std::sync::Arc;

use parquet::arrow::arrow_reader::ArrowReaderOptions;
use roaring::RoaringTreemap;

use super::equality::EqualityDeletes;
use super::schema::Field;
use crate::base::Result;
use crate::connect::file::parquet_file::ParquetFile;
use crate::connect::file::parts::Part;
use crate::connect::storage::{FilePath, file_error};
use crate::value::Value;

pub struct Snapshot {
    /// An Iceberg table that was never written to has none.
    pub version: Option<i64>,
    /// The version in words, for the evidence.
    pub as_of: String,
    pub columns: Vec<Field>,
    /// In the order in which they were written, which is mostly that of the other side's rows.
    pub files: Vec<DataFile>,
    pub notes: Vec<String>,
}

pub struct DataFile {
    pub part: Part,
    /// With the deleted ones.
    pub row_count: u64,
    /// The values that its partition gives some columns, after their positions in the table.
    pub constants: Vec<(usize, Value)>,
    /// The positions of its deleted rows.
    pub deleted: RoaringTreemap,
    /// In Iceberg, the number of the commit that wrote its rows. Only later deletes apply to them.
    pub sequence: i64,
    pub equality_deletes: Vec<Arc<EqualityDeletes>>,
}

impl DataFile {
    /// A file with no partition and no deleted row, of which the log gives `row_count` or nothing.
    pub fn new(part: Part, row_count: Option<u64>) -> Result<DataFile> {
        Ok(DataFile {
            row_count: match row_count {
                Some(count) => count,
                None => open_parquet(&part, None)?.row_count(),
            },
            part,
            constants: Vec::new(),
            deleted: RoaringTreemap::new(),
            sequence: 0,
            equality_deletes: Vec::new(),
        })
    }

    /// Marks the rows at `positions` as deleted.
    pub fn delete(&mut self, positions: &RoaringTreemap) -> Result<()> {
        if positions.max().is_some_and(|last| last >= self.row_count) {
            return Err(self
                .part
                .error("the table deletes a row that this file does not have"));
        }
        self.deleted |= positions;
        Ok(())
    }
}

/// Finds the file at `address`, which has no escapes, for the table in `folder`.
pub fn file_at(folder: &FilePath, address: &str) -> Result<FilePath> {
    folder.beside(address).ok_or_else(|| {
        // A query would be a signature.
        let address = address.split('?').next().unwrap_or_default();
        let shown = crate::base::secrets::masked(address);
        file_error(
            shown.as_ref(),
            "this file of the table is not in the same bucket, or on the same disk",
        )
        .help("read it through a cluster, or make a deep copy of it")
    })
}

/// Fails unless `part` has the size that the log gives for it.
pub fn check_size(part: &Part, logged: u64) -> Result<()> {
    let size = part.stamp.size();
    if size == logged {
        return Ok(());
    }
    let cause = format!("it has {size} bytes, and the table's log says {logged}");
    Err(part
        .error(cause)
        .help("it was replaced or cut short: restore it"))
}

/// Opens a file of the table, and holds it against the log's `row_count` if there is one.
pub fn open_parquet(part: &Part, row_count: Option<u64>) -> Result<ParquetFile> {
    // The table's schema says what the values are, and not any that a writer left in the file.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let file = ParquetFile::open_with(part.clone(), options)?;
    match row_count {
        Some(logged) if logged != file.row_count() => Err(part.error(format!(
            "it has {} rows, and the table's log says {logged}",
            file.row_count()
        ))),
        _ => Ok(file),
    }
}
