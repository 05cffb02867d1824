//! Lookups and references: finding each value's row in another table.

use super::matcher::Matcher;
use super::mode::Purpose;
use super::operand::Operand;
use super::reading::{Request, SideRows};
use super::settings::{Setting, compile_filter};
use crate::base::{Error, RedactableText, Result, Sides};
use crate::engine::{Engine, Relation, ScopeColumn, Staged};
use crate::pair::FirstFailure;
use crate::plan::{Field, LookupPlan};
use crate::sql::{Alias, Condition, Expr, Join, Name, Table};
use crate::stage::names::{self, ROW_NO};
use crate::value::{Rule, SideRule, Use};

/// The positions of `match` and `take` among a lookup's fields.
const MATCH: usize = 0;
const TAKE: usize = 1;

/// In the result of [`StagedLookup::resolve`]: whether the value found no row.
pub const LOST: Name = Name::new("lost");
/// In the same: the two parts of what `take` gives.
pub const TAKEN_NATIVE: Name = Name::new("v");
pub const TAKEN_STORED: Name = Name::new("r");

#[derive(Clone)]
pub struct StagedLookup {
    pub plan: LookupPlan,
    pub rows: SideRows,
    /// The rows that count.
    usable: Table,
}

fn side_rule(field: &Field) -> SideRule {
    SideRule {
        zone: field.layout.zone,
        text: field.text,
    }
}

fn compile_where(engine: &Engine, plan: &LookupPlan) -> Result<Option<Setting>> {
    let Some(filter) = &plan.filter else {
        return Ok(None);
    };
    let scope: Vec<_> = plan
        .fields
        .iter()
        .map(|field| ScopeColumn {
            name: &field.column.name,
            layout: Some(&field.layout),
        })
        .collect();
    compile_filter(
        engine,
        filter,
        &format!("the lookup in {}", plan.from),
        &scope,
    )
}

/// The rows that a value may find.
fn usable_rows(
    engine: &Engine,
    plan: &LookupPlan,
    rows: &Staged,
    filter: Option<&Setting>,
) -> Result<Table> {
    // A row with nothing to match, or nothing to take, could only make a wrong reference look like
    // NULL.
    let mut is_usable = !Operand::column(rows, MATCH).is_null();
    if plan.has_take {
        is_usable = is_usable.and(!Operand::column(rows, TAKE).is_null());
    }
    let Some(filter) = filter else {
        return Ok(rows.table.filtered(is_usable));
    };
    let mut with_arguments = rows.table.select().star();
    let mut meets_filter = filter.expression.sql.as_condition();
    for &index in &filter.expression.columns {
        let operand = Operand::column(rows, index);
        // A row that the filter cannot see is not set aside by it.
        meets_filter = meets_filter.or(operand.is_unrepresentable());
        with_arguments = with_arguments.named(
            names::argument(index),
            engine.view(&operand.layout, operand.native),
        );
    }
    let usable = with_arguments.table().filtered(is_usable.and(meets_filter));
    engine.count(&usable).map_err(|error| filter.blame(error))?;
    Ok(usable)
}

impl StagedLookup {
    pub fn load(engine: &Engine, plan: &LookupPlan, purpose: Purpose) -> Result<StagedLookup> {
        let filter = compile_where(engine, plan)?;
        let request = Request {
            input: &plan.input,
            fields: plan.fields.iter().collect(),
            is_seen_by_sql: vec![true; plan.fields.len()],
            matters: vec![true; plan.fields.len()],
            purpose,
        };
        let rows = request.stage_all(engine, &FirstFailure::default())?;
        let usable = usable_rows(engine, plan, &rows.judged, filter.as_ref())?;
        let lookup = StagedLookup {
            plan: plan.clone(),
            rows,
            usable,
        };
        if let Some(take) = plan.take() {
            lookup.check_take_is_unique(engine, take)?;
        }
        Ok(lookup)
    }

    pub fn take(&self) -> Operand {
        Operand::column(&self.rows.judged, TAKE)
    }

    /// The staged rows, those of them that count, and the position of `match` among their columns.
    pub fn candidates(&self) -> (&Staged, &Table, usize) {
        (&self.rows.judged, &self.usable, MATCH)
    }

    fn check_take_is_unique(&self, engine: &Engine, take: &Field) -> Result<()> {
        let operand = self.take();
        let rule = Rule {
            sides: Sides::new(|_| side_rule(take)),
            ..Rule::default()
        };
        let mut matcher = Matcher::new(engine);
        let cells = matcher.cells(Sides::new(|_| &operand), &rule, Use::Key);
        let form = cells.map_err(|error| self.plan.from.blame(error))?.form;
        let no_rows = self.usable.select().limit(0).table();
        let matched = matcher.finish(Sides {
            source: &no_rows,
            target: &self.usable,
        })?;
        self.check_unique(engine, &matched.sides.target, form, TAKE)
    }

    /// Fails if two of `rows` share the `form` of the field `index`.
    fn check_unique(&self, engine: &Engine, rows: &Table, form: Name, index: usize) -> Result<()> {
        let first_row = ROW_NO.expr().apply("min");
        let repeats = rows
            .select()
            .column(first_row.clone())
            .column(Expr::count_rows());
        let repeats = repeats
            .group_by([form])
            .having_repeats()
            .order_by([first_row])
            .limit(1);
        let Some([row, times]) = engine.numbers(repeats)?.pop() else {
            return Ok(());
        };
        let cells = self.rows.judged.fetch(engine, &[row].into(), &[index])?;
        let value: String = cells.values().flatten().map(ToString::to_string).collect();
        let key = if index == MATCH { "match" } else { "take" };
        let label = &self.plan.input.table.label;
        let name = &self.plan.fields[index].column.name;
        let cause = RedactableText::from(format!(
            "the lookup's `{key}` repeats in {label}: {name} is "
        ))
        .any_data(value)
        .words(format!(" in {times} rows"));
        let help = "that could hide a wrong reference: use a unique column, or narrow the lookup \
                    with `where`";
        Err(self.plan.from.blame(Error::new(cause).help(help)))
    }

    /// For each of `rows` whose `field` is not NULL: its number, [`LOST`], and what is taken.
    pub fn resolve(&self, engine: &Engine, rows: &Staged, field: &Field) -> Result<Relation> {
        let operands = Sides {
            source: Operand::column(rows, field.index),
            target: Operand::column(&self.rows.judged, MATCH),
        };
        let rule = Rule {
            sides: Sides {
                source: field,
                target: &self.plan.fields[MATCH],
            }
            .map(side_rule),
            ..Rule::default()
        };
        let mut matcher = Matcher::new(engine);
        let cells = matcher.cells(operands.each_ref(), &rule, Use::Key);
        let form = cells.map_err(|error| self.plan.from.blame(error))?.form;
        let sides = Sides {
            source: &rows.table,
            target: &self.usable,
        };
        if !self.plan.has_take {
            let matched = matcher.finish(sides)?;
            let is_found: Condition = matched
                .sides
                .target
                .select()
                .column(form)
                .query()
                .contains(form);
            let resolved = matched
                .sides
                .source
                .select()
                .column(ROW_NO)
                .named(LOST, !is_found);
            return engine.materialize(resolved.filter(form.expr().is_not_null()));
        }
        let take = self.take();
        let stored = matcher.select(Sides {
            source: Expr::null(),
            target: take.stored_or_null(),
        });
        let native = matcher.select(Sides {
            source: Expr::null(),
            target: take.native,
        });
        let matched = matcher.finish(sides)?;
        self.check_unique(engine, &matched.sides.target, form, MATCH)?;
        let (value, found) = (Alias::SOURCE, Alias::TARGET);
        let joined = matched.sides.source.called(value).join(
            Join::Left,
            matched.sides.target.called(found),
            form.of(value).equals(form.of(found)),
        );
        engine.materialize(
            joined
                .select()
                .column(ROW_NO.of(value))
                .named(LOST, ROW_NO.of(found).is_null())
                .named(TAKEN_NATIVE, native.of(found))
                .named(TAKEN_STORED, stored.of(found))
                .filter(form.of(value).is_not_null()),
        )
    }
}
