//! A finding as the engine gives it, and as reports show it.

use indexmap::IndexMap;

use super::{Finding, FindingKind};
use crate::base::{REDACTED, Sides, count};
use crate::plan::{ColumnPlan, TablePlan};
use crate::value::{Kind, Value};

/// A finding, with its cells as they are stored.
#[derive(Clone, Debug)]
pub struct RawFinding {
    pub case: usize,
    pub kind: FindingKind,
    pub column: Option<usize>,
    /// The cells of [`super::Diff::key`], on each side that has the row.
    pub key: Sides<Option<Vec<Value>>>,
    /// The number of the row, or of the first of a repeated key, on each side that has one.
    pub rows: Sides<Option<u64>>,
    pub cells: Option<Sides<Value>>,
    /// How many rows each side has for a duplicate.
    pub repeats: Sides<u64>,
    /// How many differing rows it adds. Only a row's first finding adds any.
    pub weight: u64,
}

impl ColumnPlan {
    /// A cell as reports show it.
    pub fn shown(&self, cell: &Value) -> Option<String> {
        if self.redact {
            Some(REDACTED.to_owned())
        } else {
            cell.spelled()
        }
    }
}

impl RawFinding {
    /// `key` are the columns of [`RawFinding::key`].
    pub fn finding(&self, plan: &TablePlan, key: &[usize]) -> Finding {
        let cells = self
            .key
            .source
            .as_ref()
            .or(self.key.target.as_ref())
            .into_iter()
            .flatten();
        let key: IndexMap<_, _> = key
            .iter()
            .map(|&index| &plan.columns[index])
            .zip(cells)
            .map(|(column, cell)| (column.name.clone(), column.shown(cell)))
            .collect();
        let column = self.column.map(|index| &plan.columns[index]);
        let mut finding = Finding::new(self.kind, key, column.map(|column| column.name.clone()));
        if let Some((column, cells)) = column.zip(self.cells.as_ref()) {
            (finding.source, finding.target) =
                (column.shown(&cells.source), column.shown(&cells.target));
            if column.lookups.iter().any(Option::is_some) {
                finding.detail = Some("as stored, before the lookup".to_owned());
            } else if !column.redact
                && cells.source.spelled() == cells.target.spelled()
                && cells.source.kind() != cells.target.kind()
            {
                finding.detail = Some(format!(
                    "{} in the source, {} in the target",
                    family(&cells.source),
                    family(&cells.target)
                ));
            }
        } else if self.kind == FindingKind::Duplicate {
            finding.detail = Some(format!(
                "{} in the source, {} in the target",
                count(self.repeats.source, "row"),
                self.repeats.target
            ));
        }
        finding
    }
}

fn family(value: &Value) -> &str {
    match (value, value.kind()) {
        (Value::Other { kind, .. }, _) => kind,
        (_, Kind::Null) => "null",
        (_, Kind::Absent) => "absent",
        (_, Kind::Number) => "number",
        (_, kind) => kind.open_type().name(),
    }
}
