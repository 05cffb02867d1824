//! Cases about whole rows.

use std::sync::Arc;

use super::draft::{Draft, Fate, Planted};
use super::seeds::hard;
use super::template::{Template, spelled};
use crate::base::Side;
use crate::compare::StagedTable;
use crate::testpack::cells::{cell, keeps_absent, planted_type};
use crate::testpack::kinds::{KEY_CHANGED, ROW_DUPLICATED, ROW_EXTRA, ROW_MISSING, ROW_ORDER};
use crate::testpack::overlay;
use crate::testpack::overlay::alike;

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
    let can_move =
        spelled(table, Side::Target, &row, 0..table.plan.columns.len()).len() == row.base.len();
    drafts.extend(can_move.then(|| draft(ROW_ORDER.name, Side::Target, Fate::Moved)));
    drafts
}

/// Values that a side of the column can hold, other than the template's.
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
    let values = hard(planted_type(field), random).into_iter();
    let cells = values.filter_map(|value| cell(field, keeps_absent(&table.plan, side), &value));
    cells
        .filter(|(_, stored)| !alike(stored, &template.rows[side][field.index]))
        .collect()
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
    let mut cells = other_cells(table, template, side, index, random);
    let place = cells
        .iter()
        .position(|(_, stored)| stored.is_null() != in_key);
    draft.kind = if place.is_some() || in_key {
        draft.kind
    } else {
        "next-row-value"
    };
    draft.set(
        table,
        side,
        index,
        (!cells.is_empty()).then(|| cells.swap_remove(place.unwrap_or(0)))?,
    );
    Some(draft)
}
