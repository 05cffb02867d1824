//! Importing a project of MongoDB Relational Migrator.
//!
//! A table whose rows each land in the documents once is compared directly. A table whose rows are
//! copied into other rows' documents is read by a join that says where each copy belongs.

mod node;
mod project;
mod sections;

use super::draft::Draft;
use super::survey::Survey;
use super::tool_file;
use crate::base::{Error, Result, Side, TextFile};
use crate::config::section::quoted;
use crate::connect::documents::Route;
use node::Node;
use project::{File, Link, NEW_DOCUMENT};

/// How deeply mappings may be nested.
const MAX_DEPTH: usize = 32;

/// The state of one import.
struct Importer<'a> {
    survey: &'a Survey<'a>,
    file: &'a File,
    draft: Draft,
    /// How many mappings have been visited. If they form a tree, each is visited exactly once.
    visited: usize,
}

/// Drafts a config from a project file, with a section for each mapping.
pub fn draft(survey: &Survey, file: &TextFile) -> Result<Draft> {
    let file: File = tool_file::parse(file)?;
    let draft = Draft {
        comments: vec!["Imported from a project of MongoDB Relational Migrator.".to_owned()],
        refused: file.unsupported_options(),
        ..Draft::default()
    };
    if !draft.refused.is_empty() {
        return Ok(draft);
    }
    let mut importer = Importer {
        survey,
        file: &file,
        draft,
        visited: 0,
    };
    let mappings = &file.project.content.mappings;
    for (id, mapping) in mappings {
        if mapping.settings.kind == NEW_DOCUMENT {
            importer.add(id, &[])?;
        }
    }
    // The children of a refused mapping are not visited, so after a refusal the count says nothing.
    if importer.draft.refused.is_empty() && importer.visited != mappings.len() {
        let what = "an embedded mapping that is under no new document";
        importer.draft.refused.push(what.to_owned());
    }
    Ok(importer.draft)
}

impl<'a> Importer<'a> {
    /// Adds the section for the mapping `id`, and then those for the mappings embedded in it.
    ///
    /// `ancestors` runs from the new document down to the mapping's parent.
    fn add(&mut self, id: &str, ancestors: &[Node<'a>]) -> Result<()> {
        let file = self.file;
        let content = &file.project.content;
        let within_limits = ancestors.len() < MAX_DEPTH && self.visited < content.mappings.len();
        let mapping = match content.mappings.get(id) {
            Some(mapping) if within_limits => mapping,
            _ => return Err(Error::new("its mappings do not form a tree")),
        };
        let Some(collection) = content.collections.get(&mapping.collection_id) else {
            return Err(Error::new("a mapping names no collection"));
        };
        let name = file.table(mapping);
        let source = self.survey.connections.source.clone();
        let stored_name = if source.has_schemas() {
            format!("{}.{}", name.schema, name.table)
        } else {
            name.table.clone()
        };
        let mut node = Node {
            mapping,
            table: self.survey.open(Side::Source, &stored_name)?,
            link: Link::new(),
            route: Route::default(),
        };
        self.visited += 1;

        let mut lands_once = true;
        if let Some(parent) = ancestors.last() {
            let Some(link) = node.link_to(parent, file) else {
                self.draft.refused.push(format!(
                    "{} in {}, which no single foreign key ties to its parent",
                    name.table, collection.name
                ));
                return Ok(());
            };
            lands_once =
                link.child_refers && node.is_array() && ancestors[1..].iter().all(is_named_array);
            node.route = node.route_under(parent);
            node.link = link.columns;
        }
        let mut chain = ancestors.to_vec();
        chain.push(node);
        let node = &chain[ancestors.len()];

        let (section_name, mut table) = if lands_once {
            let table = sections::direct(node, ancestors.last(), &stored_name, &mut self.draft);
            (name.table, table)
        } else {
            let table = sections::joined(&chain, &*source, &mut self.draft);
            (format!("{}_{}", collection.name, name.table), table)
        };
        table.stored.target = Some(collection.name.clone());
        let each = node.each();
        if each.levels() > 0 {
            table.set("target_each", quoted(&each.to_string()));
        }
        for field in mapping.fields.values() {
            if field.is_generated() && field.target.included {
                table.ignore.push(node.path(field, &each));
            }
        }
        self.draft.add(&section_name, table);

        if let Some(embedded) = content.relationships.mappings.get(id) {
            for child in &embedded.children {
                self.add(child, &chain)?;
            }
        }
        Ok(())
    }
}

/// Whether the node's rows are an array in a field of their own.
fn is_named_array(node: &Node) -> bool {
    node.is_array() && !node.mapping.settings.embedded_path.is_empty()
}
