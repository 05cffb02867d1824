//! The file of exceptions: differences that are known and accepted, as JSON Lines.
//!
//! Only a fingerprint of each line is kept in memory, so a million of them take about 50 MB.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::{Error, Result, Sides};

/// `reconcile accept` shortens what it quotes, so none of its lines comes near this.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// One line of the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    pub table: String,
    /// That of the finding: `value`, `missing` or `extra`.
    pub kind: String,
    /// This, `column` and `values` are for people to read. Redaction leaves them empty.
    pub key: BTreeMap<String, Option<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<Sides<Option<String>>>,
    /// The digest of the key and of every value that the finding is about, with their types.
    pub sha256: String,
    /// Set if the difference is found under only one of the two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub under: Option<Under>,
    pub why: String,
}

/// What a comparison goes by: `reconcile run` uses the settings, and an audit turns them off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Under {
    Settings,
    Agreement,
}

/// Stands for all that an exception says about the data.
///
/// It covers the readable fields too. So a line that was edited to show other values than those it
/// pins matches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint([u8; 32]);

impl Exception {
    pub fn fingerprint(&self) -> Fingerprint {
        let pinned = (
            &self.kind,
            &self.key,
            &self.column,
            &self.values,
            &self.sha256,
        );
        let json = serde_json::to_vec(&pinned).expect("text and maps of text are JSON");
        Fingerprint(Sha256::digest(json).into())
    }

    /// The same exception, with no data in it. Even a column's name may be data.
    pub fn redacted(self) -> Exception {
        Exception {
            key: BTreeMap::new(),
            column: None,
            values: None,
            ..self
        }
    }

    pub fn write_line(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        writeln!(out)
    }
}

/// What is kept of one line.
#[derive(Clone, Debug)]
pub struct Line {
    fingerprint: Fingerprint,
    /// Its number in the file, counted from 1.
    pub number: usize,
    /// A position in [`TableExceptions::reasons`].
    pub reason: usize,
    pub under: Option<Under>,
}

#[derive(Debug, Default)]
pub struct TableExceptions {
    /// In the order of their fingerprints.
    pub lines: Vec<Line>,
    pub reasons: IndexSet<String>,
}

impl TableExceptions {
    /// The positions in `lines` of those with `fingerprint`. With no key, rows may repeat, and each
    /// needs a line of its own.
    pub fn find(&self, fingerprint: Fingerprint) -> Range<usize> {
        let lines = &self.lines;
        let start = lines.partition_point(|line| line.fingerprint < fingerprint);
        let end = lines.partition_point(|line| line.fingerprint <= fingerprint);
        start..end
    }
}

/// The file that a config's `accepted` names.
#[derive(Clone, Debug)]
pub struct ExceptionFile {
    pub path: PathBuf,
    /// The digest of its lines. It does not depend on their endings or their encoding.
    pub sha256: String,
    by_table: BTreeMap<String, Arc<TableExceptions>>,
}

impl ExceptionFile {
    /// The file at `path`, before it is read. Until then it accepts nothing.
    pub(super) fn unread(path: PathBuf) -> ExceptionFile {
        ExceptionFile {
            path,
            sha256: String::new(),
            by_table: BTreeMap::new(),
        }
    }

    pub fn read(&mut self) -> Result<()> {
        let mut by_table: BTreeMap<String, TableExceptions> = BTreeMap::new();
        self.sha256 = for_each_line(&self.path, |number, exception| {
            let fingerprint = exception.fingerprint();
            let table = by_table.entry(exception.table).or_default();
            let (reason, _) = table.reasons.insert_full(exception.why);
            table.lines.push(Line {
                fingerprint,
                number,
                reason,
                under: exception.under,
            });
            Ok(())
        })?;
        for (name, mut table) in by_table {
            table.lines.sort_by_key(|line| line.fingerprint);
            self.by_table.insert(name, Arc::new(table));
        }
        Ok(())
    }

    pub fn of_table(&self, name: &str) -> Option<Arc<TableExceptions>> {
        self.by_table.get(name).cloned()
    }

    /// Fails if the file names a table that is not among `tables`, since no report would tell of
    /// those lines.
    pub fn check_tables<'a>(&self, tables: impl Iterator<Item = &'a str>) -> Result<()> {
        let tables: IndexSet<&str> = tables.collect();
        let mut names = self.by_table.keys();
        let Some(unknown) = names.find(|name| !tables.contains(name.as_str())) else {
            return Ok(());
        };
        let cause = format!("it has exceptions for `{unknown}`, and no table has that name");
        Err(Error::file(&self.path, cause).help("delete those lines, or mend their `table`"))
    }

    /// Reads the file again, and writes each line to `out` as `change` makes it. Fails if the file is
    /// no longer the one that was read.
    pub fn copy_to(&self, out: &mut dyn Write, change: fn(Exception) -> Exception) -> Result<()> {
        let sha256 = for_each_line(&self.path, |_, exception| {
            change(exception)
                .write_line(out)
                .map_err(|cause| Error::file(&self.path, format!("copying it failed: {cause}")))
        })?;
        if sha256 != self.sha256 {
            return Err(Error::file(&self.path, "it changed during the comparison"));
        }
        Ok(())
    }
}

/// Visits each exception with its line's number, and returns the digest of the file. A file that
/// does not exist yet has no exceptions.
fn for_each_line(
    path: &Path,
    mut visit: impl FnMut(usize, Exception) -> Result<()>,
) -> Result<String> {
    let mut hash = Sha256::new();
    let file = match File::open(path) {
        Ok(file) => file,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            return Ok(hex::encode(hash.finalize()));
        }
        Err(cause) => return Err(Error::file(path, cause)),
    };
    let mut reader = BufReader::new(DecodeReaderBytes::new(file));
    let mut text = String::new();
    for number in 1.. {
        let at_line = |cause: &str| Error::file(path, format!("line {number}: {cause}"));
        text.clear();
        let length = (&mut reader)
            .take(MAX_LINE_BYTES)
            .read_line(&mut text)
            .map_err(|cause| at_line(&cause.to_string()))?;
        if length == 0 {
            break;
        }
        if length as u64 == MAX_LINE_BYTES {
            return Err(at_line("it is longer than the limit of 64 MB"));
        }
        let line = text.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        hash.update(line);
        hash.update("\n");
        // The parser's own message may quote a value, which redaction could not find.
        let exception: Exception = serde_json::from_str(line).map_err(|_| {
            at_line("this is not an exception").help("`reconcile accept` writes these lines")
        })?;
        if exception.why.trim().is_empty() {
            return Err(at_line("an exception needs a `why`"));
        }
        visit(number, exception)?;
    }
    Ok(hex::encode(hash.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str =
        r#"{"table":"t","kind":"missing","key":{"id":"3"},"sha256":"ab","why":"Test"}"#;

    fn read(text: &str) -> Result<ExceptionFile> {
        let folder = tempfile::tempdir().unwrap();
        let mut file = ExceptionFile::unread(folder.path().join("accepted.jsonl"));
        std::fs::write(&file.path, text).unwrap();
        file.read().map(|()| file)
    }

    #[test]
    fn the_digest_is_that_of_the_clean_file_however_it_was_saved() {
        let clean = format!("{LINE}\n{LINE}\n");
        let saved = read(&format!("\u{feff}{LINE}\r\n\r\n{LINE}")).unwrap();
        assert_eq!(saved.sha256, hex::encode(Sha256::digest(clean)));
        let exception: Exception = serde_json::from_str(LINE).unwrap();
        let table = saved.of_table("t").unwrap();
        assert_eq!(table.find(exception.fingerprint()), 0..2);
        assert!(table.find(exception.redacted().fingerprint()).is_empty());
    }

    #[test]
    fn a_bad_line_is_named_and_not_quoted() {
        let text = format!("{LINE}\n{}", LINE.replace(r#"{"id":"3"}"#, r#""secret""#));
        let message = read(&text).unwrap_err().to_string();
        assert!(message.contains("line 2") && !message.contains("secret"));
        assert!(read(&LINE.replace("Test", " ")).is_err());
    }
}
