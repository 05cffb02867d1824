//! `reconcile audit`: five gates from one reading of the data, and evidence that can be rechecked.
//!
//! [`audit()`] runs the gates, [`Draft`] writes their result to an evidence folder, and
//! [`verify()`] later checks that folder against the config and the data.

mod changes;
mod connection;
mod constraints;
mod digest;
mod encoding;
mod evidence;
mod format_1;
mod gates;
mod group;
pub mod narrowing;
mod not_checked;
mod reading;
mod recorded;
mod records;
mod result;
mod sequences;
mod settings;
mod types;
mod verify;

pub use evidence::Draft;
pub use gates::audit;
pub use result::{AuditResult, AuditedTable, Gate, GateName, Input, SettingProof};
pub use sequences::Sequences;
pub use verify::{Verification, verify};
