//! One read-only snapshot of a server, shared by as many connections as there are jobs.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use futures_util::TryStreamExt;
use futures_util::future::{self, Either};
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};
use tokio_postgres::{Client, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::link::{Link, answer, explain};
use super::options::{Attempt, Options};
use crate::base::{Error, Limits, Result, verbose};
use crate::connect::digests;
use crate::connect::throttle::Throttle;
use crate::connect::timeouts::unless_other_fails;

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// The settings of every connection. All are local to the transaction, so a pooled connection keeps
/// none.
///
/// `row_security = off` turns rows that a policy would hide into an error. The settings of zone and
/// style fix the text of the types that are compared by their text.
const SETTINGS: &str = "
    SET LOCAL row_security = off;
    SET LOCAL statement_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL lock_timeout = '30s';
    SELECT pg_catalog.set_config('transaction_timeout', '0', true)
    WHERE pg_catalog.current_setting('transaction_timeout', true) IS NOT NULL";

/// The settings that decide how the server reads and prints values.
pub const FORMATS: &str = "
    SET LOCAL TimeZone = 'UTC';
    SET LOCAL DateStyle = 'ISO, YMD';
    SET LOCAL IntervalStyle = 'postgres';
    SET LOCAL extra_float_digits = 3;
    SET LOCAL bytea_output = 'hex'";

/// A snapshot of one database, and the connections that read it.
pub struct Session {
    /// The server that accepted the first connection.
    attempt: Attempt,
    tls: MakeRustlsConnect,
    /// The name by which further connections join the snapshot. `None` if there are to be none.
    snapshot_name: Option<String>,
    pool: Mutex<Pool>,
    /// Wakes the threads that wait for a connection.
    freed: Condvar,
    /// Whether the first connection was lost.
    is_lost: AtomicBool,
    is_link_slow: OnceLock<bool>,
    throttle: Throttle,
}

/// A query's parameter that knows its type, which saves the round trip of asking for that.
pub trait Parameter: ToSql + Sync {
    fn sql_type(&self) -> Type;
}

macro_rules! parameters {
    ($($rust:ty => $sql:ident),*) => {
        $(impl Parameter for $rust {
            fn sql_type(&self) -> Type {
                Type::$sql
            }
        })*
    };
}

parameters!(u32 => OID, i32 => INT4, String => TEXT, Vec<u32> => OID_ARRAY, Vec<i32> => INT4_ARRAY);

/// How the server sends text.
#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    Utf8,
    /// As the bytes that it has, unchecked.
    AsStored,
}

/// What takes a lock: a statement, if one is needed, and then a query of one row.
pub struct Locking {
    pub statement: Option<String>,
    pub query: String,
}

/// The connections that are not in use.
struct Pool {
    /// The connection that holds the snapshot itself, and every table's lock. `None` while it is
    /// in use.
    first: Option<Link>,
    further: Vec<Link>,
    /// How many more connections may be opened.
    may_open: usize,
}

impl Session {
    /// Takes a snapshot on the first server of `options` that accepts a connection.
    pub fn open(options: &Options) -> Result<Session> {
        let mut tls = options.tls()?.client_config()?;
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        let tls = MakeRustlsConnect::new(tls);
        let begin = format!("{BEGIN}; {SETTINGS}; {FORMATS}; SAVEPOINT step");
        let mut failure = Error::new("the URL names no server");
        for mut attempt in options.attempts()? {
            match Link::open_either_way(&mut attempt, &tls, &begin) {
                Ok(first) => return Session::share(first, attempt, tls),
                Err(error) => {
                    let label = &attempt.label;
                    failure = error.within(format!("cannot connect to PostgreSQL at {label}"));
                }
            }
        }
        if let Some(path) = options.exposed_password_file()
            && failure.to_string().contains("password")
        {
            return Err(failure.help(format!(
                "{} is not used while others can read it: run chmod 600 on it",
                path.display()
            )));
        }
        Err(failure)
    }

    /// Makes a session of the first connection, and shares its snapshot if there are several jobs.
    fn share(mut first: Link, attempt: Attempt, tls: MakeRustlsConnect) -> Result<Session> {
        let other_jobs = Limits::get().jobs - 1;
        let snapshot_name = if other_jobs == 0 {
            None
        } else {
            first.run(export_snapshot)?
        };
        let pool = Pool {
            first: Some(first),
            further: Vec::new(),
            may_open: if snapshot_name.is_some() {
                other_jobs
            } else {
                0
            },
        };
        Ok(Session {
            attempt,
            tls,
            snapshot_name,
            pool: Mutex::new(pool),
            freed: Condvar::new(),
            is_lost: false.into(),
            is_link_slow: OnceLock::new(),
            throttle: Throttle::default(),
        })
    }

    /// `host:port/database`
    pub fn label(&self) -> &str {
        &self.attempt.label
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until the pool is `ready`, and locks it.
    fn pool_when(&self, ready: impl Fn(&Pool) -> bool) -> MutexGuard<'_, Pool> {
        self.freed
            .wait_while(self.pool(), |pool| !ready(pool))
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails if the first connection was lost. Its locks went with it, so no later read could be
    /// trusted.
    fn check_not_lost(&self) -> Result<()> {
        if self.is_lost.load(Ordering::Relaxed) {
            return Err(Error::new("the connection was lost earlier").help("run again"));
        }
        Ok(())
    }

    /// Runs `work` on the first connection, once that is free.
    fn on_first<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let first = self.pool_when(|pool| pool.first.is_some()).first.take();
        let first = first.ok_or_else(|| Error::new("the connection is gone"))?;
        self.run_first(first, work)
    }

    /// Runs `work` on the first connection, which the caller took from the pool, and puts it back.
    fn run_first<T>(
        &self,
        mut first: Link,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        // The connection goes back even after a panic, or other threads would wait for it for ever.
        let result = catch_unwind(AssertUnwindSafe(|| {
            self.check_not_lost().and_then(|()| first.run(work))
        }));
        self.is_lost
            .fetch_or(first.is_lost || result.is_err(), Ordering::Relaxed);
        self.pool().first = Some(first);
        self.freed.notify_all();
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Runs `work`, which reads the table `from`, on any connection that is free.
    ///
    /// Its request has to go through [`releasing`].
    fn on_any<T>(&self, from: &str, mut work: impl AsyncFnMut(&Client) -> Result<T>) -> Result<T> {
        self.check_not_lost()?;
        let mut pool = self.pool_when(|pool| {
            pool.first.is_some() || !pool.further.is_empty() || pool.may_open > 0
        });
        if let Some(first) = pool.first.take() {
            drop(pool);
            return self.run_first(first, work);
        }
        let idle = pool.further.pop();
        if idle.is_none() {
            pool.may_open -= 1;
        }
        drop(pool);
        // A server that allows no more connections is read through the first.
        let Some(mut link) = idle.or_else(|| self.join_snapshot().ok()) else {
            return self.on_first(work);
        };
        // An ALTER that waits for the first connection's lock would keep this connection waiting
        // behind it for ever. So this one tries briefly to lock the table, and otherwise leaves the
        // work to the first. Both are sent at once: if the lock fails, the work has no rows either.
        let lock = format!("SELECT FROM {from} LIMIT 0");
        let mut is_locked = false;
        let mut result = link.run(async |client| {
            let locking = async {
                answer(client.batch_execute(&lock)).await?;
                is_locked = true;
                Ok(())
            };
            let (locked, done) = future::join(unless_other_fails(locking), work(client)).await;
            locked?.and(done)
        });
        if !is_locked {
            result = self.on_first(work);
        }
        if !link.is_lost {
            self.pool().further.push(link);
        }
        self.freed.notify_all();
        result
    }

    /// Opens a further connection that sees the same snapshot.
    fn join_snapshot(&self) -> Result<Link> {
        let snapshot = self
            .snapshot_name
            .as_deref()
            .unwrap_or_default()
            .replace('\'', "''");
        let begin = format!(
            "{BEGIN}; SET TRANSACTION SNAPSHOT '{snapshot}'; {SETTINGS}; {FORMATS}; \
             SET LOCAL lock_timeout = '1s'; SAVEPOINT step"
        );
        Link::open(&self.attempt, &self.tls, &begin)
    }

    pub fn query(&self, sql: &str, parameters: &[&dyn Parameter]) -> Result<Vec<Row>> {
        self.on_first(async |client| rows(client, sql, parameters).await)
    }

    /// Runs a query that returns exactly one row.
    pub fn one(&self, sql: &str, parameters: &[&dyn Parameter]) -> Result<Row> {
        only_row(self.query(sql, parameters)?)
    }

    /// Runs all of `locks` at once. If `accept` takes the row of each, their locks last until the
    /// snapshot ends.
    pub fn locking<T>(
        &self,
        locks: &[Locking],
        accept: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.on_first(async |client| {
            let lock = async |Locking { statement, query }: &Locking| {
                if let Some(statement) = statement {
                    logged(statement, client.batch_execute(statement)).await?;
                }
                accept(&only_row(rows(client, query, &[]).await?)?)
            };
            let accepted = future::try_join_all(locks.iter().map(lock)).await?;
            // Moving the savepoint past the locks keeps later rollbacks from releasing them.
            answer(client.batch_execute("RELEASE step; SAVEPOINT step")).await?;
            Ok(accepted)
        })
    }

    /// As [`digests::is_link_slow`].
    pub fn is_link_slow(&self) -> bool {
        let fetch = |bytes: usize| {
            let query = format!("SELECT pg_catalog.repeat('x', {bytes})");
            self.on_first(async |client| {
                let (fetched, time) = digests::timed(answer(client.query_typed(&query, &[]))).await;
                fetched.map(|_| time)
            })
        };
        *self
            .is_link_slow
            .get_or_init(|| digests::is_link_slow(fetch))
    }

    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        self.on_first(async |client| answer(client.prepare(sql)).await)
    }

    /// Returns the one row of totals that `selected` computes over the whole of `from`.
    pub fn totals(&self, selected: &str, from: &str) -> Result<Row> {
        let query = format!("SELECT {selected} FROM {from}");
        self.on_any(from, async |client| {
            only_row(releasing(client, rows(client, &query, &[])).await?)
        })
    }

    /// Whether `from` has at least one row.
    pub fn any_row(&self, from: &str) -> Result<bool> {
        let query = format!("SELECT FROM {from} LIMIT 1");
        self.on_any(from, async |client| {
            Ok(!releasing(client, rows(client, &query, &[]))
                .await?
                .is_empty())
        })
    }

    /// Gives `visit` every message of a binary COPY of `query`, which reads at most the table `from`.
    /// The server sends one for each row.
    pub fn copy(
        &self,
        query: &str,
        from: &str,
        text: Text,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let copy = format!("COPY ({query}) TO STDOUT (FORMAT binary)");
        self.on_any(from, async |client| {
            let started = Instant::now();
            let statement = answer(client.prepare(&copy)).await?;
            if text == Text::AsStored {
                // The rollback that follows the COPY undoes this too.
                answer(client.batch_execute("SET LOCAL client_encoding = 'SQL_ASCII'")).await?;
            }
            let copying = async {
                let mut messages = pin!(answer(client.copy_out(&statement)).await?);
                while let Some(message) = answer(messages.try_next()).await? {
                    self.throttle.pay(message.len());
                    visit(&message)?;
                }
                Ok(())
            };
            releasing(client, copying).await?;
            verbose::query("PostgreSQL", &copy, started);
            Ok(())
        })
    }
}

/// Waits for `request`, which has to send its query as soon as it is polled.
///
/// A query locks every index of its table, and would keep those locks to the end of the snapshot. So a
/// rollback that releases them is sent right behind it, which costs no round trip of its own.
async fn releasing<T>(client: &Client, request: impl Future<Output = Result<T>>) -> Result<T> {
    let request = pin!(unless_other_fails(request));
    let rollback = pin!(client.batch_execute("ROLLBACK TO step"));
    match future::select(request, rollback).await {
        Either::Left((result, rollback)) => {
            let answered = result??;
            answer(rollback).await.map(|()| answered)
        }
        Either::Right((rolled_back, request)) => {
            let answered = request.await??;
            rolled_back.map(|()| answered).map_err(explain)
        }
    }
}

async fn rows(client: &Client, sql: &str, parameters: &[&dyn Parameter]) -> Result<Vec<Row>> {
    let mut typed: Vec<(&(dyn ToSql + Sync), Type)> = Vec::new();
    for &parameter in parameters {
        typed.push((parameter, parameter.sql_type()));
    }
    logged(sql, client.query_typed(sql, &typed)).await
}

fn only_row(rows: Vec<Row>) -> Result<Row> {
    let [row] = <[Row; 1]>::try_from(rows)
        .map_err(|_| Error::new("the server's catalog gave an unexpected answer"))?;
    Ok(row)
}

/// Waits for the answer to `sql`, and logs how long that took.
async fn logged<T>(
    sql: &str,
    asked: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let started = Instant::now();
    let result = answer(asked).await;
    verbose::query("PostgreSQL", sql, started);
    result
}

/// Exports the connection's snapshot and returns its name, or `None` if the user may not do that.
/// Before PostgreSQL 10, nobody may on a standby.
async fn export_snapshot(client: &Client) -> Result<Option<String>> {
    const MAY_EXPORT: &str =
        "SELECT pg_catalog.has_function_privilege('pg_catalog.pg_export_snapshot()', 'EXECUTE')
            AND (pg_catalog.current_setting('server_version_num')::int >= 100000
                OR NOT pg_catalog.pg_is_in_recovery())";
    let row = only_row(rows(client, MAY_EXPORT, &[]).await?)?;
    let may_export: bool = get(&row, 0)?;
    if !may_export {
        return Ok(None);
    }
    // No snapshot can be exported under a savepoint.
    let ((), exported, ()) = future::try_join3(
        answer(client.batch_execute("RELEASE step")),
        rows(client, "SELECT pg_catalog.pg_export_snapshot()", &[]),
        answer(client.batch_execute("SAVEPOINT step")),
    )
    .await?;
    get(&only_row(exported)?, 0).map(Some)
}

/// Reads one cell of a row, and fails where the driver's own `get` would panic.
pub fn get<T: FromSqlOwned>(row: &Row, index: usize) -> Result<T> {
    row.try_get(index).map_err(explain)
}
