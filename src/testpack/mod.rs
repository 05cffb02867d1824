//! Packs of planted errors and correct variants, run through the same comparison as `reconcile run`.

mod cells;
mod check;
mod judge;
mod overlay;
mod pack;
mod result;

pub use check::check_packs;
pub use pack::{Action, Case, CellText, Edit, Expectation, Pack};
pub use result::{CaseResult, CheckResult, CheckedTable, Outcome, verdict};
