//! What the catalog says of one relation: its columns and its constraints.

use super::large_objects;
use super::relation::Relation;
use super::server::Server;
use super::session::get;
use super::types::ServerType;
use crate::base::Result;
use crate::connect::{Column, ForeignKey, Role, Table, UniqueIndex};

pub fn columns(server: &Server, relation: &Relation) -> Result<Vec<(Column, ServerType)>> {
    const COLUMNS: &str = "
        SELECT attname::text, atttypid, atttypmod, pg_catalog.format_type(atttypid, atttypmod),
               NOT attnotnull
        FROM pg_catalog.pg_attribute
        WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
    let mut columns = Vec::new();
    for row in server.session.query(COLUMNS, &[&relation.oid])? {
        let sent = server
            .types
            .get(&server.session, get(&row, 1)?, get(&row, 2)?)?;
        let column = Column {
            nullable: get(&row, 4)?,
            ..sent.column(get(&row, 0)?, get(&row, 3)?)
        };
        columns.push((column, sent));
    }
    Ok(columns)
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

/// Gives `table` the primary key and the unique indexes of `relation`.
pub fn add_unique_indexes(server: &Server, relation: &Relation, table: &mut Table) -> Result<()> {
    const UNIQUE: &str = "
        SELECT c.relname::text, i.indisprimary,
               ARRAY(SELECT a.attname::text FROM pg_catalog.generate_series(0, i.indnkeyatts - 1) n
                     JOIN pg_catalog.pg_attribute a
                       ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n] ORDER BY n)
        FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
        WHERE i.indrelid = $1 AND i.indisunique AND i.indexprs IS NULL ORDER BY 1";
    for row in server.session.query(UNIQUE, &[&relation.oid])? {
        let is_primary: bool = get(&row, 1)?;
        if is_primary {
            table.primary_key = get(&row, 2)?;
            // The rows of a table that inherits from it are read too, and may repeat its keys.
            // And two large objects have different numbers, but may hold the same bytes.
            let is_large_object = |column: &Column| {
                column.declared == large_objects::TYPE_NAME
                    && table.primary_key.contains(&column.name)
            };
            table.enforces_primary_key =
                !relation.has_tables_below && !table.columns.iter().any(is_large_object);
        } else {
            table.unique.push(UniqueIndex {
                name: get(&row, 0)?,
                columns: get(&row, 2)?,
            });
        }
    }
    Ok(())
}

pub fn foreign_keys(server: &Server, relation: &Relation) -> Result<Vec<ForeignKey>> {
    const FOREIGN: &str = "
        SELECT ARRAY(SELECT attname::text
                     FROM pg_catalog.unnest(conkey) WITH ORDINALITY k (number, place)
                     JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = number
                     ORDER BY place),
               confrelid,
               ARRAY(SELECT attname::text
                     FROM pg_catalog.unnest(confkey) WITH ORDINALITY k (number, place)
                     JOIN pg_catalog.pg_attribute ON attrelid = confrelid AND attnum = number
                     ORDER BY place)
        FROM pg_catalog.pg_constraint WHERE conrelid = $1 AND contype = 'f' ORDER BY conname";
    let mut keys = Vec::new();
    for row in server.session.query(FOREIGN, &[&relation.oid])? {
        let oid: u32 = get(&row, 1)?;
        // A key to a partitioned table is listed again for each partition.
        let mut referenced = server
            .relations
            .iter()
            .filter(|other| other.role != Role::Part);
        if let Some(other) = referenced.find(|other| other.oid == oid) {
            keys.push(ForeignKey {
                columns: get(&row, 0)?,
                table: other.qualified(),
                referenced: get(&row, 2)?,
            });
        }
    }
    Ok(keys)
}
