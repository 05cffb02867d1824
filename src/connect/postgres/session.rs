//! One read-only snapshot of a server, shared by as many connections as there are jobs.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use futures_util::TryStreamExt;
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{Client, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::link::{Link, answer, explain};
use super::options::{Attempt, Options};
use crate::base::{Error, Limits, Result};

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// `row_security = off` turns rows that a policy would hide into an error. The other settings fix the text of
/// types that are compared by it. All are local to the transaction, so a pooled connection keeps none.
const SETTINGS: &str = "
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
    attempt: Attempt,
    tls: MakeRustlsConnect,
    /// By which further connections join the snapshot. `None` if there are to be none.
    exported: Option<String>,
    pool: Mutex<Pool>,
    freed: Condvar,
    is_lost: AtomicBool,
}

struct Pool {
    /// It holds every table's lock, and the snapshot itself. `None` while it is in use.
    first: Option<Link>,
    further: Vec<Link>,
    may_open: usize,
}

impl Session {
    pub fn open(options: &Options) -> Result<Session> {
        let mut tls = options.tls()?.client_config()?;
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        let (tls, mut failure) = (
            MakeRustlsConnect::new(tls),
            Error::new("the URL names no server"),
        );
        for attempt in options.attempts()? {
            match Link::open(
                &attempt,
                &tls,
                &format!("{BEGIN}; {SETTINGS}; SAVEPOINT step"),
            ) {
                Ok(first) => return Session::share(first, attempt, tls),
                Err(error) => {
                    failure =
                        error.within(format!("cannot connect to PostgreSQL at {}", attempt.label))
                }
            }
        }
        Err(
            match options
                .open_password_file()
                .filter(|_| failure.to_string().contains("password"))
            {
                Some(path) => failure.help(format!(
                    "{} is not used while others can read it: run chmod 600 on it",
                    path.display()
                )),
                None => failure,
            },
        )
    }

    fn share(mut first: Link, attempt: Attempt, tls: MakeRustlsConnect) -> Result<Session> {
        const MAY_EXPORT: &str = "SELECT pg_catalog.has_function_privilege('pg_catalog.pg_export_snapshot()', 'EXECUTE')";
        let may_open = Limits::get().jobs - 1;
        let exported = first.run(async |client| {
            if may_open == 0 || !get::<bool>(&answer(client.query_one(MAY_EXPORT, &[])).await?, 0)?
            {
                return Ok(None);
            }
            // No snapshot can be exported under a savepoint.
            answer(client.batch_execute("RELEASE step")).await?;
            let name = get(
                &answer(client.query_one("SELECT pg_catalog.pg_export_snapshot()", &[])).await?,
                0,
            )?;
            answer(client.batch_execute("SAVEPOINT step"))
                .await
                .map(|()| Some(name))
        })?;
        let pool = Pool {
            first: Some(first),
            further: Vec::new(),
            may_open: exported.as_ref().map_or(0, |_| may_open),
        };
        Ok(Session {
            attempt,
            tls,
            exported,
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

    fn pool_when(&self, ready: impl Fn(&Pool) -> bool) -> MutexGuard<'_, Pool> {
        self.freed
            .wait_while(self.pool(), |pool| !ready(pool))
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Once the first connection is lost, so are its locks, and no later read could be trusted.
    fn check_not_lost(&self) -> Result<()> {
        match self.is_lost.load(Ordering::Relaxed) {
            true => Err(Error::new("the connection was lost earlier").help("run again")),
            false => Ok(()),
        }
    }

    fn on_first<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let first = self.pool_when(|pool| pool.first.is_some()).first.take();
        self.run_first(
            first.ok_or_else(|| Error::new("the connection is gone"))?,
            work,
        )
    }

    fn run_first<T>(
        &self,
        mut first: Link,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        // Even after a panic it goes back, or other threads would wait for it for ever.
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
        // A query locks every index of its table, and would keep those locks to the end of the snapshot.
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
        pool.may_open -= usize::from(idle.is_none());
        drop(pool);
        // A server that allows no more connections is read through the first.
        let Some(mut link) = idle.or_else(|| self.join().ok()) else {
            return self.on_first(work);
        };
        // An ALTER that waits for the first connection's lock would keep this one waiting behind it for ever.
        let lock = format!("SELECT FROM {from} LIMIT 0");
        let result = match link.run(async |client| answer(client.batch_execute(&lock)).await) {
            Ok(()) => link.run(work),
            Err(_) => self.on_first(work),
        };
        self.pool().further.extend((!link.is_lost).then_some(link));
        self.freed.notify_all();
        result
    }

    fn join(&self) -> Result<Link> {
        let snapshot = self
            .exported
            .as_deref()
            .unwrap_or_default()
            .replace('\'', "''");
        let begin = format!(
            "{BEGIN}; SET TRANSACTION SNAPSHOT '{snapshot}'; {SETTINGS}; SET LOCAL lock_timeout = '1s'; SAVEPOINT step"
        );
        Link::open(&self.attempt, &self.tls, &begin)
    }

    pub fn query(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        self.on_first(async |client| answer(client.query(sql, parameters)).await)
    }

    pub fn one(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Row> {
        self.on_first(async |client| answer(client.query_one(sql, parameters)).await)
    }

    /// As [`Session::one`], after the statement `first`. If `accept` takes the row, the locks of both last to the end.
    pub fn locking<T>(
        &self,
        first: Option<&str>,
        sql: &str,
        parameters: &[&(dyn ToSql + Sync)],
        accept: impl Fn(&Row) -> Result<T>,
    ) -> Result<T> {
        self.on_first(async |client| {
            if let Some(first) = first {
                answer(client.batch_execute(first)).await?;
            }
            let accepted = accept(&answer(client.query_one(sql, parameters)).await?)?;
            answer(client.batch_execute("RELEASE step; SAVEPOINT step"))
                .await
                .map(|()| accepted)
        })
    }

    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        self.on_first(async |client| answer(client.prepare(sql)).await)
    }

    /// One row of totals over the whole of `from`.
    pub fn totals(&self, selected: &str, from: &str) -> Result<Row> {
        self.on_any(from, async |client| {
            answer(client.query_one(&format!("SELECT {selected} FROM {from}"), &[])).await
        })
    }

    pub fn any_row(&self, from: &str) -> Result<bool> {
        let query = format!("SELECT FROM {from} LIMIT 1");
        self.on_any(from, async |client| {
            Ok(!answer(client.query(&query, &[])).await?.is_empty())
        })
    }

    /// Gives `each` every message of a binary COPY. The server sends one for each row.
    pub fn copy(
        &self,
        selected: &str,
        from: &str,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.on_any(from, async |client| {
            let copy = format!("COPY (SELECT {selected} FROM {from}) TO STDOUT (FORMAT binary)");
            let mut messages = pin!(answer(client.copy_out(&copy)).await?);
            while let Some(message) = answer(messages.try_next()).await? {
                each(&message)?;
            }
            Ok(())
        })
    }
}

pub fn get<T: FromSqlOwned>(row: &Row, index: usize) -> Result<T> {
    row.try_get(index).map_err(explain)
}
