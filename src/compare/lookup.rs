//! Lookups and references: finding each value's row in another table.

use std::sync::Arc;

use super::matcher::{Matched, Matcher, same_in};
use super::mode::Purpose;
use super::operand::Operand;
use super::reading::{Request, SideRows};
use super::settings::{Setting, compile_filter};
use crate::base::{Error, FirstFailure, RedactableText, Result, Sides};
use crate::engine::{Engine, Relation, ScopeColumn, Staged};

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
/// In the same, if [`StagedLookup::may_share`]: whether another row has the same `take`.
pub const SHARED: Name = Name::new("shared");

/// In the rows of a step that another follows: those three columns of the next step's result.
const NEXT_NATIVE: Name = Name::new("next_v");
const NEXT_STORED: Name = Name::new("next_r");
const NEXT_SHARED: Name = Name::new("next_shared");

#[derive(Clone)]
pub struct StagedLookup {
    pub plan: LookupPlan,
    pub rows: SideRows,
    /// The rows that count.
    usable: Table,
    next: Option<Box<StagedLookup>>,
    read_alike: Option<Box<StagedLookup>>,
    /// True in the `usable` rows that only `take_repeats` lets count.
    shares_take: Condition,
    /// Names a value that repeats, if no value finds its rows for that reason.
    pub repeat: Option<RedactableText>,
    /// What `usable` reads.
    _steps: Vec<Arc<Relation>>,
}

pub(super) fn side_rule(field: &Field) -> SideRule {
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
    // NULL. That is accepted with `take_repeats`, as NULL is then one more value that rows share.
    let mut is_usable = !Operand::column(rows, MATCH).is_null();
    if plan.has_take && !plan.repeats.are_agreed {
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
        let others = plan.other_takes.iter().map(|other| &other.field);
        let fields: Vec<&Field> = plan.fields.iter().chain(others).collect();
        let request = Request {
            input: &plan.input,
            is_seen_by_sql: vec![true; fields.len()],
            matters: vec![true; fields.len()],
            fields,
            purpose,
        };
        let rows = request.stage_all(engine, &FirstFailure::default())?;
        let mut lookup = StagedLookup {
            plan: plan.clone(),
            usable: usable_rows(engine, plan, &rows.judged, filter.as_ref())?,
            rows,
            next: None,
            read_alike: match &plan.read_alike {
                Some(alike) => Some(Box::new(StagedLookup::load(engine, alike, purpose)?)),
                None => None,
            },
            shares_take: Condition::Never,
            repeat: None,
            _steps: Vec::new(),
        };
        if let Some(take) = plan.own_take() {
            lookup.settle_repeats(engine, take)?;
            if let Some(next) = &plan.next {
                lookup.continue_in(engine, StagedLookup::load(engine, next, purpose)?, take)?;
            }
        }
        Ok(lookup)
    }

    /// This step, and those that follow it.
    pub fn steps(&self) -> impl Iterator<Item = &StagedLookup> {
        std::iter::successors(Some(self), |step| step.next.as_deref())
    }

    /// What the last step takes, in the rows that count.
    pub fn take(&self) -> Operand {
        match &self.next {
            Some(next) => Operand {
                native: NEXT_NATIVE.expr(),
                stored: Some(NEXT_STORED.expr()),
                ..next.take()
            },
            None => Operand::column(&self.rows.judged, TAKE),
        }
    }

    /// Whether [`SHARED`] can be set for any value.
    pub fn may_share(&self) -> bool {
        !self.shares_take.is_never()
    }

    /// The staged rows, those of them that count, and the position of `match` among their columns.
    pub fn candidates(&self) -> (&Staged, &Table, usize) {
        (&self.rows.judged, &self.usable, MATCH)
    }

    /// Deals with the rows that cannot be told apart, as [`LookupPlan::repeats`] says.
    fn settle_repeats(&mut self, engine: &Engine, take: &Field) -> Result<()> {
        let repeats = self.plan.repeats;
        if repeats.are_findings {
            let (matched, forms) = self.forms_of(engine, &[&self.plan.fields[MATCH]])?;
            self.repeat = self.first_repeat(engine, &matched.sides.target, &forms, MATCH)?;
        }
        let others = self.plan.other_takes.iter().map(|other| &other.field);
        let takes = Vec::from_iter(std::iter::once(take).chain(others));
        let (matched, forms) = self.forms_of(engine, &takes)?;
        let rows = &matched.sides.target;
        let Some(repeat) = self.first_repeat(engine, rows, &forms, TAKE)? else {
            return Ok(());
        };
        if !repeats.are_agreed && !repeats.are_findings {
            return Err(self.repeat_error(repeat, TAKE));
        }
        let repeating = among_repeats(rows, &forms, Join::Semi);
        let repeating = engine.materialize(repeating.select().column(ROW_NO))?;
        let is_repeated = repeating.table.select().query().contains(ROW_NO);
        if repeats.are_agreed {
            let flagged = self.usable.select().star().named(SHARED, is_repeated);
            self.usable = flagged.table();
            self.shares_take = SHARED.is_set();
        } else {
            self.usable = self.usable.filtered(!is_repeated);
            self.repeat.get_or_insert(repeat);
        }
        self._steps.push(Arc::new(repeating));
        Ok(())
    }

    /// Looks up each row's `take` in `next`. A row for which that finds nothing no longer counts.
    fn continue_in(&mut self, engine: &Engine, next: StagedLookup, take: &Field) -> Result<()> {
        let resolved = next.resolve(engine, &self.rows.judged, take)?;
        let (own, found) = (Alias("b"), Alias("l"));
        let joined = self.usable.called(own).join(
            Join::Inner,
            resolved.table.filtered(!LOST.is_set()).called(found),
            ROW_NO.of(own).equals(ROW_NO.of(found)),
        );
        let mut select = joined
            .select()
            .star_of(own)
            .named(NEXT_NATIVE, TAKEN_NATIVE.of(found))
            .named(NEXT_STORED, TAKEN_STORED.of(found));
        if next.may_share() {
            select = select.named(NEXT_SHARED, SHARED.of(found));
            self.shares_take = self.shares_take.clone().or(NEXT_SHARED.is_set());
        }
        self.usable = select.table();
        self._steps.push(Arc::new(resolved));
        self.next = Some(Box::new(next));
        Ok(())
    }

    /// The rows that count, as the target of a match, and the columns that equal `fields` share.
    fn forms_of(&self, engine: &Engine, fields: &[&Field]) -> Result<(Matched, Vec<Name>)> {
        let mut matcher = Matcher::new(engine);
        let mut forms = Vec::new();
        for field in fields {
            let operand = Operand::column(&self.rows.judged, field.index);
            let rule = Rule {
                sides: Sides::new(|_| side_rule(field)),
                ..Rule::default()
            };
            let cells = matcher.cells(Sides::new(|_| &operand), &rule, Use::Key);
            forms.push(cells.map_err(|error| self.plan.from.blame(error))?.form);
        }
        let no_rows = self.usable.select().limit(0).table();
        let matched = matcher.finish(Sides {
            source: &no_rows,
            target: &self.usable,
        })?;
        Ok((matched, forms))
    }

    /// If two of `rows` share their `forms`, says so, with their value of the field `index`.
    fn first_repeat(
        &self,
        engine: &Engine,
        rows: &Table,
        forms: &[Name],
        index: usize,
    ) -> Result<Option<RedactableText>> {
        let first_row = ROW_NO.expr().apply("min");
        let repeats = rows
            .select()
            .column(first_row.clone())
            .column(Expr::count_rows())
            .group_by(forms.iter().copied())
            .having_repeats()
            .order_by([first_row])
            .limit(1);
        let Some([row, times]) = engine.numbers(repeats)?.pop() else {
            return Ok(None);
        };
        let cells = self.rows.judged.fetch(engine, &[row].into(), &[index])?;
        let value: String = cells.values().flatten().map(ToString::to_string).collect();
        let key = if index == MATCH { "match" } else { "take" };
        let label = &self.plan.input.table.label;
        let name = &self.plan.fields[index].column.name;
        let start = format!("the lookup's `{key}` repeats in {label}: {name} is ");
        let repeat = RedactableText::from(start).any_data(value);
        Ok(Some(repeat.words(format!(" in {times} rows"))))
    }

    fn repeat_error(&self, repeat: RedactableText, index: usize) -> Error {
        let mut help = "that could hide a wrong reference: use a unique column, or narrow the \
                        lookup with `where`"
            .to_owned();
        if index == TAKE {
            help += ", or agree take_repeats = true";
        }
        self.plan.from.blame(Error::new(repeat).help(help))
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
            let mut is_found: Condition = matched
                .sides
                .target
                .select()
                .column(form)
                .query()
                .contains(form);
            let alike = self
                .read_alike
                .as_ref()
                .map(|alike| alike.resolve(engine, rows, field))
                .transpose()?;
            if let Some(alike) = &alike {
                let found = alike.table.select().column(ROW_NO).filter(!LOST.is_set());
                is_found = is_found.or(found.query().contains(ROW_NO));
            }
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
        let shared = self.may_share().then(|| {
            matcher.select(Sides {
                source: Condition::Never,
                target: self.shares_take.clone(),
            })
        });
        let matched = matcher.finish(sides)?;
        let mut findable = matched.sides.target.clone();
        if let Some(repeat) = self.first_repeat(engine, &findable, &[form], MATCH)? {
            if !self.plan.repeats.are_findings {
                return Err(self.repeat_error(repeat, MATCH));
            }
            findable = among_repeats(&findable, &[form], Join::Anti);
        }
        let (value, found) = (Alias::SOURCE, Alias::TARGET);
        let joined = matched.sides.source.called(value).join(
            Join::Left,
            findable.called(found),
            form.of(value).equals(form.of(found)),
        );
        engine.materialize(
            joined
                .select()
                .column(ROW_NO.of(value))
                .named(LOST, ROW_NO.of(found).is_null())
                .named(TAKEN_NATIVE, native.of(found))
                .named(TAKEN_STORED, stored.of(found))
                .all_named(shared.map(|shared| (SHARED, shared.of(found))))
                .filter(form.of(value).is_not_null()),
        )
    }
}

/// The `rows` whose `forms` are those of another row, or with [`Join::Anti`], of no other.
fn among_repeats(rows: &Table, forms: &[Name], join: Join) -> Table {
    let (own, repeated) = (Alias("b"), Alias("r"));
    let repeats = rows
        .select()
        .columns(forms.iter().copied())
        .group_by(forms.iter().copied())
        .having_repeats();
    let on = same_in(forms, own, repeated);
    let joined = rows
        .called(own)
        .join(join, repeats.table().called(repeated), on);
    joined.select().star_of(own).table()
}
