//! One connection to a server, inside a read-only transaction.

use std::error::Error as _;
use std::pin::pin;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::buffered::Buffered;
use super::options::Attempt;
use crate::base::interrupt::on_interrupt;
use crate::base::{Error, RedactableText, Result};
use crate::connect::timeouts::{self, CANCEL_TIMEOUT, try_briefly, with_stall_timeout};

/// A rollback that takes longer is waiting behind a query that still runs.
const PROMPT_ROLLBACK: Duration = Duration::from_millis(250);

pub struct Link {
    runtime: Runtime,
    client: Client,
    tls: MakeRustlsConnect,
    pub is_lost: bool,
}

impl Link {
    /// `begin` has to end with the savepoint `step`.
    pub fn open(attempt: &Attempt, tls: &MakeRustlsConnect, begin: &str) -> Result<Link> {
        let begun = async {
            let (client, connection) = attempt.config.connect(Buffered(tls.clone())).await?;
            tokio::spawn(connection);
            client.batch_execute(begin).await.map(|()| client)
        };
        let silent = |_| {
            Error::new(format!(
                "no answer in {} seconds",
                attempt.timeout.as_secs()
            ))
            .help("check the host and port, or raise connect_timeout in the URL")
        };
        let runtime = timeouts::runtime()?;
        let client = runtime
            .block_on(async { timeout(attempt.timeout, begun).await })
            .map_err(silent)?;
        Ok(Link {
            client: client.map_err(explain)?,
            runtime,
            tls: tls.clone(),
            is_lost: false,
        })
    }

    /// If `work` fails, its query is cancelled and undone, so that the snapshot stays open for other tables.
    pub fn run<T>(&mut self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let (token, tls) = (self.client.cancel_token(), self.tls.clone());
        let _running = on_interrupt(move || try_briefly(token.cancel_query(tls.clone())));
        self.runtime.block_on(async {
            let result = work(&self.client).await;
            if result.is_err() {
                let mut undo = pin!(self.client.batch_execute("ROLLBACK TO step"));
                let mut undone = timeout(PROMPT_ROLLBACK, &mut undo).await;
                if undone.is_err() {
                    _ = timeout(
                        CANCEL_TIMEOUT,
                        self.client.cancel_token().cancel_query(self.tls.clone()),
                    )
                    .await;
                    undone = timeout(CANCEL_TIMEOUT, undo).await;
                }
                self.is_lost = !matches!(undone, Ok(Ok(())));
            }
            result
        })
    }
}

pub async fn answer<T>(
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    with_stall_timeout(request).await?.map_err(explain)
}

pub fn explain(error: tokio_postgres::Error) -> Error {
    const PASSWORD: &str = "give the password in the URL, in PGPASSWORD or in ~/.pgpass";
    let Some(said) = error.as_db_error() else {
        let cause = error
            .source()
            .map_or_else(|| error.to_string(), |source| format!("{error}: {source}"));
        let help = match &cause {
            _ if error.is_closed() => "the connection was lost; run again",
            cause if cause.contains("password") => PASSWORD,
            cause if cause.contains("TLS") => "check sslmode, sslrootcert and the host's name",
            _ => "check the host and port, and that the server is running",
        };
        return Error::new(cause).help(help);
    };
    // These are about connections, access and resources. Any other error may quote a value, as a function can
    // raise what it likes.
    const QUOTE_NO_VALUE: [&str; 8] = ["08", "25", "28", "3D", "42501", "53", "55P03", "57"];
    let error = match QUOTE_NO_VALUE
        .iter()
        .any(|class| said.code().code().starts_with(class))
    {
        true => Error::new(said.message()),
        false => Error::new(RedactableText::default().any_data(said.message())),
    };
    match *said.code() {
        SqlState::INVALID_PASSWORD => error.help(PASSWORD),
        SqlState::INVALID_CATALOG_NAME => {
            error.help("check the database's name at the end of the URL")
        }
        SqlState::INSUFFICIENT_PRIVILEGE if said.message().contains("row-level") => error.help(
            "rows would be hidden: connect as the table's owner, or as a role with BYPASSRLS",
        ),
        SqlState::INSUFFICIENT_PRIVILEGE if said.message().contains("large object") => {
            error.help("grant SELECT on each large object, or give the user pg_read_all_data")
        }
        SqlState::INSUFFICIENT_PRIVILEGE => {
            error.help("the user needs SELECT on every table, as pg_read_all_data gives")
        }
        SqlState::ADMIN_SHUTDOWN => error.help("the connection was lost; run again"),
        SqlState::LOCK_NOT_AVAILABLE => {
            error.help("another session has held the table locked for 30 seconds")
        }
        _ => error,
    }
}
