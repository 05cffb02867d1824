//! Packs of planted errors and correct variants, run through the same comparison as `reconcile run`.

mod blind;
mod cells;
mod check;
mod generate;
mod judge;
pub mod kinds;
mod overlay;
mod pack;
mod reach;
mod result;
mod write;

pub use blind::BlindSpot;
pub use check::{add_generated, check_generated, check_packs, run_written};
pub use pack::{Action, Case, CellText, Edit, Expectation, Pack};
pub use result::{CaseResult, CheckResult, CheckedTable, Outcome, verdict};
pub use write::pack_text;
