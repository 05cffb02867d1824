//! Rows in the engine, and reading them back as they were stored.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Int64Type};
use bigdecimal::ToPrimitive;

use super::handle::{Engine, Relation};
use super::spark;
use crate::base::{Error, Result, Shelf};
use crate::rows::{Encoder, RowNumber};
use crate::sql::{Condition, Expr, Query, Select, Table};
use crate::stage::names::{self, CASE_NO, ROW_NO};
use crate::stage::{BatchWriter, ColumnSpec, Layout, Presence};
use crate::value::{ColumnStats, Kind, Kinds, Value};

/// Above any number that Spark gives a row, with up to 2²⁷ partitions.
const PAST_REMOTE_ROWS: RowNumber = 1 << 60;

/// Some rows of one side. The relation's columns are called as [`names`] says.
#[derive(Clone)]
pub struct Staged {
    pub table: Table,
    pub rows: u64,
    /// Whether each row belongs to a case.
    pub has_cases: bool,
    /// Whether the rows are in a cluster, and too many to come back.
    pub is_remote: bool,
    /// One for each of the side's columns, whether it is staged or not.
    pub columns: Vec<StagedColumn>,
    /// A number above that of every row.
    number_end: RowNumber,
    storage: Vec<Arc<Storage>>,
}

/// What has to be kept for as long as some rows are used.
struct Storage {
    _relation: Relation,
    _large_cells: Vec<Shelf>,
}

#[derive(Clone, Debug)]
pub struct StagedColumn {
    pub layout: Layout,
    pub presence: Presence,
    pub stats: ColumnStats,
    pub has_stored: bool,
}

/// The first column of a result, which has to be that of row numbers.
pub fn row_numbers(batch: &RecordBatch) -> Result<impl Iterator<Item = RowNumber>> {
    match batch.column(0).as_primitive_opt::<Int64Type>() {
        Some(numbers) if numbers.null_count() == 0 => {
            Ok(numbers.values().iter().map(|number| number.unsigned_abs()))
        }
        _ => Err(Error::bug("a staged row has no number")),
    }
}

impl Staged {
    /// Stages the real rows that `fill` writes.
    pub fn write(
        engine: &Engine,
        specs: &[ColumnSpec],
        fill: impl FnOnce(&mut BatchWriter) -> Result<()>,
    ) -> Result<Staged> {
        Staged::load(engine, specs, false, fill)
    }

    /// Stages made-up rows, each with the number of its case.
    pub fn of_cases<'a>(
        engine: &Engine,
        layouts: &[Layout],
        rows: impl IntoIterator<Item = (usize, impl IntoIterator<Item = &'a Value>)>,
    ) -> Result<Staged> {
        let specs: Vec<_> = layouts.iter().map(ColumnSpec::staged).collect();
        Staged::load_cases(engine, &specs, rows)
    }

    fn load_cases<'a>(
        engine: &Engine,
        specs: &[ColumnSpec],
        rows: impl IntoIterator<Item = (usize, impl IntoIterator<Item = &'a Value>)>,
    ) -> Result<Staged> {
        Staged::load(engine, specs, true, |out| {
            rows.into_iter()
                .try_for_each(|(case, cells)| out.case_row(case, cells))
        })
    }

    fn load(
        engine: &Engine,
        specs: &[ColumnSpec],
        has_cases: bool,
        fill: impl FnOnce(&mut BatchWriter) -> Result<()>,
    ) -> Result<Staged> {
        let mut fields = vec![(ROW_NO.to_string(), DataType::Int64)];
        if has_cases {
            fields.push((CASE_NO.to_string(), DataType::Int32));
        }
        for (index, spec) in specs.iter().enumerate() {
            if spec.presence.is_staged() {
                // This fails for a type that the engine lacks.
                engine.type_name(spec.layout.sql)?;
                fields.push((names::native(index).to_string(), spec.layout.sql.arrow()));
            }
        }
        let (relation, written) = engine.load(fields, |append| {
            let mut out = BatchWriter::new(specs, append);
            fill(&mut out)?;
            out.finish()
        })?;
        let column = |(spec, (stats, has_stored)): (&ColumnSpec, _)| StagedColumn {
            layout: spec.layout.clone(),
            presence: spec.presence,
            stats,
            has_stored,
        };
        Ok(Staged {
            table: relation.table.clone(),
            rows: written.rows,
            has_cases,
            is_remote: false,
            columns: specs.iter().zip(written.columns).map(column).collect(),
            number_end: written.number_end,
            storage: vec![Arc::new(Storage {
                _relation: relation,
                _large_cells: written.large_cells,
            })],
        })
    }

    /// Has a cluster read `from`, and keep it if it can. Each column is SQL for its exact values, and
    /// its layout.
    pub fn in_cluster(engine: &Engine, from: &str, columns: &[(String, Layout)]) -> Result<Staged> {
        let is_kept = engine
            .cluster()
            .is_some_and(|session| session.keeps_results());
        let relation = engine.materialize(spark::numbered_rows(from, columns, is_kept)?)?;
        let filled = (0..columns.len()).map(|index| names::native(index).expr().apply("count"));
        let counts = engine
            .rows(
                relation
                    .table
                    .select()
                    .column(Expr::count_rows())
                    .columns(filled),
            )?
            .concat();
        let counts: Option<Vec<u64>> = counts
            .iter()
            .map(|count| count.decimal()?.to_u64())
            .collect();
        let Some([rows, filled @ ..]) = counts.as_deref() else {
            return Err(Error::bug("the engine gave no count"));
        };
        // Each cell is NULL or of its column's own type, with no stored part.
        let column = |((_, layout), filled): (&(String, Layout), &u64)| StagedColumn {
            layout: layout.clone(),
            presence: Presence::Staged,
            stats: ColumnStats {
                kinds: Kinds::of(&[layout.value_type.kind(), Kind::Null]),
                filled: *filled,
                ..ColumnStats::default()
            },
            has_stored: false,
        };
        Ok(Staged {
            table: relation.table.clone(),
            rows: *rows,
            has_cases: false,
            is_remote: true,
            columns: columns.iter().zip(filled).map(column).collect(),
            number_end: PAST_REMOTE_ROWS,
            storage: vec![Arc::new(Storage {
                _relation: relation,
                _large_cells: Vec::new(),
            })],
        })
    }

    /// For remote rows: text that changes when any of their cells in `columns` does.
    pub fn remote_digest(&self, engine: &Engine, columns: &[usize]) -> Result<String> {
        let types = columns
            .iter()
            .map(|&index| (index, self.columns[index].layout.sql));
        let sums = engine.rows(spark::hash_sums(&self.table, types))?;
        Ok(sums.concat().iter().map(|sum| format!("{sum} ")).collect())
    }

    /// These rows and those of `others`, which have the same columns and other numbers.
    pub fn union(mut self, others: Vec<Staged>) -> Staged {
        if others.is_empty() {
            return self;
        }
        let mut parts = vec![self.clone()];
        for other in others {
            self.absorb(&other);
            parts.push(other);
        }
        let select = |part: &Staged| self.select_like(part, part.table.select().column(ROW_NO));
        self.table = Query::union_all(parts.iter().map(select)).table();
        self
    }

    /// These rows under the case -1, followed by `cases`. It has only the columns that both have.
    pub fn followed_by(&self, cases: &Staged) -> Staged {
        let mut all = self.clone();
        all.absorb(cases);
        for (column, of_cases) in all.columns.iter_mut().zip(&cases.columns) {
            if !of_cases.presence.is_staged() {
                column.presence = of_cases.presence;
            }
        }
        all.has_cases = true;
        all.number_end = self.number_end + cases.number_end;
        if self.is_remote {
            // No remote row holds an unrepresentable cell, so a case with one can only be given
            // more rows than it needs.
            for (column, own) in all.columns.iter_mut().zip(&self.columns) {
                column.stats = own.stats;
            }
        }
        let real = self
            .table
            .select()
            .column(ROW_NO)
            .named(CASE_NO, Expr::integer(-1));
        let renumbered = ROW_NO.expr().operate("+", Expr::integer(self.number_end));
        let made_up = cases
            .table
            .select()
            .named(ROW_NO, renumbered)
            .column(CASE_NO);
        all.table =
            Query::union_all([all.select_like(self, real), all.select_like(cases, made_up)])
                .table();
        all
    }

    /// Adds the counts of `other` to these, and keeps its rows alive.
    fn absorb(&mut self, other: &Staged) {
        self.rows += other.rows;
        self.number_end = self.number_end.max(other.number_end);
        self.storage.extend_from_slice(&other.storage);
        for (column, more) in self.columns.iter_mut().zip(&other.columns) {
            column.stats = column.stats.union(&more.stats);
            column.has_stored |= more.has_stored;
        }
    }

    /// Adds to `select` the columns that this relation has, taken from `part`.
    fn select_like(&self, part: &Staged, mut select: Select) -> Select {
        for (index, column) in self.columns.iter().enumerate() {
            if !column.presence.is_staged() {
                continue;
            }
            select = select.column(names::native(index));
            if column.has_stored {
                select = select.named(names::stored(index), part.stored(index));
            }
        }
        select
    }

    pub fn layouts(&self) -> Vec<Layout> {
        self.columns
            .iter()
            .map(|column| column.layout.clone())
            .collect()
    }

    /// The rows of some cases, laid out like these. They are compared as if they stood among these.
    pub fn cases<'a>(
        &self,
        engine: &Engine,
        presence: &[Presence],
        rows: impl IntoIterator<Item = (usize, impl IntoIterator<Item = &'a Value>)>,
    ) -> Result<Staged> {
        let spec = |(layout, &presence)| ColumnSpec { layout, presence };
        let specs: Vec<ColumnSpec> = self.layouts().into_iter().zip(presence).map(spec).collect();
        let mut cases = Staged::load_cases(engine, &specs, rows)?;
        for (column, real) in cases.columns.iter_mut().zip(&self.columns) {
            column.stats = column.stats.union(&real.stats);
        }
        Ok(cases)
    }

    /// The stored part of the column `index`, whether it has one or not.
    pub fn stored(&self, index: usize) -> Expr {
        if self.columns[index].has_stored {
            names::stored(index).expr()
        } else {
            names::not_stored()
        }
    }

    /// Gives `visit` the number, and the cells of `columns`, of each row of `rows`. That is a query
    /// of [`Staged::table`] to which no column has been added.
    pub fn for_each(
        &self,
        engine: &Engine,
        rows: Select,
        columns: &[usize],
        mut visit: impl FnMut(RowNumber, Vec<Value>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let parts = columns
            .iter()
            .flat_map(|&index| [names::native(index).expr(), self.stored(index)]);
        engine.stream(rows.column(ROW_NO).columns(parts), |batch| {
            for (row, number) in row_numbers(batch)?.enumerate() {
                let mut cells = Vec::with_capacity(columns.len());
                for (&index, parts) in columns.iter().zip(batch.columns()[1..].chunks(2)) {
                    cells.push(self.columns[index].layout.stored(
                        &parts[0],
                        Some(&parts[1]),
                        row,
                    )?);
                }
                if visit(number, cells)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// The cells of `columns` in the rows with these `numbers`.
    pub fn fetch(
        &self,
        engine: &Engine,
        numbers: &BTreeSet<RowNumber>,
        columns: &[usize],
    ) -> Result<BTreeMap<RowNumber, Vec<Value>>> {
        let mut rows = BTreeMap::new();
        let (Some(&first), Some(&last)) = (numbers.first(), numbers.last()) else {
            return Ok(rows);
        };
        let is_wanted: Condition = ROW_NO
            .expr()
            .is_between(Expr::integer(first), Expr::integer(last))
            .and(
                engine
                    .dialect()
                    .is_among(ROW_NO.expr(), numbers.iter().copied()),
            );
        self.for_each(
            engine,
            self.table.select().filter(is_wanted),
            columns,
            |number, cells| {
                rows.insert(number, cells);
                Ok(ControlFlow::Continue(()))
            },
        )?;
        Ok(rows)
    }

    /// The same rows under other layouts.
    pub fn restaged(&self, engine: &Engine, layouts: &[Layout]) -> Result<Staged> {
        let spec = |(layout, column): (&Layout, &StagedColumn)| ColumnSpec {
            layout: layout.clone(),
            presence: column.presence,
        };
        let specs: Vec<ColumnSpec> = layouts.iter().zip(&self.columns).map(spec).collect();
        let staged: Vec<usize> = (0..specs.len())
            .filter(|&index| specs[index].presence.is_staged())
            .collect();
        let mut row = vec![Value::Null; specs.len()];
        let mut encoder = Encoder::default();
        Staged::write(engine, &specs, |out| {
            self.for_each(engine, self.table.select(), &staged, |number, cells| {
                for (&index, cell) in staged.iter().zip(cells) {
                    row[index] = cell;
                }
                encoder.clear();
                row.iter().for_each(|cell| encoder.value(cell));
                out.row(number, encoder.row())?;
                Ok(ControlFlow::Continue(()))
            })
        })
    }
}
