//! A database's tables and views: listing, finding and locking them.

use tokio_postgres::Row;

use super::session::{Session, get};
use crate::base::{Error, Result, names};
use crate::connect::{Role, quoted};

#[derive(Clone)]
pub struct Relation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub role: Role,
    /// Other tables' rows are read through it, as through a view or a partitioned table.
    has_tables_below: bool,
    /// The `WHERE …` by which an extension tells its users' rows from those that it installs.
    pub dump_condition: Option<String>,
}

/// What was learned of a relation as it was locked.
pub struct Locked {
    /// Its size, if a range of its pages can be read alone, as from version 14. Otherwise 0.
    pub pages: i64,
    /// It is a foreign table, or one of its partitions is.
    pub is_foreign: bool,
}

pub fn list(session: &Session) -> Result<Vec<Relation>> {
    const RELATIONS: &str = "
        SELECT c.oid, n.nspname::text, c.relname::text, c.relkind IN ('v', 'm'), c.relispartition,
            EXISTS (SELECT FROM pg_catalog.pg_depend d WHERE d.objid = c.oid AND d.deptype = 'e'
                AND d.classid = 'pg_catalog.pg_class'::pg_catalog.regclass),
            c.relkind = 'v' OR c.relkind IN ('r', 'p') AND c.relhassubclass,
            (SELECT nullif(e.extcondition[pg_catalog.array_position(e.extconfig, c.oid)], '')
             FROM pg_catalog.pg_extension e WHERE c.oid = ANY (e.extconfig) LIMIT 1)
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
        ORDER BY 2, 3";
    let relation = |row: &Row| {
        let (is_view, is_partition, of_extension) = (get(row, 3)?, get(row, 4)?, get(row, 5)?);
        let role = match (is_view, is_partition, of_extension) {
            (true, ..) => Role::View,
            (_, true, _) => Role::Part,
            (.., true) => Role::Auxiliary,
            _ => Role::Table,
        };
        Ok(Relation {
            oid: get(row, 0)?,
            schema: get(row, 1)?,
            name: get(row, 2)?,
            role,
            has_tables_below: get(row, 6)?,
            dump_condition: get(row, 7)?,
        })
    };
    session
        .query(RELATIONS, &[])?
        .iter()
        .map(relation)
        .collect()
}

/// A name with no schema is looked for along the search path only, as the server itself would.
pub fn find<'a>(
    relations: &'a [Relation],
    search_path: &[String],
    name: &str,
) -> Option<&'a Relation> {
    let spellings = |each: &Relation| {
        [
            each.qualified(),
            each.sql(),
            format!("{}.{}", each.schema, quoted(&each.name)),
        ]
    };
    let on_path: Vec<&Relation> = search_path
        .iter()
        .flat_map(|schema| relations.iter().filter(move |each| each.schema == *schema))
        .collect();
    let exact = relations
        .iter()
        .find(|each| spellings(each).iter().any(|spelling| spelling == name));
    let exact = exact.or(on_path
        .iter()
        .copied()
        .find(|each| each.name == name || quoted(&each.name) == name));
    exact.or_else(|| {
        let (candidates, name) = match name.split_once('.') {
            Some((schema, name)) => (
                relations
                    .iter()
                    .filter(|each| each.schema.eq_ignore_ascii_case(schema))
                    .collect(),
                name,
            ),
            None => (on_path, name),
        };
        names::find(name, candidates.iter().map(|each| each.name.as_str()))
            .map(|index| candidates[index])
    })
}

/// SQL that is true if any of the relations `oids`, an array, has other files than the snapshot's catalog says.
///
/// No snapshot protects from TRUNCATE or a rewriting ALTER: the table would read as empty. A lock keeps those away
/// from now on, and a new file shows one that came before it.
fn any_rewritten(oids: &str) -> String {
    format!(
        "EXISTS (SELECT FROM pg_catalog.pg_class r WHERE r.oid = ANY ({oids}) AND r.relkind IN ('r', 'm')
                 AND r.relfilenode NOT IN (0, pg_catalog.pg_relation_filenode(r.oid)))"
    )
}

const ALL_LOCKED: &str =
    "ARRAY(SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid())";

fn rewritten() -> Error {
    Error::new("it was replaced, emptied or rewritten after the snapshot was taken")
        .help("run again")
}

/// Locks the tables that a query reads to the end. Only its plan shows which partitions those are.
pub fn lock_query(session: &Session, from: &str) -> Result<()> {
    let query = format!(
        "SELECT {}, (SELECT 1 FROM {from} LIMIT 0)",
        any_rewritten(ALL_LOCKED)
    );
    session.locking(None, &query, &[], |row| {
        if get(row, 0)? {
            Err(rewritten())
        } else {
            Ok(())
        }
    })
}

impl Relation {
    pub fn qualified(&self) -> String {
        let part = |name: &str| {
            if name.contains('.') {
                quoted(name)
            } else {
                name.to_owned()
            }
        };
        format!("{}.{}", part(&self.schema), part(&self.name))
    }

    pub fn sql(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.name))
    }

    /// What stands after FROM to read its users' rows.
    pub fn from(&self) -> String {
        match &self.dump_condition {
            Some(condition) => format!(
                "(SELECT * FROM {} {condition}\n) AS {}",
                self.sql(),
                quoted(&self.name)
            ),
            None => self.sql(),
        }
    }

    /// Locks it and the tables below it to the end, but not their indexes: those would fill the server's table of
    /// locks, which all clients share. A query's plan locks every index, so the WITH here is parsed and never used.
    pub fn lock(&self, session: &Session) -> Result<Locked> {
        let sql = self.sql();
        let query = format!(
            "WITH RECURSIVE locked AS (SELECT FROM {sql}),
                 family (oid) AS (SELECT $2::pg_catalog.oid
                     UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = family.oid)
             SELECT $1::text::pg_catalog.regclass::oid <> c.oid OR {},
                 CASE WHEN c.relkind IN ('r', 'm') AND NOT c.relhassubclass
                     AND pg_catalog.current_setting('server_version_num')::int >= 140000
                 THEN pg_catalog.pg_relation_size(c.oid) / pg_catalog.current_setting('block_size')::int ELSE 0 END,
                 EXISTS (SELECT FROM pg_catalog.pg_foreign_table JOIN family ON ftrelid = family.oid)
             FROM pg_catalog.pg_class c WHERE c.oid = $2",
            any_rewritten(if self.has_tables_below { ALL_LOCKED } else { "ARRAY[c.oid]" }),
        );
        let below = self
            .has_tables_below
            .then(|| format!("LOCK TABLE {sql} IN ACCESS SHARE MODE"));
        session.locking(below.as_deref(), &query, &[&sql, &self.oid], |row| {
            if get(row, 0)? {
                return Err(rewritten());
            }
            let pages = if self.dump_condition.is_some() {
                0
            } else {
                get(row, 1)?
            };
            Ok(Locked {
                pages,
                is_foreign: get(row, 2)?,
            })
        })
    }
}
