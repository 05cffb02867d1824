//! Values to Arrow and back, losing nothing.
//!
//! A staged column has a native part, which SQL can compute with, and a stored part. The stored part is NULL
//! unless the native one cannot give the cell back exactly. A cell with no native part at all is *unrepresentable*.

mod arrays;
mod batch;
mod layout;
mod writer;

use std::path::PathBuf;

pub use arrays::{value_at, value_type};
pub use batch::{BatchWriter, Written};
pub use layout::{Layout, MAX_DAYS, SqlType};
pub use writer::ColumnWriter;

/// The stored part of an absent field, as an SQL literal. It has no native part, yet is not unrepresentable.
pub const ABSENT: &str = "unhex('01')";
/// The stored part of a column that has none.
pub const NOT_STORED: &str = "CAST(NULL AS BINARY)";

/// Parquet files that need no staging, since each cell is its own native part.
pub struct InPlace {
    /// Each with its number of rows. All have the same columns.
    pub files: Vec<(PathBuf, u64)>,
    /// Each picked column's position in the files, and how many of its cells are not NULL.
    pub columns: Vec<(usize, u64)>,
}
