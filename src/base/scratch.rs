//! Private folders that do not outlive their process for long, however it ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use super::interrupt::{Guard, on_interrupt};

/// Starts the name of a scratch folder in the temporary folder.
pub const PREFIX: &str = "proofload-scratch-";
/// Starts the name of a scratch folder beside an output that is not yet complete.
pub const HIDDEN_PREFIX: &str = ".proofload-scratch-";

/// A private folder that is removed when it is dropped, or when the process is interrupted.
///
/// The folder is locked while it is in use, so one that is not locked was left by a killed process.
pub struct Scratch {
    folder: tempfile::TempDir,
    _lock: File,
    _guard: Guard,
}

impl Scratch {
    /// Makes a folder in `parent`, and removes those that this user's killed runs left there.
    pub fn new(parent: &Path, prefix: &str) -> io::Result<Scratch> {
        let (folder, lock) = create_locked(parent, prefix)?;
        let path = folder.path().to_owned();
        let user = lock.metadata()?.uid();
        remove_abandoned(parent, prefix, user, &path);
        let guard = on_interrupt(move || remove_while_in_use(&path));
        Ok(Scratch {
            folder,
            _lock: lock,
            _guard: guard,
        })
    }

    /// Makes a hidden folder beside `out`, so that what is written in it can be renamed to `out`.
    pub fn beside(out: &Path) -> io::Result<Scratch> {
        let absolute = std::path::absolute(out)?;
        Scratch::new(absolute.parent().unwrap_or(out), HIDDEN_PREFIX)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Makes a folder that only this user can open, and gives it with the file that holds its lock.
fn create_locked(parent: &Path, prefix: &str) -> io::Result<(tempfile::TempDir, File)> {
    loop {
        let folder = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)?;
        let lock = File::open(folder.path());
        if let Ok(file) = &lock {
            // A failure is harmless: where nothing can be locked, no other run can take the folder
            // for abandoned either.
            _ = file.lock();
        }
        // Another run may have removed the folder just before it was locked.
        if folder.path().exists() {
            return Ok((folder, lock?));
        }
    }
}

/// Removes the scratch folders of `user` in `parent` that no process has locked, except `keep`.
fn remove_abandoned(parent: &Path, prefix: &str, user: u32, keep: &Path) {
    let Ok(entries) = parent.read_dir() else {
        return;
    };
    for entry in entries.flatten() {
        let path = entry.path();
        if path.as_path() == keep {
            continue;
        }
        let is_users_scratch = entry.file_name().to_string_lossy().starts_with(prefix)
            && entry
                .metadata()
                .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user);
        if is_users_scratch
            && let Ok(folder) = File::open(&path)
            && folder.try_lock().is_ok()
        {
            _ = std::fs::remove_dir_all(&path);
        }
    }
}

/// Removes a folder that other threads may still be writing to.
fn remove_while_in_use(path: &Path) {
    // Once the folder has another name, nothing more can be written into it.
    let renamed = path.with_added_extension("gone");
    if std::fs::rename(path, &renamed).is_ok() {
        _ = std::fs::remove_dir_all(&renamed);
    } else {
        _ = std::fs::remove_dir_all(path);
    }
}
