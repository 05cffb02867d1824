//! Writing Arrow arrays as rows.

use arrow::array::{ArrayRef, BooleanArray};

use crate::base::{Error, Result};
use crate::rows::{ArrowColumn, RowWriter};

/// Writes `row_count` rows, or those for which `kept` is true, with a cell for each of `arrays`.
///
/// Where there is no array, or it has an uncommon type, `write_cell` is given the place among
/// `arrays` and the row.
pub fn write(
    arrays: &[Option<&ArrayRef>],
    row_count: usize,
    kept: Option<&BooleanArray>,
    out: &mut RowWriter,
    write_cell: &mut dyn FnMut(usize, usize, &mut RowWriter) -> Result<()>,
) -> Result<()> {
    let kept_count = kept.map_or(row_count, BooleanArray::true_count);
    if kept_count == 0 {
        return Ok(());
    }
    if let Some(whole) = arrays.iter().copied().collect::<Option<Vec<_>>>() {
        let only_kept = |array: &ArrayRef| match kept {
            Some(kept) => arrow::compute::filter(array, kept).map_err(Error::bug),
            None => Ok(array.clone()),
        };
        let columns: Vec<ArrayRef> = whole.into_iter().map(only_kept).collect::<Result<_>>()?;
        if out.offer_batch(&columns, kept_count)? {
            return Ok(());
        }
    }
    let mut columns = Vec::new();
    for array in arrays {
        columns.push(array.map_or_else(ArrowColumn::default, |array| ArrowColumn::new(array)));
    }
    for row in 0..row_count {
        if kept.is_some_and(|kept| !kept.value(row)) {
            continue;
        }
        for (place, column) in columns.iter().enumerate() {
            if !column.try_write(row, out) {
                write_cell(place, row, out)?;
            }
        }
        out.end_row()?;
    }
    Ok(())
}
