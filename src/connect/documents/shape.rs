//! Every path that a collection holds, taken from all of its documents.

use indexmap::IndexMap;

use super::path::{Route, Step};
use crate::base::{Error, RedactableText, Result};
use crate::rows::{Cell, Decoded};
use crate::value::{Kind, Kinds, Type, Value};

/// An object with more distinct members than a table can have columns is a map of data, and is
/// compared whole.
const MAX_MEMBERS: usize = 1600;
/// Bounds the memory for documents whose member names are data at several levels.
const MAX_NODES: usize = 100_000;

/// What was found at one path, and at all paths below it.
#[derive(Debug, Default)]
pub struct Shape {
    pub members: IndexMap<String, Shape, foldhash::fast::RandomState>,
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
    /// Adds a value that was found here. `nodes` counts the paths of the whole tree.
    pub fn add(&mut self, cell: Cell, nodes: &mut usize) -> Result<()> {
        let cell = cell.without_json();
        match cell.decode() {
            Decoded::Text(_) => self.count(Kind::Text, false),
            Decoded::Number { scale, .. } => self.count(Kind::Number, scale != 0),
            Decoded::Array(items) => {
                self.count(Kind::Array, false);
                self.filled_arrays += u64::from(!items.bytes().is_empty());
                for item in items {
                    self.elements.get_or_insert_default().add(item, nodes)?;
                }
            }
            Decoded::Object(members) => {
                self.count(Kind::Object, false);
                for (position, (name, member)) in members.enumerate() {
                    if let Some(shape) = self.member(name.as_bytes(), position, nodes)? {
                        shape.add(member, nodes)?;
                    }
                }
            }
            _ => match cell.to_value() {
                Value::Number(wide) => self.count(Kind::Number, wide.fractional_digit_count() != 0),
                other => self.count(other.kind(), false),
            },
        }
        Ok(())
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

    /// The shape of the member `name`, which is at `position` in its object. `None` if there are
    /// too many members to list it.
    #[inline]
    pub(super) fn member(
        &mut self,
        name: &[u8],
        position: usize,
        nodes: &mut usize,
    ) -> Result<Option<&mut Shape>> {
        // Documents mostly list their members in one order, so the position saves hashing the name.
        let index = match self.members.get_index(position) {
            Some((listed, _)) if listed.as_bytes() == name => position,
            _ => match self.find_or_list(name, nodes)? {
                Some(index) => index,
                None => return Ok(None),
            },
        };
        let member = &mut self.members[index];
        // A path would see only one of the two.
        if std::mem::replace(&mut member.last_in, self.found) == self.found {
            return Err(Error::new(
                RedactableText::from("the field `")
                    .any_data(String::from_utf8_lossy(name))
                    .words("` is given twice in one object"),
            ));
        }
        Ok(Some(member))
    }

    fn find_or_list(&mut self, name: &[u8], nodes: &mut usize) -> Result<Option<usize>> {
        let name =
            std::str::from_utf8(name).map_err(|_| Error::new("a field's name is not UTF-8"))?;
        if let Some(index) = self.members.get_index_of(name) {
            return Ok(Some(index));
        }
        if self.members.len() >= MAX_MEMBERS || *nodes >= MAX_NODES {
            self.is_map = true;
            return Ok(None);
        }
        *nodes += 1;
        Ok(Some(
            self.members
                .insert_full(name.to_owned(), Shape::default())
                .0,
        ))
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

    /// The type that suits most values here. It sets how they are staged, and never what they
    /// equal.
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
