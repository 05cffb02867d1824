//! SQL for the engines, as typed fragments.
//!
//! Each fragment brackets itself, so fragments combine with no thought for precedence. A condition
//! knows when it is constant, so that a query which could find nothing need not run.

mod condition;
mod dialect;
mod expr;
mod query;
mod types;

pub use condition::Condition;
pub use dialect::Dialect;
pub use expr::{Alias, Expr, Name};
pub use query::{Join, Query, Select, Table};
pub use types::SqlType;
