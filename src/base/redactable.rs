//! Text for people, in which data values stay apart from the words until it is shown.

use std::fmt;

use serde::{Serialize, Serializer};

pub const REDACTED: &str = "[redacted]";

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Words(String),
    /// Drawn from users' rows. `column` is `None` where it could be from any column.
    Data {
        column: Option<String>,
        text: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RedactableText(pub Vec<Part>);

impl RedactableText {
    pub fn words(mut self, words: impl Into<String>) -> Self {
        self.0.push(Part::Words(words.into()));
        self
    }

    pub fn data(mut self, column: &str, text: impl Into<String>) -> Self {
        self.0.push(Part::Data {
            column: Some(column.to_owned()),
            text: text.into(),
        });
        self
    }

    /// Text that may quote any cell, such as an engine's error or a line of a file.
    pub fn any_data(mut self, text: impl Into<String>) -> Self {
        self.0.push(Part::Data {
            column: None,
            text: text.into(),
        });
        self
    }

    /// Blanks the data of each column that `hides` picks.
    pub fn redact(&mut self, hides: impl Fn(Option<&str>) -> bool) {
        for part in &mut self.0 {
            if matches!(part, Part::Data { column, .. } if hides(column.as_deref())) {
                *part = Part::Words(REDACTED.to_owned());
            }
        }
    }

    pub fn then(mut self, rest: RedactableText) -> Self {
        self.0.extend(rest.0);
        self
    }
}

impl<T: Into<String>> From<T> for RedactableText {
    fn from(words: T) -> Self {
        RedactableText::default().words(words)
    }
}

impl fmt::Display for RedactableText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(Part::Words(text) | Part::Data { text, .. })| f.write_str(text))
    }
}

impl Serialize for RedactableText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// `1,500`
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 row`, `1,500 rows`
pub fn count(number: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(number),
        if number == 1 { "" } else { "s" }
    )
}
