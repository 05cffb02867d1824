//! Choosing the fewest kinds that explain the most of a column's differing cells.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::cell::{Cell, View};
use crate::kinds::{Hypothesis, Kind, Strength, catalogue};
use crate::rows::{cutoff_for, lot};

/// Past this many causes in one column, the rest of its cells are unexplained.
pub const MAX_CAUSES: usize = 10;

/// The choice is made on no more cells than this, and on fewer if they are large.
const MAX_CELLS: usize = 600;
const MAX_BYTES: usize = 4 << 20;

/// In each round, every kind is fitted to this many of the cells that are still unexplained.
const CELLS_FITTED: usize = 12;

/// A hypothesis, the kind that gave it, and the view of a cell that it is about.
#[derive(Clone)]
pub struct Explanation {
    pub kind: &'static Kind,
    pub hypothesis: Hypothesis,
    pub view: View,
    /// Its kind's position in the catalogue, and its own among the kind's hypotheses.
    position: (usize, Reverse<usize>),
}

impl Explanation {
    pub fn explains(&self, cell: &Cell) -> bool {
        cell.all(self.view, |pair| self.hypothesis.explains(pair))
    }

    /// Of two that explain the same cells, the greater is the more specific. Within a family, the
    /// catalogue has the general kinds first.
    fn specificity(&self) -> impl Ord + use<> {
        (
            Reverse(self.hypothesis.strength),
            self.view.read_as.is_some(),
            !self.view.is_inside,
            self.position,
        )
    }
}

/// Every explanation of one cell.
fn explanations_of(cell: &Cell) -> Vec<Explanation> {
    let mut found = Vec::new();
    for view in cell.views() {
        // Of several parts that differ, the first suggests what to try on all.
        cell.all(view, |pair| {
            for (place, kind) in catalogue().enumerate() {
                for (rank, hypothesis) in kind.hypotheses(pair).into_iter().enumerate() {
                    found.push(Explanation {
                        kind,
                        hypothesis,
                        view,
                        position: (place, Reverse(rank)),
                    });
                }
            }
            false
        });
    }
    found.retain(|explanation| !explanation.view.is_inside || explanation.explains(cell));
    found
}

/// Whether it is more than chance that a hypothesis explains `explained` of the `open` cells.
fn is_believed(strength: Strength, explained: usize, open: usize) -> bool {
    let percent = 100 * explained / open;
    match strength {
        Strength::Evident | Strength::Broad => explained > 0,
        Strength::Plausible | Strength::LastResort => percent >= 20,
        Strength::Common => percent >= 40,
        Strength::Fitted => percent >= 40 && explained >= open.clamp(2, 3),
        Strength::Coincidental => percent >= 75 && explained >= 3,
    }
}

/// The explanations of a column's cells. A cell belongs to the first that explains it.
pub fn choose(cells: &[Cell]) -> Vec<Explanation> {
    let bytes: usize = cells.iter().map(Cell::bytes).sum();
    let size = (MAX_BYTES * cells.len() / bytes.max(1)).clamp(2, MAX_CELLS);
    let mut open: Vec<&Cell> = some_of(cells, size).collect();
    let mut chosen = Vec::new();
    while !open.is_empty() && chosen.len() < MAX_CAUSES {
        let Some(best) = best_for(&open) else { break };
        open.retain(|cell| !best.explains(cell));
        chosen.push(best);
    }
    chosen
}

/// About `count` of `items`, spread evenly and in no rhythm that the data could share.
pub fn some_of<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    let cutoff = cutoff_for(count as u64, items.len() as u64);
    (0..)
        .zip(items)
        .filter(move |(place, _)| lot(*place) < cutoff)
        .map(|(_, item)| item)
}

/// The explanation that is believed, and explains the most of the `open` cells.
fn best_for(open: &[&Cell]) -> Option<Explanation> {
    let mut tried = HashSet::new();
    let mut believed = Vec::new();
    for explanation in some_of(open, CELLS_FITTED).flat_map(|cell| explanations_of(cell)) {
        let hypothesis = &explanation.hypothesis;
        if !tried.insert((
            explanation.kind.name,
            explanation.view,
            hypothesis.summary.to_string(),
            hypothesis.strength,
        )) {
            continue;
        }
        let explained = open
            .iter()
            .filter(|cell| explanation.explains(cell))
            .count();
        if is_believed(hypothesis.strength, explained, open.len()) {
            believed.push((explained, explanation));
        }
    }
    let rank = |(explained, explanation): &(usize, Explanation)| {
        (
            explanation.hypothesis.strength != Strength::LastResort,
            *explained,
            explanation.specificity(),
        )
    };
    believed
        .into_iter()
        .max_by_key(rank)
        .map(|(_, explanation)| explanation)
}

/// The explanation of a cell that is too rare for the sample to have had its like. In a column that
/// has `random_damage`, only what no accident gives is believed.
pub fn for_rare_cell(cell: &Cell, random_damage: bool) -> Option<Explanation> {
    let is_safe = |explanation: &Explanation| match explanation.hypothesis.strength {
        // The other findings were not fetched with this neighbour.
        _ if explanation.hypothesis.neighbour.is_some() => false,
        Strength::Evident | Strength::Broad => true,
        Strength::Plausible | Strength::Common | Strength::LastResort => !random_damage,
        Strength::Fitted | Strength::Coincidental => false,
    };
    explanations_of(cell)
        .into_iter()
        .filter(is_safe)
        .max_by_key(Explanation::specificity)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_chance_could_give_has_to_explain_more() {
        assert!(is_believed(Strength::Evident, 1, 600));
        assert!(!is_believed(Strength::Plausible, 6, 600));
        assert!(is_believed(Strength::Plausible, 1, 1));
        assert!(!is_believed(Strength::Fitted, 1, 1));
        assert!(is_believed(Strength::Fitted, 2, 2));
        assert!(!is_believed(Strength::Fitted, 2, 5));
        assert!(!is_believed(Strength::Coincidental, 300, 600));
    }
}
