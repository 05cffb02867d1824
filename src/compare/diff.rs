//! One comparison of two relations. Its findings stay in the engine, and its counts are at hand.

use std::collections::BTreeMap;

use super::accepted::Accepted;
use super::finding::{Counts, FindingKind};
use super::join::{self, KIND, MARKS, WEIGHT};
use super::mark::Mark;
use super::mode::{Mode, identifying};
use super::scope::{self, Scope};
use super::selection::{Extent, Selection, select};
use super::table::StagedTable;
use crate::base::{Error, ErrorKind, Result, Side, Sides};
use crate::config::Others;
use crate::engine::{Engine, Relation, Staged};
use crate::plan::{ColumnPlan, TablePlan};
use crate::sql::{Expr, Name, Query, Table};
use crate::stage::names::{CASE_NO, ROW_NO};

/// What [`join::counted`] takes for each row, if every row differs.
const COUNTED_ROW_BYTES: u64 = 128;

pub struct Diff<'a> {
    pub table: &'a StagedTable,
    pub mode: Mode,
    pub(super) rows: Sides<&'a Staged>,
    /// The relation of findings. `None` if there were no rows to judge.
    found: Option<Relation>,
    pub(super) identity: Vec<Name>,
    /// The columns that name a finding's row.
    pub key: Vec<usize>,
    /// Schema findings aside.
    pub counts: Counts,
    pub differing_rows: u64,
    /// How many pairs have each mark, by its number.
    marks: BTreeMap<usize, u64>,
    /// It is counted for real rows only.
    pub scope: Scope,
    /// The cases on which a setting fails, and why for the first of each setting.
    pub failed_cases: BTreeMap<usize, Option<Error>>,
    /// What [`Diff::apply_exceptions`] took out, if the table has any.
    pub accepted: Option<Accepted>,
}

impl<'a> Diff<'a> {
    /// Compares the table's real rows.
    pub fn of_table(table: &'a StagedTable, mode: Mode) -> Result<Diff<'a>> {
        if !table.purpose.allows(mode) {
            return Err(Error::bug(
                "a table was compared in a mode that it was not read for",
            ));
        }
        Diff::new(table, table.rows.each_ref().map(|rows| &rows.judged), mode)
    }

    /// Compares each of the cases that [`StagedTable::cases`] staged, as if it stood alone.
    pub fn of_cases(
        table: &'a StagedTable,
        cases: Sides<&'a Staged>,
        mode: Mode,
    ) -> Result<Diff<'a>> {
        Diff::new(table, cases, mode)
    }

    fn new(table: &'a StagedTable, rows: Sides<&'a Staged>, mode: Mode) -> Result<Diff<'a>> {
        let (engine, plan) = (&table.engine, &table.plan);
        let key = identifying(plan, mode);
        let has_rows = Side::BOTH.into_iter().any(|side| table.row_count(side) > 0);
        if key.is_empty() && has_rows && plan.columns.iter().any(ColumnPlan::is_paired) {
            return Err(Error::new(format!(
                "every column of {} is left out, so there is nothing to compare",
                plan.name
            )));
        }
        let mut diff = Diff {
            table,
            mode,
            rows,
            found: None,
            identity: Vec::new(),
            key,
            counts: Counts::default(),
            differing_rows: 0,
            marks: BTreeMap::new(),
            scope: Scope {
                compared: table.row_count(Side::Source),
                ..Scope::default()
            },
            failed_cases: BTreeMap::new(),
            accepted: None,
        };
        // A cluster is asked even so, since it refuses the columns that it could not compare.
        if rows.iter().all(|rows| rows.rows == 0) && !table.is_remote() {
            return Ok(diff);
        }
        let selection = select(table, rows, mode, Extent::Whole)?;
        let has_distinct_keys =
            !rows.source.has_cases && table.rows.iter().all(|rows| rows.has_distinct_keys);
        let mut found = if has_distinct_keys {
            engine.materialize(join::findings_of_singles(&selection, None))?
        } else if let Some(found) = find_if_unique(engine, &selection, rows)? {
            found
        } else {
            find_with_repeats(engine, &selection, plan)?
        };
        if plan.others() == Some(Others::Absent) {
            found = scope::with_others(engine, &selection, found)?;
        }
        if rows.source.has_cases {
            diff.failed_cases = failed_cases(engine, &selection)?;
        } else {
            diff.scope = Scope::count(
                engine,
                &selection,
                &found.table,
                table.row_count(Side::Source),
            )?;
        }
        diff.replace_found(found)?;
        diff.identity = selection.identity;
        Ok(diff)
    }

    /// Makes `found` the relation of findings, and counts them.
    pub(super) fn replace_found(&mut self, found: Relation) -> Result<()> {
        (self.counts, self.differing_rows) = (Counts::default(), 0);
        self.marks.clear();
        self.tally(&found.table)?;
        self.found = Some(found);
        self.scope.null_findings = self.scope.null_findings.min(self.differing_rows);
        Ok(())
    }

    fn tally(&mut self, found: &Table) -> Result<()> {
        const MARK: Name = Name::new("mark");
        let engine = &self.table.engine;
        // One query counts both, since each costs more to plan than to run.
        let (of_kind, of_mark) = (0, 1);
        let counts = |what: u64, from: &Table, by: Name, weight: Expr| {
            let sums = [Expr::integer(what), by.expr(), Expr::count_rows(), weight];
            from.select().columns(sums.map(Expr::bigint)).group_by([by])
        };
        let marks = found
            .select()
            .named(MARK, engine.dialect().items(MARKS.expr()))
            .table();
        let query = Query::union_all([
            counts(of_kind, found, KIND, WEIGHT.expr().apply("sum")),
            counts(of_mark, &marks, MARK, Expr::integer(0)),
        ]);
        for [what, number, count, weight] in engine.numbers(query)? {
            self.differing_rows += weight;
            if what == of_mark {
                self.marks.insert(number as usize, count);
            } else if let Some(kind) = FindingKind::ALL.get(number as usize) {
                self.counts[*kind] = count;
            }
        }
        // A pair has a value finding for each column that differs.
        self.counts.value = (0..self.table.plan.columns.len())
            .map(|column| self.differing(column))
            .sum();
        Ok(())
    }

    /// The relation of findings. Ask for it only once a count has shown that there are some.
    pub(super) fn found(&self) -> Result<&Table> {
        let found = self.found.as_ref().map(|found| &found.table);
        found.ok_or_else(|| Error::bug("findings were asked for where no row was judged"))
    }

    /// The staged rows of the source that have no partner in the target. They are whole.
    pub fn missing_rows(&self) -> Result<Staged> {
        let numbers = self.found()?.select().column(join::row_of(Side::Source));
        let numbers = numbers.filter(join::is_kind(FindingKind::Missing)).query();
        let mut missing = self.rows.source.clone();
        missing.table = missing.table.filtered(numbers.contains(ROW_NO));
        missing.rows = self.counts.missing;
        Ok(missing)
    }

    /// How many of the column's pairs have `mark`.
    pub fn marked(&self, column: usize, mark: Mark) -> u64 {
        self.marks.get(&mark.on(column)).copied().unwrap_or(0)
    }

    /// How many value findings the column has.
    pub fn differing(&self, column: usize) -> u64 {
        self.marked(column, Mark::Differs)
    }

    /// How many of the column's cells break the agreement and get through its settings.
    pub fn hidden(&self, column: usize) -> u64 {
        self.marked(column, Mark::Hidden)
    }
}

/// The findings by one join, unless an identity repeats. That saves looking for repeats first,
/// which costs half as much again.
fn find_if_unique(
    engine: &Engine,
    selection: &Selection,
    rows: Sides<&Staged>,
) -> Result<Option<Relation>> {
    let row_count = rows.source.rows + rows.target.rows;
    // Once it spills it saves nothing. And its LIMIT would send a cluster's rows through one task.
    let fits = engine
        .memory()?
        .is_some_and(|memory| row_count <= memory / COUNTED_ROW_BYTES);
    if rows.source.has_cases || !fits {
        return Ok(None);
    }
    let counted = match engine.materialize(join::counted(selection, row_count as usize + 1)) {
        Ok(counted) => counted,
        // It needs more memory than any of the steps that are taken instead.
        Err(error) if error.kind == ErrorKind::OutOfMemory => return Ok(None),
        Err(error) => return Err(error),
    };
    let uniqueness = engine.numbers(join::uniqueness(selection, &counted.table))?;
    if uniqueness != [[rows.source.rows, rows.target.rows, 0]] {
        return Ok(None);
    }
    engine
        .materialize(join::findings_of_counted(selection, &counted.table))
        .map(Some)
}

/// The findings, step by step. Several sorts and joins in one query would fail where each alone can
/// spill.
fn find_with_repeats(engine: &Engine, selection: &Selection, plan: &TablePlan) -> Result<Relation> {
    let on_each_side = Sides::try_new(|side| engine.materialize(join::repeated(selection, side)))?;
    let repeated = engine.materialize(Query::union(
        on_each_side.iter().map(|keys| keys.table.select()),
    ))?;
    drop(on_each_side);
    if engine.count(&repeated.table)? == 0 {
        return engine.materialize(join::findings_of_singles(selection, None));
    }
    let numbered = Sides::try_new(|side| {
        engine.materialize(join::numbered(selection, side, &repeated.table))
    })?;
    let lined_up = engine.materialize(join::lined_up(
        selection,
        numbered.each_ref().map(|rows| &rows.table),
    ))?;
    drop(numbered);
    let of_repeats =
        engine.materialize(join::findings_of_repeats(selection, &lined_up.table, plan))?;
    drop(lined_up);
    let of_singles =
        engine.materialize(join::findings_of_singles(selection, Some(&repeated.table)))?;
    engine.materialize(Query::union_all([
        of_singles.table.select(),
        of_repeats.table.select(),
    ]))
}

fn failed_cases(engine: &Engine, selection: &Selection) -> Result<BTreeMap<usize, Option<Error>>> {
    let mut failed: BTreeMap<usize, Option<Error>> = BTreeMap::new();
    for side in Side::BOTH {
        let view = &selection.views[side];
        for (setting, fails) in &selection.failures[side] {
            let first_rows = view
                .from
                .select()
                .column(CASE_NO)
                .column(ROW_NO.expr().apply("min"));
            let first_rows = first_rows
                .filter(fails.clone())
                .group_by([CASE_NO])
                .order_by([CASE_NO]);
            for (position, [case, row]) in engine.numbers(first_rows)?.into_iter().enumerate() {
                let error = failed.entry(case as usize).or_default();
                if position == 0 && error.is_none() {
                    *error = Some(view.failure(setting, row));
                }
            }
        }
    }
    Ok(failed)
}
