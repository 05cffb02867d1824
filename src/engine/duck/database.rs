//! The database in memory that runs the comparisons.

use std::ffi::CStr;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::Field;
use duckdb::{Config, Connection};

use super::arrow_scan::ArrowScan;
use super::batches::{self, Batches, BatchesBuilder};
use super::callback::{PAIR_TEST, PairTestFunction, TEXT_FORM, TextFormFunction};
use crate::base::scratch::{self, Scratch};
use crate::base::{Error, ErrorKind, RedactableText, Result, cores, verbose};

/// With less for each of its threads, a join fails where it should spill.
pub const BYTES_PER_THREAD: u64 = 96 << 20;

pub struct Duck {
    /// It is opened when the first query needs it. Two equal sides never do.
    database: OnceLock<Result<Database>>,
    memory_limit: Option<u64>,
    /// Set once `reverse` has been replaced.
    pub(super) reverse: OnceLock<Result<()>>,
    // Last, so that it is removed after the database has closed its files.
    scratch: Scratch,
}

struct Database {
    root: Mutex<Connection>,
    idle: Mutex<Vec<Connection>>,
    /// The bytes that DuckDB itself may use.
    memory: u64,
    /// How many more bytes of batches may be kept in memory beside it.
    batch_memory: Arc<AtomicU64>,
}

/// Text as an SQL literal.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn version() -> String {
    // SAFETY: DuckDB gives a pointer to a constant string.
    let version = unsafe { CStr::from_ptr(duckdb::ffi::duckdb_library_version()) };
    format!("DuckDB {}", version.to_string_lossy())
}

/// DuckDB's error in words for a user.
pub(super) fn failed(cause: duckdb::Error) -> Error {
    let message = cause.to_string();
    // What follows these repeats our own SQL, or gives advice that a user cannot take.
    let message = message.split("\n\n").next().unwrap_or_default();
    let message = message
        .split("\n\tCandidate")
        .next()
        .unwrap_or_default()
        .trim();
    if message.contains(scratch::PREFIX) || message.contains("temp_directory") {
        Error::new(format!(
            "the engine cannot use its scratch folder: {message}"
        ))
        .help("free some space, or name another folder with --temp-dir")
    } else if message.starts_with("Out of Memory") {
        Error::new("the engine ran out of memory")
            .help("raise --memory-limit")
            .of_kind(ErrorKind::OutOfMemory)
    } else if ["Binder", "Catalog", "Parser"]
        .iter()
        .any(|stage| message.starts_with(stage))
    {
        Error::new(message)
    } else {
        // An error that comes from running a query may quote a value.
        Error::new(RedactableText::default().any_data(message))
    }
}

impl Database {
    fn open(memory_limit: Option<u64>, scratch: &Path) -> duckdb::Result<Database> {
        let config = Config::default()
            .with(
                "temp_directory",
                scratch.join("spill").display().to_string(),
            )?
            .with("autoinstall_known_extensions", "false")?
            .with("autoload_known_extensions", "false")?
            // It would lift an expression out of the TRY around it.
            .with("disabled_optimizers", "common_subexpressions")?
            // A checkpoint compresses every table, which costs more than the whole comparison.
            .with("checkpoint_threshold", "1000TB")?
            // Every query that needs an order asks for one.
            .with("preserve_insertion_order", "false")?;
        let root = Connection::open_in_memory_with_flags(config)?;
        root.register_table_function::<ArrowScan>(batches::SCAN_FUNCTION)?;
        root.register_scalar_function::<PairTestFunction>(PAIR_TEST)?;
        root.register_scalar_function::<TextFormFunction>(TEXT_FORM)?;

        let limit = match memory_limit {
            Some(limit) => limit,
            None => half_the_memory(&root)?,
        };
        // Most of a small limit is DuckDB's, since batches wait on disk at little cost.
        let batch_memory = (limit / 3).saturating_sub(256 << 20).max(limit / 32);
        let memory = limit - batch_memory;
        let threads = (memory / BYTES_PER_THREAD).clamp(1, cores() as u64);
        root.execute_batch(&format!(
            "SET memory_limit = '{memory}B';
             SET threads = {threads};
             SET GLOBAL TimeZone = 'UTC';
             SET GLOBAL Calendar = 'gregorian';
             SET GLOBAL arrow_large_buffer_size = true;
             SET enable_external_access = false;
             SET allowed_configs = ['operator_memory_limit'];
             SET lock_configuration = true"
        ))?;
        Ok(Database {
            root: Mutex::new(root),
            idle: Mutex::default(),
            memory,
            batch_memory: Arc::new(batch_memory.into()),
        })
    }

    fn connect(&self) -> duckdb::Result<Connection> {
        let root = self.root.lock().unwrap_or_else(PoisonError::into_inner);
        let connection = root.try_clone()?;
        // A join that spills would take nine tenths, and leave too little for the table that it
        // fills.
        connection.execute_batch(&format!(
            "SET operator_memory_limit = '{}B'",
            self.memory / 2
        ))?;
        Ok(connection)
    }
}

/// Half of the machine's memory, or of the container's. The rest is for reading, and for what the
/// engine does not count.
fn half_the_memory(connection: &Connection) -> duckdb::Result<u64> {
    // DuckDB's own default is four fifths.
    let query = "SELECT (parse_formatted_bytes(current_setting('memory_limit')) // 8 * 5)::UBIGINT";
    connection.query_row(query, [], |row| row.get(0))
}

impl Duck {
    pub fn start(memory_limit: Option<u64>) -> Result<Arc<Duck>> {
        let scratch =
            Scratch::new(&tempfile::env::temp_dir(), scratch::PREFIX).map_err(|cause| {
                Error::new(format!("cannot make a scratch folder: {cause}"))
                    .help("name another folder with --temp-dir")
            })?;
        Ok(Arc::new(Duck {
            database: OnceLock::new(),
            memory_limit,
            reverse: OnceLock::new(),
            scratch,
        }))
    }

    fn database(&self) -> Result<&Database> {
        let open = || {
            let started = Instant::now();
            let database = Database::open(self.memory_limit, self.scratch.path());
            verbose::step("started DuckDB", started);
            database.map_err(failed)
        };
        self.database
            .get_or_init(open)
            .as_ref()
            .map_err(Error::clone)
    }

    /// The bytes that queries have before they spill.
    pub fn memory(&self) -> Result<u64> {
        Ok(self.database()?.memory)
    }

    /// Runs `work` on a connection that no other thread is using.
    pub(super) fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let database = self.database()?;
        let idle = || database.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let connection = match spare {
            Some(connection) => connection,
            None => database.connect().map_err(failed)?,
        };
        let result = work(&connection);
        idle().push(connection);
        result
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.execute_batch(sql).map_err(failed))
    }

    /// Gives each batch of the result to `visit`.
    pub fn stream(
        &self,
        sql: &str,
        mut visit: impl FnMut(&RecordBatch) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.with(|connection| {
            let mut statement = connection.prepare(sql).map_err(failed)?;
            for batch in statement.stream_arrow([]).map_err(failed)? {
                if visit(&batch.map_err(failed)?)?.is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// As [`crate::engine::Engine::load`].
    pub fn load<T>(
        &self,
        fields: Vec<Field>,
        fill: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<T>,
    ) -> Result<(Arc<Batches>, T)> {
        let mut builder = BatchesBuilder::new(fields);
        let filled = fill(&mut |batch| builder.add(batch, &self.database()?.batch_memory))?;
        Ok((builder.finish()?, filled))
    }
}
