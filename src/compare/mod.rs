//! A plan to SQL, findings and notes. It knows nothing of seeded errors.
//!
//! `table` stages a plan. `sides` says what each side selects, through `matching`, the one place where equality
//! becomes SQL. `join` pairs the rows, and `diff` reads back what differs.

mod base;
mod coverage;
mod diff;
mod excuses;
mod found;
mod join;
mod lookup;
mod matching;
mod merges;
mod notes;
mod recheck;
mod remote;
mod result;
mod rows;
mod run;
mod scope;
mod settings;
mod sides;
mod spellings;
mod staging;
mod swallowed;
mod table;

pub use coverage::Coverage;
pub use diff::Diff;
pub use found::RawFinding;
pub use merges::ConvertLoss;
pub use result::{
    ColumnCount, Counts, Excused, Finding, FindingKind, FindingSink, InputRead, KeyGroup, Recheck,
    RunResult, Sink, TableResult, Verdict,
};
pub use rows::{Evaluated, Pick};
pub use run::{Rounds, judge, run, undecided, without_rows};
pub use settings::{Setting, compared_field};
pub use sides::identifying;
pub use staging::readable;
pub use table::StagedTable;

/// What a comparison goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Each setting replaces the agreement that it stands beside.
    Settings,
    /// As `Settings`, but with no `where`, to tell what a filter hides.
    Unfiltered,
    /// Every setting is off.
    Agreement,
}
