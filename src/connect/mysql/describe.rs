//! What the catalog says of some tables: their columns and their constraints.
//!
//! Any number of tables take the same few queries, since each costs a round trip.

use std::collections::HashMap;

use indexmap::IndexMap;
use mysql_async::prelude::FromRow;

use super::catalog::CatalogTable;
use super::session::{Session, quoted};
use super::types::ServerType;
use crate::base::{Error, Result};
use crate::connect::scan::Size;
use crate::connect::{Column, ForeignKey, TypeOrigin, UniqueIndex};

/// A table that is locked against ALTER until the snapshot ends.
#[derive(Default)]
pub struct Described {
    /// The columns that the user may read.
    pub columns: Vec<(Column, ServerType)>,
    pub primary_key: Vec<String>,
    pub unique: Vec<UniqueIndex>,
    pub foreign_keys: Vec<ForeignKey>,
    pub size: Size,
}

/// By the tables' names.
pub type Descriptions = HashMap<String, Described>;

/// Locks and describes `tables`. It fails for all if it does for one.
pub fn describe(session: &Session, tables: &[&CatalogTable]) -> Result<Descriptions> {
    let mut locks = Vec::new();
    for table in tables {
        // The catalog leaves out the columns that the user may not read. `hidden_columns` tells that
        // of a table, and `*` fails for such a view.
        let selected = if table.is_view() { "*" } else { "1" };
        locks.push(format!(
            "SELECT {selected} FROM {} LIMIT 0",
            quoted(&table.name)
        ));
    }
    session.columns_of_each(&locks)?;
    let mut catalog = Catalog {
        session,
        names: tables.iter().map(|table| table.name.as_str()).collect(),
        all: HashMap::new(),
    };
    catalog.add_columns()?;
    catalog.add_unique_indexes()?;
    catalog.add_foreign_keys()?;
    catalog.add_sizes()?;
    // The catalog compares names without case, though two tables may differ by case alone.
    let Catalog { names, mut all, .. } = catalog;
    all.retain(|name, _| names.contains(&name.as_str()));
    Ok(all)
}

struct Catalog<'a> {
    session: &'a Session,
    names: Vec<&'a str>,
    all: Descriptions,
}

impl Catalog<'_> {
    /// Selects the table's name and `columns` from a view of `information_schema`. `rest` follows the
    /// condition on the tables.
    fn query<T: FromRow + Send + 'static>(
        &self,
        view: &str,
        columns: &str,
        rest: &str,
    ) -> Result<Vec<T>> {
        let sql = format!(
            "SELECT table_name, {columns} FROM information_schema.{view} \
             WHERE table_schema = DATABASE() AND table_name IN ({}) {rest}",
            vec!["?"; self.names.len()].join(", ")
        );
        self.session.query(&sql, self.names.clone())
    }

    fn add_columns(&mut self) -> Result<()> {
        let columns = "column_name, column_type, is_nullable, character_set_name";
        let listed: Vec<(String, String, String, String, Option<String>)> =
            self.query("columns", columns, "ORDER BY ordinal_position")?;
        let mut by_table: HashMap<String, Vec<_>> = HashMap::new();
        for (table, name, declared, is_nullable, charset) in listed {
            let columns = by_table.entry(table).or_default();
            columns.push((name, declared, is_nullable == "YES", charset));
        }
        let mut selects = Vec::new();
        for table in &self.names {
            let columns = by_table.get(*table);
            let columns = columns.ok_or_else(|| Error::new("the catalog lists no column of it"))?;
            let names: Vec<String> = columns.iter().map(|(name, ..)| quoted(name)).collect();
            selects.push(format!(
                "SELECT {} FROM {} LIMIT 0",
                names.join(", "),
                quoted(table)
            ));
        }
        for (table, sent) in self
            .names
            .iter()
            .zip(self.session.columns_of_each(&selects)?)
        {
            let described = self.all.entry((*table).to_owned()).or_default();
            let listed = by_table.remove(*table).unwrap_or_default();
            for ((name, declared, nullable, charset), sent) in listed.into_iter().zip(&sent) {
                let server_type = ServerType::new(sent, &declared, charset.clone());
                let column = Column {
                    name,
                    value_type: server_type.value_type.clone(),
                    declared: match charset {
                        Some(charset) if charset != "utf8mb4" => format!("{declared} in {charset}"),
                        _ => declared,
                    },
                    nullable,
                    resolution: server_type.resolution,
                    type_origin: TypeOrigin::Declared,
                };
                described.columns.push((column, server_type));
            }
        }
        Ok(())
    }

    fn add_unique_indexes(&mut self) -> Result<()> {
        let rest = "AND non_unique = 0 ORDER BY index_name, seq_in_index";
        let mut indexes: IndexMap<(String, String), Vec<Option<String>>> = IndexMap::new();
        for (table, index, column) in self.query("statistics", "index_name, column_name", rest)? {
            indexes.entry((table, index)).or_default().push(column);
        }
        for ((table, name), columns) in indexes {
            // An index on an expression names no column.
            let Some(columns) = columns.into_iter().collect() else {
                continue;
            };
            let described = self.all.entry(table).or_default();
            if name == "PRIMARY" {
                described.primary_key = columns;
            } else {
                described.unique.push(UniqueIndex { name, columns });
            }
        }
        Ok(())
    }

    fn add_foreign_keys(&mut self) -> Result<()> {
        let rows: Vec<(String, String, String, String, String)> = self.query(
            "key_column_usage",
            "constraint_name, column_name, referenced_table_name, referenced_column_name",
            "AND referenced_table_name IS NOT NULL ORDER BY constraint_name, ordinal_position",
        )?;
        let mut keys: IndexMap<(String, String), ForeignKey> = IndexMap::new();
        for (table, constraint, column, other_table, referenced) in rows {
            let key = keys.entry((table, constraint)).or_insert(ForeignKey {
                columns: Vec::new(),
                table: other_table,
                referenced: Vec::new(),
            });
            key.columns.push(column);
            key.referenced.push(referenced);
        }
        for ((table, _), key) in keys {
            self.all.entry(table).or_default().foreign_keys.push(key);
        }
        Ok(())
    }

    fn add_sizes(&mut self) -> Result<()> {
        for (table, rows, bytes) in self.query("tables", "table_rows, data_length", "")? {
            self.all.entry(table).or_default().size = Size { rows, bytes };
        }
        Ok(())
    }
}
