//! Having a cluster read a table by itself.

use std::sync::Arc;

use chrono_tz::Tz;

use crate::base::{Error, Result};
use crate::connect::spark::InCluster;
use crate::connect::{Input, Origin};
use crate::engine::{Engine, Staged};
use crate::plan::Field;
use crate::sql::SqlType;

/// The input's rows, if the engine is a cluster that reads them itself. `matters` says of a field
/// whether anything rests on its values.
pub fn stage_in_cluster(
    engine: &Engine,
    input: &Input,
    fields: &[&Field],
    matters: impl Fn(&Field) -> bool,
) -> Result<Option<Staged>> {
    let Some(session) = engine.cluster() else {
        return Ok(None);
    };
    let in_table = |error: Error| error.within(&input.table.label);
    for field in fields {
        let in_column =
            |error: Error| in_table(error.within(format!("column {}", field.column.name)));
        engine.type_name(field.layout.sql).map_err(in_column)?;
    }
    let table = match input.plain_source().and_then(|source| source.in_cluster()) {
        Some(table) if Arc::ptr_eq(table.session, session) => table,
        _ => return Ok(None),
    };
    // Each query would read it anew. If it changed between two, they could pass what it never was.
    if !table.is_fixed && !session.keeps_results() {
        return Ok(None);
    }
    let mut columns = Vec::new();
    for field in fields {
        let sql = match exact_values(&table, field) {
            Ok(sql) => sql,
            Err(_) if !matters(field) => "NULL",
            Err(why) => {
                let error = Error::new(format!("column {}: {why}", field.column.name));
                let help = "compare this table with no `engine`, or agree the column `unchecked`";
                return Err(in_table(error.help(help)));
            }
        };
        columns.push((sql.to_owned(), field.layout.clone()));
    }
    let staged = Staged::in_cluster(engine, table.from, &columns).map_err(in_table)?;
    engine.progress().add_rows(staged.rows);
    Ok(Some(staged))
}

/// SQL for a field's exact values. The error says why there is none.
fn exact_values<'a>(table: &InCluster<'a>, field: &Field) -> Result<&'a str, &'a str> {
    if field.origin == Origin::Blank {
        return Ok("NULL");
    }
    let layout = &field.layout;
    if layout.reading.is_some() || layout.zone != Tz::UTC {
        return Err("Spark cannot read a `type`, `format` or `zone` exactly");
    }
    if matches!(layout.sql, SqlType::Json | SqlType::Interval) {
        return Err("Spark cannot compare nested values or intervals exactly");
    }
    match field
        .origin
        .pick()
        .and_then(|column| table.columns.get(column))
    {
        Some(sql) => *sql,
        None => Err("a path into a column needs it read by Proofload"),
    }
}
