//! The files that make up a table, and their bytes.

use std::fs::{File, Metadata};
use std::io::{BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use wildmatch::WildMatch;

use crate::base::{Error, Result};
use crate::value::Value;

const COMPRESSIONS: [&str; 3] = ["gz", "zst", "zstd"];
/// Partition folders nest far less than this. A link back to a parent would nest for ever.
const MOST_FOLDER_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Delimited,
    Parquet,
    Json,
    Bson,
}

impl FileKind {
    pub fn of(path: &Path) -> Option<FileKind> {
        match extension(path)?.as_str() {
            "csv" | "tsv" | "tab" | "psv" => Some(FileKind::Delimited),
            "parquet" | "pq" => Some(FileKind::Parquet),
            // mongodump describes each collection, and the dump, in files of these names.
            "json"
                if uncompressed(&name_of(path)).ends_with(".metadata.json")
                    || uncompressed(&name_of(path)) == "prelude.json" =>
            {
                None
            }
            "json" | "jsonl" | "ndjson" => Some(FileKind::Json),
            "bson" => Some(FileKind::Bson),
            _ => None,
        }
    }
}

fn uncompressed(name: &str) -> &str {
    let compressed = |(_, last): &(&str, &str)| COMPRESSIONS.iter().any(|each| last.eq_ignore_ascii_case(each));
    name.rsplit_once('.').filter(compressed).map_or(name, |(rest, _)| rest)
}

/// In lower case, and under any compression's.
pub fn extension(path: &Path) -> Option<String> {
    uncompressed(&path.file_name()?.to_string_lossy()).rsplit_once('.').map(|(_, last)| last.to_ascii_lowercase())
}

pub fn table_name(file_name: &str) -> &str {
    let known = |_: &(&str, &str)| FileKind::of(Path::new(file_name)).is_some();
    uncompressed(file_name).rsplit_once('.').filter(known).map_or(file_name, |(stem, _)| stem)
}

/// A folder's entries in order, without hidden files and the lock files of Office.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths: std::io::Result<Vec<PathBuf>> =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths = paths.map_err(|cause| Error::file(folder, cause))?;
    paths.retain(|path| !name_of(path).starts_with(['.', '~']));
    paths.sort();
    Ok(paths)
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Whether a subfolder holds data files. A pack's frozen files are not the location's own data.
pub fn is_one_table(folder: &Path) -> Result<bool> {
    let is_data =
        |path: &PathBuf| if path.is_dir() { name_of(path).contains('=') } else { FileKind::of(path).is_some() };
    Ok(!folder.join("pack.toml").exists()
        && !folder.join("evidence.json").exists()
        && entries(folder)?.iter().any(is_data))
}

pub fn data_files(path: &Path) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    if name_of(path).contains('*') && !path.exists() {
        let pattern = WildMatch::new(&name_of(path));
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        for path in entries(folder)?.into_iter().filter(|path| pattern.matches(&name_of(path))) {
            gather(path, 0, &[], &mut parts)?;
        }
    } else if path.is_dir() {
        entries(path)?.into_iter().try_for_each(|path| gather(path, 0, &[], &mut parts))?;
    } else {
        parts.push(Part::new(path.to_owned(), Vec::new())?);
    }
    Ok(parts)
}

/// Every file counts, whatever its name ends in, except the `_SUCCESS` and the like that Spark leaves.
fn gather(path: PathBuf, depth: usize, partition: &[(String, Value)], parts: &mut Vec<Part>) -> Result<()> {
    let name = name_of(&path).into_owned();
    if name == "_delta_log" || name == "metadata" && path.is_dir() {
        return Err(Error::file(&path, "this is a Delta or Iceberg table, whose files also hold deleted rows")
            .help("export the table first"));
    } else if name.starts_with('_') && !name.contains('=') && FileKind::of(&path).is_none() {
        return Ok(());
    } else if !path.is_dir() {
        return Part::new(path, partition.to_vec()).map(|part| parts.push(part));
    } else if depth >= MOST_FOLDER_DEPTH {
        return Err(Error::file(&path, format!("folders are nested past the limit of {MOST_FOLDER_DEPTH} levels")));
    }
    let mut partition = partition.to_vec();
    if let Some((column, value)) = name.split_once('=') {
        let decoded = |text| percent_decode_str(text).decode_utf8().map_err(|cause| Error::file(&path, cause));
        let value = if value == "__HIVE_DEFAULT_PARTITION__" { Value::Null } else { Value::text(decoded(value)?) };
        partition.push((decoded(column)?.into_owned(), value));
    }
    entries(&path)?.into_iter().try_for_each(|path| gather(path, depth + 1, &partition, parts))
}

fn identity(metadata: &Metadata) -> String {
    format!("file {}:{}", metadata.dev(), metadata.ino())
}

/// The identity that a table gives this file, among those of its other files after a `;`.
pub fn file_identity(path: &Path) -> Option<String> {
    path.metadata().ok().as_ref().map(identity)
}

pub struct Part {
    pub path: PathBuf,
    pub kind: FileKind,
    /// The columns that folders such as `year=2026` stand for.
    pub partition: Vec<(String, Value)>,
    metadata: Metadata,
}

impl Part {
    fn new(path: PathBuf, partition: Vec<(String, Value)>) -> Result<Part> {
        let metadata = path.metadata().map_err(|cause| Error::file(&path, cause))?;
        if !metadata.is_file() {
            return Err(Error::file(&path, "this is not a regular file").help("save the data to a file first"));
        }
        let mut part = Part { kind: FileKind::Delimited, path, partition, metadata };
        let mut start = Vec::new();
        part.file()?.take(8).read_to_end(&mut start).map_err(|cause| part.error(cause))?;
        part.kind = match (FileKind::of(&part.path), start.as_slice()) {
            (_, [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..]) => {
                return Err(part.error("this is a spreadsheet or a zip archive").help("save or extract it as CSV"));
            }
            (_, b"SQLite f") => {
                return Err(part.error("this is a database").help("name it as the `source` or `target` itself"));
            }
            (Some(kind), _) => kind,
            (None, [b'P', b'A', b'R', b'1', ..]) => FileKind::Parquet,
            (None, _) => FileKind::Delimited,
        };
        Ok(part)
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::file(&self.path, cause)
    }

    pub fn identity(&self) -> String {
        identity(&self.metadata)
    }

    pub fn modified(&self) -> String {
        Value::Instant(i128::from(self.metadata.mtime()) * crate::value::moment::SECOND).to_string()
    }

    pub fn file(&self) -> Result<File> {
        File::open(&self.path).map_err(|cause| self.error(cause))
    }

    /// The bytes under any compression. A compressed file that was cut short is an error on reading.
    pub fn bytes(&self) -> Result<Box<dyn Read + Send>> {
        let file = BufReader::new(self.file()?);
        Ok(match self.path.extension().map(|last| last.to_ascii_lowercase()) {
            Some(last) if last == "gz" => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            Some(last) if last == "zst" || last == "zstd" => {
                Box::new(zstd::Decoder::with_buffer(file).map_err(|cause| self.error(cause))?)
            }
            _ => Box::new(file),
        })
    }

    /// Call once the file has been read.
    pub fn check_unchanged(&self) -> Result<()> {
        let stamp = |each: &Metadata| {
            (each.ino(), each.len(), each.mtime(), each.mtime_nsec(), each.ctime(), each.ctime_nsec())
        };
        match self.path.metadata() {
            Ok(now) if stamp(&now) == stamp(&self.metadata) => Ok(()),
            _ => {
                Err(self.error("the file changed while it was being read").help("run again once nothing writes to it"))
            }
        }
    }
}

/// Where each of a table's columns is in one part.
#[derive(Clone, Copy)]
pub enum Position<'a> {
    Column(usize),
    Partition(&'a Value),
    Missing,
}

impl Part {
    /// `names` are the part's own columns.
    pub fn position<'a>(&'a self, column: &str, names: &[String]) -> Position<'a> {
        let in_folder =
            self.partition.iter().find(|(name, _)| name == column).map(|(_, value)| Position::Partition(value));
        names.iter().position(|name| name == column).map(Position::Column).or(in_folder).unwrap_or(Position::Missing)
    }
}
