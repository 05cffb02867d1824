//! Files, and folders in which each file or subfolder is a table.

mod calendar;
mod csv;
mod csv_file;
mod csv_rows;
mod dialect;
mod documents;
mod exempt;
mod folder;
mod intervals;
mod kind;
#[cfg(feature = "lake")]
mod lake;
mod lake_marks;
mod parquet;
mod parquet_batches;
mod parquet_file;
mod parquet_rows;
mod parts;
mod plain_records;
mod records;
mod text;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use exempt::{FINDINGS_COLUMNS, by_name as exempt_by_name};
pub use lake_marks::{ICEBERG, LAKE_MARKS, refusal as lake_refusal};

use super::storage::{self, FilePath, Stamp, path_text};
use super::{Column, Connection, Content, Listed, Object, Role, Table};
use crate::base::{Error, RedactableText, Result, count, names};
use crate::config::FileFormat;
use kind::FileKind;
use lake_marks::LakeTable;
use parts::{Part, data_files};

/// Opens a local file or folder.
pub fn connect(path: PathBuf) -> Result<Arc<dyn Connection>> {
    let path = if path.as_os_str().is_empty() {
        PathBuf::from(".")
    } else {
        path
    };
    path.metadata().map_err(|cause| Error::file(&path, cause))?;
    Ok(Files::at(FilePath::local(path)))
}

/// Opens an object or a folder in object storage.
pub fn connect_to_storage(url: &str) -> Result<Arc<dyn Connection>> {
    let marks = LAKE_MARKS.map(|(_, mark, _)| mark);
    Ok(Files::at(storage::connect(url, &marks)?))
}

struct Files {
    path: FilePath,
    /// The file or the lake table's folder, if the location is one table.
    only_table: Option<FilePath>,
    tables: OnceLock<Result<Vec<Listed>>>,
}

impl Files {
    fn at(path: FilePath) -> Arc<dyn Connection> {
        let only_table = match LakeTable::at(&path) {
            // The folder may have been written as `.`, which is no name for a table.
            Some(table) => Some(table.folder.real().unwrap_or(table.folder)),
            None => (!path.is_dir()).then(|| path.clone()),
        };
        Arc::new(Files {
            path,
            only_table,
            tables: OnceLock::new(),
        })
    }

    fn listed(&self) -> Result<&[Listed]> {
        let list = || match &self.only_table {
            Some(table) => Ok(vec![folder::listed(table, Role::Table)]),
            None => folder::tables(&self.path),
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
        if direct.is_file() || name.contains('*') || name.contains('/') && direct.is_dir() {
            return Ok(Some((direct, name.to_owned())));
        }
        let tables = self.listed()?;
        let exact: Vec<&str> = tables
            .iter()
            .filter(|each| each.short == name)
            .map(|each| each.name.as_str())
            .collect();
        if exact.len() > 1 {
            let cause = format!("`{name}` could be any of {}", exact.join(", "));
            return Err(Error::new(cause).help("give the whole file name"));
        }
        Ok(
            match names::find(name, tables.iter().map(|each| each.short.as_str())) {
                Some(index) => Some((
                    self.path.join(&tables[index].name),
                    tables[index].name.clone(),
                )),
                None => direct.is_dir().then(|| (direct, name.to_owned())),
            },
        )
    }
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
        let Some(table) = &self.only_table else {
            return folder::inventory(&self.path, self.listed()?);
        };
        let mut objects = Vec::from_iter(self.tables()?.into_iter().map(Object::from));
        if lake_marks::lake_format(table).is_some() {
            objects.extend(folder::strays(table));
        }
        Ok(objects)
    }

    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>> {
        let Some((path, name)) = self.find(name)? else {
            return Ok(None);
        };
        Ok(Some(Arc::new(Table {
            name: Some(name),
            ..open_table(&path.tidied(), format)?
        })))
    }
}

/// What a reader makes of a table's files.
struct Opened {
    columns: Vec<Column>,
    notes: Vec<RedactableText>,
    /// As [`Table::title`].
    title: Vec<String>,
    content: Content,
}

/// As [`open_table`], for a local path.
pub fn open_file(path: &Path, format: &FileFormat) -> Result<Table> {
    open_table(&FilePath::local(path).tidied(), format)
}

/// Opens a lake table, a file, a folder of part files, or the files that a `*` in the last part of
/// `path` matches.
fn open_table(path: &FilePath, format: &FileFormat) -> Result<Table> {
    match LakeTable::at(path) {
        #[cfg(feature = "lake")]
        Some(table) => lake::open(&table, format.version),
        #[cfg(not(feature = "lake"))]
        Some(table) => Err(super::connection::not_built(table.format)),
        None => open_parts(path, format),
    }
}

fn open_parts(path: &FilePath, format: &FileFormat) -> Result<Table> {
    let parts: Vec<Part> = data_files(path)?;
    let shown = path.shown().display();
    let first = parts
        .first()
        .ok_or_else(|| Error::file(path.shown(), "there is no data file here"))?;
    if let Some(other) = parts.iter().find(|part| part.kind != first.kind) {
        let both = path_text(&first.path)
            .words(" and ")
            .then(path_text(&other.path));
        let cause = both.words(" cannot be parts of one table");
        return Err(Error::new(cause)
            .help("name one kind of file with a pattern, such as \"orders/*.csv\""));
    }
    let label = if path.is_file() {
        shown.to_string()
    } else {
        format!("{shown} ({})", count(parts.len() as u64, "file"))
    };
    let files: Vec<Stamp> = parts.iter().map(|part| part.stamp.clone()).collect();
    let objects: Vec<String> = files.iter().map(Stamp::identity).collect();
    let as_of = format!(
        "modified {}",
        files.iter().map(Stamp::modified).max().unwrap_or_default()
    );
    let readings = match first.kind {
        FileKind::Delimited => format.written(),
        FileKind::Json => FileFormat {
            encoding: format.encoding,
            ..FileFormat::default()
        }
        .written(),
        FileKind::Parquet | FileKind::Bson => Vec::new(),
    };
    let Opened {
        columns,
        notes,
        title,
        content,
    } = match first.kind {
        FileKind::Delimited => csv::open(parts, format)?,
        FileKind::Parquet => parquet::open(parts)?,
        FileKind::Json | FileKind::Bson => documents::open(parts, format)?,
    };
    let primary_key = matches!(content, Content::Documents(_))
        .then(|| "_id".to_owned())
        .into_iter()
        .collect();
    let table = Table::new(label, objects.join(";"), content);
    Ok(Table {
        as_of,
        columns,
        notes,
        primary_key,
        objects,
        files,
        title,
        readings,
        ..table
    })
}
