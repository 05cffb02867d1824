//! The columns of a merged table: those that any of its parts has.

use crate::base::{Error, Result, names};
use crate::connect::scan::Cells;
use crate::connect::{Column, Part};
use crate::value::{Kind, Type, Value};

pub struct MergedColumns {
    pub columns: Vec<Column>,
    /// For each part and column: where the cells come from. A part that lacks the column has NULL.
    pub cells: Vec<Vec<Cells>>,
}

impl MergedColumns {
    /// Columns of different parts are one if their names pair, as those of two sides do.
    pub fn of(parts: &[Part]) -> Result<MergedColumns> {
        let mut merged = MergedColumns {
            columns: Vec::new(),
            cells: Vec::new(),
        };
        // Stored columns come first, so that they and not a constant give a column its type.
        for part in parts {
            merged.add_stored(part);
        }
        for (index, part) in parts.iter().enumerate() {
            merged.add_constants(index, part)?;
        }
        for (index, column) in merged.columns.iter_mut().enumerate() {
            let mut cells = merged.cells.iter().map(|cells| &cells[index]);
            column.nullable |= cells.any(|cells| *cells == Cells::NULL);
        }
        Ok(merged)
    }

    fn names(&self) -> Vec<&str> {
        let columns = self.columns.iter();
        columns.map(|column| column.name.as_str()).collect()
    }

    /// Adds a column that no part has so far, and returns its position.
    fn push(&mut self, column: Column) -> usize {
        self.columns.push(column);
        for cells in &mut self.cells {
            cells.push(Cells::NULL);
        }
        self.columns.len() - 1
    }

    fn add_stored(&mut self, part: &Part) {
        let own = &part.table.columns;
        let own_names: Vec<&str> = own.iter().map(|column| column.name.as_str()).collect();
        let partners = names::pair(&own_names, &self.names());
        let part_index = self.cells.len();
        self.cells.push(vec![Cells::NULL; self.columns.len()]);
        for (position, (column, partner)) in own.iter().zip(partners).enumerate() {
            let index = partner.unwrap_or_else(|| self.push(column.clone()));
            widen(&mut self.columns[index], column);
            self.cells[part_index][index] = Cells::Stored(position);
        }
    }

    fn add_constants(&mut self, part_index: usize, part: &Part) -> Result<()> {
        for constant in &part.set {
            let name = &constant.column;
            let index = match names::find(name, self.names()) {
                Some(index) => index,
                None => self.push(Column {
                    nullable: false,
                    ..Column::new(name.as_str(), Type::Untyped)
                }),
            };
            let cells = &mut self.cells[part_index][index];
            if *cells != Cells::NULL {
                return Err(name.blame(set_over_stored(part, name)));
            }
            *cells = Cells::Constant(Value::text(&constant.text));
        }
        Ok(())
    }
}

pub fn set_over_stored(part: &Part, name: &str) -> Error {
    let label = &part.table.label;
    Error::new(format!(
        "{label} has a `{name}` of its own, which `set` would hide"
    ))
}

/// Makes `column` stand for `other` too. No cell is converted: each keeps its own type.
fn widen(column: &mut Column, other: &Column) {
    column.nullable |= other.nullable;
    if column.value_type == other.value_type && column.resolution == other.resolution {
        return;
    }
    column.value_type = common_type(&column.value_type, &other.value_type);
    column.resolution = None;
    if !column
        .declared
        .split(" or ")
        .any(|known| known == other.declared)
    {
        column.declared = format!("{} or {}", column.declared, other.declared);
    }
}

/// The type that says most of a column whose parts have these two.
fn common_type(one: &Type, other: &Type) -> Type {
    match (one, other) {
        _ if one == other => one.clone(),
        (Type::Any, _) | (_, Type::Any) => Type::Any,
        // A CSV cell is read in any spelling, which text that a database holds must not be.
        (Type::Untyped, typed) | (typed, Type::Untyped) if typed.kind() != Kind::Text => {
            Type::Untyped
        }
        (
            Type::Integer { least, most },
            Type::Integer {
                least: other_least,
                most: other_most,
            },
        ) => Type::Integer {
            least: *least.min(other_least),
            most: *most.max(other_most),
        },
        (
            Type::Timestamp { digits, zoned },
            Type::Timestamp {
                digits: other_digits,
                zoned: other_zoned,
            },
        ) => Type::Timestamp {
            digits: digits.zip(*other_digits).map(|(one, other)| one.max(other)),
            zoned: *zoned || *other_zoned,
        },
        _ if one.kind() == other.kind() => one.kind().open_type(),
        _ if Kind::NUMBERS.has(one.kind()) && Kind::NUMBERS.has(other.kind()) => {
            Type::Decimal(None)
        }
        // Of text and another type, SQL sees the text. The other cells are compared as they are.
        _ if other.kind() == Kind::Text => Type::TEXT,
        _ => one.opened(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_type_has_room_for_both() {
        let common = |one: Type, other: Type| {
            assert_eq!(common_type(&one, &other), common_type(&other, &one));
            common_type(&one, &other)
        };
        assert_eq!(common(Type::signed(16), Type::BIGINT), Type::BIGINT);
        assert_eq!(common(Type::BIGINT, Type::Float), Type::Decimal(None));
        assert_eq!(common(Type::Untyped, Type::Date), Type::Untyped);
        assert_eq!(common(Type::Untyped, Type::TEXT), Type::TEXT);
        assert_eq!(common(Type::Uuid, Type::TEXT), Type::TEXT);
    }
}
