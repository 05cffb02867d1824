//! Starting an engine, running queries in it, and keeping their results there.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field};
use bigdecimal::ToPrimitive;

use super::callback::{Callback, CellArrays, PairTest, TextForm};
use super::duck::{self, Batches, Duck};
use super::spark;
use crate::base::{Error, Progress, Result, Sides, verbose};
use crate::connect::spark::{Session, Source, fresh_name};
use crate::pair::UseDigests;
use crate::rows::value_at;
use crate::sql::{Condition, Dialect, Expr, Query, SqlType, Table};
use crate::value::Value;

#[derive(Clone, Default)]
pub struct Options {
    /// In bytes. The default is half of the machine's memory, or of the container's.
    pub memory_limit: Option<u64>,
    /// The bytes in which one table's rows may wait to be paired. With 0, no row is paired, and
    /// the engine judges all. The default follows the memory limit.
    pub pairing_memory: Option<usize>,
    pub digests: UseDigests,
    pub progress: Progress,
    /// With one, it is the engine.
    pub cluster: Option<Arc<dyn Session>>,
}

#[derive(Clone)]
pub struct Engine {
    pub(super) backend: Backend,
    pairing_memory: usize,
    digests: UseDigests,
    memory_limit: Option<u64>,
    progress: Progress,
}

#[derive(Clone)]
pub(super) enum Backend {
    Duck(Arc<Duck>),
    Spark(Arc<dyn Session>),
}

/// Rows that the engine keeps until this is dropped.
pub struct Relation {
    pub table: Table,
    kept: Kept,
}

enum Kept {
    /// They are outside DuckDB, which scans them from there.
    Batches {
        _batches: Arc<Batches>,
    },
    DuckTable(Arc<Duck>),
    SparkView {
        session: Arc<dyn Session>,
        checkpoint: Option<String>,
    },
}

impl Drop for Relation {
    fn drop(&mut self) {
        // If this fails, the rows go with the engine.
        _ = match &mut self.kept {
            Kept::Batches { .. } => Ok(()),
            Kept::DuckTable(duck) => duck.execute(&format!("DROP TABLE IF EXISTS {}", self.table)),
            Kept::SparkView {
                session,
                checkpoint,
            } => session.forget(&self.table.to_string(), checkpoint.take()),
        };
    }
}

/// More would seldom pair more rows, and would no longer fit the processor's cache.
const MAX_PAIRING_MEMORY: u64 = 64 << 20;

impl Engine {
    pub fn start(options: Options) -> Result<Engine> {
        let (backend, pairing_memory) = match options.cluster {
            // A cluster reads its rows by itself, so none passes through here to be paired.
            Some(session) => (Backend::Spark(session), 0),
            None => {
                let share = options.memory_limit.map_or(u64::MAX, |limit| limit / 8);
                let usual = share.min(MAX_PAIRING_MEMORY) as usize;
                let duck = Duck::start(options.memory_limit)?;
                (Backend::Duck(duck), options.pairing_memory.unwrap_or(usual))
            }
        };
        Ok(Engine {
            backend,
            pairing_memory,
            // Digests are a way of pairing too.
            digests: if pairing_memory == 0 {
                UseDigests::Never
            } else {
                options.digests
            },
            memory_limit: options.memory_limit,
            progress: options.progress,
        })
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn digests(&self) -> UseDigests {
        self.digests
    }

    /// The same engine, for work that may need any row of a table, as a written pack does.
    #[must_use]
    pub fn without_digests(&self) -> Engine {
        Engine {
            digests: UseDigests::Never,
            ..self.clone()
        }
    }

    /// As [`Options::pairing_memory`].
    pub fn pairing_memory(&self) -> usize {
        self.pairing_memory
    }

    /// The largest cell that is given to DuckDB, unless some SQL has to see it.
    ///
    /// DuckDB works on 2,048 cells of a column at a time, cannot spill those, and holds a hundred or so
    /// such runs while it joins and sorts.
    pub fn max_cell_bytes(&self) -> usize {
        let share = self
            .memory_limit
            .map_or(u64::MAX, |limit| limit / 2048 / 256);
        share.clamp(256, 16 << 10) as usize
    }

    pub fn dialect(&self) -> Dialect {
        match self.backend {
            Backend::Duck(_) => Dialect::DuckDb,
            Backend::Spark(_) => Dialect::Spark,
        }
    }

    pub fn cluster(&self) -> Option<&Arc<dyn Session>> {
        match &self.backend {
            Backend::Duck(_) => None,
            Backend::Spark(session) => Some(session),
        }
    }

    /// The bytes that queries have before they spill. A cluster does not say.
    pub fn memory(&self) -> Result<Option<u64>> {
        match &self.backend {
            Backend::Duck(duck) => duck.memory().map(Some),
            Backend::Spark(_) => Ok(None),
        }
    }

    pub fn type_name(&self, sql: SqlType) -> Result<String> {
        let name = self.dialect().type_name(sql);
        name.ok_or_else(|| Error::new(format!("Spark has no exact type for {sql}")))
    }

    pub fn version(&self) -> String {
        match &self.backend {
            Backend::Duck(_) => duck::version(),
            Backend::Spark(session) => format!("{} at {}", session.name(), session.label()),
        }
    }

    /// Whether its queries can call Rust, as those of a cluster cannot.
    pub fn can_call_back(&self) -> bool {
        matches!(self.backend, Backend::Duck(_))
    }

    /// A condition that has `test` judge a source's cell and a target's. It can be used for as
    /// long as the [`Callback`] is kept.
    pub fn call_pair_test(
        &self,
        test: PairTest,
        cells: Sides<CellArrays<Expr>>,
    ) -> Result<(Condition, Callback)> {
        match &self.backend {
            Backend::Duck(_) => Ok(duck::call_pair_test(test, cells)),
            Backend::Spark(_) => Err(Error::bug("a cluster was asked to call back")),
        }
    }

    /// As [`Engine::call_pair_test`], for the text that `form` makes of one cell.
    pub fn call_text_form(
        &self,
        form: TextForm,
        cell: CellArrays<Expr>,
    ) -> Result<(Expr, Callback)> {
        match &self.backend {
            Backend::Duck(_) => Ok(duck::call_text_form(form, cell)),
            Backend::Spark(_) => Err(Error::bug("a cluster was asked to call back")),
        }
    }

    /// Gives each batch of the result to `visit`.
    pub fn stream(
        &self,
        query: impl Into<Query>,
        mut visit: impl FnMut(&RecordBatch) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let query = query.into();
        let started = Instant::now();
        let result = match &self.backend {
            Backend::Duck(duck) => duck.stream(query.as_str(), visit),
            Backend::Spark(session) => spark::stream(session.as_ref(), query.as_str(), &mut visit),
        };
        self.log(query.as_str(), started);
        result
    }

    fn log(&self, sql: &str, started: Instant) {
        match self.backend {
            Backend::Duck(_) => verbose::query("DuckDB", sql, started),
            Backend::Spark(_) => verbose::query_with_double_quoted_text("Spark", sql, started),
        }
    }

    /// A small result, whole.
    pub fn rows(&self, query: impl Into<Query>) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.stream(query, |batch| {
            for row in 0..batch.num_rows() {
                let cells = batch.columns().iter().map(|column| value_at(column, row));
                rows.push(cells.collect::<Result<_>>()?);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(rows)
    }

    /// A small result of `N` whole numbers a row. NULL, as from a sum of nothing, is 0.
    pub fn numbers<const N: usize>(&self, query: impl Into<Query>) -> Result<Vec<[u64; N]>> {
        let number = |value: &Value| {
            if value.is_null() {
                Some(0)
            } else {
                value.decimal()?.to_u64()
            }
        };
        let mut rows = Vec::new();
        for row in self.rows(query)? {
            let numbers: Option<Vec<u64>> = row.iter().map(number).collect();
            let numbers = numbers.and_then(|numbers| numbers.try_into().ok());
            rows.push(numbers.ok_or_else(|| Error::bug("the engine gave an unexpected result"))?);
        }
        Ok(rows)
    }

    pub fn count(&self, rows: &Table) -> Result<u64> {
        match self.numbers(rows.select().column(Expr::count_rows()))?[..] {
            [[count]] => Ok(count),
            _ => Err(Error::bug("the engine gave no count")),
        }
    }

    /// Runs a query, and keeps its result in the engine.
    pub fn materialize(&self, query: impl Into<Query>) -> Result<Relation> {
        let query = query.into();
        let name = fresh_name();
        let started = Instant::now();
        let kept = match &self.backend {
            Backend::Duck(duck) => duck
                .execute(&format!("CREATE TABLE {name} AS {query}"))
                .map(|()| Kept::DuckTable(duck.clone())),
            Backend::Spark(session) => {
                session
                    .view(&name, Source::Query(query.as_str()))
                    .map(|checkpoint| Kept::SparkView {
                        session: session.clone(),
                        checkpoint,
                    })
            }
        };
        self.log(&format!("{name} = {query}"), started);
        Ok(Relation {
            kept: kept?,
            table: Table::raw(name),
        })
    }

    /// A relation of the batches that `fill` gives to its argument. It has at least `columns`. A
    /// batch may bring further columns of bytes, which are NULL in the rows before it.
    pub fn load<T>(
        &self,
        columns: Vec<(String, DataType)>,
        fill: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<T>,
    ) -> Result<(Relation, T)> {
        let fields: Vec<Field> = columns
            .into_iter()
            .map(|(name, data_type)| Field::new(name, data_type, true))
            .collect();
        match &self.backend {
            Backend::Duck(duck) => {
                let (batches, filled) = duck.load(fields, fill)?;
                let table = batches.table();
                Ok((
                    Relation {
                        table,
                        kept: Kept::Batches { _batches: batches },
                    },
                    filled,
                ))
            }
            Backend::Spark(session) => {
                let name = fresh_name();
                let filled = spark::upload(session.as_ref(), &name, &fields, fill)?;
                let kept = Kept::SparkView {
                    session: session.clone(),
                    checkpoint: None,
                };
                Ok((
                    Relation {
                        table: Table::raw(name),
                        kept,
                    },
                    filled,
                ))
            }
        }
    }
}
