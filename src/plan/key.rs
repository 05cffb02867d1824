//! Finds columns by name, and chooses the key by which a table's rows are paired.

use indexmap::IndexSet;

use super::ColumnPlan;
use super::schema::SideSchema;
use crate::base::{Error, Located, RedactableText, Result, Side, Sides, names};
use crate::config::{Config, TableConfig};

/// The position of the column that `name` means: by its name in the config, or else by its stored
/// name on either side.
pub fn find_column(columns: &[ColumnPlan], name: &str) -> Option<usize> {
    names::find(name, columns.iter().map(|column| column.name.as_str()))
        .or_else(|| find_stored(columns, Side::Source, name))
        .or_else(|| find_stored(columns, Side::Target, name))
}

/// The position of the column that `side` stores as `name`. A paired column is preferred.
pub(super) fn find_stored(columns: &[ColumnPlan], side: Side, name: &str) -> Option<usize> {
    let has_name = |column: &ColumnPlan| column.stored_name(side) == Some(name);
    columns
        .iter()
        .position(|column| has_name(column) && column.is_paired())
        .or_else(|| columns.iter().position(has_name))
}

/// Chooses the table's key, as positions in `columns`.
///
/// The section's `key` comes first, then `--key` if the table has all of its columns, then the
/// source's primary key, and then the target's. With none of these, the key is empty.
pub(super) fn choose(
    config: &Config,
    section: &TableConfig,
    schemas: &Sides<SideSchema>,
    columns: &[ColumnPlan],
    notes: &mut Vec<RedactableText>,
) -> Result<Vec<usize>> {
    if let Some(names) = &section.key {
        return named_key(columns, names);
    }
    if !config.key.is_empty()
        && config
            .key
            .iter()
            .all(|name| find_column(columns, name).is_some())
    {
        let names: Vec<_> = config.key.iter().cloned().map(Located::nowhere).collect();
        return named_key(columns, &names);
    }
    for side in Side::BOTH {
        if let Some(key) = primary_key(&schemas[side], side, columns) {
            return Ok(key);
        }
    }
    let note = "No key was given or found, so whole rows are compared: a changed row is one \
                missing and one extra.";
    notes.push(note.into());
    Ok(Vec::new())
}

fn can_be_key(column: &ColumnPlan) -> bool {
    column.is_paired() && column.ignored.is_none() && column.is_promised()
}

/// The key that the user gave by its columns' names.
fn named_key(columns: &[ColumnPlan], names: &[Located<String>]) -> Result<Vec<usize>> {
    let mut key: IndexSet<usize> = IndexSet::new();
    for name in names {
        let index = key_column(columns, name)?;
        key.insert(index);
        // An object is a key through its members.
        if columns[index].is_container() {
            for (position, member) in columns.iter().enumerate() {
                if columns[index].encloses(member) && can_be_key(member) {
                    key.insert(position);
                }
            }
        }
    }
    Ok(key.into_iter().collect())
}

/// The position of the key column `name`, or an error that says why it cannot be one.
fn key_column(columns: &[ColumnPlan], name: &Located<String>) -> Result<usize> {
    let Some(index) = find_column(columns, name) else {
        let cause = format!("the key names no column: `{name}`");
        let known = columns.iter().map(|column| column.name.as_str());
        return Err(name.blame(Error::unknown(cause, name, known)));
    };
    for side in Side::BOTH {
        if columns[index].fields[side].is_none() {
            let cause = format!("the {side} has no key column `{name}`");
            let known = columns.iter().filter_map(|column| column.stored_name(side));
            return Err(name.blame(Error::unknown(cause, name, known)));
        }
    }
    if !can_be_key(&columns[index]) {
        return Err(name.error(format!(
            "the key column `{name}` must be neither ignored nor unchecked"
        )));
    }
    Ok(index)
}

/// The primary key of one side, if it has one and all of its columns can be used.
fn primary_key(schema: &SideSchema, side: Side, columns: &[ColumnPlan]) -> Option<Vec<usize>> {
    let names = &schema.input.table.primary_key;
    // A table's primary key does not tell the elements of its arrays apart.
    if names.is_empty() || schema.each().levels() > 0 {
        return None;
    }
    let mut key = Vec::new();
    for name in names {
        let index = find_stored(columns, side, name)?;
        if !can_be_key(&columns[index]) {
            return None;
        }
        key.push(index);
    }
    Some(key)
}
