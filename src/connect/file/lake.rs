//! Recognising the files of a lake table. Its log says which of them are live, so they cannot be read as they lie.

use std::path::Path;

use super::stamp::file_error;
use crate::base::{Error, Result};

/// A format, the folder that marks one of its tables, and a pattern that some file in that folder matches.
pub const LAKE_MARKS: [(&str, &str, &str); 5] = [
    ("Delta", "_delta_log", "*"),
    ("Iceberg", "metadata", "*.metadata.json*"),
    ("Hudi", ".hoodie", "*"),
    ("Paimon", "snapshot", "snapshot-*"),
    ("Spark streaming", "_spark_metadata", "*"),
];

/// The format of the lake table whose top is `folder`, if there is one.
pub fn lake_format(folder: &Path) -> Option<&'static str> {
    let is_marked = |(_, mark, pattern): &&(&str, &str, &str)| {
        let (mark, wanted) = (folder.join(mark), wildmatch::WildMatch::new(pattern));
        let matches =
            |entry: std::fs::DirEntry| wanted.matches(&entry.file_name().to_string_lossy());
        // A folder that cannot be listed may hold such a file.
        mark.is_dir()
            && (*pattern == "*"
                || mark
                    .read_dir()
                    .map_or(true, |entries| entries.flatten().any(matches)))
    };
    LAKE_MARKS
        .iter()
        .find(is_marked)
        .map(|(format, ..)| *format)
}

pub fn refusal(format: &str, table: &Path) -> Error {
    file_error(
        table,
        format!("this is a {format} table, whose files also hold deleted or uncommitted rows"),
    )
    .help("export the table first")
}

pub fn check_not_a_lake_table(folder: &Path) -> Result<()> {
    lake_format(folder).map_or(Ok(()), |format| Err(refusal(format, folder)))
}

/// Fails if `folder` is anywhere inside a lake table, by its own path or through a link.
pub fn check_outside_lake_tables(folder: &Path) -> Result<()> {
    let real = folder
        .canonicalize()
        .map_err(|cause| file_error(folder, cause.to_string()))?;
    real.ancestors().try_for_each(check_not_a_lake_table)
}
