//! DuckDB as the engine. Nothing else imports it, but for the connector that reads its files.

mod arrow_scan;
mod batches;
mod callback;
mod database;
mod expression;
mod registry;
mod tree;

pub use batches::Batches;
pub use callback::{call_pair_test, call_text_form};
pub use database::{BYTES_PER_THREAD, Duck, literal, version};
pub use expression::{guarded, view};
pub use tree::tree;
