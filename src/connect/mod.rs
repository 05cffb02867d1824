//! Locations and their tables: a catalog, and rows as Arrow batches. Nothing here writes to a location.

mod catalog;
pub mod documents;
mod embedded;
mod file;
mod input;
mod location;
mod mongodb;
mod mysql;
mod postgres;
pub mod spark;
mod timeouts;
mod tls;

use std::sync::{Arc, OnceLock};

pub use catalog::{Holds, Listed, Object, Position, Role, Sequence};
pub use file::{FINDINGS_COLUMNS, Stamp, file_identity, open_file, path_text};
pub use input::{Input, Nested, Origin, read_values};
pub use location::{cluster, connect};

use crate::base::{Error, RedactableText, Result};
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

    /// Everything that it holds, including what cannot be read. An audit passes only if each entry is accounted for.
    fn inventory(&self) -> Result<Vec<Object>>;

    /// The file or folder, if the location is a local one.
    fn path(&self) -> Option<&std::path::Path> {
        None
    }

    fn sequences(&self) -> Result<Vec<Sequence>> {
        Ok(Vec::new())
    }

    /// Where one of its [`Connection::sequences`] stands. `None` if the user may not read it.
    fn position(&self, _sequence: &Sequence) -> Result<Option<Position>> {
        Ok(None)
    }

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
    /// The identity of each [`Object`] that it reads: its own, or those of its files.
    pub objects: Vec<String>,
    /// Its local files, as they were when it was opened.
    pub files: Vec<Stamp>,
    /// What it is, such as "a view", if its rows are stored somewhere else or made by a query.
    pub computed: Option<&'static str>,
    /// Why it may have columns that are not among `columns`.
    pub hidden_columns: Option<RedactableText>,
    /// The lines that were taken for a title above its header, if it is delimited text.
    pub title: Vec<String>,
    /// The keys of the config that say how its files are read, as `key = value`.
    pub readings: Vec<String>,
    pub server: Option<String>,
    /// The snapshot or time at which it is read.
    pub as_of: String,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    pub unique: Vec<UniqueIndex>,
    pub foreign_keys: Vec<ForeignKey>,
    pub notes: Vec<RedactableText>,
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
        Collection {
            reader: Box::new(reader),
            read: OnceLock::new(),
        }
    }

    pub fn reader(&self) -> &dyn DocumentReader {
        self.reader.as_ref()
    }

    pub fn documents(&self) -> Result<Arc<Documents>> {
        self.read
            .get_or_init(|| self.reader.read().map(Arc::new))
            .clone()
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
            objects: vec![identity.clone()],
            identity,
            files: Vec::new(),
            computed: None,
            hidden_columns: None,
            title: Vec::new(),
            readings: Vec::new(),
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

    /// It fails if one of its files has changed since it was opened.
    pub fn check_unchanged(&self) -> Result<()> {
        self.files.iter().try_for_each(Stamp::check_unchanged)
    }

    pub fn reader(&self) -> Option<&dyn Reader> {
        if let Content::Rows(reader) = &self.content {
            Some(reader.as_ref())
        } else {
            None
        }
    }

    /// As [`Reader::narrow`], by a column's or a top-level field's name.
    pub fn narrow(&mut self, name: &str, values: &[Value]) {
        match (
            &mut self.content,
            self.columns.iter().position(|column| column.name == name),
        ) {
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
    /// What its type rounds to, where `value_type` does not say.
    pub resolution: Option<Resolution>,
}

/// The smallest step that a type keeps. A server rounds to it without a word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolution {
    /// Digits after the point, as in MySQL's `double(10,2)`.
    Scale(i64),
    /// Nanoseconds, as in `interval(0)`. A month counts as 30 days.
    Time(i128),
}

impl Resolution {
    /// That of an interval whose smallest field is `field`, such as `hour`. `None` for seconds.
    fn of_interval_field(field: &str) -> Option<Resolution> {
        use crate::value::moment::{DAY, HOUR, MINUTE};
        let steps = [
            ("year", 360 * DAY),
            ("month", 30 * DAY),
            ("day", DAY),
            ("hour", HOUR),
            ("minute", MINUTE),
        ];
        steps
            .into_iter()
            .find(|(name, _)| *name == field)
            .map(|(_, step)| Resolution::Time(step))
    }
}

impl Column {
    pub fn new(name: impl Into<String>, value_type: Type) -> Column {
        Column {
            name: name.into(),
            declared: value_type.to_string(),
            value_type,
            nullable: true,
            resolution: None,
        }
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

    /// Tables of the same name in other schemas that hold rows.
    fn namesakes(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
