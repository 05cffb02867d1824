//! Packs of planted errors and correct variants, run through the same comparison as
//! `reconcile run`.
//!
//! `check` is the entry point. A case is either read from a `pack` or made by `generate` from the
//! catalogue of `kinds`. Its `edits` become an `overlay` on the staged rows, and `judge` holds what
//! the comparison then finds against what the case expected. For generated cases, `diagnosis`
//! traces each failure to a setting, and `status` joins that with the `proof` of the setting.

mod blind_spot;
mod cells;
mod check;
mod diagnosis;
mod documents;
mod edits;
mod exceptions;
mod generate;
mod judge;
mod overlay;
mod pack;
pub mod proof;
mod queries;
mod reach;
mod real;
mod remedies;
mod result;
mod status;
mod write;
mod written;

pub use blind_spot::BlindSpot;
pub use check::{add_generated, check_generated, check_packs, check_tables_compared, groups, load};
pub use generate::hard_values;
pub use pack::{Action, Case, CellText, Edit, Expectation, Pack};
pub use proof::converted_type;
pub use result::{CaseResult, CheckResult, CheckedTable, Outcome, verdict};
pub use status::{Proof, Status};
pub use write::pack_text;
pub use written::run_written;
