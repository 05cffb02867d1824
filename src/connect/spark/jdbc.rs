//! PostgreSQL's tables, read by the cluster through JDBC.
//!
//! Spark's own mapping rounds a `numeric` with no limit, and passes dates through its machines' zone and calendar.
//! So the server sends each cell's text, and Spark casts that, failing where it cannot.

use std::sync::Arc;

use super::rows::{Select, SparkColumn};
use super::{Session, Source, fresh_name};
use crate::base::{Error, Result};
use crate::config::FileFormat;
use crate::connect::{Connection, Listed, Object, Role, Table, quoted};

struct Jdbc {
    session: Arc<Session>,
    url: String,
    tables: Vec<JdbcTable>,
    has_large_objects: bool,
}

struct JdbcTable {
    listed: Listed,
    oid: String,
    sql_name: String,
    is_foreign: bool,
}

fn view(session: &Session, url: &str, query: &str) -> Result<String> {
    const BEGIN: &str = "SET row_security = off; SET TimeZone = 'UTC'; SET extra_float_digits = 3; SET default_transaction_read_only = on";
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
    session
        .view(
            &name,
            Source::Read {
                format: "jdbc",
                path: None,
                schema: None,
                options: &options,
            },
        )
        .map(|_| name)
}

fn rows<const N: usize>(session: &Session, url: &str, query: &str) -> Result<Vec<[String; N]>> {
    let rows = session.texts(&format!("SELECT * FROM {}", view(session, url, query)?))?;
    rows.into_iter()
        .map(|row| {
            row.try_into()
                .map_err(|_| Error::new("the server's catalog gave an unexpected answer"))
        })
        .collect()
}

pub fn connect(session: Arc<Session>, url: &str) -> Result<Arc<dyn Connection>> {
    const TABLES: &str = "
        SELECT c.oid::text, n.nspname::text, c.relname::text, CASE WHEN c.relkind IN ('v', 'm') THEN 'view' WHEN c.relispartition THEN 'partition' ELSE 'table' END AS role,
            (c.oid IN (WITH RECURSIVE above (oid) AS (SELECT ftrelid FROM pg_catalog.pg_foreign_table
                UNION SELECT inhparent FROM pg_catalog.pg_inherits JOIN above ON inhrelid = above.oid) TABLE above))::text AS is_foreign
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' ORDER BY 2, 3";
    const SERVER: &str = "SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text || '/' || pg_catalog.current_database() AS id,
        (EXISTS (SELECT FROM pg_catalog.pg_largeobject_metadata))::text AS has_large_objects";
    if !url.starts_with("jdbc:postgresql://") {
        return Err(
            Error::new("through JDBC, only PostgreSQL can be read exactly").help(
                "for another server, make a table of Spark's catalog, and check its types yourself",
            ),
        );
    }
    let [server, has_large_objects] = rows(&session, url, SERVER)?
        .pop()
        .ok_or_else(|| Error::new("the server did not say which it is"))?;
    let table = |[oid, schema, bare, role, is_foreign]: [String; 5]| {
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
        let sql_name = format!("{}.{}", quoted(&schema), quoted(&bare));
        JdbcTable {
            listed,
            oid,
            sql_name,
            is_foreign: is_foreign == "true",
        }
    };
    let tables = rows(&session, url, TABLES)?
        .into_iter()
        .map(table)
        .collect();
    Ok(Arc::new(Jdbc {
        session,
        url: url.to_owned(),
        tables,
        has_large_objects: has_large_objects == "true",
    }))
}

/// The type of Spark's that holds every value of a type of PostgreSQL's, or fails on it.
fn spark_type(declared: &str) -> Option<String> {
    let (outer, inner) = declared.split_once('(').unwrap_or((declared, ""));
    let digits = inner
        .trim_end_matches(')')
        .split_once(',')
        .and_then(|(all, scale)| Some((all.parse::<u8>().ok()?, scale.parse::<u8>().ok()?)));
    Some(match outer {
        "numeric" => digits
            .filter(|(all, scale)| scale <= all && *all <= 38)
            .map(|(all, scale)| format!("decimal({all},{scale})"))?,
        "smallint" | "bigint" | "boolean" | "date" => outer.to_owned(),
        "integer" => "int".to_owned(),
        "real" => "float".to_owned(),
        "double precision" => "double".to_owned(),
        "text" | "character varying" | "character" | "uuid" => "string".to_owned(),
        "bytea" => "binary".to_owned(),
        _ if outer.starts_with("timestamp") && declared.ends_with("without time zone") => {
            "timestamp_ntz".to_owned()
        }
        _ if outer.starts_with("timestamp") && declared.ends_with("with time zone") => {
            "timestamp".to_owned()
        }
        _ => return None,
    })
    .filter(|_| !declared.ends_with(']'))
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
            "SELECT attname::text, pg_catalog.format_type(atttypid, atttypmod), (attnum = ANY (i.indkey))::text AS in_key
             FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_index i ON i.indrelid = attrelid AND i.indisprimary
             WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        );
        let (mut selected, mut columns, mut key) = (Vec::new(), Vec::new(), Vec::new());
        for [name, declared, in_key] in rows(&self.session, &self.url, &query)? {
            let (own, sent) = (spark_type(&declared), super::quoted(&name));
            let to = own.as_deref().unwrap_or("string");
            selected.push(format!(
                "{}{}",
                quoted(&name),
                if to == "binary" { "" } else { "::text" }
            ));
            // Spark's cast would read a date and drop the " BC" after it.
            let sent = if to == "date" {
                format!("if({sent} LIKE '% BC', 'BC', {sent})")
            } else {
                sent
            };
            let mut column = SparkColumn::new(&name, format!("CAST({sent} AS {to})"), to);
            column.sql = column.sql.and_then(|sql| {
                own.map(|_| sql)
                    .ok_or(format!("Spark has no exact type for {declared}"))
            });
            column.column.declared = declared;
            key.extend((in_key == "true").then_some(name));
            columns.push(column);
        }
        let from = view(
            &self.session,
            &self.url,
            &format!("SELECT {} FROM {sql_name}", selected.join(", ")),
        )?;
        let select = Select {
            session: self.session.clone(),
            from,
            columns,
        };
        let table = select.table(Some(&listed.name), &self.label(), listed.identity.clone());
        let computed = if listed.role == Role::View {
            Some("a view")
        } else {
            is_foreign.then_some("a foreign table")
        };
        Ok(Some(Arc::new(Table {
            primary_key: key,
            computed,
            ..table
        })))
    }
}
