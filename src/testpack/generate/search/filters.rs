//! Rows on each side of a filter, and of the promise.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::space::{Choice, Space, are_plantable, results};
use crate::base::{Result, Side};
use crate::compare::{Setting, StagedTable};
use crate::testpack::generate::draft::{Draft, Fate, Planted};
use crate::testpack::generate::template::Template;
use crate::testpack::kinds::FILTERED;
use crate::value::Value;

const MAX_COMBINATIONS: usize = 8000;
/// Several, since one may meet a real row or fail a transform, and then be dropped.
const MAX_PER_ANSWER: usize = 3;
/// So many of each column's values are tried alone, unless only the filter is in doubt.
const FEW: usize = 300;

/// Rows that only `side` has: some for each way in which its filter and the promise can answer.
/// With `is_proved`, no row can be missed, and fewer are tried.
pub fn filtered_rows(
    table: &StagedTable,
    template: &Arc<Template>,
    side: Side,
    is_proved: bool,
    seed: u64,
) -> Result<Vec<Draft>> {
    let filters: Vec<(Side, &Setting)> = [table.filter(side), table.promise(side)]
        .into_iter()
        .flatten()
        .map(|own| (side, own))
        .collect();
    let read = BTreeSet::from_iter(
        filters
            .iter()
            .flat_map(|(_, filter)| filter.expression.columns.iter().copied()),
    );
    let read: Vec<usize> = read.into_iter().collect();
    if !are_plantable(table, &read) {
        return Ok(Vec::new());
    }
    let mut space = Space::new(table, template, &filters, seed);
    let (mut choices, mut columns): (Vec<Choice>, Vec<_>) = (Vec::new(), Vec::new());
    for &index in &read {
        let alone =
            space
                .values(side, index)
                .into_iter()
                .take(if is_proved { FEW } else { usize::MAX });
        choices.extend(alone.map(|value| vec![(index, value)]));
        if read.len() > 1 {
            columns.push((index, space.representatives(side, index)?));
        }
    }
    choices.extend(space.combinations(&columns, if is_proved { FEW } else { MAX_COMBINATIONS }));
    let planted = |choice: &Choice| {
        choice
            .iter()
            .map(|(index, value)| Some((*index, space.cell(side, *index, value)?)))
            .collect()
    };
    let rows: Vec<Vec<(usize, Planted)>> = choices.iter().filter_map(planted).collect();
    let stored: Vec<Vec<(usize, &Value)>> = rows
        .iter()
        .map(|row| {
            row.iter()
                .map(|(index, (_, cell))| (*index, cell))
                .collect()
        })
        .collect();
    let samples = space.samples(side, &read, &stored)?;
    let answers: Vec<_> = filters
        .iter()
        .map(|(_, filter)| results(&samples, &filter.expression))
        .collect();
    let mut by_answer: IndexMap<Vec<bool>, Vec<usize>> = IndexMap::new();
    for place in 0..rows.len() {
        let meets = answers
            .iter()
            .map(|answers| answers[place] != Some(Value::Boolean(false)));
        by_answer.entry(meets.collect()).or_default().push(place);
    }
    let mut drafts = Vec::new();
    for places in by_answer.values() {
        // Neighbours may be one value twice, so the choice is spread.
        for &place in places.iter().step_by(places.len().div_ceil(MAX_PER_ANSWER)) {
            let mut draft = Draft::new(FILTERED.name, None, side, template)
                .with_fate(side.other(), Fate::Deleted);
            rows[place]
                .iter()
                .for_each(|(index, cell)| draft.set(table, side, *index, cell.clone()));
            drafts.push(draft);
        }
    }
    Ok(drafts)
}
