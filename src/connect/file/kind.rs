//! What a file's name says about it: its format, its compression and its table's name.

use std::borrow::Cow;
use std::path::Path;

const COMPRESSIONS: [&str; 3] = ["gz", "zst", "zstd"];

/// A format of data files that can be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Delimited,
    Parquet,
    Json,
    Bson,
}

impl FileKind {
    /// The format that a file's extension shows, if it shows one.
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

/// The last part of `path`, or empty text if it has none.
pub fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// A name without the extension of its compression: `orders.csv.gz` gives `orders.csv`.
pub fn uncompressed(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((rest, ending)) if is_compression(ending) => rest,
        _ => name,
    }
}

fn is_compression(ending: &str) -> bool {
    COMPRESSIONS
        .iter()
        .any(|compression| ending.eq_ignore_ascii_case(compression))
}

/// The extension in lower case, ignoring that of any compression: `orders.CSV.gz` gives `csv`.
pub fn extension(path: &Path) -> Option<String> {
    let name = name_of(path);
    let (_, ending) = uncompressed(&name).rsplit_once('.')?;
    Some(ending.to_ascii_lowercase())
}

/// The name of the table in a file: `orders.csv.gz` gives `orders`. An extension that shows no
/// known format stays in the name.
pub fn table_name(file_name: &str) -> &str {
    match uncompressed(file_name).rsplit_once('.') {
        Some((stem, _)) if FileKind::of(Path::new(file_name)).is_some() => stem,
        _ => file_name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_found_under_a_compression() {
        assert_eq!(
            FileKind::of(Path::new("old/orders.CSV.GZ")),
            Some(FileKind::Delimited)
        );
        assert_eq!(FileKind::of(Path::new("orders.gz")), None);
    }

    #[test]
    fn only_a_known_extension_is_dropped_from_a_table_name() {
        assert_eq!(table_name("sales.orders.csv.gz"), "sales.orders");
        assert_eq!(table_name("sales.orders"), "sales.orders");
        assert_eq!(table_name("orders.txt.gz"), "orders.txt.gz");
    }
}
