//! Pairing: setting aside, as they stream in, the rows and cells that are identical on both sides.
//!
//! Nearly all rows of a migration are right, and staging them would be most of its cost. So rows
//! are matched by key first:
//!
//! | rows | what the engine gets |
//! |---|---|
//! | two with one key, identical in every compared cell | nothing |
//! | two with one key that differ, or that some SQL reads | the key, and just those cells |
//! | one that found no partner | the whole row |
//! | all of a key that repeats, unless they are all identical pairs | the whole rows, read again |
//!
//! Pairing only ever says "identical", and only after comparing the cells themselves. Hashes merely
//! find candidates. Whatever it is unsure of, or has no memory for, goes to the engine, which stays
//! the judge. So the findings are the same with pairing as without it, in any order of rows.

mod digest;
mod in_step;
mod kept;
mod matcher;
mod normal;
mod queue;
mod repeats;
mod replay;
mod rules;
mod scan;
mod sorter;
mod stream;
mod waiting;
mod whole;

pub use digest::{
    Narrowed, UseDigests, check_count, digest_of_side, digest_of_values, narrow, parse_bucket,
    reason_to_read_rows, whole_side_recipe, without_rows,
};
pub use kept::Kept;
pub use replay::Replay;
pub use rules::{ColumnUse, PairingRules};
pub use scan::{Scan, Scanned};
pub use stream::pair;
pub use whole::{MAX_SAMPLED_ROWS, WholeRows};
