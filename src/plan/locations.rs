//! A config's two locations, each connected when it is first needed, and the frozen files that
//! stand in for their tables in a pack.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::lost_sheet;
use crate::base::{Error, ErrorKind, Located, Result, Side, Sides};
use crate::config::{Config, FileFormat, TableConfig};
use crate::connect::{self, Connection, Content, Table};

type OpenTables<Key = String> = Mutex<HashMap<Key, Arc<Table>>>;
/// A table's name, and all of a format that means something to a server: a version and an encoding.
type OpenedAs = (String, Option<i64>, Option<&'static str>);

/// Opens the tables of the source and the target.
pub struct Locations<'a> {
    pub config: &'a Config,
    /// A pack's frozen files, by the name of a table's section or of a lookup's `from`.
    frozen: HashMap<String, Sides<Option<PathBuf>>>,
    connections: Sides<OnceLock<Result<Arc<dyn Connection>>>>,
    /// These are kept by their identities, so that a collection that feeds several tables is read
    /// once.
    collections: Arc<Sides<OpenTables>>,
    /// These are kept so that a server's catalog is asked about each only once.
    on_servers: Arc<Sides<OpenTables<OpenedAs>>>,
}

/// A location that cannot be opened says nothing of its tables, even if its error names its line in
/// the config.
fn unreachable(error: Error) -> Error {
    error.of_kind(ErrorKind::Connection)
}

impl<'a> Locations<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self::with_frozen(config, HashMap::new())
    }

    /// Reads the files in `frozen` in place of the tables that they are listed under.
    pub fn with_frozen(
        config: &'a Config,
        frozen: HashMap<String, Sides<Option<PathBuf>>>,
    ) -> Self {
        Locations {
            config,
            frozen,
            connections: Sides::default(),
            collections: Arc::default(),
            on_servers: Arc::default(),
        }
    }

    /// Uses connections that a config cannot name, such as a library user's own connector.
    pub fn with_connections(config: &'a Config, connections: Sides<Arc<dyn Connection>>) -> Self {
        Locations {
            connections: connections.map(|connection| OnceLock::from(Ok(connection))),
            ..Self::new(config)
        }
    }

    /// The same connections, and the documents read so far, under another config.
    pub fn under<'b>(&self, config: &'b Config) -> Locations<'b> {
        Locations {
            config,
            frozen: HashMap::new(),
            connections: self.connections.clone(),
            collections: self.collections.clone(),
            on_servers: self.on_servers.clone(),
        }
    }

    /// Connects on the first call. Later calls give the same connection, or the same error.
    pub fn connection(&self, side: Side) -> Result<Arc<dyn Connection>> {
        self.connections[side]
            .get_or_init(|| connect::connect(self.config, side).map_err(unreachable))
            .clone()
    }

    /// The path from the source's folder to the target, if the target lies below that folder.
    pub fn target_inside_source(&self) -> Result<Option<PathBuf>> {
        let connections = Sides::try_new(|side| self.connection(side))?;
        let real = connections
            .each_ref()
            .map(|connection| connection.path()?.canonicalize().ok());
        if let Some(real) = real.both()
            && let Ok(inside) = real.target.strip_prefix(&real.source)
            && !inside.as_os_str().is_empty()
        {
            return Ok(Some(inside.to_owned()));
        }
        Ok(None)
    }

    /// Whether a frozen file stands in for the table `name` on `side`.
    pub fn is_frozen(&self, name: &str, side: Side) -> bool {
        self.frozen_file(name, side).is_some()
    }

    fn frozen_file(&self, name: &str, side: Side) -> Option<&PathBuf> {
        self.frozen.get(name)?[side].as_ref()
    }

    /// Opens the frozen file listed under `section` if there is one, and else the table `stored`.
    ///
    /// Returns `None` if there is no such table.
    pub fn open(
        &self,
        side: Side,
        section: &str,
        stored: &str,
        format: &FileFormat,
    ) -> Result<Option<Arc<Table>>> {
        let table = match self.frozen_file(section, side) {
            Some(path) => Some(Arc::new(connect::open_file(path, format)?)),
            None => self.open_stored(side, stored, format)?,
        };
        Ok(table.map(|table| self.share_collection(side, table)))
    }

    /// Opens the tables that the section lists as its source. Returns `None` if it lists none for
    /// `side`, or a frozen file stands in for them.
    pub fn open_parts(&self, section: &TableConfig, side: Side) -> Result<Option<Arc<Table>>> {
        if side == Side::Target || section.parts.is_empty() || self.is_frozen(&section.name, side) {
            return Ok(None);
        }
        let connection = self.connection(side)?;
        let sources = connection.sources();
        let sources = sources.ok_or_else(|| Error::bug("parts were listed with no sources"))?;
        let table = sources.open_parts(&section.parts, &section.formats[side])?;
        check_version(&table, side, &section.formats[side])?;
        Ok(Some(self.share_collection(side, Arc::new(table))))
    }

    fn open_stored(
        &self,
        side: Side,
        name: &str,
        format: &FileFormat,
    ) -> Result<Option<Arc<Table>>> {
        let known = || {
            self.on_servers[side]
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let opened_as = (
            name.to_owned(),
            format.version,
            format.encoding.map(|encoding| encoding.name()),
        );
        if let Some(table) = known().get(&opened_as) {
            return Ok(Some(table.clone()));
        }
        let connection = self.connection(side)?;
        if lost_sheet::names_lost_sheet(self.config, &*connection, side, name)? {
            return Ok(None);
        }
        let table = connection.open(name, format)?;
        if let Some(table) = &table {
            check_version(table, side, format)?;
        }
        // A file may be opened again in any other format.
        if let Some(table) = table
            .as_ref()
            .filter(|table| table.stored_tables().all(|table| table.server.is_some()))
        {
            known().insert(opened_as, table.clone());
        }
        Ok(table)
    }

    /// Swaps a collection for its first opening, whose documents may have been read already.
    fn share_collection(&self, side: Side, table: Arc<Table>) -> Arc<Table> {
        if matches!(table.content, Content::Rows(_)) {
            return table;
        }
        let mut opened = self.collections[side]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        opened
            .entry(table.identity.clone())
            .or_insert(table)
            .clone()
    }

    /// The error for a table that `side` lacks, with a hint at what may have been meant.
    ///
    /// If the side's tables cannot be listed, it returns that error instead.
    pub fn unknown_table(&self, side: Side, name: &Located<String>) -> Error {
        let listed = self
            .connection(side)
            .and_then(|connection| Ok((connection.label(), connection.tables()?)));
        let (label, tables) = match listed {
            Ok(listed) => listed,
            Err(error) => return error,
        };
        let names = tables.iter().map(|table| {
            if name.contains('.') {
                table.name.as_str()
            } else {
                table.short.as_str()
            }
        });
        let error = name.blame(Error::unknown(
            format!("the {side}, {label}, has no table `{name}`"),
            name,
            names,
        ));
        match tables.iter().find(|table| table.bare == name.value) {
            Some(elsewhere) => error.help(format!(
                "it is outside the search path: write `{}`",
                elsewhere.name
            )),
            None => error,
        }
    }
}

/// Fails if the config asks for a version, and `table` is not read at it.
fn check_version(table: &Table, side: Side, format: &FileFormat) -> Result<()> {
    if format.version.is_none()
        || table
            .stored_tables()
            .all(|own| own.version == format.version)
    {
        return Ok(());
    }
    let cause = format!(
        "{} keeps no versions, so `{side}_version` cannot apply to it",
        table.label
    );
    Err(Error::new(cause).help("set it only for Delta and Iceberg tables"))
}
