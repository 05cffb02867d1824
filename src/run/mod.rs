//! `reconcile run`: each planned table to its result.

mod findings;
mod summary;
mod tables;
mod unread;

pub use summary::judge;
pub use tables::{Rounds, plan_with_account, run};
pub use unread::{undecided, without_rows};
