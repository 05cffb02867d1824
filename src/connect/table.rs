//! A table that is open: what its catalog says of it, and where its rows come from.

use std::sync::{Arc, OnceLock};

use super::documents::{Documents, Path, Route};
use super::scan::{Counted, TableSource};
use super::storage::Stamp;
use crate::base::{RedactableText, Result};
use crate::config::{Constant, FileFormat};
use crate::value::moment::{DAY, HOUR, MINUTE};
use crate::value::{Type, Value};

/// A table, view, query, collection or file that is ready to be read.
pub struct Table {
    /// As [`super::Listed::name`]. A query has none.
    pub name: Option<String>,
    /// As a query on its location names it, where that takes queries.
    pub sql_name: Option<String>,
    /// The object really read: server, database, schema and table, or the file.
    pub label: String,
    /// The same for one object, however it was spelled.
    pub identity: String,
    /// The identity of each [`super::Object`] that it reads: its own, or those of its files.
    pub objects: Vec<String>,
    /// Its files, as they were when it was opened.
    pub files: Vec<Stamp>,
    /// What it is, such as "a view", if its rows are stored somewhere else or made by a query.
    pub computed: Option<&'static str>,
    /// Why it may have columns that are not among `columns`.
    pub hidden_columns: Option<RedactableText>,
    /// The lines that were taken for a title above its header. `None` unless it has a header, as
    /// delimited text and sheets do.
    pub title: Option<Vec<String>>,
    /// The keys of the config that say how its files are read, as `key = value`.
    pub readings: Vec<String>,
    /// What a server has to be told to open it alike again, such as a version that the config names.
    pub format: FileFormat,
    /// The server's product and version. A file has none.
    pub server: Option<String>,
    /// The snapshot or time at which it is read.
    pub as_of: String,
    /// The version that is read, if it is a table that keeps its versions.
    pub version: Option<i64>,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    /// Whether the server guarantees that no two of the rows read share `primary_key`.
    pub enforces_primary_key: bool,
    pub unique: Vec<UniqueIndex>,
    pub foreign_keys: Vec<ForeignKey>,
    pub notes: Vec<RedactableText>,
    pub content: Content,
    /// The tables that it is made of, if it is one of `[sources]`.
    pub parts: Vec<Part>,
}

/// One of the tables that a merged table is made of.
#[derive(Clone)]
pub struct Part {
    /// The entry of `[sources]` that has it.
    pub source: String,
    pub table: Arc<Table>,
    pub set: Vec<Constant>,
}

pub enum Content {
    Rows(Box<dyn TableSource>),
    Documents(Collection),
}

impl Table {
    /// Text that changes with the object that is read, with what its catalog says, and with its files.
    pub fn fingerprint(&self) -> Result<String> {
        let mut revisions = Vec::from_iter(self.files.iter().map(Stamp::fingerprint));
        if let Some(source) = self.source() {
            revisions.push(source.revision()?);
        }
        for part in &self.parts {
            revisions.push(part.table.fingerprint()?);
        }
        let object = (&self.label, &self.identity, &self.objects, self.computed);
        let constraints = (&self.primary_key, &self.unique, &self.foreign_keys);
        Ok(format!(
            "{:?}",
            (object, self.version, &self.columns, constraints, revisions)
        ))
    }

    pub fn new(label: String, identity: String, content: Content) -> Table {
        Table {
            name: None,
            sql_name: None,
            label,
            objects: vec![identity.clone()],
            identity,
            files: Vec::new(),
            computed: None,
            hidden_columns: None,
            title: None,
            readings: Vec::new(),
            format: FileFormat::default(),
            server: None,
            as_of: String::new(),
            version: None,
            columns: Vec::new(),
            primary_key: Vec::new(),
            enforces_primary_key: false,
            unique: Vec::new(),
            foreign_keys: Vec::new(),
            notes: Vec::new(),
            content,
            parts: Vec::new(),
        }
    }

    /// The same table, known to be read at this version of Delta's. The config may have `asked` for that.
    pub(super) fn at_delta_version(self, version: i64, asked: Option<i64>) -> Table {
        Table {
            readings: Vec::from_iter(asked.map(|asked| format!("version = {asked}"))),
            format: FileFormat {
                version: asked,
                ..FileFormat::default()
            },
            version: Some(version),
            as_of: format!("Delta version {version}"),
            ..self
        }
    }

    /// The tables that really hold its rows: its parts, or else itself.
    pub fn stored_tables(&self) -> impl Iterator<Item = &Table> {
        let parts = self.parts.iter().map(|part| part.table.as_ref());
        parts.chain(self.parts.is_empty().then_some(self))
    }

    /// What is `set` for each of its parts.
    pub fn constants(&self) -> impl Iterator<Item = &Constant> {
        self.parts.iter().flat_map(|part| &part.set)
    }

    /// Fails if one of its files has changed since it was opened.
    pub fn check_unchanged(&self) -> Result<()> {
        self.files.iter().try_for_each(Stamp::check_unchanged)
    }

    /// Where its rows come from, unless it holds documents.
    pub fn source(&self) -> Option<&dyn TableSource> {
        match &self.content {
            Content::Rows(source) => Some(source.as_ref()),
            Content::Documents(_) => None,
        }
    }

    /// As [`TableSource::narrow`], by the name of a column or of a top-level field.
    pub fn narrow(&mut self, name: &str, values: &[Value]) {
        let column = self.columns.iter().position(|column| column.name == name);
        match (&mut self.content, column) {
            (Content::Rows(source), Some(column)) => source.narrow(column, values),
            (Content::Rows(_), None) => {}
            (Content::Documents(collection), _) => collection.source.narrow(name, values),
        }
    }

    pub fn has_rows(&self) -> Result<bool> {
        match &self.content {
            Content::Rows(source) => source.has_rows(),
            Content::Documents(collection) => Ok(collection.documents()?.count > 0),
        }
    }
}

/// Documents that are read when they are first needed, and only then.
pub struct Collection {
    source: Box<dyn DocumentSource>,
    documents: OnceLock<Result<Arc<Documents>>>,
}

impl Collection {
    pub fn new(source: impl DocumentSource + 'static) -> Collection {
        Collection {
            source: Box::new(source),
            documents: OnceLock::new(),
        }
    }

    pub fn source(&self) -> &dyn DocumentSource {
        self.source.as_ref()
    }

    pub fn documents(&self) -> Result<Arc<Documents>> {
        self.documents
            .get_or_init(|| self.source.read().map(Arc::new))
            .clone()
    }
}

/// Where a collection's documents come from.
pub trait DocumentSource: Send + Sync {
    /// Succeeds only if the collection was read to its end.
    fn read(&self) -> Result<Documents>;

    /// As [`TableSource::narrow`], by a top-level field.
    fn narrow(&mut self, _field: &str, _values: &[Value]) {}

    /// The server's count of the elements of `each`, and of their values. `None` for a file.
    fn counts(&self, _each: &Route, _paths: &[&Path]) -> Result<Option<Counted>> {
        Ok(None)
    }

    /// Hard values, and what each was read as after the server sent it back.
    fn echo(&self) -> Result<Vec<(Value, Value)>> {
        Ok(Vec::new())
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
    pub type_origin: TypeOrigin,
}

/// Where a column's type comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TypeOrigin {
    Declared,
    /// It is only that of the cells that the column has today, as in a sheet.
    Cells,
    /// The column is text in the names of folders, such as `year=2026`.
    FolderName,
}

impl Column {
    pub fn new(name: impl Into<String>, value_type: Type) -> Column {
        Column {
            name: name.into(),
            declared: value_type.to_string(),
            value_type,
            nullable: true,
            resolution: None,
            type_origin: TypeOrigin::Declared,
        }
    }

    /// The column that folders such as `year=2026` stand for.
    pub fn of_folders(name: impl Into<String>) -> Column {
        Column {
            type_origin: TypeOrigin::FolderName,
            ..Column::new(name, Type::Untyped)
        }
    }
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
    pub(super) fn of_interval_field(field: &str) -> Option<Resolution> {
        let step = match field {
            "year" => 360 * DAY,
            "month" => 30 * DAY,
            "day" => DAY,
            "hour" => HOUR,
            "minute" => MINUTE,
            _ => return None,
        };
        Some(Resolution::Time(step))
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
    /// As [`super::Listed::name`].
    pub table: String,
    pub referenced: Vec<String>,
}
