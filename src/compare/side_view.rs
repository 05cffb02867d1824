//! One side's rows as users' SQL sees them: with lookups resolved, and with each column that it
//! names in its own SQL type.

use super::lookup::{LOST, SHARED, TAKEN_NATIVE, TAKEN_STORED};
use super::operand::Operand;
use super::parents::PARENT_IS_PROMISED;
use super::settings::Setting;
use super::table::StagedTable;
use crate::base::{Error, RedactableText, Result, Side};
use crate::config::Others;
use crate::engine::{Guarded, Relation, Staged};
use crate::rows::RowNumber;
use crate::sql::{Alias, Condition, Expr, Join, Name, Table};
use crate::stage::names::{self, ROW_NO};
use crate::value::Kind;

pub struct SideView<'a> {
    table: &'a StagedTable,
    pub rows: &'a Staged,
    side: Side,
    pub from: Table,
    /// True where nothing that the table `follows` leaves the row out.
    pub has_promised_parent: Condition,
    resolved: Vec<Relation>,
}

/// A setting's result for each row, and where it has no say.
pub struct AppliedSetting {
    pub value: Expr,
    /// Where it cannot see a cell that it names, or where it fails.
    pub skipped_when: Condition,
    /// Where it fails on cells that it can see, in a row that is in scope.
    pub fails_when: Condition,
}

impl AppliedSetting {
    /// A row meets a filter unless that is false for it. So a row does for which the filter is NULL,
    /// or which it cannot see.
    pub fn is_not_false(&self) -> Condition {
        let is_not_false = self.value.as_condition().or_if_null(Condition::Always);
        is_not_false.or(self.skipped_when.clone())
    }
}

/// For the plan's column `index`: whether its lookup finds no row.
fn lost(index: usize) -> Name {
    Name::numbered("lost", index)
}

/// Whether its `references` finds no row.
fn dangles(index: usize) -> Name {
    Name::numbered("dangles", index)
}

/// Whether the row that its lookup finds shares its `take`.
fn shared(index: usize) -> Name {
    Name::numbered("shared", index)
}

/// Whether the row's parent is promised. It is NULL if the row has none.
const FOLLOWS: Name = Name::new("follows");

/// The two parts of what its lookup takes.
fn taken_native(index: usize) -> Name {
    Name::numbered("lv", index)
}

fn taken_stored(index: usize) -> Name {
    Name::numbered("lr", index)
}

impl<'a> SideView<'a> {
    pub fn new(table: &'a StagedTable, rows: &'a Staged, side: Side) -> Result<SideView<'a>> {
        let mut view = SideView {
            table,
            rows,
            side,
            from: rows.table.clone(),
            has_promised_parent: Condition::Always,
            resolved: Vec::new(),
        };
        for (index, column) in table.plan.columns.iter().enumerate() {
            let Some(field) = &column.fields[side] else {
                continue;
            };
            if let Some(lookup) = &table.lookups[index][side] {
                let mut taken = vec![
                    (lost(index), LOST),
                    (taken_native(index), TAKEN_NATIVE),
                    (taken_stored(index), TAKEN_STORED),
                ];
                if lookup.may_share() {
                    taken.push((shared(index), SHARED));
                }
                view.join(lookup.resolve(&table.engine, rows, field)?, &taken);
            }
            if let Some(references) = &table.references[index]
                && side == Side::Source
            {
                let resolved = references.resolve(&table.engine, rows, field)?;
                view.join(resolved, &[(dangles(index), LOST)]);
            }
        }
        let parents = view.join_parents()?;
        let mut arguments = Vec::new();
        for index in table.compiled.named_on(side) {
            if let Some(operand) = view.operand(index) {
                arguments.push((
                    names::argument(index),
                    table.engine.view(&operand.layout, operand.native),
                ));
            }
        }
        if !arguments.is_empty() {
            view.from = view.from.select().star().all_named(arguments).table();
        }
        if let (Some(followed), Some(resolved)) = (&table.parents, &parents)
            && side == Side::Target
            && !rows.has_cases
        {
            let promised = || Ok(view.from.filtered(view.is_promised()?));
            followed.check_unambiguous(table, rows, resolved, promised)?;
        }
        Ok(view)
    }

    /// Sets [`SideView::has_promised_parent`], if the table follows another. Returns what was joined.
    fn join_parents(&mut self) -> Result<Option<Table>> {
        let (plan, side) = (&self.table.plan, self.side);
        let Some(parents) = &self.table.parents else {
            return Ok(None);
        };
        // A row with no parent is in scope, as one is whose `where` is NULL. But where the target
        // lacks the other parents, a row of theirs has none. Outside the promise it is `extra`,
        // unless the source's row brings it in.
        let is_left_out = side == Side::Target && plan.others() == Some(Others::Absent);
        let of_orphan = if is_left_out {
            Condition::Never
        } else {
            Condition::Always
        };
        let resolved = parents.resolve(plan, self.rows, side)?;
        let joined = resolved.as_ref().map(|resolved| resolved.table.clone());
        self.has_promised_parent = match resolved {
            Some(resolved) => {
                self.join(resolved, &[(FOLLOWS, PARENT_IS_PROMISED)]);
                FOLLOWS.is_set().or_if_null(of_orphan)
            }
            None => of_orphan,
        };
        Ok(joined)
    }

    /// Adds the `columns` of `resolved`, each under a new name. They are NULL where it has no row.
    fn join(&mut self, resolved: Relation, columns: &[(Name, Name)]) {
        let (own, found) = (Alias("b"), Alias("l"));
        let on = ROW_NO.of(own).equals(ROW_NO.of(found));
        self.from = self
            .from
            .called(own)
            .join(Join::Left, resolved.table.called(found), on)
            .select()
            .star_of(own)
            .all_named(columns.iter().map(|(new, old)| (*new, old.of(found))))
            .table();
        self.resolved.push(resolved);
    }

    /// The cells of the plan's column `index`, after any lookup. `None` if this side lacks it.
    pub fn operand(&self, index: usize) -> Option<Operand> {
        let stored = self.stored_operand(index)?;
        let Some(lookup) = &self.table.lookups[index][self.side] else {
            return Some(stored);
        };
        let mut taken = Operand {
            native: taken_native(index).expr(),
            stored: Some(taken_stored(index).expr()),
            ..lookup.take()
        };
        taken.stats.kinds.add(Kind::Null);
        Some(taken)
    }

    /// The same, before any lookup.
    pub fn stored_operand(&self, index: usize) -> Option<Operand> {
        let field = self.table.plan.columns[index].fields[self.side].as_ref()?;
        Some(Operand::column(self.rows, field.index))
    }

    /// True where the column's lookup finds no row.
    pub fn is_lost(&self, index: usize) -> Condition {
        match self.table.lookups[index][self.side] {
            Some(_) => lost(index).is_set().or_if_null(Condition::Never),
            None => Condition::Never,
        }
    }

    /// True where the row that the column's lookup finds has the `take` of another.
    pub fn shares_take(&self, index: usize) -> Condition {
        match &self.table.lookups[index][self.side] {
            Some(lookup) if lookup.may_share() => {
                shared(index).is_set().or_if_null(Condition::Never)
            }
            _ => Condition::Never,
        }
    }

    /// True where the agreement promises the row, by its `where` and by what it follows.
    pub fn is_promised(&self) -> Result<Condition> {
        let mut is_promised = self.has_promised_parent.clone();
        if let Some(promise) = self.table.promise(self.side) {
            is_promised = is_promised.and(self.apply(promise, Condition::Always)?.is_not_false());
        }
        Ok(is_promised)
    }

    /// True where the source's reference finds nothing.
    pub fn dangles(&self, index: usize) -> Condition {
        match (self.side, &self.table.references[index]) {
            (Side::Target, _) => Condition::Never,
            (Side::Source, Some(_)) => dangles(index).is_set().or_if_null(Condition::Never),
            (Side::Source, None) => self.is_lost(index),
        }
    }

    /// True where SQL cannot see the column's cell.
    pub fn is_unseen(&self, index: usize) -> Condition {
        let is_unrepresentable = self
            .operand(index)
            .map(|operand| operand.is_unrepresentable());
        is_unrepresentable
            .unwrap_or_default()
            .or(self.is_lost(index))
    }

    pub fn guarded(&self, setting: &Setting) -> Result<Guarded> {
        let guarded = self
            .table
            .engine
            .guarded(&setting.expression, self.rows, &self.from);
        guarded.map_err(|error| setting.blame(error))
    }

    /// # Errors
    /// If the setting fails on a real row for which `in_scope` is true. Cases on which it fails are
    /// left for the caller to find, by [`AppliedSetting::fails_when`].
    pub fn apply(&self, setting: &Setting, in_scope: Condition) -> Result<AppliedSetting> {
        let named = setting.expression.columns.iter();
        let is_unseen = Condition::any(named.map(|&index| self.is_unseen(index)));
        let guarded = self.guarded(setting)?;
        let fails_when = guarded.fails.clone().and(!is_unseen.clone()).and(in_scope);
        if !self.rows.has_cases {
            if self.first_row_where(setting, &guarded.fails)?.is_none() {
                // With no guard it is quicker.
                return Ok(AppliedSetting {
                    value: setting.expression.sql.clone(),
                    skipped_when: is_unseen,
                    fails_when: Condition::Never,
                });
            }
            if let Some(row) = self.first_row_where(setting, &fails_when)? {
                return Err(self.failure(setting, row));
            }
        }
        Ok(AppliedSetting {
            value: guarded.value,
            skipped_when: is_unseen.or(guarded.fails),
            fails_when,
        })
    }

    fn first_row_where(
        &self,
        setting: &Setting,
        condition: &Condition,
    ) -> Result<Option<RowNumber>> {
        if condition.is_never() {
            return Ok(None);
        }
        let query = self
            .from
            .select()
            .column(ROW_NO)
            .filter(condition.clone())
            .order_by([ROW_NO])
            .limit(1);
        let rows = self
            .table
            .engine
            .numbers(query)
            .map_err(|error| setting.blame(error))?;
        Ok(rows.first().map(|[row]| *row))
    }

    /// Why `setting` fails on the row numbered `row`.
    pub fn failure(&self, setting: &Setting, row: RowNumber) -> Error {
        let StagedTable { engine, plan, .. } = self.table;
        let key: Vec<_> = plan.key.iter().map(|&index| &plan.columns[index]).collect();
        let fields = key
            .iter()
            .filter_map(|column| column.fields[self.side].as_ref());
        let columns: Vec<usize> = fields.map(|field| field.index).collect();
        // The failure is reported even if its row cannot be named.
        let cells = self
            .rows
            .fetch(engine, &[row].into(), &columns)
            .unwrap_or_default();

        let mut cause = RedactableText::from(format!("it fails on a row of the {}", self.side));
        for (position, (column, cell)) in key.iter().zip(cells.values().flatten()).enumerate() {
            let lead = if position == 0 { " with" } else { "," };
            cause = cause
                .words(format!("{lead} {} = ", column.name))
                .data(&column.name, cell.to_string());
        }
        let only_row = self
            .from
            .select()
            .filter(ROW_NO.expr().equals(Expr::integer(row)))
            .limit(1)
            .table();
        if let Err(error) = engine.rows(only_row.select().column(setting.expression.sql.clone())) {
            cause = cause.words(": ").then(error.cause);
        }
        setting.blame(Error::new(cause).help("make it take every value, for example with CASE"))
    }
}
