//! What an expression has been shown to do to the value that it is about, its subject.
//!
//! The expression's result is its [`Flow::steps`] applied to a value that the agreement counts as
//! the subject, or that lies within [`Flow::drift`] of it. No step gives one result for two inputs.
//! So if both sides take the same steps, equal results mean that the subjects agree.

use std::collections::BTreeSet;

use bigdecimal::{BigDecimal, One, Signed, Zero};
use indexmap::IndexSet;

use crate::value::number;

/// Why a setting could not be proved, as a sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap(pub String);

/// The reasons of the rules that a proof used, each a clause.
pub type Reasons = IndexSet<&'static str>;

/// A proof that holds if each column of `context` is shown to have one value on both sides.
#[derive(Clone, Debug, Default)]
pub struct Argument {
    pub reasons: Reasons,
    pub context: BTreeSet<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Linear(Linear),
    /// Any other step that can be undone. The text says all that makes it the step that it is.
    Reversible(String),
}

/// `x × times + plus`, exactly. A moment counts as its nanoseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Linear {
    pub times: BigDecimal,
    pub plus: BigDecimal,
}

impl Linear {
    pub fn identity() -> Linear {
        Linear {
            times: BigDecimal::one(),
            plus: BigDecimal::zero(),
        }
    }

    /// This, and then `next`.
    pub fn then(&self, next: &Linear) -> Linear {
        Linear {
            times: &self.times * &next.times,
            plus: &self.plus * &next.times + &next.plus,
        }
    }

    /// The places by which it moves the point to the right, if it does nothing else.
    pub fn shift(&self) -> Option<i64> {
        let (digits, exponent) = number::significant(&self.times);
        (digits == "1" && self.times.is_positive() && self.plus.is_zero()).then_some(exponent - 1)
    }
}

/// How far below and above its subject a result may lie, as after rounding that no `scale` agrees.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Drift {
    pub below: BigDecimal,
    pub above: BigDecimal,
}

impl Drift {
    pub fn is_none(&self) -> bool {
        self.below.is_zero() && self.above.is_zero()
    }
}

/// What a call gives up.
#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    Nothing,
    /// Only what the agreement does not tell apart.
    Agreed,
    /// In the units of the call's own input.
    Drift(Drift),
}

#[derive(Clone, Debug, Default)]
pub struct Flow {
    pub steps: Vec<Step>,
    pub drift: Drift,
    /// A step has done what the agreement allows, so the subject itself cannot be had back.
    pub is_altered: bool,
    /// It has applied the agreed `map`.
    pub is_mapped: bool,
    /// It has given NULL the agreed `null_is`.
    pub is_defaulted: bool,
    /// A value may have become NULL, or NULL a value.
    pub moves_null: bool,
    pub reasons: Reasons,
}

impl Flow {
    /// All its steps as one, if they are linear.
    pub fn linear(&self) -> Option<Linear> {
        match &self.steps[..] {
            [] => Some(Linear::identity()),
            [Step::Linear(linear)] => Some(linear.clone()),
            _ => None,
        }
    }

    /// Linear steps in a row become one, so that `v * 10 * 10` and `100 * v` take the same steps.
    pub fn push(&mut self, step: Step) {
        let step = match (self.steps.last(), step) {
            (Some(Step::Linear(last)), Step::Linear(next)) => {
                let both = last.then(&next);
                self.steps.pop();
                Step::Linear(both)
            }
            (_, step) => step,
        };
        if step != Step::Linear(Linear::identity()) {
            self.steps.push(step);
        }
    }

    /// Gives `None` if earlier steps have changed what the loss would mean for the subject.
    pub fn lose(&mut self, loss: Loss) -> Option<()> {
        if loss == Loss::Nothing {
            return Some(());
        }
        let unit = number::scaled(1, self.linear()?.shift()?);
        self.is_altered = true;
        if let Loss::Drift(Drift { below, above }) = loss {
            self.drift.below += below * &unit;
            self.drift.above += above * unit;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linear(times: &str, plus: &str) -> Step {
        Step::Linear(Linear {
            times: times.parse().unwrap(),
            plus: plus.parse().unwrap(),
        })
    }

    #[test]
    fn linear_steps_that_undo_each_other_leave_none() {
        let mut flow = Flow::default();
        [linear("100", "5"), linear("1", "-5"), linear("0.01", "0")]
            .into_iter()
            .for_each(|step| flow.push(step));
        assert_eq!(flow.steps, []);
    }

    #[test]
    fn drift_is_counted_in_the_units_of_the_subject() {
        let half = || {
            Loss::Drift(Drift {
                below: "0.5".parse().unwrap(),
                above: "0.5".parse().unwrap(),
            })
        };
        let mut cents = Flow {
            steps: vec![linear("100", "0")],
            ..Flow::default()
        };
        cents.lose(half()).unwrap();
        assert_eq!(cents.drift.above.normalized().to_string(), "0.005");
        assert_eq!(
            Flow {
                steps: vec![linear("3", "0")],
                ..Flow::default()
            }
            .lose(half()),
            None
        );
    }
}
