//! Notes on what a table's causes do not tell.

mod columns;
mod references;
mod rows;
mod unique_collisions;

use crate::base::{RedactableText, Result, Side, Sides, count};
use crate::compare::Diff;

/// Past this many columns that are all NULL, nobody would read the notes on the rest.
const MAX_EMPTY_COLUMNS: usize = 40;

/// Every note on a comparison of a table's real rows.
pub fn notes(diff: &Diff) -> Result<Vec<RedactableText>> {
    let columns = 0..diff.table.plan.columns.len();
    let mut notes = rows::on_what_was_compared(diff)?;
    for index in columns.clone() {
        notes.extend(references::note(diff, index)?);
        notes.extend(references::on_repeats(diff, index));
        notes.extend(columns::on_shown_floats(diff, index));
        notes.extend(columns::on_unconverted_text(diff, index)?);
    }
    notes.extend(
        columns
            .filter_map(|index| on_empty_column(diff, index))
            .take(MAX_EMPTY_COLUMNS),
    );
    notes.extend(rows::on_elements(diff));
    if diff.counts.missing > 0 && !diff.table.is_remote() {
        notes.extend(unique_collisions::note(diff)?);
    }
    for side in Side::BOTH {
        notes.extend(rows::on_rows_of_delimiters(diff, side)?);
    }
    notes.extend(rows::on_keys_that_never_pair(diff));
    Ok(notes)
}

/// Says so if a column that differs has no value at all on one side.
fn on_empty_column(diff: &Diff, index: usize) -> Option<RedactableText> {
    let column = &diff.table.plan.columns[index];
    if diff.differing(index) == 0 || !column.is_stored_on(Side::Source) {
        return None;
    }
    let fields = column.fields.each_ref().map(Option::as_ref).both()?;
    let filled = Sides::new(|side| diff.table.filled(side, fields[side]));
    let side = Side::BOTH
        .into_iter()
        .find(|side| filled[*side] == 0 && filled[side.other()] > 0)?;
    let (name, other) = (&column.name, side.other());
    let values = count(filled[other], "value");
    Some(
        format!("{name} is NULL in every row of the {side}, while the {other} holds {values}.")
            .into(),
    )
}
