//! Where a cause strikes: the rows that have it, held against those that might have had it.

mod quantity;
mod search;
mod split;

use std::borrow::Cow;

use foldhash::HashSet;

pub use quantity::sql_name;
use search::{Candidate, Condition, Example, Search};
use split::Rows;

use super::cell::{Column, interpreted, read_as};
use super::sample::Sample;
use super::source_rows::{SourceRows, encoded, stored_cell};
use super::tally::Entry;
use crate::base::{RedactableText, Side, count, grouped};
use crate::compare::{FindingKind, Group, RawFinding, StagedTable};

use crate::rows::{LOTS, RowNumber, lot};
use crate::value::Value;

/// Fewer rows than this have nothing in common but by chance.
const MIN_STRUCK: usize = 3;

/// It takes this many sampled rows to say that a cause strikes all.
const MIN_STRUCK_OF_ALL: usize = 20;

/// Only the first columns of a very wide table are searched.
const MAX_COLUMNS: usize = 200;

#[derive(Default)]
pub struct Extent {
    pub condition: Option<RedactableText>,
    pub sentence: Option<String>,
    /// Whether it strikes every row that it could change, but for a few that differ in another way.
    pub strikes_all: bool,
    /// Whether it strikes enough of those rows to be a rule, and not an accident.
    pub is_widespread: bool,
    /// Whether every row was looked at, and `condition` is true of just the struck ones.
    pub is_pinpointed: bool,
    /// Whether a config's `where` could be `condition`, and it picks every struck row and no sampled
    /// other.
    pub is_filter: bool,
}

/// The source's sampled rows, as they bear on one cause.
#[derive(Default)]
struct Background<'a> {
    struck: usize,
    /// Those that it could have changed, and did not.
    spared: Vec<Example<'a>>,
    /// How many of those differ in the same column for another reason.
    otherwise_struck: usize,
    /// Those that it could not have changed, as no cut changes a short text.
    immune: Vec<Example<'a>>,
    /// Whether these are all the source's rows.
    is_whole: bool,
}

/// A test of an encoded row.
type RowTest<'a> = Box<dyn Fn(&[u8]) -> bool + 'a>;

pub struct Locator<'a> {
    pub table: &'a StagedTable,
    /// The columns of a finding's key.
    pub key: &'a [usize],
    pub sample: &'a Sample,
    pub rows: &'a SourceRows,
}

impl<'a> Locator<'a> {
    pub fn locate(&self, entry: &Entry) -> Extent {
        if self.rows.cutoff == 0 {
            return Extent::default();
        }
        let findings: Vec<&RawFinding> = entry
            .sampled
            .iter()
            .map(|place| &self.sample.findings[*place])
            .collect();
        let background = self.background(entry, &findings);
        let is_counted = background.is_whole && self.sample.has_all_of(entry.group);
        let strikes_all = entry.group != Group::Rows(FindingKind::Extra)
            && background.spared.len() == background.otherwise_struck
            && 20 * background.otherwise_struck <= background.struck
            && (background.is_whole || background.struck >= MIN_STRUCK_OF_ALL);
        let at_risk = background.struck + background.spared.len();
        let mut extent = Extent {
            strikes_all,
            is_widespread: 10 * background.struck >= at_risk,
            ..Extent::default()
        };
        let mut examples: Vec<Example> = findings
            .iter()
            .filter_map(|finding| self.example_of(finding))
            .collect();
        if examples.len() < MIN_STRUCK {
            return extent;
        }
        if strikes_all {
            extent.sentence = Some(of_all_rows(&background, is_counted));
        } else if is_counted && entry.explanation.is_some() {
            extent.sentence = Some(format!(
                "It could have changed {}.",
                count(at_risk as u64, "row")
            ));
        }
        // If it spares no row that it could change, only its own column can say which those are.
        let by_own_value = strikes_all || background.spared.is_empty();
        let mut candidates = self.candidates(entry.group);
        if by_own_value {
            candidates.retain(|candidate| entry.group == Group::Column(candidate.column));
        }
        let others = if by_own_value {
            background.immune
        } else {
            background.spared
        };
        let all = Rows {
            struck: examples.len(),
            spared: others.len(),
        };
        examples.extend(others);
        let search = Search {
            plan: &self.table.plan,
            dialect: self.table.engine.dialect(),
            candidates,
        };
        if let Some(condition) = search.condition(&examples)
            && (!by_own_value
                || condition.passed.struck == all.struck
                    && 50 * condition.passed.spared <= all.spared)
        {
            extent.sentence = Some(of_condition(
                &condition,
                all,
                self.sample.has_all_of(entry.group),
                is_counted,
            ));
            let is_clean = condition.passed
                == Rows {
                    struck: all.struck,
                    spared: 0,
                };
            extent.is_pinpointed = is_clean && is_counted;
            extent.is_filter =
                is_clean && condition.is_filter && self.sample.has_all_of(entry.group);
            extent.condition = Some(condition.sql);
        }
        extent
    }

    /// The row of a finding. That of an extra or repeated key has only its compared cells.
    fn example_of(&self, finding: &RawFinding) -> Option<Example<'a>> {
        let (plan, side) = (&self.table.plan, finding.side());
        if matches!(finding.kind, FindingKind::Value | FindingKind::Missing) {
            let row = self.rows.rows.get(&finding.rows.source?)?;
            return Some(Example::new(side, Cow::Borrowed(row), true));
        }
        let mut cells = vec![Value::Null; plan.fields(side).count()];
        let key = self.key.iter().zip(finding.key[side].as_ref()?);
        for (column, cell) in key.chain(finding.others.iter().map(|(column, cell)| (column, cell)))
        {
            cells[plan.columns[*column].fields[side].as_ref()?.index] = cell.clone();
        }
        Some(Example::new(side, Cow::Owned(encoded(&cells).into()), true))
    }

    /// The numbers of the source's rows among the sampled findings of `group`.
    fn numbers_of(&self, group: Group) -> HashSet<RowNumber> {
        let findings = self
            .sample
            .findings
            .iter()
            .filter(|finding| finding.group() == group);
        findings.filter_map(|finding| finding.rows.source).collect()
    }

    fn background(&self, entry: &Entry, findings: &[&RawFinding]) -> Background<'a> {
        // Only below these cutoffs is it known which rows have the cause, and which are missing.
        let missing = Group::Rows(FindingKind::Missing);
        let cutoffs = [entry.group, missing]
            .map(|group| self.sample.sampling.0.get(&group).copied().unwrap_or(LOTS));
        let cutoff = self.rows.cutoff.min(cutoffs[0]).min(cutoffs[1]);
        let struck: HashSet<RowNumber> = findings
            .iter()
            .filter_map(|finding| finding.rows.source)
            .collect();
        let (differing, missing) = (self.numbers_of(entry.group), self.numbers_of(missing));
        let could_change = self.could_change(entry, findings);
        let mut background = Background {
            // The rows that digests showed to be sound were not fetched.
            is_whole: cutoff >= LOTS && self.table.narrowed.is_none(),
            ..Background::default()
        };
        for (number, row) in self
            .rows
            .rows
            .iter()
            .filter(|(number, _)| lot(**number) < cutoff)
        {
            let example = Example::new(Side::Source, Cow::Borrowed(row), false);
            if struck.contains(number) {
                background.struck += 1;
            } else if missing.contains(number) && !differing.contains(number) {
                continue;
            } else if could_change(row) {
                background.otherwise_struck += usize::from(differing.contains(number));
                background.spared.push(example);
            } else {
                background.immune.push(example);
            }
        }
        background
    }

    /// Makes the test of whether the cause could have changed a row of the source.
    fn could_change<'e>(&'e self, entry: &'e Entry, findings: &[&RawFinding]) -> RowTest<'e> {
        let (Group::Column(index), Some(explanation)) = (entry.group, &entry.explanation) else {
            return Box::new(|_| true);
        };
        let column = Column::new(&self.table.plan, index);
        let has_null_source = |finding: &&RawFinding| {
            finding
                .cells
                .as_ref()
                .is_some_and(|cells| cells.source.is_null())
        };
        let (strikes_nulls, strikes_values) = (
            findings.iter().any(has_null_source),
            !findings.iter().all(has_null_source),
        );
        Box::new(move |row| {
            let Some(stored) = stored_cell(column.plan, Side::Source, row, index) else {
                return true;
            };
            let is_like_the_struck = if stored.is_null() {
                strikes_nulls
            } else {
                strikes_values
            };
            if column.is_reshaped() || explanation.view.is_inside {
                return is_like_the_struck;
            }
            let mut value = interpreted(column.own(), Side::Source, &stored);
            if let Some(typed) = explanation
                .view
                .read_as
                .and_then(|type_name| read_as(&value, type_name))
            {
                value = Cow::Owned(typed);
            }
            explanation
                .hypothesis
                .would_change(&value, &column.rule)
                .unwrap_or(is_like_the_struck)
        })
    }

    /// The columns to search, with the key's first.
    fn candidates(&self, group: Group) -> Vec<Candidate> {
        let (table, plan) = (self.table, &self.table.plan);
        // A row that a filter leaves out looks as if it were spared.
        let filters = [table.filter(Side::Source), table.promise(Side::Source)];
        let is_filtered = |index: usize| {
            filters
                .iter()
                .flatten()
                .any(|filter| filter.expression.columns.contains(&index))
        };
        let mut candidates = Vec::new();
        for (index, column) in plan.columns.iter().enumerate() {
            // Nothing else shows the values of a column that is not compared.
            let is_compared =
                column.is_paired() && column.is_promised() && column.ignored.is_none();
            let is_usable = match group {
                Group::Column(_) | Group::Rows(FindingKind::Missing) => {
                    column.fields.source.is_some()
                }
                // These rows may be the target's, and are held against the source's.
                Group::Rows(_) => {
                    let is_alike =
                        !Column::new(plan, index).is_reshaped() && column.rule.leeway.is_none();
                    is_compared
                        && is_alike
                        && !column.is_container()
                        && !self.sample.totals.contains_key(&Group::Column(index))
                }
            };
            if is_usable && !is_filtered(index) && column.hidden_name.is_none() {
                candidates.push(Candidate {
                    column: index,
                    shows_values: is_compared,
                });
            }
        }
        candidates.sort_by_key(|candidate| !plan.key.contains(&candidate.column));
        candidates.truncate(MAX_COLUMNS);
        candidates
    }
}

fn of_all_rows(background: &Background, is_counted: bool) -> String {
    let nearly = if background.otherwise_struck > 0 {
        "nearly "
    } else {
        ""
    };
    let rows = if background.immune.is_empty() {
        "row"
    } else {
        "row that it can change"
    };
    let start = if is_counted {
        "It strikes"
    } else {
        "In a sample, it strikes"
    };
    format!("{start} {nearly}every {rows}.")
}

/// Says how many of the struck rows pass the condition, and how many of the others.
fn of_condition(
    condition: &Condition,
    all: Rows,
    has_all_struck: bool,
    is_counted: bool,
) -> String {
    let passed = condition.passed;
    let (struck, spared) = passed.shares_of(all);
    let rows = count(all.struck as u64, "row");
    let own = match (has_all_struck, passed.struck == all.struck) {
        (true, true) => format!("all {rows}"),
        (true, false) => format!("{} of the {rows}", grouped(passed.struck as u64)),
        (false, true) => format!("all of a sample of {rows}"),
        (false, false) => format!("{}% of a sample of {rows}", (100.0 * struck).floor()),
    };
    let others = if is_counted {
        "the others"
    } else {
        "a sample of the others"
    };
    match passed.spared {
        0 => format!("That is true of {own}, and of none of {others}."),
        _ => format!(
            "That is true of {own}, and of {}% of {others}.",
            (100.0 * spared).ceil()
        ),
    }
}
