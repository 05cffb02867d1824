//! `agree.follows`: finding whether each row's parent is promised.

use super::lookup::side_rule;
use super::matcher::{Matcher, same_in};
use super::mode::Purpose;
use super::operand::Operand;
use super::side_view::SideView;
use super::table::StagedTable;
use crate::base::{Result, Side, Sides};
use crate::engine::{Engine, Relation, Staged};
use crate::plan::{Field, Follows, TablePlan};
use crate::sql::{Alias, Condition, Expr, Join, Name};
use crate::stage::names::ROW_NO;
use crate::value::{Rule, Use, Value};

/// Whether the row of a parent is promised.
pub const PARENT_IS_PROMISED: Name = Name::new("parent_is_promised");

/// The rows of the table that another follows.
pub struct Parents {
    pub table: StagedTable,
    /// The child's columns that hold the key of `table`.
    pub columns: Vec<usize>,
    /// Each side's staged rows, with [`PARENT_IS_PROMISED`].
    flagged: Sides<Relation>,
}

/// The fields of `columns` on `side`, if that side has them all.
fn stored_fields<'a>(plan: &'a TablePlan, columns: &[usize], side: Side) -> Option<Vec<&'a Field>> {
    let mut fields = Vec::new();
    for column in columns.iter().map(|&index| &plan.columns[index]) {
        fields.push(
            column.fields[side]
                .as_ref()
                .filter(|_| column.is_stored_on(side))?,
        );
    }
    Some(fields)
}

impl Parents {
    pub fn load(engine: &Engine, follows: &Follows) -> Result<Parents> {
        let table = StagedTable::load(engine, &follows.parent, Purpose::Query)?;
        let flagged = Sides::try_new(|side| {
            let view = SideView::new(&table, &table.rows[side].judged, side)?;
            let flagged = view.from.select().star();
            engine.materialize(flagged.named(PARENT_IS_PROMISED, view.is_promised()?))
        })?;
        Ok(Parents {
            table,
            columns: follows.columns.clone(),
            flagged,
        })
    }

    /// For each of the child's `rows` that has a parent on its own side: its number, and
    /// [`PARENT_IS_PROMISED`]. That is true if any row with the parent's key is promised.
    ///
    /// Returns `None` if that side lacks a column by which they would be found.
    pub fn resolve(
        &self,
        child: &TablePlan,
        rows: &Staged,
        side: Side,
    ) -> Result<Option<Relation>> {
        let (engine, plan) = (&self.table.engine, &self.table.plan);
        let (Some(referring), Some(referred)) = (
            stored_fields(child, &self.columns, side),
            stored_fields(plan, &plan.key, side),
        ) else {
            return Ok(None);
        };
        let mut matcher = Matcher::new(engine);
        let mut forms = Vec::new();
        let mut has_reference = Condition::Always;
        for (source, target) in referring.into_iter().zip(referred) {
            let operands = Sides {
                source: Operand::column(rows, source.index),
                target: Operand::column(&self.table.rows[side].judged, target.index),
            };
            let rule = Rule {
                sides: Sides { source, target }.map(side_rule),
                ..Rule::default()
            };
            forms.push(matcher.cells(operands.each_ref(), &rule, Use::Key)?.form);
            has_reference = has_reference.and(!operands.source.is_null());
        }
        let is_promised = matcher.select(Sides {
            source: Condition::Never,
            target: PARENT_IS_PROMISED.is_set(),
        });
        let matched = matcher.finish(Sides {
            source: &rows.table.filtered(has_reference),
            target: &self.flagged[side].table,
        })?;
        let parents = matched
            .sides
            .target
            .select()
            .columns(forms.iter().copied())
            .named(PARENT_IS_PROMISED, is_promised.expr().apply("bool_or"))
            .group_by(forms.iter().copied());
        let (row, parent) = (Alias::SOURCE, Alias::TARGET);
        let joined = matched.sides.source.called(row).join(
            Join::Inner,
            parents.table().called(parent),
            same_in(&forms, row, parent),
        );
        let columns: [Expr; 2] = [ROW_NO.of(row), PARENT_IS_PROMISED.of(parent)];
        engine
            .materialize(joined.select().columns(columns))
            .map(Some)
    }

    /// The key of some parent that the source has and does not promise.
    pub fn unpromised_key(&self) -> Result<Option<Vec<Value>>> {
        let (engine, plan) = (&self.table.engine, &self.table.plan);
        let Some(fields) = stored_fields(plan, &plan.key, Side::Source) else {
            return Ok(None);
        };
        let unpromised = self.flagged.source.table.select().column(ROW_NO);
        let first = unpromised
            .filter(!PARENT_IS_PROMISED.is_set())
            .order_by([ROW_NO])
            .limit(1);
        let numbers = engine.numbers::<1>(first)?.concat();
        let rows = self.table.rows.source.fetch(engine, numbers)?;
        Ok(rows.into_values().next().map(|row| {
            let cells = fields
                .iter()
                .map(|field| field.layout.interpret(&row[field.index]));
            cells.map(|cell| cell.into_owned()).collect()
        }))
    }
}
