//! The catalogue run backwards: what a kind makes of two cells that differ.

use std::sync::Arc;

use chrono_tz::Tz;

use crate::base::{RedactableText, Side, Sides};
use crate::value::{Precision, Rule, Scale, Value, number};

/// Two cells that differ, and what is known about them.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub column: &'a str,
    /// The values as they were compared.
    pub source: &'a Value,
    pub target: &'a Value,
    /// The cells before their text was read as a type, or was looked up.
    pub stored: Sides<&'a Value>,
    pub rule: &'a Rule,
    /// `None` unless the column refers to the rows of another table.
    pub reference: Option<Reference>,
    pub neighbours: &'a dyn Neighbours,
}

impl Pair<'_> {
    /// Whether the target would be right, had the source held `value`.
    pub fn target_is(&self, value: &Value) -> bool {
        value == self.target || self.rule.same(value, self.target)
    }

    /// A sentence with one of the column's values in it, which redaction hides.
    pub fn saying(&self, before: &str, data: impl Into<String>, after: &str) -> RedactableText {
        RedactableText::from(before)
            .data(self.column, data)
            .words(after)
    }

    /// The two values, if both are text.
    pub fn texts(&self) -> Option<(&str, &str)> {
        match (self.source, self.target) {
            (Value::Text(source), Value::Text(target)) => Some((source, target)),
            _ => None,
        }
    }
}

/// What the target's cell points to, in a column that refers to another table.
#[derive(Clone, Copy, PartialEq)]
pub enum Reference {
    FindsRow,
    FindsNothing,
    /// Only the source's cell is looked up.
    Unknown,
}

/// A cell of the source, seen from the row of a differing cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbour {
    /// Its position among the plan's columns.
    pub column: usize,
    /// How many rows later it was read: -1, 0 or 1.
    pub rows_later: i64,
}

/// The source's cells around a differing one.
pub trait Neighbours {
    /// Those that are worth trying, each with the name of its column.
    fn candidates(&self) -> Vec<(Neighbour, &str)>;

    /// `None` if the cell is not at hand.
    fn cell(&self, neighbour: Neighbour) -> Option<Value>;
}

/// How much it takes before a hypothesis is believed. Of two that explain the same cells, the one
/// that is earlier here is the more specific.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strength {
    /// No accident gives this, so one cell shows it. Text that is encoded twice is an example.
    Evident,
    /// Random damage sometimes gives this, as when a number looks rounded. So it has to explain
    /// a fair share of the column's differences.
    Plausible,
    /// Random damage to small numbers often gives this, so it has to explain a large share.
    Common,
    /// Some parameter would fit any pair, as some offset does any two numbers. So several cells
    /// have to share it.
    Fitted,
    /// Columns of few values show this by chance in many cells, as when one equals the next row's.
    /// So it has to explain nearly all.
    Coincidental,
    /// It is true of one cell, but says less than other kinds may, as `value-to-null` does.
    Broad,
    /// It is tried only on the cells that no other kind explains.
    LastResort,
}

/// Something that a config can say, so that a change that was meant is no finding.
#[derive(Clone, Debug)]
pub enum Term {
    Trim,
    IgnoreCase,
    NullIsEmpty,
    Unordered,
    Scale(Scale),
    Precision(Precision),
    NullIs(Value),
    /// SQL in which `{}` stands for the column.
    Convert(String),
    Zone(Side, Tz),
    /// This side's file writes this text for NULL.
    NullMark(Side, &'static str),
    /// The name of a `type`, and the `format` of one side if it needs any.
    ReadAs(&'static str, Option<(Side, String)>),
}

type Change = Arc<dyn Fn(&Value) -> Option<Value> + Send + Sync>;

#[derive(Clone)]
enum Test {
    /// Each gives what becomes of a value. There are several where loaders differ in the last digit.
    Change(Vec<Change>),
    /// It says whether a pair fits, where the target cannot be worked out from the source alone.
    Relation(Arc<dyn Fn(&Pair) -> bool + Send + Sync>),
}

/// A kind with its parameter fitted, such as "cut at 100 characters".
#[derive(Clone)]
pub struct Hypothesis {
    /// A sentence with no full stop. It tells this hypothesis from the others of its kind.
    pub summary: RedactableText,
    pub strength: Strength,
    /// What might allow the change, with the best first.
    pub terms: Vec<Term>,
    /// The other cell that it reads.
    pub neighbour: Option<Neighbour>,
    test: Test,
}

impl Hypothesis {
    /// The target holds what `change` makes of the source.
    pub fn change(
        summary: impl Into<RedactableText>,
        change: impl Fn(&Value) -> Option<Value> + Send + Sync + 'static,
    ) -> Hypothesis {
        Hypothesis::new(summary.into(), Test::Change(vec![Arc::new(change)]))
    }

    /// The two cells stand in a relation, such as that one is the start of the other.
    pub fn relation(
        summary: impl Into<RedactableText>,
        holds: impl Fn(&Pair) -> bool + Send + Sync + 'static,
    ) -> Hypothesis {
        Hypothesis::new(summary.into(), Test::Relation(Arc::new(holds)))
    }

    fn new(summary: RedactableText, test: Test) -> Hypothesis {
        Hypothesis {
            summary,
            strength: Strength::Evident,
            terms: Vec::new(),
            neighbour: None,
            test,
        }
    }

    /// The same change to a double, as a float's own arithmetic makes it.
    pub fn or_on_doubles(
        mut self,
        change: impl Fn(f64) -> f64 + Send + Sync + 'static,
    ) -> Hypothesis {
        if let Test::Change(changes) = &mut self.test {
            changes.push(Arc::new(move |value| {
                let double = match value {
                    Value::Float(double) => *double,
                    other => number::as_float(&other.decimal()?)?,
                };
                Some(Value::Float(change(double)))
            }));
        }
        self
    }

    pub fn with_strength(self, strength: Strength) -> Hypothesis {
        Hypothesis { strength, ..self }
    }

    pub fn allowed_by(mut self, terms: impl IntoIterator<Item = Term>) -> Hypothesis {
        self.terms.extend(terms);
        self
    }

    /// Whether applying it to the source's value gives the target's.
    pub fn explains(&self, pair: &Pair) -> bool {
        match &self.test {
            Test::Change(changes) => changes
                .iter()
                .any(|change| change(pair.source).is_some_and(|made| pair.target_is(&made))),
            Test::Relation(holds) => holds(pair),
        }
    }

    /// Whether it would have made a difference to `value`. `None` if there is no telling.
    pub fn would_change(&self, value: &Value, rule: &Rule) -> Option<bool> {
        match &self.test {
            Test::Change(changes) => Some(
                changes[0](value).is_some_and(|made| made != *value && !rule.same(value, &made)),
            ),
            Test::Relation(_) => None,
        }
    }
}

/// Shows a value in a summary: text in quotes, and no more than its start if it is long.
pub(super) fn shown(value: &Value) -> String {
    const MAX_CHARS: usize = 40;
    let text = value.to_string();
    let mut start: String = text.chars().take(MAX_CHARS).collect();
    if start.len() < text.len() {
        start.push('…');
    }
    if matches!(value, Value::Text(_)) {
        format!("\"{start}\"")
    } else {
        start
    }
}
