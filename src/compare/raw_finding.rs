//! A finding as the engine gives it, and how reports come to show it.

use indexmap::IndexMap;

use super::result::{Finding, FindingKind};
use crate::base::{REDACTED, Sides, count};
use crate::plan::{ColumnPlan, TablePlan};
use crate::rows::RowNumber;
use crate::value::{Kind, Value};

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

impl RawFinding {
    /// `key_columns` are those of [`RawFinding::key`].
    pub fn finding(&self, plan: &TablePlan, key_columns: &[usize]) -> Finding {
        let key_cells = self.key.source.as_ref().or(self.key.target.as_ref());
        let mut key = IndexMap::new();
        for (&index, cell) in key_columns.iter().zip(key_cells.into_iter().flatten()) {
            key.insert(
                plan.columns[index].name.clone(),
                plan.columns[index].shown(cell),
            );
        }
        let column = self.column.map(|index| &plan.columns[index]);
        let mut finding = Finding::new(self.kind, key, column.map(|column| column.name.clone()));
        if let (Some(column), Some(cells)) = (column, &self.cells) {
            finding.source = column.shown(&cells.source);
            finding.target = column.shown(&cells.target);
            let look_alike = !column.redact && finding.source == finding.target;
            if column.has_lookup() {
                finding.detail = Some("as stored, before the lookup".to_owned());
            } else if look_alike && cells.source.kind() != cells.target.kind() {
                let Sides { source, target } = cells.each_ref().map(family);
                finding.detail = Some(format!("{source} in the source, {target} in the target"));
            }
        } else if self.kind == FindingKind::Duplicate {
            let in_source = count(self.repeats.source, "row");
            finding.detail = Some(format!(
                "{in_source} in the source, {} in the target",
                self.repeats.target
            ));
        }
        finding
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
