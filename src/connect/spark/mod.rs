//! Apache Spark: tables of its catalog, and the Parquet paths and JDBC tables that a cluster reads.

mod catalog;
mod files;
mod jdbc;
mod paths;
mod rows;
#[cfg_attr(not(feature = "spark"), path = "absent.rs")]
mod session;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use arrow::array::RecordBatch;

pub use catalog::connect as catalog;
pub use jdbc::connect as jdbc;
pub use paths::connect as paths;
pub use session::Session;

use crate::base::Result;
use crate::stage::value_at;

/// A cluster's own defaults could skip damaged files, turn a failed cast into NULL, or follow its machines' zone.
const SETTINGS: [(&str, &str); 10] = [
    ("spark.sql.session.timeZone", "UTC"),
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.timestampType", "TIMESTAMP_LTZ"),
    ("spark.sql.variable.substitute", "false"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.files.ignoreCorruptFiles", "false"),
    ("spark.sql.files.ignoreMissingFiles", "false"),
    ("spark.sql.parquet.mergeSchema", "true"),
    (
        "spark.sql.sources.partitionColumnTypeInference.enabled",
        "false",
    ),
    ("spark.sql.datetime.java8API.enabled", "true"),
];

/// What a view is of.
pub enum Source<'a> {
    /// A query's rows, computed now and kept by the executors.
    Checkpoint(&'a str),
    Upload(&'a RecordBatch),
    Read {
        format: &'a str,
        path: Option<&'a str>,
        schema: Option<&'a str>,
        options: &'a [(&'a str, &'a str)],
    },
}

/// A table as the cluster that reads it sees it.
pub struct InCluster<'a> {
    pub session: &'a Arc<Session>,
    pub from: &'a str,
    /// For each column, SQL for its exact values. The error says why there is none.
    pub columns: Vec<Result<&'a str, &'a str>>,
}

pub fn open(url: &str) -> Result<Arc<Session>> {
    let session = Session::open(url)?;
    SETTINGS
        .into_iter()
        .try_for_each(|(name, value)| session.set(name, value))?;
    Ok(Arc::new(session))
}

/// The one session of the engine and of the locations that it reads, which have to see each other's views.
pub fn shared(url: &str) -> Result<Arc<Session>> {
    static OPEN: Mutex<BTreeMap<String, Weak<Session>>> = Mutex::new(BTreeMap::new());
    let mut known = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    let session = known
        .get(url)
        .and_then(Weak::upgrade)
        .map_or_else(|| open(url), Ok)?;
    known.insert(url.to_owned(), Arc::downgrade(&session));
    Ok(session)
}

/// A name for a view that hides no table.
pub fn fresh_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("proofload_view_{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

pub fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

impl Session {
    pub fn name(&self) -> String {
        format!("Apache Spark {}", self.version)
    }

    /// A small result as text, in which NULL is empty.
    pub fn texts(&self, query: &str) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        self.stream(query, &mut |batch| {
            for row in 0..batch.num_rows() {
                let cell = |column: &_| Ok(value_at(column, row)?.spelled().unwrap_or_default());
                rows.push(
                    batch
                        .columns()
                        .iter()
                        .map(|column| cell(column.as_ref()))
                        .collect::<Result<_>>()?,
                );
            }
            Ok(true)
        })?;
        Ok(rows)
    }

    /// The name and type of each column of a query.
    pub fn describe(&self, query: &str) -> Result<Vec<(String, String)>> {
        let pair = |row: Vec<String>| Some((row.first()?.clone(), row.get(1)?.clone()));
        Ok(self
            .texts(&format!("DESCRIBE QUERY {query}"))?
            .into_iter()
            .filter_map(pair)
            .collect())
    }
}
