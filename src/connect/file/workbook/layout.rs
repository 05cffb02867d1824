//! Where a sheet has its table: its title, header, rows and footer, and the type of each column.

use std::collections::HashSet;
use std::ops::Range;

use super::sheet::{Sheet, column_letters};
use crate::base::{RedactableText, Result};
use crate::config::FileFormat;
use crate::connect::file::dialect::MAX_TITLE_LINES;
use crate::connect::file::footer;
use crate::connect::file::parts::Part;
use crate::connect::file::typed_columns::TypedColumns;
use crate::rows::{Cell, Decoded, Row, RowNumber};
use crate::value::{Kind, Kinds, Type, Value, moment};

pub struct Layout {
    pub title: Vec<String>,
    pub footer: Vec<String>,
    /// The numbers of the rows that are data.
    pub rows: Range<RowNumber>,
    pub columns: TypedColumns,
    /// For each of `columns`: its place in the sheet.
    pub places: Vec<usize>,
    /// The places of the columns that have cells and no name.
    pub unnamed: Vec<usize>,
}

/// A row at the top of the sheet.
struct TopRow {
    number: RowNumber,
    cells: Vec<Value>,
}

impl TopRow {
    fn filled_places(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|place| !self.cells[*place].is_null())
    }
}

impl Layout {
    pub fn of(part: &Part, sheet: &Sheet, format: &FileFormat) -> Result<Layout> {
        let skipped = format.skip.unwrap_or(0);
        let end = sheet.end.saturating_sub(format.footer.unwrap_or(0));
        let (mut top, mut below) = (Vec::new(), Vec::new());
        sheet.for_each(|row| {
            if row.number + 1 == sheet.end
                && format.footer.is_none()
                && let Some(error) =
                    footer::unskipped_count(part, &filled(&row.row.to_values()).join(", "))
            {
                return Err(error);
            }
            if row.number >= end {
                below.push(filled(&row.row.to_values()));
            } else if row.number >= skipped && top.len() <= MAX_TITLE_LINES + 1 {
                top.push(TopRow {
                    number: row.number,
                    cells: row.row.to_values(),
                });
            }
            Ok(())
        })?;
        let may_have_title = format.skip.is_none() && format.header.is_none();
        let (title, table) = top.split_at(if may_have_title {
            count_title_rows(&top)
        } else {
            0
        });
        let (names, start) = match (&format.header, table.first()) {
            (Some(names), _) => (names.clone(), skipped),
            (None, Some(header)) => (
                header.cells.iter().map(name_in).collect(),
                header.number + 1,
            ),
            (None, None) => {
                return Err(part.error(format!("the sheet {} has no header", sheet.name)));
            }
        };
        let mut layout = Layout {
            title: title
                .iter()
                .map(|row| filled(&row.cells).concat())
                .collect(),
            footer: below.iter().map(|cells| cells.join(", ")).collect(),
            rows: start..end,
            columns: TypedColumns::default(),
            places: Vec::new(),
            unnamed: Vec::new(),
        };
        layout.add_columns(sheet, &names)?;
        layout.check_distinct_names(part, sheet)?;
        if let Some(cells) = below
            .iter()
            .find(|cells| footer::could_be_a_row(cells))
            .filter(|_| !format.is_footer_its_own)
        {
            return Err(footer::may_be_a_row(part, &cells.join(", ")));
        }
        Ok(layout)
    }

    /// Adds each column that has a name or any cell.
    fn add_columns(&mut self, sheet: &Sheet, names: &[String]) -> Result<()> {
        let mut seen = vec![ColumnCells::default(); names.len()];
        self.for_each_row(sheet, |_, row| {
            for (place, cell) in row.enumerate() {
                if place == seen.len() {
                    seen.push(ColumnCells::default());
                }
                seen[place].add(cell);
            }
            Ok(())
        })?;
        for (place, cells) in seen.iter().enumerate() {
            let name = match names.get(place) {
                Some(name) if !name.is_empty() => name.clone(),
                _ if cells.kinds.only(Kinds::default()) => continue,
                _ => {
                    self.unnamed.push(place);
                    format!("column {}", column_letters(place))
                }
            };
            self.columns.names.push(name);
            self.columns.types.push(cells.value_type());
            self.places.push(place);
        }
        Ok(())
    }

    fn check_distinct_names(&self, part: &Part, sheet: &Sheet) -> Result<()> {
        let mut distinct = HashSet::new();
        let Some(name) = self
            .columns
            .names
            .iter()
            .find(|name| !distinct.insert(*name))
        else {
            return Ok(());
        };
        let cause = RedactableText::from(format!("the sheet {} names the column `", sheet.name));
        Err(part
            .error(cause.any_data(name).words("` twice"))
            .help("rename one, or set `header` to a list of distinct names and `skip = 1`"))
    }

    /// Visits each row of data that has any cell.
    pub fn for_each_row(
        &self,
        sheet: &Sheet,
        mut visit: impl FnMut(RowNumber, Row) -> Result<()>,
    ) -> Result<()> {
        sheet.for_each(|row| {
            if self.rows.contains(&row.number) {
                visit(row.number, row.row)?;
            }
            Ok(())
        })
    }
}

fn name_in(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::Local(_) if let Some(date) = Type::Date.store(cell) => date.to_string(),
        other => other.to_string().trim().to_owned(),
    }
}

/// The text of each cell that is not empty.
fn filled(cells: &[Value]) -> Vec<String> {
    let filled = cells.iter().filter(|cell| !cell.is_null());
    filled.map(Value::to_string).collect()
}

/// Counts the rows of one cell that stand above a wider header and a wider row.
///
/// In a list of one column, a row with a remark beside it looks like a header too. So that is taken
/// for one only if it starts with text, and the row below it is wide as well.
fn count_title_rows(top: &[TopRow]) -> usize {
    let is_wide = |row: &TopRow| row.filled_places().count() > 1;
    let count = top.iter().take_while(|row| !is_wide(row)).count();
    let [header, first_row, ..] = &top[count..] else {
        return 0;
    };
    let starts_with_text = header
        .cells
        .iter()
        .find(|cell| !cell.is_null())
        .is_some_and(|cell| cell.kind() == Kind::Text);
    // One cell further right is a header whose first columns have no names.
    let is_at_left = |row: &TopRow| row.filled_places().next() <= header.filled_places().next();
    if starts_with_text && is_wide(first_row) && top[..count].iter().all(is_at_left) {
        count
    } else {
        0
    }
}

/// What all the cells of a column have in common.
#[derive(Clone, Default)]
struct ColumnCells {
    kinds: Kinds,
    has_time_of_day: bool,
}

impl ColumnCells {
    fn add(&mut self, cell: Cell) {
        let kind = match cell.decode() {
            Decoded::Null => Kind::Null,
            Decoded::Text(_) => Kind::Text,
            Decoded::Float(_) => Kind::Float,
            _ => {
                let value = cell.to_value();
                self.has_time_of_day |= value
                    .wall_nanos()
                    .is_some_and(|nanos| nanos % moment::DAY != 0);
                value.kind()
            }
        };
        self.kinds.add(kind);
    }

    /// The type that all the cells have, errors aside, or else text. As in SQLite, a cell of any
    /// other type keeps its own.
    fn value_type(&self) -> Type {
        let are_all =
            |kind: Kind| self.kinds.has(kind) && self.kinds.only(Kinds::of(&[kind, Kind::Other]));
        if are_all(Kind::Local) && !self.has_time_of_day {
            return Type::Date;
        }
        let typed = [
            Kind::Float,
            Kind::Boolean,
            Kind::Local,
            Kind::Time,
            Kind::Interval,
        ];
        typed
            .into_iter()
            .find(|kind| are_all(*kind))
            .map_or(Type::TEXT, Kind::open_type)
    }
}
