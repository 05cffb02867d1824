//! Writing files: whole or not at all, and without overwriting anything by mistake.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::base::scratch::Scratch;
use crate::base::{Error, Result};

/// An output that holds values, so that only its owner may read it. What was in its place stays until
/// it is complete.
pub struct WholeFile<'a> {
    path: &'a Path,
    /// `None` for a device or a pipe, such as `/dev/stdout`, which is written as it is.
    folder: Option<Scratch>,
}

impl WholeFile<'_> {
    /// Fails if no file can be made at `path`.
    pub fn begin(path: &Path) -> Result<WholeFile<'_>> {
        if path.is_dir() {
            return Err(Error::file(path, "this is a folder"));
        }
        let mut folder = None;
        if path.is_file() || !path.exists() {
            folder = Some(Scratch::beside(path).map_err(|cause| Error::file(path, cause.kind()))?);
        }
        Ok(WholeFile { path, folder })
    }

    pub fn write(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let write = || {
            let Some(folder) = &self.folder else {
                return fill(&mut File::options().write(true).open(self.path)?);
            };
            let draft = tempfile::NamedTempFile::new_in(folder.path())?;
            let mut out = BufWriter::new(draft.as_file());
            fill(&mut out)?;
            out.into_inner()?.sync_all()?;
            draft.persist(self.path)?;
            Ok(())
        };
        write().map_err(|cause| Error::file(self.path, cause))
    }
}

/// Fails if `path` exists. Call it before long work whose result goes there.
pub fn check_new(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        let error = Error::file(path, "this exists already, and is never overwritten");
        return Err(error.help("remove it, or choose another place with --out"));
    }
    Ok(())
}

pub fn write_new(path: &Path, text: &str) -> Result<()> {
    let write = || {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        File::create_new(path)?.write_all(text.as_bytes())
    };
    write().map_err(|cause| Error::file(path, cause))
}
