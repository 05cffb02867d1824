//! Writes the evidence folder, which is private, appears whole or not at all, and is never written
//! over.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::result::{AuditResult, EVIDENCE_FORMAT, Sealed, WrittenFile};
use crate::base::scratch::Scratch;
use crate::base::{Error, Result, relative_path};
use crate::config::{Config, Exception};
use crate::testpack::Pack;

/// The file that lists every other with its SHA-256, as `sha256sum` does. Its own SHA-256 is the
/// digest of the folder.
pub const MANIFEST: &str = "SHA256SUMS";
/// Where `ssh-keygen -Y sign` puts its signature of the manifest, which therefore cannot list it.
const SIGNATURE: &str = "SHA256SUMS.sig";

/// The file that holds the [`AuditResult`].
pub const EVIDENCE: &str = "evidence.json";
/// The copy of the config's exceptions.
pub const EXCEPTIONS: &str = "accepted.jsonl";

/// An evidence folder that is still being written.
///
/// It has a hidden name beside its final place until [`Draft::seal`] moves it there.
pub struct Draft {
    folder: Scratch,
    /// The final place.
    out: PathBuf,
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The line of the manifest for one file.
pub fn manifest_line(name: &str, digest: &str) -> String {
    format!("{digest}  {name}\n")
}

/// The digest of each entry of `folder` but the manifest and its signature, by its name.
///
/// An entry that is not a plain file has an empty digest.
pub fn digests(folder: &Path) -> Result<BTreeMap<String, String>> {
    let mut digests = digest_entries(folder).map_err(|cause| Error::file(folder, cause))?;
    digests.remove(MANIFEST);
    digests.remove(SIGNATURE);
    Ok(digests)
}

fn digest_entries(folder: &Path) -> io::Result<BTreeMap<String, String>> {
    let mut digests = BTreeMap::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let digest = if entry.file_type()?.is_file() {
            digest_file(&entry.path())?
        } else {
            String::new()
        };
        digests.insert(entry.file_name().to_string_lossy().into_owned(), digest);
    }
    Ok(digests)
}

fn digest_file(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut hash = Sha256::new();
    let mut buffer = vec![0_u8; 1 << 16];
    loop {
        let length = file.read(&mut buffer)?;
        if length == 0 {
            return Ok(hex::encode(hash.finalize()));
        }
        hash.update(&buffer[..length]);
    }
}

fn is_empty_folder(path: &Path) -> bool {
    path.read_dir()
        .is_ok_and(|mut entries| entries.next().is_none())
}

/// Makes a hidden folder beside `out`, and any folders above it that are missing.
fn create_beside(out: &Path) -> io::Result<Scratch> {
    if let Some(parent) = std::path::absolute(out)?.parent() {
        fs::create_dir_all(parent)?;
    }
    Scratch::beside(out)
}

/// Creates a file that only its owner can read, has `fill` write it, and flushes it to the disk.
fn write_private(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    let mut out = BufWriter::new(file);
    fill(&mut out)?;
    out.into_inner()?.sync_all()
}

impl Draft {
    /// Starts the evidence that will be at `out`.
    ///
    /// # Errors
    /// If anything but an empty folder is there already.
    pub fn begin(out: &Path) -> Result<Draft> {
        if out.symlink_metadata().is_ok() && !is_empty_folder(out) {
            let cause = "this exists already, and evidence is never overwritten";
            return Err(Error::file(out, cause).help("choose another folder with --out"));
        }
        Ok(Draft {
            folder: create_beside(out).map_err(|cause| Error::file(out, cause))?,
            out: out.to_owned(),
        })
    }

    /// Where the folder is until it is sealed.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Adds the file `name`. An error names it by its final place, which is the one the user knows.
    fn write(&self, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        write_private(&self.path().join(name), fill)
            .map_err(|cause| Error::file(&self.out.join(name), cause))
    }

    fn write_text(&self, name: &str, text: &str) -> Result<()> {
        self.write(name, |out| out.write_all(text.as_bytes()))
    }

    /// Says where a file that a user wrote is.
    fn describe(&self, path: &Path, sha256: String) -> Result<WrittenFile> {
        let absolute = std::path::absolute(path).map_err(|cause| Error::file(path, cause))?;
        let relative = relative_path(self.path(), &absolute);
        Ok(WrittenFile {
            path: relative.display().to_string(),
            absolute_path: absolute.display().to_string(),
            sha256,
        })
    }

    /// Copies the config, its exceptions and the packs into the folder, and records them in `result`.
    ///
    /// A pack holds values, so under redaction only its digest is kept.
    pub fn keep_inputs(
        &self,
        config: &Config,
        packs: &[Pack],
        result: &mut AuditResult,
    ) -> Result<()> {
        result.config = match &config.file {
            Some(file) => {
                let text = config.text_without_secrets();
                self.write_text("config.toml", &text)?;
                Some(self.describe(Path::new(&file.name), sha256(text))?)
            }
            None => None,
        };
        if let Some(file) = &config.accepted {
            self.write(EXCEPTIONS, |out| {
                let change = if result.redacted {
                    Exception::redacted
                } else {
                    std::convert::identity
                };
                file.copy_to(out, change).map_err(io::Error::other)
            })?;
            result.accepted = Some(self.describe(&file.path, file.sha256.clone())?);
        }
        for (number, pack) in (1..).zip(packs) {
            if !result.redacted {
                self.write_text(&format!("pack-{number}.toml"), &pack.file.text)?;
            }
            result
                .packs
                .push(self.describe(Path::new(&pack.file.name), sha256(&pack.file.text))?);
        }
        Ok(())
    }

    /// Writes the result, the report and the manifest, and moves the folder to its final place.
    pub fn seal(self, result: &AuditResult, html: &str) -> Result<Sealed> {
        self.write(EVIDENCE, |out| {
            // Only the stored copy gets the evidence's format. What is printed stays a report of
            // format 1, whose readers have no use for how digests are taken.
            let mut evidence = serde_json::to_value(result)?;
            evidence["format"] = EVIDENCE_FORMAT.into();
            serde_json::to_writer_pretty(&mut *out, &evidence)?;
            writeln!(out)
        })?;
        self.write_text("report.html", html)?;
        self.write("cases.jsonl", |out| {
            for case in &result.cases {
                serde_json::to_writer(&mut *out, case)?;
                writeln!(out)?;
            }
            Ok(())
        })?;
        let manifest: String = digests(self.path())?
            .iter()
            .map(|(name, digest)| manifest_line(name, digest))
            .collect();
        self.write_text(MANIFEST, &manifest)?;
        // This fails if anything but an empty folder has taken the place meanwhile.
        fs::rename(self.path(), &self.out).map_err(|cause| Error::file(&self.out, cause))?;
        Ok(Sealed {
            folder: self.out.display().to_string(),
            sha256: sha256(manifest),
        })
    }
}
