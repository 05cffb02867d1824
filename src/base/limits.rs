//! How much this process may ask of servers, and how long it waits for them.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::Duration;

/// Long enough for a server to sort a large view before its first row.
pub const DEFAULT_TIMEOUT_SECONDS: u64 = 300;
/// More would be a surprise to whoever runs the server.
const MAX_DEFAULT_JOBS: usize = 4;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Tables, or ranges of one, that are read at once. It is also the most connections to each server.
    pub jobs: usize,
    /// How long a server may send nothing before it counts as stalled.
    pub timeout: Duration,
}

static LIMITS: OnceLock<Limits> = OnceLock::new();

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            jobs: cores().min(MAX_DEFAULT_JOBS),
            timeout: Duration::from_secs(DEFAULT_TIMEOUT_SECONDS),
        }
    }
}

impl Limits {
    pub fn get() -> Limits {
        *LIMITS.get_or_init(Limits::default)
    }

    /// Call it before any work, since only the first limits count.
    pub fn set(self) {
        _ = LIMITS.set(self);
    }
}
