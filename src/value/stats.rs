//! What a column was seen to hold, which decides how its cells can be compared.

use super::{Kind, Kinds, Spelling, Value, read};

/// A summary of every cell of a column on one side. It is never made from a sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct ColumnStats {
    /// The kinds of the cells themselves.
    pub kinds: Kinds,
    /// The kinds inside arrays and documents.
    pub nested: Kinds,
    /// Whether some text inside an array or document reads as a timestamp.
    pub nested_moment_text: bool,
    /// The number of cells that are not NULL.
    pub filled: u64,
    /// The number of cells that the column's SQL type cannot hold.
    pub unrepresentable: u64,
}

impl ColumnStats {
    /// Takes one more cell into account. The caller counts `unrepresentable` cells itself.
    pub fn add(&mut self, value: &Value) {
        let kind = match value {
            // A decimal column's NaN or infinity does not make it a column of floats.
            Value::Float(float) if !float.is_finite() => Kind::Number,
            _ => value.kind(),
        };
        self.kinds.add(kind);
        self.filled += u64::from(!value.is_null());
        self.add_children(value);
    }

    /// Records all that is inside `value`, if it is JSON, an array or an object.
    fn add_children(&mut self, value: &Value) {
        match value {
            Value::Json(inner) => self.add_nested(inner),
            Value::Array(items) => {
                for item in items {
                    self.add_nested(item);
                }
            }
            Value::Object(members) => {
                for (_, member) in members {
                    self.add_nested(member);
                }
            }
            _ => {}
        }
    }

    /// Records a value that is inside a cell, and all that is inside that value.
    fn add_nested(&mut self, value: &Value) {
        self.nested.add(value.kind());
        if let Value::Text(text) = value {
            self.nested_moment_text |=
                read(text, &Kind::Instant.open_type(), Spelling::Exact).is_some();
        }
        self.add_children(value);
    }

    /// The summary of the cells of both `self` and `other`.
    pub fn union(&self, other: &ColumnStats) -> ColumnStats {
        ColumnStats {
            kinds: self.kinds.union(other.kinds),
            nested: self.nested.union(other.nested),
            nested_moment_text: self.nested_moment_text || other.nested_moment_text,
            filled: self.filled + other.filled,
            unrepresentable: self.unrepresentable + other.unrepresentable,
        }
    }
}
