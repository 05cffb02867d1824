//! `agree.follows`: finding whether each row's parent is promised.

use std::collections::BTreeMap;

use super::lookup::side_rule;
use super::matcher::{Matcher, same_in};
use super::mode::Purpose;
use super::operand::Operand;
use super::side_view::SideView;
use super::table::StagedTable;
use crate::base::{Error, Result, Side, Sides, names};
use crate::engine::{Engine, Relation, Staged};
use crate::plan::{Field, Follows, TablePlan};
use crate::sql::{Alias, Condition, Expr, Join, Name, Table};
use crate::stage::names::ROW_NO;
use crate::value::{Rule, Use, Value};

/// Whether the row of a parent is promised.
pub const PARENT_IS_PROMISED: Name = Name::new("parent_is_promised");

/// Whether every row with the parent's key is promised.
const ALL_ARE_PROMISED: Name = Name::new("all_are_promised");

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

/// The target's columns that the agreement's `where` names, by their folded names.
fn picking_columns(table: &StagedTable) -> BTreeMap<String, usize> {
    let promise = table.promise(Side::Target);
    let named = promise.iter().flat_map(|sql| &sql.expression.columns);
    named
        .map(|&index| (names::folded(&table.plan.columns[index].name), index))
        .collect()
}

/// Those of `rows` whose number is among `others`, or with [`Join::Anti`] is not.
fn by_row_number(rows: &Table, join: Join, others: &Table) -> Table {
    let (own, other) = (Alias::SOURCE, Alias::TARGET);
    let on = ROW_NO.of(own).equals(ROW_NO.of(other));
    let joined = rows.called(own).join(join, others.called(other), on);
    joined.select().column(ROW_NO.of(own)).table()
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
        self.resolve_by(child, &self.columns, &self.table.plan.key, rows, side)
    }

    /// As [`Parents::resolve`], where a row's parents have in `referred` what it has in `referring`.
    fn resolve_by(
        &self,
        child: &TablePlan,
        referring: &[usize],
        referred: &[usize],
        rows: &Staged,
        side: Side,
    ) -> Result<Option<Relation>> {
        let (engine, plan) = (&self.table.engine, &self.table.plan);
        let (Some(referring), Some(referred)) = (
            stored_fields(child, referring, side),
            stored_fields(plan, referred, side),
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
            .named(ALL_ARE_PROMISED, is_promised.expr().apply("bool_and"))
            .group_by(forms.iter().copied());
        let (row, parent) = (Alias::SOURCE, Alias::TARGET);
        let joined = matched.sides.source.called(row).join(
            Join::Inner,
            parents.table().called(parent),
            same_in(&forms, row, parent),
        );
        let columns: [Expr; 3] = [
            ROW_NO.of(row),
            PARENT_IS_PROMISED.of(parent),
            ALL_ARE_PROMISED.of(parent),
        ];
        engine
            .materialize(joined.select().columns(columns))
            .map(Some)
    }

    /// Fails if a promised row of the target refers to a key that both a promised parent and another
    /// has. It could then be another source's row, and stand in for one that was lost.
    ///
    /// Such a row is cleared if the columns that both tables' `where` name lead it to promised parents
    /// alone, as `region` does for one shop among several. `resolved` is from [`Parents::resolve`],
    /// and `promised` gives those of `rows` that the child's agreement promises.
    pub fn check_unambiguous(
        &self,
        child: &StagedTable,
        rows: &Staged,
        resolved: &Table,
        promised: impl FnOnce() -> Result<Table>,
    ) -> Result<()> {
        let is_ambiguous = PARENT_IS_PROMISED.is_set().and(!ALL_ARE_PROMISED.is_set());
        let ambiguous = resolved.filtered(is_ambiguous);
        if self.is_empty(&ambiguous)? {
            return Ok(());
        }
        let narrower = self.resolve_by_picking_columns(child, rows)?;
        let mut doubtful = by_row_number(&ambiguous, Join::Semi, &promised()?);
        if let Some(narrower) = &narrower {
            let cleared = narrower.table.filtered(ALL_ARE_PROMISED.is_set());
            doubtful = by_row_number(&doubtful, Join::Anti, &cleared);
        }
        if self.is_empty(&doubtful)? {
            return Ok(());
        }
        let parent = &self.table.plan.name;
        Err(Error::new(format!(
            "in the target, rows of {parent} that are promised and rows that are not have the same \
             key, so `follows` cannot tell whose children are whose"
        ))
        .help(format!(
            "give this table a `where` too, which picks by the same columns and values as that of \
             {parent}"
        )))
    }

    /// As [`Parents::resolve`] in the target, where a row's parents also share with it the columns that
    /// the parent's `where` names. `None` unless the child's `where` names them all.
    fn resolve_by_picking_columns(
        &self,
        child: &StagedTable,
        rows: &Staged,
    ) -> Result<Option<Relation>> {
        let (mut referring, mut referred) = (self.columns.clone(), self.table.plan.key.clone());
        let of_child = picking_columns(child);
        for (name, column) in picking_columns(&self.table) {
            let Some(&own) = of_child.get(&name) else {
                return Ok(None);
            };
            referring.push(own);
            referred.push(column);
        }
        self.resolve_by(&child.plan, &referring, &referred, rows, Side::Target)
    }

    fn is_empty(&self, rows: &Table) -> Result<bool> {
        let first = rows.select().column(ROW_NO).limit(1);
        Ok(self.table.engine.numbers::<1>(first)?.is_empty())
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
