//! Reads back the part of `evidence.json` that `reconcile verify` checks again.

use std::path::Path;

use serde::Deserialize;

use super::result::{EVIDENCE_FORMAT, GateName, Input, WrittenFile};
use crate::base::{Error, Result};
use crate::compare::Verdict;

/// What an earlier audit recorded, in any format that is still supported.
#[derive(Deserialize)]
pub struct Recorded {
    format: u32,
    pub verdict: Verdict,
    gates: Vec<RecordedGate>,
    pub redacted: bool,
    /// The engine's name, a space, and its version.
    pub engine: String,
    pub config: WrittenFile,
    pub accepted: Option<WrittenFile>,
    pub tables: Vec<RecordedTable>,
    /// What was unread in the account, and has no entry in `tables`.
    pub uncompared: Vec<String>,
}

#[derive(Deserialize)]
struct RecordedGate {
    name: String,
    verdict: Verdict,
}

/// A table of the audit. It has no inputs if it was not read.
#[derive(Deserialize)]
pub struct RecordedTable {
    pub name: String,
    pub inputs: Vec<Input>,
}

/// The one field that every format has. It is read first, since a later format may lack the others.
#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl Recorded {
    pub fn read(path: &Path) -> Result<Recorded> {
        let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
        let Versioned { format } =
            serde_json::from_str::<Versioned>(&text).map_err(|cause| Error::file(path, cause))?;
        if !(1..=EVIDENCE_FORMAT).contains(&format) {
            let cause = format!("this is evidence of format {format}");
            return Err(Error::file(path, cause).help("use a newer Proofload"));
        }
        serde_json::from_str(&text).map_err(|cause| Error::file(path, cause))
    }

    /// Whether this is evidence of format 1, whose audits checked less and took other digests.
    pub fn is_format_1(&self) -> bool {
        self.format == 1
    }

    /// Whether the audit passed the gate `name`.
    pub fn passed(&self, name: GateName) -> bool {
        self.gates
            .iter()
            .any(|gate| gate.name == name.name() && gate.verdict == Verdict::Pass)
    }
}
