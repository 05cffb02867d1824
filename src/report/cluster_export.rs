//! Writes `--findings` when the engine is a cluster. The output is then a folder of part files,
//! which the cluster itself writes.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};

use super::export::cells;
use crate::base::{Error, Result};
use crate::compare::{Finding, FindingKind, Sink};
use crate::connect::FINDINGS_COLUMNS as COLUMNS;
use crate::connect::spark::{Session, Source, fresh_name};

/// Pending findings are uploaded once their text exceeds this size.
const BATCH_BYTES: usize = 16 << 20;

/// A finding's cells, in the order of [`COLUMNS`].
type Row = [Option<String>; COLUMNS.len()];

/// A folder of findings that a cluster is writing.
pub struct ClusterFindings {
    session: Arc<dyn Session>,
    path: String,
    /// Spark's name for the format of the files.
    format: &'static str,
    /// Findings that were made in this process, such as those of uploaded tables, and that the
    /// cluster does not have yet.
    pending: Vec<Row>,
    pending_bytes: usize,
    /// The last table for which the cluster wrote the findings among its rows itself.
    written_table: Option<String>,
}

impl ClusterFindings {
    /// Creates the folder, with no findings in it yet. Fails if anything is at `path` already.
    pub fn create(session: Arc<dyn Session>, path: String) -> Result<ClusterFindings> {
        let format = spark_format(&path)?;
        let mut findings = ClusterFindings {
            session,
            path,
            format,
            pending: Vec::new(),
            pending_bytes: 0,
            written_table: None,
        };
        findings.flush(false)?;
        Ok(findings)
    }

    /// Uploads the pending findings and has the cluster write them. Unless `append` is set, the
    /// folder must be new.
    fn flush(&mut self, append: bool) -> Result<()> {
        let rows = std::mem::take(&mut self.pending);
        self.pending_bytes = 0;
        let view = fresh_name();
        let batch = to_batch(&rows)?;
        self.session.view(&view, Source::Upload(&batch))?;
        let query = format!("SELECT * FROM {view}");
        self.write(&query, append)?;
        self.session.forget(&view, None)
    }

    fn write(&self, query: &str, append: bool) -> Result<()> {
        let cluster = self.session.cluster();
        let cluster = cluster.ok_or_else(|| Error::bug("a warehouse was asked to write files"))?;
        cluster.write(query, self.format, &self.path, append)
    }

    /// Writes the findings that are still pending.
    pub fn finish(mut self) -> Result<()> {
        if !self.pending.is_empty() {
            self.flush(true)?;
        }
        Ok(())
    }
}

impl Sink for ClusterFindings {
    fn finding(&mut self, table: &str, finding: &Finding) -> Result<()> {
        if finding.kind != FindingKind::Schema && self.written_table.as_deref() == Some(table) {
            return Ok(());
        }
        let cells = cells(table, finding);
        self.pending_bytes += cells.iter().flatten().map(|cell| cell.len()).sum::<usize>();
        self.pending
            .push(cells.map(|cell| cell.map(Cow::into_owned)));
        if self.pending_bytes > BATCH_BYTES {
            self.flush(true)?;
        }
        Ok(())
    }

    fn query(&mut self, table: &str, query: &str) -> Result<bool> {
        self.written_table = Some(table.to_owned());
        self.write(query, true)?;
        Ok(true)
    }
}

/// Spark's name for the format that the extension of `path` asks for. `path` has to be a URL.
fn spark_format(path: &str) -> Result<&'static str> {
    let is_url = path.contains("://");
    match path.rsplit_once('.') {
        Some((_, "parquet")) if is_url => Ok("parquet"),
        Some((_, "jsonl")) if is_url => Ok("json"),
        _ => {
            let cause = "the cluster writes the findings, \
                         so --findings is a URL that ends in .parquet or .jsonl";
            let help = "write, for example, s3a://bucket/findings.parquet \
                        or file:///shared/findings.jsonl";
            Err(Error::new(cause).help(help))
        }
    }
}

/// Turns rows into a batch in which every column is text that may be NULL.
fn to_batch(rows: &[Row]) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (index, name) in COLUMNS.into_iter().enumerate() {
        let texts: StringArray = rows.iter().map(|row| row[index].clone()).collect();
        let nullable = true;
        columns.push((name, Arc::new(texts) as ArrayRef, nullable));
    }
    RecordBatch::try_from_iter_with_nullable(columns).map_err(|cause| Error::new(cause.to_string()))
}
