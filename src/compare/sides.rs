//! What the two sides select so that their rows can be paired and compared, in one mode.

use chrono_tz::Tz;

use super::base::Base;
use super::excuses::{self, Excuse};
use super::matching::{Match, Matched, Matcher, Operand, any};
use super::scope::{Filter, ScopeFlags};
use super::{Mode, Setting, StagedTable};
use crate::base::{Result, Side, Sides};
use crate::engine::{Dialect, Staged};
use crate::plan::ColumnPlan;
use crate::value::{Leeway, Rule, SideRule, TextRole, Use};

/// What can be said of one column in one pair of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Differs,
    /// It breaks the agreement, and a setting lets it through.
    Hidden,
    /// It is NULL for a reference that resolves.
    Nulled,
    /// It differs, and this term of the agreement lets it through.
    Excused(Excuse),
}

impl Mark {
    /// How many numbers each column takes.
    pub const COUNT: usize = 3 + Excuse::COUNT;

    /// The number that stands for this mark on a column.
    pub fn on(self, column: usize) -> usize {
        let own = match self {
            Mark::Differs => 0,
            Mark::Hidden => 1,
            Mark::Nulled => 2,
            Mark::Excused(excuse) => 3 + excuse as usize,
        };
        column * Mark::COUNT + own
    }
}

/// All of it is SQL over the relations `s` and `t`, or names of their columns.
pub struct Selection<'a> {
    pub dialect: Dialect,
    pub matched: Matched,
    /// Rows pair when these are the same. The first is the case number, if there are cases.
    pub identity: Vec<String>,
    /// Lines up the rows of a repeated key, so that equal rows meet.
    pub order: Vec<String>,
    pub marks: Vec<(usize, Mark, String)>,
    pub in_scope: String,
    pub scope: ScopeFlags,
    /// For each side of a relation with cases: a setting, and where it fails.
    pub failures: Sides<Vec<(&'a Setting, String)>>,
    pub bases: Sides<Base<'a>>,
}

/// How much of a selection is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Identity,
    Whole,
}

/// One way of comparing a column.
struct Way {
    same: String,
    identity: Vec<String>,
    /// As [`Match::form_decides`].
    form_decides: bool,
}

impl From<Match> for Way {
    fn from(cells: Match) -> Way {
        Way {
            same: cells.same,
            identity: vec![cells.form],
            form_decides: cells.form_decides,
        }
    }
}

struct Builder<'a> {
    table: &'a StagedTable,
    bases: Sides<Base<'a>>,
    matcher: Matcher,
    failures: Sides<Vec<(&'a Setting, String)>>,
    /// For each side: whether its own row meets the filter.
    meets: Sides<String>,
    marks: Vec<(usize, Mark, String)>,
    /// Cases are judged by their findings alone.
    counts_excuses: bool,
    /// Forms that line up a repeated key's rows where all else is the same.
    last_in_order: Vec<String>,
}

pub fn is_compared(column: &ColumnPlan, mode: Mode) -> bool {
    let by_settings = mode != Mode::Agreement && column.settings.any();
    column.is_paired()
        && (column.is_promised() || by_settings)
        && (mode == Mode::Agreement || column.ignored.is_none())
}

/// The columns by which rows pair and findings are named.
pub fn identifying(table: &StagedTable, mode: Mode) -> Vec<usize> {
    let columns = &table.plan.columns;
    if table.plan.key.is_empty() {
        (0..columns.len())
            .filter(|&index| is_compared(&columns[index], mode))
            .collect()
    } else {
        table.plan.key.clone()
    }
}

pub fn select<'a>(
    table: &'a StagedTable,
    rows: Sides<&'a Staged>,
    mode: Mode,
    extent: Extent,
) -> Result<Selection<'a>> {
    let bases = Sides::try_new(|side| Base::new(table, rows[side], side))?;
    let always = Sides::new(|_| "true".to_owned());
    let mut builder = Builder {
        table,
        bases,
        matcher: Matcher::new(&table.engine),
        failures: Sides::default(),
        meets: always,
        marks: Vec::new(),
        counts_excuses: extent == Extent::Whole && !rows.source.has_cases,
        last_in_order: Vec::new(),
    };
    let mut identity = Vec::new();
    if rows.source.has_cases {
        identity.push(builder.matcher.select(Sides::new(|_| "case_no".to_owned())));
    }
    let scope = if extent == Extent::Whole {
        builder.scope(mode)?
    } else {
        ScopeFlags::default()
    };
    // A pair meets a filter when either of its rows does.
    let either = |filter: &Option<Filter>| match filter {
        Some(Filter { meets, .. }) => {
            format!("(coalesce(s.{meets}, false) OR coalesce(t.{meets}, false))")
        }
        None => "true".to_owned(),
    };
    let (promised, mut in_scope) = (either(&scope.promise), either(&scope.in_effect));
    if !scope.dangling.is_empty() {
        let dangles = any(scope.dangling.iter().map(|(_, flag)| format!("s.{flag}")));
        in_scope = format!("({in_scope} AND (t.row_no IS NOT NULL OR NOT {dangles}))");
    }
    let identifying = identifying(table, mode);
    let others = (0..table.plan.columns.len())
        .filter(|index| extent == Extent::Whole && !identifying.contains(index));
    let mut order = Vec::new();
    for index in identifying
        .iter()
        .copied()
        .chain(others)
        .filter(|&index| is_compared(&table.plan.columns[index], mode))
    {
        let column = &table.plan.columns[index];
        let used_as = if identifying.contains(&index) {
            Use::Candidate
        } else {
            Use::Cell
        };
        let mut way = builder.agreed(index, used_as)?;
        if mode != Mode::Agreement && column.settings.any() {
            let set = builder.set(index, used_as, &way)?;
            if column.is_promised() {
                builder.marks.push((
                    index,
                    Mark::Hidden,
                    format!("({} AND NOT {} AND {promised})", set.same, way.same),
                ));
            }
            builder
                .last_in_order
                .extend(std::mem::replace(&mut way, set).identity);
        }
        if used_as == Use::Cell || !way.form_decides {
            builder
                .marks
                .push((index, Mark::Differs, format!("(NOT {})", way.same)));
        }
        if used_as == Use::Cell {
            &mut order
        } else {
            &mut identity
        }
        .extend(way.identity);
    }
    builder.mark_unchecked()?;
    let Builder {
        bases,
        matcher,
        failures,
        marks,
        last_in_order,
        ..
    } = builder;
    order.extend(last_in_order);
    let matched = matcher.finish(
        &table.engine,
        &bases.each_ref().map(|base| base.from.clone()),
    )?;
    Ok(Selection {
        dialect: table.engine.dialect(),
        matched,
        identity,
        order,
        marks: without_echoes(table, marks),
        in_scope,
        scope,
        failures,
        bases,
    })
}

/// An object that is gone shows in its members already.
fn without_echoes(
    table: &StagedTable,
    marks: Vec<(usize, Mark, String)>,
) -> Vec<(usize, Mark, String)> {
    let columns = &table.plan.columns;
    let quiet = |(index, mark, sql): &(usize, Mark, String)| {
        let inside = marks.iter().filter(|(other, mark, _)| {
            *mark == Mark::Differs && columns[*index].encloses(&columns[*other])
        });
        match *mark == Mark::Differs && columns[*index].is_container() {
            true => (
                *index,
                *mark,
                format!(
                    "({sql} AND NOT {})",
                    any(inside.map(|(.., sql)| sql.clone()))
                ),
            ),
            false => (*index, *mark, sql.clone()),
        }
    };
    marks.iter().map(quiet).collect()
}

impl<'a> Builder<'a> {
    /// Selects a flag on both sides, unless neither has it.
    fn flag(&mut self, sql: Sides<Option<String>>) -> Option<String> {
        let wanted = sql.iter().any(Option::is_some);
        wanted.then(|| {
            self.matcher
                .select(sql.map(|sql| sql.unwrap_or("false".to_owned())))
        })
    }

    /// The setting's result, and where it was skipped.
    fn apply(
        &mut self,
        setting: &'a Setting,
        side: Side,
        in_scope: &str,
    ) -> Result<(String, Option<String>)> {
        let applied = self.bases[side].apply(setting, in_scope)?;
        self.failures[side].extend(applied.fails.map(|fails| (setting, fails)));
        Ok((applied.sql, applied.skipped))
    }

    fn scope(&mut self, mode: Mode) -> Result<ScopeFlags> {
        let compiled = &self.table.compiled;
        let promise = self.filter(&compiled.promised)?;
        let own = if mode == Mode::Settings {
            self.filter(&compiled.filters)?
        } else {
            None
        };
        let mut dangling = Vec::new();
        for index in self.table.dropping_columns()? {
            let flag = self.flag(Sides {
                source: self.bases.source.dangles(index),
                target: None,
            });
            dangling.extend(flag.map(|flag| (index, flag)));
        }
        Ok(ScopeFlags {
            in_effect: own.or(promise.clone()),
            promise,
            dangling,
        })
    }

    /// A row meets a filter unless that is false for it. So one that it cannot judge does, or for which it is NULL.
    fn filter(&mut self, filters: &'a Sides<Option<Setting>>) -> Result<Option<Filter>> {
        if filters.iter().all(Option::is_none) {
            return Ok(None);
        }
        let mut is_null = Sides::new(|_| "false".to_owned());
        for side in Side::BOTH {
            self.meets[side] = "true".to_owned();
            if let Some(filter) = &filters[side] {
                let (sql, skipped) = self.apply(filter, side, "true")?;
                is_null[side] = format!("({sql} IS NULL AND NOT {})", any(skipped.clone()));
                self.meets[side] = any([format!("coalesce({sql}, true)")]
                    .into_iter()
                    .chain(skipped));
            }
        }
        Ok(Some(Filter {
            meets: self.matcher.select(self.meets.clone()),
            is_null: self.matcher.select(is_null),
        }))
    }

    /// SQL for whether the column's cells are the same with nothing agreed.
    fn same_exactly(&mut self, index: usize) -> Result<String> {
        let (operands, _, rule) = self.operands(index, Sides::default(), Leeway::default())?;
        // Only a cluster refuses, and only types that differ, as those on the two sides of a `convert` may.
        let Ok(exact) = self.cells(index, &operands, &rule, Use::Cell) else {
            return Ok("false".to_owned());
        };
        self.last_in_order.push(exact.form);
        Ok(exact.same)
    }

    /// Marks each differing cell that `agreed` lets through with the term that does so.
    fn mark_excused(
        &mut self,
        index: usize,
        operands: &Sides<Operand>,
        rule: &Rule,
        agreed: &Match,
    ) -> Result<()> {
        let mut steps = excuses::steps(&rule.leeway);
        if self.table.convert(index).is_some() {
            steps.insert(0, (Excuse::Convert, Leeway::default()));
        }
        if steps.is_empty() || !self.counts_excuses {
            return Ok(());
        }
        let mut passed = vec![self.same_exactly(index)?];
        for (excuse, leeway) in steps {
            let same = match leeway == rule.leeway {
                true => agreed.same.clone(),
                false => {
                    self.cells(
                        index,
                        operands,
                        &Rule {
                            leeway,
                            ..rule.clone()
                        },
                        Use::Cell,
                    )?
                    .same
                }
            };
            let is_first = format!(
                "(NOT {} AND {same} AND {})",
                any(passed.clone()),
                agreed.same
            );
            self.marks.push((index, Mark::Excused(excuse), is_first));
            passed.push(same);
        }
        Ok(())
    }

    fn mark_unchecked(&mut self) -> Result<()> {
        if !self.counts_excuses || self.bases.iter().any(|base| base.rows.is_remote) {
            return Ok(());
        }
        for (index, column) in self.table.plan.columns.iter().enumerate() {
            if column.is_paired() && !column.is_promised() {
                let same = self.same_exactly(index)?;
                self.marks.push((
                    index,
                    Mark::Excused(Excuse::Unchecked),
                    format!("(NOT {same})"),
                ));
            }
        }
        Ok(())
    }

    /// The column's cells, or what `settings` make of them, and the rule for those.
    fn operands(
        &mut self,
        index: usize,
        settings: Sides<Option<&'a Setting>>,
        leeway: Leeway,
    ) -> Result<(Sides<Operand>, Sides<Option<String>>, Rule)> {
        let mut rule = Rule {
            leeway,
            ..self.table.plan.columns[index].rule.clone()
        };
        let mut skipped = Sides::default();
        let operands = Sides::try_new(|side| {
            let Some(setting) = settings[side] else {
                return self.bases[side].operand(index).ok_or_else(|| {
                    crate::base::Error::new("a column with no partner was compared")
                });
            };
            let (sql, skip) = self.apply(setting, side, &self.meets[side].clone())?;
            skipped[side] = skip;
            rule.sides[side] = SideRule {
                zone: Tz::UTC,
                text: TextRole::Column,
            };
            // SQL has no absent field and no ObjectId, so its results are compared as a table's cells are.
            rule.documents = false;
            Ok(Operand::result(
                &setting.expression,
                sql,
                self.bases[side].rows,
            ))
        })?;
        Ok((operands, skipped, rule))
    }

    fn cells(
        &mut self,
        index: usize,
        operands: &Sides<Operand>,
        rule: &Rule,
        used_as: Use,
    ) -> Result<Match> {
        let name = &self.table.plan.columns[index].name;
        self.matcher
            .cells(operands.each_ref(), rule, used_as)
            .map_err(|error| error.within(format!("column {name}")))
    }

    fn agreed(&mut self, index: usize, used_as: Use) -> Result<Way> {
        let (table, column) = (self.table, &self.table.plan.columns[index]);
        let (operands, unconverted, rule) = self.operands(
            index,
            Sides {
                source: table.convert(index),
                target: None,
            },
            column.rule.leeway.clone(),
        )?;
        let cells = self.cells(index, &operands, &rule, used_as)?;
        self.mark_excused(index, &operands, &rule, &cells)?;
        // A reference that finds no row equals nothing, and so does a value that cannot be converted.
        let nothing = Sides::new(|side| {
            Some(
                self.bases[side]
                    .lost(index)
                    .into_iter()
                    .chain(unconverted[side].clone())
                    .collect::<Vec<_>>(),
            )
            .filter(|all| !all.is_empty())
            .map(any)
        });
        let Some(dangles) = self.bases.source.dangles(index) else {
            return Ok(self.unless_nothing(cells, nothing));
        };
        let null = |side: Side| {
            column.fields[side]
                .as_ref()
                .map(|field| Operand::column(self.bases[side].rows, field.index).is_null())
        };
        let resolves = null(Side::Source).map(|null| format!("NOT {null} AND NOT {dangles}"));
        let (target_null, mut nothing) = (null(Side::Target), nothing);
        if let Some(flag) = self
            .flag(Sides {
                source: resolves,
                target: target_null.clone(),
            })
            .filter(|_| used_as == Use::Cell)
        {
            self.marks
                .push((index, Mark::Nulled, format!("(s.{flag} AND t.{flag})")));
        }
        if !column.dangling_is_null() || table.reference_counts(index)?.0 == 0 {
            return Ok(self.unless_nothing(cells, nothing));
        }
        let flag = self.matcher.select(Sides {
            source: dangles.clone(),
            target: target_null.unwrap_or("false".to_owned()),
        });
        let is_excused = format!("(s.{flag} AND t.{flag})");
        self.marks.push((
            index,
            Mark::Excused(Excuse::DanglingIsNull),
            is_excused.clone(),
        ));
        if used_as != Use::Cell {
            // A row can have only one identity, so a dangling reference takes that of NULL.
            nothing.source = nothing
                .source
                .map(|nothing| format!("({nothing} AND NOT {dangles})"));
            let form = self.matcher.select(Sides {
                source: format!("CASE WHEN NOT {dangles} THEN {} END", cells.form),
                target: cells.form.clone(),
            });
            let same = format!("({} OR {is_excused})", cells.same);
            return Ok(self.unless_nothing(
                Match {
                    form,
                    same,
                    form_decides: cells.form_decides,
                },
                nothing,
            ));
        }
        let mut way = self.unless_nothing(cells, nothing);
        way.same = format!("({} OR {is_excused})", way.same);
        Ok(way)
    }

    fn unless_nothing(&mut self, cells: Match, nothing: Sides<Option<String>>) -> Way {
        let Some(flag) = self.flag(nothing) else {
            return cells.into();
        };
        let alone = self.matcher.select(
            Sides {
                source: "",
                target: "-",
            }
            .map(|sign| format!("CASE WHEN {flag} THEN {sign}(row_no + 1) END")),
        );
        let same = format!("({} AND NOT s.{flag} AND NOT t.{flag})", cells.same);
        Way {
            same,
            identity: vec![cells.form, alone],
            form_decides: cells.form_decides,
        }
    }

    /// The column under its settings. Where a row skips them, it goes the `agreed` way.
    fn set(&mut self, index: usize, used_as: Use, agreed: &Way) -> Result<Way> {
        let table = self.table;
        let within = table.plan.columns[index]
            .settings
            .tolerance
            .as_ref()
            .map(|tolerance| tolerance.value.clone());
        let (operands, mut skipped, rule) = self.operands(
            index,
            Sides::new(|side| table.transform(index, side)),
            Leeway {
                within,
                ..Leeway::default()
            },
        )?;
        for side in Side::BOTH {
            let own = [
                self.bases[side]
                    .operand(index)
                    .and_then(|operand| operand.is_unrepresentable()),
                self.bases[side].lost(index),
            ];
            // A transform on the other side may be there to make this side's unrepresentable cell, such as `n/a`, so it stands.
            let own = own
                .into_iter()
                .skip(usize::from(table.transform(index, side).is_none()))
                .flatten();
            skipped[side] = Some(
                skipped[side]
                    .take()
                    .into_iter()
                    .chain(own)
                    .collect::<Vec<_>>(),
            )
            .filter(|all| !all.is_empty())
            .map(any);
        }
        let cells = self.cells(index, &operands, &rule, used_as)?;
        let Some(skip) = self.flag(skipped) else {
            return Ok(cells.into());
        };
        let mut identity = vec![self.matcher.select(Sides::new(|_| {
            format!("CASE WHEN NOT {skip} THEN {} END", cells.form)
        }))];
        for form in &agreed.identity {
            identity.push(
                self.matcher
                    .select(Sides::new(|_| format!("CASE WHEN {skip} THEN {form} END"))),
            );
        }
        Ok(Way {
            same: format!(
                "(CASE WHEN s.{skip} OR t.{skip} THEN {} ELSE {} END)",
                agreed.same, cells.same
            ),
            identity,
            form_decides: agreed.form_decides && cells.form_decides,
        })
    }
}
