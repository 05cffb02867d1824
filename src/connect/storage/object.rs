//! One version of an object in a store. Every read of it gets that version, or fails.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::base::{Error, Result};

/// How many more bytes all objects together may keep of their ends.
static SPARE_BYTES: AtomicU64 = AtomicU64::new(64 << 20);

/// What a store says of an object.
#[derive(Clone, Debug)]
pub struct ObjectInfo {
    pub key: String,
    pub size: u64,
    /// In seconds from 1970.
    pub modified: i64,
    /// It changes whenever the object does.
    #[cfg_attr(
        not(feature = "lake"),
        expect(dead_code, reason = "only a provider checks it")
    )]
    pub etag: Option<String>,
}

#[cfg_attr(
    not(feature = "lake"),
    expect(dead_code, reason = "only a provider lists")
)]
pub enum Listing {
    Found(Vec<ObjectInfo>),
    Denied(Error),
}

/// One bucket or container. Its methods have retried whatever is worth retrying.
pub trait Store: Send + Sync {
    /// The same for one bucket, however its URL was spelled.
    fn identity(&self) -> &str;

    /// Every object below the folder `key`, from all pages of the listing.
    fn list(&self, key: &str) -> Result<Listing>;

    /// `None` if there is no such object.
    fn head(&self, key: &str) -> Result<Option<ObjectInfo>>;

    /// All the bytes of `range`, which is not empty. It fails if the object is not as `info` says.
    fn read(&self, info: &ObjectInfo, range: Range<u64>) -> Result<Bytes>;

    /// For libraries that read the store by themselves.
    #[cfg(feature = "lake")]
    fn client(&self) -> Arc<dyn object_store::ObjectStore>;
}

pub struct Object {
    pub info: ObjectInfo,
    pub store: Arc<dyn Store>,
    /// Some bytes, after their position. A file's header or footer is read several times over.
    kept: OnceLock<(u64, Bytes)>,
}

impl Object {
    pub fn new(store: &Arc<dyn Store>, info: ObjectInfo) -> Arc<Object> {
        Arc::new(Object {
            info,
            store: store.clone(),
            kept: OnceLock::new(),
        })
    }

    /// Fetches `range` now for later reads, if there is room to keep it. A failure shows in those.
    pub fn keep(&self, range: Range<u64>) {
        let length = range.end - range.start;
        let take_room = |spare: u64| spare.checked_sub(length);
        if self.kept.get().is_some() || length == 0 {
            return;
        }
        if SPARE_BYTES
            .try_update(Ordering::Relaxed, Ordering::Relaxed, take_room)
            .is_err()
        {
            return;
        }
        let start = range.start;
        let fetched = self.store.read(&self.info, range);
        if !fetched.is_ok_and(|bytes| self.kept.set((start, bytes)).is_ok()) {
            SPARE_BYTES.fetch_add(length, Ordering::Relaxed);
        }
    }

    /// The bytes from `start` on, as far as they are kept. `None` if that first byte is not.
    pub fn kept_from(&self, start: u64) -> Option<Bytes> {
        let (position, bytes) = self.kept.get()?;
        let offset = usize::try_from(start.checked_sub(*position)?).ok()?;
        (offset < bytes.len()).then(|| bytes.slice(offset..))
    }

    /// Fetches up to `length` bytes from `start` on. There are none at the object's end.
    pub fn read(&self, start: u64, length: u64) -> Result<Bytes> {
        let end = start.saturating_add(length).min(self.info.size);
        if start >= end {
            return Ok(Bytes::new());
        }
        self.store.read(&self.info, start..end)
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some((_, bytes)) = self.kept.get() {
            SPARE_BYTES.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        }
    }
}
