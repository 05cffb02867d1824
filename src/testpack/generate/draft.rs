//! A case before it has an expectation: what it does to a template.

use std::sync::Arc;

use super::oracle::{Expected, Oracle};
use super::template::{Template, spelled};
use crate::base::{Located, Side, Sides};
use crate::compare::{Mode, StagedTable, identifying};
use crate::testpack::overlay::{Overlay, Row, alike};
use crate::testpack::pack::Cells;
use crate::testpack::{Action, Case, CellText, Edit, Expectation};
use crate::value::Value;

/// A cell as an edit spells it, and as it is stored.
pub type Planted = (CellText, Value);

#[derive(Clone, Default)]
pub struct Change {
    /// By the column's position in the plan.
    pub set: Vec<(usize, Planted)>,
    pub fate: Fate,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fate {
    #[default]
    Kept,
    Deleted,
    Duplicated,
    /// Deleted, and inserted again at the end.
    Moved,
}

#[derive(Clone)]
pub struct Draft {
    pub kind: &'static str,
    pub column: Option<usize>,
    /// The side that it is planted on.
    pub side: Side,
    pub template: Arc<Template>,
    pub changes: Sides<Change>,
    /// What the source's cell was, if it changed and `convert` gives the same for both. A `convert` has to lose nothing.
    pub lost_in_convert: Option<Value>,
}

impl Draft {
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

    /// Does nothing where the template holds that cell already.
    pub fn set(&mut self, table: &StagedTable, side: Side, column: usize, cell: Planted) {
        let holds_it = table.plan.columns[column].fields[side]
            .as_ref()
            .is_none_or(|field| alike(&self.template.rows[side][field.index], &cell.1));
        self.changes[side]
            .set
            .extend((!holds_it).then_some((column, cell)));
    }

    pub fn row(&self, table: &StagedTable, side: Side) -> Row {
        let change = |(column, (_, stored)): &(usize, Planted)| {
            Some((
                table.plan.columns[*column].fields[side].as_ref()?.index,
                stored.clone(),
            ))
        };
        Row {
            base: self.template.rows[side].clone(),
            changes: self.changes[side].set.iter().filter_map(change).collect(),
        }
    }

    /// What the template's rows become.
    pub fn rows(&self, table: &StagedTable) -> Sides<Vec<Row>> {
        Sides::new(|side| {
            vec![self.row(table, side); [1, 0, 2, 1][self.changes[side].fate as usize]]
        })
    }

    pub fn overlays(&self, table: &StagedTable) -> Sides<Overlay> {
        let mut rows = self.rows(table);
        Sides::new(|side| {
            let mut overlay = Overlay {
                added: std::mem::take(&mut rows[side]),
                ..Overlay::default()
            };
            if let Some(numbers) = self.template.numbers {
                let stays = if self.changes[side].fate == Fate::Moved {
                    None
                } else {
                    overlay.added.pop()
                };
                overlay
                    .replaced
                    .insert(numbers[side], (self.template.rows[side].clone(), stays));
            }
            overlay
        })
    }

    fn edits(&self, table: &StagedTable, side: Side) -> Vec<Edit> {
        let Change { set, fate } = &self.changes[side];
        let on_row = |action| Edit {
            side,
            key: Located::nowhere(self.template.keys[side].clone()),
            action,
        };
        let insert = || Edit {
            side,
            key: Located::nowhere(Cells::default()),
            action: Action::Insert(spelled(
                table,
                side,
                &self.row(table, side),
                0..table.plan.columns.len(),
            )),
        };
        let cells = set.iter().map(|(column, (text, _))| {
            (
                Located::nowhere(table.plan.columns[*column].name.clone()),
                Located::nowhere(text.clone()),
            )
        });
        let set = (!set.is_empty()).then(|| on_row(Action::Set(cells.collect())));
        match (self.template.numbers, fate) {
            (None, _) => self.rows(table)[side].iter().map(|_| insert()).collect(),
            (_, Fate::Kept) => set.into_iter().collect(),
            (_, Fate::Deleted) => vec![on_row(Action::Delete)],
            (_, Fate::Duplicated) => set.into_iter().chain([on_row(Action::Duplicate)]).collect(),
            (_, Fate::Moved) => vec![on_row(Action::Delete), insert()],
        }
    }

    /// The findings that the agreement calls for. `case` is this draft's number in `oracle`.
    fn expected(&self, table: &StagedTable, oracle: &Oracle, case: usize) -> Vec<Expected> {
        let changed: Vec<usize> = self
            .changes
            .iter()
            .flat_map(|change| &change.set)
            .map(|(column, _)| *column)
            .collect();
        let converts_it = |index: usize| {
            table.convert(index).is_some_and(|convert| {
                convert
                    .expression
                    .columns
                    .iter()
                    .any(|named| changed.contains(named))
            })
        };
        let suspects: Vec<usize> = (0..table.plan.columns.len())
            .filter(|index| changed.contains(index) || converts_it(*index))
            .collect();
        // A promised column that the target lacks is wrong whatever the source holds.
        let wrong = self.column.filter(|index| {
            self.lost_in_convert.is_some() || !table.plan.columns[*index].is_paired()
        });
        oracle.findings_with(case, &suspects, wrong)
    }

    pub fn case(&self, table: &StagedTable, name: String, oracle: &Oracle, case: usize) -> Case {
        let named = |index: usize| Located::nowhere(table.plan.columns[index].name.clone());
        let key = |side: Side| {
            let rekeyed = self.changes[side]
                .set
                .iter()
                .any(|(column, _)| table.plan.key.is_empty() || table.plan.key.contains(column));
            if rekeyed {
                spelled(
                    table,
                    side,
                    &self.row(table, side),
                    identifying(table, Mode::Agreement),
                )
            } else {
                self.template.keys[side].clone()
            }
        };
        let expectation = |Expected {
                               kind, side, column, ..
                           }| Expectation {
            table: None,
            kind,
            key: Located::nowhere(key(side)),
            column: column.map(named),
        };
        Case {
            name: Located::nowhere(name),
            table: Located::nowhere(table.plan.name.clone()),
            kind: Some(self.kind.to_owned()),
            column: self.column.map(named),
            edits: Side::BOTH
                .into_iter()
                .flat_map(|side| self.edits(table, side))
                .collect(),
            expect: self
                .expected(table, oracle, case)
                .into_iter()
                .map(expectation)
                .collect(),
        }
    }
}
