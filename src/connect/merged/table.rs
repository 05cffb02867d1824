//! Makes one table of the tables of several sources.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::columns::MergedColumns;
use super::documents::MergedDocuments;
use super::qualified;
use super::rows::MergedRows;
use crate::base::{Error, Result, names};
use crate::connect::{Collection, Content, Part, Table};

/// The table that has the rows of each of `parts` in turn. There has to be at least one.
pub fn merge(parts: Vec<Part>) -> Result<Table> {
    let has_rows = |part: &&Part| part.table.source().is_some();
    let mut columns = Vec::new();
    let content = match (
        parts.iter().find(has_rows),
        parts.iter().find(|part| !has_rows(part)),
    ) {
        (Some(_), None) => {
            let merged = MergedColumns::of(&parts)?;
            columns = merged.columns;
            Content::Rows(Box::new(MergedRows::new(parts.clone(), merged.cells)))
        }
        (None, _) => Content::Documents(Collection::new(MergedDocuments(parts.clone()))),
        (Some(rows), Some(documents)) => {
            let cause = format!(
                "the rows of {} and the documents of {} cannot be merged",
                rows.table.label, documents.table.label
            );
            let help = "give each a section, with an agreed `where` that picks its rows in the \
                        target";
            return Err(Error::new(cause).help(help));
        }
    };

    let label = joined(parts.iter().map(|part| part.table.label.clone()));
    let mut table = Table::new(label, identity(&parts), content);
    table.columns = columns;
    table.objects.clear();
    for part in &parts {
        add_part(&mut table, part);
    }
    let servers = joined(parts.iter().filter_map(|part| part.table.server.clone()));
    table.server = (!servers.is_empty()).then_some(servers);
    table.as_of = joined(parts.iter().map(|part| part.table.as_of.clone()));
    if let Some(key) = primary_key(&parts) {
        table.primary_key = key;
        table.enforces_primary_key = keeps_keys_apart(&parts);
    }
    table.parts = parts;
    Ok(table)
}

/// Adds all that is simply gathered from each part.
fn add_part(table: &mut Table, part: &Part) {
    let own = &part.table;
    table.name = table.name.take().or_else(|| own.name.clone());
    table.computed = table.computed.or(own.computed);
    table.format.version = table.format.version.or(own.format.version);
    table.format.encoding = table.format.encoding.or(own.format.encoding);
    if table.hidden_columns.is_none() {
        table.hidden_columns.clone_from(&own.hidden_columns);
    }
    table.objects.extend_from_slice(&own.objects);
    table.files.extend_from_slice(&own.files);
    if let Some(title) = &own.title {
        table.title.get_or_insert_default().extend_from_slice(title);
    }
    table.notes.extend_from_slice(&own.notes);
    table.foreign_keys.extend_from_slice(&own.foreign_keys);
    for reading in &own.readings {
        if !table.readings.contains(reading) {
            table.readings.push(reading.clone());
        }
    }
}

fn joined(texts: impl Iterator<Item = String>) -> String {
    let distinct: IndexSet<String> = texts.filter(|text| !text.is_empty()).collect();
    Vec::from_iter(distinct).join(" + ")
}

fn identity(parts: &[Part]) -> String {
    let mut identity = String::new();
    for part in parts {
        identity += &qualified(&part.source, &part.table.identity);
        identity += &format!("{:?}\n", constants(part));
    }
    identity
}

/// The part's constants, by their columns' names.
fn constants(part: &Part) -> Vec<(&str, &str)> {
    let mut constants = Vec::new();
    for constant in &part.set {
        constants.push((constant.column.as_str(), constant.text.as_str()));
    }
    constants.sort_unstable();
    constants
}

/// The columns that are `set`, and then the primary key that all parts have, if they have one.
fn primary_key(parts: &[Part]) -> Option<Vec<String>> {
    let folded = |part: &Part| -> Vec<String> {
        let key = part.table.primary_key.iter();
        key.map(|name| names::folded(name)).collect()
    };
    let first = parts.first()?;
    if folded(first).is_empty() || parts.iter().any(|part| folded(part) != folded(first)) {
        return None;
    }
    let mut key = IndexSet::new();
    for constant in parts.iter().flat_map(|part| &part.set) {
        key.insert(constant.column.value.clone());
    }
    key.extend(first.table.primary_key.iter().cloned());
    Some(Vec::from_iter(key))
}

/// Whether no two rows can share the [`primary_key`]: each server keeps its own rows apart, and the
/// constants keep the parts apart.
fn keeps_keys_apart(parts: &[Part]) -> bool {
    let columns = |part| Vec::from_iter(constants(part).into_iter().map(|(column, _)| column));
    let mut seen = HashSet::new();
    parts.iter().all(|part| {
        part.table.enforces_primary_key
            && columns(part) == columns(&parts[0])
            && seen.insert(constants(part))
    })
}
