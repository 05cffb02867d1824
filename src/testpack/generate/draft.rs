//! A draft is a case before it has an expectation: it says only what is done to a template.

use std::sync::Arc;

use super::oracle::{Expected, Oracle};
use super::template::{Template, spelled, spelled_key};
use crate::base::{Located, Side, Sides};
use crate::compare::StagedTable;
use crate::testpack::overlay::{Overlay, Row, alike};
use crate::testpack::pack::Cells;
use crate::testpack::{Action, Case, CellText, Edit, Expectation};
use crate::value::Value;

/// A cell as an edit spells it, and as it is stored.
pub type Planted = (CellText, Value);

/// What a draft does to the template's row on one side.
#[derive(Clone, Default)]
pub struct Change {
    /// The new cells, each with its column's position in the plan.
    pub set: Vec<(usize, Planted)>,
    pub fate: Fate,
}

/// What becomes of a row as a whole.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fate {
    #[default]
    Kept,
    Deleted,
    Duplicated,
    /// The row is deleted, and inserted again at the end.
    Moved,
}

impl Fate {
    /// How many copies of the row there are afterwards.
    fn copies(self) -> usize {
        match self {
            Fate::Deleted => 0,
            Fate::Kept | Fate::Moved => 1,
            Fate::Duplicated => 2,
        }
    }
}

/// An error or a correct variant, as changes to a matching pair of rows.
#[derive(Clone)]
pub struct Draft {
    /// The catalogue's name for what is planted.
    pub kind: &'static str,
    /// The column's position in the plan, or `None` for a draft about whole rows.
    pub column: Option<usize>,
    /// The side that the error is planted on.
    pub side: Side,
    pub template: Arc<Template>,
    pub changes: Sides<Change>,
    /// The source's cell before the change, if `convert` gives one result for it and the new cell.
    /// That is an error, since a `convert` has to lose nothing.
    pub lost_in_convert: Option<Value>,
}

impl Draft {
    /// Starts a draft that changes nothing yet.
    pub fn new(
        kind: &'static str,
        column: Option<usize>,
        side: Side,
        template: &Arc<Template>,
    ) -> Draft {
        Draft {
            kind,
            column,
            side,
            template: template.clone(),
            changes: Sides::default(),
            lost_in_convert: None,
        }
    }

    pub fn with_fate(mut self, side: Side, fate: Fate) -> Draft {
        self.changes[side].fate = fate;
        self
    }

    /// Changes a cell, unless `side` lacks the column or the template holds that cell already.
    pub fn set(&mut self, table: &StagedTable, side: Side, column: usize, cell: Planted) {
        if let Some(field) = &table.plan.columns[column].fields[side]
            && !alike(&self.template.rows[side][field.index], &cell.1)
        {
            self.changes[side].set.push((column, cell));
        }
    }

    /// The template's row on `side` with the draft's cells in it, whatever the row's fate.
    pub fn row(&self, table: &StagedTable, side: Side) -> Row {
        let mut row = Row::new(self.template.rows[side].clone());
        for (column, (_, stored)) in &self.changes[side].set {
            if let Some(field) = &table.plan.columns[*column].fields[side] {
                row.changes.push((field.index, stored.clone()));
            }
        }
        row
    }

    /// What the template's rows become: none, one or two on each side.
    pub fn rows(&self, table: &StagedTable) -> Sides<Vec<Row>> {
        Sides::new(|side| self.rows_on(table, side))
    }

    fn rows_on(&self, table: &StagedTable, side: Side) -> Vec<Row> {
        vec![self.row(table, side); self.changes[side].fate.copies()]
    }

    /// The draft in the form that the comparison runs.
    pub fn overlays(&self, table: &StagedTable) -> Sides<Overlay> {
        Sides::new(|side| self.overlay(table, side))
    }

    fn overlay(&self, table: &StagedTable, side: Side) -> Overlay {
        let mut overlay = Overlay {
            added: self.rows_on(table, side),
            ..Overlay::default()
        };
        if let Some(numbers) = self.template.numbers {
            // One copy takes the place of the real row, unless the row moves to the end.
            let replacement = if self.changes[side].fate == Fate::Moved {
                None
            } else {
                overlay.added.pop()
            };
            let real = self.template.rows[side].clone();
            overlay.replaced.insert(numbers[side], (real, replacement));
        }
        overlay
    }

    /// The draft as a case of a pack. `number` is the draft's place among the cases of `oracle`.
    pub fn case(&self, table: &StagedTable, name: String, oracle: &Oracle, number: usize) -> Case {
        let column_name = |index: usize| Located::nowhere(table.plan.columns[index].name.clone());
        let mut expect = Vec::new();
        for expected in self.expected(table, oracle, number) {
            expect.push(Expectation {
                table: None,
                kind: expected.kind,
                key: Located::nowhere(self.key_after_edits(table, expected.side)),
                column: expected.column.map(column_name),
            });
        }
        Case {
            name: Located::nowhere(name),
            table: Located::nowhere(table.plan.name.clone()),
            kind: Some(self.kind.to_owned()),
            column: self.column.map(column_name),
            edits: Side::BOTH
                .into_iter()
                .flat_map(|side| self.edits(table, side))
                .collect(),
            expect,
        }
    }

    /// The edits by which a pack makes the draft's changes on `side`.
    fn edits(&self, table: &StagedTable, side: Side) -> Vec<Edit> {
        let Change { set, fate } = &self.changes[side];
        if self.template.numbers.is_none() {
            // A made-up row is not in the table, so each copy of it is inserted.
            return (0..fate.copies())
                .map(|_| self.insertion(table, side))
                .collect();
        }
        let on_row = |action: Action| Edit {
            side,
            key: Located::nowhere(self.template.keys[side].clone()),
            action,
        };
        let mut edits = Vec::new();
        if !set.is_empty() && matches!(fate, Fate::Kept | Fate::Duplicated) {
            edits.push(on_row(Action::Set(self.changed_cells(table, side))));
        }
        match fate {
            Fate::Kept => {}
            Fate::Deleted => edits.push(on_row(Action::Delete)),
            Fate::Duplicated => edits.push(on_row(Action::Duplicate)),
            Fate::Moved => edits.extend([on_row(Action::Delete), self.insertion(table, side)]),
        }
        edits
    }

    /// An edit that inserts the whole changed row.
    fn insertion(&self, table: &StagedTable, side: Side) -> Edit {
        let row = self.row(table, side);
        Edit {
            side,
            key: Located::nowhere(Cells::default()),
            action: Action::Insert(spelled(table, side, &row, 0..table.plan.columns.len())),
        }
    }

    /// The cells that the draft sets on `side`, as a pack spells them.
    fn changed_cells(&self, table: &StagedTable, side: Side) -> Cells {
        let set = self.changes[side].set.iter();
        set.map(|(column, (text, _))| {
            let name = table.plan.columns[*column].name.clone();
            (Located::nowhere(name), Located::nowhere(text.clone()))
        })
        .collect()
    }

    /// The key by which a finding names the changed row. In a table with no key, every cell counts.
    fn key_after_edits(&self, table: &StagedTable, side: Side) -> Cells {
        let key = &table.plan.key;
        let is_rekeyed = self.changes[side]
            .set
            .iter()
            .any(|(column, _)| key.is_empty() || key.contains(column));
        if is_rekeyed {
            spelled_key(table, side, &self.row(table, side))
        } else {
            self.template.keys[side].clone()
        }
    }

    /// The findings that the agreement calls for.
    fn expected(&self, table: &StagedTable, oracle: &Oracle, number: usize) -> Vec<Expected> {
        // The template matches, so a column can differ only if it changed or its `convert` reads
        // one that did.
        let mut suspects = Vec::new();
        for (column, _) in self.changes.iter().flat_map(|change| &change.set) {
            suspects.push(*column);
            suspects.extend_from_slice(oracle.converted_from(*column));
        }
        // A promised column that the target lacks is wrong whatever the source holds, unless it goes
        // into another.
        let wrong = self.column.filter(|index| {
            let is_lost = !table.plan.columns[*index].is_paired() && !table.feeds_derive(*index);
            self.lost_in_convert.is_some() || is_lost
        });
        oracle.findings_with(number, &suspects, wrong)
    }
}
