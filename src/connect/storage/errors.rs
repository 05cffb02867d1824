//! Naming files in errors and notes.

use std::path::Path;

use crate::base::{Error, RedactableText};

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

/// Puts the path of the file that `error` is about before its cause.
pub fn in_file(path: &Path, error: Error) -> Error {
    Error {
        cause: path_text(path).words(": ").then(error.cause),
        ..error
    }
}
