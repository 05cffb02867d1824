//! Why a table differs: its findings sorted into a few causes, and notes on what else stands out.
//! All of it is advice, and none of it changes a verdict.
//!
//! | step | where |
//! |---|---|
//! | draw a sample of the findings, and of the source's rows | `sample`, `source_rows` |
//! | find the fewest kinds that explain the sample's cells | `cell`, `choice`, and [`crate::kinds`] |
//! | give each finding its cause, and count them | `tally`, `of_rows` |
//! | say where each cause strikes, and what to do about it | `extent`, `remedy` |

mod causes;
mod cell;
mod choice;
mod extent;
mod key_spelling;
mod notes;
mod of_rows;
mod of_schema;
mod remedy;
mod sample;
mod source_rows;
mod tally;

pub use causes::{explain, explain_rechecked};
pub use notes::notes;
pub use of_schema::Unpaired;
