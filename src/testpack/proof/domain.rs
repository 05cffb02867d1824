//! What is known of the values that a column or an expression can have. A domain may hold more than
//! can occur, and never less.

use std::collections::BTreeSet;

use bigdecimal::BigDecimal;

use crate::plan::Field;
use crate::sql::SqlType;
use crate::testpack::cells::planted_type;
use crate::value::{Digits, Type, Value, moment, number};

#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    pub values: Values,
    pub nullable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Only NULL.
    Nothing,
    Exact(Numbers),
    Real,
    Float,
    Boolean,
    Text(Texts),
    Binary,
    Date,
    /// Each is a multiple of this many nanoseconds.
    Timestamp(i128),
    Time(i128),
    Interval,
    Uuid,
    Json,
    Array,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Numbers {
    pub least: BigDecimal,
    pub most: BigDecimal,
    /// Digits after the point. `None` if the type sets no limit.
    pub scale: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Texts {
    /// In characters.
    pub shortest: u64,
    pub longest: Option<u64>,
    /// Every character that can occur, if that is known.
    pub alphabet: Option<BTreeSet<char>>,
    pub prefix: String,
    pub suffix: String,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Any,
    /// It never ends in a space, as in `char(n)`.
    Unpadded,
    /// A whole number, with no leading zero.
    Integer,
    /// Digits that their number gives back, though some may begin with 0, as in `%Y%m%d`.
    DateDigits,
    /// A UUID, with its four dashes.
    Uuid,
}

impl Numbers {
    fn of_digits(Digits { precision, scale }: Digits) -> Numbers {
        let most = number::scaled(1, scale - precision) - number::scaled(1, scale);
        Numbers {
            least: -most.clone(),
            most,
            scale: Some(scale),
        }
    }

    /// The narrowest decimal type that holds them.
    pub fn as_type(&self) -> Type {
        let digits = |scale: i64| Digits {
            precision: (number::whole_digits(&self.largest()) + scale.max(0)).max(1),
            scale: scale.max(0),
        };
        Type::Decimal(self.scale.map(digits))
    }

    pub fn largest(&self) -> BigDecimal {
        self.least.abs().max(self.most.abs())
    }

    /// How many digits tell all of them apart.
    pub fn digits(&self) -> Option<i64> {
        Some(number::whole_digits(&self.largest()) + self.scale?)
    }

    pub fn has_at_most(&self, scale: i64) -> bool {
        self.scale.is_some_and(|own| own <= scale)
    }

    pub fn is_within(&self, other: &Numbers) -> bool {
        other.least <= self.least && self.most <= other.most
    }
}

impl Texts {
    pub fn of(text: &str) -> Texts {
        let length = text.chars().count() as u64;
        Texts {
            prefix: text.to_owned(),
            suffix: text.to_owned(),
            ..Texts::spelled_with(text, length, Some(length))
        }
    }

    pub fn spelled_with(alphabet: &str, shortest: u64, longest: Option<u64>) -> Texts {
        Texts {
            shortest,
            longest,
            alphabet: Some(alphabet.chars().collect()),
            ..Texts::default()
        }
    }

    pub fn may_have(&self, character: char) -> bool {
        self.alphabet
            .as_ref()
            .is_none_or(|alphabet| alphabet.contains(&character))
    }

    pub fn is_at_most(&self, length: i64) -> bool {
        self.longest
            .is_some_and(|longest| i128::from(longest) <= length.into())
    }

    fn may_hold(&self, text: &str) -> bool {
        let length = text.chars().count() as u64;
        (self.shortest..=self.longest.unwrap_or(u64::MAX)).contains(&length)
            && text.chars().all(|character| self.may_have(character))
            && text.starts_with(&self.prefix)
            && text.ends_with(&self.suffix)
    }

    /// Each of these, followed by each of `next`.
    pub fn then(&self, next: &Texts) -> Texts {
        let is_empty = |texts: &Texts| texts.longest == Some(0);
        if is_empty(self) || is_empty(next) {
            return if is_empty(self) {
                next.clone()
            } else {
                self.clone()
            };
        }
        Texts {
            shortest: self.shortest.saturating_add(next.shortest),
            longest: self
                .longest
                .zip(next.longest)
                .and_then(|(own, more)| own.checked_add(more)),
            alphabet: self
                .alphabet
                .as_ref()
                .zip(next.alphabet.as_ref())
                .map(|(own, more)| own | more),
            prefix: self.prefix.clone(),
            suffix: next.suffix.clone(),
            form: Form::Any,
        }
    }

    /// What is left of them when any characters are taken out.
    pub fn parts(&self) -> Texts {
        Texts {
            longest: self.longest,
            alphabet: self.alphabet.clone(),
            ..Texts::default()
        }
    }

    pub fn union(&self, other: &Texts) -> Texts {
        let shared = |own: &String, others: &String| {
            if own == others {
                own.clone()
            } else {
                String::new()
            }
        };
        Texts {
            shortest: self.shortest.min(other.shortest),
            longest: self
                .longest
                .zip(other.longest)
                .map(|(own, others)| own.max(others)),
            alphabet: self
                .alphabet
                .as_ref()
                .zip(other.alphabet.as_ref())
                .map(|(own, others)| own | others),
            prefix: shared(&self.prefix, &other.prefix),
            suffix: shared(&self.suffix, &other.suffix),
            form: if self.form == other.form {
                self.form
            } else {
                Form::Any
            },
        }
    }
}

impl Values {
    /// Every value of a type.
    pub fn of_type(value_type: Option<&Type>) -> Values {
        let widest = Numbers::of_digits(Digits {
            precision: SqlType::MAX_DIGITS.into(),
            scale: 0,
        });
        match value_type {
            // No wider number has a native part for a setting to see.
            Some(whole) if *whole == Type::WHOLE => Values::Exact(widest),
            Some(Type::Decimal(None)) => Values::Exact(Numbers {
                scale: None,
                ..widest
            }),
            Some(&Type::Integer { least, most }) => Values::Exact(Numbers {
                least: least.into(),
                most: most.into(),
                scale: Some(0),
            }),
            Some(Type::Decimal(Some(digits))) => Values::Exact(Numbers::of_digits(*digits)),
            Some(&Type::Text { length, padded }) => {
                let form = if padded { Form::Unpadded } else { Form::Any };
                Values::Text(Texts {
                    longest: length,
                    form,
                    ..Texts::default()
                })
            }
            Some(Type::Enum(_) | Type::ServerText | Type::Untyped) => {
                Values::Text(Texts::default())
            }
            Some(Type::ObjectId) => Values::Text(Texts::spelled_with(HEX, 24, Some(24))),
            Some(Type::Real) => Values::Real,
            Some(Type::Float) => Values::Float,
            Some(Type::Boolean) => Values::Boolean,
            Some(Type::Binary) => Values::Binary,
            Some(Type::Date) => Values::Date,
            Some(Type::Timestamp { digits, .. }) => Values::Timestamp(moment::tick(*digits)),
            Some(Type::Time { digits }) => Values::Time(moment::tick(*digits)),
            Some(Type::Interval) => Values::Interval,
            Some(Type::Uuid) => Values::Uuid,
            Some(Type::Json) => Values::Json,
            Some(Type::Array(_)) => Values::Array,
            Some(Type::Any) | None => Values::Unknown,
        }
    }

    /// As a sentence calls them.
    pub fn name(&self) -> &'static str {
        match self {
            Values::Exact(_) => "numbers",
            Values::Real => "reals",
            Values::Float => "floats",
            Values::Boolean => "booleans",
            Values::Text(_) => "texts",
            Values::Binary => "bytes",
            Values::Date => "dates",
            Values::Timestamp(_) => "timestamps",
            Values::Time(_) => "times",
            Values::Interval => "intervals",
            Values::Uuid => "UUIDs",
            Values::Json => "JSON values",
            Values::Array => "arrays",
            Values::Nothing | Values::Unknown => "values",
        }
    }

    /// Whether both are of one known sort, whatever their limits.
    pub fn is_like(&self, other: &Values) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other) && *self != Values::Unknown
    }

    pub fn numbers(&self) -> Option<&Numbers> {
        if let Values::Exact(numbers) = self {
            Some(numbers)
        } else {
            None
        }
    }

    pub fn texts(&self) -> Option<&Texts> {
        if let Values::Text(texts) = self {
            Some(texts)
        } else {
            None
        }
    }

    /// The nanoseconds between neighbouring dates or timestamps.
    pub fn tick(&self) -> Option<i128> {
        match self {
            Values::Date => Some(moment::DAY),
            Values::Timestamp(tick) => Some(*tick),
            _ => None,
        }
    }

    fn union(&self, other: &Values) -> Values {
        match (self, other) {
            (Values::Nothing, only) | (only, Values::Nothing) => only.clone(),
            (Values::Exact(own), Values::Exact(others)) => Values::Exact(Numbers {
                least: own.least.clone().min(others.least.clone()),
                most: own.most.clone().max(others.most.clone()),
                scale: own
                    .scale
                    .zip(others.scale)
                    .map(|(own, others)| own.max(others)),
            }),
            (Values::Text(own), Values::Text(others)) => Values::Text(own.union(others)),
            (Values::Timestamp(own), Values::Timestamp(others)) => {
                Values::Timestamp(common_tick(*own, *others))
            }
            (Values::Time(own), Values::Time(others)) => Values::Time(common_tick(*own, *others)),
            _ if self == other => self.clone(),
            _ => Values::Unknown,
        }
    }
}

/// A setting sees an array through a cast, which could round other elements.
fn has_plain_elements(array: &Type) -> bool {
    let Type::Array(element) = array else {
        return false;
    };
    matches!(
        **element,
        Type::Integer { .. } | Type::Text { .. } | Type::Enum(_) | Type::Uuid | Type::Boolean
    )
}

pub const HEX: &str = "0123456789abcdef";

/// The largest step of which both are multiples.
pub fn common_tick(one: i128, other: i128) -> i128 {
    if other == 0 {
        one.abs()
    } else {
        common_tick(other, one % other)
    }
}

impl Domain {
    /// What a setting can see of a field. Any other cell skips the setting, and is compared by the
    /// agreement.
    pub fn of_field(field: &Field) -> Domain {
        let values = match (Values::of_type(Some(planted_type(field))), field.layout.sql) {
            (Values::Timestamp(tick), SqlType::Timestamp) => {
                Values::Timestamp(tick.max(moment::MICROSECOND))
            }
            (Values::Time(tick), _) => Values::Time(tick.max(moment::MICROSECOND)),
            // Inside a document's field, a date and the string that spells it would look the same.
            (Values::Json | Values::Array, _) if field.column.value_type == Type::Any => {
                Values::Unknown
            }
            (Values::Array, _) if !has_plain_elements(planted_type(field)) => Values::Unknown,
            (values, _) => values,
        };
        Domain {
            values,
            nullable: field.column.nullable,
        }
    }

    pub fn of_constant(value: &Value, value_type: Option<&Type>) -> Domain {
        let values = match value {
            Value::Null => Values::Nothing,
            Value::Number(exact) => {
                let scale = Some(number::fraction_digits(exact));
                Values::Exact(Numbers {
                    least: exact.clone(),
                    most: exact.clone(),
                    scale,
                })
            }
            Value::Text(text) if value_type == Some(&Type::TEXT) => Values::Text(Texts::of(text)),
            _ => Values::of_type(value_type),
        };
        Domain {
            values,
            nullable: value.is_null(),
        }
    }

    pub fn union(&self, other: &Domain) -> Domain {
        Domain {
            values: self.values.union(&other.values),
            nullable: self.nullable || other.nullable,
        }
    }

    /// False only if `value` is surely none of them.
    pub fn may_hold(&self, value: &Value) -> bool {
        match (&self.values, value) {
            (_, Value::Null) => self.nullable,
            (Values::Exact(numbers), Value::Number(exact)) => {
                (&numbers.least..=&numbers.most).contains(&exact)
                    && numbers
                        .scale
                        .is_none_or(|scale| exact.with_scale(scale) == *exact)
            }
            (Values::Text(texts), Value::Text(text)) => texts.may_hold(text),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn domain(value_type: Type) -> Domain {
        Domain {
            values: Values::of_type(Some(&value_type)),
            nullable: false,
        }
    }

    #[test]
    fn a_domain_rules_out_only_what_its_type_cannot_hold() {
        let number = |text: &str| Value::Number(text.parse().unwrap());
        let money = domain(Type::Decimal(Some(Digits {
            precision: 5,
            scale: 2,
        })));
        assert!(money.may_hold(&number("-999.99")) && money.may_hold(&number("1.500")));
        assert!(
            !money.may_hold(&number("1000"))
                && !money.may_hold(&number("0.001"))
                && !money.may_hold(&Value::Null)
        );
        assert!(
            money
                .union(&domain(Type::Decimal(None)))
                .may_hold(&number("0.001"))
        );
        let code = domain(Type::Text {
            length: Some(2),
            padded: false,
        });
        assert!(code.may_hold(&Value::text("é🙂")) && !code.may_hold(&Value::text("abc")));
        assert!(money.union(&code).may_hold(&Value::text("abc")));
    }

    #[test]
    fn joined_texts_keep_their_ends() {
        let tagged = Texts::of("id:").then(&Texts::default());
        assert!(tagged.may_hold("id:") && !tagged.may_hold("none"));
        assert!(tagged.union(&Texts::of("none")).may_hold("none"));
    }
}
