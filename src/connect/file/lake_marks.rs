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
    /// The file of Iceberg's metadata by which the user named it, if any.
    pub metadata: Option<FilePath>,
}

impl LakeTable {
    /// The table that `path` names, by its folder or by a file of Iceberg's metadata.
    pub fn at(path: &FilePath) -> Option<LakeTable> {
        if !path.is_file() {
            let format = lake_format(path).filter(|format| [DELTA, ICEBERG].contains(format))?;
            return Some(LakeTable {
                format,
                folder: path.clone(),
                metadata: None,
            });
        }
        if !WildMatch::new(ICEBERG_METADATA).matches(&path.name()) {
            return None;
        }
        let metadata_folder = path.folder().real().ok()?;
        (metadata_folder.name() == "metadata").then(|| LakeTable {
            format: ICEBERG,
            folder: metadata_folder.folder(),
            metadata: Some(path.clone()),
        })
    }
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
