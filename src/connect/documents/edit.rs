//! Changing one place in a document, for cases that are planted before it is flattened.

use super::{Route, Step};
use crate::base::{Error, Result};
use crate::value::Value;

/// A change to the place that a [`Route`] leads to.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// Replaces the value, or adds a member that its object lacks.
    Set(Value),
    /// Removes a member, or an element of an array.
    Unset,
    /// Appends to an array.
    Push(Value),
}

impl Route {
    /// This route with its `[]` steps filled in from `positions`, for as long as those last.
    ///
    /// `albums[].tracks[]` at `[2, 0]` gives `albums[2].tracks[0]`.
    pub fn at(&self, positions: &[usize]) -> Route {
        let mut positions = positions.iter();
        let mut route = self.clone();
        for step in &mut route.0 {
            if *step == Step::Each
                && let Some(position) = positions.next()
            {
                *step = Step::At(*position);
            }
        }
        route
    }

    /// The value that this route leads to. A route that still has a `[]` step leads to none.
    pub fn get<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        let mut value = document;
        for step in &self.0 {
            value = match (step, value.without_json()) {
                (Step::Member(name), _) => value.member(name)?,
                (Step::At(position), Value::Array(items)) => items.get(*position)?,
                _ => return None,
            };
        }
        Some(value)
    }

    /// Changes the place in `document` that this route leads to.
    ///
    /// # Errors
    /// If the document has no such place, or the operation does not suit what is there.
    pub fn apply(&self, document: &mut Value, operation: &Operation) -> Result<()> {
        apply_at(&self.0, document, operation).ok_or_else(|| {
            Error::new(format!(
                "the document has no such place as `{self}` for this operation"
            ))
        })
    }
}

/// Follows `steps` from `value`, and applies the operation there. Gives `None` if it cannot.
fn apply_at(steps: &[Step], value: &mut Value, operation: &Operation) -> Option<()> {
    match (steps, value, operation) {
        ([], value, Operation::Set(new)) => *value = new.clone(),
        (_, Value::Json(inner), _) => apply_at(steps, inner, operation)?,
        ([], Value::Array(items), Operation::Push(new)) => items.push(new.clone()),
        ([Step::At(position)], Value::Array(items), Operation::Unset)
            if *position < items.len() =>
        {
            items.remove(*position);
        }
        ([Step::At(position), rest @ ..], Value::Array(items), _) => {
            apply_at(rest, items.get_mut(*position)?, operation)?
        }
        ([Step::Member(name), rest @ ..], Value::Object(members), _) => {
            let found = members.iter().position(|(other, _)| other == name);
            match (found, rest, operation) {
                (Some(index), [], Operation::Unset) => _ = members.remove(index),
                (Some(index), ..) => apply_at(rest, &mut members[index].1, operation)?,
                (None, [], Operation::Set(new)) => members.push((name.clone(), new.clone())),
                (None, ..) => return None,
            }
        }
        _ => return None,
    }
    Some(())
}
