//! PostgreSQL: the catalog, and binary COPY inside one read-only snapshot.

mod buffered;
mod checks;
mod decode;
mod large_objects;
mod link;
mod options;
mod relation;
mod rows;
mod sequences;
mod session;
mod types;

use std::sync::{Arc, OnceLock};

use super::location::Url;
use super::{
    Column, Connection, Content, ForeignKey, Listed, Object, Position, Role, Sequence, Table,
    UniqueIndex, quoted,
};
use crate::base::Result;
use crate::config::FileFormat;
use large_objects::Access;
use relation::Relation;
use rows::Copy;
use session::{Session, get};
use types::{ServerType, Types, Wire};

pub fn connect(url: Url) -> Result<Arc<dyn Connection>> {
    // Copies of a cluster share its system identifier, but not the microsecond at which it started.
    const SERVER: &str = "
        SELECT pg_catalog.current_setting('server_version'),
            pg_catalog.pg_postmaster_start_time()::text || '/' || pg_catalog.current_database(),
            'snapshot ' || pg_catalog.txid_current_snapshot()::text || ' at ' || pg_catalog.now()::text,
            pg_catalog.current_schemas(false)::text[]";
    let session = Session::open(&options::Options::new(url)?)?;
    let about = session.one(SERVER, &[])?;
    Ok(Arc::new(Postgres(Arc::new(Server {
        version: format!("PostgreSQL {}", get::<String>(&about, 0)?),
        identity: get(&about, 1)?,
        snapshot: get(&about, 2)?,
        search_path: get(&about, 3)?,
        relations: relation::list(&session)?,
        large_objects: Access::of(&session)?,
        has_unreferenced_objects: OnceLock::new(),
        types: Types::default(),
        session,
    }))))
}

struct Postgres(Arc<Server>);

struct Server {
    session: Session,
    version: String,
    identity: String,
    snapshot: String,
    search_path: Vec<String>,
    relations: Vec<Relation>,
    /// `None` if the database has none.
    large_objects: Option<Access>,
    has_unreferenced_objects: OnceLock<Result<bool>>,
    types: Types,
}

impl Postgres {
    /// `name` is a relation's in SQL, or a query.
    fn identity(&self, name: &str) -> String {
        format!("postgres {} {name}", self.0.identity)
    }

    fn table(&self, object: &str, identity: String, copy: Copy) -> Table {
        let columns = copy
            .columns
            .iter()
            .map(|(column, _)| column.clone())
            .collect();
        Table {
            server: Some(self.0.version.clone()),
            as_of: self.0.snapshot.clone(),
            columns,
            ..Table::new(
                format!("{object} in {}", self.label()),
                identity,
                Content::Rows(Box::new(copy)),
            )
        }
    }

    fn copy(&self, from: String, columns: Vec<(Column, ServerType)>) -> Copy {
        Copy {
            server: self.0.clone(),
            relation: None,
            from,
            columns,
            conditions: Vec::new(),
            pages: 0,
        }
    }

    /// Has each `oid` column that refers to any large object read as those objects' bytes.
    fn with_large_objects(&self, mut copy: Copy) -> Result<Copy> {
        let Some(access) = self.0.large_objects else {
            return Ok(copy);
        };
        for (column, sent) in copy
            .columns
            .iter_mut()
            .filter(|(_, sent)| sent.wire == Wire::Oid)
        {
            let refers = large_objects::exists(&quoted(&column.name));
            if self
                .0
                .session
                .any_row(&format!("{} WHERE {refers}", copy.from))?
            {
                *sent = ServerType::large_object(access);
                (column.value_type, column.declared) =
                    (sent.value_type.clone(), "large object".to_owned());
            }
        }
        Ok(copy)
    }

    /// The columns of a query, which has to be one whole statement.
    fn columns_of(&self, query: &str) -> Result<Vec<(Column, ServerType)>> {
        let Server { session, types, .. } = &*self.0;
        let mut columns = Vec::new();
        for column in session.prepare(query)?.columns() {
            let (oid, modifier) = (column.type_().oid(), column.type_modifier());
            let sent = types.get(session, oid, modifier)?;
            let declared = get(
                &session.one("SELECT pg_catalog.format_type($1, $2)", &[&oid, &modifier])?,
                0,
            )?;
            columns.push((sent.column(column.name().to_owned(), declared), sent));
        }
        Ok(columns)
    }

    fn unreferenced_objects(&self) -> Result<String> {
        self.0
            .large_objects
            .unwrap_or(Access::Function)
            .unreferenced(&self.0.session)
    }

    fn open_unreferenced_objects(&self) -> Result<Table> {
        let (name, from) = (large_objects::TABLE, self.unreferenced_objects()?);
        let columns = self.columns_of(&format!("SELECT * FROM {from}"))?;
        let table = self.table(name, self.identity(name), self.copy(from, columns));
        Ok(Table {
            name: Some(name.to_owned()),
            primary_key: vec!["id".to_owned()],
            ..table
        })
    }
}

impl Connection for Postgres {
    fn label(&self) -> String {
        format!("postgres://{}", self.0.session.label())
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        let listed = |relation: &Relation| Listed {
            name: relation.qualified(),
            short: if relation.schema == "public" {
                relation.name.clone()
            } else {
                relation.qualified()
            },
            role: relation.role,
            ..Listed::named(&relation.name, self.identity(&relation.sql()))
        };
        let mut tables: Vec<Listed> = self.0.relations.iter().map(listed).collect();
        let any_unreferenced = || self.0.session.any_row(&self.unreferenced_objects()?);
        if self.0.large_objects.is_some()
            && self
                .0
                .has_unreferenced_objects
                .get_or_init(any_unreferenced)
                .clone()?
        {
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
        sequences::list(&self.0.session, &self.0.relations)
    }

    fn position(&self, sequence: &Sequence) -> Result<Option<Position>> {
        sequences::position(&self.0.session, sequence)
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        const COLUMNS: &str = "
            SELECT attname::text, atttypid, atttypmod, pg_catalog.format_type(atttypid, atttypmod), NOT attnotnull
            FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
        const UNIQUE: &str = "
            SELECT c.relname::text, i.indisprimary,
                   ARRAY(SELECT a.attname::text FROM pg_catalog.generate_series(0, i.indnkeyatts - 1) n
                         JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n] ORDER BY n)
            FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
            WHERE i.indrelid = $1 AND i.indisunique AND i.indexprs IS NULL ORDER BY 1";
        const FOREIGN: &str = "
            SELECT ARRAY(SELECT attname::text FROM pg_catalog.unnest(conkey) WITH ORDINALITY k (number, place)
                         JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY place),
                   confrelid,
                   ARRAY(SELECT attname::text FROM pg_catalog.unnest(confkey) WITH ORDINALITY k (number, place)
                         JOIN pg_catalog.pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY place)
            FROM pg_catalog.pg_constraint WHERE conrelid = $1 AND contype = 'f' ORDER BY conname";
        let Server {
            session,
            types,
            relations,
            search_path,
            ..
        } = &*self.0;
        if name == large_objects::TABLE {
            return self
                .open_unreferenced_objects()
                .map(|table| Some(Arc::new(table)));
        }
        let Some(relation) = relation::find(relations, search_path, name) else {
            return Ok(None);
        };
        let locked = relation
            .lock(session)
            .map_err(|error| error.within(relation.qualified()))?;
        let mut columns = Vec::new();
        for row in session.query(COLUMNS, &[&relation.oid])? {
            let sent = types.get(session, get(&row, 1)?, get(&row, 2)?)?;
            columns.push((
                Column {
                    nullable: get(&row, 4)?,
                    ..sent.column(get(&row, 0)?, get(&row, 3)?)
                },
                sent,
            ));
        }
        let copy = Copy {
            relation: Some(relation.clone()),
            pages: locked.pages,
            ..self.copy(relation.from(), columns)
        };
        let mut table = Table {
            name: Some(relation.qualified()),
            sql_name: Some(relation.sql()),
            computed: match relation.role {
                Role::View => Some("a view"),
                _ => locked.is_foreign.then_some("a foreign table"),
            },
            ..self.table(
                &relation.qualified(),
                self.identity(&relation.sql()),
                self.with_large_objects(copy)?,
            )
        };
        if let Some(condition) = &relation.dump_condition {
            let name = relation.qualified();
            table.notes.push(
                format!(
                    "{name} is read as its extension has it dumped: {}.",
                    condition.trim()
                )
                .into(),
            );
        }
        for row in session.query(UNIQUE, &[&relation.oid])? {
            match get(&row, 1)? {
                true => table.primary_key = get(&row, 2)?,
                false => table.unique.push(UniqueIndex {
                    name: get(&row, 0)?,
                    columns: get(&row, 2)?,
                }),
            }
        }
        for row in session.query(FOREIGN, &[&relation.oid])? {
            let (columns, oid, referenced) = (get(&row, 0)?, get::<u32>(&row, 1)?, get(&row, 2)?);
            let other = relations
                .iter()
                .find(|other| other.oid == oid && other.role != Role::Part);
            table.foreign_keys.extend(other.map(|other| ForeignKey {
                columns,
                table: other.qualified(),
                referenced,
            }));
        }
        Ok(Some(Arc::new(table)))
    }

    fn open_query(&self, query: &str) -> Result<Arc<Table>> {
        let (session, query) = (&self.0.session, query.trim_end().trim_end_matches(';'));
        // Preparing it alone shows that it is one whole statement, so it cannot close the brackets around it.
        let columns = self.columns_of(query)?;
        let from = format!("({query}\n) AS query");
        session
            .prepare(&format!("SELECT FROM {from}"))
            .map_err(|error| error.help("a query must be a SELECT"))?;
        relation::lock_query(session, &from)?;
        let identity = self.identity(&from);
        Ok(Arc::new(self.table(
            "a query",
            identity,
            self.with_large_objects(self.copy(from, columns))?,
        )))
    }
}
