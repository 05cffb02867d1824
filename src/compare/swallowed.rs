//! Recognising missing rows that a unique index refused.

use super::matching::{Matcher, Operand, all, same_in};
use super::{Diff, FindingKind};
use crate::base::{RedactableText, Result, Sides, count, grouped};
use crate::connect::UniqueIndex;
use crate::value::Use;

/// Each column tried for a twin costs a join.
const MAX_COLUMNS: usize = 40;

/// Such rows collide with rows that were kept.
pub fn collisions(diff: &Diff) -> Result<Option<RedactableText>> {
    let plan = &diff.table.plan;
    let stored_as = |name: &String| {
        plan.columns.iter().position(|column| {
            column.is_paired()
                && column
                    .fields
                    .target
                    .as_ref()
                    .is_some_and(|field| field.column.name == *name)
        })
    };
    let missing = count(diff.counts.missing, "missing row");
    let mut unchecked: Vec<&UniqueIndex> = Vec::new();
    for index in &plan.inputs.target.table.unique {
        let Some(columns) = index
            .columns
            .iter()
            .map(stored_as)
            .collect::<Option<Vec<_>>>()
            .filter(|columns| !columns.is_empty())
        else {
            unchecked.push(index);
            continue;
        };
        if let Some(colliding @ 1..) = twins(diff, &[columns])?.pop() {
            let (name, columns) = (&index.name, index.columns.join(", "));
            return Ok(Some(format!("{} of the {missing} collide with a kept row on the target's unique index {name} ({columns}): a duplicate-key error may have been swallowed.", grouped(colliding)).into()));
        }
    }
    let Some(index) = unchecked.first() else {
        return Ok(None);
    };
    let candidates: Vec<Vec<usize>> = (0..plan.columns.len())
        .filter(|index| plan.columns[*index].is_paired() && !plan.key.contains(index))
        .take(MAX_COLUMNS)
        .map(|index| vec![index])
        .collect();
    let mut shared: Vec<usize> = Vec::new();
    for (column, _) in candidates
        .iter()
        .zip(twins(diff, &candidates)?)
        .filter(|(_, twinned)| *twinned == diff.counts.missing)
    {
        // One kept row has to be the twin in all the columns at once.
        let together = [&shared[..], column].concat();
        shared = if twins(diff, std::slice::from_ref(&together))? == [diff.counts.missing] {
            together
        } else {
            shared
        };
    }
    let names: Vec<&str> = shared
        .iter()
        .map(|&index| plan.columns[index].name.as_str())
        .collect();
    Ok((!names.is_empty()).then(|| {
        format!(
            "Each of the {missing} has a surviving twin in {}. The target's unique index {} ({}), which the source has no column for, may have refused them.",
            names.join(", "), index.name, index.columns.join(", ")
        ).into()
    }))
}

/// For each set of columns: how many missing rows have the same values there as some row of the target.
fn twins(diff: &Diff, sets: &[Vec<usize>]) -> Result<Vec<u64>> {
    let (engine, plan, mut matcher) = (
        &diff.table.engine,
        &diff.table.plan,
        Matcher::new(&diff.table.engine),
    );
    let mut form = |&index: &usize| {
        let column = &plan.columns[index];
        let operands = Sides::new(|side| {
            column.fields[side]
                .as_ref()
                .map(|field| Operand::column(diff.rows[side], field.index))
        })
        .both()?;
        Some(
            matcher
                .cells(operands.each_ref(), &column.rule, Use::Key)
                .ok()?
                .form,
        )
    };
    let sets: Vec<Vec<String>> = sets
        .iter()
        .map(|set| set.iter().filter_map(&mut form).collect())
        .collect();
    let missing = format!(
        "(SELECT * FROM {} WHERE row_no IN (SELECT s_row FROM {} WHERE kind = {}))",
        diff.rows.source.from,
        diff.relation.name,
        FindingKind::Missing as u8
    );
    let matched = matcher.finish(
        engine,
        &Sides {
            source: missing,
            target: diff.rows.target.from.clone(),
        },
    )?;
    let Sides { source, target } = &matched.from;
    let filled = |forms: &[String]| all(forms.iter().map(|form| format!("s.{form} IS NOT NULL")));
    sets.iter()
        .map(|forms| {
            engine.count(&format!(
                "{source} s SEMI JOIN {target} t ON {} WHERE {}",
                same_in(forms, "s", "t"),
                filled(forms)
            ))
        })
        .collect()
}
