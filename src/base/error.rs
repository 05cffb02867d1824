//! Why Proofload could not decide: the place, the cause and what to try.

use std::fmt;
use std::io::Read;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use super::{RedactableText, names};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub cause: RedactableText,
    pub place: Option<Place>,
    pub help: Option<RedactableText>,
}

impl Error {
    pub fn new(cause: impl Into<RedactableText>) -> Self {
        Error {
            cause: cause.into(),
            place: None,
            help: None,
        }
    }

    /// `what` names nothing among `valid`.
    pub fn unknown<'a>(
        what: impl Into<RedactableText>,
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
            ..Error::new(what)
        }
    }

    pub fn file(path: &Path, cause: impl fmt::Display) -> Self {
        Error::new(format!("{}: {cause}", path.display()))
    }

    /// Keeps a place that is already known, since that one is closer to the cause.
    pub fn at(mut self, place: &Place) -> Self {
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

    pub fn help(mut self, help: impl Into<RedactableText>) -> Self {
        self.help = Some(help.into());
        self
    }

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
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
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
    /// A generated pack for 1,600 columns stays under this.
    const MAX_BYTES: u64 = 256 << 20;

    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(TextFile {
            name: name.into(),
            text: text.into(),
        })
    }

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
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(Self::new(path.display().to_string(), text)),
            _ => Err(Error::file(path, "the file is not UTF-8 text")
                .help("save it with the encoding UTF-8")),
        }
    }
}

#[derive(Clone)]
pub struct Place {
    pub file: Arc<TextFile>,
    pub span: Range<usize>,
}

impl Place {
    pub fn line(&self) -> usize {
        1 + self
            .file
            .text
            .bytes()
            .take(self.span.start)
            .filter(|&byte| byte == b'\n')
            .count()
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
    pub fn nowhere(value: T) -> Self {
        Located { value, place: None }
    }

    pub fn with<U>(&self, value: U) -> Located<U> {
        Located {
            value,
            place: self.place.clone(),
        }
    }

    pub fn blame(&self, error: Error) -> Error {
        match &self.place {
            Some(place) => error.at(place),
            None => error,
        }
    }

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
