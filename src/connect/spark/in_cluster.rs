//! What a table offers to an engine that runs in the same cluster, so that its rows stay there.

use std::sync::Arc;

use super::session::Session;

/// A table as the cluster that reads it sees it.
pub struct InCluster<'a> {
    pub session: &'a Arc<dyn Session>,
    /// The table as it is written after FROM.
    pub from: &'a str,
    /// Whether it has the same rows whenever it is read, as one version or one list of files does.
    pub is_fixed: bool,
    /// For each column, SQL for its exact values. The error says why there is none.
    pub columns: Vec<Result<&'a str, &'a str>>,
}
