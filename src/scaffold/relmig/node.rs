//! A mapping together with its place in the documents, and the foreign key that puts it there.

use std::sync::Arc;

use super::project::{EMBEDDED_ARRAY, Field, File, Link, Mapping};
use crate::base::names;
use crate::connect::Table;
use crate::connect::documents::{Route, Step};
use crate::scaffold::syntax::path_from_row;

/// A mapping in its place at or below a new document.
#[derive(Clone)]
pub struct Node<'a> {
    pub mapping: &'a Mapping,
    /// The source's table that it reads.
    pub table: Arc<Table>,
    /// Each of its own columns that equals one of its parent's, with that column.
    pub link: Link,
    /// The route from the document to the object that holds its fields.
    pub route: Route,
}

/// How an embedded table is tied to its parent.
pub struct ParentLink {
    /// Each column of the child, with the column of the parent that it equals.
    pub columns: Link,
    /// Whether the foreign key is on the child's table, so that each row has one parent at most.
    pub child_refers: bool,
}

impl Node<'_> {
    pub fn is_array(&self) -> bool {
        self.mapping.settings.kind == EMBEDDED_ARRAY
    }

    /// Its fields that come from a column, which are all but those that the migrator makes up.
    pub fn columns(&self) -> impl Iterator<Item = &Field> {
        self.mapping
            .fields
            .values()
            .filter(|field| !field.is_generated())
    }

    /// Those of its columns that the documents keep.
    pub fn included_columns(&self) -> impl Iterator<Item = &Field> {
        self.columns().filter(|field| field.target.included)
    }

    /// The table's own spelling of a column. The project's spelling may differ in case from that
    /// in a copy of the database.
    pub fn stored_name(&self, name: &str) -> String {
        let columns = &self.table.columns;
        match names::find(name, columns.iter().map(|column| column.name.as_str())) {
            Some(index) => columns[index].name.clone(),
            None => name.to_owned(),
        }
    }

    /// The columns of its primary key, whether or not the documents keep them.
    pub fn primary_key(&self) -> Vec<&Field> {
        self.columns()
            .filter(|field| field.source.is_primary_key)
            .collect()
    }

    /// Its primary key, if it has one and the documents keep all of it.
    pub fn included_key(&self) -> Option<Vec<&Field>> {
        let key = self.primary_key();
        if key.is_empty() || key.iter().any(|field| !field.target.included) {
            return None;
        }
        Some(key)
    }

    /// The route to the innermost array that it is in. It is empty if there is no such array.
    pub fn each(&self) -> Route {
        self.route.to_level(self.route.levels())
    }

    /// The path to one of its fields, for rows that are the elements of `each`.
    pub fn path(&self, field: &Field, each: &Route) -> String {
        let steps_to_element = self.each().0.len();
        let mut inside = Route(self.route.0[steps_to_element..].to_vec());
        for name in field.target.name.split('.') {
            inside.0.push(Step::Member(name.to_owned()));
        }
        path_from_row(&inside.to_string(), self.route.levels(), each.levels())
    }

    /// The route that it has when it is embedded in `parent`.
    pub fn route_under(&self, parent: &Node) -> Route {
        let mut route = parent.route.clone();
        for name in self.mapping.settings.embedded_path.split('.') {
            if !name.is_empty() {
                route.0.push(Step::Member(name.to_owned()));
            }
        }
        if self.is_array() {
            route.0.push(Step::Each);
        }
        route
    }

    /// The foreign key that ties it to `parent`, or `None` unless exactly one fits.
    pub fn link_to(&self, parent: &Node, file: &File) -> Option<ParentLink> {
        let name = self.mapping.settings.foreign_key_name.as_deref();
        let to_parent = foreign_keys(file, self, parent, name);
        let from_parent = foreign_keys(file, parent, self, name);
        // Where keys run both ways, an array holds the rows that refer to the parent, and a
        // document holds the row that the parent refers to.
        let child_refers = if self.is_array() {
            !to_parent.is_empty()
        } else {
            from_parent.is_empty()
        };
        let candidates = if child_refers { to_parent } else { from_parent };
        let [link] = &candidates[..] else {
            return None;
        };
        let mut columns = link.clone();
        if !child_refers {
            for (first, second) in &mut columns {
                std::mem::swap(first, second);
            }
        }
        Some(ParentLink {
            columns,
            child_refers,
        })
    }
}

/// The foreign keys from one node's table to another's: those that the project file records under
/// `name`, or if it has none, all those in the source's catalog.
fn foreign_keys(file: &File, from: &Node, to: &Node, name: Option<&str>) -> Vec<Link> {
    let recorded = file.links(&file.table(from.mapping), &file.table(to.mapping), name);
    if !recorded.is_empty() {
        return recorded;
    }
    let mut links: Vec<Link> = Vec::new();
    for key in &from.table.foreign_keys {
        if to.table.name.as_ref() == Some(&key.table) {
            let columns = key.columns.iter().cloned();
            links.push(columns.zip(key.referenced.iter().cloned()).collect());
        }
    }
    links
}
