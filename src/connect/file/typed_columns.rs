//! The columns of a table whose files each declare their own.

use indexmap::IndexMap;

use super::parts::Part;
use crate::base::Result;
use crate::connect::Column;
use crate::rows::value_type;
use crate::value::Type;

/// The names and types of one file's columns.
#[derive(Default)]
pub struct TypedColumns {
    pub names: Vec<String>,
    pub types: Vec<Type>,
}

impl TypedColumns {
    /// The columns of `part`, as far as its Arrow schema tells them.
    pub fn of_arrow(part: &Part, schema: &arrow::datatypes::Schema) -> Result<TypedColumns> {
        let mut columns = IndexMap::new();
        for field in schema.fields() {
            let (name, data_type) = (field.name(), field.data_type());
            let Some(found) = value_type(data_type) else {
                return Err(part.error(format!(
                    "column {name} has the type {data_type}, which cannot be compared"
                )));
            };
            if columns.insert(name.clone(), found).is_some() {
                return Err(part.error(format!("it has two columns named `{name}`")));
            }
        }
        let (names, types) = columns.into_iter().unzip();
        Ok(TypedColumns { names, types })
    }
}

/// The columns of all `files`, each given with its names and types, and those of their folders.
///
/// Every part's columns count, since a column may have been added to later ones.
pub fn merged<'a>(
    files: impl Iterator<Item = (&'a Part, &'a [String], &'a [Type])>,
) -> Vec<Column> {
    let mut merged: IndexMap<String, Type> = IndexMap::new();
    for (part, names, types) in files {
        let in_folders = part
            .partition
            .iter()
            .map(|(name, _)| (name, &Type::Untyped));
        for (name, found) in names.iter().zip(types).chain(in_folders) {
            match merged.get_mut(name) {
                None => _ = merged.insert(name.clone(), found.clone()),
                Some(known) if known == found || *found == Type::Untyped => {}
                Some(known) => *known = known.opened(),
            }
        }
    }
    let column = |(name, found)| match found {
        Type::Untyped => Column::of_folders(name),
        typed => Column::new(name, typed),
    };
    merged.into_iter().map(column).collect()
}
