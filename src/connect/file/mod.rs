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
mod lake;
mod parquet;
mod parquet_file;
mod parquet_rows;
mod parts;
mod plain_records;
mod records;
mod stamp;
mod text;

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use exempt::{FINDINGS_COLUMNS, by_name as exempt_by_name};
pub use lake::{LAKE_MARKS, refusal as lake_refusal};
pub use stamp::{Stamp, file_identity, path_text};

use super::{Column, Connection, Content, Listed, Object, Role, Table};
use crate::base::{Error, RedactableText, Result, count, names};
use crate::config::FileFormat;
use kind::FileKind;
use parts::{Part, data_files};

pub fn connect(path: PathBuf) -> Result<Arc<dyn Connection>> {
    let path = if path.as_os_str().is_empty() {
        PathBuf::from(".")
    } else {
        path
    };
    let metadata = path.metadata().map_err(|cause| Error::file(&path, cause))?;
    Ok(Arc::new(Files {
        single: !metadata.is_dir(),
        path,
        tables: OnceLock::new(),
    }))
}

struct Files {
    path: PathBuf,
    single: bool,
    tables: OnceLock<Result<Vec<Listed>>>,
}

impl Files {
    fn listed(&self) -> Result<&[Listed]> {
        let list = || match self.single {
            true => Ok(vec![folder::listed(&self.path, Role::Table)]),
            false => folder::tables(&self.path),
        };
        self.tables
            .get_or_init(list)
            .as_deref()
            .map_err(Error::clone)
    }
}

impl Connection for Files {
    fn label(&self) -> String {
        shown(&self.path)
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn holds_collections(&self) -> bool {
        let is_dump = |paths: Vec<PathBuf>| {
            paths
                .iter()
                .any(|path| FileKind::of(path) == Some(FileKind::Bson))
        };
        !self.single && parts::entries(&self.path).is_ok_and(is_dump)
    }

    fn is_one_table(&self) -> bool {
        self.single
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        self.listed().map(<[Listed]>::to_vec)
    }

    fn inventory(&self) -> Result<Vec<Object>> {
        match self.single {
            true => Ok(self.tables()?.into_iter().map(Object::from).collect()),
            false => folder::inventory(&self.path, self.listed()?),
        }
    }

    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>> {
        let direct = self.path.join(name);
        let (path, name) = if self.single {
            (self.path.clone(), kind::name_of(&self.path).into_owned())
        } else if direct.is_file() || name.contains('*') || name.contains('/') && direct.is_dir() {
            (direct, name.to_owned())
        } else {
            let tables = self.listed()?;
            let exact: Vec<&str> = tables
                .iter()
                .filter(|each| each.short == name)
                .map(|each| each.name.as_str())
                .collect();
            if exact.len() > 1 {
                return Err(
                    Error::new(format!("`{name}` could be any of {}", exact.join(", ")))
                        .help("give the whole file name"),
                );
            }
            match names::find(name, tables.iter().map(|each| each.short.as_str())) {
                Some(index) => (
                    self.path.join(&tables[index].name),
                    tables[index].name.clone(),
                ),
                None if direct.is_dir() => (direct, name.to_owned()),
                None => return Ok(None),
            }
        };
        Ok(Some(Arc::new(Table {
            name: Some(name),
            ..open_file(&path, format)?
        })))
    }
}

fn shown(path: &Path) -> String {
    let mut plain = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        // After a link, `..` does not lead back to where the link is.
        let undoes =
            part == Component::ParentDir && plain.file_name().is_some() && !plain.is_symlink();
        if undoes {
            _ = plain.pop()
        } else {
            plain.push(part)
        }
    }
    if plain.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        plain.display().to_string()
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

/// Opens a file, a folder of part files, or the files that a `*` in the last part of `path`
/// matches.
pub fn open_file(path: &Path, format: &FileFormat) -> Result<Table> {
    let parts: Vec<Part> = data_files(Path::new(&shown(path)))?;
    let first = parts
        .first()
        .ok_or_else(|| Error::file(path, "there is no data file here"))?;
    if let Some(other) = parts.iter().find(|part| part.kind != first.kind) {
        let both = path_text(&first.path)
            .words(" and ")
            .then(path_text(&other.path));
        let cause = both.words(" cannot be parts of one table");
        return Err(Error::new(cause)
            .help("name one kind of file with a pattern, such as \"orders/*.csv\""));
    }
    let label = if path.is_file() {
        shown(path)
    } else {
        format!("{} ({})", shown(path), count(parts.len() as u64, "file"))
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
