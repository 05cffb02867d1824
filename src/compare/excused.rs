//! Counting what each term of an agreement lets through.

use super::diff::Diff;
use super::mark::{Excuse, Mark, leeway_steps};
use super::result::Excused;
use super::side_view::SideView;
use super::table::StagedTable;
use crate::base::{Result, Side};
use crate::config::{Agreement, Others};
use crate::sql::{Condition, Expr, Name};

fn of_rows(term: &str, count: u64) -> Excused {
    Excused {
        term: term.to_owned(),
        column: None,
        count,
        merged: None,
    }
}

/// A count for each term of the table's agreements, in their order.
pub fn count_excused(diff: &Diff) -> Result<Vec<Excused>> {
    let plan = &diff.table.plan;
    let mut counts = Vec::new();
    if plan.limits_rows() {
        let term = if plan.follows.is_some() {
            "follows"
        } else {
            "where"
        };
        counts.push(of_rows(term, diff.scope.unpromised.source));
    }
    if plan.others() == Some(Others::Unchecked) {
        counts.push(of_rows("others", diff.scope.unpromised.target));
    }
    for (index, column) in plan.columns.iter().enumerate() {
        let Some(agreement) = &column.agreement else {
            continue;
        };
        for (term, count) in column_counts(diff, index, agreement) {
            let mut excused = of_rows(term, count);
            excused.column = Some(column.name.clone());
            if term == "derive" {
                excused.merged = Some(merged_inputs(diff.table, index)?);
            }
            counts.push(excused);
        }
    }
    Ok(counts)
}

/// Each term of a column's agreement, and what it let through.
fn column_counts<'a>(diff: &'a Diff, index: usize, agreement: &Agreement) -> Vec<(&'a str, u64)> {
    let column = &diff.table.plan.columns[index];
    if agreement.unchecked {
        return vec![(Excuse::Unchecked.key(column), unchecked_cells(diff, index))];
    }
    let mut excuses = Vec::new();
    if column.convert().is_some() {
        excuses.push(Excuse::Convert);
    }
    for (excuse, _) in leeway_steps(&column.rule.leeway) {
        excuses.push(excuse);
    }
    if agreement.dangling_is_null {
        excuses.push(Excuse::DanglingIsNull);
    }
    if agreement.take_repeats {
        excuses.push(Excuse::TakeRepeats);
    }
    let mut counts = Vec::new();
    for excuse in excuses {
        counts.push((
            excuse.key(column),
            diff.marked(index, Mark::Excused(excuse)),
        ));
    }
    if agreement.dangling_is_dropped {
        let dropped = diff.scope.dropped.get(&index).copied().unwrap_or(0);
        counts.push(("dangling_is_dropped", dropped));
    }
    counts
}

/// Counts the distinct inputs of the column's `derive` that give the same result as another, in the
/// promised rows. An input that is compared for itself tells its rows apart, so that is not counted.
fn merged_inputs(table: &StagedTable, index: usize) -> Result<u64> {
    const INPUTS: Name = Name::new("inputs");
    // Pairing keeps every cell that any SQL names.
    let rows = &table.rows.source.judged;
    let Some(derive) = table.convert(index).filter(|_| rows.rows > 0) else {
        return Ok(0);
    };
    let view = SideView::new(table, rows, Side::Source)?;
    let applied = view.apply(derive, Condition::Never)?;
    let (mut kept, mut lost) = (vec![applied.value], Vec::new());
    for &input in &derive.expression.columns {
        let column = &table.plan.columns[input];
        let cells = view.operand(input).map(|operand| operand.native);
        if column.is_paired() && column.is_promised() && column.convert().is_none() {
            kept.extend(cells);
        } else {
            lost.extend(cells);
        }
    }
    let names =
        Vec::from_iter((0..kept.len() + lost.len()).map(|place| Name::numbered("k", place)));
    let results = names[..kept.len()].to_vec();
    let values = view
        .from
        .select()
        .all_named(names.iter().copied().zip(kept.into_iter().chain(lost)))
        .filter(view.is_promised()?.and(!applied.skipped_when));
    let distinct = values
        .table()
        .select()
        .columns(names.clone())
        .group_by(names);
    let merged = distinct
        .table()
        .select()
        .named(INPUTS, Expr::count_rows())
        .group_by(results)
        .having_repeats();
    let sum = Expr::call("coalesce", [INPUTS.expr().apply("sum"), Expr::integer(0)]);
    let counts = table
        .engine
        .numbers::<1>(merged.table().select().column(sum.bigint()))?;
    Ok(counts.concat().iter().sum())
}

/// The cells that differ or, where that cannot be told, all the values that go unchecked.
fn unchecked_cells(diff: &Diff, index: usize) -> u64 {
    let table = diff.table;
    let fields = &table.plan.columns[index].fields;
    match (&fields.source, &fields.target) {
        // A cluster does not even read a column that it has no exact type for, and digests leave it out.
        (Some(_), _) if table.is_remote() => diff.scope.compared,
        (Some(_), Some(_)) if table.narrowed.is_some() => diff.scope.compared,
        (Some(_), Some(_)) => diff.marked(index, Mark::Excused(Excuse::Unchecked)),
        (Some(field), None) => table.filled(Side::Source, field),
        (None, Some(field)) => table.filled(Side::Target, field),
        (None, None) => 0,
    }
}
