//! Requests to the API and for the chunks of a result, tried again while they are throttled.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::RETRY_AFTER;
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::address::{Address, is_loopback};
use crate::base::{Error, ErrorKind, FirstFailure, Limits, RedactableText, Result, secrets};
use crate::connect::throttle::Throttle;
use crate::connect::timeouts::{
    CANCEL_TIMEOUT, CONNECT_TIMEOUT, shared_runtime, unless_other_fails,
};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(10);

/// How often a request is tried that fails for another reason than throttling.
const MAX_TRIES: u32 = 4;

pub struct Api {
    pub address: Address,
    token: String,
    client: Client,
    throttle: Throttle,
}

/// The body of an answer that refuses a request, and the part of any that says why a statement failed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub message: String,
}

struct Answer {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Bytes,
}

/// An error after which nothing more is known of the statement.
pub fn lost(cause: impl Into<RedactableText>) -> Error {
    Error::new(cause).of_kind(ErrorKind::Connection)
}

async fn send(request: RequestBuilder) -> reqwest::Result<Answer> {
    let response = request.send().await?;
    let retry_after = response.headers().get(RETRY_AFTER);
    let seconds = retry_after.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    Ok(Answer {
        status: response.status(),
        retry_after: seconds.map(Duration::from_secs),
        body: response.bytes().await?,
    })
}

/// The error's last cause. Those before it quote the URL, which for a chunk is a secret.
fn connection_failed(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let mut deepest: &dyn std::error::Error = &error;
    while let Some(source) = deepest.source() {
        deepest = source;
    }
    lost(format!("the connection failed: {deepest}"))
        .help("check the host, and raise --timeout if it is only slow")
}

impl Api {
    pub fn new(address: Address) -> Result<Api> {
        let token = std::env::var("DATABRICKS_TOKEN")
            .unwrap_or_default()
            .trim()
            .to_owned();
        if token.is_empty() {
            return Err(Error::new(
                "the environment variable DATABRICKS_TOKEN is not set, or is empty",
            ));
        }
        let builder = Client::builder()
            .user_agent(concat!("proofload/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(Limits::get().timeout)
            // The token, and a link's headers, go only where they were meant to.
            .redirect(Policy::none());
        // A proxy would see the token of a request that has no TLS.
        let builder = if address.endpoint.starts_with("https:") {
            builder
        } else {
            builder.no_proxy()
        };
        Ok(Api {
            address,
            token,
            client: builder.build().map_err(connection_failed)?,
            throttle: Throttle::default(),
        })
    }

    /// A server's `message`, with no secret in it.
    pub fn masked(&self, message: &str) -> String {
        secrets::masked(&message.replace(&self.token, secrets::MASK))
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.address.endpoint)
    }

    pub fn submit<T: DeserializeOwned>(&self, body: &serde_json::Value) -> Result<T> {
        self.call(|| self.client.post(self.url("")).json(body))
    }

    /// `path` follows the URL of the statements.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(|| self.client.get(self.url(path)))
    }

    /// Asks once, and briefly, for a statement to be cancelled. Nothing can be done if that fails.
    pub fn cancel(&self, id: &str) {
        let request = self.client.post(self.url(&format!("/{id}/cancel")));
        let request = request.bearer_auth(&self.token).timeout(CANCEL_TIMEOUT);
        _ = shared_runtime().map(|runtime| runtime.block_on(send(request)));
    }

    fn call<T: DeserializeOwned>(&self, request: impl Fn() -> RequestBuilder) -> Result<T> {
        let answer = self.send_patiently(|| request().bearer_auth(&self.token))?;
        if answer.status == StatusCode::OK {
            // The parser's message could quote a link.
            let malformed = |_| lost("the answer is not one of the Statement Execution API");
            return serde_json::from_slice(&answer.body).map_err(malformed);
        }
        let failure: Failure = serde_json::from_slice(&answer.body).unwrap_or_default();
        let cause = format!(
            "the warehouse answered {} {}",
            answer.status,
            self.masked(&failure.message)
        );
        let help = match answer.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                "check DATABRICKS_TOKEN, and that its user may use this warehouse"
            }
            StatusCode::TOO_MANY_REQUESTS => "run again with fewer --jobs, or a longer --timeout",
            _ => "check the host and the warehouse's id",
        };
        Err(lost(cause.trim_end()).help(help))
    }

    /// Fetches a chunk from its `link`, without the token. `None` if the link no longer works.
    pub fn download(&self, link: &str, headers: &HashMap<String, String>) -> Result<Option<Bytes>> {
        let url = url::Url::parse(link).map_err(|_| lost("the link to a chunk is malformed"))?;
        let is_local =
            self.address.endpoint.starts_with("http:") && url.host_str().is_some_and(is_loopback);
        if url.scheme() != "https" && !is_local {
            return Err(lost("the link to a chunk has no TLS"));
        }
        let answer = self.send_patiently(|| {
            let request = self.client.get(url.clone());
            headers.iter().fold(request, |request, (name, value)| {
                request.header(name, value)
            })
        })?;
        self.throttle.pay(answer.body.len());
        Ok((answer.status == StatusCode::OK).then_some(answer.body))
    }

    /// Sends a request until it has an answer that waiting would not change. Sending one twice does no
    /// harm, since every statement only reads.
    fn send_patiently(&self, request: impl Fn() -> RequestBuilder) -> Result<Answer> {
        let (started, mut pause, mut failures) = (Instant::now(), FIRST_PAUSE, 0);
        loop {
            let outcome = shared_runtime()?.block_on(unless_other_fails(send(request())))?;
            match &outcome {
                Ok(answer) if matches!(answer.status.as_u16(), 429 | 503) => {
                    pause = pause.max(answer.retry_after.unwrap_or_default());
                }
                Ok(answer) if !answer.status.is_server_error() => failures = MAX_TRIES,
                _ => failures += 1,
            }
            if failures >= MAX_TRIES
                || started.elapsed().saturating_add(pause) > Limits::get().timeout
            {
                return outcome.map_err(connection_failed);
            }
            std::thread::sleep(pause);
            FirstFailure::check_own()?;
            pause = (2 * pause).min(MAX_PAUSE);
        }
    }
}
