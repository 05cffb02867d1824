//! What a target's type cannot keep of a source's.

use bigdecimal::BigDecimal;

use crate::plan::Field;
use crate::value::{Digits, Distance, Kind, Leeway, Precision, Type, Value, moment, number};

/// A loss that a server makes without a word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// Digits past this many after the point.
    Scale(i64),
    /// What is finer than this many nanoseconds.
    Time(i128),
    /// Digits past this many significant ones.
    FloatWidth(i64),
}

/// The most that `target` keeps, if it has a limit that it enforces silently.
pub fn limit(target: &Type) -> Option<Loss> {
    match target {
        Type::Integer { .. } => Some(Loss::Scale(0)),
        Type::Decimal(Some(digits)) => Some(Loss::Scale(digits.scale)),
        Type::Real => Some(Loss::FloatWidth(f32::DIGITS.into())),
        Type::Float => Some(Loss::FloatWidth(f64::DIGITS.into())),
        Type::Date => Some(Loss::Time(moment::DAY)),
        Type::Timestamp { digits: digits @ Some(_), .. } | Type::Time { digits: digits @ Some(_) } => {
            Some(Loss::Time(moment::tick(*digits)))
        }
        Type::Array(element) => limit(element),
        _ => None,
    }
}

fn digits(source: &Type) -> Option<Digits> {
    match source {
        Type::Integer { least, most } if *source != Type::WHOLE => {
            Some(Digits { precision: i64::from(least.unsigned_abs().max(most.unsigned_abs()).ilog10()) + 1, scale: 0 })
        }
        Type::Decimal(digits) => *digits,
        _ => None,
    }
}

impl Loss {
    /// Whether `source` can hold what this drops. `None` if it declares no limit, and has to be judged by its values.
    pub fn befalls(self, source: &Type) -> Option<bool> {
        match (self, source) {
            (_, Type::Array(element)) => self.befalls(element),
            (Loss::Scale(_), Type::Real | Type::Float) => Some(true),
            (Loss::Scale(scale), _) => digits(source).map(|own| own.scale > scale),
            (Loss::FloatWidth(_), Type::Real) => Some(false),
            (Loss::FloatWidth(width), Type::Float) => Some(width < f64::DIGITS.into()),
            (Loss::FloatWidth(width), _) => digits(source).map(|own| own.precision > width),
            (Loss::Time(tick), _) => {
                limit(source).and_then(|own| if let Loss::Time(own) = own { Some(own < tick) } else { None })
            }
        }
    }

    pub fn alters(self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Array(items)) => items.iter().any(|item| self.alters(item)),
            (Loss::Scale(scale), _) => value.decimal().is_some_and(|exact| exact.with_scale(scale) != exact),
            (Loss::FloatWidth(width), _) => {
                value.decimal().is_some()
                    && if width < f64::DIGITS.into() { Type::Real } else { Type::Float }.store(value).is_none()
            }
            (Loss::Time(tick), Value::Time(nanos)) => i128::from(*nanos) % tick != 0,
            (Loss::Time(tick), _) => value.wall_nanos().is_some_and(|nanos| nanos % tick != 0),
        }
    }

    pub fn is_agreed(self, leeway: &Leeway) -> bool {
        let scale = leeway.scale.map(|scale| scale.digits);
        match (self, &leeway.within) {
            (Loss::Scale(_) | Loss::FloatWidth(_), Some(Distance::Percent(_)))
            | (Loss::FloatWidth(_), Some(Distance::Amount(_))) => true,
            (Loss::Scale(kept), Some(Distance::Amount(amount))) if amount.double() >= number::scaled(1, kept) => true,
            (Loss::Time(tick), Some(Distance::Nanos(nanos))) if 2 * nanos >= tick => true,
            (Loss::Scale(kept), _) => scale.is_some_and(|scale| scale <= kept),
            (Loss::FloatWidth(_), _) => scale.is_some(),
            (Loss::Time(tick), _) => leeway.precision.is_some_and(|precision| precision.nanos() >= tick),
        }
    }

    pub fn what(self) -> String {
        match self {
            Loss::Scale(0) => "fractions".to_owned(),
            Loss::Scale(scale) => format!("digits finer than {}", number::scaled(1, scale).to_plain_string()),
            Loss::Time(moment::DAY) => "the time of day".to_owned(),
            Loss::Time(tick) => format!("times finer than {}", moment::spell_duration(tick)),
            Loss::FloatWidth(width) => format!("digits past the first {width}"),
        }
    }

    /// The terms of an agreement that accepts it.
    pub fn terms(self) -> String {
        let precisions = [
            (Precision::Microsecond, "microsecond"),
            (Precision::Millisecond, "millisecond"),
            (Precision::Second, "second"),
        ];
        match self {
            Loss::Scale(scale) => format!("scale = {scale}"),
            Loss::Time(tick) => format!(
                "precision = \"{}\"",
                precisions.into_iter().find(|(each, _)| each.nanos() >= tick).map_or("day", |(_, name)| name)
            ),
            Loss::FloatWidth(width) => {
                format!("within = \"{}%\"", BigDecimal::new(1.into(), width - 2).to_plain_string())
            }
        }
    }
}

/// What `target` cannot take of `source`, but would refuse aloud or is for a person to weigh.
pub fn remark(source: &Type, target: &Type) -> Option<&'static str> {
    let whole = |each: &Type| digits(each).map(|digits| digits.precision - digits.scale);
    match (source, target) {
        (Type::Array(source), Type::Array(target)) => remark(source, target),
        (Type::Text { padded: false, .. }, Type::Text { padded: true, .. }) => Some("cannot keep trailing spaces"),
        (Type::Text { length: own, .. }, Type::Text { length: Some(length), .. }) => match own {
            Some(own) => (own > length).then_some("is shorter"),
            None => Some("enforces a length that the source does not"),
        },
        (Type::Integer { least, most }, Type::Integer { least: low, most: high }) => {
            (low > least || high < most).then_some("has a smaller range")
        }
        (Type::Integer { .. } | Type::Decimal(_), _)
            if whole(target).is_some_and(|kept| whole(source).is_none_or(|own| own > kept)) =>
        {
            Some("has a smaller range")
        }
        (Type::Timestamp { zoned: true, .. }, Type::Timestamp { zoned: false, .. }) => Some("has no zone"),
        _ => None,
    }
}

/// Documents declare nothing, but the type that a field's values were given has limits of its own.
pub fn stored_type(field: &Field) -> (Type, String) {
    match (&field.column.value_type, field.usual_kind) {
        (Type::Any, Some(Kind::Instant)) => (Type::Timestamp { digits: Some(3), zoned: true }, "BSON date".to_owned()),
        (Type::Any, Some(Kind::Float)) => (Type::Float, "double".to_owned()),
        (declared, _) => (declared.clone(), field.column.declared.clone()),
    }
}
