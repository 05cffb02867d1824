//! Recognising that missing and extra rows have the same keys, written in different ways.

use std::collections::HashSet;
use std::sync::Arc;

use super::cell::interpreted;
use super::choice::some_of;
use super::of_rows::spelled_alike;
use super::remedy::would_drop_zeros;
use super::sample::Sample;
use crate::base::{Side, Sides};
use crate::compare::{FindingKind, Group};
use crate::kinds::Term;
use crate::kinds::formats::{self, FORMATTED_TYPES, Guess};
use crate::plan::{ColumnPlan, TablePlan};
use crate::value::{Reading, Type, Value};

/// Formats are guessed from this many cells of each side.
const MAX_GUESSED_FROM: usize = 5;

/// The types that are tried with no format. Others would have paired already, or are seldom keys.
const TYPES: [&str; 4] = ["uuid", "ObjectId", "decimal", "timestamp"];

/// A column of the key, and the reading under which the most of its sampled cells find a partner.
pub fn find(plan: &TablePlan, key: &[usize], sample: &Sample) -> Option<(usize, Term)> {
    let groups = [FindingKind::Missing, FindingKind::Extra].map(Group::Rows);
    if !groups.iter().all(|group| sample.totals.contains_key(group)) {
        return None;
    }
    let is_whole = groups.iter().all(|group| sample.has_all_of(*group));
    for (place, &index) in key.iter().enumerate() {
        let column = &plan.columns[index];
        if column.settings.any() || column.convert().is_some() || column.has_lookup() {
            continue;
        }
        let mut cells = Sides::<Vec<&Value>>::default();
        for finding in sample
            .findings
            .iter()
            .filter(|finding| groups.contains(&finding.group()))
        {
            let side = finding.side();
            cells[side].extend(finding.key[side].as_ref().and_then(|key| key.get(place)));
        }
        // Two samples of a large table have few rows in common.
        let needed = if is_whole {
            cells.source.len().min(cells.target.len()).div_ceil(2)
        } else {
            2
        };
        let trial = Trial::new(column, cells);
        if let Some((term, partners)) = trial.best()
            && partners >= needed.max(1)
        {
            return Some((index, term));
        }
    }
    None
}

/// The stored cells of one column in the sampled rows that have no partner.
struct Trial<'a> {
    column: &'a ColumnPlan,
    cells: Sides<Vec<&'a Value>>,
    /// How many of the source's cells have a like one in the target as things are. In a key of
    /// several columns, most may have.
    partners_today: usize,
}

impl<'a> Trial<'a> {
    fn new(column: &'a ColumnPlan, cells: Sides<Vec<&'a Value>>) -> Trial<'a> {
        let mut trial = Trial {
            column,
            cells,
            partners_today: 0,
        };
        trial.partners_today =
            trial.partners(|side, cell| Some(interpreted(column, side, cell).into_owned()));
        trial
    }

    /// The reading that gives the most cells a partner, and how many more that is than today.
    fn best(&self) -> Option<(Term, usize)> {
        let mut tried = Vec::new();
        for name in TYPES {
            let usual = Reading::new(Type::named(name)?);
            tried.push((
                Term::ReadAs(name, None),
                self.partners(|_, cell| usual.read_cell(cell)),
            ));
        }
        for side in Side::BOTH {
            for guess in self.guesses(side) {
                let partners = self.partners(|own, cell| {
                    let formatted = if own == side { guess.read(cell) } else { None };
                    formatted.or_else(|| guess.usual.read_cell(cell))
                });
                tried.push((
                    Term::ReadAs(guess.type_name, Some((side, guess.format.clone()))),
                    partners,
                ));
            }
        }
        tried.retain(|(term, _)| !would_drop_zeros(term, self.column));
        // Of equals, this takes the last that it meets, which is the first that was tried.
        let (term, partners) = tried
            .into_iter()
            .rev()
            .max_by_key(|(_, partners)| *partners)?;
        let is_offered = self.column.hidden_name.is_none();
        is_offered.then(|| (term, partners.saturating_sub(self.partners_today)))
    }

    fn guesses(&self, side: Side) -> Vec<Arc<Guess>> {
        let mut guesses = Vec::new();
        for cell in some_of(&self.cells[side], MAX_GUESSED_FROM) {
            guesses.extend(
                FORMATTED_TYPES
                    .into_iter()
                    .flat_map(|name| formats::guesses(cell, name)),
            );
        }
        let mut seen = HashSet::new();
        guesses.retain(|guess| seen.insert((guess.type_name, guess.format.clone())));
        guesses
    }

    /// How many of the source's cells have a like one in the target, once `read` has had each.
    fn partners(&self, read: impl Fn(Side, &Value) -> Option<Value>) -> usize {
        let form =
            |side: Side, cell: &Value| spelled_alike(read(side, cell).as_ref().unwrap_or(cell));
        let in_target: HashSet<String> = self
            .cells
            .target
            .iter()
            .map(|cell| form(Side::Target, cell))
            .collect();
        let has_partner = |cell: &&&Value| in_target.contains(&form(Side::Source, cell));
        self.cells.source.iter().filter(has_partner).count()
    }
}
