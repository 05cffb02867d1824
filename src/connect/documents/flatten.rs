//! Documents to rows: one for each element of an array at any depth.

use super::path::{Path, Route, Step};
use crate::base::Result;
use crate::rows::Cell;

/// A document, or an element of one of its arrays.
#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    pub cell: Cell<'a>,
    /// Its place in its array.
    pub position: usize,
}

/// One row of documents.
pub struct DocumentRow<'a> {
    /// The elements that enclose it, from the document down.
    pub(super) elements: Vec<Element<'a>>,
}

impl DocumentRow<'_> {
    /// The position of each enclosing element in its array.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.elements.iter().skip(1).map(|element| element.position)
    }
}

/// A value above a table's elements, such as `$.customer`, that is compared only in the rows of
/// elements.
///
/// A document with no element would take it out of the comparison. So such a document gives one
/// row, in which the element is absent, as an outer join would.
#[derive(Clone, Debug)]
pub struct ParentValue {
    pub path: Path,
    /// For each table that compares it: the steps from the element that holds it to that table's
    /// rows.
    pub carriers: Vec<Vec<Step>>,
}

type Emit<'a, 'b> = dyn FnMut(&DocumentRow<'a>) -> Result<()> + 'b;

/// Gives `emit` each row of one document.
///
/// Whatever is not an array where `each` expects one gives no elements. The plan reports it as a
/// path that no table compares.
pub fn flatten<'a>(
    document: Cell<'a>,
    each: &Route,
    parent_values: &[ParentValue],
    emit: &mut Emit<'a, '_>,
) -> Result<()> {
    let mut walk = Walk {
        row: DocumentRow {
            elements: vec![Element {
                cell: document,
                position: 0,
            }],
        },
        parent_values,
        carried: vec![None; parent_values.len()],
        emit,
    };
    walk.descend(document, &each.0)
}

struct Walk<'a, 'b> {
    row: DocumentRow<'a>,
    parent_values: &'b [ParentValue],
    /// For each parent value: the element that was last asked about, and whether any row carries
    /// that element's value.
    carried: Vec<Option<(Cell<'a>, bool)>>,
    emit: &'b mut Emit<'a, 'b>,
}

impl<'a> Walk<'a, '_> {
    fn descend(&mut self, cell: Cell<'a>, steps: &[Step]) -> Result<()> {
        match steps {
            [] => (self.emit)(&self.row),
            [Step::Member(name), rest @ ..] if let Some(member) = cell.member(name) => {
                self.descend(member, rest)
            }
            [Step::Each, rest @ ..]
                if let Some(items) = cell.as_array()
                    && !items.bytes().is_empty() =>
            {
                for (position, cell) in items.enumerate() {
                    self.row.elements.push(Element { cell, position });
                    self.descend(cell, rest)?;
                    self.row.elements.pop();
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
        let Some(holder) = self
            .row
            .elements
            .get(path.level)
            .map(|element| element.cell)
        else {
            return false;
        };
        let value = path
            .members
            .iter()
            .try_fold(holder, |cell, name| cell.member(name));
        if !path.position && value.is_none_or(|value| value.without_json().is_null()) {
            return false;
        }
        // Asking again for each of many childless elements would take quadratic time.
        let is_carried = match self.carried[index] {
            Some((known, is_carried)) if std::ptr::eq(known.bytes(), holder.bytes()) => is_carried,
            _ => carriers.iter().any(|steps| has_element(holder, steps)),
        };
        self.carried[index] = Some((holder, is_carried));
        !is_carried
    }
}

fn has_element(cell: Cell, steps: &[Step]) -> bool {
    match steps {
        [] => true,
        [Step::Member(name), rest @ ..] => cell
            .member(name)
            .is_some_and(|member| has_element(member, rest)),
        [Step::Each, rest @ ..] => cell
            .as_array()
            .is_some_and(|mut items| items.any(|item| has_element(item, rest))),
        [Step::At(_), ..] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::Encoder;
    use crate::value::json;

    /// The positions of each row of `items[]`, where `$.customer` is compared by the tables of the
    /// arrays `carriers`. A row with no element has no position.
    fn rows(document: &str, carriers: &[&str]) -> Vec<Vec<usize>> {
        let each = Route::parse_each("items[]").unwrap();
        let customer = ParentValue {
            path: Path::parse("$.customer", &each).unwrap(),
            carriers: carriers
                .iter()
                .map(|each| Route::parse_each(each).unwrap().0)
                .collect(),
        };
        let mut encoder = Encoder::default();
        encoder.value(&json::parse(document).unwrap());
        let mut rows = Vec::new();
        let mut emit = |row: &DocumentRow| {
            rows.push(row.positions().collect());
            Ok(())
        };
        flatten(encoder.first_cell(), &each, &[customer], &mut emit).unwrap();
        rows
    }

    #[test]
    fn a_document_with_no_element_gives_a_row_only_if_a_value_would_be_lost() {
        let (items, both) = (&["items[]"], &["items[]", "fees[]"]);
        assert_eq!(
            rows(r#"{"customer": "a", "items": [{}, {}]}"#, items),
            [[0], [1]]
        );
        assert_eq!(rows(r#"{"customer": "a", "items": []}"#, items), [[0; 0]]);
        assert_eq!(rows(r#"{"customer": "a", "fees": []}"#, both), [[0; 0]]);
        assert!(rows(r#"{"customer": "a", "fees": [1]}"#, both).is_empty());
        assert!(rows(r#"{"customer": null, "items": []}"#, items).is_empty());
    }
}
