//! Making sure that a read sees every write that the primary had taken when Proofload connected.
//!
//! A majority read shows the data as of the last write that most members have. With a primary, a
//! secondary that is down and an arbiter, that point stands still while the primary goes on taking
//! writes.

use std::time::{Duration, Instant};

use mongodb::Client;
use mongodb::bson::{Document, Timestamp, doc};
use mongodb::options::{ReadConcern, ReadConcernLevel};

use super::server::answer;
use crate::base::{Error, Result};
use crate::connect::timeouts::CONNECT_TIMEOUT;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Returns the time of the latest write, which reads have to wait for. `hello` is the primary's
/// answer to `isMaster`.
///
/// Returns `None` for a server that stands alone.
pub async fn latest_write(
    client: &Client,
    hello: &Document,
    concern: Option<&ReadConcern>,
) -> Result<Option<Timestamp>> {
    let written = write_time(hello, "opTime");
    match concern.map(|concern| &concern.level) {
        Some(ReadConcernLevel::Majority) => {
            if let Some(written) = written {
                await_majority(client, written).await?;
            }
        }
        None | Some(ReadConcernLevel::Local) => {}
        // The other levels do not accept a time to wait for.
        Some(_) => return Ok(None),
    }
    // A router gives only the time of the whole cluster.
    Ok(written.or(hello.get_timestamp("operationTime").ok()))
}

/// The time of the write that `hello` lists as `name` under `lastWrite`.
fn write_time(hello: &Document, name: &str) -> Option<Timestamp> {
    let last_write = hello.get_document("lastWrite").ok()?;
    last_write.get_document(name).ok()?.get_timestamp("ts").ok()
}

/// Waits until a majority has the writes up to `written`, and says what is wrong if that takes
/// long.
///
/// A read would wait for this too, but in silence and until `--timeout`.
async fn await_majority(client: &Client, written: Timestamp) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < CONNECT_TIMEOUT {
        let hello = answer(client.database("admin").run_command(doc! { "isMaster": 1 })).await?;
        if write_time(&hello, "majorityOpTime").is_some_and(|acknowledged| acknowledged >= written)
        {
            return Ok(());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Err(Error::new(
        "a majority of the replica set lacks the primary's latest writes, \
         so a read would miss them",
    )
    .help(
        "bring the secondaries back, \
         or add readConcernLevel=local to the URL to read what the primary has",
    ))
}
