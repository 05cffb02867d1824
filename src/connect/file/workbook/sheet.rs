//! The cells of one sheet, as values. They wait in the scratch file, since XML is slow to read twice.

use calamine::{DataRef, XlsxCellFormulaMetadataRecord as StoredCell};

use super::book::Book;
use crate::base::{Error, Result};
use crate::connect::file::parts::{Part, guarded};
use crate::rows::{Encoder, NumberedRow, NumberedRows, RowNumber};
use crate::value::serial::{self, Epoch};
use crate::value::{Value, moment};

/// As for any table. A row is kept with all its empty cells.
const MAX_COLUMNS: u32 = 1600;

/// Excel's own limit.
const MAX_ROWS: u32 = 1 << 20;

/// What a workbook says of all its sheets.
#[derive(Clone, Copy)]
pub struct Conventions {
    pub epoch: Epoch,
    /// Whether a formula's stored 0 may only stand in for its result, as XlsxWriter's does.
    pub has_placeholders: bool,
}

pub struct Sheet {
    pub name: String,
    /// The rows that have any cell, numbered from 0. Each ends with its last cell.
    rows: NumberedRows,
    /// The number after that of the last.
    pub end: RowNumber,
}

/// Whether the sheet can be read, and has no cell. A cell that is only formatted is none.
pub fn is_blank(part: &Part, book: &mut Book, name: &str) -> bool {
    let is_blank = guarded(part, || {
        let mut cells = book.worksheet_cells_reader(name)?;
        while let Some(cell) = cells.next_cell_with_formula_metadata()? {
            if !is_empty(&cell) {
                return Ok(false);
            }
        }
        Ok::<_, calamine::XlsxError>(true)
    });
    is_blank.unwrap_or(false)
}

fn is_empty(cell: &StoredCell) -> bool {
    cell.value == DataRef::Empty && cell.formula.is_none()
}

/// A column's name in a spreadsheet, such as `AB` for 27.
pub fn column_letters(column: usize) -> String {
    let letter = char::from(b'A' + (column % 26) as u8);
    match column / 26 {
        0 => letter.to_string(),
        higher => format!("{}{letter}", column_letters(higher - 1)),
    }
}

impl Sheet {
    pub fn read(
        part: &Part,
        book: &mut Book,
        name: &str,
        conventions: Conventions,
    ) -> Result<Sheet> {
        let mut sheet = Sheet {
            name: name.to_owned(),
            rows: NumberedRows::default(),
            end: 0,
        };
        let mut cells = guarded(part, || book.worksheet_cells_reader(name))?;
        let mut encoder = Encoder::default();
        // The place after that of the last cell.
        let (mut row, mut column) = (0, 0);
        while let Some(cell) = guarded(part, || cells.next_cell_with_formula_metadata())? {
            if is_empty(&cell) {
                continue;
            }
            let error = |cause: &str| cell_error(part, name, &cell, cause);
            if cell.pos < (row, column) {
                return Err(error("is out of order").help("open the workbook, and save it again"));
            }
            if cell.pos.0 >= MAX_ROWS || cell.pos.1 >= MAX_COLUMNS {
                return Err(error(
                    "is past the limit of 1,048,576 rows and 1,600 columns",
                ));
            }
            if lacks_result(&cell, conventions) {
                let help = "open the workbook in a spreadsheet program, and save it: that stores the results";
                return Err(error("is a formula with no stored value").help(help));
            }
            if cell.pos.0 > row {
                sheet.end_row(row, &mut encoder)?;
                (row, column) = (cell.pos.0, 0);
            }
            (column..cell.pos.1).for_each(|_| encoder.null());
            column = cell.pos.1 + 1;
            write(&cell.value, conventions.epoch, &mut encoder);
        }
        sheet.end_row(row, &mut encoder)?;
        sheet.rows.flush()?;
        Ok(sheet)
    }

    fn end_row(&mut self, number: u32, cells: &mut Encoder) -> Result<()> {
        let (number, row) = (RowNumber::from(number), cells.row());
        if !row.bytes().is_empty() {
            self.rows.push(0, NumberedRow { number, row })?;
            self.end = number + 1;
        }
        cells.clear();
        Ok(())
    }

    /// Visits each row that has any cell.
    pub fn for_each(&self, mut visit: impl FnMut(NumberedRow) -> Result<()>) -> Result<()> {
        self.rows.for_each(|_, row| visit(row))
    }
}

fn cell_error(part: &Part, sheet: &str, cell: &StoredCell, cause: &str) -> Error {
    let (row, column) = (
        u64::from(cell.pos.0) + 1,
        column_letters(cell.pos.1 as usize),
    );
    part.error(format!("cell {column}{row} of the sheet {sheet} {cause}"))
}

fn lacks_result(cell: &StoredCell, conventions: Conventions) -> bool {
    if cell.formula.is_none() {
        return false;
    }
    match &cell.value {
        DataRef::Empty => true,
        DataRef::Float(number) => conventions.has_placeholders && *number == 0.0,
        DataRef::DateTime(serial) => conventions.has_placeholders && serial.as_f64() == 0.0,
        DataRef::String(text) => conventions.has_placeholders && text.is_empty(),
        _ => false,
    }
}

fn write(value: &DataRef, epoch: Epoch, out: &mut Encoder) {
    match value {
        DataRef::Empty => out.null(),
        DataRef::Int(integer) => out.integer(*integer),
        DataRef::Float(number) => out.float(*number),
        DataRef::Bool(truth) => out.boolean(*truth),
        DataRef::SharedString(text) => out.text(text),
        DataRef::String(text) | DataRef::DurationIso(text) => out.text(text),
        DataRef::DateTime(number) if number.is_duration() => {
            out.value(&serial::duration(number.as_f64()))
        }
        DataRef::DateTime(number) => out.value(&serial::moment(number.as_f64(), epoch)),
        DataRef::DateTimeIso(text) => match moment::parse_moment(text) {
            Some(Value::Date(days)) => out.value(&Value::Local(i128::from(days) * moment::DAY)),
            Some(timestamp) => out.value(&timestamp),
            None => out.text(text),
        },
        DataRef::Error(error) => out.value(&Value::Other {
            kind: "spreadsheet error".to_owned(),
            text: error.to_string(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::column_letters;

    #[test]
    fn columns_are_named_as_a_spreadsheet_names_them() {
        assert_eq!(
            [0, 25, 26, 27, 701, 702].map(column_letters),
            ["A", "Z", "AA", "AB", "ZZ", "AAA"]
        );
    }
}
