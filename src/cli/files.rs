//! Writing files without overwriting anything.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::base::{Error, Result};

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
