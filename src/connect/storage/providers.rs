//! S3, Google Cloud Storage and Azure, through `object_store`.

use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path as Key;
use object_store::{
    ClientConfigKey, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig,
};
use regex::Regex;

use super::object::{Listing, ObjectInfo, Store};
use crate::base::{Error, ErrorKind, Limits, RedactableText, Result, secrets};
use crate::connect::throttle::Throttle;
use crate::connect::timeouts::{shared_runtime, unless_other_fails};

/// With pauses that double from a tenth of a second, these outlast some seconds of throttling.
const MAX_RETRIES: usize = 7;

/// One of these has to be set where S3's client may not ask the machine for credentials.
const AWS_CREDENTIALS: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
];

const AWS_HELP: &str = "set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION; for a profile, \
                        `aws configure export-credentials --format env` prints the keys";

struct Provider {
    client: Arc<dyn ObjectStore>,
    identity: String,
    /// What to try if access is denied.
    credentials_help: &'static str,
    throttle: Throttle,
}

/// Sets up a client for a URL such as `s3://bucket`, from the provider's environment variables.
pub fn open(url: &str) -> Result<Arc<dyn Store>> {
    let (scheme, name) = url.split_once("://").unwrap_or_default();
    let timeout = format!("{}s", Limits::get().timeout.as_secs());
    let retry = RetryConfig {
        max_retries: MAX_RETRIES,
        retry_timeout: Limits::get().timeout.min(Duration::from_secs(180)),
        ..RetryConfig::default()
    };
    let (provider, credentials_help, client) = match scheme {
        "gs" => {
            let builder = GoogleCloudStorageBuilder::from_env()
                .with_url(url)
                .with_retry(retry);
            let builder =
                builder.with_config(GoogleConfigKey::Client(ClientConfigKey::Timeout), timeout);
            (
                "gs",
                "set GOOGLE_APPLICATION_CREDENTIALS",
                builder.build().map(shared),
            )
        }
        "abfs" | "abfss" => {
            let builder = MicrosoftAzureBuilder::from_env()
                .with_url(url)
                .with_retry(retry);
            let builder =
                builder.with_config(AzureConfigKey::Client(ClientConfigKey::Timeout), timeout);
            let help = "set AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN, or those of a \
                        service principal";
            ("azure", help, builder.build().map(shared))
        }
        _ => {
            check_aws_credentials()?;
            let builder = AmazonS3Builder::from_env().with_url(url).with_retry(retry);
            let builder =
                builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), timeout);
            ("s3", AWS_HELP, builder.build().map(shared))
        }
    };
    let unusable = |error: object_store::Error| {
        let cause = without_secrets(&error.to_string());
        Error::new(format!("cannot set up a client for {url}: {cause}")).help(credentials_help)
    };
    Ok(Arc::new(Provider {
        client: client.map_err(unusable)?,
        identity: format!("{provider} {}", name.replace(".blob.", ".dfs.")),
        credentials_help,
        throttle: Throttle::default(),
    }))
}

fn shared(client: impl ObjectStore) -> Arc<dyn ObjectStore> {
    Arc::new(client)
}

/// The client reads no profile, and knows nothing of `AWS_EC2_METADATA_DISABLED`. In both cases it
/// would go on to ask the machine for its role, which is not what the user meant.
fn check_aws_credentials() -> Result<()> {
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    let may_ask_machine = variable("AWS_PROFILE").is_empty()
        && !variable("AWS_EC2_METADATA_DISABLED").eq_ignore_ascii_case("true");
    if may_ask_machine
        || AWS_CREDENTIALS
            .iter()
            .any(|name| !variable(name).is_empty())
    {
        return Ok(());
    }
    Err(Error::new("there are no credentials for S3 in the environment").help(AWS_HELP))
}

/// A client's message with no query of a URL, which may be a signature, and with only the code from a
/// server's answer. The rest of that answer may repeat the request's headers.
pub fn without_secrets(message: &str) -> String {
    static QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(https?://[^\s?]*)\?\S*"));
    static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"<Code>(\w+)</Code>"));
    static ANSWER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s)(status(?: code)?:? \d{3}[A-Za-z ]*).*"));
    let code = CODE
        .captures(message)
        .map(|found| format!(": {}", &found[1]));
    let message = QUERY.replace_all(message, "$1");
    let message = ANSWER.replace(&message, "$1");
    let mut cleaned = secrets::masked(message.trim_end()) + &code.unwrap_or_default();
    // A client that cannot parse a secret may quote it.
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_providers = ["AWS_", "AZURE_", "GOOGLE_"]
            .iter()
            .any(|start| name.starts_with(start));
        let is_secret = ["KEY", "SECRET", "TOKEN", "SAS"]
            .iter()
            .any(|word| name.contains(word));
        if is_providers && is_secret && value.len() > 5 {
            cleaned = cleaned.replace(&*value, secrets::MASK);
        }
    }
    cleaned
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants, and tests run them")
}

fn is_denial(error: &object_store::Error) -> bool {
    // The client wraps whatever fails in a listing as a generic error.
    let message = error.to_string();
    let statuses = ["status code: 401", "status code: 403"];
    statuses.iter().any(|status| message.contains(status))
}

fn replaced() -> Error {
    Error::new("the object changed while it was being read")
        .help("run again once nothing writes to it")
}

fn parse_key(key: &str) -> Result<Key> {
    Key::parse(key).map_err(|_| Error::new("a key with `..` or a control character cannot be read"))
}

fn info_of(meta: ObjectMeta) -> ObjectInfo {
    ObjectInfo {
        key: meta.location.into(),
        size: meta.size,
        modified: meta.last_modified.timestamp(),
        etag: meta.e_tag,
    }
}

/// Whether an answer was about the version that was listed. Not every server heeds `If-Match`.
fn is_same_version(listed: &ObjectInfo, answered: &ObjectInfo) -> bool {
    // A listing may leave out the quotes that a header has.
    let is_same = match (&listed.etag, &answered.etag) {
        (Some(listed), Some(answered)) => listed.trim_matches('"') == answered.trim_matches('"'),
        _ => listed.modified == answered.modified,
    };
    is_same && listed.size == answered.size
}

impl Provider {
    fn wait<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        shared_runtime()?.block_on(unless_other_fails(request))
    }

    fn explain(&self, error: &object_store::Error) -> Error {
        let mut deepest: &dyn std::error::Error = error;
        while let Some(source) = deepest.source() {
            deepest = source;
        }
        // The message quotes a key, in which a partition's folder is a value.
        let cause = RedactableText::default().any_data(without_secrets(&deepest.to_string()));
        if is_denial(error) {
            let denied = RedactableText::from("access is denied: ").then(cause);
            return Error::new(denied).help(self.credentials_help);
        }
        let failed = RedactableText::from("the request failed: ").then(cause);
        let help = format!(
            "check the bucket, its region and the network; for credentials, {}",
            self.credentials_help
        );
        Error::new(failed).help(help).of_kind(ErrorKind::Connection)
    }
}

impl Store for Provider {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn list(&self, key: &str) -> Result<Listing> {
        let listing = self.client.list(Some(&parse_key(key)?));
        match self.wait(listing.map_ok(info_of).try_collect())? {
            Ok(objects) => Ok(Listing::Found(objects)),
            Err(error) if is_denial(&error) => Ok(Listing::Denied(self.explain(&error))),
            Err(error) => Err(self.explain(&error)),
        }
    }

    fn head(&self, key: &str) -> Result<Option<ObjectInfo>> {
        match self.wait(self.client.head(&parse_key(key)?))? {
            Ok(meta) => Ok(Some(info_of(meta))),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.explain(&error)),
        }
    }

    fn read(&self, info: &ObjectInfo, range: Range<u64>) -> Result<Bytes> {
        let (key, length) = (parse_key(&info.key)?, range.end - range.start);
        let options = GetOptions {
            if_match: info.etag.clone(),
            range: Some(range.into()),
            ..GetOptions::default()
        };
        let fetched = self.wait(async {
            let answer = self.client.get_opts(&key, options).await?;
            Ok((info_of(answer.meta.clone()), answer.bytes().await?))
        })?;
        match fetched {
            Ok((answered, bytes))
                if is_same_version(info, &answered) && bytes.len() as u64 == length =>
            {
                self.throttle.pay(bytes.len());
                Ok(bytes)
            }
            Ok(_)
            | Err(
                object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. },
            ) => Err(replaced()),
            Err(error) => Err(self.explain(&error)),
        }
    }

    fn client(&self) -> Arc<dyn ObjectStore> {
        self.client.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn a_message_loses_signatures_and_all_of_an_answer_but_its_code() {
        let message = "Error performing GET https://a.net/c/t?sv=1&x=hunter2 in 1ms - Server returned \
                       non-2xx status code: 403 Forbidden: <Error><Code>ExpiredToken</Code>\n\
                       <Token-0>hunter2</Token-0></Error>";
        assert_eq!(
            without_secrets(message),
            "Error performing GET https://a.net/c/t in 1ms - Server returned non-2xx status code: \
             403 Forbidden: ExpiredToken"
        );
    }
}
