//! Recognising the files of a lake table, such as one of Delta or Iceberg.
//!
//! The table's log says which of its files are live, so they cannot be read as plain Parquet.

use std::path::Path;

use wildmatch::WildMatch;

use crate::base::{Error, Result};
use crate::connect::storage::{FilePath, file_error};

pub const DELTA: &str = "Delta";
pub const ICEBERG: &str = "Iceberg";

/// The name of a file that describes one state of an Iceberg table.
const ICEBERG_METADATA: &str = "*.metadata.json*";

/// For each format: its name, the folder that marks one of its tables, and a pattern that some file
/// in that folder matches.
pub const LAKE_MARKS: [(&str, &str, &str); 5] = [
    (DELTA, "_delta_log", "*"),
    (ICEBERG, "metadata", ICEBERG_METADATA),
    ("Hudi", ".hoodie", "*"),
    ("Paimon", "snapshot", "snapshot-*"),
    ("Spark streaming", "_spark_metadata", "*"),
];

/// The format of the lake table whose top is `folder`, if there is one.
pub fn lake_format(folder: &FilePath) -> Option<&'static str> {
    LAKE_MARKS
        .iter()
        .find(|(_, mark, pattern)| is_lake_mark(&folder.join(mark), pattern))
        .map(|(format, ..)| *format)
}

/// Whether `folder` has the mark of `format`, whichever others it has too.
#[cfg(feature = "lake")]
pub fn has_mark_of(folder: &FilePath, format: &str) -> bool {
    let mut marks = LAKE_MARKS.iter().filter(|(own, ..)| *own == format);
    marks.any(|(_, mark, pattern)| is_lake_mark(&folder.join(mark), pattern))
}

/// Whether `folder` holds the log of the lake table that it is in.
pub fn is_log(folder: &FilePath) -> bool {
    let mut marks = LAKE_MARKS.iter();
    marks.any(|(_, mark, pattern)| folder.name() == *mark && is_lake_mark(folder, pattern))
}

/// Whether `mark` is a folder with a file that matches `pattern`. For `*`, an empty one counts too.
fn is_lake_mark(mark: &FilePath, pattern: &str) -> bool {
    if !mark.is_dir() {
        return false;
    }
    if pattern == "*" {
        return true;
    }
    let Ok(entries) = mark.entries() else {
        // A folder that cannot be listed may hold such a file.
        return true;
    };
    let pattern = WildMatch::new(pattern);
    entries.iter().any(|entry| pattern.matches(&entry.name()))
}

/// A lake table in a format that can be read.
#[cfg_attr(
    not(feature = "lake"),
    expect(dead_code, reason = "it is only refused")
)]
pub struct LakeTable {
    pub format: &'static str,
    pub folder: FilePath,
    /// Delta's log or the file of Iceberg's metadata, if the user named the table by that.
    pub log: Option<FilePath>,
}

impl LakeTable {
    /// The table that `path` names: by its folder, by Delta's log, or by a file of Iceberg's metadata.
    pub fn at(path: &FilePath) -> Option<LakeTable> {
        let (format, folder) = if path.is_file() {
            (ICEBERG, iceberg_folder(path)?)
        } else if path.name() == "_delta_log" {
            (DELTA, path.folder())
        } else {
            let format = lake_format(path).filter(|format| [DELTA, ICEBERG].contains(format))?;
            return Some(LakeTable {
                format,
                folder: path.clone(),
                log: None,
            });
        };
        Some(LakeTable {
            format,
            folder,
            log: Some(path.clone()),
        })
    }
}

/// The folder of the Iceberg table that `file` describes, if it describes one. For a file that lies
/// apart from its table, it is the file's own folder.
fn iceberg_folder(file: &FilePath) -> Option<FilePath> {
    let name = file.name();
    if !WildMatch::new(ICEBERG_METADATA).matches(&name) {
        return None;
    }
    let folder = file.folder().real().ok()?;
    if folder.name() == "metadata" {
        return Some(folder.folder());
    }
    // `mongodump` names its files so too, but after their collections.
    let number = name.trim_start_matches('v').split(['-', '.']).next()?;
    number.parse::<u64>().is_ok().then_some(folder)
}

/// The error for an attempt to read the files of the lake table at `table` as plain Parquet.
pub fn refusal(format: &str, table: &Path) -> Error {
    let help = match format {
        DELTA | ICEBERG => "name that folder itself as the table",
        _ => "export the table first",
    };
    let cause =
        format!("this is a table of {format}, whose files also hold deleted or uncommitted rows");
    file_error(table, cause).help(help)
}

/// Fails if `folder` is the top of a lake table.
pub fn check_not_a_lake_table(folder: &FilePath) -> Result<()> {
    match lake_format(folder) {
        Some(format) => Err(refusal(format, folder.shown())),
        None => Ok(()),
    }
}

/// Fails if `folder` is anywhere inside a lake table, by its own path or through a link.
pub fn check_outside_lake_tables(folder: &FilePath) -> Result<()> {
    let mut ancestors = std::iter::successors(Some(folder.real()?), FilePath::parent);
    ancestors.try_for_each(|folder| check_not_a_lake_table(&folder))
}
