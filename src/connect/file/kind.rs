//! What a file's name says about it: its format, its compression and its table's name.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::path::Path;

/// A compression around a whole file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Compression {
    /// The compression that a file's extension shows, if it shows one.
    pub fn of(path: &Path) -> Option<Compression> {
        Compression::with_ending(&path.extension()?.to_string_lossy())
    }

    fn with_ending(ending: &str) -> Option<Compression> {
        match ending.to_ascii_lowercase().as_str() {
            "gz" => Some(Compression::Gzip),
            "zst" | "zstd" => Some(Compression::Zstd),
            "bz2" => Some(Compression::Bzip2),
            "xz" => Some(Compression::Xz),
            _ => None,
        }
    }

    /// Reads every stream in `bytes`, since parallel compressors write many.
    pub fn decoder(self, bytes: impl BufRead + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(bytes)?),
            Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(bytes)),
            Compression::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(bytes)),
        })
    }
}

/// A format of data files that can be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Delimited,
    Parquet,
    Json,
    Bson,
    Avro,
    Arrow,
    Workbook,
}

impl FileKind {
    /// The format that a file's extension shows, if it shows one.
    pub fn of(path: &Path) -> Option<FileKind> {
        match extension(path)?.as_str() {
            "csv" | "tsv" | "tab" | "psv" => Some(FileKind::Delimited),
            "parquet" | "pq" => Some(FileKind::Parquet),
            "json" | "jsonl" | "ndjson" => Some(FileKind::Json),
            "bson" => Some(FileKind::Bson),
            "avro" => Some(FileKind::Avro),
            "arrow" | "arrows" | "feather" | "ipc" => Some(FileKind::Arrow),
            "xlsx" | "xlsm" => Some(FileKind::Workbook),
            _ => None,
        }
    }

    /// What a file of this format is read as, in a message.
    pub fn name(self) -> &'static str {
        match self {
            FileKind::Delimited => "delimited text",
            FileKind::Parquet => "Parquet",
            FileKind::Json => "JSON",
            FileKind::Bson => "BSON",
            FileKind::Avro => "Avro",
            FileKind::Arrow => "Arrow",
            FileKind::Workbook => "a workbook",
        }
    }

    /// Whether its reader has to go back and forth, which it cannot inside a compression.
    pub fn is_read_at_random(self) -> bool {
        matches!(
            self,
            FileKind::Parquet | FileKind::Arrow | FileKind::Workbook
        )
    }
}

/// The last part of `path`, or empty text if it has none.
pub fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// A name without the extension of its compression: `orders.csv.gz` gives `orders.csv`.
pub fn uncompressed(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((rest, ending)) if Compression::with_ending(ending).is_some() => rest,
        _ => name,
    }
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
