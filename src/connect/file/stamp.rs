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
    /// A database is read in a transaction, so only its replacement matters.
    may_be_written: bool,
}

/// The same for one file, by whatever path or link it is reached.
pub fn file_identity(path: &Path) -> Option<String> {
    path.metadata().ok().as_ref().map(identity)
}

fn identity(metadata: &Metadata) -> String {
    format!("file {}:{}", metadata.dev(), metadata.ino())
}

/// A path as an error or a note shows it. In `region=asia/part-0.csv`, `asia` is a value of a column.
pub fn path_text(path: &Path) -> RedactableText {
    let mut sentence = RedactableText::default();
    for part in path.to_string_lossy().split_inclusive('/') {
        sentence = match part
            .strip_suffix('/')
            .and_then(|folder| folder.split_once('='))
        {
            Some((column, value)) => sentence
                .words(format!("{column}="))
                .any_data(value)
                .words("/"),
            None => sentence.words(part),
        };
    }
    sentence
}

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

    pub fn modified(&self) -> String {
        Value::Instant(i128::from(self.metadata.mtime()) * moment::SECOND).to_string()
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let written = |each: &Metadata| {
            (
                each.len(),
                each.mtime(),
                each.mtime_nsec(),
                each.ctime(),
                each.ctime_nsec(),
            )
        };
        let is_same = |now: Metadata| {
            now.ino() == self.metadata.ino()
                && (self.may_be_written || written(&now) == written(&self.metadata))
        };
        if self.path.metadata().is_ok_and(is_same) {
            return Ok(());
        }
        let error = file_error(&self.path, "the file changed while it was being read");
        Err(error.help("run again once nothing writes to it"))
    }
}
