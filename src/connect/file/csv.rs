//! A table of CSV or TSV files.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::csv_file::CsvFile;
use super::opened::Opened;
use super::parts::Part;
use super::{csv_rows, footer, margins};
use crate::base::{RedactableText, Result};
use crate::config::FileFormat;
use crate::connect::storage::path_text;
use crate::connect::{Column, Content, ScanRequest, TableSource};
use crate::rows::RowWriter;
use crate::value::Type;

struct Csv {
    files: Vec<CsvFile>,
    /// The header's names, and then those of any folders such as `year=2026`.
    columns: Vec<String>,
    format: FileFormat,
}

pub fn open(parts: Vec<Part>, format: &FileFormat) -> Result<Opened> {
    let mut files = Vec::new();
    for part in parts {
        files.push(CsvFile::open(part, format)?);
    }
    // Spark writes a file with no header for a part with no rows.
    let Some(first) = files.iter().position(|file| !file.names.is_empty()) else {
        return Err(files[0].part.error("the file is empty: it has no header"));
    };
    files.swap(0, first);
    check_same_header(&files)?;
    check_footers(&files, format)?;

    let mut columns: IndexSet<String> = files[0].names.iter().cloned().collect();
    for (name, _) in files.iter().flat_map(|file| &file.part.partition) {
        columns.insert(name.clone());
    }

    let column = |(index, name): (usize, &String)| {
        if index < files[0].names.len() {
            Column::new(name, Type::Untyped)
        } else {
            Column::of_folders(name)
        }
    };
    Ok(Opened {
        columns: columns.iter().enumerate().map(column).collect(),
        notes: files.iter().flat_map(notes).collect(),
        title: Some(
            files
                .iter()
                .flat_map(|file| file.dialect.title.clone())
                .collect(),
        ),
        content: Content::Rows(Box::new(Csv {
            files,
            columns: columns.into_iter().collect(),
            format: format.clone(),
        })),
    })
}

/// Every file that has a header has to name the columns of the first, in any order.
fn check_same_header(files: &[CsvFile]) -> Result<()> {
    let expected: HashSet<&String> = files[0].names.iter().collect();
    for file in files.iter().filter(|file| !file.names.is_empty()) {
        if file.names.iter().collect::<HashSet<_>>() != expected {
            let cause = RedactableText::from("its header differs from that of ")
                .then(path_text(&files[0].part.path));
            let help = "if the parts have no header, set `header` to the list of columns";
            return Err(file.part.error(cause).help(help));
        }
    }
    Ok(())
}

/// Refuses a footer that could be a row, unless the config says of just this table and side that it is
/// none. Even then, it is refused if another part's footer is of a kind that is surely none.
fn check_footers(files: &[CsvFile], format: &FileFormat) -> Result<()> {
    let are_all_alike = files.iter().all(|file| file.row_in_footer().is_some());
    for file in files {
        if let Some(line) = file
            .row_in_footer()
            .filter(|_| !format.is_footer_its_own || !are_all_alike)
        {
            return Err(footer::may_be_a_row(&file.part, line));
        }
    }
    Ok(())
}

fn notes(file: &CsvFile) -> Vec<RedactableText> {
    margins::notes(
        &path_text(&file.part.path),
        &file.dialect.title,
        file.footer_lines(),
    )
}

impl TableSource for Csv {
    fn scan(&self, request: &ScanRequest, out: &mut RowWriter) -> Result<()> {
        for file in &self.files {
            let positions = file.part.positions(request, &self.columns, &file.names);
            csv_rows::scan(file, &self.format, &positions, out)?;
        }
        Ok(())
    }

    fn can_rescan(&self) -> bool {
        true
    }
}
