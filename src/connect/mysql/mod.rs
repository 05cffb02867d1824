//! MySQL and MariaDB: the catalog, and rows streamed inside one read-only snapshot.

mod catalog;
mod describe;
mod digests;
mod parameters;
mod rows;
mod script;
mod session;
mod types;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::connection::TABLES_AT_ONCE;
use super::scan::Size;

use super::script::DatabaseScript;
use super::url::Url;
use super::{Column, Connection, Content, Listed, Object, Position, Role, Sequence, Table};
use crate::base::{Error, Result, names};
use crate::config::FileFormat;
use catalog::CatalogTable;
use describe::Descriptions;
use rows::Select;
use session::{Session, quoted};
use types::ServerType;

struct MySql {
    session: Arc<Session>,
    version: String,
    /// The same for one database, by whatever address it is reached.
    identity: String,
    snapshot: String,
    tables: Vec<CatalogTable>,
    /// As [`catalog::shows_everything`].
    shows_everything: bool,
    /// The tables that were described ahead of being opened.
    prepared: Mutex<Descriptions>,
}

pub fn connect(url: Url) -> Result<Arc<dyn Connection>> {
    const ABOUT: &str = "SELECT VERSION(), CONCAT_WS(' ', @@hostname, @@port, @@datadir, \
                         DATABASE()), CAST(UTC_TIMESTAMP(6) AS CHAR)";
    let session = Session::open(&url)?;
    let about: Vec<(String, String, String)> = session.query(ABOUT, ())?;
    let (version, place, time) = about.into_iter().next().unwrap_or_default();
    let (product, uuid): (_, Vec<String>) = if version.contains("MariaDB") {
        ("MariaDB", Vec::new())
    } else {
        ("MySQL", session.query("SELECT @@server_uuid", ())?)
    };
    Ok(Arc::new(MySql {
        version: format!("{product} {version}"),
        identity: format!("mysql {} {place}", uuid.concat()),
        snapshot: format!("snapshot at {time}+00"),
        tables: catalog::tables(&session)?,
        shows_everything: catalog::shows_everything(&session)?,
        session: Arc::new(session),
        prepared: Mutex::default(),
    }))
}

impl MySql {
    fn identity(&self, from: &str) -> String {
        format!("{} {from}", self.identity)
    }

    fn listed(&self, table: &CatalogTable) -> Listed {
        Listed {
            role: if table.is_view() {
                Role::View
            } else {
                Role::Table
            },
            ..Listed::named(&table.name, self.identity(&quoted(&table.name)))
        }
    }

    /// The table that `name` means, with or without its database before it.
    fn find(&self, name: &str) -> Option<&CatalogTable> {
        let position =
            |name: &str| names::find(name, self.tables.iter().map(|table| table.name.as_str()));
        let bare = || name.strip_prefix(&self.session.database)?.strip_prefix('.');
        Some(&self.tables[position(name).or_else(|| position(bare()?))?])
    }

    fn prepared(&self) -> MutexGuard<'_, Descriptions> {
        self.prepared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `name` is `None` for a query.
    fn table(
        &self,
        name: Option<&str>,
        from: String,
        columns: Vec<(Column, ServerType)>,
        size: Size,
    ) -> Table {
        let label = format!("{} in {}", name.unwrap_or("a query"), self.label());
        let identity = self.identity(&from);
        let is_innodb = |name: &&str| {
            self.find(name)
                .is_some_and(|table| table.engine.as_deref() == Some("InnoDB"))
        };
        let select = Select {
            name: name.map(str::to_owned),
            transactional: name.filter(is_innodb).map(str::to_owned),
            session: self.session.clone(),
            from,
            columns,
            condition: String::new(),
            size,
        };
        Table {
            name: name.map(str::to_owned),
            sql_name: name.map(quoted),
            server: Some(self.version.clone()),
            as_of: self.snapshot.clone(),
            columns: select
                .columns
                .iter()
                .map(|(column, _)| column.clone())
                .collect(),
            ..Table::new(label, identity, Content::Rows(Box::new(select)))
        }
    }
}

impl Connection for MySql {
    fn label(&self) -> String {
        format!("mysql://{}", self.session.label)
    }

    fn quoted(&self, name: &str) -> String {
        quoted(name)
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        Ok(self.tables.iter().map(|table| self.listed(table)).collect())
    }

    fn inventory(&self) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for table in &self.tables {
            objects.push(self.listed(table).into());
            objects.extend(catalog::history(&self.session, table, &self.listed(table))?);
        }
        if !self.shows_everything {
            objects.push(catalog::hidden_tables(&self.session));
        }
        Ok(objects)
    }

    fn sequences(&self) -> Result<Vec<Sequence>> {
        catalog::sequences(&self.session)
    }

    fn position(&self, sequence: &Sequence) -> Result<Option<Position>> {
        catalog::position(&self.session, sequence)
    }

    fn script(&self) -> Option<&dyn DatabaseScript> {
        Some(self.session.as_ref())
    }

    fn prepare(&self, names: &[&str]) {
        let mut tables: Vec<&CatalogTable> =
            names.iter().filter_map(|name| self.find(name)).collect();
        tables.sort_by_key(|table| &table.name);
        tables.dedup_by_key(|table| &table.name);
        // One table alone is described as it is opened, so that a failure is not met twice.
        for some in tables.chunks(TABLES_AT_ONCE).filter(|some| some.len() > 1) {
            if let Ok(described) = describe::describe(&self.session, some) {
                self.prepared().extend(described);
            }
        }
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let Some(found) = self.find(name) else {
            return Ok(None);
        };
        let (session, name) = (&self.session, &found.name);
        let mut described = self.prepared().remove(name);
        if described.is_none() {
            let alone = describe::describe(session, &[found]);
            described = alone.map_err(|error| error.within(name))?.remove(name);
        }
        let described = described.ok_or_else(|| Error::bug("a table was not described"))?;
        let mut table = self.table(Some(name), quoted(name), described.columns, described.size);
        table.primary_key = described.primary_key;
        table.unique = described.unique;
        table.foreign_keys = described.foreign_keys;
        table.computed = found.computed();
        if !self.shows_everything {
            table.hidden_columns = catalog::hidden_columns(session, found)?;
        }
        match found.engine.as_deref() {
            Some("InnoDB") => table.enforces_primary_key = true,
            Some(engine) => table.notes.push(
                format!(
                    "{name} is a {engine} table, which no snapshot covers: writes to it have to \
                     be stopped."
                )
                .into(),
            ),
            None => {}
        }
        Ok(Some(Arc::new(table)))
    }

    fn open_query(&self, query: &str, _: &FileFormat) -> Result<Arc<Table>> {
        let query = query.trim_end().trim_end_matches(';');
        // Preparing it alone shows that it is one whole statement, so it cannot close the brackets
        // around it.
        self.session.columns_of(query)?;
        let from = format!("({query}\n) AS query");
        let sent = self
            .session
            .columns_of(&format!("SELECT * FROM {from}"))
            .map_err(|error| error.help("a query must be a SELECT"))?;
        let mut columns = Vec::new();
        for column in &sent {
            let server_type = ServerType::new(column, "", None);
            columns.push((
                Column::new(column.name_str(), server_type.value_type.clone()),
                server_type,
            ));
        }
        Ok(Arc::new(self.table(None, from, columns, Size::default())))
    }
}
