//! The live rows of a lake table's files.

use std::ops::Range;

use arrow::array::BooleanArray;
use arrow::datatypes::Fields;

use super::binding::Binding;
use super::equality::EqualityDeletes;
use super::schema::Field;
use super::snapshot::{DataFile, open_parquet};
use crate::base::{Error, Result};
use crate::connect::file::arrays;
use crate::connect::file::parquet::max_partitions;
use crate::connect::file::parquet_batches::{self, Batch};
use crate::connect::storage::in_file;
use crate::connect::{ScanRequest, TableSource};
use crate::rows::RowWriter;

pub struct LiveRows {
    pub as_of: String,
    pub columns: Vec<Field>,
    pub files: Vec<DataFile>,
}

/// Equality deletes, and their columns in one data file.
type BoundDeletes<'a> = (&'a EqualityDeletes, Vec<Binding>);

impl LiveRows {
    /// Binds a column of the table, or one that it once had, to a file with the `stored` columns.
    fn bind(&self, field: &Field, file: &DataFile, stored: &Fields) -> Result<Binding> {
        let mut constants = file.constants.iter();
        match constants.find(|(column, _)| self.columns[*column].stored_as == field.stored_as) {
            Some((_, value)) => Ok(Binding::Constant(value.clone())),
            None => Binding::new(field, stored).map_err(|error| in_file(&file.part.path, error)),
        }
    }

    fn scan_file(
        &self,
        file: &DataFile,
        rows: Range<u64>,
        columns: &[usize],
        out: &mut RowWriter,
    ) -> Result<()> {
        let parquet = open_parquet(&file.part, Some(file.row_count))?;
        let bind = |field: &Field| self.bind(field, file, parquet.metadata.schema().fields());
        let bindings = columns.iter().map(|&column| bind(&self.columns[column]));
        let bindings: Vec<Binding> = bindings.collect::<Result<_>>()?;
        let mut deletes: Vec<BoundDeletes> = Vec::new();
        for each in &file.equality_deletes {
            deletes.push((each, each.columns.iter().map(bind).collect::<Result<_>>()?));
        }
        let mut first_row = rows.start;
        parquet_batches::for_each(&parquet, rows, |batch| {
            let live = live_rows(file, &deletes, batch, first_row)?;
            first_row += batch.row_count() as u64;
            let arrays: Vec<_> = bindings
                .iter()
                .map(|binding| binding.array(batch))
                .collect();
            arrays::write(
                &arrays,
                batch.row_count(),
                live.as_ref(),
                out,
                &mut |place, row, out| {
                    let in_column = |error: Error| {
                        let name = &self.columns[columns[place]].name;
                        in_file(&file.part.path, error.within(format!("column {name}")))
                    };
                    match &bindings[place] {
                        Binding::Constant(value) => out.value(value),
                        stored => out.value(&stored.value(batch, row).map_err(in_column)?),
                    }
                    Ok(())
                },
            )
        })
    }
}

/// For each row of `batch`, which starts at `first_row` of `file`: whether it is live. `None` if all are.
fn live_rows(
    file: &DataFile,
    deletes: &[BoundDeletes],
    batch: &Batch,
    first_row: u64,
) -> Result<Option<BooleanArray>> {
    let end = first_row + batch.row_count() as u64;
    let mut positions = file.deleted.iter();
    positions.advance_to(first_row);
    let mut positions = positions.take_while(|position| *position < end).peekable();
    if positions.peek().is_none() && deletes.is_empty() {
        return Ok(None);
    }
    let mut live = vec![true; batch.row_count()];
    for position in positions {
        live[(position - first_row) as usize] = false;
    }
    for (deletes, key) in deletes {
        deletes.apply(key, batch, file.sequence, &mut live)?;
    }
    Ok(Some(live.into()))
}

impl TableSource for LiveRows {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        let counts = self.files.iter().map(|file| file.row_count);
        for (index, rows) in request.partition.ranges_of(counts) {
            self.scan_file(&self.files[index], rows, request.columns, out)?;
        }
        if request.partition.index == 0 {
            // No partition has rows of a file that the log calls empty, and the log may be wrong.
            for file in self.files.iter().filter(|file| file.row_count == 0) {
                open_parquet(&file.part, Some(0))?;
            }
        }
        Ok(())
    }

    fn estimated_rows(&self) -> Option<u64> {
        let live = self
            .files
            .iter()
            .map(|file| file.row_count - file.deleted.len());
        Some(live.fold(0, u64::saturating_add))
    }

    fn max_partitions(&self, jobs: usize) -> usize {
        max_partitions(self.estimated_rows().unwrap_or(0), jobs)
    }

    /// In Iceberg a column can be dropped and added again under one snapshot.
    fn revision(&self) -> Result<String> {
        Ok(format!("{} {:?}", self.as_of, self.columns))
    }

    fn can_rescan(&self) -> bool {
        true
    }
}
