//! The data that the template is given. `report.html` uses these field names, so a field must be
//! renamed in both places.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::causes::CauseView;
use super::findings::PageFindings;
use super::picture::Picture;
use crate::base::{Error, RedactableText, Result, Sides, count};
use crate::compare::{Coverage, TableResult, Verdict};
use crate::plan::Term;
use crate::report::accepted;
use crate::report::by_table::ByTable;
use crate::report::check::score;
use crate::report::generated::spot_example;
use crate::report::page::{Fact, fact};
use crate::report::show::inert;
use crate::report::table::summary;
use crate::report::text::{labelled_terms, read_facts, term_text};
use crate::report::{Block, Report, causes, coverage};
use crate::testpack::{BlindSpot, CaseResult, Status};

/// How many objects that were not compared are named for each reason.
const MAX_NAMED_OBJECTS: usize = 1000;

/// An agreement for the approver to sign: what it applies to, its terms, what it excused, and why.
pub type AgreementRow = [String; 4];

/// The whole page. A part that a kind of result does not have is left empty.
#[derive(Serialize)]
pub struct View<'a> {
    title: &'static str,
    verdict: Verdict,
    headline: String,
    style: &'static str,
    script: &'static str,
    causes: Vec<CauseView>,
    /// What else explains the verdict.
    pub reasons: Vec<String>,
    /// What was compared, excused and left unread.
    account: Vec<Fact>,
    pub gates: Vec<GateView>,
    pub tables: Vec<TableView<'a>>,
    /// The sentence that counts the planted errors that were caught.
    score: Option<String>,
    blind_spots: Vec<SpotView<'a>>,
    /// The JSON for `script`. It is `None` if there are no findings.
    findings: Option<String>,
    /// Only an audit has anything to sign.
    pub signing: Option<Signing>,
    pub not_checked: Vec<String>,
    /// The labelled lines at the end of the page, such as the tool's version and the seed.
    pub about: Vec<(&'static str, String)>,
}

impl<'a> View<'a> {
    /// Starts a page with the same verdict and headline as the report's other formats.
    pub fn new(title: &'static str, report: &impl Report, tool: &str, engine: &str) -> View<'a> {
        let (verdict, headline) = match report.page().0.into_iter().next() {
            Some(Block::Heading(verdict, headline)) => (verdict, headline),
            _ => (Verdict::Undecided, String::new()),
        };
        View {
            title,
            verdict,
            headline,
            style: include_str!("report.css"),
            script: include_str!("findings.js"),
            causes: Vec::new(),
            reasons: Vec::new(),
            account: Vec::new(),
            gates: Vec::new(),
            tables: Vec::new(),
            score: None,
            blind_spots: Vec::new(),
            findings: None,
            signing: None,
            not_checked: Vec::new(),
            about: vec![("Tool", tool.to_owned()), ("Engine", engine.to_owned())],
        }
    }

    /// Adds what was compared, what was left out, and what the agreements excused.
    pub fn add_account(&mut self, account: &Coverage, tables: &[&TableResult]) {
        self.account
            .push(fact("compared", coverage::compared(account)));
        self.account
            .extend(coverage::object_facts(account, MAX_NAMED_OBJECTS));
        for line in coverage::agreement_lines(tables) {
            self.account.push(fact("agreed", line));
        }
        self.account.extend(accepted::facts(tables, usize::MAX));
    }

    /// Adds the findings of `tables`, and their causes.
    pub fn add_findings(&mut self, tables: &[&TableResult], findings: PageFindings) {
        let joined = causes::join(tables);
        let total = joined.iter().map(|cause| cause.count).sum();
        self.causes = joined
            .iter()
            .map(|cause| CauseView::new(cause, total))
            .collect();
        self.findings = (total > 0).then(|| findings.into_json(tables, &joined));
    }

    /// Adds the score, the blind spots, and a picture for each table that has cases. The tables
    /// must have been added first.
    pub fn add_cases(&mut self, cases: &'a [CaseResult], spots: &'a [BlindSpot]) {
        let by_table = ByTable::new(cases, |case| case.table.as_str());
        for table in &mut self.tables {
            let table_cases = by_table.get(table.name);
            if !table_cases.is_empty() {
                table.picture = Some(Picture::new(table_cases));
            }
        }
        for spot in spots {
            let planted = spot_example(spot, by_table.get(&spot.table));
            self.blind_spots.push(SpotView { spot, planted });
        }
        self.score = Some(score(cases.iter()));
    }

    pub fn render(&self) -> Result<String> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_filter("inert", |text: String| inert(&text));
        // The `.html` in the template's name is what turns escaping on.
        let page =
            environment.render_named_str("report.html", include_str!("report.html"), Serde(self));
        page.map_err(|cause| Error::new(format!("the report cannot be written: {cause}")))
    }
}

/// The page that the approver signs. It stands alone, since it may be filed alone.
#[derive(Serialize)]
pub struct Signing {
    pub locations: Sides<String>,
    pub compared: String,
    pub started: String,
    pub agreements: Vec<AgreementRow>,
}

/// One gate, with its verdict for the whole audit.
#[derive(Serialize)]
pub struct GateView {
    pub name: &'static str,
    pub meaning: &'static str,
    pub verdict: Verdict,
}

/// One table's section of the page.
#[derive(Serialize)]
pub struct TableView<'a> {
    pub name: &'a str,
    pub verdict: Verdict,
    /// In an audit, the table's verdict at each gate.
    pub gates: Vec<Verdict>,
    pub summary: String,
    pub has_findings: bool,
    pub facts: Vec<Fact>,
    pub settings: Vec<SettingView>,
    pub picture: Option<Picture<'a>>,
}

impl<'a> TableView<'a> {
    /// The section for a table's comparison, with no gates, settings or picture yet.
    pub fn from_comparison(table: &'a TableResult) -> TableView<'a> {
        let mut facts = Vec::new();
        if let Some(read) = &table.read {
            facts.extend(read_facts(read));
        }
        if !table.key.is_empty() {
            facts.push(fact("key", table.key.join(", ")));
        }
        if let Some(error) = &table.error {
            facts.push(fact("error", error.to_string()));
        }
        if table.hidden > 0 {
            let hidden = count(table.hidden, "real difference");
            facts.push(fact("hidden", format!("The settings hide {hidden}.")));
        }
        for note in &table.notes {
            facts.push(fact("note", note.to_string()));
        }
        facts.extend(labelled_terms("read as", &table.readings));
        TableView {
            name: &table.name,
            verdict: table.verdict,
            gates: Vec::new(),
            summary: summary(table),
            has_findings: table.counts.total() > 0,
            facts,
            settings: Vec::new(),
            picture: None,
        }
    }
}

/// One setting, with its status and the reason for that status.
#[derive(Serialize)]
pub struct SettingView {
    text: String,
    status: Status,
    passes: bool,
    reason: String,
    /// An error that is caught under the setting, and a correct variant that is accepted.
    pub examples: Option<[String; 2]>,
}

impl SettingView {
    pub fn new(term: &Term, status: Status, reason: &RedactableText) -> SettingView {
        let reason = match &term.why {
            Some(why) => format!("{reason} Why it is accepted: {why}"),
            None => reason.to_string(),
        };
        SettingView {
            text: term_text(term),
            status,
            passes: status.passes(),
            reason,
            examples: None,
        }
    }
}

/// A blind spot, with its example in words.
#[derive(Serialize)]
struct SpotView<'a> {
    #[serde(flatten)]
    spot: &'a BlindSpot,
    planted: Option<String>,
}
