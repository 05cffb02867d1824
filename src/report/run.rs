//! The report of `reconcile run`.

use std::collections::HashMap;

use super::{Block, Page, Report, Test, coverage, show};
use crate::base::{Side, Sides, count, grouped};
use crate::compare::{
    Finding, FindingKind, InputRead, KeyGroup, Recheck, RunResult, TableResult, Verdict,
};
use crate::plan::Term;

const MAX_EXAMPLES: usize = 12;
/// With more tables than this, those that pass with nothing to say take one line each.
const MAX_IN_FULL: usize = 3;

pub fn read_facts(read: &Sides<InputRead>) -> Vec<(String, String)> {
    let fact = |side: Side| {
        let InputRead {
            object, each, rows, ..
        } = &read[side];
        let each = each
            .as_ref()
            .map_or(String::new(), |each| format!(", each of {each}"));
        (
            side.name().to_owned(),
            format!("{object}{each}, {}", count(*rows, "row")),
        )
    };
    Side::BOTH.map(fact).to_vec()
}

pub fn term_text(term: &Term) -> String {
    term.column.as_ref().map_or(term.text.clone(), |column| {
        format!("{column}: {}", term.text)
    })
}

/// `3 value, 1 missing`
pub fn summary(table: &TableResult) -> String {
    let kinds = FindingKind::ALL
        .into_iter()
        .filter(|kind| table.counts[*kind] > 0);
    match kinds
        .map(|kind| format!("{} {}", grouped(table.counts[kind]), kind.name()))
        .collect::<Vec<_>>()
    {
        _ if table.error.is_some() => "could not be read".to_owned(),
        kinds if !kinds.is_empty() => format!(
            "{} ({})",
            count(table.counts.total(), "finding"),
            kinds.join(", ")
        ),
        _ if table.read.is_none() => "not compared".to_owned(),
        _ => "no findings".to_owned(),
    }
}

/// The first few of each kind and column, so that one noisy column does not crowd out the rest.
fn examples(findings: &[Finding]) -> Vec<&Finding> {
    let mut seen: HashMap<_, usize> = HashMap::new();
    let mut rank = |finding: &Finding| {
        *seen
            .entry((finding.kind, finding.column.clone()))
            .and_modify(|count| *count += 1)
            .or_default()
    };
    let mut ranked: Vec<(usize, usize)> = findings
        .iter()
        .enumerate()
        .map(|(place, finding)| (rank(finding), place))
        .collect();
    ranked.sort_unstable();
    ranked.truncate(MAX_EXAMPLES);
    ranked.sort_unstable_by_key(|(_, place)| *place);
    ranked
        .into_iter()
        .map(|(_, place)| &findings[place])
        .collect()
}

fn example_facts(finding: &Finding) -> Vec<(String, String)> {
    let subject = [
        show::key(finding),
        finding.column.clone().unwrap_or_default(),
        finding.detail.clone().unwrap_or_default(),
    ];
    let subject = subject
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(", ");
    let mut facts = vec![(finding.kind.name().to_owned(), subject)];
    if finding.kind == FindingKind::Value {
        let shown = show::pair(Sides {
            source: finding.source.as_deref(),
            target: finding.target.as_deref(),
        });
        facts.extend(Side::BOTH.map(|side| (format!("  {side}"), shown[side].clone())));
    }
    facts
}

fn recheck_facts(recheck: &Recheck) -> [(String, String); 3] {
    let fact = |name: &str, group: &KeyGroup, meaning: &str| {
        let keys = group
            .keys
            .iter()
            .take(3)
            .map(|key| show::key(&Finding::new(FindingKind::Value, key.clone(), None)));
        let (keys, more) = (
            keys.collect::<Vec<_>>().join("; "),
            if group.count > 3 { "; …" } else { "" },
        );
        let listed = if group.count > 0 {
            format!(" {meaning}: {keys}{more}")
        } else {
            String::new()
        };
        (
            name.to_owned(),
            format!("{}{listed}", count(group.count, "key")),
        )
    };
    [
        fact(
            "settled",
            &recheck.settled,
            &format!("matched within {}", count(recheck.rounds.into(), "recheck")),
        ),
        fact(
            "changing",
            &recheck.changing,
            "changed again, and did not match yet",
        ),
        fact("wrong", &recheck.wrong, "stood still, and did not match"),
    ]
}

pub fn table_blocks(table: &TableResult) -> Vec<Block> {
    let mut facts = table.read.as_ref().map_or(Vec::new(), read_facts);
    facts.extend(
        table
            .error
            .iter()
            .map(|error| ("error".to_owned(), error.to_string())),
    );
    facts.extend((!table.key.is_empty()).then(|| ("key".to_owned(), table.key.join(", "))));
    facts.extend(
        table
            .settings
            .iter()
            .take(MAX_EXAMPLES)
            .map(|term| ("setting".to_owned(), term_text(term))),
    );
    facts.extend((table.settings.len() > MAX_EXAMPLES).then(|| {
        (
            "setting".to_owned(),
            format!("and {} more", table.settings.len() - MAX_EXAMPLES),
        )
    }));
    if table.hidden > 0 {
        facts.push((
            "hidden".to_owned(),
            format!(
                "The settings let through {} that the agreement does not allow.",
                count(table.hidden, "real difference")
            ),
        ));
    }
    facts.extend(table.recheck.iter().flat_map(recheck_facts));
    facts.extend(
        table
            .notes
            .iter()
            .map(|note| ("note".to_owned(), note.to_string())),
    );
    let mut blocks = vec![
        Block::Heading(table.verdict, format!("{}: {}", table.name, summary(table))),
        Block::Facts(facts),
    ];
    if !table.columns.is_empty() {
        blocks.push(Block::table(
            ["column", "differing", "hidden"],
            table.columns.iter().map(|column| {
                [
                    column.name.clone(),
                    grouped(column.value),
                    grouped(column.hidden),
                ]
            }),
        ));
    }
    let examples = examples(&table.findings);
    if !examples.is_empty() && table.read.is_some() {
        blocks.push(Block::Facts(
            examples.iter().copied().flat_map(example_facts).collect(),
        ));
    }
    if let Some(more @ 1..) = table.counts.total().checked_sub(examples.len() as u64) {
        blocks.push(Block::Paragraph(format!(
            "And {} more. A findings file has them all.",
            grouped(more)
        )));
    }
    blocks
}

impl RunResult {
    fn headline(&self) -> String {
        let compared: Vec<&TableResult> = self
            .tables
            .iter()
            .filter(|table| table.read.is_some() || table.verdict != Verdict::Pass)
            .collect();
        let with = |verdict: Verdict| {
            compared
                .iter()
                .filter(|table| table.verdict == verdict)
                .count() as u64
        };
        let (tables, findings) = (
            count(compared.len() as u64, "table"),
            compared.iter().map(|table| table.counts.total()).sum(),
        );
        let rows = count(self.account.rows, "source row");
        let mut headline = match self.verdict {
            Verdict::Pass if findings == 0 => format!("No findings in {tables}, {rows}."),
            Verdict::Pass => format!(
                "{} in {tables}, within allow_differences.",
                count(findings, "finding")
            ),
            Verdict::Hold => format!(
                "{} in {} of {tables}.",
                count(findings, "finding"),
                with(Verdict::Hold)
            ),
            Verdict::Undecided => format!(
                "{} of {tables} could not be read.",
                with(Verdict::Undecided)
            ),
        };
        match compared.iter().map(|table| table.hidden).sum() {
            0 if self.verdict == Verdict::Pass
                && compared.iter().any(|table| !table.settings.is_empty()) =>
            {
                headline +=
                    " That is under the settings: `testpack check` shows what they cannot see.";
            }
            0 => {}
            hidden => {
                headline += &format!(" The settings hide {}.", count(hidden, "real difference"))
            }
        }
        headline
    }
}

impl Report for RunResult {
    fn page(&self) -> Page {
        let is_quiet = |table: &&TableResult| {
            self.tables.len() > MAX_IN_FULL
                && table.verdict == Verdict::Pass
                && table.hidden == 0
                && table.recheck.is_none()
                && table.notes.is_empty()
                && table.settings.is_empty()
        };
        let (quiet, mut loud): (Vec<_>, Vec<_>) = self.tables.iter().partition(is_quiet);
        loud.sort_by_key(|table| std::cmp::Reverse(table.verdict));
        let account = coverage::facts(&self.account, &self.tables.iter().collect::<Vec<_>>());
        let mut blocks = vec![
            Block::Heading(self.verdict, self.headline()),
            Block::Facts(account),
        ];
        blocks.extend(loud.into_iter().flat_map(table_blocks));
        let read: Vec<(&str, &Sides<InputRead>)> = quiet
            .iter()
            .filter_map(|table| Some((table.name.as_str(), table.read.as_ref()?)))
            .collect();
        if !read.is_empty() {
            // The tables of a server share the part of their label after " in ".
            let place = |side: Side| {
                read[0].1[side]
                    .object
                    .rsplit_once(" in ")
                    .map(|(_, place)| place)
                    .filter(|place| {
                        read.iter()
                            .all(|(_, read)| read[side].object.ends_with(place))
                    })
            };
            let object = |read: &Sides<InputRead>, side: Side| {
                place(side)
                    .and_then(|place| read[side].object.strip_suffix(&format!(" in {place}")))
                    .unwrap_or(&read[side].object)
                    .to_owned()
            };
            blocks.push(Block::Heading(
                Verdict::Pass,
                format!("{} with no findings", count(read.len() as u64, "table")),
            ));
            blocks.push(Block::Facts(
                Side::BOTH
                    .into_iter()
                    .filter_map(|side| Some((side.name().to_owned(), place(side)?.to_owned())))
                    .collect(),
            ));
            let row = |(name, read): &(&str, &Sides<InputRead>)| {
                [
                    (*name).to_owned(),
                    object(read, Side::Source),
                    object(read, Side::Target),
                    grouped(read.source.rows),
                ]
            };
            blocks.push(Block::table(
                ["table", "source", "target", "rows"],
                read.iter().map(row),
            ));
        }
        Page(blocks)
    }

    fn tests(&self) -> Vec<Test> {
        let test = |table: &TableResult| Test {
            suite: "reconcile".to_owned(),
            name: table.name.clone(),
            verdict: Some(table.verdict),
            summary: summary(table),
            detail: Page(
                table_blocks(table)
                    .into_iter()
                    .chain([Block::Facts(coverage::term_facts(&[table]))])
                    .collect(),
            ),
        };
        self.tables.iter().map(test).collect()
    }
}
