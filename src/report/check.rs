//! The report of `testpack check`.

use super::generated::{proof_facts, sound_fact, spot_blocks, unproved_blocks};
use super::run::{read_facts, term_text};
use super::{Block, Page, Report, Test, show};
use crate::base::{count, grouped};
use crate::compare::{Finding, Verdict};
use crate::testpack::{CaseResult, CheckResult, Outcome, Proof, Status};

/// Beyond this many cases in a table, only those that fail are listed.
const MAX_LISTED: usize = 60;

/// `Caught 2 of 5 planted errors, and accepted 3 of 3 correct variants.`
pub fn score<'a>(cases: impl Iterator<Item = &'a CaseResult> + Clone) -> String {
    let run = cases.filter(|case| case.outcome != Outcome::NotApplicable);
    let with = |outcome: Outcome| {
        grouped(run.clone().filter(|case| case.outcome == outcome).count() as u64)
    };
    let variants = run.clone().filter(|case| case.expected.is_empty()).count() as u64;
    let errors = count(run.clone().count() as u64 - variants, "planted error");
    format!(
        "Caught {} of {errors}, and accepted {} of {}.",
        with(Outcome::Caught),
        with(Outcome::Accepted),
        count(variants, "correct variant")
    )
}

fn brief(findings: &[Finding]) -> String {
    let one = |finding: &Finding| {
        finding
            .column
            .as_ref()
            .map_or(finding.kind.name().to_owned(), |column| {
                format!("{} {column}", finding.kind.name())
            })
    };
    match findings {
        [] => "nothing".to_owned(),
        [_, _, _, _, ..] => count(findings.len() as u64, "finding"),
        few => few.iter().map(one).collect::<Vec<_>>().join(", "),
    }
}

pub fn failure_facts(case: &CaseResult) -> Vec<(String, String)> {
    let allowed = if case.allowed {
        " (found, but allow_differences lets it pass)"
    } else {
        ""
    };
    let missed = case.missed.iter().map(|finding| {
        (
            "missed".to_owned(),
            format!("{}: {}{allowed}", case.name, show::finding(finding)),
        )
    });
    missed
        .chain(case.unexpected.iter().map(|finding| {
            (
                "unexpected".to_owned(),
                format!("{}: {}", case.name, show::finding(finding)),
            )
        }))
        .collect()
}

pub fn written_blocks(cases: &[&CaseResult]) -> Vec<Block> {
    let listed = cases
        .iter()
        .filter(|case| cases.len() <= MAX_LISTED || case.outcome.fails());
    let rows: Vec<_> = listed
        .map(|case| {
            [
                case.name.clone(),
                brief(&case.expected),
                brief(&case.observed),
                case.outcome.name().to_owned(),
            ]
        })
        .collect();
    let failures: Vec<_> = cases.iter().flat_map(|case| failure_facts(case)).collect();
    let table =
        (!rows.is_empty()).then(|| Block::table(["case", "expected", "observed", "outcome"], rows));
    table
        .into_iter()
        .chain((!failures.is_empty()).then_some(Block::Facts(failures)))
        .collect()
}

impl Report for CheckResult {
    fn page(&self) -> Page {
        let mut headline = score(self.cases.iter());
        if self.count(Outcome::Caught) == 0 && !self.cases.iter().any(|case| case.outcome.fails()) {
            headline += " With no error caught, nothing is proved.";
        }
        let unproved = self
            .proofs
            .iter()
            .filter(|proof| proof.status == Status::Unproved)
            .count();
        if unproved > 0 {
            headline = format!("{}. {headline}", count(unproved as u64, "unproved setting"));
        }
        if !self.blind_spots.is_empty() {
            headline = format!(
                "{}. {headline}",
                count(self.blind_spots.len() as u64, "blind spot")
            );
        }
        let mut blocks = vec![Block::Heading(self.verdict, headline)];
        let mut shown = std::collections::HashSet::new();
        for table in self.tables.iter().filter(|table| shown.insert(&table.name)) {
            let cases: Vec<&CaseResult> = self
                .cases
                .iter()
                .filter(|case| case.table == table.name)
                .collect();
            let proofs: Vec<&Proof> = self
                .proofs
                .iter()
                .filter(|proof| proof.table == table.name)
                .collect();
            let mut facts = read_facts(&table.read);
            match self.seed {
                Some(_) => facts.extend(
                    sound_fact(&cases, &proofs)
                        .into_iter()
                        .chain(proof_facts(&proofs)),
                ),
                None => facts.extend(
                    table
                        .settings
                        .iter()
                        .map(|term| ("setting".to_owned(), term_text(term))),
                ),
            }
            blocks.extend([
                Block::Heading(self.verdict_of(&table.name), table.name.clone()),
                Block::Facts(facts),
            ]);
            match self.seed {
                Some(_) => blocks.extend(
                    self.blind_spots
                        .iter()
                        .filter(|spot| spot.table == table.name)
                        .flat_map(|spot| spot_blocks(spot, &cases)),
                ),
                None => blocks.extend(written_blocks(&cases)),
            }
            blocks.extend(
                proofs
                    .into_iter()
                    .filter(|proof| proof.status == Status::Unproved)
                    .flat_map(unproved_blocks),
            );
        }
        blocks.extend(
            self.notes
                .iter()
                .map(|note| Block::Paragraph(note.to_string())),
        );
        if let Some(seed) = self.seed {
            let apart = count(self.count(Outcome::NotApplicable), "further case");
            blocks.push(Block::Paragraph(format!(
                "{apart} did not apply, as the column cannot hold the error. Seed {seed}."
            )));
        }
        Page(blocks)
    }

    fn tests(&self) -> Vec<Test> {
        let test = |case: &CaseResult| Test {
            suite: case.table.clone(),
            name: case.name.clone(),
            verdict: (case.outcome != Outcome::NotApplicable)
                .then(|| Verdict::pass_if(!case.outcome.fails())),
            summary: case.outcome.name().to_owned(),
            detail: Page(
                case.outcome
                    .fails()
                    .then(|| Block::Facts(failure_facts(case)))
                    .into_iter()
                    .collect(),
            ),
        };
        // A CI system sees only tests, so a HOLD for want of any catch has to be one.
        let proved =
            (self.count(Outcome::Caught) == 0 || !self.untested().is_empty()).then(|| Test {
                suite: "testpack".to_owned(),
                name: "some error is caught".to_owned(),
                verdict: Some(Verdict::Hold),
                summary: "no planted error was caught".to_owned(),
                detail: Page::default(),
            });
        let of_proof = |proof: &Proof| Test {
            suite: proof.table.clone(),
            name: format!("{}/proof/{}", proof.subject(), proof.setting),
            verdict: Some(Verdict::pass_if(proof.status.passes())),
            summary: proof.status.name().to_owned(),
            detail: Page(vec![Block::Paragraph(proof.reason.to_string())]),
        };
        self.cases
            .iter()
            .map(test)
            .chain(self.proofs.iter().map(of_proof))
            .chain(proved)
            .collect()
    }
}
