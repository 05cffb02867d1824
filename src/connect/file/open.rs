//! Opening one table, with the reader that its files call for.

use std::path::Path;

use super::kind::FileKind;
use super::lake_marks::LakeTable;
use super::opened::Opened;
use super::parts::{Part, data_files};
use super::workbook::{self, Workbooks};
use super::{batch_files, csv, detect, documents, parquet, sheets};
use crate::base::{Error, Result, count};
use crate::config::FileFormat;
use crate::connect::storage::{FilePath, Stamp, path_text};
use crate::connect::{Content, Table};

/// As [`open_table`], for a local path.
pub fn open_file(path: &Path, format: &FileFormat) -> Result<Table> {
    open_table(
        &FilePath::local(path).tidied(),
        format,
        &Workbooks::default(),
    )
}

/// Opens a lake table, a file, a workbook's sheet, a folder of part files, or the files that a `*` in
/// the last part of `path` matches.
pub fn open_table(path: &FilePath, format: &FileFormat, workbooks: &Workbooks) -> Result<Table> {
    if let Some(table) = LakeTable::at(path) {
        #[cfg(feature = "lake")]
        return super::lake::open(&table, format.version);
        #[cfg(not(feature = "lake"))]
        return Err(crate::connect::connection::not_built(table.format));
    }
    let Some(sheet) = sheets::position(path, workbooks)? else {
        return open_parts(path, None, format, workbooks);
    };
    let mut table = open_parts(&path.folder(), Some(sheet), format, workbooks)?;
    table.label = path.shown().display().to_string();
    if sheets::several_in(&path.folder(), workbooks).is_some() {
        table.identity = sheets::identity(&table.identity, &path.name());
        table.objects = vec![table.identity.clone()];
    }
    Ok(table)
}

/// The keys of `format` that apply to a `kind` of file.
fn keys_for(kind: FileKind, format: &FileFormat) -> FileFormat {
    match kind {
        FileKind::Delimited => format.clone(),
        FileKind::Json => FileFormat {
            encoding: format.encoding,
            ..FileFormat::default()
        },
        FileKind::Workbook => FileFormat {
            header: format.header.clone(),
            skip: format.skip,
            footer: format.footer,
            ..FileFormat::default()
        },
        FileKind::Parquet | FileKind::Bson | FileKind::Avro | FileKind::Arrow => {
            FileFormat::default()
        }
    }
}

/// `sheet` is the position of the one to read, if `path` is a workbook and one was named.
fn open_parts(
    path: &FilePath,
    sheet: Option<usize>,
    format: &FileFormat,
    workbooks: &Workbooks,
) -> Result<Table> {
    let parts: Vec<Part> = data_files(path, detect::kind_of)?;
    let shown = path.shown().display();
    let first = parts
        .first()
        .ok_or_else(|| Error::file(path.shown(), "there is no data file here"))?;
    if let Some(other) = parts.iter().find(|part| part.kind != first.kind) {
        let both = path_text(&first.path)
            .words(" and ")
            .then(path_text(&other.path));
        let cause = both.words(" cannot be parts of one table");
        return Err(Error::new(cause)
            .help("name one kind of file with a pattern, such as \"orders/*.csv\""));
    }
    let label = if path.is_file() {
        shown.to_string()
    } else {
        format!("{shown} ({})", count(parts.len() as u64, "file"))
    };
    let files: Vec<Stamp> = parts.iter().map(|part| part.stamp.clone()).collect();
    let objects: Vec<String> = files.iter().map(Stamp::identity).collect();
    let as_of = format!(
        "modified {}",
        files.iter().map(Stamp::modified).max().unwrap_or_default()
    );
    let readings = keys_for(first.kind, format).written();
    let Opened {
        columns,
        notes,
        title,
        content,
    } = match first.kind {
        FileKind::Delimited => csv::open(parts, format)?,
        FileKind::Parquet => parquet::open(parts)?,
        FileKind::Json | FileKind::Bson => documents::open(parts, format)?,
        FileKind::Avro | FileKind::Arrow => batch_files::open(parts)?,
        FileKind::Workbook => workbook::open(workbooks, parts, sheet, format)?,
    };
    let primary_key = matches!(content, Content::Documents(_))
        .then(|| "_id".to_owned())
        .into_iter()
        .collect();
    let table = Table::new(label, objects.join(";"), content);
    Ok(Table {
        as_of,
        columns,
        notes,
        primary_key,
        objects,
        files,
        title,
        readings,
        ..table
    })
}
