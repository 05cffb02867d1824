//! The guarded statements that change one row. A connector gives the words in which servers differ.

use crate::connect::script::{Cascade, Obstacle, TableScript};
use crate::value::Value;

/// Cells, each with the position of its column among the target table's.
pub type Cells = Vec<(usize, Value)>;

/// `key` is empty if the table has none.
pub fn insert(script: &dyn TableScript, key: &Cells, others: &Cells) -> Result<String, Obstacle> {
    let table = script.table();
    let mut cells = vec![None; table.columns.len()];
    for (index, value) in key.iter().chain(others) {
        cells[*index] = Some(value);
    }
    let (mut names, mut literals, mut overriding) = (Vec::new(), Vec::new(), "");
    for (index, column) in table.columns.iter().enumerate() {
        match cells[index] {
            _ if column.is_generated => {}
            Some(value) => {
                names.push(column.name.as_str());
                literals.push(script.literal(index, value));
                if column.is_identity {
                    overriding = " OVERRIDING SYSTEM VALUE";
                }
            }
            None if column.is_required => {
                let name = &column.name;
                return Err(format!(
                    "{name} needs a value, and is compared with nothing"
                ));
            }
            None => {}
        }
    }
    let mut sql = String::new();
    if !key.is_empty() {
        let has_key = is_row(script, key, &Vec::new());
        sql += &script.expect_rows(0, &format!("{} WHERE {has_key}", table.name));
    }
    sql += &script.of_one_row(&format!(
        "INSERT{} INTO {} ({}){overriding}\n  VALUES ({})",
        script.on_conflict(),
        table.name,
        names.join(", "),
        literals.join(", ")
    ));
    Ok(sql)
}

/// `seen` and `wanted` have the same columns.
pub fn update(script: &dyn TableScript, key: &Cells, seen: &Cells, wanted: &Cells) -> String {
    let table = script.table();
    let mut assignments = Vec::new();
    for (index, value) in wanted {
        let name = &table.columns[*index].name;
        assignments.push(format!("{name} = {}", script.literal(*index, value)));
    }
    for (index, column) in table.columns.iter().enumerate() {
        if column.follows_updates && wanted.iter().all(|cell| cell.0 != index) {
            assignments.push(format!("{0} = {0}", column.name));
        }
    }
    let condition = is_row(script, key, seen);
    let mut sql = String::new();
    for cascade in &table.cascades {
        let mut changed = wanted.iter().map(|(index, _)| &table.columns[*index].name);
        if changed.any(|name| {
            cascade
                .referenced
                .iter()
                .any(|other| other.eq_ignore_ascii_case(name))
        }) {
            sql += &expect_no_children(script, cascade, &condition);
        }
    }
    sql + &script.of_one_row(&format!(
        "UPDATE{} {} SET {}\n  WHERE {condition}",
        script.on_conflict(),
        table.name,
        assignments.join(", ")
    ))
}

pub fn delete(script: &dyn TableScript, key: &Cells, others: &Cells) -> String {
    let table = script.table();
    let condition = is_row(script, key, others);
    let mut sql = String::new();
    for cascade in &table.cascades {
        sql += &expect_no_children(script, cascade, &condition);
    }
    let rows = if key.is_empty() {
        script.any_one(&condition)
    } else {
        condition
    };
    sql + &script.of_one_row(&format!("DELETE FROM {}\n  WHERE {rows}", table.name))
}

/// Aborts if any other row refers to the one that meets `condition`. A cascade would change rows
/// that no one has seen.
fn expect_no_children(script: &dyn TableScript, cascade: &Cascade, condition: &str) -> String {
    let parent = &script.table().name;
    // The parent's column stands on the left, since SQLite takes the collation from there.
    let mut matches = Vec::new();
    for (referenced, column) in cascade.referenced.iter().zip(&cascade.columns) {
        matches.push(format!(
            "proofload_parent.{referenced} = {}.{column}",
            cascade.table
        ));
    }
    let mut children = format!(
        "{} WHERE EXISTS (\n  \
         SELECT 1 FROM (SELECT {} FROM {parent} WHERE {condition}) AS proofload_parent\n  \
         WHERE {})",
        cascade.table,
        cascade.referenced.join(", "),
        matches.join(" AND ")
    );
    if cascade.table == *parent {
        children += &format!("\n    AND ({condition}) IS NOT TRUE");
    }
    script.expect_rows(0, &children)
}

/// The condition for the row that has `key`, and holds exactly `cells`.
fn is_row(script: &dyn TableScript, key: &Cells, cells: &Cells) -> String {
    let mut conditions = Vec::new();
    for (index, value) in key {
        // An index can serve the server's own `=` on text.
        if matches!(value, Value::Text(_)) && script.has_equality(*index) {
            let name = &script.table().columns[*index].name;
            conditions.push(format!("{name} = {}", script.literal(*index, value)));
        }
        conditions.push(script.holds(*index, value));
    }
    for (index, value) in cells {
        conditions.push(script.holds(*index, value));
    }
    conditions.join("\n    AND ")
}
