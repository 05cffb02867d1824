//! All that decides whether two cells of a column are the same.

use std::fmt;

use bigdecimal::{BigDecimal, RoundingMode, Signed};
use chrono_tz::Tz;

use super::{Kind, Spelling, Value, moment, number};
use crate::base::Sides;

#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub sides: Sides<SideRule>,
    /// Both sides are documents and no `type` is declared, so a value must keep its family of type.
    pub documents: bool,
    /// A side is JSON or documents, which have booleans of their own, so `true` inside one is not 1.
    pub json: bool,
    /// The zone in which `precision = "day"` counts days.
    pub day_zone: Tz,
    pub leeway: Leeway,
}

impl Rule {
    /// The rule for whether two of the source's own values are the same.
    pub fn among_sources(&self) -> Rule {
        Rule {
            sides: Sides::new(|_| self.sides.source.clone()),
            leeway: self.leeway.among_sources(),
            ..Rule::default()
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct SideRule {
    /// The zone of timestamps that have none.
    pub zone: Tz,
    pub text: TextRole,
}

/// Whether a side's text can equal a typed value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TextRole {
    /// It was tried against its declared type already, and stayed text.
    Fixed,
    Cell,
    #[default]
    Column,
    /// As a column, but a string in a document is never the JSON that it spells.
    Field,
}

impl TextRole {
    /// How this text is read against a value of `kind`, if at all.
    pub fn spelling(self, kind: Kind) -> Option<Spelling> {
        match (self, kind) {
            (TextRole::Fixed, _) | (TextRole::Field, Kind::Json | Kind::Array | Kind::Object) => {
                None
            }
            (_, Kind::Null | Kind::Absent | Kind::Text | Kind::Other) => None,
            (TextRole::Cell, _) => Some(Spelling::Cell),
            (TextRole::Column | TextRole::Field, _) => Some(Spelling::Exact),
        }
    }
}

/// The differences that an agreement or a tolerance lets through.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Leeway {
    pub scale: Option<Scale>,
    pub within: Option<Distance>,
    pub precision: Option<Precision>,
    pub null_is_empty: bool,
    pub trim: bool,
    pub ignore_case: bool,
    pub unordered: bool,
    /// The target's default for the source's NULL.
    pub null_is: Option<Value>,
    /// Source values, and what the target holds for each.
    pub map: Vec<(Value, Value)>,
}

impl Leeway {
    pub fn is_none(&self) -> bool {
        *self == Leeway::default()
    }

    /// The terms that say when two values of one side are the same, whatever they are converted to.
    pub fn among_sources(&self) -> Leeway {
        let Leeway {
            trim,
            ignore_case,
            null_is_empty,
            unordered,
            ..
        } = *self;
        Leeway {
            trim,
            ignore_case,
            null_is_empty,
            unordered,
            ..Leeway::default()
        }
    }

    pub(super) fn text(&self, text: &str) -> String {
        let text = if self.trim { text.trim() } else { text };
        if self.ignore_case {
            text.chars().map(without_case).collect()
        } else {
            text.to_owned()
        }
    }

    pub(super) fn counts_as_null(&self, value: &Value) -> bool {
        self.null_is_empty
            && match value {
                Value::Null | Value::Absent => true,
                Value::Text(text) => text.is_empty() || self.trim && text.trim().is_empty(),
                Value::Binary(bytes) => bytes.is_empty(),
                Value::Array(items) => items.is_empty(),
                Value::Json(inner) => !inner.is_null() && self.counts_as_null(inner),
                _ => false,
            }
    }
}

/// One character for one, so `ß` is not `ss` and no length changes.
fn without_case(c: char) -> char {
    let single =
        |mut chars: std::char::ToUppercase| chars.next().filter(|_| chars.next().is_none());
    // The dotless i is a letter of its own, though its capital is I.
    let upper = if c == 'ı' {
        c
    } else {
        single(c.to_uppercase()).unwrap_or(c)
    };
    upper.to_lowercase().next().unwrap_or(upper)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub digits: i64,
    pub rounding: Rounding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    HalfAway,
    HalfEven,
    Down,
}

impl Scale {
    pub fn round(self, number: &BigDecimal) -> BigDecimal {
        if number.fractional_digit_count() <= self.digits {
            return number.clone();
        }
        let mode = match self.rounding {
            Rounding::HalfAway => RoundingMode::HalfUp,
            Rounding::HalfEven => RoundingMode::HalfEven,
            Rounding::Down => RoundingMode::Down,
        };
        number.with_scale_round(self.digits, mode)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Day,
    Second,
    Millisecond,
    Microsecond,
}

impl Precision {
    pub fn nanos(self) -> i128 {
        match self {
            Precision::Day => moment::DAY,
            Precision::Second => moment::SECOND,
            Precision::Millisecond => moment::MILLISECOND,
            Precision::Microsecond => moment::MICROSECOND,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Distance {
    Amount(BigDecimal),
    /// Of the source's value.
    Percent(BigDecimal),
    Nanos(i128),
}

impl Distance {
    const UNITS: [(&str, i128); 8] = [
        ("d", moment::DAY),
        ("h", moment::HOUR),
        ("min", moment::MINUTE),
        ("m", moment::MINUTE),
        ("s", moment::SECOND),
        ("ms", moment::MILLISECOND),
        ("us", moment::MICROSECOND),
        ("ns", 1),
    ];

    pub fn parse(text: &str) -> Option<Distance> {
        let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        let amount = number::parse(digits.trim()).filter(|amount| !amount.is_negative())?;
        match &text[digits.len()..] {
            "" => Some(Distance::Amount(amount)),
            "%" => Some(Distance::Percent(amount)),
            unit => {
                let (_, nanos) = Self::UNITS.into_iter().find(|(name, _)| *name == unit)?;
                let nanos =
                    Some(amount * BigDecimal::from(nanos)).filter(BigDecimal::is_integer)?;
                bigdecimal::ToPrimitive::to_i64(&nanos).map(|nanos| Distance::Nanos(nanos.into()))
            }
        }
    }

    /// How far a number may be from `source`.
    pub fn around(&self, source: &BigDecimal) -> Option<BigDecimal> {
        match self {
            Distance::Amount(amount) => Some(amount.clone()),
            Distance::Percent(percent) => Some(source.abs() * percent * number::scaled(1, 2)),
            Distance::Nanos(_) => None,
        }
    }

    pub fn nanos(&self) -> Option<i128> {
        if let Distance::Nanos(nanos) = self {
            Some(*nanos)
        } else {
            None
        }
    }
}

impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Distance::Amount(amount) => amount.write_plain_string(f),
            Distance::Percent(percent) => write!(f, "{}%", percent.to_plain_string()),
            Distance::Nanos(nanos) => {
                let (name, unit) = Self::UNITS
                    .into_iter()
                    .find(|(_, unit)| nanos % unit == 0)
                    .unwrap_or(("ns", 1));
                write!(f, "{}{name}", nanos / unit)
            }
        }
    }
}
