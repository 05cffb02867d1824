//! Files, and folders in which each file or subfolder is a table.

mod csv;
mod dialect;
mod documents;
mod in_place;
mod intervals;
mod parquet;
mod parts;
mod records;
mod text;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Column, Connection, Content, Listed, Table};
use crate::base::{Error, Result, Sentence, count, names};
use crate::config::FileFormat;
pub use parts::file_identity;
use parts::{FileKind, Part, data_files, table_name};

pub fn connect(path: PathBuf) -> Result<Arc<dyn Connection>> {
    let path = if path.as_os_str().is_empty() { PathBuf::from(".") } else { path };
    let metadata = path.metadata().map_err(|cause| Error::file(&path, cause))?;
    Ok(Arc::new(Files { single: !metadata.is_dir(), path }))
}

struct Files {
    path: PathBuf,
    single: bool,
}

impl Connection for Files {
    fn label(&self) -> String {
        shown(&self.path)
    }

    fn holds_collections(&self) -> bool {
        let is_dump = |paths: Vec<PathBuf>| paths.iter().any(|path| FileKind::of(path) == Some(FileKind::Bson));
        !self.single && parts::entries(&self.path).is_ok_and(is_dump)
    }

    fn is_one_table(&self) -> bool {
        self.single
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        let listed = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let short = table_name(&name).to_owned();
            Listed { name, is_folder: path.is_dir(), identity: file_identity(path), ..Listed::named(&short) }
        };
        if self.single {
            return Ok(vec![listed(&self.path)]);
        }
        let mut tables = Vec::new();
        for path in parts::entries(&self.path)? {
            if FileKind::of(&path).is_some() && !path.is_dir() || path.is_dir() && parts::is_one_table(&path)? {
                tables.push(listed(&path));
            }
        }
        Ok(tables)
    }

    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>> {
        let direct = self.path.join(name);
        let (path, name) = if self.single {
            (self.path.clone(), self.tables()?.remove(0).name)
        } else if direct.is_file() || name.contains('*') || name.contains('/') && direct.is_dir() {
            (direct, name.to_owned())
        } else {
            let tables = self.tables()?;
            let exact: Vec<&str> =
                tables.iter().filter(|each| each.short == name).map(|each| each.name.as_str()).collect();
            if exact.len() > 1 {
                return Err(Error::new(format!("`{name}` could be any of {}", exact.join(", ")))
                    .help("give the whole file name"));
            }
            match names::find(name, tables.iter().map(|each| each.short.as_str())) {
                Some(index) => (self.path.join(&tables[index].name), tables[index].name.clone()),
                None if direct.is_dir() => (direct, name.to_owned()),
                None => return Ok(None),
            }
        };
        Ok(Some(Arc::new(Table { name: Some(name), ..open_file(&path, format)? })))
    }
}

fn shown(path: &Path) -> String {
    let mut plain = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        // After a link, `..` does not lead back to where the link is.
        let undoes = part == Component::ParentDir && plain.file_name().is_some() && !plain.is_symlink();
        if undoes { _ = plain.pop() } else { plain.push(part) }
    }
    if plain.as_os_str().is_empty() { ".".to_owned() } else { plain.display().to_string() }
}

/// What a reader makes of a table's files.
struct Opened {
    columns: Vec<Column>,
    notes: Vec<Sentence>,
    content: Content,
}

/// Opens a file, a folder of part files, or the files that a `*` in the last part of `path` matches.
pub fn open_file(path: &Path, format: &FileFormat) -> Result<Table> {
    let parts: Vec<Part> = data_files(Path::new(&shown(path)))?;
    let first = parts.first().ok_or_else(|| Error::file(path, "there is no data file here"))?;
    if let Some(other) = parts.iter().find(|part| part.kind != first.kind) {
        let cause = format!("{} and {} cannot be parts of one table", first.path.display(), other.path.display());
        return Err(Error::new(cause).help("name one kind of file with a pattern, such as \"orders/*.csv\""));
    }
    let label =
        if path.is_file() { shown(path) } else { format!("{} ({})", shown(path), count(parts.len() as u64, "file")) };
    let identity = parts.iter().map(Part::identity).collect::<Vec<_>>().join(";");
    let as_of = format!("modified {}", parts.iter().map(Part::modified).max().unwrap_or_default());
    let Opened { columns, notes, content } = match first.kind {
        FileKind::Delimited => csv::open(parts, format)?,
        FileKind::Parquet => parquet::open(parts)?,
        FileKind::Json | FileKind::Bson => documents::open(parts, format)?,
    };
    let primary_key = matches!(content, Content::Documents(_)).then(|| "_id".to_owned()).into_iter().collect();
    Ok(Table { as_of, columns, notes, primary_key, ..Table::new(label, identity, content) })
}
