//! A config from a project of MongoDB Relational Migrator.
//!
//! A table whose rows each land once is compared directly. One whose rows are copied into other rows' documents
//! is read by the join that says where each copy belongs.

mod project;

use std::sync::Arc;

use super::Survey;
use super::draft::{Draft, TableDraft};
use crate::base::{Error, Result, Side, TextFile, names};
use crate::config::section::quoted;
use crate::connect::Table;
use crate::connect::documents::{Route, Step};
use crate::value::Kind;
use project::{ARRAY, Field, File, Link, Mapping, NEW};

const MAX_DEPTH: usize = 32;

/// A mapping in its place below a new document.
#[derive(Clone)]
struct Node<'a> {
    mapping: &'a Mapping,
    table: Arc<Table>,
    /// Its own columns and its parent's that are equal.
    link: Link,
    /// From the document to its fields.
    route: Route,
}

impl Node<'_> {
    fn is_array(&self) -> bool {
        self.mapping.settings.kind == ARRAY
    }

    fn columns(&self) -> impl Iterator<Item = &Field> {
        self.mapping
            .fields
            .values()
            .filter(|field| !field.is_generated())
    }

    /// The project's spelling of a column may differ in case from a copy of the database.
    fn stored(&self, name: &str) -> String {
        names::find(
            name,
            self.table.columns.iter().map(|column| column.name.as_str()),
        )
        .map_or(name, |index| &self.table.columns[index].name)
        .to_owned()
    }

    /// Its primary key, if the documents keep all of it.
    fn key(&self) -> Option<Vec<&Field>> {
        let key: Vec<&Field> = self
            .columns()
            .filter(|field| field.source.is_primary_key)
            .collect();
        (!key.is_empty() && key.iter().all(|field| field.target.included)).then_some(key)
    }

    /// The path to one of its fields from an element of `each`.
    fn path(&self, field: &Field, each: &Route) -> String {
        let level = self.route.levels();
        let inside = Route(self.route.0[self.route.to_level(level).0.len()..].to_vec());
        let inside = field.target.name.split('.').fold(inside, |route, name| {
            route.then(Step::Member(name.to_owned()))
        });
        match each.levels() - level {
            0 => inside.to_string(),
            _ if level == 0 => format!("$.{inside}"),
            up => format!("{}{inside}", "^.".repeat(up)),
        }
    }
}

struct Importer<'a> {
    survey: &'a Survey<'a>,
    file: &'a File,
    draft: Draft,
    reached: usize,
}

pub fn draft(survey: &Survey, file: &TextFile) -> Result<Draft> {
    let file: File = super::read(file)?;
    let comments = vec!["Imported from a project of MongoDB Relational Migrator.".to_owned()];
    let mut importer = Importer {
        survey,
        file: &file,
        draft: Draft {
            comments,
            refused: file.unknown_options(),
            ..Draft::default()
        },
        reached: 0,
    };
    let mappings = &file.project.content.mappings;
    if importer.draft.refused.is_empty() {
        mappings
            .iter()
            .filter(|(_, mapping)| mapping.settings.kind == NEW)
            .try_for_each(|(id, _)| importer.add(id, &[]))?;
        let whole = importer.reached == mappings.len() || !importer.draft.refused.is_empty();
        importer.draft.refused.extend(
            (!whole).then(|| "an embedded mapping that is under no new document".to_owned()),
        );
    }
    Ok(importer.draft)
}

impl<'a> Importer<'a> {
    fn add(&mut self, id: &str, above: &[Node<'a>]) -> Result<()> {
        let content = &self.file.project.content;
        let mapping = content
            .mappings
            .get(id)
            .filter(|_| above.len() < MAX_DEPTH && self.reached < content.mappings.len());
        let mapping = mapping.ok_or_else(|| Error::new("its mappings do not form a tree"))?;
        let collection = &content
            .collections
            .get(&mapping.collection_id)
            .ok_or_else(|| Error::new("a mapping names no collection"))?
            .name;
        let name = self.file.table(mapping);
        let stored = if self.survey.connections.source.has_schemas() {
            format!("{}.{}", name.schema, name.table)
        } else {
            name.table.clone()
        };
        let mut node = Node {
            mapping,
            table: self.survey.open(Side::Source, &stored)?,
            link: Link::new(),
            route: Route::default(),
        };
        self.reached += 1;
        let mut lands_once = true;
        if let Some(parent) = above.last() {
            let members = mapping
                .settings
                .embedded_path
                .split('.')
                .filter(|name| !name.is_empty())
                .map(|name| Step::Member(name.to_owned()));
            node.route = Route(
                parent
                    .route
                    .0
                    .iter()
                    .cloned()
                    .chain(members)
                    .chain(node.is_array().then_some(Step::Each))
                    .collect(),
            );
            let Some((link, own_key)) = self.link(&node, parent) else {
                self.draft.refused.push(format!(
                    "{} in {collection}, which no single foreign key ties to its parent",
                    name.table
                ));
                return Ok(());
            };
            (node.link, lands_once) = (
                link,
                own_key
                    && node.is_array()
                    && above[1..].iter().all(|node| {
                        node.is_array() && !node.mapping.settings.embedded_path.is_empty()
                    }),
            );
        }
        let chain = [above, &[node]].concat();
        let mut table = if lands_once {
            self.direct(&chain, &stored)
        } else {
            self.joined(&chain)
        };
        let node = &chain[above.len()];
        let each = node.route.to_level(node.route.levels());
        table.stored.target = Some(collection.clone());
        table.entries.extend(
            (each.levels() > 0).then(|| ("target_each".to_owned(), quoted(&each.to_string()))),
        );
        table.ignore.extend(
            mapping
                .fields
                .values()
                .filter(|field| field.is_generated() && field.target.included)
                .map(|field| node.path(field, &each)),
        );
        self.draft.add(
            &if lands_once {
                name.table
            } else {
                format!("{collection}_{}", name.table)
            },
            table,
        );
        content
            .relationships
            .mappings
            .get(id)
            .into_iter()
            .flat_map(|own| &own.children)
            .try_for_each(|child| self.add(child, &chain))
    }

    /// The link, and whether the foreign key is the child's own.
    fn link(&self, node: &Node, parent: &Node) -> Option<(Link, bool)> {
        let links = |from: &Node, to: &Node| {
            let in_file = self.file.links(
                &self.file.table(from.mapping),
                &self.file.table(to.mapping),
                node.mapping.settings.foreign_key_name.as_deref(),
            );
            let live = from
                .table
                .foreign_keys
                .iter()
                .filter(|key| Some(&key.table) == to.table.name.as_ref());
            if in_file.is_empty() {
                live.map(|key| {
                    key.columns
                        .iter()
                        .cloned()
                        .zip(key.referenced.iter().cloned())
                        .collect()
                })
                .collect()
            } else {
                in_file
            }
        };
        let own: Vec<(Link, bool)> = links(node, parent)
            .into_iter()
            .map(|link| (link, true))
            .collect();
        let parents = links(parent, node)
            .into_iter()
            .map(|link: Link| {
                (
                    link.into_iter()
                        .map(|(theirs, own)| (own, theirs))
                        .collect(),
                    false,
                )
            })
            .collect();
        // Where keys run both ways, an array holds the rows that refer, and a document the row referred to.
        let mut found = if node.is_array() {
            [own, parents]
        } else {
            [parents, own]
        }
        .into_iter()
        .find(|links| !links.is_empty())?;
        found.pop().filter(|_| found.is_empty())
    }

    fn add_field(table: &mut TableDraft, node: &Node, field: &Field, each: &Route) -> String {
        let name = node.stored(&field.source.name);
        let is_decimal = node
            .table
            .columns
            .iter()
            .any(|column| column.name == name && Kind::NUMBERS.has(column.value_type.kind()));
        let column = table.column(&name);
        column.stored.target = Some(node.path(field, each));
        column.entries.extend(
            (is_decimal && field.target.type_name.as_deref() == Some("STRING"))
                .then(|| ("type".to_owned(), quoted("decimal"))),
        );
        name
    }

    fn direct(&mut self, chain: &[Node], stored: &str) -> TableDraft {
        let (node, mut table) = (&chain[chain.len() - 1], TableDraft::between(stored, ""));
        node.columns()
            .filter(|field| field.target.included)
            .for_each(|field| _ = Self::add_field(&mut table, node, field, &node.route));
        // The foreign key is held against the real parent. A copy of it in the element says nothing of where that is.
        for ((own, theirs), parent) in node
            .link
            .iter()
            .zip(chain.iter().rev().nth(1).into_iter().cycle())
        {
            let Some(field) = parent.columns().find(|field| {
                field.source.name.eq_ignore_ascii_case(theirs) && field.target.included
            }) else {
                self.draft.open_points.push(format!("{stored}: the documents lack its parent's {theirs}, so a row under the wrong parent cannot be seen."));
                continue;
            };
            let (own, path) = (node.stored(own), parent.path(field, &node.route));
            let column = table.column(&if table.columns.contains_key(&own) {
                table.free_name(&format!("parent_{own}"))
            } else {
                own.clone()
            });
            (column.stored.source, column.stored.target) = (Some(own), Some(path));
        }
        let key: Vec<String> = node
            .columns()
            .filter(|field| field.source.is_primary_key)
            .map(|field| node.stored(&field.source.name))
            .collect();
        table.key = Some(if key.iter().all(|name| table.columns.contains_key(name)) {
            key
        } else {
            Vec::new()
        });
        for name in node
            .columns()
            .map(|field| node.stored(&field.source.name))
            .filter(|name| !table.columns.contains_key(name))
            .collect::<Vec<_>>()
        {
            // Under a name of its own, so that no field of the documents is taken for it.
            let column = table.column(&table.free_name(&format!("excluded_{name}")));
            column.stored.source = Some(name);
            column.agree.add(
                "unchecked = true",
                "Excluded in the Relational Migrator project",
            );
        }
        table
    }

    fn joined(&mut self, chain: &[Node]) -> TableDraft {
        let (last, node, mut table) = (
            chain.len() - 1,
            &chain[chain.len() - 1],
            TableDraft::default(),
        );
        let (each, name) = (
            node.route.to_level(node.route.levels()),
            node.table.name.clone().unwrap_or_default(),
        );
        let column = |place: usize, name: &str| {
            format!(
                "t{place}.{}",
                self.survey
                    .connections
                    .source
                    .quoted(&chain[place].stored(name))
            )
        };
        let mut selected = Vec::new();
        for field in node.columns().filter(|field| field.target.included) {
            Self::add_field(&mut table, node, field, &each);
            selected.push(column(last, &field.source.name));
        }
        let mut key = Some(Vec::new());
        for (place, owner) in chain
            .iter()
            .enumerate()
            .filter(|(place, owner)| *place == 0 || owner.is_array())
        {
            key = key.filter(|_| owner.key().is_some());
            for field in owner.key().into_iter().flatten() {
                let mut own = owner.stored(&field.source.name);
                if place != last {
                    own = table.free_name(&format!("parent_{own}"));
                    table.column(&own).stored.target = Some(owner.path(field, &each));
                    selected.push(format!(
                        "{} AS {}",
                        column(place, &field.source.name),
                        self.survey.connections.source.quoted(&own)
                    ));
                }
                key.iter_mut().for_each(|key| key.push(own.clone()));
            }
        }
        let mut query = format!(
            "SELECT {} FROM {} t0",
            selected.join(", "),
            chain[0].table.sql_name.as_deref().unwrap_or_default()
        );
        for (place, joined) in chain.iter().enumerate().skip(1) {
            let on: Vec<String> = joined
                .link
                .iter()
                .map(|(own, theirs)| {
                    format!("{} = {}", column(place, own), column(place - 1, theirs))
                })
                .collect();
            let join = if chain[place..].iter().any(Node::is_array) {
                "JOIN"
            } else {
                "LEFT JOIN"
            };
            query += &format!(
                " {join} {} t{place} ON {}",
                joined.table.sql_name.as_deref().unwrap_or_default(),
                on.join(" AND ")
            );
        }
        self.draft
            .refused
            .extend(node.table.sql_name.is_none().then(|| {
                format!("{name}, whose copies need a join, and so a source that is a database")
            }));
        self.draft.open_points.push(format!("{name} is compared through its copies in documents. A row that nothing refers to has none, so an audit holds until the table is compared elsewhere or agreed `unchecked`."));
        table
            .entries
            .insert("source_query".to_owned(), quoted(&query));
        table.agree.add(
            "query = true",
            "The join by which the Relational Migrator project embeds these rows",
        );
        table.key = Some(key.unwrap_or_default());
        table
    }
}
