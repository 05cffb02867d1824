//! The first lines of delimited text are read as a title and a header, and so are not compared. These checks refuse
//! a table where they may be rows that differ.

use super::columns::Pair;
use super::schema::SideSchema;
use crate::base::{Error, Result, Sides};
use crate::value::{Type, number};

fn is_delimited(schema: &SideSchema) -> bool {
    schema
        .input
        .table
        .columns
        .iter()
        .any(|column| column.value_type == Type::Untyped)
}

/// Whether it is delimited text whose header holds a number, as the first row of a file with no header does.
pub(super) fn may_be_data(schema: &SideSchema) -> bool {
    is_delimited(schema)
        && schema
            .input
            .table
            .columns
            .iter()
            .any(|column| number::parse(&column.name).is_some())
}

fn labels(schemas: &Sides<SideSchema>) -> String {
    format!(
        "{} and {}",
        schemas.source.input.table.label, schemas.target.input.table.label
    )
}

/// Names pair without regard to case and spaces, which would let `Ann Lee` pass for `annlee` in a row of data.
/// `by_name` are the pairs that no section made.
pub(super) fn check_names(schemas: &Sides<SideSchema>, by_name: &[Pair]) -> Result<()> {
    let is_inexact = |pair: &Pair| match &pair.candidates {
        Sides {
            source: Some(source),
            target: Some(target),
        } => source.column.name != target.column.name,
        _ => false,
    };
    if !schemas.iter().all(may_be_data) || !by_name.iter().any(is_inexact) {
        return Ok(());
    }
    let cause = format!(
        "the first lines of {} differ, and each holds a number, so it may be a row",
        labels(schemas)
    );
    Err(Error::new(cause)
        .help("name the columns with `header = […]`, and add `skip = 1` if that line is a header"))
}

/// A file of one column looks like a title above a table, if its last rows all hold a delimiter, as `Lee, Ann` does.
pub(super) fn check_titles(schemas: &Sides<SideSchema>) -> Result<()> {
    let tables = schemas.each_ref().map(|schema| &schema.input.table);
    if tables.source.title == tables.target.title || !schemas.iter().all(is_delimited) {
        return Ok(());
    }
    // Rows of one column seldom all hold two delimiters or more, so a wider table needs more cause for doubt.
    let is_narrow = tables.iter().all(|table| table.columns.len() <= 2);
    let are_long = tables.iter().all(|table| !table.title.is_empty())
        && tables.iter().any(|table| table.title.len() > 1);
    if !is_narrow && !are_long {
        return Ok(());
    }
    let cause = format!(
        "{} begin with different one-cell lines, which may be titles or rows",
        labels(schemas)
    );
    Err(Error::new(cause)
        .help("if they are titles, name the key or set `skip`; if rows, quote the cells that hold a delimiter"))
}
