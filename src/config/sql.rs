//! SQL that a user wrote in the config, such as a `transform`, a `where` or a `convert`.

use super::section::Section;
use crate::base::{Located, Result};

/// One scalar SQL expression from the config.
#[derive(Clone, Debug)]
pub struct Sql {
    /// The key that the expression was written under, such as `source_transform`.
    pub key: String,
    pub text: Located<String>,
    /// Whether the word `value` stands for the column, as it does in SQL that serves every column
    /// of a type.
    pub generic: bool,
}

impl Sql {
    pub(super) fn read(section: &Section, key: &str) -> Result<Option<Sql>> {
        Ok(section.text(key)?.map(|text| Sql {
            key: key.to_owned(),
            text,
            generic: false,
        }))
    }
}
