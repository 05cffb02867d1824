//! Cases about whole rows, and cases aimed at filters.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::draft::{Draft, Fate, Planted};
use super::oracle::meets;
use super::seeds::{around, cell, hard, planted_type};
use super::template::{Template, spelled};
use crate::base::{Result, Side};
use crate::compare::StagedTable;
use crate::testpack::cells::keeps_absent;
use crate::testpack::kinds::{FILTERED, KEY_CHANGED, ROW_DUPLICATED, ROW_EXTRA, ROW_MISSING, ROW_ORDER};
use crate::testpack::overlay;
use crate::testpack::overlay::alike;

/// Rows made of random choices from each named column's values, to meet conditions on several columns.
const COMBINATIONS: usize = 2000;
const MOST_PER_ANSWER: usize = 3;

pub fn whole_rows(table: &StagedTable, template: &Arc<Template>) -> Vec<Draft> {
    let draft = |kind, side, fate| Draft::new(kind, None, side, template).with_fate(side, fate);
    let mut drafts = vec![
        draft(ROW_MISSING.name, Side::Target, Fate::Deleted),
        draft(ROW_EXTRA.name, Side::Source, Fate::Deleted),
        draft(ROW_DUPLICATED.name, Side::Target, Fate::Duplicated),
        draft(ROW_DUPLICATED.name, Side::Source, Fate::Duplicated),
    ];
    // A pack moves a row by inserting it again, so it has to be able to spell every cell.
    let row = overlay::Row::new(template.rows.target.clone());
    let can_move = spelled(table, Side::Target, &row, 0..table.plan.columns.len()).len() == row.base.len();
    drafts.extend(can_move.then(|| draft(ROW_ORDER.name, Side::Target, Fate::Moved)));
    drafts
}

/// Values that a side of the column can hold, other than the template's.
fn other_cells(
    table: &StagedTable,
    template: &Template,
    side: Side,
    index: usize,
    literals: &[String],
    random: &mut fastrand::Rng,
) -> Vec<Planted> {
    let Some(field) = &table.plan.columns[index].fields[side] else { return Vec::new() };
    let values = literals
        .iter()
        .flat_map(|literal| around(literal, planted_type(field)))
        .chain(hard(planted_type(field), random));
    let cells = values.filter_map(|value| cell(field, keeps_absent(&table.plan, side), &value));
    cells.filter(|(_, stored)| !alike(stored, &template.rows[side][field.index])).collect()
}

/// Gives the column another value on one side. It serves a key, and a column that only the source has.
pub fn changed(
    table: &StagedTable,
    template: &Arc<Template>,
    side: Side,
    index: usize,
    random: &mut fastrand::Rng,
) -> Option<Draft> {
    let in_key = table.plan.key.contains(&index);
    let mut draft = if in_key {
        Draft::new(KEY_CHANGED.name, None, side, template)
    } else {
        Draft::new("value-to-null", Some(index), side, template)
    };
    let mut cells = other_cells(table, template, side, index, &[], random);
    let place = cells.iter().position(|(_, stored)| stored.is_null() != in_key);
    draft.kind = if place.is_some() || in_key { draft.kind } else { "next-row-value" };
    draft.set(table, side, index, (!cells.is_empty()).then(|| cells.swap_remove(place.unwrap_or(0)))?);
    Some(draft)
}

/// Rows on one side only, at and past the edges of the filter and of the promised rows.
pub fn filtered(
    table: &StagedTable,
    template: &Arc<Template>,
    side: Side,
    random: &mut fastrand::Rng,
) -> Result<Vec<Draft>> {
    let filters: Vec<_> = [table.filter(side), table.promise(side)].into_iter().flatten().collect();
    let literals: Vec<String> =
        filters.iter().flat_map(|filter| filter.expression.literals.iter().take(200).cloned()).collect();
    let named = std::collections::BTreeSet::from_iter(
        filters.iter().flat_map(|filter| filter.expression.columns.iter().copied()),
    );
    let pools: Vec<(usize, Vec<Planted>)> =
        named.into_iter().map(|index| (index, other_cells(table, template, side, index, &literals, random))).collect();
    let draft = |cells: Vec<(usize, Planted)>| {
        let mut draft = Draft::new(FILTERED.name, None, side, template).with_fate(side.other(), Fate::Deleted);
        cells.into_iter().for_each(|(index, cell)| draft.set(table, side, index, cell));
        draft
    };
    let mut drafts: Vec<Draft> =
        pools.iter().flat_map(|(index, cells)| cells.iter().map(|cell| draft(vec![(*index, cell.clone())]))).collect();
    for _ in 0..if pools.len() > 1 { COMBINATIONS } else { 0 } {
        // Half the choices are the literals themselves, which a condition of equality needs.
        let mut choose = |cells: &[Planted]| {
            let literal = cells
                .iter()
                .filter(|(text, _)| text.spelled().is_some_and(|text| text.len() < 200 && literals.contains(&text)))
                .collect::<Vec<_>>();
            if random.bool() && !literal.is_empty() {
                random.choice(literal).cloned()
            } else {
                random.choice(cells).cloned()
            }
        };
        drafts.push(draft(pools.iter().filter_map(|(index, cells)| Some((*index, choose(cells)?))).collect()));
    }
    let rows: Vec<_> = drafts.iter().map(|draft| draft.row(table, side)).collect();
    let staged = overlay::stage(table, side, rows.iter().enumerate())?;
    let answers = filters.iter().map(|filter| meets(table, &staged, side, filter)).collect::<Result<Vec<_>>>()?;
    let mut kept: BTreeMap<Vec<bool>, Vec<Draft>> = BTreeMap::new();
    for (place, draft) in drafts.into_iter().enumerate() {
        let alike = kept.entry(answers.iter().map(|answers| answers[place]).collect()).or_default();
        alike.extend((alike.len() < MOST_PER_ANSWER).then_some(draft));
    }
    Ok(kept.into_values().flatten().collect())
}
