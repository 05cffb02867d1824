//! The files that make up a table, and their bytes.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use wildmatch::WildMatch;

use super::exempt::{self, folder_of};
use super::kind::{FileKind, name_of};
use super::lake;
use super::stamp::{Stamp, file_error};
use crate::base::{Error, RedactableText, Result, Sides};
use crate::value::{Rule, SideRule, TextRole, Value};

/// Partition folders nest far less than this. A link back to a parent would nest for ever.
pub const MAX_FOLDER_DEPTH: usize = 16;

/// All of a folder's entries, in order.
pub fn all_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths: std::io::Result<Vec<PathBuf>> = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths = paths.map_err(|cause| file_error(folder, cause.to_string()))?;
    paths.sort();
    Ok(paths)
}

/// A folder's entries in order, without hidden files and the copies that editors keep.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = all_entries(folder)?;
    paths.retain(|path| !name_of(path).starts_with(['.', '~']));
    Ok(paths)
}

/// The parts of a file, a folder or a pattern. A file that is passed over here is still in the source's inventory.
pub fn data_files(path: &Path) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    if name_of(path).contains('*') && !path.exists() {
        let pattern = WildMatch::new(&name_of(path));
        lake::check_not_a_lake_table(folder_of(path))?;
        for path in entries(folder_of(path))?
            .into_iter()
            .filter(|path| pattern.matches(&name_of(path)))
        {
            gather(path, 0, &[], &mut parts)?;
        }
    } else if path.is_dir() {
        lake::check_not_a_lake_table(path)?;
        entries(path)?
            .into_iter()
            .try_for_each(|path| gather(path, 0, &[], &mut parts))?;
    } else {
        parts.push(Part::new(path.to_owned(), Vec::new())?);
    }
    // Lake tables keep their rows in Parquet, so an export of another kind may lie inside one.
    let mut folders = BTreeSet::new();
    for part in parts.iter().filter(|part| part.kind == FileKind::Parquet) {
        let real = part
            .path
            .canonicalize()
            .map_err(|cause| part.error(cause.to_string()))?;
        folders.extend([
            folder_of(&part.path).to_owned(),
            folder_of(&real).to_owned(),
        ]);
    }
    folders
        .iter()
        .try_for_each(|folder| lake::check_outside_lake_tables(folder))?;
    Ok(parts)
}

/// Every file counts, whatever its name ends in, except for what Spark would pass over too, and what is exempt.
fn gather(
    path: PathBuf,
    depth: usize,
    partition: &[(String, Value)],
    parts: &mut Vec<Part>,
) -> Result<()> {
    let name = name_of(&path).into_owned();
    if name.starts_with('_') && !name.contains('=') && FileKind::of(&path).is_none() {
        return Ok(());
    } else if !path.is_dir() {
        if exempt::beside_data(&path).is_none() {
            parts.push(Part::new(path, partition.to_vec())?);
        }
        return Ok(());
    } else if depth >= MAX_FOLDER_DEPTH {
        return Err(file_error(
            &path,
            format!("folders are nested past the limit of {MAX_FOLDER_DEPTH} levels"),
        ));
    }
    lake::check_not_a_lake_table(&path)?;
    let mut partition = partition.to_vec();
    if let Some((column, value)) = name.split_once('=') {
        let decoded = |text| {
            percent_decode_str(text)
                .decode_utf8()
                .map_err(|cause| file_error(&path, cause.to_string()))
        };
        let value = if value == "__HIVE_DEFAULT_PARTITION__" {
            Value::Null
        } else {
            Value::text(decoded(value)?)
        };
        let column = decoded(column)?.into_owned();
        if partition
            .iter()
            .any(|(above, own)| *above == column && *own != value)
        {
            return Err(file_error(
                folder_of(&path),
                format!("a folder in it gives {column} a second value"),
            ));
        }
        partition.push((column, value));
    }
    entries(&path)?
        .into_iter()
        .try_for_each(|path| gather(path, depth + 1, &partition, parts))
}

pub struct Part {
    pub path: PathBuf,
    pub kind: FileKind,
    /// The columns that folders such as `year=2026` stand for.
    pub partition: Vec<(String, Value)>,
    pub stamp: Stamp,
}

impl Part {
    fn new(path: PathBuf, partition: Vec<(String, Value)>) -> Result<Part> {
        let stamp = Stamp::of(&path)?;
        if !stamp.is_file() {
            return Err(file_error(&path, "this is not a regular file")
                .help("save the data to a file first"));
        }
        let mut part = Part {
            kind: FileKind::Delimited,
            path,
            partition,
            stamp,
        };
        let mut start = Vec::new();
        part.file()?
            .take(8)
            .read_to_end(&mut start)
            .map_err(|cause| part.error(cause.to_string()))?;
        part.kind = match (FileKind::of(&part.path), start.as_slice()) {
            (_, [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..]) => {
                return Err(part
                    .error("this is a spreadsheet or a zip archive")
                    .help("save or extract it as CSV"));
            }
            (_, b"SQLite f") => {
                return Err(part
                    .error("this is a database")
                    .help("name it as the `source` or `target` itself"));
            }
            (Some(kind), _) => kind,
            (None, [b'P', b'A', b'R', b'1', ..]) => FileKind::Parquet,
            (None, _) => FileKind::Delimited,
        };
        Ok(part)
    }

    pub fn error(&self, cause: impl Into<RedactableText>) -> Error {
        file_error(&self.path, cause)
    }

    pub fn file(&self) -> Result<File> {
        File::open(&self.path).map_err(|cause| self.error(cause.to_string()))
    }

    /// The bytes under any compression. A compressed file that was cut short is an error on reading.
    pub fn bytes(&self) -> Result<Box<dyn Read + Send>> {
        let file = BufReader::new(self.file()?);
        Ok(
            match self.path.extension().map(|last| last.to_ascii_lowercase()) {
                Some(last) if last == "gz" => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
                Some(last) if last == "zst" || last == "zstd" => Box::new(
                    zstd::Decoder::with_buffer(file)
                        .map_err(|cause| self.error(cause.to_string()))?,
                ),
                _ => Box::new(file),
            },
        )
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
        let in_folder = self
            .partition
            .iter()
            .find(|(name, _)| name == column)
            .map(|(_, value)| Position::Partition(value));
        names
            .iter()
            .position(|name| name == column)
            .map(Position::Column)
            .or(in_folder)
            .unwrap_or(Position::Missing)
    }

    /// Each of the part's own columns that a folder names too, by its position among `names`.
    pub fn doubled(&self, names: &[String]) -> Vec<(usize, &(String, Value))> {
        self.partition
            .iter()
            .filter_map(|folder| Some((names.iter().position(|name| *name == folder.0)?, folder)))
            .collect()
    }

    /// Most readers go by the folder and some by the cell, so a row in which they differ has no one value.
    pub fn check_in_right_folder(
        &self,
        (column, in_folder): &(String, Value),
        cell: &Value,
    ) -> Result<()> {
        if is_same_partition(in_folder, cell) {
            return Ok(());
        }
        let cause =
            RedactableText::from(format!("a row has {column} = ")).any_data(cell.to_string());
        Err(self
            .error(cause.words(", which is not what its folder says"))
            .help("write the partitions again"))
    }
}

fn is_same_partition(in_folder: &Value, cell: &Value) -> bool {
    let rule = Rule {
        sides: Sides::new(|_| SideRule {
            text: TextRole::Cell,
            ..SideRule::default()
        }),
        ..Rule::default()
    };
    // Folders are often padded, as in `month=03`, and Hive files empty text under NULL.
    let whole = |value: &Value| value.to_string().parse::<i128>().ok();
    rule.same(in_folder, cell)
        || whole(in_folder).is_some_and(|number| whole(cell) == Some(number))
        || in_folder.is_null() && *cell == Value::text("")
}
