//! A DuckDB file. It is opened apart from the engine, which may open no file of its own accord.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use duckdb::{AccessMode, Config, Connection};

use super::Database;
use crate::base::{Error, RedactableText, Result};
use crate::connect::{Column, Listed, Position, Role, Sequence, quoted};
use crate::stage::{BatchWriter, value_at, value_type};
use crate::value::{Spelling, Type, Value, read};

struct Duck(Mutex<Connection>);

fn failed(cause: duckdb::Error) -> Error {
    let said = cause
        .to_string()
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .to_owned();
    // A view's failure may quote a value.
    Error::new(RedactableText::default().any_data(said))
}

pub fn open(path: &Path) -> Result<Arc<dyn Database>> {
    let path = std::path::absolute(path).map_err(|cause| Error::new(cause.to_string()))?;
    let open = || {
        let config = Config::default()
            .access_mode(AccessMode::ReadOnly)?
            .enable_autoload_extension(false)?;
        // With no folder to spill to, it writes nothing beside the file.
        let connection = Connection::open_with_flags(
            path,
            config.with("temp_directory", "")?.max_memory("1GB")?,
        )?;
        connection.execute_batch(
            "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET arrow_large_buffer_size = true;
             SET enable_external_access = false; SET lock_configuration = true",
        )?;
        Ok(connection)
    };
    Ok(Arc::new(Duck(Mutex::new(open().map_err(failed)?))))
}

/// The type that a column's text is read as, if Arrow would change its values or lose their type.
fn through_text(declared: &str) -> Option<Type> {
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
    // A member's name may look like one of these too, which costs only its column's structure.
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
    match declared {
        "HUGEINT" | "UHUGEINT" | "BIGNUM" => Some(Type::Decimal(None)),
        "UUID" | "JSON" | "INTERVAL" => Type::named(&declared.to_lowercase()),
        _ if outer == "ENUM" && declared.ends_with(')') => Some(Type::TEXT),
        _ if (KEPT.contains(&outer) || outer == "UUID")
            && !CHANGED.iter().any(|name| declared.contains(name)) =>
        {
            None
        }
        _ => Some(Type::ServerText),
    }
}

impl Duck {
    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn rows<T>(
        &self,
        sql: &str,
        row: impl FnMut(&duckdb::Row) -> duckdb::Result<T>,
    ) -> Result<Vec<T>> {
        self.connection()
            .prepare(sql)
            .and_then(|mut query| query.query_map([], row)?.collect())
            .map_err(failed)
    }
}

impl Database for Duck {
    fn tables(&self) -> Result<Vec<(Listed, String)>> {
        const TABLES: &str = "SELECT table_schema, table_name, table_type = 'VIEW', table_catalog
                              FROM information_schema.tables WHERE table_catalog = current_database() ORDER BY 1, 2";
        self.rows(TABLES, |row| {
            let (schema, bare, catalog): (String, String, String) =
                (row.get(0)?, row.get(1)?, row.get(3)?);
            let name = format!("{schema}.{bare}");
            let short = if schema == "main" {
                bare.clone()
            } else {
                name.clone()
            };
            let sql_name = [&catalog, &schema, &bare]
                .map(|part| quoted(part))
                .join(".");
            let role = if row.get(2)? { Role::View } else { Role::Table };
            Ok((
                Listed {
                    name,
                    short,
                    role,
                    ..Listed::named(&bare, String::new())
                },
                sql_name,
            ))
        })
    }

    fn columns(&self, from: &str) -> Result<Vec<Column>> {
        let described: Vec<(String, String)> = self.rows(
            &format!("SELECT * FROM (DESCRIBE SELECT * FROM {from})"),
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        let column = |(name, declared): (String, String)| {
            let of_arrow = || {
                let (connection, select) = (
                    self.connection(),
                    format!("SELECT {} FROM {from} LIMIT 0", quoted(&name)),
                );
                let schema = connection
                    .prepare(&select)
                    .and_then(|mut query| Ok(query.query_arrow([])?.get_schema()));
                let unreadable = || {
                    Error::new(format!(
                        "column {name} has the type {declared}, which cannot be compared"
                    ))
                };
                value_type(schema.map_err(failed)?.field(0).data_type()).ok_or_else(unreadable)
            };
            let value_type = through_text(&declared).map_or_else(of_arrow, Ok)?;
            Ok(Column {
                declared,
                ..Column::new(name, value_type)
            })
        };
        described.into_iter().map(column).collect()
    }

    fn sequences(&self) -> Result<Vec<(Sequence, Position)>> {
        // A file keeps the next number as the sequence's start.
        const SEQUENCES: &str =
            "SELECT schema_name || '.' || sequence_name, sequence_name, increment_by,
                coalesce(last_value::HUGEINT + increment_by, start_value), last_value IS NOT NULL
            FROM duckdb_sequences() WHERE database_name = current_database() ORDER BY 1";
        const DEFAULTS: &str = r#"SELECT schema_name || '.' || table_name, column_name,
                regexp_extract(replace(column_default, '"', ''), 'nextval\(''(?:[^'']*\.)?([^''.]*)''', 1)
            FROM duckdb_columns() WHERE database_name = current_database()
                AND numeric_precision IS NOT NULL AND column_default LIKE '%nextval(%'"#;
        let defaults: Vec<(String, String, String)> = self.rows(DEFAULTS, |row| row.try_into())?;
        self.rows(SEQUENCES, |row| {
            let (name, bare): (String, String) = (row.get(0)?, row.get(1)?);
            let own = defaults
                .iter()
                .filter(|(.., sequence)| sequence.eq_ignore_ascii_case(&bare));
            let columns = own
                .map(|(table, column, _)| (table.clone(), column.clone()))
                .collect();
            Ok((
                Sequence {
                    name,
                    bare,
                    columns,
                    is_private: false,
                },
                Position::exactly(row.get(3)?, row.get(2)?, row.get(4)?),
            ))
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

    fn read(&self, columns: &[&Column], from: &str, out: &mut BatchWriter) -> Result<()> {
        let as_text: Vec<Option<Type>> = columns
            .iter()
            .map(|column| through_text(&column.declared))
            .collect();
        let select = |(column, as_text): (&&Column, &Option<Type>)| {
            format!(
                "{}{}, ",
                quoted(&column.name),
                if as_text.is_some() { "::VARCHAR" } else { "" }
            )
        };
        let (connection, selected) = (
            self.connection(),
            columns.iter().zip(&as_text).map(select).collect::<String>(),
        );
        let mut query = connection
            .prepare(&format!("SELECT {selected}true FROM {from}"))
            .map_err(failed)?;
        for batch in query.stream_arrow([]).map_err(failed)? {
            let batch = batch.map_err(failed)?;
            for row in 0..batch.num_rows() {
                for ((array, as_text), column) in
                    batch.columns().iter().zip(&as_text).zip(&mut out.columns)
                {
                    column.value(&match (value_at(array, row)?, as_text) {
                        (Value::Text(text), Some(as_type)) => {
                            read(&text, as_type, Spelling::Cell).unwrap_or(Value::Text(text))
                        }
                        (value, _) => value,
                    });
                }
                out.end_row()?;
            }
        }
        Ok(())
    }
}
