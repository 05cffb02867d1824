//! The files that a snapshot's manifests list, and where those are.

use std::io::Read;

use iceberg::spec::{ManifestFile, ManifestList, Snapshot, TableMetadata};

use super::entry::{self, Entry, encrypted};
use crate::base::{Error, RedactableText, Result, parallel, secrets};
use crate::connect::file::kind::FileKind;
use crate::connect::file::lake::snapshot::{check_size, file_at};
use crate::connect::file::parts::Part;
use crate::connect::storage::{FilePath, Stamp, file_error, in_file};

/// How many manifests are fetched and parsed at once.
const MANIFESTS_AT_ONCE: usize = 8;

/// The library's error, which may quote a value.
pub fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(RedactableText::default().any_data(secrets::masked(&error.to_string())))
}

pub fn read_whole(file: &FilePath) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = Stamp::of(file)?.open()?.read_to_end(&mut bytes);
    read.map_err(|cause| file_error(file.shown(), cause.to_string()))?;
    Ok(bytes)
}

pub struct TableFiles<'a> {
    folder: &'a FilePath,
    metadata: &'a TableMetadata,
    /// Whether the table was written in another folder.
    has_moved: bool,
}

/// `address` with no scheme, since writers spell one place as `file:/t`, `file:///t` and `/t`.
fn without_scheme(address: &str) -> &str {
    let rest = address.split_once(":/").map_or(address, |(_, rest)| rest);
    rest.trim_start_matches('/')
}

impl<'a> TableFiles<'a> {
    pub fn new(folder: &'a FilePath, metadata: &'a TableMetadata) -> Result<TableFiles<'a>> {
        if metadata.encryption_keys_iter().len() > 0 {
            return Err(encrypted());
        }
        let written_in = folder.beside(metadata.location());
        Ok(TableFiles {
            folder,
            metadata,
            has_moved: written_in.is_none_or(|there| there.identity() != folder.identity()),
        })
    }

    pub fn note_on_moving(&self) -> Option<String> {
        self.has_moved.then(|| {
            let (folder, location) = (
                self.folder.shown().display(),
                secrets::masked(self.metadata.location()),
            );
            format!(
                "{folder} was written at {location}. The files that were read are its own copies."
            )
        })
    }

    /// The file that the table knows by `address`.
    ///
    /// Iceberg's addresses are absolute. In a copy of a table they still lead to the original, whose
    /// files say nothing of the copy's.
    pub fn locate(&self, address: &str) -> Result<FilePath> {
        let top = without_scheme(self.metadata.location()).trim_end_matches('/');
        let inside = without_scheme(address).strip_prefix(top);
        match inside.and_then(|rest| rest.strip_prefix('/')) {
            Some(relative) => Ok(self.folder.join(relative)),
            None if self.has_moved => {
                let cause = "the table has moved, and this file of it was never in its folder";
                Err(file_error(secrets::masked(address).as_ref(), cause))
            }
            None => file_at(self.folder, address),
        }
    }

    /// The file of `entry`, which has to be Parquet.
    pub fn parquet(&self, entry: &Entry) -> Result<Part> {
        let part = Part::of_kind(&self.locate(&entry.address)?, FileKind::Parquet)?;
        if entry.format != "parquet" {
            return Err(part.error(format!("the file format {} is not supported", entry.format)));
        }
        check_size(&part, entry.size)?;
        Ok(part)
    }

    /// The live files of `snapshot`, with the oldest first.
    pub fn live_entries(&self, snapshot: &Snapshot) -> Result<Vec<Entry>> {
        let path = self.locate(snapshot.manifest_list())?;
        let list =
            ManifestList::parse_with_version(&read_whole(&path)?, self.metadata.format_version());
        let list = list.map_err(|error| in_file(path.shown(), unreadable(error)))?;
        let summary = &snapshot.summary().additional_properties;
        let has_files = summary
            .get("total-data-files")
            .is_some_and(|count| count != "0");
        if has_files && list.entries().is_empty() {
            return Err(file_error(
                path.shown(),
                "it lists no manifest, though the snapshot has files",
            ));
        }
        let mut entries = Vec::new();
        let read = |listed| self.read_manifest(listed);
        parallel::in_order(
            list.entries().iter().rev(),
            MANIFESTS_AT_ONCE,
            read,
            |read| {
                entries.extend(read?);
                Ok::<(), Error>(())
            },
        )?;
        entries.sort_by_key(|entry| entry.sequence);
        Ok(entries)
    }

    fn read_manifest(&self, listed: &ManifestFile) -> Result<Vec<Entry>> {
        let path = self.locate(&listed.manifest_path)?;
        let failed = |error: Error| in_file(path.shown(), error);
        if listed.key_metadata.is_some() {
            return Err(failed(encrypted()));
        }
        let spec = self.metadata.partition_spec_by_id(listed.partition_spec_id);
        let spec = spec.ok_or_else(|| failed(Error::new("the table lacks its partition spec")))?;
        let entries = entry::live_entries(&read_whole(&path)?, listed, spec).map_err(failed)?;
        // Avro that was cut at the end of a block looks whole.
        if let (Some(added), Some(existing)) =
            (listed.added_files_count, listed.existing_files_count)
            && u64::from(added) + u64::from(existing) != entries.len() as u64
        {
            return Err(failed(Error::new(
                "it does not list as many files as the snapshot says",
            )));
        }
        Ok(entries)
    }
}
