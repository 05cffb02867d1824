//! Paths as they are written into files.

use std::path::{Component, Path, PathBuf};

/// The relative path from the folder `from` to `to`. Both have to be absolute.
///
/// From `/work/packs` to `/work/data/old.csv`, it is `../data/old.csv`.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    // A link or a `..` in `from` would make the number of steps up wrong.
    let from = from.canonicalize().unwrap_or_else(|_| from.to_owned());
    let to = with_canonical_folder(to).unwrap_or_else(|| to.to_owned());
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(one, other)| one == other)
        .count();
    let steps_up = from.components().skip(shared).map(|_| Component::ParentDir);
    let steps_down = to.components().skip(shared);
    let relative: PathBuf = steps_up.chain(steps_down).collect();
    if relative.as_os_str().is_empty() {
        PathBuf::from(".")
    } else {
        relative
    }
}

/// Resolves the folder of `path` but not its last part, which need not exist.
fn with_canonical_folder(path: &Path) -> Option<PathBuf> {
    let folder = path.parent()?.canonicalize().ok()?;
    Some(folder.join(path.file_name()?))
}
