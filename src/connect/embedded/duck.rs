//! Reads a DuckDB file.
//!
//! The file gets a DuckDB instance of its own, since the engine's may open no file of its own
//! accord.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use duckdb::{AccessMode, Config, Connection};

use super::Database;
use crate::base::{Error, RedactableText, Result};
use crate::connect::{Column, ForeignKey, Listed, Position, Role, Sequence, quoted};
use crate::rows::{ArrowColumn, RowWriter, value_at, value_type};
use crate::value::{Spelling, Type, Value, read};

/// An open DuckDB file.
struct Duck(Mutex<Connection>);

/// Turns DuckDB's error into one for the user, keeping only its first paragraph.
fn failed(cause: duckdb::Error) -> Error {
    let message = cause.to_string();
    let first_paragraph = message.split("\n\n").next().unwrap_or_default();
    // A view's failure may quote a value.
    Error::new(RedactableText::default().any_data(first_paragraph))
}

pub fn open(path: &Path) -> Result<Arc<dyn Database>> {
    let path = std::path::absolute(path).map_err(|cause| Error::new(cause.to_string()))?;
    let connection = open_read_only(&path).map_err(failed)?;
    Ok(Arc::new(Duck(Mutex::new(connection))))
}

/// Opens the file so that no query can write to it, reach another file or change a setting.
fn open_read_only(path: &Path) -> duckdb::Result<Connection> {
    let config = Config::default()
        .access_mode(AccessMode::ReadOnly)?
        .enable_autoload_extension(false)?
        // With no folder to spill to, DuckDB writes nothing beside the file.
        .with("temp_directory", "")?
        .max_memory("1GB")?;
    let connection = Connection::open_with_flags(path, config)?;
    connection.execute_batch(
        "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET arrow_large_buffer_size = true;
             SET enable_external_access = false; SET lock_configuration = true",
    )?;
    Ok(connection)
}

/// Says whether a column of the `declared` type has to be fetched as text, because Arrow would
/// change its values or lose their type. If so, it returns the type to read that text as.
fn type_through_text(declared: &str) -> Option<Type> {
    // The types that Arrow carries unchanged.
    const KEPT: [&str; 26] = [
        "BOOLEAN",
        "TINYINT",
        "SMALLINT",
        "INTEGER",
        "BIGINT",
        "UTINYINT",
        "USMALLINT",
        "UINTEGER",
        "UBIGINT",
        "FLOAT",
        "DOUBLE",
        "DECIMAL",
        "VARCHAR",
        "BLOB",
        "DATE",
        "TIME",
        "TIME_NS",
        "TIMESTAMP",
        "TIMESTAMP_S",
        "TIMESTAMP_MS",
        "TIMESTAMP_NS",
        "TIMESTAMPTZ_NS",
        "TIMESTAMP WITH TIME ZONE",
        "STRUCT",
        "MAP",
        "ENUM",
    ];
    // The types that Arrow changes, as they appear inside a list, struct or map. A member's name
    // may look like one of these too, which costs only its column's structure.
    const CHANGED: [&str; 8] = [
        "HUGEINT",
        "BIGNUM",
        "INTERVAL",
        " TIME WITH",
        " BIT",
        "UNION",
        "VARIANT",
        "GEOMETRY",
    ];
    let outer = declared.split(['(', '[']).next().unwrap_or_default();
    let arrow_keeps_it = (KEPT.contains(&outer) || outer == "UUID")
        && !CHANGED.iter().any(|name| declared.contains(name));
    match declared {
        "HUGEINT" | "UHUGEINT" | "BIGNUM" => Some(Type::Decimal(None)),
        "UUID" | "JSON" | "INTERVAL" => Type::named(&declared.to_lowercase()),
        // A list of enums ends in `]` instead.
        _ if outer == "ENUM" && declared.ends_with(')') => Some(Type::TEXT),
        _ if arrow_keeps_it => None,
        _ => Some(Type::ServerText),
    }
}

/// Reads a cell that was fetched as text. Text that does not fit `as_type` stays text.
fn read_text_cell(cell: Value, as_type: &Type) -> Value {
    match cell {
        Value::Text(text) => read(&text, as_type, Spelling::Cell).unwrap_or(Value::Text(text)),
        other => other,
    }
}

impl Duck {
    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a query with a small result, and decodes each of its rows.
    fn rows<T>(
        &self,
        sql: &str,
        decode: impl FnMut(&duckdb::Row) -> duckdb::Result<T>,
    ) -> Result<Vec<T>> {
        self.connection()
            .prepare(sql)
            .and_then(|mut query| query.query_map([], decode)?.collect())
            .map_err(failed)
    }

    /// The type of the column `name` of `from`, going by the Arrow type in which it is fetched.
    fn type_through_arrow(&self, from: &str, name: &str, declared: &str) -> Result<Type> {
        let connection = self.connection();
        let select = format!("SELECT {} FROM {from} LIMIT 0", quoted(name));
        let mut query = connection.prepare(&select).map_err(failed)?;
        let schema = query.query_arrow([]).map_err(failed)?.get_schema();
        value_type(schema.field(0).data_type()).ok_or_else(|| {
            Error::new(format!(
                "column {name} has the type {declared}, which cannot be compared"
            ))
        })
    }

    /// The table and name of each numeric column whose default draws from a sequence. They are
    /// keyed by the sequence's name, in lower case and with no schema.
    fn columns_by_sequence(&self) -> Result<HashMap<String, Vec<(String, String)>>> {
        const DEFAULTS: &str = "SELECT schema_name || '.' || table_name, column_name,
                regexp_extract(replace(column_default, '\"', ''), \
                    'nextval\\(''(?:[^'']*\\.)?([^''.]*)''', 1)
            FROM duckdb_columns() WHERE database_name = current_database()
                AND numeric_precision IS NOT NULL AND column_default LIKE '%nextval(%'";
        let defaults: Vec<(String, String, String)> = self.rows(DEFAULTS, |row| row.try_into())?;
        let mut columns: HashMap<String, Vec<(String, String)>> = HashMap::new();
        for (table, column, sequence) in defaults {
            columns
                .entry(sequence.to_ascii_lowercase())
                .or_default()
                .push((table, column));
        }
        Ok(columns)
    }
}

impl Database for Duck {
    fn tables(&self) -> Result<Vec<(Listed, String)>> {
        const TABLES: &str = "SELECT table_schema, table_name, table_type = 'VIEW', table_catalog
                              FROM information_schema.tables \
                              WHERE table_catalog = current_database() ORDER BY 1, 2";
        self.rows(TABLES, |row| {
            let schema: String = row.get(0)?;
            let bare: String = row.get(1)?;
            let is_view: bool = row.get(2)?;
            let catalog: String = row.get(3)?;
            let name = format!("{schema}.{bare}");
            let short = if schema == "main" {
                bare.clone()
            } else {
                name.clone()
            };
            let sql_name = [&catalog, &schema, &bare]
                .map(|part| quoted(part))
                .join(".");
            let listed = Listed {
                name,
                short,
                role: if is_view { Role::View } else { Role::Table },
                ..Listed::named(&bare, String::new())
            };
            Ok((listed, sql_name))
        })
    }

    fn columns(&self, from: &str) -> Result<Vec<Column>> {
        let described: Vec<(String, String)> = self.rows(
            &format!("SELECT * FROM (DESCRIBE SELECT * FROM {from})"),
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        let mut columns = Vec::new();
        for (name, declared) in described {
            let value_type = match type_through_text(&declared) {
                Some(value_type) => value_type,
                None => self.type_through_arrow(from, &name, &declared)?,
            };
            columns.push(Column {
                declared,
                ..Column::new(name, value_type)
            });
        }
        Ok(columns)
    }

    fn sequences(&self) -> Result<Vec<(Sequence, Position)>> {
        // A file keeps the next number as the sequence's start.
        const SEQUENCES: &str =
            "SELECT schema_name || '.' || sequence_name, sequence_name, increment_by,
                coalesce(last_value::HUGEINT + increment_by, start_value), last_value IS NOT NULL
            FROM duckdb_sequences() WHERE database_name = current_database() ORDER BY 1";
        let columns_by_sequence = self.columns_by_sequence()?;
        self.rows(SEQUENCES, |row| {
            let name: String = row.get(0)?;
            let bare: String = row.get(1)?;
            let next: i128 = row.get(3)?;
            let step: i128 = row.get(2)?;
            let is_used: bool = row.get(4)?;
            let columns = columns_by_sequence.get(&bare.to_ascii_lowercase());
            let sequence = Sequence {
                name,
                bare,
                columns: columns.cloned().unwrap_or_default(),
                is_private: false,
            };
            Ok((sequence, Position::exactly(next, step, is_used)))
        })
    }

    fn primary_key(&self, table: &Listed) -> Result<Vec<String>> {
        const KEYS: &str =
            "SELECT schema_name || '.' || table_name, unnest(constraint_column_names)
                            FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY'";
        let columns: Vec<(String, String)> =
            self.rows(KEYS, |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(columns
            .into_iter()
            .filter(|(name, _)| *name == table.name)
            .map(|(_, column)| column)
            .collect())
    }

    fn foreign_keys(&self, table: &Listed) -> Result<Vec<ForeignKey>> {
        const KEYS: &str = "
            SELECT schema_name || '.' || table_name, unnest(range(len(constraint_column_names))),
                schema_name || '.' || referenced_table, unnest(constraint_column_names),
                unnest(referenced_column_names)
            FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY'";
        let rows: Vec<(String, _)> = self.rows(KEYS, |row| {
            Ok((
                row.get(0)?,
                (row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?),
            ))
        })?;
        let own = rows.into_iter().filter(|(name, _)| *name == table.name);
        Ok(super::gather_foreign_keys(
            own.map(|(_, row)| row).collect(),
        ))
    }

    fn read(&self, columns: &[&Column], from: &str, out: &mut RowWriter) -> Result<()> {
        let text_types: Vec<Option<Type>> = columns
            .iter()
            .map(|column| type_through_text(&column.declared))
            .collect();
        let mut selected = String::new();
        for (column, text_type) in columns.iter().zip(&text_types) {
            let cast = if text_type.is_some() { "::VARCHAR" } else { "" };
            selected += &format!("{}{cast}, ", quoted(&column.name));
        }
        let connection = self.connection();
        // The final `true` keeps the query valid when no column is asked for.
        let mut query = connection
            .prepare(&format!("SELECT {selected}true FROM {from}"))
            .map_err(failed)?;
        for batch in query.stream_arrow([]).map_err(failed)? {
            let batch = batch.map_err(failed)?;
            let arrays: Vec<_> = batch
                .columns()
                .iter()
                .map(|array| ArrowColumn::new(array))
                .collect();
            for row in 0..batch.num_rows() {
                for (index, text_type) in text_types.iter().enumerate() {
                    if let Some(as_type) = text_type {
                        let cell = value_at(batch.column(index), row)?;
                        out.value(&read_text_cell(cell, as_type));
                    } else if !arrays[index].try_write(row, out) {
                        out.value(&value_at(batch.column(index), row)?);
                    }
                }
                out.end_row()?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Type, type_through_text};

    #[test]
    fn only_what_arrow_would_change_is_fetched_as_text() {
        assert_eq!(type_through_text("DECIMAL(15,2)"), None);
        assert_eq!(type_through_text("STRUCT(a INTEGER)"), None);
        assert_eq!(type_through_text("HUGEINT"), Some(Type::Decimal(None)));
        assert_eq!(
            type_through_text("STRUCT(a HUGEINT)"),
            Some(Type::ServerText)
        );
    }
}
