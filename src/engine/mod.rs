//! Staged relations and queries, in DuckDB or in a cluster of Spark.
//!
//! [`Engine`] is the one way to either. All that is particular to one is in its own folder.

mod callback;
mod duck;
mod expression;
mod handle;
mod samples;
mod spark;
mod staged;
mod tree;
mod user_sql;

pub use callback::{Callback, CellArrays, PairTest};
pub use duck::{BYTES_PER_THREAD, literal};
pub use expression::{Expression, Guarded, Parsed, ScopeColumn};
pub use handle::{Engine, Options, Relation};
pub use samples::Samples;
pub use staged::{Staged, row_numbers};
pub use tree::{Node, Operation};
