//! `--findings PATH` with a cluster as the engine: a folder of part files, which the cluster writes.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};

use super::export::cells;
use crate::base::{Error, Result};
use crate::compare::{Finding, Sink};
use crate::connect::FINDINGS_COLUMNS as COLUMNS;
use crate::connect::spark::{Session, Source, fresh_name};

const BATCH_BYTES: usize = 16 << 20;

pub struct ClusterFindings {
    session: Arc<Session>,
    path: String,
    format: &'static str,
    /// Findings that were made here, such as those of uploaded tables.
    pending: Vec<[Option<String>; 7]>,
    bytes: usize,
}

impl ClusterFindings {
    /// It fails if anything is at `path`.
    pub fn create(session: Arc<Session>, path: String) -> Result<ClusterFindings> {
        let format = match path.rsplit_once('.') {
            Some((_, "parquet")) if path.contains("://") => "parquet",
            Some((_, "jsonl")) if path.contains("://") => "json",
            _ => {
                return Err(Error::new(
                    "the cluster writes the findings, so --findings is a URL that ends in .parquet or .jsonl",
                )
                .help("write, for example, s3a://bucket/findings.parquet or file:///shared/findings.jsonl"));
            }
        };
        let mut findings = ClusterFindings {
            session,
            path,
            format,
            pending: Vec::new(),
            bytes: 0,
        };
        findings.flush(false).map(|()| findings)
    }

    fn flush(&mut self, appends: bool) -> Result<()> {
        let (rows, name) = (std::mem::take(&mut self.pending), fresh_name());
        self.bytes = 0;
        let column = |(index, name)| {
            (
                name,
                Arc::new(
                    rows.iter()
                        .map(|row: &[_; 7]| Option::<String>::clone(&row[index]))
                        .collect::<StringArray>(),
                ) as ArrayRef,
                true,
            )
        };
        let batch =
            RecordBatch::try_from_iter_with_nullable(COLUMNS.into_iter().enumerate().map(column));
        self.session.view(
            &name,
            Source::Upload(&batch.map_err(|cause| Error::new(cause.to_string()))?),
        )?;
        self.session.write(
            &format!("SELECT * FROM {name}"),
            self.format,
            &self.path,
            appends,
        )?;
        self.session.forget(&name, None)
    }

    pub fn finish(mut self) -> Result<()> {
        if self.pending.is_empty() {
            Ok(())
        } else {
            self.flush(true)
        }
    }
}

impl Sink for ClusterFindings {
    fn finding(&mut self, table: &str, finding: &Finding) -> Result<()> {
        let key =
            serde_json::to_string(&finding.key).map_err(|cause| Error::new(cause.to_string()))?;
        let cells = cells(table, &key, finding);
        self.bytes += cells.iter().flatten().map(|cell| cell.len()).sum::<usize>();
        self.pending.push(cells.map(|cell| cell.map(str::to_owned)));
        if self.bytes > BATCH_BYTES {
            self.flush(true)
        } else {
            Ok(())
        }
    }

    fn query(&mut self, query: &str) -> Result<bool> {
        self.session
            .write(query, self.format, &self.path, true)
            .map(|()| true)
    }
}
