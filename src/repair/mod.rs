//! `reconcile repair`: a script that would make the target match. Proofload never runs it.
//!
//! | step | where |
//! |---|---|
//! | find the value that a cell of the target should hold | `value` |
//! | word the guarded change to one row | `statement` |
//! | compare a table, and choose the findings to mend | `table` |
//! | turn those into `changes`, or say why not | `rows` for SQL, `documents` for MongoDB |
//! | put tables and rows in the order of their foreign keys | `order` |
//! | join it all, with the sequences | `script` |
//!
//! The words in which servers differ come from the target's connector, through [`crate::connect::script`].

mod changes;
mod documents;
mod order;
mod rows;
mod script;
mod statement;
mod table;
mod value;

pub use script::{Repair, first_line};
