//! A cluster as the engine. Relations are views of its session.

mod expression;
mod guard;
mod remote;
mod transfer;
mod tree;

pub use expression::{bind, parse};
pub use guard::guarded;
pub use remote::{hash_sums, numbered_rows};
pub use transfer::{stream, upload};
pub use tree::tree;
