//! The tables of the current catalog of a cluster or a warehouse.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use super::rows::{Select, SparkColumn};
use super::{Session, files, quoted};
use crate::base::{Error, Result};
use crate::config::FileFormat;
use crate::connect::{Connection, Listed, Object, Role, Table};

/// A cluster's catalog as a location.
struct Catalog {
    session: Arc<dyn Session>,
    /// The catalog that a table is in if its name gives none.
    current_catalog: String,
    /// The schema that a table is in if its name gives none.
    current_schema: String,
    /// The tables are listed only when needed. A large catalog takes long to list, and a config's
    /// own sections need no list.
    tables: OnceLock<Result<Vec<Listed>>>,
}

pub fn connect(session: Arc<dyn Session>) -> Result<Arc<dyn Connection>> {
    let current = session
        .texts("SELECT current_catalog(), current_schema()")?
        .concat();
    Ok(Arc::new(Catalog {
        session,
        current_catalog: current.first().cloned().unwrap_or_default(),
        current_schema: current.get(1).cloned().unwrap_or_default(),
        tables: OnceLock::new(),
    }))
}

impl Catalog {
    /// Lists the tables and views of every schema.
    fn list(&self) -> Result<Vec<Listed>> {
        let mut tables = Vec::new();
        for schema in self.session.texts("SHOW SCHEMAS")?.concat() {
            if schema == "information_schema" {
                continue;
            }
            // If a catalog cannot list its views, they are taken for tables. The audit then asks
            // for more and not less.
            let views: HashSet<String> = self
                .show("VIEWS", &schema)
                .unwrap_or_default()
                .into_iter()
                .collect();
            for bare in self.show("TABLES", &schema)? {
                let role = if views.contains(&bare) {
                    Role::View
                } else {
                    Role::Table
                };
                tables.push(self.listed(schema.trim_matches('`'), &bare, role));
            }
        }
        Ok(tables)
    }

    /// The names of a schema's `TABLES` or `VIEWS`, as `what` says, without the temporary ones.
    fn show(&self, what: &str, schema: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for row in self.session.texts(&format!("SHOW {what} IN {schema}"))? {
            if let [_schema, name, is_temporary, ..] = &row[..]
                && is_temporary == "false"
            {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    fn listed(&self, schema: &str, bare: &str, role: Role) -> Listed {
        let name = format!("{schema}.{bare}");
        let short = if schema == self.current_schema {
            bare.to_owned()
        } else {
            name.clone()
        };
        let from = sql_name(&[self.current_catalog.as_str(), schema, bare]);
        Listed {
            name,
            short,
            role,
            ..Listed::named(bare, self.identity(&from))
        }
    }

    /// The identity of a table. `from` has all three parts of its name, quoted.
    fn identity(&self, from: &str) -> String {
        // All warehouses of one workspace have the same tables.
        let server = self.session.label().splitn(4, '/').take(3);
        format!(
            "spark {} {}",
            Vec::from_iter(server)
                .join("/")
                .replace("localhost", "127.0.0.1"),
            from.to_lowercase()
        )
    }

    /// Splits a table's name at its dots, and fills in the catalog and schema if it lacks them.
    fn name_parts<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let given: Vec<&str> = name.split('.').collect();
        let mut parts = match given.len() {
            1 => vec![self.current_catalog.as_str(), self.current_schema.as_str()],
            2 => vec![self.current_catalog.as_str()],
            _ => Vec::new(),
        };
        parts.extend(given);
        parts
    }

    /// Opens the table that Spark itself knows by `name`. Returns `None` if there is none.
    fn open_named(&self, name: &str, version: Option<i64>) -> Result<Option<Arc<Table>>> {
        let parts = self.name_parts(name);
        let mut from = sql_name(&parts);
        let mut columns = match self.session.describe(&format!("SELECT * FROM {from}")) {
            Err(error) if error.cause.to_string().contains("TABLE_OR_VIEW_NOT_FOUND") => {
                return Ok(None);
            }
            other => other?,
        };
        let description = self
            .session
            .texts(&format!("DESCRIBE TABLE EXTENDED {from}"))?;
        restore_char_types(&mut columns, &description);

        // The rows after the columns say what kind of table it is.
        let details = description.get(columns.len()..).unwrap_or_default();
        let provider = detail(details, "Provider").to_lowercase();
        let location = detail(details, "Location");
        let table_type = detail(details, "Type");
        check_nothing_is_hidden(&from, details)?;
        if provider == "parquet" && !location.is_empty() && self.session.cluster().is_some() {
            files::check_outside_lake_tables(&*self.session, location)?;
        }
        let computed = if table_type.contains("VIEW") {
            Some("a view")
        } else if provider.contains("jdbc") || table_type == "FOREIGN" {
            Some("a foreign table")
        } else {
            None
        };

        let shown_parts = if parts[0] == self.current_catalog {
            &parts[1..]
        } else {
            &parts[..]
        };
        let shown_name = shown_parts.join(".").to_lowercase();
        let identity = self.identity(&from);
        let mut pinned = None;
        if provider == "delta" && computed.is_none() {
            let version = version.map_or_else(|| self.last_version(&from), Ok)?;
            from = format!("(SELECT * FROM {from} VERSION AS OF {version})");
            // That version may have other columns than the table had a moment ago.
            columns = self.session.describe(&format!("SELECT * FROM {from}"))?;
            restore_char_types(&mut columns, &description);
            pinned = Some(version);
        }
        let select = Select {
            session: self.session.clone(),
            from,
            columns: SparkColumn::all(&columns),
            is_fixed: pinned.is_some(),
        };
        let table = Table {
            computed,
            ..select.table(Some(&shown_name), self.session.label(), identity)
        };
        Ok(Some(Arc::new(match pinned {
            Some(pinned) => table.at_delta_version(pinned, version),
            None => table,
        })))
    }

    /// The latest version of the Delta table `from`.
    fn last_version(&self, from: &str) -> Result<i64> {
        let history = self
            .session
            .texts(&format!("DESCRIBE HISTORY {from} LIMIT 1"))?
            .concat();
        let version = history.first().and_then(|version| version.parse().ok());
        version.ok_or_else(|| Error::new(format!("the history of {from} has no version")))
    }
}

/// Quotes each part of a table's name, and joins them with dots.
fn sql_name(parts: &[&str]) -> String {
    let quoted_parts: Vec<String> = parts.iter().map(|part| quoted(part)).collect();
    quoted_parts.join(".")
}

/// Gives each `char(n)` and `varchar(n)` column the type that the table's `description` declares.
///
/// A query calls a `char(n)` a string, though its values come padded.
fn restore_char_types(columns: &mut [(String, String)], description: &[Vec<String>]) {
    for ((name, spark_type), row) in columns.iter_mut().zip(description) {
        if let [declared_name, declared_type, ..] = &row[..]
            && declared_name == name
            && declared_type.contains("char(")
            && !declared_type.contains('<')
        {
            spark_type.clone_from(declared_type);
        }
    }
}

/// Fails if Unity Catalog may show this user other rows or values of `table` than it has.
fn check_nothing_is_hidden(table: &str, details: &[Vec<String>]) -> Result<()> {
    let labels = details.iter().filter_map(|row| row.first());
    for label in labels.map(|label| label.trim_start_matches("# ")) {
        if ["Row Filter", "Column Masks"].contains(&label) {
            let cause =
                format!("{table} has a row filter or a column mask, which could hide differences");
            return Err(Error::new(cause)
                .help("read its Delta files, or compare a query that you vouch for"));
        }
    }
    Ok(())
}

/// The value in the last row of `details` that begins with `label`, or empty text if none does.
fn detail<'a>(details: &'a [Vec<String>], label: &str) -> &'a str {
    let row = details
        .iter()
        .rfind(|row| row.first().is_some_and(|first| first == label));
    row.and_then(|row| row.get(1)).map_or("", String::as_str)
}

impl Connection for Catalog {
    fn label(&self) -> String {
        self.session.label().to_owned()
    }

    fn quoted(&self, name: &str) -> String {
        quoted(name)
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        self.tables.get_or_init(|| self.list()).clone()
    }

    fn inventory(&self) -> Result<Vec<Object>> {
        Ok(self.tables()?.into_iter().map(Object::from).collect())
    }

    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>> {
        if let Some(table) = self.open_named(name, format.version)? {
            return Ok(Some(table));
        }
        let tables = self.tables()?;
        match Listed::find(name, tables.iter()) {
            Some(index) => self.open_named(&tables[index].name, format.version),
            None => Ok(None),
        }
    }

    fn open_query(&self, query: &str, _: &FileFormat) -> Result<Arc<Table>> {
        let query = query.trim_end().trim_end_matches(';');
        // Only a whole query can be described. So this one neither writes, nor closes the brackets
        // that are put around it.
        let columns = SparkColumn::all(&self.session.describe(query)?);
        let from = format!("({query}\n)");
        let label = self.session.label();
        let identity = format!("spark {label} {from}");
        let select = Select {
            session: self.session.clone(),
            from,
            columns,
            is_fixed: false,
        };
        Ok(Arc::new(select.table(None, label, identity)))
    }
}
