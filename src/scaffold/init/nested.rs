//! Between documents and tables: `each` paths for tables with no collection, and lookups from foreign keys.

use std::sync::Arc;

use super::stem;
use crate::base::{Result, Side, names};
use crate::config::section::quoted;
use crate::connect::documents::{Documents, Route, Shape, Step};
use crate::connect::{Content, Listed, Table};
use crate::scaffold::Survey;
use crate::scaffold::draft::{Draft, TableDraft, inline};
use crate::value::{Kind, Type};

/// A section whose rows come from documents on one side and from a table on the other.
struct Section {
    name: String,
    collection: String,
    documents: Arc<Documents>,
    each: Route,
    table: Arc<Table>,
    /// The column that keeps the element's own id, where the table's key is a new one.
    legacy: Option<String>,
}

/// `side` holds the documents. Tables that find an array are taken out of `alone`.
pub fn propose(
    survey: &Survey,
    draft: &mut Draft,
    side: Side,
    alone: &mut Vec<Listed>,
) -> Result<()> {
    let mut sections = Vec::new();
    for (name, table) in &draft.tables {
        let [Some(own), Some(other)] = [side, side.other()].map(|side| table.stored[side].as_ref())
        else {
            continue;
        };
        if let Content::Documents(collection) = &survey.open(side, own)?.content
            && let Some(table) =
                Some(survey.open(side.other(), other)?).filter(|table| table.reader().is_some())
        {
            sections.push(Section {
                name: name.clone(),
                collection: own.clone(),
                documents: collection.documents()?,
                each: Route::default(),
                table,
                legacy: None,
            });
        }
    }
    let mut arrays = Vec::new();
    sections.iter().enumerate().for_each(|(root, section)| {
        gather(&section.documents.shape, Route::default(), &mut |route| {
            arrays.push((root, route))
        })
    });
    for (root, each) in arrays {
        let (collection, documents) = (
            sections[root].collection.clone(),
            sections[root].documents.clone(),
        );
        let Some(place) = best_table(survey, side, alone, &sections[root], &each)? else {
            continue;
        };
        let listed = alone.remove(place);
        let mut table = TableDraft::default();
        (table.stored[side], table.stored[side.other()]) =
            (Some(collection.clone()), Some(listed.name.clone()));
        table
            .entries
            .insert(format!("{side}_each"), quoted(&each.to_string()));
        sections.push(Section {
            name: draft.add(&listed.short, table),
            collection,
            documents,
            each,
            table: survey.open(side.other(), &listed.name)?,
            legacy: None,
        });
    }
    sections
        .iter_mut()
        .for_each(|section| section.legacy = legacy_column(section));
    for section in &sections {
        map_columns(section, &sections, side, &mut draft.tables[&section.name]);
    }
    Ok(())
}

/// Every array, parents first.
fn gather(shape: &Shape, route: Route, found: &mut dyn FnMut(Route)) {
    shape
        .members
        .iter()
        .filter(|_| !shape.is_map)
        .for_each(|(name, member)| gather(member, route.then(Step::Member(name.clone())), found));
    if let Some(elements) = &shape.elements {
        found(route.then(Step::Each));
        gather(elements, route.then(Step::Each), found);
    }
}

fn member_names(route: &Route) -> impl DoubleEndedIterator<Item = &str> {
    route.0.iter().filter_map(|step| {
        if let Step::Member(name) = step {
            Some(name.as_str())
        } else {
            None
        }
    })
}

/// The table named after the array, else the only one that has all of its elements' fields.
fn best_table(
    survey: &Survey,
    side: Side,
    alone: &[Listed],
    root: &Section,
    each: &Route,
) -> Result<Option<usize>> {
    let last = member_names(each).next_back().unwrap_or_default();
    let own = [
        stem(last),
        stem(last.trim_end_matches("Ids").trim_end_matches("_ids")),
    ];
    let owners: Vec<String> = ["", &root.name]
        .into_iter()
        .chain(member_names(each))
        .map(stem)
        .collect();
    if let Some(place) = alone.iter().position(|table| {
        owners.iter().any(|owner| {
            own.iter()
                .any(|own| stem(&table.bare) == format!("{owner}{own}"))
        })
    }) {
        return Ok(Some(place));
    }
    let fields: Vec<&String> = root
        .documents
        .shape
        .at(each)
        .into_iter()
        .flat_map(|shape| &shape.members)
        .filter(|(_, member)| member.scalars() > 0)
        .map(|(name, _)| name)
        .collect();
    let mut fitting = Vec::new();
    for (place, listed) in alone.iter().enumerate().filter(|_| fields.len() > 1) {
        let table = survey.open(side.other(), &listed.name)?;
        fitting.extend(
            fields
                .iter()
                .all(|field| {
                    names::find(
                        field,
                        table.columns.iter().map(|column| column.name.as_str()),
                    )
                    .is_some()
                })
                .then_some(place),
        );
    }
    Ok(fitting.pop().filter(|_| fitting.is_empty()))
}

fn element(section: &Section) -> Option<&Shape> {
    section.documents.shape.at(&section.each)
}

fn legacy_column(section: &Section) -> Option<String> {
    let id = element(section)?.members.get("_id")?;
    let is_legacy = |name: &str| {
        [
            "legacy", "mongo", "old", "source", "object", "original", "external",
        ]
        .iter()
        .any(|word| names::folded(name) == format!("{word}id"))
    };
    let column = section
        .table
        .columns
        .iter()
        .find(|column| is_legacy(&column.name))?;
    (column.value_type.kind() == Kind::Text || !id.kinds.has(Kind::ObjectId))
        .then(|| column.name.clone())
}

/// The path from an element to the field that a column is named after: its own, or one deeper with that last name.
fn own_path(shape: &Shape, column: &str) -> Option<String> {
    fn leaves(shape: &Shape, route: Route, found: &mut Vec<Route>) {
        for (name, member) in &shape.members {
            found.push(route.then(Step::Member(name.clone())));
            leaves(member, route.then(Step::Member(name.clone())), found);
        }
    }
    let mut all = Vec::new();
    leaves(shape, Route::default(), &mut all);
    let whole: Vec<String> = all.iter().map(Route::to_string).collect();
    let last = all
        .iter()
        .map(|route| member_names(route).next_back().unwrap_or_default())
        .collect::<Vec<_>>();
    let mut ending = last
        .iter()
        .enumerate()
        .filter(|(_, name)| names::folded(name) == names::folded(column))
        .map(|(place, _)| place);
    names::find(column, whole.iter().map(String::as_str))
        .or_else(|| ending.next().filter(|_| ending.next().is_none()))
        .map(|place| whole[place].clone())
}

fn map_columns(section: &Section, all: &[Section], side: Side, draft: &mut TableDraft) {
    let Some(shape) = element(section) else {
        return;
    };
    let is_parent = |other: &&Section| {
        other.collection == section.collection
            && other.each != section.each
            && section.each.starts_with(&other.each)
    };
    let mut unmapped = Vec::new();
    for column in section.table.columns.iter().map(|column| &column.name) {
        let key = section
            .table
            .foreign_keys
            .iter()
            .find(|key| key.columns == [column.as_str()]);
        let referred = key.and_then(|key| {
            Some((
                all.iter()
                    .find(|other| other.table.name.as_ref() == Some(&key.table))?,
                key.referenced.first()?.clone(),
            ))
        });
        // With no foreign key, `branch_code` still names the `code` of the parent `branches`.
        let by_name = || {
            let named = |parent: &&Section, own: &&crate::connect::Column| {
                [
                    format!("{}{}", stem(&parent.name), names::folded(&own.name)),
                    names::folded(&own.name),
                ]
                .contains(&names::folded(column))
                    && own.name != "id"
                    || names::folded(column) == format!("{}id", stem(&parent.name))
                        && own.name == "id"
            };
            all.iter().filter(is_parent).find_map(|parent| {
                Some((
                    parent,
                    parent
                        .table
                        .columns
                        .iter()
                        .find(|own| named(&parent, own))?
                        .name
                        .clone(),
                ))
            })
        };
        let own = own_path(shape, column)
            .filter(|_| section.legacy.is_none() || section.table.primary_key != [column.as_str()]);
        let referred = referred.or_else(|| own.is_none().then(by_name).flatten());
        let legacy = referred.as_ref().and_then(|(other, referenced)| {
            other
                .legacy
                .as_ref()
                .filter(|_| other.table.primary_key == [referenced.as_str()])
        });
        let above = referred
            .as_ref()
            .filter(|(other, _)| is_parent(other))
            .and_then(|(parent, referenced)| {
                let path = if legacy.is_some() {
                    "_id".to_owned()
                } else {
                    own_path(element(parent)?, referenced)?
                };
                Some(if parent.each.levels() == 0 {
                    format!("$.{path}")
                } else {
                    "^.".repeat(section.each.levels() - parent.each.levels()) + &path
                })
            });
        // A parent's key is compared with the real parent, since a copy of it in the element says nothing of where that is.
        match above
            .or(own)
            .or((section.legacy.as_ref() == Some(column)).then(|| "_id".to_owned()))
        {
            Some(path) if names::folded(&path) == names::folded(column) => {}
            Some(path) => draft.column(column).stored[side] = Some(path),
            None => unmapped.push(column),
        }
        if let (Some((other, referenced)), Some(legacy)) = (&referred, legacy) {
            let from = other.table.name.as_deref().unwrap_or_default();
            draft.column(column).entries.insert(
                format!("{}_lookup", side.other()),
                inline([
                    ("from", from),
                    ("match", referenced.as_str()),
                    ("take", legacy.as_str()),
                ]),
            );
        }
    }
    let is_surrogate = |column: &&String| {
        section.table.primary_key == [column.as_str()]
            && section.table.columns.iter().any(|each| {
                each.name == **column
                    && matches!(each.value_type, Type::Integer { .. } | Type::Uuid)
            })
    };
    let (surrogates, unmapped): (Vec<&String>, Vec<&String>) =
        unmapped.into_iter().partition(is_surrogate);
    if let ([only], true) = (&unmapped[..], shape.scalars() > 0) {
        draft.column(only).stored[side] = Some("@".to_owned());
    }
    // A key that only the target has loses nothing. One that only the source has is for a person to give up.
    draft.ignore.extend(
        surrogates
            .into_iter()
            .filter(|_| side == Side::Source)
            .cloned(),
    );
    draft.key = section.legacy.clone().map(|legacy| vec![legacy]);
}
