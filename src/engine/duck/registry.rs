//! How a query finds something in this process: by a number in its SQL.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

pub struct Registry<T> {
    entries: Mutex<BTreeMap<u64, Weak<T>>>,
    count: AtomicU64,
}

impl<T> Registry<T> {
    pub const fn new() -> Registry<T> {
        Registry {
            entries: Mutex::new(BTreeMap::new()),
            count: AtomicU64::new(0),
        }
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<u64, Weak<T>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lists what `make` makes of a new number, for as long as someone else keeps that.
    pub fn add(&self, make: impl FnOnce(u64) -> T) -> Arc<T> {
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        let entry = Arc::new(make(number));
        self.entries().insert(number, Arc::downgrade(&entry));
        entry
    }

    pub fn get(&self, number: u64) -> Option<Arc<T>> {
        self.entries().get(&number)?.upgrade()
    }

    /// Call it when the entry is dropped.
    pub fn remove(&self, number: u64) {
        self.entries().remove(&number);
    }
}
