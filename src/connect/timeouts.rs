//! How long a server may keep Proofload waiting.

use std::cell::Cell;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::Runtime;

use crate::base::{Error, ErrorKind, FirstFailure, Limits, Result};

/// How long a server may take to accept a connection.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server may take to cancel a query. One that takes longer is left to notice the closed
/// connection.
pub const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

/// A server that counts or digests a table sends nothing until it has been through all of it. So it
/// gets this many times `--timeout`, which is two hours by default.
const PATIENCE: u32 = 24;

thread_local! {
    /// How many times `--timeout` this thread waits.
    static TIMEOUTS: Cell<u32> = const { Cell::new(1) };
}

/// Runs `work`, whose requests have the server go through a whole table in silence.
pub fn patiently<T>(work: impl FnOnce() -> T) -> T {
    let before = TIMEOUTS.replace(PATIENCE);
    let result = work();
    TIMEOUTS.set(before);
    result
}

/// Builds a runtime that runs a driver on the calling thread.
pub fn runtime() -> Result<Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(no_network)
}

/// A runtime that any thread may wait on, for clients of HTTP. Their connections are pooled, and live
/// only as long as the runtime that made them.
#[cfg(feature = "lake")]
pub fn shared_runtime() -> Result<&'static Runtime> {
    static SHARED: std::sync::LazyLock<Result<Runtime>> = std::sync::LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder
            .worker_threads(2)
            .enable_all()
            .build()
            .map_err(no_network)
    });
    SHARED.as_ref().map_err(Error::clone)
}

/// The error for a runtime that could not be built.
pub fn no_network(cause: std::io::Error) -> Error {
    Error::new(format!("cannot start networking: {cause}"))
}

/// Waits for a server's next answer, and fails if none comes within `--timeout`.
pub async fn with_stall_timeout<T>(answer: impl Future<Output = T>) -> Result<T> {
    let mut answer = std::pin::pin!(answer);
    // Most rows have arrived already, and a timer for each would cost more than reading it.
    if let Some(ready) = answer.as_mut().now_or_never() {
        return Ok(ready);
    }
    let timeout = Limits::get().timeout.saturating_mul(TIMEOUTS.get());
    tokio::time::timeout(timeout, answer).await.map_err(|_| {
        let seconds = timeout.as_secs();
        Error::new(format!(
            "the server stalled: it sent nothing for {seconds} seconds"
        ))
        .help("if it is only slow, raise --timeout")
        .of_kind(ErrorKind::Connection)
    })
}

/// Waits for `answer`, unless the reading of the other side fails meanwhile. The error is then that
/// failure, and the caller has to cancel its request.
pub async fn unless_other_fails<T>(answer: impl Future<Output = T>) -> Result<T> {
    const INTERVAL: Duration = Duration::from_millis(200);
    let mut answer = std::pin::pin!(answer);
    loop {
        if let Ok(answered) = tokio::time::timeout(INTERVAL, answer.as_mut()).await {
            return Ok(answered);
        }
        FirstFailure::check_own()?;
    }
}

/// Runs a request to cancel a query, on a thread that has no runtime.
///
/// A failure is ignored, since nothing more can be done about it.
pub fn try_briefly(cancel: impl Future) {
    if let Ok(runtime) = runtime() {
        _ = runtime.block_on(async { tokio::time::timeout(CANCEL_TIMEOUT, cancel).await });
    }
}
