//! Pairing tables that have no collection with arrays inside the other side's documents.
//!
//! A table `order_items` may hold the elements of `items[]` in the collection `orders`. Its
//! section then reads that collection through `source_each` or `target_each`.

use std::collections::HashSet;

use super::columns::map_columns;
use super::section::{Section, last_member_name, member_names};
use super::stem::stem;
use crate::base::{Result, Side, names};
use crate::config::section::quoted;
use crate::connect::documents::{Route, Shape, Step};
use crate::connect::{Content, Listed, Table};
use crate::scaffold::draft::{Draft, TableDraft};
use crate::scaffold::survey::Survey;

/// Adds a section for each array that fits one of the `unpaired` tables, and takes that table out
/// of `unpaired`. Then maps the columns of all sections between documents and a table.
///
/// `side` is the side that holds the documents.
pub fn propose(
    survey: &Survey,
    draft: &mut Draft,
    side: Side,
    unpaired: &mut Vec<Listed>,
) -> Result<()> {
    let mut sections = collection_sections(survey, draft, side)?;
    let mut array_sections = Vec::new();
    for root in &sections {
        let mut arrays = Vec::new();
        find_arrays(&root.documents.shape, &Route::default(), &mut arrays);
        for each in arrays {
            let mut found = table_named_after(root, &each, unpaired);
            if found.is_none() {
                found = only_table_with_fields(survey, side.other(), root, &each, unpaired)?;
            }
            let Some(index) = found else {
                continue;
            };
            let listed = unpaired.remove(index);
            let mut table = TableDraft::default();
            table.stored[side] = Some(root.collection.clone());
            table.stored[side.other()] = Some(listed.name.clone());
            table.set(&format!("{side}_each"), quoted(&each.to_string()));
            array_sections.push(Section {
                name: draft.add(&listed.short, table),
                collection: root.collection.clone(),
                documents: root.documents.clone(),
                each,
                table: survey.open(side.other(), &listed.name)?,
            });
        }
    }
    sections.extend(array_sections);
    map_columns(&sections, side, draft)
}

/// The draft's sections that have a collection on `side` and a table on the other.
fn collection_sections(survey: &Survey, draft: &Draft, side: Side) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for (name, table_draft) in &draft.tables {
        let stored = &table_draft.stored;
        let (Some(collection_name), Some(table_name)) = (&stored[side], &stored[side.other()])
        else {
            continue;
        };
        let opened = survey.open(side, collection_name)?;
        let Content::Documents(collection) = &opened.content else {
            continue;
        };
        let table = survey.open(side.other(), table_name)?;
        if table.source().is_some() {
            sections.push(Section {
                name: name.clone(),
                collection: collection_name.clone(),
                documents: collection.documents()?,
                each: Route::default(),
                table,
            });
        }
    }
    Ok(sections)
}

/// Collects the route to every array in `shape`, which is at `route`. Parents come first.
pub fn find_arrays(shape: &Shape, route: &Route, found: &mut Vec<Route>) {
    if !shape.is_map {
        for (name, member) in &shape.members {
            find_arrays(member, &route.then(Step::Member(name.clone())), found);
        }
    }
    if let Some(elements) = &shape.elements {
        let each = route.then(Step::Each);
        found.push(each.clone());
        find_arrays(elements, &each, found);
    }
}

/// The position of the first table that is named after the array at `each`.
///
/// For `tagIds[]` in `posts`, both `tags` and `post_tags` would do.
fn table_named_after(root: &Section, each: &Route, tables: &[Listed]) -> Option<usize> {
    let array = last_member_name(each);
    let without_ids = array.trim_end_matches("Ids").trim_end_matches("_ids");
    let mut wanted = HashSet::new();
    for owner in ["", root.name.as_str()]
        .into_iter()
        .chain(member_names(each))
    {
        wanted.insert(format!("{}{}", stem(owner), stem(array)));
        wanted.insert(format!("{}{}", stem(owner), stem(without_ids)));
    }
    tables
        .iter()
        .position(|table| wanted.contains(&stem(&table.bare)))
}

/// The position of the table that has a column for every scalar field of the elements at `each`,
/// if only one has. Elements with fewer than two such fields fit no table.
fn only_table_with_fields(
    survey: &Survey,
    table_side: Side,
    root: &Section,
    each: &Route,
    tables: &[Listed],
) -> Result<Option<usize>> {
    let Some(element) = root.documents.shape.at(each) else {
        return Ok(None);
    };
    let fields: Vec<&str> = element
        .members
        .iter()
        .filter(|(_, member)| member.scalars() > 0)
        .map(|(name, _)| name.as_str())
        .collect();
    if fields.len() < 2 {
        return Ok(None);
    }
    let mut fitting = Vec::new();
    for (index, listed) in tables.iter().enumerate() {
        let table = survey.open(table_side, &listed.name)?;
        if fields.iter().all(|field| has_column(&table, field)) {
            fitting.push(index);
        }
    }
    match fitting[..] {
        [only] => Ok(Some(only)),
        _ => Ok(None),
    }
}

fn has_column(table: &Table, name: &str) -> bool {
    let columns = table.columns.iter().map(|column| column.name.as_str());
    names::find(name, columns).is_some()
}
