//! What a session can make a view of.

use arrow::array::RecordBatch;

/// Where the rows of a view come from.
pub enum Source<'a> {
    /// A query's rows. A server that can has its executors compute and keep them now.
    Query(&'a str),
    /// Rows that are sent from this process.
    Upload(&'a RecordBatch),
    /// What one of Spark's data sources reads, such as `parquet` or `jdbc`.
    Read {
        format: &'a str,
        path: Option<&'a str>,
        schema: Option<&'a str>,
        options: &'a [(&'a str, &'a str)],
    },
}
