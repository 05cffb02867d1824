//! SQLite, in which any cell may have any type.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::Database;
use super::sqlite_script::{Script, SqliteScript};
use crate::base::{Error, RedactableText, Result};
use crate::connect::script::{DatabaseScript, TableScript};
use crate::connect::{Column, ForeignKey, Listed, Position, Role, Sequence, quoted};
use crate::rows::RowWriter;
use crate::value::{Type, Value};

struct Sqlite(Mutex<Connection>);

/// A view or a query can fail on a row in any way, and SQLite then quotes the value.
fn failed(cause: rusqlite::Error) -> Error {
    Error::new(RedactableText::default().any_data(cause.to_string()))
}

/// Where a database's committed rows are, and whether a program may have it open.
#[derive(PartialEq)]
pub enum State {
    /// SQLite's own locks and shared memory give one snapshot.
    Shared,
    /// It is in WAL mode with no log. So nothing has it open, and the file has every row.
    Closed,
    /// It has this log, and not the shared memory that an open one has, as a copy often does.
    ClosedWithLog(PathBuf),
}

impl State {
    pub fn of(path: &Path, header: &[u8; 20]) -> Result<State> {
        const WAL_VERSION: u8 = 2;
        let real = path
            .canonicalize()
            .map_err(|cause| Error::new(cause.to_string()))?;
        let beside = |ending: &str| {
            let mut name = real.clone().into_os_string();
            name.push(ending);
            PathBuf::from(name)
        };
        let is_absent = |ending: &str| beside(ending).try_exists().is_ok_and(|exists| !exists);
        if header[19] != WAL_VERSION || !is_absent("-journal") {
            return Ok(State::Shared);
        }
        if !is_absent("-wal") {
            return Ok(if is_absent("-shm") {
                State::ClosedWithLog(beside("-wal"))
            } else {
                State::Shared
            });
        }
        if real.metadata().is_ok_and(|file| file.nlink() > 1) {
            return Err(Error::new(
                "it has another name too, and its latest rows may be in a log beside that one",
            )
            .help("compare a copy that `.backup` has made under the name that its program uses"));
        }
        Ok(State::Closed)
    }
}

/// Unless `state` is shared, SQLite takes no lock and makes no file. The caller then has to see that
/// the database and its log do not change.
pub fn open(path: &Path, state: &State) -> Result<Arc<dyn Database>> {
    let path = std::path::absolute(path).map_err(|cause| Error::new(cause.to_string()))?;
    let escaped = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let (parameter, locking) = match state {
        State::Shared => ("", "NORMAL"),
        State::Closed => ("immutable=true", "NORMAL"),
        // With the sole right to the log, SQLite keeps its index in its own memory.
        State::ClosedWithLog(_) => ("vfs=unix-none", "EXCLUSIVE"),
    };
    let address = format!("file:{escaped}?{parameter}");
    // The connection has a mutex around it here. SQLite's own would be taken again for every cell.
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_NO_MUTEX
        | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(address, flags).map_err(failed)?;
    connection
        .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .map_err(failed)?;
    connection
        .execute_batch(&format!(
            "PRAGMA locking_mode = {locking}; PRAGMA trusted_schema = OFF; BEGIN"
        ))
        .map_err(failed)?;
    Ok(Arc::new(Sqlite(Mutex::new(connection))))
}

/// The type of most cells, by SQLite's rules of affinity. It has no dates, so people keep those as
/// text.
fn usual_type(declared: &str) -> Type {
    let has = |words: &[&str]| {
        words
            .iter()
            .any(|word| declared.to_uppercase().contains(word))
    };
    match () {
        _ if has(&["INT", "BOOL"]) => Type::BIGINT,
        _ if has(&["BLOB"]) => Type::Binary,
        // A DECIMAL is kept as a double, whatever its digits.
        _ if has(&["REAL", "FLOA", "DOUB", "NUM", "DEC", "MONEY"]) => Type::Float,
        _ => Type::TEXT,
    }
}

/// The tables in which a virtual table keeps its own rows and their index, found by creating it in
/// memory.
///
/// SQLite goes by names alone, and so calls a user's `notes_content` a shadow of `notes` too. If
/// the virtual table cannot be created, none is known, and all have to be accounted for. So do
/// those of a full-text table with `content = ''`, whose own cells all read as NULL.
fn shadow_tables(create: Option<&str>) -> Vec<String> {
    let squeezed: String = create
        .unwrap_or_default()
        .to_lowercase()
        .split_whitespace()
        .collect();
    if squeezed.contains("content=''") || squeezed.contains("content=\"\"") {
        return Vec::new();
    }
    let created = || -> rusqlite::Result<Vec<String>> {
        let scratch = Connection::open_in_memory()?;
        scratch.execute(create.unwrap_or_default(), [])?;
        scratch
            .prepare("SELECT name FROM sqlite_schema")?
            .query_map([], |row| row.get(0))?
            .collect()
    };
    created().unwrap_or_default()
}

impl Sqlite {
    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Database for Sqlite {
    fn tables(&self) -> Result<Vec<(Listed, String)>> {
        const TABLES: &str = "SELECT list.name, list.type, own.sql
            FROM pragma_table_list list LEFT JOIN sqlite_schema own ON own.name = list.name AND own.type = 'table'
            WHERE schema = 'main' AND substr(list.name, 1, 7) <> 'sqlite_' ORDER BY 1";
        let connection = self.connection();
        let read =
            |mut query: rusqlite::Statement| query.query_map([], |row| row.try_into())?.collect();
        let rows: Vec<(String, String, Option<String>)> =
            connection.prepare(TABLES).and_then(read).map_err(failed)?;
        let virtual_tables = rows.iter().filter(|(_, kind, _)| kind == "virtual");
        let shadows: Vec<String> = virtual_tables
            .flat_map(|(.., sql)| shadow_tables(sql.as_deref()))
            .collect();
        let listed = |(name, kind, _): &(String, String, _)| {
            let role = match kind.as_str() {
                "view" => Role::View,
                "shadow" if shadows.contains(name) => Role::Part,
                "shadow" => Role::Auxiliary,
                _ => Role::Table,
            };
            (
                Listed {
                    role,
                    ..Listed::named(name, String::new())
                },
                quoted(name),
            )
        };
        Ok(rows.iter().map(listed).collect())
    }

    fn columns(&self, from: &str) -> Result<Vec<Column>> {
        let connection = self.connection();
        let query = connection
            .prepare(&format!("SELECT * FROM {from}"))
            .map_err(failed)?;
        let column = |column: rusqlite::Column| {
            let declared = column.decl_type().unwrap_or("any");
            Column {
                declared: declared.to_lowercase(),
                ..Column::new(column.name(), usual_type(declared))
            }
        };
        Ok(query.columns().map(column).collect())
    }

    /// AUTOINCREMENT also looks at the table's largest key, so it is never behind.
    fn sequences(&self) -> Result<Vec<(Sequence, Position)>> {
        Ok(Vec::new())
    }

    fn script(&self) -> Option<&dyn DatabaseScript> {
        Some(&SqliteScript)
    }

    fn table_script(&self, name: &str, columns: &[Column]) -> Result<Option<Box<dyn TableScript>>> {
        let script = Script::new(&self.connection(), name, columns).map_err(failed)?;
        Ok(script.map(|script| Box::new(script) as _))
    }

    fn primary_key(&self, table: &Listed) -> Result<Vec<String>> {
        let connection = self.connection();
        let query =
            connection.prepare("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk");
        query
            .and_then(|mut query| query.query_map([&table.name], |row| row.get(0))?.collect())
            .map_err(failed)
    }

    fn foreign_keys(&self, table: &Listed) -> Result<Vec<ForeignKey>> {
        const KEYS: &str =
            r#"SELECT seq, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq"#;
        let read = |mut query: rusqlite::Statement| {
            query
                .query_map([&table.name], |row| row.try_into())?
                .collect()
        };
        let rows: Vec<(i64, String, String, Option<String>)> = self
            .connection()
            .prepare(KEYS)
            .and_then(read)
            .map_err(failed)?;
        Ok(super::gather_foreign_keys(rows))
    }

    fn read(&self, columns: &[&Column], from: &str, out: &mut RowWriter) -> Result<()> {
        let selected: String = columns
            .iter()
            .map(|column| quoted(&column.name) + ", ")
            .collect();
        let connection = self.connection();
        let mut query = connection
            .prepare(&format!("SELECT {selected}NULL FROM {from}"))
            .map_err(failed)?;
        let mut rows = query.query([]).map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            for index in 0..columns.len() {
                match row.get_ref(index).map_err(failed)? {
                    ValueRef::Null => out.null(),
                    ValueRef::Integer(integer) => out.filled().integer(integer),
                    ValueRef::Real(float) => out.filled().float(float),
                    ValueRef::Blob(bytes) => out.filled().binary(bytes),
                    ValueRef::Text(bytes) => match simdutf8::basic::from_utf8(bytes) {
                        Ok(text) => out.filled().text(text),
                        Err(_) => out.value(&Value::undecodable(bytes)),
                    },
                }
            }
            out.end_row()?;
        }
        Ok(())
    }
}
