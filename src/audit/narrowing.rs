//! What a target's type cannot keep of a source's.
//!
//! A server may round a value without any error, as when it stores `10.0049` in a `decimal(10,2)`.
//! That is a [`Loss`]. What it would reject instead, such as text that is too long, only gets a
//! [`remark`].

use bigdecimal::BigDecimal;

use crate::connect::{Column, Resolution, TypeOrigin};
use crate::plan::Field;
use crate::value::{Digits, Distance, Kind, Leeway, Precision, Type, Value, moment, number};

/// Something that a server drops from a value without any error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// It drops the digits past this many after the point.
    Scale(i64),
    /// It drops what is finer than this many nanoseconds from a date, time or timestamp.
    Time(i128),
    /// It drops what is finer than this many nanoseconds from an interval, in which a month counts
    /// as 30 days.
    Span(i128),
    /// It drops the digits past this many significant ones.
    FloatWidth(i64),
}

/// All that `target` drops without any error. MySQL's `float(10,2)` has two such limits.
pub fn limits(target: &Column) -> Vec<Loss> {
    let mut losses = Vec::new();
    match target.resolution {
        Some(Resolution::Scale(scale)) => losses.push(Loss::Scale(scale)),
        Some(Resolution::Time(tick)) => losses.push(Loss::Span(tick)),
        None => {}
    }
    losses.extend(limit_of_type(&target.value_type));
    losses
}

fn limit_of_type(target: &Type) -> Option<Loss> {
    match target {
        Type::Integer { .. } => Some(Loss::Scale(0)),
        Type::Decimal(Some(digits)) => Some(Loss::Scale(digits.scale)),
        Type::Real => Some(Loss::FloatWidth(f32::DIGITS.into())),
        Type::Float => Some(Loss::FloatWidth(f64::DIGITS.into())),
        Type::Date => Some(Loss::Time(moment::DAY)),
        Type::Timestamp { digits, .. } | Type::Time { digits } if digits.is_some() => {
            Some(Loss::Time(moment::tick(*digits)))
        }
        Type::Array(element) => limit_of_type(element),
        _ => None,
    }
}

/// The precision and scale of an integer or decimal type, if it declares any.
fn declared_digits(value_type: &Type) -> Option<Digits> {
    match value_type {
        Type::Integer { least, most } if *value_type != Type::WHOLE => {
            let largest = least.unsigned_abs().max(most.unsigned_abs());
            Some(Digits {
                precision: i64::from(largest.ilog10()) + 1,
                scale: 0,
            })
        }
        Type::Decimal(digits) => *digits,
        _ => None,
    }
}

impl Loss {
    /// Whether `source` can hold what this loss drops.
    ///
    /// Returns `None` if `source` declares no limit, and so has to be judged by its values.
    pub fn befalls(self, source: &Column) -> Option<bool> {
        match (self, source.resolution) {
            _ if source.type_origin == TypeOrigin::Cells => None,
            (Loss::Scale(scale), Some(Resolution::Scale(source_scale))) => {
                Some(source_scale > scale)
            }
            (Loss::Time(tick) | Loss::Span(tick), Some(Resolution::Time(source_tick))) => {
                Some(source_tick < tick)
            }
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
            (Loss::Scale(scale), _) => Some(declared_digits(source)?.scale > scale),
            (Loss::FloatWidth(_), Type::Real) => Some(false),
            (Loss::FloatWidth(width), Type::Float) => Some(width < f64::DIGITS.into()),
            (Loss::FloatWidth(width), _) => Some(declared_digits(source)?.precision > width),
            (Loss::Time(tick) | Loss::Span(tick), _) => match limit_of_type(source) {
                Some(Loss::Time(source_tick)) => Some(source_tick < tick),
                _ => None,
            },
        }
    }

    /// Whether this loss would change `value`.
    pub fn alters(self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Array(items)) => items.iter().any(|item| self.alters(item)),
            (Loss::Scale(scale), _) => value
                .decimal()
                .is_some_and(|exact| exact.with_scale(scale) != exact),
            (Loss::FloatWidth(width), _) => {
                let float = if width < f64::DIGITS.into() {
                    Type::Real
                } else {
                    Type::Float
                };
                value.decimal().is_some() && float.store(value).is_none()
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

    /// Whether `leeway` allows all that this loss can do to a value of `source`.
    pub fn is_agreed(self, leeway: &Leeway, source: &Column) -> bool {
        match self {
            // Rounding takes all of a small value, so no percentage under 100 covers it.
            Loss::Scale(kept) => {
                allows_rounding_to(leeway, kept) || allows_percent(leeway, 100.into())
            }
            Loss::Time(tick) => precision_covers(leeway, tick) || distance_covers(leeway, tick),
            Loss::Span(tick) => {
                // `precision = "day"` does nothing to an interval.
                let has_effect = leeway.precision != Some(Precision::Day);
                (has_effect && precision_covers(leeway, tick)) || distance_covers(leeway, tick)
            }
            Loss::FloatWidth(width) => {
                covers_largest_float(leeway, width, &source.value_type)
                    || allows_percent(leeway, number::scaled(1, width - 1))
            }
        }
    }

    /// Says what is dropped, in words that can follow "drops".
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

    /// The terms of an agreement that accepts this loss, such as `scale = 2`.
    pub fn terms(self) -> String {
        match self {
            Loss::Scale(scale) => format!("scale = {scale}"),
            Loss::Span(tick) if tick > moment::SECOND => {
                format!("within = \"{}\"", Distance::Nanos(tick))
            }
            Loss::Time(tick) | Loss::Span(tick) => {
                format!("precision = \"{}\"", finest_precision_covering(tick))
            }
            Loss::FloatWidth(width) => {
                let percent = BigDecimal::new(1.into(), width - 2);
                format!("within = \"{}%\"", percent.to_plain_string())
            }
        }
    }
}

/// Whether `leeway` lets a number be rounded to `kept` digits after the point.
///
/// Rounding moves a number by at most half a step, so `within = "0.005"` allows two digits.
fn allows_rounding_to(leeway: &Leeway, kept: i64) -> bool {
    if leeway.scale.is_some_and(|scale| scale.digits <= kept) {
        return true;
    }
    match &leeway.within {
        Some(Distance::Amount(amount)) => amount.double() >= number::scaled(1, kept),
        _ => false,
    }
}

/// Whether `leeway` has a `within` of at least `least` percent.
fn allows_percent(leeway: &Leeway, least: BigDecimal) -> bool {
    matches!(&leeway.within, Some(Distance::Percent(percent)) if *percent >= least)
}

/// Whether the `precision` of `leeway` is no finer than `tick` nanoseconds.
fn precision_covers(leeway: &Leeway, tick: i128) -> bool {
    leeway
        .precision
        .is_some_and(|precision| precision.nanos() >= tick)
}

/// Whether the `within` of `leeway` lets a time be rounded to `tick` nanoseconds.
fn distance_covers(leeway: &Leeway, tick: i128) -> bool {
    let nanos = leeway.within.as_ref().and_then(Distance::nanos);
    nanos.is_some_and(|nanos| 2 * nanos >= tick)
}

/// Whether `leeway` covers the rounding of the largest value of `source` to `width` digits.
///
/// A float's steps grow with the value, so a fixed allowance covers them only up to some size.
fn covers_largest_float(leeway: &Leeway, width: i64, source: &Type) -> bool {
    match declared_whole_digits(source) {
        Some(whole_digits) => allows_rounding_to(leeway, width - whole_digits),
        None if *source == Type::Float => false,
        // With no declared limit, the values gate judges the values that there are.
        None => leeway.scale.is_some() || matches!(leeway.within, Some(Distance::Amount(_))),
    }
}

/// How many digits a type has before the point, if it declares that.
fn declared_whole_digits(value_type: &Type) -> Option<i64> {
    let digits = declared_digits(value_type)?;
    Some(digits.precision - digits.scale)
}

/// The name of the finest `precision` that covers a step of `tick` nanoseconds.
fn finest_precision_covering(tick: i128) -> &'static str {
    if tick <= Precision::Microsecond.nanos() {
        "microsecond"
    } else if tick <= Precision::Millisecond.nanos() {
        "millisecond"
    } else if tick <= Precision::Second.nanos() {
        "second"
    } else {
        "day"
    }
}

/// Says what `target` cannot take of `source`, where the server would reject the value or a person
/// has to weigh the difference. The words can follow the name of the target's type.
pub fn remark(source: &Type, target: &Type) -> Option<&'static str> {
    match (source, target) {
        (Type::Array(source), Type::Array(target)) => remark(source, target),
        (Type::Text { padded: false, .. }, Type::Text { padded: true, .. }) => {
            Some("cannot keep trailing spaces")
        }
        (
            Type::Text { length, .. },
            Type::Text {
                length: Some(limit),
                ..
            },
        ) => match length {
            Some(length) if length > limit => Some("is shorter"),
            Some(_) => None,
            None => Some("enforces a length that the source does not"),
        },
        (Type::Timestamp { zoned: true, .. }, Type::Timestamp { zoned: false, .. }) => {
            Some("has no zone")
        }
        _ if has_smaller_range(source, target) => Some("has a smaller range"),
        _ => None,
    }
}

/// Whether `source` is an exact number type with values that are out of the range of `target`.
fn has_smaller_range(source: &Type, target: &Type) -> bool {
    match (source, target) {
        (
            Type::Integer { least, most },
            Type::Integer {
                least: low,
                most: high,
            },
        ) => low > least || high < most,
        (Type::Integer { .. } | Type::Decimal(_), _) => {
            let Some(kept) = declared_whole_digits(target) else {
                return false;
            };
            declared_whole_digits(source).is_none_or(|needed| needed > kept)
        }
        _ => false,
    }
}

/// The column as which a field's values are really stored.
///
/// Documents declare nothing, but the type that a field's values were given has limits of its own:
/// a BSON date keeps only milliseconds. Nor does a sheet, where a cell that has a date could as well
/// have a time with it.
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
        (Type::Date, _) if field.column.type_origin == TypeOrigin::Cells => {
            (Kind::Local.open_type(), "date")
        }
        _ => return as_counted_time(field).unwrap_or_else(|| field.column.clone()),
    };
    Column {
        value_type,
        declared: declared.to_owned(),
        ..field.column.clone()
    }
}

/// The column as one of timestamps, if its numbers are read as counts from 1970.
pub fn as_counted_time(field: &Field) -> Option<Column> {
    let unit = field.layout.reading.as_ref()?.epoch_unit()?;
    let stored = &field.column.value_type;
    let digits = declared_digits(stored)
        .map(|number| (9 - i64::from(unit.ilog10()) + number.scale).clamp(0, 9) as u8);
    Kind::NUMBERS.has(stored.kind()).then(|| Column {
        value_type: Type::Timestamp {
            digits,
            zoned: true,
        },
        ..field.column.clone()
    })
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
