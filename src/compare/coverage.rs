//! How much of the source a verdict speaks for.

use serde::Serialize;

use super::result::{TableResult, Verdict};
use crate::plan::Account;

#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    /// How many were compared.
    pub tables: u64,
    pub rows: u64,
    pub cells: u64,
    /// `None` for a run that was asked about some tables only.
    pub objects: Option<Account>,
}

impl Coverage {
    pub fn new<'a>(
        results: impl IntoIterator<Item = &'a TableResult>,
        objects: Option<Account>,
    ) -> Coverage {
        let mut coverage = Coverage {
            tables: 0,
            rows: 0,
            cells: 0,
            objects,
        };
        for table in results.into_iter().filter(|table| table.read.is_some()) {
            coverage.tables += 1;
            coverage.rows += table.rows_compared;
            coverage.cells += table.cells_compared;
        }
        coverage
    }

    /// The worst of `verdicts`, and never PASS while any object is unread. Every overall verdict
    /// comes from here.
    pub fn verdict(&self, verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
        let is_complete = self
            .objects
            .iter()
            .all(|account| account.unread().next().is_none());
        Verdict::of_all(verdicts).max(Verdict::pass_if(is_complete))
    }
}

/// What `reconcile run` reports.
#[derive(Clone, Debug, Serialize)]
pub struct RunResult {
    pub format: u32,
    pub verdict: Verdict,
    pub tables: Vec<TableResult>,
    pub account: Coverage,
    /// The tables that were left out because they passed in an earlier report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    pub tool: String,
    pub engine: String,
}
