//! How much this process may ask of servers, and how long it waits for them.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::Duration;

/// The default timeout is long enough for a server to sort a large view before its first row.
pub const DEFAULT_TIMEOUT_SECONDS: u64 = 300;
/// The most jobs that run unless the user asks for more. More connections than this would be a
/// surprise to whoever runs the server.
const MAX_DEFAULT_JOBS: usize = 4;

/// The limits that hold for the whole process.
#[derive(Clone, Copy)]
pub struct Limits {
    /// How many tables, or ranges of one table, are read at once. It is also the most connections
    /// to each server.
    pub jobs: usize,
    /// How long a server may send nothing before it counts as stalled.
    pub timeout: Duration,
    /// The most bytes that are read from each server in a second.
    pub max_rate: Option<u64>,
}

static LIMITS: OnceLock<Limits> = OnceLock::new();

/// How many threads this process can run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            jobs: cores().min(MAX_DEFAULT_JOBS),
            timeout: Duration::from_secs(DEFAULT_TIMEOUT_SECONDS),
            max_rate: None,
        }
    }
}

impl Limits {
    /// The limits in force. If none were set, the defaults hold from now on.
    pub fn get() -> Limits {
        *LIMITS.get_or_init(Limits::default)
    }

    /// Puts these limits in force. Call it before any work, since only the first limits count.
    pub fn set(self) {
        _ = LIMITS.set(self);
    }
}
