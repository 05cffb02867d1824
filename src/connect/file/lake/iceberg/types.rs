//! Iceberg's schemas and literals, as fields and values.

use std::collections::HashMap;

use iceberg::spec::{
    Literal, MappedField, NestedField, PrimitiveLiteral, PrimitiveType, StructType, TableMetadata,
    Type as Declared,
};

use super::manifests::unreadable;
use crate::base::{Error, Result};
use crate::connect::file::lake::binding::in_type;
use crate::connect::file::lake::schema::{Field, Shape, StoredAs, unsupported_type};
use crate::value::{Digits, Type, Value, moment, number};

pub struct Types<'a> {
    metadata: &'a TableMetadata,
    /// The names of each field in files that have no ids, if the table has a name mapping.
    names: Option<HashMap<i32, Vec<String>>>,
}

fn add_names(field: &MappedField, names: &mut HashMap<i32, Vec<String>>) {
    if let Some(id) = field.field_id() {
        names.insert(id, field.names().to_vec());
    }
    for member in field.fields() {
        add_names(member, names);
    }
}

impl<'a> Types<'a> {
    pub fn new(metadata: &'a TableMetadata) -> Result<Types<'a>> {
        let mapping = metadata
            .table_properties()
            .default_name_mapping()
            .map_err(unreadable)?;
        let names = mapping.map(|mapping| {
            let mut names = HashMap::new();
            for field in mapping.fields() {
                add_names(field, &mut names);
            }
            names
        });
        Ok(Types { metadata, names })
    }

    pub fn fields(&self, declared: &StructType) -> Result<Vec<Field>> {
        declared
            .fields()
            .iter()
            .map(|field| self.field(field))
            .collect()
    }

    /// The column with this id in the last schema that had it.
    pub fn former_column(&self, id: i32) -> Result<Option<Field>> {
        let schemas = self.metadata.schemas_iter();
        let found = schemas
            .filter_map(|schema| Some((schema.schema_id(), schema.as_struct().field_by_id(id)?)));
        let last = found.max_by_key(|(schema_id, _)| *schema_id);
        last.map(|(_, field)| self.field(field)).transpose()
    }

    fn field(&self, declared: &NestedField) -> Result<Field> {
        let in_column = |error: Error| error.within(format!("column {}", declared.name));
        let shape = self.shape(&declared.field_type).map_err(in_column)?;
        let names = self
            .names
            .as_ref()
            .map(|names| names.get(&declared.id).cloned().unwrap_or_default());
        Ok(Field {
            name: declared.name.clone(),
            stored_as: StoredAs::Id {
                id: declared.id.into(),
                names,
            },
            is_nullable: !declared.required,
            default: value(declared.initial_default.as_ref(), &shape).map_err(in_column)?,
            shape,
        })
    }

    fn shape(&self, declared: &Declared) -> Result<Shape> {
        let inner = |field: &NestedField| self.shape(&field.field_type).map(Box::new);
        Ok(match declared {
            Declared::Primitive(primitive) => Shape::Scalar(scalar_type(primitive)),
            Declared::Struct(members) => Shape::Struct(self.fields(members)?),
            Declared::List(list) => Shape::List(inner(&list.element_field)?),
            Declared::Map(map) => Shape::Map {
                keys: inner(&map.key_field)?,
                values: inner(&map.value_field)?,
            },
            Declared::Variant(_) => return Err(unsupported_type("variant")),
        })
    }
}

fn scalar_type(declared: &PrimitiveType) -> Type {
    let timestamp = |digits, zoned| Type::Timestamp {
        digits: Some(digits),
        zoned,
    };
    match declared {
        PrimitiveType::Boolean => Type::Boolean,
        PrimitiveType::Int => Type::signed(32),
        PrimitiveType::Long => Type::BIGINT,
        PrimitiveType::Float => Type::Real,
        PrimitiveType::Double => Type::Float,
        PrimitiveType::Decimal { precision, scale } => Type::Decimal(Some(Digits {
            precision: (*precision).into(),
            scale: (*scale).into(),
        })),
        PrimitiveType::Date => Type::Date,
        PrimitiveType::Time => Type::Time { digits: Some(6) },
        PrimitiveType::Timestamp => timestamp(6, false),
        PrimitiveType::Timestamptz => timestamp(6, true),
        PrimitiveType::TimestampNs => timestamp(9, false),
        PrimitiveType::TimestamptzNs => timestamp(9, true),
        PrimitiveType::String => Type::TEXT,
        PrimitiveType::Uuid => Type::Uuid,
        PrimitiveType::Fixed(_) | PrimitiveType::Binary => Type::Binary,
    }
}

/// A partition's value or a default, for a field of this shape. The field may have been widened since.
pub fn value(literal: Option<&Literal>, shape: &Shape) -> Result<Value> {
    let unsupported = || Error::new("a default or partition of this type is not supported");
    let (literal, declared) = match (literal, shape) {
        (None, _) => return Ok(Value::Null),
        (Some(Literal::Primitive(literal)), Shape::Scalar(declared)) => (literal, declared),
        _ => return Err(unsupported()),
    };
    let stored = match (literal, declared) {
        (PrimitiveLiteral::Int(days), Type::Date | Type::Timestamp { .. }) => {
            Value::Date((*days).into())
        }
        (PrimitiveLiteral::Long(ticks), Type::Timestamp { digits, .. }) => {
            Value::Local(i128::from(*ticks) * moment::tick(*digits))
        }
        (PrimitiveLiteral::Long(micros), Type::Time { .. }) => {
            Value::Time(micros.checked_mul(1000).ok_or_else(unsupported)?)
        }
        (PrimitiveLiteral::Int128(mantissa), Type::Decimal(Some(digits))) => {
            Value::Number(number::scaled(*mantissa, digits.scale))
        }
        (PrimitiveLiteral::Int(whole), _) => Value::integer(*whole),
        (PrimitiveLiteral::Long(whole), _) => Value::integer(*whole),
        (PrimitiveLiteral::Boolean(truth), _) => Value::Boolean(*truth),
        (PrimitiveLiteral::Float(real), _) => Value::Real(real.0),
        (PrimitiveLiteral::Double(float), _) => Value::Float(float.0),
        (PrimitiveLiteral::String(text), _) => Value::text(text),
        (PrimitiveLiteral::Binary(bytes), _) => Value::Binary(bytes.clone()),
        (PrimitiveLiteral::UInt128(bits), _) => Value::Uuid(*bits),
        _ => return Err(unsupported()),
    };
    in_type(stored, declared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_is_read_by_its_columns_type() {
        let read = |literal: Literal, declared| {
            value(Some(&literal), &Shape::Scalar(scalar_type(&declared))).unwrap()
        };
        assert_eq!(read(Literal::int(1), PrimitiveType::Date), Value::Date(1));
        assert_eq!(
            read(Literal::int(1), PrimitiveType::Timestamp),
            Value::Local(moment::DAY)
        );
        assert_eq!(
            read(Literal::long(7), PrimitiveType::Timestamptz),
            Value::Instant(7000)
        );
        assert_eq!(
            read(Literal::long(7), PrimitiveType::TimestampNs),
            Value::Local(7)
        );
        let cents = PrimitiveType::Decimal {
            precision: 9,
            scale: 2,
        };
        assert_eq!(read(Literal::decimal(150), cents).to_string(), "1.50");
    }
}
