//! Locations and their tables: a catalog, and rows as Arrow batches. Nothing here writes to a location.

pub mod documents;
mod embedded;
mod file;
mod input;
mod location;
mod mongodb;
mod mysql;
mod patience;
mod postgres;
pub mod spark;
mod tls;

use std::sync::{Arc, OnceLock};

pub use file::{file_identity, open_file};
pub use input::{Input, Nested, Origin, read_values};
pub use location::{cluster, connect};

use crate::base::{Error, Result, Sentence};
use crate::config::FileFormat;
use crate::stage::{BatchWriter, InPlace};
use crate::value::{Type, Value};
use documents::{Documents, Path, Route};

/// A name as standard SQL quotes it.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub trait Connection: Send + Sync {
    /// The location, without secrets.
    fn label(&self) -> String;

    /// Every table outside the system's own schemas.
    fn tables(&self) -> Result<Vec<Listed>>;

    /// `None` if there is no such table.
    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>>;

    fn open_query(&self, _query: &str) -> Result<Arc<Table>> {
        Err(Error::new(format!("{} cannot run a query", self.label())))
    }

    /// A name as its queries quote it.
    fn quoted(&self, name: &str) -> String {
        quoted(name)
    }

    /// Its collections come into being with their first document, so an empty table leaves none.
    fn holds_collections(&self) -> bool {
        false
    }

    /// The location is a single file, which is its table whatever that is called.
    fn is_one_table(&self) -> bool {
        false
    }

    /// Whether a table's name has a schema in it, so that one in another schema is another table.
    fn has_schemas(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug)]
pub struct Listed {
    /// What a config writes to read it.
    pub name: String,
    /// What it is called in reports and paired by: no file extension, and no default schema.
    pub short: String,
    /// With no schema at all.
    pub bare: String,
    /// A view holds no data of its own, so it needs no partner.
    pub view: bool,
    pub is_folder: bool,
    /// A file's, as in [`Table::identity`].
    pub identity: Option<String>,
}

impl Listed {
    /// A table that has no schema and no extension.
    pub fn named(name: &str) -> Listed {
        Listed {
            name: name.to_owned(),
            short: name.to_owned(),
            bare: name.to_owned(),
            view: false,
            is_folder: false,
            identity: None,
        }
    }

    pub fn spellings(&self) -> [&str; 3] {
        [&self.name, &self.short, &self.bare]
    }
}

/// A table, view, query, collection or file that is ready to be read.
pub struct Table {
    /// As [`Listed::name`]. A query has none.
    pub name: Option<String>,
    /// As a query on its location names it, where that takes queries.
    pub sql_name: Option<String>,
    /// The object really read: server, database, schema and table, or the file.
    pub label: String,
    /// The same for one object, however it was spelled.
    pub identity: String,
    pub server: Option<String>,
    /// The snapshot or time at which it is read.
    pub as_of: String,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    pub unique: Vec<UniqueIndex>,
    pub foreign_keys: Vec<ForeignKey>,
    pub notes: Vec<Sentence>,
    pub content: Content,
}

pub enum Content {
    Rows(Box<dyn Reader>),
    Documents(Collection),
}

/// Documents that are read when they are first needed, and only then.
pub struct Collection {
    reader: Box<dyn DocumentReader>,
    read: OnceLock<Result<Arc<Documents>>>,
}

impl Collection {
    pub fn new(reader: impl DocumentReader + 'static) -> Collection {
        Collection { reader: Box::new(reader), read: OnceLock::new() }
    }

    pub fn reader(&self) -> &dyn DocumentReader {
        self.reader.as_ref()
    }

    pub fn documents(&self) -> Result<Arc<Documents>> {
        self.read.get_or_init(|| self.reader.read().map(Arc::new)).clone()
    }
}

pub trait DocumentReader: Send + Sync {
    /// It succeeds only if the collection was read to its end.
    fn read(&self) -> Result<Documents>;

    /// As [`Reader::narrow`], by a top-level field.
    fn narrow(&mut self, _field: &str, _values: &[Value]) {}

    /// As [`Reader::counts`], for the elements of `each`.
    fn counts(&self, _each: &Route, _paths: &[&Path]) -> Result<Option<Counted>> {
        Ok(None)
    }

    /// Hard values, and what each was read as after the server sent it back.
    fn echo(&self) -> Result<Vec<(Value, Value)>> {
        Ok(Vec::new())
    }
}

impl Table {
    pub fn new(label: String, identity: String, content: Content) -> Table {
        let (columns, primary_key, unique, foreign_keys, notes) = Default::default();
        Table {
            name: None,
            sql_name: None,
            label,
            identity,
            server: None,
            as_of: String::new(),
            columns,
            primary_key,
            unique,
            foreign_keys,
            notes,
            content,
        }
    }

    pub fn reader(&self) -> Option<&dyn Reader> {
        if let Content::Rows(reader) = &self.content { Some(reader.as_ref()) } else { None }
    }

    /// As [`Reader::narrow`], by a column's or a top-level field's name.
    pub fn narrow(&mut self, name: &str, values: &[Value]) {
        match (&mut self.content, self.columns.iter().position(|column| column.name == name)) {
            (Content::Rows(reader), Some(pick)) => reader.narrow(pick, values),
            (Content::Rows(_), None) => {}
            (Content::Documents(collection), _) => collection.reader.narrow(name, values),
        }
    }

    pub fn has_rows(&self) -> Result<bool> {
        match &self.content {
            Content::Rows(reader) => reader.has_rows(),
            Content::Documents(collection) => Ok(collection.documents()?.count > 0),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub value_type: Type,
    /// The type in the location's own words.
    pub declared: String,
    pub nullable: bool,
}

impl Column {
    pub fn new(name: impl Into<String>, value_type: Type) -> Column {
        Column { name: name.into(), declared: value_type.to_string(), value_type, nullable: true }
    }
}

#[derive(Clone, Debug)]
pub struct UniqueIndex {
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    /// As [`Listed::name`].
    pub table: String,
    pub referenced: Vec<String>,
}

/// What gives a column its next number.
pub struct Sequence {
    pub column: String,
    pub name: String,
    /// `None` if the user may not read it.
    pub next: Option<i128>,
    pub ascends: bool,
}

/// A server's own count of rows, and of each column's values that are not NULL.
pub struct Counted {
    pub rows: u64,
    pub filled: Vec<u64>,
}

pub trait Reader: Send + Sync {
    /// Writes every row, with the column `picks[i]` going to the writer's column `i`.
    /// It succeeds only if the table was read to its end.
    fn read(&self, picks: &[usize], out: &mut BatchWriter) -> Result<()>;

    /// Up to `most` readers that can read at the same time, and give each row once between them. None if it is small.
    fn ranges(&self, _most: usize) -> Vec<Box<dyn Reader>> {
        Vec::new()
    }

    /// From now on, it may leave out the rows in which the column `pick` holds none of `values`.
    fn narrow(&mut self, _pick: usize, _values: &[Value]) {}

    /// Its Parquet files, if the engine's own reader would lose nothing of the columns `picks`.
    fn in_place(&self, _picks: &[usize]) -> Option<InPlace> {
        None
    }

    /// How a cluster reads it, if one does.
    fn in_cluster(&self) -> Option<spark::InCluster<'_>> {
        None
    }

    /// For what was read in place: it fails if a file has changed since it was opened.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }

    fn has_rows(&self) -> Result<bool> {
        let mut out = BatchWriter::new(&[], |_| Ok(()));
        self.read(&[], &mut out)?;
        Ok(out.finish()?.rows > 0)
    }

    /// Counted by the server, in the snapshot that `read` reads. `None` for a file.
    fn counts(&self, _picks: &[usize]) -> Result<Option<Counted>> {
        Ok(None)
    }

    /// Has the server make `values` in the type of the column `pick`, and reads them as `read` would.
    /// It gives those that the server took.
    fn echo(&self, _pick: usize, _values: &[Value], _out: &mut BatchWriter) -> Result<Vec<Value>> {
        Ok(Vec::new())
    }

    fn sequences(&self) -> Result<Vec<Sequence>> {
        Ok(Vec::new())
    }

    /// Tables of the same name in other schemas that hold rows.
    fn namesakes(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
