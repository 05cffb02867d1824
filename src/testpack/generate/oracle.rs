//! What the agreement says of some rows, in plain Rust.
//!
//! An agreement's own `where` and `convert`, and lookups, run in queries of their own. No setting is asked.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::base::{Result, Side, Sides};
use crate::compare::{Evaluated, FindingKind, Setting, StagedTable};
use crate::config::Others;
use crate::engine::Staged;
use crate::plan::ColumnPlan;
use crate::testpack::overlay::{self, Row};
use crate::value::Value;

pub struct Oracle<'a> {
    table: &'a StagedTable,
    /// The rows of all cases, one after another, and where each case's start.
    rows: Sides<Vec<&'a Row>>,
    starts: Vec<Sides<usize>>,
    /// By side and column: each row's value after a lookup or `convert`.
    derived: HashMap<(Side, usize), Vec<Evaluated>>,
    excusable: HashMap<usize, Vec<bool>>,
    promised: Sides<Option<Vec<bool>>>,
}

/// A finding that the agreement calls for, on a row of a case.
pub struct Expected {
    pub kind: FindingKind,
    pub side: Side,
    pub row: usize,
    pub column: Option<usize>,
}

/// For each of `rows`: whether it meets the filter, as it does unless that is false.
pub fn meets(
    table: &StagedTable,
    rows: &Staged,
    side: Side,
    filter: &Setting,
) -> Result<Vec<bool>> {
    let answers = table.evaluate(rows, side, filter)?.into_iter();
    Ok(answers
        .map(|answer| answer != Evaluated::Value(Value::Boolean(false)))
        .collect())
}

impl<'a> Oracle<'a> {
    pub fn new(table: &'a StagedTable, cases: &'a [Sides<Vec<Row>>]) -> Result<Oracle<'a>> {
        let mut starts = vec![Sides::<usize>::default()];
        cases.iter().enumerate().for_each(|(case, rows)| {
            starts.push(Sides::new(|side| starts[case][side] + rows[side].len()))
        });
        let rows = Sides::new(|side| cases.iter().flat_map(|rows| &rows[side]).collect());
        let mut oracle = Oracle {
            table,
            rows,
            starts,
            derived: HashMap::new(),
            excusable: HashMap::new(),
            promised: Sides::default(),
        };
        let columns = || {
            table
                .plan
                .columns
                .iter()
                .enumerate()
                .filter(|(_, column)| column.is_paired())
        };
        for side in Side::BOTH {
            let on_source = |column: &ColumnPlan| {
                side == Side::Source && (column.convert().is_some() || column.dangling_is_null())
            };
            let drops = side == Side::Source
                && table
                    .plan
                    .columns
                    .iter()
                    .any(ColumnPlan::dangling_is_dropped);
            if !drops
                && table.promise(side).is_none()
                && !columns().any(|(_, column)| column.lookups[side].is_some() || on_source(column))
            {
                continue;
            }
            let rows = overlay::stage(table, side, oracle.rows[side].iter().copied().enumerate())?;
            oracle.promised[side] = table
                .promise(side)
                .map(|promise| meets(table, &rows, side, promise))
                .transpose()?;
            if drops {
                let promised =
                    oracle.promised[side].get_or_insert_with(|| vec![true; rows.rows as usize]);
                promised
                    .iter_mut()
                    .zip(table.droppable(&rows)?)
                    .for_each(|(promised, droppable)| *promised &= !droppable);
            }
            for (index, column) in columns() {
                let derived = match table.convert(index).filter(|_| side == Side::Source) {
                    Some(convert) => Some(table.evaluate(&rows, side, convert)?),
                    None => column.lookups[side]
                        .is_some()
                        .then(|| table.looked_up(&rows, side, index))
                        .transpose()?,
                };
                oracle
                    .derived
                    .extend(derived.map(|values| ((side, index), values)));
                if side == Side::Source && column.dangling_is_null() {
                    oracle
                        .excusable
                        .insert(index, table.excusable(&rows, index)?);
                }
            }
        }
        Ok(oracle)
    }

    pub fn is_promised(&self, case: usize, side: Side, row: usize) -> bool {
        self.promised[side]
            .as_ref()
            .is_none_or(|promised| promised[self.starts[case][side] + row])
    }

    /// The findings that a case's rows call for. Columns outside `suspects` are known to agree.
    pub fn findings(&self, case: usize, suspects: &[usize]) -> Vec<Expected> {
        self.findings_with(case, suspects, None)
    }

    /// As [`Oracle::findings`], where the column `wrong` is known to differ.
    pub fn findings_with(
        &self,
        case: usize,
        suspects: &[usize],
        wrong: Option<usize>,
    ) -> Vec<Expected> {
        let (plan, first) = (&self.table.plan, self.starts[case]);
        let suspects = suspects
            .iter()
            .copied()
            .filter(|&index| plan.columns[index].is_paired() && plan.columns[index].is_promised());
        let suspects: Vec<usize> = std::collections::BTreeSet::from_iter(suspects.chain(wrong))
            .into_iter()
            .collect();
        let pairing: Vec<usize> = suspects
            .iter()
            .copied()
            .filter(|index| plan.key.is_empty() || plan.key.contains(index))
            .collect();
        let agrees = |source: usize, target: usize, index: usize| {
            Some(index) != wrong && self.agrees(Sides { source, target }, index)
        };
        let mut expected = Vec::new();
        for group in self.groups(case, &pairing, &agrees) {
            let finding = |kind, side: Side, row: usize, column| Expected {
                kind,
                side,
                row: row - first[side],
                column,
            };
            if !Side::BOTH.into_iter().any(|side| {
                group[side]
                    .iter()
                    .any(|row| self.is_promised(case, side, row - first[side]))
            }) {
                if plan.others() == Some(Others::Absent) {
                    expected.extend(
                        group
                            .target
                            .iter()
                            .map(|row| finding(FindingKind::Extra, Side::Target, *row, None)),
                    );
                }
                continue;
            } else if let (&[source], &[target]) = (&group.source[..], &group.target[..]) {
                let differing = suspects
                    .iter()
                    .filter(|index| !agrees(source, target, **index));
                expected.extend(
                    differing.map(|index| {
                        finding(FindingKind::Value, Side::Source, source, Some(*index))
                    }),
                );
                continue;
            }
            let mut left = group.clone();
            left.source.retain(|&source| {
                let partner = left.target.iter().position(|&target| {
                    suspects.iter().all(|index| agrees(source, target, *index))
                });
                partner.map(|place| left.target.remove(place)).is_none()
            });
            let repeats = !plan.key.is_empty() && group.iter().any(|rows| rows.len() > 1);
            let unpaired = [
                (Side::Source, FindingKind::Missing),
                (Side::Target, FindingKind::Extra),
            ]
            .into_iter()
            .flat_map(|(side, kind)| {
                left[side].iter().map(move |row| {
                    finding(
                        if repeats {
                            FindingKind::Duplicate
                        } else {
                            kind
                        },
                        side,
                        *row,
                        None,
                    )
                })
            });
            expected.extend(unpaired.take(if repeats { 1 } else { usize::MAX }));
        }
        expected
    }

    /// The case's rows, gathered by their values in the `pairing` columns.
    fn groups(
        &self,
        case: usize,
        pairing: &[usize],
        agrees: &dyn Fn(usize, usize, usize) -> bool,
    ) -> Vec<Sides<Vec<usize>>> {
        let mut groups: Vec<Sides<Vec<usize>>> = Vec::new();
        for (side, row) in Side::BOTH.into_iter().flat_map(|side| {
            (self.starts[case][side]..self.starts[case + 1][side]).map(move |row| (side, row))
        }) {
            let belongs = |group: &&mut Sides<Vec<usize>>| match (
                side,
                group.source.first(),
                group[side].first(),
            ) {
                (Side::Target, Some(source), _) => {
                    pairing.iter().all(|index| agrees(*source, row, *index))
                }
                (_, _, Some(other)) => pairing
                    .iter()
                    .all(|index| self.repeats(side, [*other, row], *index)),
                _ => false,
            };
            match groups.iter_mut().find(belongs) {
                Some(group) => group[side].push(row),
                None => groups.push(Sides::new(|each| {
                    (each == side).then_some(row).into_iter().collect()
                })),
            }
        }
        groups
    }

    fn stored(&self, side: Side, row: usize, index: usize) -> Option<Cow<'a, Value>> {
        let field = self.table.plan.columns[index].fields[side].as_ref()?;
        Some(
            field
                .layout
                .interpret(self.rows[side][row].cell(field.index)),
        )
    }

    /// `None` for a value that equals nothing.
    fn value(&self, side: Side, row: usize, index: usize) -> Option<Cow<'_, Value>> {
        match self.derived.get(&(side, index)).map(|values| &values[row]) {
            Some(Evaluated::Value(value)) => Some(Cow::Borrowed(value)),
            Some(Evaluated::Nothing) => None,
            None => self.stored(side, row, index),
        }
    }

    fn agrees(&self, rows: Sides<usize>, index: usize) -> bool {
        let dangles = self
            .excusable
            .get(&index)
            .is_some_and(|excusable| excusable[rows.source]);
        let values = Sides::new(|side| self.value(side, rows[side], index)).both();
        dangles
            && self
                .stored(Side::Target, rows.target, index)
                .is_some_and(|target| target.is_null())
            || values.is_some_and(|values| {
                self.table
                    .agreed_rule(index)
                    .same(&values.source, &values.target)
            })
    }

    /// Whether two rows of one side hold the same value.
    fn repeats(&self, side: Side, rows: [usize; 2], index: usize) -> bool {
        let mut rule = self.table.agreed_rule(index).into_owned();
        (
            rule.sides[side.other()],
            rule.leeway.null_is,
            rule.leeway.map,
        ) = (rule.sides[side].clone(), None, Vec::new());
        matches!(rows.map(|row| self.value(side, row, index)), [Some(one), Some(other)] if rule.same(&one, &other))
    }
}
