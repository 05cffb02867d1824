//! Packs of planted errors and correct variants, run through the same comparison as `reconcile run`.

mod blind;
mod cells;
mod check;
mod documents;
mod generate;
mod judge;
pub mod kinds;
mod overlay;
mod pack;
pub mod proof;
mod reach;
mod real;
mod remedies;
mod result;
mod status;
mod write;
mod written;

pub use blind::BlindSpot;
pub use check::{add_generated, check_generated, check_packs, check_tables_compared, groups, load};
pub use generate::hard_values;
pub use pack::{Action, Case, CellText, Edit, Expectation, Pack};
pub use proof::converted_type;
pub use result::{CaseResult, CheckResult, CheckedTable, Outcome, verdict};
pub use status::{Proof, Status};
pub use write::pack_text;
pub use written::run_written;
