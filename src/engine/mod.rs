//! Staging and queries. Nothing else imports DuckDB, but for the connector that reads its files.

mod expression;
mod staged;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use duckdb::{Config, Connection};

pub use expression::{Expression, Parsed, ScopeColumn, view};
pub use staged::{Staged, StagedColumn};

use crate::base::scratch::{self, Scratch};
use crate::base::{Error, Progress, Result, Sentence, cores};
use crate::stage::value_at;
use crate::value::Value;

#[derive(Clone, Default)]
pub struct Options {
    pub memory_limit: Option<u64>,
    pub progress: Progress,
    /// Parquet files that the engine may read in place. It can open no other file.
    pub readable: Vec<PathBuf>,
}

/// With less for each of its threads, a join fails where it should spill.
pub const BYTES_A_THREAD: u64 = 96 << 20;

#[derive(Clone)]
pub struct Engine(Arc<Inner>);

struct Inner {
    root: Mutex<Connection>,
    idle: Mutex<Vec<Connection>>,
    tables: AtomicU64,
    progress: Progress,
    readable: Vec<PathBuf>,
    // Last, so that it is removed after the database has closed its files.
    _scratch: Scratch,
}

/// A table in the engine, dropped with this.
pub struct Relation {
    engine: Engine,
    pub name: String,
}

impl Drop for Relation {
    fn drop(&mut self) {
        // If this fails, the table goes with the engine.
        _ = self.engine.execute(&format!("DROP TABLE IF EXISTS {}", self.name));
    }
}

fn failed(cause: duckdb::Error) -> Error {
    let said = cause.to_string();
    // What follows repeats our own SQL, or gives advice that a user cannot take.
    let said = said.split("\n\n").next().unwrap_or_default().split("\n\tCandidate").next().unwrap_or_default().trim();
    match said {
        _ if said.starts_with("Out of Memory") && !said.contains("temp_directory") => {
            Error::new("the engine ran out of memory").help("raise --memory-limit")
        }
        _ if said.contains(scratch::PREFIX) || said.contains("temp_directory") => {
            Error::new(format!("the engine cannot use its scratch folder: {said}"))
                .help("free some space, or name another folder with --temp-dir")
        }
        _ if said.starts_with("Binder") || said.starts_with("Catalog") || said.starts_with("Parser") => {
            Error::new(said)
        }
        _ => Error::new(Sentence::default().any_data(said)),
    }
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Of the machine or the container. The rest is for reading, and for what the engine does not count.
fn half_the_memory(connection: &Connection) -> Result<u64> {
    // DuckDB's own default is four fifths.
    let query = "SELECT (parse_formatted_bytes(current_setting('memory_limit')) // 8 * 5)::UBIGINT";
    connection.query_row(query, [], |row| row.get(0)).map_err(failed)
}

impl Engine {
    pub fn start(options: Options) -> Result<Engine> {
        let Options { memory_limit, progress, readable } = options;
        let unusable = |cause| {
            Error::new(format!("cannot make a scratch folder: {cause}")).help("name another folder with --temp-dir")
        };
        let scratch = Scratch::new(&tempfile::env::temp_dir(), scratch::PREFIX).map_err(unusable)?;
        // The first would lift an expression out of the TRY around it. The others would trust a file's own statistics.
        let untrusted = if readable.is_empty() { "" } else { ",statistics_propagation,join_filter_pushdown" };
        let settings = [
            ("temp_directory", scratch.path().join("spill").display().to_string()),
            ("autoinstall_known_extensions", "false".to_owned()),
            ("autoload_known_extensions", "false".to_owned()),
            ("disabled_optimizers", format!("common_subexpressions{untrusted}")),
            // A checkpoint compresses every table, which costs more than the whole comparison.
            ("checkpoint_threshold", "1000TB".to_owned()),
            // Every query that needs an order asks for one.
            ("preserve_insertion_order", "false".to_owned()),
        ];
        let config = settings.into_iter().try_fold(Config::default(), |config, (name, value)| config.with(name, value));
        let root = config.and_then(Connection::open_in_memory_with_flags).map_err(failed)?;
        let memory = memory_limit.map_or_else(|| half_the_memory(&root), Ok)?;
        let threads = (memory / BYTES_A_THREAD).clamp(1, cores() as u64);
        let paths: Vec<String> = readable.iter().map(|path| literal(&path.to_string_lossy())).collect();
        root.execute_batch(&format!(
            "SET memory_limit = '{memory}B'; SET threads = {threads}; SET allowed_paths = [{}];
             SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET GLOBAL arrow_large_buffer_size = true;
             SET enable_external_access = false; SET lock_configuration = true",
            paths.join(", ")
        ))
        .map_err(failed)?;
        Ok(Engine(Arc::new(Inner {
            root: Mutex::new(root),
            idle: Mutex::default(),
            tables: AtomicU64::new(0),
            progress,
            readable,
            _scratch: scratch,
        })))
    }

    pub fn progress(&self) -> &Progress {
        &self.0.progress
    }

    pub fn version(&self) -> Result<String> {
        self.with(|connection| connection.version().map(|version| format!("DuckDB {version}")).map_err(failed))
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = || self.0.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let connection = spare.map_or_else(
            || self.0.root.lock().unwrap_or_else(PoisonError::into_inner).try_clone().map_err(failed),
            Ok,
        )?;
        let result = work(&connection);
        idle().push(connection);
        result
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.execute_batch(sql).map_err(failed))
    }

    /// Gives each batch of the result to `visit`, until that gives false.
    pub fn stream(&self, sql: &str, mut visit: impl FnMut(&RecordBatch) -> Result<bool>) -> Result<()> {
        self.with(|connection| {
            let mut statement = connection.prepare(sql).map_err(failed)?;
            for batch in statement.stream_arrow([]).map_err(failed)? {
                if !visit(&batch.map_err(failed)?)? {
                    break;
                }
            }
            Ok(())
        })
    }

    /// A small result, whole.
    pub fn rows(&self, sql: &str) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.stream(sql, |batch| {
            for row in 0..batch.num_rows() {
                rows.push(batch.columns().iter().map(|column| value_at(column, row)).collect::<Result<_>>()?);
            }
            Ok(true)
        })?;
        Ok(rows)
    }

    /// A small result of `N` whole numbers a row. NULL, as from a sum of nothing, is 0.
    pub fn numbers<const N: usize>(&self, sql: &str) -> Result<Vec<[u64; N]>> {
        let number =
            |value: &Value| if value.is_null() { Some(0) } else { bigdecimal::ToPrimitive::to_u64(&value.decimal()?) };
        let row = |row: Vec<Value>| row.iter().map(number).collect::<Option<Vec<_>>>()?.try_into().ok();
        self.rows(sql)?
            .into_iter()
            .map(row)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::new("the engine gave an unexpected result"))
    }

    pub fn count(&self, from: &str) -> Result<u64> {
        Ok(self.numbers(&format!("SELECT count(*) FROM {from}"))?.into_iter().map(|[count]| count).sum())
    }

    fn create(&self, definition: &str) -> Result<Relation> {
        let name = format!("t{}", self.0.tables.fetch_add(1, Ordering::Relaxed));
        self.execute(&format!("CREATE TABLE {name} {definition}"))?;
        Ok(Relation { engine: self.clone(), name })
    }

    pub fn materialize(&self, query: &str) -> Result<Relation> {
        self.create(&format!("AS {query}"))
    }

    /// A table of `columns`, filled with the batches that `fill` gives to its argument.
    /// A batch may bring further columns of bytes, which are NULL in the rows before it.
    pub fn load<T>(
        &self,
        columns: &[(String, String)],
        fill: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<T>,
    ) -> Result<(Relation, T)> {
        let definitions: Vec<String> = columns.iter().map(|(name, sql_type)| format!("{name} {sql_type}")).collect();
        let relation = self.create(&format!("({})", definitions.join(", ")))?;
        let mut known: std::collections::HashSet<String> = columns.iter().map(|(name, _)| name.clone()).collect();
        let filled = self.with(|connection| {
            let mut appender: Option<duckdb::Appender> = None;
            let mut unflushed = 0;
            let filled = fill(&mut |batch| {
                if appender.is_none() || batch.num_columns() != known.len() {
                    appender.take().map_or(Ok(()), |mut appender| appender.flush()).map_err(failed)?;
                    let names: Vec<&str> =
                        batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
                    for name in names.iter().filter(|name| known.insert((**name).to_owned())) {
                        connection
                            .execute_batch(&format!("ALTER TABLE {} ADD COLUMN {name} BLOB", relation.name))
                            .map_err(failed)?;
                    }
                    appender = Some(connection.appender_with_columns(&relation.name, &names).map_err(failed)?);
                }
                let Some(appender) = &mut appender else { return Ok(()) };
                unflushed += batch.get_array_memory_size();
                appender.append_record_batch(batch).map_err(failed)?;
                if unflushed > MOST_UNFLUSHED_BYTES {
                    unflushed = 0;
                    appender.flush().map_err(failed)?;
                }
                Ok(())
            })?;
            appender.map_or(Ok(()), |mut appender| appender.flush()).map_err(failed)?;
            Ok(filled)
        })?;
        Ok((relation, filled))
    }
}

/// The appender flushes by a count of rows, which would let large cells fill the memory.
const MOST_UNFLUSHED_BYTES: usize = 16 << 20;
