//! The equality rule, for two values at a time.
//!
//! The comparison joins on the forms of `canon`, and calls this only for a column that no forms can serve. Seeded
//! cases take their expectations from here, and a property test holds the two against each other.

use bigdecimal::BigDecimal;

use super::{Distance, Kind, Leeway, Precision, Rule, Spelling, Type, Value, moment, read};
use crate::base::Side;

/// Where in a cell two values stand.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Cell,
    InObject,
    InArray,
}

impl Rule {
    /// Whether the target's value is right for the source's.
    pub fn same(&self, source: &Value, target: &Value) -> bool {
        if self
            .leeway
            .null_is
            .as_ref()
            .is_some_and(|default| source.is_null() && self.holds_named(default, target))
        {
            return true;
        }
        match self.mapped(source) {
            unmapped if std::ptr::eq(unmapped, source) => self.same_cell(source, target),
            mapped => self.holds_named(mapped, target),
        }
    }

    /// Whether the target holds a value that `null_is` or `map` names. Such a value is a code, and not a measurement,
    /// so `within` does not apply to it.
    fn holds_named(&self, named: &Value, target: &Value) -> bool {
        if self.leeway.within.is_none() {
            return self.same_cell(named, target);
        }
        let mut exact = self.clone();
        exact.leeway.within = None;
        exact.same_cell(named, target)
    }

    /// What the agreed `map` makes of a source's value, which is itself if the map does not list it.
    pub fn mapped<'a>(&'a self, source: &'a Value) -> &'a Value {
        let mut exact = Rule {
            leeway: Leeway::default(),
            sides: self.sides.clone(),
            ..*self
        };
        exact.sides.target = exact.sides.source.clone();
        (exact.leeway.trim, exact.leeway.ignore_case) = (self.leeway.trim, self.leeway.ignore_case);
        self.leeway
            .map
            .iter()
            .find(|(from, _)| exact.same_cell(source, from))
            .map_or(source, |(_, to)| to)
    }

    fn same_cell(&self, source: &Value, target: &Value) -> bool {
        let read_source = self.typed(Side::Source, source, target);
        let read_target = self.typed(Side::Target, target, source);
        let (source, target) = (
            read_source.as_ref().unwrap_or(source),
            read_target.as_ref().unwrap_or(target),
        );
        if self.leeway.counts_as_null(source) && self.leeway.counts_as_null(target) {
            return true;
        }
        let json_null = |value: &Value| matches!(value, Value::Json(inner) if inner.is_null());
        json_null(source) == json_null(target) && self.equal(source, target, Depth::Cell)
    }

    /// `value` read as the type of `other`, where it is text and `other` is not.
    fn typed(&self, side: Side, value: &Value, other: &Value) -> Option<Value> {
        let Value::Text(text) = value else {
            return None;
        };
        let spelling = self.sides[side]
            .text
            .spelling(other.kind())
            .filter(|_| !self.documents)?;
        let as_type = match other {
            Value::Array(items) => Type::Array(Box::new(element_kind(items).open_type())),
            other => other.kind().open_type(),
        };
        read(
            if self.leeway.trim { text.trim() } else { text },
            &as_type,
            spelling,
        )
    }

    fn equal(&self, source: &Value, target: &Value, depth: Depth) -> bool {
        match (source, target) {
            (Value::Json(source), target) => self.equal(source, target, depth),
            (source, Value::Json(target)) => self.equal(source, target, depth),
            (Value::Null | Value::Absent, Value::Null | Value::Absent) => {
                !self.documents || source == target
            }
            (Value::Text(source), Value::Text(target)) => {
                self.leeway.text(source) == self.leeway.text(target)
            }
            (Value::Text(_), _) | (_, Value::Text(_)) => {
                self.equals_its_spelling(source, target, depth)
            }
            (Value::Boolean(source), Value::Boolean(target)) => source == target,
            (Value::Boolean(_), _) | (_, Value::Boolean(_)) => {
                let number = |value: &Value| match value {
                    Value::Boolean(truth) => Value::integer(u8::from(*truth)),
                    other => other.clone(),
                };
                let mixes = !self.documents && (depth == Depth::Cell || !self.json);
                mixes && self.equal(&number(source), &number(target), depth)
            }
            (Value::Array(source), Value::Array(target)) => {
                self.equal_arrays(source, target, depth)
            }
            (Value::Object(source), Value::Object(target)) => {
                let sorted = |members| {
                    let mut members: Vec<&(String, Value)> = <[_]>::iter(members).collect();
                    members.sort_by_key(|(name, _)| name);
                    members
                };
                let depth = if depth == Depth::InArray {
                    depth
                } else {
                    Depth::InObject
                };
                source.len() == target.len()
                    && std::iter::zip(sorted(source), sorted(target))
                        .all(|(one, other)| one.0 == other.0 && self.equal(&one.1, &other.1, depth))
            }
            _ if both(Kind::NUMBERS, source, target) => self.equal_numbers(source, target, depth),
            _ if both(Kind::MOMENTS, source, target) => self.equal_moments(source, target, depth),
            _ => match (span(source), span(target)) {
                (Some((calendar, source)), Some((other, target))) => {
                    calendar == other
                        && self.near_in_time(self.cut(source), self.cut(target), depth)
                }
                _ => source == target,
            },
        }
    }

    /// JSON holds dates, identifiers and bytes only as strings.
    fn equals_its_spelling(&self, source: &Value, target: &Value, depth: Depth) -> bool {
        let moment =
            |text: &str| read(text, &Type::Date, Spelling::Exact).filter(|_| depth != Depth::Cell);
        match (source, target) {
            _ if self.documents => false,
            (Value::Text(text), typed) | (typed, Value::Text(text))
                if matches!(typed.kind(), Kind::Uuid | Kind::ObjectId) =>
            {
                self.leeway.text(text) == typed.to_string()
            }
            (Value::Text(text), typed) => {
                moment(text).is_some_and(|read| self.equal(&read, typed, depth))
            }
            (typed, Value::Text(text)) => {
                moment(text).is_some_and(|read| self.equal(typed, &read, depth))
            }
            _ => false,
        }
    }

    fn equal_arrays(&self, source: &[Value], target: &[Value], depth: Depth) -> bool {
        if source.len() != target.len() {
            return false;
        } else if !self.leeway.unordered || depth == Depth::InArray {
            return std::iter::zip(source, target)
                .all(|(one, other)| self.equal(one, other, Depth::InArray));
        }
        let mut left: Vec<&Value> = target.iter().collect();
        source.iter().all(|one| {
            let partner = left
                .iter()
                .position(|other| self.equal(one, other, Depth::InArray));
            partner.map(|index| left.swap_remove(index)).is_some()
        })
    }

    fn equal_numbers(&self, source: &Value, target: &Value, depth: Depth) -> bool {
        let exact = |value: &Value, other: &Value| match (value, other) {
            (Value::Float(wide), Value::Real(_)) if f64::from(*wide as f32) == *wide => {
                Value::Real(*wide as f32).decimal()
            }
            _ => value.decimal(),
        };
        let rounded = |number: BigDecimal| {
            self.leeway
                .scale
                .map_or(number.clone(), |scale| scale.round(&number))
        };
        match (
            exact(source, target).map(rounded),
            exact(target, source).map(rounded),
        ) {
            (Some(source), Some(target)) => {
                let allowed = self.within(depth).and_then(|within| within.around(&source));
                source == target
                    || allowed.is_some_and(|allowed| (source - target).abs() <= allowed)
            }
            (None, None) => source.to_string() == target.to_string(),
            _ => false,
        }
    }

    fn equal_moments(&self, source: &Value, target: &Value, depth: Depth) -> bool {
        let zones = self.sides.each_ref().map(|side| side.zone);
        let days = self.leeway.precision == Some(Precision::Day);
        let day = |instant: i128| moment::floor(moment::wall(instant, self.day_zone), moment::DAY);
        let on_line = |value: &Value, zone| match value {
            Value::Date(_) if days || source.kind() == target.kind() => value.wall_nanos(),
            _ if days => moment::instant(value, zone).map(day),
            _ => moment::instant(value, zone).map(|instant| self.cut(instant)),
        };
        // When clocks go back, a local time stands for two instants.
        let on_same_clock = |local: &Value, zone, instant: &Value| match (local, instant) {
            (Value::Local(_) | Value::Date(_), Value::Instant(instant))
                if self.leeway.within.is_none() =>
            {
                local.wall_nanos().map(|wall| self.cut(wall))
                    == Some(self.cut(moment::wall(*instant, zone)))
            }
            _ => false,
        };
        match (on_line(source, zones.source), on_line(target, zones.target)) {
            (Some(one), Some(other)) => {
                self.near_in_time(one, other, depth)
                    || on_same_clock(source, zones.source, target)
                    || on_same_clock(target, zones.target, source)
            }
            (None, None) => {
                zones.source == zones.target && source.wall_nanos() == target.wall_nanos()
            }
            _ => false,
        }
    }

    /// Cuts to an agreed fraction of a second. Days depend on a zone, so they are cut elsewhere.
    pub(super) fn cut(&self, nanos: i128) -> i128 {
        match self.leeway.precision {
            None | Some(Precision::Day) => nanos,
            Some(precision) => moment::floor(nanos, precision.nanos()),
        }
    }

    fn near_in_time(&self, source: i128, target: i128, depth: Depth) -> bool {
        (source - target).abs() <= self.within(depth).and_then(Distance::nanos).unwrap_or(0)
    }

    fn within(&self, depth: Depth) -> Option<&Distance> {
        self.leeway.within.as_ref().filter(|_| depth == Depth::Cell)
    }
}

fn both(kinds: super::Kinds, source: &Value, target: &Value) -> bool {
    kinds.has(source.kind()) && kinds.has(target.kind())
}

/// Months and days, and the time beyond them. A time of day is the interval since midnight.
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

fn element_kind(items: &[Value]) -> Kind {
    match items.iter().find(|item| !item.is_null()) {
        Some(Value::Array(inner)) => element_kind(inner),
        Some(item) => item.kind(),
        None => Kind::Text,
    }
}
