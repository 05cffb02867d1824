//! A grid of a table's columns by the kinds of case, with a mark for how each pair fared.
//!
//! A row of the grid is a run of characters and not of table cells, which keeps a page of 500
//! tables quick.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::kinds::catalogue;
use crate::report::text::WHOLE_ROWS;
use crate::testpack::{CaseResult, Outcome};

/// A picture of more kinds than this is drawn in several bands, so that it fits a printed page.
const MAX_BAND_WIDTH: usize = 48;

/// The grid of one table.
#[derive(Serialize)]
pub struct Picture<'a> {
    bands: Vec<Band<'a>>,
    /// Whether no error was missed, and no false alarm raised.
    passes: bool,
}

/// The part of the grid for some of the kinds.
#[derive(Serialize)]
struct Band<'a> {
    kinds: Vec<&'a str>,
    /// Each column's name and marks.
    rows: Vec<(&'a str, Vec<Run>)>,
}

/// Whether some neighbouring marks are failures, which the page highlights, and their characters.
type Run = (bool, String);

/// One column's mark for each kind that it has a case of.
type MarksByKind<'a> = IndexMap<&'a str, Mark>;

/// How a column fared with one kind.
///
/// One mark may stand for several cases, and then shows the most important. So the variants are in
/// order from the least important to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    NoCase,
    NotApplicable,
    Accepted,
    Caught,
    FalseAlarm,
    Missed,
}

impl Mark {
    fn from_outcome(outcome: Outcome) -> Mark {
        match outcome {
            Outcome::NotApplicable => Mark::NotApplicable,
            Outcome::Accepted => Mark::Accepted,
            Outcome::Caught => Mark::Caught,
            Outcome::FalseAlarm => Mark::FalseAlarm,
            Outcome::Missed => Mark::Missed,
        }
    }

    fn symbol(self) -> char {
        match self {
            Mark::NoCase => ' ',
            Mark::NotApplicable => '·',
            Mark::Accepted => '=',
            Mark::Caught => '+',
            Mark::FalseAlarm => '!',
            Mark::Missed => 'X',
        }
    }

    fn fails(self) -> bool {
        matches!(self, Mark::FalseAlarm | Mark::Missed)
    }
}

impl<'a> Picture<'a> {
    /// Draws the cases of one table. A kind that applied to no column is left out.
    pub fn new(cases: &[&'a CaseResult]) -> Picture<'a> {
        let mut columns: IndexMap<&'a str, MarksByKind<'a>> = IndexMap::new();
        let mut kinds: IndexSet<&'a str> = IndexSet::new();
        for &case in cases {
            let kind = case.kind.as_deref().unwrap_or(&case.name);
            if case.outcome != Outcome::NotApplicable {
                kinds.insert(kind);
            }
            let column = case.column.as_deref().unwrap_or(WHOLE_ROWS);
            let marks = columns.entry(column).or_default();
            let mark = marks.entry(kind).or_insert(Mark::NoCase);
            *mark = Mark::from_outcome(case.outcome).max(*mark);
        }
        // Kinds go in the catalogue's order. Any others, such as written cases, come last.
        kinds.sort_by_cached_key(|kind| {
            catalogue()
                .position(|listed| listed.name == *kind)
                .unwrap_or(usize::MAX)
        });
        let kinds: Vec<&'a str> = kinds.into_iter().collect();
        let mut bands = Vec::new();
        for band_kinds in kinds.chunks(band_width(kinds.len())) {
            bands.push(draw_band(band_kinds, &columns));
        }
        Picture {
            bands,
            passes: !cases.iter().any(|case| case.outcome.fails()),
        }
    }
}

/// The width that spreads the kinds evenly over as few bands as possible. It is never zero.
fn band_width(kinds: usize) -> usize {
    let bands = kinds.div_ceil(MAX_BAND_WIDTH).max(1);
    kinds.div_ceil(bands).max(1)
}

/// Draws the band for `kinds`, with a row for each column that has a case of any of them.
fn draw_band<'a>(kinds: &[&'a str], columns: &IndexMap<&'a str, MarksByKind<'a>>) -> Band<'a> {
    let mut rows = Vec::new();
    for (column, by_kind) in columns {
        let marks: Vec<Mark> = kinds
            .iter()
            .map(|kind| by_kind.get(kind).copied().unwrap_or(Mark::NoCase))
            .collect();
        if marks.iter().any(|mark| *mark != Mark::NoCase) {
            rows.push((*column, split_into_runs(&marks)));
        }
    }
    Band {
        kinds: kinds.to_vec(),
        rows,
    }
}

/// Splits a row wherever a failure stands next to a mark that is not one.
fn split_into_runs(marks: &[Mark]) -> Vec<Run> {
    let mut runs = Vec::new();
    for run in marks.chunk_by(|left, right| left.fails() == right.fails()) {
        let symbols: String = run.iter().map(|mark| mark.symbol()).collect();
        runs.push((run[0].fails(), symbols));
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::{Mark, band_width, split_into_runs};

    #[test]
    fn kinds_are_spread_evenly_over_the_bands() {
        assert_eq!(band_width(0), 1);
        assert_eq!(band_width(48), 48);
        assert_eq!(band_width(50), 25);
    }

    #[test]
    fn neighbouring_failures_share_a_run() {
        let marks = [Mark::Caught, Mark::NoCase, Mark::Missed, Mark::FalseAlarm];
        let expected = [(false, "+ ".to_owned()), (true, "X!".to_owned())];
        assert_eq!(split_into_runs(&marks), expected);
    }
}
