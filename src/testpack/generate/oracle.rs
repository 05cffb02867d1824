//! What the agreement says of some rows, in plain Rust.
//!
//! An agreement's own `where` and `convert`, and lookups, run in queries of their own. No setting is asked.

use std::borrow::Cow;
use std::collections::HashMap;

use chrono_tz::Tz;

use crate::base::{Result, Side, Sides};
use crate::compare::{Evaluated, Setting, StagedTable};
use crate::engine::Staged;
use crate::testpack::overlay::{self, Row};
use crate::value::{Rule, SideRule, TextRole, Value};

pub struct Oracle<'a> {
    table: &'a StagedTable,
    cases: &'a [Sides<Vec<Row>>],
    /// By side and column, for the first row of each case: its value after a lookup or `convert`.
    derived: HashMap<(Side, usize), Vec<Evaluated>>,
    excusable: HashMap<usize, Vec<bool>>,
    promised: Sides<Option<Vec<bool>>>,
}

/// Stages the first row of each case, or a row of NULLs, so that a row's number is its case's.
pub fn first_rows(table: &StagedTable, cases: &[Sides<Vec<Row>>], side: Side) -> Result<Staged> {
    let nothing = Row::new(vec![Value::Null; table.rows[side].columns.len()]);
    overlay::stage(table, side, cases.iter().map(|rows| rows[side].first().unwrap_or(&nothing)).enumerate())
}

/// For each of `rows`: whether it meets the filter. A row that the filter cannot judge meets it.
pub fn meets(table: &StagedTable, rows: &Staged, side: Side, filter: &Setting) -> Result<Vec<bool>> {
    Ok(table
        .evaluate(rows, side, filter)?
        .into_iter()
        .map(|answer| matches!(answer, Evaluated::Nothing | Evaluated::Value(Value::Boolean(true))))
        .collect())
}

impl<'a> Oracle<'a> {
    pub fn new(table: &'a StagedTable, cases: &'a [Sides<Vec<Row>>]) -> Result<Oracle<'a>> {
        let mut oracle =
            Oracle { table, cases, derived: HashMap::new(), excusable: HashMap::new(), promised: Sides::default() };
        let columns = || table.plan.columns.iter().enumerate().filter(|(_, column)| column.is_paired());
        for side in Side::BOTH {
            let on_source = |column: &crate::plan::ColumnPlan| {
                side == Side::Source && (column.convert().is_some() || column.dangling_is_null())
            };
            if table.promise(side).is_none()
                && !columns().any(|(_, column)| column.lookups[side].is_some() || on_source(column))
            {
                continue;
            }
            let rows = first_rows(table, cases, side)?;
            oracle.promised[side] =
                table.promise(side).map(|promise| meets(table, &rows, side, promise)).transpose()?;
            for (index, column) in columns() {
                let derived = match table.convert(index).filter(|_| side == Side::Source) {
                    Some(convert) => Some(table.evaluate(&rows, side, convert)?),
                    None => column.lookups[side].is_some().then(|| table.looked_up(&rows, side, index)).transpose()?,
                };
                oracle.derived.extend(derived.map(|values| ((side, index), values)));
                if side == Side::Source && column.dangling_is_null() {
                    oracle.excusable.insert(index, table.excusable(&rows, index)?);
                }
            }
        }
        Ok(oracle)
    }

    /// Whether the case's row on this side is among the promised rows.
    pub fn is_promised(&self, case: usize, side: Side) -> bool {
        !self.cases[case][side].is_empty() && self.promised[side].as_ref().is_none_or(|promised| promised[case])
    }

    /// The promised columns among `suspects` in which the case's two rows break the agreement.
    pub fn differing(&self, case: usize, suspects: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let columns = &self.table.plan.columns;
        suspects
            .into_iter()
            .filter(|&index| columns[index].is_paired() && columns[index].is_promised() && !self.agrees(case, index))
            .collect()
    }

    fn stored(&self, case: usize, side: Side, index: usize) -> Option<Cow<'a, Value>> {
        let field = self.table.plan.columns[index].fields[side].as_ref()?;
        Some(field.layout.interpret(self.cases[case][side].first()?.cell(field.index)))
    }

    fn agrees(&self, case: usize, index: usize) -> bool {
        let value = |side: Side| match self.derived.get(&(side, index)).map(|values| &values[case]) {
            Some(Evaluated::Value(value)) => Some(Cow::Borrowed(value)),
            Some(Evaluated::Nothing) => None,
            None => self.stored(case, side, index),
        };
        let dangles = self.excusable.get(&index).is_some_and(|excusable| excusable[case]);
        dangles && self.stored(case, Side::Target, index).is_some_and(|target| target.is_null())
            || Sides::new(value)
                .both()
                .is_some_and(|values| rule(self.table, index).same(&values.source, &values.target))
    }
}

/// The rule for a column's values once any `convert` has applied.
pub fn rule(table: &StagedTable, index: usize) -> Cow<'_, Rule> {
    let mut rule = Cow::Borrowed(&table.plan.columns[index].rule);
    if table.convert(index).is_some() {
        rule.to_mut().sides.source = SideRule { zone: Tz::UTC, text: TextRole::Column };
        rule.to_mut().documents = false;
    }
    rule
}
