//! The objects of a location in object storage, seen as files in folders.
//!
//! They are listed once, at the start. So a question such as whether something is a folder cannot
//! fail later on, and be taken for a no.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use super::object::{Listing, Object, ObjectInfo, Store};
use crate::base::{Error, Result, parallel};

/// How many requests for small things are under way at once.
pub const REQUESTS_AT_ONCE: usize = 16;

pub struct Bucket {
    /// Such as `s3://bucket`.
    pub url: String,
    pub store: Arc<dyn Store>,
    objects: BTreeMap<String, Arc<Object>>,
}

impl Bucket {
    /// Lists the object or folder `key`, and the folders named `marks` in each folder above it.
    pub fn list(store: Arc<dyn Store>, url: &str, key: &str, marks: &[&str]) -> Result<Bucket> {
        let mut found = list_location(store.as_ref(), key)?;
        let mut marked = Vec::new();
        let mut folder = key.trim_matches('/');
        while !folder.is_empty() {
            folder = folder.rsplit_once('/').map_or("", |(above, _)| above);
            marked.extend(marks.iter().map(|mark| inside(folder) + mark));
        }
        let list = |folder: String| store.list(&folder);
        parallel::in_order(marked, REQUESTS_AT_ONCE, list, |listing| {
            // Credentials often reach only one folder of a bucket.
            if let Listing::Found(objects) = listing? {
                found.extend(objects);
            }
            Ok::<(), Error>(())
        })?;
        Bucket::of(store, url, found)
    }

    fn of(store: Arc<dyn Store>, url: &str, found: Vec<ObjectInfo>) -> Result<Bucket> {
        let by_key = |info: ObjectInfo| (info.key.clone(), Object::new(&store, info));
        let mut bucket = Bucket {
            url: url.to_owned(),
            objects: found.into_iter().map(by_key).collect(),
            store: store.clone(),
        };
        // Many tools stand for a folder by an empty object of its name.
        let keys = bucket.objects.keys();
        let folders: Vec<String> = keys.filter(|key| bucket.is_folder(key)).cloned().collect();
        for key in folders {
            if bucket
                .objects
                .remove(&key)
                .is_some_and(|object| object.info.size > 0)
            {
                let error =
                    super::errors::file_error(key.as_ref(), "this is both an object and a folder");
                return Err(error.help("rename one of them"));
            }
        }
        Ok(bucket)
    }

    pub fn object(&self, key: &str) -> Option<&Arc<Object>> {
        self.objects.get(key)
    }

    pub fn is_folder(&self, key: &str) -> bool {
        let prefix = inside(key);
        self.first_from(&prefix)
            .is_some_and(|first| first.starts_with(&prefix))
    }

    /// The names of the objects and folders that are directly in the folder `key`.
    pub fn names_in(&self, key: &str) -> Vec<&str> {
        let prefix = inside(key);
        let mut names = Vec::new();
        let mut from = prefix.clone();
        while let Some(below) = self
            .first_from(&from)
            .and_then(|key| key.strip_prefix(&prefix))
        {
            // `0` is the character after `/`, so the search goes on after all that a folder holds.
            let (name, past) = match below.split_once('/') {
                Some((folder, _)) => (folder, '0'),
                None => (below, '\0'),
            };
            names.push(name);
            from = format!("{prefix}{name}{past}");
        }
        names
    }

    fn first_from(&self, key: &str) -> Option<&str> {
        let mut later = self
            .objects
            .range::<str, _>((Bound::Included(key), Bound::Unbounded));
        later.next().map(|(key, _)| key.as_str())
    }
}

/// What the keys in the folder `key` start with.
fn inside(key: &str) -> String {
    if key.is_empty() {
        String::new()
    } else {
        format!("{key}/")
    }
}

/// The objects in the folder `key`, or else the one object of that name.
fn list_location(store: &dyn Store, key: &str) -> Result<Vec<ObjectInfo>> {
    let key = key.trim_matches('/');
    let listing = store.list(key)?;
    let head = || {
        if key.is_empty() {
            Ok(None)
        } else {
            store.head(key)
        }
    };
    match listing {
        Listing::Found(objects) if objects.iter().any(|object| object.key != key) => Ok(objects),
        Listing::Found(_) => match head()? {
            Some(object) => Ok(vec![object]),
            None => Err(Error::new("there is no such object or folder")),
        },
        // One may be allowed to read an object, and not to list any.
        Listing::Denied(denial) => match head() {
            Ok(Some(object)) if object.size > 0 => Ok(vec![object]),
            _ => Err(denial),
        },
    }
}
