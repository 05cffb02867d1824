//! Finds the source's constraints that the target lacks. The types gate gives each one a note.

use std::collections::BTreeSet;

use crate::connect::Input;
use crate::plan::TablePlan;

/// The names of a constraint's columns, whose order does not matter.
type ColumnSet<'a> = BTreeSet<&'a str>;

/// Describes each lost constraint, as in `primary key (id)` or `NOT NULL on name`.
///
/// Files have no constraints to lose, so this finds any only between tables of two servers.
pub fn lost(plan: &TablePlan) -> Vec<String> {
    if !plan.inputs.iter().all(can_have_constraints) {
        return Vec::new();
    }
    let mut lost = lost_unique_keys(plan);
    // Documents can have unique indexes, but neither foreign keys nor NOT NULL.
    if !plan.inputs.target.is_documents() {
        lost.extend(lost_foreign_keys(plan));
        lost.extend(lost_not_nulls(plan));
    }
    // The parts of a merged table mostly have the same constraints.
    let mut seen = BTreeSet::new();
    lost.retain(|constraint| seen.insert(constraint.clone()));
    lost
}

/// Whether the rows are those of a server's table, and not of a file, a query or an array.
fn can_have_constraints(input: &Input) -> bool {
    let are_elements = input
        .nested
        .as_ref()
        .is_some_and(|nested| nested.each.levels() > 0);
    input.table.server.is_some() && input.table.name.is_some() && !are_elements
}

/// The lost primary key and unique constraints. In the target, either kind stands for the other.
fn lost_unique_keys(plan: &TablePlan) -> Vec<String> {
    let source = &plan.inputs.source.table;
    let target = &plan.inputs.target.table;
    let mut kept = vec![column_set(&target.primary_key)];
    kept.extend(target.unique.iter().map(|index| column_set(&index.columns)));

    let mut lost = Vec::new();
    if !source.primary_key.is_empty() && is_lost(plan, &source.primary_key, &kept) {
        lost.push(format!("primary key ({})", source.primary_key.join(", ")));
    }
    for index in &source.unique {
        if is_lost(plan, &index.columns, &kept) {
            lost.push(format!("unique constraint ({})", index.columns.join(", ")));
        }
    }
    lost
}

fn lost_foreign_keys(plan: &TablePlan) -> Vec<String> {
    let in_source = &plan.inputs.source.table.foreign_keys;
    let in_target = &plan.inputs.target.table.foreign_keys;
    let kept: Vec<ColumnSet> = in_target
        .iter()
        .map(|key| column_set(&key.columns))
        .collect();
    in_source
        .iter()
        .filter(|key| is_lost(plan, &key.columns, &kept))
        .map(|key| format!("foreign key ({}) to {}", key.columns.join(", "), key.table))
        .collect()
}

fn lost_not_nulls(plan: &TablePlan) -> Vec<String> {
    let source_table = &plan.inputs.source.table;
    let is_constant = |name: &String| {
        source_table
            .constants()
            .any(|set| set.column.as_str() == name)
    };
    let mut lost = Vec::new();
    for column in &plan.columns {
        if let Some(source) = &column.fields.source
            && let Some(target) = &column.fields.target
            && !source.column.nullable
            && !is_constant(&source.column.name)
            && target.column.nullable
        {
            lost.push(format!("NOT NULL on {}", column.name));
        }
    }
    lost
}

fn column_set(names: &[String]) -> ColumnSet<'_> {
    names.iter().map(String::as_str).collect()
}

/// Whether a constraint on the source's `columns` is not among the target's, which are `kept`.
///
/// It does not count as lost if the target lacks one of the columns altogether.
fn is_lost<'a>(plan: &'a TablePlan, columns: &[String], kept: &[ColumnSet<'a>]) -> bool {
    let mut wanted = ColumnSet::new();
    for column in columns {
        let Some(name) = name_in_target(plan, column) else {
            return false;
        };
        wanted.insert(name);
    }
    !kept.contains(&wanted)
}

/// The target's name for the column that the source stores as `name`.
fn name_in_target<'a>(plan: &'a TablePlan, name: &str) -> Option<&'a str> {
    let column = plan.columns.iter().find(|column| {
        let source = column.fields.source.as_ref();
        source.is_some_and(|field| field.column.name == name)
    })?;
    let target = column.fields.target.as_ref()?;
    Some(target.column.name.as_str())
}
