//! Drafts rows that meet a filter or a promise, and rows that do not.

use std::sync::Arc;

use indexmap::IndexMap;

use super::space::{Choice, Space, are_plantable, columns_read};
use crate::base::{Result, Side};
use crate::compare::{Setting, StagedTable};
use crate::kinds::FILTERED;
use crate::testpack::generate::draft::{Draft, Fate, Planted};
use crate::testpack::generate::template::Template;
use crate::value::Value;

const MAX_COMBINATIONS: usize = 8000;
/// Each answer gets several rows, as one may meet a real row or fail a transform, and be dropped.
const MAX_PER_ANSWER: usize = 3;
/// Under a proved filter, how many values of each column are tried, and how many combinations.
const MAX_WHEN_PROVED: usize = 300;

/// The cells that a row sets, each with its column's position in the plan.
type PlantedRow = Vec<(usize, Planted)>;

/// Drafts rows that only `side` has: some for each way in which its filter and promise can answer.
///
/// With `is_proved`, no row can be missed, so fewer are tried.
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
        .map(|filter| (side, filter))
        .collect();
    let inputs: Vec<usize> = columns_read(&filters).into_iter().collect();
    if !are_plantable(table, &inputs) {
        return Ok(Vec::new());
    }
    let mut space = Space::new(table, template, &filters, seed);
    let rows: Vec<PlantedRow> = choices(&mut space, side, &inputs, is_proved)?
        .iter()
        .filter_map(|choice| planted_row(&space, side, choice))
        .collect();
    let stored: Vec<Vec<(usize, &Value)>> = rows
        .iter()
        .map(|row| {
            row.iter()
                .map(|(index, (_, cell))| (*index, cell))
                .collect()
        })
        .collect();
    let samples = space.samples(side, &inputs, &stored)?;
    let answers: Vec<_> = filters
        .iter()
        .map(|(_, filter)| samples.results(&filter.expression))
        .collect();

    let mut by_answer: IndexMap<Vec<bool>, Vec<&PlantedRow>> = IndexMap::new();
    for (place, row) in rows.iter().enumerate() {
        let meets = answers
            .iter()
            .map(|answers| answers[place] != Some(Value::Boolean(false)));
        by_answer.entry(meets.collect()).or_default().push(row);
    }
    let mut drafts = Vec::new();
    for alike in by_answer.values() {
        // Neighbours may be one value twice, so the choice is spread.
        for &row in alike.iter().step_by(alike.len().div_ceil(MAX_PER_ANSWER)) {
            let mut draft = Draft::new(FILTERED.name, None, side, template)
                .with_fate(side.other(), Fate::Deleted);
            for (index, cell) in row {
                draft.set(table, side, *index, cell.clone());
            }
            drafts.push(draft);
        }
    }
    Ok(drafts)
}

/// The values of each of the columns `inputs` alone, and then combinations if there are several.
fn choices(
    space: &mut Space,
    side: Side,
    inputs: &[usize],
    is_proved: bool,
) -> Result<Vec<Choice>> {
    let (max_alone, max_combinations) = if is_proved {
        (MAX_WHEN_PROVED, MAX_WHEN_PROVED)
    } else {
        (usize::MAX, MAX_COMBINATIONS)
    };
    let mut choices: Vec<Choice> = Vec::new();
    let mut columns = Vec::new();
    for &index in inputs {
        for value in space.values(side, index).into_iter().take(max_alone) {
            choices.push(vec![(index, value)]);
        }
        if inputs.len() > 1 {
            columns.push((index, space.representatives(side, index)?));
        }
    }
    choices.extend(space.combinations(&columns, max_combinations));
    Ok(choices)
}

/// The cells of a choice, or `None` if `side` cannot hold one of its values.
fn planted_row(space: &Space, side: Side, choice: &Choice) -> Option<PlantedRow> {
    choice
        .iter()
        .map(|(index, value)| Some((*index, space.cell(side, *index, value)?)))
        .collect()
}
