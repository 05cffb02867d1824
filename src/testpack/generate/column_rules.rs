//! What a column's agreement and settings say about its values, apart from any SQL.

use crate::plan::ColumnPlan;
use crate::value::{Leeway, Rule, Value};

/// What the target should hold for a value of the source, by the agreement's `map`.
pub fn mapped<'a>(column: &'a ColumnPlan, value: &'a Value) -> &'a Value {
    let map = &column.rule.leeway.map;
    match map.iter().find(|(from, _)| from == value) {
        Some((_, to)) => to,
        None => value,
    }
}

/// A rule that lets through only what the column's tolerance does.
///
/// It serves to guess whether the comparison will take two results of the SQL for the same.
pub fn tolerance_rule(column: &ColumnPlan) -> Rule {
    Rule {
        leeway: Leeway {
            within: column.settings.tolerance.as_deref().cloned(),
            ..Leeway::default()
        },
        ..Rule::default()
    }
}
