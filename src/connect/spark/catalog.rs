//! The tables of a cluster's current catalog.

use std::sync::{Arc, OnceLock};

use super::rows::{Select, SparkColumn};
use super::{Session, files, quoted};
use crate::base::Result;
use crate::config::FileFormat;
use crate::connect::{Connection, Listed, Object, Role, Table};

struct Catalog {
    session: Arc<Session>,
    /// Which a name with no schema, or no catalog, is in.
    current: [String; 2],
    /// A large catalog takes long to list, and a config's own sections need no list.
    tables: OnceLock<Result<Vec<Listed>>>,
}

pub fn connect(session: Arc<Session>) -> Result<Arc<dyn Connection>> {
    let mut current = session
        .texts("SELECT current_catalog(), current_schema()")?
        .concat()
        .into_iter();
    let current = std::array::from_fn(|_| current.next().unwrap_or_default());
    Ok(Arc::new(Catalog {
        session,
        current,
        tables: OnceLock::new(),
    }))
}

impl Catalog {
    fn list(&self) -> Result<Vec<Listed>> {
        let mut tables = Vec::new();
        for schema in self
            .session
            .texts("SHOW SCHEMAS")?
            .concat()
            .iter()
            .filter(|name| *name != "information_schema")
        {
            let names = |what: &str| -> Result<Vec<String>> {
                let rows = self.session.texts(&format!("SHOW {what} IN {schema}"))?;
                Ok(rows
                    .into_iter()
                    .filter(|row| row.get(2).is_some_and(|temporary| temporary == "false"))
                    .map(|mut row| row.swap_remove(1))
                    .collect())
            };
            // A catalog that cannot list its views has them taken for tables, which asks for more and not less.
            let (views, schema) = (names("VIEWS").unwrap_or_default(), schema.trim_matches('`'));
            tables.extend(names("TABLES")?.into_iter().map(|bare| {
                let name = format!("{schema}.{bare}");
                let short = if schema == self.current[1] {
                    bare.clone()
                } else {
                    name.clone()
                };
                let role = if views.contains(&bare) {
                    Role::View
                } else {
                    Role::Table
                };
                let identity =
                    self.identity(&[&self.current[0], schema, &bare].map(quoted).join("."));
                Listed {
                    name,
                    short,
                    role,
                    ..Listed::named(&bare, identity)
                }
            }));
        }
        Ok(tables)
    }

    /// `from` has all three parts of a table's name.
    fn identity(&self, from: &str) -> String {
        format!(
            "spark {} {}",
            self.session.label.replace("localhost", "127.0.0.1"),
            from.to_lowercase()
        )
    }

    /// `None` if there is no such table.
    fn named(&self, name: &str) -> Result<Option<Arc<Table>>> {
        let parts: Vec<&str> = name.split('.').collect();
        let whole: Vec<&str> = self
            .current
            .iter()
            .map(String::as_str)
            .take(3usize.saturating_sub(parts.len()))
            .chain(parts)
            .collect();
        let from = whole
            .iter()
            .map(|part| quoted(part))
            .collect::<Vec<_>>()
            .join(".");
        let mut described = match self.session.describe(&format!("SELECT * FROM {from}")) {
            Err(error) if error.cause.to_string().contains("TABLE_OR_VIEW_NOT_FOUND") => {
                return Ok(None);
            }
            other => other?,
        };
        // A query calls char(n) a string, though it comes padded.
        let declared = self
            .session
            .texts(&format!("DESCRIBE TABLE EXTENDED {from}"))?;
        for ((name, spark_type), row) in described.iter_mut().zip(&declared) {
            if let [own, declared, ..] = &row[..]
                && own == name
                && declared.contains("char(")
                && !declared.contains('<')
            {
                spark_type.clone_from(declared);
            }
        }
        let name = whole[usize::from(whole[0] == self.current[0])..]
            .join(".")
            .to_lowercase();
        // The rows after the columns say what kind of table it is.
        let detail = |name: &str| {
            let row = declared
                .iter()
                .skip(described.len())
                .rfind(|row| row.first().is_some_and(|own| own == name));
            row.and_then(|row| row.get(1)).map_or("", String::as_str)
        };
        let provider = detail("Provider").to_lowercase();
        if provider == "parquet" && !detail("Location").is_empty() {
            files::check_outside_lake_tables(&self.session, detail("Location"))?;
        }
        let is_foreign = provider.contains("jdbc") || detail("Type") == "FOREIGN";
        let computed = if detail("Type").contains("VIEW") {
            Some("a view")
        } else {
            is_foreign.then_some("a foreign table")
        };
        let identity = self.identity(&from);
        let select = Select {
            session: self.session.clone(),
            from,
            columns: SparkColumn::all(&described),
        };
        Ok(Some(Arc::new(Table {
            computed,
            ..select.table(Some(&name), &self.session.label, identity)
        })))
    }
}

impl Connection for Catalog {
    fn label(&self) -> String {
        self.session.label.clone()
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

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        if let Some(table) = self.named(name)? {
            return Ok(Some(table));
        }
        let tables = self.tables()?;
        Listed::find(name, tables.iter()).map_or(Ok(None), |index| self.named(&tables[index].name))
    }

    fn open_query(&self, query: &str) -> Result<Arc<Table>> {
        let query = query.trim_end().trim_end_matches(';');
        // Only a whole query can be described, so it neither writes nor closes the brackets around it.
        let columns = SparkColumn::all(&self.session.describe(query)?);
        let (from, label) = (format!("({query}\n)"), &self.session.label);
        let identity = format!("spark {label} {from}");
        Ok(Arc::new(
            Select {
                session: self.session.clone(),
                from,
                columns,
            }
            .table(None, label, identity),
        ))
    }
}
