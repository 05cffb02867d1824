//! Apache Spark: tables of its catalog, and the Parquet paths and JDBC tables that a cluster reads.

mod catalog;
mod files;
mod in_cluster;
mod jdbc;
mod paths;
mod rows;
#[cfg_attr(not(feature = "spark"), path = "absent.rs")]
mod session;
mod source;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

pub use catalog::connect as catalog;
pub use in_cluster::InCluster;
pub use jdbc::connect as jdbc;
pub use paths::connect as paths;
pub use session::Session;
pub use source::Source;

use crate::base::Result;
use crate::rows::value_at;
use crate::sql::Dialect;

/// The settings of every session. A cluster's own defaults could skip damaged files, turn a failed
/// cast into NULL, or follow its machines' time zone.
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

/// Opens a new session at an `sc://` URL, with Proofload's settings.
pub fn open(url: &str) -> Result<Arc<Session>> {
    let session = Session::open(url)?;
    for (name, value) in SETTINGS {
        session.set(name, value)?;
    }
    Ok(Arc::new(session))
}

/// The session that is already shared for `url`, or else a new one.
///
/// The engine and the locations that it reads share one session, since they have to see each
/// other's views.
pub fn shared(url: &str) -> Result<Arc<Session>> {
    static SESSIONS: Mutex<BTreeMap<String, Weak<Session>>> = Mutex::new(BTreeMap::new());
    let mut sessions = SESSIONS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(session) = sessions.get(url).and_then(Weak::upgrade) {
        return Ok(session);
    }
    let session = open(url)?;
    sessions.insert(url.to_owned(), Arc::downgrade(&session));
    Ok(session)
}

/// A new name for a view, chosen so that the view hides no table.
pub fn fresh_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("proofload_view_{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

/// `name` as an identifier in Spark's SQL.
pub fn quoted(name: &str) -> String {
    Dialect::Spark.quoted(name)
}

/// `text` as a string in Spark's SQL.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

impl Session {
    /// The server's product and version.
    pub fn name(&self) -> String {
        format!("Apache Spark {}", self.version)
    }

    /// Runs a query with a small result, and returns its rows as text. NULL becomes empty text.
    pub fn texts(&self, query: &str) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        self.stream(query, &mut |batch| {
            for row in 0..batch.num_rows() {
                let mut cells = Vec::new();
                for column in batch.columns() {
                    let value = value_at(column.as_ref(), row)?;
                    cells.push(value.spelled().unwrap_or_default());
                }
                rows.push(cells);
            }
            Ok(true)
        })?;
        Ok(rows)
    }

    /// The name and type of each column of a query.
    pub fn describe(&self, query: &str) -> Result<Vec<(String, String)>> {
        let mut columns = Vec::new();
        for row in self.texts(&format!("DESCRIBE QUERY {query}"))? {
            if let [name, spark_type, ..] = &row[..] {
                columns.push((name.clone(), spark_type.clone()));
            }
        }
        Ok(columns)
    }
}
