//! A config's two locations, connected when first needed, and the files that stand in for them in a pack.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::base::{Error, Located, Result, Side, Sides};
use crate::config::{Config, FileFormat};
use crate::connect::{self, Connection, Content, Table};

type Collections = Mutex<HashMap<String, Arc<Table>>>;

pub struct Locations<'a> {
    pub config: &'a Config,
    /// By the name of a table's section, or of a lookup's `from`.
    frozen: HashMap<String, Sides<Option<PathBuf>>>,
    connections: Sides<OnceLock<Result<Arc<dyn Connection>>>>,
    /// By identity, so that a collection that feeds several tables is read once.
    collections: Arc<Sides<Collections>>,
}

impl<'a> Locations<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self::with_frozen(config, HashMap::new())
    }

    pub fn with_frozen(
        config: &'a Config,
        frozen: HashMap<String, Sides<Option<PathBuf>>>,
    ) -> Self {
        Locations {
            config,
            frozen,
            connections: Sides::default(),
            collections: Arc::default(),
        }
    }

    /// For locations that a config cannot name, such as a library user's own connector.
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
        }
    }

    pub fn connection(&self, side: Side) -> Result<Arc<dyn Connection>> {
        self.connections[side]
            .get_or_init(|| connect::connect(self.config, side))
            .clone()
    }

    /// The path from the source's folder to the target, if the target is a file or folder below it.
    pub fn target_inside_source(&self) -> Result<Option<PathBuf>> {
        let connections = Sides::try_new(|side| self.connection(side))?;
        let real = connections
            .each_ref()
            .map(|connection| connection.path()?.canonicalize().ok());
        let inside = real
            .both()
            .and_then(|real| Some(real.target.strip_prefix(real.source).ok()?.to_owned()));
        Ok(inside.filter(|path| !path.as_os_str().is_empty()))
    }

    pub fn is_frozen(&self, name: &str, side: Side) -> bool {
        self.frozen
            .get(name)
            .is_some_and(|files| files[side].is_some())
    }

    /// The frozen file under `section` if there is one, else the table `stored`. `None` if there is no such table.
    pub fn open(
        &self,
        side: Side,
        section: &str,
        stored: &str,
        format: &FileFormat,
    ) -> Result<Option<Arc<Table>>> {
        let table = match self
            .frozen
            .get(section)
            .and_then(|files| files[side].as_ref())
        {
            Some(path) => Some(Arc::new(connect::open_file(path, format)?)),
            None => self.connection(side)?.open(stored, format)?,
        };
        Ok(table.map(|table| match table.content {
            Content::Rows(_) => table,
            Content::Documents(_) => {
                let mut known = self.collections[side]
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner);
                known.entry(table.identity.clone()).or_insert(table).clone()
            }
        }))
    }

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
