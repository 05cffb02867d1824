//! Recognising missing rows that a unique index of the target refused.
//!
//! Such a row has a *twin*: a row of the target with the same values in the index's columns.

use crate::base::{RedactableText, Result, Side, Sides, count, grouped};
use crate::compare::{Diff, Matcher, Operand, same_in};
use crate::connect::UniqueIndex;
use crate::plan::{Field, TablePlan};
use crate::sql::{Alias, Condition, Expr, Join};
use crate::value::Use;

/// Each column in which twins are looked for costs a join.
const MAX_COLUMNS: usize = 40;

pub fn note(diff: &Diff) -> Result<Option<RedactableText>> {
    let plan = &diff.table.plan;
    let mut first_uncompared = None;
    for index in &plan.inputs.target.table.unique {
        let Some(columns) = compared_columns(plan, index) else {
            first_uncompared = first_uncompared.or(Some(index));
            continue;
        };
        let colliding = count_twins(diff, &[columns])?[0];
        if colliding > 0 {
            let note = format!(
                "{} of the {} collide with a kept row on the target's unique index {} ({}): a \
                 duplicate-key error may have been swallowed.",
                grouped(colliding),
                count(diff.counts.missing, "missing row"),
                index.name,
                index.columns.join(", ")
            );
            return Ok(Some(note.into()));
        }
    }
    match first_uncompared {
        Some(index) => note_on_uncompared(diff, index),
        None => Ok(None),
    }
}

/// The plan's columns that `index` covers, unless the source lacks any of them.
fn compared_columns(plan: &TablePlan, index: &UniqueIndex) -> Option<Vec<usize>> {
    let mut columns = Vec::new();
    for name in &index.columns {
        columns.push(plan.columns.iter().position(|column| {
            let field = column.fields.target.as_ref();
            column.is_paired() && field.is_some_and(|field| field.column.name == *name)
        })?);
    }
    Some(columns).filter(|columns| !columns.is_empty())
}

/// For an index on something that the target computes, such as a slug: names the columns in which
/// every missing row has a twin, since those are likely what it is computed from.
fn note_on_uncompared(diff: &Diff, index: &UniqueIndex) -> Result<Option<RedactableText>> {
    let (plan, missing) = (&diff.table.plan, diff.counts.missing);
    let is_candidate =
        |column: &usize| plan.columns[*column].is_paired() && !plan.key.contains(column);
    let candidates: Vec<usize> = (0..plan.columns.len())
        .filter(is_candidate)
        .take(MAX_COLUMNS)
        .collect();
    let each_alone: Vec<Vec<usize>> = candidates.iter().map(|&column| vec![column]).collect();
    let mut shared = Vec::new();
    for (column, twins) in candidates.into_iter().zip(count_twins(diff, &each_alone)?) {
        if twins != missing {
            continue;
        }
        // One row of the target has to be the twin in all the columns at once.
        shared.push(column);
        if count_twins(diff, std::slice::from_ref(&shared))? != [missing] {
            shared.pop();
        }
    }
    // The index would let no two of the target's rows share what it is computed from. Columns that
    // do repeat there give any row a twin.
    if shared.is_empty() || repeats_in_target(diff, &shared)? {
        return Ok(None);
    }
    let names: Vec<&str> = shared
        .iter()
        .map(|&column| plan.columns[column].name.as_str())
        .collect();
    let note = format!(
        "Each of the {} has a surviving twin in {}. The target's unique index {} ({}), which the \
         source has no column for, may have refused them.",
        count(missing, "missing row"),
        names.join(", "),
        index.name,
        index.columns.join(", ")
    );
    Ok(Some(note.into()))
}

/// Whether two rows of the target are alike in all of `columns`.
fn repeats_in_target(diff: &Diff, columns: &[usize]) -> Result<bool> {
    let plan = &diff.table.plan;
    let fields: Vec<&Field> = columns
        .iter()
        .filter_map(|&column| plan.columns[column].fields.target.as_ref())
        .collect();
    let rows = diff.table.every_row(Side::Target, &fields)?;
    let cells: Vec<Operand> = fields
        .iter()
        .map(|field| Operand::column(&rows, field.index))
        .collect();
    let has_no_null = Condition::all(cells.iter().map(|cell| !cell.is_null()));
    let parts = cells
        .into_iter()
        .flat_map(|cell| std::iter::once(cell.native).chain(cell.stored));
    let repeated = rows
        .table
        .select()
        .column(Expr::count_rows())
        .filter(has_no_null)
        .group_by(parts)
        .having_repeats();
    Ok(diff.table.engine.count(&repeated.table())? > 0)
}

/// For each set of paired columns: how many missing rows have a twin in all of them.
fn count_twins(diff: &Diff, sets: &[Vec<usize>]) -> Result<Vec<u64>> {
    let (engine, columns) = (&diff.table.engine, &diff.table.plan.columns);
    let fields_of = |column: usize| columns[column].fields.each_ref().map(Option::as_ref).both();
    let wanted: Vec<&Field> = sets
        .iter()
        .flatten()
        .filter_map(|&column| Some(fields_of(column)?.target))
        .collect();
    let rows = Sides {
        source: diff.missing_rows()?,
        target: diff.table.every_row(Side::Target, &wanted)?,
    };

    let mut matcher = Matcher::new(engine);
    let mut forms_of_sets = Vec::new();
    for set in sets {
        let mut forms = Vec::new();
        for &column in set {
            let Some(fields) = fields_of(column) else {
                continue;
            };
            let operands = Sides::new(|side| Operand::column(&rows[side], fields[side].index));
            forms.push(
                matcher
                    .cells(operands.each_ref(), &columns[column].rule, Use::Key)?
                    .form,
            );
        }
        forms_of_sets.push(forms);
    }
    let matched = matcher.finish(rows.each_ref().map(|rows| &rows.table))?;

    let (missing, kept) = (Alias::SOURCE, Alias::TARGET);
    let mut counts = Vec::new();
    for forms in forms_of_sets {
        // An index lets NULL repeat.
        let has_no_null = Condition::all(forms.iter().map(|form| form.expr().is_not_null()));
        let candidates = matched.sides.source.filtered(has_no_null).called(missing);
        let twinned = candidates.join(
            Join::Semi,
            matched.sides.target.called(kept),
            same_in(&forms, missing, kept),
        );
        counts.push(engine.count(&twinned)?);
    }
    Ok(counts)
}
