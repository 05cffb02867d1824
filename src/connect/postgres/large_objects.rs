//! Large objects, whose content is in a catalog while tables hold only their numbers.
//!
//! An `oid` cell that refers to a large object is read as that object's bytes. The objects that no
//! such cell refers to make a table of their own.

use super::session::{Session, get};
use crate::base::Result;

/// What a config calls the table of the large objects that no `oid` column refers to.
pub const TABLE: &str = "pg_largeobject";

/// What reports call the type of a column that is read as large objects.
pub const TYPE_NAME: &str = "large object";

/// The first byte of a cell from [`Access::cell`] whose other bytes are a large object's content.
pub const CONTENT_FOLLOWS: u8 = 1;
/// The first byte of a cell from [`Access::cell`] whose number refers to no large object.
pub const NUMBER_FOLLOWS: u8 = 0;

/// How this user can read large objects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// From the catalog of their pages, as `pg_read_all_data` allows.
    Pages,
    /// By `lo_get`, which needs a right on each object.
    Function,
}

impl Access {
    /// Asks the server how this user can read them. Returns `None` if the database has no large
    /// object.
    pub fn of(session: &Session) -> Result<Option<Access>> {
        const MAY_READ_PAGES: &str =
            "SELECT pg_catalog.has_table_privilege('pg_catalog.pg_largeobject', 'SELECT')
            FROM pg_catalog.pg_largeobject_metadata LIMIT 1";
        let Some(row) = session.query(MAY_READ_PAGES, &[])?.pop() else {
            return Ok(None);
        };
        let may_read_pages: bool = get(&row, 0)?;
        if may_read_pages {
            Ok(Some(Access::Pages))
        } else {
            Ok(Some(Access::Function))
        }
    }

    /// SQL for the bytes of the large object whose number is the SQL `number`.
    ///
    /// The names inside it hold a space, so that they hide no usual column.
    fn content(self, number: &str) -> String {
        match self {
            Access::Function => format!("pg_catalog.lo_get({number})"),
            // A page may be short or absent, and the gap before the next then reads as zeros.
            Access::Pages => format!(
                "(SELECT coalesce(pg_catalog.string_agg(
                        pg_catalog.decode(pg_catalog.repeat('00', \"page gap\"), 'hex') \
                            || \"page bytes\", '' ORDER BY \"page start\"), '')
                    FROM (SELECT *, \"page start\" - coalesce(
                              pg_catalog.lag(\"page start\" + pg_catalog.length(\"page bytes\")) \
                                  OVER (ORDER BY \"page start\"), 0) AS \"page gap\"
                          FROM (SELECT loid AS \"large object\", data AS \"page bytes\",
                                       pageno * \
                                           (pg_catalog.current_setting('block_size')::int / 4) \
                                           AS \"page start\"
                                FROM pg_catalog.pg_largeobject) AS \"all pages\"
                          WHERE \"large object\" = {number}) AS \"own pages\")"
            ),
        }
    }

    /// SQL for a cell of an `oid` column: the object's bytes, or the number itself if there is no
    /// such object. The first byte says which of the two follows.
    pub fn cell(self, column: &str) -> String {
        format!(
            "CASE WHEN {} THEN pg_catalog.decode('{CONTENT_FOLLOWS:02x}', 'hex') || {}
              ELSE pg_catalog.decode('{NUMBER_FOLLOWS:02x}', 'hex') \
                  || pg_catalog.oidsend({column}) END",
            exists(column),
            self.content(column)
        )
    }

    /// SQL to put after FROM, for the `id` and `content` of the objects that no `oid` column refers
    /// to.
    pub fn unreferenced(self, session: &Session) -> Result<String> {
        // This gives an EXCEPT clause for each `oid` column that the user can read in full. If a
        // column is left out here, its objects count as unreferenced, so the audit asks for more
        // and not less.
        const EXCEPT_CLAUSES: &str = "
            SELECT pg_catalog.format(' EXCEPT SELECT %I::pg_catalog.oid FROM %s', a.attname, \
                c.oid::pg_catalog.regclass)
            FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
                JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
                    JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
            WHERE 'pg_catalog.oid'::pg_catalog.regtype IN (t.oid, t.typbasetype) AND a.attnum > 0 \
                AND NOT a.attisdropped
                AND c.relkind IN ('r', 'p') AND NOT EXISTS (SELECT FROM pg_catalog.pg_inherits
                    JOIN pg_catalog.pg_class p ON p.oid = inhparent WHERE inhrelid = c.oid AND p.relkind = 'p') \
                    AND NOT pg_catalog.row_security_active(c.oid)
                AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
                AND NOT EXISTS (SELECT FROM pg_catalog.pg_extension e \
                    WHERE c.oid = ANY (e.extconfig))
                AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') \
                    AND pg_catalog.has_table_privilege(c.oid, 'SELECT')";
        let excepts = session
            .query(EXCEPT_CLAUSES, &[])?
            .iter()
            .map(|row| get::<String>(row, 0))
            .collect::<Result<String>>()?;
        Ok(format!(
            "(SELECT id, {} AS content \
             FROM (SELECT oid AS id FROM pg_catalog.pg_largeobject_metadata{excepts}) AS ids) \
             AS {TABLE}",
            self.content("id")
        ))
    }
}

/// SQL that is true where `column` is the number of a large object.
pub fn exists(column: &str) -> String {
    format!(
        "EXISTS (SELECT FROM (SELECT oid AS \"large object\" \
         FROM pg_catalog.pg_largeobject_metadata) AS \"all objects\"
                   WHERE \"large object\" = {column})"
    )
}
