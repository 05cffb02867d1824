//! Reading a table's column from one data file, which may be older than the table's schema.
//!
//! Since the file was written, the column or its members may have been added, renamed or widened.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Fields};

use super::schema::{Field, Shape};
use crate::base::{Error, Result};
use crate::connect::file::parquet_batches::Batch;
use crate::rows::value_type;
use crate::value::{Type, Value};

/// Where the values of a column, or of a struct's member, come from.
pub enum Binding {
    Stored { position: usize, change: Change },
    Constant(Value),
}

/// What makes the table's value of a stored one.
pub enum Change {
    Nothing,
    /// It has to fit this type with no loss.
    Into(Type),
    EachItem(Box<Change>),
    EachMapValue(Box<Change>),
    Members(Vec<(String, Binding)>),
}

impl Binding {
    /// Finds `field` among the `stored` columns of a file, or members of a struct.
    pub fn new(field: &Field, stored: &Fields) -> Result<Binding> {
        let bind = || match field.stored_as.find(stored)? {
            Some(position) => Ok(Binding::Stored {
                position,
                change: Change::new(stored[position].data_type(), &field.shape)?,
            }),
            None if field.default.is_null() && !field.is_nullable => {
                Err(Error::new("the table requires it, and the file lacks it"))
            }
            None => Ok(Binding::Constant(field.default.clone())),
        };
        bind().map_err(|error| error.within(format!("column {}", field.name)))
    }

    /// The column's cells in `batch`, if they need nothing done to them.
    pub fn array<'a>(&self, batch: &'a Batch) -> Option<&'a ArrayRef> {
        match self {
            Binding::Stored {
                position,
                change: Change::Nothing,
            } => batch.array(*position),
            _ => None,
        }
    }

    pub fn value(&self, batch: &Batch, row: usize) -> Result<Value> {
        match self {
            Binding::Stored { position, change } => change.apply(batch.value(*position, row)?),
            Binding::Constant(value) => Ok(value.clone()),
        }
    }
}

impl Change {
    fn new(stored: &DataType, shape: &Shape) -> Result<Change> {
        let mismatch = || {
            let declared = shape.value_type();
            Error::new(format!(
                "the file has {stored} where the table has {declared}"
            ))
        };
        let nested = |inner: Change, wrap: fn(Box<Change>) -> Change| match inner {
            Change::Nothing => Change::Nothing,
            inner => wrap(Box::new(inner)),
        };
        Ok(match (stored, shape) {
            (DataType::Null, _) => Change::Nothing,
            (DataType::List(item), Shape::List(items)) => {
                nested(Change::new(item.data_type(), items)?, Change::EachItem)
            }
            (DataType::Map(entries, _), Shape::Map { keys, values }) => {
                let DataType::Struct(parts) = entries.data_type() else {
                    return Err(mismatch());
                };
                let [key, value] = &parts[..] else {
                    return Err(mismatch());
                };
                // A key has become text before it could be changed.
                if !matches!(Change::new(key.data_type(), keys)?, Change::Nothing) {
                    return Err(Error::new(
                        "a map whose keys are stored in another type is not supported",
                    ));
                }
                nested(
                    Change::new(value.data_type(), values)?,
                    Change::EachMapValue,
                )
            }
            (DataType::Struct(stored), Shape::Struct(fields)) => Change::of_struct(stored, fields)?,
            (_, Shape::Scalar(declared)) if !stored.is_nested() => {
                match (value_type(stored).ok_or_else(mismatch)?, declared) {
                    (Type::Float, Type::Real) => return Err(mismatch()),
                    (found, _) if is_read_as_it_is(&found, declared) => Change::Nothing,
                    _ => Change::Into(declared.clone()),
                }
            }
            _ => return Err(mismatch()),
        })
    }

    fn of_struct(stored: &Fields, fields: &[Field]) -> Result<Change> {
        let mut members = Vec::new();
        let mut is_as_stored = stored.len() == fields.len();
        for (place, field) in fields.iter().enumerate() {
            let binding = Binding::new(field, stored)?;
            is_as_stored &= matches!(binding, Binding::Stored { position, change: Change::Nothing }
                if position == place && *stored[place].name() == field.name);
            members.push((field.name.clone(), binding));
        }
        Ok(if is_as_stored {
            Change::Nothing
        } else {
            Change::Members(members)
        })
    }

    fn apply(&self, stored: Value) -> Result<Value> {
        Ok(match (self, stored) {
            (Change::Nothing, stored) | (_, stored @ Value::Null) => stored,
            (Change::Into(declared), stored) => in_type(stored, declared)?,
            (Change::EachItem(change), Value::Array(items)) => {
                let changed = items.into_iter().map(|item| change.apply(item));
                Value::Array(changed.collect::<Result<_>>()?)
            }
            (Change::EachMapValue(change), Value::Object(entries)) => {
                let changed = entries
                    .into_iter()
                    .map(|(key, value)| Ok((key, change.apply(value)?)));
                Value::Object(changed.collect::<Result<_>>()?)
            }
            (Change::Members(members), Value::Object(stored)) => {
                let mut changed = Vec::new();
                for (name, binding) in members {
                    let value = match binding {
                        Binding::Stored { position, change } => {
                            change.apply(stored[*position].1.clone())?
                        }
                        Binding::Constant(value) => value.clone(),
                    };
                    changed.push((name.clone(), value));
                }
                Value::Object(changed)
            }
            _ => {
                return Err(Error::bug(
                    "a stored value does not have its column's shape",
                ));
            }
        })
    }
}

/// Whether every value of the type `stored` is already a value of `declared`.
fn is_read_as_it_is(stored: &Type, declared: &Type) -> bool {
    match (stored, declared) {
        (
            Type::Integer { least, most },
            Type::Integer {
                least: lowest,
                most: highest,
            },
        ) => lowest <= least && most <= highest,
        (
            Type::Timestamp { digits, zoned },
            Type::Timestamp {
                digits: finest,
                zoned: has_zone,
            },
        ) => zoned == has_zone && digits <= finest,
        _ => stored == declared,
    }
}

/// `stored` as a column of the type `declared` has it. It fails if anything would be lost.
pub fn in_type(stored: Value, declared: &Type) -> Result<Value> {
    let changed = match (stored, declared) {
        // Widening keeps the bits, so 0.1 becomes 0.10000000149011612.
        (Value::Real(real), Type::Float) => Some(Value::Float(real.into())),
        (Value::Binary(bytes), Type::Uuid) => bytes
            .try_into()
            .ok()
            .map(|bytes| Value::Uuid(u128::from_be_bytes(bytes))),
        (Value::Binary(bytes), Type::Text { .. }) => String::from_utf8(bytes).ok().map(Value::Text),
        (Value::Text(text), Type::Binary) => Some(Value::Binary(text.into_bytes())),
        (stored, _) => declared.store(&stored),
    };
    changed.ok_or_else(|| Error::new(format!("a stored value does not fit its type, {declared}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::moment::DAY;

    const NAIVE: Type = Type::Timestamp {
        digits: Some(6),
        zoned: false,
    };

    #[test]
    fn a_widened_value_is_what_a_cast_gives() {
        let widened = |value, declared| in_type(value, &declared).unwrap();
        assert_eq!(
            widened(Value::Real(0.1), Type::Float),
            Value::Float(0.100_000_001_490_116_12)
        );
        assert_eq!(
            widened(Value::integer(i32::MAX), Type::Float),
            Value::Float(2_147_483_647.0)
        );
        assert_eq!(widened(Value::Date(-1), NAIVE), Value::Local(-DAY));
    }

    #[test]
    fn a_value_that_would_lose_something_is_refused() {
        assert!(in_type(Value::Local(1), &NAIVE).is_err());
        assert!(in_type(Value::integer(128), &Type::signed(8)).is_err());
        assert!(in_type(Value::text("1"), &Type::BIGINT).is_err());
        assert!(in_type(Value::Binary(vec![0xff]), &Type::TEXT).is_err());
    }
}
