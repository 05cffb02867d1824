//! `--recheck`: reading the differing keys again, to tell rows in flight from rows that are wrong.
//!
//! Each differing key is a `suspect`. A round of `rechecking` has the servers `reread` those keys,
//! and compares each suspect's rows as a case of its own. The `outcome` replaces the findings of
//! the first reading.

mod outcome;
mod rechecking;
mod reread;
mod suspect;

pub use rechecking::{Rechecking, why_not_recheckable};
