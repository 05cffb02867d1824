//! What a file's name says of it.

use std::borrow::Cow;
use std::path::Path;

const COMPRESSIONS: [&str; 3] = ["gz", "zst", "zstd"];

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
            "json" | "jsonl" | "ndjson" => Some(FileKind::Json),
            "bson" => Some(FileKind::Bson),
            _ => None,
        }
    }
}

pub fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

pub fn uncompressed(name: &str) -> &str {
    let compressed = |(_, last): &(&str, &str)| {
        COMPRESSIONS
            .iter()
            .any(|each| last.eq_ignore_ascii_case(each))
    };
    name.rsplit_once('.')
        .filter(compressed)
        .map_or(name, |(rest, _)| rest)
}

/// In lower case, and under any compression's.
pub fn extension(path: &Path) -> Option<String> {
    uncompressed(&name_of(path))
        .rsplit_once('.')
        .map(|(_, last)| last.to_ascii_lowercase())
}

pub fn table_name(file_name: &str) -> &str {
    let known = |_: &(&str, &str)| FileKind::of(Path::new(file_name)).is_some();
    uncompressed(file_name)
        .rsplit_once('.')
        .filter(known)
        .map_or(file_name, |(stem, _)| stem)
}
