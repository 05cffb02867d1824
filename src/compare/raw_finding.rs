//! A finding as the engine gives it, and how reports come to show it.

use indexmap::IndexMap;

use super::finding::{Finding, FindingKind};
use crate::base::{REDACTED, Side, Sides, count};
use crate::kinds::Neighbour;
use crate::plan::{ColumnPlan, TablePlan};
use crate::rows::RowNumber;
use crate::value::{Kind, Value, json, number};

/// A finding, with its cells as they are stored.
#[derive(Clone, Debug)]
pub struct RawFinding {
    /// It is 0 among real rows.
    pub case: usize,
    pub kind: FindingKind,
    pub column: Option<usize>,
    /// The cells of [`super::Diff::key`], on each side that has the row.
    pub key: Sides<Option<Vec<Value>>>,
    /// The number of the row, or of the first of a repeated key, on each side that has one.
    pub rows: Sides<Option<RowNumber>>,
    pub cells: Option<Sides<Value>>,
    /// How many rows each side has for a duplicate.
    pub repeats: Sides<u64>,
    /// How many differing rows it adds. Only a row's first finding adds any.
    pub weight: u64,
    /// What was compared in place of `cells`. This and the rest are known only for a finding that was
    /// read in full.
    pub compared: Sides<Compared>,
    /// For a finding on a whole row: its other compared cells on [`RawFinding::side`], each with its
    /// column.
    pub others: Vec<(usize, Value)>,
    /// For a finding that was read whole: what is compared in place of any cell of `key` or `others`,
    /// with that cell's column.
    pub made: Sides<Vec<(usize, Compared)>>,
    /// The cells of the source that were asked for along with it.
    pub neighbours: Vec<(Neighbour, Value)>,
}

/// What the comparison took a cell for.
#[derive(Clone, Debug, Default)]
pub enum Compared {
    #[default]
    AsStored,
    /// What a `convert`, a transform or a lookup made of it.
    Made(Value),
    /// The lookup found no row, or the SQL had no result.
    Nothing,
}

/// The findings that may share a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Rows(FindingKind),
    /// The value findings of the plan's column at this position.
    Column(usize),
}

impl ColumnPlan {
    /// A cell as reports show it. `None` is NULL.
    pub fn shown(&self, cell: &Value) -> Option<String> {
        if self.redact {
            Some(REDACTED.to_owned())
        } else {
            cell.spelled()
        }
    }
}

/// Tells a finding from the others of its table, in any mode.
pub type FindingId = (Sides<Option<RowNumber>>, Option<usize>);

impl RawFinding {
    pub fn id(&self) -> FindingId {
        (self.rows, self.column)
    }

    /// What is compared for the cell of `column`, which is in the key or among the `others`.
    pub fn made_of(&self, side: Side, column: usize) -> &Compared {
        let made = self.made[side].iter().find(|made| made.0 == column);
        made.map_or(&Compared::AsStored, |(_, compared)| compared)
    }

    pub fn group(&self) -> Group {
        self.column.map_or(Group::Rows(self.kind), Group::Column)
    }

    /// The side by whose row it is named: the source, if that has one.
    pub fn side(&self) -> Side {
        if self.rows.source.is_some() {
            Side::Source
        } else {
            Side::Target
        }
    }

    /// `key_columns` are those of [`RawFinding::key`].
    pub fn finding(&self, plan: &TablePlan, key_columns: &[usize]) -> Finding {
        let show = |index: usize, cell: &Value| {
            (
                plan.columns[index].name.clone(),
                plan.columns[index].shown(cell),
            )
        };
        let key_cells = self.key[self.side()].iter().flatten();
        let key: IndexMap<_, _> = key_columns
            .iter()
            .zip(key_cells)
            .map(|(&index, cell)| show(index, cell))
            .collect();
        let column = self.column.map(|index| &plan.columns[index]);
        let mut finding = Finding::new(self.kind, key, column.map(|column| column.name.clone()));
        finding.cells = self
            .others
            .iter()
            .map(|(index, cell)| show(*index, cell))
            .collect();
        if let (Some(column), Some(cells)) = (column, &self.cells) {
            self.show_cells(column, cells, &mut finding);
        } else if self.kind == FindingKind::Duplicate {
            let in_source = count(self.repeats.source, "row");
            finding.detail = Some(format!(
                "{in_source} in the source, {} in the target",
                self.repeats.target
            ));
        }
        finding
    }

    fn show_cells(&self, column: &ColumnPlan, cells: &Sides<Value>, finding: &mut Finding) {
        finding.source = column.shown(&cells.source);
        finding.target = column.shown(&cells.target);
        if !column.is_stored_on(Side::Source) {
            finding.detail = Some("derived from other columns".to_owned());
        }
        if column.has_lookup() {
            finding.detail = Some("as stored, before the lookup".to_owned());
        } else if let (Some(_), Compared::Made(expected)) =
            (column.convert(), &self.compared.source)
        {
            // The engine's decimals have many more places than the data.
            finding.expected = Some(match expected {
                Value::Number(exact) => column.shown(&Value::Number(number::minimal(exact))),
                other => column.shown(other),
            });
        } else if !column.redact
            && finding.source == finding.target
            && cells.source.kind() != cells.target.kind()
        {
            let Sides { source, target } = cells.each_ref().map(family);
            finding.detail = Some(format!("{source} in the source, {target} in the target"));
        } else if !column.redact {
            // The names of members may be data too, so a redacted column shows no path.
            show_path(column, cells, finding);
        }
    }
}

/// Adds the first place inside two nested values at which they differ.
fn show_path(column: &ColumnPlan, cells: &Sides<Value>, finding: &mut Finding) {
    let is_nested =
        |value: &Value| matches!(value.without_json(), Value::Array(_) | Value::Object(_));
    let Some(fields) = column.fields.each_ref().map(Option::as_ref).both() else {
        return;
    };
    let may_be_nested = |side: Side| {
        is_nested(&cells[side])
            || matches!(&cells[side], Value::Text(text) if text.starts_with(['{', '[']))
    };
    if !Side::BOTH.into_iter().all(may_be_nested) {
        return;
    }
    let values =
        Sides::new(
            |side| match fields[side].layout.interpret(&cells[side]).into_owned() {
                Value::Text(text) => Value::json_cell(&text),
                value => value,
            },
        );
    let differences = column.rule.differences(values.each_ref(), 2);
    let Some(first) = differences.first() else {
        return;
    };
    finding.path = Some(first.path.clone());
    finding.at_path = Some(
        first
            .values
            .map(|value| (*value != Value::Absent).then(|| json::spell(value))),
    );
    if differences.len() > 1 {
        finding.add_detail("it differs in other places too");
    }
}

/// What sort of value it is, in a word.
fn family(value: &Value) -> &str {
    match (value, value.kind()) {
        (Value::Other { kind, .. }, _) => kind,
        (_, Kind::Null) => "null",
        (_, Kind::Absent) => "absent",
        (_, Kind::Number) => "number",
        (_, kind) => kind.open_type().name(),
    }
}
