//! Chooses which of a column's pairs to plant.

use std::collections::{HashMap, HashSet};

use super::{Column, Pair};
use crate::base::{Side, Sides};
use crate::kinds::{COLLIDES, UNCHANGED};
use crate::testpack::generate::column_rules::tolerance_rule;
use crate::testpack::generate::draft::{Draft, Planted};
use crate::value::Value;

/// How many collisions are planted in a column.
const MAX_COLLISIONS: usize = 4;
/// How many of the source's cells with the same result are held against one cell of the target.
const MAX_SOURCES_PER_RESULT: usize = 8;
/// How many starts are planted unchanged in a column that has no SQL.
const MAX_UNCHANGED: usize = 4;

impl Column<'_> {
    /// Drafts the best pair of each list, then any collisions, and then the starts as they are.
    pub fn drafts(&self) -> Vec<Draft> {
        let has_sql = self.transformed.iter().any(|results| !results.is_empty())
            || !self.converted.is_empty();
        let mut pairs: Vec<Pair> = self
            .choices
            .iter()
            .filter_map(|pairs| self.best_pair(pairs, has_sql))
            .cloned()
            .collect();
        if has_sql {
            pairs.extend(self.collisions());
        }
        let max_unchanged = if has_sql { usize::MAX } else { MAX_UNCHANGED };
        let whole_starts = self.starts.iter().filter_map(|start| start.clone().both());
        for cells in whole_starts.take(max_unchanged) {
            pairs.push(Pair {
                kind: UNCHANGED.name,
                side: Side::Target,
                cells,
                source_before: None,
            });
        }

        let mut planted = HashSet::new();
        let mut drafts = Vec::new();
        for pair in pairs {
            let texts = pair.cells.each_ref().map(|(text, _)| text.clone());
            if planted.insert((pair.kind, texts)) {
                drafts.push(self.draft(pair));
            }
        }
        drafts
    }

    /// Prefers an error that seems to slip through, then one that the settings see, then any error.
    fn best_pair<'p>(&self, pairs: &'p [Pair], has_sql: bool) -> Option<&'p Pair> {
        if has_sql && let Some(pair) = pairs.iter().find(|pair| self.seems_to_slip(pair)) {
            return Some(pair);
        }
        pairs
            .iter()
            .find(|pair| self.is_error(pair) && self.results(pair).is_some())
            .or_else(|| pairs.iter().find(|pair| self.is_error(pair)))
            .or(pairs.first())
    }

    fn draft(&self, pair: Pair) -> Draft {
        let mut draft = Draft::new(pair.kind, Some(self.index), pair.side, &self.template);
        if self.is_lost_in_convert(&pair) {
            draft.lost_in_convert = pair.source_before.map(|(_, stored)| stored);
        }
        draft.set(self.table, Side::Source, self.index, pair.cells.source);
        draft.set(self.table, Side::Target, self.index, pair.cells.target);
        draft
    }

    /// What the settings compare for a cell, or `None` if the transform skips it or fails on it.
    fn result(&self, side: Side, cell: &Planted) -> Option<Value> {
        match self.table.transform(self.index, side) {
            Some(_) => self.transformed[side].get(&cell.0).cloned(),
            None => Some(self.value(side, cell)),
        }
    }

    /// What the settings compare for a pair, if they see both of its cells.
    fn results(&self, pair: &Pair) -> Option<Sides<Value>> {
        Sides::new(|side| self.result(side, &pair.cells[side])).both()
    }

    /// Whether the pair is an error that looks as if it would pass.
    ///
    /// This only guides the choice: the comparison itself decides.
    fn seems_to_slip(&self, pair: &Pair) -> bool {
        if self.is_lost_in_convert(pair) {
            return true;
        }
        if !self.has_transform() {
            return false;
        }
        let Some(results) = self.results(pair) else {
            return false;
        };
        tolerance_rule(self.plan).same(&results.source, &results.target) && self.is_error(pair)
    }

    /// Errors made of any two cells for which the SQL gives one result.
    fn collisions(&self) -> Vec<Pair> {
        let sources = self.distinct_cells(Side::Source);
        self.convert_collisions(&sources)
            .into_iter()
            .chain(self.transform_collisions(&sources))
            .filter(|pair| self.seems_to_slip(pair))
            .take(MAX_COLLISIONS)
            .collect()
    }

    /// Pairs that change one of `sources` into a later one for which `convert` gives the same.
    fn convert_collisions(&self, sources: &[Planted]) -> Vec<Pair> {
        let mut latest_by_result: HashMap<String, &Planted> = HashMap::new();
        let mut pairs = Vec::new();
        for source in sources {
            if let Some(result) = self.converted.get(&source.0)
                && let Some(before) = latest_by_result.insert(result_key(result), source)
                && let Some(target) = self.cell(Side::Target, result)
            {
                pairs.push(Pair {
                    kind: COLLIDES.name,
                    side: Side::Source,
                    cells: Sides {
                        source: source.clone(),
                        target,
                    },
                    source_before: Some(before.clone()),
                });
            }
        }
        pairs
    }

    /// Pairs of one of `sources` and a cell of the target, for which the settings compare the same.
    fn transform_collisions(&self, sources: &[Planted]) -> Vec<Pair> {
        let mut by_result: HashMap<String, Vec<&Planted>> = HashMap::new();
        for source in sources {
            if let Some(result) = self.result(Side::Source, source) {
                by_result
                    .entry(result_key(&result))
                    .or_default()
                    .push(source);
            }
        }
        let mut pairs = Vec::new();
        for target in self.distinct_cells(Side::Target) {
            let Some(result) = self.result(Side::Target, &target) else {
                continue;
            };
            let Some(colliding) = by_result.get(&result_key(&result)) else {
                continue;
            };
            for &source in colliding.iter().take(MAX_SOURCES_PER_RESULT) {
                pairs.push(Pair {
                    kind: COLLIDES.name,
                    side: Side::Target,
                    cells: Sides {
                        source: source.clone(),
                        target: target.clone(),
                    },
                    source_before: None,
                });
            }
        }
        pairs
    }
}

/// Text that equal results share. Numbers share it whatever their type and their trailing zeros.
fn result_key(value: &Value) -> String {
    match value.decimal() {
        Some(number) => number.normalized().to_string(),
        None => format!("{:?}{value}", value.kind()),
    }
}
