//! A file as it was when it was opened: telling it from others, reading it, and noticing a change.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::bucket::REQUESTS_AT_ONCE;
use super::errors::file_error;
use super::object::Object;
use super::path::{FilePath, local_identity, object_identity};
use super::reader::{FileReader, RandomReader, SeekableReader};
use crate::base::{Result, parallel};
use crate::value::{Value, moment};

/// Enough for the header or footer of most files, and for all of a small one.
const END_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Stamp {
    path: PathBuf,
    state: State,
}

#[derive(Clone)]
enum State {
    File(Metadata),
    /// A database is read in a transaction, so only its replacement matters, and not writes to it.
    Database(Metadata),
    Object(Arc<Object>),
}

/// Where a format says what a file holds.
#[derive(Clone, Copy)]
pub enum End {
    Header,
    Footer,
}

fn metadata(path: &Path) -> Result<Metadata> {
    path.metadata()
        .map_err(|cause| file_error(path, cause.to_string()))
}

impl Stamp {
    /// Stamps a regular file, or an object.
    pub fn of(file: &FilePath) -> Result<Stamp> {
        let path = file.shown().to_owned();
        let state = match file.object()? {
            Some(object) => State::Object(object),
            None => State::File(metadata(&path)?),
        };
        if matches!(&state, State::File(metadata) if !metadata.is_file()) {
            let error = file_error(&path, "this is not a regular file");
            return Err(error.help("save the data to a file first"));
        }
        Ok(Stamp { path, state })
    }

    pub fn of_database(path: &Path) -> Result<Stamp> {
        Ok(Stamp {
            path: path.to_owned(),
            state: State::Database(metadata(path)?),
        })
    }

    /// Fetches one end of each object among `files`, many at once. Opening them one after another
    /// would wait for several round trips each.
    pub fn fetch_ends<'a>(files: impl IntoIterator<Item = (&'a Stamp, End)>) {
        let objects = files
            .into_iter()
            .filter_map(|(stamp, end)| match &stamp.state {
                State::Object(object) => Some((object, end)),
                State::File(_) | State::Database(_) => None,
            });
        let keep = |(object, end): (&Arc<Object>, End)| {
            let size = object.info.size;
            object.keep(match end {
                End::Header => 0..size.min(END_BYTES),
                End::Footer => size.saturating_sub(END_BYTES)..size,
            });
        };
        let Ok(()) = parallel::in_order::<_, _, std::convert::Infallible>(
            objects,
            REQUESTS_AT_ONCE,
            keep,
            Ok,
        );
    }

    pub fn size(&self) -> u64 {
        match &self.state {
            State::File(metadata) | State::Database(metadata) => metadata.len(),
            State::Object(object) => object.info.size,
        }
    }

    pub fn identity(&self) -> String {
        match &self.state {
            State::File(metadata) | State::Database(metadata) => local_identity(metadata),
            State::Object(object) => object_identity(object.store.identity(), &object.info.key),
        }
    }

    /// The time of the last write, to the second, as reports show it.
    pub fn modified(&self) -> String {
        let seconds = match &self.state {
            State::File(metadata) | State::Database(metadata) => metadata.mtime(),
            State::Object(object) => object.info.modified,
        };
        Value::Instant(i128::from(seconds) * moment::SECOND).to_string()
    }

    /// Text that changes with any write to the file.
    pub fn fingerprint(&self) -> String {
        match &self.state {
            State::File(metadata) | State::Database(metadata) => {
                format!("{} {:?}", self.identity(), size_and_times(metadata))
            }
            State::Object(object) => format!("{} {:?}", self.identity(), object.info),
        }
    }

    /// Opens it to be read from its start to its end.
    pub fn open(&self) -> Result<FileReader> {
        Ok(match &self.state {
            State::Object(object) => FileReader::of_object(object),
            State::File(_) | State::Database(_) => FileReader::File(self.file()?),
        })
    }

    /// Opens it to be read at `places` places in turn, as the columns of a Parquet file are.
    pub fn open_at_random(&self, places: usize) -> Result<RandomReader> {
        Ok(match &self.state {
            State::Object(object) => RandomReader::of_object(object, places),
            State::File(_) | State::Database(_) => RandomReader::File(self.file()?),
        })
    }

    fn file(&self) -> Result<File> {
        File::open(&self.path).map_err(|cause| file_error(&self.path, cause.to_string()))
    }

    pub fn open_seekable(&self) -> Result<SeekableReader> {
        Ok(self.open_at_random(1)?.into_seekable())
    }

    /// Fails if the file was removed, replaced or written to since it was stamped.
    pub fn check_unchanged(&self) -> Result<()> {
        let now = || self.path.metadata();
        let is_unchanged = match &self.state {
            State::File(then) => now().is_ok_and(|now| {
                now.ino() == then.ino() && size_and_times(&now) == size_and_times(then)
            }),
            State::Database(then) => now().is_ok_and(|now| now.ino() == then.ino()),
            // Each read of an object has checked that already.
            State::Object(_) => true,
        };
        if is_unchanged {
            return Ok(());
        }
        let error = file_error(&self.path, "the file changed while it was being read");
        Err(error.help("run again once nothing writes to it"))
    }
}

/// The parts of a file's metadata that a write changes.
fn size_and_times(metadata: &Metadata) -> (u64, i64, i64, i64, i64) {
    (
        metadata.len(),
        metadata.mtime(),
        metadata.mtime_nsec(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    )
}
