//! What has to be undone if the process is interrupted: queries on servers, and scratch folders.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

type Undo = Box<dyn Fn() + Send + Sync>;

static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

fn pending() -> MutexGuard<'static, BTreeMap<u64, Undo>> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Its undo is pending until it is dropped.
pub struct Guard(u64);

pub fn on_interrupt(undo: impl Fn() + Send + Sync + 'static) -> Guard {
    let mut pending = pending();
    let number = pending.last_key_value().map_or(0, |(last, _)| last + 1);
    pending.insert(number, Box::new(undo));
    Guard(number)
}

impl Drop for Guard {
    fn drop(&mut self) {
        pending().remove(&self.0);
    }
}

/// Runs every undo, then `exit`. Other threads stop at their next guard, so none reports a cancelled query.
pub fn undo_all(exit: impl FnOnce()) {
    let pending = pending();
    std::thread::scope(|scope| pending.values().for_each(|undo| _ = scope.spawn(undo)));
    exit();
}
