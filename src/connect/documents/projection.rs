//! Picking a row's cells out of the elements that enclose it.

use indexmap::IndexMap;

use super::flatten::DocumentRow;
use super::path::Path;
use crate::base::{Error, Result};
use crate::rows::{Cell, RowWriter};

/// Few documents have more fields than this.
const USUAL_CELLS: usize = 32;

/// Where a column's cells come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// The table's column at this position.
    Column(usize),
    Path(Path),
    /// What is at a path, with any object emptied, since its members are columns of their own.
    Container(Path),
    /// Nowhere: each is NULL. This is the source's side of a column that is derived from others.
    Blank,
}

impl Origin {
    /// The position among its table's own columns, if it is one of them.
    pub fn pick(&self) -> Option<usize> {
        match self {
            Origin::Column(position) => Some(*position),
            Origin::Path(_) | Origin::Container(_) | Origin::Blank => None,
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Origin::Column(_) | Origin::Blank => None,
            Origin::Path(path) | Origin::Container(path) => Some(path),
        }
    }
}

/// The paths of some columns, merged so that one walk over an element finds all of them.
#[derive(Default)]
struct PathTree {
    /// The columns whose path ends here.
    columns: Vec<usize>,
    members: IndexMap<Vec<u8>, PathTree, foldhash::fast::RandomState>,
}

impl PathTree {
    /// Notes what `element` holds at each path.
    fn find<'a>(&self, element: Cell<'a>, found: &mut Vec<(usize, Found<'a>)>) {
        for &column in &self.columns {
            found.push((column, Found::Cell(element)));
        }
        if self.members.is_empty() {
            return;
        }
        let Some(members) = element.as_object() else {
            return;
        };
        // Documents mostly list their members in one order, so a guess saves hashing the name.
        let mut guess = 0;
        for (name, member) in members {
            let index = match self.members.get_index(guess) {
                Some((guessed, _)) if guessed == name.as_bytes() => Some(guess),
                _ => self.members.get_index_of(name.as_bytes()),
            };
            if let Some(index) = index {
                self.members[index].find(member, found);
                guess = index + 1;
            }
        }
    }
}

/// What a row has for one column.
enum Found<'a> {
    Cell(Cell<'a>),
    /// The position of an element in its array.
    Position(usize),
}

/// Writes the cells of some columns for each row of documents.
pub struct Projection {
    /// For each level of nesting: the paths that start at its element.
    levels: Vec<PathTree>,
    /// Each column that holds an element's position, and the level of that element.
    positions: Vec<(usize, usize)>,
    /// For each column: whether it is an [`Origin::Container`].
    is_container: Vec<bool>,
    /// What stands for a field that is not there.
    missing: Cell<'static>,
}

impl Projection {
    /// With `keeps_absent`, a field that is not there is absent. Otherwise it is NULL.
    pub fn new(origins: &[Origin], keeps_absent: bool) -> Result<Projection> {
        let mut levels: Vec<PathTree> = Vec::new();
        let mut positions = Vec::new();
        for (column, origin) in origins.iter().enumerate() {
            if *origin == Origin::Blank {
                continue;
            }
            let path = origin
                .path()
                .ok_or_else(|| Error::bug("a column of documents has no path"))?;
            if path.position {
                positions.push((column, path.level));
                continue;
            }
            if levels.len() <= path.level {
                levels.resize_with(path.level + 1, PathTree::default);
            }
            let mut tree = &mut levels[path.level];
            for name in &path.members {
                tree = tree.members.entry(name.as_bytes().to_vec()).or_default();
            }
            tree.columns.push(column);
        }
        let missing = if keeps_absent {
            Cell::ABSENT
        } else {
            Cell::NULL
        };
        Ok(Projection {
            levels,
            positions,
            is_container: origins
                .iter()
                .map(|origin| matches!(origin, Origin::Container(_)))
                .collect(),
            missing,
        })
    }

    pub fn write(&self, row: &DocumentRow, out: &mut RowWriter) -> Result<()> {
        // Only what is there is listed, since sparse documents lack most columns.
        let mut found = Vec::with_capacity(self.is_container.len().min(USUAL_CELLS));
        for (tree, element) in self.levels.iter().zip(&row.elements) {
            tree.find(element.cell, &mut found);
        }
        for &(column, level) in &self.positions {
            if let Some(element) = row.elements.get(level) {
                found.push((column, Found::Position(element.position)));
            }
        }
        found.sort_by_key(|(column, _)| *column);
        // Of two members with one name, the first counts.
        found.dedup_by_key(|(column, _)| *column);
        for (column, found) in found {
            out.skip_to(column, self.missing);
            match found {
                Found::Position(position) => out.filled().integer(position as i64),
                Found::Cell(cell) if self.is_container[column] && cell.as_object().is_some() => {
                    out.cell(Cell::EMPTY_OBJECT)
                }
                Found::Cell(cell) if cell == Cell::ABSENT => out.cell(self.missing),
                Found::Cell(cell) => out.cell(cell),
            }
        }
        out.skip_to(self.is_container.len(), self.missing);
        out.end_row()
    }
}

#[cfg(test)]
mod tests {
    use super::super::flatten::flatten;
    use super::super::path::Route;
    use super::*;
    use crate::rows::Encoder;
    use crate::value::json;

    #[test]
    fn each_path_is_found_at_its_own_level() {
        let each = Route::parse_each("items[]").unwrap();
        let path = |text: &str| Path::parse(text, &each).unwrap();
        let mut origins = ["size.w", "$.id", "#", "gone"]
            .map(|text| Origin::Path(path(text)))
            .to_vec();
        origins.push(Origin::Container(path("size")));
        let mut document = Encoder::default();
        document.value(
            &json::parse(r#"{"id": 7, "items": [{"size": {"w": 2}}, {"size": 5}]}"#).unwrap(),
        );

        let mut rows = Vec::new();
        let mut out = RowWriter::new(origins.len(), 0, |chunk| {
            for (_, row) in chunk.rows() {
                rows.push(Vec::from_iter(row.map(|cell| cell.to_value().to_string())).join(" "));
            }
            Ok(())
        });
        let projection = Projection::new(&origins, true).unwrap();
        flatten(document.first_cell(), &each, &[], &mut |row| {
            projection.write(row, &mut out)
        })
        .unwrap();
        out.finish().unwrap();
        assert_eq!(rows, ["2 7 0 absent {}", "absent 7 1 absent 5"]);
    }
}
