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
        let Some(&(element, position)) = self.0.get(path.level) else {
            return Cow::Owned(Value::Absent);
        };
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

/// A value above a table's elements, such as `$.customer`, that is compared only in the rows of elements.
///
/// A document with no element would take it out of the comparison. So such a document gives one row, in which the
/// element is absent, as an outer join would.
#[derive(Clone, Debug)]
pub struct ParentValue {
    pub path: Path,
    /// For each table that compares it: the steps from the element that holds it to that table's rows.
    pub carriers: Vec<Vec<Step>>,
}

type Emit<'a, 'b> = dyn FnMut(&Row<'a>) -> Result<()> + 'b;

/// What is not an array where `each` expects one gives no elements. The check of paths reports it.
pub fn flatten<'a>(
    document: &'a Value,
    each: &Route,
    parent_values: &[ParentValue],
    emit: &mut Emit<'a, '_>,
) -> Result<()> {
    let mut walk = Walk {
        row: Row(vec![(document, 0)]),
        parent_values,
        carried: vec![None; parent_values.len()],
        emit,
    };
    walk.descend(document, &each.0)
}

struct Walk<'a, 'b> {
    row: Row<'a>,
    parent_values: &'b [ParentValue],
    /// For each parent value: the element that was last asked about, and whether any row carries its value.
    carried: Vec<Option<(&'a Value, bool)>>,
    emit: &'b mut Emit<'a, 'b>,
}

impl<'a> Walk<'a, '_> {
    fn descend(&mut self, value: &'a Value, steps: &[Step]) -> Result<()> {
        match (steps, value.without_json()) {
            ([], _) => (self.emit)(&self.row),
            ([Step::Member(name), rest @ ..], _) if let Some(member) = value.member(name) => {
                self.descend(member, rest)
            }
            ([Step::Each, rest @ ..], Value::Array(items)) if !items.is_empty() => {
                for (position, item) in items.iter().enumerate() {
                    self.row.0.push((item, position));
                    self.descend(item, rest)?;
                    self.row.0.pop();
                }
                Ok(())
            }
            _ if (0..self.parent_values.len()).any(|index| self.would_lose(index)) => {
                (self.emit)(&self.row)
            }
            _ => Ok(()),
        }
    }

    /// Whether the parent value `index` is there, and in no row of any table.
    fn would_lose(&mut self, index: usize) -> bool {
        let ParentValue { path, carriers } = &self.parent_values[index];
        let Some(&(holder, _)) = self.row.0.get(path.level) else {
            return false;
        };
        if self.row.cell(path).without_json().is_null() {
            return false;
        }
        // Asking again for each of many childless elements would take quadratic time.
        let is_carried = match self.carried[index] {
            Some((known, is_carried)) if std::ptr::eq(known, holder) => is_carried,
            _ => carriers.iter().any(|steps| has_element(holder, steps)),
        };
        self.carried[index] = Some((holder, is_carried));
        !is_carried
    }
}

fn has_element(value: &Value, steps: &[Step]) -> bool {
    match (steps, value.without_json()) {
        ([], _) => true,
        ([Step::Member(name), rest @ ..], _) => value
            .member(name)
            .is_some_and(|member| has_element(member, rest)),
        ([Step::Each, rest @ ..], Value::Array(items)) => {
            items.iter().any(|item| has_element(item, rest))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::json;

    /// The `sku` of each row of `items[]`, where `$.customer` is compared by the tables of the arrays `carriers`.
    fn skus(document: &str, carriers: &[&str]) -> Vec<String> {
        let each = Route::parse_each("items[]").unwrap();
        let carriers = carriers
            .iter()
            .map(|each| Route::parse_each(each).unwrap().0)
            .collect();
        let customer = ParentValue {
            path: Path::parse("$.customer", &each).unwrap(),
            carriers,
        };
        let (sku, mut skus) = (Path::parse("sku", &each).unwrap(), Vec::new());
        let mut emit = |row: &Row| {
            skus.push(row.cell(&sku).to_string());
            Ok(())
        };
        flatten(
            &json::parse(document).unwrap(),
            &each,
            &[customer],
            &mut emit,
        )
        .unwrap();
        skus
    }

    #[test]
    fn a_document_with_no_element_gives_a_row_only_if_a_value_would_be_lost() {
        assert_eq!(
            skus(
                r#"{"customer": "a", "items": [{"sku": "x"}]}"#,
                &["items[]"]
            ),
            ["x"]
        );
        assert_eq!(
            skus(r#"{"customer": "a", "items": []}"#, &["items[]"]),
            ["absent"]
        );
        assert_eq!(
            skus(r#"{"customer": "a", "fees": []}"#, &["items[]", "fees[]"]),
            ["absent"]
        );
        assert!(skus(r#"{"customer": "a", "fees": [1]}"#, &["items[]", "fees[]"]).is_empty());
        assert!(skus(r#"{"customer": null, "items": []}"#, &["items[]"]).is_empty());
    }
}
