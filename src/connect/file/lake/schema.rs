//! A lake table's columns, and how each is found in its data files.

use arrow::datatypes::{FieldRef, Fields};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::base::{Error, Result};
use crate::value::{Type, Value};

/// A column, or a member of a struct.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub stored_as: StoredAs,
    pub shape: Shape,
    pub is_nullable: bool,
    /// Its value in the files that were written before it was added.
    pub default: Value,
}

/// What a data file knows a field by. Unlike its name in the table, that never changes.
#[derive(Clone, Debug, PartialEq)]
pub enum StoredAs {
    Name(String),
    Id {
        id: i64,
        /// Its names in files that have no ids, if the table says how to read such files.
        names: Option<Vec<String>>,
    },
}

#[derive(Clone, Debug)]
pub enum Shape {
    Scalar(Type),
    Struct(Vec<Field>),
    List(Box<Shape>),
    Map {
        keys: Box<Shape>,
        values: Box<Shape>,
    },
}

impl Shape {
    pub fn value_type(&self) -> Type {
        match self {
            Shape::Scalar(scalar) => scalar.clone(),
            Shape::List(items) => Type::Array(Box::new(items.value_type())),
            Shape::Struct(_) | Shape::Map { .. } => Type::Json,
        }
    }
}

/// The error for a column of a type, such as `variant`, for which there is no exact reading.
pub fn unsupported_type(name: impl std::fmt::Display) -> Error {
    Error::new(format!("the type {name} is not supported"))
}

fn id_of(field: &FieldRef) -> Option<i64> {
    field
        .metadata()
        .get(PARQUET_FIELD_ID_META_KEY)?
        .parse()
        .ok()
}

impl StoredAs {
    /// Its position among a file's columns, or among the members of one of its structs.
    pub fn find(&self, stored: &Fields) -> Result<Option<usize>> {
        let matching = |is_meant: &dyn Fn(&FieldRef) -> bool| {
            let mut found = (0..stored.len()).filter(|&index| is_meant(&stored[index]));
            match (found.next(), found.next()) {
                (only, None) => Ok(only),
                _ => Err(Error::new("the file has it twice")),
            }
        };
        match self {
            StoredAs::Name(name) => match matching(&|field| field.name() == name)? {
                Some(index) => Ok(Some(index)),
                // Delta's names ignore case.
                None => matching(&|field| field.name().to_lowercase() == name.to_lowercase()),
            },
            StoredAs::Id { id, .. } if stored.iter().any(|field| id_of(field).is_some()) => {
                matching(&|field| id_of(field) == Some(*id))
            }
            StoredAs::Id {
                names: Some(names), ..
            } => matching(&|field| names.contains(field.name())),
            StoredAs::Id { names: None, .. } => Err(Error::new(
                "the file has no field ids, and the table no name mapping",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{DataType, Field};

    use super::*;

    fn stored(fields: &[(&str, Option<i64>)]) -> Fields {
        let field = |(name, id): &(&str, Option<i64>)| {
            let id = id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string()));
            Field::new(*name, DataType::Int32, true)
                .with_metadata(std::collections::HashMap::from_iter(id))
        };
        fields.iter().map(field).collect()
    }

    #[test]
    fn an_id_decides_whatever_the_names_are() {
        let with_id = |id| StoredAs::Id {
            id,
            names: Some(vec!["a".to_owned()]),
        };
        let file = stored(&[("a", Some(1)), ("b", Some(2))]);
        assert_eq!(with_id(2).find(&file).unwrap(), Some(1));
        // A column that was dropped and added again has none of the old values.
        assert_eq!(with_id(3).find(&file).unwrap(), None);
    }

    #[test]
    fn a_file_with_no_ids_needs_a_name_mapping() {
        let file = stored(&[("a", None), ("b", None)]);
        let mapped = |names| StoredAs::Id { id: 1, names }.find(&file);
        assert_eq!(mapped(Some(vec!["b".to_owned()])).unwrap(), Some(1));
        assert!(mapped(None).is_err());
    }

    #[test]
    fn a_name_ignores_case_unless_that_is_ambiguous() {
        let name = StoredAs::Name("ab".to_owned());
        assert_eq!(name.find(&stored(&[("AB", None)])).unwrap(), Some(0));
        assert!(name.find(&stored(&[("AB", None), ("Ab", None)])).is_err());
    }
}
