//! A folder as a location: its tables, and an inventory of every file below it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::exempt;
use super::kind::{FileKind, name_of, table_name};
use super::lake::lake_format;
use super::parts::{MAX_FOLDER_DEPTH, all_entries, entries};
use super::stamp::file_identity;
use crate::base::Result;
use crate::connect::{Holds, Listed, Object, Role};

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

/// Each data file, and each subfolder that holds some.
pub fn tables(folder: &Path) -> Result<Vec<Listed>> {
    let mut tables = Vec::new();
    for path in entries(folder)? {
        let role = if path.is_dir() {
            folder_role(&path)
        } else {
            is_data(&path).then_some(Role::Table)
        };
        tables.extend(role.map(|role| listed(&path, role)));
    }
    Ok(tables)
}

fn is_data(file: &Path) -> bool {
    FileKind::of(file).is_some() && exempt::exemption(file).is_none()
}

/// `None` for a folder that is no table. The inventory still lists what it holds.
fn folder_role(folder: &Path) -> Option<Role> {
    let is_part = |path: &PathBuf| {
        if path.is_dir() {
            name_of(path).contains('=')
        } else {
            is_data(path)
        }
    };
    if folder.join("pack.toml").exists() {
        None
    } else if entries(folder).ok()?.iter().any(is_part) {
        Some(Role::Table)
    } else {
        // Parts in numbered folders, as in `fees/1/part-0.csv`, pair by name. A target may keep anything that deep.
        holds_data(folder, 0, &mut HashSet::new()).then_some(Role::Auxiliary)
    }
}

fn holds_data(path: &Path, depth: usize, visited: &mut HashSet<Option<String>>) -> bool {
    if !path.is_dir() {
        return is_data(path);
    }
    depth < MAX_FOLDER_DEPTH
        && !path.join("pack.toml").exists()
        && visited.insert(file_identity(path))
        && entries(path).is_ok_and(|paths| {
            paths
                .iter()
                .any(|path| holds_data(path, depth + 1, visited))
        })
}

/// Every file below `folder`. `tables` are those of [`tables`].
pub fn inventory(folder: &Path, tables: &[Listed]) -> Result<Vec<Object>> {
    let mut walk = Walk {
        top: folder,
        table: None,
        frozen: Vec::new(),
        visited: HashSet::from([file_identity(folder)]),
        objects: Vec::new(),
    };
    if let Some(format) = lake_format(folder) {
        return Ok(vec![Object::unreadable(".", lake_reason(format))]);
    }
    for path in all_entries(folder)? {
        walk.table = tables
            .iter()
            .find(|table| table.path.as_ref() == Some(&path));
        walk.visit(&path, 0);
    }
    Ok(walk.objects)
}

fn lake_reason(format: &str) -> String {
    format!("It is a {format} table, which cannot be read. Export it")
}

struct Walk<'a> {
    top: &'a Path,
    /// The table that the present path belongs to.
    table: Option<&'a Listed>,
    frozen: Vec<PathBuf>,
    /// Folders, since a link can lead back to one.
    visited: HashSet<Option<String>>,
    objects: Vec<Object>,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path, depth: usize) {
        if self.frozen.iter().any(|frozen| frozen == path) {
            self.add(path, Holds::Nothing("Proofload's own"));
        } else if path.is_dir() {
            self.visit_folder(path, depth);
        } else {
            self.add(path, self.file_holds(path));
        }
    }

    fn file_holds(&self, file: &Path) -> Holds {
        if let Some(what) = exempt::exemption(file) {
            Holds::Nothing(what)
        } else if exempt::is_empty(file) {
            Holds::Nothing("an empty file")
        } else if !file.is_file() {
            Holds::Unreadable(
                "It is not a regular file, or is a link that leads nowhere. Save its data to a file".into(),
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
            return paths.iter().for_each(|path| self.visit(path, depth + 1));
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
            name,
            table: self.table.cloned(),
            identity,
            holds,
        });
    }
}
