//! Files, and folders in which each file or subfolder is a table.

mod arrays;
mod batch_files;
mod calendar;
mod csv;
mod csv_file;
mod csv_rows;
mod detect;
mod dialect;
mod documents;
mod exempt;
mod folder;
mod footer;
mod intervals;
mod kind;
#[cfg(feature = "lake")]
mod lake;
mod lake_marks;
mod margins;
mod open;
mod opened;
mod parquet;
mod parquet_batches;
mod parquet_file;
mod parquet_rows;
mod parts;
mod plain_records;
mod records;
mod sheets;
mod text;
mod typed_columns;
mod workbook;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use exempt::{FINDINGS_COLUMNS, by_name as exempt_by_name};
pub use lake_marks::{ICEBERG, LAKE_MARKS, refusal as lake_refusal};

pub use open::open_file;

use super::storage::{self, FilePath};
use super::{Connection, Listed, Object, Table};
use crate::base::{Error, Result, names};
use crate::config::FileFormat;
use kind::FileKind;
use lake_marks::LakeTable;
use open::open_table;
use workbook::Workbooks;

/// Opens a local file or folder.
pub fn connect(path: PathBuf) -> Result<Arc<dyn Connection>> {
    let path = if path.as_os_str().is_empty() {
        PathBuf::from(".")
    } else {
        path
    };
    if let Some(book) = path
        .parent()
        .filter(|book| book.is_file() && FileKind::of(book) == Some(FileKind::Workbook))
    {
        let help = format!(
            "give {} as the location, and pick the sheet by a section or by --table",
            book.display()
        );
        return Err(Error::file(&path, "a sheet is a table, and not a location").help(help));
    }
    path.metadata().map_err(|cause| Error::file(&path, cause))?;
    Files::at(FilePath::local(path))
}

/// Opens an object or a folder in object storage.
pub fn connect_to_storage(url: &str) -> Result<Arc<dyn Connection>> {
    let marks = LAKE_MARKS.map(|(_, mark, _)| mark);
    Files::at(storage::connect(url, &marks)?)
}

struct Files {
    path: FilePath,
    /// The file or the lake table's folder, if the location is one table.
    only_table: Option<FilePath>,
    tables: OnceLock<Result<Vec<Listed>>>,
    workbooks: Workbooks,
}

impl Files {
    fn at(path: FilePath) -> Result<Arc<dyn Connection>> {
        let workbooks = Workbooks::default();
        sheets::check_readable(&path, &workbooks)?;
        let only_table = match LakeTable::at(&path) {
            // The folder may have been written as `.`, which is no name for a table.
            Some(table) => Some(table.folder.real().unwrap_or(table.folder)),
            None if path.is_dir() || sheets::several_in(&path, &workbooks).is_some() => None,
            None => Some(path.clone()),
        };
        Ok(Arc::new(Files {
            path,
            only_table,
            tables: OnceLock::new(),
            workbooks,
        }))
    }

    fn listed(&self) -> Result<&[Listed]> {
        let list = || match &self.only_table {
            Some(table) => Ok(folder::tables_of_file(table, &self.workbooks)),
            None => match sheets::several_in(&self.path, &self.workbooks) {
                Some(sheets) => Ok(sheets),
                None => folder::tables(&self.path, &self.workbooks),
            },
        };
        self.tables
            .get_or_init(list)
            .as_deref()
            .map_err(Error::clone)
    }

    /// The path of the table that a config calls `name`, and its name in this folder.
    fn find(&self, name: &str) -> Result<Option<(FilePath, String)>> {
        if let Some(table) = &self.only_table {
            return Ok(Some((self.path.clone(), table.name().into_owned())));
        }
        let direct = self.path.join(name);
        let is_path = name.contains('*') || name.contains('/') && direct.is_dir();
        if direct.is_file() || is_path || sheets::is_sheet(&direct, &self.workbooks) {
            return Ok(Some((direct, name.to_owned())));
        }
        let tables = self.listed()?;
        let mut found = choose(
            name,
            tables
                .iter()
                .map(|table| (&table.short[..], &table.name[..])),
        )?;
        if found.is_none() && direct.is_dir() {
            found = Some(name.to_owned());
        }
        if found.is_none() && self.path.is_dir() {
            let others = folder::other_names(&self.path, tables)?;
            found = choose(
                name,
                others.iter().map(|(short, full)| (&short[..], &full[..])),
            )?;
        }
        Ok(found.map(|found| (self.path.join(&found), found)))
    }
}

/// The full name of the one of `tables`, each a short name and a full one, that `name` means.
fn choose<'a>(
    name: &str,
    tables: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<Option<String>> {
    let (short, full): (Vec<&str>, Vec<&str>) = tables.unzip();
    let mut exact = Vec::new();
    for (short, full) in short.iter().zip(&full) {
        if *short == name {
            exact.push(*full);
        }
    }
    if exact.len() > 1 {
        let cause = format!("`{name}` could be any of {}", exact.join(", "));
        return Err(Error::new(cause).help("give the whole file name"));
    }
    Ok(names::find(name, short).map(|index| full[index].to_owned()))
}

impl Connection for Files {
    fn label(&self) -> String {
        self.path.tidied().shown().display().to_string()
    }

    fn path(&self) -> Option<&Path> {
        self.path.on_disk()
    }

    fn holds_collections(&self) -> bool {
        let is_bson = |path: &FilePath| FileKind::of(path.shown()) == Some(FileKind::Bson);
        let is_dump = |paths: Vec<FilePath>| paths.iter().any(is_bson);
        !self.is_one_table() && parts::entries(&self.path).is_ok_and(is_dump)
    }

    fn is_one_table(&self) -> bool {
        self.only_table.is_some()
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        self.listed().map(<[Listed]>::to_vec)
    }

    fn inventory(&self) -> Result<Vec<Object>> {
        if self.only_table.is_none() && self.path.is_dir() {
            return folder::inventory(&self.path, self.listed()?, &self.workbooks);
        }
        let mut objects = Vec::from_iter(self.tables()?.into_iter().map(Object::from));
        if let Some(table) = &self.only_table
            && lake_marks::lake_format(table).is_some()
        {
            objects.extend(folder::strays(table, &self.workbooks));
        }
        Ok(objects)
    }

    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>> {
        let Some((path, name)) = self.find(name)? else {
            return Ok(None);
        };
        Ok(Some(Arc::new(Table {
            name: Some(name),
            ..open_table(&path.tidied(), format, &self.workbooks)?
        })))
    }
}
