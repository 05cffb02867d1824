//! Edits made to a document before it is flattened, as overlays on every table that it feeds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::overlay::{self, Overlay, Row};
use crate::base::{Error, Located, Result, Side, Sides};
use crate::compare::StagedTable;
use crate::connect::Nested;
use crate::connect::documents::{Operation, Route, Shape};
use crate::plan::TablePlan;
use crate::value::Value;

/// Where a staged row came from.
#[derive(Clone)]
pub struct Whereabouts {
    /// The document's place in its collection.
    pub ordinal: u64,
    pub document: Value,
    pub positions: Vec<usize>,
}

/// An edit of the document that holds a row of the case's table.
#[derive(Clone)]
pub struct Change {
    pub side: Side,
    pub row: u64,
    pub path: Located<String>,
    pub operation: Operation,
}

/// What one case's changes do to a group of tables.
pub struct Effects {
    /// For each table.
    pub overlays: Vec<Sides<Overlay>>,
    /// Paths that are now populated and that no table compares: the table that reports each, and the path.
    pub uncompared_paths: Vec<(usize, String)>,
}

pub fn nested(table: &StagedTable, side: Side) -> Result<&Nested> {
    table.plan.inputs[side].nested.as_ref().ok_or_else(|| {
        Error::new(format!(
            "the {side} of {} is not documents, so an edit cannot have a `path`",
            table.plan.name
        ))
    })
}

/// Whether one collection feeds both tables on `side`.
pub fn feeds_both(one: &TablePlan, other: &TablePlan, side: Side) -> bool {
    let documents = [one, other].map(|plan| {
        plan.inputs[side]
            .nested
            .as_ref()
            .map(|nested| &nested.documents)
    });
    matches!(documents, [Some(one), Some(other)] if std::sync::Arc::ptr_eq(one, other))
}

/// Visits each document with the numbers of its rows, until `visit` gives false.
fn scan(
    nested: &Nested,
    mut visit: impl FnMut(u64, Range<u64>, &Value) -> Result<bool>,
) -> Result<()> {
    let (mut ordinal, mut next) = (0, 0);
    nested.documents.each(|document| {
        let first = next;
        nested.flatten(&document, &mut |_| {
            next += 1;
            Ok(())
        })?;
        ordinal += 1;
        visit(ordinal - 1, first..next, &document)
    })
}

pub fn locate(nested: &Nested, mut rows: BTreeSet<u64>) -> Result<HashMap<u64, Whereabouts>> {
    let mut found = HashMap::new();
    scan(nested, |ordinal, mut range, document| {
        if rows.first().is_some_and(|first| range.contains(first)) {
            nested.flatten(document, &mut |row| {
                let wanted = range.next().filter(|number| rows.remove(number));
                found.extend(wanted.map(|number| {
                    (
                        number,
                        Whereabouts {
                            ordinal,
                            document: document.clone(),
                            positions: row.positions().collect(),
                        },
                    )
                }));
                Ok(())
            })?;
        }
        Ok(!rows.is_empty())
    })?;
    Ok(found)
}

/// A document by its side and ordinal, before and after a case's changes.
type Edited = BTreeMap<(Side, u64), (Value, Value)>;

fn edit(table: &StagedTable, cases: &[Vec<Change>]) -> Result<Vec<Edited>> {
    let mut places = Sides::<HashMap<u64, Whereabouts>>::default();
    for side in Side::BOTH {
        let changes = cases.iter().flatten().filter(|change| change.side == side);
        if let Some(first) = changes.clone().next() {
            places[side] = locate(
                nested(table, side).map_err(|error| first.path.blame(error))?,
                changes.map(|change| change.row).collect(),
            )?;
        }
    }
    let of_case = |changes: &Vec<Change>| {
        let mut edited = Edited::new();
        for Change {
            side,
            row,
            path,
            operation,
        } in changes
        {
            let place = places[*side]
                .get(row)
                .ok_or_else(|| path.error("this edit matches no document"))?;
            let (_, document) = edited
                .entry((*side, place.ordinal))
                .or_insert_with(|| (place.document.clone(), place.document.clone()));
            let route = Route::parse_place(path, &nested(table, *side)?.each);
            route
                .and_then(|route| route.at(&place.positions).apply(document, operation))
                .map_err(|error| path.blame(error))?;
        }
        Ok(edited)
    };
    cases.iter().map(of_case).collect()
}

fn rows_of(table: &StagedTable, side: Side, document: &Value) -> Result<Vec<Vec<Value>>> {
    let (nested, mut rows) = (nested(table, side)?, Vec::new());
    nested.flatten(document, &mut |row| {
        rows.push(
            table
                .plan
                .fields(side)
                .map(|field| nested.cell(row, &field.origin).into_owned())
                .collect(),
        );
        Ok(())
    })?;
    Ok(rows)
}

/// `cases` are those of the table `own` of `group`.
pub fn effects(group: &[StagedTable], own: usize, cases: &[Vec<Change>]) -> Result<Vec<Effects>> {
    let edited = edit(&group[own], cases)?;
    let mut all: Vec<Effects> = cases
        .iter()
        .map(|_| Effects {
            overlays: vec![Sides::default(); group.len()],
            uncompared_paths: Vec::new(),
        })
        .collect();
    for ((index, table), side) in group
        .iter()
        .enumerate()
        .flat_map(|table| Side::BOTH.map(|side| (table, side)))
    {
        let mut wanted: BTreeSet<u64> = edited
            .iter()
            .flat_map(Edited::keys)
            .filter(|(each, _)| *each == side)
            .map(|(_, ordinal)| *ordinal)
            .collect();
        if wanted.is_empty() || !feeds_both(&table.plan, &group[own].plan, side) {
            continue;
        }
        let mut ranges = HashMap::new();
        scan(nested(table, side)?, |ordinal, range, _| {
            ranges.extend(wanted.remove(&ordinal).then_some((ordinal, range)));
            Ok(!wanted.is_empty())
        })?;
        for (effects, edited) in all.iter_mut().zip(&edited) {
            for ((_, ordinal), (before, after)) in
                edited.iter().filter(|((each, _), _)| *each == side)
            {
                let (overlay, mut added) = (
                    &mut effects.overlays[index][side],
                    rows_of(table, side, after)?,
                );
                // A row that the edit leaves as it was takes no part.
                for (number, row) in ranges
                    .get(ordinal)
                    .cloned()
                    .unwrap_or_default()
                    .zip(rows_of(table, side, before)?)
                {
                    match added
                        .iter()
                        .position(|each| overlay::alike_rows(each, &row))
                    {
                        Some(place) => _ = added.remove(place),
                        None => _ = overlay.replaced.insert(number, (row.into(), None)),
                    }
                }
                overlay.added.extend(added.into_iter().map(Row::new));
                effects.uncompared_paths.extend(
                    new_uncompared_paths(table, side, after)?
                        .into_iter()
                        .map(|path| (index, path)),
                );
            }
        }
    }
    Ok(all)
}

fn new_uncompared_paths(table: &StagedTable, side: Side, document: &Value) -> Result<Vec<String>> {
    let mut shape = Shape::default();
    shape.add(document, &mut 0)?;
    let uncompared_paths = table
        .plan
        .uncompared_paths_in(side, &shape)
        .into_iter()
        .map(|stray| stray.path);
    Ok(uncompared_paths
        .filter(|path| {
            !table
                .plan
                .uncompared_paths
                .iter()
                .any(|known| known.side == side && known.path == *path)
        })
        .collect())
}
