//! Databases that are one file: SQLite and DuckDB. Each is opened read-only, and read in one
//! transaction.

mod duck;
mod sqlite;
mod sqlite_script;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::script::{DatabaseScript, TableScript};
use super::storage::FilePath;
use super::{
    Column, Connection, Content, ForeignKey, Listed, Object, Position, Role, ScanRequest, Sequence,
    Stamp, Table, TableSource, quoted,
};
use crate::base::{Error, Result};
use crate::config::FileFormat;
use crate::rows::RowWriter;

/// What SQLite and DuckDB each do in their own way.
///
/// A parameter `from` is SQL that can follow FROM: a table's name, or a query in brackets.
trait Database: Send + Sync + 'static {
    /// Each table and view, with its name in SQL. Their identities are left empty.
    fn tables(&self) -> Result<Vec<(Listed, String)>>;

    fn columns(&self, from: &str) -> Result<Vec<Column>>;

    fn primary_key(&self, table: &Listed) -> Result<Vec<String>>;

    /// A key's table is named as it was declared. It may list no referenced column.
    fn foreign_keys(&self, table: &Listed) -> Result<Vec<ForeignKey>>;

    /// Writes `columns` of every row.
    fn read(&self, columns: &[&Column], from: &str, out: &mut RowWriter) -> Result<()>;

    fn sequences(&self) -> Result<Vec<(Sequence, Position)>>;

    fn script(&self) -> Option<&dyn DatabaseScript> {
        None
    }

    fn table_script(
        &self,
        _name: &str,
        _columns: &[Column],
    ) -> Result<Option<Box<dyn TableScript>>> {
        Ok(None)
    }
}

/// Makes foreign keys of a row for each of their columns. That has the column's position in its key,
/// the table referred to, the column, and the column referred to.
fn gather_foreign_keys(rows: Vec<(i64, String, String, Option<String>)>) -> Vec<ForeignKey> {
    let mut keys: Vec<ForeignKey> = Vec::new();
    for (position, table, column, referenced) in rows {
        if position == 0 {
            keys.push(ForeignKey {
                columns: Vec::new(),
                table,
                referenced: Vec::new(),
            });
        }
        if let Some(key) = keys.last_mut() {
            key.columns.push(column);
            key.referenced.extend(referenced);
        }
    }
    keys
}

/// A database file as a location.
struct Embedded {
    database: Arc<dyn Database>,
    label: String,
    path: PathBuf,
    /// The state of the file when it was opened.
    stamp: Stamp,
    /// A log that is read with no lock.
    log: Option<Stamp>,
    /// Each table and view, with its name in SQL.
    tables: Vec<(Listed, String)>,
}

/// Opens the database at `path`. Returns `None` if that is not a database file.
///
/// The file's first bytes decide, since a name such as `shop.db` could be of either kind.
pub fn connect(path: &Path) -> Option<Result<Arc<dyn Connection>>> {
    if !path.is_file() {
        return None;
    }
    let mut header = [0_u8; 20];
    std::fs::File::open(path)
        .ok()?
        .read_exact(&mut header)
        .ok()?;
    let connection = if header.starts_with(b"SQLite format 3\0") {
        connect_to_sqlite(path, &header)
    } else if is_duckdb_header(&header) {
        duck::open(path)
            .and_then(|database| into_connection(database, path, Stamp::of_database(path)?, None))
    } else {
        return None;
    };
    Some(connection.map_err(|error| error.within(path.display())))
}

fn connect_to_sqlite(path: &Path, header: &[u8; 20]) -> Result<Arc<dyn Connection>> {
    // It is stamped first, so that no write between the test and the reading goes unnoticed.
    let unwritten = Stamp::of(&FilePath::local(path))?;
    let state = sqlite::State::of(path, header)?;
    let database = sqlite::open(path, &state)?;
    match state {
        sqlite::State::Shared => into_connection(database, path, Stamp::of_database(path)?, None),
        sqlite::State::Closed => into_connection(database, path, unwritten, None),
        sqlite::State::ClosedWithLog(ref log) => {
            // As root, SQLite sets the log's owner when it first reads it, which would count as a change.
            database.tables()?;
            let log = Stamp::of(&FilePath::local(log))?;
            if sqlite::State::of(path, header)? != state {
                return Err(Error::new("a program has just opened it").help("run again"));
            }
            into_connection(database, path, unwritten, Some(log))
        }
    }
}

/// Whether a file starts as DuckDB's do. A text file could have `DUCK` in the same place, but not
/// the zero bytes of the version that follows it.
fn is_duckdb_header(header: &[u8; 20]) -> bool {
    header[8..].starts_with(b"DUCK") && header[12..].contains(&0)
}

/// Lists the tables of the open database at `path`, and makes a connection of it.
fn into_connection(
    database: Arc<dyn Database>,
    path: &Path,
    stamp: Stamp,
    log: Option<Stamp>,
) -> Result<Arc<dyn Connection>> {
    let mut tables = database.tables()?;
    for (table, sql_name) in &mut tables {
        table.identity = identity(&stamp, sql_name);
    }
    Ok(Arc::new(Embedded {
        database,
        label: path.display().to_string(),
        path: path.to_owned(),
        stamp,
        log,
        tables,
    }))
}

/// The identity of a table or query, which is the same by any path to its file.
fn identity(file: &Stamp, from: &str) -> String {
    format!("{} {from}", file.identity())
}

impl Embedded {
    /// The foreign keys of a table, with all names as the catalog spells them. SQLite keeps the
    /// spelling of the declaration, which may be in another case or name a table that is gone.
    fn foreign_keys(&self, table: &Listed) -> Result<Vec<ForeignKey>> {
        let mut keys = Vec::new();
        for mut key in self.database.foreign_keys(table)? {
            let mut tables = self.tables.iter();
            let Some((parent, sql_name)) =
                tables.find(|(other, _)| other.name.eq_ignore_ascii_case(&key.table))
            else {
                continue;
            };
            key.table.clone_from(&parent.name);
            if key.referenced.is_empty() {
                key.referenced = self.database.primary_key(parent)?;
            }
            for column in self.database.columns(sql_name)? {
                for name in &mut key.referenced {
                    if name.eq_ignore_ascii_case(&column.name) {
                        name.clone_from(&column.name);
                    }
                }
            }
            keys.push(key);
        }
        Ok(keys)
    }

    /// Describes the rows of `from` as a table. `name` is `None` for a query.
    fn table(&self, name: Option<&str>, from: String) -> Result<Table> {
        let label = format!("{} in {}", name.unwrap_or("a query"), self.label);
        let columns = self
            .database
            .columns(&from)
            .map_err(|error| error.within(&label))?;
        let identity = identity(&self.stamp, &from);
        let select = Select {
            database: self.database.clone(),
            name: name.map(str::to_owned),
            label: label.clone(),
            columns: columns.clone(),
            from,
        };
        let as_of = format!("read from {}", crate::value::moment::now());
        let files = std::iter::once(&self.stamp)
            .chain(&self.log)
            .cloned()
            .collect();
        Ok(Table {
            columns,
            as_of,
            files,
            ..Table::new(label, identity, Content::Rows(Box::new(select)))
        })
    }
}

impl Connection for Embedded {
    fn label(&self) -> String {
        self.label.clone()
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        Ok(self
            .tables
            .iter()
            .map(|(listed, _)| listed.clone())
            .collect())
    }

    fn inventory(&self) -> Result<Vec<Object>> {
        Ok(self.tables()?.into_iter().map(Object::from).collect())
    }

    fn sequences(&self) -> Result<Vec<Sequence>> {
        Ok(self
            .database
            .sequences()?
            .into_iter()
            .map(|(sequence, _)| sequence)
            .collect())
    }

    fn position(&self, sequence: &Sequence) -> Result<Option<Position>> {
        Ok(self
            .database
            .sequences()?
            .into_iter()
            .find(|(listed, _)| listed.name == sequence.name)
            .map(|(_, position)| position))
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn script(&self) -> Option<&dyn DatabaseScript> {
        self.database.script()
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let Some(index) = Listed::find(name, self.tables.iter().map(|(table, _)| table)) else {
            return Ok(None);
        };
        let (listed, sql_name) = &self.tables[index];
        Ok(Some(Arc::new(Table {
            name: Some(listed.name.clone()),
            sql_name: Some(sql_name.clone()),
            primary_key: self.database.primary_key(listed)?,
            foreign_keys: self.foreign_keys(listed)?,
            computed: (listed.role == Role::View).then_some("a view"),
            ..self.table(Some(&listed.short), sql_name.clone())?
        })))
    }

    fn open_query(&self, query: &str, _: &FileFormat) -> Result<Arc<Table>> {
        let query = query.trim_end().trim_end_matches(';');
        // The line break ends a comment on the query's last line.
        let from = format!("({query}\n) AS {}", quoted("query"));
        self.table(None, from).map(Arc::new)
    }
}

/// The rows of one table, view or query.
struct Select {
    database: Arc<dyn Database>,
    /// It is `None` for a query.
    name: Option<String>,
    label: String,
    columns: Vec<Column>,
    from: String,
}

impl TableSource for Select {
    fn script(&self) -> Result<Option<Box<dyn TableScript + '_>>> {
        match &self.name {
            Some(name) => Ok(self
                .database
                .table_script(name, &self.columns)?
                .map(|script| script as _)),
            None => Ok(None),
        }
    }

    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        let picked: Vec<&Column> = request
            .columns
            .iter()
            .map(|&index| &self.columns[index])
            .collect();
        self.database
            .read(&picked, &self.from, out)
            .map_err(|error| error.within(format!("reading {}", self.label)))
    }
}
