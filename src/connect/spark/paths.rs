//! Parquet at a path that the cluster reads: one table, or a folder in which each entry is one.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::files::{self, read};
use super::rows::{Select, SparkColumn};
use super::{Session, quoted};
use crate::base::{Error, Result, secrets};
use crate::config::FileFormat;
use crate::connect::file::exempt_by_name;
use crate::connect::{Connection, Holds, Listed, Object, Table, path_text};

struct Paths {
    session: Arc<Session>,
    /// The folder that holds the tables.
    folder: String,
    /// The paths of the files below it, from there.
    files: Vec<String>,
    tables: Vec<Listed>,
    is_one_table: bool,
}

pub fn connect(session: Arc<Session>, path: &str) -> Result<Arc<dyn Connection>> {
    let path = path.trim_end_matches('/');
    let mut files = files::list(&session, path)?;
    let one_table = path
        .rsplit_once('/')
        .filter(|(_, last)| last.ends_with(".parquet"));
    let names: BTreeSet<String> = match one_table {
        Some((_, name)) => {
            files
                .iter_mut()
                .for_each(|file| *file = format!("{name}/{file}").trim_end_matches('/').to_owned());
            BTreeSet::from([name.to_owned()])
        }
        None => files
            .iter()
            .filter(|file| exemption(file).is_none())
            .map(|file| top(file).to_owned())
            .collect(),
    };
    let folder = one_table.map_or(path, |(folder, _)| folder).to_owned();
    let listed = |name: String| {
        let table = Listed::named(
            name.strip_suffix(".parquet").unwrap_or(&name),
            identity(&folder, &name),
        );
        Listed { name, ..table }
    };
    let tables = names.into_iter().map(listed).collect();
    Ok(Arc::new(Paths {
        session,
        folder,
        files,
        tables,
        is_one_table: one_table.is_some(),
    }))
}

fn identity(folder: &str, name: &str) -> String {
    let parts: Vec<&str> = folder
        .split('/')
        .chain([name])
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    format!("path {}", parts.join("/"))
}

fn top(file: &str) -> &str {
    file.split('/').next().unwrap_or(file)
}

fn exemption(file: &str) -> Option<&'static str> {
    exempt_by_name(file.rsplit('/').next().unwrap_or(file))
}

impl Paths {
    /// Spark reads a table's own files and those of folders such as `year=2026`, and passes over any other folder.
    fn check_all_read(&self, table: &str) -> Result<()> {
        let own = self
            .files
            .iter()
            .filter(|file| top(file) == table && exemption(file).is_none());
        let mut depths = BTreeSet::new();
        for file in own {
            let folders: Vec<&str> = file.split('/').skip(1).collect();
            let folders = &folders[..folders.len().saturating_sub(1)];
            depths.insert(folders.len());
            if depths.len() > 1 || folders.iter().any(|folder| !folder.contains('=')) {
                let cause = path_text(file.as_ref())
                    .words(": Spark would not read every file of this table");
                return Err(Error::new(cause)
                    .help("keep all its files at one depth, in folders such as year=2026"));
            }
        }
        Ok(())
    }
    /// Spark cuts an INT96 timestamp to microseconds without a word, so such columns are read as bytes too.
    fn refuse_cut_nanoseconds(&self, path: &str, columns: &mut [SparkColumn]) -> Result<()> {
        let mut suspects = columns
            .iter_mut()
            .filter(|each| each.column.declared.contains("timestamp"))
            .peekable();
        if suspects.peek().is_none() {
            return Ok(());
        }
        let apart = self.session.apart()?;
        for name in ["int96AsTimestamp", "enableVectorizedReader"] {
            apart.set(&format!("spark.sql.parquet.{name}"), "false")?;
        }
        // Under those settings, only files with no INT96 have a schema.
        if read(&apart, "parquet", path, None, &[("mergeSchema", "true")]).is_ok() {
            return Ok(());
        }
        for suspect in suspects.filter(|each| each.column.declared != "timestamp_ntz") {
            let name = quoted(&suspect.column.name);
            // The first eight bytes are the nanoseconds of the day, lowest first.
            let nanos = (1..=6)
                .rev()
                .map(|place| format!("hex(substr({name}, {place}, 1))"))
                .collect::<Vec<_>>()
                .join(" || ");
            let cut = read(&apart, "parquet", path, Some(&format!("{name} BINARY")), &[]).and_then(|bytes| {
                apart.texts(&format!("SELECT 1 FROM {bytes} WHERE length({name}) <> 12 OR CAST(conv({nanos}, 16, 10) AS BIGINT) % 1000 <> 0 LIMIT 1"))
            });
            if !cut.is_ok_and(|rows| rows.is_empty()) {
                suspect.sql = Err("it may hold INT96 nanoseconds, which Spark cuts".to_owned());
            }
        }
        Ok(())
    }
}

impl Connection for Paths {
    fn label(&self) -> String {
        match &self.tables[..] {
            [table] if self.is_one_table => {
                secrets::masked(&format!("{}/{}", self.folder, table.name))
            }
            _ => secrets::masked(&self.folder),
        }
    }

    fn is_one_table(&self) -> bool {
        self.is_one_table
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        Ok(self.tables.clone())
    }

    /// A table that is opened is read whole, so its files need no entries of their own.
    fn inventory(&self) -> Result<Vec<Object>> {
        let mut objects: Vec<Object> = self.tables()?.into_iter().map(Object::from).collect();
        for file in self.files.iter().filter(|file| !file.contains('/')) {
            let identity = identity(&self.folder, file);
            objects.extend(exemption(file).map(|what| Object {
                name: file.clone(),
                table: None,
                identity,
                holds: Holds::Nothing(what),
            }));
        }
        Ok(objects)
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let found = if self.is_one_table {
            Some(0)
        } else {
            Listed::find(name, self.tables.iter())
        };
        let Some(Listed { name, identity, .. }) = found.map(|index| &self.tables[index]) else {
            return Ok(None);
        };
        let path = format!("{}/{name}", self.folder);
        files::check_outside_lake_tables(&self.session, &path)?;
        self.check_all_read(name)?;
        let from = read(&self.session, "parquet", &path, None, &[])?;
        let mut columns =
            SparkColumn::all(&self.session.describe(&format!("SELECT * FROM {from}"))?);
        self.refuse_cut_nanoseconds(&path, &mut columns)?;
        let select = Select {
            session: self.session.clone(),
            from,
            columns,
        };
        Ok(Some(Arc::new(select.table(
            Some(name),
            &secrets::masked(&self.folder),
            identity.clone(),
        ))))
    }
}
