//! One read-only snapshot of a MySQL or MariaDB server.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{ClientIdentity, Conn, DriverError, Opts, OptsBuilder, Params, SslOpts};
use tokio::runtime::Runtime;

use crate::base::interrupt::on_interrupt;
use crate::base::{Error, Located, RedactableText, Result};
use crate::config::section::choose;
use crate::connect::location::Url;
use crate::connect::timeouts::{CANCEL_TIMEOUT, CONNECT_TIMEOUT, try_briefly, with_stall_timeout};

/// A server-wide `sql_select_limit` would cut every table short without a word.
const BEGIN: &str = "
    SET NAMES utf8mb4;
    SET time_zone = '+00:00', sql_select_limit = 18446744073709551615, sql_big_selects = 1, lock_wait_timeout = 30,
        net_write_timeout = 86400, wait_timeout = 86400;
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    START TRANSACTION WITH CONSISTENT SNAPSHOT";
/// Not every server knows each of these.
const WHERE_KNOWN: [&str; 3] = [
    "SET max_execution_time = 0",
    "SET information_schema_stats_expiry = 0",
    "SET max_statement_time = 0",
];
/// Warnings that the server sent NULL in place of a large value, or cut one short.
const VALUE_WAS_LOST: [u16; 2] = [1260, 1301];
const TABLE_DENIED: u16 = 1142;
const NO_SUCH_TABLE: u16 = 1146;
/// Errors that quote only the names of users, databases, tables and columns.
const ABOUT_ACCESS: [u16; 6] = [1044, 1049, 1054, TABLE_DENIED, 1143, NO_SUCH_TABLE];

pub struct Session {
    /// `host:port/database`
    pub label: String,
    pub database: String,
    connection: Mutex<Option<Conn>>,
    runtime: Runtime,
}

fn explain(error: mysql_async::Error) -> Error {
    match error {
        mysql_async::Error::Server(said) if said.code == 1045 => {
            Error::new(said.message).help("give the password in the URL or in MYSQL_PWD")
        }
        mysql_async::Error::Server(said) if ABOUT_ACCESS.contains(&said.code) => {
            Error::new(said.message)
        }
        // A view or a query can fail on a row in any way, and the server then quotes the value.
        mysql_async::Error::Server(said) => {
            Error::new(RedactableText::default().any_data(said.message))
        }
        other => Error::new(other.to_string().replace("Input/output error: ", ""))
            .help("check the host, the port and ssl-mode, and that the server is running"),
    }
}

pub fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The TLS options, and whether a server with no TLS will do.
fn tls(url: &Url) -> Result<(Option<SslOpts>, bool)> {
    const KNOWN: [&str; 5] = ["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket"];
    if let Some((name, _)) = url
        .parameters
        .iter()
        .find(|(name, _)| !KNOWN.contains(&name.as_str()))
    {
        return Err(url.unsupported(name, KNOWN));
    }
    let file = |name: &str| url.parameter(name).map(PathBuf::from);
    let default = if file("ssl-ca").is_some() {
        "VERIFY_CA"
    } else {
        "PREFERRED"
    };
    let modes = [
        "DISABLED",
        "PREFERRED",
        "REQUIRED",
        "VERIFY_CA",
        "VERIFY_IDENTITY",
    ]
    .map(|mode| (mode, mode));
    let mode = choose(
        &Located::nowhere(url.parameter("ssl-mode").unwrap_or(default).to_uppercase()),
        "ssl-mode",
        &modes,
    )?;
    if mode == "VERIFY_CA" && file("ssl-ca").is_none() {
        return Err(
            Error::new("VERIFY_CA needs a certificate authority").help("set ssl-ca to its file")
        );
    }
    let options = SslOpts::default()
        .with_root_certs(file("ssl-ca").into_iter().map(Into::into).collect())
        .with_disable_built_in_roots(file("ssl-ca").is_some())
        .with_client_identity(
            file("ssl-cert")
                .zip(file("ssl-key"))
                .map(|(certificate, key)| ClientIdentity::new(certificate.into(), key.into())),
        )
        // The driver cannot check an authority without the host's name, so VERIFY_CA checks both.
        .with_danger_accept_invalid_certs(!mode.starts_with("VERIFY"));
    Ok((
        (mode != "DISABLED" && file("socket").is_none()).then_some(options),
        mode == "PREFERRED",
    ))
}

/// `what` is QUERY or CONNECTION. Any user may end their own.
async fn kill(options: Opts, what: &str, id: u32) -> Result<(), mysql_async::Error> {
    let mut other = Conn::new(options).await?;
    other.query_drop(format!("KILL {what} {id}")).await?;
    other.disconnect().await
}

impl Session {
    pub fn open(url: &Url) -> Result<Session> {
        let database = url.database.clone().ok_or_else(|| {
            Error::new("the URL names no database").help("write mysql://user@host/database")
        })?;
        let (host, port) = match &url.hosts[..] {
            [] => ("localhost", 3306),
            [(host, port)] => (host.as_str(), port.parse().unwrap_or(3306)),
            _ => return Err(Error::new("a MySQL URL names one host")),
        };
        let ((tls, plain_will_do), label) = (tls(url)?, format!("{host}:{port}/{database}"));
        let options = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(port)
            .socket(url.parameter("socket"))
            .prefer_socket(false)
            .user(url.user.clone().or_else(|| whoami::username().ok()))
            .pass(
                url.password
                    .clone()
                    .or_else(|| std::env::var("MYSQL_PWD").ok()),
            )
            .db_name(Some(&database))
            .max_allowed_packet(Some(1 << 30))
            .tcp_keepalive(Some(Duration::from_secs(30)));
        let begin = async {
            let mut connection = match Conn::new(options.clone().ssl_opts(tls)).await {
                Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
                    if plain_will_do =>
                {
                    Conn::new(options).await?
                }
                other => other?,
            };
            for setting in WHERE_KNOWN {
                _ = connection.query_drop(setting).await;
            }
            for statement in BEGIN.split(';') {
                connection.query_drop(statement).await?;
            }
            Ok(connection)
        };
        let runtime = crate::connect::timeouts::runtime()?;
        let begun = runtime.block_on(async { tokio::time::timeout(CONNECT_TIMEOUT, begin).await });
        let begun = begun
            .map_err(|_| {
                Error::new(format!(
                    "no answer in {} seconds",
                    CONNECT_TIMEOUT.as_secs()
                ))
            })
            .and_then(|begun| begun.map_err(explain));
        let connection =
            begun.map_err(|error| error.within(format!("cannot connect to MySQL at {label}")))?;
        Ok(Session {
            label,
            database,
            connection: Mutex::new(Some(connection)),
            runtime,
        })
    }

    /// A connection that stalled is given up, since its late answer could be taken for the next query's.
    fn with<T>(
        &self,
        work: impl AsyncFnOnce(&mut Conn) -> Result<Result<T, mysql_async::Error>>,
    ) -> Result<T> {
        let mut slot = self
            .connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let connection = slot
            .as_mut()
            .ok_or_else(|| Error::new("the connection was lost earlier").help("run again"))?;
        let (options, id) = (connection.opts().clone(), connection.id());
        let end = move || try_briefly(kill(options.clone(), "CONNECTION", id));
        let _running = on_interrupt(end.clone());
        let result = self.runtime.block_on(work(connection));
        let give_up = |_: &Error| {
            end();
            // Dropping it would wait for that answer.
            std::mem::forget(slot.take());
        };
        result.inspect_err(give_up)?.map_err(explain)
    }

    pub fn query<T: FromRow + Send + 'static>(
        &self,
        sql: &str,
        parameters: impl Into<Params> + Send,
    ) -> Result<Vec<T>> {
        let rows: Vec<mysql_async::Row> = self
            .with(async |connection| with_stall_timeout(connection.exec(sql, parameters)).await)?;
        rows.into_iter()
            .map(|row| {
                T::from_row_opt(row)
                    .map_err(|_| Error::new("the server's catalog gave an unexpected answer"))
            })
            .collect()
    }

    /// Whether the server refuses `sql` for want of a right. A table that does not exist is no refusal.
    pub fn is_denied(&self, sql: &str) -> Result<bool> {
        self.with(async |connection| {
            Ok(
                match with_stall_timeout(connection.query_drop(sql)).await? {
                    Err(mysql_async::Error::Server(said)) if said.code == TABLE_DENIED => Ok(true),
                    Err(mysql_async::Error::Server(said)) if said.code == NO_SUCH_TABLE => {
                        Ok(false)
                    }
                    other => other.map(|()| false),
                },
            )
        })
    }

    pub fn columns_of(&self, sql: &str) -> Result<Vec<mysql_async::Column>> {
        self.with(async |connection| with_stall_timeout(connection.prep(sql)).await)
            .map(|statement| statement.columns().to_vec())
    }

    /// By the binary protocol, since the text one rounds a FLOAT to six digits.
    pub fn stream(
        &self,
        sql: &str,
        mut each: impl FnMut(Vec<mysql_async::Value>) -> Result<()>,
    ) -> Result<()> {
        let mut refused = Ok(());
        let warnings: Result<Vec<(String, u16, String)>> = self.with(async |connection| {
            let (options, id) = (connection.opts().clone(), connection.id());
            let mut rows = match with_stall_timeout(connection.exec_iter(sql, ())).await? {
                Ok(rows) => rows,
                Err(error) => return Ok(Err(error)),
            };
            loop {
                match with_stall_timeout(rows.next()).await? {
                    // What is still on its way is read and dropped, so that the snapshot serves the other tables.
                    Ok(Some(_)) if refused.is_err() => {}
                    Ok(Some(row)) => {
                        refused = each(row.unwrap());
                        if refused.is_err() {
                            _ = tokio::time::timeout(
                                CANCEL_TIMEOUT,
                                kill(options.clone(), "QUERY", id),
                            )
                            .await;
                        }
                    }
                    Ok(None) => break,
                    Err(error) => return Ok(Err(error)),
                }
            }
            drop(rows);
            if connection.get_warnings() == 0 {
                Ok(Ok(Vec::new()))
            } else {
                with_stall_timeout(connection.query("SHOW WARNINGS")).await
            }
        });
        match refused
            .and(warnings)?
            .into_iter()
            .find(|(_, code, _)| VALUE_WAS_LOST.contains(code))
        {
            Some((.., said)) => Err(Error::new(said)),
            None => Ok(()),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(connection) = self
            .connection
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
        {
            _ = self.runtime.block_on(async {
                tokio::time::timeout(Duration::from_secs(1), connection.disconnect()).await
            });
        }
    }
}
