//! The one interface through which every table's rows are read.

use super::digests::Digests;
use super::script::TableScript;
use super::spark::InCluster;
use crate::base::Result;
use crate::rows::{Row, RowWriter};
use crate::value::Value;

/// One of several parts of a table that can be read at the same time. Together, the parts of one
/// `count` give each row exactly once.
#[derive(Clone, Copy, Debug)]
pub struct Partition {
    pub index: usize,
    pub count: usize,
}

impl Partition {
    pub const WHOLE: Partition = Partition { index: 0, count: 1 };

    /// Its share of `total` rows or pages.
    pub fn range_of(self, total: u64) -> std::ops::Range<u64> {
        let start = |index: usize| (u128::from(total) * index as u128 / self.count as u128) as u64;
        start(self.index)..start(self.index + 1)
    }

    /// Its share of the rows of several files, which have `counts` rows. For each file of which it has
    /// any, it gives that file's position and those rows.
    pub fn ranges_of(
        self,
        counts: impl Iterator<Item = u64> + Clone,
    ) -> Vec<(usize, std::ops::Range<u64>)> {
        let wanted = self.range_of(counts.clone().fold(0, u64::saturating_add));
        let mut ranges = Vec::new();
        let mut start: u64 = 0;
        for (index, count) in counts.enumerate() {
            let in_file = |row: u64| row.saturating_sub(start).min(count);
            let rows = in_file(wanted.start)..in_file(wanted.end);
            if !rows.is_empty() {
                ranges.push((index, rows));
            }
            start = start.saturating_add(count);
        }
        ranges
    }
}

pub struct ScanRequest<'a> {
    /// Positions among the table's columns. Each row has a cell for each, in this order.
    pub columns: &'a [usize],
    pub partition: Partition,
}

/// Where the rows of a table, view, query or file come from.
pub trait TableSource: Send + Sync {
    /// Writes every row of the partition. It succeeds only if that was read to its end.
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()>;

    /// The most partitions, up to `jobs`, that it pays to read at the same time.
    fn max_partitions(&self, _jobs: usize) -> usize {
        1
    }

    /// Whether a second scan costs no server anything, and gives the same rows in the same order.
    fn can_rescan(&self) -> bool {
        false
    }

    /// From now on, it may leave out the rows in which `column` holds none of `values`.
    fn narrow(&mut self, _column: usize, _values: &[Value]) {}

    fn has_rows(&self) -> Result<bool> {
        let request = ScanRequest {
            columns: &[],
            partition: Partition::WHOLE,
        };
        let mut out = RowWriter::new(0, 0, |_| Ok(()));
        self.scan(&request, &mut out)?;
        Ok(out.finish()?.rows > 0)
    }

    /// About how many rows it has, if that is known without reading it.
    fn estimated_rows(&self) -> Option<u64> {
        None
    }

    /// Text that changes when the table is made anew, and as far as its server keeps track, when it is
    /// written to. Equal text proves nothing.
    fn revision(&self) -> Result<String> {
        Ok(String::new())
    }

    /// How its server digests it, if one can.
    fn digests(&self) -> Option<&dyn Digests> {
        None
    }

    /// What a server can say of the reading. A file has no one to ask.
    fn server_checks(&self) -> Option<&dyn ServerChecks> {
        None
    }

    /// As [`ServerChecks::counts`], or `None` if no server is asked.
    fn counts(&self, columns: &[usize]) -> Result<Option<Counted>> {
        let server = self.server_checks();
        server.map(|server| server.counts(columns)).transpose()
    }

    /// How a repair script changes its rows, if one can.
    fn script(&self) -> Result<Option<Box<dyn TableScript + '_>>> {
        Ok(None)
    }

    /// How a cluster reads it, if one does.
    fn in_cluster(&self) -> Option<InCluster<'_>> {
        None
    }

    /// The tables of the same name in other schemas that hold rows.
    fn namesakes(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// A server's own count of rows, and of each column's values that are not NULL.
pub struct Counted {
    pub rows: u64,
    pub filled: Vec<u64>,
}

/// Counts as a server would, for a file that has none.
pub fn count_by_reading(source: &dyn TableSource, columns: &[usize]) -> Result<Counted> {
    let request = ScanRequest {
        columns,
        partition: Partition::WHOLE,
    };
    let mut out = RowWriter::new(columns.len(), 0, |_| Ok(()));
    source.scan(&request, &mut out)?;
    let totals = out.finish()?;
    Ok(Counted {
        rows: totals.rows,
        filled: totals.filled,
    })
}

/// What a server's catalog guesses of a table's size. It knows nothing of a view's.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
}

impl Counted {
    pub(super) fn none(width: usize) -> Counted {
        Counted {
            rows: 0,
            filled: vec![0; width],
        }
    }

    pub(super) fn add(&mut self, rows: u64, filled: impl IntoIterator<Item = u64>) {
        self.rows += rows;
        for (sum, more) in self.filled.iter_mut().zip(filled) {
            *sum += more;
        }
    }
}

/// Questions by which the audit tests a connection.
pub trait ServerChecks {
    /// Has the server count, in the snapshot that a scan reads.
    fn counts(&self, columns: &[usize]) -> Result<Counted>;

    /// Has the server make `values` in the type of `column`, and writes each as a scan would, in a
    /// row of its own. It gives those of `values` that the server took.
    fn echo(&self, column: usize, values: &[Value], out: &mut RowWriter) -> Result<Vec<Value>>;
}

/// Where the cells of one scanned column come from.
#[derive(Clone, PartialEq)]
pub(super) enum Cells {
    /// The table's column at this position.
    Stored(usize),
    Constant(Value),
}

impl Cells {
    pub const NULL: Cells = Cells::Constant(Value::Null);

    pub fn stored(&self) -> Option<usize> {
        match self {
            Cells::Stored(position) => Some(*position),
            Cells::Constant(_) => None,
        }
    }
}

/// As [`TableSource::scan`], with constants among the table's own columns.
pub(super) fn scan_cells(
    source: &dyn TableSource,
    wanted: &[Cells],
    partition: Partition,
    out: &mut RowWriter,
) -> Result<()> {
    let columns: Vec<usize> = wanted.iter().filter_map(Cells::stored).collect();
    let request = ScanRequest {
        columns: &columns,
        partition,
    };
    if columns.len() == wanted.len() {
        return source.scan(&request, out);
    }
    let mut stored = RowWriter::new(columns.len(), 0, |chunk| {
        for (_, mut row) in chunk.rows() {
            for cells in wanted {
                if let Cells::Constant(value) = cells {
                    out.value(value);
                } else if let Some(cell) = row.next() {
                    out.cell(cell);
                }
            }
            out.end_row()?;
        }
        Ok(())
    });
    source.scan(&request, &mut stored)?;
    stored.finish().map(drop)
}

/// Gives `visit` each row of a table that has `width` columns.
pub fn scan_whole(
    source: &dyn TableSource,
    width: usize,
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let columns: Vec<usize> = (0..width).collect();
    let request = ScanRequest {
        columns: &columns,
        partition: Partition::WHOLE,
    };
    let mut out = RowWriter::new(width, 0, |chunk| {
        chunk.rows().try_for_each(|(_, row)| visit(row))
    });
    source.scan(&request, &mut out)?;
    out.finish().map(drop)
}

#[cfg(test)]
mod tests {
    use super::Partition;

    #[test]
    fn partitions_cover_every_row_once() {
        for (total, count) in [(0, 2), (10, 3), (2, 5), (u64::MAX, 7)] {
            let mut end = 0;
            for index in 0..count {
                let range = Partition { index, count }.range_of(total);
                assert_eq!(range.start, end);
                end = range.end;
            }
            assert_eq!(end, total);
        }
    }
}
