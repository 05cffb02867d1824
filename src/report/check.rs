//! The report of `testpack check`.
//!
//! A check runs either generated cases, in which case its result has a seed, or written packs.
//! Written cases are listed one by one. Generated ones are summed up by setting, in `generated`.

use std::collections::HashSet;

use super::by_table::ByTable;
use super::generated::{proof_facts, sound_fact, spot_blocks, unproved_blocks};
use super::page::{Fact, fact};
use super::text::{labelled_terms, read_facts};
use super::{Block, Page, Report, Test, show};
use crate::base::{count, grouped};
use crate::compare::{Finding, Verdict};
use crate::testpack::{CaseResult, CheckResult, Outcome, Proof, Status};

/// Beyond this many cases in a table, only those that fail are listed.
const MAX_LISTED: usize = 60;
/// Beyond this many findings in a case, they are counted and not named.
const MAX_NAMED_FINDINGS: usize = 3;

impl Report for CheckResult {
    fn page(&self) -> Page {
        let mut blocks = vec![Block::Heading(self.verdict, headline(self))];
        blocks.extend(blocks_of_tables(self));
        for note in &self.notes {
            blocks.push(Block::Paragraph(note.to_string()));
        }
        if let Some(seed) = self.seed {
            let skipped = count(self.count(Outcome::NotApplicable), "further case");
            blocks.push(Block::Paragraph(format!(
                "{skipped} did not apply, as the column cannot hold the error. Seed {seed}."
            )));
        }
        Page(blocks)
    }

    fn tests(&self) -> Vec<Test> {
        let mut tests: Vec<Test> = self.cases.iter().map(case_test).collect();
        tests.extend(self.proofs.iter().map(proof_test));
        // A check that catches no error holds although no case fails. A CI system sees only tests,
        // so that HOLD needs a failing test of its own.
        if self.count(Outcome::Caught) == 0 || !self.untested().is_empty() {
            tests.push(Test {
                suite: "testpack".to_owned(),
                name: "some error is caught".to_owned(),
                verdict: Some(Verdict::Hold),
                summary: "no planted error was caught".to_owned(),
                detail: Page::default(),
            });
        }
        tests
    }
}

fn headline(check: &CheckResult) -> String {
    let mut headline = String::new();
    if !check.blind_spots.is_empty() {
        headline += &format!("{}. ", count(check.blind_spots.len() as u64, "blind spot"));
    }
    let unproved = check
        .proofs
        .iter()
        .filter(|proof| proof.status == Status::Unproved)
        .count();
    if unproved > 0 {
        headline += &format!("{}. ", count(unproved as u64, "unproved setting"));
    }
    headline += &score(check.cases.iter());
    if check.count(Outcome::Caught) == 0 && !check.cases.iter().any(|case| case.outcome.fails()) {
        headline += " With no error caught, nothing is proved.";
    }
    headline
}

/// Sums up the cases that applied, as in
/// `Caught 2 of 5 planted errors, and accepted 3 of 3 correct variants.`
pub fn score<'a>(cases: impl Iterator<Item = &'a CaseResult>) -> String {
    let mut errors = 0;
    let mut variants = 0;
    let mut caught = 0;
    let mut accepted = 0;
    for case in cases {
        match case.outcome {
            Outcome::NotApplicable => continue,
            Outcome::Caught => caught += 1,
            Outcome::Accepted => accepted += 1,
            Outcome::Missed | Outcome::FalseAlarm => {}
        }
        if case.expected.is_empty() {
            variants += 1;
        } else {
            errors += 1;
        }
    }
    format!(
        "Caught {} of {}, and accepted {} of {}.",
        grouped(caught),
        count(errors, "planted error"),
        grouped(accepted),
        count(variants, "correct variant")
    )
}

/// Shows each table that was checked. A table that the result lists twice is shown once.
fn blocks_of_tables(check: &CheckResult) -> Vec<Block> {
    let cases_by_table = ByTable::new(&check.cases, |case| case.table.as_str());
    let proofs_by_table = ByTable::new(&check.proofs, |proof| proof.table.as_str());
    let spots_by_table = ByTable::new(&check.blind_spots, |spot| spot.table.as_str());
    let mut shown = HashSet::new();
    let mut blocks = Vec::new();
    for table in &check.tables {
        if !shown.insert(&table.name) {
            continue;
        }
        let cases = cases_by_table.get(&table.name);
        let proofs = proofs_by_table.get(&table.name);
        blocks.push(Block::Heading(
            check.verdict_of(&table.name),
            table.name.clone(),
        ));
        let mut facts = read_facts(&table.read);
        if check.seed.is_some() {
            facts.extend(sound_fact(cases, proofs));
            facts.extend(proof_facts(proofs));
            blocks.push(Block::Facts(facts));
            for spot in spots_by_table.get(&table.name) {
                blocks.extend(spot_blocks(spot, cases));
            }
        } else {
            facts.extend(labelled_terms("setting", &table.settings));
            blocks.push(Block::Facts(facts));
            blocks.extend(written_blocks(cases));
        }
        for proof in proofs {
            if proof.status == Status::Unproved {
                blocks.extend(unproved_blocks(proof));
            }
        }
    }
    blocks
}

/// Lists a table's written cases, and then what went wrong in those that failed.
fn written_blocks(cases: &[&CaseResult]) -> Vec<Block> {
    let mut rows = Vec::new();
    let mut failures = Vec::new();
    for case in cases {
        if cases.len() <= MAX_LISTED || case.outcome.fails() {
            rows.push([
                case.name.clone(),
                brief_findings(&case.expected),
                brief_findings(&case.observed),
                case.outcome.name().to_owned(),
            ]);
        }
        failures.extend(failure_facts(case));
    }
    let mut blocks = Vec::new();
    if !rows.is_empty() {
        blocks.push(Block::table(
            ["case", "expected", "observed", "outcome"],
            rows,
        ));
    }
    if !failures.is_empty() {
        blocks.push(Block::Facts(failures));
    }
    blocks
}

/// Fits findings into a table's cell, such as `value amount, missing` or `5 findings`.
fn brief_findings(findings: &[Finding]) -> String {
    if findings.is_empty() {
        return "nothing".to_owned();
    }
    if findings.len() > MAX_NAMED_FINDINGS {
        return count(findings.len() as u64, "finding");
    }
    let mut names = Vec::new();
    for finding in findings {
        let kind = finding.kind.name();
        names.push(match &finding.column {
            Some(column) => format!("{kind} {column}"),
            None => kind.to_owned(),
        });
    }
    names.join(", ")
}

/// One line for each finding that a case missed, and for each that it did not expect.
pub fn failure_facts(case: &CaseResult) -> Vec<Fact> {
    let mut facts = Vec::new();
    for finding in &case.missed {
        let mut text = format!("{}: {}", case.name, show::finding(finding));
        if case.allowed {
            text += " (found, but allow_differences lets it pass)";
        }
        facts.push(fact("missed", text));
    }
    for finding in &case.unexpected {
        let text = format!("{}: {}", case.name, show::finding(finding));
        facts.push(fact("unexpected", text));
    }
    facts
}

fn case_test(case: &CaseResult) -> Test {
    let verdict = match case.outcome {
        Outcome::NotApplicable => None,
        outcome => Some(Verdict::pass_if(!outcome.fails())),
    };
    let mut blocks = Vec::new();
    if case.outcome.fails() {
        blocks.push(Block::Facts(failure_facts(case)));
    }
    Test {
        suite: case.table.clone(),
        name: case.name.clone(),
        verdict,
        summary: case.outcome.name().to_owned(),
        detail: Page(blocks),
    }
}

fn proof_test(proof: &Proof) -> Test {
    Test {
        suite: proof.table.clone(),
        name: format!("{}/proof/{}", proof.subject(), proof.setting),
        verdict: Some(Verdict::pass_if(proof.status.passes())),
        summary: proof.status.name().to_owned(),
        detail: Page(vec![Block::Paragraph(proof.reason.to_string())]),
    }
}
