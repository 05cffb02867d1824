//! What an audit reports. This is `evidence.json`; `docs/evidence.schema.json` describes it.

use serde::{Deserialize, Serialize};

use crate::base::{RedactableText, Side};
use crate::compare::{Coverage, Excused, TableResult, Verdict};
use crate::plan::Term;
use crate::testpack::{BlindSpot, CaseResult, Status};

/// Of `evidence.json`. Format 2 differs from 1 in how its digests are taken.
pub const EVIDENCE_FORMAT: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GateName {
    Records,
    Values,
    Types,
    Settings,
    Connection,
}

impl GateName {
    pub const ALL: [GateName; 5] = [
        Self::Records,
        Self::Values,
        Self::Types,
        Self::Settings,
        Self::Connection,
    ];

    pub fn name(self) -> &'static str {
        ["records", "values", "types", "settings", "connection"][self as usize]
    }

    /// What it shows by passing, for a reader who writes no SQL.
    pub fn meaning(self) -> &'static str {
        [
            "Every row and column of the source arrived once, and nothing else did.",
            "Every value is the same on both sides, or differs only as agreed.",
            "The target can keep all that the source's columns can hold.",
            "Each setting is proved or vouched for, and planted errors were found.",
            "The data was read whole and unchanged.",
        ][self as usize]
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    pub name: GateName,
    pub verdict: Verdict,
    /// Why it does not pass.
    pub reasons: Vec<RedactableText>,
    pub notes: Vec<RedactableText>,
}

impl Gate {
    pub fn new(name: GateName) -> Gate {
        Gate {
            name,
            verdict: Verdict::Pass,
            reasons: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn hold(&mut self, reason: impl Into<RedactableText>) {
        self.verdict = self.verdict.max(Verdict::Hold);
        self.reasons.push(reason.into());
    }

    pub fn note(&mut self, note: impl Into<RedactableText>) {
        self.notes.push(note.into());
    }
}

/// Something that was read: a side of a table, or a table that a lookup uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub side: Side,
    /// The column whose lookup or reference reads it.
    pub looked_up_by: Option<String>,
    pub object: String,
    pub server: Option<String>,
    pub as_of: String,
    pub rows: u64,
    pub digest: String,
}

/// A setting or a `convert`, its status, and the cases that show what it can see.
#[derive(Clone, Debug, Serialize)]
pub struct SettingProof {
    #[serde(flatten)]
    pub term: Term,
    pub status: Status,
    pub reason: RedactableText,
    pub caught: Option<CaseResult>,
    pub accepted: Option<CaseResult>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AuditedTable {
    pub name: String,
    pub verdict: Verdict,
    pub gates: Vec<Gate>,
    pub inputs: Vec<Input>,
    /// Under the agreement alone.
    pub comparison: TableResult,
    pub settings: Vec<SettingProof>,
    /// These two repeat those of `comparison`.
    pub readings: Vec<Term>,
    pub excused: Vec<Excused>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrittenFile {
    /// From the evidence folder, and in full.
    pub path: String,
    pub absolute_path: String,
    /// Of its text, with passwords masked.
    pub sha256: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct AuditResult {
    pub format: u32,
    pub verdict: Verdict,
    pub gates: Vec<Gate>,
    pub tool: String,
    pub engine: String,
    pub started: String,
    pub seed: u64,
    pub redacted: bool,
    pub config: Option<WrittenFile>,
    pub packs: Vec<WrittenFile>,
    pub tables: Vec<AuditedTable>,
    pub account: Coverage,
    /// What is unread in the account, and has no entry in `tables`.
    pub uncompared: Vec<String>,
    /// Agreements about whole tables.
    pub unchecked_tables: Vec<Term>,
    pub blind_spots: Vec<BlindSpot>,
    pub not_checked: Vec<RedactableText>,
    /// They are in `cases.jsonl`, since there are hundreds for each table.
    #[serde(skip)]
    pub cases: Vec<CaseResult>,
    /// Only in what is printed: the evidence cannot hold its own digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<super::Sealed>,
}
