//! Searching a table's columns for a condition that tells some rows from the others.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::quantity::{Quantity, Writer, joined};
use super::split::{Key, MIN_SHARE_PASSED, Rows, Split, best_split};
use crate::base::{RedactableText, Side};
use crate::explain::cell::{interpreted, read_as};
use crate::explain::choice::some_of;
use crate::plan::{ColumnPlan, TablePlan};
use crate::rows::{Cell, Row};
use crate::sql::Dialect;
use crate::value::{Kind, Type, Value};

/// A condition is told only if chance would give one so good less than once in about a thousand
/// tables. This is the logarithm of that, and of the forms that are tried on each column.
const MIN_SCORE: f64 = 9.0;

/// So that `region = 'asia'` is told, and not that its length is 4.
const COST_OF_LENGTH: f64 = 3.0;

/// The struck rows have to pass a condition this much more often than the others.
const MIN_LEAD: f64 = 0.4;

/// Every column is tried on this many rows, and only the best few on all.
const FIRST_STRUCK: usize = 80;
const FIRST_SPARED: usize = 220;
const BEST_COLUMNS: usize = 3;
const MIN_FIRST_SCORE: f64 = MIN_SCORE / 3.0;

/// One row, and whether it has the cause.
pub struct Example<'a> {
    side: Side,
    row: Cow<'a, [u8]>,
    is_struck: bool,
    /// Where each cell starts. To walk the row anew for each column would take quadratic time.
    starts: OnceCell<Vec<usize>>,
}

impl<'a> Example<'a> {
    pub fn new(side: Side, row: Cow<'a, [u8]>, is_struck: bool) -> Example<'a> {
        Example {
            side,
            row,
            is_struck,
            starts: OnceCell::new(),
        }
    }

    /// The stored cell of `column`. `None` if the row's side lacks it.
    fn cell(&self, column: &ColumnPlan) -> Option<Cell<'_>> {
        let starts = self.starts.get_or_init(|| {
            let (mut starts, mut next) = (Vec::new(), 0);
            for cell in Row::new(&self.row) {
                starts.push(next);
                next += cell.bytes().len();
            }
            starts
        });
        let start = *starts.get(column.fields[self.side].as_ref()?.index)?;
        Row::new(&self.row[start..]).next()
    }
}

/// A column that may be tested.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub column: usize,
    /// If not, a condition may say only whether it is NULL, true or false.
    pub shows_values: bool,
}

pub struct Condition {
    pub sql: RedactableText,
    pub passed: Rows,
    /// Whether a config's `where` could be just this, and would pick the same rows.
    pub is_filter: bool,
}

/// A test on one column.
struct Part {
    candidate: Candidate,
    quantity: Quantity,
    split: Split,
    /// For each example: whether it passes.
    passes: Vec<bool>,
    /// Whether the column's text was taken for numbers or times, although no `type` says so.
    is_guessed: bool,
}

pub struct Search<'a> {
    pub plan: &'a TablePlan,
    pub dialect: Dialect,
    pub candidates: Vec<Candidate>,
}

impl Search<'_> {
    /// The shortest condition on one or two columns, unless none does clearly better than chance.
    pub fn condition(&self, examples: &[Example]) -> Option<Condition> {
        let examples: Vec<&Example> = examples.iter().collect();
        let all = count(&examples);
        let first = self.best_part(&examples, None)?;
        let mut left = passing(&examples, &first);
        let mut parts = vec![first];
        if let Some(second) = self.best_part(&left, Some(parts[0].candidate.column)) {
            let narrower = passing(&left, &second);
            let gain =
                count(&narrower).surprise(all) - count(&left).surprise(all) - second.split.cost;
            if gain > MIN_SCORE && count(&narrower).shares_of(all).0 >= MIN_SHARE_PASSED {
                left = narrower;
                parts.push(second);
            }
        }
        let passed = count(&left);
        let (struck, spared) = passed.shares_of(all);
        if struck - spared < MIN_LEAD {
            return None;
        }
        Some(Condition {
            sql: joined(parts.iter().map(|part| self.sql(part)).collect(), " AND "),
            passed,
            is_filter: parts.iter().all(|part| self.can_filter(part)),
        })
    }

    fn sql(&self, part: &Part) -> RedactableText {
        let column = &self.plan.columns[part.candidate.column].name;
        Writer {
            column,
            quantity: part.quantity,
            dialect: self.dialect,
        }
        .sql(&part.split.test)
    }

    /// Whether users' SQL sees the column's values just as the search did.
    fn can_filter(&self, part: &Part) -> bool {
        let column = &self.plan.columns[part.candidate.column];
        let is_in_utc = column.rule.sides.source.zone == chrono_tz::Tz::UTC;
        let types = || {
            column
                .fields
                .iter()
                .flatten()
                .map(|field| &field.layout.value_type)
        };
        let is_plain = types().all(|found| !matches!(found, Type::Real | Type::Float))
            && types().all(|found| types().all(|other| found.name() == other.name()));
        self.dialect == Dialect::DuckDb
            && !part.is_guessed
            && !column.redact
            && !column.has_lookup()
            && is_in_utc
            && is_plain
    }

    /// The best test on any column but `except`, if it is more than chance.
    fn best_part(&self, examples: &[&Example], except: Option<usize>) -> Option<Part> {
        if count(examples).spared == 0 {
            return None;
        }
        let mut candidates: Vec<Candidate> = self
            .candidates
            .iter()
            .copied()
            .filter(|candidate| Some(candidate.column) != except)
            .collect();
        let min_score = MIN_SCORE + (candidates.len() as f64).ln();
        if examples.len() > FIRST_STRUCK + FIRST_SPARED {
            candidates = self.most_promising(examples, &candidates);
        }
        let parts = candidates
            .into_iter()
            .filter_map(|candidate| self.test(examples, candidate));
        // Of two that score the same, the first is the plainer.
        let best = parts.reduce(|best, other| {
            if other.split.score > best.split.score {
                other
            } else {
                best
            }
        })?;
        (best.split.score > min_score).then_some(best)
    }

    fn most_promising(&self, examples: &[&Example], candidates: &[Candidate]) -> Vec<Candidate> {
        let (struck, spared): (Vec<&Example>, Vec<&Example>) =
            examples.iter().partition(|example| example.is_struck);
        let few: Vec<&Example> = some_of(&struck, FIRST_STRUCK)
            .chain(some_of(&spared, FIRST_SPARED))
            .copied()
            .collect();
        let mut parts: Vec<Part> = candidates
            .iter()
            .filter(|candidate| !self.is_hopeless(&few, candidate.column))
            .filter_map(|candidate| self.test(&few, *candidate))
            .collect();
        parts.retain(|part| part.split.score > MIN_FIRST_SCORE);
        parts.sort_by(|one, other| other.split.score.total_cmp(&one.split.score));
        parts.truncate(BEST_COLUMNS);
        let is_kept = |candidate: &Candidate| {
            parts
                .iter()
                .any(|part| part.candidate.column == candidate.column)
        };
        candidates.iter().copied().filter(is_kept).collect()
    }

    /// Whether the struck rows all hold one cell in the column, which so many others hold too that
    /// no test can tell them apart. That is so of most columns of sparse documents.
    fn is_hopeless(&self, examples: &[&Example], column: usize) -> bool {
        let column = &self.plan.columns[column];
        let Some(struck) = examples.iter().find(|example| example.is_struck) else {
            return false;
        };
        let cell = struck.cell(column).map(Cell::bytes);
        let alike = examples
            .iter()
            .filter(|example| example.cell(column).map(Cell::bytes) == cell);
        let (alike, all) = (
            Rows::count(alike.map(|example| example.is_struck)),
            count(examples),
        );
        alike.struck == all.struck && alike.surprise(all) <= MIN_FIRST_SCORE
    }

    /// The best test on one column.
    fn test(&self, examples: &[&Example], candidate: Candidate) -> Option<Part> {
        let (values, is_guessed) = self.values(examples, candidate.column)?;
        let is_flag = values
            .iter()
            .all(|value| value.is_null() || value.kind() == Kind::Boolean);
        let quantities = if candidate.shows_values || is_flag {
            Quantity::all_of(&values)
        } else {
            &[Quantity::Presence]
        };
        let mut best: Option<Part> = None;
        for &quantity in quantities {
            let points: Vec<_> = values
                .iter()
                .zip(examples)
                .map(|(value, example)| (quantity.key(value), example.is_struck))
                .collect();
            // Only keys are loaded in the order of their text.
            let mut forms = quantity.forms();
            forms.ranges &= self.plan.key.contains(&candidate.column)
                || !points
                    .iter()
                    .any(|(key, _)| matches!(key, Some(Key::Text(_))));
            let Some(mut split) = best_split(&points, forms) else {
                continue;
            };
            if quantity == Quantity::Length {
                split.score -= COST_OF_LENGTH;
            }
            if best
                .as_ref()
                .is_none_or(|best| split.score > best.split.score)
            {
                let passes = points
                    .iter()
                    .map(|(key, _)| split.test.passes(key.as_ref()))
                    .collect();
                best = Some(Part {
                    candidate,
                    quantity,
                    split,
                    passes,
                    is_guessed,
                });
            }
        }
        best
    }

    /// The column's value in each example, and whether their type is a guess.
    fn values(&self, examples: &[&Example], index: usize) -> Option<(Vec<Value>, bool)> {
        let column = &self.plan.columns[index];
        let value = |example: &&Example| {
            let stored = example.cell(column)?.to_value();
            Some(interpreted(column, example.side, &stored).into_owned())
        };
        let values: Vec<Value> = examples.iter().map(value).collect::<Option<_>>()?;
        if column.fields.source.as_ref()?.layout.value_type == Type::Untyped {
            for type_name in ["decimal", "timestamp"] {
                if let Some(typed) = values
                    .iter()
                    .map(|value| read_as(value, type_name))
                    .collect()
                {
                    return Some((typed, true));
                }
            }
        }
        Some((values, false))
    }
}

fn count(examples: &[&Example]) -> Rows {
    Rows::count(examples.iter().map(|example| example.is_struck))
}

fn passing<'e, 'a>(examples: &[&'e Example<'a>], part: &Part) -> Vec<&'e Example<'a>> {
    examples
        .iter()
        .zip(&part.passes)
        .filter(|(_, passes)| **passes)
        .map(|(example, _)| *example)
        .collect()
}
