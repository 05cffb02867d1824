//! The rules: for a function and a type, what a call does to the one argument that holds the
//! subject.
//!
//! A call that no rule takes is unproved. A wrong rule is a false PASS, so
//! `tests/main/proof_property.rs` runs every rule in the real engine. A new rule needs a step
//! there.

mod numbers;
mod text;
mod time;

use super::domain::{Domain, Values};
use super::flow::{Linear, Loss};
use super::ranges::whole_number;
use crate::engine::Node;
use crate::sql::Dialect;
use crate::value::{Leeway, Value};

const BOTH: &[Dialect] = &[Dialect::DuckDb, Dialect::Spark];
const DUCKDB: &[Dialect] = &[Dialect::DuckDb];
const SPARK: &[Dialect] = &[Dialect::Spark];
const CASTS: &[&str] = &["cast", "try_cast"];

pub struct Rule {
    pub names: &'static [&'static str],
    pub dialects: &'static [Dialect],
    /// Which argument has to hold the subject.
    pub subject: Place,
    /// A clause of the sentence that reports give.
    pub reason: &'static str,
    /// `None` if the rule does not hold for this call.
    pub effect: fn(&Call) -> Option<Effect>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// The call has no other argument.
    Only,
    First,
    Second,
    Any,
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    numbers::RULES.iter().chain(text::RULES).chain(time::RULES)
}

impl Rule {
    pub fn apply(&self, call: &Call) -> Option<Effect> {
        let is_placed = match self.subject {
            Place::Only => call.node.arguments.len() == 1,
            Place::First => call.place == 0,
            Place::Second => call.place == 1,
            Place::Any => true,
        };
        let is_meant =
            self.names.contains(&call.node.name()) && self.dialects.contains(&call.dialect);
        if is_meant && is_placed {
            (self.effect)(call)
        } else {
            None
        }
    }
}

/// A call of which one argument holds the subject. The others have one value on both sides of a
/// row.
pub struct Call<'a> {
    pub node: &'a Node,
    pub dialect: Dialect,
    /// Of the argument that holds the subject.
    pub place: usize,
    pub domains: Vec<Domain>,
    /// What the agreement lets this call's input lose. After most steps, that is nothing.
    pub leeway: Leeway,
    /// Whether the agreement counts days in UTC, as the engines do.
    pub days_are_utc: bool,
    /// What the other side's subject holds, if the input is still the subject as far as the
    /// agreement can tell.
    pub partner: Option<&'a Values>,
    /// The other side runs this same call, and the domains cover its values too.
    pub is_shared: bool,
}

impl Call<'_> {
    fn argument(&self) -> &Node {
        &self.node.arguments[self.place]
    }

    fn input(&self) -> &Values {
        &self.domains[self.place].values
    }

    fn is_nullable(&self) -> bool {
        self.domains[self.place].nullable
    }

    /// Every value of the result's type.
    fn result(&self) -> Values {
        Values::of_type(self.node.value_type.as_ref())
    }

    /// Every argument but the subject's, with its domain.
    fn others(&self) -> impl Iterator<Item = (&Node, &Domain)> {
        let all = self.node.arguments.iter().zip(&self.domains).enumerate();
        all.filter(|(place, _)| *place != self.place)
            .map(|(_, other)| other)
    }

    /// The other argument of a call that has two, if it is a constant.
    fn operand(&self) -> Option<&Value> {
        self.others()
            .next()
            .filter(|_| self.node.arguments.len() == 2)?
            .0
            .constant
            .as_ref()
    }

    fn text_at(&self, place: usize) -> Option<&str> {
        if let Some(Value::Text(text)) = &self.node.arguments.get(place)?.constant {
            Some(text)
        } else {
            None
        }
    }

    fn number_at(&self, place: usize) -> Option<i64> {
        whole_number(self.node.arguments.get(place)?)
    }

    fn has_arguments(&self, count: usize) -> bool {
        self.node.arguments.len() == count
    }
}

/// A call first gives up `loss`, and then does `change` to what is left.
pub struct Effect {
    pub loss: Loss,
    pub change: Change,
}

pub enum Change {
    /// The result is the input, perhaps in another type.
    None,
    Linear(Linear),
    /// Different inputs give different results, and only NULL gives NULL.
    Reversible,
    /// As `Reversible`, but NULL gives a value of its own.
    FillsNull,
}

const UNCHANGED: Effect = Effect {
    loss: Loss::Nothing,
    change: Change::None,
};
const REVERSIBLE: Effect = Effect {
    loss: Loss::Nothing,
    change: Change::Reversible,
};
const AGREED: Effect = Effect {
    loss: Loss::Agreed,
    change: Change::None,
};

/// `Some` if `condition` holds, for use with `?`.
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
