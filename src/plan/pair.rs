//! A column whose two sides have been found, but whose types are not settled yet.

use super::schema::Candidate;
use crate::base::{Located, Sides};
use crate::config::ColumnConfig;

/// A column's config, and what each side offers for it. A side may offer nothing.
pub(super) struct ColumnPair {
    pub config: ColumnConfig,
    pub candidates: Sides<Option<Candidate>>,
    /// The entry of `ignore` that leaves the column out.
    pub ignored: Option<Located<String>>,
}

impl ColumnPair {
    /// Makes a column that has no section in the config.
    pub fn without_section(name: String, candidates: Sides<Option<Candidate>>) -> ColumnPair {
        ColumnPair {
            config: ColumnConfig::named(Located::nowhere(name)),
            candidates,
            ignored: None,
        }
    }
}
