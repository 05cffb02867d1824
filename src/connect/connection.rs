//! A location that has been reached: a server's database, a folder, or one file.

use std::path::Path;
use std::sync::Arc;

use super::catalog::{Listed, Object, Position, Sequence};
use super::merged::Sources;
use super::script::DatabaseScript;
use super::table::Table;
use crate::base::{Error, Result};
use crate::config::FileFormat;

/// A name as standard SQL quotes it.
pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The error for `what`, in a build that leaves out the feature `lake`.
#[cfg(not(feature = "lake"))]
pub(super) fn not_built(what: &str) -> Error {
    let cause = format!("this build of Proofload cannot read {what}");
    Error::new(cause).help("`make demo` leaves that out: build with `make build`")
}

/// How many tables a server is asked about at once. If that fails, they are opened one by one.
pub(super) const TABLES_AT_ONCE: usize = 100;

pub trait Connection: Send + Sync {
    /// The location, without secrets.
    fn label(&self) -> String;

    /// Every table outside the system's own schemas.
    fn tables(&self) -> Result<Vec<Listed>>;

    /// Everything that it holds, including what cannot be read. An audit passes only if each entry
    /// is accounted for.
    fn inventory(&self) -> Result<Vec<Object>>;

    /// The file or folder, if the location is a local one.
    fn path(&self) -> Option<&Path> {
        None
    }

    fn sequences(&self) -> Result<Vec<Sequence>> {
        Ok(Vec::new())
    }

    /// Where one of its [`Connection::sequences`] stands. `None` if the user may not read it.
    fn position(&self, _sequence: &Sequence) -> Result<Option<Position>> {
        Ok(None)
    }

    /// How it words a repair script, if it takes one.
    fn script(&self) -> Option<&dyn DatabaseScript> {
        None
    }

    /// Says that these tables are about to be opened, so that a server can be asked about all at once.
    /// Whatever goes wrong shows when the table is opened.
    fn prepare(&self, _names: &[&str]) {}

    /// `None` if there is no such table.
    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>>;

    fn open_query(&self, _query: &str, _: &FileFormat) -> Result<Arc<Table>> {
        Err(Error::new(format!("{} cannot run a query", self.label())))
    }

    /// The sources that it stands for, if it is a config's `[sources]`.
    fn sources(&self) -> Option<&Sources> {
        None
    }

    /// A name as its queries quote it.
    fn quoted(&self, name: &str) -> String {
        quoted(name)
    }

    /// Whether it holds collections. One comes into being with its first document, so an empty
    /// table leaves none.
    fn holds_collections(&self) -> bool {
        false
    }

    /// Whether the location is a single file, which is its table whatever that is called.
    fn is_one_table(&self) -> bool {
        false
    }

    /// Whether a table's name has a schema in it, so that one in another schema is another table.
    fn has_schemas(&self) -> bool {
        false
    }
}
