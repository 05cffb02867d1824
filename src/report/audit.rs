//! The reports of `reconcile audit` and `reconcile verify`.

use super::check::score;
use super::generated::spot_blocks;
use super::run::table_blocks;
use super::{Block, Page, Report, Test, coverage};
use crate::audit::{AuditResult, AuditedTable, Gate, GateName, Verification};
use crate::base::count;
use crate::compare::Verdict;
use crate::testpack::Status;

/// The evidence has the rest.
const MAX_LISTED: usize = 12;

impl AuditResult {
    fn account_facts(&self) -> Block {
        let tables: Vec<_> = self.tables.iter().map(|table| &table.comparison).collect();
        Block::Facts(coverage::facts(&self.account, &tables))
    }
    /// ` Settings: 3 proved, 1 vouched.`, or nothing if there are none.
    fn statuses(&self) -> String {
        let mut parts = Vec::new();
        for status in [
            Status::Proved,
            Status::Vouched,
            Status::Unproved,
            Status::Blind,
        ] {
            let number = self
                .tables
                .iter()
                .flat_map(|table| &table.settings)
                .filter(|own| own.status == status)
                .count();
            parts.extend((number > 0).then(|| format!("{number} {}", status.name())));
        }
        if parts.is_empty() {
            String::new()
        } else {
            format!(" Settings: {}.", parts.join(", "))
        }
    }

    pub(super) fn headline(&self) -> String {
        let failing: Vec<&str> = self
            .gates
            .iter()
            .filter(|gate| gate.verdict != Verdict::Pass)
            .map(|gate| gate.name.name())
            .collect();
        let (tables, rows) = (count(self.account.tables, "table"), self.account.rows);
        match self.verdict {
            Verdict::Pass => format!(
                "All five gates pass for {tables}, {}.",
                count(rows, "source row")
            ),
            Verdict::Hold => format!(
                "Do not cut over yet. Gates that hold: {}.",
                failing.join(", ")
            ),
            Verdict::Undecided => {
                "Some data could not be read, so nothing is decided and no evidence was written."
                    .to_owned()
            }
        }
    }
}

fn gate_facts(gate: &Gate) -> Block {
    let mut facts = Vec::new();
    for (label, sentences) in [("reason", &gate.reasons), ("note", &gate.notes)] {
        facts.extend(
            sentences
                .iter()
                .take(MAX_LISTED)
                .map(|sentence| (label.to_owned(), sentence.to_string())),
        );
        facts.extend((sentences.len() > MAX_LISTED).then(|| {
            (
                label.to_owned(),
                format!("And {} more.", sentences.len() - MAX_LISTED),
            )
        }));
    }
    Block::Facts(facts)
}

impl Report for AuditResult {
    fn page(&self) -> Page {
        let mut blocks = vec![
            Block::Heading(self.verdict, self.headline()),
            self.account_facts(),
        ];
        let listed: Vec<&AuditedTable> = self
            .tables
            .iter()
            .filter(|table| self.tables.len() <= 2 * MAX_LISTED || table.verdict != Verdict::Pass)
            .collect();
        let row = |table: &&AuditedTable| {
            [table.name.clone()]
                .into_iter()
                .chain(
                    table
                        .gates
                        .iter()
                        .map(|gate| gate.verdict.name().to_owned()),
                )
                .collect()
        };
        let header = ["table"]
            .into_iter()
            .chain(GateName::ALL.map(GateName::name))
            .map(String::from)
            .collect();
        blocks.extend((!listed.is_empty()).then(|| Block::Table {
            header,
            rows: listed.iter().map(row).collect(),
        }));
        for gate in self
            .gates
            .iter()
            .filter(|gate| !gate.reasons.is_empty() || !gate.notes.is_empty())
        {
            blocks.extend([
                Block::Heading(gate.verdict, format!("The {} gate", gate.name.name())),
                gate_facts(gate),
            ]);
        }
        let differing = self
            .tables
            .iter()
            .filter(|table| table.comparison.counts.total() > 0);
        blocks.extend(
            differing
                .take(MAX_LISTED)
                .flat_map(|table| table_blocks(&table.comparison)),
        );
        let cases: Vec<_> = self
            .cases
            .iter()
            .filter(|case| case.outcome.fails())
            .collect();
        blocks.extend(
            self.blind_spots
                .iter()
                .take(MAX_LISTED)
                .flat_map(|spot| spot_blocks(spot, &cases)),
        );
        blocks.push(Block::Paragraph(
            score(self.cases.iter()) + &self.statuses(),
        ));
        if let Some(sealed) = &self.evidence {
            blocks.push(Block::Facts(vec![
                (
                    "report".to_owned(),
                    format!("{}/report.html", sealed.folder.trim_end_matches('/')),
                ),
                ("SHA-256".to_owned(), sealed.sha256.clone()),
            ]));
        }
        Page(blocks)
    }

    fn tests(&self) -> Vec<Test> {
        let test = |suite: &str, gate: &Gate| Test {
            suite: suite.to_owned(),
            name: gate.name.name().to_owned(),
            verdict: Some(gate.verdict),
            summary: gate
                .reasons
                .first()
                .map(ToString::to_string)
                .unwrap_or_default(),
            detail: Page(vec![gate_facts(gate)]),
        };
        let of_tables = self
            .tables
            .iter()
            .flat_map(|table| table.gates.iter().map(|gate| test(&table.name, gate)));
        let mut tests: Vec<Test> = self
            .gates
            .iter()
            .map(|gate| test("audit", gate))
            .chain(of_tables)
            .collect();
        tests[GateName::Records as usize]
            .detail
            .0
            .push(self.account_facts());
        tests
    }
}

impl Report for Verification {
    fn page(&self) -> Page {
        let headline = match self.verdict {
            Verdict::Pass => format!("Unchanged since the audit: {}.", self.checked.join(", ")),
            _ => format!(
                "{} since the audit.",
                count(self.changes.len() as u64, "change")
            ),
        };
        let mut facts: Vec<(&str, String)> = self
            .changes
            .iter()
            .map(|change| ("changed", change.clone()))
            .collect();
        if !self.not_covered.is_empty() {
            let names = self.not_covered.join(", ");
            facts.push((
                "not covered",
                format!("Evidence of format 1 says nothing of {names}. Audit again."),
            ));
        }
        facts.extend(
            self.audit_verdict
                .map(|verdict| ("audit", format!("Its own verdict was {}.", verdict.name()))),
        );
        facts.extend(self.sha256.clone().map(|digest| ("SHA-256", digest)));
        Page(vec![
            Block::Heading(self.verdict, headline),
            Block::Facts(
                facts
                    .into_iter()
                    .map(|(label, text)| (label.to_owned(), text))
                    .collect(),
            ),
        ])
    }

    fn tests(&self) -> Vec<Test> {
        vec![Test {
            suite: "verify".to_owned(),
            name: "unchanged".to_owned(),
            verdict: Some(self.verdict),
            summary: self.changes.join(" "),
            detail: self.page(),
        }]
    }
}
