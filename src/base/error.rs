//! Errors, which say why Proofload could not decide: the place, the cause and what to try.
//!
//! A place is a span in a file that the user wrote. [`Located`] keeps one with each value that is
//! read from such a file, so that a later error can point to its line.

use std::fmt;
use std::io::Read;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use super::{RedactableText, names};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong, which decides how much fails with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A config or a pack is wrong, or does not fit the data. The whole command fails.
    Config,
    /// A server could not be reached, stalled, or hung up.
    Connection,
    /// Some data cannot be read or compared. Only its table is undecided.
    Input,
    /// The engine has too little memory for a query.
    OutOfMemory,
    /// Proofload broke one of its own rules.
    Bug,
}

/// Why something could not be decided.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub cause: RedactableText,
    /// The line of a config or pack that it is about.
    pub place: Option<Place>,
    /// What to try.
    pub help: Option<RedactableText>,
}

impl Error {
    /// An error of the kind [`ErrorKind::Input`].
    pub fn new(cause: impl Into<RedactableText>) -> Self {
        Error {
            kind: ErrorKind::Input,
            cause: cause.into(),
            place: None,
            help: None,
        }
    }

    /// A state that the code should never reach. It is an error, so that it is never a PASS.
    pub fn bug(what: impl fmt::Display) -> Self {
        Error::new(format!("Proofload has a bug: {what}")).of_kind(ErrorKind::Bug)
    }

    pub fn of_kind(self, kind: ErrorKind) -> Self {
        Error { kind, ..self }
    }

    /// The error for a `name` that is not among `valid`. Its help suggests the nearest that is.
    pub fn unknown<'a>(
        cause: impl Into<RedactableText>,
        name: &str,
        valid: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        // A valid name may be data, as when a file's first row was taken for its header.
        let help = names::nearest(name, valid).map(|nearest| {
            RedactableText::from("the nearest valid name is `")
                .any_data(nearest)
                .words("`")
        });
        Error {
            help,
            ..Error::new(cause)
        }
    }

    /// An error about the file at `path`.
    pub fn file(path: &Path, cause: impl fmt::Display) -> Self {
        Error::new(format!("{}: {cause}", path.display()))
    }

    /// Points the error to a line of a config or pack. An [`ErrorKind::Input`] thereby becomes an
    /// [`ErrorKind::Config`].
    ///
    /// A place that is already known is kept, since that one is closer to the cause.
    pub fn at(mut self, place: &Place) -> Self {
        if self.kind == ErrorKind::Input {
            self.kind = ErrorKind::Config;
        }
        self.place.get_or_insert_with(|| place.clone());
        self
    }

    /// Blanks whatever could quote a cell.
    pub fn redact(&mut self) {
        self.cause.redact(|_| true);
        if let Some(help) = &mut self.help {
            help.redact(|_| true);
        }
    }

    /// Sets what the user should try.
    pub fn help(mut self, help: impl Into<RedactableText>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Puts `context` before the cause, as in `source: the URL names no database`.
    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.cause = RedactableText::from(format!("{context}: ")).then(self.cause);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        write!(f, "{}", self.cause)?;
        if let Some(help) = &self.help {
            write!(f, " ({help})")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// A file that a user wrote, kept so that errors can show its lines.
#[derive(Debug)]
pub struct TextFile {
    pub name: String,
    pub text: String,
}

impl TextFile {
    /// The largest file that is read. A generated pack for 1,600 columns stays under this.
    const MAX_BYTES: u64 = 256 << 20;

    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(TextFile {
            name: name.into(),
            text: text.into(),
        })
    }

    /// Reads a file of UTF-8 text. A byte order mark is dropped, and may also announce UTF-16.
    pub fn read(path: &Path) -> Result<Arc<Self>> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(Self::MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::file(path, cause))?;
        if bytes.len() as u64 > Self::MAX_BYTES {
            return Err(Error::file(
                path,
                "the file is larger than the limit of 256 MB",
            ));
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(Error::file(path, "the file is not UTF-8 text")
                .help("save it with the encoding UTF-8"));
        }
        Ok(Self::new(path.display().to_string(), text))
    }
}

/// A range of bytes in a file that a user wrote. It is shown as `name:line`.
#[derive(Clone)]
pub struct Place {
    pub file: Arc<TextFile>,
    pub span: Range<usize>,
}

impl Place {
    /// The line on which the span starts, counted from 1.
    pub fn line(&self) -> usize {
        let before = self.file.text.bytes().take(self.span.start);
        1 + before.filter(|&byte| byte == b'\n').count()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line())
    }
}

/// Leaves out the file's text, which may hold a password.
impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A value and where it was written. What came from the command line or a default has no place.
#[derive(Clone, Debug)]
pub struct Located<T> {
    pub value: T,
    pub place: Option<Place>,
}

impl<T> Located<T> {
    /// A value that was not written in any file.
    pub fn nowhere(value: T) -> Self {
        Located { value, place: None }
    }

    /// Another value at the same place.
    pub fn with<U>(&self, value: U) -> Located<U> {
        Located {
            value,
            place: self.place.clone(),
        }
    }

    /// Points `error` to where this value was written, if it has a place.
    pub fn blame(&self, error: Error) -> Error {
        match &self.place {
            Some(place) => error.at(place),
            None => error,
        }
    }

    /// A new error that points to where this value was written.
    pub fn error(&self, cause: impl Into<RedactableText>) -> Error {
        self.blame(Error::new(cause))
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Display> fmt::Display for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(start: usize) -> Place {
        Place {
            file: TextFile::new("a.toml", "one\ntwo\n"),
            span: start..start + 3,
        }
    }

    #[test]
    fn an_error_shows_its_first_place_its_context_and_its_help() {
        let error = Error::new("cause").help("advice").within("source");
        let error = error.at(&place(4)).at(&place(0));
        assert_eq!(error.to_string(), "a.toml:2: source: cause (advice)");
    }

    #[test]
    fn a_place_changes_the_kind_of_an_input_error_only() {
        assert_eq!(Error::new("x").at(&place(0)).kind, ErrorKind::Config);
        assert_eq!(Error::bug("x").at(&place(0)).kind, ErrorKind::Bug);
    }
}
