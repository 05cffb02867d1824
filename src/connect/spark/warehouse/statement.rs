//! Running one statement, and reading all of its result.
//!
//! The API answers HTTP 200 for a statement that failed, and calls one whose result it has cut a
//! success. So the state, and every count of rows, is checked here.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use super::http::{Api, Failure, lost};
use crate::base::interrupt::on_interrupt;
use crate::base::{Error, FirstFailure, Limits, RedactableText, Result};
use crate::connect::spark::session::Visit;
use crate::connect::spark::wire::{cause_of, visit_batches};

const FIRST_POLL: Duration = Duration::from_millis(10);
const MAX_POLL: Duration = Duration::from_secs(2);

/// How often a chunk's link is asked for. One lasts 15 minutes.
const MAX_LINKS: usize = 3;

#[derive(Deserialize)]
struct Reply {
    statement_id: String,
    status: Status,
    manifest: Option<Manifest>,
    #[serde(default)]
    result: Links,
}

#[derive(Deserialize)]
struct Status {
    state: String,
    #[serde(default)]
    error: Failure,
    #[serde(default)]
    sql_state: String,
}

#[derive(Deserialize)]
struct Manifest {
    format: String,
    total_row_count: u64,
    #[serde(default)]
    total_chunk_count: u64,
    #[serde(default)]
    chunks: Vec<Chunk>,
    #[serde(default)]
    truncated: bool,
    result_compression: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
struct Chunk {
    #[serde(default)]
    chunk_index: u64,
    #[serde(default)]
    row_offset: u64,
    #[serde(default)]
    row_count: u64,
}

#[derive(Default, Deserialize)]
struct Links {
    #[serde(default)]
    external_links: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    #[serde(flatten)]
    chunk: Chunk,
    external_link: String,
    #[serde(default)]
    http_headers: HashMap<String, String>,
}

fn incomplete(how: &str) -> Error {
    lost(format!("the warehouse's result is not whole: {how}")).help("run again")
}

/// Runs `sql`, and gives each batch of its result to `visit` until that returns false.
pub fn run(api: &Arc<Api>, sql: &str, visit: &mut Visit) -> Result<()> {
    let reply = execute(api, sql)?;
    if reply.status.state != "SUCCEEDED" {
        return Err(failure(api, &reply.status));
    }
    let manifest = reply
        .manifest
        .ok_or_else(|| incomplete("it has no manifest"))?;
    check_manifest(&manifest)?;
    let mut links = reply.result.external_links;
    let mut rows = 0;
    for index in 0..manifest.total_chunk_count {
        let (chunk, bytes) = fetch(api, &reply.statement_id, index, &mut links)?;
        let listed = usize::try_from(index)
            .ok()
            .and_then(|index| manifest.chunks.get(index));
        if chunk.row_offset != rows || listed.is_some_and(|listed| *listed != chunk) {
            return Err(incomplete("a chunk does not follow the one before it"));
        }
        let read = visit_batches(&bytes, visit, |_| incomplete("a chunk is damaged"))?;
        match read {
            None => return Ok(()),
            Some(count) if count == chunk.row_count => rows += count,
            Some(_) => {
                return Err(incomplete(
                    "a chunk does not have the rows that were announced",
                ));
            }
        }
    }
    if rows != manifest.total_row_count || !links.is_empty() {
        return Err(incomplete(
            "its chunks do not have the rows of its manifest",
        ));
    }
    Ok(())
}

/// Submits `sql`, and waits until it has ended in any way.
fn execute(api: &Arc<Api>, sql: &str) -> Result<Reply> {
    let address = &api.address;
    // With no wait, the id comes at once, and with it the means to cancel.
    let mut request = json!({
        "warehouse_id": address.warehouse_id,
        "statement": sql,
        "format": "ARROW_STREAM",
        "disposition": "EXTERNAL_LINKS",
        "wait_timeout": "0s",
    });
    for (name, value) in [("catalog", &address.catalog), ("schema", &address.schema)] {
        if let Some(value) = value {
            request[name] = json!(value);
        }
    }
    let mut reply: Reply = api.submit(&request)?;
    let (id, cancelling) = (reply.statement_id.clone(), api.clone());
    if !id
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return Err(lost("the warehouse gave a malformed id"));
    }
    let path = format!("/{id}");
    let cancel = move || cancelling.cancel(&id);
    let _running = on_interrupt(cancel.clone());
    let (started, mut pause) = (Instant::now(), FIRST_POLL);
    while matches!(reply.status.state.as_str(), "PENDING" | "RUNNING") {
        if reply.status.state == "PENDING" && started.elapsed() > Limits::get().timeout {
            cancel();
            return Err(lost("the warehouse has not begun the statement")
                .help("if it is only slow to start, raise --timeout"));
        }
        std::thread::sleep(pause);
        pause = (pause * 3 / 2).min(MAX_POLL);
        let polled = FirstFailure::check_own().and_then(|()| api.get(&path));
        reply = polled.inspect_err(|_| cancel())?;
    }
    Ok(reply)
}

fn failure(api: &Api, status: &Status) -> Error {
    let message = api.masked(&status.error.message);
    let cause = cause_of(&message);
    // Only a statement that failed by its own text or data has a SQLSTATE.
    let in_message = message.split_once("SQLSTATE: ").map(|(_, state)| state);
    let sql_state = in_message.unwrap_or(&status.sql_state);
    if status.state != "FAILED" {
        let state = api.masked(&status.state);
        lost(format!(
            "the statement did not succeed: its state is {state}"
        ))
        .help("run again")
    } else if sql_state.starts_with("42") {
        // This class is about the query's text. Any other may quote a value.
        Error::new(cause)
    } else if sql_state.is_empty()
        || sql_state.starts_with(['5', 'X'])
        || sql_state.starts_with("08")
    {
        lost(RedactableText::from("the statement failed: ").any_data(cause))
    } else {
        Error::new(RedactableText::default().any_data(cause))
    }
}

fn check_manifest(manifest: &Manifest) -> Result<()> {
    if manifest.truncated {
        return Err(
            lost("the warehouse cut the result short, as it does past 100 GiB")
                .help("compare this table in parts, each by a query, or read its Delta files"),
        );
    }
    let is_compressed = manifest
        .result_compression
        .as_ref()
        .is_some_and(|name| name != "NONE");
    if manifest.format != "ARROW_STREAM" || is_compressed {
        return Err(lost(
            "the warehouse's result is not in the format that was asked for",
        ));
    }
    Ok(())
}

/// Fetches the chunk `index` by one of `links`, or else by a new link.
fn fetch(api: &Api, id: &str, index: u64, links: &mut Vec<Link>) -> Result<(Chunk, Bytes)> {
    let place = |links: &[Link]| {
        links
            .iter()
            .position(|link| link.chunk.chunk_index == index)
    };
    for _ in 0..MAX_LINKS {
        if place(links).is_none() {
            *links = api
                .get::<Links>(&format!("/{id}/result/chunks/{index}"))?
                .external_links;
        }
        let place = place(links).ok_or_else(|| incomplete("a chunk has no link"))?;
        let link = links.remove(place);
        if let Some(bytes) = api.download(&link.external_link, &link.http_headers)? {
            return Ok((link.chunk, bytes));
        }
    }
    Err(incomplete(
        "a chunk cannot be fetched from the workspace's storage",
    ))
}
