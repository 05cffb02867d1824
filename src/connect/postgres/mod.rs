//! PostgreSQL: the catalog, and binary COPY inside one read-only snapshot.

mod buffered;
mod catalog;
mod decode;
mod digests;
mod large_objects;
mod link;
mod literal;
mod option_files;
mod options;
mod parameters;
mod relation;
mod rows;
mod script;
mod sequences;
mod server;
mod session;
mod types;

use std::sync::{Arc, MutexGuard, PoisonError};

use super::connection::TABLES_AT_ONCE;

use super::script::DatabaseScript;
use super::url::Url;
use super::{Column, Connection, Content, Listed, Object, Position, Role, Sequence, Table, quoted};
use crate::base::{Error, Result};
use crate::config::FileFormat;
use catalog::Descriptions;
use large_objects::Access;
pub use large_objects::TYPE_NAME as LARGE_OBJECT;
use relation::Relation;
use rows::Copy;
use server::Server;
use session::Session;
use types::{ServerType, Wire};

pub fn connect(url: Url) -> Result<Arc<dyn Connection>> {
    let session = Session::open(&options::Options::new(url)?)?;
    Ok(Arc::new(Postgres {
        prepared: Default::default(),
        server: Arc::new(Server::describe(session)?),
    }))
}

struct Postgres {
    server: Arc<Server>,
    /// The relations that were described ahead of being opened.
    prepared: std::sync::Mutex<Descriptions>,
}

impl Postgres {
    /// `name` is a relation's in SQL, or a query.
    fn identity(&self, name: &str) -> String {
        format!("postgres {} {name}", self.server.identity)
    }

    fn table(&self, object: &str, identity: String, copy: Copy) -> Table {
        let label = format!("{object} in {}", self.label());
        let format = FileFormat {
            encoding: copy.encoding,
            ..FileFormat::default()
        };
        Table {
            readings: format.written(),
            format,
            server: Some(self.server.version.clone()),
            as_of: self.server.snapshot.clone(),
            columns: copy
                .columns
                .iter()
                .map(|(column, _)| column.clone())
                .collect(),
            ..Table::new(label, identity, Content::Rows(Box::new(copy)))
        }
    }

    fn copy(&self, from: String, columns: Vec<(Column, ServerType)>, format: &FileFormat) -> Copy {
        // Any other database knows its own encoding, and the server converts from that.
        let encoding = format
            .encoding
            .filter(|_| self.server.encoding == "SQL_ASCII");
        Copy {
            encoding: encoding.filter(|encoding| *encoding != encoding_rs::UTF_8),
            server: self.server.clone(),
            relation: None,
            from,
            columns,
            conditions: Vec::new(),
            pages: 0,
            size: Default::default(),
        }
    }

    /// Has each `oid` column that refers to any large object read as those objects' bytes.
    fn with_large_objects(&self, mut copy: Copy) -> Result<Copy> {
        let Some(access) = self.server.large_objects else {
            return Ok(copy);
        };
        for (column, sent) in copy
            .columns
            .iter_mut()
            .filter(|(_, sent)| sent.wire == Wire::Oid)
        {
            let refers = large_objects::exists(&quoted(&column.name));
            if self
                .server
                .session
                .any_row(&format!("{} WHERE {refers}", copy.from))?
            {
                *sent = ServerType::large_object(access);
                column.value_type = sent.value_type.clone();
                column.declared = large_objects::TYPE_NAME.to_owned();
            }
        }
        Ok(copy)
    }

    /// What stands after FROM for the large objects that no column refers to.
    fn unreferenced_objects(&self) -> Result<String> {
        let access = self.server.large_objects.unwrap_or(Access::Function);
        access.unreferenced(&self.server.session)
    }

    fn has_unreferenced_objects(&self) -> Result<bool> {
        if self.server.large_objects.is_none() {
            return Ok(false);
        }
        let ask = || self.server.session.any_row(&self.unreferenced_objects()?);
        self.server
            .has_unreferenced_objects
            .get_or_init(ask)
            .clone()
    }

    fn open_unreferenced_objects(&self) -> Result<Table> {
        let name = large_objects::TABLE;
        let from = self.unreferenced_objects()?;
        let columns = catalog::query_columns(&self.server, &format!("SELECT * FROM {from}"))?;
        Ok(Table {
            name: Some(name.to_owned()),
            primary_key: vec!["id".to_owned()],
            ..self.table(
                name,
                self.identity(name),
                self.copy(from, columns, &FileFormat::default()),
            )
        })
    }

    fn prepared(&self) -> MutexGuard<'_, Descriptions> {
        self.prepared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open_relation(&self, relation: &Relation, format: &FileFormat) -> Result<Table> {
        let name = relation.qualified();
        let mut described = self.prepared().remove(&relation.oid);
        if described.is_none() {
            let alone = catalog::describe(&self.server, &[relation]);
            described = alone
                .map_err(|error| error.within(&name))?
                .remove(&relation.oid);
        }
        let described = described.ok_or_else(|| Error::bug("a relation was not described"))?;
        let locked = described.locked;
        let copy = Copy {
            relation: Some(relation.clone()),
            pages: locked.pages.unsigned_abs(),
            size: locked.size,
            ..self.copy(relation.from(), described.columns, format)
        };
        let mut table = self.table(
            &name,
            self.identity(&relation.sql()),
            self.with_large_objects(copy)?,
        );
        table.sql_name = Some(relation.sql());
        let heirs = relation::heirs(&self.server.relations, relation);
        table
            .objects
            .extend(heirs.iter().map(|heir| self.identity(&heir.sql())));
        if relation.role == Role::View {
            table.computed = Some("a view");
        } else if locked.is_foreign {
            table.computed = Some("a foreign table");
        }
        if let Some(condition) = &relation.dump_condition {
            let note = format!(
                "{name} is read as its extension has it dumped: {}.",
                condition.trim()
            );
            table.notes.push(note.into());
        }
        table.name = Some(name);
        // The rows of a table that inherits from it are read too, and may repeat its keys. Two large
        // objects have different numbers, but may hold the same bytes. And in some encodings,
        // different bytes are one text.
        let is_large_object = |column: &Column| {
            column.declared == large_objects::TYPE_NAME
                && described.primary_key.contains(&column.name)
        };
        table.enforces_primary_key = table.format.encoding.is_none()
            && !relation.has_tables_below
            && !table.columns.iter().any(is_large_object);
        table.primary_key = described.primary_key;
        table.unique = described.unique;
        table.foreign_keys = described.foreign_keys;
        Ok(table)
    }

    fn listed(&self, relation: &Relation) -> Listed {
        let is_public = relation.schema == "public";
        Listed {
            name: relation.qualified(),
            short: if is_public {
                relation.name.clone()
            } else {
                relation.qualified()
            },
            role: relation.role,
            ..Listed::named(&relation.name, self.identity(&relation.sql()))
        }
    }
}

impl Connection for Postgres {
    fn label(&self) -> String {
        format!("postgres://{}", self.server.session.label())
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        let mut tables: Vec<Listed> = self
            .server
            .relations
            .iter()
            .map(|relation| self.listed(relation))
            .collect();
        if self.has_unreferenced_objects()? {
            let name = large_objects::TABLE;
            tables.push(Listed {
                role: Role::Auxiliary,
                ..Listed::named(name, self.identity(name))
            });
        }
        Ok(tables)
    }

    /// The catalog shows every table to every user, whatever that user may read.
    fn inventory(&self) -> Result<Vec<Object>> {
        Ok(self.tables()?.into_iter().map(Object::from).collect())
    }

    fn sequences(&self) -> Result<Vec<Sequence>> {
        sequences::list(&self.server.session, &self.server.relations)
    }

    fn position(&self, sequence: &Sequence) -> Result<Option<Position>> {
        sequences::position(&self.server, sequence)
    }

    fn script(&self) -> Option<&dyn DatabaseScript> {
        Some(self.server.as_ref())
    }

    fn prepare(&self, names: &[&str]) {
        let server = &self.server;
        let find = |name: &&str| relation::find(&server.relations, &server.search_path, name);
        let mut relations: Vec<&Relation> = names.iter().filter_map(find).collect();
        relations.sort_by_key(|relation| relation.oid);
        relations.dedup_by_key(|relation| relation.oid);
        // One table alone is described as it is opened, so that a failure is not met twice.
        for some in relations
            .chunks(TABLES_AT_ONCE)
            .filter(|some| some.len() > 1)
        {
            if let Ok(described) = catalog::describe(server, some) {
                self.prepared().extend(described);
            }
        }
    }

    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>> {
        if name == large_objects::TABLE {
            return Ok(Some(Arc::new(self.open_unreferenced_objects()?)));
        }
        match relation::find(&self.server.relations, &self.server.search_path, name) {
            Some(relation) => Ok(Some(Arc::new(self.open_relation(relation, format)?))),
            None => Ok(None),
        }
    }

    fn open_query(&self, query: &str, format: &FileFormat) -> Result<Arc<Table>> {
        let session = &self.server.session;
        let query = query.trim_end().trim_end_matches(';');
        // Preparing it alone shows that it is one whole statement, so it cannot close the brackets
        // around it.
        let columns = catalog::query_columns(&self.server, query)?;
        let from = format!("({query}\n) AS query");
        session
            .prepare(&format!("SELECT FROM {from}"))
            .map_err(|error| error.help("a query must be a SELECT"))?;
        relation::lock_query(session, &from)?;
        let identity = self.identity(&from);
        let copy = self.with_large_objects(self.copy(from, columns, format))?;
        Ok(Arc::new(self.table("a query", identity, copy)))
    }
}
