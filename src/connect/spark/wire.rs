//! What both kinds of server send: rows as a stream of Arrow, and messages of Spark's.

use arrow::error::ArrowError;
use arrow_ipc::reader::StreamReader;

use super::session::Visit;
use crate::base::{Error, Result};

/// Gives `visit` the batches in `bytes`, and counts their rows. `None` if `visit` wanted no more.
pub fn visit_batches(
    bytes: &[u8],
    visit: &mut Visit,
    damaged: impl Fn(ArrowError) -> Error,
) -> Result<Option<u64>> {
    let mut rows = 0;
    for batch in StreamReader::try_new(bytes, None).map_err(&damaged)? {
        let batch = batch.map_err(&damaged)?;
        rows += batch.num_rows() as u64;
        if !visit(batch)? {
            return Ok(None);
        }
    }
    Ok(Some(rows))
}

/// Cuts a server's message down to its cause. What follows that is the query's plan, or the
/// server's stack.
pub fn cause_of(message: &str) -> &str {
    let line = message
        .lines()
        .find(|line| !line.trim().is_empty())
        .unwrap_or_default();
    let cause = line.split(" SQLSTATE").next().unwrap_or_default();
    cause.strip_prefix("[Internal error] ").unwrap_or(cause)
}
