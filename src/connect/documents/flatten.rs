//! Documents to rows: one for each element of an array at any depth.

use std::borrow::Cow;

use super::{Path, Route, Step};
use crate::base::Result;
use crate::value::Value;

/// The elements that enclose a row, from the document down, each with its position.
pub struct Row<'a>(Vec<(&'a Value, usize)>);

impl<'a> Row<'a> {
    /// The cell at `path`, which is absent if the way to it is not there.
    pub fn cell(&self, path: &Path) -> Cow<'a, Value> {
        let Some(&(element, position)) = self.0.get(path.level) else { return Cow::Owned(Value::Absent) };
        if path.position {
            return Cow::Owned(Value::integer(position as u64));
        }
        path.members
            .iter()
            .try_fold(element, |value, name| value.member(name))
            .map_or(Cow::Owned(Value::Absent), Cow::Borrowed)
    }

    /// The position of each enclosing element in its array.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.0.iter().skip(1).map(|(_, position)| *position)
    }
}

/// What is not an array where `each` expects one gives no rows. The check of paths reports it.
pub fn flatten<'a>(document: &'a Value, each: &Route, emit: &mut dyn FnMut(&Row<'a>) -> Result<()>) -> Result<()> {
    descend(document, &each.0, &mut Row(vec![(document, 0)]), emit)
}

fn descend<'a>(
    value: &'a Value,
    steps: &[Step],
    row: &mut Row<'a>,
    emit: &mut dyn FnMut(&Row<'a>) -> Result<()>,
) -> Result<()> {
    match (steps, value) {
        ([], _) => emit(row),
        (_, Value::Json(inner)) => descend(inner, steps, row, emit),
        ([Step::Member(name), rest @ ..], _) => {
            value.member(name).map_or(Ok(()), |member| descend(member, rest, row, emit))
        }
        ([Step::Each, rest @ ..], Value::Array(items)) => items.iter().enumerate().try_for_each(|(position, item)| {
            row.0.push((item, position));
            let result = descend(item, rest, row, emit);
            row.0.pop();
            result
        }),
        _ => Ok(()),
    }
}
