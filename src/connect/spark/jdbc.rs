//! PostgreSQL's tables, read by the cluster through JDBC.
//!
//! Spark's own mapping rounds a `numeric` with no limit, and passes dates through its machines'
//! zone and calendar. So the server sends each cell's text, and Spark casts that, failing where it
//! cannot.

use std::sync::Arc;

use super::rows::{Select, SparkColumn};
use super::{Session, Source, fresh_name};
use crate::base::{Error, Result};
use crate::config::FileFormat;
use crate::connect::{Connection, Listed, Object, Role, Table, quoted};

/// A PostgreSQL database as a location that the cluster reads.
struct Jdbc {
    session: Arc<dyn Session>,
    url: String,
    tables: Vec<JdbcTable>,
    has_large_objects: bool,
}

/// A table or a view, as PostgreSQL's catalog describes it.
struct JdbcTable {
    listed: Listed,
    oid: String,
    /// The schema and name, quoted for PostgreSQL.
    sql_name: String,
    /// Whether the table, or one of its partitions, is a foreign table.
    is_foreign: bool,
}

impl JdbcTable {
    /// Decodes a row of the list of tables. `server` identifies the database that it is in.
    fn from_row(row: [String; 5], server: &str) -> JdbcTable {
        let [oid, schema, bare, role, is_foreign] = row;
        let name = format!("{schema}.{bare}");
        let short = if schema == "public" {
            bare.clone()
        } else {
            name.clone()
        };
        let role = match role.as_str() {
            "view" => Role::View,
            "partition" => Role::Part,
            _ => Role::Table,
        };
        let listed = Listed {
            name,
            short,
            role,
            ..Listed::named(&bare, format!("jdbc {server} {oid}"))
        };
        JdbcTable {
            listed,
            oid,
            sql_name: format!("{}.{}", quoted(&schema), quoted(&bare)),
            is_foreign: is_foreign == "true",
        }
    }
}

/// Makes a view in Spark of a query that PostgreSQL runs, and returns the view's name.
fn view(session: &dyn Session, url: &str, query: &str) -> Result<String> {
    const BEGIN: &str = "SET row_security = off; SET TimeZone = 'UTC'; SET extra_float_digits = 3; \
         SET default_transaction_read_only = on";
    let table = format!("({query}) AS query");
    let options = [
        ("url", url),
        ("dbtable", &table),
        ("driver", "org.postgresql.Driver"),
        ("fetchsize", "10000"),
        ("sessionInitStatement", BEGIN),
        ("pushDownPredicate", "false"),
    ];
    let name = fresh_name();
    let source = Source::Read {
        format: "jdbc",
        path: None,
        schema: None,
        options: &options,
    };
    session.view(&name, source)?;
    Ok(name)
}

/// Has PostgreSQL run a small query of `N` columns, and returns its rows as text.
fn rows<const N: usize>(session: &dyn Session, url: &str, query: &str) -> Result<Vec<[String; N]>> {
    let rows = session.texts(&format!("SELECT * FROM {}", view(session, url, query)?))?;
    rows.into_iter()
        .map(|row| {
            row.try_into()
                .map_err(|_| Error::new("the server's catalog gave an unexpected answer"))
        })
        .collect()
}

pub fn connect(session: Arc<dyn Session>, url: &str) -> Result<Arc<dyn Connection>> {
    const TABLES: &str = "
        SELECT c.oid::text, n.nspname::text, c.relname::text, \
            CASE WHEN c.relkind IN ('v', 'm') THEN 'view' \
            WHEN c.relispartition THEN 'partition' ELSE 'table' END AS role,
            (c.oid IN (WITH RECURSIVE above (oid) AS \
                (SELECT ftrelid FROM pg_catalog.pg_foreign_table
                UNION SELECT inhparent FROM pg_catalog.pg_inherits JOIN above \
                    ON inhrelid = above.oid) TABLE above))::text AS is_foreign
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_' \
            AND n.nspname <> 'information_schema' ORDER BY 2, 3";
    const SERVER: &str =
        "SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text || '/' \
         || pg_catalog.current_database() AS id,
        (EXISTS (SELECT FROM pg_catalog.pg_largeobject_metadata))::text AS has_large_objects";
    if !url.starts_with("jdbc:postgresql://") {
        return Err(
            Error::new("through JDBC, only PostgreSQL can be read exactly").help(
                "for another server, make a table of Spark's catalog, and check its types yourself",
            ),
        );
    }
    let [server, has_large_objects] = rows::<2>(&*session, url, SERVER)?
        .pop()
        .ok_or_else(|| Error::new("the server did not say which it is"))?;
    let tables = rows::<5>(&*session, url, TABLES)?
        .into_iter()
        .map(|row| JdbcTable::from_row(row, &server))
        .collect();
    Ok(Arc::new(Jdbc {
        session,
        url: url.to_owned(),
        tables,
        has_large_objects: has_large_objects == "true",
    }))
}

/// The Spark type that holds each value of a PostgreSQL type exactly, or else fails on that value.
///
/// Returns `None` if there is no such type, as for any array.
fn spark_type(declared: &str) -> Option<String> {
    if declared.ends_with(']') {
        return None;
    }
    let (base, arguments) = declared.split_once('(').unwrap_or((declared, ""));
    let is_timestamp = base.starts_with("timestamp");
    let name = match base {
        "numeric" => return decimal_type(arguments.trim_end_matches(')')),
        "smallint" | "bigint" | "boolean" | "date" => base,
        "integer" => "int",
        "real" => "float",
        "double precision" => "double",
        "text" | "character varying" | "character" | "uuid" => "string",
        "bytea" => "binary",
        _ if is_timestamp && declared.ends_with("without time zone") => "timestamp_ntz",
        _ if is_timestamp && declared.ends_with("with time zone") => "timestamp",
        _ => return None,
    };
    Some(name.to_owned())
}

/// Spark's decimal type for the `arguments` of a `numeric`, such as `10,2`, if it has one.
fn decimal_type(arguments: &str) -> Option<String> {
    const MAX_PRECISION: u8 = 38;
    let (precision, scale) = arguments.split_once(',')?;
    let precision: u8 = precision.parse().ok()?;
    let scale: u8 = scale.parse().ok()?;
    if scale > precision || precision > MAX_PRECISION {
        return None;
    }
    Some(format!("decimal({precision},{scale})"))
}

/// Returns what PostgreSQL selects to send a column, and the column as Spark casts it back.
fn transfer_column(name: &str, declared: String) -> (String, SparkColumn) {
    let exact_type = spark_type(&declared);
    let cast_to = exact_type.as_deref().unwrap_or("string");
    let selected = if cast_to == "binary" {
        quoted(name)
    } else {
        format!("{}::text", quoted(name))
    };
    let mut sent = super::quoted(name);
    if cast_to == "date" {
        // Spark's cast would read a date and drop the " BC" after it. It fails on "BC" alone.
        sent = format!("if({sent} LIKE '% BC', 'BC', {sent})");
    }
    let mut column = SparkColumn::new(name, format!("CAST({sent} AS {cast_to})"), cast_to);
    if exact_type.is_none() {
        column.sql = Err(format!("Spark has no exact type for {declared}"));
    }
    column.column.declared = declared;
    (selected, column)
}

impl Connection for Jdbc {
    fn label(&self) -> String {
        crate::base::secrets::masked_location(self.url.split('?').next().unwrap_or_default())
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        Ok(self
            .tables
            .iter()
            .map(|table| table.listed.clone())
            .collect())
    }

    fn inventory(&self) -> Result<Vec<Object>> {
        let mut objects: Vec<Object> = self.tables()?.into_iter().map(Object::from).collect();
        if self.has_large_objects {
            let reason = "Large objects cannot be read through JDBC. Compare them with no `engine`";
            objects.push(Object::unreadable("pg_largeobject", reason));
        }
        Ok(objects)
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let Some(index) = Listed::find(name, self.tables.iter().map(|table| &table.listed)) else {
            return Ok(None);
        };
        let JdbcTable {
            listed,
            oid,
            sql_name,
            is_foreign,
        } = &self.tables[index];
        let query = format!(
            "SELECT attname::text, pg_catalog.format_type(atttypid, atttypmod), \
             (attnum = ANY (i.indkey))::text AS in_key
             FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_index i \
                 ON i.indrelid = attrelid AND i.indisprimary
             WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        );
        let mut selected = Vec::new();
        let mut columns = Vec::new();
        let mut primary_key = Vec::new();
        for [name, declared, in_key] in rows::<3>(&*self.session, &self.url, &query)? {
            let (expression, column) = transfer_column(&name, declared);
            selected.push(expression);
            columns.push(column);
            if in_key == "true" {
                primary_key.push(name);
            }
        }
        let from = view(
            &*self.session,
            &self.url,
            &format!("SELECT {} FROM {sql_name}", selected.join(", ")),
        )?;
        let select = Select {
            session: self.session.clone(),
            from,
            columns,
            is_fixed: false,
        };
        let table = select.table(Some(&listed.name), &self.label(), listed.identity.clone());
        let computed = if listed.role == Role::View {
            Some("a view")
        } else if *is_foreign {
            Some("a foreign table")
        } else {
            None
        };
        Ok(Some(Arc::new(Table {
            primary_key,
            computed,
            ..table
        })))
    }
}

#[cfg(test)]
mod tests {
    use super::spark_type;

    #[test]
    fn a_type_is_mapped_only_if_spark_holds_it_exactly() {
        for (declared, expected) in [
            ("numeric(38,2)", Some("decimal(38,2)")),
            ("numeric(39,2)", None),
            ("numeric(2,5)", None),
            ("numeric", None),
            ("character varying(20)", Some("string")),
            ("character varying(20)[]", None),
            ("timestamp(3) without time zone", Some("timestamp_ntz")),
            ("timestamp with time zone", Some("timestamp")),
            ("time with time zone", None),
        ] {
            assert_eq!(spark_type(declared).as_deref(), expected, "{declared}");
        }
    }
}
