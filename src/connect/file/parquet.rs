//! A table of Parquet files.

use super::opened::Opened;
use super::parquet_file::ParquetFile;
use super::parts::Part;
use super::{parquet_rows, typed_columns};
use crate::base::Result;
use crate::connect::{Content, ScanRequest, TableSource};
use crate::rows::RowWriter;

/// A smaller partition would not pay for its thread.
const MIN_PARTITION_ROWS: u64 = 50_000;

/// As [`TableSource::max_partitions`], for Parquet files of so many `rows`.
pub fn max_partitions(rows: u64, jobs: usize) -> usize {
    // Decoding takes a core of this machine, and the other side needs its own.
    (rows / MIN_PARTITION_ROWS).min(jobs as u64 / 2) as usize
}

struct Parquet {
    files: Vec<ParquetFile>,
    columns: Vec<String>,
}

pub fn open(parts: Vec<Part>) -> Result<Opened> {
    let files = parts
        .into_iter()
        .map(ParquetFile::open)
        .collect::<Result<Vec<_>>>()?;
    let each = files
        .iter()
        .map(|file| (&file.part, &file.names[..], &file.types[..]));
    let columns = typed_columns::merged(each);
    let source = Parquet {
        files,
        columns: columns.iter().map(|column| column.name.clone()).collect(),
    };
    Ok(Opened::new(columns, Content::Rows(Box::new(source))))
}

impl Parquet {
    fn row_count(&self) -> u64 {
        self.files
            .iter()
            .map(ParquetFile::row_count)
            .fold(0, u64::saturating_add)
    }
}

impl TableSource for Parquet {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        let ranges = request
            .partition
            .ranges_of(self.files.iter().map(ParquetFile::row_count));
        for (index, rows) in ranges {
            let file = &self.files[index];
            let positions = file.part.positions(request, &self.columns, &file.names);
            parquet_rows::scan(file, rows, &positions, out)?;
        }
        Ok(())
    }

    fn estimated_rows(&self) -> Option<u64> {
        Some(self.row_count())
    }

    fn max_partitions(&self, jobs: usize) -> usize {
        // Intervals are read apart from the other columns, and only from a file's start.
        if self.files.iter().any(ParquetFile::has_intervals) {
            return 1;
        }
        max_partitions(self.row_count(), jobs)
    }

    fn can_rescan(&self) -> bool {
        true
    }
}
