//! Lets readings that run together stop once one of them has failed.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use super::{Error, Result};

thread_local! {
    /// What the work on this thread is watched by.
    static WATCHED: RefCell<Option<FirstFailure>> = const { RefCell::new(None) };
}

/// The first failure among readings that run together.
#[derive(Clone, Default)]
pub struct FirstFailure(Arc<OnceLock<Error>>);

impl FirstFailure {
    pub fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }

    /// Gives the first failure, which is `error` unless that only came of an earlier one.
    pub fn note(&self, error: Error) -> Error {
        self.0.get_or_init(|| error).clone()
    }

    /// Runs one of the readings. While it waits for a server, it gives up if another has failed.
    pub fn watch<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = WATCHED.replace(Some(self.clone()));
        let result = work();
        WATCHED.set(outer);
        result.map_err(|error| self.note(error))
    }

    /// As [`FirstFailure::check`], for whatever watches the work on this thread.
    pub fn check_own() -> Result<()> {
        WATCHED.with_borrow(|watched| watched.as_ref().map_or(Ok(()), FirstFailure::check))
    }
}
