//! DuckDB as the engine. Nothing else imports it, but for the connector that reads its files.

mod expression;
mod held;
mod pairwise;
mod tree;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::RecordBatch;
use duckdb::{Appender, Config, Connection};

pub use expression::view;
pub use held::Batches;
pub use tree::tree;

use super::literal;
use crate::base::scratch::{self, Scratch};
use crate::base::{Error, RedactableText, Result, cores};
use crate::value::Rule;
use held::Share;
use pairwise::Rules;

/// With less for each of its threads, a join fails where it should spill.
pub const BYTES_PER_THREAD: u64 = 96 << 20;

pub struct Duck {
    root: Mutex<Connection>,
    idle: Mutex<Vec<Connection>>,
    pub memory: u64,
    /// How many more bytes of batches may be held, where DuckDB could not spill them.
    may_hold: Arc<AtomicU64>,
    rules: Rules,
    /// Set once `reverse` has been replaced.
    reverse: OnceLock<Result<()>>,
    // Last, so that it is removed after the database has closed its files.
    _scratch: Scratch,
}

fn failed(cause: duckdb::Error) -> Error {
    let said = cause.to_string();
    // What follows repeats our own SQL, or gives advice that a user cannot take.
    let said = said
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .split("\n\tCandidate")
        .next()
        .unwrap_or_default()
        .trim();
    match said {
        _ if said.starts_with("Out of Memory") && !said.contains("temp_directory") => {
            Error::new("the engine ran out of memory").help("raise --memory-limit")
        }
        _ if said.contains(scratch::PREFIX) || said.contains("temp_directory") => {
            Error::new(format!("the engine cannot use its scratch folder: {said}"))
                .help("free some space, or name another folder with --temp-dir")
        }
        _ if said.starts_with("Binder")
            || said.starts_with("Catalog")
            || said.starts_with("Parser") =>
        {
            Error::new(said)
        }
        _ => Error::new(RedactableText::default().any_data(said)),
    }
}

/// Of the machine or the container. The rest is for reading, and for what the engine does not count.
fn half_the_memory(connection: &Connection) -> Result<u64> {
    // DuckDB's own default is four fifths.
    let query = "SELECT (parse_formatted_bytes(current_setting('memory_limit')) // 8 * 5)::UBIGINT";
    connection
        .query_row(query, [], |row| row.get(0))
        .map_err(failed)
}

impl Duck {
    pub fn start(memory_limit: Option<u64>, readable: &[PathBuf]) -> Result<Duck> {
        let unusable = |cause| {
            Error::new(format!("cannot make a scratch folder: {cause}"))
                .help("name another folder with --temp-dir")
        };
        let scratch =
            Scratch::new(&tempfile::env::temp_dir(), scratch::PREFIX).map_err(unusable)?;
        // The first would lift an expression out of the TRY around it. The others would trust a file's own statistics.
        let untrusted = if readable.is_empty() {
            ""
        } else {
            ",statistics_propagation,join_filter_pushdown"
        };
        let settings = [
            (
                "temp_directory",
                scratch.path().join("spill").display().to_string(),
            ),
            ("autoinstall_known_extensions", "false".to_owned()),
            ("autoload_known_extensions", "false".to_owned()),
            (
                "disabled_optimizers",
                format!("common_subexpressions{untrusted}"),
            ),
            // A checkpoint compresses every table, which costs more than the whole comparison.
            ("checkpoint_threshold", "1000TB".to_owned()),
            // Every query that needs an order asks for one.
            ("preserve_insertion_order", "false".to_owned()),
        ];
        let config = settings
            .into_iter()
            .try_fold(Config::default(), |config, (name, value)| {
                config.with(name, value)
            });
        let root = config
            .and_then(Connection::open_in_memory_with_flags)
            .map_err(failed)?;
        let memory = memory_limit.map_or_else(|| half_the_memory(&root), Ok)?;
        // A small limit is all DuckDB's.
        let may_hold = (memory / 3).saturating_sub(256 << 20);
        let memory = memory - may_hold;
        root.register_table_function::<held::Scan>(held::FUNCTION)
            .map_err(failed)?;
        let rules = Rules::default();
        root.register_scalar_function_with_state::<Rules>(pairwise::FUNCTION, &rules)
            .map_err(failed)?;
        let threads = (memory / BYTES_PER_THREAD).clamp(1, cores() as u64);
        let paths: Vec<String> = readable
            .iter()
            .map(|path| literal(&path.to_string_lossy()))
            .collect();
        root.execute_batch(&format!(
            "SET memory_limit = '{memory}B'; SET threads = {threads}; SET allowed_paths = [{}];
             SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET GLOBAL arrow_large_buffer_size = true;
             SET enable_external_access = false; SET allowed_configs = ['operator_memory_limit']; SET lock_configuration = true",
            paths.join(", ")
        ))
        .map_err(failed)?;
        Ok(Duck {
            root: Mutex::new(root),
            idle: Mutex::default(),
            memory,
            may_hold: Arc::new(may_hold.into()),
            rules,
            reverse: OnceLock::new(),
            _scratch: scratch,
        })
    }

    /// As [`super::Engine::same_by_rule`].
    pub fn same_by_rule(&self, rule: &Rule, source: &str, target: &str) -> String {
        format!(
            "coalesce({}({}::UBIGINT, {source}, {target}), false)",
            pairwise::FUNCTION,
            self.rules.add(rule)
        )
    }

    pub fn version(&self) -> Result<String> {
        self.with(|connection| {
            connection
                .version()
                .map(|version| format!("DuckDB {version}"))
                .map_err(failed)
        })
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let connect = || {
            let connection = self
                .root
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .try_clone()?;
            // A join that spills would take nine tenths, and leave too little for the table that it fills.
            connection
                .execute_batch(&format!(
                    "SET operator_memory_limit = '{}B'",
                    self.memory / 2
                ))
                .map(|()| connection)
        };
        let connection = spare.map_or_else(connect, Ok).map_err(failed)?;
        let result = work(&connection);
        idle().push(connection);
        result
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.execute_batch(sql).map_err(failed))
    }

    /// Gives each batch of the result to `visit`, until that gives false.
    pub fn stream(
        &self,
        sql: &str,
        mut visit: impl FnMut(&RecordBatch) -> Result<bool>,
    ) -> Result<()> {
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

    /// As [`super::Engine::load`]. Batches are held as they are while there is room, and else go into `table`.
    pub fn load<T>(
        &self,
        table: &str,
        columns: &[(String, String)],
        fill: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<T>,
    ) -> Result<(Option<Arc<Batches>>, T)> {
        self.with(|connection| {
            let create = || {
                let definitions: Vec<String> = columns
                    .iter()
                    .map(|(name, sql_type)| format!("{name} {sql_type}"))
                    .collect();
                connection
                    .execute_batch(&format!(
                        "CREATE TABLE {table} ({})",
                        definitions.join(", ")
                    ))
                    .map_err(failed)
            };
            let known = columns.iter().map(|(name, _)| name.clone()).collect();
            let mut filling = Filling {
                connection,
                table,
                known,
                appender: None,
                unflushed: 0,
            };
            let mut held = Some((Vec::new(), Share::of(&self.may_hold)));
            let filled = fill(&mut |batch| {
                if let Some((batches, share)) = &mut held
                    && share.take(batch.get_array_memory_size() as u64)
                {
                    batches.push(batch);
                    return Ok(());
                }
                let (earlier, _share) = held
                    .take()
                    .map(|held| create().map(|()| held))
                    .transpose()?
                    .unzip();
                earlier
                    .into_iter()
                    .flatten()
                    .chain([batch])
                    .try_for_each(|batch| filling.append(batch))
                    .map_err(failed)
            })?;
            let Some((batches, share)) = held else {
                return filling.close().map_err(failed).map(|()| (None, filled));
            };
            let Some(batches) = Batches::hold(batches, share) else {
                return create().map(|()| (None, filled));
            };
            Ok((Some(batches), filled))
        })
    }
}

/// The appender flushes by a count of rows, which would let large cells fill the memory.
const MAX_UNFLUSHED_BYTES: usize = 32 << 20;

struct Filling<'a> {
    connection: &'a Connection,
    table: &'a str,
    known: HashSet<String>,
    appender: Option<Appender<'a>>,
    unflushed: usize,
}

impl Filling<'_> {
    fn append(&mut self, batch: RecordBatch) -> duckdb::Result<()> {
        if self.appender.is_none() || batch.num_columns() != self.known.len() {
            self.close()?;
            let names: Vec<&str> = batch
                .schema_ref()
                .fields()
                .iter()
                .map(|field| field.name().as_str())
                .collect();
            for name in names
                .iter()
                .filter(|name| self.known.insert((**name).to_owned()))
            {
                self.connection.execute_batch(&format!(
                    "ALTER TABLE {} ADD COLUMN {name} BLOB",
                    self.table
                ))?;
            }
            self.appender = Some(self.connection.appender_with_columns(self.table, &names)?);
        }
        let Some(appender) = &mut self.appender else {
            return Ok(());
        };
        self.unflushed += batch.get_array_memory_size();
        appender.append_record_batch(batch)?;
        if self.unflushed > MAX_UNFLUSHED_BYTES {
            self.unflushed = 0;
            appender.flush()?;
        }
        Ok(())
    }

    fn close(&mut self) -> duckdb::Result<()> {
        self.appender
            .take()
            .map_or(Ok(()), |mut appender| appender.flush())
    }
}
