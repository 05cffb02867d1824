//! Drafts about whole rows: one that is lost, added, repeated, moved or given another key.

use std::sync::Arc;

use super::draft::{Draft, Fate, Planted};
use super::seeds::hard;
use super::template::{Template, spelled};
use crate::base::{Result, Side};
use crate::compare::StagedTable;
use crate::kinds::{FILTERED, KEY_CHANGED, ROW_DUPLICATED, ROW_EXTRA, ROW_MISSING, ROW_ORDER};
use crate::testpack::cells::{cell, keeps_absent, planted_type};
use crate::testpack::overlay::{Row, alike};

/// Drafts that delete, duplicate or move the template's rows, and change no cell.
pub fn whole_rows(table: &StagedTable, template: &Arc<Template>) -> Vec<Draft> {
    let draft = |kind, side, fate| Draft::new(kind, None, side, template).with_fate(side, fate);
    let mut drafts = vec![
        draft(ROW_MISSING.name, Side::Target, Fate::Deleted),
        draft(ROW_EXTRA.name, Side::Source, Fate::Deleted),
        draft(ROW_DUPLICATED.name, Side::Target, Fate::Duplicated),
        draft(ROW_DUPLICATED.name, Side::Source, Fate::Duplicated),
    ];
    // A pack moves a row by inserting it again, so it has to be able to spell every cell.
    let row = Row::new(template.rows.target.clone());
    let spelled_cells = spelled(table, Side::Target, &row, 0..table.plan.columns.len());
    if spelled_cells.len() == row.base.len() {
        drafts.push(draft(ROW_ORDER.name, Side::Target, Fate::Moved));
    }
    drafts
}

/// Drafts that give the template's rows a parent that is not promised. The row may then be missing,
/// and under `others = "absent"` it has to be.
pub fn under_unpromised_parent(
    table: &StagedTable,
    template: &Arc<Template>,
) -> Result<Vec<Draft>> {
    let Some(parents) = &table.parents else {
        return Ok(Vec::new());
    };
    let Some(key) = parents.unpromised_key()? else {
        return Ok(Vec::new());
    };
    let mut moved = Draft::new(FILTERED.name, None, Side::Source, template);
    for (&index, value) in parents.columns.iter().zip(&key) {
        for side in Side::BOTH {
            if let Some(field) = &table.plan.columns[index].fields[side]
                && let Some(cell) = cell(field, keeps_absent(&table.plan, side), value)
            {
                moved.set(table, side, index, cell);
            }
        }
    }
    Ok(vec![
        moved.clone().with_fate(Side::Target, Fate::Deleted),
        moved,
    ])
}

/// Gives the column `index` another value on one side, if it can hold one.
///
/// The column is part of the key, which gets a value other than NULL where it can, or it is one
/// that only the source has, which gets NULL where it can.
pub fn changed(
    table: &StagedTable,
    template: &Arc<Template>,
    side: Side,
    index: usize,
    random: &mut fastrand::Rng,
) -> Option<Draft> {
    let mut cells = other_cells(table, template, side, index, random);
    if cells.is_empty() {
        return None;
    }
    let in_key = table.plan.key.contains(&index);
    let wants_null = !in_key;
    let preferred = cells
        .iter()
        .position(|(_, stored)| stored.is_null() == wants_null);
    let mut draft = if in_key {
        Draft::new(KEY_CHANGED.name, None, side, template)
    } else if preferred.is_some() {
        Draft::new("value-to-null", Some(index), side, template)
    } else {
        Draft::new("next-row-value", Some(index), side, template)
    };
    let chosen = cells.swap_remove(preferred.unwrap_or(0));
    draft.set(table, side, index, chosen);
    Some(draft)
}

/// Hard values that a side of the column can hold, other than the template's.
fn other_cells(
    table: &StagedTable,
    template: &Template,
    side: Side,
    index: usize,
    random: &mut fastrand::Rng,
) -> Vec<Planted> {
    let Some(field) = &table.plan.columns[index].fields[side] else {
        return Vec::new();
    };
    hard(planted_type(field), random)
        .iter()
        .filter_map(|value| cell(field, keeps_absent(&table.plan, side), value))
        .filter(|(_, stored)| !alike(stored, &template.rows[side][field.index]))
        .collect()
}
