//! A table of Parquet files.

use indexmap::IndexMap;

use super::Opened;
use super::parquet_file::ParquetFile;
use super::parquet_rows;
use super::parts::Part;
use crate::base::Result;
use crate::connect::{Column, Content, ScanRequest, TableSource};
use crate::rows::RowWriter;
use crate::value::Type;

/// A smaller partition would not pay for its thread.
const MIN_PARTITION_ROWS: u64 = 50_000;

struct Parquet {
    files: Vec<ParquetFile>,
    columns: Vec<String>,
}

pub fn open(parts: Vec<Part>) -> Result<Opened> {
    let files = parts
        .into_iter()
        .map(ParquetFile::open)
        .collect::<Result<Vec<_>>>()?;
    // Every part's columns count, since a column may have been added to later ones.
    let mut types: IndexMap<String, Type> = IndexMap::new();
    for file in &files {
        let in_folders = file
            .part
            .partition
            .iter()
            .map(|(name, _)| (name, &Type::Untyped));
        for (name, found) in file.names.iter().zip(&file.types).chain(in_folders) {
            match types.get_mut(name) {
                None => _ = types.insert(name.clone(), found.clone()),
                Some(known) if known == found || *found == Type::Untyped => {}
                Some(known) => *known = known.opened(),
            }
        }
    }
    let source = Parquet {
        files,
        columns: types.keys().cloned().collect(),
    };
    Ok(Opened {
        columns: types
            .into_iter()
            .map(|(name, found)| Column::new(name, found))
            .collect(),
        notes: Vec::new(),
        title: Vec::new(),
        content: Content::Rows(Box::new(source)),
    })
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
        let wanted = request.partition.range_of(self.row_count());
        let mut start: u64 = 0;
        for file in &self.files {
            let in_file = |row: u64| row.saturating_sub(start).min(file.row_count());
            let rows = in_file(wanted.start)..in_file(wanted.end);
            if !rows.is_empty() {
                let position =
                    |column: &usize| file.part.position(&self.columns[*column], &file.names);
                let positions: Vec<_> = request.columns.iter().map(position).collect();
                parquet_rows::scan(file, rows, &positions, out)?;
            }
            start = start.saturating_add(file.row_count());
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
        // Decoding takes a core of this machine, and the other side needs its own.
        (self.row_count() / MIN_PARTITION_ROWS).min(jobs as u64 / 2) as usize
    }

    fn can_rescan(&self) -> bool {
        true
    }
}
