//! `--findings FILE`: every finding, as CSV, JSON Lines or Parquet.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, LargeStringBuilder, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde::Serialize;

use crate::base::scratch::Scratch;
use crate::base::{Error, Result};
use crate::compare::{Finding, Sink};
use crate::connect::FINDINGS_COLUMNS as COLUMNS;
use crate::value::number;

const DRAFT: &str = "findings";
const PARQUET_BATCH_BYTES: usize = 4 << 20;

type Failure = Box<dyn std::error::Error>;

enum Writer {
    Csv(BufWriter<File>),
    JsonLines(BufWriter<File>),
    Parquet(Box<ArrowWriter<File>>, Vec<LargeStringBuilder>),
}

/// It is written beside its place, privately, and appears there only when it is whole.
pub struct FindingsFile {
    path: PathBuf,
    draft: Scratch,
    writer: Writer,
    /// A file that failed once is never put in place, since it lacks findings.
    failure: Option<Error>,
}

fn schema() -> Arc<Schema> {
    Arc::new(Schema::new(
        COLUMNS
            .map(|name| Field::new(name, DataType::LargeUtf8, true))
            .to_vec(),
    ))
}

impl FindingsFile {
    pub fn create(path: &Path) -> Result<FindingsFile> {
        let start = || -> Result<FindingsFile, Failure> {
            let draft = Scratch::beside(path)?;
            let file = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(draft.path().join(DRAFT))?;
            let writer = match path
                .extension()
                .map(|last| last.to_ascii_lowercase())
                .unwrap_or_default()
                .to_str()
            {
                Some("csv") => {
                    let mut out = BufWriter::new(file);
                    writeln!(out, "{}", COLUMNS.join(","))?;
                    Writer::Csv(out)
                }
                Some("jsonl" | "ndjson") => Writer::JsonLines(BufWriter::new(file)),
                Some("parquet") => {
                    let properties = WriterProperties::builder()
                        .set_compression(Compression::SNAPPY)
                        .build();
                    Writer::Parquet(
                        Box::new(ArrowWriter::try_new(file, schema(), Some(properties))?),
                        COLUMNS.map(|_| LargeStringBuilder::new()).into(),
                    )
                }
                _ => {
                    return Err(
                        "the name of a findings file ends in .csv, .jsonl or .parquet".into(),
                    );
                }
            };
            Ok(FindingsFile {
                path: path.to_owned(),
                draft,
                writer,
                failure: None,
            })
        };
        start().map_err(|cause| Error::file(path, cause))
    }

    pub fn finish(self) -> Result<()> {
        let FindingsFile {
            path,
            draft,
            writer,
            failure,
        } = self;
        failure.map_or(Ok(()), Err)?;
        writer
            .finish()
            .and_then(|()| Ok(std::fs::rename(draft.path().join(DRAFT), &path)?))
            .map_err(|cause| Error::file(&path, cause))
    }
}

impl Sink for FindingsFile {
    fn finding(&mut self, table: &str, finding: &Finding) -> Result<()> {
        self.writer
            .write(table, finding)
            .map_err(|cause| self.failure.insert(Error::file(&self.path, cause)).clone())
    }
}

impl Writer {
    fn write(&mut self, table: &str, finding: &Finding) -> Result<(), Failure> {
        #[derive(Serialize)]
        struct Line<'a> {
            table: &'a str,
            #[serde(flatten)]
            finding: &'a Finding,
        }
        let key = serde_json::to_string(&finding.key)?;
        let cells = cells(table, &key, finding);
        match self {
            Writer::JsonLines(out) => {
                writeln!(out, "{}", serde_json::to_string(&Line { table, finding })?)?
            }
            Writer::Csv(out) => writeln!(out, "{}", cells.map(csv_cell).join(","))?,
            Writer::Parquet(out, builders) => {
                builders
                    .iter_mut()
                    .zip(cells)
                    .for_each(|(builder, cell)| builder.append_option(cell));
                if builders
                    .iter()
                    .map(|builder| builder.values_slice().len())
                    .sum::<usize>()
                    > PARQUET_BATCH_BYTES
                {
                    flush(out, builders)?;
                }
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<(), Failure> {
        match self {
            Writer::Csv(mut out) | Writer::JsonLines(mut out) => Ok(out.flush()?),
            Writer::Parquet(mut out, mut builders) => {
                flush(&mut out, &mut builders).and_then(|()| Ok(out.close().map(drop)?))
            }
        }
    }
}

fn flush(out: &mut ArrowWriter<File>, builders: &mut [LargeStringBuilder]) -> Result<(), Failure> {
    let arrays: Vec<ArrayRef> = builders.iter_mut().map(ArrayBuilder::finish).collect();
    out.write(&RecordBatch::try_new(schema(), arrays)?)?;
    if out.memory_size() > 8 * PARQUET_BATCH_BYTES {
        out.flush()?;
    }
    Ok(())
}

/// NULL is an empty cell and all text is quoted, which CSV libraries cannot do.
/// An apostrophe goes before whatever a spreadsheet would run as a formula.
fn csv_cell(cell: Option<&str>) -> String {
    let Some(text) = cell else {
        return String::new();
    };
    let runs = (text.trim_start().starts_with(['=', '+', '-', '@'])
        || text.starts_with(['\t', '\r', '\'']))
        && !number::is_plain(text);
    format!(
        "\"{}{}\"",
        if runs { "'" } else { "" },
        text.replace('"', "\"\"")
    )
}

/// `key` is the finding's key as JSON.
pub fn cells<'a>(table: &'a str, key: &'a str, finding: &'a Finding) -> [Option<&'a str>; 7] {
    let Finding {
        kind,
        column,
        source,
        target,
        detail,
        ..
    } = finding;
    [
        Some(table),
        Some(kind.name()),
        Some(key),
        column.as_deref(),
        source.as_deref(),
        target.as_deref(),
        detail.as_deref(),
    ]
}
