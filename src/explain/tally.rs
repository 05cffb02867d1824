//! Giving each of a table's findings its cause, and counting them.

use std::collections::BTreeMap;

use super::cell::{Cell, Column};
use super::choice::{self, Explanation, MAX_CAUSES};
use super::of_rows::{self, Named, UnpairedRows};
use super::sample::Sample;
use super::source_rows::SourceRows;
use crate::base::RedactableText;
use crate::compare::{CauseName, Finding, Group, RawFinding, UNEXPLAINED, ValueRoom};
use crate::kinds::{Kind, Neighbour};
use crate::plan::TablePlan;

const MAX_EXAMPLES: usize = 3;

/// Fitting every kind to one cell is slow, so it is done for only so many unexplained cells of a
/// table. A large cell counts as several.
const MAX_RARE_CELLS: usize = 1000;
const BYTES_OF_ONE_CELL: usize = 2000;

/// A cause while its findings are counted.
pub struct Entry {
    pub name: CauseName,
    pub kind: Option<&'static Kind>,
    pub group: Group,
    pub explanation: Option<Explanation>,
    /// The positions of its findings in the sample.
    pub sampled: Vec<usize>,
    pub count: u64,
    pub examples: Vec<Finding>,
}

/// The causes of one column.
struct ColumnCauses<'a> {
    column: Column<'a>,
    /// The positions of its explanations among the entries, in the order in which they are tried.
    entries: Vec<usize>,
    has_random_damage: bool,
}

pub struct Tally<'a> {
    plan: &'a TablePlan,
    pub key: &'a [usize],
    rows: &'a SourceRows,
    unpaired: UnpairedRows,
    columns: BTreeMap<usize, ColumnCauses<'a>>,
    /// The entries that have no explanation, by their group and summary.
    named: BTreeMap<(Group, &'static str), usize>,
    rare_cells_left: usize,
    pub entries: Vec<Entry>,
    /// For each finding of the sample, the position of its entry.
    pub of_sample: Vec<usize>,
}

impl<'a> Tally<'a> {
    /// Works out the causes of the sample. It counts nothing yet.
    pub fn fit(
        plan: &'a TablePlan,
        key: &'a [usize],
        sample: &Sample,
        rows: &'a SourceRows,
        unpaired: UnpairedRows,
    ) -> Tally<'a> {
        let mut tally = Tally {
            plan,
            key,
            rows,
            unpaired,
            columns: BTreeMap::new(),
            named: BTreeMap::new(),
            rare_cells_left: MAX_RARE_CELLS,
            entries: Vec::new(),
            of_sample: Vec::new(),
        };
        let mut by_column: BTreeMap<usize, Vec<&RawFinding>> = BTreeMap::new();
        for finding in &sample.findings {
            if let Some(index) = finding.column {
                by_column.entry(index).or_default().push(finding);
            }
        }
        for (index, findings) in by_column {
            tally.fit_column(index, &findings);
        }
        for (place, finding) in sample.findings.iter().enumerate() {
            let entry = tally.assign(finding);
            tally.entries[entry].sampled.push(place);
            tally.of_sample.push(entry);
        }
        tally
    }

    fn fit_column(&mut self, index: usize, findings: &[&RawFinding]) {
        // A few cells that nothing explains are outliers.
        const MAX_OUTLIERS: usize = 5;
        let column = Column::new(self.plan, index);
        let cells: Vec<Cell> = findings
            .iter()
            .filter_map(|finding| Cell::new(&column, finding, self.rows))
            .collect();
        // A few rows under another parent say nothing of how that parent's id differs from their own.
        let may_have_moved =
            of_rows::is_from_parent(self.plan, index) && cells.len() <= MAX_OUTLIERS;
        let chosen = if may_have_moved {
            Vec::new()
        } else {
            choice::choose(&cells)
        };
        let mut unexplained = cells
            .iter()
            .filter(|cell| !chosen.iter().any(|explanation| explanation.explains(cell)));
        let has_random_damage = may_have_moved || unexplained.nth(MAX_OUTLIERS).is_some();
        let entries = chosen
            .into_iter()
            .map(|explanation| self.add_explained(index, explanation))
            .collect();
        self.columns.insert(
            index,
            ColumnCauses {
                column,
                entries,
                has_random_damage,
            },
        );
    }

    /// The cells beside a differing one that some cause has to be given.
    pub fn neighbours(&self) -> Vec<Neighbour> {
        let mut neighbours = Vec::new();
        for explanation in self
            .entries
            .iter()
            .filter_map(|entry| entry.explanation.as_ref())
        {
            neighbours.extend(
                explanation
                    .hypothesis
                    .neighbour
                    .filter(|neighbour| !neighbours.contains(neighbour)),
            );
        }
        neighbours
    }

    /// The position of the finding's entry.
    pub fn assign(&mut self, finding: &RawFinding) -> usize {
        let Some(index) = finding.column else {
            return self.named(
                finding.group(),
                of_rows::of_row(self.plan, finding, &self.unpaired),
            );
        };
        if let Some(causes) = self.columns.get(&index)
            && let Some(cell) = Cell::new(&causes.column, finding, self.rows)
        {
            let explains = |entry: &&usize| {
                self.entries[**entry]
                    .explanation
                    .as_ref()
                    .is_some_and(|explanation| explanation.explains(&cell))
            };
            if let Some(entry) = causes.entries.iter().find(explains) {
                return *entry;
            }
            if self.rare_cells_left > 0 && causes.entries.len() < MAX_CAUSES {
                self.rare_cells_left = self
                    .rare_cells_left
                    .saturating_sub(1 + cell.bytes() / BYTES_OF_ONE_CELL);
                if let Some(explanation) = choice::for_rare_cell(&cell, causes.has_random_damage) {
                    let entry = self.add_explained(index, explanation);
                    self.columns
                        .entry(index)
                        .and_modify(|causes| causes.entries.push(entry));
                    return entry;
                }
            }
        }
        self.unexplained(finding.group())
    }

    /// The entry for the findings of `group` that nothing explains.
    pub fn unexplained(&mut self, group: Group) -> usize {
        match group {
            Group::Column(index) => {
                self.named(group, of_rows::of_unexplained_cell(self.plan, index))
            }
            Group::Rows(_) => self.named(group, (None, "The rows were too large to be examined")),
        }
    }

    /// Counts a finding under the entry at `position`.
    pub fn record(&mut self, position: usize, finding: &RawFinding) -> &CauseName {
        self.add_example(position, finding);
        self.entries[position].count += 1;
        &self.entries[position].name
    }

    /// Keeps the finding as an example, unless its entry has enough of them.
    pub fn add_example(&mut self, position: usize, finding: &RawFinding) {
        let entry = &mut self.entries[position];
        if entry.examples.len() < MAX_EXAMPLES {
            let mut example = finding.finding(self.plan, self.key);
            example.cause = Some(entry.name.clone());
            // Its marks show that it is shortened, and its detail need not say so.
            let detail = example.detail.clone();
            ValueRoom::none().fit(&mut example);
            example.detail = detail;
            entry.examples.push(example);
        }
    }

    fn named(&mut self, group: Group, (kind, summary): Named) -> usize {
        if let Some(position) = self.named.get(&(group, summary)) {
            return *position;
        }
        let position = self.add(group, kind, summary.into(), None);
        self.named.insert((group, summary), position);
        position
    }

    fn add_explained(&mut self, index: usize, explanation: Explanation) -> usize {
        let column = &self.plan.columns[index];
        let mut summary = explanation.hypothesis.summary.clone();
        if explanation.view.is_inside {
            summary = summary.words(", inside the value");
        }
        if let Some(convert) = column.convert() {
            summary = summary.words(format!(", after the `{}`", convert.key));
        }
        self.add(
            Group::Column(index),
            Some(explanation.kind),
            summary,
            Some(explanation),
        )
    }

    fn add(
        &mut self,
        group: Group,
        kind: Option<&'static Kind>,
        mut summary: RedactableText,
        explanation: Option<Explanation>,
    ) -> usize {
        self.plan.redact(&mut summary);
        let name = CauseName {
            kind: kind.map_or(UNEXPLAINED, |kind| kind.name).into(),
            summary: summary.to_string().into(),
        };
        self.entries.push(Entry {
            name,
            kind,
            group,
            explanation,
            sampled: Vec::new(),
            count: 0,
            examples: Vec::new(),
        });
        self.entries.len() - 1
    }
}
