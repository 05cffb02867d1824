//! Staging and queries, in DuckDB or in a cluster of Spark.

mod dialect;
mod duck;
mod expression;
mod samples;
mod spark;
mod staged;
mod tree;

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;

pub use dialect::Dialect;
pub use duck::BYTES_PER_THREAD;
pub use expression::{Expression, Guarded, Parsed, ScopeColumn};
pub use samples::Samples;
pub use staged::{Staged, StagedColumn};
pub use tree::{Node, Operation};

use crate::base::{Error, Progress, Result};
use crate::connect::spark::{Session, Source, fresh_name};
use crate::stage::{SqlType, value_at};
use crate::value::{Rule, Value};
use duck::{Batches, Duck};

#[derive(Clone, Default)]
pub struct Options {
    pub memory_limit: Option<u64>,
    pub progress: Progress,
    /// Parquet files that the engine may read in place. It can open no other file.
    pub readable: Vec<PathBuf>,
    /// With one, it is the engine.
    pub cluster: Option<Arc<Session>>,
}

#[derive(Clone)]
pub struct Engine(Arc<Inner>);

struct Inner {
    backend: Backend,
    progress: Progress,
    readable: Vec<PathBuf>,
}

enum Backend {
    Duck(Box<Duck>),
    Spark(Arc<Session>),
}

/// A table in the engine, dropped with this.
pub struct Relation {
    engine: Engine,
    /// What stands after FROM. It is a plain name if the relation is a query's result.
    pub name: String,
    checkpoint: Option<String>,
    held: Option<Arc<Batches>>,
}

impl Drop for Relation {
    fn drop(&mut self) {
        // If this fails, the table goes with the engine.
        _ = match &self.engine.0.backend {
            Backend::Duck(_) if self.held.is_some() => Ok(()),
            Backend::Duck(duck) => duck.execute(&format!("DROP TABLE IF EXISTS {}", self.name)),
            Backend::Spark(session) => session.forget(&self.name, self.checkpoint.take()),
        };
    }
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Engine {
    pub fn start(
        Options {
            memory_limit,
            progress,
            readable,
            cluster,
        }: Options,
    ) -> Result<Engine> {
        let backend = cluster.map(Backend::Spark).map_or_else(
            || {
                Duck::start(memory_limit, &readable)
                    .map(Box::new)
                    .map(Backend::Duck)
            },
            Ok,
        )?;
        Ok(Engine(Arc::new(Inner {
            backend,
            progress,
            readable,
        })))
    }

    pub fn progress(&self) -> &Progress {
        &self.0.progress
    }

    pub fn dialect(&self) -> Dialect {
        if self.cluster().is_some() {
            Dialect::Spark
        } else {
            Dialect::DuckDb
        }
    }

    pub fn cluster(&self) -> Option<&Arc<Session>> {
        if let Backend::Spark(session) = &self.0.backend {
            Some(session)
        } else {
            None
        }
    }

    /// The bytes that queries have before they spill. A cluster does not say.
    pub fn memory(&self) -> Option<u64> {
        if let Backend::Duck(duck) = &self.0.backend {
            Some(duck.memory)
        } else {
            None
        }
    }

    /// SQL that has `rule` itself judge two cells, each given as the postcard bytes of a [`Value`].
    /// `None` for a cluster, which cannot call back.
    pub fn same_by_rule(&self, rule: &Rule, source: &str, target: &str) -> Option<String> {
        if let Backend::Duck(duck) = &self.0.backend {
            Some(duck.same_by_rule(rule, source, target))
        } else {
            None
        }
    }

    pub fn type_name(&self, sql: SqlType) -> Result<String> {
        self.dialect()
            .type_name(sql)
            .ok_or_else(|| Error::new(format!("Spark has no exact type for {sql}")))
    }

    pub fn version(&self) -> Result<String> {
        match &self.0.backend {
            Backend::Duck(duck) => duck.version(),
            Backend::Spark(session) => Ok(format!("{} at {}", session.name(), session.label)),
        }
    }

    /// Gives each batch of the result to `visit`, until that gives false.
    pub fn stream(
        &self,
        sql: &str,
        mut visit: impl FnMut(&RecordBatch) -> Result<bool>,
    ) -> Result<()> {
        match &self.0.backend {
            Backend::Duck(duck) => duck.stream(sql, visit),
            Backend::Spark(session) => spark::stream(session, sql, &mut visit),
        }
    }

    /// A small result, whole.
    pub fn rows(&self, sql: &str) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.stream(sql, |batch| {
            for row in 0..batch.num_rows() {
                rows.push(
                    batch
                        .columns()
                        .iter()
                        .map(|column| value_at(column, row))
                        .collect::<Result<_>>()?,
                );
            }
            Ok(true)
        })?;
        Ok(rows)
    }

    /// A small result of `N` whole numbers a row. NULL, as from a sum of nothing, is 0.
    pub fn numbers<const N: usize>(&self, sql: &str) -> Result<Vec<[u64; N]>> {
        let number = |value: &Value| {
            if value.is_null() {
                Some(0)
            } else {
                bigdecimal::ToPrimitive::to_u64(&value.decimal()?)
            }
        };
        let row = |row: Vec<Value>| {
            row.iter()
                .map(number)
                .collect::<Option<Vec<_>>>()?
                .try_into()
                .ok()
        };
        self.rows(sql)?
            .into_iter()
            .map(row)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::new("the engine gave an unexpected result"))
    }

    pub fn count(&self, from: &str) -> Result<u64> {
        Ok(self
            .numbers(&format!("SELECT count(*) FROM {from}"))?
            .into_iter()
            .map(|[count]| count)
            .sum())
    }

    pub fn materialize(&self, query: &str) -> Result<Relation> {
        let name = fresh_name();
        let checkpoint = match &self.0.backend {
            Backend::Duck(duck) => duck
                .execute(&format!("CREATE TABLE {name} AS {query}"))
                .map(|()| None),
            Backend::Spark(session) => session.view(&name, Source::Checkpoint(query)),
        };
        Ok(Relation {
            checkpoint: checkpoint?,
            engine: self.clone(),
            name,
            held: None,
        })
    }

    /// A table of `row_no` and `columns`, filled with the batches that `fill` gives to its argument.
    /// A batch may bring further columns of bytes, which are NULL in the rows before it.
    pub fn load<T>(
        &self,
        has_cases: bool,
        columns: &[(String, SqlType)],
        fill: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<T>,
    ) -> Result<(Relation, T)> {
        let mut relation = Relation {
            engine: self.clone(),
            name: fresh_name(),
            checkpoint: None,
            held: None,
        };
        let mut all = vec![("row_no".to_owned(), "BIGINT".to_owned(), DataType::Int64)];
        all.extend(
            has_cases.then(|| ("case_no".to_owned(), "INTEGER".to_owned(), DataType::Int32)),
        );
        for (name, sql) in columns {
            all.push((name.clone(), self.type_name(*sql)?, sql.arrow()));
        }
        let (held, filled) = match &self.0.backend {
            Backend::Duck(duck) => duck.load(
                &relation.name,
                &Vec::from_iter(all.into_iter().map(|(name, sql, _)| (name, sql))),
                fill,
            )?,
            Backend::Spark(session) => {
                let columns = Vec::from_iter(all.into_iter().map(|(name, _, arrow)| (name, arrow)));
                (
                    None,
                    spark::upload(session, &relation.name, &columns, fill)?,
                )
            }
        };
        if let Some(batches) = held {
            (relation.name, relation.held) = (batches.sql(), Some(batches));
        }
        Ok((relation, filled))
    }
}
