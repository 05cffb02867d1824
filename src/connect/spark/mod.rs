//! Apache Spark and Databricks SQL warehouses: the tables of a catalog, and the paths and JDBC tables
//! that a cluster reads.

mod catalog;
mod files;
mod in_cluster;
mod jdbc;
mod paths;
mod rows;
mod session;
mod source;
#[cfg(feature = "spark")]
mod spark_connect;
#[cfg(feature = "lake")]
mod warehouse;
#[cfg(any(feature = "spark", feature = "lake"))]
mod wire;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

pub use catalog::connect as catalog;
pub use in_cluster::InCluster;
pub use jdbc::connect as jdbc;
pub use paths::connect as paths;
pub use session::Session;
pub use source::Source;

use crate::base::Result;
use crate::sql::Dialect;

pub const CLUSTER_SCHEME: &str = "sc://";
pub const WAREHOUSE_SCHEME: &str = "databricks://";

/// Opens a new session at an `sc://` or a `databricks://` URL.
pub fn open(url: &str) -> Result<Arc<dyn Session>> {
    if url.starts_with(WAREHOUSE_SCHEME) {
        open_warehouse(url, false)
    } else {
        open_cluster(url)
    }
}

#[cfg(feature = "spark")]
fn open_cluster(url: &str) -> Result<Arc<dyn Session>> {
    Ok(Arc::new(spark_connect::SparkConnect::open(url)?))
}

#[cfg(not(feature = "spark"))]
fn open_cluster(_: &str) -> Result<Arc<dyn Session>> {
    Err(
        crate::base::Error::new("this build of Proofload has no Spark").help(
            "install protoc, and build with `make build FEATURES=spark` \
         or `cargo install --features spark`",
        ),
    )
}

#[cfg(feature = "lake")]
fn open_warehouse(url: &str, is_engine: bool) -> Result<Arc<dyn Session>> {
    let warehouse = warehouse::Warehouse::open(url)?;
    if is_engine {
        warehouse.check_fit_as_engine()?;
    }
    Ok(Arc::new(warehouse))
}

#[cfg(not(feature = "lake"))]
fn open_warehouse(_: &str, _: bool) -> Result<Arc<dyn Session>> {
    Err(super::connection::not_built("a warehouse"))
}

/// The session of the engine: the one that is already shared for `url`, or else a new one.
///
/// The engine and the locations that it reads share one session, since they have to see each
/// other's views.
pub fn shared(url: &str) -> Result<Arc<dyn Session>> {
    static SESSIONS: Mutex<BTreeMap<String, Weak<dyn Session>>> = Mutex::new(BTreeMap::new());
    let mut sessions = SESSIONS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(session) = sessions.get(url).and_then(Weak::upgrade) {
        return Ok(session);
    }
    let session = if url.starts_with(WAREHOUSE_SCHEME) {
        open_warehouse(url, true)?
    } else {
        open_cluster(url)?
    };
    sessions.insert(url.to_owned(), Arc::downgrade(&session));
    Ok(session)
}

/// A new name for a view, chosen so that the view hides no table.
pub fn fresh_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("proofload_view_{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

/// `name` as an identifier in Spark's SQL.
pub fn quoted(name: &str) -> String {
    Dialect::Spark.quoted(name)
}

/// `text` as a string in Spark's SQL.
pub fn literal(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('\'', "\\'");
    // A warehouse would put a variable's value in place of `${name}`, even in a string.
    format!("'{}'", escaped.replace("${", "$\\u007b"))
}
