//! The kinds of value, and sets of them.

use super::Value;

/// Which variant of [`Value`] a value is, without its contents.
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
    /// A "moment" is a date, or a timestamp with or without a zone.
    pub const MOMENTS: Kinds = Kinds::of(&[Kind::Instant, Kind::Local, Kind::Date]);
    pub const NULLS: Kinds = Kinds::of(&[Kind::Null, Kind::Absent]);
    /// The kinds that text can be read as, in the order in which it is tried against a column of
    /// several kinds.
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

/// A set of [`Kind`], with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u32);

impl Kinds {
    pub const fn of(kinds: &[Kind]) -> Kinds {
        match kinds {
            [] => Kinds(0),
            [first, rest @ ..] => Kinds((1 << *first as u32) | Kinds::of(rest).0),
        }
    }

    pub fn add(&mut self, kind: Kind) {
        self.0 |= 1 << kind as u32;
    }

    pub fn has(self, kind: Kind) -> bool {
        self.0 & (1 << kind as u32) != 0
    }

    /// Whether the set holds at least one of `kinds`.
    pub fn any_of(self, kinds: Kinds) -> bool {
        self.0 & kinds.0 != 0
    }

    pub fn union(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    /// Whether the set holds nothing but `kinds`, NULL and absent. An empty set does.
    pub fn only(self, kinds: Kinds) -> bool {
        self.0 & !(kinds.0 | Kind::NULLS.0) == 0
    }
}
