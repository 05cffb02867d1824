//! Comparison forms: text that is the same for two cells exactly when the rule calls them the same.
//!
//! A join needs one form for each cell, but the rule speaks of pairs. So the forms of a column depend on what
//! both sides were seen to hold. Where one form cannot serve every pair, [`Canon::can_decide`] says so, and the rule
//! itself has to judge each pair. The forms then err toward a difference.

use std::collections::HashMap;
use std::fmt::Write;

use bigdecimal::BigDecimal;
use chrono_tz::Tz;

use super::equality::span;
use super::{
    ColumnStats, Kind, Kinds, Leeway, Precision, Rule, Spelling, Type, Value, moment, number, read,
};
use crate::base::{Side, Sides};

/// What a form is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Pairing rows, by the form alone.
    Key,
    /// Pairing rows that the rule will then judge, so the form may err toward a match.
    Candidate,
    /// Comparing two paired cells, which may also look at `word` and `near`.
    Cell,
}

/// Two cells that both have a `word` are the same if that is. Others are if their `main` is, or the target's `main` is
/// in the source's `near`.
#[derive(Debug, Default)]
pub struct Form {
    /// `None` for NULL. Numbers and timestamps sort by it.
    pub main: Option<String>,
    /// A text cell's own text, where `main` may be its reading as another type.
    pub word: Option<String>,
    pub near: Option<(String, String)>,
}

/// Makes the forms of one side of one column.
#[derive(Clone)]
pub struct Canon {
    rule: Rule,
    side: Side,
    used_as: Use,
    /// The types that this side's text is tried as.
    reads: Vec<(Type, Spelling)>,
    /// Text and typed cells share a key column, so text counts as typed only in that value's usual spelling.
    usual_only: bool,
    words: bool,
    /// The other side holds reals, so a double that is a widened real stands for that real.
    narrows: bool,
    only_dates: bool,
    /// The other side's clock, on which two instants show as one time when it goes back.
    folds: Option<Tz>,
    nested_moments: bool,
    map: HashMap<String, String>,
}

/// Where in a cell a value stands.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Cell,
    InObject,
    InArray,
}

impl Canon {
    /// Whether forms give every pair the verdict that it would get in a table of its own.
    ///
    /// They cannot where a cell's form would have to depend on its partner. The text `2026-01-01` equals a date, and
    /// that date equals the text `2026-01-01T00:00:00Z`, but the two texts differ.
    pub fn can_decide(rule: &Rule, stats: Sides<&ColumnStats>) -> bool {
        let in_utc = rule.sides.iter().all(|side| side.zone == Tz::UTC);
        let nests_moments = stats.iter().any(|stats| stats.nested.any_of(Kind::MOMENTS));
        let depends_on_partner = |side: Side| {
            let (mine, theirs) = (stats[side], stats[side.other()]);
            let is_read_as = |kind: &Kind| {
                theirs.kinds.has(*kind) && rule.sides[side].text.spelling(*kind).is_some()
            };
            let readings = if mine.kinds.has(Kind::Text) {
                Kind::TYPED.into_iter().filter(is_read_as).count()
            } else {
                0
            };
            let has_one_reading = readings == 1
                && !theirs.kinds.any_of(Kinds::of(&[Kind::Text, Kind::Array]))
                && in_utc
                && !nests_moments
                && !rule.leeway.null_is_empty;
            let all = theirs.kinds.union(theirs.nested);
            let mixes_reals =
                all.has(Kind::Real) && all.any_of(Kinds::of(&[Kind::Float, Kind::Number]));
            let has_one_clock = [Kind::Date, Kind::Local, Kind::Instant]
                .into_iter()
                .any(|kind| theirs.kinds.only(Kinds::of(&[kind, Kind::Forever])));
            readings > 0 && !has_one_reading || mixes_reals || !in_utc && !has_one_clock
        };
        let mixes_nested_moments =
            nests_moments && stats.iter().all(|stats| stats.nested_moment_text);
        // Between documents, no value equals one of another family.
        rule.documents && in_utc
            || !(mixes_nested_moments || Side::BOTH.into_iter().any(depends_on_partner))
    }
    pub fn new(rule: &Rule, side: Side, stats: Sides<&ColumnStats>, used_as: Use) -> Canon {
        let (mine, theirs) = (stats[side], stats[side.other()]);
        let reads = |side: Side, kinds: Kinds| -> Vec<(Type, Spelling)> {
            let typed = Kind::TYPED
                .into_iter()
                .filter(|kind| kinds.has(*kind) && !rule.documents);
            let element = Kind::TYPED
                .into_iter()
                .find(|kind| *kind != Kind::Array && stats[side.other()].nested.has(*kind));
            let as_type = |kind: Kind| match kind {
                Kind::Array => Type::Array(Box::new(element.unwrap_or(Kind::Text).open_type())),
                kind => kind.open_type(),
            };
            typed
                .filter_map(|kind| Some((as_type(kind), rule.sides[side].text.spelling(kind)?)))
                .collect()
        };
        let mixed = stats.iter().all(|stats| stats.kinds.has(Kind::Text))
            && Side::BOTH
                .into_iter()
                .any(|side| !reads(side, stats[side.other()].kinds).is_empty());
        let usual_only = mixed && used_as != Use::Cell;
        let their_numbers = theirs.kinds.union(theirs.nested);
        let naive = Kinds::of(&[Kind::Local, Kind::Date, Kind::Forever, Kind::Text]);
        let their_zone = rule.sides[side.other()].zone;
        let mut canon = Canon {
            rule: rule.clone(),
            side,
            used_as,
            reads: reads(
                side,
                if usual_only {
                    mine.kinds.union(theirs.kinds)
                } else {
                    theirs.kinds
                },
            ),
            usual_only,
            words: mixed && !usual_only,
            narrows: their_numbers.has(Kind::Real)
                && !their_numbers.any_of(Kinds::of(&[Kind::Float, Kind::Number])),
            only_dates: stats
                .iter()
                .all(|stats| stats.kinds.only(Kinds::of(&[Kind::Date, Kind::Forever]))),
            folds: Some(their_zone).filter(|zone| {
                *zone != Tz::UTC
                    && rule.leeway.within.is_none()
                    && theirs.kinds.only(naive)
                    && theirs.kinds.any_of(Kind::MOMENTS)
            }),
            nested_moments: !rule.documents
                && match used_as {
                    Use::Candidate => mine.nested.union(theirs.nested).any_of(Kind::MOMENTS),
                    Use::Key | Use::Cell => {
                        theirs.nested.any_of(Kind::MOMENTS) && !theirs.nested_moment_text
                    }
                },
            map: HashMap::new(),
        };
        if side == Side::Source {
            let target = Canon::new(rule, Side::Target, stats, used_as);
            let entry = |(from, to): &(Value, Value)| Some((canon.map_key(from), target.main(to)?));
            canon.map = rule.leeway.map.iter().filter_map(entry).collect();
        }
        canon
    }

    pub fn has_words(&self) -> bool {
        self.words
    }

    pub fn has_near(&self) -> bool {
        let leeway = &self.rule.leeway;
        self.used_as == Use::Cell && (leeway.within.is_some() || leeway.null_is.is_some())
    }

    pub fn form(&self, value: &Value) -> Form {
        let leeway = &self.rule.leeway;
        if self.side == Side::Source {
            if let Some(default) = leeway.null_is.as_ref().filter(|_| value.is_null()) {
                let default = self.main(default);
                return match self.used_as {
                    Use::Key | Use::Candidate => Form {
                        main: default,
                        ..Form::default()
                    },
                    Use::Cell => Form {
                        main: self.main(value),
                        word: None,
                        near: default.clone().zip(default),
                    },
                };
            } else if let Some(mapped) = (!self.map.is_empty())
                .then(|| self.map.get(&self.map_key(value)))
                .flatten()
            {
                return Form {
                    main: Some(mapped.clone()),
                    ..Form::default()
                };
            }
        }
        let word = match value {
            Value::Text(text) if self.words => Some(leeway.text(text)),
            _ => None,
        };
        let near = if self.side == Side::Source && self.used_as == Use::Cell {
            self.near(value)
        } else {
            None
        };
        Form {
            main: self.main(value),
            word,
            near,
        }
    }

    /// A map's keys are matched exactly, but for the agreed trimming and case.
    fn map_key(&self, value: &Value) -> String {
        let Leeway {
            trim, ignore_case, ..
        } = self.rule.leeway;
        let mut out = String::new();
        match (value, value.decimal(), value.wall_nanos()) {
            (Value::Text(text), ..) => {
                out = format!(
                    "s{}",
                    Leeway {
                        trim,
                        ignore_case,
                        ..Leeway::default()
                    }
                    .text(text)
                )
            }
            (_, Some(number), _) => number::write_ordered(&number, &mut out),
            (_, _, Some(nanos)) => out = format!("t{nanos}"),
            (other, ..) => out = format!("{:?}{other}", other.kind()),
        }
        out
    }

    fn main(&self, value: &Value) -> Option<String> {
        let typed = self.typed(value);
        let value = typed.as_ref().unwrap_or(value);
        if *value == Value::Null
            || *value == Value::Absent && !self.rule.documents
            || self.rule.leeway.counts_as_null(value)
        {
            return None;
        }
        let mut out = String::new();
        self.write(value, Depth::Cell, &mut out);
        Some(out)
    }

    fn typed(&self, value: &Value) -> Option<Value> {
        let Value::Text(text) = value else {
            return None;
        };
        let text = if self.rule.leeway.trim {
            text.trim()
        } else {
            text
        };
        self.reads
            .iter()
            .find_map(|(as_type, spelling)| match self.usual_only {
                true => {
                    read(text, as_type, Spelling::Exact).filter(|value| value.to_string() == text)
                }
                false => read(text, as_type, *spelling),
            })
    }

    fn near(&self, value: &Value) -> Option<(String, String)> {
        let within = self.rule.leeway.within.as_ref()?;
        let typed = self.typed(value);
        let value = match typed.as_ref().unwrap_or(value) {
            Value::Json(inner) => inner,
            other => other,
        };
        let (tag, middle, distance) =
            match (self.number(value, Depth::Cell), self.on_time_line(value)) {
                (Some(number), _) => ("n".to_owned(), number.clone(), within.around(&number)?),
                (_, Some((tag, nanos))) => (tag, nanos.into(), within.nanos()?.into()),
                _ => return None,
            };
        let form = |number: BigDecimal| {
            let mut out = tag.clone();
            number::write_ordered(&number, &mut out);
            out
        };
        Some((form(&middle - &distance), form(middle + distance)))
    }

    fn number(&self, value: &Value, depth: Depth) -> Option<BigDecimal> {
        let number = match value {
            Value::Boolean(truth)
                if !self.rule.documents && (depth == Depth::Cell || !self.rule.json) =>
            {
                u8::from(*truth).into()
            }
            Value::Float(wide) if self.narrows && f64::from(*wide as f32) == *wide => {
                number::shortest(&(*wide as f32))?
            }
            other => other.decimal()?,
        };
        Some(match self.rule.leeway.scale {
            Some(scale) => scale.round(&number),
            None => number,
        })
    }

    /// The tag of a line of time, and the value's place on it.
    fn on_time_line(&self, value: &Value) -> Option<(String, i128)> {
        if let Some(((months, days), nanos)) = span(value) {
            return Some((format!("i{months},{days},"), self.rule.cut(nanos)));
        }
        let days = self.rule.leeway.precision == Some(Precision::Day);
        let nanos = match value {
            Value::Date(_) if days || self.only_dates => value.wall_nanos()?,
            _ => {
                let instant = moment::instant(value, self.rule.sides[self.side].zone)?;
                match self.folds {
                    _ if days => {
                        moment::floor(moment::wall(instant, self.rule.day_zone), moment::DAY)
                    }
                    Some(zone) if matches!(value, Value::Instant(_)) => self.rule.cut(
                        moment::instants(moment::wall(instant, zone), zone)
                            .map_or(instant, |(first, _)| first),
                    ),
                    _ => self.rule.cut(instant),
                }
            }
        };
        Some(("t".to_owned(), nanos))
    }

    fn write(&self, value: &Value, depth: Depth, out: &mut String) {
        if let Some(number) = self.number(value, depth) {
            out.push('n');
            return number::write_ordered(&number, out);
        } else if let Some((tag, nanos)) = self.on_time_line(value) {
            out.push_str(&tag);
            return number::write_ordered(&nanos.into(), out);
        }
        match value {
            Value::Json(inner) => self.write(inner, depth, out),
            Value::Text(text) => match self
                .nested_moments
                .then(|| moment::parse_moment(text))
                .flatten()
            {
                Some(moment) if depth != Depth::Cell => self.write(&moment, depth, out),
                _ => _ = write!(out, "s{}", self.rule.leeway.text(text)),
            },
            Value::Uuid(_) | Value::ObjectId(_) if !self.rule.documents => {
                _ = write!(out, "s{value}")
            }
            Value::Real(_) | Value::Float(_) => _ = write!(out, "f{value}"),
            // A local time that never happened.
            Value::Date(_) | Value::Local(_) => {
                _ = write!(
                    out,
                    "l{} {}",
                    self.rule.sides[self.side].zone,
                    value.wall_nanos().unwrap_or_default()
                );
            }
            Value::Array(items) => {
                let mut forms: Vec<String> = items
                    .iter()
                    .map(|item| self.nested(item, Depth::InArray))
                    .collect();
                if self.rule.leeway.unordered && depth != Depth::InArray {
                    forms.sort_unstable();
                }
                out.push('[');
                forms.iter().for_each(|form| write_delimited(form, out));
            }
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                members.sort_by_key(|(name, _)| name);
                out.push('{');
                for (name, member) in members {
                    write_delimited(name, out);
                    write_delimited(
                        &self.nested(
                            member,
                            if depth == Depth::Cell {
                                Depth::InObject
                            } else {
                                depth
                            },
                        ),
                        out,
                    );
                }
            }
            Value::Other { kind, text } => {
                out.push('?');
                write_delimited(kind, out);
                out.push_str(text);
            }
            other => _ = write!(out, "{:?}{other}", other.kind()),
        }
    }

    fn nested(&self, value: &Value, depth: Depth) -> String {
        let mut out = String::new();
        self.write(value, depth, &mut out);
        out
    }
}

/// The length goes first, so that no text can pass for a boundary.
fn write_delimited(text: &str, out: &mut String) {
    _ = write!(out, "{}:{text}", text.len());
}
