//! What sorts of value a column was seen to hold.

use super::{Spelling, Type, Value, read};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Null,
    Absent,
    Number,
    Float,
    Real,
    Boolean,
    Instant,
    Local,
    Date,
    Forever,
    Time,
    Interval,
    Uuid,
    ObjectId,
    Binary,
    Array,
    Object,
    Json,
    Text,
    Other,
}

impl Kind {
    pub const NUMBERS: Kinds = Kinds::of(&[Kind::Number, Kind::Float, Kind::Real]);
    pub const MOMENTS: Kinds = Kinds::of(&[Kind::Instant, Kind::Local, Kind::Date]);
    pub const NULLS: Kinds = Kinds::of(&[Kind::Null, Kind::Absent]);
    /// In the order in which text is tried against a column of several kinds.
    pub const TYPED: [Kind; 16] = [
        Kind::Number,
        Kind::Float,
        Kind::Real,
        Kind::Boolean,
        Kind::Instant,
        Kind::Local,
        Kind::Date,
        Kind::Forever,
        Kind::Time,
        Kind::Interval,
        Kind::Uuid,
        Kind::ObjectId,
        Kind::Binary,
        Kind::Array,
        Kind::Object,
        Kind::Json,
    ];

    /// The type that holds values of this kind with no limit.
    pub fn open_type(self) -> Type {
        match self {
            Kind::Number => Type::Decimal(None),
            Kind::Float => Type::Float,
            Kind::Real => Type::Real,
            Kind::Boolean => Type::Boolean,
            Kind::Instant | Kind::Forever => Type::Timestamp {
                digits: None,
                zoned: true,
            },
            Kind::Local => Type::Timestamp {
                digits: None,
                zoned: false,
            },
            Kind::Date => Type::Date,
            Kind::Time => Type::Time { digits: None },
            Kind::Interval => Type::Interval,
            Kind::Uuid => Type::Uuid,
            Kind::ObjectId => Type::ObjectId,
            Kind::Binary => Type::Binary,
            Kind::Array | Kind::Object | Kind::Json => Type::Json,
            Kind::Null | Kind::Absent | Kind::Text | Kind::Other => Type::TEXT,
        }
    }
}

impl Value {
    pub fn kind(&self) -> Kind {
        match self {
            Value::Null => Kind::Null,
            Value::Absent => Kind::Absent,
            Value::Boolean(_) => Kind::Boolean,
            Value::Number(_) => Kind::Number,
            Value::Real(_) => Kind::Real,
            Value::Float(_) => Kind::Float,
            Value::Text(_) => Kind::Text,
            Value::Binary(_) => Kind::Binary,
            Value::Date(_) => Kind::Date,
            Value::Local(_) => Kind::Local,
            Value::Instant(_) => Kind::Instant,
            Value::Forever { .. } => Kind::Forever,
            Value::Time(_) => Kind::Time,
            Value::Interval { .. } => Kind::Interval,
            Value::Uuid(_) => Kind::Uuid,
            Value::ObjectId(_) => Kind::ObjectId,
            Value::Json(_) => Kind::Json,
            Value::Array(_) => Kind::Array,
            Value::Object(_) => Kind::Object,
            Value::Other { .. } => Kind::Other,
        }
    }
}

/// A set of [`Kind`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u32);

impl Kinds {
    pub const fn of(kinds: &[Kind]) -> Kinds {
        match kinds {
            [] => Kinds(0),
            [first, rest @ ..] => Kinds(1 << *first as u32 | Kinds::of(rest).0),
        }
    }

    pub fn add(&mut self, kind: Kind) {
        self.0 |= 1 << kind as u32;
    }

    pub fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }

    pub fn any_of(self, kinds: Kinds) -> bool {
        self.0 & kinds.0 != 0
    }

    pub fn union(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    /// Whether there is nothing but `kinds` and NULL.
    pub fn only(self, kinds: Kinds) -> bool {
        self.0 & !(kinds.0 | Kind::NULLS.0) == 0
    }
}

/// What a whole column holds, never a sample of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ColumnStats {
    pub kinds: Kinds,
    /// The kinds inside arrays and documents.
    pub nested: Kinds,
    /// Some text inside an array or document reads as a timestamp.
    pub nested_moment_text: bool,
    /// Cells that are not NULL.
    pub filled: u64,
    /// Cells that the column's SQL type cannot hold.
    pub unrepresentable: u64,
}

impl ColumnStats {
    pub fn add(&mut self, value: &Value) {
        // A decimal column's NaN does not make it a column of floats.
        let unbounded = matches!(value, Value::Float(float) if !float.is_finite());
        self.kinds.add(if unbounded {
            Kind::Number
        } else {
            value.kind()
        });
        self.filled += u64::from(!value.is_null());
        self.add_inside(value);
    }

    fn add_inside(&mut self, value: &Value) {
        match value {
            Value::Json(inner) => self.add_nested(inner),
            Value::Array(items) => items.iter().for_each(|item| self.add_nested(item)),
            Value::Object(members) => members
                .iter()
                .for_each(|(_, member)| self.add_nested(member)),
            _ => {}
        }
    }

    fn add_nested(&mut self, value: &Value) {
        self.nested.add(value.kind());
        if let Value::Text(text) = value {
            self.nested_moment_text |=
                read(text, &Kind::Instant.open_type(), Spelling::Exact).is_some();
        }
        self.add_inside(value);
    }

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
