//! `--resume`: keeping each finished table's result until the whole call has a verdict.
//!
//! A result is found again only by a name that digests all that it depends on and that can be known
//! without reading a row. So one that no longer applies is simply not found.

use std::fs::{DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::base::{Error, RedactableText, Result, TOOL};
use crate::compare::{Finding, FindingSink, Sink};
use crate::config::Config;
use crate::plan::TablePlan;

const FOLDER_PREFIX: &str = ".proofload-resume-";

/// The results that calls of one command on one config have kept.
pub struct Checkpoints {
    folder: PathBuf,
    /// The digest of what all tables' results depend on.
    of_call: String,
    _lock: File,
}

/// Where the result of one table is kept, or that of several that are read together.
pub struct Checkpoint {
    result: PathBuf,
    findings: PathBuf,
}

/// Takes a table's findings on their way to a [`Checkpoint`]. A failure shows only at the end, since
/// it is no reason to stop the comparison.
pub struct Recorder<'a> {
    checkpoint: &'a Checkpoint,
    draft: io::Result<BufWriter<NamedTempFile>>,
    count: u64,
}

/// A result that an earlier call kept.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct Kept<T> {
    result: T,
    findings: u64,
}

fn digest(facts: &[String]) -> String {
    let mut digest = Sha256::new();
    for fact in facts {
        digest.update((fact.len() as u64).to_le_bytes());
        digest.update(fact);
    }
    hex::encode(digest.finalize())
}

impl Checkpoints {
    /// `options` spell all else that bears on the results of `command`.
    pub fn open(config: &Config, command: &str, options: Vec<String>) -> Result<Checkpoints> {
        // The folder does not depend on the config's text, so that an edit leaves none behind.
        let mut facts = vec![command.to_owned()];
        match &config.file {
            Some(file) => {
                let name = Path::new(&file.name).file_name().unwrap_or_default();
                facts.push(name.to_string_lossy().into_owned());
            }
            None => facts.extend(config.locations.iter().map(|own| own.value.clone())),
        }
        let name = format!("{FOLDER_PREFIX}{}", &digest(&facts)[..16]);
        let folder = config.folder.join(name);
        let lock = lock_private(&folder).map_err(|cause| Error::file(&folder, cause))?;

        facts.push(TOOL.to_owned());
        facts.extend(config.file.iter().map(|file| file.text.clone()));
        facts.extend(config.accepted.iter().map(|file| file.sha256.clone()));
        let engine = config.engine.as_ref().map(|url| &url.value);
        facts.push(format!("{:?}", (engine, &config.key, config.redact)));
        facts.extend(options);
        Ok(Checkpoints {
            folder,
            of_call: digest(&facts),
            _lock: lock,
        })
    }

    pub fn of(&self, plans: &[&TablePlan]) -> Checkpoint {
        let mut facts = vec![self.of_call.clone()];
        for plan in plans {
            facts.push(plan.name.clone());
            facts.extend(plan.tables_read().iter().map(|table| table.fingerprint()));
        }
        let path = self.folder.join(digest(&facts));
        Checkpoint {
            result: path.with_extension("result"),
            findings: path.with_extension("findings"),
        }
    }

    /// Removes all, for a call that has come to its verdict.
    pub fn remove(self) -> Result<()> {
        std::fs::remove_dir_all(&self.folder).map_err(|cause| Error::file(&self.folder, cause))
    }
}

/// Makes the folder if need be, and locks it. Whoever else could write there could forge a PASS.
fn lock_private(folder: &Path) -> io::Result<File> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let user = tempfile::tempfile_in(folder)?.metadata()?.uid();
    let found = folder.symlink_metadata()?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(
            "others have access to this folder, so what it keeps cannot be trusted: remove it",
        ));
    }
    let lock = File::open(folder)?;
    match lock.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => Err(io::Error::other(
            "another call with --resume is using this folder",
        )),
        _ => Ok(lock),
    }
}

impl Checkpoint {
    /// What cannot be read counts as not kept, and so the table is compared anew.
    pub fn kept<T: BorshDeserialize>(&self) -> Option<Kept<T>> {
        borsh::from_slice(&std::fs::read(&self.result).ok()?).ok()
    }

    /// Gives `sink` the findings that it would have got, and returns the result.
    pub fn replay<T>(&self, kept: Kept<T>, sink: Option<&mut FindingSink>) -> Result<T> {
        let Some(sink) = sink else {
            return Ok(kept.result);
        };
        let damaged = |cause: io::Error| {
            _ = std::fs::remove_file(&self.result);
            Error::file(&self.findings, cause).help("run again, to compare this table anew")
        };
        let mut file = BufReader::new(File::open(&self.findings).map_err(damaged)?);
        for _ in 0..kept.findings {
            let (table, finding) =
                <(String, Finding)>::deserialize_reader(&mut file).map_err(damaged)?;
            sink.finding(&table, &finding)?;
        }
        if !file.fill_buf().map_err(damaged)?.is_empty() {
            return Err(damaged(io::ErrorKind::InvalidData.into()));
        }
        Ok(kept.result)
    }

    pub fn recorder(&self) -> Recorder<'_> {
        Recorder {
            checkpoint: self,
            draft: self.draft().map(BufWriter::new),
            count: 0,
        }
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(self.result.parent().unwrap_or(&self.result))
    }
}

impl Recorder<'_> {
    /// Keeps the findings with `result`. If that fails, it returns a note for the report.
    pub fn keep(self, result: &impl BorshSerialize) -> Option<RedactableText> {
        let cause = self.try_keep(result).err()?;
        Some(format!("This result could not be kept for --resume: {cause}.").into())
    }

    fn try_keep(self, result: &impl BorshSerialize) -> io::Result<()> {
        let mut draft = BufWriter::new(self.checkpoint.draft()?);
        let findings = self.count;
        Kept { result, findings }.serialize(&mut draft)?;
        // The result comes last, so that it is never there without its findings.
        persist(self.draft?, &self.checkpoint.findings)?;
        persist(draft, &self.checkpoint.result)
    }
}

fn persist(draft: BufWriter<NamedTempFile>, path: &Path) -> io::Result<()> {
    let file = draft.into_inner()?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

impl Sink for Recorder<'_> {
    fn finding(&mut self, table: &str, finding: &Finding) -> Result<()> {
        self.count += 1;
        if let Ok(draft) = &mut self.draft
            && let Err(cause) = (table, finding).serialize(draft)
        {
            self.draft = Err(cause);
        }
        Ok(())
    }

    fn query(&mut self, _table: &str, _query: &str) -> Result<()> {
        self.draft = Err(io::Error::other("its findings are in the cluster"));
        Ok(())
    }
}
