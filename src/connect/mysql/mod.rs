//! MySQL and MariaDB: the catalog, and rows streamed inside one read-only snapshot.

mod catalog;
mod session;
mod types;

use std::sync::Arc;

use indexmap::IndexMap;

use super::location::Url;
use super::{
    Column, Connection, Content, Counted, ForeignKey, Listed, Object, Position, Reader, Role,
    Sequence, Table, UniqueIndex,
};
use crate::base::{Error, Result, names};
use crate::config::FileFormat;
use crate::stage::BatchWriter;
use crate::value::Value;
use catalog::{CatalogTable, OF_TABLE};
use session::{Session, quoted};
use types::ServerType;

struct MySql(Arc<Server>);

struct Server {
    session: Session,
    version: String,
    identity: String,
    snapshot: String,
    tables: Vec<CatalogTable>,
    /// As [`catalog::shows_everything`].
    shows_everything: bool,
}

pub fn connect(url: Url) -> Result<Arc<dyn Connection>> {
    let session = Session::open(&url)?;
    let about: Vec<(String, String, String)> = session.query(
        "SELECT VERSION(), CONCAT_WS(' ', @@hostname, @@port, @@datadir, DATABASE()), CAST(UTC_TIMESTAMP(6) AS CHAR)",
        (),
    )?;
    let (version, place, time) = about.into_iter().next().unwrap_or_default();
    let is_maria = version.contains("MariaDB");
    let uuid: Vec<String> = if is_maria {
        Vec::new()
    } else {
        session.query("SELECT @@server_uuid", ())?
    };
    Ok(Arc::new(MySql(Arc::new(Server {
        version: format!("{} {version}", if is_maria { "MariaDB" } else { "MySQL" }),
        identity: format!("mysql {} {place}", uuid.concat()),
        snapshot: format!("snapshot at {time}+00"),
        tables: catalog::tables(&session)?,
        shows_everything: catalog::shows_everything(&session)?,
        session,
    }))))
}

impl MySql {
    fn identity(&self, from: &str) -> String {
        format!("{} {from}", self.0.identity)
    }

    fn listed(&self, table: &CatalogTable) -> Listed {
        let role = if table.is_view() {
            Role::View
        } else {
            Role::Table
        };
        Listed {
            role,
            ..Listed::named(&table.name, self.identity(&quoted(&table.name)))
        }
    }
    fn table(&self, name: Option<&str>, from: String, columns: Vec<(Column, ServerType)>) -> Table {
        let (label, identity) = (
            format!("{} in {}", name.unwrap_or("a query"), self.label()),
            self.identity(&from),
        );
        let (declared, sql_name) = (
            columns.iter().map(|(column, _)| column.clone()).collect(),
            name.map(quoted),
        );
        let select = Select {
            server: self.0.clone(),
            from,
            columns,
            condition: String::new(),
        };
        Table {
            name: name.map(str::to_owned),
            sql_name,
            server: Some(self.0.version.clone()),
            as_of: self.0.snapshot.clone(),
            columns: declared,
            ..Table::new(label, identity, Content::Rows(Box::new(select)))
        }
    }

    fn add_constraints(&self, name: &str, table: &mut Table) -> Result<()> {
        let session = &self.0.session;
        let query = format!(
            "SELECT index_name, column_name FROM information_schema.statistics WHERE {OF_TABLE} AND non_unique = 0 ORDER BY index_name, seq_in_index"
        );
        let mut unique: IndexMap<String, Vec<Option<String>>> = IndexMap::new();
        session
            .query(&query, (name, name))?
            .into_iter()
            .for_each(|(index, column)| unique.entry(index).or_default().push(column));
        // An index on an expression names no column.
        for (name, columns) in unique
            .into_iter()
            .filter_map(|(name, columns)| Some((name, columns.into_iter().collect::<Option<_>>()?)))
        {
            if name == "PRIMARY" {
                table.primary_key = columns
            } else {
                table.unique.push(UniqueIndex { name, columns })
            }
        }
        let query = format!(
            "SELECT constraint_name, column_name, referenced_table_name, referenced_column_name FROM information_schema.key_column_usage
             WHERE {OF_TABLE} AND referenced_table_name IS NOT NULL ORDER BY constraint_name, ordinal_position"
        );
        let mut keys: IndexMap<String, ForeignKey> = IndexMap::new();
        for (key, column, other, referenced) in
            session.query::<(String, String, String, String)>(&query, (name, name))?
        {
            let key = keys.entry(key).or_insert(ForeignKey {
                columns: Vec::new(),
                table: other,
                referenced: Vec::new(),
            });
            key.columns.push(column);
            key.referenced.push(referenced);
        }
        table.foreign_keys = keys.into_values().collect();
        Ok(())
    }
}

impl Connection for MySql {
    fn label(&self) -> String {
        format!("mysql://{}", self.0.session.label)
    }

    fn quoted(&self, name: &str) -> String {
        quoted(name)
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        Ok(self
            .0
            .tables
            .iter()
            .map(|table| self.listed(table))
            .collect())
    }

    fn inventory(&self) -> Result<Vec<Object>> {
        let Server {
            session,
            tables,
            shows_everything,
            ..
        } = &*self.0;
        let mut objects = Vec::new();
        for table in tables {
            objects.push(self.listed(table).into());
            objects.extend(catalog::history(session, table, &self.listed(table))?);
        }
        if !shows_everything {
            objects.push(catalog::hidden_tables(session));
        }
        Ok(objects)
    }

    fn sequences(&self) -> Result<Vec<Sequence>> {
        catalog::sequences(&self.0.session)
    }

    fn position(&self, sequence: &Sequence) -> Result<Option<Position>> {
        catalog::position(&self.0.session, sequence)
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let Server {
            session, tables, ..
        } = &*self.0;
        let find = |name: &str| names::find(name, tables.iter().map(|table| table.name.as_str()));
        let Some(index) =
            find(name).or_else(|| find(name.strip_prefix(&session.database)?.strip_prefix('.')?))
        else {
            return Ok(None);
        };
        let found @ CatalogTable { name, engine, .. } = &tables[index];
        // This takes a lock against ALTER to the end. The catalog leaves out the columns that the user may not read.
        // `hidden_columns` tells that of a table, and `*` fails for such a view.
        let selected = if found.is_view() { "*" } else { "1" };
        session
            .stream(
                &format!("SELECT {selected} FROM {} LIMIT 0", quoted(name)),
                |_| Ok(()),
            )
            .map_err(|error| error.within(name))?;
        let query = format!(
            "SELECT column_name, column_type, is_nullable, character_set_name FROM information_schema.columns WHERE {OF_TABLE} ORDER BY ordinal_position"
        );
        let listed: Vec<(String, String, String, Option<String>)> =
            session.query(&query, (name, name))?;
        let sent = session.columns_of(&format!(
            "SELECT {} FROM {}",
            listed
                .iter()
                .map(|(column, ..)| quoted(column))
                .collect::<Vec<_>>()
                .join(", "),
            quoted(name)
        ))?;
        let column = |((name, declared, nullable, charset), sent): (
            (String, String, String, Option<String>),
            _,
        )| {
            let sent = ServerType::new(sent, &declared, charset.clone());
            let declared = charset
                .filter(|charset| charset != "utf8mb4")
                .map_or(declared.clone(), |charset| {
                    format!("{declared} in {charset}")
                });
            let (value_type, nullable) = (sent.value_type.clone(), nullable == "YES");
            (
                Column {
                    name,
                    value_type,
                    declared,
                    nullable,
                    resolution: sent.resolution,
                },
                sent,
            )
        };
        let mut table = self.table(
            Some(name),
            quoted(name),
            listed.into_iter().zip(&sent).map(column).collect(),
        );
        self.add_constraints(name, &mut table)?;
        table.computed = found.computed();
        if !self.0.shows_everything {
            table.hidden_columns = catalog::hidden_columns(session, found)?;
        }
        let outside = engine.as_ref().filter(|engine| *engine != "InnoDB");
        table.notes.extend(outside.map(|engine| {
            format!("{name} is a {engine} table, which no snapshot covers: writes to it have to be stopped.").into()
        }));
        Ok(Some(Arc::new(table)))
    }

    fn open_query(&self, query: &str) -> Result<Arc<Table>> {
        let (session, query) = (&self.0.session, query.trim_end().trim_end_matches(';'));
        // Preparing it alone shows that it is one whole statement, so it cannot close the brackets around it.
        session.columns_of(query)?;
        let from = format!("({query}\n) AS query");
        let column = |sent: &mysql_async::Column| {
            let read = ServerType::new(sent, "", None);
            (Column::new(sent.name_str(), read.value_type.clone()), read)
        };
        let columns = session
            .columns_of(&format!("SELECT * FROM {from}"))
            .map_err(|error| error.help("a query must be a SELECT"))?;
        Ok(Arc::new(self.table(
            None,
            from,
            columns.iter().map(column).collect(),
        )))
    }
}

struct Select {
    server: Arc<Server>,
    from: String,
    columns: Vec<(Column, ServerType)>,
    /// What a recheck narrows it to, each part after an AND.
    condition: String,
}

impl Select {
    fn write(
        &self,
        pick: usize,
        sent: mysql_async::Value,
        column: &mut crate::stage::ColumnWriter,
    ) -> Result<()> {
        let (Column { name, .. }, read) = &self.columns[pick];
        read.write(sent, column).ok_or_else(|| {
            Error::new(format!(
                "column {name}: the server sent a value that cannot be read"
            ))
        })
    }
}

impl Reader for Select {
    fn read(&self, picks: &[usize], out: &mut BatchWriter) -> Result<()> {
        let selected = picks.iter().map(|&pick| {
            self.columns[pick]
                .1
                .select(&quoted(&self.columns[pick].0.name))
                + ", "
        });
        let query = format!(
            "SELECT {}NULL FROM {} WHERE TRUE{}",
            selected.collect::<String>(),
            self.from,
            self.condition
        );
        self.server.session.stream(&query, |row| {
            picks
                .iter()
                .zip(row)
                .zip(&mut out.columns)
                .try_for_each(|((&pick, sent), column)| self.write(pick, sent, column))?;
            out.end_row()
        })
    }

    fn narrow(&mut self, pick: usize, values: &[Value]) {
        let (column, sent) = &self.columns[pick];
        let literals: Option<String> = values
            .iter()
            .map(|value| Some(sent.key_literal(value)? + ", "))
            .collect();
        self.condition.extend(
            literals.map(|literals| format!(" AND {} IN ({literals}NULL)", quoted(&column.name))),
        );
    }

    fn has_rows(&self) -> Result<bool> {
        Ok(!self
            .server
            .session
            .query::<u8>(&format!("SELECT 1 FROM {} LIMIT 1", self.from), ())?
            .is_empty())
    }

    fn counts(&self, picks: &[usize]) -> Result<Option<Counted>> {
        let counts: String = picks
            .iter()
            .map(|&pick| format!(", COUNT({})", quoted(&self.columns[pick].0.name)))
            .collect();
        let rows: Vec<mysql_async::Row> = self
            .server
            .session
            .query(&format!("SELECT COUNT(*){counts} FROM {}", self.from), ())?;
        let count = |index: usize| {
            rows.first()
                .and_then(|row| row.get_opt(index)?.ok())
                .ok_or_else(|| Error::new("the server gave no count"))
        };
        Ok(Some(Counted {
            rows: count(0)?,
            filled: (1..=picks.len()).map(count).collect::<Result<_>>()?,
        }))
    }

    fn echo(&self, pick: usize, values: &[Value], out: &mut BatchWriter) -> Result<Vec<Value>> {
        let (taken, literals): (Vec<Value>, Vec<String>) = values
            .iter()
            .filter_map(|value| Some((value.clone(), self.columns[pick].1.literal(value)?)))
            .unzip();
        self.server
            .session
            .stream(&format!("SELECT {}", literals.join(", ")), |row| {
                row.into_iter().try_for_each(|sent| {
                    self.write(pick, sent, &mut out.columns[0])
                        .and_then(|()| out.end_row())
                })
            })?;
        Ok(taken)
    }
}
