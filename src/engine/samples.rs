//! Running users' SQL on many made-up values at once.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;

use super::{Dialect, Engine, Staged};
use crate::base::Result;
use crate::stage::Layout;
use crate::value::Value;

/// Rows on which a query fails are found by halving. Past this many queries, those that remain get no result.
const MAX_QUERIES: usize = 24;

/// Rows that hold only the columns that some SQL reads.
pub struct Samples<'a> {
    engine: &'a Engine,
    _staged: Staged,
    from: String,
    /// For each column: its position in the scope, and for each row whether SQL can see its cell.
    visible: Vec<(usize, Vec<bool>)>,
    rows: usize,
}

impl<'a> Samples<'a> {
    /// `columns` are positions in the scope, each with its layout. A row has one stored cell for each.
    pub fn new(
        engine: &'a Engine,
        columns: &[(usize, &Layout)],
        rows: &[Vec<&Value>],
    ) -> Result<Samples<'a>> {
        let layouts: Vec<Layout> = columns
            .iter()
            .map(|(_, layout)| (*layout).clone())
            .collect();
        let staged = Staged::write(engine, &layouts, true, |out| {
            rows.iter()
                .try_for_each(|cells| out.row(Some(0), cells.iter().copied()))
        })?;
        let (mut views, mut visible) = (String::new(), Vec::new());
        for (place, (index, layout)) in columns.iter().enumerate() {
            views += &format!(
                ", {} AS a{index}",
                engine.view(layout, &format!("v{place}"))
            );
            let all_are = staged.columns[place].stats.unrepresentable == 0;
            visible.push((
                *index,
                rows.iter()
                    .map(|cells| all_are || layout.holds(cells[place]))
                    .collect(),
            ));
        }
        let from = format!("(SELECT row_no{views} FROM {})", staged.from);
        Ok(Samples {
            engine,
            _staged: staged,
            from,
            visible,
            rows: rows.len(),
        })
    }

    /// For each row: what `sql` gives, or `None` if it fails there or cannot see a cell of `columns`.
    pub fn results(&self, sql: &str, columns: &[usize], result: &Layout) -> Vec<Option<Value>> {
        let mut results = vec![None; self.rows];
        let mut waiting = VecDeque::from_iter(std::iter::once(0..self.rows));
        for _ in 0..MAX_QUERIES {
            let Some(rows) = waiting.pop_front() else {
                break;
            };
            if self.fill(sql, result, &rows, &mut results).is_err() && rows.len() > 1 {
                let middle = rows.start + rows.len() / 2;
                waiting.push_front(middle..rows.end);
                waiting.push_front(rows.start..middle);
            }
        }
        for (_, visible) in self
            .visible
            .iter()
            .filter(|(index, _)| columns.contains(index))
        {
            for (result, _) in results
                .iter_mut()
                .zip(visible)
                .filter(|(_, is_visible)| !**is_visible)
            {
                *result = None;
            }
        }
        results
    }

    fn fill(
        &self,
        sql: &str,
        result: &Layout,
        rows: &Range<usize>,
        results: &mut [Option<Value>],
    ) -> Result<()> {
        let (value, succeeds) = match self.engine.dialect() {
            // TRY gives NULL for a failure, and `IS NULL` never does otherwise.
            Dialect::DuckDb => (
                format!("TRY({sql})"),
                format!("TRY({sql} IS NULL) IS NOT NULL"),
            ),
            Dialect::Spark => (sql.to_owned(), "true".to_owned()),
        };
        let among = format!("row_no >= {} AND row_no < {}", rows.start, rows.end);
        let query = format!(
            "SELECT row_no, {value} FROM {} WHERE {among} AND {succeeds}",
            self.from
        );
        self.engine.stream(&query, |batch| {
            for (row, number) in batch
                .column(0)
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .enumerate()
            {
                results[*number as usize] = Some(result.stored(batch.column(1), None, row)?);
            }
            Ok(true)
        })
    }
}
