//! What a report says of why some findings came about.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Serialize, Serializer};

use super::finding::{CauseName, Finding};
use crate::base::RedactableText;

/// The kind of the findings that no kind of the catalogue explains.
pub const UNEXPLAINED: &str = "unexplained";

/// Some findings of one table that came about in one way.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Cause {
    /// Its `kind` and `summary`.
    #[serde(flatten)]
    pub name: CauseName,
    /// `None` for whole rows.
    pub column: Option<String>,
    pub count: u64,
    /// If `count` is an estimate: the number of findings that were examined for it.
    pub sample: Option<u64>,
    /// SQL that picks the rows with this cause from the others.
    #[serde(rename = "where")]
    pub condition: Option<RedactableText>,
    /// How well `condition` does that, or else what can be said of where it strikes.
    pub extent: Option<String>,
    /// Whether `condition` is known to pick all its rows and no other, which needs no `extent`.
    #[serde(skip)]
    pub is_pinpointed: bool,
    pub examples: Vec<Finding>,
    pub remedy: Remedy,
}

/// What to do about a cause. JSON has it as one text.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Remedy {
    pub advice: String,
    /// Lines of TOML for the config, if the change was meant. The first names their section.
    pub lines: Vec<String>,
}

impl Serialize for Remedy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let lines = std::iter::once(&self.advice).chain(&self.lines);
        serializer.serialize_str(&lines.map(String::as_str).collect::<Vec<_>>().join("\n"))
    }
}
