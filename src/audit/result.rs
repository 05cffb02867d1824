//! What an audit reports. This is `evidence.json`; `docs/evidence.schema.json` describes it.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use crate::base::{RedactableText, Side, Sides};
use crate::compare::{Cause, Coverage, Excused, TableResult, Verdict};
use crate::plan::Term;
use crate::testpack::{BlindSpot, CaseResult, Status};

/// The format in which `evidence.json` is written. It differs from 1 in how digests are taken.
pub const EVIDENCE_FORMAT: u32 = 2;

/// The five questions that an audit asks.
///
/// Every list of gates is in this order, so `name as usize` is a gate's position in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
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
        match self {
            Self::Records => "records",
            Self::Values => "values",
            Self::Types => "types",
            Self::Settings => "settings",
            Self::Connection => "connection",
        }
    }

    /// What the gate shows by passing, for a reader who writes no SQL.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Records => {
                "Every row and column of the source arrived once, and nothing else did."
            }
            Self::Values => "Every value is the same on both sides, or differs only as agreed.",
            Self::Types => "The target can keep all that the source's columns can hold.",
            Self::Settings => {
                "Each setting is proved or vouched for, and planted errors were found."
            }
            Self::Connection => "The data was read whole and unchanged.",
        }
    }
}

/// The verdict of one gate, for one table or for the whole audit.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Gate {
    pub name: GateName,
    pub verdict: Verdict,
    /// Why it does not pass.
    pub reasons: Vec<RedactableText>,
    /// Remarks that do not affect the verdict.
    pub notes: Vec<RedactableText>,
}

impl Gate {
    /// Makes a gate that passes until something holds it.
    pub fn new(name: GateName) -> Gate {
        Gate {
            name,
            verdict: Verdict::Pass,
            reasons: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Keeps the gate from passing, for `reason`. A verdict that is worse already stays.
    pub fn hold(&mut self, reason: impl Into<RedactableText>) {
        self.verdict = self.verdict.max(Verdict::Hold);
        self.reasons.push(reason.into());
    }

    pub fn note(&mut self, note: impl Into<RedactableText>) {
        self.notes.push(note.into());
    }
}

/// Something that was read: a side of a table, or a table that a lookup uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
pub struct Input {
    pub side: Side,
    /// The column whose lookup or reference reads it.
    pub looked_up_by: Option<String>,
    pub object: String,
    pub server: Option<String>,
    /// The snapshot or time at which it was read.
    pub as_of: String,
    /// Whether that names a version of the table. It is known only of what was read just now.
    #[serde(skip)]
    pub is_version: bool,
    pub rows: u64,
    pub digest: String,
}

/// A setting or a `convert`, its status, and the cases that show what it can see.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct SettingProof {
    #[serde(flatten)]
    pub term: Term,
    pub status: Status,
    pub reason: RedactableText,
    /// A planted error that was found under the setting.
    pub caught: Option<CaseResult>,
    /// A harmless variant that was let through under the setting.
    pub accepted: Option<CaseResult>,
}

/// All that the audit found for one table.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct AuditedTable {
    pub name: String,
    pub verdict: Verdict,
    pub gates: Vec<Gate>,
    pub inputs: Vec<Input>,
    /// The comparison under the agreement alone, with every setting off.
    pub comparison: TableResult,
    pub settings: Vec<SettingProof>,
    /// These three repeat those of `comparison`.
    pub causes: Vec<Cause>,
    pub readings: Vec<Term>,
    pub excused: Vec<Excused>,
}

impl AuditedTable {
    pub(super) fn gate_mut(&mut self, name: GateName) -> &mut Gate {
        &mut self.gates[name as usize]
    }
}

/// A config, a pack or a file of exceptions that the audit used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrittenFile {
    /// The file's path from the evidence folder.
    pub path: String,
    pub absolute_path: String,
    /// The digest of its text, with passwords masked.
    pub sha256: String,
}

/// A finished evidence folder, and the digest for an approval to quote.
#[derive(Clone, Debug, Serialize)]
pub struct Sealed {
    pub folder: String,
    pub sha256: String,
}

/// All that an audit found.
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
    /// Each side's location, with no secrets.
    pub locations: Sides<String>,
    pub config: Option<WrittenFile>,
    pub packs: Vec<WrittenFile>,
    /// The file of exceptions, if the config names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<WrittenFile>,
    pub tables: Vec<AuditedTable>,
    pub account: Coverage,
    /// What is unread in the account, and has no entry in `tables`.
    pub uncompared: Vec<String>,
    /// Agreements about whole tables.
    pub unchecked_tables: Vec<Term>,
    pub blind_spots: Vec<BlindSpot>,
    /// What even a PASS says nothing about.
    pub not_checked: Vec<RedactableText>,
    /// The cases go into `cases.jsonl`, since there are hundreds for each table.
    #[serde(skip)]
    pub cases: Vec<CaseResult>,
    /// Only what is printed has this, because the evidence cannot hold its own digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Sealed>,
}
