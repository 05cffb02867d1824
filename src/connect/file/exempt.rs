//! The files of a folder that hold no data to migrate. Whatever is not recognised here has to be accounted for.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use parquet::file::reader::{FileReader, SerializedFileReader};
use regex::bytes::Regex;

use super::kind::{FileKind, extension, name_of, uncompressed};
use crate::base::TextFile;
use crate::config::Config;

/// The columns of a file that `--findings` writes.
pub const FINDINGS_COLUMNS: [&str; 7] = [
    "table", "kind", "key", "column", "source", "target", "detail",
];

const MARKERS: [&str; 5] = [
    "_SUCCESS",
    "_metadata",
    "_common_metadata",
    "Thumbs.db",
    "desktop.ini",
];
/// Databricks numbers its markers.
const MARKER_STARTS: [&str; 2] = ["_started_", "_committed_"];
const CHECKSUM_ENDINGS: [&str; 7] = [
    "crc",
    "md5",
    "sha1",
    "sha256",
    "sha512",
    "md5sum",
    "sha256sum",
];
const CHECKSUM_LISTS: [&str; 4] = ["MD5SUMS", "SHA1SUMS", "SHA256SUMS", "SHA512SUMS"];
const EVIDENCE: [&str; 5] = [
    "evidence.json",
    "report.html",
    "findings.jsonl",
    "cases.jsonl",
    "config.toml",
];

/// How each report that Proofload prints or writes begins.
static REPORT_START: LazyLock<Regex> = LazyLock::new(|| {
    let verdict = "(PASS|HOLD|UNDECIDED)";
    let starts = [
        format!(
            r#"\{{\n  "format": \d+,\n  "verdict": "{verdict}",\n  "(tables|gates|tool|audit_verdict)""#
        ),
        format!(
            r"(?s)<!doctype html>.*<title>{verdict}: (Comparison|Migration audit|Check of the settings)</title>"
        ),
        r#"<\?xml [^>]*>\s*<testsuites tests="\d+" failures="\d+" errors="\d+" skipped="\d+">"#
            .to_owned(),
        format!(
            r"{verdict}  .*(finding|five gates|cut over|planted error|could not be read|since the audit)"
        ),
        format!(r"{}\n", FINDINGS_COLUMNS.join(",")),
        r#"\{"table":"[^\n]*","kind":"(value|missing|extra|duplicate|schema)","key":\{"#.to_owned(),
    ];
    Regex::new(&format!(r"\A\s*(?:({}))", starts.join(")|(")))
        .expect("the patterns are constants, and tests run them")
});

/// What a file or folder is, if its name alone shows that it holds no data.
pub fn by_name(name: &str) -> Option<&'static str> {
    let ending = extension(Path::new(name)).unwrap_or_default();
    let is_data = FileKind::of(Path::new(name)).is_some();
    if name.starts_with('.') {
        Some("hidden")
    } else if name.starts_with("~$") {
        Some("a lock file")
    } else if MARKERS.contains(&name)
        || !is_data && MARKER_STARTS.iter().any(|start| name.starts_with(start))
    {
        Some("a marker")
    } else if CHECKSUM_ENDINGS.contains(&ending.as_str()) || CHECKSUM_LISTS.contains(&name) {
        Some("a checksum")
    // `export.MD` may hold the customers of Maryland.
    } else if name.ends_with(".md")
        || ending == "markdown"
        || name.eq_ignore_ascii_case("readme.md")
    {
        Some("Markdown")
    } else {
        None
    }
}

/// What a file is, if it is one that lies among a table's parts without being one.
pub fn beside_data(file: &Path) -> Option<&'static str> {
    if let Some(what) = by_name(&name_of(file)) {
        Some(what)
    } else if FileKind::of(file).is_none() && is_empty(file) {
        Some("a marker")
    } else {
        describes_a_dump(file).then_some("mongodump's metadata")
    }
}

/// What a file is, if it holds no data.
pub fn exemption(file: &Path) -> Option<&'static str> {
    beside_data(file).or_else(|| is_own(file).then_some("Proofload's own"))
}

pub fn is_empty(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0)
}

/// With no `orders.bson` beside it, `orders.metadata.json` is a file of the user's, or the dump has lost its data.
fn describes_a_dump(file: &Path) -> bool {
    let (name, folder) = (name_of(file), folder_of(file));
    let has_bson = |stem: &str| {
        ["bson", "bson.gz"]
            .iter()
            .any(|ending| folder.join(format!("{stem}.{ending}")).is_file())
    };
    match uncompressed(&name).strip_suffix(".metadata.json") {
        Some(stem) => {
            has_bson(stem)
                || has_bson(&format!("system.buckets.{stem}"))
                || mentions(file, "\"viewOn\"")
        }
        None => uncompressed(&name) == "prelude.json" && mentions(file, "\"ToolVersion\""),
    }
}

/// Whether the file's first bytes, under any gzip, have these words.
fn mentions(file: &Path, words: &str) -> bool {
    let (Ok(opened), mut start) = (std::fs::File::open(file), Vec::new()) else {
        return false;
    };
    let bytes: Box<dyn Read> = if name_of(file).ends_with(".gz") {
        Box::new(flate2::read::GzDecoder::new(opened))
    } else {
        Box::new(opened)
    };
    bytes.take(1024).read_to_end(&mut start).is_ok()
        && memchr::memmem::find(&start, words.as_bytes()).is_some()
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent()
        .filter(|folder| *folder != Path::new(""))
        .unwrap_or(Path::new("."))
}

/// Whether it is a config, a pack, a report or a part of evidence.
fn is_own(file: &Path) -> bool {
    // Opening a pipe would wait for ever.
    if !file.is_file() {
        return false;
    }
    let (name, folder) = (name_of(file), folder_of(file));
    if EVIDENCE.contains(&&*name)
        && folder.join("SHA256SUMS").is_file()
        && is_report(&folder.join("evidence.json"))
    {
        return true;
    }
    match extension(file).as_deref() {
        Some("toml") => is_config(file) || pack(file).is_some(),
        Some("parquet") if is_findings_parquet(file) => true,
        _ => is_report(file),
    }
}

fn is_report(file: &Path) -> bool {
    let mut start = Vec::new();
    std::fs::File::open(file)
        .and_then(|file| file.take(1024).read_to_end(&mut start))
        .is_ok()
        && REPORT_START.is_match(&start)
}

fn is_findings_parquet(file: &Path) -> bool {
    let has_the_columns = || {
        let reader = SerializedFileReader::new(std::fs::File::open(file).ok()?).ok()?;
        let columns = reader.metadata().file_metadata().schema_descr().columns();
        Some(
            columns
                .iter()
                .map(|column| column.name())
                .eq(FINDINGS_COLUMNS),
        )
    };
    // The Parquet library panics on some damaged files.
    std::panic::catch_unwind(has_the_columns).is_ok_and(|found| found == Some(true))
}

/// A config has no room for data, since any unknown key is an error.
fn is_config(file: &Path) -> bool {
    TextFile::read(file)
        .and_then(|text| Config::parse(text, folder_of(file)))
        .is_ok()
}

fn pack(file: &Path) -> Option<toml::Table> {
    let pack: toml::Table = TextFile::read(file).ok()?.text.parse().ok()?;
    let cases = pack.get("case")?.as_array()?;
    cases
        .iter()
        .all(|case| case.get("expect").is_some())
        .then_some(pack)
}

/// The files and folders inside `folder` that a pack there reads in place of connections.
pub fn frozen_in(folder: &Path) -> Vec<std::path::PathBuf> {
    let Some(pack) = pack(&folder.join("pack.toml")) else {
        return Vec::new();
    };
    let tables = pack
        .get("frozen")
        .and_then(toml::Value::as_table)
        .into_iter()
        .flat_map(|tables| tables.values());
    let paths = tables
        .filter_map(toml::Value::as_table)
        .flat_map(|sides| sides.values());
    // `../orders.csv` is the location's own data, which the pack only borrows.
    paths
        .filter_map(toml::Value::as_str)
        .filter(|path| !path.contains(".."))
        .map(|path| folder.join(path))
        .collect()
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
