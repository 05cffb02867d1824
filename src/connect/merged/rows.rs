//! Reads the rows of a merged table, one part after another.

use crate::base::{Error, Result};
use crate::connect::scan::{Cells, Counted, count_by_reading, scan_cells};
use crate::connect::{Part, ScanRequest, TableSource};
use crate::rows::RowWriter;

/// A part, its rows, and where its cells come from for the columns that are asked for.
type Pick<'a> = (&'a Part, &'a dyn TableSource, Vec<Cells>);

pub struct MergedRows {
    parts: Vec<Part>,
    /// As [`super::columns::MergedColumns::cells`].
    cells: Vec<Vec<Cells>>,
}

impl MergedRows {
    pub fn new(parts: Vec<Part>, cells: Vec<Vec<Cells>>) -> MergedRows {
        MergedRows { parts, cells }
    }

    fn sources(&self) -> impl Iterator<Item = &dyn TableSource> {
        self.parts.iter().filter_map(|part| part.table.source())
    }

    /// Each part's source, and where it has the merged table's `columns`.
    fn picks(&self, columns: &[usize]) -> Result<Vec<Pick<'_>>> {
        let mut picks = Vec::new();
        for (part, cells) in self.parts.iter().zip(&self.cells) {
            let source = part.table.source();
            let source = source.ok_or_else(|| Error::bug("documents were merged as rows"))?;
            let picked = columns.iter().map(|&column| cells[column].clone());
            picks.push((part, source, picked.collect()));
        }
        Ok(picks)
    }
}

impl TableSource for MergedRows {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        for (part, source, cells) in self.picks(request.columns)? {
            let scanned = scan_cells(source, &cells, request.partition, out);
            scanned.map_err(|error| error.within(&part.source))?;
        }
        Ok(())
    }

    fn max_partitions(&self, jobs: usize) -> usize {
        let each = self.sources().map(|source| source.max_partitions(jobs));
        each.min().unwrap_or(1)
    }

    fn can_rescan(&self) -> bool {
        self.sources().all(|source| source.can_rescan())
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.sources().map(|source| source.estimated_rows()).sum()
    }

    fn has_rows(&self) -> Result<bool> {
        for source in self.sources() {
            if source.has_rows()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn counts(&self, columns: &[usize]) -> Result<Option<Counted>> {
        if self.parts.iter().all(|part| part.table.server.is_none()) {
            return Ok(None);
        }
        let mut sum = Counted::none(columns.len());
        for (_, source, cells) in self.picks(columns)? {
            let stored: Vec<usize> = cells.iter().filter_map(Cells::stored).collect();
            let counted = match source.counts(&stored)? {
                Some(counted) => counted,
                None => count_by_reading(source, &stored)?,
            };
            let mut of_stored = counted.filled.into_iter();
            let filled = cells.iter().map(|cells| match cells {
                Cells::Stored(_) => of_stored.next().unwrap_or(0),
                Cells::Constant(value) if value.is_null() => 0,
                Cells::Constant(_) => counted.rows,
            });
            sum.add(counted.rows, filled);
        }
        Ok(Some(sum))
    }
}
