//! Reading cells.
//!
//! Only an [`super::Encoder`] makes these bytes, so bytes that do not decode are a bug. They panic,
//! which ends the run undecided, and are never taken for NULL or for the end of a row.

use super::tag;
use crate::value::{Value, exact, moment, number};

/// The cells of a row, or the items of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a>(&'a [u8]);

impl<'a> Row<'a> {
    /// `bytes` have to be what [`Row::bytes`] gave.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Row<'a> {
        Row(bytes)
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// As `nth`, but quicker in a wide row that is mostly empty, as those of documents can be.
    pub fn cell_at(mut self, mut index: usize) -> Option<Cell<'a>> {
        const RUN: usize = 8;
        let is_empty = |tag: &u8| matches!(*tag, tag::NULL | tag::ABSENT);
        while index > 0 {
            if index >= RUN
                && let Some((run, rest)) = self.0.split_first_chunk::<RUN>()
                && run.iter().fold(true, |all, tag| all & is_empty(tag))
            {
                (self.0, index) = (rest, index - RUN);
            } else {
                self.next()?;
                index -= 1;
            }
        }
        self.next()
    }

    pub fn to_values(self) -> Vec<Value> {
        self.map(Cell::to_value).collect()
    }
}

impl<'a> Iterator for Row<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        let size = match tag::CELL_BYTES[usize::from(*self.0.first()?)] {
            0 => tag::HEADER_BYTES + u32::from_le_bytes(fixed(&self.0[1..])) as usize,
            size => usize::from(size),
        };
        let (cell, rest) = self.0.split_at(size);
        self.0 = rest;
        Some(Cell(cell))
    }
}

/// The names and values of an object, in their order.
#[derive(Clone, Copy)]
pub struct Members<'a>(Row<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Utf8<'a>, Cell<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let name = self.0.next()?.as_text().expect("a member's name is text");
        Some((name, self.0.next().expect("a value follows each name")))
    }
}

/// Text whose bytes can be compared without being checked again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Utf8<'a>(&'a [u8]);

impl<'a> Utf8<'a> {
    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn as_str(self) -> &'a str {
        simdutf8::basic::from_utf8(self.0).expect("only UTF-8 is encoded as text")
    }
}

/// One encoded cell. Two are `==` if they were stored alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a>(&'a [u8]);

/// What a cell holds, with nothing copied.
pub enum Decoded<'a> {
    Null,
    Absent,
    Boolean(bool),
    /// `mantissa` × 10⁻ˢᶜᵃˡᵉ
    Number {
        mantissa: i128,
        scale: i32,
    },
    Real(f32),
    Float(f64),
    /// Days from 1970.
    Date(i64),
    /// Microseconds from 1970.
    Timestamp {
        micros: i64,
        zoned: bool,
    },
    Uuid(u128),
    ObjectId([u8; 12]),
    Text(Utf8<'a>),
    Binary(&'a [u8]),
    /// A JSON cell that has not been parsed.
    JsonText(Utf8<'a>),
    /// What a parsed JSON cell holds.
    Json(Cell<'a>),
    Array(Row<'a>),
    Object(Members<'a>),
    /// Anything rarer, which only [`Cell::to_value`] reads.
    Rare,
}

#[inline]
fn fixed<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes
        .first_chunk()
        .expect("a cell is as long as its tag says")
}

impl<'a> Cell<'a> {
    pub const NULL: Cell<'static> = Cell(&[tag::NULL]);
    pub const ABSENT: Cell<'static> = Cell(&[tag::ABSENT]);
    pub const EMPTY_OBJECT: Cell<'static> = Cell(&[tag::OBJECT, 0, 0, 0, 0]);

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// NULL or absent.
    #[inline]
    pub fn is_null(self) -> bool {
        self.0[0] <= tag::ABSENT
    }

    /// What follows the tag and length of a cell that has a length.
    #[inline]
    fn body(self) -> &'a [u8] {
        &self.0[tag::HEADER_BYTES..]
    }

    #[inline]
    pub fn as_text(self) -> Option<Utf8<'a>> {
        match self.0[0] {
            tag::SHORT_TEXT.. => Some(Utf8(&self.0[1..])),
            tag::TEXT => Some(Utf8(self.body())),
            _ => None,
        }
    }

    /// What a parsed JSON cell holds, or any other cell as it is.
    #[inline]
    pub fn without_json(self) -> Cell<'a> {
        if self.0[0] == tag::JSON {
            Cell(self.body())
        } else {
            self
        }
    }

    /// The members of a document or of a parsed JSON object.
    #[inline]
    pub fn as_object(self) -> Option<Members<'a>> {
        let cell = self.without_json();
        (cell.0[0] == tag::OBJECT).then(|| Members(Row(cell.body())))
    }

    /// The items of an array, or of a parsed JSON array.
    #[inline]
    pub fn as_array(self) -> Option<Row<'a>> {
        let cell = self.without_json();
        (cell.0[0] == tag::ARRAY).then(|| Row(cell.body()))
    }

    /// The first member called `name`, if this is an object.
    pub fn member(self, name: &str) -> Option<Cell<'a>> {
        let (_, member) = self
            .as_object()?
            .find(|(found, _)| found.0 == name.as_bytes())?;
        Some(member)
    }

    #[inline(always)]
    pub fn decode(self) -> Decoded<'a> {
        let rest = &self.0[1..];
        match self.0[0] {
            tag::SHORT_TEXT.. => Decoded::Text(Utf8(rest)),
            tag::NULL => Decoded::Null,
            tag::ABSENT => Decoded::Absent,
            tag::FALSE => Decoded::Boolean(false),
            tag::TRUE => Decoded::Boolean(true),
            tag::INTEGER => Decoded::Number {
                mantissa: i64::from_le_bytes(fixed(rest)).into(),
                scale: 0,
            },
            tag::DECIMAL => Decoded::Number {
                mantissa: i64::from_le_bytes(fixed(rest)).into(),
                scale: rest[8].into(),
            },
            tag::WIDE_DECIMAL => Decoded::Number {
                mantissa: i128::from_le_bytes(fixed(rest)),
                scale: i32::from_le_bytes(fixed(&rest[16..])),
            },
            tag::REAL => Decoded::Real(f32::from_le_bytes(fixed(rest))),
            tag::FLOAT => Decoded::Float(f64::from_le_bytes(fixed(rest))),
            tag::DATE => Decoded::Date(i32::from_le_bytes(fixed(rest)).into()),
            found @ (tag::LOCAL | tag::INSTANT) => Decoded::Timestamp {
                micros: i64::from_le_bytes(fixed(rest)),
                zoned: found == tag::INSTANT,
            },
            tag::UUID => Decoded::Uuid(u128::from_le_bytes(fixed(rest))),
            tag::OBJECT_ID => Decoded::ObjectId(fixed(rest)),
            tag::TEXT => Decoded::Text(Utf8(self.body())),
            tag::BINARY => Decoded::Binary(self.body()),
            tag::JSON_TEXT => Decoded::JsonText(Utf8(self.body())),
            tag::JSON => Decoded::Json(Cell(self.body())),
            tag::ARRAY => Decoded::Array(Row(self.body())),
            tag::OBJECT => Decoded::Object(Members(Row(self.body()))),
            _ => Decoded::Rare,
        }
    }

    pub fn to_value(self) -> Value {
        match self.decode() {
            Decoded::Null => Value::Null,
            Decoded::Absent => Value::Absent,
            Decoded::Boolean(truth) => Value::Boolean(truth),
            Decoded::Number { mantissa, scale } => {
                Value::Number(number::scaled(mantissa, scale.into()))
            }
            Decoded::Real(real) => Value::Real(real),
            Decoded::Float(float) => Value::Float(float),
            Decoded::Date(days) => Value::Date(days),
            Decoded::Timestamp { micros, zoned } => {
                let nanos = i128::from(micros) * moment::MICROSECOND;
                if zoned {
                    Value::Instant(nanos)
                } else {
                    Value::Local(nanos)
                }
            }
            Decoded::Uuid(bits) => Value::Uuid(bits),
            Decoded::ObjectId(bytes) => Value::ObjectId(bytes),
            Decoded::Text(text) => Value::text(text.as_str()),
            Decoded::Binary(bytes) => Value::Binary(bytes.to_vec()),
            Decoded::JsonText(text) => Value::json_cell(text.as_str()),
            Decoded::Json(inner) => Value::Json(Box::new(inner.to_value())),
            Decoded::Array(items) => Value::Array(items.to_values()),
            Decoded::Object(members) => Value::Object(
                members
                    .map(|(name, member)| (name.as_str().to_owned(), member.to_value()))
                    .collect(),
            ),
            Decoded::Rare => exact::read(self.body()).expect("a rare cell holds an exact value"),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::rows::Encoder;
    use crate::value::Value;

    #[test]
    fn a_cell_is_found_past_runs_of_empty_ones() {
        let mut encoder = Encoder::default();
        for index in 0..60 {
            encoder.value(&match index % 19 {
                // The bytes of this text look like empty cells.
                0 => Value::text("\0".repeat(12)),
                1..9 => Value::Null,
                _ => Value::Absent,
            });
        }
        for index in 0..=60 {
            assert!(encoder.row().cell_at(index) == encoder.row().nth(index));
        }
    }
}
