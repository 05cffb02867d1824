//! Checks on the first lines of delimited text, and the first rows of sheets.
//!
//! Those lines are read as a title and a header, and so are not compared. The checks refuse a table
//! in which they may really be rows that differ.

use super::pair::ColumnPair;
use super::schema::SideSchema;
use crate::base::{Error, Result, Sides};
use crate::value::number;

/// Whether the side has a header that holds a number, as the first row of a file with no header
/// often does.
pub(super) fn header_may_be_data(schema: &SideSchema) -> bool {
    let columns = &schema.input.table.columns;
    schema.input.table.title.is_some()
        && columns
            .iter()
            .any(|column| number::parse(&column.name).is_some())
}

fn labels(schemas: &Sides<SideSchema>) -> String {
    format!(
        "{} and {}",
        schemas.source.input.table.label, schemas.target.input.table.label
    )
}

fn has_two_spellings(pair: &ColumnPair) -> bool {
    match (&pair.candidates.source, &pair.candidates.target) {
        (Some(source), Some(target)) => source.column.name != target.column.name,
        _ => false,
    }
}

/// Refuses two headers that may be rows of data, if their names pair only loosely.
///
/// Names pair without regard to case and spaces, which would let `Ann Lee` pass for `annlee` in a
/// row of data. `by_name` are the pairs that no section made.
pub(super) fn check_names(schemas: &Sides<SideSchema>, by_name: &[ColumnPair]) -> Result<()> {
    if !schemas.iter().all(header_may_be_data) || !by_name.iter().any(has_two_spellings) {
        return Ok(());
    }
    let cause = format!(
        "the first lines of {} differ, and each holds a number, so it may be a row",
        labels(schemas)
    );
    Err(Error::new(cause)
        .help("name the columns with `header = […]`, and add `skip = 1` if that line is a header"))
}

/// Refuses two files whose titles differ, if those lines may be rows.
///
/// A file of one column looks like a title above a table if its last rows all hold a delimiter, as
/// `Lee, Ann` does.
pub(super) fn check_titles(schemas: &Sides<SideSchema>) -> Result<()> {
    let tables = schemas.each_ref().map(|schema| &schema.input.table);
    let titles = tables.map(|table| table.title.as_ref()).both();
    let Some(titles) = titles.filter(|titles| titles.source != titles.target) else {
        return Ok(());
    };
    // Rows of one column seldom all hold two delimiters or more, so a wider table is doubted only
    // if both sides have a title and one of them has several lines.
    let is_narrow = tables.iter().all(|table| table.columns.len() <= 2);
    let has_long_titles =
        titles.iter().all(|title| !title.is_empty()) && titles.iter().any(|title| title.len() > 1);
    if !is_narrow && !has_long_titles {
        return Ok(());
    }
    let cause = format!(
        "{} begin with different one-cell lines, which may be titles or rows",
        labels(schemas)
    );
    Err(Error::new(cause).help(
        "if they are titles, name the key or set `skip`; if rows, quote the cells that \
         hold a delimiter",
    ))
}
