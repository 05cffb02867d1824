//! Finding which file of metadata describes an Iceberg table now.
//!
//! Only a catalog knows that for certain. Without one, the file with the highest number is taken, but
//! only if nothing in the folder speaks for another.

use std::collections::HashSet;
use std::io::Read;

use iceberg::spec::TableMetadata;

use super::manifests::{read_whole, unreadable};
use crate::base::{Error, Result};
use crate::connect::storage::{FilePath, in_file};

const HINT: &str = "version-hint.text";

pub fn ambiguous(reason: String) -> Error {
    Error::new(format!("its current metadata is ambiguous, since {reason}"))
        .help("name the file that the table's catalog points to, as in t/metadata/v7.metadata.json")
}

/// The number in `v7.metadata.json` or `00007-<uuid>.metadata.json`.
fn number_in(name: &str) -> Option<u64> {
    let name = name.strip_prefix('v').unwrap_or(name);
    name.split(['-', '.']).next()?.parse().ok()
}

pub fn read_metadata(file: &FilePath) -> Result<TableMetadata> {
    let mut bytes = read_whole(file)?;
    let failed = |error: Error| in_file(file.shown(), error);
    if file.name().contains(".gz") {
        let mut plain = Vec::new();
        let read = flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut plain);
        read.map_err(|cause| failed(unreadable(cause)))?;
        bytes = plain;
    }
    serde_json::from_slice(&bytes).map_err(|error| failed(explain(&bytes, &error)))
}

/// The library tries each version of the format in turn, and says only that none fits. So this looks
/// for what it does not know.
fn explain(bytes: &[u8], error: &serde_json::Error) -> Error {
    let Ok(json) = serde_json::from_slice::<serde_json::Value>(bytes) else {
        return unreadable(error);
    };
    if let Some(version) = json["format-version"]
        .as_u64()
        .filter(|version| *version > 3)
    {
        return Error::new(format!("format version {version} is not supported"));
    }
    let schemas = json["schemas"].as_array().into_iter().flatten();
    for column in schemas.flat_map(|schema| schema["fields"].as_array().into_iter().flatten()) {
        if serde_json::from_value::<iceberg::spec::Type>(column["type"].clone()).is_err() {
            return Error::new(format!(
                "column {}: the type {} is not supported",
                column["name"], column["type"]
            ));
        }
    }
    unreadable(error)
}

/// The current file of metadata of the table in `folder`, and what it says.
pub fn find(folder: &FilePath) -> Result<(FilePath, TableMetadata)> {
    let folder = folder.join("metadata");
    let mut files = Vec::new();
    for file in folder.entries()? {
        let name = file.name().into_owned();
        let is_metadata = name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz");
        if is_metadata && !name.starts_with('.') {
            let number =
                number_in(&name).ok_or_else(|| ambiguous(format!("{name} has no number")))?;
            files.push((number, file));
        }
    }
    files.sort_by_key(|(number, _)| *number);
    let current = last_file(&files, &folder.join(HINT))?;
    let metadata = read_metadata(current)?;
    check_no_rival(&files, current, &metadata)?;
    Ok((current.clone(), metadata))
}

/// The one of `files`, which are sorted, that has the highest number. Any hint has to agree.
fn last_file<'a>(files: &'a [(u64, FilePath)], hint: &FilePath) -> Result<&'a FilePath> {
    let Some((highest, _)) = files.last() else {
        return Err(Error::new("it has no file of metadata"));
    };
    let tied = files.iter().filter(|(number, _)| number == highest);
    let mut last: Vec<&FilePath> = tied.map(|(_, file)| file).collect();
    if hint.is_file() {
        // It has a number, or else a file's name with or without its ending.
        let text = String::from_utf8_lossy(&read_whole(hint)?)
            .trim()
            .to_owned();
        if number_in(&text) != Some(*highest) {
            return Err(ambiguous(format!(
                "{HINT} does not name the last file, which has the number {highest}"
            )));
        }
        if text.contains('-') {
            last.retain(|file| file.name().starts_with(&text));
        }
    }
    match last[..] {
        [only] => Ok(only),
        _ => Err(ambiguous(format!(
            "not just one file has the number {highest}"
        ))),
    }
}

/// Fails if a file that did not lead to `current` is newer, or is of another table.
///
/// A table that is dropped and made anew in one folder starts its numbers again. So the old table may
/// have the highest, and the new one always has some of the lowest.
fn check_no_rival(
    files: &[(u64, FilePath)],
    current: &FilePath,
    metadata: &TableMetadata,
) -> Result<()> {
    let log = metadata.metadata_log().iter();
    let ancestors: HashSet<&str> = log
        .filter_map(|entry| entry.metadata_file.rsplit('/').next())
        .collect();
    let oldest_logged = ancestors.iter().filter_map(|name| number_in(name)).min();
    for (place, (number, file)) in files.iter().enumerate() {
        let name = file.name();
        let is_alone = place == 0 || files[place - 1].0 != *number;
        let is_alone = is_alone && files.get(place + 1).is_none_or(|(next, _)| next != number);
        // The log is kept short, and thousands of files may have dropped out of it.
        let has_aged_out =
            place > 0 && is_alone && oldest_logged.is_none_or(|oldest| *number < oldest);
        let is_known = place > 0 && ancestors.contains(&*name);
        if name == current.name() || is_known || has_aged_out {
            continue;
        }
        let other = read_metadata(file)?;
        if other.uuid() != metadata.uuid() {
            return Err(ambiguous(format!(
                "{name} is of another table than {}",
                current.name()
            )));
        }
        if other.last_updated_ms() > metadata.last_updated_ms() {
            return Err(ambiguous(format!(
                "{name} is newer than {}",
                current.name()
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::number_in;

    #[test]
    fn both_styles_of_name_have_a_number() {
        assert_eq!(number_in("v10.gz.metadata.json"), Some(10));
        assert_eq!(number_in("00007-6b9a.metadata.json"), Some(7));
        assert_eq!(number_in("12"), Some(12));
        assert_eq!(number_in("copy.metadata.json"), None);
    }
}
