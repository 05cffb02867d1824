//! What a check reports. Every format is rendered from these.

use indexmap::IndexMap;
use serde::Serialize;

use super::{BlindSpot, Proof};
use crate::base::{RedactableText, Result, Sides};
use crate::compare::{Finding, InputRead, StagedTable, Verdict};
use crate::engine::Engine;
use crate::plan::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Caught,
    Accepted,
    Missed,
    FalseAlarm,
    NotApplicable,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        [
            "caught",
            "accepted",
            "missed",
            "false_alarm",
            "not_applicable",
        ][self as usize]
    }

    pub fn fails(self) -> bool {
        matches!(self, Outcome::Missed | Outcome::FalseAlarm)
    }
}

#[derive(Clone, Debug, Serialize)]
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
    /// It was found, but `allow_differences` would let the table pass.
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
    /// A planted cell is one that settings do not see, so the case proves nothing about them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped_setting: bool,
}

impl CaseResult {
    pub fn new(name: String, table: &str, outcome: Outcome) -> CaseResult {
        let (
            column,
            kind,
            missed,
            unexpected,
            expected,
            observed,
            allowed,
            planted,
            skipped_setting,
        ) = Default::default();
        CaseResult {
            name,
            table: table.to_owned(),
            column,
            kind,
            outcome,
            missed,
            unexpected,
            expected,
            observed,
            allowed,
            planted,
            merged_with: None,
            given: IndexMap::new(),
            skipped_setting,
        }
    }

    /// Whether it is an error of the real data, and not a planted one.
    pub fn is_real(&self) -> bool {
        self.kind
            .as_ref()
            .is_some_and(|kind| kind.starts_with("real-"))
    }
}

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
    /// One for each setting and `convert`. Written packs have none, since they test only their own cases.
    pub proofs: Vec<Proof>,
    pub blind_spots: Vec<BlindSpot>,
    pub cases: Vec<CaseResult>,
}

impl CheckResult {
    pub fn new(engine: &Engine, seed: Option<u64>) -> Result<CheckResult> {
        let (tool, engine) = (crate::base::TOOL.to_owned(), engine.version()?);
        Ok(CheckResult {
            format: 1,
            verdict: Verdict::Hold,
            tool,
            engine,
            seed,
            packs: Vec::new(),
            tables: Vec::new(),
            notes: Vec::new(),
            proofs: Vec::new(),
            blind_spots: Vec::new(),
            cases: Vec::new(),
        })
    }

    /// Sets the verdict from the cases and the proofs.
    pub fn decided(mut self) -> CheckResult {
        let are_proved = self.proofs.iter().all(|proof| proof.status.passes());
        self.verdict = Verdict::pass_if(
            verdict(&self.cases) == Verdict::Pass && are_proved && self.untested().is_empty(),
        );
        self
    }

    /// The verdict on one of its tables.
    pub fn verdict_of(&self, table: &str) -> Verdict {
        let are_proved = self
            .proofs
            .iter()
            .all(|proof| proof.table != table || proof.status.passes());
        Verdict::pass_if(
            are_proved
                && verdict(self.cases.iter().filter(|case| case.table == table)) == Verdict::Pass,
        )
    }

    /// The tables with settings in which generated cases caught nothing. One table's catches prove nothing of another.
    pub fn untested(&self) -> Vec<&str> {
        let caught: std::collections::HashSet<&str> = self
            .cases
            .iter()
            .filter(|case| case.outcome == Outcome::Caught)
            .map(|case| case.table.as_str())
            .collect();
        let with_settings = self
            .tables
            .iter()
            .filter(|table| self.seed.is_some() && !table.settings.is_empty());
        with_settings
            .map(|table| table.name.as_str())
            .filter(|name| !caught.contains(name))
            .collect()
    }

    pub fn count(&self, outcome: Outcome) -> u64 {
        self.cases
            .iter()
            .filter(|case| case.outcome == outcome)
            .count() as u64
    }
}

/// Cases that caught nothing prove nothing, so they do not pass.
pub fn verdict<'a>(cases: impl IntoIterator<Item = &'a CaseResult> + Clone) -> Verdict {
    let caught = cases
        .clone()
        .into_iter()
        .any(|case| case.outcome == Outcome::Caught);
    Verdict::pass_if(caught && !cases.into_iter().any(|case| case.outcome.fails()))
}
