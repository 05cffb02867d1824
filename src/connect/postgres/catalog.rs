//! What the catalog says of some relations: their columns and their constraints.
//!
//! Any number of relations take the same few queries, since each costs a round trip.

use std::collections::HashMap;

use tokio_postgres::Row;

use super::relation::{self, Locked, Relation};
use super::server::Server;
use super::session::get;
use super::types::ServerType;
use crate::base::Result;
use crate::connect::{Column, ForeignKey, Role, UniqueIndex};

/// A relation that is locked until the snapshot ends.
pub struct Described {
    pub locked: Locked,
    pub columns: Vec<(Column, ServerType)>,
    pub primary_key: Vec<String>,
    pub unique: Vec<UniqueIndex>,
    pub foreign_keys: Vec<ForeignKey>,
}

/// By the relations' oids.
pub type Descriptions = HashMap<u32, Described>;

/// Locks and describes `relations`. It fails for all if it does for one.
pub fn describe(server: &Server, relations: &[&Relation]) -> Result<Descriptions> {
    let oids: Vec<u32> = relations.iter().map(|relation| relation.oid).collect();
    let mut all = Descriptions::new();
    for (oid, locked) in oids.iter().zip(relation::lock(&server.session, relations)?) {
        let described = Described {
            locked,
            columns: Vec::new(),
            primary_key: Vec::new(),
            unique: Vec::new(),
            foreign_keys: Vec::new(),
        };
        all.insert(*oid, described);
    }
    add_columns(server, &oids, &mut all)?;
    add_unique_indexes(server, &oids, &mut all)?;
    add_foreign_keys(server, &oids, &mut all)?;
    Ok(all)
}

/// Gives `add` each of `rows` with the relation whose oid is its first cell.
fn add_rows(
    rows: &[Row],
    all: &mut Descriptions,
    add: impl Fn(&Row, &mut Described) -> Result<()>,
) -> Result<()> {
    for row in rows {
        if let Some(described) = all.get_mut(&get(row, 0)?) {
            add(row, described)?;
        }
    }
    Ok(())
}

fn add_columns(server: &Server, oids: &Vec<u32>, all: &mut Descriptions) -> Result<()> {
    const COLUMNS: &str = "
        SELECT attrelid, attname::text, atttypid, atttypmod,
               pg_catalog.format_type(atttypid, atttypmod), NOT attnotnull
        FROM pg_catalog.pg_attribute
        WHERE attrelid = ANY ($1) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum";
    let rows = server.session.query(COLUMNS, &[oids])?;
    let type_of = |row: &Row| Ok((get(row, 2)?, get(row, 3)?));
    let types = rows.iter().map(type_of).collect::<Result<Vec<_>>>()?;
    server.types.load(&server.session, &types)?;
    add_rows(&rows, all, |row, described| {
        let (oid, modifier) = type_of(row)?;
        let sent = server.types.get(&server.session, oid, modifier)?;
        let column = Column {
            nullable: get(row, 5)?,
            ..sent.column(get(row, 1)?, get(row, 4)?)
        };
        described.columns.push((column, sent));
        Ok(())
    })
}

/// The columns of a query, which has to be one whole statement.
pub fn query_columns(server: &Server, query: &str) -> Result<Vec<(Column, ServerType)>> {
    const DECLARED: &str = "SELECT pg_catalog.format_type($1, $2)";
    let mut columns = Vec::new();
    for column in server.session.prepare(query)?.columns() {
        let (oid, modifier) = (column.type_().oid(), column.type_modifier());
        let sent = server.types.get(&server.session, oid, modifier)?;
        let declared = get(&server.session.one(DECLARED, &[&oid, &modifier])?, 0)?;
        columns.push((sent.column(column.name().to_owned(), declared), sent));
    }
    Ok(columns)
}

fn add_unique_indexes(server: &Server, oids: &Vec<u32>, all: &mut Descriptions) -> Result<()> {
    const UNIQUE: &str = "
        SELECT i.indrelid, c.relname::text, i.indisprimary,
               ARRAY(SELECT a.attname::text FROM pg_catalog.generate_series(0, i.indnkeyatts - 1) n
                     JOIN pg_catalog.pg_attribute a
                       ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n] ORDER BY n)
        FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
        WHERE i.indrelid = ANY ($1) AND i.indisunique AND i.indexprs IS NULL ORDER BY 2";
    // Before PostgreSQL 11, every column of an index is one of its key.
    let query = match server.version_number {
        ..110_000 => UNIQUE.replace("indnkeyatts", "indnatts"),
        _ => UNIQUE.to_owned(),
    };
    add_rows(
        &server.session.query(&query, &[oids])?,
        all,
        |row, described| {
            let (name, columns) = (get(row, 1)?, get(row, 3)?);
            let is_primary: bool = get(row, 2)?;
            if is_primary {
                described.primary_key = columns;
            } else {
                described.unique.push(UniqueIndex { name, columns });
            }
            Ok(())
        },
    )
}

fn add_foreign_keys(server: &Server, oids: &Vec<u32>, all: &mut Descriptions) -> Result<()> {
    const FOREIGN: &str = "
        SELECT conrelid,
               ARRAY(SELECT attname::text
                     FROM pg_catalog.unnest(conkey) WITH ORDINALITY k (number, place)
                     JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = number
                     ORDER BY place),
               confrelid,
               ARRAY(SELECT attname::text
                     FROM pg_catalog.unnest(confkey) WITH ORDINALITY k (number, place)
                     JOIN pg_catalog.pg_attribute ON attrelid = confrelid AND attnum = number
                     ORDER BY place)
        FROM pg_catalog.pg_constraint WHERE conrelid = ANY ($1) AND contype = 'f' ORDER BY conname";
    add_rows(
        &server.session.query(FOREIGN, &[oids])?,
        all,
        |row, described| {
            let oid: u32 = get(row, 2)?;
            // A key to a partitioned table is listed again for each partition.
            let mut relations = server.relations.iter();
            if let Some(other) =
                relations.find(|other| other.oid == oid && other.role != Role::Part)
            {
                described.foreign_keys.push(ForeignKey {
                    columns: get(row, 1)?,
                    table: other.qualified(),
                    referenced: get(row, 3)?,
                });
            }
            Ok(())
        },
    )
}
