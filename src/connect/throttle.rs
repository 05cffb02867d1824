//! `--max-rate`: capping what is read from one server.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::base::Limits;

/// A shorter pause would cost more than it saves. The same time may be made up after an idle one.
const SLACK: Duration = Duration::from_millis(20);

/// All connections to a server share one. A reader that pauses stops the server too, once the
/// network's buffers are full.
pub struct Throttle {
    bytes_per_second: Option<u64>,
    /// When all that was read so far will have been paid for.
    paid_until: Mutex<Instant>,
}

impl Default for Throttle {
    fn default() -> Throttle {
        Throttle {
            bytes_per_second: Limits::get().max_rate,
            paid_until: Mutex::new(Instant::now()),
        }
    }
}

impl Throttle {
    pub fn is_on(&self) -> bool {
        self.bytes_per_second.is_some()
    }

    /// Pauses for as long as reading `bytes` should have taken.
    #[inline]
    pub fn pay(&self, bytes: usize) {
        let Some(rate) = self.bytes_per_second else {
            return;
        };
        let now = Instant::now();
        let mut paid_until = self
            .paid_until
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        *paid_until = (*paid_until).max(now.checked_sub(SLACK).unwrap_or(now));
        *paid_until += Duration::from_secs_f64(bytes as f64 / rate as f64);
        let ahead = paid_until.saturating_duration_since(now);
        drop(paid_until);
        if ahead > SLACK {
            std::thread::sleep(ahead);
        }
    }
}
