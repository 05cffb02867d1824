//! One read-only snapshot of a MySQL or MariaDB server.

use std::pin::pin;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, DriverError, Opts, OptsBuilder, Params, SslOpts};
use tokio::runtime::Runtime;

use super::parameters::{Parameters, TlsChoice};
use crate::base::interrupt::on_interrupt;
use crate::base::{Error, RedactableText, Result, verbose};
use crate::connect::digests;
use crate::connect::throttle::Throttle;
use crate::connect::timeouts::{
    CANCEL_TIMEOUT, CONNECT_TIMEOUT, try_briefly, unless_other_fails, with_stall_timeout,
};
use crate::connect::tls::CertificateFault;
use crate::connect::url::Url;

/// The statements that set up a connection and take its snapshot.
///
/// `sql_select_limit` is lifted because a server-wide one would cut every table short without a
/// word. `group_concat_max_len` is for digests.
const BEGIN: &str = "
    SET NAMES utf8mb4;
    SET time_zone = '+00:00', sql_select_limit = 18446744073709551615, sql_big_selects = 1, \
        lock_wait_timeout = 30, group_concat_max_len = 1073741824,
        net_write_timeout = 86400, wait_timeout = 86400;
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    START TRANSACTION WITH CONSISTENT SNAPSHOT";
/// Not every server knows each of these settings, so their errors are ignored.
const OPTIONAL_SETTINGS: [&str; 3] = [
    "SET max_execution_time = 0",
    "SET information_schema_stats_expiry = 0",
    "SET max_statement_time = 0",
];
/// Warnings that the server sent NULL in place of a large value, or cut one short.
const VALUE_WAS_LOST: [u16; 2] = [1260, 1301];
const LOGIN_HELP: &str =
    "use a user who is identified with caching_sha2_password, mysql_native_password or ed25519";
const OLDEST_VERSION: (u16, u16, u16) = (5, 7, 0);
const LOGIN_DENIED: u16 = 1045;
const TABLE_DENIED: u16 = 1142;
const NO_SUCH_TABLE: u16 = 1146;
/// Errors that quote only the names of users, databases, tables and columns.
const ABOUT_ACCESS: [u16; 6] = [1044, 1049, 1054, TABLE_DENIED, 1143, NO_SUCH_TABLE];

/// One connection, which holds the snapshot and runs one query at a time.
pub struct Session {
    /// `host:port/database`
    pub label: String,
    pub database: String,
    version: (u16, u16, u16),
    /// `None` once the connection has stalled and was given up.
    connection: Mutex<Option<Conn>>,
    runtime: Runtime,
    is_link_slow: OnceLock<bool>,
    throttle: Throttle,
}

/// A warning's level, code and message.
type Warning = (String, u16, String);

/// Turns the driver's error into one for the user, with advice where there is some.
fn explain(error: mysql_async::Error) -> Error {
    match error {
        mysql_async::Error::Server(failure) if failure.code == LOGIN_DENIED => {
            Error::new(failure.message).help("give the password in the URL or in MYSQL_PWD")
        }
        mysql_async::Error::Server(failure) if ABOUT_ACCESS.contains(&failure.code) => {
            Error::new(failure.message)
        }
        // A view or a query can fail on a row in any way, and the server then quotes the value.
        mysql_async::Error::Server(failure) => {
            Error::new(RedactableText::default().any_data(failure.message))
        }
        mysql_async::Error::Driver(DriverError::UnknownAuthPlugin { name }) => {
            Error::new(format!("the login method {name} is not supported")).help(LOGIN_HELP)
        }
        mysql_async::Error::Driver(DriverError::MysqlOldPasswordDisabled) => {
            Error::new("the login method mysql_old_password is not supported").help(LOGIN_HELP)
        }
        mysql_async::Error::Driver(DriverError::CleartextPluginDisabled) => {
            Error::new("the server asks for the password in the clear, which is sent only over TLS")
                .help("set ssl-mode=REQUIRED, or one that verifies")
        }
        other if has_no_usable_tls(&other) => {
            Error::new("the server offers no TLS of version 1.2 or later with a modern cipher and a version 3 certificate")
                .help("reach it through a tunnel, with ssl-mode=DISABLED")
        }
        other => explain_connection(&other.to_string().replace("Input/output error: ", "")),
    }
}

fn explain_connection(cause: &str) -> Error {
    match CertificateFault::of(cause) {
        Some(CertificateFault::OtherName) => Error::new(cause)
            .help("use a name that it has, or ssl-mode=VERIFY_CA to check only who signed it"),
        Some(CertificateFault::IsAuthority) => Error::new(CertificateFault::IS_AUTHORITY)
            .help("use one with CA:FALSE and a subjectAltName, or ssl-mode=REQUIRED with no ssl-ca, which checks no certificate"),
        Some(CertificateFault::UnknownSigner) => {
            Error::new(cause).help("set ssl-ca to the certificate of the authority that signed it")
        }
        None => Error::new(cause)
            .help("check the host, the port and ssl-mode, and that the server is running"),
    }
}

/// Whether the server has no TLS, or only such as old builds of MySQL have. The driver passes on
/// nothing but the text of the latter's error.
fn has_no_usable_tls(error: &mysql_async::Error) -> bool {
    const SIGNS: [&str; 5] = [
        "UnsupportedCertVersion",
        "corrupt message",
        "peer is incompatible",
        "alert: HandshakeFailure",
        "alert: ProtocolVersion",
    ];
    match error {
        mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) => true,
        mysql_async::Error::Io(cause) => SIGNS.iter().any(|sign| cause.to_string().contains(sign)),
        _ => false,
    }
}

/// Quotes a name for MySQL's SQL.
pub fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Changes `options` to check who signed the certificate, and not the name in it.
///
/// The driver forgives a wrong name if the text of the error has the word "NotValidForName". rustls no
/// longer writes that word, but it quotes the name that was expected, so the word is given as that
/// name. The server is sent it too, and a proxy may route by it: hence the real name is tried first.
fn for_any_name(options: SslOpts) -> SslOpts {
    options
        .with_danger_skip_domain_validation(true)
        .with_danger_tls_hostname_override(Some("NotValidForName"))
}

/// Connects, and takes the snapshot.
async fn connect_and_begin(
    options: OptsBuilder,
    tls: TlsChoice,
) -> Result<Conn, mysql_async::Error> {
    // Managed services take a token in place of a password, and ask for it in the clear.
    let encrypted = options
        .clone()
        .enable_cleartext_plugin(tls.options.is_some());
    let has_other_name = |error: &mysql_async::Error| {
        CertificateFault::of(&error.to_string()) == Some(CertificateFault::OtherName)
    };
    let mut connection = match Conn::new(encrypted.clone().ssl_opts(tls.options.clone())).await {
        Err(error) if tls.allows_other_name && has_other_name(&error) => {
            Conn::new(encrypted.ssl_opts(tls.options.map(for_any_name))).await?
        }
        Err(error) if tls.allows_plain && has_no_usable_tls(&error) => Conn::new(options).await?,
        other => other?,
    };
    for setting in OPTIONAL_SETTINGS {
        _ = connection.query_drop(setting).await;
    }
    for statement in BEGIN.split(';') {
        connection.query_drop(statement).await?;
    }
    Ok(connection)
}

/// Ends the connection `id`, or its query, from a second connection. Any user may end their own.
///
/// `what` is `CONNECTION` or `QUERY`.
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
        let parameters = Parameters::of(url)?;
        let tls = parameters.tls()?;
        let label = format!("{host}:{port}/{database}");
        let options = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(port)
            .socket(parameters.socket)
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
        let runtime = crate::connect::timeouts::runtime()?;
        let begin = connect_and_begin(options, tls);
        let outcome =
            runtime.block_on(async { tokio::time::timeout(CONNECT_TIMEOUT, begin).await });
        let begun = match outcome {
            Ok(answer) => answer.map_err(explain),
            Err(_) => Err(Error::new(format!(
                "no answer in {} seconds",
                CONNECT_TIMEOUT.as_secs()
            ))),
        };
        let connection =
            begun.map_err(|error| error.within(format!("cannot connect to MySQL at {label}")))?;
        Ok(Session {
            label,
            database,
            version: connection.server_version(),
            connection: Mutex::new(Some(connection)),
            runtime,
            is_link_slow: OnceLock::new(),
            throttle: Throttle::default(),
        })
    }

    /// Before MySQL 8.0.17 and MariaDB 10.4.5, only a stored column can be a FLOAT.
    pub fn can_cast_to_float(&self) -> bool {
        let old_mariadb = (10, 0, 0)..(10, 4, 5);
        self.version >= (8, 0, 17) && !old_mariadb.contains(&self.version)
    }

    /// Runs `work` on the connection. The outer error of `work` is a stall, and the inner one is
    /// the driver's.
    ///
    /// A connection that stalled is given up, since its late answer could be taken for the next
    /// query's.
    fn with_connection<T>(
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
        let options = connection.opts().clone();
        let (id, version) = (connection.id(), connection.server_version());
        let kill_connection = move || try_briefly(kill(options.clone(), "CONNECTION", id));
        let _running = on_interrupt(kill_connection.clone());
        let result = self.runtime.block_on(work(connection));
        if result.is_err() {
            kill_connection();
            // Dropping the connection would wait for the late answer.
            std::mem::forget(slot.take());
        }
        result?.map_err(|error| match version {
            (major, minor, _) if version < OLDEST_VERSION => explain(error).help(format!(
                "this is MySQL {major}.{minor}, and the oldest that is supported is 5.7"
            )),
            _ => explain(error),
        })
    }

    /// Runs a query whose result is small, such as one of the catalog, and returns all its rows.
    pub fn query<T: FromRow + Send + 'static>(
        &self,
        sql: &str,
        parameters: impl Into<Params> + Send,
    ) -> Result<Vec<T>> {
        let started = Instant::now();
        let rows: Vec<mysql_async::Row> = self.with_connection(async |connection| {
            with_stall_timeout(connection.exec(sql, parameters)).await
        })?;
        verbose::query_with_double_quoted_text("MySQL", sql, started);
        rows.into_iter()
            .map(|row| {
                T::from_row_opt(row)
                    .map_err(|_| Error::new("the server's catalog gave an unexpected answer"))
            })
            .collect()
    }

    /// Whether the server refuses `sql` for want of a right. A table that does not exist is no
    /// refusal.
    pub fn is_denied(&self, sql: &str) -> Result<bool> {
        self.with_connection(async |connection| {
            let outcome = with_stall_timeout(connection.query_drop(sql)).await?;
            Ok(match outcome {
                Err(mysql_async::Error::Server(failure)) if failure.code == TABLE_DENIED => {
                    Ok(true)
                }
                Err(mysql_async::Error::Server(failure)) if failure.code == NO_SUCH_TABLE => {
                    Ok(false)
                }
                other => other.map(|()| false),
            })
        })
    }

    /// The columns that a query would return. The query is prepared, and not run.
    pub fn columns_of(&self, sql: &str) -> Result<Vec<mysql_async::Column>> {
        self.with_connection(async |connection| with_stall_timeout(connection.prep(sql)).await)
            .map(|statement| statement.columns().to_vec())
    }

    /// Runs `queries`, which give no rows, in one round trip. Returns the columns of each.
    pub fn columns_of_each(&self, queries: &[String]) -> Result<Vec<Vec<mysql_async::Column>>> {
        let (sql, started) = (queries.join("; "), Instant::now());
        let all = self.with_connection(async |connection| {
            let each = async {
                let mut results = connection.query_iter(&sql).await?;
                let mut all = Vec::new();
                while !results.is_empty() {
                    all.push(results.columns_ref().to_vec());
                    results.collect::<mysql_async::Row>().await?;
                }
                results.drop_result().await.map(|()| all)
            };
            with_stall_timeout(each).await
        })?;
        verbose::query_with_double_quoted_text("MySQL", &sql, started);
        if all.len() != queries.len() {
            return Err(Error::new("the server did not answer every query"));
        }
        Ok(all)
    }

    /// As [`digests::is_link_slow`].
    pub fn is_link_slow(&self) -> bool {
        let fetch = |bytes: usize| {
            self.with_connection(async |connection| {
                let request = connection.query_drop(format!("SELECT REPEAT('x', {bytes})"));
                let (fetched, time) = digests::timed(with_stall_timeout(request)).await;
                Ok(fetched?.map(|()| time))
            })
        };
        *self
            .is_link_slow
            .get_or_init(|| digests::is_link_slow(fetch))
    }

    /// Gives `visit` each row of a query, and fails if the server warns that it lost a value.
    ///
    /// The rows come by the binary protocol, since the text one rounds a FLOAT to six digits.
    pub fn stream(
        &self,
        sql: &str,
        visit: impl FnMut(Vec<mysql_async::Value>) -> Result<()>,
    ) -> Result<()> {
        for (_level, code, message) in self.stream_rows(sql, visit)?.unwrap_or_default() {
            if VALUE_WAS_LOST.contains(&code) {
                return Err(Error::new(message));
            }
        }
        Ok(())
    }

    /// As [`Session::stream`], but it fails on any warning. The server lists only the first of them.
    pub fn stream_with_no_warning(
        &self,
        sql: &str,
        visit: impl FnMut(Vec<mysql_async::Value>) -> Result<()>,
    ) -> Result<()> {
        let Some(warnings) = self.stream_rows(sql, visit)? else {
            return Ok(());
        };
        let first = warnings.into_iter().next().unwrap_or_default().2;
        Err(Error::new(
            RedactableText::from("the server warned: ").any_data(first),
        ))
    }

    /// Gives `visit` each row of a query. If the server had warnings, it returns those that it lists.
    fn stream_rows(
        &self,
        sql: &str,
        mut visit: impl FnMut(Vec<mysql_async::Value>) -> Result<()>,
    ) -> Result<Option<Vec<Warning>>> {
        let started = Instant::now();
        let mut failure = None;
        let warnings = self.with_connection(async |connection| {
            let (options, id) = (connection.opts().clone(), connection.id());
            let cancel = async || {
                _ = tokio::time::timeout(CANCEL_TIMEOUT, kill(options.clone(), "QUERY", id)).await;
            };

            let mut streaming = pin!(async {
                let mut rows = match with_stall_timeout(connection.exec_iter(sql, ())).await? {
                    Ok(rows) => rows,
                    Err(error) => return Ok(Err(error)),
                };
                loop {
                    match with_stall_timeout(rows.next()).await? {
                        // After a failure, the rows that are still on their way are read and dropped,
                        // so that the snapshot can serve the other tables.
                        Ok(Some(_)) if failure.is_some() => {}
                        Ok(Some(row)) => {
                            let cells = row.unwrap();
                            if self.throttle.is_on() {
                                self.throttle
                                    .pay(cells.iter().map(|cell| cell.bin_len() as usize).sum());
                            }
                            failure = visit(cells).err();
                            if failure.is_some() {
                                cancel().await;
                            }
                        }
                        Ok(None) => break,
                        Err(error) => return Ok(Err(error)),
                    }
                }
                drop(rows);
                if connection.get_warnings() == 0 {
                    return Ok(Ok(None));
                }
                let warnings = with_stall_timeout(connection.query("SHOW WARNINGS")).await?;
                Ok(warnings.map(Some))
            });
            match unless_other_fails(streaming.as_mut()).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    cancel().await;
                    streaming.await
                }
            }
        });
        verbose::query_with_double_quoted_text("MySQL", sql, started);
        // The error of `visit` comes first, since cancelling the query causes another.
        failure.map_or(warnings, Err)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let slot = self
            .connection
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(connection) = slot.take() {
            _ = self.runtime.block_on(async {
                tokio::time::timeout(Duration::from_secs(1), connection.disconnect()).await
            });
        }
    }
}
