//! Locations and their tables: a catalog, and rows through one scan interface. Nothing here writes
//! to a location.

mod catalog;
mod connection;
pub mod digests;
pub mod documents;
mod embedded;
mod file;
mod input;
mod location;
mod merged;
mod mongodb;
mod mysql;
mod postgres;
mod scan;
pub mod script;
pub mod spark;
mod storage;
mod table;
mod throttle;
mod timeouts;
mod tls;
mod url;

pub use catalog::{Holds, Listed, Object, Position, Role, Sequence};
pub use connection::Connection;
use connection::quoted;
pub use documents::Origin;
pub use file::{FINDINGS_COLUMNS, open_file};
pub use input::{Input, Nested, Subset};
pub use location::{cluster, connect};
pub use merged::{Sources, merge, qualified};
pub use postgres::LARGE_OBJECT;
#[cfg(feature = "internals")]
pub use scan::scan_whole;
pub use scan::{Counted, Partition, ScanRequest, ServerChecks, TableSource, count_by_reading};
pub use storage::{Stamp, file_identity, path_text};
pub use table::{
    Collection, Column, Content, DocumentSource, ForeignKey, Part, Resolution, Table, TypeOrigin,
    UniqueIndex,
};
pub use timeouts::patiently;
