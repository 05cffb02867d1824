//! The files that make up a table, and their bytes.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use wildmatch::WildMatch;

use super::exempt;
use super::kind::{Compression, FileKind, name_of};
use super::lake_marks::{check_not_a_lake_table, check_outside_lake_tables};
use crate::base::{Error, RedactableText, Result, Sides};
use crate::connect::ScanRequest;
use crate::connect::storage::{End, FilePath, Stamp, file_error, in_file};
use crate::value::{Rule, SideRule, TextRole, Value};

/// Partition folders nest far less than this. A link back to a parent would nest for ever.
pub const MAX_FOLDER_DEPTH: usize = 16;

/// A file, and the columns that the folders above it stand for.
type Found = (FilePath, Vec<(String, Value)>);

/// A folder's entries in order, without hidden files and the copies that editors keep.
pub fn entries(folder: &FilePath) -> Result<Vec<FilePath>> {
    let mut paths = folder.entries()?;
    paths.retain(|path| !path.name().starts_with(['.', '~']));
    Ok(paths)
}

/// Finds the parts of the table at `path`, which is a file, a folder or a pattern.
///
/// `kind_of` tells a part's format. A file that is passed over here is still in the source's inventory.
pub fn data_files(path: &FilePath, kind_of: fn(&Part) -> Result<FileKind>) -> Result<Vec<Part>> {
    let mut found = Vec::new();
    if path.name().contains('*') && path.identity().is_none() {
        let pattern = WildMatch::new(&path.name());
        check_not_a_lake_table(&path.folder())?;
        for entry in entries(&path.folder())? {
            if pattern.matches(&entry.name()) {
                gather(entry, 0, &[], &mut found)?;
            }
        }
    } else if path.is_dir() {
        check_not_a_lake_table(path)?;
        for entry in entries(path)? {
            gather(entry, 0, &[], &mut found)?;
        }
    } else {
        found.push((path.clone(), Vec::new()));
    }
    let mut parts = Vec::new();
    for (file, partition) in &found {
        let kind = FileKind::of(file.shown()).unwrap_or(FileKind::Delimited);
        parts.push(Part {
            partition: partition.clone(),
            ..Part::of_kind(file, kind)?
        });
    }
    fetch_ends(&parts);
    for (part, (file, _)) in parts.iter_mut().zip(&found) {
        // An object's footer is at hand and its start is not. Any other content fails by the former.
        if part.kind != FileKind::Parquet || file.on_disk().is_some() {
            part.kind = kind_of(part)?;
        }
    }
    let with_parts = found.iter().zip(&parts);
    let is_of_lakes = |kind| matches!(kind, FileKind::Parquet | FileKind::Avro);
    let may_be_in_lake = with_parts.filter(|(_, part)| is_of_lakes(part.kind));
    check_files_outside_lake_tables(may_be_in_lake.map(|((file, _), _)| file))?;
    Ok(parts)
}

/// As [`Stamp::fetch_ends`], for the end at which each part's format describes it.
pub fn fetch_ends<'a>(parts: impl IntoIterator<Item = &'a Part>) {
    Stamp::fetch_ends(parts.into_iter().map(|part| match part.kind {
        FileKind::Parquet => (&part.stamp, End::Footer),
        _ => (&part.stamp, End::Header),
    }));
}

/// Fails if one of `files`, or the file that it links to, is inside a lake table.
///
/// Lake tables keep their rows in Parquet or Avro, so an export of another kind may lie inside one.
fn check_files_outside_lake_tables<'a>(files: impl Iterator<Item = &'a FilePath>) -> Result<()> {
    let mut folders = BTreeMap::new();
    for file in files {
        for folder in [file.folder(), file.real()?.folder()] {
            folders.insert(folder.shown().to_owned(), folder);
        }
    }
    folders.values().try_for_each(check_outside_lake_tables)
}

/// Adds the file at `path`, or the files below it, to `found`. `partition` has the columns that
/// the folders above it stand for.
///
/// Every file counts, whatever its name ends in. The exceptions are exempt files, and names such
/// as `_temporary` that Spark would pass over too.
fn gather(
    path: FilePath,
    depth: usize,
    partition: &[(String, Value)],
    found: &mut Vec<Found>,
) -> Result<()> {
    let name = path.name().into_owned();
    if name.starts_with('_') && !name.contains('=') && FileKind::of(path.shown()).is_none() {
        return Ok(());
    }
    if !path.is_dir() {
        if exempt::beside_data(&path).is_none() {
            found.push((path, partition.to_vec()));
        }
        return Ok(());
    }
    if depth >= MAX_FOLDER_DEPTH {
        return Err(file_error(
            path.shown(),
            format!("folders are nested past the limit of {MAX_FOLDER_DEPTH} levels"),
        ));
    }
    check_not_a_lake_table(&path)?;
    let mut partition = partition.to_vec();
    if let Some((column, value)) = partition_column(path.shown())? {
        let contradicts_outer_folder = partition
            .iter()
            .any(|(outer_column, outer_value)| *outer_column == column && *outer_value != value);
        if contradicts_outer_folder {
            return Err(file_error(
                path.folder().shown(),
                format!("a folder in it gives {column} a second value"),
            ));
        }
        partition.push((column, value));
    }
    for entry in entries(&path)? {
        gather(entry, depth + 1, &partition, found)?;
    }
    Ok(())
}

/// The column and value that a folder such as `year=2026` stands for. `None` for any other folder.
fn partition_column(folder: &Path) -> Result<Option<(String, Value)>> {
    let name = name_of(folder);
    let Some((column, value)) = name.split_once('=') else {
        return Ok(None);
    };
    let decode = |text: &str| match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(cause) => Err(file_error(folder, cause.to_string())),
    };
    let value = if value == "__HIVE_DEFAULT_PARTITION__" {
        Value::Null
    } else {
        Value::Text(decode(value)?)
    };
    Ok(Some((decode(column)?, value)))
}

/// One of the files that make up a table.
#[derive(Clone)]
pub struct Part {
    /// For its name and for messages. It is read through its `stamp`.
    pub path: PathBuf,
    pub kind: FileKind,
    /// The columns that folders such as `year=2026` stand for.
    pub partition: Vec<(String, Value)>,
    pub stamp: Stamp,
}

impl Part {
    /// A file whose folders stand for no column.
    pub fn of_kind(file: &FilePath, kind: FileKind) -> Result<Part> {
        Ok(Part {
            path: file.shown().to_owned(),
            kind,
            partition: Vec::new(),
            stamp: Stamp::of(file)?,
        })
    }

    /// An error that names this file.
    pub fn error(&self, cause: impl Into<RedactableText>) -> Error {
        file_error(&self.path, cause)
    }

    /// The error for a file whose bytes could not all be read.
    pub fn unreadable(&self, cause: std::io::Error) -> Error {
        match cause.downcast::<Error>() {
            Ok(of_store) => in_file(&self.path, of_store),
            Err(cause) => self
                .error(format!("cannot be read to its end: {cause}"))
                .help("it may be cut short or damaged: export it again"),
        }
    }

    /// Opens the file's bytes, undoing any compression. A compressed file that was cut short gives
    /// an error when it is read.
    pub fn bytes(&self) -> Result<Box<dyn Read + Send>> {
        let file = BufReader::new(self.stamp.open()?);
        match Compression::of(&self.path) {
            Some(compression) => compression
                .decoder(file)
                .map_err(|cause| self.unreadable(cause)),
            None => Ok(Box::new(file)),
        }
    }
}

/// Runs `work` of the library that reads `part`. Those panic on some damaged files.
pub fn guarded<T, E: std::fmt::Display>(
    part: &Part,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let damaged = |cause: String| {
        let start = RedactableText::from(format!("cannot be read as {}: ", part.kind.name()));
        part.error(start.any_data(cause))
            .help("it may be cut short or damaged: export it again")
    };
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| damaged("its data is malformed".to_owned()))?
        .map_err(|cause| damaged(cause.to_string()))
}

/// Where one part has the cells of one of the table's columns.
#[derive(Clone, Copy)]
pub enum Position<'a> {
    /// In the file's own column at this position.
    Column(usize),
    /// In a folder's name, which gives every row this value.
    Partition(&'a Value),
    Missing,
}

impl Part {
    /// Finds each column that `request` asks for among the table's `columns`. `names` are the part's own.
    pub fn positions(
        &self,
        request: &ScanRequest,
        columns: &[String],
        names: &[String],
    ) -> Vec<Position<'_>> {
        let position = |index: &usize| self.position(&columns[*index], names);
        request.columns.iter().map(position).collect()
    }

    /// The part's own columns come before its folders.
    fn position<'a>(&'a self, column: &str, names: &[String]) -> Position<'a> {
        if let Some(index) = names.iter().position(|name| name == column) {
            return Position::Column(index);
        }
        match self.partition.iter().find(|(name, _)| name == column) {
            Some((_, value)) => Position::Partition(value),
            None => Position::Missing,
        }
    }

    /// Finds the columns that are both in the file and in a folder's name. Each comes with its
    /// position among `names`, the part's own columns.
    pub fn doubled(&self, names: &[String]) -> Vec<(usize, &(String, Value))> {
        let mut doubled = Vec::new();
        for folder in &self.partition {
            let (column, _) = folder;
            if let Some(index) = names.iter().position(|name| name == column) {
                doubled.push((index, folder));
            }
        }
        doubled
    }

    /// Fails if a row's cell differs from the value that its folder gives the same column.
    ///
    /// Most readers go by the folder and some by the cell, so such a row has no one value.
    pub fn check_in_right_folder(
        &self,
        (column, in_folder): &(String, Value),
        cell: &Value,
    ) -> Result<()> {
        if is_same_partition(in_folder, cell) {
            return Ok(());
        }
        let cause =
            RedactableText::from(format!("a row has {column} = ")).any_data(cell.to_string());
        Err(self
            .error(cause.words(", which is not what its folder says"))
            .help("write the partitions again"))
    }
}

/// Whether `cell` belongs in the folder whose name gives the value `in_folder`.
fn is_same_partition(in_folder: &Value, cell: &Value) -> bool {
    let rule = Rule {
        sides: Sides::new(|_| SideRule {
            text: TextRole::Cell,
            ..SideRule::default()
        }),
        ..Rule::default()
    };
    if rule.same(in_folder, cell) {
        return true;
    }
    // Numbers in folders' names are often padded, as in `month=03`.
    let as_integer = |value: &Value| value.to_string().parse::<i128>().ok();
    if as_integer(in_folder).is_some_and(|number| as_integer(cell) == Some(number)) {
        return true;
    }
    // Hive files empty text under NULL.
    in_folder.is_null() && *cell == Value::text("")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_name_gives_a_column_and_its_value() {
        let column = |folder: &str| partition_column(Path::new(folder)).unwrap();
        let city = |value| Some(("city".to_owned(), value));
        assert_eq!(column("t/city=New%20York"), city(Value::text("New York")));
        assert_eq!(
            column("t/city=__HIVE_DEFAULT_PARTITION__"),
            city(Value::Null)
        );
        assert_eq!(column("t/2026"), None);
    }
}
