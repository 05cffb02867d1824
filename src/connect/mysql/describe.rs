//! What the catalog says of one table: its columns and its constraints.

use indexmap::IndexMap;

use super::catalog::OF_TABLE;
use super::session::{Session, quoted};
use super::types::ServerType;
use crate::base::Result;
use crate::connect::{Column, ForeignKey, Table, UniqueIndex};

/// The columns that the user may read.
pub fn columns(session: &Session, table: &str) -> Result<Vec<(Column, ServerType)>> {
    let query = format!(
        "SELECT column_name, column_type, is_nullable, character_set_name \
         FROM information_schema.columns WHERE {OF_TABLE} ORDER BY ordinal_position"
    );
    let listed: Vec<(String, String, String, Option<String>)> =
        session.query(&query, (table, table))?;
    let names: Vec<String> = listed.iter().map(|(name, ..)| quoted(name)).collect();
    let sent = session.columns_of(&format!(
        "SELECT {} FROM {}",
        names.join(", "),
        quoted(table)
    ))?;
    let mut columns = Vec::new();
    for ((name, declared, is_nullable, charset), sent) in listed.into_iter().zip(&sent) {
        let server_type = ServerType::new(sent, &declared, charset.clone());
        let column = Column {
            name,
            value_type: server_type.value_type.clone(),
            declared: match charset {
                Some(charset) if charset != "utf8mb4" => format!("{declared} in {charset}"),
                _ => declared,
            },
            nullable: is_nullable == "YES",
            resolution: server_type.resolution,
        };
        columns.push((column, server_type));
    }
    Ok(columns)
}

/// Gives `table` the primary key and the unique indexes of the table called `name`.
pub fn add_unique_indexes(session: &Session, name: &str, table: &mut Table) -> Result<()> {
    let query = format!(
        "SELECT index_name, column_name FROM information_schema.statistics \
         WHERE {OF_TABLE} AND non_unique = 0 ORDER BY index_name, seq_in_index"
    );
    let mut indexes: IndexMap<String, Vec<Option<String>>> = IndexMap::new();
    for (index, column) in session.query(&query, (name, name))? {
        indexes.entry(index).or_default().push(column);
    }
    for (name, columns) in indexes {
        // An index on an expression names no column.
        let Some(columns) = columns.into_iter().collect() else {
            continue;
        };
        if name == "PRIMARY" {
            table.primary_key = columns;
        } else {
            table.unique.push(UniqueIndex { name, columns });
        }
    }
    Ok(())
}

pub fn foreign_keys(session: &Session, table: &str) -> Result<Vec<ForeignKey>> {
    let query = format!(
        "SELECT constraint_name, column_name, referenced_table_name, referenced_column_name \
         FROM information_schema.key_column_usage \
         WHERE {OF_TABLE} AND referenced_table_name IS NOT NULL \
         ORDER BY constraint_name, ordinal_position"
    );
    let rows: Vec<(String, String, String, String)> = session.query(&query, (table, table))?;
    let mut keys: IndexMap<String, ForeignKey> = IndexMap::new();
    for (constraint, column, other_table, referenced) in rows {
        let key = keys.entry(constraint).or_insert(ForeignKey {
            columns: Vec::new(),
            table: other_table,
            referenced: Vec::new(),
        });
        key.columns.push(column);
        key.referenced.push(referenced);
    }
    Ok(keys.into_values().collect())
}
