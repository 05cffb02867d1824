//! The entries of `[sources]`, as one location.
//!
//! A table of this location is that table of every source that has it. `eu:orders` is the table of
//! the source `eu` alone.

mod columns;
mod documents;
mod rows;
mod table;

use std::collections::HashSet;
use std::sync::Arc;

use super::{Connection, Listed, Object, Part, Position, Sequence, Table};
use crate::base::{Error, Result, parallel};
use crate::config::{FileFormat, NamedSource, SourcePart};
pub use table::merge;

pub struct Sources {
    sources: Vec<(String, Arc<dyn Connection>)>,
}

/// Writes the name of something that `source` holds, such as `eu:orders`.
pub fn qualified(source: &str, name: &str) -> String {
    format!("{source}:{name}")
}

impl Sources {
    /// Connects to each of `sources` through `connect`.
    pub(super) fn connect(
        sources: &[NamedSource],
        connect: impl Fn(&NamedSource) -> Result<Arc<dyn Connection>> + Sync,
    ) -> Result<Sources> {
        const MAX_AT_ONCE: usize = 8;
        let mut connected = Vec::new();
        parallel::in_order(
            sources,
            MAX_AT_ONCE,
            |source| (source, connect(source)),
            |(source, connection)| {
                connected.push((source.name.value.clone(), connection?));
                Result::<()>::Ok(())
            },
        )?;
        Ok(Sources { sources: connected })
    }

    pub fn named(&self, source: &str) -> Result<&dyn Connection> {
        let found = self.sources.iter().find(|(name, _)| name == source);
        let (_, connection) = found.ok_or_else(|| Error::bug("an unknown source was named"))?;
        Ok(connection.as_ref())
    }

    /// Splits a [`qualified`] name. Returns `None` if it does not start with a source's.
    fn split<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let (source, rest) = name.split_once(':')?;
        self.named(source).is_ok().then_some((source, rest))
    }

    /// Opens the tables that a section lists, as one.
    pub fn open_parts(&self, parts: &[SourcePart], format: &FileFormat) -> Result<Table> {
        let mut opened = Vec::new();
        for part in parts {
            let connection = self.named(&part.from)?;
            let Some(table) = connection.open(&part.table, format)? else {
                let cause = format!("the source `{}` has no table `{}`", part.from, part.table);
                let tables = connection.tables()?;
                let known = tables.iter().map(|table| table.short.as_str());
                return Err(part.table.blame(Error::unknown(cause, &part.table, known)));
            };
            opened.push(Part {
                source: part.from.value.clone(),
                table,
                set: part.set.clone(),
            });
        }
        merge(opened)
    }
}

impl Connection for Sources {
    fn label(&self) -> String {
        let mut labels = Vec::new();
        for (name, connection) in &self.sources {
            labels.push(format!("{name} = {}", connection.label()));
        }
        labels.join(", ")
    }

    /// A table that several sources have is listed once, by a name that finds it in them all.
    fn tables(&self) -> Result<Vec<Listed>> {
        let mut tables = Vec::new();
        let mut seen = HashSet::new();
        for (_, connection) in &self.sources {
            for table in connection.tables()? {
                if seen.insert(table.short.clone()) {
                    tables.push(Listed {
                        name: table.short.clone(),
                        ..table
                    });
                }
            }
        }
        if self.is_one_table() {
            tables.truncate(1);
        }
        Ok(tables)
    }

    fn inventory(&self) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for (name, connection) in &self.sources {
            for object in connection.inventory()? {
                objects.push(Object {
                    source: Some(name.clone()),
                    ..object
                });
            }
        }
        Ok(objects)
    }

    fn sequences(&self) -> Result<Vec<Sequence>> {
        let mut sequences = Vec::new();
        for (name, connection) in &self.sources {
            for sequence in connection.sequences()? {
                sequences.push(Sequence {
                    name: qualified(name, &sequence.name),
                    ..sequence
                });
            }
        }
        Ok(sequences)
    }

    fn position(&self, sequence: &Sequence) -> Result<Option<Position>> {
        let Some((source, name)) = self.split(&sequence.name) else {
            return Err(Error::bug("a sequence of no source was asked for"));
        };
        self.named(source)?.position(&Sequence {
            name: name.to_owned(),
            ..sequence.clone()
        })
    }

    fn prepare(&self, names: &[&str]) {
        for (_, connection) in &self.sources {
            connection.prepare(names);
        }
    }

    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>> {
        let (only, name) = match self.split(name) {
            Some((source, name)) => (Some(source), name),
            None => (None, name),
        };
        let mut parts = Vec::new();
        for (source, connection) in &self.sources {
            // A single file opens under any name. Beside a database, it has to be called by its own.
            let is_meant = match only {
                Some(only) => only == source,
                None if connection.is_one_table() && !self.is_one_table() => {
                    Listed::find(name, connection.tables()?.iter()).is_some()
                }
                None => true,
            };
            if is_meant && let Some(table) = connection.open(name, format)? {
                parts.push(Part {
                    source: source.clone(),
                    table,
                    set: Vec::new(),
                });
            }
        }
        if parts.is_empty() {
            return Ok(None);
        }
        Ok(Some(Arc::new(merge(parts)?)))
    }

    fn open_query(&self, _query: &str, _: &FileFormat) -> Result<Arc<Table>> {
        Err(Error::new("a query cannot run on `[sources]`")
            .help("list the tables in the section's `source`"))
    }

    fn sources(&self) -> Option<&Sources> {
        Some(self)
    }

    fn holds_collections(&self) -> bool {
        let mut sources = self.sources.iter();
        sources.all(|(_, connection)| connection.holds_collections())
    }

    fn is_one_table(&self) -> bool {
        let mut sources = self.sources.iter();
        sources.all(|(_, connection)| connection.is_one_table())
    }

    fn has_schemas(&self) -> bool {
        let mut sources = self.sources.iter();
        sources.all(|(_, connection)| connection.has_schemas())
    }
}
