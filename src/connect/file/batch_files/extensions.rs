//! UUIDs and JSON, which Arrow holds as bytes and text with a remark on their field.

use arrow::datatypes::{DataType, Field};

use crate::value::{Type, Value};

/// The type that the field's remarks give it, if they give one.
pub fn type_of(field: &Field) -> Option<Type> {
    let from_avro = field.metadata().get("logicalType").map(String::as_str);
    match (
        field.extension_type_name().or(from_avro)?,
        field.data_type(),
    ) {
        ("arrow.uuid" | "uuid", DataType::FixedSizeBinary(16)) => Some(Type::Uuid),
        ("arrow.json", text) if text.is_string() => Some(Type::Json),
        _ => None,
    }
}

/// The field of a list's elements.
fn element_of(field: &Field) -> Option<&Field> {
    match field.data_type() {
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::FixedSizeList(element, _) => Some(element),
        _ => None,
    }
}

/// Corrects `found`, which is the type of the field's storage.
pub fn apply_to_type(field: &Field, found: &mut Type) {
    if let Some(remarked) = type_of(field) {
        *found = remarked;
    } else if let (Some(element), Type::Array(found)) = (element_of(field), found) {
        apply_to_type(element, found);
    }
}

/// What a stored value of the field stands for.
pub fn apply(field: &Field, stored: Value) -> Value {
    match (stored, field.data_type()) {
        (Value::Binary(bytes), _) if type_of(field) == Some(Type::Uuid) => {
            Value::uuid_or_bytes(bytes)
        }
        (Value::Text(text), _) if type_of(field) == Some(Type::Json) => Value::json_cell(&text),
        (Value::Array(items), _) if let Some(element) = element_of(field) => {
            Value::Array(items.into_iter().map(|item| apply(element, item)).collect())
        }
        (Value::Object(members), DataType::Struct(fields)) => {
            let with_fields = members.into_iter().zip(fields);
            let applied = with_fields.map(|((name, member), field)| (name, apply(field, member)));
            Value::Object(applied.collect())
        }
        (other, _) => other,
    }
}
