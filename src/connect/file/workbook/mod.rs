//! A table that is a sheet of an Excel workbook, or the only sheet of each of several.

mod book;
mod layout;
mod sheet;
mod spaces;

use std::sync::Arc;

pub use book::{Workbook, Workbooks};

use super::kind::name_of;
use super::opened::Opened;
use super::parts::{Part, Position};
use super::typed_columns::{self, TypedColumns};
use super::{footer, margins};
use crate::base::{RedactableText, Result};
use crate::config::FileFormat;
use crate::connect::storage::path_text;
use crate::connect::{Content, ScanRequest, TableSource, TypeOrigin};
use crate::rows::{Cell, RowWriter};
use crate::value::{Type, Value};
use layout::Layout;
use sheet::{Sheet, column_letters};

struct SheetPart {
    part: Part,
    sheet: Arc<Sheet>,
    layout: Layout,
}

struct Sheets {
    parts: Vec<SheetPart>,
    columns: Vec<String>,
}

/// Opens the sheet at the position `chosen` among those that hold cells, or else each part's only one.
pub fn open(
    workbooks: &Workbooks,
    parts: Vec<Part>,
    chosen: Option<usize>,
    format: &FileFormat,
) -> Result<Opened> {
    let mut opened = Vec::new();
    for part in parts {
        let workbook = workbooks.open(&part)?;
        let sheet = match (chosen, &workbook.sheet_names[..]) {
            (Some(index), _) => workbook.sheet(index)?,
            (None, [_]) => workbook.sheet(0)?,
            (None, []) => return Err(part.error("the workbook is empty: it has no header")),
            (None, names) => {
                let cause = format!("each of its sheets is a table: {}", names.join(", "));
                let file = name_of(&part.path);
                return Err(part.error(cause).help(format!(
                    "name one after the file's path, as in \"{file}/{}\"",
                    names[0]
                )));
            }
        };
        let layout = Layout::of(&part, &sheet, format)?;
        opened.push(SheetPart {
            part,
            sheet,
            layout,
        });
    }
    let mut columns = typed_columns::merged(opened.iter().map(|each| {
        let TypedColumns { names, types } = &each.layout.columns;
        (&each.part, &names[..], &types[..])
    }));
    for column in &mut columns {
        if column.type_origin == TypeOrigin::Declared {
            column.type_origin = TypeOrigin::Cells;
        }
    }
    Ok(Opened {
        notes: opened.iter().flat_map(SheetPart::notes).collect(),
        title: Some(
            opened
                .iter()
                .flat_map(|each| each.layout.title.clone())
                .collect(),
        ),
        content: Content::Rows(Box::new(Sheets {
            columns: columns.iter().map(|column| column.name.clone()).collect(),
            parts: opened,
        })),
        columns,
    })
}

impl TableSource for Sheets {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        for each in &self.parts {
            let positions = each
                .part
                .positions(request, &self.columns, &each.layout.columns.names);
            each.scan(&positions, out)?;
        }
        Ok(())
    }

    fn can_rescan(&self) -> bool {
        true
    }
}

impl SheetPart {
    fn notes(&self) -> Vec<RedactableText> {
        let Layout {
            title,
            footer,
            unnamed,
            ..
        } = &self.layout;
        let place = path_text(&self.part.path).words(format!(", sheet {},", self.sheet.name));
        let mut notes = margins::notes(&place, title, footer);
        if let Some(first) = unnamed.first() {
            notes.push(place.words(format!(
                " has no name for its column {}. If the header is further down, set `skip` to the \
                 number of rows above it.",
                column_letters(*first)
            )));
        }
        notes
    }

    /// Writes every row, with a cell for each of `positions`.
    fn scan(&self, positions: &[Position], out: &mut RowWriter) -> Result<()> {
        let layout = &self.layout;
        let (mut expected, rows_before) = (layout.rows.start, out.row_count());
        layout.for_each_row(&self.sheet, |number, row| {
            // As in a CSV file, a blank row of a single column is that column's NULL.
            if layout.places.len() == 1 {
                (expected..number).try_for_each(|_| self.write_row(&[], positions, out))?;
            }
            expected = number + 1;
            self.write_row(&Vec::from_iter(row), positions, out)
        })?;
        footer::check_row_count(&self.part, &layout.footer, out.row_count() - rows_before)?;
        self.part.stamp.check_unchanged()
    }

    fn write_row(&self, cells: &[Cell], positions: &[Position], out: &mut RowWriter) -> Result<()> {
        let Layout {
            columns, places, ..
        } = &self.layout;
        let cell_of = |column: usize| cells.get(places[column]);
        if !self.part.partition.is_empty() {
            for (column, folder) in self.part.doubled(&columns.names) {
                let value = cell_of(column).map_or(Value::Null, |cell| cell.to_value());
                self.part.check_in_right_folder(folder, &value)?;
            }
        }
        for position in positions {
            match *position {
                Position::Column(column) if let Some(cell) = cell_of(column) => {
                    if columns.types[column] == Type::Date {
                        let midnight = cell.to_value();
                        out.value(&Type::Date.store(&midnight).unwrap_or(midnight));
                    } else {
                        out.cell(*cell);
                    }
                }
                Position::Partition(value) => out.value(value),
                Position::Column(_) | Position::Missing => out.null(),
            }
        }
        out.end_row()
    }
}
