//! Comparison forms: text that is the same for two cells exactly when the rule calls them the same.
//!
//! A join needs one form for each cell, but the rule speaks of pairs. So the forms of a column
//! depend on what both sides were seen to hold. Where one form cannot serve every pair,
//! [`Canon::can_decide`] says so, and the rule itself has to judge each pair. The forms then err
//! toward a difference.
//!
//! A form starts with a tag for its family of values:
//!
//! | tag | values |
//! |---|---|
//! | `n` | finite numbers, and booleans where they count as 1 and 0 |
//! | `f` | NaN and the infinities |
//! | `t` | dates and timestamps |
//! | `l` | local times that never happened in their zone |
//! | `i` | intervals and times of day |
//! | `s` | text, and UUIDs and ObjectIds where they equal their text |
//! | `[`, `{` | arrays and objects |
//! | `?` | values with no rule of their own |
//! | the name of its [`Kind`] | any other value |

use std::collections::HashMap;
use std::fmt::Write;

use bigdecimal::BigDecimal;
use chrono_tz::Tz;

use super::equality::{Depth, sorted_by_name, span};
use super::{
    ColumnStats, Kind, Kinds, Precision, Rule, Spelling, Type, Value, moment, number, read,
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

/// The texts by which one cell is compared.
///
/// If two cells both have a `word`, they are the same when their words are. Otherwise they are the
/// same when their `main` forms are, or when the target's `main` is in the source's `near` range.
#[derive(Debug, Default)]
pub struct Form {
    /// The form of the value, or `None` for NULL. Numbers and timestamps sort by it.
    pub main: Option<String>,
    /// A text cell's own text, where `main` may be its reading as another type.
    pub word: Option<String>,
    /// The lowest and highest `main` that `within` or `null_is` lets the target's cell have.
    pub near: Option<(String, String)>,
}

impl Form {
    /// Whether a source's cell with this form is the same as a target's cell with `target`.
    pub fn matches(&self, target: &Form) -> bool {
        if let (Some(word), Some(other)) = (&self.word, &target.word) {
            return word == other;
        }
        if let (Some((low, high)), Some(main)) = (&self.near, &target.main)
            && low <= main
            && main <= high
        {
            return true;
        }
        self.main == target.main
    }

    fn from_main(main: Option<String>) -> Form {
        Form {
            main,
            ..Form::default()
        }
    }
}

/// Makes the forms of one side of one column.
#[derive(Clone)]
pub struct Canon {
    rule: Rule,
    side: Side,
    used_as: Use,
    /// The types that this side's text is tried as, in order.
    readings: Vec<(Type, Spelling)>,
    /// Text and typed cells share a key column, so text counts as a typed value only if it is that
    /// value's usual spelling.
    usual_spelling_only: bool,
    /// Text cells get a [`Form::word`], so that two of them are compared as text.
    has_words: bool,
    /// The other side holds reals, so a double that is a widened real stands for that real.
    narrows_doubles: bool,
    /// Both sides hold only dates, which are compared without a zone.
    only_dates: bool,
    /// The zone of the other side's local times. When its clocks go back, two instants show as one
    /// time there, so both get the form of the first.
    fold_zone: Option<Tz>,
    /// Text inside an array or document is read as a date or timestamp, if it spells one.
    reads_nested_moments: bool,
    /// The agreed `map`, from the [`Canon::map_key`] of a source value to the form that the target
    /// has to hold, which is `None` if that counts as NULL. It is empty on the target's side.
    map: HashMap<String, Option<String>>,
    /// The kinds of value that [`Canon::map_key`] finds in `map` just as the rule would.
    map_kinds: Kinds,
}

impl Canon {
    /// Prepares the forms of `side`, given what the column holds on both sides.
    pub fn new(rule: &Rule, side: Side, stats: Sides<&ColumnStats>, used_as: Use) -> Canon {
        let mine = stats[side];
        let theirs = stats[side.other()];
        let is_mixed = mixes_text_with_typed(rule, stats);
        let usual_spelling_only = is_mixed && used_as != Use::Cell;
        let kinds_to_try = if usual_spelling_only {
            mine.kinds.union(theirs.kinds)
        } else {
            theirs.kinds
        };
        let all_their_kinds = theirs.kinds.union(theirs.nested);
        let dates = Kinds::of(&[Kind::Date, Kind::Forever]);
        let meets_nested_moments = match used_as {
            Use::Candidate => mine.nested.union(theirs.nested).any_of(Kind::MOMENTS),
            Use::Key | Use::Cell => {
                theirs.nested.any_of(Kind::MOMENTS) && !theirs.nested_moment_text
            }
        };
        let mut canon = Canon {
            rule: rule.clone(),
            side,
            used_as,
            readings: text_readings(rule, side, kinds_to_try, theirs.nested),
            usual_spelling_only,
            has_words: is_mixed && !usual_spelling_only,
            narrows_doubles: all_their_kinds.has(Kind::Real)
                && !all_their_kinds.any_of(Kinds::of(&[Kind::Float, Kind::Number])),
            only_dates: stats.iter().all(|stats| stats.kinds.only(dates)),
            fold_zone: fold_zone(rule, side, theirs),
            reads_nested_moments: !rule.documents && meets_nested_moments,
            map: HashMap::new(),
            map_kinds: map_kinds(&rule.leeway.map),
        };
        if side == Side::Source {
            let target = Canon::new(rule, Side::Target, stats, used_as);
            for (from, to) in &rule.leeway.map {
                // Of two entries for one value, the first counts, as it does for the rule.
                let key = canon.map_key(from);
                canon.map.entry(key).or_insert(target.main_form(to));
            }
        }
        canon
    }

    /// Whether this column's forms may have a [`Form::word`].
    pub fn has_words(&self) -> bool {
        self.has_words
    }

    /// Whether the source's forms in this column may have a [`Form::near`].
    pub fn has_near(&self) -> bool {
        let leeway = &self.rule.leeway;
        self.used_as == Use::Cell && (leeway.within.is_some() || leeway.null_is.is_some())
    }

    /// The form of one cell of this side.
    pub fn form(&self, value: &Value) -> Form {
        let leeway = &self.rule.leeway;
        if self.side == Side::Source {
            if let Some(default) = &leeway.null_is
                && value.is_null()
            {
                return self.null_form(value, default);
            }
            if let Some(mapped) = self.mapped_form(value) {
                return Form::from_main(mapped.clone());
            }
        }
        let word = match value {
            Value::Text(text) if self.has_words => Some(leeway.text(text)),
            _ => None,
        };
        let near = if self.side == Side::Source && self.used_as == Use::Cell {
            self.near_range(value)
        } else {
            None
        };
        Form {
            main: self.main_form(value),
            word,
            near,
        }
    }

    /// The form of a source's NULL, for which `null_is` lets the target hold `default`.
    ///
    /// A key pairs by one form, so it takes the default's. A paired cell accepts NULL as well.
    fn null_form(&self, null: &Value, default: &Value) -> Form {
        let default = self.main_form(default);
        match self.used_as {
            Use::Key | Use::Candidate => Form::from_main(default),
            Use::Cell => Form {
                main: self.main_form(null),
                word: None,
                near: default.map(|form| (form.clone(), form)),
            },
        }
    }

    /// The form that the target has to hold, if `map` lists this value of the source.
    fn mapped_form(&self, value: &Value) -> Option<&Option<String>> {
        if self.map.is_empty() {
            return None;
        }
        // A value of another kind may still equal a key, as JSON's `true` does 1. Only the rule
        // knows, and it is slower.
        let key = if self.map_kinds.has(value.kind()) {
            value
        } else {
            &self.rule.map_entry(value)?.0
        };
        self.map.get(&self.map_key(key))
    }

    /// The text by which a source value is looked up in `map`.
    ///
    /// A map's keys are matched exactly, except for the agreed trimming and case.
    fn map_key(&self, value: &Value) -> String {
        if let Value::Text(text) = value {
            format!("s{}", self.rule.leeway.text(text))
        } else if let Some(decimal) = value.decimal() {
            ordered_form("", &decimal)
        } else if let Some(nanos) = moment::instant(value, self.rule.sides[self.side].zone) {
            format!("t{nanos}")
        } else {
            format!("{:?}{value}", value.kind())
        }
    }

    /// The [`Form::main`] of a cell.
    fn main_form(&self, value: &Value) -> Option<String> {
        let typed = self.read_text(value);
        let value = typed.as_ref().unwrap_or(value);
        if *value == Value::Null
            || (*value == Value::Absent && !self.rule.documents)
            || self.rule.leeway.counts_as_null(value)
        {
            return None;
        }
        Some(self.form_at(value, Depth::Cell))
    }

    /// Reads a text cell as the first type of `readings` that takes it.
    fn read_text(&self, value: &Value) -> Option<Value> {
        let Value::Text(text) = value else {
            return None;
        };
        let text = self.rule.leeway.trimmed(text);
        self.readings.iter().find_map(|(as_type, spelling)| {
            if self.usual_spelling_only {
                read(text, as_type, Spelling::Exact).filter(|value| value.to_string() == text)
            } else {
                read(text, as_type, *spelling)
            }
        })
    }

    /// The forms of the lowest and highest values that are `within` the agreed distance of a cell.
    fn near_range(&self, value: &Value) -> Option<(String, String)> {
        let within = self.rule.leeway.within.as_ref()?;
        let typed = self.read_text(value);
        let value = typed.as_ref().unwrap_or(value).without_json();
        if let Some(number) = self.as_number(value, Depth::Cell) {
            let distance = within.around(&number)?;
            return Some(range_around("n", number, distance));
        }
        let (tag, nanos) = self.as_time(value)?;
        let distance = BigDecimal::from(within.nanos()?);
        Some(range_around(&tag, BigDecimal::from(nanos), distance))
    }

    /// The finite number that `value` stands for, at the agreed scale.
    fn as_number(&self, value: &Value, depth: Depth) -> Option<BigDecimal> {
        let number = match value {
            Value::Boolean(truth) if self.rule.booleans_are_numbers(depth) => {
                BigDecimal::from(u8::from(*truth))
            }
            Value::Float(wide) if self.narrows_doubles && f64::from(*wide as f32) == *wide => {
                number::shortest(&(*wide as f32))?
            }
            other => other.decimal()?,
        };
        Some(self.rule.leeway.rounded(number))
    }

    /// The tag and the nanoseconds of a date, timestamp, time or interval, at the agreed precision.
    ///
    /// Nanoseconds are comparable only under one tag, so an interval's tag holds its months and
    /// days. A local time that never happened gives `None`, as does a value of any other kind.
    fn as_time(&self, value: &Value) -> Option<(String, i128)> {
        if let Some(((months, days), nanos)) = span(value) {
            return Some((format!("i{months},{days},"), self.rule.truncate(nanos)));
        }
        let nanos = self.moment_nanos(value)?;
        Some(("t".to_owned(), nanos))
    }

    /// The time that a date or timestamp stands for, at the agreed precision.
    fn moment_nanos(&self, value: &Value) -> Option<i128> {
        let by_day = self.rule.leeway.precision == Some(Precision::Day);
        if matches!(value, Value::Date(_)) && (by_day || self.only_dates) {
            return value.wall_nanos();
        }
        let mut instant = moment::instant(value, self.rule.sides[self.side].zone)?;
        if by_day {
            return Some(self.rule.day_of(instant));
        }
        if let Some(zone) = self.fold_zone
            && matches!(value, Value::Instant(_))
            && let Some((first, _)) = moment::instants(moment::wall(instant, zone), zone)
        {
            instant = first;
        }
        Some(self.rule.truncate(instant))
    }

    /// The form of a value that lies at `depth` in its cell.
    fn form_at(&self, value: &Value, depth: Depth) -> String {
        let mut out = String::new();
        self.write(value, depth, &mut out);
        out
    }

    fn write(&self, value: &Value, depth: Depth, out: &mut String) {
        if let Some(number) = self.as_number(value, depth) {
            out.push('n');
            number::write_ordered(&number, out);
            return;
        }
        if let Some((tag, nanos)) = self.as_time(value) {
            out.push_str(&tag);
            number::write_ordered(&BigDecimal::from(nanos), out);
            return;
        }
        match value {
            Value::Json(inner) => self.write(inner, depth, out),
            Value::Text(text) => self.write_text(text, depth, out),
            Value::Uuid(_) | Value::ObjectId(_) if !self.rule.documents => {
                _ = write!(out, "s{value}");
            }
            // Only NaN and the infinities get this far.
            Value::Real(_) | Value::Float(_) => _ = write!(out, "f{value}"),
            // Only a local time that never happened gets this far.
            Value::Date(_) | Value::Local(_) => {
                let zone = self.rule.sides[self.side].zone;
                let wall = value.wall_nanos().unwrap_or_default();
                _ = write!(out, "l{zone} {wall}");
            }
            Value::Array(items) => self.write_array(items, depth, out),
            Value::Object(members) => {
                out.push('{');
                for (name, member) in sorted_by_name(members) {
                    write_delimited(name, out);
                    write_delimited(&self.form_at(member, depth.of_members()), out);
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

    fn write_text(&self, text: &str, depth: Depth, out: &mut String) {
        if self.reads_nested_moments
            && depth != Depth::Cell
            && let Some(parsed) = moment::parse_moment(text)
        {
            self.write(&parsed, depth, out);
        } else {
            _ = write!(out, "s{}", self.rule.leeway.text(text));
        }
    }

    fn write_array(&self, items: &[Value], depth: Depth, out: &mut String) {
        let mut forms: Vec<String> = items
            .iter()
            .map(|item| self.form_at(item, Depth::InArray))
            .collect();
        if self.rule.leeway.unordered && depth != Depth::InArray {
            forms.sort_unstable();
        }
        out.push('[');
        for form in &forms {
            write_delimited(form, out);
        }
    }
}

/// The types that the text of `side` is tried as, in order, when it may meet values of `kinds`.
///
/// `their_nested` are the kinds inside the other side's arrays and documents. They decide the type
/// of the elements when text is read as an array.
fn text_readings(
    rule: &Rule,
    side: Side,
    kinds: Kinds,
    their_nested: Kinds,
) -> Vec<(Type, Spelling)> {
    if rule.documents {
        return Vec::new();
    }
    let element = Kind::TYPED
        .into_iter()
        .find(|kind| *kind != Kind::Array && their_nested.has(*kind))
        .unwrap_or(Kind::Text);
    let mut readings = Vec::new();
    for kind in Kind::TYPED {
        if kinds.has(kind)
            && let Some(spelling) = rule.sides[side].text.spelling(kind)
        {
            let as_type = match kind {
                Kind::Array => Type::Array(Box::new(element.open_type())),
                _ => kind.open_type(),
            };
            readings.push((as_type, spelling));
        }
    }
    readings
}

/// Whether both sides hold text, and some of it may also be read as a type that the other side has.
fn mixes_text_with_typed(rule: &Rule, stats: Sides<&ColumnStats>) -> bool {
    stats.iter().all(|stats| stats.kinds.has(Kind::Text))
        && Side::BOTH.into_iter().any(|side| {
            let theirs = stats[side.other()];
            !text_readings(rule, side, theirs.kinds, theirs.nested).is_empty()
        })
}

/// The other side's zone, if that side holds local times that may each stand for two instants.
fn fold_zone(rule: &Rule, side: Side, theirs: &ColumnStats) -> Option<Tz> {
    let their_zone = rule.sides[side.other()].zone;
    let without_zone = Kinds::of(&[Kind::Local, Kind::Date, Kind::Forever, Kind::Text]);
    let may_fold = their_zone != Tz::UTC
        && rule.leeway.within.is_none()
        && theirs.kinds.only(without_zone)
        && theirs.kinds.any_of(Kind::MOMENTS);
    may_fold.then_some(their_zone)
}

fn map_kinds(map: &[(Value, Value)]) -> Kinds {
    let families = [
        Kinds::of(&[Kind::Text]),
        Kinds::of(&[Kind::Number]),
        Kinds::of(&[Kind::Boolean]),
    ];
    let has_every_key = |family: &Kinds| map.iter().all(|(from, _)| family.has(from.kind()));
    families.into_iter().find(has_every_key).unwrap_or_default()
}

/// The forms of `middle - distance` and `middle + distance`.
fn range_around(tag: &str, middle: BigDecimal, distance: BigDecimal) -> (String, String) {
    let lowest = &middle - &distance;
    let highest = middle + distance;
    (ordered_form(tag, &lowest), ordered_form(tag, &highest))
}

/// `tag`, followed by text that sorts as the number does.
fn ordered_form(tag: &str, decimal: &BigDecimal) -> String {
    let mut out = tag.to_owned();
    number::write_ordered(decimal, &mut out);
    out
}

/// Writes `text` after its length, so that no text can pass for a boundary: `ab` gives `2:ab`.
fn write_delimited(text: &str, out: &mut String) {
    _ = write!(out, "{}:{text}", text.len());
}
