//! One read-only snapshot of a server.

use std::error::Error as _;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};

use futures_util::TryStreamExt;
use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::options::{Attempt, Options};
use crate::base::{Error, Result, Sentence};

/// `row_security = off` turns rows that a policy would hide into an error. The other settings fix the text of
/// types that are compared by it. All are local to the transaction, so a pooled connection keeps none.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL row_security = off;
    SET LOCAL statement_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL lock_timeout = '30s';
    SET LOCAL TimeZone = 'UTC';
    SET LOCAL DateStyle = 'ISO, YMD';
    SET LOCAL IntervalStyle = 'postgres';
    SET LOCAL extra_float_digits = 3;
    SET LOCAL bytea_output = 'hex'";

pub struct Session {
    /// `host:port/database`
    pub label: String,
    runtime: Runtime,
    client: Mutex<Client>,
}

impl Session {
    pub fn open(options: &Options) -> Result<Session> {
        let mut tls = options.tls()?.client_config()?;
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        let tls = MakeRustlsConnect::new(tls);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::new(format!("cannot start networking: {cause}")))?;
        let mut failure = Error::new("the URL names no server");
        for attempt in options.attempts()? {
            match runtime.block_on(begin(&attempt, tls.clone())) {
                Ok(client) => return Ok(Session { label: attempt.label, runtime, client: Mutex::new(client) }),
                Err(error) => failure = error.within(format!("cannot connect to PostgreSQL at {}", attempt.label)),
            }
        }
        Err(match options.open_password_file().filter(|_| failure.to_string().contains("password")) {
            Some(path) => {
                failure.help(format!("{} is not used while others can read it: run chmod 600 on it", path.display()))
            }
            None => failure,
        })
    }

    /// Runs `work` under a savepoint, so that one table's failure leaves the snapshot open for the others.
    fn guarded<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let client = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        self.runtime.block_on(async {
            client.batch_execute("SAVEPOINT step").await.map_err(explain)?;
            let result = work(&client).await;
            let end = if result.is_ok() { "RELEASE step" } else { "ROLLBACK TO step" };
            let ended = client.batch_execute(end).await.map_err(explain);
            result.and_then(|result| ended.map(|()| result))
        })
    }

    pub fn query(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        self.guarded(async |client| client.query(sql, parameters).await.map_err(explain))
    }

    pub fn one(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Row> {
        self.guarded(async |client| client.query_one(sql, parameters).await.map_err(explain))
    }

    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        self.guarded(async |client| client.prepare(sql).await.map_err(explain))
    }

    /// Gives `each` every message of a binary COPY of `query`. The server sends one for each row.
    pub fn copy(&self, query: &str, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.guarded(async |client| {
            let copy = format!("COPY ({query}) TO STDOUT (FORMAT binary)");
            let mut messages = pin!(client.copy_out(&copy).await.map_err(explain)?);
            while let Some(message) = messages.try_next().await.map_err(explain)? {
                each(&message)?;
            }
            Ok(())
        })
    }
}

async fn begin(attempt: &Attempt, tls: MakeRustlsConnect) -> Result<Client> {
    let begun = async {
        let (client, connection) = attempt.config.connect(tls).await?;
        tokio::spawn(connection);
        client.batch_execute(BEGIN).await.map(|()| client)
    };
    match tokio::time::timeout(attempt.timeout, begun).await {
        Ok(begun) => begun.map_err(explain),
        Err(_) => Err(Error::new(format!("no answer in {} seconds", attempt.timeout.as_secs()))
            .help("check the host and port, or raise connect_timeout in the URL")),
    }
}

pub fn get<T: FromSqlOwned>(row: &Row, index: usize) -> Result<T> {
    row.try_get(index).map_err(explain)
}

fn explain(error: tokio_postgres::Error) -> Error {
    const PASSWORD: &str = "give the password in the URL, in PGPASSWORD or in ~/.pgpass";
    let Some(said) = error.as_db_error() else {
        let cause = error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"));
        let help = match &cause {
            _ if error.is_closed() => "the connection was lost; run again",
            cause if cause.contains("password") => PASSWORD,
            cause if cause.contains("TLS") => "check sslmode, sslrootcert and the host's name",
            _ => "check the host and port, and that the server is running",
        };
        return Error::new(cause).help(help);
    };
    // Only a data exception, class 22, quotes a value.
    let error = match said.code().code().starts_with("22") {
        true => Error::new(Sentence::default().any_data(said.message())),
        false => Error::new(said.message()),
    };
    match *said.code() {
        SqlState::INVALID_PASSWORD => error.help(PASSWORD),
        SqlState::INVALID_CATALOG_NAME => error.help("check the database's name at the end of the URL"),
        SqlState::INSUFFICIENT_PRIVILEGE if said.message().contains("row-level") => {
            error.help("rows would be hidden: connect as the table's owner, or as a role with BYPASSRLS")
        }
        SqlState::INSUFFICIENT_PRIVILEGE => {
            error.help("the user needs SELECT on every table, as pg_read_all_data gives")
        }
        SqlState::LOCK_NOT_AVAILABLE => error.help("another session has held the table locked for 30 seconds"),
        _ => error,
    }
}
