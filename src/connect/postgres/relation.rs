//! A database's tables and views: listing, finding and locking them.

use tokio_postgres::Row;

use super::literal::literal;
use super::session::{Locking, Session, get};
use crate::base::{Error, Result, names};
use crate::connect::scan::Size;
use crate::connect::{Role, quoted};
use crate::value::Value;

/// A table or a view, as the server's catalog describes it.
#[derive(Clone)]
pub struct Relation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub role: Role,
    /// Whether other tables' rows are read through it, as through a view or a partitioned table.
    pub has_tables_below: bool,
    /// The table that it inherits all its columns from, and through which its rows are read too.
    pub inherits_from: Option<u32>,
    /// The `WHERE …` by which an extension tells its users' rows from those that it installs.
    pub dump_condition: Option<String>,
}

/// What was learned of a relation as it was locked.
pub struct Locked {
    /// The relation's size in pages, if a range of them can be read alone, as it can from
    /// PostgreSQL 14 on. Otherwise 0.
    pub pages: i64,
    /// Whether the relation, or one of its partitions, is a foreign table.
    pub is_foreign: bool,
    pub size: Size,
}

/// Lists the tables and views of every schema but the server's own.
pub fn list(session: &Session) -> Result<Vec<Relation>> {
    const RELATIONS: &str = "
        SELECT c.oid, n.nspname::text, c.relname::text, c.relkind IN ('v', 'm'),
            EXISTS (SELECT FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class p ON p.oid = inhparent
                WHERE inhrelid = c.oid AND p.relkind = 'p'),
            EXISTS (SELECT FROM pg_catalog.pg_depend d WHERE d.objid = c.oid AND d.deptype = 'e'
                AND d.classid = 'pg_catalog.pg_class'::pg_catalog.regclass),
            c.relkind = 'v' OR c.relkind IN ('r', 'p') AND c.relhassubclass,
            (SELECT nullif(e.extcondition[pg_catalog.array_position(e.extconfig, c.oid)], '')
             FROM pg_catalog.pg_extension e WHERE c.oid = ANY (e.extconfig) LIMIT 1),
            (SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid AND NOT EXISTS (
                SELECT attname FROM pg_catalog.pg_attribute
                WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                EXCEPT SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid = inhparent)
             ORDER BY inhseqno LIMIT 1)
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_' \
            AND n.nspname <> 'information_schema'
        ORDER BY 2, 3";
    session
        .query(RELATIONS, &[])?
        .iter()
        .map(read_relation)
        .collect()
}

/// Decodes a row of the query in [`list`].
fn read_relation(row: &Row) -> Result<Relation> {
    let is_view: bool = get(row, 3)?;
    let is_partition: bool = get(row, 4)?;
    let belongs_to_extension: bool = get(row, 5)?;
    let inherits_from = get::<Option<u32>>(row, 8)?.filter(|_| !is_partition);
    let role = if is_view {
        Role::View
    } else if is_partition {
        Role::Part
    } else if inherits_from.is_some() {
        Role::Heir
    } else if belongs_to_extension {
        Role::Auxiliary
    } else {
        Role::Table
    };
    Ok(Relation {
        oid: get(row, 0)?,
        schema: get(row, 1)?,
        name: get(row, 2)?,
        role,
        has_tables_below: get(row, 6)?,
        dump_condition: get(row, 7)?,
        inherits_from,
    })
}

/// The tables, at any remove, of which every row and column is read through `ancestor`.
pub fn heirs<'a>(relations: &'a [Relation], ancestor: &Relation) -> Vec<&'a Relation> {
    let mut heirs = Vec::new();
    if ancestor.has_tables_below && ancestor.dump_condition.is_none() {
        for child in relations
            .iter()
            .filter(|each| each.inherits_from == Some(ancestor.oid))
        {
            heirs.push(child);
            heirs.extend(self::heirs(relations, child));
        }
    }
    heirs
}

/// Finds the relation that a config means by `name`.
///
/// Exact spellings come before folded ones, which ignore case and separators. A name with no
/// schema is looked for along the search path only, as the server itself would.
pub fn find<'a>(
    relations: &'a [Relation],
    search_path: &[String],
    name: &str,
) -> Option<&'a Relation> {
    if let Some(found) = relations
        .iter()
        .find(|relation| relation.has_full_name(name))
    {
        return Some(found);
    }
    let mut on_path: Vec<&Relation> = Vec::new();
    for schema in search_path {
        on_path.extend(
            relations
                .iter()
                .filter(|relation| relation.schema == *schema),
        );
    }
    if let Some(found) = on_path
        .iter()
        .copied()
        .find(|relation| relation.has_bare_name(name))
    {
        return Some(found);
    }
    let Some((schema, bare_name)) = name.split_once('.') else {
        return find_folded(&on_path, name);
    };
    let in_schema: Vec<&Relation> = relations
        .iter()
        .filter(|relation| relation.schema.eq_ignore_ascii_case(schema))
        .collect();
    find_folded(&in_schema, bare_name)
}

fn find_folded<'a>(candidates: &[&'a Relation], name: &str) -> Option<&'a Relation> {
    let index = names::find(
        name,
        candidates.iter().map(|relation| relation.name.as_str()),
    )?;
    Some(candidates[index])
}

/// SQL that is true if any relation in the array `oids` has other files than the snapshot's
/// catalog says.
///
/// No snapshot protects from TRUNCATE or a rewriting ALTER: the table would read as empty. A lock
/// keeps those away from now on, and a new file shows one that came before the lock.
fn any_rewritten(oids: &str) -> String {
    format!(
        "EXISTS (SELECT FROM pg_catalog.pg_class r WHERE r.oid = ANY ({oids}) \
         AND r.relkind IN ('r', 'm')
                 AND r.relfilenode NOT IN (0, pg_catalog.pg_relation_filenode(r.oid)))"
    )
}

/// SQL for the array of every relation that this connection has locked.
const ALL_LOCKED: &str =
    "ARRAY(SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid())";

fn rewritten_error() -> Error {
    Error::new("it was replaced, emptied or rewritten after the snapshot was taken")
        .help("run again")
}

/// Locks the tables that a query reads, until the snapshot ends. The query is planned, since only
/// its plan shows which partitions it reads.
pub fn lock_query(session: &Session, from: &str) -> Result<()> {
    let query = format!(
        "SELECT {}, (SELECT 1 FROM {from} LIMIT 0)",
        any_rewritten(ALL_LOCKED)
    );
    let statement = None;
    let locked = session.locking(&[Locking { statement, query }], check_not_rewritten);
    locked.map(drop)
}

fn check_not_rewritten(row: &Row) -> Result<()> {
    let is_rewritten: bool = get(row, 0)?;
    if is_rewritten {
        return Err(rewritten_error());
    }
    Ok(())
}

/// Locks the relations and the tables below them until the snapshot ends, and fails if one was
/// replaced or rewritten since the snapshot was taken.
pub fn lock(session: &Session, relations: &[&Relation]) -> Result<Vec<Locked>> {
    let locks: Vec<Locking> = relations
        .iter()
        .map(|relation| relation.locking())
        .collect();
    session.locking(&locks, |row| {
        check_not_rewritten(row)?;
        // A table that was never analysed has -1 rows.
        let size = |index: usize| {
            Ok(get::<Option<i64>>(row, index)?.and_then(|size| size.try_into().ok()))
        };
        Ok(Locked {
            pages: get(row, 1)?,
            is_foreign: get(row, 2)?,
            size: Size {
                rows: size(3)?,
                bytes: size(4)?,
            },
        })
    })
}

impl Relation {
    /// Whether `text` is the schema and name, as in `app.orders`, `app."orders"` or
    /// `"app"."orders"`.
    fn has_full_name(&self, text: &str) -> bool {
        self.may_be_named_by(text)
            && (text == self.qualified()
                || text == self.sql()
                || text == format!("{}.{}", self.schema, quoted(&self.name)))
    }

    /// Whether `text` is the name with no schema, as in `orders` or `"orders"`.
    fn has_bare_name(&self, text: &str) -> bool {
        self.may_be_named_by(text) && (text == self.name || text == quoted(&self.name))
    }

    /// Rules out most texts without building any spelling, which is slow among thousands of tables.
    ///
    /// Every spelling ends in the name and perhaps a closing quote, unless the name holds a quote
    /// itself, which quoting doubles.
    fn may_be_named_by(&self, text: &str) -> bool {
        text.trim_end_matches('"').ends_with(self.name.as_str()) || self.name.contains('"')
    }

    /// The schema and name as reports show them. A part is quoted only if it holds a dot.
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

    /// The schema and name as SQL needs them, both quoted.
    pub fn sql(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.name))
    }

    /// SQL to put after FROM to read the relation, without any rows that an extension installed.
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

    /// What [`lock`] sends for the relation.
    ///
    /// Indexes are not locked: they would fill the server's table of locks, which all clients
    /// share. A query's plan locks every index, so the `locked` of the WITH here is parsed and
    /// never used.
    fn locking(&self) -> Locking {
        let (sql, oid) = (self.sql(), self.oid);
        let name = literal(&Value::text(&sql));
        let is_stored = match self.dump_condition {
            Some(_) => "false",
            None => "c.relkind IN ('r', 'm') AND NOT c.relhassubclass",
        };
        let oids_to_check = if self.has_tables_below {
            ALL_LOCKED
        } else {
            "ARRAY[c.oid]"
        };
        let query = format!(
            "WITH RECURSIVE locked AS (SELECT FROM {sql}),
                 family (oid) AS (SELECT {oid}::pg_catalog.oid
                     UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family \
                         ON inhparent = family.oid)
             SELECT {name}::text::pg_catalog.regclass::oid <> c.oid OR {},
                 CASE WHEN {is_stored}
                     AND pg_catalog.current_setting('server_version_num')::int >= 140000
                 THEN pg_catalog.pg_relation_size(c.oid) / \
                     pg_catalog.current_setting('block_size')::int ELSE 0 END,
                 EXISTS (SELECT FROM pg_catalog.pg_foreign_table JOIN family \
                     ON ftrelid = family.oid),
                 CASE WHEN {is_stored} THEN c.reltuples::pg_catalog.int8 END,
                 CASE WHEN {is_stored} THEN pg_catalog.pg_table_size(c.oid) END
             FROM pg_catalog.pg_class c WHERE c.oid = {oid}::pg_catalog.oid",
            any_rewritten(oids_to_check),
        );
        let statement = self
            .has_tables_below
            .then(|| format!("LOCK TABLE {sql} IN ACCESS SHARE MODE"));
        Locking { statement, query }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(oid: u32, schema: &str, name: &str) -> Relation {
        Relation {
            oid,
            schema: schema.to_owned(),
            name: name.to_owned(),
            role: Role::Table,
            has_tables_below: false,
            dump_condition: None,
            inherits_from: None,
        }
    }

    #[test]
    fn a_relation_is_found_by_each_of_its_spellings() {
        let relations = [
            table(1, "app", "orders"),
            table(2, "public", "orders"),
            table(3, "public", "a\"b"),
            table(4, "app", "line_items"),
        ];
        let search_path = ["public".to_owned()];
        let oid = |name: &str| find(&relations, &search_path, name).map(|found| found.oid);
        assert_eq!(oid("app.orders"), Some(1));
        assert_eq!(oid(r#"app."orders""#), Some(1));
        assert_eq!(oid(r#""app"."orders""#), Some(1));
        assert_eq!(oid("orders"), Some(2));
        assert_eq!(oid(r#""orders""#), Some(2));
        assert_eq!(oid(r#""a""b""#), Some(3));
        assert_eq!(oid("APP.LineItems"), Some(4));
        assert_eq!(oid("line_items"), None);
    }
}
