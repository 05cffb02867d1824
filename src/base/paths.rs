//! Paths as they are written into files.

use std::path::{Component, Path, PathBuf};

/// The way from the folder `from` to `to`. Both are absolute.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    // A link or a `..` in `from` would make the number of steps up wrong.
    let from = from.canonicalize().unwrap_or_else(|_| from.to_owned());
    let to = to
        .parent()
        .and_then(|folder| Some(folder.canonicalize().ok()?.join(to.file_name()?)))
        .unwrap_or_else(|| to.to_owned());
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(one, other)| one == other)
        .count();
    let way: PathBuf = from
        .components()
        .skip(shared)
        .map(|_| Component::ParentDir)
        .chain(to.components().skip(shared))
        .collect();
    if way.as_os_str().is_empty() {
        PathBuf::from(".")
    } else {
        way
    }
}
