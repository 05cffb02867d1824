//! `--resume`: keeping each finished table's result until the whole call has a verdict.
//!
//! A result is found again only by a name that digests all that it depends on and that can be known
//! without reading a row. So one that no longer applies is simply not found.
//!
//! Results are kept in Borsh, since their Serde form is the report's and leaves things out.

use std::fs::{DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use borsh::{BorshDeserialize, BorshSerialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::base::{Error, RedactableText, Result, TOOL};
use crate::compare::{Finding, FindingSink, Sink};
use crate::config::Config;
use crate::plan::TablePlan;

const FOLDER_PREFIX: &str = ".proofload-resume-";

/// A command, with those of its arguments that bear on a table's result.
pub enum Call {
    Run {
        /// Whether every finding is written somewhere.
        has_sink: bool,
        rechecks: bool,
    },
    Audit {
        seed: u64,
        /// The text of each.
        packs: Vec<String>,
    },
}

/// The results that calls of one command on one config have kept.
pub struct Checkpoints {
    folder: PathBuf,
    /// The digest of what all tables' results depend on.
    of_call: String,
    /// The files of this call's own tables.
    used: Mutex<Vec<PathBuf>>,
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
    pub fn open(config: &Config, call: &Call) -> Result<Checkpoints> {
        let (command, arguments) = match call {
            Call::Run { has_sink, rechecks } => ("run", format!("{has_sink} {rechecks}")),
            Call::Audit { seed, packs } => ("audit", format!("{seed} {}", digest(packs))),
        };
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
        facts.push(format!(
            "{:?}",
            (arguments, engine, &config.key, config.redact)
        ));
        Ok(Checkpoints {
            folder,
            of_call: digest(&facts),
            used: Mutex::default(),
            _lock: lock,
        })
    }

    /// `facts` are all else that the result of `plans` depends on.
    pub fn of(&self, plans: &[&TablePlan], mut facts: Vec<String>) -> Result<Checkpoint> {
        facts.push(self.of_call.clone());
        for plan in plans {
            facts.push(plan.name.clone());
            for input in plan.all_inputs() {
                facts.push(input.table.fingerprint()?);
                // Documents were read when their table was planned, so a change in them does show.
                if let Some(nested) = &input.nested {
                    let mut digest = Sha256::new();
                    nested
                        .documents
                        .for_each_as_bytes(|bytes| digest.update(bytes))?;
                    facts.push(hex::encode(digest.finalize()));
                }
            }
        }
        let path = self.folder.join(digest(&facts));
        let files = ["result", "findings"].map(|ending| path.with_extension(ending));
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        used.extend(files.clone());
        let [result, findings] = files;
        Ok(Checkpoint { result, findings })
    }

    /// For a call that has come to its verdict on all tables.
    pub fn remove_all(self) -> Result<()> {
        std::fs::remove_dir_all(&self.folder).map_err(|cause| Error::file(&self.folder, cause))
    }

    /// For a call on some tables only. Another may still need what is kept of the others.
    pub fn remove_own(self) -> Result<()> {
        for path in self
            .used
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
        {
            if path.exists() {
                std::fs::remove_file(&path).map_err(|cause| Error::file(&path, cause))?;
            }
        }
        // This fails, as it should, unless the folder is empty now.
        _ = std::fs::remove_dir(&self.folder);
        Ok(())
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
}
