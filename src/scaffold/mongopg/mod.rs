//! Importing mongopg-migrate's mapping.
//!
//! The mapping's explicit choices, such as a dropped field, become agreements. Its casts do not,
//! so whatever they lose is a finding.
//!
//! `tables.rs` makes a section for each table that the migrator fills, and `columns.rs` says how
//! the columns of those sections are compared.

mod chain;
mod columns;
mod mapping;
mod tables;
mod transform;

use std::collections::HashSet;
use std::path::Path;

use super::draft::Draft;
use super::survey::Survey;
use super::syntax::string_array;
use super::tool_file;
use crate::base::{Result, Side, TextFile};
use crate::config::section::quoted;
use chain::{Chain, Level};
use mapping::Mapping;

/// The table in which the migrator records each document's old and new id.
const ID_MAP: &str = "_mongopg.id_map";

/// The state of one import.
struct Importer<'a> {
    survey: &'a Survey<'a>,
    mapping: &'a Mapping,
    /// The mapping file's name, which each `why` cites.
    file_name: String,
    /// Whether the target has [`ID_MAP`].
    has_id_map: bool,
    /// The target's tables that have a section so far.
    targets: HashSet<String>,
    draft: Draft,
}

/// Drafts a config from a `mapping.yaml`.
pub fn draft(survey: &Survey, file: &TextFile) -> Result<Draft> {
    let mapping: Mapping = tool_file::parse(file)?;
    let file_name = Path::new(&file.name).file_name().unwrap_or_default();
    let file_name = file_name.to_string_lossy().into_owned();

    let mut draft = Draft::default();
    draft.comments.push(format!(
        "Imported from mongopg-migrate's {file_name}. \
         Its casts and truncations are not agreed, so whatever they lose is a finding."
    ));
    for entity in mapping.external_databases.keys() {
        draft
            .refused
            .push(format!("external_databases, for {entity}"));
    }
    if !mapping.excluded_collections.is_empty() {
        let tables = string_array(&mapping.excluded_collections);
        let why = quoted(&format!("{file_name}: excluded_collections"));
        draft
            .lines
            .push(format!("unchecked = {{ tables = {tables}, why = {why} }}"));
    }
    draft.lines.push("every_source_table = true".to_owned());

    let mut importer = Importer {
        survey,
        mapping: &mapping,
        file_name,
        has_id_map: survey.find(Side::Target, ID_MAP)?.is_some(),
        targets: HashSet::new(),
        draft,
    };
    for (name, rows) in &mapping.entities {
        importer.add_rows(&[Level { name, rows }])?;
    }
    Ok(importer.draft)
}

impl Importer<'_> {
    /// The `why` of an agreement, which cites a choice in the mapping, as in
    /// `mapping.yaml, orders.items: drop`.
    fn why(&self, chain: &Chain, choice: &str) -> String {
        let names: Vec<&str> = chain.iter().map(|level| level.name).collect();
        format!("{}, {}: {choice}", self.file_name, names.join("."))
    }

    /// Records something that cannot be carried over.
    fn refuse(&mut self, what: String) {
        self.draft.refused.push(what);
    }
}
