//! What a target's type cannot keep of a source's.

use bigdecimal::BigDecimal;

use crate::connect::{Column, Resolution};
use crate::plan::Field;
use crate::value::{Digits, Distance, Kind, Leeway, Precision, Type, Value, moment, number};

/// A loss that a server makes without a word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// Digits past this many after the point.
    Scale(i64),
    /// What is finer than this many nanoseconds.
    Time(i128),
    /// The same, of an interval, in which a month counts as 30 days.
    Span(i128),
    /// Digits past this many significant ones.
    FloatWidth(i64),
}

/// All that `target` drops without a word. MySQL's `float(10,2)` has two such limits.
pub fn limits(target: &Column) -> Vec<Loss> {
    let declared = target.resolution.map(|resolution| match resolution {
        Resolution::Scale(scale) => Loss::Scale(scale),
        Resolution::Time(tick) => Loss::Span(tick),
    });
    declared
        .into_iter()
        .chain(limit(&target.value_type))
        .collect()
}

fn limit(target: &Type) -> Option<Loss> {
    match target {
        Type::Integer { .. } => Some(Loss::Scale(0)),
        Type::Decimal(Some(digits)) => Some(Loss::Scale(digits.scale)),
        Type::Real => Some(Loss::FloatWidth(f32::DIGITS.into())),
        Type::Float => Some(Loss::FloatWidth(f64::DIGITS.into())),
        Type::Date => Some(Loss::Time(moment::DAY)),
        Type::Timestamp {
            digits: digits @ Some(_),
            ..
        }
        | Type::Time {
            digits: digits @ Some(_),
        } => Some(Loss::Time(moment::tick(*digits))),
        Type::Array(element) => limit(element),
        _ => None,
    }
}

fn digits(source: &Type) -> Option<Digits> {
    match source {
        Type::Integer { least, most } if *source != Type::WHOLE => Some(Digits {
            precision: i64::from(least.unsigned_abs().max(most.unsigned_abs()).ilog10()) + 1,
            scale: 0,
        }),
        Type::Decimal(digits) => *digits,
        _ => None,
    }
}

impl Loss {
    /// Whether `source` can hold what this drops. `None` if it declares no limit, and has to be judged by its values.
    pub fn befalls(self, source: &Column) -> Option<bool> {
        match (self, source.resolution) {
            (Loss::Scale(scale), Some(Resolution::Scale(own))) => Some(own > scale),
            (Loss::Time(tick) | Loss::Span(tick), Some(Resolution::Time(own))) => Some(own < tick),
            _ => self.befalls_type(&source.value_type),
        }
    }

    fn befalls_type(self, source: &Type) -> Option<bool> {
        match (self, source) {
            (_, Type::Array(element)) => self.befalls_type(element),
            // Every interval type has microseconds, unless it declares less.
            (Loss::Time(tick) | Loss::Span(tick), Type::Interval) => {
                Some(tick > moment::MICROSECOND)
            }
            (Loss::Scale(_), Type::Real | Type::Float) => Some(true),
            (Loss::Scale(scale), _) => digits(source).map(|own| own.scale > scale),
            (Loss::FloatWidth(_), Type::Real) => Some(false),
            (Loss::FloatWidth(width), Type::Float) => Some(width < f64::DIGITS.into()),
            (Loss::FloatWidth(width), _) => digits(source).map(|own| own.precision > width),
            (Loss::Time(tick) | Loss::Span(tick), _) => limit(source).and_then(|own| {
                if let Loss::Time(own) = own {
                    Some(own < tick)
                } else {
                    None
                }
            }),
        }
    }

    pub fn alters(self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Array(items)) => items.iter().any(|item| self.alters(item)),
            (Loss::Scale(scale), _) => value
                .decimal()
                .is_some_and(|exact| exact.with_scale(scale) != exact),
            (Loss::FloatWidth(width), _) => {
                value.decimal().is_some()
                    && if width < f64::DIGITS.into() {
                        Type::Real
                    } else {
                        Type::Float
                    }
                    .store(value)
                    .is_none()
            }
            (Loss::Time(tick) | Loss::Span(tick), Value::Time(nanos)) => {
                i128::from(*nanos) % tick != 0
            }
            (
                Loss::Time(tick) | Loss::Span(tick),
                Value::Interval {
                    months,
                    days,
                    nanos,
                },
            ) => {
                let parts = [
                    i128::from(*months) * 30 * moment::DAY,
                    i128::from(*days) * moment::DAY,
                    *nanos,
                ];
                parts.iter().any(|part| part % tick != 0)
            }
            (Loss::Time(tick) | Loss::Span(tick), _) => {
                value.wall_nanos().is_some_and(|nanos| nanos % tick != 0)
            }
        }
    }

    /// Whether `leeway` allows all that this can do to a value of `source`.
    pub fn is_agreed(self, leeway: &Leeway, source: &Column) -> bool {
        let scale = leeway.scale.map(|scale| scale.digits);
        let is_near = |step: BigDecimal| matches!(&leeway.within, Some(Distance::Amount(amount)) if amount.double() >= step);
        let is_percent_of_at_least = |least: BigDecimal| matches!(&leeway.within, Some(Distance::Percent(own)) if *own >= least);
        match self {
            // Rounding takes all of a small value, so no smaller percentage covers it.
            Loss::Scale(kept) => {
                scale.is_some_and(|scale| scale <= kept)
                    || is_near(number::scaled(1, kept))
                    || is_percent_of_at_least(100.into())
            }
            Loss::Time(tick) | Loss::Span(tick) => {
                // `precision = "day"` does nothing to an interval.
                let cuts = |precision: &Precision| {
                    *precision != Precision::Day || matches!(self, Loss::Time(_))
                };
                leeway
                    .precision
                    .filter(cuts)
                    .is_some_and(|precision| precision.nanos() >= tick)
                    || leeway
                        .within
                        .as_ref()
                        .and_then(Distance::nanos)
                        .is_some_and(|nanos| 2 * nanos >= tick)
            }
            Loss::FloatWidth(width) => {
                // A float's steps grow with the value, so a fixed allowance covers them only up to some size.
                let covers_the_largest = match digits(&source.value_type) {
                    Some(Digits {
                        precision,
                        scale: own,
                    }) => {
                        let kept = width - (precision - own);
                        scale.is_some_and(|scale| scale <= kept) || is_near(number::scaled(1, kept))
                    }
                    None if source.value_type == Type::Float => false,
                    // With no declared limit, the values gate judges the values that there are.
                    None => scale.is_some() || matches!(leeway.within, Some(Distance::Amount(_))),
                };
                covers_the_largest || is_percent_of_at_least(number::scaled(1, width - 1))
            }
        }
    }

    pub fn what(self) -> String {
        match self {
            Loss::Scale(0) => "fractions".to_owned(),
            Loss::Scale(scale) => format!(
                "digits finer than {}",
                number::scaled(1, scale).to_plain_string()
            ),
            Loss::Time(moment::DAY) => "the time of day".to_owned(),
            Loss::Time(tick) | Loss::Span(tick) => {
                format!("times finer than {}", moment::spell_duration(tick))
            }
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
            Loss::Span(tick) if tick > moment::SECOND => {
                format!("within = \"{}\"", Distance::Nanos(tick))
            }
            Loss::Time(tick) | Loss::Span(tick) => format!(
                "precision = \"{}\"",
                precisions
                    .into_iter()
                    .find(|(each, _)| each.nanos() >= tick)
                    .map_or("day", |(_, name)| name)
            ),
            Loss::FloatWidth(width) => {
                format!(
                    "within = \"{}%\"",
                    BigDecimal::new(1.into(), width - 2).to_plain_string()
                )
            }
        }
    }
}

/// What `target` cannot take of `source`, but would refuse aloud or is for a person to weigh.
pub fn remark(source: &Type, target: &Type) -> Option<&'static str> {
    let whole = |each: &Type| digits(each).map(|digits| digits.precision - digits.scale);
    match (source, target) {
        (Type::Array(source), Type::Array(target)) => remark(source, target),
        (Type::Text { padded: false, .. }, Type::Text { padded: true, .. }) => {
            Some("cannot keep trailing spaces")
        }
        (
            Type::Text { length: own, .. },
            Type::Text {
                length: Some(length),
                ..
            },
        ) => match own {
            Some(own) => (own > length).then_some("is shorter"),
            None => Some("enforces a length that the source does not"),
        },
        (
            Type::Integer { least, most },
            Type::Integer {
                least: low,
                most: high,
            },
        ) => (low > least || high < most).then_some("has a smaller range"),
        (Type::Integer { .. } | Type::Decimal(_), _)
            if whole(target).is_some_and(|kept| whole(source).is_none_or(|own| own > kept)) =>
        {
            Some("has a smaller range")
        }
        (Type::Timestamp { zoned: true, .. }, Type::Timestamp { zoned: false, .. }) => {
            Some("has no zone")
        }
        _ => None,
    }
}

/// Documents declare nothing, but the type that a field's values were given has limits of its own.
pub fn stored_as(field: &Field) -> Column {
    let (value_type, declared) = match (&field.column.value_type, field.usual_kind) {
        (Type::Any, Some(Kind::Instant)) => (
            Type::Timestamp {
                digits: Some(3),
                zoned: true,
            },
            "BSON date",
        ),
        (Type::Any, Some(Kind::Float)) => (Type::Float, "double"),
        _ => return field.column.clone(),
    };
    Column {
        value_type,
        declared: declared.to_owned(),
        ..field.column.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decimal(precision: i64, scale: i64) -> Column {
        Column::new("v", Type::Decimal(Some(Digits { precision, scale })))
    }

    fn within(text: &str) -> Leeway {
        Leeway {
            within: Distance::parse(text),
            ..Leeway::default()
        }
    }

    #[test]
    fn an_agreement_excuses_only_a_loss_that_it_covers() {
        assert!(Loss::Scale(2).is_agreed(&within("0.005"), &decimal(18, 4)));
        assert!(!Loss::Scale(2).is_agreed(&within("0.004"), &decimal(18, 4)));
        assert!(!Loss::Scale(0).is_agreed(&within("1%"), &decimal(18, 4)));
        assert!(Loss::FloatWidth(6).is_agreed(&within("0.01"), &decimal(8, 4)));
        assert!(!Loss::FloatWidth(6).is_agreed(&within("0.01"), &decimal(18, 4)));
        assert!(Loss::FloatWidth(6).is_agreed(&within("0.0001%"), &decimal(18, 4)));
        assert!(!Loss::FloatWidth(6).is_agreed(&within("0.0000001%"), &decimal(18, 4)));
    }

    #[test]
    fn the_terms_that_are_proposed_for_an_interval_cover_its_loss() {
        let (loss, source) = (Loss::Span(moment::HOUR), Column::new("v", Type::Interval));
        assert_eq!(
            (loss.befalls(&source), loss.terms().as_str()),
            (Some(true), "within = \"1h\"")
        );
        assert!(loss.is_agreed(&within("1h"), &source));
    }
}
