//! Finding where in the documents each column of a table gets its value, and proposing a lookup
//! for each foreign key to a table whose rows got new ids.

use std::collections::HashMap;

use super::section::{Section, last_member_name};
use super::stem::stem;
use super::{loaders, packed};
use crate::base::{Result, Side, names};
use crate::connect::Column;
use crate::connect::documents::{Route, Shape, Step};
use crate::scaffold::draft::{Draft, TableDraft};
use crate::scaffold::syntax::{inline_table, path_from_row};
use crate::value::Type;

/// Writes the paths, lookups and key of each of `sections` into `draft`.
///
/// `side` is the side that holds the documents.
pub fn map_columns(sections: &[Section], side: Side, draft: &mut Draft) -> Result<()> {
    let index = SectionIndex::new(sections);
    for section in sections {
        map_section(section, &index, side, &mut draft.tables[&section.name])?;
    }
    Ok(())
}

fn map_section(
    section: &Section,
    index: &SectionIndex,
    side: Side,
    draft: &mut TableDraft,
) -> Result<()> {
    let Some(shape) = section.element() else {
        return Ok(());
    };
    let legacy_column = section.legacy_column();
    let mut mapped = Vec::new();
    let mut unmapped = Vec::new();
    for column in &section.table.columns {
        let name = column.name.as_str();
        // Beside a legacy column, the primary key is a new id, which the documents do not hold.
        let own_path = if legacy_column.is_some() && section.is_primary_key(name) {
            None
        } else {
            path_named_like(shape, name)
        };
        let mut reference = index.declared_reference(section, name);
        if reference.is_none() && own_path.is_none() {
            reference = index.implied_reference(section, name);
        }

        // A parent's key is compared with the real parent, because a copy of that key in the
        // element says nothing about where the element is.
        let parent_path = reference.and_then(|reference| reference.path_from(section));
        match parent_path.or(own_path) {
            Some(path) => mapped.push((name, path)),
            None if legacy_column == Some(name) => mapped.push((name, "_id".to_owned())),
            None if loaders::is_own_column(name) => {}
            None => unmapped.push(name),
        }
        if let Some(lookup) = reference.and_then(Reference::lookup) {
            let key = format!("{}_lookup", side.other());
            draft.column(name).set(&key, lookup);
        }
    }

    for (name, path) in &mapped {
        set_path(draft, side, name, path);
    }
    packed::propose(section, side, &mapped, &unmapped, draft)?;

    let (surrogates, unmapped): (Vec<&str>, Vec<&str>) = unmapped
        .into_iter()
        .partition(|name| is_surrogate_key(section, name));
    // In an array of scalars, the one column that is left holds the element itself.
    if let [only] = unmapped[..]
        && shape.scalars() > 0
    {
        draft.column(only).stored[side] = Some("@".to_owned());
    }
    // A key that only the target has loses nothing, so it is ignored. One that only the source
    // has is for a person to give up.
    if side == Side::Source {
        draft
            .ignore
            .extend(surrogates.into_iter().map(String::from));
    }
    draft.key = legacy_column.map(|name| vec![name.to_owned()]);
    Ok(())
}

/// Writes a column's path, unless the two would pair by name anyway.
fn set_path(draft: &mut TableDraft, side: Side, column: &str, path: &str) {
    if names::folded(path) != names::folded(column) {
        draft.column(column).stored[side] = Some(path.to_owned());
    }
}

/// Whether the column is a primary key of a type that a database generates.
fn is_surrogate_key(section: &Section, name: &str) -> bool {
    section.is_primary_key(name)
        && section.table.columns.iter().any(|column| {
            column.name == name && matches!(column.value_type, Type::Integer { .. } | Type::Uuid)
        })
}

/// The column of another section's table that some column refers to.
#[derive(Clone, Copy)]
struct Reference<'a> {
    section: &'a Section,
    column: &'a str,
}

impl<'a> Reference<'a> {
    /// If the column referred to is a new id, the column that keeps the old id beside it.
    fn legacy_column(self) -> Option<&'a str> {
        if self.section.is_primary_key(self.column) {
            self.section.legacy_column()
        } else {
            None
        }
    }

    /// The path from a row of `child` to the value referred to, if that row is inside its owner.
    fn path_from(self, child: &Section) -> Option<String> {
        let parent = self.section;
        if !child.is_inside(parent) {
            return None;
        }
        let path = if self.legacy_column().is_some() {
            "_id".to_owned()
        } else {
            path_named_like(parent.element()?, self.column)?
        };
        Some(path_from_row(
            &path,
            parent.each.levels(),
            child.each.levels(),
        ))
    }

    /// The lookup, as TOML, that turns a new id back into the old one.
    fn lookup(self) -> Option<String> {
        let legacy_column = self.legacy_column()?;
        let table = self.section.table.name.as_deref().unwrap_or_default();
        Some(inline_table([
            ("from", table),
            ("match", self.column),
            ("take", legacy_column),
        ]))
    }
}

/// All sections between documents and a table, arranged for finding what a column refers to.
struct SectionIndex<'a> {
    /// The first section that reads each table.
    by_table: HashMap<&'a str, &'a Section>,
    by_collection: HashMap<&'a str, Vec<&'a Section>>,
}

impl<'a> SectionIndex<'a> {
    fn new(sections: &'a [Section]) -> SectionIndex<'a> {
        let mut by_table = HashMap::new();
        let mut by_collection: HashMap<&str, Vec<&Section>> = HashMap::new();
        for section in sections {
            if let Some(table) = section.table.name.as_deref() {
                by_table.entry(table).or_insert(section);
            }
            let collection = section.collection.as_str();
            by_collection.entry(collection).or_default().push(section);
        }
        SectionIndex {
            by_table,
            by_collection,
        }
    }

    /// What `column` refers to by a foreign key that has no other column.
    fn declared_reference(&self, section: &'a Section, column: &str) -> Option<Reference<'a>> {
        let keys = &section.table.foreign_keys;
        let key = keys.iter().find(|key| key.columns == [column])?;
        Some(Reference {
            section: self.by_table.get(key.table.as_str()).copied()?,
            column: key.referenced.first()?.as_str(),
        })
    }

    /// The column of a parent that `column` refers to by its name alone.
    fn implied_reference(&self, section: &Section, column: &str) -> Option<Reference<'a>> {
        for &parent in self.by_collection.get(section.collection.as_str())? {
            if !section.is_inside(parent) {
                continue;
            }
            for candidate in &parent.table.columns {
                if is_named_after(column, parent, candidate) {
                    return Some(Reference {
                        section: parent,
                        column: &candidate.name,
                    });
                }
            }
        }
        None
    }
}

/// Whether the name `column` points to a column of `parent`.
///
/// Both `branch_code` and `code` name the `code` of the parent `branches`. Only `branch_id` names
/// its `id`.
fn is_named_after(column: &str, parent: &Section, parent_column: &Column) -> bool {
    let column = names::folded(column);
    let plain = names::folded(&parent_column.name);
    let prefixed = format!("{}{plain}", stem(&parent.name));
    column == prefixed || (column == plain && parent_column.name != "id")
}

/// The path from an element to the field that `column` is named after.
///
/// The whole path is tried first, so `address_city` finds `address.city`. A column `city` finds it
/// too, if no other path ends with that name.
fn path_named_like(element: &Shape, column: &str) -> Option<String> {
    let mut routes = Vec::new();
    find_members(element, &Route::default(), &mut routes);
    let paths: Vec<String> = routes.iter().map(Route::to_string).collect();
    if let Some(index) = names::find(column, paths.iter().map(String::as_str)) {
        return Some(paths[index].clone());
    }
    let wanted = names::folded(column);
    routes.retain(|route| names::folded(last_member_name(route)) == wanted);
    match &routes[..] {
        [only] => Some(only.to_string()),
        _ => None,
    }
}

/// Collects the route to every member of `shape`, which is at `route`. It goes into objects, but
/// not into arrays.
pub fn find_members(shape: &Shape, route: &Route, found: &mut Vec<Route>) {
    for (name, member) in &shape.members {
        let member_route = route.then(Step::Member(name.clone()));
        found.push(member_route.clone());
        find_members(member, &member_route, found);
    }
}
