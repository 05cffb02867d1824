//! Every path that a collection holds, taken from all of its documents.

use indexmap::IndexMap;

use super::{Route, Step};
use crate::base::{Error, RedactableText, Result};
use crate::value::{Kind, Kinds, Type, Value};

/// An object with more distinct members than a table can have columns is a map of data, and is compared whole.
const MAX_MEMBERS: usize = 1600;
/// Bounds the memory for documents whose member names are data at several levels.
const MAX_NODES: usize = 100_000;

#[derive(Debug, Default)]
pub struct Shape {
    pub members: IndexMap<String, Shape>,
    pub elements: Option<Box<Shape>>,
    pub kinds: Kinds,
    /// How often each kind of value was found here, NULL aside.
    counts: Vec<(Kind, u64)>,
    /// Every value, NULL too.
    pub found: u64,
    pub filled_arrays: u64,
    has_fractions: bool,
    /// The number of the enclosing value in which it was last found.
    last_in: u64,
    /// Not all of its members are listed.
    pub is_map: bool,
}

impl Shape {
    /// `nodes` counts the whole tree's.
    pub fn add(&mut self, value: &Value, nodes: &mut usize) -> Result<()> {
        let value = value.without_json();
        self.count(
            value.kind(),
            matches!(value, Value::Number(number) if number.fractional_digit_count() != 0),
        );
        match value {
            Value::Array(items) => {
                self.filled_arrays += u64::from(!items.is_empty());
                items
                    .iter()
                    .try_for_each(|item| self.elements.get_or_insert_default().add(item, nodes))
            }
            Value::Object(members) => {
                members
                    .iter()
                    .enumerate()
                    .try_for_each(|(guess, (name, member))| {
                        self.member(name, guess, nodes)?
                            .map_or(Ok(()), |shape| shape.add(member, nodes))
                    })
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn count(&mut self, kind: Kind, fraction: bool) {
        self.found += 1;
        self.kinds.add(kind);
        self.has_fractions |= fraction;
        match self.counts.iter_mut().find(|(each, _)| *each == kind) {
            Some((_, count)) => *count += 1,
            None if Kind::NULLS.has(kind) => {}
            None => self.counts.push((kind, 1)),
        }
    }

    /// Documents mostly list their members in one order, so `guess` saves hashing the name.
    #[inline]
    pub(super) fn member(
        &mut self,
        name: &str,
        guess: usize,
        nodes: &mut usize,
    ) -> Result<Option<&mut Shape>> {
        let guessed = self
            .members
            .get_index(guess)
            .is_some_and(|(each, _)| each == name)
            .then_some(guess);
        let index = match guessed.or_else(|| self.members.get_index_of(name)) {
            Some(index) => index,
            None if self.members.len() >= MAX_MEMBERS || *nodes >= MAX_NODES => {
                self.is_map = true;
                return Ok(None);
            }
            None => {
                *nodes += 1;
                self.members
                    .insert_full(name.to_owned(), Shape::default())
                    .0
            }
        };
        let member = &mut self.members[index];
        // A path would see only one of the two.
        if std::mem::replace(&mut member.last_in, self.found) == self.found {
            return Err(Error::new(
                RedactableText::from("the field `")
                    .any_data(name)
                    .words("` is given twice in one object"),
            ));
        }
        Ok(Some(member))
    }

    pub fn at(&self, route: &Route) -> Option<&Shape> {
        route.0.iter().try_fold(self, |shape, step| match step {
            Step::Member(name) => shape.members.get(name),
            Step::Each | Step::At(_) => shape.elements.as_deref(),
        })
    }

    /// Values that are neither NULL, arrays nor objects.
    pub fn scalars(&self) -> u64 {
        self.counts
            .iter()
            .filter(|(kind, _)| !matches!(kind, Kind::Array | Kind::Object))
            .map(|(_, count)| count)
            .sum()
    }

    pub fn count_of(&self, kind: Kind) -> u64 {
        self.counts
            .iter()
            .find(|(each, _)| *each == kind)
            .map_or(0, |(_, count)| *count)
    }

    /// The type that suits most values here. It sets how they are staged, and never what they equal.
    pub fn usual_type(&self) -> Option<Type> {
        let (kind, _) = self.counts.iter().max_by_key(|(_, count)| *count)?;
        Some(match kind {
            Kind::Number | Kind::Float if self.has_fractions => Type::Decimal(None),
            Kind::Number | Kind::Float if self.kinds.has(Kind::Float) => Type::Float,
            Kind::Number => Type::WHOLE,
            Kind::Array => {
                match self
                    .elements
                    .as_ref()
                    .filter(|elements| elements.counts.len() == 1 && elements.scalars() > 0)
                {
                    Some(elements) => Type::Array(Box::new(elements.usual_type()?)),
                    None => Type::Json,
                }
            }
            other => other.open_type(),
        })
    }

    /// Whether all values are of one family, so that text on the other side can be read as it.
    pub fn is_uniform(&self) -> bool {
        self.counts.len() == 1 || self.kinds.only(Kind::NUMBERS)
    }
}
