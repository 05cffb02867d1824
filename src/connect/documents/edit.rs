//! Changing one place in a document, for cases that are planted before it is flattened.

use super::{Route, Step};
use crate::base::{Error, Result};
use crate::value::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Set(Value),
    /// Removes a member, or an element of an array.
    Unset,
    /// Appends to an array.
    Push(Value),
}

impl Route {
    /// This route with a position for each array that it goes into.
    pub fn at(&self, positions: &[usize]) -> Route {
        let mut positions = positions.iter();
        Route(
            self.0
                .iter()
                .map(|step| {
                    if *step == Step::Each {
                        positions
                            .next()
                            .map_or(Step::Each, |place| Step::At(*place))
                    } else {
                        step.clone()
                    }
                })
                .collect(),
        )
    }

    pub fn get<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        self.0
            .iter()
            .try_fold(document, |value, step| match (step, value.without_json()) {
                (Step::Member(name), _) => value.member(name),
                (Step::At(place), Value::Array(items)) => items.get(*place),
                _ => None,
            })
    }

    pub fn apply(&self, document: &mut Value, operation: &Operation) -> Result<()> {
        apply(&self.0, document, operation).ok_or_else(|| {
            Error::new(format!(
                "the document has no such place as `{self}` for this operation"
            ))
        })
    }
}

fn apply(steps: &[Step], value: &mut Value, operation: &Operation) -> Option<()> {
    match (steps, value, operation) {
        ([], value, Operation::Set(new)) => *value = new.clone(),
        (_, Value::Json(inner), _) => apply(steps, inner, operation)?,
        ([], Value::Array(items), Operation::Push(new)) => items.push(new.clone()),
        ([Step::At(place)], Value::Array(items), Operation::Unset) if *place < items.len() => {
            _ = items.remove(*place)
        }
        ([Step::At(place), rest @ ..], Value::Array(items), _) => {
            apply(rest, items.get_mut(*place)?, operation)?
        }
        ([Step::Member(name), rest @ ..], Value::Object(members), _) => {
            match (
                members.iter().position(|(each, _)| each == name),
                rest,
                operation,
            ) {
                (Some(place), [], Operation::Unset) => _ = members.remove(place),
                (Some(place), ..) => apply(rest, &mut members[place].1, operation)?,
                (None, [], Operation::Set(new)) => members.push((name.clone(), new.clone())),
                (None, ..) => return None,
            }
        }
        _ => return None,
    }
    Some(())
}
