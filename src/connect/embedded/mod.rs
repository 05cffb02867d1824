//! Databases that are one file: SQLite and DuckDB. Each is opened read-only, and read in one transaction.

mod duck;
mod sqlite;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{
    Column, Connection, Content, Listed, Object, Position, Reader, Role, Sequence, Stamp, Table,
    quoted,
};
use crate::base::Result;
use crate::config::FileFormat;
use crate::stage::BatchWriter;

/// What the two differ in.
trait Database: Send + Sync + 'static {
    /// Each table and view, with its name in SQL. Their identities are left empty.
    fn tables(&self) -> Result<Vec<(Listed, String)>>;

    fn columns(&self, from: &str) -> Result<Vec<Column>>;

    fn primary_key(&self, table: &Listed) -> Result<Vec<String>>;

    fn read(&self, columns: &[&Column], from: &str, out: &mut BatchWriter) -> Result<()>;

    fn sequences(&self) -> Result<Vec<(Sequence, Position)>>;
}

struct Embedded {
    database: Arc<dyn Database>,
    label: String,
    path: PathBuf,
    stamp: Stamp,
    tables: Vec<(Listed, String)>,
}

/// `None` if the file is no database. Its first bytes decide, since `.db` could be either.
pub fn connect(path: &Path) -> Option<Result<Arc<dyn Connection>>> {
    let mut start = [0; 20];
    path.is_file()
        .then(|| std::fs::File::open(path)?.read_exact(&mut start))?
        .ok()?;
    let database = match () {
        _ if start.starts_with(b"SQLite format 3\0") => sqlite::open(path),
        // A version follows, whose zero bytes no text has.
        _ if start[8..].starts_with(b"DUCK") && start[12..].contains(&0) => duck::open(path),
        _ => return None,
    };
    let label = path.display().to_string();
    let open = |database: Arc<dyn Database>| {
        let (stamp, mut tables) = (Stamp::of_database(path)?, database.tables()?);
        for (table, sql_name) in &mut tables {
            table.identity = identity(&stamp, sql_name);
        }
        Ok(Arc::new(Embedded {
            tables,
            database,
            label: label.clone(),
            path: path.to_owned(),
            stamp,
        }) as Arc<_>)
    };
    Some(
        database
            .and_then(open)
            .map_err(|error| error.within(&label)),
    )
}

fn identity(file: &Stamp, from: &str) -> String {
    format!("{} {from}", file.identity())
}

impl Embedded {
    fn table(&self, name: &str, from: String) -> Result<Table> {
        let label = format!("{name} in {}", self.label);
        let columns = self
            .database
            .columns(&from)
            .map_err(|error| error.within(&label))?;
        let identity = identity(&self.stamp, &from);
        let select = Select {
            database: self.database.clone(),
            label: label.clone(),
            columns: columns.clone(),
            from,
        };
        let as_of = format!("read from {}", crate::value::moment::now());
        let files = vec![self.stamp.clone()];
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
            .find(|(each, _)| each.name == sequence.name)
            .map(|(_, position)| position))
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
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
            computed: (listed.role == Role::View).then_some("a view"),
            ..self.table(&listed.short, sql_name.clone())?
        })))
    }

    fn open_query(&self, query: &str) -> Result<Arc<Table>> {
        let query = query.trim_end().trim_end_matches(';');
        self.table("a query", format!("({query}\n) AS {}", quoted("query")))
            .map(Arc::new)
    }
}

struct Select {
    database: Arc<dyn Database>,
    label: String,
    columns: Vec<Column>,
    from: String,
}

impl Reader for Select {
    fn read(&self, picks: &[usize], out: &mut BatchWriter) -> Result<()> {
        let picked: Vec<&Column> = picks.iter().map(|&pick| &self.columns[pick]).collect();
        self.database
            .read(&picked, &self.from, out)
            .map_err(|error| error.within(format!("reading {}", self.label)))
    }
}
