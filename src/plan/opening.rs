//! Opens both sides of a table's section, or finds the reason that it is not compared.

use std::collections::HashSet;
use std::sync::Arc;

use super::schema::SideSchema;
use super::{Entry, Locations};
use crate::base::{Error, ErrorKind, Result, Side, Sides};
use crate::config::TableConfig;
use crate::connect::Table;

/// What came of opening a section.
pub(super) enum Opened {
    Ready(Box<Sides<SideSchema>>),
    /// The table is excused, empty or unreadable, as the entry says.
    NotCompared(Entry),
}

/// Opens both sides of `section`.
///
/// # Errors
/// Only for what fails the whole run: a mistake in the config, or a location that cannot be
/// reached.
pub(super) fn open(locations: &Locations, section: &TableConfig) -> Result<Opened> {
    if let Some(agreement) = &section.agreement
        && agreement.unchecked
    {
        return Ok(Opened::NotCompared(Entry::Excused {
            name: section.name.value.clone(),
            source: Some(section.stored_name(Side::Source).value.clone()),
            why: agreement.why.clone(),
        }));
    }
    // A location that cannot be reached fails every table alike.
    Sides::concurrently(|side| check_reachable(locations, &section.name, side)).transpose()?;
    match open_sides(locations, section) {
        Ok(opened) => Ok(opened),
        Err(error) => unreadable_entry(section, error).map(Opened::NotCompared),
    }
}

/// Has each side's server describe all the tables of `sections` at once.
pub(super) fn prepare(locations: &Locations, sections: &[&TableConfig]) {
    Sides::concurrently(|side| {
        let mut names = Vec::new();
        for section in sections {
            let is_unchecked = section.agreement.as_ref().is_some_and(|own| own.unchecked);
            if !is_unchecked
                && section.queries[side].is_none()
                && !locations.is_frozen(&section.name, side)
            {
                names.extend(section.stored_names(side));
            }
        }
        if !names.is_empty()
            && let Ok(connection) = locations.connection(side)
        {
            connection.prepare(&names);
        }
    });
}

/// Makes the entry of a table that failed with `error`.
///
/// # Errors
/// A mistake in the config is passed on, and fails the run.
pub(super) fn unreadable_entry(section: &TableConfig, error: Error) -> Result<Entry> {
    if error.kind == ErrorKind::Config {
        return Err(error);
    }
    Ok(Entry::Unreadable {
        name: section.name.value.clone(),
        source: Some(section.stored_name(Side::Source).value.clone()),
        error,
    })
}

/// Connects to `side`, unless a frozen file stands in for the table `name` there.
fn check_reachable(locations: &Locations, name: &str, side: Side) -> Result<()> {
    if !locations.is_frozen(name, side) {
        locations.connection(side)?;
    }
    Ok(())
}

fn open_sides(locations: &Locations, section: &TableConfig) -> Result<Opened> {
    let found = Sides::concurrently(|side| open_table(locations, section, side)).transpose()?;
    // A collection comes into being with its first document, so an empty table leaves none.
    for side in Side::BOTH {
        if found[side].is_none()
            && let Some(other) = &found[side.other()]
            && locations.connection(side)?.holds_collections()
            && !other.has_rows()?
        {
            return Ok(Opened::NotCompared(Entry::Empty {
                name: section.name.value.clone(),
                side: side.other(),
            }));
        }
    }
    let tables: Sides<Arc<Table>> = Sides::try_new(|side| {
        found[side]
            .clone()
            .ok_or_else(|| locations.unknown_table(side, section.stored_name(side)))
    })?;
    check_sides_differ(section, &tables)?;

    let mut schemas =
        Sides::until_one_fails(|side| SideSchema::open(tables[side].clone(), section, side))?;
    // Between documents, an absent field is not the same as NULL.
    if schemas.iter().all(|schema| schema.input.is_documents()) {
        for side in Side::BOTH {
            if let Some(nested) = &mut schemas[side].input.nested {
                nested.keeps_absent = true;
            }
        }
    }
    Ok(Opened::Ready(Box::new(schemas)))
}

/// Opens one side's frozen file, query or table. Returns `None` if there is no such table.
fn open_table(
    locations: &Locations,
    section: &TableConfig,
    side: Side,
) -> Result<Option<Arc<Table>>> {
    if let Some(query) = &section.queries[side]
        && !locations.is_frozen(&section.name, side)
    {
        if section.formats[side].version.is_some() {
            return Err(query.error(format!("`{side}_version` cannot apply to a query")));
        }
        let connection = locations.connection(side)?;
        let table = connection
            .open_query(query, &section.formats[side])
            .map_err(|error| query.blame(error))?;
        return Ok(Some(table));
    }
    if let Some(table) = locations.open_parts(section, side)? {
        return Ok(Some(table));
    }
    let stored = section.stored_name(side);
    locations.open(side, &section.name, stored, &section.formats[side])
}

/// Refuses to compare an object with itself, unless the sides make their rows of different arrays.
fn check_sides_differ(section: &TableConfig, tables: &Sides<Arc<Table>>) -> Result<()> {
    // Two folders may share only some of their files, through links or overlapping patterns.
    let in_source: HashSet<&String> = tables.source.objects.iter().collect();
    let shares_an_object = tables
        .target
        .objects
        .iter()
        .any(|object| in_source.contains(object));
    if shares_an_object && section.each.source.as_deref() == section.each.target.as_deref() {
        let label = &tables.source.label;
        let cause = format!("source and target are the same object, {label}");
        let help = "a comparison with itself proves nothing: check `source` and `target`";
        return Err(section.name.error(cause).help(help));
    }
    Ok(())
}
