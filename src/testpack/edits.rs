//! Turns the edits of written cases into overlays: it finds the real row that each key picks, and
//! applies the edit to a copy of that row.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

use super::overlay::{self, Overlay, Row};
use super::pack::Cells;
use super::{Action, Case, CellText, Edit, cells};
use crate::base::{Error, Located, RedactableText, Result, Side, Sides};
use crate::compare::{Pick, StagedTable};
use crate::value::Value;

/// The real row that each edit's key picks, as its number and its cells.
pub struct PickedRows<'a>(HashMap<KeyText<'a>, (u64, Arc<[Value]>)>);

/// A side and a key as the pack spells it, without its place. Edits that spell a key alike share
/// one lookup.
type KeyText<'a> = (Side, Vec<(&'a str, &'a CellText)>);

fn key_text(side: Side, key: &Cells) -> KeyText<'_> {
    let cells = key.iter().map(|(name, text)| (name.as_str(), &text.value));
    (side, cells.collect())
}

impl<'a> PickedRows<'a> {
    /// Looks up the rows of all `cases` at once. A key that matches no row is an error, and one
    /// that matches several picks the first.
    pub fn new(table: &StagedTable, cases: &[&'a Case]) -> Result<PickedRows<'a>> {
        // These three run in parallel, with one item for each distinct key.
        let mut keys = IndexSet::new();
        let mut picks = Vec::new();
        let mut first_uses = Vec::new();
        for &case in cases {
            for edit in &case.edits {
                let needs_row = !matches!(edit.action, Action::Insert(_));
                if needs_row && keys.insert(key_text(edit.side, &edit.key)) {
                    check_key(table, &edit.key)?;
                    picks.push(Pick {
                        side: edit.side,
                        cells: resolve_all(table, edit.side, &edit.key)?,
                    });
                    first_uses.push((case, edit));
                }
            }
        }

        let mut numbers = Vec::new();
        let mut numbers_by_side = Sides::<Vec<u64>>::default();
        for (matching, (case, edit)) in table.pick(&picks)?.into_iter().zip(first_uses) {
            let Some(&number) = matching.first() else {
                return Err(no_such_row(table, case, edit));
            };
            numbers.push((edit.side, number));
            numbers_by_side[edit.side].push(number);
        }

        let rows = overlay::fetch(table, numbers_by_side)?;
        let mut picked = HashMap::new();
        for (key, (side, number)) in keys.into_iter().zip(numbers) {
            if let Some(row) = rows[side].get(&number) {
                picked.insert(key, (number, row.clone()));
            }
        }
        Ok(PickedRows(picked))
    }

    /// The number and the cells of the row that `key` picks.
    pub fn row(&self, side: Side, key: &'a Located<Cells>) -> Result<&(u64, Arc<[Value]>)> {
        self.0
            .get(&key_text(side, key))
            .ok_or_else(|| key.error("this edit matches no row"))
    }

    /// A case's edits of rows, as overlays. Keys name the rows as they were before any edit.
    pub fn overlays(&self, table: &StagedTable, case: &'a Case) -> Result<Sides<Overlay>> {
        let mut overlays = Sides::<Overlay>::default();
        for edit in &case.edits {
            let overlay = &mut overlays[edit.side];
            match &edit.action {
                Action::Set(cells) => {
                    let row = self.edited_row(overlay, edit)?;
                    row.changes.extend(resolve_all(table, edit.side, cells)?);
                }
                Action::Duplicate => {
                    let copy = self.edited_row(overlay, edit)?.clone();
                    overlay.added.push(copy);
                }
                Action::Delete => {
                    let deleted = self.slot(overlay, edit)?.take();
                    if deleted.is_none() {
                        return Err(already_deleted(edit));
                    }
                }
                Action::Insert(cells) => overlay.added.push(new_row(table, edit.side, cells)?),
                // `documents::effects` makes the overlays of these.
                Action::Document { .. } => {}
            }
        }
        Ok(overlays)
    }

    /// The row that `edit` picks, as the case's earlier edits left it.
    fn edited_row<'o>(&self, overlay: &'o mut Overlay, edit: &'a Edit) -> Result<&'o mut Row> {
        let slot = self.slot(overlay, edit)?;
        slot.as_mut().ok_or_else(|| already_deleted(edit))
    }

    /// The place in `overlay` of the row that `edit` picks. It starts as a copy of the real row,
    /// and holds `None` once the row is deleted.
    fn slot<'o>(&self, overlay: &'o mut Overlay, edit: &'a Edit) -> Result<&'o mut Option<Row>> {
        let (number, real) = self.row(edit.side, &edit.key)?;
        let (_, slot) = overlay
            .replaced
            .entry(*number)
            .or_insert_with(|| (real.clone(), Some(Row::new(real.clone()))));
        Ok(slot)
    }
}

/// The stored value of each named cell, with the position of its field on `side`.
fn resolve_all(table: &StagedTable, side: Side, named: &Cells) -> Result<Vec<(usize, Value)>> {
    named
        .iter()
        .map(|cell| cells::resolve(&table.plan, side, cell))
        .collect()
}

/// A row to insert. The cells that it does not name are NULL, or absent where the side keeps that
/// apart.
fn new_row(table: &StagedTable, side: Side, named: &Cells) -> Result<Row> {
    let unnamed = if cells::keeps_absent(&table.plan, side) {
        Value::Absent
    } else {
        Value::Null
    };
    let mut row = vec![unnamed; table.plan.fields(side).count()];
    for (index, cell) in resolve_all(table, side, named)? {
        row[index] = cell;
    }
    Ok(Row::new(row))
}

/// Checks that `key` names exactly the table's key columns, if it has any. A key that left one out
/// could pick, or expect, the wrong row.
pub fn check_key(table: &StagedTable, key: &Located<Cells>) -> Result<()> {
    let plan = &table.plan;
    let named = key
        .iter()
        .map(|(name, _)| cells::column(plan, name))
        .collect::<Result<Vec<_>>>()?;
    let is_whole_key =
        named.len() == plan.key.len() && plan.key.iter().all(|index| named.contains(index));
    if plan.key.is_empty() || is_whole_key {
        return Ok(());
    }
    let names: Vec<&str> = plan
        .key
        .iter()
        .map(|&index| plan.columns[index].name.as_str())
        .collect();
    Err(key.error(format!(
        "`key` must give exactly the key of {}: {}",
        plan.name,
        names.join(", ")
    )))
}

fn already_deleted(edit: &Edit) -> Error {
    edit.key
        .error("this edit's row was deleted by an edit before it")
}

fn no_such_row(table: &StagedTable, case: &Case, edit: &Edit) -> Error {
    let start = format!("case `{}`: no row of the {} has ", case.name, edit.side);
    let cause = RedactableText::from(start).then(describe_key(table, &edit.key));
    edit.key.error(cause)
}

/// Spells a key as `a = 1, b = 2`, with each value marked as data of its column for redaction.
fn describe_key(table: &StagedTable, key: &Cells) -> RedactableText {
    let mut description = RedactableText::default();
    for (position, (name, text)) in key.iter().enumerate() {
        let column = match cells::column(&table.plan, name) {
            Ok(index) => table.plan.columns[index].name.as_str(),
            Err(_) => name.as_str(),
        };
        let separator = if position > 0 { ", " } else { "" };
        description = description
            .words(format!("{separator}{name} = "))
            .data(column, text.to_string());
    }
    description
}
