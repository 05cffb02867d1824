//! What the two sides select so that their rows can be paired and compared, in one mode.

use chrono_tz::Tz;

use super::base::Base;
use super::matching::{Match, Matched, Matcher, Operand, any};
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
    /// It is NULL for a reference that dangles, as agreed.
    Excused,
    /// It is NULL for a reference that resolves.
    Nulled,
}

impl Mark {
    pub const ALL: [Mark; 4] = [Mark::Differs, Mark::Hidden, Mark::Excused, Mark::Nulled];

    /// The number that stands for this mark on a column.
    pub fn on(self, column: usize) -> usize {
        column * Mark::ALL.len() + self as usize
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
}

struct Builder<'a> {
    table: &'a StagedTable,
    bases: Sides<Base<'a>>,
    matcher: Matcher,
    failures: Sides<Vec<(&'a Setting, String)>>,
    /// For each side: whether its own row meets the filter.
    meets: Sides<String>,
    marks: Vec<(usize, Mark, String)>,
}

pub fn is_compared(column: &ColumnPlan, mode: Mode) -> bool {
    let by_settings = mode != Mode::Agreement && column.settings.any();
    column.is_paired() && (column.is_promised() || by_settings) && (mode == Mode::Agreement || column.ignored.is_none())
}

/// The columns by which rows pair and findings are named.
pub fn identifying(table: &StagedTable, mode: Mode) -> Vec<usize> {
    let columns = &table.plan.columns;
    if table.plan.key.is_empty() {
        (0..columns.len()).filter(|&index| is_compared(&columns[index], mode)).collect()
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
    };
    let mut identity = Vec::new();
    if rows.source.has_cases {
        identity.push(builder.matcher.select(Sides::new(|_| "case_no".to_owned())));
    }
    let (mut in_scope, mut promised) = ("true".to_owned(), "true".to_owned());
    if extent == Extent::Whole {
        promised = builder.filter(&table.compiled.promised)?;
        let filtered = mode == Mode::Settings && table.compiled.filters.iter().any(Option::is_some);
        in_scope = if filtered { builder.filter(&table.compiled.filters)? } else { promised.clone() };
        let dropped = table
            .dropping_columns()?
            .into_iter()
            .filter_map(|index| builder.bases.source.dangles(index))
            .collect::<Vec<_>>();
        if let Some(flag) = builder.flag(Sides { source: (!dropped.is_empty()).then(|| any(dropped)), target: None }) {
            in_scope = format!("({in_scope} AND (t.row_no IS NOT NULL OR NOT s.{flag}))");
        }
    }
    let identifying = identifying(table, mode);
    let others = (0..table.plan.columns.len()).filter(|index| extent == Extent::Whole && !identifying.contains(index));
    let (mut order, mut last_in_order) = (Vec::new(), Vec::new());
    for index in
        identifying.iter().copied().chain(others).filter(|&index| is_compared(&table.plan.columns[index], mode))
    {
        let column = &table.plan.columns[index];
        let used_as = if identifying.contains(&index) { Use::Key } else { Use::Cell };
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
            last_in_order.extend(std::mem::replace(&mut way, set).identity);
        }
        match used_as {
            Use::Key => identity.extend(way.identity),
            Use::Cell => {
                order.extend(way.identity);
                builder.marks.push((index, Mark::Differs, format!("(NOT {})", way.same)));
            }
        }
    }
    order.extend(last_in_order);
    let Builder { bases, matcher, failures, marks, .. } = builder;
    let matched = matcher.finish(&table.engine, &bases.each_ref().map(|base| base.from.clone()))?;
    Ok(Selection {
        dialect: table.engine.dialect(),
        matched,
        identity,
        order,
        marks: without_echoes(table, marks),
        in_scope,
        failures,
        bases,
    })
}

/// An object that is gone shows in its members already.
fn without_echoes(table: &StagedTable, marks: Vec<(usize, Mark, String)>) -> Vec<(usize, Mark, String)> {
    let columns = &table.plan.columns;
    let quiet = |(index, mark, sql): &(usize, Mark, String)| {
        let inside = marks
            .iter()
            .filter(|(other, mark, _)| *mark == Mark::Differs && columns[*index].encloses(&columns[*other]));
        match *mark == Mark::Differs && columns[*index].is_shell() {
            true => (*index, *mark, format!("({sql} AND NOT {})", any(inside.map(|(.., sql)| sql.clone())))),
            false => (*index, *mark, sql.clone()),
        }
    };
    marks.iter().map(quiet).collect()
}

impl<'a> Builder<'a> {
    /// Selects a flag on both sides, unless neither has it.
    fn flag(&mut self, sql: Sides<Option<String>>) -> Option<String> {
        let wanted = sql.iter().any(Option::is_some);
        wanted.then(|| self.matcher.select(sql.map(|sql| sql.unwrap_or("false".to_owned()))))
    }

    /// The setting's result, and where it was skipped.
    fn apply(&mut self, setting: &'a Setting, side: Side, in_scope: &str) -> Result<(String, Option<String>)> {
        let applied = self.bases[side].apply(setting, in_scope)?;
        self.failures[side].extend(applied.fails.map(|fails| (setting, fails)));
        Ok((applied.sql, applied.skipped))
    }

    /// SQL that is true when either row of a pair meets the filter. A row that it cannot judge meets it.
    fn filter(&mut self, filters: &'a Sides<Option<Setting>>) -> Result<String> {
        if filters.iter().all(Option::is_none) {
            return Ok("true".to_owned());
        }
        for side in Side::BOTH {
            let applied = filters[side].as_ref().map(|filter| self.apply(filter, side, "true")).transpose()?;
            self.meets[side] = applied.map_or("true".to_owned(), |(sql, skipped)| {
                any([format!("coalesce({sql}, false)")].into_iter().chain(skipped))
            });
        }
        let meets = self.matcher.select(self.meets.clone());
        Ok(format!("(coalesce(s.{meets}, false) OR coalesce(t.{meets}, false))"))
    }

    /// The column's cells, or what `settings` make of them, and the rule for those.
    fn operands(
        &mut self,
        index: usize,
        settings: Sides<Option<&'a Setting>>,
        leeway: Leeway,
    ) -> Result<(Sides<Operand>, Sides<Option<String>>, Rule)> {
        let mut rule = Rule { leeway, ..self.table.plan.columns[index].rule.clone() };
        let mut skipped = Sides::default();
        let operands = Sides::try_new(|side| {
            let Some(setting) = settings[side] else {
                return self.bases[side]
                    .operand(index)
                    .ok_or_else(|| crate::base::Error::new("a column with no partner was compared"));
            };
            let (sql, skip) = self.apply(setting, side, &self.meets[side].clone())?;
            skipped[side] = skip;
            rule.sides[side] = SideRule { zone: Tz::UTC, text: TextRole::Column };
            // SQL has no absent field and no ObjectId, so its results are compared as a table's cells are.
            rule.documents = false;
            Ok(Operand::result(&setting.expression, sql, self.bases[side].rows))
        })?;
        Ok((operands, skipped, rule))
    }

    fn cells(&mut self, index: usize, operands: &Sides<Operand>, rule: &Rule, used_as: Use) -> Result<Match> {
        let name = &self.table.plan.columns[index].name;
        self.matcher.cells(operands.each_ref(), rule, used_as).map_err(|error| error.within(format!("column {name}")))
    }

    fn agreed(&mut self, index: usize, used_as: Use) -> Result<Way> {
        let (table, column) = (self.table, &self.table.plan.columns[index]);
        let (operands, unconverted, rule) =
            self.operands(index, Sides { source: table.convert(index), target: None }, column.rule.leeway.clone())?;
        let cells = self.cells(index, &operands, &rule, used_as)?;
        // A reference that finds no row equals nothing, and so does a value that cannot be converted.
        let nothing = Sides::new(|side| {
            Some(self.bases[side].lost(index).into_iter().chain(unconverted[side].clone()).collect::<Vec<_>>())
                .filter(|all| !all.is_empty())
                .map(any)
        });
        let Some(dangles) = self.bases.source.dangles(index) else { return Ok(self.unless_nothing(cells, nothing)) };
        let null = |side: Side| {
            column.fields[side].as_ref().map(|field| Operand::column(self.bases[side].rows, field.index).is_null())
        };
        let resolves = null(Side::Source).map(|null| format!("NOT {null} AND NOT {dangles}"));
        let (target_null, mut nothing) = (null(Side::Target), nothing);
        if let Some(flag) =
            self.flag(Sides { source: resolves, target: target_null.clone() }).filter(|_| used_as == Use::Cell)
        {
            self.marks.push((index, Mark::Nulled, format!("(s.{flag} AND t.{flag})")));
        }
        if !column.dangling_is_null() || table.reference_counts(index)?.0 == 0 {
            return Ok(self.unless_nothing(cells, nothing));
        } else if used_as == Use::Key {
            // A row can have only one identity, so a dangling reference takes that of NULL.
            nothing.source = nothing.source.map(|nothing| format!("({nothing} AND NOT {dangles})"));
            let form = self.matcher.select(Sides {
                source: format!("CASE WHEN NOT {dangles} THEN {} END", cells.form),
                target: cells.form,
            });
            return Ok(
                self.unless_nothing(Match { same: format!("(s.{form} IS NOT DISTINCT FROM t.{form})"), form }, nothing)
            );
        }
        let mut way = self.unless_nothing(cells, nothing);
        if let Some(flag) = self.flag(Sides { source: Some(dangles), target: target_null }) {
            self.marks.push((index, Mark::Excused, format!("(s.{flag} AND t.{flag})")));
            way.same = format!("({} OR (s.{flag} AND t.{flag}))", way.same);
        }
        Ok(way)
    }

    fn unless_nothing(&mut self, cells: Match, nothing: Sides<Option<String>>) -> Way {
        let Some(flag) = self.flag(nothing) else { return Way { same: cells.same, identity: vec![cells.form] } };
        let alone = self.matcher.select(
            Sides { source: "", target: "-" }.map(|sign| format!("CASE WHEN {flag} THEN {sign}(row_no + 1) END")),
        );
        Way { same: format!("({} AND NOT s.{flag} AND NOT t.{flag})", cells.same), identity: vec![cells.form, alone] }
    }

    /// The column under its settings. Where a row skips them, it goes the `agreed` way.
    fn set(&mut self, index: usize, used_as: Use, agreed: &Way) -> Result<Way> {
        let table = self.table;
        let within = table.plan.columns[index].settings.tolerance.as_ref().map(|tolerance| tolerance.value.clone());
        let (operands, mut skipped, rule) = self.operands(
            index,
            Sides::new(|side| table.transform(index, side)),
            Leeway { within, ..Leeway::default() },
        )?;
        for side in Side::BOTH {
            let own =
                [self.bases[side].operand(index).and_then(|operand| operand.is_odd()), self.bases[side].lost(index)];
            // A transform on the other side may be there to make this side's odd cell, such as `n/a`, so it stands.
            let own = own.into_iter().skip(usize::from(table.transform(index, side).is_none())).flatten();
            skipped[side] = Some(skipped[side].take().into_iter().chain(own).collect::<Vec<_>>())
                .filter(|all| !all.is_empty())
                .map(any);
        }
        let cells = self.cells(index, &operands, &rule, used_as)?;
        let Some(skip) = self.flag(skipped) else { return Ok(Way { same: cells.same, identity: vec![cells.form] }) };
        let mut identity =
            vec![self.matcher.select(Sides::new(|_| format!("CASE WHEN NOT {skip} THEN {} END", cells.form)))];
        for form in &agreed.identity {
            identity.push(self.matcher.select(Sides::new(|_| format!("CASE WHEN {skip} THEN {form} END"))));
        }
        Ok(Way {
            same: format!("(CASE WHEN s.{skip} OR t.{skip} THEN {} ELSE {} END)", agreed.same, cells.same),
            identity,
        })
    }
}
