//! The HTML page of `testpack check`.

use super::view::{SettingView, TableView, View};
use super::{Html, PageFindings};
use crate::base::Result;
use crate::report::by_table::ByTable;
use crate::report::check::{failure_facts, score};
use crate::report::text::{labelled_terms, read_facts};
use crate::testpack::{CheckResult, Status};

impl Html for CheckResult {
    fn html(&self, _: PageFindings) -> Result<String> {
        let mut view = View::new("Check of the settings", self, &self.tool, &self.engine);
        view.tables = table_views(self);
        view.reasons = reasons(self);
        view.add_cases(&self.cases, &self.blind_spots);
        if let Some(seed) = self.seed {
            view.about.push(("Seed", seed.to_string()));
        }
        view.render()
    }
}

fn table_views(check: &CheckResult) -> Vec<TableView<'_>> {
    let cases = ByTable::new(&check.cases, |case| case.table.as_str());
    let proofs = ByTable::new(&check.proofs, |proof| proof.table.as_str());
    let mut views = Vec::new();
    for table in &check.tables {
        let mut facts = read_facts(&table.read);
        // Written packs have no seed and no proofs, so their settings are listed with no status.
        if check.seed.is_none() {
            facts.extend(labelled_terms("setting", &table.settings));
        }
        facts.extend(labelled_terms("agreed", &table.agreements));
        let settings = proofs
            .get(&table.name)
            .iter()
            .map(|proof| SettingView::new(&proof.term(), proof.status, &proof.reason))
            .collect();
        views.push(TableView {
            name: &table.name,
            verdict: check.verdict_of(&table.name),
            gates: Vec::new(),
            has_findings: false,
            summary: score(cases.get(&table.name).iter().copied()),
            facts,
            settings,
            picture: None,
        });
    }
    views
}

/// Lists the failures of written cases, the unproved settings and the notes. Generated cases that
/// fail are left out, since they are shown as blind spots.
fn reasons(check: &CheckResult) -> Vec<String> {
    let mut reasons = Vec::new();
    if check.seed.is_none() {
        for case in check.cases.iter().filter(|case| case.outcome.fails()) {
            for (label, text) in failure_facts(case) {
                reasons.push(format!("{label}: {text}"));
            }
        }
    }
    for proof in &check.proofs {
        if proof.status == Status::Unproved {
            reasons.push(format!(
                "{}: {} is unproved. {}",
                proof.subject(),
                proof.setting,
                proof.reason
            ));
        }
    }
    reasons.extend(check.notes.iter().map(ToString::to_string));
    reasons
}
