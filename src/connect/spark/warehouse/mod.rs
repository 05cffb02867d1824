//! A Databricks SQL warehouse, through its Statement Execution API.
//!
//! | what | where |
//! |---|---|
//! | the URL, requests, and trying again | `address`, `http` |
//! | running a statement, and checking that its result is whole | `statement` |
//! | views and uploaded rows, for an API that has no sessions | `views`, `literals` |

mod address;
mod http;
mod literals;
mod statement;
mod views;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::session::{Cluster, Session, Visit};
use super::source::Source;
use crate::base::{Error, ErrorKind, Result};
use address::Address;
use http::Api;
use views::Views;

/// The API takes no longer statement.
const MAX_STATEMENT_BYTES: usize = 16 << 20;

pub struct Warehouse {
    api: Arc<Api>,
    name: String,
    views: Views,
    is_lost: AtomicBool,
}

impl Warehouse {
    /// Reaches the warehouse at a `databricks://` URL, which starts it if it has stopped.
    pub fn open(url: &str) -> Result<Warehouse> {
        let mut warehouse = Warehouse {
            api: Arc::new(Api::new(Address::parse(url)?)?),
            name: String::new(),
            views: Views::default(),
            is_lost: false.into(),
        };
        let label = warehouse.label();
        let version = warehouse.texts("SELECT version()");
        let version =
            version.map_err(|error| error.within(format!("cannot connect to {label}")))?;
        // The release is followed by a commit's hash.
        let version = version.concat().concat();
        let release = version.split(' ').next().unwrap_or_default();
        warehouse.name = format!("Databricks SQL warehouse, on Spark {release}");
        Ok(warehouse)
    }

    /// Fails unless the warehouse computes as the comparison's SQL assumes. The API can set nothing.
    pub fn check_fit_as_engine(&self) -> Result<()> {
        let help =
            "change that in the workspace's SQL configuration parameters, or set no `engine`";
        let zone = self.texts("SELECT current_timezone()")?.concat().concat();
        if !["UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"].contains(&zone.as_str()) {
            let cause = format!("the warehouse's TIMEZONE is {zone}, and an engine needs UTC");
            return Err(Error::new(cause).help(help));
        }
        match self.texts("SELECT CAST('not a number' AS INT)") {
            Ok(_) => {
                let cause =
                    "the warehouse's ANSI_MODE is off, so an overflow could hide a difference";
                Err(Error::new(cause).help(help))
            }
            Err(error) if error.cause.to_string().contains("CAST_INVALID_INPUT") => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn too_long() -> Error {
    Error::new(
        "with its rows as literals, a statement is larger than the warehouse's limit of 16 MB",
    )
    .help("only Delta tables that are named by the engine's own URL stay there: compare this one with no `engine`")
    // The engine must not take this for a setting that fails on some row.
    .of_kind(ErrorKind::Connection)
}

impl Session for Warehouse {
    fn label(&self) -> &str {
        &self.api.address.label
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn stream(&self, query: &str, visit: &mut Visit) -> Result<()> {
        let sql = self.views.defined_before(query);
        let outcome = if sql.len() > MAX_STATEMENT_BYTES {
            Err(too_long())
        } else {
            statement::run(&self.api, &sql, visit)
        };
        if outcome
            .as_ref()
            .is_err_and(|error| error.kind == ErrorKind::Connection)
        {
            self.is_lost.store(true, Ordering::Relaxed);
        }
        outcome
    }

    fn view(&self, name: &str, source: Source) -> Result<Option<String>> {
        let query = match source {
            Source::Query(query) => query.to_owned(),
            Source::Upload(batch) => literals::query(batch)?,
            Source::Read { .. } => {
                return Err(Error::new(
                    "a warehouse reads only the tables of its catalog",
                ));
            }
        };
        if query.len() > MAX_STATEMENT_BYTES {
            return Err(too_long());
        }
        self.views.add(name, query);
        Ok(None)
    }

    fn forget(&self, name: &str, _: Option<String>) -> Result<()> {
        self.views.remove(name);
        Ok(())
    }

    fn keeps_results(&self) -> bool {
        false
    }

    fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }
}
