//! Writes every finding to the file that `--findings` names, as CSV, JSON Lines or Parquet.

use std::borrow::Cow;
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

/// The name of the unfinished file in its scratch folder.
const DRAFT: &str = "findings";
/// Buffered cells are handed to the Parquet writer once they exceed this size.
const PARQUET_BATCH_BYTES: usize = 4 << 20;
/// The Parquet writer ends a row group once it uses more memory than this.
const PARQUET_ROW_GROUP_BYTES: usize = 8 * PARQUET_BATCH_BYTES;

/// An error of the file system or of a format's library, before the file's path is added to it.
type WriteError = Box<dyn std::error::Error>;

/// A file of findings that is being written.
///
/// It is written as a draft beside `path`, which only its owner can read, and is moved to `path`
/// only when it is complete.
pub struct FindingsFile {
    path: PathBuf,
    draft: Scratch,
    writer: Writer,
    /// The error of a failed write. After one, the file lacks findings, so it is never moved.
    failure: Option<Error>,
}

impl FindingsFile {
    /// Starts a file in the format that the extension of `path` names.
    pub fn create(path: &Path) -> Result<FindingsFile> {
        Self::start_draft(path).map_err(|cause| Error::file(path, cause))
    }

    fn start_draft(path: &Path) -> Result<FindingsFile, WriteError> {
        let draft = Scratch::beside(path)?;
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(draft.path().join(DRAFT))?;
        let writer = Writer::new(file, path)?;
        Ok(FindingsFile {
            path: path.to_owned(),
            draft,
            writer,
            failure: None,
        })
    }

    /// Completes the file and moves it into place, unless a write has failed.
    pub fn finish(self) -> Result<()> {
        let FindingsFile {
            path,
            draft,
            writer,
            failure,
        } = self;
        if let Some(error) = failure {
            return Err(error);
        }
        writer.finish().map_err(|cause| Error::file(&path, cause))?;
        std::fs::rename(draft.path().join(DRAFT), &path).map_err(|cause| Error::file(&path, cause))
    }
}

impl Sink for FindingsFile {
    fn finding(&mut self, table: &str, finding: &Finding) -> Result<()> {
        if let Err(cause) = self.writer.write(table, finding) {
            let error = Error::file(&self.path, cause);
            self.failure = Some(error.clone());
            return Err(error);
        }
        Ok(())
    }
}

/// An open file in one of the formats.
enum Writer {
    Csv(BufWriter<File>),
    JsonLines(BufWriter<File>),
    /// The builders buffer the next batch, one for each column.
    Parquet(Box<ArrowWriter<File>>, Vec<LargeStringBuilder>),
}

/// One line of JSON Lines: a finding's fields, after the name of its table.
#[derive(Serialize)]
struct JsonLine<'a> {
    table: &'a str,
    #[serde(flatten)]
    finding: &'a Finding,
}

impl Writer {
    /// Starts writing to `file`, in the format that the extension of `final_path` names.
    fn new(file: File, final_path: &Path) -> Result<Writer, WriteError> {
        let extension = final_path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        match extension.to_str() {
            Some("csv") => {
                let mut out = BufWriter::new(file);
                writeln!(out, "{}", COLUMNS.join(","))?;
                Ok(Writer::Csv(out))
            }
            Some("jsonl" | "ndjson") => Ok(Writer::JsonLines(BufWriter::new(file))),
            Some("parquet") => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .build();
                let out = ArrowWriter::try_new(file, schema(), Some(properties))?;
                let builders = COLUMNS.map(|_| LargeStringBuilder::new());
                Ok(Writer::Parquet(Box::new(out), builders.into()))
            }
            _ => Err("the name of a findings file ends in .csv, .jsonl or .parquet".into()),
        }
    }

    fn write(&mut self, table: &str, finding: &Finding) -> Result<(), WriteError> {
        match self {
            Writer::JsonLines(out) => {
                serde_json::to_writer(&mut *out, &JsonLine { table, finding })?;
                writeln!(out)?;
            }
            Writer::Csv(out) => writeln!(
                out,
                "{}",
                cells(table, finding)
                    .map(|cell| csv_cell(cell.as_deref()))
                    .join(",")
            )?,
            Writer::Parquet(out, builders) => {
                let mut buffered_bytes = 0;
                for (builder, cell) in builders.iter_mut().zip(cells(table, finding)) {
                    builder.append_option(cell);
                    buffered_bytes += builder.values_slice().len();
                }
                if buffered_bytes > PARQUET_BATCH_BYTES {
                    write_batch(out, builders)?;
                }
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<(), WriteError> {
        match self {
            Writer::Csv(mut out) | Writer::JsonLines(mut out) => out.flush()?,
            Writer::Parquet(mut out, mut builders) => {
                write_batch(&mut out, &mut builders)?;
                out.close()?;
            }
        }
        Ok(())
    }
}

/// The Parquet file's schema, in which every column is text that may be NULL.
fn schema() -> Arc<Schema> {
    let fields = COLUMNS.map(|name| Field::new(name, DataType::LargeUtf8, true));
    Arc::new(Schema::new(fields.to_vec()))
}

/// Hands the buffered cells to the Parquet writer, which leaves the builders empty.
fn write_batch(
    out: &mut ArrowWriter<File>,
    builders: &mut [LargeStringBuilder],
) -> Result<(), WriteError> {
    let arrays: Vec<ArrayRef> = builders.iter_mut().map(ArrayBuilder::finish).collect();
    out.write(&RecordBatch::try_new(schema(), arrays)?)?;
    if out.memory_size() > PARQUET_ROW_GROUP_BYTES {
        out.flush()?;
    }
    Ok(())
}

/// Writes NULL as an empty cell and puts all text in quotes, which CSV libraries cannot do.
fn csv_cell(cell: Option<&str>) -> String {
    let Some(text) = cell else {
        return String::new();
    };
    let apostrophe = if needs_apostrophe(text) { "'" } else { "" };
    format!("\"{apostrophe}{}\"", text.replace('"', "\"\""))
}

/// Whether an apostrophe has to go before `text`, so that no spreadsheet runs it as a formula.
///
/// Text that starts with an apostrophe gets another, so that the two can be told apart. A plain
/// number such as `-1.5` gets none.
fn needs_apostrophe(text: &str) -> bool {
    let has_risky_start =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r', '\'']);
    has_risky_start && !number::is_plain(text)
}

/// A finding's cells, in the order of [`COLUMNS`]. Its key and its other cells are JSON.
pub fn cells<'a>(table: &'a str, finding: &'a Finding) -> [Option<Cow<'a, str>>; COLUMNS.len()] {
    let text = |text: &'a Option<String>| text.as_deref().map(Cow::Borrowed);
    // A map of texts cannot fail to be written.
    let json = |cells| serde_json::to_string(cells).ok().map(Cow::Owned);
    [
        Some(table.into()),
        Some(finding.kind.name().into()),
        json(&finding.key),
        text(&finding.column),
        text(&finding.source),
        text(&finding.target),
        text(&finding.detail),
        finding.cause.as_ref().map(|cause| cause.kind.clone()),
        text(&finding.path),
        if finding.cells.is_empty() {
            None
        } else {
            json(&finding.cells)
        },
    ]
}

#[cfg(test)]
mod tests {
    use super::csv_cell;

    #[test]
    fn null_differs_from_empty_text() {
        assert_eq!(csv_cell(None), "");
        assert_eq!(csv_cell(Some("")), "\"\"");
    }

    #[test]
    fn a_formula_gets_an_apostrophe_but_a_negative_number_does_not() {
        assert_eq!(csv_cell(Some(" =A1")), "\"' =A1\"");
        assert_eq!(csv_cell(Some("-1.5")), "\"-1.5\"");
    }
}
