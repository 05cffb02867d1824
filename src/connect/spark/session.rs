//! A session with a server that speaks Spark's SQL: a cluster, or a Databricks SQL warehouse.

use arrow::array::RecordBatch;

use super::Source;
use crate::base::Result;
use crate::rows::value_at;

/// Takes each batch of a result, and returns whether it wants more.
pub type Visit<'a> = dyn FnMut(RecordBatch) -> Result<bool> + 'a;

/// Dropping it ends whatever it has on the server.
pub trait Session: Send + Sync {
    /// The server, without secrets, such as `sc://host:port`.
    fn label(&self) -> &str;

    /// The server's product and version.
    fn name(&self) -> &str;

    /// Runs a query. Unless `visit` stops it, it succeeds only if the result was complete.
    fn stream(&self, query: &str, visit: &mut Visit) -> Result<()>;

    /// Makes a view that only this session sees.
    ///
    /// If the server keeps its rows, it returns the id that [`Session::forget`] needs to free them.
    fn view(&self, name: &str, source: Source) -> Result<Option<String>>;

    /// Drops a view, and frees its rows if the server kept them.
    fn forget(&self, name: &str, kept: Option<String>) -> Result<()>;

    /// Whether the server keeps the rows of a [`Source::Query`]. Otherwise it computes them anew for
    /// each use, so the query has to give the same rows every time.
    fn keeps_results(&self) -> bool;

    /// Whether a failure was the connection's, and not a query's.
    fn is_lost(&self) -> bool;

    /// What it can do with files, if it is a cluster.
    fn cluster(&self) -> Option<&dyn Cluster>;

    /// Runs a query with a small result, and returns its rows as text. NULL becomes empty text.
    fn texts(&self, query: &str) -> Result<Vec<Vec<String>>> {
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
    fn describe(&self, query: &str) -> Result<Vec<(String, String)>> {
        let mut columns = Vec::new();
        for row in self.texts(&format!("{DESCRIBE}{query}"))? {
            if let [name, spark_type, ..] = &row[..] {
                columns.push((name.clone(), spark_type.clone()));
            }
        }
        Ok(columns)
    }
}

/// What [`Session::describe`] puts before a query.
pub const DESCRIBE: &str = "DESCRIBE QUERY ";

/// What a cluster can do, and a warehouse cannot.
pub trait Cluster {
    /// Begins another session on the same connection, which has only these `settings` of its own.
    fn apart(&self, settings: &[(&str, &str)]) -> Result<Box<dyn Session>>;

    /// Has the cluster write a query's rows into a folder, which must be new unless `appends`.
    fn write(&self, query: &str, format: &str, path: &str, appends: bool) -> Result<()>;
}
