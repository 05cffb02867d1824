//! Recognising the files of a lake table, such as one of Delta or Iceberg.
//!
//! The table's log says which of its files are live, so they cannot be read as plain Parquet.

use std::path::Path;

use super::stamp::file_error;
use crate::base::{Error, Result};

/// For each format: its name, the folder that marks one of its tables, and a pattern that some file
/// in that folder matches.
pub const LAKE_MARKS: [(&str, &str, &str); 5] = [
    ("Delta", "_delta_log", "*"),
    ("Iceberg", "metadata", "*.metadata.json*"),
    ("Hudi", ".hoodie", "*"),
    ("Paimon", "snapshot", "snapshot-*"),
    ("Spark streaming", "_spark_metadata", "*"),
];

/// The format of the lake table whose top is `folder`, if there is one.
pub fn lake_format(folder: &Path) -> Option<&'static str> {
    LAKE_MARKS
        .iter()
        .find(|(_, mark, pattern)| is_lake_mark(&folder.join(mark), pattern))
        .map(|(format, ..)| *format)
}

/// Whether `mark` is a folder with a file that matches `pattern`. For `*`, an empty one counts too.
fn is_lake_mark(mark: &Path, pattern: &str) -> bool {
    if !mark.is_dir() {
        return false;
    }
    if pattern == "*" {
        return true;
    }
    let Ok(entries) = mark.read_dir() else {
        // A folder that cannot be listed may hold such a file.
        return true;
    };
    let pattern = wildmatch::WildMatch::new(pattern);
    entries
        .flatten()
        .any(|entry| pattern.matches(&entry.file_name().to_string_lossy()))
}

/// The error for an attempt to read the lake table at `table`.
pub fn refusal(format: &str, table: &Path) -> Error {
    file_error(
        table,
        format!("this is a {format} table, whose files also hold deleted or uncommitted rows"),
    )
    .help("export the table first")
}

/// Fails if `folder` is the top of a lake table.
pub fn check_not_a_lake_table(folder: &Path) -> Result<()> {
    match lake_format(folder) {
        Some(format) => Err(refusal(format, folder)),
        None => Ok(()),
    }
}

/// Fails if `folder` is anywhere inside a lake table, by its own path or through a link.
pub fn check_outside_lake_tables(folder: &Path) -> Result<()> {
    let real = folder
        .canonicalize()
        .map_err(|cause| file_error(folder, cause.to_string()))?;
    real.ancestors().try_for_each(check_not_a_lake_table)
}
