//! The settings that decide whether two cells of a column are the same. `equality` applies them.

use std::fmt;

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive};
use chrono_tz::Tz;

use super::{Kind, Spelling, Value, moment, number};
use crate::base::Sides;

/// All that [`Rule::same`] needs to know about a column. The default has no leeway, and is in UTC.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub sides: Sides<SideRule>,
    /// Both sides are documents and no `type` is declared, so a value must keep its family of
    /// type. For example, an ObjectId is not its string.
    pub documents: bool,
    /// A side is JSON or documents. Those have booleans of their own, so a `true` inside an array
    /// or object is not 1.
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

/// The part of a [`Rule`] that each side has for itself.
#[derive(Clone, Debug, Default)]
pub struct SideRule {
    /// The zone of timestamps that have none.
    pub zone: Tz,
    pub text: TextRole,
}

/// Whether a side's text can equal a typed value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TextRole {
    /// The text was already tried against its declared type and stayed text, so it is never read.
    Fixed,
    /// The text is a CSV cell, which is read in any spelling: `1.10` equals 1.1.
    Cell,
    /// The text is in a text column, where the spelling is data: `1.10` does not equal 1.1.
    #[default]
    Column,
    /// The text is a string in a document. It is read as a column's text is, except that it never
    /// equals the JSON that it spells.
    Field,
    /// As `Field`, where the other side is a path too. It could have kept `1` apart from `"1"`.
    Member,
}

impl TextRole {
    /// How this text is read against a value of `kind`, if at all.
    pub fn spelling(self, kind: Kind) -> Option<Spelling> {
        match (self, kind) {
            (TextRole::Fixed, _) | (TextRole::Field, Kind::Json | Kind::Array | Kind::Object) => {
                None
            }
            (TextRole::Member, _) if kind == Kind::Boolean || Kind::NUMBERS.has(kind) => None,
            (TextRole::Member, _) => TextRole::Field.spelling(kind),
            (_, Kind::Null | Kind::Absent | Kind::Text | Kind::Other) => None,
            (TextRole::Cell, _) => Some(Spelling::Cell),
            (TextRole::Column | TextRole::Field, _) => Some(Spelling::Exact),
        }
    }
}

/// The differences that an agreement or a tolerance lets through.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Leeway {
    /// Numbers are rounded to this scale before they are compared.
    pub scale: Option<Scale>,
    /// Numbers or times may be this far apart.
    pub within: Option<Distance>,
    /// Times are truncated to this unit before they are compared.
    pub precision: Option<Precision>,
    /// NULL equals empty text, empty bytes and an empty array.
    pub null_is_empty: bool,
    /// White space at either end of text is ignored.
    pub trim: bool,
    pub ignore_case: bool,
    /// The order of an array's elements is ignored, unless the array is inside another.
    pub unordered: bool,
    /// The target's default for the source's NULL.
    pub null_is: Option<Value>,
    /// Source values, and what the target holds for each.
    pub map: Vec<(Value, Value)>,
}

impl Leeway {
    /// Whether no difference at all is let through.
    pub fn is_none(&self) -> bool {
        *self == Leeway::default()
    }

    /// Keeps only the terms that say when two values of one side are the same, whatever they are
    /// converted to.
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

    /// `text` without the white space at its ends, if `trim` is agreed.
    pub(super) fn trimmed<'a>(&self, text: &'a str) -> &'a str {
        if self.trim { text.trim() } else { text }
    }

    /// `text` as it is compared, after the agreed trimming and case folding.
    pub(super) fn text(&self, text: &str) -> String {
        let text = self.trimmed(text);
        if self.ignore_case {
            text.chars().map(fold_case).collect()
        } else {
            text.to_owned()
        }
    }

    /// `number` as it is compared, after rounding to the agreed scale.
    pub(super) fn rounded(&self, number: BigDecimal) -> BigDecimal {
        match self.scale {
            Some(scale) => scale.round(&number),
            None => number,
        }
    }

    /// Whether `null_is_empty` is agreed, and `value` is NULL or empty. JSON's null is neither.
    pub(super) fn counts_as_null(&self, value: &Value) -> bool {
        if !self.null_is_empty {
            return false;
        }
        match value {
            Value::Null | Value::Absent => true,
            Value::Text(text) => self.trimmed(text).is_empty(),
            Value::Binary(bytes) => bytes.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Json(inner) => !inner.is_null() && self.counts_as_null(inner),
            _ => false,
        }
    }
}

/// Folds the case of one character into one character, so `ß` is not `ss` and no length changes.
fn fold_case(c: char) -> char {
    let mut capitals = c.to_uppercase();
    let upper = match (capitals.next(), capitals.next()) {
        // The dotless i is a letter of its own, though its capital is I.
        (Some(capital), None) if c != 'ı' => capital,
        _ => c,
    };
    upper.to_lowercase().next().unwrap_or(upper)
}

/// How many digits after the point are compared, and how the rest are rounded off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub digits: i64,
    pub rounding: Rounding,
}

/// How a number is brought to a [`Scale`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    /// A half goes away from zero: 2.5 gives 3, and -2.5 gives -3.
    HalfAway,
    /// A half goes to the even neighbour: 2.5 gives 2, and 3.5 gives 4.
    HalfEven,
    /// The extra digits are dropped: 2.9 gives 2, and -2.9 gives -2.
    Down,
}

impl Scale {
    /// Rounds `number` to this scale. A number that has no more digits than that is left as it is.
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

/// The smallest unit of time that is compared.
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

/// How far the target's value may be from the source's, as `within` gives it.
#[derive(Clone, Debug, PartialEq)]
pub enum Distance {
    /// A fixed amount, for numbers.
    Amount(BigDecimal),
    /// A percentage of the source's value, for numbers.
    Percent(BigDecimal),
    /// A length of time, for dates, times and intervals.
    Nanos(i128),
}

impl Distance {
    /// The units of time. They run from the largest down, since a distance is shown in the first
    /// unit that divides it.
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

    /// Parses `0.01`, `5%` or `2s`. No distance is negative, and a time is whole nanoseconds.
    pub fn parse(text: &str) -> Option<Distance> {
        let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        let amount = number::parse(digits.trim()).filter(|amount| !amount.is_negative())?;
        match &text[digits.len()..] {
            "" => Some(Distance::Amount(amount)),
            "%" => Some(Distance::Percent(amount)),
            unit => {
                let (_, unit_nanos) = Self::UNITS.into_iter().find(|(name, _)| *name == unit)?;
                let nanos = amount * BigDecimal::from(unit_nanos);
                if !nanos.is_integer() {
                    return None;
                }
                Some(Distance::Nanos(i128::from(nanos.to_i64()?)))
            }
        }
    }

    /// How far a number may be from `source`, or `None` if this distance is a length of time.
    pub fn around(&self, source: &BigDecimal) -> Option<BigDecimal> {
        match self {
            Distance::Amount(amount) => Some(amount.clone()),
            Distance::Percent(percent) => Some(source.abs() * percent * number::scaled(1, 2)),
            Distance::Nanos(_) => None,
        }
    }

    /// How far apart two times may be, or `None` if this distance is for numbers.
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

#[cfg(test)]
mod tests {
    use super::{Distance, fold_case};

    #[test]
    fn a_time_is_shown_in_its_largest_whole_unit() {
        assert_eq!(Distance::parse("120s").unwrap().to_string(), "2min");
        assert_eq!(Distance::parse("1.5s").unwrap().to_string(), "1500ms");
        assert_eq!(Distance::parse("0.5ns"), None);
        assert_eq!(Distance::parse("-1s"), None);
    }

    #[test]
    fn case_folding_keeps_distinct_letters_apart() {
        assert_eq!(fold_case('I'), 'i');
        assert_eq!(fold_case('ı'), 'ı');
        assert_eq!(fold_case('ß'), 'ß');
        assert_eq!(fold_case('ς'), fold_case('Σ'));
    }
}
