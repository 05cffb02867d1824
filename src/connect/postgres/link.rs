//! One connection to a server, inside a read-only transaction.

use std::error::Error as _;
use std::pin::pin;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::error::{DbError, SqlState};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::buffered::Buffered;
use super::options::Attempt;
use crate::base::interrupt::on_interrupt;
use crate::base::{Error, RedactableText, Result};
use crate::connect::timeouts::{self, CANCEL_TIMEOUT, try_briefly, with_stall_timeout};

const PASSWORD_HELP: &str = "give the password in the URL, in PGPASSWORD or in ~/.pgpass";
const CONNECTION_LOST_HELP: &str = "the connection was lost; run again";

/// The starts of the SQLSTATE codes that are about connections, access and resources. Any other
/// error may quote a value, as a function can raise what it likes.
const CODES_WITHOUT_DATA: [&str; 8] = ["08", "25", "28", "3D", "42501", "53", "55P03", "57"];

/// A rollback that takes longer is waiting behind a query that still runs.
const PROMPT_ROLLBACK: Duration = Duration::from_millis(250);

const OLDEST_VERSION: [u32; 2] = [9, 6];

/// Why there is no connection.
enum Refusal {
    /// The handshake failed, or `pg_hba.conf` has no rule for it. It might work with TLS, or without.
    OfThisWay(Error),
    Other(Error),
}

impl Refusal {
    fn of(error: tokio_postgres::Error) -> Refusal {
        let has_no_rule = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
            && error
                .as_db_error()
                .is_some_and(|error| error.message().contains("pg_hba.conf"));
        if has_no_rule || error.to_string().contains("TLS handshake") {
            Refusal::OfThisWay(explain(error))
        } else {
            Refusal::Other(explain(error))
        }
    }

    fn into_error(self) -> Error {
        let (Refusal::OfThisWay(error) | Refusal::Other(error)) = self;
        error
    }
}

/// A connection with an open transaction, and the runtime that drives it.
pub struct Link {
    runtime: Runtime,
    client: Client,
    tls: MakeRustlsConnect,
    /// Whether a failed query could not be undone, which leaves the connection unusable.
    pub is_lost: bool,
}

impl Link {
    /// Connects and runs the statements `begin`, which have to end by setting the savepoint `step`.
    pub fn open(attempt: &Attempt, tls: &MakeRustlsConnect, begin: &str) -> Result<Link> {
        Link::try_open(attempt, tls, begin).map_err(Refusal::into_error)
    }

    /// As [`Link::open`]. Where `sslmode` leaves the choice, it tries again with TLS or without, as
    /// libpq does. `attempt` then says which way worked.
    pub fn open_either_way(
        attempt: &mut Attempt,
        tls: &MakeRustlsConnect,
        begin: &str,
    ) -> Result<Link> {
        match (Link::try_open(attempt, tls, begin), attempt.other_ssl_mode) {
            (Err(Refusal::OfThisWay(first)), Some(mode)) => {
                attempt.config.ssl_mode(mode);
                Link::try_open(attempt, tls, begin).map_err(|second| match second {
                    Refusal::OfThisWay(_) => first,
                    Refusal::Other(error) => error,
                })
            }
            (opened, _) => opened.map_err(Refusal::into_error),
        }
    }

    fn try_open(attempt: &Attempt, tls: &MakeRustlsConnect, begin: &str) -> Result<Link, Refusal> {
        let runtime = timeouts::runtime().map_err(Refusal::Other)?;
        let connecting = connect_and_begin(attempt, tls, begin);
        let Ok(connected) = runtime.block_on(async { timeout(attempt.timeout, connecting).await })
        else {
            let seconds = attempt.timeout.as_secs();
            return Err(Refusal::Other(
                Error::new(format!("no answer in {seconds} seconds"))
                    .help("check the host and port, or raise connect_timeout in the URL"),
            ));
        };
        Ok(Link {
            client: connected?,
            runtime,
            tls: tls.clone(),
            is_lost: false,
        })
    }

    /// Runs `work` on the connection. If it fails, its query is cancelled and undone, so that the
    /// snapshot stays open for other tables.
    pub fn run<T>(&mut self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let token = self.client.cancel_token();
        let tls = self.tls.clone();
        let _running = on_interrupt(move || try_briefly(token.cancel_query(tls.clone())));
        let result = self.runtime.block_on(work(&self.client));
        if result.is_err() {
            let is_undone = self.runtime.block_on(self.roll_back());
            self.is_lost = !is_undone;
        }
        result
    }

    /// Goes back to the savepoint, cancelling any query that still runs. Returns whether it worked.
    async fn roll_back(&self) -> bool {
        let mut rollback = pin!(self.client.batch_execute("ROLLBACK TO step"));
        let mut outcome = timeout(PROMPT_ROLLBACK, &mut rollback).await;
        if outcome.is_err() {
            let token = self.client.cancel_token();
            _ = timeout(CANCEL_TIMEOUT, token.cancel_query(self.tls.clone())).await;
            outcome = timeout(CANCEL_TIMEOUT, rollback).await;
        }
        matches!(outcome, Ok(Ok(())))
    }
}

async fn connect_and_begin(
    attempt: &Attempt,
    tls: &MakeRustlsConnect,
    begin: &str,
) -> Result<Client, Refusal> {
    let connected = attempt.config.connect(Buffered(tls.clone())).await;
    let (client, connection) = connected.map_err(Refusal::of)?;
    let version = connection.parameter("server_version").unwrap_or_default();
    check_version(version).map_err(Refusal::Other)?;
    tokio::spawn(connection);
    client.batch_execute(begin).await.map_err(Refusal::of)?;
    Ok(client)
}

/// Fails if `version`, such as `9.5.25` or `18beta1`, is too old to have the settings that keep a
/// reading whole.
fn check_version(version: &str) -> Result<()> {
    let numbers = version.split(|c: char| !c.is_ascii_digit()).take(2);
    let numbers: Vec<u32> = numbers.map_while(|number| number.parse().ok()).collect();
    if numbers.is_empty() || numbers[..] >= OLDEST_VERSION[..] {
        return Ok(());
    }
    let cause = format!("this is PostgreSQL {version}, and the oldest that can be read is 9.6");
    Err(Error::new(cause).help("restore a dump of it into a newer server, or export its tables"))
}

/// Waits for the answer to a request, unless the server stalls, and explains any failure.
pub async fn answer<T>(
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    with_stall_timeout(request).await?.map_err(explain)
}

/// Turns the driver's error into one for the user, with advice where there is some.
pub fn explain(error: tokio_postgres::Error) -> Error {
    match error.as_db_error() {
        Some(server_error) => explain_server_error(server_error),
        None => explain_client_error(&error),
    }
}

/// Explains an error that the server did not send, such as a failure to reach it.
fn explain_client_error(error: &tokio_postgres::Error) -> Error {
    let cause = match error.source() {
        Some(source) => format!("{error}: {source}"),
        None => error.to_string(),
    };
    let help = if error.is_closed() {
        CONNECTION_LOST_HELP
    } else if cause.contains("channel binding") {
        "channel_binding=require and require_auth both need a login by scram-sha-256 over TLS"
    } else if ["Revoked", "Revocation", "revocation"]
        .iter()
        .any(|word| cause.contains(word))
    {
        "sslcrl or sslcrldir has to hold a current list of each authority, without this certificate"
    } else if cause.contains("password") {
        PASSWORD_HELP
    } else if cause.contains("TLS") {
        "check sslmode, sslrootcert and the host's name"
    } else {
        "check the host and port, and that the server is running"
    };
    Error::new(cause).help(help)
}

fn explain_server_error(server_error: &DbError) -> Error {
    let code = server_error.code().code();
    let message = server_error.message();
    let error = if CODES_WITHOUT_DATA
        .iter()
        .any(|start| code.starts_with(start))
    {
        Error::new(message)
    } else {
        Error::new(RedactableText::default().any_data(message))
    };
    let help = match *server_error.code() {
        SqlState::INVALID_PASSWORD => PASSWORD_HELP,
        SqlState::INVALID_CATALOG_NAME => "check the database's name at the end of the URL",
        SqlState::INSUFFICIENT_PRIVILEGE if message.contains("row-level") => {
            "rows would be hidden: connect as the table's owner, or as a role with BYPASSRLS"
        }
        SqlState::INSUFFICIENT_PRIVILEGE if message.contains("large object") => {
            "grant SELECT on each large object, or give the user pg_read_all_data"
        }
        SqlState::INSUFFICIENT_PRIVILEGE => {
            "the user needs SELECT on every table, as pg_read_all_data gives"
        }
        SqlState::CHARACTER_NOT_IN_REPERTOIRE => {
            "for a SQL_ASCII database, name its text's encoding, as in source_encoding = \"windows-1252\""
        }
        SqlState::ADMIN_SHUTDOWN => CONNECTION_LOST_HELP,
        SqlState::LOCK_NOT_AVAILABLE => "another session has held the table locked for 30 seconds",
        _ => return error,
    };
    error.help(help)
}

#[cfg(test)]
mod tests {
    use super::check_version;

    #[test]
    fn a_server_that_is_too_old_is_named() {
        for version in ["9.6.24", "10.23", "18beta1", "15.4 (Debian 15.4-1)", ""] {
            assert!(check_version(version).is_ok(), "{version}");
        }
        assert!(
            check_version("9.5.25")
                .unwrap_err()
                .to_string()
                .contains("9.5.25")
        );
    }
}
