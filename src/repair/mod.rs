//! `reconcile repair`: a script that would make the target match. Proofload never runs it.
//!
//! | step | where |
//! |---|---|
//! | find the value that a cell of the target should hold | `value` |
//! | word the guarded change to one row | `statement` |
//! | turn a table's findings into statements, or say why not | `table` |
//! | put tables and rows in the order of their foreign keys | `order` |
//! | join it all, with the sequences | `script` |
//!
//! The words in which servers differ come from the target's connector, through [`crate::connect::script`].

mod order;
mod script;
mod statement;
mod table;
mod value;

pub use script::{FIRST_LINE, Repair};
