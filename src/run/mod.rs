//! `reconcile run`: each planned table to its result.

mod accept;
mod failed;
mod findings;
mod resume;
mod summary;
mod tables;
mod unread;

pub use accept::{Acceptance, Choice, accept};
pub use failed::{Remaining, plan_failed_in};
pub use resume::{Call, Checkpoint, Checkpoints, Kept};
pub use summary::judge;
pub use tables::{Options, Rounds, plan_with_account, run};
pub use unread::{undecided, without_rows};
