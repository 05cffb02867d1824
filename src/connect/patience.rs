//! How long a server may keep Proofload waiting.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;

use crate::base::{Error, Result};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for a server to sort a large view before its first row.
pub const DEFAULT_SILENCE_SECONDS: u64 = 300;

static SILENCE_SECONDS: AtomicU64 = AtomicU64::new(DEFAULT_SILENCE_SECONDS);

/// Sets how long any server may send nothing before it counts as stalled.
pub fn allow_silence(seconds: u64) {
    SILENCE_SECONDS.store(seconds, Ordering::Relaxed);
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|cause| Error::new(format!("cannot start networking: {cause}")))
}

/// Waits for a server's next answer. The error says that it stalled.
pub async fn patiently<T>(answer: impl Future<Output = T>) -> Result<T> {
    let mut answer = std::pin::pin!(answer);
    // Most rows are there already, and a timer for each would cost more than reading it.
    if let Some(ready) = answer.as_mut().now_or_never() {
        return Ok(ready);
    }
    let seconds = SILENCE_SECONDS.load(Ordering::Relaxed);
    let stalled = |_| {
        Error::new(format!("the server stalled: it sent nothing for {seconds} seconds"))
            .help("if it is only slow, raise --timeout")
    };
    tokio::time::timeout(Duration::from_secs(seconds), answer).await.map_err(stalled)
}
