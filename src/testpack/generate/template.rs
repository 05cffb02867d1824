//! Templates are the pairs of rows that cases are planted in. This file finds real ones that match.

use std::sync::Arc;

use indexmap::IndexMap;

use super::oracle::Oracle;
use crate::base::{Located, Result, Side, Sides};
use crate::compare::{Mode, Pick, Setting, StagedTable, identifying};
use crate::testpack::cells;
use crate::testpack::overlay::{self, Observation, Overlay, Row};
use crate::testpack::pack::Cells;
use crate::testpack::queries;
use crate::value::Value;

/// How many rows are sampled. It is enough to find matching ones in a table of which most differ.
const SAMPLED_ROWS: usize = 200;
const MAX_TEMPLATES: usize = 12;

/// A row of each side, in which neither the agreement nor the settings find anything wrong.
pub struct Template {
    pub rows: Sides<Arc<[Value]>>,
    /// The rows' numbers in the staged table. `None` for a made-up pair, which each case inserts.
    pub numbers: Option<Sides<u64>>,
    /// The cells by which an edit picks each row.
    pub keys: Sides<Cells>,
    /// The numbers of the real rows that share its key.
    pub related: Sides<Vec<u64>>,
}

/// The cells of `columns` as a pack spells them, leaving out any that it cannot.
pub fn spelled(
    table: &StagedTable,
    side: Side,
    row: &Row,
    columns: impl IntoIterator<Item = usize>,
) -> Cells {
    let keeps_absent = cells::keeps_absent(&table.plan, side);
    let mut named_cells = Vec::new();
    for index in columns {
        let column = &table.plan.columns[index];
        if let Some(field) = &column.fields[side]
            && let Some(text) = cells::text_for(field, keeps_absent, row.cell(field.index))
        {
            named_cells.push((
                Located::nowhere(column.name.clone()),
                Located::nowhere(text),
            ));
        }
    }
    named_cells.into()
}

/// The cells that identify `row` under the agreement, as a pack spells them.
pub fn spelled_key(table: &StagedTable, side: Side, row: &Row) -> Cells {
    spelled(table, side, row, identifying(&table.plan, Mode::Agreement))
}

/// Finds real pairs that match, from a sample of the rows of `side`.
///
/// With `meeting`, only rows for which that filter gives that answer are sampled.
pub fn real(
    table: &StagedTable,
    side: Side,
    seed: u64,
    meeting: Option<(&Setting, bool)>,
) -> Result<Vec<Template>> {
    let sample = queries::sample(table, side, seed, SAMPLED_ROWS, meeting)?;
    let overlays = unchanged_overlays(table, side, &sample)?;
    let by_agreement = overlay::observe(table, &overlays, Mode::Agreement)?;
    let by_settings = if table.has_settings() {
        overlay::observe(table, &overlays, Mode::Settings)?
    } else {
        by_agreement.clone()
    };
    // The numbers of each pair's rows, with the rows that the settings relate to them.
    let pairs: IndexMap<Sides<u64>, Sides<Vec<u64>>> = by_agreement
        .into_iter()
        .zip(by_settings)
        .filter(|(agreed, set)| is_clean_match(table, agreed) && is_clean_match(table, set))
        .map(|(agreed, set)| (agreed.related.map(|rows| rows[0]), set.related))
        .take(MAX_TEMPLATES)
        .collect();
    let fetched = overlay::fetch(
        table,
        Sides::new(|side| pairs.keys().map(|numbers| numbers[side]).collect()),
    )?;

    let key_length = identifying(&table.plan, Mode::Agreement).len();
    let mut templates = Vec::new();
    for (numbers, related) in pairs {
        let Some(rows) = Sides::new(|side| fetched[side].get(&numbers[side]).cloned()).both()
        else {
            continue;
        };
        let keys = Sides::new(|side| spelled_key(table, side, &Row::new(rows[side].clone())));
        // A pack has to spell the whole key. In a table with no key, any cells will do.
        let can_be_picked = keys.iter().all(|cells| {
            cells.len() == key_length || (table.plan.key.is_empty() && !cells.is_empty())
        });
        if can_be_picked {
            templates.push(Template {
                rows,
                numbers: Some(numbers),
                keys,
                related,
            });
        }
    }
    keep_replayable(table, templates)
}

/// Keeps the templates whose source row the agreement promises.
pub fn keep_promised(table: &StagedTable, templates: Vec<Template>) -> Result<Vec<Arc<Template>>> {
    let cases: Vec<_> = templates
        .iter()
        .map(|template| template.rows.clone().map(|row| vec![Row::new(row)]))
        .collect();
    let oracle = Oracle::new(table, &cases)?;
    Ok(templates
        .into_iter()
        .enumerate()
        .filter(|(case, _)| oracle.is_promised(*case, Side::Source, 0))
        .map(|(_, template)| Arc::new(template))
        .collect())
}

/// Makes a case for each of the rows `numbers` that replaces the row with itself. Observing such a
/// case shows which rows it pairs with, and whether they match.
fn unchanged_overlays(
    table: &StagedTable,
    side: Side,
    numbers: &[u64],
) -> Result<Vec<Sides<Overlay>>> {
    let mut wanted = Sides::<Vec<u64>>::default();
    wanted[side] = numbers.to_vec();
    let fetched = overlay::fetch(table, wanted)?;
    let mut cases = Vec::new();
    for number in numbers {
        let mut overlays = Sides::<Overlay>::default();
        if let Some(row) = fetched[side].get(number) {
            let replacement = (row.clone(), Some(Row::new(row.clone())));
            overlays[side].replaced.insert(*number, replacement);
        }
        cases.push(overlays);
    }
    Ok(cases)
}

/// Whether a row drew no finding, and its key is on one row of each side. In a table with no key,
/// the row may repeat.
fn is_clean_match(table: &StagedTable, observation: &Observation) -> bool {
    let is_keyless = table.plan.key.is_empty();
    observation.after.is_empty()
        && observation
            .related
            .iter()
            .all(|rows| rows.len() == 1 || (is_keyless && !rows.is_empty()))
}

/// Keeps the templates whose keys, as a pack spells them, pick their own rows.
fn keep_replayable(table: &StagedTable, templates: Vec<Template>) -> Result<Vec<Template>> {
    let mut picks = Vec::new();
    for template in &templates {
        for side in Side::BOTH {
            let cells = template.keys[side]
                .iter()
                .map(|cell| cells::resolve(&table.plan, side, cell))
                .collect::<Result<_>>()?;
            picks.push(Pick { side, cells });
        }
    }
    let picked = table.pick(&picks)?;
    let mut replayable = Vec::new();
    for (template, rows) in templates.into_iter().zip(picked.chunks(2)) {
        if let Some(numbers) = template.numbers
            && rows[0].first() == Some(&numbers.source)
            && rows[1].first() == Some(&numbers.target)
        {
            replayable.push(template);
        }
    }
    Ok(replayable)
}
