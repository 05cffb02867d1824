//! Telling files apart, and noticing that one has changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::{Error, RedactableText, Result};
use crate::value::{Value, moment};

/// A file as it was when it was opened.
#[derive(Clone)]
pub struct Stamp {
    path: PathBuf,
    metadata: Metadata,
    /// Whether writes to the file are allowed. A database is read in a transaction, so only its
    /// replacement matters.
    may_be_written: bool,
}

/// Returns text that is the same for one file, by whatever path or link it is reached.
pub fn file_identity(path: &Path) -> Option<String> {
    path.metadata().ok().as_ref().map(identity)
}

fn identity(metadata: &Metadata) -> String {
    format!("file {}:{}", metadata.dev(), metadata.ino())
}

/// A path as an error or a note shows it.
///
/// In `region=asia/part-0.csv`, `asia` is the value of a column, so it can be redacted.
pub fn path_text(path: &Path) -> RedactableText {
    let mut text = RedactableText::default();
    for part in path.to_string_lossy().split_inclusive('/') {
        if let Some(folder) = part.strip_suffix('/')
            && let Some((column, value)) = folder.split_once('=')
        {
            text = text.words(format!("{column}=")).any_data(value).words("/");
        } else {
            text = text.words(part);
        }
    }
    text
}

/// An error that begins with the path of the file that it is about.
pub fn file_error(path: &Path, cause: impl Into<RedactableText>) -> Error {
    Error::new(path_text(path).words(": ").then(cause.into()))
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Stamp> {
        let metadata = path
            .metadata()
            .map_err(|cause| file_error(path, cause.to_string()))?;
        Ok(Stamp {
            path: path.to_owned(),
            metadata,
            may_be_written: false,
        })
    }

    /// Stamps a database's file, which may be written to while it is read, but not replaced.
    pub fn of_database(path: &Path) -> Result<Stamp> {
        Ok(Stamp {
            may_be_written: true,
            ..Stamp::of(path)?
        })
    }

    pub fn is_file(&self) -> bool {
        self.metadata.is_file()
    }

    pub fn identity(&self) -> String {
        identity(&self.metadata)
    }

    /// The time of the last write, to the second, as reports show it.
    pub fn modified(&self) -> String {
        Value::Instant(i128::from(self.metadata.mtime()) * moment::SECOND).to_string()
    }

    /// Text that changes with any write to the file.
    pub fn fingerprint(&self) -> String {
        format!("{} {:?}", self.identity(), size_and_times(&self.metadata))
    }

    /// Fails if the file was removed, replaced or written to since it was stamped.
    pub fn check_unchanged(&self) -> Result<()> {
        if let Ok(now) = self.path.metadata()
            && now.ino() == self.metadata.ino()
            && (self.may_be_written || size_and_times(&now) == size_and_times(&self.metadata))
        {
            return Ok(());
        }
        let error = file_error(&self.path, "the file changed while it was being read");
        Err(error.help("run again once nothing writes to it"))
    }
}

/// The parts of a file's metadata that a write changes.
fn size_and_times(metadata: &Metadata) -> (u64, i64, i64, i64, i64) {
    (
        metadata.len(),
        metadata.mtime(),
        metadata.mtime_nsec(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    )
}
