//! Counting what each term of an agreement lets through.

use super::sides::Mark;
use super::{Diff, Excused};
use crate::config::Others;
use crate::plan::ColumnPlan;
use crate::value::Leeway;

/// A term that lets a cell through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    Convert,
    Map,
    NullIs,
    NullIsEmpty,
    Trim,
    IgnoreCase,
    Unordered,
    Scale,
    Precision,
    Within,
    DanglingIsNull,
    Unchecked,
}

impl Excuse {
    pub const COUNT: usize = Excuse::Unchecked as usize + 1;

    /// Its key in the column's agreement.
    fn key(self, column: &ColumnPlan) -> &str {
        match self {
            Excuse::Convert => column.convert().map_or("convert", |convert| &convert.key),
            Excuse::Map => "map",
            Excuse::NullIs => "null_is",
            Excuse::NullIsEmpty => "null_is_empty",
            Excuse::Trim => "trim",
            Excuse::IgnoreCase => "ignore_case",
            Excuse::Unordered => "unordered",
            Excuse::Scale => "scale",
            Excuse::Precision => "precision",
            Excuse::Within => "within",
            Excuse::DanglingIsNull => "dangling_is_null",
            Excuse::Unchecked => "unchecked",
        }
    }
}

/// Each term of `agreed`, with the leeway that it and the terms before it give.
///
/// A cell counts for the first of these that lets it through, so that the terms' counts add up to the cells excused.
pub fn steps(agreed: &Leeway) -> Vec<(Excuse, Leeway)> {
    type Add = fn(&mut Leeway, &Leeway);
    let terms: [(Excuse, Add); 9] = [
        (Excuse::Map, |own, all| own.map.clone_from(&all.map)),
        (Excuse::NullIs, |own, all| {
            own.null_is.clone_from(&all.null_is)
        }),
        (Excuse::NullIsEmpty, |own, all| {
            own.null_is_empty = all.null_is_empty
        }),
        (Excuse::Trim, |own, all| own.trim = all.trim),
        (Excuse::IgnoreCase, |own, all| {
            own.ignore_case = all.ignore_case
        }),
        (Excuse::Unordered, |own, all| own.unordered = all.unordered),
        (Excuse::Scale, |own, all| own.scale = all.scale),
        (Excuse::Precision, |own, all| own.precision = all.precision),
        (Excuse::Within, |own, all| {
            own.within.clone_from(&all.within)
        }),
    ];
    let (mut so_far, mut steps) = (Leeway::default(), Vec::new());
    for (excuse, add) in terms {
        let mut alone = Leeway::default();
        add(&mut alone, agreed);
        if !alone.is_none() {
            add(&mut so_far, agreed);
            steps.push((excuse, so_far.clone()));
        }
    }
    steps
}

/// A count for each term of the table's agreements, in their order.
pub fn counted(diff: &Diff) -> Vec<Excused> {
    let (plan, scope, mut all) = (&diff.table.plan, &diff.scope, Vec::new());
    let mut add = |term: &str, column: Option<&ColumnPlan>, count: u64| {
        all.push(Excused {
            term: term.to_owned(),
            column: column.map(|column| column.name.clone()),
            count,
        });
    };
    if plan.promised_rows().is_some() {
        add("where", None, scope.unpromised.source);
    }
    if plan.others() == Some(Others::Unchecked) {
        add("others", None, scope.unpromised.target);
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
        let mut excuses: Vec<Excuse> = column
            .convert()
            .map(|_| Excuse::Convert)
            .into_iter()
            .collect();
        excuses.extend(
            steps(&column.rule.leeway)
                .into_iter()
                .map(|(excuse, _)| excuse),
        );
        excuses.extend(agreement.dangling_is_null.then_some(Excuse::DanglingIsNull));
        for excuse in excuses {
            add(
                excuse.key(column),
                Some(column),
                diff.marked(index, Mark::Excused(excuse)),
            );
        }
        if agreement.dangling_is_dropped {
            add(
                "dangling_is_dropped",
                Some(column),
                scope.dropped.get(&index).copied().unwrap_or(0),
            );
        }
    }
    all
}

/// The cells that differ or, where that cannot be told, all the values that go unchecked.
fn unchecked_cells(diff: &Diff, index: usize) -> u64 {
    let column = &diff.table.plan.columns[index];
    match (&column.fields.source, &column.fields.target) {
        // A cluster does not even read a column that it has no exact type for.
        (Some(_), _) if diff.is_remote() => diff.scope.compared,
        (Some(_), Some(_)) => diff.marked(index, Mark::Excused(Excuse::Unchecked)),
        (Some(own), None) => diff.rows.source.columns[own.index].stats.filled,
        (None, Some(own)) => diff.rows.target.columns[own.index].stats.filled,
        (None, None) => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_adds_one_term_and_the_last_is_the_whole_agreement() {
        let agreed = Leeway {
            trim: true,
            ignore_case: true,
            ..Leeway::default()
        };
        let trim = Leeway {
            trim: true,
            ..Leeway::default()
        };
        assert_eq!(
            steps(&agreed),
            [(Excuse::Trim, trim), (Excuse::IgnoreCase, agreed)]
        );
        assert_eq!(steps(&Leeway::default()), []);
    }
}
