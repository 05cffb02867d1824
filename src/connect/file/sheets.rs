//! The names of a workbook's tables.
//!
//! A workbook with one sheet is a table, as any file is. With several, it is like a folder of them:
//! `book.xlsx/Fees` is the path of one.

use std::sync::Arc;

use super::detect;
use super::kind::{FileKind, table_name};
use super::parts::Part;
use super::workbook::{Workbook, Workbooks};
use crate::base::{Error, Result};
use crate::connect::Listed;
use crate::connect::storage::FilePath;

/// The identity of one of a workbook's several sheets.
pub fn identity(file_identity: &str, sheet: &str) -> String {
    format!("{file_identity} sheet {sheet}")
}

/// `None` unless `file` is a workbook.
fn workbook_at(file: &FilePath, workbooks: &Workbooks) -> Option<Result<Arc<Workbook>>> {
    let is_workbook = FileKind::of(file.shown()) == Some(FileKind::Workbook) && file.is_file();
    is_workbook.then(|| workbooks.open(&Part::of_kind(file, FileKind::Workbook)?))
}

/// Fails if `file` is named as a workbook is, and cannot be read as one.
pub fn check_readable(file: &FilePath, workbooks: &Workbooks) -> Result<()> {
    if let Some(Err(error)) = workbook_at(file, workbooks) {
        // It may be another kind of file, which has a better message.
        detect::kind_of(&Part::of_kind(file, FileKind::Workbook)?)?;
        return Err(error);
    }
    Ok(())
}

/// The sheets of `file` that hold cells. There are none unless it is a workbook that can be read.
/// One that cannot is thus listed as one table, which says what is wrong when it is opened.
pub fn names_in(file: &FilePath, workbooks: &Workbooks) -> Vec<String> {
    match workbook_at(file, workbooks) {
        Some(Ok(workbook)) => workbook.sheet_names.clone(),
        Some(Err(_)) | None => Vec::new(),
    }
}

/// The sheets of `file` as tables, if it has several.
pub fn several_in(file: &FilePath, workbooks: &Workbooks) -> Option<Vec<Listed>> {
    let names = names_in(file, workbooks);
    let listed = |sheet: &String| Listed {
        path: Some(file.shown().to_owned()),
        ..Listed::named(sheet, identity(&file.identity().unwrap_or_default(), sheet))
    };
    (names.len() > 1).then(|| names.iter().map(listed).collect())
}

/// One of [`several_in`], as the folder of its `file` names it.
pub fn in_folder(file: &FilePath, sheet: Listed) -> Listed {
    let file_name = file.name();
    Listed {
        name: format!("{file_name}/{}", sheet.bare),
        short: format!("{}/{}", table_name(&file_name), sheet.bare),
        ..sheet
    }
}

/// Whether `path` names a sheet, just as its workbook spells it.
pub fn is_sheet(path: &FilePath, workbooks: &Workbooks) -> bool {
    names_in(&path.folder(), workbooks)
        .iter()
        .any(|name| *name == path.name())
}

/// If `path` leads into a workbook: the position of the sheet that it names.
pub fn position(path: &FilePath, workbooks: &Workbooks) -> Result<Option<usize>> {
    let Some(workbook) = workbook_at(&path.folder(), workbooks).transpose()? else {
        return Ok(None);
    };
    let (names, wanted) = (&workbook.sheet_names, path.name());
    match names.iter().position(|name| *name == wanted) {
        Some(index) => Ok(Some(index)),
        None => {
            let cause = format!(
                "{} has no sheet `{wanted}` with cells",
                path.folder().shown().display()
            );
            Err(Error::unknown(
                cause,
                &wanted,
                names.iter().map(String::as_str),
            ))
        }
    }
}
