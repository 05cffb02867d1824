//! The results of a check. Every format of report is rendered from these types.

use std::collections::HashSet;

use borsh::{BorshDeserialize, BorshSerialize};
use indexmap::IndexMap;
use serde::Serialize;

use super::{BlindSpot, Proof};
use crate::base::{RedactableText, Sides, TOOL};
use crate::compare::{Finding, InputRead, StagedTable, Verdict};
use crate::engine::Engine;
use crate::plan::Term;

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, BorshSerialize, BorshDeserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Exactly the expected findings were reported, and they make the table HOLD.
    Caught,
    /// A correct variant drew no finding.
    Accepted,
    /// An expected finding is absent, or the table would still PASS.
    Missed,
    /// Nothing was missed, but something unexpected was reported.
    FalseAlarm,
    /// The column cannot hold this error. It never counts as caught.
    NotApplicable,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Caught => "caught",
            Outcome::Accepted => "accepted",
            Outcome::Missed => "missed",
            Outcome::FalseAlarm => "false_alarm",
            Outcome::NotApplicable => "not_applicable",
        }
    }

    pub fn fails(self) -> bool {
        matches!(self, Outcome::Missed | Outcome::FalseAlarm)
    }
}

/// One case's outcome, with the findings that it expected and those that it drew.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
pub struct CaseResult {
    pub name: String,
    pub table: String,
    pub column: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    pub outcome: Outcome,
    pub missed: Vec<Finding>,
    pub unexpected: Vec<Finding>,
    pub expected: Vec<Finding>,
    pub observed: Vec<Finding>,
    /// Whether the error was found, but `allow_differences` would let the table pass.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
    /// The two cells that a generated case compares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planted: Option<Sides<Option<String>>>,
    /// Another value of the source, for which `convert` gives the same as for the planted one.
    #[serde(skip)]
    pub merged_with: Option<Option<String>>,
    /// The other cells of the row that a generated case had to set.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub given: IndexMap<String, Option<String>>,
    /// Whether a planted cell is one that settings do not see, so that the case proves nothing
    /// about them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped_setting: bool,
}

impl CaseResult {
    /// A result with no findings, whose other fields the caller fills in.
    pub fn new(name: String, table: &str, outcome: Outcome) -> CaseResult {
        CaseResult {
            name,
            table: table.to_owned(),
            column: None,
            kind: None,
            outcome,
            missed: Vec::new(),
            unexpected: Vec::new(),
            expected: Vec::new(),
            observed: Vec::new(),
            allowed: false,
            planted: None,
            merged_with: None,
            given: IndexMap::new(),
            skipped_setting: false,
        }
    }

    /// Whether it is an error of the real data, and not a planted one.
    pub fn is_real(&self) -> bool {
        self.kind
            .as_ref()
            .is_some_and(|kind| kind.starts_with("real-"))
    }
}

/// A table that cases ran on: what was read of it, and the terms under which it was compared.
#[derive(Clone, Debug, Serialize)]
pub struct CheckedTable {
    pub name: String,
    pub read: Sides<InputRead>,
    pub settings: Vec<Term>,
    pub agreements: Vec<Term>,
}

impl CheckedTable {
    pub fn of(table: &StagedTable) -> CheckedTable {
        let plan = &table.plan;
        CheckedTable {
            name: plan.name.clone(),
            read: table.inputs_read(),
            settings: plan.setting_terms(),
            agreements: plan.agreement_terms(),
        }
    }
}

/// All that one `testpack check` found.
#[derive(Clone, Debug, Serialize)]
pub struct CheckResult {
    pub format: u32,
    pub verdict: Verdict,
    pub tool: String,
    pub engine: String,
    /// `None` for written packs, which have nothing random.
    pub seed: Option<u64>,
    pub packs: Vec<String>,
    pub tables: Vec<CheckedTable>,
    pub notes: Vec<RedactableText>,
    /// One for each setting and `convert`. Written packs have none, since they test only their own
    /// cases.
    pub proofs: Vec<Proof>,
    pub blind_spots: Vec<BlindSpot>,
    pub cases: Vec<CaseResult>,
}

impl CheckResult {
    /// An empty result, which is HOLD until [`CheckResult::decided`] says otherwise.
    pub fn new(engine: &Engine, seed: Option<u64>) -> CheckResult {
        CheckResult {
            format: 1,
            verdict: Verdict::Hold,
            tool: TOOL.to_owned(),
            engine: engine.version(),
            seed,
            packs: Vec::new(),
            tables: Vec::new(),
            notes: Vec::new(),
            proofs: Vec::new(),
            blind_spots: Vec::new(),
            cases: Vec::new(),
        }
    }

    /// Sets the verdict from the cases and the proofs.
    pub fn decided(mut self) -> CheckResult {
        let proofs_pass = self.proofs.iter().all(|proof| proof.status.passes());
        let cases_pass = verdict(&self.cases) == Verdict::Pass;
        self.verdict = Verdict::pass_if(cases_pass && proofs_pass && self.untested().is_empty());
        self
    }

    /// The verdict on one of the checked tables.
    pub fn verdict_of(&self, table: &str) -> Verdict {
        let proofs_pass = self
            .proofs
            .iter()
            .filter(|proof| proof.table == table)
            .all(|proof| proof.status.passes());
        let cases = self.cases.iter().filter(|case| case.table == table);
        Verdict::pass_if(proofs_pass && verdict(cases) == Verdict::Pass)
    }

    /// The tables with settings in which generated cases caught nothing. One table's catches prove
    /// nothing of another.
    pub fn untested(&self) -> Vec<&str> {
        let is_written_pack = self.seed.is_none();
        if is_written_pack {
            return Vec::new();
        }
        let with_catches: HashSet<&str> = self
            .cases
            .iter()
            .filter(|case| case.outcome == Outcome::Caught)
            .map(|case| case.table.as_str())
            .collect();
        self.tables
            .iter()
            .filter(|table| !table.settings.is_empty())
            .map(|table| table.name.as_str())
            .filter(|name| !with_catches.contains(name))
            .collect()
    }

    pub fn count(&self, outcome: Outcome) -> u64 {
        self.cases
            .iter()
            .filter(|case| case.outcome == outcome)
            .count() as u64
    }
}

/// PASS if no case fails and at least one error was caught. Cases that caught nothing prove
/// nothing.
pub fn verdict<'a>(cases: impl IntoIterator<Item = &'a CaseResult> + Clone) -> Verdict {
    let caught = cases
        .clone()
        .into_iter()
        .any(|case| case.outcome == Outcome::Caught);
    Verdict::pass_if(caught && !cases.into_iter().any(|case| case.outcome.fails()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(outcomes: &[Outcome]) -> bool {
        let cases: Vec<CaseResult> = outcomes
            .iter()
            .map(|outcome| CaseResult::new(String::new(), "orders", *outcome))
            .collect();
        verdict(&cases) == Verdict::Pass
    }

    #[test]
    fn a_pass_needs_a_catch() {
        assert!(passes(&[Outcome::Caught, Outcome::NotApplicable]));
        assert!(!passes(&[Outcome::Accepted, Outcome::NotApplicable]));
        assert!(!passes(&[]));
    }

    #[test]
    fn one_failed_case_holds() {
        assert!(!passes(&[Outcome::Caught, Outcome::Missed]));
        assert!(!passes(&[Outcome::Caught, Outcome::FalseAlarm]));
    }
}
