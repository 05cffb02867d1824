//! Parquet at a path that the cluster reads: one table, or a folder in which each entry is one.

use std::sync::Arc;

use super::rows::{Select, SparkColumn};
use super::{Session, Source, fresh_name, literal, quoted};
use crate::base::{Result, names, secrets};
use crate::config::FileFormat;
use crate::connect::{Connection, Listed, Table};

struct Paths {
    session: Arc<Session>,
    path: String,
    tables: Vec<Listed>,
    is_one_table: bool,
}

fn listed(name: &str) -> Listed {
    Listed { name: name.to_owned(), ..Listed::named(name.strip_suffix(".parquet").unwrap_or(name)) }
}

fn read(session: &Session, format: &str, path: &str, schema: Option<&str>, options: &[(&str, &str)]) -> Result<String> {
    let name = fresh_name();
    session.view(&name, Source::Read { format, path: Some(path), schema, options }).map(|_| name)
}

pub fn connect(session: Arc<Session>, path: &str) -> Result<Arc<dyn Connection>> {
    let path = path.trim_end_matches('/').to_owned();
    let last = path.rsplit('/').next().unwrap_or_default();
    let (is_one_table, mut tables) = (last.ends_with(".parquet"), vec![listed(last)]);
    if !is_one_table {
        // Spark spells the scheme and host its own way, so entries are found by their depth.
        let depth = path.split_once("://").map_or("", |(_, rest)| rest).split('/').skip(1).count() + 1;
        let files = read(&session, "binaryFile", &path, None, &[("recursiveFileLookup", "true")])?;
        let entry =
            format!("url_decode(replace(split(parse_url(path, 'PATH'), '/')[{depth}], {}, '%2B'))", literal("+"));
        tables = session
            .texts(&format!("SELECT DISTINCT {entry} FROM {files} ORDER BY 1"))?
            .concat()
            .iter()
            .map(|name| listed(name))
            .collect();
    }
    Ok(Arc::new(Paths { session, path, tables, is_one_table }))
}

impl Paths {
    /// Spark cuts an INT96 timestamp to microseconds without a word, so such columns are read as bytes too.
    fn refuse_cut_nanoseconds(&self, path: &str, columns: &mut [SparkColumn]) -> Result<()> {
        let mut suspects = columns.iter_mut().filter(|each| each.column.declared.contains("timestamp")).peekable();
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
            let nanos =
                (1..=6).rev().map(|place| format!("hex(substr({name}, {place}, 1))")).collect::<Vec<_>>().join(" || ");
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
        secrets::masked(&self.path)
    }

    fn is_one_table(&self) -> bool {
        self.is_one_table
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        Ok(self.tables.clone())
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let find = |spell: fn(&Listed) -> &str| names::find(name, self.tables.iter().map(spell));
        let found = self.is_one_table.then_some(0).or(find(|table| &table.name)).or(find(|table| &table.short));
        let Some(Listed { name, .. }) = found.map(|index| &self.tables[index]) else { return Ok(None) };
        let path = if self.is_one_table { self.path.clone() } else { format!("{}/{name}", self.path) };
        let from = read(&self.session, "parquet", &path, None, &[])?;
        let mut columns = SparkColumn::all(&self.session.describe(&format!("SELECT * FROM {from}"))?);
        self.refuse_cut_nanoseconds(&path, &mut columns)?;
        let place = secrets::masked(path.rsplit_once('/').map_or("", |(folder, _)| folder));
        let identity =
            format!("path {}", path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"));
        Ok(Some(Select { session: self.session.clone(), from, columns }.table(Some(name), &place, identity)))
    }
}
