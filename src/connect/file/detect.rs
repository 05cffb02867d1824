//! Telling a file's format by its name and its first bytes, and naming those that are not read.

use std::io::Read;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::kind::{Compression, FileKind, extension};
use super::parts::Part;
use crate::base::Result;

/// Enough to reach the mark of a tar archive.
const START_BYTES: u64 = 512;

/// A kind of file that is not read.
pub struct Refused {
    /// Such as "an ORC file".
    pub what: &'static str,
    pub way_forward: &'static str,
}

const RESTORE_SQL: Refused = Refused {
    what: "a SQL dump",
    way_forward: "restore it into a server, and give that server's URL",
};

/// Matches the start of what `pg_dump`, `mysqldump`, `mariadb-dump` and SQLite's `.dump` write.
static DUMP_START: LazyLock<Regex> = LazyLock::new(|| {
    let starts = [
        r"--\s+-- PostgreSQL database (cluster )?dump",
        r"-- (MySQL|MariaDB) dump \d",
        r"-- phpMyAdmin SQL Dump",
        r"/\*M?!\d{5}",
        r"PRAGMA foreign_keys=OFF;",
        r"PGDMP\x01",
    ];
    pattern(&format!(r"\A\x{{feff}}?({})", starts.join("|")))
});

/// Matches a comment or a statement, which shows SQL only in a file that is named so.
static SQL_START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\A\x{feff}?\s*(--|/\*|(begin|copy|create|drop|insert|prompt|rem|set|use)[\s;])")
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants, and tests run them")
}

/// The format of a part, or an error that says what it is, if that is not read.
pub fn kind_of(part: &Part) -> Result<FileKind> {
    let start = start_of(part)?;
    if let Some(refused) = refusal(part, &start) {
        return Err(part
            .error(format!("this is {}", refused.what))
            .help(refused.way_forward));
    }
    let kind = match (FileKind::of(&part.path), start.as_slice()) {
        (Some(kind), _) => kind,
        (None, [b'P', b'A', b'R', b'1', ..]) => FileKind::Parquet,
        (None, [b'O', b'b', b'j', 1, ..]) => FileKind::Avro,
        (None, [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..]) => {
            FileKind::Arrow
        }
        (None, _) => FileKind::Delimited,
    };
    if kind.is_read_at_random() && Compression::of(&part.path).is_some() {
        let cause = format!("{} cannot be read inside a compressed file", kind.name());
        return Err(part.error(cause).help("decompress it first"));
    }
    Ok(kind)
}

/// What a part is, if it can be seen to be of a kind that is not read.
pub fn refused_kind(part: &Part) -> Option<Refused> {
    refusal(part, &start_of(part).ok()?)
}

fn start_of(part: &Part) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = part.bytes()?.take(START_BYTES).read_to_end(&mut start);
    read.map_err(|cause| part.unreadable(cause))?;
    Ok(start)
}

fn refusal(part: &Part, start: &[u8]) -> Option<Refused> {
    let has_at = |offset: usize, mark: &[u8]| start.get(offset..offset + mark.len()) == Some(mark);
    let has = |mark: &[u8]| has_at(0, mark);
    let ending = extension(&part.path).unwrap_or_default();
    // Some marks are letters, with which a header could begin too.
    let is_binary = start.iter().any(|byte| *byte < b'\t');

    let (what, way_forward) = if has(b"PK\x03\x04") {
        if FileKind::of(&part.path) == Some(FileKind::Workbook) {
            return None;
        }
        (
            "a zip archive, or a spreadsheet that is not named .xlsx",
            "extract it, or save it as .xlsx",
        )
    } else if has(b"\xd0\xcf\x11\xe0") {
        (
            "a spreadsheet in the older format .xls, or one with a password",
            "save it as .xlsx, with no password",
        )
    } else if ending == "xls" && start.trim_ascii_start().starts_with(b"<") {
        (
            "a web page or XML that is named like a spreadsheet",
            "open it, and save it as .xlsx",
        )
    } else if has(b"SQLite format 3\0") || has_at(8, b"DUCK") && is_binary {
        ("a database", "name it as the `source` or `target` itself")
    } else if has(b"ORC") && (is_binary || ending == "orc") {
        (
            "an ORC file",
            "convert it to Parquet, or read it through Spark",
        )
    } else if has(b"FEA1") && is_binary {
        (
            "in version 1 of Feather",
            "save it again as version 2, or as Parquet",
        )
    } else if has(b"\x6d\xe2\x99\x81") {
        (
            "an archive of mongodump",
            "restore it with `mongorestore --archive` and give the server's URL, \
             or dump to a folder with `mongodump --out`",
        )
    } else if is_dump(start) || ending == "sql" && SQL_START.is_match(start) {
        return Some(RESTORE_SQL);
    } else if has_at(257, b"ustar") && is_binary {
        if has(b"toc.dat\0") {
            return Some(RESTORE_SQL);
        }
        ("a tar archive", "extract it, and name the folder")
    } else if has(b"7z\xbc\xaf") || has(b"Rar!\x1a") {
        ("an archive", "extract it, and name the folder")
    } else if is_compressed(start) && FileKind::of(&part.path) != Some(FileKind::Bson) {
        (
            "compressed, in a way that its name does not show",
            "decompress it, or end its name in .gz, .zst, .bz2 or .xz, whichever it is",
        )
    } else {
        return None;
    };
    Some(Refused { what, way_forward })
}

fn is_dump(start: &[u8]) -> bool {
    // Most files show by their first byte that they are none, and so never compile the pattern.
    matches!(start.first(), Some(b'-' | b'/' | b'P' | 0xef)) && DUMP_START.is_match(start)
}

/// Whether it starts as gzip, zstd, xz, LZ4 or bzip2 do. BSON starts with a length, and so could too.
fn is_compressed(start: &[u8]) -> bool {
    matches!(
        start,
        [0x1f, 0x8b, 8, ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0xfd, b'7', b'z', b'X', b'Z', ..]
            | [0x04, 0x22, 0x4d, 0x18, ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_not_taken_for_sql() {
        assert!(DUMP_START.is_match(b"--\r\n-- PostgreSQL database dump\r\n"));
        assert!(DUMP_START.is_match(b"/*M!999999\\- enable the sandbox mode */"));
        assert!(SQL_START.is_match(b"\nINSERT INTO t VALUES (1);"));
        for header in ["created,id\n", "set_id,name\n", "id\n-- MySQL dump 10\n"] {
            assert!(!DUMP_START.is_match(header.as_bytes()));
            assert!(!SQL_START.is_match(header.as_bytes()));
        }
    }
}
