//! A folder as a location: its tables, and an inventory of every file below it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::kind::{FileKind, extension, table_name, uncompressed};
use super::lake_marks::{LakeTable, is_log, lake_format};
use super::parts::{MAX_FOLDER_DEPTH, Part, entries};
use super::workbook::Workbooks;
use super::{detect, exempt, sheets};
use crate::base::Result;
use crate::connect::storage::FilePath;
use crate::connect::{Holds, Listed, Object, Role};

const CANNOT_BE_LISTED: &str = "The folder cannot be listed. Give this user the right to read it";

/// Describes the file or folder at `path` as a table.
fn listed(path: &FilePath, role: Role) -> Listed {
    let name = path.name().into_owned();
    let table = Listed::named(table_name(&name), path.identity().unwrap_or_default());
    Listed {
        name,
        role,
        path: Some(path.shown().to_owned()),
        ..table
    }
}

/// The table that a file is, or those that it holds if it is a workbook with several sheets.
pub fn tables_of_file(file: &FilePath, workbooks: &Workbooks) -> Vec<Listed> {
    if let Some(several) = sheets::several_in(file, workbooks) {
        return several
            .into_iter()
            .map(|sheet| sheets::in_folder(file, sheet))
            .collect();
    }
    vec![Listed {
        only_sheet: sheets::names_in(file, workbooks).pop(),
        ..listed(file, Role::Table)
    }]
}

/// Further names that a config may use, each with what it stands for in `folder`.
///
/// They are those of the sheets among its `tables`, and of files such as `orders.txt`. Such a file is
/// as likely a letter as a table, so it is read only if it is named.
pub fn other_names(folder: &FilePath, tables: &[Listed]) -> Result<Vec<(String, String)>> {
    let mut names = Vec::new();
    for table in tables {
        if let Some(sheet) = &table.only_sheet {
            for name in [sheet.clone(), format!("{}/{sheet}", table.short)] {
                names.push((name, table.name.clone()));
            }
        } else if table.path.as_deref().and_then(FileKind::of) == Some(FileKind::Workbook) {
            names.push((table.bare.clone(), table.name.clone()));
        }
    }
    for file in entries(folder)? {
        let name = file.name();
        let plain = uncompressed(&name);
        if file.is_file()
            && FileKind::of(file.shown()).is_none()
            && exempt::exemption(&file).is_none()
        {
            let stem = plain.rsplit_once('.').map_or(plain, |(stem, _)| stem);
            names.push((stem.to_owned(), name.to_string()));
        }
    }
    Ok(names)
}

/// Lists the tables of `folder`: each data file or sheet, and each subfolder that holds some.
pub fn tables(folder: &FilePath, workbooks: &Workbooks) -> Result<Vec<Listed>> {
    let mut tables = Vec::new();
    for path in entries(folder)? {
        if path.is_dir() {
            let role = folder_role(&path);
            let in_namespace = match role {
                Some(Role::Auxiliary) => lake_tables_in(&path)?,
                _ => Vec::new(),
            };
            if let Some(role) = role.filter(|_| in_namespace.is_empty()) {
                tables.push(listed(&path, role));
            }
            tables.extend(in_namespace);
        } else if is_data(&path) {
            tables.extend(tables_of_file(&path, workbooks));
        }
    }
    Ok(tables)
}

/// The lake tables that are directly in `namespace`, each named as in `sales/orders`.
fn lake_tables_in(namespace: &FilePath) -> Result<Vec<Listed>> {
    let mut tables = Vec::new();
    for path in entries(namespace)? {
        if path.is_dir() && LakeTable::at(&path).is_some() {
            let name = format!("{}/{}", namespace.name(), path.name());
            tables.push(Listed {
                short: name.clone(),
                name,
                ..listed(&path, Role::Table)
            });
        }
    }
    Ok(tables)
}

fn is_data(file: &FilePath) -> bool {
    FileKind::of(file.shown()).is_some() && exempt::exemption(file).is_none()
}

/// Whether `path` is a data file, or a partition's folder such as `year=2026`.
fn is_part(path: &FilePath) -> bool {
    if path.is_dir() {
        path.name().contains('=')
    } else {
        is_data(path)
    }
}

/// Returns `None` for a folder that is no table. The inventory still lists what it holds.
fn folder_role(folder: &FilePath) -> Option<Role> {
    if folder.join("pack.toml").is_file() {
        None
    } else if LakeTable::at(folder).is_some() || entries(folder).ok()?.iter().any(is_part) {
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
fn holds_data(path: &FilePath, depth: usize, visited: &mut HashSet<Option<String>>) -> bool {
    if !path.is_dir() {
        return is_data(path);
    }
    if LakeTable::at(path).is_some() {
        return true;
    }
    if depth >= MAX_FOLDER_DEPTH || path.join("pack.toml").is_file() {
        return false;
    }
    if !visited.insert(path.identity()) {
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
pub fn inventory(
    folder: &FilePath,
    tables: &[Listed],
    workbooks: &Workbooks,
) -> Result<Vec<Object>> {
    if let Some(format) = lake_format(folder) {
        return Ok(vec![Object::unreadable(".", lake_reason(format))]);
    }
    let tables_by_path: HashMap<&Path, &Listed> = tables
        .iter()
        .filter_map(|table| Some((table.path.as_deref()?, table)))
        .collect();
    let mut walk = Walk::new(folder, workbooks);
    for path in folder.entries()? {
        walk.table = tables_by_path.get(path.shown()).copied();
        walk.visit(&path, 0);
    }
    Ok(walk.objects)
}

/// Lists what lies in the folder of a lake table and cannot be its own.
pub fn strays(table: &FilePath, workbooks: &Workbooks) -> Vec<Object> {
    let mut walk = Walk::new(table, workbooks);
    walk.visit_strays(table, 0);
    walk.objects
}

/// Whether `file` is of a kind that a lake table keeps. Those of its older versions cannot be told
/// from any that are not its own.
fn may_be_a_lake_tables(file: &FilePath, is_in_log: bool) -> bool {
    if is_in_log {
        let is_of_logs = |kind| matches!(kind, FileKind::Json | FileKind::Parquet | FileKind::Avro);
        return FileKind::of(file.shown()).is_none_or(is_of_logs);
    }
    const ENDINGS: [&str; 7] = ["parquet", "bin", "puffin", "avro", "orc", "stats", "tmp"];
    extension(file.shown()).is_none_or(|ending| ENDINGS.contains(&ending.as_str()))
}

/// Why a file whose name shows no known format is unread, and what to do.
fn unknown_file_reason(file: &FilePath) -> String {
    // An object's first bytes would cost a request each, and a bucket may hold any number.
    let local = file
        .on_disk()
        .and_then(|_| Part::of_kind(file, FileKind::Delimited).ok());
    match local.as_ref().and_then(detect::refused_kind) {
        Some(refused) => format!("It is {}: {}", refused.what, refused.way_forward),
        None => "Its name does not show a format that can be read. Name it as a section's `source`"
            .to_owned(),
    }
}

fn lake_reason(format: &str) -> String {
    format!("It is a {format} table, which cannot be read. Export it")
}

/// A walk through everything below a folder, which collects the inventory.
struct Walk<'a> {
    top: &'a FilePath,
    workbooks: &'a Workbooks,
    /// The table that the present path belongs to.
    table: Option<&'a Listed>,
    /// The frozen files and folders of the packs met so far.
    frozen: HashSet<PathBuf>,
    /// The identities of the folders seen so far, since a link can lead back to one.
    visited: HashSet<Option<String>>,
    objects: Vec<Object>,
}

impl<'a> Walk<'a> {
    fn new(top: &'a FilePath, workbooks: &'a Workbooks) -> Walk<'a> {
        Walk {
            top,
            workbooks,
            table: None,
            frozen: HashSet::new(),
            visited: HashSet::from([top.identity()]),
            objects: Vec::new(),
        }
    }

    fn visit(&mut self, path: &FilePath, depth: usize) {
        if self.frozen.contains(path.shown()) {
            self.add(path, Holds::Nothing("Proofload's own"));
        } else if path.is_dir() {
            self.visit_folder(path, depth);
        } else {
            self.visit_file(path);
        }
    }

    /// Adds a file, or each sheet of a workbook that has several.
    fn visit_file(&mut self, file: &FilePath) {
        let holds = self.file_holds(file);
        let several = match holds {
            Holds::Rows => sheets::several_in(file, self.workbooks),
            Holds::Unreadable(_) | Holds::Nothing(_) => None,
        };
        let Some(several) = several else {
            return self.add(file, holds);
        };
        let is_at_top = file.folder().identity() == self.top.identity();
        for sheet in several {
            self.objects.push(Object {
                source: None,
                name: self.name_of(&file.join(&sheet.bare)),
                identity: sheet.identity.clone(),
                table: if is_at_top {
                    Some(sheets::in_folder(file, sheet))
                } else {
                    self.table.cloned()
                },
                holds: Holds::Rows,
            });
        }
    }

    fn file_holds(&self, file: &FilePath) -> Holds {
        if let Some(description) = exempt::exemption(file) {
            Holds::Nothing(description)
        } else if file.size() == Some(0) {
            Holds::Nothing("an empty file")
        } else if !file.is_file() {
            Holds::Unreadable(
                "It is not a regular file, or is a link that leads nowhere. \
                 Save its data to a file"
                    .into(),
            )
        } else if self.table.is_some() || FileKind::of(file.shown()).is_some() {
            Holds::Rows
        } else {
            Holds::Unreadable(unknown_file_reason(file).into())
        }
    }

    /// Visits what is in `folder`. A folder that is not entered gets an entry of its own, which
    /// says why.
    fn visit_folder(&mut self, folder: &FilePath, depth: usize) {
        let holds = if folder.name().starts_with('.') {
            Holds::Nothing("hidden")
        } else if !self.visited.insert(folder.identity()) {
            Holds::Nothing("a link to a folder that is listed")
        } else if LakeTable::at(folder).is_some() {
            self.visit_strays(folder, depth);
            Holds::Rows
        } else if let Some(format) = lake_format(folder) {
            Holds::Unreadable(lake_reason(format).into())
        } else if depth > MAX_FOLDER_DEPTH {
            Holds::Unreadable(
                format!("It is nested past the limit of {MAX_FOLDER_DEPTH} folders. Move it up")
                    .into(),
            )
        } else if let Ok(paths) = folder.entries() {
            self.frozen
                .extend(folder.on_disk().into_iter().flat_map(exempt::frozen_in));
            for path in paths {
                self.visit(&path, depth + 1);
            }
            return;
        } else {
            Holds::Unreadable(CANNOT_BE_LISTED.into())
        };
        self.add(folder, holds);
    }

    /// Visits what lies in a folder of a lake table and cannot be the table's own: files of other
    /// kinds, and other lake tables.
    fn visit_strays(&mut self, folder: &FilePath, depth: usize) {
        let Ok(mut paths) = folder.entries() else {
            return self.add(folder, Holds::Unreadable(CANNOT_BE_LISTED.into()));
        };
        // Hidden files are exempt anywhere, and Spark leaves one beside each data file.
        paths.retain(|path| !path.name().starts_with('.'));
        let table = self.table.take();
        let is_in_log = is_log(folder) || is_log(&folder.folder());
        for path in paths {
            if !path.is_dir() {
                if !may_be_a_lake_tables(&path, is_in_log) {
                    self.visit(&path, depth + 1);
                }
            } else if lake_format(&path).is_some() || depth >= MAX_FOLDER_DEPTH {
                self.visit(&path, depth + 1);
            } else if self.visited.insert(path.identity()) {
                self.visit_strays(&path, depth + 1);
            }
        }
        self.table = table;
    }

    /// The path from the top.
    fn name_of(&self, path: &FilePath) -> String {
        let below = path.shown().strip_prefix(self.top.shown());
        below.unwrap_or(path.shown()).to_string_lossy().into_owned()
    }

    fn add(&mut self, path: &FilePath, holds: Holds) {
        let name = self.name_of(path);
        let identity = path.identity().unwrap_or_else(|| format!("missing {name}"));
        self.objects.push(Object {
            source: None,
            name,
            table: self.table.cloned(),
            identity,
            holds,
        });
    }
}
