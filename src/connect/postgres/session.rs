//! One read-only snapshot of a server, shared by as many connections as there are jobs.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use futures_util::TryStreamExt;
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::link::{Link, answer, explain};
use super::options::{Attempt, Options};
use crate::base::{Error, Limits, Result, verbose};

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
    SET LOCAL lock_timeout = '30s'";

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
        for attempt in options.attempts()? {
            match Link::open(&attempt, &tls, &begin) {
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
    fn on_any<T>(&self, from: &str, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        // A query locks every index of its table, and would keep those locks to the end of the
        // snapshot. Rolling back releases them.
        let work = async |client: &Client| {
            let result = work(client).await?;
            answer(client.batch_execute("ROLLBACK TO step"))
                .await
                .map(|()| result)
        };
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
        // work to the first.
        let lock = format!("SELECT FROM {from} LIMIT 0");
        let result = match link.run(async |client| answer(client.batch_execute(&lock)).await) {
            Ok(()) => link.run(work),
            Err(_) => self.on_first(work),
        };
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

    pub fn query(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        self.on_first(async |client| logged(sql, client.query(sql, parameters)).await)
    }

    /// Runs a query that returns exactly one row.
    pub fn one(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Row> {
        self.on_first(async |client| logged(sql, client.query_one(sql, parameters)).await)
    }

    /// Runs the statement `before`, if there is one, and then a query of one row.
    ///
    /// If `accept` takes the row, the locks of both last until the snapshot ends.
    pub fn locking<T>(
        &self,
        before: Option<&str>,
        sql: &str,
        parameters: &[&(dyn ToSql + Sync)],
        accept: impl Fn(&Row) -> Result<T>,
    ) -> Result<T> {
        self.on_first(async |client| {
            if let Some(statement) = before {
                logged(statement, client.batch_execute(statement)).await?;
            }
            let row = logged(sql, client.query_one(sql, parameters)).await?;
            let accepted = accept(&row)?;
            // Moving the savepoint past the locks keeps later rollbacks from releasing them.
            answer(client.batch_execute("RELEASE step; SAVEPOINT step")).await?;
            Ok(accepted)
        })
    }

    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        self.on_first(async |client| answer(client.prepare(sql)).await)
    }

    /// Returns the one row of totals that `selected` computes over the whole of `from`.
    pub fn totals(&self, selected: &str, from: &str) -> Result<Row> {
        let query = format!("SELECT {selected} FROM {from}");
        self.on_any(from, async |client| {
            logged(&query, client.query_one(&query, &[])).await
        })
    }

    /// Whether `from` has at least one row.
    pub fn any_row(&self, from: &str) -> Result<bool> {
        let query = format!("SELECT FROM {from} LIMIT 1");
        self.on_any(from, async |client| {
            Ok(!logged(&query, client.query(&query, &[])).await?.is_empty())
        })
    }

    /// Gives `visit` every message of a binary COPY. The server sends one for each row.
    pub fn copy(
        &self,
        selected: &str,
        from: &str,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.on_any(from, async |client| {
            let copy = format!("COPY (SELECT {selected} FROM {from}) TO STDOUT (FORMAT binary)");
            let started = Instant::now();
            let mut messages = pin!(answer(client.copy_out(&copy)).await?);
            while let Some(message) = answer(messages.try_next()).await? {
                visit(&message)?;
            }
            verbose::query("PostgreSQL", &copy, started);
            Ok(())
        })
    }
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
async fn export_snapshot(client: &Client) -> Result<Option<String>> {
    const MAY_EXPORT: &str =
        "SELECT pg_catalog.has_function_privilege('pg_catalog.pg_export_snapshot()', 'EXECUTE')";
    let row = answer(client.query_one(MAY_EXPORT, &[])).await?;
    let may_export: bool = get(&row, 0)?;
    if !may_export {
        return Ok(None);
    }
    // No snapshot can be exported under a savepoint.
    answer(client.batch_execute("RELEASE step")).await?;
    let row = answer(client.query_one("SELECT pg_catalog.pg_export_snapshot()", &[])).await?;
    let name: String = get(&row, 0)?;
    answer(client.batch_execute("SAVEPOINT step")).await?;
    Ok(Some(name))
}

/// Reads one cell of a row, and fails where the driver's own `get` would panic.
pub fn get<T: FromSqlOwned>(row: &Row, index: usize) -> Result<T> {
    row.try_get(index).map_err(explain)
}
