//! Normal forms, by which cells of different types are shown to be the same: `5` and `5.00`, or a
//! date and the text that spells it.
//!
//! If two cells have equal normal forms, the rule calls them the same with nothing agreed. The
//! reverse need not hold, since a pair that is not recognised here goes to the engine.

use std::hash::{Hash, Hasher};

use chrono_tz::Tz;

use crate::base::{Side, Sides};
use crate::plan::Field;
use crate::rows::{Cell, Decoded, Encoder, Utf8};
use crate::value::{
    Kind, Precision, Reading, Rule, SmallDecimal, Spelling, Type, Value, moment, read,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Normal<'a> {
    Null,
    Absent,
    Number(SmallDecimal),
    /// Nanoseconds from 1970 in UTC.
    Instant(i128),
    Text(&'a [u8]),
    /// The bytes of a cell of a kind in which each value has only one encoding.
    Plain(Kind, &'a [u8]),
    /// The bytes of any other cell. It may also be the same as a cell with other bytes.
    Opaque(&'a [u8]),
    /// A cell that the two sides might read differently even if they stored it alike.
    Unknown,
}

impl Normal<'_> {
    #[inline]
    pub fn is_same_as(self, other: Normal) -> bool {
        self == other && self != Normal::Unknown
    }

    /// A bit for its family of forms. If a column has only one family, then cells with unequal
    /// forms are not the same under the rule. NULL belongs to every family, and so has no bit.
    #[inline]
    pub fn family(self) -> u32 {
        match self {
            Normal::Null | Normal::Absent => 0,
            Normal::Number(_) => 1 << Kind::Number as u32,
            Normal::Instant(_) => 1 << Kind::Instant as u32,
            Normal::Text(_) => 1 << Kind::Text as u32,
            Normal::Plain(kind, _) => 1 << kind as u32,
            Normal::Opaque(_) | Normal::Unknown => u32::MAX,
        }
    }

    /// Appends bytes that no other normal form has. Returns `None` if it is the same as none.
    pub fn write(self, out: &mut Vec<u8>) -> Option<()> {
        let (number, nanos);
        let (tag, bytes): ([u8; 2], &[u8]) = match self {
            Normal::Null => ([0, 0], &[]),
            Normal::Absent => ([1, 0], &[]),
            Normal::Number(SmallDecimal { mantissa, scale }) => {
                number = [mantissa.to_le_bytes(), i128::from(scale).to_le_bytes()];
                ([2, 0], number.as_flattened())
            }
            Normal::Instant(instant) => {
                nanos = instant.to_le_bytes();
                ([3, 0], &nanos)
            }
            Normal::Text(bytes) => ([4, 0], bytes),
            Normal::Plain(kind, bytes) => ([5, kind as u8], bytes),
            Normal::Opaque(bytes) => ([6, 0], bytes),
            Normal::Unknown => return None,
        };
        out.extend(tag);
        out.extend((bytes.len() as u64).to_le_bytes());
        out.extend_from_slice(bytes);
        Some(())
    }

    #[inline]
    pub fn add_to(self, hasher: &mut impl Hasher) {
        match self {
            // Under a declared `type`, an absent key pairs with NULL.
            Normal::Null | Normal::Absent | Normal::Unknown => hasher.write_u8(0),
            Normal::Number(number) => number.hash(hasher),
            Normal::Instant(nanos) => hasher.write_i128(nanos),
            Normal::Text(bytes) | Normal::Plain(_, bytes) | Normal::Opaque(bytes) => {
                hasher.write(bytes)
            }
        }
    }
}

/// What a side's text stands for.
#[derive(Clone, PartialEq)]
enum TextMeaning {
    Itself,
    /// Its column has a `type`, or is a CSV column whose partner has one.
    Read(Reading),
    /// It is the same as a value of this type on the other side if it reads as that value.
    Spells(Type),
}

/// Makes the normal forms of one side of one column.
pub struct Normalizer {
    text: TextMeaning,
    /// Whether its reading gives another meaning to bytes or numbers, and the side may hold such.
    reads_more_than_text: bool,
    zone: Tz,
    /// Whether the other side's zone is the same.
    shares_zone: bool,
    dates_are_midnights: bool,
    booleans_are_numbers: bool,
}

impl Normalizer {
    pub fn new(fields: Sides<&Field>, rule: &Rule) -> Sides<Normalizer> {
        let kinds = fields.map(|field| field.layout.value_type.kind());
        let in_utc = rule.sides.iter().all(|side| side.zone == Tz::UTC);
        Sides::new(|side: Side| {
            let other = kinds[side.other()];
            // Each of these reads text in one way, whatever else the other side's column holds.
            let has_one_spelling = matches!(other, Kind::Number | Kind::Uuid | Kind::ObjectId)
                || Kind::MOMENTS.has(other);
            let may_spell = !rule.documents && rule.sides[side].text.spelling(other).is_some();
            let text = match &fields[side].layout.reading {
                Some(reading) => TextMeaning::Read(reading.clone()),
                None if kinds[side] == Kind::Text && has_one_spelling && may_spell => {
                    TextMeaning::Spells(other.open_type())
                }
                None => TextMeaning::Itself,
            };
            let field = fields[side];
            let reads_more_than_text = field.column.value_type != Type::Untyped
                && field.layout.reading.as_ref().is_some_and(|reading| {
                    reading.takes(Kind::Binary) || reading.takes(Kind::Number)
                });
            Normalizer {
                text,
                reads_more_than_text,
                zone: rule.sides[side].zone,
                shares_zone: rule.sides.source.zone == rule.sides.target.zone,
                // Days may be counted in a zone of their own, in which a UTC midnight is not one.
                dates_are_midnights: in_utc && rule.leeway.precision != Some(Precision::Day),
                booleans_are_numbers: !rule.documents,
            }
        })
    }

    /// Whether two cells that were stored alike are always the same, and have the same form.
    pub fn read_alike(sides: &Sides<Normalizer>) -> bool {
        sides.source.shares_zone && sides.source.text == sides.target.text
    }

    /// `scratch` holds the form of text that is read as another type.
    #[inline(always)]
    pub fn normal<'a>(&self, cell: Cell<'a>, scratch: &'a mut Encoder) -> Normal<'a> {
        match (cell.as_text(), &self.text) {
            (Some(text), TextMeaning::Itself) => Normal::Text(text.as_bytes()),
            (Some(text), _) => self.of_typed_text(text, scratch),
            (None, TextMeaning::Read(reading)) if self.reads_more_than_text => {
                match reading.read_cell(&cell.to_value()) {
                    Some(value) => self.of_value(&value, scratch),
                    None => self.of_typed(cell),
                }
            }
            (None, _) => self.of_typed(cell),
        }
    }

    fn of_value<'a>(&self, value: &Value, scratch: &'a mut Encoder) -> Normal<'a> {
        scratch.clear();
        scratch.value(value);
        self.of_typed(scratch.first_cell())
    }

    fn of_typed_text<'a>(&self, text: Utf8<'a>, scratch: &'a mut Encoder) -> Normal<'a> {
        if let Some(number) = self.plain_number(text.as_bytes()) {
            return Normal::Number(number);
        }
        let value = match &self.text {
            TextMeaning::Itself => None,
            TextMeaning::Read(reading) => reading.read(text.as_str()),
            TextMeaning::Spells(as_type) => read(text.as_str(), as_type, Spelling::Exact),
        };
        match value {
            None => Normal::Text(text.as_bytes()),
            // The rule reads `NaN` only against a number, which this side cannot know of.
            Some(Value::Float(_)) if matches!(self.text, TextMeaning::Spells(_)) => Normal::Unknown,
            Some(value) => self.of_value(&value, scratch),
        }
    }

    /// The number that `text` stands for, where that can be told without the general reader.
    #[inline]
    fn plain_number(&self, text: &[u8]) -> Option<SmallDecimal> {
        let takes_fractions = match &self.text {
            TextMeaning::Read(reading) if !reading.has_format() => match reading.as_type {
                Type::Decimal(_) => true,
                Type::Integer { .. } => false,
                _ => return None,
            },
            TextMeaning::Spells(Type::Decimal(_)) if text != b"-0" => false,
            _ => return None,
        };
        let number = SmallDecimal::parse(text)?;
        if takes_fractions || number.scale == 0 {
            number.normalized()
        } else {
            None
        }
    }

    #[inline]
    fn of_typed<'a>(&self, cell: Cell<'a>) -> Normal<'a> {
        let number = |number: Option<SmallDecimal>| match number.and_then(SmallDecimal::normalized)
        {
            Some(number) => Normal::Number(number),
            None => Normal::Opaque(cell.bytes()),
        };
        match cell.decode() {
            Decoded::Null => Normal::Null,
            Decoded::Absent => Normal::Absent,
            Decoded::Text(text) => Normal::Text(text.as_bytes()),
            Decoded::Number { mantissa, scale } => number(Some(SmallDecimal { mantissa, scale })),
            Decoded::Float(float) => number(SmallDecimal::of_float(float)),
            Decoded::Boolean(truth) if self.booleans_are_numbers => Normal::Number(SmallDecimal {
                mantissa: truth.into(),
                scale: 0,
            }),
            Decoded::Date(days) if self.dates_are_midnights => {
                Normal::Instant(i128::from(days) * moment::DAY)
            }
            Decoded::Timestamp { micros, zoned } => {
                let nanos = i128::from(micros) * moment::MICROSECOND;
                if zoned || self.zone == Tz::UTC {
                    return Normal::Instant(nanos);
                }
                // A local time that never happened stands for no instant.
                moment::instant(&Value::Local(nanos), self.zone)
                    .map_or(Normal::Unknown, Normal::Instant)
            }
            Decoded::Boolean(_) => Normal::Plain(Kind::Boolean, cell.bytes()),
            Decoded::Date(_) => Normal::Plain(Kind::Date, cell.bytes()),
            Decoded::Uuid(_) => Normal::Plain(Kind::Uuid, cell.bytes()),
            Decoded::ObjectId(_) => Normal::Plain(Kind::ObjectId, cell.bytes()),
            Decoded::Binary(_) => Normal::Plain(Kind::Binary, cell.bytes()),
            Decoded::Real(_) | Decoded::JsonText(_) => Normal::Opaque(cell.bytes()),
            // These may be local times, or hold some.
            Decoded::Json(_) | Decoded::Array(_) | Decoded::Object(_) | Decoded::Rare => {
                if self.shares_zone {
                    Normal::Opaque(cell.bytes())
                } else {
                    Normal::Unknown
                }
            }
        }
    }
}
