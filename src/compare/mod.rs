//! A plan to SQL and findings.
//!
//! | step | where |
//! |---|---|
//! | read both sides, pair them, and stage what is left | `reading`, `table` |
//! | resolve lookups, and give users' SQL its columns | `lookup`, `parents`, `settings`, `side_view` |
//! | say when two cells are the same | `matcher`, the one place where equality becomes SQL |
//! | say what each side selects, and what is marked on a pair | `column`, `selection` |
//! | join the sides, and count what differs | `join`, `scope`, `diff` |
//! | read that back | `read_back`, `fetch`, `excused` |
//! | take out what exceptions accept | `pin`, `accepted` |
//!
//! It compares a table's real rows, or many small *cases* at once, each under a number of its own.
//! It does not know what a case is for: planted errors and rechecks both use them.

mod accepted;
mod cases;
mod cause;
mod column;
mod coverage;
mod diff;
mod excused;
mod fetch;
mod finding;
mod forms;
mod join;
mod listing;
mod lookup;
mod mark;
mod matcher;
mod mode;
mod native;
mod operand;
mod parents;
mod pin;
mod raw_finding;
mod read_back;
mod reading;
mod result;
mod sampling;
mod scope;
mod search;
mod selection;
mod settings;
mod side_view;
mod spark;
mod table;
mod widen;

pub use accepted::AcceptedFor;
pub use cases::CaseColumns;
pub use cause::{Cause, Remedy, UNEXPLAINED};
pub use coverage::{Coverage, RunResult};
pub use diff::Diff;
pub use excused::count_excused;
pub use finding::{CauseName, Counts, Finding, FindingKind};
pub use listing::{Listing, ValueRoom};
pub use mark::{Excuse, Mark};
pub use matcher::{Matcher, same_in};
pub use mode::{Mode, Purpose, identifying, is_compared};
pub use operand::Operand;
pub use pin::real_name;
pub use raw_finding::{Compared, FindingId, Group, RawFinding};
pub use read_back::Which;
pub use reading::SideRows;
pub use result::{
    ColumnCount, Excused, FindingSink, InputRead, KeyGroup, MAX_LISTED, Recheck, Sink, TableResult,
    Verdict, allowance_note,
};
pub use sampling::Sampling;
pub use search::Pick;
pub use settings::{Setting, compared_field};
pub use side_view::SideView;
pub use spark::findings::findings_query;
pub use table::StagedTable;
