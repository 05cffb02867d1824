//! What one side offers as columns: a table's own, or the paths of documents.

use std::collections::HashSet;
use std::sync::Arc;

use crate::base::{Error, Located, Result, Side, names};
use crate::config::TableConfig;
use crate::connect::documents::{Path, Route, Shape, Step, spell_name};
use crate::connect::{Column, Input, Origin, Table};
use crate::value::Type;

pub struct SideSchema {
    pub input: Input,
    pub candidates: Vec<Candidate>,
    /// Its rows are elements of arrays, or documents, so a column that it lacks may just be absent.
    pub is_open: bool,
    json_columns: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub origin: Origin,
    pub column: Column,
    /// For a field of documents: the type of most of its values, and whether that is all of them.
    pub usual: Option<(Type, bool)>,
    /// An object whose members are candidates too.
    pub splits: bool,
    /// An object with too many distinct members to list.
    pub is_map: bool,
    /// Some row has it.
    pub exists: bool,
}

impl Candidate {
    pub fn contains(&self, other: &Candidate) -> bool {
        match (self.origin.path(), other.origin.path()) {
            (Some(outer), Some(inner)) => outer.contains(inner),
            _ => self.origin == other.origin,
        }
    }
}

impl SideSchema {
    pub fn open(table: Arc<Table>, section: &TableConfig, side: Side) -> Result<SideSchema> {
        if let Some(unpivot) = &section.unpivots[side] {
            return Ok(SideSchema {
                input: Input::unpivoted(table, unpivot)?,
                candidates: Vec::new(),
                is_open: true,
                json_columns: Vec::new(),
            }
            .listed());
        }
        let written = section
            .columns
            .iter()
            .map(|column| column.stored[side].as_ref().unwrap_or(&column.name));
        SideSchema::reaching(
            table,
            section.each[side].as_ref(),
            written.chain(&section.settings.ignore),
        )
    }

    /// `written` are the names and paths that will be asked for, which may reach into a table's JSON columns.
    pub fn reaching<'a>(
        table: Arc<Table>,
        each: Option<&Located<String>>,
        written: impl Iterator<Item = &'a Located<String>>,
    ) -> Result<SideSchema> {
        let route = each
            .map(|each| Route::parse_each(each).map_err(|error| each.blame(error)))
            .transpose()?
            .unwrap_or_default();
        let column_names = || table.columns.iter().map(|column| column.name.as_str());
        let mut distinct = HashSet::new();
        if let Some(name) = column_names().find(|name| !distinct.insert(*name)) {
            return Err(Error::new(format!(
                "{} has two columns named `{name}`",
                table.label
            )));
        }
        let nests = |name: &str| {
            let can_nest = |column: &Column| {
                matches!(
                    column.value_type,
                    Type::Json | Type::Array(_) | Type::Untyped | Type::Text { .. }
                )
            };
            table
                .columns
                .iter()
                .position(|column| column.name == name && can_nest(column))
        };
        let mut json_columns = Vec::new();
        if let (Some(each), Some(Step::Member(first)), Some(_)) =
            (each, route.0.first(), table.reader())
        {
            let unknown = || {
                Error::unknown(
                    format!("{} has no JSON or array column `{first}`", table.label),
                    first,
                    column_names(),
                )
            };
            json_columns.push(nests(first).ok_or_else(|| each.blame(unknown()))?);
        }
        for name in written.filter(|name| !column_names().any(|each| each == name.value)) {
            let inside = Path::parse(name, &route)
                .ok()
                .filter(|path| path.level == 0 && path.members.len() > 1);
            json_columns.extend(
                inside
                    .and_then(|path| nests(&path.members[0]))
                    .filter(|index| !json_columns.contains(index)),
            );
        }
        let input = Input::new(table.clone(), route, &json_columns)?;
        Ok(SideSchema {
            is_open: input.is_documents() || each.is_some(),
            input,
            candidates: Vec::new(),
            json_columns,
        }
        .listed())
    }

    fn listed(self) -> SideSchema {
        SideSchema {
            candidates: self.list(),
            ..self
        }
    }

    pub fn each(&self) -> Route {
        self.input
            .nested
            .as_ref()
            .map(|nested| nested.each.clone())
            .unwrap_or_default()
    }

    pub fn each_is_empty(&self) -> bool {
        self.input.nested.as_ref().is_some_and(|nested| {
            nested
                .documents
                .shape
                .at(&nested.each)
                .is_none_or(|shape| shape.found == 0)
        })
    }

    fn list(&self) -> Vec<Candidate> {
        let columns = &self.input.table.columns;
        let Some(nested) = &self.input.nested else {
            let own = |(index, column): (usize, &Column)| Candidate {
                origin: Origin::Column(index),
                column: column.clone(),
                usual: None,
                splits: false,
                is_map: false,
                exists: true,
            };
            return columns.iter().enumerate().map(own).collect();
        };
        let top: Vec<&String> = match self.is_open {
            true => nested
                .documents
                .shape
                .at(&nested.each)
                .into_iter()
                .flat_map(|element| element.members.keys())
                .collect(),
            false => columns.iter().map(|column| &column.name).collect(),
        };
        let level = nested.each.levels();
        let mut waiting: Vec<Path> = top
            .into_iter()
            .rev()
            .map(|name| Path {
                level,
                members: vec![name.clone()],
                position: false,
            })
            .collect();
        let mut candidates = Vec::new();
        while let Some(path) = waiting.pop() {
            let candidate = self.at(&path);
            let members = self
                .shape(&path)
                .filter(|_| candidate.splits)
                .into_iter()
                .flat_map(|shape| shape.members.keys().rev());
            waiting.extend(members.map(|name| Path {
                members: [&path.members[..], std::slice::from_ref(name)].concat(),
                ..path.clone()
            }));
            candidates.push(candidate);
        }
        candidates
    }

    fn shape(&self, path: &Path) -> Option<&Shape> {
        let nested = self.input.nested.as_ref()?;
        nested.documents.shape.at(&path.route(&nested.each))
    }

    pub fn at(&self, path: &Path) -> Candidate {
        let origin = Origin::Path(path.clone());
        let shape = self.shape(path).filter(|_| !path.position);
        let is_map = shape.is_some_and(|shape| shape.is_map);
        let splits = shape.is_some_and(|shape| !shape.members.is_empty()) && !is_map;
        let columns = &self.input.table.columns;
        if let Some(index) = columns
            .iter()
            .position(|column| path.level == 0 && path.members == [column.name.as_str()])
        {
            let opened = self.json_columns.contains(&index);
            let value_type = if opened {
                Type::Json
            } else {
                columns[index].value_type.clone()
            };
            return Candidate {
                origin,
                column: Column {
                    value_type,
                    ..columns[index].clone()
                },
                usual: None,
                splits: splits && opened,
                is_map,
                exists: true,
            };
        }
        let name = match &path.members[..] {
            [] => if path.position { "#" } else { "@" }.to_owned(),
            members => members
                .iter()
                .map(|name| spell_name(name))
                .collect::<Vec<_>>()
                .join("."),
        };
        let value_type = if path.position {
            Type::unsigned(32)
        } else {
            Type::Any
        };
        let usual = shape.and_then(|shape| Some((shape.usual_type()?, shape.is_uniform())));
        Candidate {
            origin,
            column: Column::new(name, value_type),
            usual,
            splits,
            is_map,
            exists: shape.is_some() || path.position,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.candidates
            .iter()
            .map(|candidate| candidate.column.name.as_str())
    }

    /// The column or path that `name` stands for. A path that no document has is found, but does not exist.
    pub fn find(&self, name: &Located<String>) -> Result<Option<Candidate>> {
        if let Some(index) = names::find(name, self.names()) {
            return Ok(Some(self.candidates[index].clone()));
        } else if self.input.nested.is_none() {
            return Ok(None);
        }
        // A top-level name that holds a dot needs no quotes where it cannot be a path.
        let literal = self.at(&Path {
            level: self.each().levels(),
            members: vec![name.value.clone()],
            position: false,
        });
        let path = match Path::parse(name, &self.each()) {
            Ok(path) if self.at(&path).exists || !literal.exists => path,
            Err(error) if !literal.exists => return Err(name.blame(error)),
            _ => return Ok(Some(literal)),
        };
        let of_table = |first: &String| {
            self.input
                .table
                .columns
                .iter()
                .any(|column| column.name == *first)
        };
        let possible = self.input.is_documents()
            || path.level > 0
            || path.members.first().is_some_and(of_table);
        Ok(possible.then(|| self.at(&path)))
    }

    pub fn unknown(&self, name: &Located<String>) -> Error {
        name.blame(Error::unknown(
            format!("{} has no column `{name}`", self.input.table.label),
            name,
            self.names(),
        ))
    }
}
