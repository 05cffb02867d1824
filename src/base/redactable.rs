//! Text for people, in which data values stay apart from the words until it is shown.

use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Serialize, Serializer};

/// What is shown in place of redacted data.
pub const REDACTED: &str = "[redacted]";

/// One piece of a [`RedactableText`].
#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum Part {
    /// Text that holds nothing from users' rows, and so is never redacted.
    Words(String),
    /// Text drawn from users' rows. `column` is `None` where it could be from any column.
    Data {
        column: Option<String>,
        text: String,
    },
}

/// A message that knows which of its parts are data, so that those can be hidden later.
#[derive(Clone, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct RedactableText(pub Vec<Part>);

impl RedactableText {
    /// Appends text that holds no data.
    pub fn words(mut self, words: impl Into<String>) -> Self {
        self.0.push(Part::Words(words.into()));
        self
    }

    /// Appends text that is drawn from the cells of `column`.
    pub fn data(mut self, column: &str, text: impl Into<String>) -> Self {
        self.0.push(Part::Data {
            column: Some(column.to_owned()),
            text: text.into(),
        });
        self
    }

    /// Appends text that may quote any cell, such as an engine's error or a line of a file.
    pub fn any_data(mut self, text: impl Into<String>) -> Self {
        self.0.push(Part::Data {
            column: None,
            text: text.into(),
        });
        self
    }

    /// Replaces with [`REDACTED`] the data of each column for which `hides` is true.
    ///
    /// `hides` is given `None` for data that could be from any column.
    pub fn redact(&mut self, hides: impl Fn(Option<&str>) -> bool) {
        for part in &mut self.0 {
            if let Part::Data { column, .. } = part
                && hides(column.as_deref())
            {
                *part = Part::Words(REDACTED.to_owned());
            }
        }
    }

    /// Appends all the parts of `rest`.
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
        for part in &self.0 {
            match part {
                Part::Words(text) | Part::Data { text, .. } => f.write_str(text)?,
            }
        }
        Ok(())
    }
}

impl Serialize for RedactableText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Writes a number with commas between its thousands, such as `1,500`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Writes a number with its noun, such as `1 row` or `1,500 rows`.
pub fn count(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(number))
}

#[cfg(test)]
mod tests {
    use super::{RedactableText, count};

    #[test]
    fn only_the_data_of_hidden_columns_is_redacted() {
        let mut text = RedactableText::from("row ")
            .data("id", "7")
            .words(" has ")
            .data("email", "a@b");
        text.redact(|column| column == Some("email"));
        assert_eq!(text.to_string(), "row 7 has [redacted]");
    }

    #[test]
    fn a_count_has_commas_and_a_plural() {
        assert_eq!(count(1, "row"), "1 row");
        assert_eq!(count(1_002_003, "row"), "1,002,003 rows");
    }
}
