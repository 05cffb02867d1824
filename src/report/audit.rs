//! The reports of `reconcile audit` and `reconcile verify`.

use super::check::score;
use super::generated::spot_blocks;
use super::page::fact;
use super::table::{MAX_IN_FULL, blocks_in_brief, table_blocks};
use super::{Block, Page, Report, Test, coverage};
use crate::audit::{AuditResult, Gate, GateName, Verification};
use crate::base::count;
use crate::compare::{TableResult, Verdict};
use crate::testpack::Status;

/// How many reasons, notes, tables or blind spots are shown. The evidence has the rest.
const MAX_LISTED: usize = 12;

impl Report for AuditResult {
    fn page(&self) -> Page {
        let tables = comparisons(self);
        let mut blocks = vec![Block::Heading(self.verdict, headline(self))];
        blocks.extend(coverage::opening_blocks(&self.account, &tables));
        if let Some(table) = gate_table(self) {
            blocks.push(table);
        }
        for gate in &self.gates {
            if !gate.reasons.is_empty() || !gate.notes.is_empty() {
                let heading = format!("The {} gate", gate.name.name());
                blocks.push(Block::Heading(gate.verdict, heading));
                blocks.push(gate_block(gate));
            }
        }

        let differing: Vec<&TableResult> = tables
            .into_iter()
            .filter(|table| table.counts.total() > 0)
            .collect();
        if differing.len() > MAX_IN_FULL {
            blocks.extend(blocks_in_brief(&differing));
        } else {
            blocks.extend(differing.into_iter().flat_map(table_blocks));
        }
        let failed_cases: Vec<_> = self
            .cases
            .iter()
            .filter(|case| case.outcome.fails())
            .collect();
        for spot in self.blind_spots.iter().take(MAX_LISTED) {
            blocks.extend(spot_blocks(spot, &failed_cases));
        }

        blocks.push(Block::Paragraph(
            score(self.cases.iter()) + &status_counts(self),
        ));
        if let Some(sealed) = &self.evidence {
            let folder = sealed.folder.trim_end_matches('/');
            blocks.push(Block::Facts(vec![
                fact("report", format!("{folder}/report.html")),
                fact("SHA-256", sealed.sha256.clone()),
            ]));
        }
        Page(blocks)
    }

    fn tests(&self) -> Vec<Test> {
        let mut tests: Vec<Test> = self
            .gates
            .iter()
            .map(|gate| gate_test("audit", gate))
            .collect();
        for table in &self.tables {
            for gate in &table.gates {
                tests.push(gate_test(&table.name, gate));
            }
        }
        // The gates of the whole audit come first, in the order of `GateName`.
        let records = &mut tests[GateName::Records as usize];
        records
            .detail
            .0
            .extend(coverage::opening_blocks(&self.account, &comparisons(self)));
        tests
    }
}

fn headline(audit: &AuditResult) -> String {
    match audit.verdict {
        Verdict::Pass => format!(
            "All five gates pass for {}, {}.",
            count(audit.account.tables, "table"),
            count(audit.account.rows, "source row")
        ),
        Verdict::Hold => format!(
            "Do not cut over yet. Blocked by: {}.",
            blocking(&audit.gates)
        ),
        Verdict::Undecided => {
            "Some data could not be read, so nothing is decided and no evidence was written."
                .to_owned()
        }
    }
}

/// The names of the gates that do not pass, such as `records, types`.
pub fn blocking(gates: &[Gate]) -> String {
    let failing = gates.iter().filter(|gate| gate.verdict != Verdict::Pass);
    failing
        .map(|gate| gate.name.name())
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn comparisons(audit: &AuditResult) -> Vec<&TableResult> {
    audit.tables.iter().map(|table| &table.comparison).collect()
}

/// A row for each table, with its verdict at each gate. Of many tables, it has only the first
/// that do not pass, and is `None` if all do.
fn gate_table(audit: &AuditResult) -> Option<Block> {
    let lists_all = audit.tables.len() <= MAX_LISTED;
    let mut rows = Vec::new();
    for table in &audit.tables {
        if lists_all || table.verdict != Verdict::Pass {
            let mut row = vec![table.name.clone()];
            for gate in &table.gates {
                row.push(gate.verdict.name().to_owned());
            }
            rows.push(row);
        }
    }
    if rows.is_empty() {
        return None;
    }
    if rows.len() > MAX_LISTED {
        let more = rows.split_off(MAX_LISTED).len();
        rows.push(
            [
                vec![format!("and {more} more")],
                vec![String::new(); GateName::ALL.len()],
            ]
            .concat(),
        );
    }
    let mut header = vec!["table".to_owned()];
    header.extend(GateName::ALL.map(|gate| gate.name().to_owned()));
    Some(Block::Table { header, rows })
}

/// Lists a gate's reasons and notes.
fn gate_block(gate: &Gate) -> Block {
    let mut facts = Vec::new();
    for (label, sentences) in [("reason", &gate.reasons), ("note", &gate.notes)] {
        for sentence in sentences.iter().take(MAX_LISTED) {
            facts.push(fact(label, sentence.to_string()));
        }
        if sentences.len() > MAX_LISTED {
            let more = sentences.len() - MAX_LISTED;
            facts.push(fact(label, format!("And {more} more.")));
        }
    }
    Block::Facts(facts)
}

fn gate_test(suite: &str, gate: &Gate) -> Test {
    Test {
        suite: suite.to_owned(),
        name: gate.name.name().to_owned(),
        verdict: Some(gate.verdict),
        summary: gate
            .reasons
            .first()
            .map(ToString::to_string)
            .unwrap_or_default(),
        detail: Page(vec![gate_block(gate)]),
    }
}

/// Counts the settings by status, as in ` Settings: 3 proved, 1 vouched.`, with a leading space so
/// that it can follow another sentence. The text is empty if there are no settings.
fn status_counts(audit: &AuditResult) -> String {
    let mut parts = Vec::new();
    for status in [
        Status::Proved,
        Status::Vouched,
        Status::Unproved,
        Status::Blind,
    ] {
        let settings = audit.tables.iter().flat_map(|table| &table.settings);
        let number = settings.filter(|setting| setting.status == status).count();
        if number > 0 {
            parts.push(format!("{number} {}", status.name()));
        }
    }
    if parts.is_empty() {
        return String::new();
    }
    format!(" Settings: {}.", parts.join(", "))
}

impl Report for Verification {
    fn page(&self) -> Page {
        let headline = if self.verdict == Verdict::Pass {
            format!("Unchanged since the audit: {}.", self.checked.join(", "))
        } else {
            format!(
                "{} since the audit.",
                count(self.changes.len() as u64, "change")
            )
        };
        let mut facts = Vec::new();
        for change in &self.changes {
            facts.push(fact("changed", change.clone()));
        }
        if !self.not_covered.is_empty() {
            let names = self.not_covered.join(", ");
            let text = format!("Evidence of format 1 says nothing of {names}. Audit again.");
            facts.push(fact("not covered", text));
        }
        if let Some(verdict) = self.audit_verdict {
            let text = format!("Its own verdict was {}.", verdict.name());
            facts.push(fact("audit", text));
        }
        if let Some(digest) = &self.sha256 {
            facts.push(fact("SHA-256", digest.clone()));
        }
        Page(vec![
            Block::Heading(self.verdict, headline),
            Block::Facts(facts),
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
