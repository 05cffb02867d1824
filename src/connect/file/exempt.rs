//! Recognising the files of a folder that hold no data to migrate.
//!
//! Such a file is exempt: an audit does not ask that it be compared or excused. Every file that is
//! not recognised here has to be accounted for. There are three tests, and each includes the one
//! before it:
//!
//! - [`by_name`] looks at the name alone, so it also serves for files in a Spark cluster.
//! - [`beside_data`] adds what export tools leave among the parts of a table.
//! - [`exemption`] adds Proofload's own files, which are known by their content. It writes none to
//!   object storage, so none is looked for there.
//!
//! Each returns the words that the account shows for the file, such as "a checksum".

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use parquet::file::reader::{FileReader, SerializedFileReader};
use regex::bytes::Regex;

use super::kind::{FileKind, extension, name_of, uncompressed};
use crate::base::TextFile;
use crate::config::Config;
use crate::connect::storage::{FilePath, Stamp};

/// The columns of a file that `--findings` writes.
pub const FINDINGS_COLUMNS: [&str; 10] = [
    "table", "kind", "key", "column", "source", "target", "detail", "cause", "path", "cells",
];

/// A findings file of the first release has only this many of them.
const FIRST_FINDINGS_COLUMNS: usize = 7;

/// Files that export jobs and file managers leave behind.
const MARKERS: [&str; 5] = [
    "_SUCCESS",
    "_metadata",
    "_common_metadata",
    "Thumbs.db",
    "desktop.ini",
];
/// Databricks numbers its markers, as in `_committed_81`.
const MARKER_PREFIXES: [&str; 2] = ["_started_", "_committed_"];
const CHECKSUM_EXTENSIONS: [&str; 7] = [
    "crc",
    "md5",
    "sha1",
    "sha256",
    "sha512",
    "md5sum",
    "sha256sum",
];
const CHECKSUM_LISTS: [&str; 4] = ["MD5SUMS", "SHA1SUMS", "SHA256SUMS", "SHA512SUMS"];
/// The files that an audit writes into its folder of evidence, beside `SHA256SUMS`.
const EVIDENCE_FILES: [&str; 6] = [
    "accepted.jsonl",
    "evidence.json",
    "report.html",
    "findings.jsonl",
    "cases.jsonl",
    "config.toml",
];

/// How many bytes at the start of a file are read to recognise it.
const SNIFF_BYTES: u64 = 1024;

/// Matches the start of each report that Proofload prints or writes.
static REPORT_START: LazyLock<Regex> = LazyLock::new(|| {
    let verdict = "(PASS|HOLD|UNDECIDED)";
    let json_key = "(tables|gates|tool|audit_verdict)";
    let html_title = "(Comparison|Migration audit|Check of the settings)";
    let text_summary =
        "(finding|five gates|cut over|planted error|could not be read|since the audit)";
    let junit_counts = r#"tests="\d+" failures="\d+" errors="\d+" skipped="\d+""#;
    let finding_kind = "(value|missing|extra|duplicate|schema)";
    let starts = [
        // Reports, as JSON, HTML, JUnit XML and text.
        format!(r#"\{{\n  "format": \d+,\n  "verdict": "{verdict}",\n  "{json_key}""#),
        format!(r"(?s)<!doctype html>.*<title>{verdict}: {html_title}</title>"),
        format!(r"<\?xml [^>]*>\s*<testsuites {junit_counts}>"),
        format!(r"{verdict}  .*{text_summary}"),
        "-- A repair script, written by Proofload".to_owned(),
        // Findings, as CSV and JSON Lines. Exceptions start as the latter do.
        format!(r"{}\n", FINDINGS_COLUMNS.join(",")),
        format!(
            r"{}\n",
            FINDINGS_COLUMNS[..FIRST_FINDINGS_COLUMNS].join(",")
        ),
        format!(r#"\{{"table":"[^\n]*","kind":"{finding_kind}","key":\{{"#),
    ];
    Regex::new(&format!(r"\A\s*(?:({}))", starts.join(")|(")))
        .expect("the patterns are constants, and tests run them")
});

/// Says what a file or folder is, if its name alone shows that it holds no data.
pub fn by_name(name: &str) -> Option<&'static str> {
    if name.starts_with('.') {
        Some("hidden")
    } else if name.starts_with("~$") {
        Some("a lock file")
    } else if is_marker(name) {
        Some("a marker")
    } else if is_checksum(name) {
        Some("a checksum")
    } else if is_markdown(name) {
        Some("Markdown")
    } else {
        None
    }
}

/// Says what a file is, if it is one that lies among a table's parts without being a part.
pub fn beside_data(file: &FilePath) -> Option<&'static str> {
    if let Some(description) = by_name(&file.name()) {
        Some(description)
    } else if FileKind::of(file.shown()).is_none() && file.size() == Some(0) {
        Some("a marker")
    } else if is_mongodump_metadata(file) {
        Some("mongodump's metadata")
    } else {
        None
    }
}

/// Says what a file is, if it holds no data for any reason.
pub fn exemption(file: &FilePath) -> Option<&'static str> {
    if let Some(description) = beside_data(file) {
        Some(description)
    } else if file.on_disk().is_some_and(is_proofload_file) {
        Some("Proofload's own")
    } else {
        None
    }
}

/// The folder that `file` is in, which is `.` for a bare name.
fn folder_of(file: &Path) -> &Path {
    match file.parent() {
        Some(folder) if folder != Path::new("") => folder,
        _ => Path::new("."),
    }
}

fn is_marker(name: &str) -> bool {
    // `_started_orders.csv` begins like a marker, but its extension shows that it is data.
    let is_data = FileKind::of(Path::new(name)).is_some();
    let has_prefix = MARKER_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix));
    MARKERS.contains(&name) || (has_prefix && !is_data)
}

fn is_checksum(name: &str) -> bool {
    let ending = extension(Path::new(name)).unwrap_or_default();
    CHECKSUM_EXTENSIONS.contains(&ending.as_str()) || CHECKSUM_LISTS.contains(&name)
}

fn is_markdown(name: &str) -> bool {
    // `.md` has to be in lower case, since `export.MD` may hold the customers of Maryland.
    name.ends_with(".md")
        || name.eq_ignore_ascii_case("readme.md")
        || extension(Path::new(name)).as_deref() == Some("markdown")
}

/// Whether `mongodump` wrote this file to describe a collection, a view or the whole dump.
///
/// The name is not enough. With no `orders.bson` beside it, `orders.metadata.json` is a file of
/// the user's, or the dump has lost its data.
fn is_mongodump_metadata(file: &FilePath) -> bool {
    let full_name = file.name();
    let name = uncompressed(&full_name);
    let Some(collection) = name.strip_suffix(".metadata.json") else {
        return name == "prelude.json" && start_contains(file, "\"ToolVersion\"");
    };
    // A time series keeps its data in a collection of buckets, and a view has no data.
    let folder = &file.folder();
    has_bson(folder, collection)
        || has_bson(folder, &format!("system.buckets.{collection}"))
        || start_contains(file, "\"viewOn\"")
}

/// Whether `folder` holds the dumped documents of `collection`.
fn has_bson(folder: &FilePath, collection: &str) -> bool {
    ["bson", "bson.gz"]
        .iter()
        .any(|ending| folder.join(&format!("{collection}.{ending}")).is_file())
}

/// Whether `text` occurs in the first bytes of a file, after undoing any gzip.
fn start_contains(file: &FilePath, text: &str) -> bool {
    let Ok(opened) = Stamp::of(file).and_then(|stamp| stamp.open()) else {
        return false;
    };
    let start = if file.name().ends_with(".gz") {
        read_start(flate2::read::GzDecoder::new(opened))
    } else {
        read_start(opened)
    };
    start.is_ok_and(|start| memchr::memmem::find(&start, text.as_bytes()).is_some())
}

fn read_start(reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(SNIFF_BYTES).read_to_end(&mut start)?;
    Ok(start)
}

/// Whether `file` is a config, a pack, a report or a part of evidence.
fn is_proofload_file(file: &Path) -> bool {
    // Opening a pipe would wait for ever.
    if !file.is_file() {
        return false;
    }
    if is_evidence(file) {
        return true;
    }
    match extension(file).as_deref() {
        Some("toml") => is_config(file) || read_pack(file).is_some(),
        Some("parquet") => is_findings_parquet(file) || is_report(file),
        _ => is_report(file),
    }
}

/// Whether `file` is named as a file of evidence is, and lies in a folder that an audit wrote.
fn is_evidence(file: &Path) -> bool {
    let name = name_of(file);
    let folder = folder_of(file);
    EVIDENCE_FILES.contains(&&*name)
        && folder.join("SHA256SUMS").is_file()
        && is_report(&folder.join("evidence.json"))
}

fn is_report(file: &Path) -> bool {
    File::open(file)
        .and_then(read_start)
        .is_ok_and(|start| REPORT_START.is_match(&start))
}

fn is_findings_parquet(file: &Path) -> bool {
    // The Parquet library panics on some damaged files.
    std::panic::catch_unwind(|| has_findings_columns(file)).unwrap_or(false)
}

fn has_findings_columns(file: &Path) -> bool {
    let Ok(opened) = File::open(file) else {
        return false;
    };
    let Ok(reader) = SerializedFileReader::new(opened) else {
        return false;
    };
    let columns = reader.metadata().file_metadata().schema_descr().columns();
    let names: Vec<&str> = columns.iter().map(|column| column.name()).collect();
    names == FINDINGS_COLUMNS || names == FINDINGS_COLUMNS[..FIRST_FINDINGS_COLUMNS]
}

/// Whether `file` parses as a config. Then it has no room for data, since any unknown key is an
/// error.
fn is_config(file: &Path) -> bool {
    TextFile::read(file)
        .and_then(|text| Config::parse(text, folder_of(file)))
        .is_ok()
}

/// Parses `file` if it is a pack: TOML in which every `[[case]]` has an `expect`.
fn read_pack(file: &Path) -> Option<toml::Table> {
    let pack: toml::Table = TextFile::read(file).ok()?.text.parse().ok()?;
    let cases = pack.get("case")?.as_array()?;
    let is_pack = cases.iter().all(|case| case.get("expect").is_some());
    is_pack.then_some(pack)
}

/// The files and folders inside `folder` that a pack there reads in place of connections.
pub fn frozen_in(folder: &Path) -> Vec<PathBuf> {
    let Some(pack) = read_pack(&folder.join("pack.toml")) else {
        return Vec::new();
    };
    let Some(tables) = pack.get("frozen").and_then(toml::Value::as_table) else {
        return Vec::new();
    };
    let mut frozen = Vec::new();
    for sides in tables.values().filter_map(toml::Value::as_table) {
        for path in sides.values().filter_map(toml::Value::as_str) {
            // `../orders.csv` is the location's own data, which the pack only borrows.
            if !path.contains("..") {
                frozen.push(folder.join(path));
            }
        }
    }
    frozen
}

#[cfg(test)]
mod tests {
    use super::by_name;

    #[test]
    fn only_known_names_are_exempt() {
        for name in [
            "_SUCCESS",
            "_committed_81",
            ".part.crc",
            "t.csv.md5",
            "SHA256SUMS",
            "README.md",
            "~$book.xlsx",
        ] {
            assert!(by_name(name).is_some(), "{name}");
        }
        for name in [
            "_fees",
            "_started_orders.csv",
            "~fees.csv",
            "README",
            "fees.txt",
            "000000_0",
            "md",
            "export.MD",
        ] {
            assert_eq!(by_name(name), None, "{name}");
        }
    }
}
