//! What a table's SQL and lookups make of the rows of cases. Each answer has an item for each row.

use std::ops::ControlFlow;

use crate::base::{Error, Result, Side};
use crate::compare::{Operand, Setting, SideView, StagedTable};
use crate::engine::{Staged, row_numbers};
use crate::sql::Condition;
use crate::stage::names::ROW_NO;
use crate::value::Value;

/// What some SQL gives for a row.
#[derive(Clone, Debug, PartialEq)]
pub enum Evaluated {
    Value(Value),
    /// A cell is unrepresentable, a lookup finds no row, or the SQL fails.
    Nothing,
}

/// What `setting` gives for each of `rows`.
pub fn evaluate(
    table: &StagedTable,
    rows: &Staged,
    side: Side,
    setting: &Setting,
) -> Result<Vec<Evaluated>> {
    let view = SideView::new(table, rows, side)?;
    let applied = view.apply(setting, Condition::Always)?;
    let result = Operand::result(&setting.expression, applied.value, rows);
    values(table, &view, &result, applied.skipped_when)
}

/// The value of `column` after its lookup, for each of `rows`.
pub fn looked_up(
    table: &StagedTable,
    rows: &Staged,
    side: Side,
    column: usize,
) -> Result<Vec<Evaluated>> {
    let view = SideView::new(table, rows, side)?;
    let operand = view
        .operand(column)
        .ok_or_else(|| Error::bug("a side lacks the column"))?;
    values(table, &view, &operand, view.is_lost(column))
}

/// Whether `dangling_is_null` would let `column` be NULL, for each of the source's `rows`.
pub fn excusable(table: &StagedTable, rows: &Staged, column: usize) -> Result<Vec<bool>> {
    if table.plan.columns[column].dangling_is_null() && table.reference_counts(column)?.resolved > 0
    {
        dangling(table, rows, &[column])
    } else {
        dangling(table, rows, &[])
    }
}

/// Whether `dangling_is_dropped` would let it be missing, for each of the source's `rows`.
pub fn droppable(table: &StagedTable, rows: &Staged) -> Result<Vec<bool>> {
    dangling(table, rows, &table.dropping_columns()?)
}

/// Whether nothing that the table follows leaves it out, for each of `rows`.
pub fn have_promised_parents(table: &StagedTable, rows: &Staged, side: Side) -> Result<Vec<bool>> {
    let view = SideView::new(table, rows, side)?;
    answers(table, &view, view.has_promised_parent.clone())
}

/// Whether a reference in any of `columns` finds no row.
fn dangling(table: &StagedTable, rows: &Staged, columns: &[usize]) -> Result<Vec<bool>> {
    if columns.is_empty() {
        return Ok(vec![false; rows.rows as usize]);
    }
    let view = SideView::new(table, rows, Side::Source)?;
    let dangles = Condition::any(columns.iter().map(|&column| view.dangles(column)));
    answers(table, &view, dangles)
}

fn answers(table: &StagedTable, view: &SideView, condition: Condition) -> Result<Vec<bool>> {
    let mut answers = vec![false; view.rows.rows as usize];
    let meeting = view.from.select().column(ROW_NO).filter(condition);
    for [row] in table.engine.numbers(meeting)? {
        answers[row as usize] = true;
    }
    Ok(answers)
}

fn values(
    table: &StagedTable,
    view: &SideView,
    operand: &Operand,
    gives_nothing: Condition,
) -> Result<Vec<Evaluated>> {
    let mut values = vec![Evaluated::Nothing; view.rows.rows as usize];
    let parts = [operand.native.clone(), operand.stored_or_null()];
    let query = view
        .from
        .select()
        .column(ROW_NO)
        .columns(parts)
        .filter(!gives_nothing);
    table.engine.stream(query, |batch| {
        for (row, number) in row_numbers(batch)?.enumerate() {
            let cell = operand
                .layout
                .stored(batch.column(1), Some(batch.column(2)), row)?;
            values[number as usize] =
                Evaluated::Value(operand.layout.interpret(&cell).into_owned());
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(values)
}
