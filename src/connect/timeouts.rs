//! How long a server may keep Proofload waiting.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::Runtime;

use crate::base::{Error, Limits, Result};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For cancelling a query. A server that takes longer is left to notice the closed connection.
pub const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

pub fn runtime() -> Result<Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(no_network)
}

pub fn no_network(cause: std::io::Error) -> Error {
    Error::new(format!("cannot start networking: {cause}"))
}

/// Waits for a server's next answer. The error says that it stalled.
pub async fn with_stall_timeout<T>(answer: impl Future<Output = T>) -> Result<T> {
    let mut answer = std::pin::pin!(answer);
    // Most rows are there already, and a timer for each would cost more than reading it.
    if let Some(ready) = answer.as_mut().now_or_never() {
        return Ok(ready);
    }
    let timeout = Limits::get().timeout;
    let stalled = |_| {
        Error::new(format!(
            "the server stalled: it sent nothing for {} seconds",
            timeout.as_secs()
        ))
        .help("if it is only slow, raise --timeout")
    };
    tokio::time::timeout(timeout, answer).await.map_err(stalled)
}

/// Runs a request to cancel, on a thread that has no runtime. Nothing more can be done if it fails.
pub fn try_briefly(cancel: impl Future) {
    _ = runtime().map(|runtime| {
        runtime.block_on(async { tokio::time::timeout(CANCEL_TIMEOUT, cancel).await })
    });
}
