//! Where some rows of a mapping are in the documents, and the config's paths to them.

use super::mapping::Rows;
use crate::connect::documents::spell_name;
use crate::scaffold::syntax::path_from_row;

/// An entity, or an exploded array inside one.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    /// The entity's name, or the array's field.
    pub name: &'a str,
    pub rows: &'a Rows,
}

/// An entity, and then each exploded array down to some rows. It is never empty, and an index into
/// it is a level: 0 for the document, 1 for an element of one of its arrays, and so on.
pub type Chain<'a> = [Level<'a>];

/// The path to the dotted `field` of the element at `level`, for rows at `row_level`.
pub fn field_path(field: &str, level: usize, row_level: usize) -> String {
    let names: Vec<String> = field.split('.').map(spell_name).collect();
    path_from_row(&names.join("."), level, row_level)
}

/// The `source_each` for the last rows of `chain`, such as `facilities[].parts[]`, or for the
/// array `inner` inside those rows.
pub fn each_path(chain: &Chain, inner: Option<&str>) -> String {
    let arrays: Vec<String> = chain[1..]
        .iter()
        .map(|level| level.name)
        .chain(inner)
        .map(|field| spell_name(field) + "[]")
        .collect();
    arrays.join(".")
}
