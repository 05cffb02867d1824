//! What has to be undone if the process is interrupted: queries on servers, and scratch folders.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

type Undo = Box<dyn Fn() + Send + Sync>;

/// The undo of each living [`Guard`], by its number.
static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

fn pending() -> MutexGuard<'static, BTreeMap<u64, Undo>> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps an undo registered. Dropping the guard removes the undo without running it.
pub struct Guard(u64);

/// Registers `undo`, to be run if the process is interrupted while the guard lives.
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

/// Runs every registered undo at the same time, and then `exit`.
///
/// The lock is held throughout. So other threads stop when they next make or drop a guard, and none
/// reports a cancelled query.
pub fn undo_all(exit: impl FnOnce()) {
    let pending = pending();
    std::thread::scope(|scope| {
        for undo in pending.values() {
            scope.spawn(undo);
        }
    });
    exit();
}
