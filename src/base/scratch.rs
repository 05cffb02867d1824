//! Private folders that do not outlive their process for long, however it ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use super::interrupt::{Guard, on_interrupt};

/// In the temporary folder.
pub const PREFIX: &str = "proofload-scratch-";
/// Beside an output that is not yet whole.
pub const HIDDEN_PREFIX: &str = ".proofload-scratch-";

/// A folder that is locked while it is in use. One that is not locked was left by a killed process.
pub struct Scratch {
    folder: tempfile::TempDir,
    _lock: File,
    _guard: Guard,
}

impl Scratch {
    /// It also removes what this user's killed runs left in `parent`.
    pub fn new(parent: &Path, prefix: &str) -> io::Result<Scratch> {
        let (folder, lock) = loop {
            let mut builder = tempfile::Builder::new();
            let folder = builder
                .prefix(prefix)
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir_in(parent)?;
            // Where nothing can be locked, no other run can take the folder for abandoned either.
            let lock = File::open(folder.path()).inspect(|lock| _ = lock.lock());
            // Another run may have removed it just before it was locked.
            if folder.path().exists() {
                break (folder, lock?);
            }
        };
        let (path, user) = (folder.path().to_owned(), lock.metadata()?.uid());
        for entry in parent
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path() != path)
        {
            let is_own = entry.file_name().to_string_lossy().starts_with(prefix)
                && entry
                    .metadata()
                    .is_ok_and(|about| about.is_dir() && about.uid() == user);
            if is_own
                && let Ok(other) = File::open(entry.path())
                && other.try_lock().is_ok()
            {
                _ = std::fs::remove_dir_all(entry.path());
            }
        }
        let guard = on_interrupt(move || {
            // Under another name, nothing more can be written into it meanwhile.
            let aside = path.with_added_extension("gone");
            _ = std::fs::remove_dir_all(if std::fs::rename(&path, &aside).is_ok() {
                &aside
            } else {
                &path
            });
        });
        Ok(Scratch {
            folder,
            _lock: lock,
            _guard: guard,
        })
    }

    /// A hidden folder from which a rename leads to `out`.
    pub fn beside(out: &Path) -> io::Result<Scratch> {
        Scratch::new(
            std::path::absolute(out)?.parent().unwrap_or(out),
            HIDDEN_PREFIX,
        )
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
