//! A table's columns by kinds of error, one mark for each.
//!
//! A row is a run of characters and not of table cells, which keeps a page of 500 tables quick.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::testpack::kinds::catalogue;
use crate::testpack::{CaseResult, Outcome};

/// From the least to the most important, since one mark stands for several cases.
const MARKS: [char; 5] = ['·', '=', '+', '!', 'X'];
/// A wider picture is drawn in several bands, so that it fits a printed page.
const BAND: usize = 48;

#[derive(Serialize)]
pub struct Picture<'a>(Vec<Band<'a>>);

#[derive(Serialize)]
struct Band<'a> {
    kinds: Vec<&'a str>,
    /// A column, and its marks in runs that are failures or not.
    rows: Vec<(&'a str, Vec<(bool, String)>)>,
}

fn rank(outcome: Outcome) -> usize {
    match outcome {
        Outcome::NotApplicable => 0,
        Outcome::Accepted => 1,
        Outcome::Caught => 2,
        Outcome::FalseAlarm => 3,
        Outcome::Missed => 4,
    }
}

impl<'a> Picture<'a> {
    pub fn new(cases: &[&'a CaseResult]) -> Picture<'a> {
        let (mut columns, mut kinds): (IndexMap<&str, IndexMap<&str, usize>>, IndexSet<&str>) =
            Default::default();
        for case in cases {
            let kind = case.kind.as_deref().unwrap_or(&case.name);
            kinds.extend((case.outcome != Outcome::NotApplicable).then_some(kind));
            let worst = columns
                .entry(case.column.as_deref().unwrap_or("whole rows"))
                .or_default()
                .entry(kind)
                .or_default();
            *worst = rank(case.outcome).max(*worst);
        }
        kinds.sort_by_cached_key(|kind| {
            catalogue()
                .position(|each| each.name == *kind)
                .unwrap_or(usize::MAX)
        });
        let kinds: Vec<&str> = kinds.into_iter().collect();
        let band = |kinds: &[&'a str]| {
            let row = |(column, ranks): (&&'a str, &IndexMap<&str, usize>)| {
                let marks: Vec<Option<usize>> =
                    kinds.iter().map(|kind| ranks.get(kind).copied()).collect();
                let fails = |mark: &Option<usize>| *mark >= Some(rank(Outcome::FalseAlarm));
                let run = |run: &[Option<usize>]| {
                    (
                        fails(&run[0]),
                        run.iter()
                            .map(|mark| mark.map_or(' ', |rank| MARKS[rank]))
                            .collect(),
                    )
                };
                marks.iter().any(Option::is_some).then(|| {
                    (
                        *column,
                        marks
                            .chunk_by(|one, other| fails(one) == fails(other))
                            .map(run)
                            .collect(),
                    )
                })
            };
            Band {
                kinds: kinds.to_vec(),
                rows: columns.iter().filter_map(row).collect(),
            }
        };
        Picture(
            kinds
                .chunks(
                    kinds
                        .len()
                        .div_ceil(kinds.len().div_ceil(BAND).max(1))
                        .max(1),
                )
                .map(band)
                .collect(),
        )
    }
}
