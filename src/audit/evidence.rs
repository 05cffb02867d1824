//! The evidence folder: private, whole or absent, and never written over.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::AuditResult;
use super::result::{EVIDENCE_FORMAT, WrittenFile};
use crate::base::scratch::Scratch;
use crate::base::{Error, Result, TextFile};
use crate::config::Config;
use crate::testpack::Pack;

/// Lists every other file with its SHA-256, as `sha256sum` does. Its own is the folder's digest.
pub const MANIFEST: &str = "SHA256SUMS";
pub const EVIDENCE: &str = "evidence.json";

#[derive(Clone, Debug, Serialize)]
pub struct Sealed {
    pub folder: String,
    pub sha256: String,
}

/// The folder under a hidden name beside its place.
pub struct Draft {
    folder: Scratch,
    out: PathBuf,
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Each entry's digest by its name, but for the manifest. What is not a plain file has none.
pub fn digests(folder: &Path) -> Result<BTreeMap<String, String>> {
    let digest = |path: &Path| {
        let (mut file, mut hash, mut buffer) =
            (std::fs::File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
        while let length @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..length]);
        }
        Ok(hex::encode(hash.finalize()))
    };
    let entry = |entry: std::io::Result<std::fs::DirEntry>| -> std::io::Result<_> {
        let entry = entry?;
        Ok((
            entry.file_name().to_string_lossy().into_owned(),
            if entry.file_type()?.is_file() {
                digest(&entry.path())
            } else {
                std::io::Result::Ok(String::new())
            }?,
        ))
    };
    let mut all: BTreeMap<_, _> = folder
        .read_dir()
        .and_then(|entries| entries.map(entry).collect())
        .map_err(|cause| Error::file(folder, cause))?;
    all.remove(MANIFEST);
    Ok(all)
}

impl Draft {
    pub fn begin(out: &Path) -> Result<Draft> {
        if out.symlink_metadata().is_ok()
            && !out
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_none())
        {
            return Err(Error::file(
                out,
                "this exists already, and evidence is never overwritten",
            )
            .help("choose another folder with --out"));
        }
        let begin = || -> std::io::Result<Draft> {
            let parent = std::path::absolute(out)?
                .parent()
                .map(Path::to_owned)
                .unwrap_or_default();
            std::fs::create_dir_all(&parent)?;
            Ok(Draft {
                folder: Scratch::beside(out)?,
                out: out.to_owned(),
            })
        };
        begin().map_err(|cause| Error::file(out, cause))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    fn write(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
    ) -> Result<()> {
        let write = || {
            let mut out = BufWriter::new(
                std::fs::File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(self.path().join(name))?,
            );
            fill(&mut out)?;
            out.into_inner()?.sync_all()
        };
        write().map_err(|cause| Error::file(&self.out.join(name), cause))
    }

    /// Records a file that a user wrote, and keeps `text` as its copy unless `name` is `None`.
    fn keep(&self, file: &TextFile, text: &str, name: Option<&str>) -> Result<WrittenFile> {
        name.map_or(Ok(()), |name| {
            self.write(name, |out| out.write_all(text.as_bytes()))
        })?;
        let absolute = std::path::absolute(&file.name)
            .map_err(|cause| Error::file(file.name.as_ref(), cause))?;
        let relative = crate::base::relative_path(self.path(), &absolute);
        Ok(WrittenFile {
            path: relative.display().to_string(),
            absolute_path: absolute.display().to_string(),
            sha256: sha256(text),
        })
    }

    /// Copies the config and packs in. A pack holds values, so under redaction only its digest is kept.
    pub fn keep_inputs(
        &self,
        config: &Config,
        packs: &[Pack],
        result: &mut AuditResult,
    ) -> Result<()> {
        result.config = config
            .file
            .as_ref()
            .map(|file| self.keep(file, &config.text_without_secrets(), Some("config.toml")))
            .transpose()?;
        for (number, pack) in (1..).zip(packs) {
            result.packs.push(self.keep(
                &pack.file,
                &pack.file.text,
                Some(format!("pack-{number}.toml").as_str()).filter(|_| !result.redacted),
            )?);
        }
        Ok(())
    }

    pub fn seal(self, result: &AuditResult, html: &str) -> Result<Sealed> {
        self.write(EVIDENCE, |out| {
            // What is printed stays a report of format 1, whose readers have no use for how digests are taken.
            let mut evidence = serde_json::to_value(result)?;
            evidence["format"] = EVIDENCE_FORMAT.into();
            serde_json::to_writer_pretty(&mut *out, &evidence)?;
            writeln!(out)
        })?;
        self.write("report.html", |out| out.write_all(html.as_bytes()))?;
        self.write("cases.jsonl", |out| {
            result.cases.iter().try_for_each(|case| {
                serde_json::to_writer(&mut *out, case)
                    .map_err(Into::into)
                    .and_then(|()| writeln!(out))
            })
        })?;
        let manifest: String = digests(self.path())?
            .iter()
            .map(|(name, digest)| format!("{digest}  {name}\n"))
            .collect();
        self.write(MANIFEST, |out| out.write_all(manifest.as_bytes()))?;
        // This fails if anything but an empty folder has taken the place meanwhile.
        std::fs::rename(self.path(), &self.out).map_err(|cause| Error::file(&self.out, cause))?;
        Ok(Sealed {
            folder: self.out.display().to_string(),
            sha256: sha256(manifest),
        })
    }
}
