//! The equality rule, for two values at a time.
//!
//! The comparison joins on the forms that `canon` makes, and calls this rule only for a column
//! that forms cannot decide. Seeded cases take their expectations from this rule, and a property
//! test checks that the two agree.

use bigdecimal::BigDecimal;
use chrono_tz::Tz;

use super::{Distance, Kind, Kinds, Leeway, Precision, Rule, Spelling, Type, Value, moment, read};
use crate::base::Side;

/// Where a value lies within its cell. Some parts of the rule apply only near the top: `within`
/// applies only to a whole cell, and `unordered` only to an array that is in no other array.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// The value is the whole cell.
    Cell,
    /// The value is inside an object, and inside no array.
    InObject,
    /// The value is inside an array, however far down.
    InArray,
}

impl Depth {
    /// The depth of the members of an object that lies at this depth.
    pub(super) fn of_members(self) -> Depth {
        match self {
            Depth::Cell | Depth::InObject => Depth::InObject,
            Depth::InArray => Depth::InArray,
        }
    }
}

impl Rule {
    /// Whether the target's value is right for the source's.
    ///
    /// The order of the arguments matters: `null_is`, `map` and a `within` in percent all start
    /// from the source's value.
    pub fn same(&self, source: &Value, target: &Value) -> bool {
        if let Some(default) = &self.leeway.null_is
            && source.is_null()
            && self.same_as_agreed_value(default, target)
        {
            return true;
        }
        match self.map_entry(source) {
            Some((_, mapped)) => self.same_as_agreed_value(mapped, target),
            None => self.same_cell(source, target),
        }
    }

    /// Whether the target holds a value that `null_is` or `map` names.
    ///
    /// Such a value is a code, and not a measurement, so `within` does not apply to it.
    fn same_as_agreed_value(&self, agreed: &Value, target: &Value) -> bool {
        if self.leeway.within.is_none() {
            return self.same_cell(agreed, target);
        }
        let mut exact = self.clone();
        exact.leeway.within = None;
        exact.same_cell(agreed, target)
    }

    /// The value that the agreed `map` gives for `source`, or `source` if the map does not list it.
    pub fn mapped<'a>(&'a self, source: &'a Value) -> &'a Value {
        self.map_entry(source).map_or(source, |(_, to)| to)
    }

    /// The first entry of the agreed `map` that lists `source`.
    pub(super) fn map_entry(&self, source: &Value) -> Option<&(Value, Value)> {
        if self.leeway.map.is_empty() {
            return None;
        }
        // The map's keys are source values, so both sides of this rule are the source. They are
        // matched exactly, except for the agreed trimming and case.
        let mut key_rule = Rule {
            leeway: Leeway {
                trim: self.leeway.trim,
                ignore_case: self.leeway.ignore_case,
                ..Leeway::default()
            },
            sides: self.sides.clone(),
            ..*self
        };
        key_rule.sides.target = key_rule.sides.source.clone();
        self.leeway
            .map
            .iter()
            .find(|(from, _)| key_rule.same_cell(source, from))
    }

    /// Compares two whole cells, once `null_is` and `map` have been dealt with.
    fn same_cell(&self, source: &Value, target: &Value) -> bool {
        let read_source = self.read_as_type_of(Side::Source, source, target);
        let read_target = self.read_as_type_of(Side::Target, target, source);
        let source = read_source.as_ref().unwrap_or(source);
        let target = read_target.as_ref().unwrap_or(target);
        if self.leeway.counts_as_null(source) && self.leeway.counts_as_null(target) {
            return true;
        }
        // `equal` looks through a JSON cell, so it would take JSON's null for NULL.
        is_json_null(source) == is_json_null(target) && self.equal(source, target, Depth::Cell)
    }

    /// Reads `value`, a cell of `side`, as the type of `other`.
    ///
    /// Gives `None` unless `value` is text, `other` is not, and the text reads as that type.
    fn read_as_type_of(&self, side: Side, value: &Value, other: &Value) -> Option<Value> {
        let Value::Text(text) = value else {
            return None;
        };
        if self.documents {
            return None;
        }
        let spelling = self.sides[side].text.spelling(other.kind())?;
        let as_type = match other {
            Value::Array(items) => Type::Array(Box::new(element_kind(items).open_type())),
            other => other.kind().open_type(),
        };
        read(self.leeway.trimmed(text), &as_type, spelling)
    }

    /// Compares two values that lie at `depth` in their cells.
    pub(super) fn equal(&self, source: &Value, target: &Value, depth: Depth) -> bool {
        match (source, target) {
            (Value::Json(source), target) => self.equal(source, target, depth),
            (source, Value::Json(target)) => self.equal(source, target, depth),
            // Only between documents does a null field differ from an absent one.
            (Value::Null | Value::Absent, Value::Null | Value::Absent) => {
                !self.documents || source == target
            }
            (Value::Text(source), Value::Text(target)) => {
                self.leeway.text(source) == self.leeway.text(target)
            }
            (Value::Text(_), _) | (_, Value::Text(_)) => {
                self.equal_text_and_typed(source, target, depth)
            }
            (Value::Boolean(source), Value::Boolean(target)) => source == target,
            (Value::Boolean(_), _) | (_, Value::Boolean(_)) => {
                self.booleans_are_numbers(depth)
                    && self.equal(
                        &boolean_as_number(source),
                        &boolean_as_number(target),
                        depth,
                    )
            }
            (Value::Array(source), Value::Array(target)) => {
                self.equal_arrays(source, target, depth)
            }
            (Value::Object(source), Value::Object(target)) => {
                self.equal_objects(source, target, depth)
            }
            _ if both(Kind::NUMBERS, source, target) => self.equal_numbers(source, target, depth),
            _ if both(Kind::MOMENTS, source, target) => self.equal_moments(source, target, depth),
            _ => match (span(source), span(target)) {
                (Some((source_calendar, source)), Some((target_calendar, target))) => {
                    source_calendar == target_calendar
                        && self.near_in_time(self.truncate(source), self.truncate(target), depth)
                }
                _ => source == target,
            },
        }
    }

    /// Whether `true` equals 1, and `false` equals 0, at `depth`.
    pub(super) fn booleans_are_numbers(&self, depth: Depth) -> bool {
        !self.documents && (depth == Depth::Cell || !self.json)
    }

    /// Compares text on one side with a value of another type on the other.
    ///
    /// JSON holds dates, identifiers and bytes only as strings. So text equals the UUID or
    /// ObjectId that it spells, and nested text also equals the date or timestamp that it spells.
    fn equal_text_and_typed(&self, source: &Value, target: &Value, depth: Depth) -> bool {
        if self.documents {
            return false;
        }
        match (source, target) {
            (Value::Text(text), typed) | (typed, Value::Text(text))
                if matches!(typed.kind(), Kind::Uuid | Kind::ObjectId) =>
            {
                self.leeway.text(text) == typed.to_string()
            }
            // A whole cell has had its chance to be read, in `read_as_type_of`.
            _ if depth == Depth::Cell => false,
            (Value::Text(text), typed) => read(text, &Type::Date, Spelling::Exact)
                .is_some_and(|parsed| self.equal(&parsed, typed, depth)),
            (typed, Value::Text(text)) => read(text, &Type::Date, Spelling::Exact)
                .is_some_and(|parsed| self.equal(typed, &parsed, depth)),
            _ => false,
        }
    }

    /// Compares elements in order, or as multisets where `unordered` applies.
    fn equal_arrays(&self, source: &[Value], target: &[Value], depth: Depth) -> bool {
        if source.len() != target.len() {
            return false;
        }
        if !self.leeway.unordered || depth == Depth::InArray {
            return std::iter::zip(source, target)
                .all(|(one, other)| self.equal(one, other, Depth::InArray));
        }
        let mut unpaired: Vec<&Value> = target.iter().collect();
        for item in source {
            let partner = unpaired
                .iter()
                .position(|other| self.equal(item, other, Depth::InArray));
            let Some(index) = partner else {
                return false;
            };
            unpaired.swap_remove(index);
        }
        true
    }

    /// Compares members by name, whatever their order.
    fn equal_objects(
        &self,
        source: &[(String, Value)],
        target: &[(String, Value)],
        depth: Depth,
    ) -> bool {
        if source.len() != target.len() {
            return false;
        }
        let depth = depth.of_members();
        std::iter::zip(sorted_by_name(source), sorted_by_name(target)).all(
            |((source_name, source), (target_name, target))| {
                source_name == target_name && self.equal(source, target, depth)
            },
        )
    }

    fn equal_numbers(&self, source: &Value, target: &Value, depth: Depth) -> bool {
        let source_number = self.comparable_number(source, target);
        let target_number = self.comparable_number(target, source);
        match (source_number, target_number) {
            (Some(source), Some(target)) => {
                let allowed = self.within(depth).and_then(|within| within.around(&source));
                source == target
                    || allowed.is_some_and(|allowed| (source - target).abs() <= allowed)
            }
            // NaN and the infinities have no decimal. Each equals itself, in a float of any width.
            (None, None) => source.to_string() == target.to_string(),
            _ => false,
        }
    }

    /// The decimal that `value` stands for when it is compared with `other`, at the agreed scale.
    ///
    /// Against a real, a double that is exactly a widened real stands for that real. So the real
    /// 0.1 equals the double 0.10000000149011612.
    fn comparable_number(&self, value: &Value, other: &Value) -> Option<BigDecimal> {
        let number = match (value, other) {
            (Value::Float(wide), Value::Real(_)) if f64::from(*wide as f32) == *wide => {
                Value::Real(*wide as f32).decimal()?
            }
            _ => value.decimal()?,
        };
        Some(self.leeway.rounded(number))
    }

    /// Compares two dates or timestamps, each in the zone of its own side.
    fn equal_moments(&self, source: &Value, target: &Value, depth: Depth) -> bool {
        let source_zone = self.sides.source.zone;
        let target_zone = self.sides.target.zone;
        let source_nanos = self.comparable_nanos(source, source_zone, target);
        let target_nanos = self.comparable_nanos(target, target_zone, source);
        match (source_nanos, target_nanos) {
            (Some(source_nanos), Some(target_nanos)) => {
                self.near_in_time(source_nanos, target_nanos, depth)
                    || self.clock_shows(source, source_zone, target)
                    || self.clock_shows(target, target_zone, source)
            }
            // A local time that never happened equals only the same time in the same zone.
            (None, None) => {
                source_zone == target_zone && source.wall_nanos() == target.wall_nanos()
            }
            _ => false,
        }
    }

    /// The time that `value` stands for when it is compared with `other`, at the agreed precision.
    ///
    /// Gives `None` for a local time that never happened in `zone`. A date needs no zone when it
    /// is compared with another date, or by the day.
    fn comparable_nanos(&self, value: &Value, zone: Tz, other: &Value) -> Option<i128> {
        let by_day = self.leeway.precision == Some(Precision::Day);
        if value.kind() == Kind::Date && (by_day || other.kind() == Kind::Date) {
            return value.wall_nanos();
        }
        let instant = moment::instant(value, zone)?;
        if by_day {
            Some(self.day_of(instant))
        } else {
            Some(self.truncate(instant))
        }
    }

    /// Whether a clock in `zone` shows `local` at `instant`. It is false where `within` is agreed.
    ///
    /// When clocks go back, a local time stands for two instants, and `comparable_nanos` gives
    /// only the first. This test finds the second as well.
    fn clock_shows(&self, local: &Value, zone: Tz, instant: &Value) -> bool {
        let (Value::Local(_) | Value::Date(_), Value::Instant(instant)) = (local, instant) else {
            return false;
        };
        if self.leeway.within.is_some() {
            return false;
        }
        let shown = self.truncate(moment::wall(*instant, zone));
        local.wall_nanos().map(|wall| self.truncate(wall)) == Some(shown)
    }

    /// Truncates a time to the agreed second, or fraction of a second.
    ///
    /// Days depend on a zone, so a precision of a day is left to [`Rule::day_of`].
    pub(super) fn truncate(&self, nanos: i128) -> i128 {
        match self.leeway.precision {
            None | Some(Precision::Day) => nanos,
            Some(precision) => moment::floor(nanos, precision.nanos()),
        }
    }

    /// The midnight that starts the day of `instant`, as a clock in `day_zone` shows it.
    pub(super) fn day_of(&self, instant: i128) -> i128 {
        moment::floor(moment::wall(instant, self.day_zone), moment::DAY)
    }

    /// Whether two times are equal, or no further apart than `within` allows.
    fn near_in_time(&self, source: i128, target: i128, depth: Depth) -> bool {
        let allowed = self.within(depth).and_then(Distance::nanos).unwrap_or(0);
        (source - target).abs() <= allowed
    }

    /// The agreed `within`, which applies only to a whole cell.
    fn within(&self, depth: Depth) -> Option<&Distance> {
        if depth == Depth::Cell {
            self.leeway.within.as_ref()
        } else {
            None
        }
    }
}

/// Whether both values are of one of `kinds`.
fn both(kinds: Kinds, source: &Value, target: &Value) -> bool {
    kinds.has(source.kind()) && kinds.has(target.kind())
}

fn is_json_null(value: &Value) -> bool {
    matches!(value, Value::Json(inner) if inner.is_null())
}

/// Turns a boolean into 1 or 0, and leaves any other value as it is.
fn boolean_as_number(value: &Value) -> Value {
    match value {
        Value::Boolean(truth) => Value::integer(u8::from(*truth)),
        other => other.clone(),
    }
}

/// An object's members in the order of their names. Members of one name keep their order.
pub(super) fn sorted_by_name(members: &[(String, Value)]) -> Vec<&(String, Value)> {
    let mut sorted: Vec<_> = members.iter().collect();
    sorted.sort_by_key(|(name, _)| name);
    sorted
}

/// Splits an interval into its months and days, and the nanoseconds beyond them.
///
/// A time of day counts as the interval since midnight. Any other value gives `None`.
pub(super) fn span(value: &Value) -> Option<((i32, i32), i128)> {
    match value {
        Value::Time(nanos) => Some(((0, 0), i128::from(*nanos))),
        Value::Interval {
            months,
            days,
            nanos,
        } => Some(((*months, *days), *nanos)),
        _ => None,
    }
}

/// The kind of an array's first element that is not NULL, looking through nested arrays.
fn element_kind(items: &[Value]) -> Kind {
    match items.iter().find(|item| !item.is_null()) {
        Some(Value::Array(inner)) => element_kind(inner),
        Some(item) => item.kind(),
        None => Kind::Text,
    }
}

#[cfg(test)]
mod tests {
    use crate::value::{Distance, Rule, Value};

    #[test]
    fn a_text_column_equals_a_number_only_in_its_usual_spelling() {
        let rule = Rule::default();
        assert!(rule.same(&Value::text("7"), &Value::integer(7)));
        assert!(!rule.same(&Value::text("7.0"), &Value::integer(7)));
        assert!(!rule.same(&Value::text("007"), &Value::integer(7)));
    }

    #[test]
    fn null_is_not_the_null_of_json() {
        let rule = Rule::default();
        assert!(rule.same(&Value::Null, &Value::Absent));
        assert!(!rule.same(&Value::Null, &Value::json_cell("null")));
    }

    #[test]
    fn unordered_frees_only_the_outer_array() {
        let mut rule = Rule::default();
        rule.leeway.unordered = true;
        let source = Value::json_cell("[[1, 2], 3, 3]");
        assert!(rule.same(&source, &Value::json_cell("[3, [1, 2], 3]")));
        assert!(!rule.same(&source, &Value::json_cell("[[2, 1], 3, 3]")));
        assert!(!rule.same(&source, &Value::json_cell("[[1, 2], [1, 2], 3]")));
    }

    #[test]
    fn within_does_not_apply_to_a_mapped_value() {
        let mut rule = Rule::default();
        rule.leeway.within = Distance::parse("1");
        rule.leeway.map = vec![(Value::integer(1), Value::integer(10))];
        assert!(rule.same(&Value::integer(5), &Value::integer(6)));
        assert!(rule.same(&Value::integer(1), &Value::integer(10)));
        assert!(!rule.same(&Value::integer(1), &Value::integer(11)));
    }
}
