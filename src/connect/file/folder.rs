//! A folder as a location: its tables, and an inventory of every file below it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::exempt;
use super::kind::{FileKind, name_of, table_name};
use super::lake::lake_format;
use super::parts::{MAX_FOLDER_DEPTH, all_entries, entries};
use super::stamp::file_identity;
use crate::base::Result;
use crate::connect::{Holds, Listed, Object, Role};

/// Describes the file or folder at `path` as a table.
pub fn listed(path: &Path, role: Role) -> Listed {
    let name = name_of(path).into_owned();
    let table = Listed::named(table_name(&name), file_identity(path).unwrap_or_default());
    Listed {
        name,
        role,
        path: Some(path.to_owned()),
        ..table
    }
}

/// Lists the tables of `folder`: each data file, and each subfolder that holds some.
pub fn tables(folder: &Path) -> Result<Vec<Listed>> {
    let mut tables = Vec::new();
    for path in entries(folder)? {
        if path.is_dir() {
            if let Some(role) = folder_role(&path) {
                tables.push(listed(&path, role));
            }
        } else if is_data(&path) {
            tables.push(listed(&path, Role::Table));
        }
    }
    Ok(tables)
}

fn is_data(file: &Path) -> bool {
    FileKind::of(file).is_some() && exempt::exemption(file).is_none()
}

/// Whether `path` is a data file, or a partition's folder such as `year=2026`.
fn is_part(path: &Path) -> bool {
    if path.is_dir() {
        name_of(path).contains('=')
    } else {
        is_data(path)
    }
}

/// Returns `None` for a folder that is no table. The inventory still lists what it holds.
fn folder_role(folder: &Path) -> Option<Role> {
    if folder.join("pack.toml").exists() {
        None
    } else if entries(folder).ok()?.iter().any(|path| is_part(path)) {
        Some(Role::Table)
    } else if holds_data(folder, 0, &mut HashSet::new()) {
        // A table whose parts are in numbered folders, as in `fees/1/part-0.csv`, is paired by
        // name. But a target may keep anything that deep, so there it needs no partner.
        Some(Role::Auxiliary)
    } else {
        None
    }
}

/// Whether `path` is a data file, or has one below it that is outside any pack.
///
/// `visited` has the identities of the folders seen so far, since a link can lead back to one.
fn holds_data(path: &Path, depth: usize, visited: &mut HashSet<Option<String>>) -> bool {
    if !path.is_dir() {
        return is_data(path);
    }
    if depth >= MAX_FOLDER_DEPTH || path.join("pack.toml").exists() {
        return false;
    }
    if !visited.insert(file_identity(path)) {
        return false;
    }
    let Ok(children) = entries(path) else {
        return false;
    };
    children
        .iter()
        .any(|child| holds_data(child, depth + 1, visited))
}

/// Lists every file below `folder`. `tables` is what [`tables`] returned for that folder.
pub fn inventory(folder: &Path, tables: &[Listed]) -> Result<Vec<Object>> {
    if let Some(format) = lake_format(folder) {
        return Ok(vec![Object::unreadable(".", lake_reason(format))]);
    }
    let tables_by_path: HashMap<&Path, &Listed> = tables
        .iter()
        .filter_map(|table| Some((table.path.as_deref()?, table)))
        .collect();
    let mut walk = Walk {
        top: folder,
        table: None,
        frozen: HashSet::new(),
        visited: HashSet::from([file_identity(folder)]),
        objects: Vec::new(),
    };
    for path in all_entries(folder)? {
        walk.table = tables_by_path.get(path.as_path()).copied();
        walk.visit(&path, 0);
    }
    Ok(walk.objects)
}

fn lake_reason(format: &str) -> String {
    format!("It is a {format} table, which cannot be read. Export it")
}

/// A walk through everything below a folder, which collects the inventory.
struct Walk<'a> {
    top: &'a Path,
    /// The table that the present path belongs to.
    table: Option<&'a Listed>,
    /// The frozen files and folders of the packs met so far.
    frozen: HashSet<PathBuf>,
    /// The identities of the folders seen so far, since a link can lead back to one.
    visited: HashSet<Option<String>>,
    objects: Vec<Object>,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path, depth: usize) {
        if self.frozen.contains(path) {
            self.add(path, Holds::Nothing("Proofload's own"));
        } else if path.is_dir() {
            self.visit_folder(path, depth);
        } else {
            self.add(path, self.file_holds(path));
        }
    }

    fn file_holds(&self, file: &Path) -> Holds {
        if let Some(description) = exempt::exemption(file) {
            Holds::Nothing(description)
        } else if exempt::is_empty(file) {
            Holds::Nothing("an empty file")
        } else if !file.is_file() {
            Holds::Unreadable(
                "It is not a regular file, or is a link that leads nowhere. \
                 Save its data to a file"
                    .into(),
            )
        } else if self.table.is_some() || FileKind::of(file).is_some() {
            Holds::Rows
        } else {
            Holds::Unreadable(
                "Its name does not show a format that can be read. Name it as a section's `source`"
                    .into(),
            )
        }
    }

    /// Visits what is in `folder`. A folder that is not entered gets an entry of its own, which
    /// says why.
    fn visit_folder(&mut self, folder: &Path, depth: usize) {
        let holds = if name_of(folder).starts_with('.') {
            Holds::Nothing("hidden")
        } else if !self.visited.insert(file_identity(folder)) {
            Holds::Nothing("a link to a folder that is listed")
        } else if let Some(format) = lake_format(folder) {
            Holds::Unreadable(lake_reason(format).into())
        } else if depth > MAX_FOLDER_DEPTH {
            Holds::Unreadable(
                format!("It is nested past the limit of {MAX_FOLDER_DEPTH} folders. Move it up")
                    .into(),
            )
        } else if let Ok(paths) = all_entries(folder) {
            self.frozen.extend(exempt::frozen_in(folder));
            for path in paths {
                self.visit(&path, depth + 1);
            }
            return;
        } else {
            Holds::Unreadable(
                "The folder cannot be listed. Give this user the right to read it".into(),
            )
        };
        self.add(folder, holds);
    }

    fn add(&mut self, path: &Path, holds: Holds) {
        let name = path
            .strip_prefix(self.top)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned();
        let identity = file_identity(path).unwrap_or_else(|| format!("missing {name}"));
        self.objects.push(Object {
            source: None,
            name,
            table: self.table.cloned(),
            identity,
            holds,
        });
    }
}
