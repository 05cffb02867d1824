//! Taking the findings that exceptions accept out of a comparison.
//!
//! This is a step of its own, which only real rows go through. So no exception can hide a planted
//! error.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, LargeStringArray, RecordBatch};
use arrow::datatypes::DataType;
use borsh::{BorshDeserialize, BorshSerialize};
use serde::Serialize;

use super::diff::Diff;
use super::finding::{Counts, FindingKind};
use super::join::{self, FindingColumns, KIND, MARKS, WEIGHT, row_of, rows_of};
use super::mark::Mark;
use super::mode::Mode;
use super::raw_finding::RawFinding;
use crate::base::{Error, Result, Side, Sides};
use crate::config::{Exception, TableExceptions, Under};
use crate::engine::Relation;
use crate::sql::{Alias, Condition, Expr, Join, Name, Query, Table};

/// How many lines that match nothing a report gives the numbers of.
const MAX_STALE_LISTED: usize = 1000;

const ROWS_PER_BATCH: usize = 8192;

// The columns of the relation of [`AcceptedPair`]s.
const PAIR_KIND: Name = Name::new("accepted_kind");
const PAIR_ROW: Name = Name::new("accepted_row");
const PAIR_MARKS: Name = Name::new("accepted_marks");

/// Stands for the number of a row that a side lacks.
const NO_ROW: i64 = -1;

/// What a table's exceptions did.
#[derive(Clone, Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
pub struct Accepted {
    pub reasons: Vec<AcceptedFor>,
    /// How many exceptions matched no finding, and the first of their lines in the file.
    pub stale: u64,
    pub stale_lines: Vec<usize>,
}

/// The findings that were accepted for one reason.
#[derive(Clone, Debug, Default, Serialize, BorshSerialize, BorshDeserialize)]
pub struct AcceptedFor {
    pub why: String,
    pub counts: Counts,
    /// The columns of the value findings, each with its count.
    pub columns: BTreeMap<String, u64>,
}

impl Accepted {
    pub fn total(&self) -> u64 {
        let totals = self.reasons.iter().map(|reason| reason.counts.total());
        totals.sum()
    }
}

impl Mode {
    pub fn under(self) -> Under {
        match self {
            Mode::Settings | Mode::Unfiltered => Under::Settings,
            Mode::Agreement => Under::Agreement,
        }
    }
}

/// A row of the relation of findings, of which all or some is accepted.
struct AcceptedPair {
    kind: FindingKind,
    rows: Sides<i64>,
    /// The marks of its accepted cells, as the items of a list: `0,15,`.
    marks: String,
}

/// Gives each exception to one finding at most.
struct Matching<'a> {
    exceptions: &'a TableExceptions,
    /// For each line: whether a finding has it.
    is_taken: Vec<bool>,
}

impl Matching<'_> {
    /// Takes a free line that is `exception`, and returns the position of its reason.
    fn take(&mut self, exception: &Exception) -> Option<usize> {
        let equal = self.exceptions.find(exception.fingerprint());
        // Equal lines are taken in their order.
        let free = equal.start + self.is_taken[equal.clone()].partition_point(|taken| *taken);
        if !equal.contains(&free) {
            return None;
        }
        self.is_taken[free] = true;
        Some(self.exceptions.lines[free].reason)
    }

    /// The numbers of the lines that no finding took, although they are meant for `under`.
    fn stale_lines(&self, under: Under) -> Vec<usize> {
        let mut numbers = Vec::new();
        for (line, is_taken) in self.exceptions.lines.iter().zip(&self.is_taken) {
            if !is_taken && line.under.is_none_or(|only| only == under) {
                numbers.push(line.number);
            }
        }
        numbers.sort_unstable();
        numbers
    }
}

impl Diff<'_> {
    /// Removes the findings that the table's exceptions accept, and records them in `self.accepted`.
    pub fn apply_exceptions(&mut self) -> Result<()> {
        let plan = &self.table.plan;
        let Some(exceptions) = &plan.exceptions else {
            return Ok(());
        };
        self.check_can_accept()?;
        let mut matching = Matching {
            exceptions,
            is_taken: vec![false; exceptions.lines.len()],
        };
        let mut by_reason: BTreeMap<usize, AcceptedFor> = BTreeMap::new();
        let mut pairs = Vec::new();
        self.for_each_whole(|finding| {
            let exception = self.pin(&finding);
            let reason = matching
                .take(&exception)
                .or_else(|| matching.take(&exception.redacted()));
            if let Some(reason) = reason {
                let accepted = by_reason.entry(reason).or_default();
                accepted.counts[finding.kind] += 1;
                if let Some(column) = finding.column {
                    let name = plan.columns[column].name.clone();
                    *accepted.columns.entry(name).or_default() += 1;
                }
                add_to_pairs(&finding, &mut pairs);
            }
            Ok(ControlFlow::Continue(()))
        })?;

        let mut stale_lines = matching.stale_lines(self.mode.under());
        let stale = stale_lines.len() as u64;
        stale_lines.truncate(MAX_STALE_LISTED);
        let with_why = |(reason, accepted): (usize, AcceptedFor)| AcceptedFor {
            why: exceptions.reasons[reason].clone(),
            ..accepted
        };
        let accepted = Accepted {
            reasons: by_reason.into_iter().map(with_why).collect(),
            stale,
            stale_lines,
        };
        self.remove(&pairs, accepted.total())?;
        self.accepted = Some(accepted);
        Ok(())
    }

    /// Whether any exception is for `finding`, which [`Diff::for_each_whole`] gave.
    pub fn has_exception_for(&self, finding: &RawFinding) -> bool {
        let Some(exceptions) = &self.table.plan.exceptions else {
            return false;
        };
        let has_line = |exception: &Exception| !exceptions.find(exception.fingerprint()).is_empty();
        let exception = self.pin(finding);
        has_line(&exception) || has_line(&exception.redacted())
    }

    /// Exceptions are matched in this process, and a cluster's findings stay in the cluster.
    pub fn check_can_accept(&self) -> Result<()> {
        if self.table.engine.cluster().is_none() {
            return Ok(());
        }
        let cause = "exceptions do not work with a cluster as the engine";
        Err(Error::new(cause).help("compare this table with no `engine`"))
    }

    /// Removes the findings of `pairs`, of which there have to be `count`.
    fn remove(&mut self, pairs: &[AcceptedPair], count: u64) -> Result<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        let before = self.counts.total();
        let accepted = self.stage_pairs(pairs)?;
        let left = self.findings_without(&accepted.table)?;
        self.replace_found(self.table.engine.materialize(left)?)?;
        if self.counts.total() + count != before {
            return Err(Error::bug("exceptions removed other findings than theirs"));
        }
        Ok(())
    }

    fn stage_pairs(&self, pairs: &[AcceptedPair]) -> Result<Relation> {
        let columns = vec![
            (PAIR_KIND.to_string(), DataType::Int64),
            (PAIR_ROW.on(Side::Source).to_string(), DataType::Int64),
            (PAIR_ROW.on(Side::Target).to_string(), DataType::Int64),
            (PAIR_MARKS.to_string(), DataType::LargeUtf8),
        ];
        let names: Vec<String> = columns.iter().map(|(name, _)| name.clone()).collect();
        let (relation, ()) = self.table.engine.load(columns, |append| {
            for chunk in pairs.chunks(ROWS_PER_BATCH) {
                let numbers = |number: fn(&AcceptedPair) -> i64| -> ArrayRef {
                    Arc::new(Int64Array::from_iter_values(chunk.iter().map(number)))
                };
                let marks = chunk.iter().map(|pair| pair.marks.trim_end_matches(','));
                let arrays = [
                    numbers(|pair| pair.kind as i64),
                    numbers(|pair| pair.rows.source),
                    numbers(|pair| pair.rows.target),
                    Arc::new(LargeStringArray::from_iter_values(marks)),
                ];
                let batch = RecordBatch::try_from_iter(names.iter().zip(arrays));
                append(batch.map_err(|cause| Error::bug(cause.to_string()))?)?;
            }
            Ok(())
        })?;
        Ok(relation)
    }

    /// The relation of findings without what is `accepted`. A pair keeps its other marks, and stays
    /// a finding as long as any other cell of it differs.
    fn findings_without(&self, accepted: &Table) -> Result<Query> {
        let dialect = self.table.engine.dialect();
        let same_rows = Side::BOTH.map(|side| {
            Expr::call("coalesce", [row_of(side).expr(), Expr::integer(NO_ROW)])
                .equals(PAIR_ROW.on(side).expr())
        });
        let same_pair = Condition::all(same_rows).and(KIND.expr().equals(PAIR_KIND.expr()));
        let joined = self.found()?.called(Alias("d")).join(
            Join::Left,
            accepted.called(Alias("b")),
            same_pair,
        );

        let is_touched = PAIR_KIND.expr().is_not_null();
        let other_marks = dialect.filtered(MARKS.expr(), |mark| {
            !Expr::call("array_contains", [join::parsed_marks(PAIR_MARKS), mark]).as_condition()
        });
        let still_differs =
            dialect.has_items(dialect.filtered(other_marks.clone(), join::is_value_finding));
        let is_cleared = is_touched.clone().and(!still_differs);
        let columns = FindingColumns {
            kind: Expr::case(is_cleared.clone(), join::no_finding(), KIND.expr()),
            rows: Sides::new(|side| row_of(side).expr()),
            row_counts: Sides::new(|side| rows_of(side).expr()),
            weight: Expr::case(is_cleared, Expr::integer(0), WEIGHT.expr()).bigint(),
            marks: Expr::case(is_touched, other_marks, MARKS.expr()),
        };
        Ok(columns.select(&joined, &self.identity).query())
    }
}

/// The findings of one pair come one after the other.
fn add_to_pairs(finding: &RawFinding, pairs: &mut Vec<AcceptedPair>) {
    let rows = finding.rows.map(|row| row.map_or(NO_ROW, |row| row as i64));
    let mark = match finding.column {
        Some(column) => format!("{},", Mark::Differs.on(column)),
        None => String::new(),
    };
    match pairs.last_mut() {
        Some(pair) if (pair.kind, pair.rows) == (finding.kind, rows) => pair.marks += &mark,
        _ => pairs.push(AcceptedPair {
            kind: finding.kind,
            rows,
            marks: mark,
        }),
    }
}
