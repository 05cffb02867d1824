//! `reconcile audit`: five gates from one reading of the data, and evidence that can be rechecked.

mod connection;
mod digest;
mod evidence;
mod format_1;
mod gates;
pub mod narrowing;
mod result;
mod sequences;
mod settings;
mod types;
mod verify;

pub use evidence::{Draft, Sealed};
pub use gates::audit;
pub use result::{AuditResult, AuditedTable, Gate, GateName, Input, SettingProof};
pub use verify::{Verification, verify};
