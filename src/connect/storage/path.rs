//! The place of a file or folder, on this machine or in a bucket.

use std::borrow::Cow;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::bucket::Bucket;
use super::errors::{file_error, in_file};
use super::object::Object;
use crate::base::Result;

#[derive(Clone)]
pub struct FilePath {
    /// For an object, its URL.
    path: PathBuf,
    bucket: Option<Arc<Bucket>>,
}

/// Returns text that is the same for one local file, by whatever path or link it is reached.
pub fn file_identity(path: &Path) -> Option<String> {
    path.metadata().ok().as_ref().map(local_identity)
}

pub(super) fn local_identity(metadata: &Metadata) -> String {
    format!("file {}:{}", metadata.dev(), metadata.ino())
}

impl FilePath {
    pub fn local(path: impl Into<PathBuf>) -> FilePath {
        FilePath {
            path: path.into(),
            bucket: None,
        }
    }

    pub(super) fn in_bucket(bucket: Bucket, key: &str) -> FilePath {
        FilePath::at_key(&Arc::new(bucket), key)
    }

    fn at_key(bucket: &Arc<Bucket>, key: &str) -> FilePath {
        let mut url = bucket.url.clone();
        for name in key.split('/').filter(|name| !matches!(*name, "" | ".")) {
            url = url + "/" + name;
        }
        FilePath {
            path: url.into(),
            bucket: Some(bucket.clone()),
        }
    }

    /// Its bucket and its key there, if it is in object storage.
    pub(super) fn remote(&self) -> Option<(&Arc<Bucket>, &str)> {
        let bucket = self.bucket.as_ref()?;
        let key = self.path.to_str()?.strip_prefix(&bucket.url)?;
        Some((bucket, key.trim_start_matches('/')))
    }

    /// For its name and for messages. Only [`FilePath::on_disk`] may be given to the file system.
    pub fn shown(&self) -> &Path {
        &self.path
    }

    pub fn on_disk(&self) -> Option<&Path> {
        self.bucket.is_none().then_some(&self.path)
    }

    /// Its last part, or empty text if it has none.
    pub fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    pub fn join(&self, relative: &str) -> FilePath {
        match self.remote() {
            Some((bucket, key)) => FilePath::at_key(bucket, &format!("{key}/{relative}")),
            None => FilePath::local(self.path.join(relative)),
        }
    }

    /// The folder that it is in, which is `.` for a bare name. There is none above the top.
    pub fn parent(&self) -> Option<FilePath> {
        if let Some((bucket, key)) = self.remote() {
            let above = key.rsplit_once('/').map_or("", |(above, _)| above);
            return (!key.is_empty()).then(|| FilePath::at_key(bucket, above));
        }
        match self.path.parent()? {
            folder if folder == Path::new("") => Some(FilePath::local(".")),
            folder => Some(FilePath::local(folder)),
        }
    }

    /// As [`FilePath::parent`], for a file, which is always in some folder.
    pub fn folder(&self) -> FilePath {
        self.parent().unwrap_or_else(|| self.clone())
    }

    /// The same place, without any `.`, and without any `..` that can safely be undone.
    pub fn tidied(&self) -> FilePath {
        if self.bucket.is_some() {
            return self.clone();
        }
        let mut plain = PathBuf::new();
        for part in self
            .path
            .components()
            .filter(|part| *part != Component::CurDir)
        {
            // After a link, `..` does not lead back to where the link is.
            if part == Component::ParentDir && plain.file_name().is_some() && !plain.is_symlink() {
                plain.pop();
            } else {
                plain.push(part);
            }
        }
        if plain.as_os_str().is_empty() {
            plain.push(".");
        }
        FilePath::local(plain)
    }

    /// The same place, from the top and through no link.
    pub fn real(&self) -> Result<FilePath> {
        match self.on_disk().map(Path::canonicalize) {
            Some(Ok(real)) => Ok(FilePath::local(real)),
            Some(Err(cause)) => Err(file_error(&self.path, cause.to_string())),
            None => Ok(self.clone()),
        }
    }

    pub fn is_dir(&self) -> bool {
        match self.remote() {
            Some((bucket, key)) => bucket.is_folder(key),
            None => self.path.is_dir(),
        }
    }

    /// Its size in bytes, if it is a regular file.
    pub fn size(&self) -> Option<u64> {
        match self.remote() {
            Some((bucket, key)) => Some(bucket.object(key)?.info.size),
            None => {
                let metadata = self.path.metadata().ok()?;
                metadata.is_file().then_some(metadata.len())
            }
        }
    }

    pub fn is_file(&self) -> bool {
        self.size().is_some()
    }

    /// Text that is the same for one file or folder, however it is reached. `None` if there is none.
    pub fn identity(&self) -> Option<String> {
        match self.remote() {
            Some((bucket, key)) => {
                let exists = self.is_file() || self.is_dir();
                exists.then(|| object_identity(bucket.store.identity(), key))
            }
            None => file_identity(&self.path),
        }
    }

    /// All of a folder's entries, in order.
    pub fn entries(&self) -> Result<Vec<FilePath>> {
        let mut entries: Vec<FilePath> = match self.remote() {
            Some((bucket, key)) => {
                let names = bucket.names_in(key).into_iter();
                names.map(|name| self.join(name)).collect()
            }
            None => {
                let read = self.path.read_dir().and_then(|entries| {
                    entries
                        .map(|entry| Ok(FilePath::local(entry?.path())))
                        .collect()
                });
                read.map_err(|cause| file_error(&self.path, cause.to_string()))?
            }
        };
        entries.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(entries)
    }

    /// The object here, or `None` for a local path. One that was not listed is asked for, since a
    /// table's log may name files that are newer than the listing, or outside it.
    pub(super) fn object(&self) -> Result<Option<Arc<Object>>> {
        let Some((bucket, key)) = self.remote() else {
            return Ok(None);
        };
        if let Some(object) = bucket.object(key) {
            return Ok(Some(object.clone()));
        }
        let info = bucket
            .store
            .head(key)
            .map_err(|error| in_file(&self.path, error))?;
        let info = info.ok_or_else(|| file_error(&self.path, "there is no such object"))?;
        Ok(Some(Object::new(&bucket.store, info)))
    }
}

pub(super) fn object_identity(store: &str, key: &str) -> String {
    format!("object {store}/{key}")
}

#[cfg(feature = "lake")]
impl FilePath {
    /// The URL of this folder, and a client that reads it, for a library that reads by itself.
    pub fn as_store(&self) -> Result<(url::Url, Arc<dyn object_store::ObjectStore>)> {
        let no_url = || file_error(&self.path, "this cannot be written as a URL");
        let Some((bucket, key)) = self.remote() else {
            let url = url::Url::from_directory_path(self.real()?.path).map_err(|()| no_url())?;
            return Ok((url, Arc::new(object_store::local::LocalFileSystem::new())));
        };
        let mut url = url::Url::parse(&bucket.url).map_err(|_| no_url())?;
        let names = key.split('/').filter(|name| !name.is_empty());
        url.path_segments_mut()
            .map_err(|()| no_url())?
            .clear()
            .extend(names)
            .push("");
        Ok((url, bucket.store.client()))
    }

    /// What `address` names, which is an absolute path or a URL with no escapes. `None` unless that is
    /// in the same bucket as this, or like this on the local disk.
    pub fn beside(&self, address: &str) -> Option<FilePath> {
        let Some((bucket, _)) = self.remote() else {
            let path = address
                .strip_prefix("file://")
                .or(address.strip_prefix("file:"));
            let path = path.unwrap_or(address);
            return path.starts_with('/').then(|| FilePath::local(path));
        };
        // `s3a://` and `s3://` are the same, and so are `abfs://` and `abfss://`.
        let (scheme, rest) = address.split_once("://")?;
        let (own_scheme, own_name) = bucket.url.split_once("://")?;
        let key = rest.strip_prefix(own_name)?.strip_prefix('/')?;
        (scheme.get(..2) == own_scheme.get(..2)).then(|| FilePath::at_key(bucket, key))
    }
}
