//! One self-contained page for a reader who writes no SQL. The template escapes all that it is given.

mod findings;
mod picture;

use indexmap::IndexMap;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::check::score;
use super::run::{read_facts, summary, term_text};
use super::show::{self, inert};
use super::{Block, Report, coverage, generated};
use crate::audit::{AuditResult, GateName, SettingProof};
use crate::base::{Error, RedactableText, Result};
use crate::compare::{Coverage, RunResult, TableResult, Verdict};
use crate::plan::{State, Term};
use crate::testpack::{BlindSpot, CaseResult, CheckResult, Proof, Status};
use findings::Listing;
use picture::Picture;

pub trait Html {
    fn html(&self) -> Result<String>;
}

#[derive(Serialize)]
struct View<'a> {
    title: &'static str,
    verdict: Verdict,
    headline: String,
    reasons: Vec<String>,
    /// What was compared, excused and left unread.
    account: Vec<(String, String)>,
    gates: Vec<GateView>,
    tables: Vec<TableView<'a>>,
    score: Option<String>,
    blind_spots: Vec<SpotView<'a>>,
    findings: Listing,
    /// `None` where there is nothing to sign.
    agreements: Option<Vec<[String; 4]>>,
    not_checked: Vec<String>,
    about: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
struct GateView {
    name: &'static str,
    meaning: &'static str,
    verdict: Verdict,
}

#[derive(Serialize)]
struct TableView<'a> {
    name: &'a str,
    verdict: Verdict,
    gates: Vec<Verdict>,
    summary: String,
    facts: Vec<(String, String)>,
    settings: Vec<SettingView>,
    picture: Option<Picture<'a>>,
}

#[derive(Serialize)]
struct SettingView {
    text: String,
    status: Status,
    passes: bool,
    reason: String,
    /// An error that is caught under it, and a variant that is accepted.
    examples: Option<[String; 2]>,
}

impl SettingView {
    fn new(term: &Term, status: Status, reason: &RedactableText) -> SettingView {
        let reason = term.why.as_ref().map_or(reason.to_string(), |why| {
            format!("{reason} Why it is accepted: {why}")
        });
        SettingView {
            text: term_text(term),
            status,
            passes: status.passes(),
            reason,
            examples: None,
        }
    }
}

#[derive(Serialize)]
struct SpotView<'a> {
    #[serde(flatten)]
    spot: &'a BlindSpot,
    planted: Option<String>,
}

fn planted(case: &CaseResult) -> String {
    let values = case
        .planted
        .as_ref()
        .map(|planted| show::pair(planted.each_ref().map(Option::as_deref)));
    let kind = case.kind.as_deref().unwrap_or(&case.name);
    values.map_or(kind.to_owned(), |values| {
        format!("{} against {} ({kind})", values.source, values.target)
    })
}

impl<'a> View<'a> {
    fn new(title: &'static str, report: &impl Report, tool: &str, engine: &str) -> View<'a> {
        let (verdict, headline) = match report.page().0.into_iter().next() {
            Some(Block::Heading(verdict, headline)) => (verdict, headline),
            _ => (Verdict::Undecided, String::new()),
        };
        let (reasons, gates, tables, score, blind_spots, findings, agreements, not_checked) =
            Default::default();
        let about = vec![("Tool", tool.to_owned()), ("Engine", engine.to_owned())];
        View {
            title,
            verdict,
            headline,
            reasons,
            account: Vec::new(),
            gates,
            tables,
            score,
            blind_spots,
            findings,
            agreements,
            not_checked,
            about,
        }
    }

    fn add_account(&mut self, account: &Coverage, tables: &[&TableResult]) {
        const MAX_NAMED: usize = 1000;
        self.account
            .push(("compared".to_owned(), coverage::compared(account)));
        self.account
            .extend(coverage::object_facts(account, MAX_NAMED));
        self.account.extend(
            coverage::agreement_lines(tables)
                .into_iter()
                .map(|line| ("agreed".to_owned(), line)),
        );
    }

    fn add_cases(&mut self, cases: &'a [CaseResult], spots: &'a [BlindSpot]) {
        let mut by_table: IndexMap<&str, Vec<&CaseResult>> = IndexMap::new();
        cases
            .iter()
            .for_each(|case| by_table.entry(&case.table).or_default().push(case));
        self.tables.iter_mut().for_each(|table| {
            table.picture = by_table.get(table.name).map(|cases| Picture::new(cases))
        });
        let example = |spot: &BlindSpot| {
            by_table
                .get(spot.table.as_str())?
                .iter()
                .find(|case| case.name == spot.example)
                .map(|case| generated::example(case))
        };
        self.blind_spots = spots
            .iter()
            .map(|spot| SpotView {
                spot,
                planted: example(spot),
            })
            .collect();
        self.score = Some(score(cases.iter()));
    }

    fn render(&self) -> Result<String> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_filter("inert", |text: String| inert(&text));
        // The name's extension turns escaping on.
        let page =
            environment.render_named_str("report.html", include_str!("report.html"), Serde(self));
        page.map_err(|cause| Error::new(format!("the report cannot be written: {cause}")))
    }
}

fn compared(table: &TableResult) -> TableView<'_> {
    let mut facts = table.read.as_ref().map_or(Vec::new(), read_facts);
    facts.extend((!table.key.is_empty()).then(|| ("key".to_owned(), table.key.join(", "))));
    facts.extend(
        table
            .error
            .iter()
            .map(|error| ("error".to_owned(), error.to_string())),
    );
    facts.extend((table.hidden > 0).then(|| {
        (
            "hidden".to_owned(),
            format!(
                "The settings hide {}.",
                crate::base::count(table.hidden, "real difference")
            ),
        )
    }));
    facts.extend(
        table
            .notes
            .iter()
            .map(|note| ("note".to_owned(), note.to_string())),
    );
    facts.extend(term_facts("read as", &table.readings));
    TableView {
        name: &table.name,
        verdict: table.verdict,
        gates: Vec::new(),
        summary: summary(table),
        facts,
        settings: Vec::new(),
        picture: None,
    }
}

fn term_facts<'a>(label: &'a str, terms: &'a [Term]) -> impl Iterator<Item = (String, String)> {
    terms
        .iter()
        .map(move |term| (label.to_owned(), term_text(term)))
}

impl Html for RunResult {
    fn html(&self) -> Result<String> {
        let mut view = View::new("Comparison", self, &self.tool, &self.engine);
        for table in &self.tables {
            let mut own = compared(table);
            own.facts.extend(term_facts("setting", &table.settings));
            view.reasons.extend(
                (table.verdict != Verdict::Pass)
                    .then(|| format!("{}: {}.", table.name, own.summary)),
            );
            view.tables.push(own);
        }
        view.add_account(&self.account, &self.tables.iter().collect::<Vec<_>>());
        view.findings = Listing::new(self.tables.iter());
        view.render()
    }
}

impl Html for CheckResult {
    fn html(&self) -> Result<String> {
        let mut view = View::new("Check of the settings", self, &self.tool, &self.engine);
        for table in &self.tables {
            let cases = self.cases.iter().filter(|case| case.table == table.name);
            let facts = read_facts(&table.read)
                .into_iter()
                .chain(term_facts("setting", &table.settings).filter(|_| self.seed.is_none()))
                .chain(term_facts("agreed", &table.agreements))
                .collect();
            let setting =
                |proof: &Proof| SettingView::new(&proof.term(), proof.status, &proof.reason);
            view.tables.push(TableView {
                name: &table.name,
                verdict: self.verdict_of(&table.name),
                gates: Vec::new(),
                summary: score(cases),
                facts,
                settings: self
                    .proofs
                    .iter()
                    .filter(|proof| proof.table == table.name)
                    .map(setting)
                    .collect(),
                picture: None,
            });
        }
        let unproved = |proof: &Proof| {
            format!(
                "{}: {} is unproved. {}",
                proof.subject(),
                proof.setting,
                proof.reason
            )
        };
        let written = self
            .cases
            .iter()
            .filter(|case| self.seed.is_none() && case.outcome.fails());
        view.reasons = written
            .flat_map(super::check::failure_facts)
            .map(|(label, text)| format!("{label}: {text}"))
            .chain(
                self.proofs
                    .iter()
                    .filter(|proof| proof.status == Status::Unproved)
                    .map(unproved),
            )
            .chain(self.notes.iter().map(ToString::to_string))
            .collect();
        view.add_cases(&self.cases, &self.blind_spots);
        view.about
            .extend(self.seed.map(|seed| ("Seed", seed.to_string())));
        view.render()
    }
}

impl Html for AuditResult {
    fn html(&self) -> Result<String> {
        let mut view = View::new("Migration audit", self, &self.tool, &self.engine);
        view.reasons = self
            .gates
            .iter()
            .flat_map(|gate| &gate.reasons)
            .map(ToString::to_string)
            .collect();
        view.gates = GateName::ALL
            .iter()
            .zip(&self.gates)
            .map(|(name, gate)| GateView {
                name: name.name(),
                meaning: name.meaning(),
                verdict: gate.verdict,
            })
            .collect();
        let signed = |subject: String, term: &Term, excused: String| {
            [
                subject,
                term.text.clone(),
                excused,
                term.why.clone().unwrap_or_default(),
            ]
        };
        let of_tables = |term: &Term| {
            let objects = self
                .account
                .objects
                .iter()
                .flat_map(|account| account.objects());
            let excused =
                objects.filter(|object| matches!(&object.state, State::Excused(why) if Some(why) == term.why.as_ref()));
            signed(
                "whole tables".to_owned(),
                term,
                crate::base::count(excused.count() as u64, "object"),
            )
        };
        let mut agreements: Vec<_> = self.unchecked_tables.iter().map(of_tables).collect();
        for table in &self.tables {
            let mut own = TableView {
                verdict: table.verdict,
                gates: table.gates.iter().map(|gate| gate.verdict).collect(),
                ..compared(&table.comparison)
            };
            own.facts.extend(
                table
                    .gates
                    .iter()
                    .flat_map(|gate| &gate.notes)
                    .map(|note| ("note".to_owned(), note.to_string())),
            );
            let about = |input: &crate::audit::Input| {
                format!(
                    "{}: {}, {}; digest {}",
                    input.object,
                    input.server.as_deref().unwrap_or("file"),
                    input.as_of,
                    input.digest
                )
            };
            own.facts.extend(
                table
                    .inputs
                    .iter()
                    .map(|input| ("input".to_owned(), about(input))),
            );
            let shown =
                |case: &Option<CaseResult>| case.as_ref().map_or("none".to_owned(), planted);
            for SettingProof {
                term,
                status,
                reason,
                caught,
                accepted,
            } in &table.settings
            {
                let setting = SettingView::new(term, *status, reason);
                own.settings.push(SettingView {
                    examples: Some([shown(caught), shown(accepted)]),
                    ..setting
                });
            }
            let read = &table.comparison;
            let agreed = |term| {
                signed(
                    coverage::subject(read, term),
                    term,
                    coverage::excused_by(read, term),
                )
            };
            agreements.extend(read.agreements.iter().map(agreed));
            for setting in table
                .settings
                .iter()
                .filter(|setting| setting.status == Status::Vouched)
            {
                let excused = "vouched for, with no proof".to_owned();
                agreements.push(signed(
                    coverage::subject(read, &setting.term),
                    &setting.term,
                    excused,
                ));
            }
            view.tables.push(own);
        }
        view.add_cases(&self.cases, &self.blind_spots);
        view.add_account(
            &self.account,
            &self
                .tables
                .iter()
                .map(|table| &table.comparison)
                .collect::<Vec<_>>(),
        );
        view.findings = Listing::new(self.tables.iter().map(|table| &table.comparison));
        view.agreements = Some(agreements);
        view.not_checked = self.not_checked.iter().map(ToString::to_string).collect();
        view.about.extend([
            ("Started", self.started.clone()),
            ("Seed", self.seed.to_string()),
        ]);
        view.render()
    }
}
