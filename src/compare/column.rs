//! How one column is compared: under its agreement, and under its settings.

use super::mark::{Excuse, Mark, leeway_steps};
use super::matcher::{Match, Matcher};
use super::operand::Operand;
use super::settings::Setting;
use super::side_view::{AppliedSetting, SideView};
use super::table::{StagedTable, use_for_result};
use crate::base::{Error, Result, Side, Sides};
use crate::sql::{Condition, Expr, Name};
use crate::stage::names::ROW_NO;
use crate::value::{Leeway, Rule, Use};

/// One way of comparing a column.
pub struct ColumnComparison {
    /// A condition on a pair.
    pub same: Condition,
    /// The columns that two rows have to share, for their cells to pair or to sort alike.
    pub identity: Vec<Name>,
    /// As [`Match::form_decides`].
    pub form_decides: bool,
}

impl From<Match> for ColumnComparison {
    fn from(cells: Match) -> ColumnComparison {
        ColumnComparison {
            same: cells.same,
            identity: vec![cells.form],
            form_decides: cells.form_decides,
        }
    }
}

/// A mark, and the pairs that get it.
pub struct Marking {
    pub column: usize,
    pub mark: Mark,
    pub applies: Condition,
}

/// A column's cells, or what some SQL makes of them.
struct Cells {
    operands: Sides<Operand>,
    /// Where that SQL has no result.
    skipped: Sides<Condition>,
    rule: Rule,
}

/// Builds the comparisons of a table's columns, and gathers what they select and mark.
pub struct ColumnBuilder<'a> {
    table: &'a StagedTable,
    pub views: Sides<SideView<'a>>,
    pub matcher: Matcher,
    /// For each side: a setting, and the rows of cases on which it fails.
    pub failures: Sides<Vec<(&'a Setting, Condition)>>,
    /// For each side: whether its own row meets the filter. A setting may fail on other rows.
    pub meets_filter: Sides<Condition>,
    pub markings: Vec<Marking>,
    /// Whether to mark what each term of an agreement lets through. Cases need only findings.
    pub counts_excuses: bool,
    /// Forms that line up a repeated key's rows where all else is the same.
    pub tie_breakers: Vec<Name>,
}

/// Whether `flag` is set in both rows of a pair.
fn in_both(flag: Name) -> Condition {
    flag.on(Side::Source)
        .is_set()
        .and(flag.on(Side::Target).is_set())
}

fn in_either(flag: Name) -> Condition {
    flag.on(Side::Source)
        .is_set()
        .or(flag.on(Side::Target).is_set())
}

impl<'a> ColumnBuilder<'a> {
    pub fn new(
        table: &'a StagedTable,
        views: Sides<SideView<'a>>,
        counts_excuses: bool,
    ) -> ColumnBuilder<'a> {
        ColumnBuilder {
            table,
            views,
            matcher: Matcher::new(&table.engine),
            failures: Sides::default(),
            meets_filter: Sides::new(|_| Condition::Always),
            markings: Vec::new(),
            counts_excuses,
            tie_breakers: Vec::new(),
        }
    }

    pub fn mark(&mut self, column: usize, mark: Mark, applies: Condition) {
        self.markings.push(Marking {
            column,
            mark,
            applies,
        });
    }

    /// Selects a flag on both sides, unless it could never be set on either.
    pub fn flag(&mut self, is_set: Sides<Condition>) -> Option<Name> {
        if is_set.iter().all(Condition::is_never) {
            return None;
        }
        Some(self.matcher.select(is_set))
    }

    /// As [`SideView::apply`]. It also notes where the setting fails.
    pub fn apply(
        &mut self,
        setting: &'a Setting,
        side: Side,
        in_scope: Condition,
    ) -> Result<AppliedSetting> {
        let applied = self.views[side].apply(setting, in_scope)?;
        if !applied.fails_when.is_never() {
            self.failures[side].push((setting, applied.fails_when.clone()));
        }
        Ok(applied)
    }

    /// The column's cells under `leeway`, or on each side that has one of `settings`, its results.
    fn cells(
        &mut self,
        index: usize,
        settings: Sides<Option<&'a Setting>>,
        leeway: Leeway,
    ) -> Result<Cells> {
        let mut rule = Rule {
            leeway,
            ..self.table.plan.columns[index].rule.clone()
        };
        let mut skipped = Sides::default();
        let operands = Sides::try_new(|side| {
            let Some(setting) = settings[side] else {
                let operand = self.views[side].operand(index);
                return operand.ok_or_else(|| Error::bug("a column with no partner was compared"));
            };
            let applied = self.apply(setting, side, self.meets_filter[side].clone())?;
            skipped[side] = applied.skipped_when;
            use_for_result(&mut rule, side);
            Ok(Operand::result(
                &setting.expression,
                applied.value,
                self.views[side].rows,
            ))
        })?;
        Ok(Cells {
            operands,
            skipped,
            rule,
        })
    }

    fn matched(
        &mut self,
        index: usize,
        operands: &Sides<Operand>,
        rule: &Rule,
        used_as: Use,
    ) -> Result<Match> {
        let name = &self.table.plan.columns[index].name;
        let cells = self.matcher.cells(operands.each_ref(), rule, used_as);
        cells.map_err(|error| error.within(format!("column {name}")))
    }

    /// Whether the column's cells are the same with nothing agreed.
    pub fn same_exactly(&mut self, index: usize) -> Result<Condition> {
        let cells = self.cells(index, Sides::default(), Leeway::default())?;
        // Only a cluster refuses, and only types that differ, as the sides of a `convert` may.
        let Ok(exact) = self.matched(index, &cells.operands, &cells.rule, Use::Cell) else {
            return Ok(Condition::Never);
        };
        self.tie_breakers.push(exact.form);
        Ok(exact.same)
    }

    /// Marks each differing cell that is the same as `agreed` with the term that makes it so.
    fn mark_excused(&mut self, index: usize, cells: &Cells, agreed: &Condition) -> Result<()> {
        let mut steps = leeway_steps(&cells.rule.leeway);
        if self.table.convert(index).is_some() {
            steps.insert(0, (Excuse::Convert, Leeway::default()));
        }
        if steps.is_empty() || !self.counts_excuses {
            return Ok(());
        }
        let mut passed_earlier = self.same_exactly(index)?;
        for (excuse, leeway) in steps {
            let mut is_first_to_pass = (!passed_earlier.clone()).and(agreed.clone());
            if leeway != cells.rule.leeway {
                let rule = Rule {
                    leeway,
                    ..cells.rule.clone()
                };
                let passes = self.matched(index, &cells.operands, &rule, Use::Cell)?.same;
                is_first_to_pass = is_first_to_pass.and(passes.clone());
                passed_earlier = passed_earlier.or(passes);
            }
            self.mark(index, Mark::Excused(excuse), is_first_to_pass);
        }
        Ok(())
    }

    /// The column under its agreement.
    pub fn agreed(&mut self, index: usize, used_as: Use) -> Result<ColumnComparison> {
        let table = self.table;
        let column = &table.plan.columns[index];
        let convert = Sides {
            source: table.convert(index),
            target: None,
        };
        let cells = self.cells(index, convert, column.rule.leeway.clone())?;
        let matched = self.matched(index, &cells.operands, &cells.rule, used_as)?;
        self.mark_excused(index, &cells, &matched.same)?;
        let shares_take = self.views.each_ref().map(|view| view.shares_take(index));
        if let Some(shares_take) = self.flag(shares_take) {
            let is_excused = in_either(shares_take).and(matched.same.clone());
            self.mark(index, Mark::Excused(Excuse::TakeRepeats), is_excused);
        }

        // A reference that finds no row equals nothing, and nor does a value that cannot be
        // converted.
        let equals_nothing = Sides::new(|side| {
            self.views[side]
                .is_lost(index)
                .or(cells.skipped[side].clone())
        });
        let dangles = self.views.source.dangles(index);
        if dangles.is_never() {
            return Ok(self.unless(equals_nothing, matched));
        }
        let is_null = self.views.each_ref().map(|view| {
            view.stored_operand(index)
                .map(|cell| cell.is_null())
                .unwrap_or_default()
        });
        if used_as == Use::Cell {
            let resolves = (!is_null.source).and(!dangles.clone());
            let flag = self.matcher.select(Sides {
                source: resolves,
                target: is_null.target.clone(),
            });
            self.mark(index, Mark::Nulled, in_both(flag));
        }
        if !column.dangling_is_null() || table.reference_counts(index)?.resolved == 0 {
            return Ok(self.unless(equals_nothing, matched));
        }
        let is_excused = in_both(self.matcher.select(Sides {
            source: dangles.clone(),
            target: is_null.target,
        }));
        self.mark(
            index,
            Mark::Excused(Excuse::DanglingIsNull),
            is_excused.clone(),
        );
        if used_as == Use::Cell {
            let mut comparison = self.unless(equals_nothing, matched);
            comparison.same = comparison.same.or(is_excused);
            return Ok(comparison);
        }
        // A row can have only one identity, so a dangling reference takes that of NULL.
        let form = matched.form.expr();
        let as_null = Match {
            form: self.matcher.select(Sides {
                source: form.clone().only_if(!dangles.clone()),
                target: form,
            }),
            same: matched.same.or(is_excused),
            form_decides: matched.form_decides,
        };
        let equals_nothing = Sides {
            source: equals_nothing.source.and(!dangles),
            target: equals_nothing.target,
        };
        Ok(self.unless(equals_nothing, as_null))
    }

    /// `cells`, but for those that `equal_nothing`.
    fn unless(&mut self, equal_nothing: Sides<Condition>, cells: Match) -> ColumnComparison {
        let Some(flag) = self.flag(equal_nothing) else {
            return cells.into();
        };
        // No other row of either side has this number, so the row pairs with none.
        let own_number = Sides {
            source: 1,
            target: -1,
        }
        .map(|sign| {
            let number = ROW_NO.expr().operate("+", Expr::integer(1));
            number
                .operate("*", Expr::integer(sign))
                .only_if(flag.is_set())
        });
        ColumnComparison {
            same: cells.same.and(!in_either(flag)),
            identity: vec![cells.form, self.matcher.select(own_number)],
            form_decides: cells.form_decides,
        }
    }

    /// The column under its settings. Where a row skips them, it is compared as `agreed`.
    pub fn by_settings(
        &mut self,
        index: usize,
        used_as: Use,
        agreed: &ColumnComparison,
    ) -> Result<ColumnComparison> {
        let table = self.table;
        let tolerance = &table.plan.columns[index].settings.tolerance;
        let leeway = Leeway {
            within: tolerance.as_ref().map(|tolerance| tolerance.value.clone()),
            ..Leeway::default()
        };
        let transforms = Sides::new(|side| table.transform(index, side));
        let cells = self.cells(index, transforms, leeway)?;
        let skipped = Sides::new(|side| {
            // A side with no transform keeps even a cell such as `n/a`, since the other side's
            // transform may be there to make just that.
            let own = match transforms[side] {
                Some(_) => self.views[side].is_unseen(index),
                None => self.views[side].is_lost(index),
            };
            cells.skipped[side].clone().or(own)
        });
        let matched = self.matched(index, &cells.operands, &cells.rule, used_as)?;
        let Some(skips) = self.flag(skipped) else {
            return Ok(matched.into());
        };
        let mut identity = vec![
            self.matcher
                .select(Sides::new(|_| matched.form.expr().only_if(!skips.is_set()))),
        ];
        for form in &agreed.identity {
            identity.push(
                self.matcher
                    .select(Sides::new(|_| form.expr().only_if(skips.is_set()))),
            );
        }
        Ok(ColumnComparison {
            same: in_either(skips).choose(agreed.same.clone(), matched.same),
            identity,
            form_decides: agreed.form_decides && matched.form_decides,
        })
    }
}
