//! Running users' SQL on many made-up values at once.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use super::duck;
use super::expression::{Expression, Guarded};
use super::handle::Engine;
use super::staged::{Staged, row_numbers};
use crate::base::Result;
use crate::sql::{Condition, Dialect, Expr, Table};
use crate::stage::Layout;
use crate::stage::names::{self, ROW_NO};
use crate::value::Value;

/// Rows on which a query fails are found by halving. Past this many queries, those that remain get
/// no result.
const MAX_QUERIES: usize = 24;

/// Rows that hold only the columns that some SQL reads.
pub struct Samples<'a> {
    engine: &'a Engine,
    staged: Staged,
    from: Table,
    /// For each column: its position in the scope, and for each row whether SQL can see its cell.
    visible: Vec<(usize, Vec<bool>)>,
}

impl<'a> Samples<'a> {
    /// `columns` are positions in the scope, each with its layout. A row has one stored cell for
    /// each.
    pub fn new(
        engine: &'a Engine,
        columns: &[(usize, &Layout)],
        rows: &[Vec<&Value>],
    ) -> Result<Samples<'a>> {
        let layouts: Vec<Layout> = columns
            .iter()
            .map(|(_, layout)| (*layout).clone())
            .collect();
        let cases = rows.iter().map(|cells| (0, cells.iter().copied()));
        let staged = Staged::of_cases(engine, &layouts, cases)?;
        let mut select = staged.table.select().column(ROW_NO);
        let mut visible = Vec::new();
        for (place, (index, layout)) in columns.iter().enumerate() {
            select = select.named(
                names::argument(*index),
                engine.view(layout, names::native(place).expr()),
            );
            let all_are = staged.columns[place].stats.unrepresentable == 0;
            let is_visible = |cells: &Vec<&Value>| all_are || layout.holds(cells[place]);
            visible.push((*index, rows.iter().map(is_visible).collect()));
        }
        Ok(Samples {
            engine,
            from: select.table(),
            staged,
            visible,
        })
    }

    /// For each row: what `expression` gives, or `None` if it fails there or cannot see a cell.
    pub fn results(&self, expression: &Expression) -> Vec<Option<Value>> {
        let mut results = vec![None; self.staged.rows as usize];
        let mut waiting = VecDeque::from_iter(std::iter::once(0..results.len()));
        for _ in 0..MAX_QUERIES {
            let Some(rows) = waiting.pop_front() else {
                break;
            };
            if self.fill(expression, &rows, &mut results).is_err() && rows.len() > 1 {
                let middle = rows.start + rows.len() / 2;
                waiting.push_front(middle..rows.end);
                waiting.push_front(rows.start..middle);
            }
        }
        for (index, visible) in &self.visible {
            if !expression.columns.contains(index) {
                continue;
            }
            for (result, is_visible) in results.iter_mut().zip(visible) {
                if !is_visible {
                    *result = None;
                }
            }
        }
        results
    }

    fn fill(
        &self,
        expression: &Expression,
        rows: &Range<usize>,
        results: &mut [Option<Value>],
    ) -> Result<()> {
        let Guarded { value, fails } = match self.engine.dialect() {
            Dialect::DuckDb => duck::guarded(&expression.sql),
            // Spark has no TRY, so a failure fails the query.
            Dialect::Spark => Guarded {
                value: expression.sql.clone(),
                fails: Condition::Never,
            },
        };
        let query = self
            .from
            .select()
            .column(ROW_NO)
            .column(value)
            .filter(ROW_NO.expr().compare(">=", Expr::integer(rows.start)))
            .filter(ROW_NO.expr().compare("<", Expr::integer(rows.end)))
            .filter(!fails);
        self.engine.stream(query, |batch| {
            for (row, number) in row_numbers(batch)?.enumerate() {
                results[number as usize] =
                    Some(expression.result.stored(batch.column(1), None, row)?);
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}
