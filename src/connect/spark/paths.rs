//! Parquet or Delta at a path that the cluster reads: one table, or a folder in which each entry is one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::files::{self, read};
use super::rows::{Select, SparkColumn};
use super::{Session, quoted};
use crate::base::{Error, Result, secrets};
use crate::config::FileFormat;
use crate::connect::file::exempt_by_name;
use crate::connect::{Connection, Holds, Listed, Object, Table, path_text};

/// A path as a location that the cluster reads.
struct Paths {
    session: Arc<dyn Session>,
    /// The folder that holds the tables.
    folder: String,
    /// The paths of the files below `folder`, relative to it.
    files: Vec<String>,
    /// Those of `files` that are not exempt, by the name of the table that each belongs to.
    data_files: BTreeMap<String, Vec<String>>,
    tables: Vec<Listed>,
    is_one_table: bool,
}

/// Lists what is at `path`. A Delta table, or one that ends in `.parquet`, is a table. Any other holds
/// tables.
pub fn connect(session: Arc<dyn Session>, path: &str) -> Result<Arc<dyn Connection>> {
    let path = path.trim_end_matches('/');
    let mut files = files::list(&*session, path)?;
    let (folder, only_table) = match path.rsplit_once('/') {
        Some((parent, name)) if name.ends_with(".parquet") || files::is_delta(&*session, path)? => {
            (parent, Some(name))
        }
        _ => (path, None),
    };
    if let Some(name) = only_table {
        // The files were listed from the table, so a table of one file has an empty path for it.
        for file in &mut files {
            *file = format!("{name}/{file}").trim_end_matches('/').to_owned();
        }
    }
    let mut data_files: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for file in &files {
        if exemption(file).is_none() {
            let table = first_component(file).to_owned();
            data_files.entry(table).or_default().push(file.clone());
        }
    }
    let tables = match only_table {
        Some(name) => vec![listed(folder, name)],
        None => data_files.keys().map(|name| listed(folder, name)).collect(),
    };
    Ok(Arc::new(Paths {
        session,
        folder: folder.to_owned(),
        files,
        data_files,
        tables,
        is_one_table: only_table.is_some(),
    }))
}

/// Describes the entry `name` of `folder` as a table.
fn listed(folder: &str, name: &str) -> Listed {
    let short = name.strip_suffix(".parquet").unwrap_or(name);
    Listed {
        name: name.to_owned(),
        ..Listed::named(short, identity(folder, name))
    }
}

/// The identity of the entry `name` of `folder`. A doubled `/` or a `./` makes no difference to it.
fn identity(folder: &str, name: &str) -> String {
    let parts: Vec<&str> = folder
        .split('/')
        .chain([name])
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    format!("path {}", parts.join("/"))
}

fn first_component(file: &str) -> &str {
    file.split('/').next().unwrap_or(file)
}

/// Says what the file at a relative path is, if its name shows that it holds no data.
fn exemption(file: &str) -> Option<&'static str> {
    exempt_by_name(file.rsplit('/').next().unwrap_or(file))
}

impl Paths {
    /// The rows that the data source `format` reads at `path`.
    fn select(&self, format: &str, path: &str, options: &[(&str, &str)]) -> Result<Select> {
        let from = read(&*self.session, format, path, None, options)?;
        let described = self.session.describe(&format!("SELECT * FROM {from}"))?;
        Ok(Select {
            session: self.session.clone(),
            from,
            columns: SparkColumn::all(&described),
            is_fixed: true,
        })
    }

    /// Fails if Spark would pass over some file of `table`.
    ///
    /// Spark reads a table's own files and those of folders such as `year=2026`, and passes over
    /// any other folder.
    fn check_all_read(&self, table: &str) -> Result<()> {
        let Some(files) = self.data_files.get(table) else {
            return Ok(());
        };
        let mut depths = BTreeSet::new();
        for file in files {
            // Only the folders between the table and the file's own name matter.
            let mut folders: Vec<&str> = file.split('/').skip(1).collect();
            folders.pop();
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

    /// Marks as unreadable each of `columns` that may hold nanoseconds in INT96 timestamps.
    ///
    /// Spark cuts such a timestamp to microseconds without a word, so these columns are read as
    /// bytes too.
    fn refuse_cut_nanoseconds(&self, path: &str, columns: &mut [SparkColumn]) -> Result<()> {
        let suspects: Vec<&mut SparkColumn> = columns
            .iter_mut()
            .filter(|candidate| candidate.column.declared.contains("timestamp"))
            .collect();
        if suspects.is_empty() {
            return Ok(());
        }
        let cluster = self.session.cluster();
        let cluster = cluster.ok_or_else(|| Error::bug("a warehouse was asked to read a path"))?;
        let raw_session = cluster.apart(&[
            ("spark.sql.parquet.int96AsTimestamp", "false"),
            ("spark.sql.parquet.enableVectorizedReader", "false"),
        ])?;
        // Under those settings, only files with no INT96 have a schema.
        if read(
            &*raw_session,
            "parquet",
            path,
            None,
            &[("mergeSchema", "true")],
        )
        .is_ok()
        {
            return Ok(());
        }
        for suspect in suspects {
            if suspect.column.declared == "timestamp_ntz" {
                continue;
            }
            // A column that cannot be checked is refused too.
            if !has_whole_microseconds(&*raw_session, path, &suspect.column.name).unwrap_or(false) {
                suspect.sql = Err("it may hold INT96 nanoseconds, which Spark cuts".to_owned());
            }
        }
        Ok(())
    }
}

/// Whether each value of `column` is an INT96 timestamp with nothing below the microsecond.
///
/// `session` has to be set up to read INT96 as bytes.
fn has_whole_microseconds(session: &dyn Session, path: &str, column: &str) -> Result<bool> {
    let name = quoted(column);
    // The first eight bytes are the nanoseconds of the day, lowest first. A day fits in six.
    let nanos = (1..=6)
        .rev()
        .map(|place| format!("hex(substr({name}, {place}, 1))"))
        .collect::<Vec<_>>()
        .join(" || ");
    let schema = format!("{name} BINARY");
    let bytes = read(session, "parquet", path, Some(&schema), &[])?;
    let query = format!(
        "SELECT 1 FROM {bytes} \
         WHERE length({name}) <> 12 OR CAST(conv({nanos}, 16, 10) AS BIGINT) % 1000 <> 0 LIMIT 1"
    );
    Ok(session.texts(&query)?.is_empty())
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
            if let Some(description) = exemption(file) {
                objects.push(Object {
                    source: None,
                    name: file.clone(),
                    table: None,
                    identity: identity(&self.folder, file),
                    holds: Holds::Nothing(description),
                });
            }
        }
        Ok(objects)
    }

    fn open(&self, name: &str, format: &FileFormat) -> Result<Option<Arc<Table>>> {
        let found = if self.is_one_table {
            Some(0)
        } else {
            Listed::find(name, self.tables.iter())
        };
        let Some(index) = found else {
            return Ok(None);
        };
        let Listed { name, identity, .. } = &self.tables[index];
        let path = format!("{}/{name}", self.folder);
        let table = |select: Select| {
            select.table(Some(name), &secrets::masked(&self.folder), identity.clone())
        };
        if files::is_delta(&*self.session, &path)? {
            let version = match format.version {
                Some(version) => version,
                None => files::last_delta_version(&*self.session, &path)?,
            };
            let select = self.select("delta", &path, &[("versionAsOf", &version.to_string())])?;
            return Ok(Some(Arc::new(
                table(select).at_delta_version(version, format.version),
            )));
        }
        files::check_outside_lake_tables(&*self.session, &path)?;
        self.check_all_read(name)?;
        let mut select = self.select("parquet", &path, &[])?;
        self.refuse_cut_nanoseconds(&path, &mut select.columns)?;
        Ok(Some(Arc::new(table(select))))
    }
}
