//! SQLite, in which any cell may have any type.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::Database;
use crate::base::{Error, Result};
use crate::connect::{Column, Listed, quoted};
use crate::stage::BatchWriter;
use crate::value::{Type, Value};

struct Sqlite(Mutex<Connection>);

fn failed(cause: rusqlite::Error) -> Error {
    Error::new(cause.to_string())
}

pub fn open(path: &Path) -> Result<Arc<dyn Database>> {
    // Absolute, so that no name is taken for a `file:` address.
    let path = std::path::absolute(path).map_err(|cause| Error::new(cause.to_string()))?;
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
    connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN").map_err(failed)?;
    Ok(Arc::new(Sqlite(Mutex::new(connection))))
}

/// The type of most cells, by SQLite's rules of affinity. It has no dates, so people keep those as text.
fn usual_type(declared: &str) -> Type {
    let has = |words: &[&str]| words.iter().any(|word| declared.to_uppercase().contains(word));
    match () {
        _ if has(&["INT", "BOOL"]) => Type::BIGINT,
        _ if has(&["BLOB"]) => Type::Binary,
        // A DECIMAL is kept as a double, whatever its digits.
        _ if has(&["REAL", "FLOA", "DOUB", "NUM", "DEC", "MONEY"]) => Type::Float,
        _ => Type::TEXT,
    }
}

impl Sqlite {
    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Database for Sqlite {
    fn tables(&self) -> Result<Vec<(Listed, String)>> {
        // A virtual table's shadow tables hold nothing but its own rows and their index.
        const TABLES: &str = "SELECT name, type IN ('view', 'shadow') FROM pragma_table_list
                              WHERE schema = 'main' AND substr(name, 1, 7) <> 'sqlite_' ORDER BY 1";
        let listed = |row: &rusqlite::Row| {
            let name: String = row.get(0)?;
            Ok((Listed { view: row.get(1)?, ..Listed::named(&name) }, quoted(&name)))
        };
        self.connection().prepare(TABLES).and_then(|mut query| query.query_map([], listed)?.collect()).map_err(failed)
    }

    fn columns(&self, from: &str) -> Result<Vec<Column>> {
        let connection = self.connection();
        let query = connection.prepare(&format!("SELECT * FROM {from}")).map_err(failed)?;
        let column = |column: rusqlite::Column| {
            let declared = column.decl_type().unwrap_or("any");
            Column { declared: declared.to_lowercase(), ..Column::new(column.name(), usual_type(declared)) }
        };
        Ok(query.columns().map(column).collect())
    }

    fn primary_key(&self, table: &Listed) -> Result<Vec<String>> {
        let connection = self.connection();
        let query = connection.prepare("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk");
        query.and_then(|mut query| query.query_map([&table.name], |row| row.get(0))?.collect()).map_err(failed)
    }

    fn read(&self, columns: &[&Column], from: &str, out: &mut BatchWriter) -> Result<()> {
        let selected: String = columns.iter().map(|column| quoted(&column.name) + ", ").collect();
        let connection = self.connection();
        let mut query = connection.prepare(&format!("SELECT {selected}NULL FROM {from}")).map_err(failed)?;
        let mut rows = query.query([]).map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            for (index, column) in out.columns.iter_mut().enumerate() {
                match row.get_ref(index).map_err(failed)? {
                    ValueRef::Null => column.null(),
                    ValueRef::Integer(integer) => column.integer(integer),
                    ValueRef::Real(float) => column.float(float),
                    ValueRef::Blob(bytes) => column.value(&Value::Binary(bytes.to_vec())),
                    ValueRef::Text(bytes) => match std::str::from_utf8(bytes) {
                        Ok(text) => column.text(text),
                        Err(_) => column.value(&Value::undecodable(bytes)),
                    },
                }
            }
            out.end_row()?;
        }
        Ok(())
    }
}
