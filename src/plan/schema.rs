//! What one side of a table offers as columns: the table's own, or the paths of its documents.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::base::{Error, Located, Result, Side, names};
use crate::config::TableConfig;
use crate::connect::documents::{Path, Route, Shape, Step, spell_name};
use crate::connect::{Column, Input, Origin, Table};
use crate::value::Type;

/// The most columns that a side may have. This is PostgreSQL's own limit.
pub const MAX_COLUMNS: usize = 1600;

/// One opened side of a table, and the columns that it offers.
pub struct SideSchema {
    pub input: Input,
    /// The candidates in their stored order. An object comes just before its members.
    pub candidates: Vec<Candidate>,
    /// Its rows are elements of arrays, or documents, so a column that it lacks may just be absent.
    pub is_open: bool,
    /// The positions of the table's columns that are read as JSON, because a path goes into them.
    json_columns: Vec<usize>,
    /// The position of each of the table's columns, by its name.
    column_positions: HashMap<String, usize>,
}

/// A stored column or a path that could become one side of a compared column.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub origin: Origin,
    pub column: Column,
    /// Only a field of documents that holds some value has this.
    pub usual: Option<UsualType>,
    /// It is an object whose members are candidates too.
    pub lists_members: bool,
    /// It is an object with too many distinct members to list.
    pub is_map: bool,
    /// Some row has it. A config may also name a path that no document has.
    pub exists: bool,
}

/// The type of most of the values in a field of documents.
#[derive(Clone, Debug)]
pub struct UsualType {
    pub value_type: Type,
    /// Whether all of the values are of that type's family.
    pub is_uniform: bool,
}

impl Candidate {
    /// Makes the candidate for a column that its table declares.
    fn declared(origin: Origin, column: Column) -> Candidate {
        Candidate {
            origin,
            column,
            usual: None,
            lists_members: false,
            is_map: false,
            exists: true,
        }
    }

    /// The source's side of a column that is derived from others. It is typed as its `target` is.
    pub fn blank(target: &Candidate) -> Candidate {
        let column = Column {
            declared: "derived value".to_owned(),
            ..Column::new(&target.column.name, target.column.value_type.clone())
        };
        Candidate::declared(Origin::Blank, column)
    }

    /// Whether `other` is this candidate or lies inside it.
    pub fn contains(&self, other: &Candidate) -> bool {
        match (self.origin.path(), other.origin.path()) {
            (Some(outer), Some(inner)) => outer.contains(inner),
            _ if self.origin == Origin::Blank => false,
            _ => self.origin == other.origin,
        }
    }

    /// Whether `other` lies strictly inside this candidate, as `address.city` does in `address`.
    pub fn encloses(&self, other: &Candidate) -> bool {
        self.contains(other) && !other.contains(self)
    }

    /// Whether it is an object that is compared with its members in it.
    pub fn is_whole_object(&self) -> bool {
        self.lists_members && !matches!(self.origin, Origin::Container(_))
    }

    /// Whether its cells hold whole objects, be their members listed or not.
    pub fn holds_members(&self) -> bool {
        self.is_map || self.is_whole_object()
    }

    /// The same candidate, but compared without its members, which are columns of their own.
    pub fn to_container(&self) -> Candidate {
        let mut container = self.clone();
        if let Some(path) = self.origin.path() {
            container.origin = Origin::Container(path.clone());
        }
        container
    }
}

impl SideSchema {
    /// Reads `table` as one side of `section`.
    pub fn open(table: Arc<Table>, section: &TableConfig, side: Side) -> Result<SideSchema> {
        if section.each[side].is_none() {
            check_column_count(&table, table.columns.len())?;
        }
        if let Some(unpivot) = &section.unpivots[side] {
            let input = Input::unpivoted(table, unpivot)?;
            return Ok(SideSchema::new(input, Vec::new()));
        }
        let written = section
            .columns
            .iter()
            .map(|column| column.stored[side].as_ref().unwrap_or(&column.name))
            .chain(&section.settings.ignore);
        SideSchema::reaching(table, section.each[side].as_ref(), written)
    }

    /// Reads `table` so that `each` and the names in `written` can be found in it.
    ///
    /// They may be paths, which may reach into a table's JSON columns.
    pub fn reaching<'a>(
        table: Arc<Table>,
        each: Option<&Located<String>>,
        written: impl Iterator<Item = &'a Located<String>>,
    ) -> Result<SideSchema> {
        let route = match each {
            Some(each) => Route::parse_each(each).map_err(|error| each.blame(error))?,
            None => Route::default(),
        };
        let column_names = distinct_column_names(&table)?;

        let mut json_columns = Vec::new();
        if let Some(each) = each
            && let Some(Step::Member(first)) = route.0.first()
            && table.source().is_some()
        {
            let Some(index) = nestable_column(&table, first) else {
                let cause = format!("{} has no JSON or array column `{first}`", table.label);
                let known = table.columns.iter().map(|column| column.name.as_str());
                return Err(each.blame(Error::unknown(cause, first, known)));
            };
            json_columns.push(index);
        }
        for name in written {
            if !column_names.contains(name.as_str())
                && let Ok(path) = Path::parse(name, &route)
                && path.level == 0
                && path.members.len() > 1
                && let Some(index) = nestable_column(&table, &path.members[0])
                && !json_columns.contains(&index)
            {
                json_columns.push(index);
            }
        }
        let input = Input::new(table.clone(), route, &json_columns)?;
        Ok(SideSchema::new(input, json_columns))
    }

    fn new(input: Input, json_columns: Vec<usize>) -> SideSchema {
        let mut column_positions = HashMap::new();
        for (index, column) in input.table.columns.iter().enumerate() {
            column_positions.entry(column.name.clone()).or_insert(index);
        }
        let mut schema = SideSchema {
            input,
            candidates: Vec::new(),
            is_open: false,
            json_columns,
            column_positions,
        };
        schema.is_open = schema.input.is_documents() || schema.each().levels() > 0;
        schema.candidates = schema.list_candidates();
        schema
    }

    /// The route to the array whose elements are the rows. It is empty if they are not elements.
    pub fn each(&self) -> Route {
        match &self.input.nested {
            Some(nested) => nested.each.clone(),
            None => Route::default(),
        }
    }

    /// Whether the rows are documents or elements, and there is not one of them.
    pub fn has_no_elements(&self) -> bool {
        let Some(nested) = &self.input.nested else {
            return false;
        };
        let elements = nested.documents.shape.at(&nested.each);
        elements.is_none_or(|shape| shape.found == 0)
    }

    fn list_candidates(&self) -> Vec<Candidate> {
        let columns = &self.input.table.columns;
        let mut candidates = Vec::new();
        let Some(nested) = &self.input.nested else {
            for (index, column) in columns.iter().enumerate() {
                candidates.push(Candidate::declared(Origin::Column(index), column.clone()));
            }
            return candidates;
        };
        if !self.is_open {
            for column in columns {
                self.list_from(&self.member_path(&column.name), &mut candidates);
            }
        } else if let Some(element) = nested.documents.shape.at(&nested.each) {
            for name in element.members.keys() {
                self.list_from(&self.member_path(name), &mut candidates);
            }
        }
        candidates
    }

    /// Adds the candidate at `path`, and then all the candidates inside it.
    fn list_from(&self, path: &Path, candidates: &mut Vec<Candidate>) {
        let mut waiting = vec![path.clone()];
        while let Some(path) = waiting.pop() {
            let candidate = self.at(&path);
            if candidate.lists_members
                && let Some(shape) = self.shape(&path)
            {
                // The first member has to end up on top of the stack.
                for name in shape.members.keys().rev() {
                    let mut member = path.clone();
                    member.members.push(name.clone());
                    waiting.push(member);
                }
            }
            candidates.push(candidate);
        }
    }

    /// What the documents hold at `path`, if any of them has it.
    fn shape(&self, path: &Path) -> Option<&Shape> {
        let nested = self.input.nested.as_ref()?;
        nested.documents.shape.at(&path.route(&nested.each))
    }

    fn member_path(&self, name: &str) -> Path {
        Path {
            level: self.each().levels(),
            members: vec![name.to_owned()],
            position: false,
        }
    }

    /// The candidate for the member `name` of each row, whether or not any row has it.
    pub fn member(&self, name: &str) -> Candidate {
        self.at(&self.member_path(name))
    }

    /// The candidate at `path`, whether or not any row has it.
    pub fn at(&self, path: &Path) -> Candidate {
        let origin = Origin::Path(path.clone());
        let shape = if path.position {
            None
        } else {
            self.shape(path)
        };
        let is_map = shape.is_some_and(|shape| shape.is_map);
        let lists_members = shape.is_some_and(|shape| !shape.members.is_empty()) && !is_map;

        // Where a table's rows are taken as documents, its columns keep what it declares of them.
        if path.level == 0
            && let [name] = &path.members[..]
            && let Some(&index) = self.column_positions.get(name)
        {
            let column = self.input.table.columns[index].clone();
            let mut candidate = Candidate::declared(origin, column);
            candidate.is_map = is_map;
            if self.json_columns.contains(&index) {
                candidate.column.value_type = Type::Json;
                candidate.lists_members = lists_members;
            }
            return candidate;
        }

        let value_type = if path.position {
            Type::unsigned(32)
        } else {
            Type::Any
        };
        Candidate {
            origin,
            column: Column::new(column_name(path), value_type),
            usual: shape.and_then(usual_type),
            lists_members,
            is_map,
            exists: shape.is_some() || path.position,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.candidates
            .iter()
            .map(|candidate| candidate.column.name.as_str())
    }

    /// The column or path that `name` stands for.
    ///
    /// A path that no document has is still found, with [`Candidate::exists`] false.
    pub fn find(&self, name: &Located<String>) -> Result<Option<Candidate>> {
        if let Some(index) = names::find(name, self.names()) {
            return Ok(Some(self.candidates[index].clone()));
        }
        if self.input.nested.is_none() {
            return Ok(None);
        }
        // A top-level name that holds a dot needs no quotes where it cannot be a path.
        let literal = self.member(name);
        let path = match Path::parse(name, &self.each()) {
            Ok(path) if self.at(&path).exists || !literal.exists => path,
            Err(error) if !literal.exists => return Err(name.blame(error)),
            _ => return Ok(Some(literal)),
        };
        // A path from the top of a table's row has to start at one of the table's columns.
        let first = path.members.first();
        let starts_at_column = first.is_some_and(|first| self.column_positions.contains_key(first));
        if self.input.is_documents() || path.level > 0 || starts_at_column {
            return Ok(Some(self.at(&path)));
        }
        Ok(None)
    }

    /// The error for a column that this side lacks, with the nearest name that it has.
    pub fn unknown(&self, name: &Located<String>) -> Error {
        let cause = format!("{} has no column `{name}`", self.input.table.label);
        name.blame(Error::unknown(cause, name, self.names()))
    }
}

/// Fails if `count` columns of `table` are too many to compare.
pub fn check_column_count(table: &Table, count: usize) -> Result<()> {
    if count > MAX_COLUMNS {
        return Err(Error::new(format!(
            "{} has more than the limit of 1,600 columns",
            table.label
        )));
    }
    Ok(())
}

/// The names of the table's columns. It fails if one of them repeats.
fn distinct_column_names(table: &Table) -> Result<HashSet<&str>> {
    let mut distinct = HashSet::new();
    for column in &table.columns {
        let name = column.name.as_str();
        if !distinct.insert(name) {
            let cause = format!("{} has two columns named `{name}`", table.label);
            return Err(Error::new(cause));
        }
    }
    Ok(distinct)
}

/// The position of the column `name`, if its type can hold JSON or an array.
fn nestable_column(table: &Table, name: &str) -> Option<usize> {
    table.columns.iter().position(|column| {
        column.name == name
            && matches!(
                column.value_type,
                Type::Json | Type::Array(_) | Type::Untyped | Type::Text { .. }
            )
    })
}

/// What the column at `path` is called: `address.city`, `@` for an element, `#` for its position.
fn column_name(path: &Path) -> String {
    if path.members.is_empty() {
        let symbol = if path.position { "#" } else { "@" };
        return symbol.to_owned();
    }
    let members: Vec<String> = path.members.iter().map(|name| spell_name(name)).collect();
    members.join(".")
}

fn usual_type(shape: &Shape) -> Option<UsualType> {
    Some(UsualType {
        value_type: shape.usual_type()?,
        is_uniform: shape.is_uniform(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> Path {
        Path::parse(text, &Route::parse_each("items[]").unwrap()).unwrap()
    }

    fn candidate(text: &str) -> Candidate {
        Candidate::declared(Origin::Path(path(text)), Column::new(text, Type::Any))
    }

    #[test]
    fn an_object_encloses_its_members_but_not_itself() {
        let address = candidate("address");
        assert!(address.encloses(&candidate("address.city")));
        assert!(!address.encloses(&address.to_container()));
        assert!(!address.encloses(&candidate("$.address.city")));
    }

    #[test]
    fn a_column_is_named_by_its_members_alone() {
        assert_eq!(column_name(&path("$.address.city")), "address.city");
        assert_eq!(column_name(&path("@")), "@");
        assert_eq!(column_name(&path("#")), "#");
    }
}
