//! Notes that say what a table's findings have in common. They give advice, and never change a
//! verdict.

mod column_patterns;
mod differing_cells;
mod format_hints;
mod references;
mod table_notes;
mod unique_collisions;

use crate::base::{RedactableText, Result, Side, Sides, count};
use crate::compare::Diff;
use crate::plan::Field;

pub use differing_cells::DifferingCells;

/// Past this many columns with findings, nobody would read the notes on the rest.
const MAX_COLUMNS: usize = 40;

/// Every note on a comparison of a table's real rows.
pub fn notes(diff: &Diff, cells: &DifferingCells) -> Result<Vec<RedactableText>> {
    let mut notes = table_notes::on_what_was_compared(diff)?;
    let mut examined = 0;
    for (index, column) in diff.table.plan.columns.iter().enumerate() {
        notes.extend(references::note(diff, index)?);
        if let Some(fields) = column.fields.each_ref().map(Option::as_ref).both()
            && diff.differing(index) > 0
            && examined < MAX_COLUMNS
        {
            examined += 1;
            notes.extend(column_note(diff, cells, index, fields)?);
        }
    }
    notes.extend(table_notes::on_elements(diff));
    if diff.counts.missing > 0 && !diff.table.is_remote() {
        notes.extend(unique_collisions::note(diff)?);
    }
    for side in Side::BOTH {
        notes.extend(table_notes::on_rows_of_delimiters(diff, side)?);
    }
    notes.extend(table_notes::on_keys_that_never_pair(diff));
    Ok(notes)
}

/// The first note that fits a column's differences.
fn column_note(
    diff: &Diff,
    cells: &DifferingCells,
    index: usize,
    fields: Sides<&Field>,
) -> Result<Option<RedactableText>> {
    let filled = Sides::new(|side| diff.table.filled(side, fields[side]));
    for side in Side::BOTH {
        let other = side.other();
        if filled[side] == 0 && filled[other] > 0 {
            let name = &diff.table.plan.columns[index].name;
            let values = count(filled[other], "value");
            let note = format!(
                "{name} is NULL in every row of the {side}, while the {other} holds {values}."
            );
            return Ok(Some(note.into()));
        }
    }
    match column_patterns::note(diff, cells, index, fields)? {
        Some(note) => Ok(Some(note)),
        None => format_hints::note(diff, cells, index, fields),
    }
}
