//! PostgreSQL: the catalog, and binary COPY inside one read-only snapshot.

mod buffered;
mod checks;
mod decode;
mod link;
mod options;
mod rows;
mod session;
mod types;

use std::sync::Arc;

use super::location::Url;
use super::{Column, Connection, Content, ForeignKey, Listed, Table, UniqueIndex, quoted};
use crate::base::{Error, Result, names};
use crate::config::FileFormat;
use rows::Copy;
use session::{Session, get};
use types::{ServerType, Types};

pub fn connect(url: Url) -> Result<Arc<dyn Connection>> {
    // Copies of a cluster share its system identifier, but not the microsecond at which it started.
    const SERVER: &str = "
        SELECT pg_catalog.current_setting('server_version'),
               pg_catalog.pg_postmaster_start_time()::text || '/' || pg_catalog.current_database(),
               'snapshot ' || pg_catalog.txid_current_snapshot()::text || ' at ' || pg_catalog.now()::text,
               pg_catalog.current_schemas(false)::text[]";
    // A partition is read through its parent, and an extension's own tables are not the user's data.
    const RELATIONS: &str = "
        SELECT c.oid, n.nspname::text, c.relname::text, c.relkind IN ('v', 'm'),
               c.relispartition OR EXISTS (SELECT FROM pg_catalog.pg_depend d WHERE d.objid = c.oid AND d.deptype = 'e'
                                           AND d.classid = 'pg_catalog.pg_class'::pg_catalog.regclass)
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
        ORDER BY 2, 3";
    let session = Session::open(&options::Options::new(url)?)?;
    let about = session.one(SERVER, &[])?;
    let relation = |row: &tokio_postgres::Row| {
        Ok(Relation {
            oid: get(row, 0)?,
            schema: get(row, 1)?,
            name: get(row, 2)?,
            view: get(row, 3)?,
            part: get(row, 4)?,
        })
    };
    Ok(Arc::new(Postgres(Arc::new(Server {
        version: format!("PostgreSQL {}", get::<String>(&about, 0)?),
        identity: get(&about, 1)?,
        snapshot: get(&about, 2)?,
        search_path: get(&about, 3)?,
        relations: session.query(RELATIONS, &[])?.iter().map(relation).collect::<Result<_>>()?,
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
    types: Types,
}

#[derive(Clone)]
struct Relation {
    oid: u32,
    schema: String,
    name: String,
    view: bool,
    /// Of a partitioned table or an extension.
    part: bool,
}

impl Relation {
    fn qualified(&self) -> String {
        let part = |name: &str| if name.contains('.') { quoted(name) } else { name.to_owned() };
        format!("{}.{}", part(&self.schema), part(&self.name))
    }

    fn sql(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.name))
    }
}

impl Server {
    /// A name with no schema is looked for along the search path only, as the server itself would.
    fn find(&self, name: &str) -> Option<&Relation> {
        let spellings =
            |each: &Relation| [each.qualified(), each.sql(), format!("{}.{}", each.schema, quoted(&each.name))];
        let on_path: Vec<&Relation> = self
            .search_path
            .iter()
            .flat_map(|schema| self.relations.iter().filter(move |each| each.schema == *schema))
            .collect();
        let exact = on_path.iter().copied().find(|each| each.name == name || quoted(&each.name) == name);
        exact
            .or_else(|| self.relations.iter().find(|each| spellings(each).iter().any(|spelling| spelling == name)))
            .or_else(|| {
                let Some((schema, name)) = name.split_once('.') else {
                    return names::find(name, on_path.iter().map(|each| each.name.as_str()))
                        .map(|index| on_path[index]);
                };
                let in_schema: Vec<_> =
                    self.relations.iter().filter(|each| each.schema.eq_ignore_ascii_case(schema)).collect();
                names::find(name, in_schema.iter().map(|each| each.name.as_str())).map(|index| in_schema[index])
            })
    }
}

/// Locks a table to the end, and gives its pages if a range of them can be read alone, as from version 14.
///
/// No snapshot protects from TRUNCATE or a rewriting ALTER: the table would read as empty. The lock keeps those
/// away from now on, and a new file shows one that came before it, under a view or in a partition too.
fn lock(session: &Session, relation: &Relation) -> Result<i64> {
    let query = format!(
        "SELECT $1::text::pg_catalog.regclass::oid = c.oid AND NOT EXISTS (
                    SELECT FROM pg_catalog.pg_class r
                    WHERE r.relkind IN ('r', 'm') AND r.relfilenode NOT IN (0, pg_catalog.pg_relation_filenode(r.oid))
                      AND r.oid = ANY (CASE WHEN c.relkind = 'v' OR c.relhassubclass THEN ARRAY(
                          SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid()) END || c.oid)),
                CASE WHEN c.relkind IN ('r', 'm') AND NOT c.relhassubclass
                          AND pg_catalog.current_setting('server_version_num')::int >= 140000
                     THEN pg_catalog.pg_relation_size(c.oid) / pg_catalog.current_setting('block_size')::int END,
                (SELECT 1 FROM {} LIMIT 0)
         FROM pg_catalog.pg_class c WHERE c.oid = $2",
        relation.sql()
    );
    session.locking(&query, &[&relation.sql(), &relation.oid], |row| match get(row, 0)? {
        true => Ok(get::<Option<i64>>(row, 1)?.unwrap_or(0)),
        false => {
            Err(Error::new("it was replaced, emptied or rewritten after the snapshot was taken").help("run again"))
        }
    })
}

impl Postgres {
    fn table(
        &self,
        relation: Option<&Relation>,
        from: String,
        pages: i64,
        columns: Vec<(Column, ServerType)>,
    ) -> Table {
        let server = &self.0;
        let object = relation.map_or_else(|| "a query".to_owned(), Relation::qualified);
        let (label, identity) =
            (format!("{object} in {}", self.label()), format!("postgres {} {from}", server.identity));
        let declared = columns.iter().map(|(column, _)| column.clone()).collect();
        let copy =
            Copy { server: server.clone(), relation: relation.cloned(), from, columns, conditions: Vec::new(), pages };
        Table {
            name: relation.map(Relation::qualified),
            sql_name: relation.map(Relation::sql),
            server: Some(server.version.clone()),
            as_of: server.snapshot.clone(),
            columns: declared,
            ..Table::new(label, identity, Content::Rows(Box::new(copy)))
        }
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
            short: if relation.schema == "public" { relation.name.clone() } else { relation.qualified() },
            view: relation.view || relation.part,
            ..Listed::named(&relation.name)
        };
        Ok(self.0.relations.iter().map(listed).collect())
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
        let Server { session, types, relations, .. } = &*self.0;
        let Some(relation) = self.0.find(name) else { return Ok(None) };
        let pages = lock(session, relation).map_err(|error| error.within(relation.qualified()))?;
        let mut columns = Vec::new();
        for row in session.query(COLUMNS, &[&relation.oid])? {
            let sent = types.get(session, get(&row, 1)?, get(&row, 2)?)?;
            let value_type = sent.value_type.clone();
            columns.push((
                Column { name: get(&row, 0)?, value_type, declared: get(&row, 3)?, nullable: get(&row, 4)? },
                sent,
            ));
        }
        let mut table = self.table(Some(relation), relation.sql(), pages, columns);
        for row in session.query(UNIQUE, &[&relation.oid])? {
            match get(&row, 1)? {
                true => table.primary_key = get(&row, 2)?,
                false => table.unique.push(UniqueIndex { name: get(&row, 0)?, columns: get(&row, 2)? }),
            }
        }
        for row in session.query(FOREIGN, &[&relation.oid])? {
            let (columns, oid, referenced) = (get(&row, 0)?, get::<u32>(&row, 1)?, get(&row, 2)?);
            let other = relations.iter().find(|other| other.oid == oid && !other.part);
            table.foreign_keys.extend(other.map(|other| ForeignKey { columns, table: other.qualified(), referenced }));
        }
        Ok(Some(Arc::new(table)))
    }

    fn open_query(&self, query: &str) -> Result<Arc<Table>> {
        let Server { session, types, .. } = &*self.0;
        let query = query.trim_end().trim_end_matches(';');
        let mut columns = Vec::new();
        // Preparing it alone shows that it is one whole statement, so it cannot close the brackets around it.
        for column in session.prepare(query)?.columns() {
            let (oid, modifier) = (column.type_().oid(), column.type_modifier());
            let sent = types.get(session, oid, modifier)?;
            let declared = get(&session.one("SELECT pg_catalog.format_type($1, $2)", &[&oid, &modifier])?, 0)?;
            columns.push((Column { declared, ..Column::new(column.name(), sent.value_type.clone()) }, sent));
        }
        let from = format!("({query}\n) AS query");
        session.prepare(&format!("SELECT FROM {from}")).map_err(|error| error.help("a query must be a SELECT"))?;
        Ok(Arc::new(self.table(None, from, 0, columns)))
    }
}
