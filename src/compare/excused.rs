//! Counting what each term of an agreement lets through.

use super::diff::Diff;
use super::mark::{Excuse, Mark, leeway_steps};
use super::result::Excused;
use crate::base::Side;
use crate::config::Others;
use crate::plan::ColumnPlan;

/// A count for each term of the table's agreements, in their order.
pub fn count_excused(diff: &Diff) -> Vec<Excused> {
    let plan = &diff.table.plan;
    let mut counts = Vec::new();
    let mut add = |term: &str, column: Option<&ColumnPlan>, count: u64| {
        counts.push(Excused {
            term: term.to_owned(),
            column: column.map(|column| column.name.clone()),
            count,
        });
    };
    if plan.promised_rows().is_some() {
        add("where", None, diff.scope.unpromised.source);
    }
    if plan.others() == Some(Others::Unchecked) {
        add("others", None, diff.scope.unpromised.target);
    }
    for (index, column) in plan.columns.iter().enumerate() {
        let Some(agreement) = &column.agreement else {
            continue;
        };
        if agreement.unchecked {
            add(
                Excuse::Unchecked.key(column),
                Some(column),
                unchecked_cells(diff, index),
            );
            continue;
        }
        let mut excuses = Vec::new();
        if column.convert().is_some() {
            excuses.push(Excuse::Convert);
        }
        excuses.extend(
            leeway_steps(&column.rule.leeway)
                .into_iter()
                .map(|(excuse, _)| excuse),
        );
        if agreement.dangling_is_null {
            excuses.push(Excuse::DanglingIsNull);
        }
        for excuse in excuses {
            add(
                excuse.key(column),
                Some(column),
                diff.marked(index, Mark::Excused(excuse)),
            );
        }
        if agreement.dangling_is_dropped {
            let dropped = diff.scope.dropped.get(&index).copied().unwrap_or(0);
            add("dangling_is_dropped", Some(column), dropped);
        }
    }
    counts
}

/// The cells that differ or, where that cannot be told, all the values that go unchecked.
fn unchecked_cells(diff: &Diff, index: usize) -> u64 {
    let table = diff.table;
    let fields = &table.plan.columns[index].fields;
    match (&fields.source, &fields.target) {
        // A cluster does not even read a column that it has no exact type for.
        (Some(_), _) if table.is_remote() => diff.scope.compared,
        (Some(_), Some(_)) => diff.marked(index, Mark::Excused(Excuse::Unchecked)),
        (Some(field), None) => table.filled(Side::Source, field),
        (None, Some(field)) => table.filled(Side::Target, field),
        (None, None) => 0,
    }
}
