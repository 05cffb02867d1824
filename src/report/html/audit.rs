//! The HTML page of `reconcile audit`, which the approver reads and signs.

use super::view::{AgreementRow, GateView, SettingView, Signing, TableView, View};
use super::{Html, PageFindings};
use crate::audit::{AuditResult, AuditedTable, GateName, Input, SettingProof};
use crate::base::{Result, Sides, count};
use crate::compare::{Coverage, Verdict};
use crate::plan::{State, Term};
use crate::report::accepted::amounts;
use crate::report::audit::{blocking, comparisons};
use crate::report::coverage::{compared, excused_by};
use crate::report::generated::planted_values;
use crate::report::page::fact;
use crate::report::text::subject;
use crate::testpack::{CaseResult, Status};

impl Html for AuditResult {
    fn html(&self, findings: PageFindings) -> Result<String> {
        let mut view = View::new("Migration audit", self, &self.tool, &self.engine);
        view.reasons = self
            .gates
            .iter()
            .flat_map(|gate| &gate.reasons)
            .map(ToString::to_string)
            .collect();
        for (name, gate) in GateName::ALL.iter().zip(&self.gates) {
            view.gates.push(GateView {
                name: name.name(),
                meaning: name.meaning(),
                verdict: gate.verdict,
            });
        }
        view.tables = self.tables.iter().map(table_view).collect();
        view.add_cases(&self.cases, &self.blind_spots);
        let comparisons = comparisons(self);
        view.add_account(&self.account, &comparisons);
        view.add_findings(&comparisons, findings);
        view.signing = Some(Signing {
            locations: self.locations.clone(),
            compared: compared(&self.account),
            started: self.started.clone(),
            agreements: agreements_to_sign(self),
        });
        view.not_checked = self.not_checked.iter().map(ToString::to_string).collect();

        view.about.push(("Seed", self.seed.to_string()));
        view.render()
    }
}

fn table_view(table: &AuditedTable) -> TableView<'_> {
    let mut view = TableView::from_comparison(&table.comparison);
    view.verdict = table.verdict;
    if table.verdict == Verdict::Hold && !view.has_findings {
        view.summary = format!(
            "its rows match, but it is blocked by: {}",
            blocking(&table.gates)
        );
    }
    for gate in &table.gates {
        view.gates.push(gate.verdict);
        for note in &gate.notes {
            view.facts.push(fact("note", note.to_string()));
        }
    }
    for input in &table.inputs {
        view.facts.push(fact("input", describe_input(input)));
    }
    view.settings = table.settings.iter().map(setting_view).collect();
    view
}

fn describe_input(input: &Input) -> String {
    format!(
        "{}: {}, {}; digest {}",
        input.object,
        input.server.as_deref().unwrap_or("file"),
        input.as_of,
        input.digest
    )
}

fn setting_view(setting: &SettingProof) -> SettingView {
    let mut view = SettingView::new(&setting.term, setting.status, &setting.reason);
    view.examples = Some([
        describe_example(setting.caught.as_ref()),
        describe_example(setting.accepted.as_ref()),
    ]);
    view
}

/// Describes a case as `"a" against "b" (<kind>)`, or by its kind alone if it planted no cells.
fn describe_example(case: Option<&CaseResult>) -> String {
    let Some(case) = case else {
        return "none".to_owned();
    };
    let kind = case.kind.as_deref().unwrap_or(&case.name);
    match planted_values(case) {
        Some(Sides { source, target }) => format!("{source} against {target} ({kind})"),
        None => kind.to_owned(),
    }
}

/// Lists all that the approver accepts by signing: the tables that go unchecked, and then each
/// table's agreements, its exceptions by reason, and the settings that are only vouched for.
fn agreements_to_sign(audit: &AuditResult) -> Vec<AgreementRow> {
    let mut rows = Vec::new();
    for term in &audit.unchecked_tables {
        let excused = count(excused_objects(&audit.account, term), "object");
        rows.push(agreement_row("whole tables".to_owned(), term, excused));
    }
    for table in &audit.tables {
        let comparison = &table.comparison;
        for term in &comparison.agreements {
            let applies_to = subject(&comparison.name, term.column.as_deref());
            rows.push(agreement_row(
                applies_to,
                term,
                excused_by(comparison, term),
            ));
        }
        for reason in comparison
            .accepted
            .iter()
            .flat_map(|accepted| &accepted.reasons)
        {
            let terms = count(reason.counts.total(), "exception");
            rows.push([
                comparison.name.clone(),
                terms,
                amounts(reason),
                reason.why.clone(),
            ]);
        }
        for setting in &table.settings {
            if setting.status == Status::Vouched {
                let applies_to = subject(&comparison.name, setting.term.column.as_deref());
                let excused = "vouched for, with no proof".to_owned();
                rows.push(agreement_row(applies_to, &setting.term, excused));
            }
        }
    }
    rows
}

fn agreement_row(applies_to: String, term: &Term, excused: String) -> AgreementRow {
    let why = term.why.clone().unwrap_or_default();
    [applies_to, term.text.clone(), excused, why]
}

/// Counts the objects that an `unchecked` agreement excused. The account records only the `why` of
/// an excuse, so that is what they are matched by.
fn excused_objects(coverage: &Coverage, agreement: &Term) -> u64 {
    let (Some(account), Some(why)) = (&coverage.objects, &agreement.why) else {
        return 0;
    };
    let excused = State::Excused(why.clone());
    let objects = account.objects().iter();
    objects.filter(|object| object.state == excused).count() as u64
}
