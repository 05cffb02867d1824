//! Edits made to a document before it is flattened, as overlays on every table that it feeds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::overlay::{self, Overlay, Row};
use crate::base::{Error, Located, Result, Side, Sides};
use crate::compare::StagedTable;
use crate::connect::documents::{Operation, Route, Shape};
use crate::connect::{Nested, Origin};
use crate::plan::TablePlan;
use crate::rows::{Cell, Encoder, RowNumber};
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
    /// Paths that are now populated and that no table compares: the table that reports each, and
    /// the path.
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
fn feeds_both(one: &TablePlan, other: &TablePlan, side: Side) -> bool {
    match (&one.inputs[side].nested, &other.inputs[side].nested) {
        (Some(one), Some(other)) => Arc::ptr_eq(&one.documents, &other.documents),
        _ => false,
    }
}

/// Visits each document with its ordinal and the numbers of its rows.
fn scan(
    nested: &Nested,
    mut visit: impl FnMut(u64, Range<RowNumber>, Cell) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut ordinal = 0;
    let mut next_row = 0;
    nested.documents.for_each(|document| {
        let first_row = next_row;
        nested.flatten(document, &mut |_| {
            next_row += 1;
            Ok(())
        })?;
        let flow = visit(ordinal, first_row..next_row, document)?;
        ordinal += 1;
        Ok(flow)
    })
}

fn stop_if(is_done: bool) -> Result<ControlFlow<()>> {
    Ok(if is_done {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    })
}

/// Finds the document that each of the `wanted` rows was made of.
pub fn locate(
    nested: &Nested,
    mut wanted: BTreeSet<RowNumber>,
) -> Result<HashMap<RowNumber, Whereabouts>> {
    let mut found = HashMap::new();
    scan(nested, |ordinal, rows, document| {
        if wanted.first().is_some_and(|first| rows.contains(first)) {
            let mut number = rows.start;
            nested.flatten(document, &mut |row| {
                if wanted.remove(&number) {
                    let positions = row.positions().collect();
                    found.insert(
                        number,
                        Whereabouts {
                            ordinal,
                            document: document.to_value(),
                            positions,
                        },
                    );
                }
                number += 1;
                Ok(())
            })?;
        }
        stop_if(wanted.is_empty())
    })?;
    Ok(found)
}

/// A document before and after a case's changes.
struct EditedDocument {
    before: Value,
    after: Value,
}

/// For each case: the documents that it changes on each side, by their ordinals.
fn edit(
    table: &StagedTable,
    cases: &[Vec<Change>],
) -> Result<Vec<Sides<BTreeMap<u64, EditedDocument>>>> {
    let mut places = Sides::<HashMap<RowNumber, Whereabouts>>::default();
    for side in Side::BOTH {
        let changes: Vec<&Change> = cases
            .iter()
            .flatten()
            .filter(|change| change.side == side)
            .collect();
        if let Some(first) = changes.first() {
            let nested = nested(table, side).map_err(|error| first.path.blame(error))?;
            places[side] = locate(nested, changes.iter().map(|change| change.row).collect())?;
        }
    }
    let mut all = Vec::new();
    for changes in cases {
        let mut edited = Sides::<BTreeMap<u64, EditedDocument>>::default();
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
            let unchanged = || EditedDocument {
                before: place.document.clone(),
                after: place.document.clone(),
            };
            let document = edited[*side].entry(place.ordinal).or_insert_with(unchanged);
            Route::parse_place(path, &nested(table, *side)?.each)
                .and_then(|route| {
                    route
                        .at(&place.positions)
                        .apply(&mut document.after, operation)
                })
                .map_err(|error| path.blame(error))?;
        }
        all.push(edited);
    }
    Ok(all)
}

fn rows_of(table: &StagedTable, side: Side, document: &Value) -> Result<Vec<Vec<Value>>> {
    let origins: Vec<Origin> = table
        .plan
        .fields(side)
        .map(|field| field.origin.clone())
        .collect();
    nested(table, side)?.rows_of(document, &origins)
}

/// `cases` are those of the table `own` of `group`.
pub fn effects(group: &[StagedTable], own: usize, cases: &[Vec<Change>]) -> Result<Vec<Effects>> {
    let edited = edit(&group[own], cases)?;
    let no_effects = |_| Effects {
        overlays: vec![Sides::default(); group.len()],
        uncompared_paths: Vec::new(),
    };
    let mut all: Vec<Effects> = cases.iter().map(no_effects).collect();
    for (index, table) in group.iter().enumerate() {
        for side in Side::BOTH {
            let ordinals: BTreeSet<u64> = edited
                .iter()
                .flat_map(|edited| edited[side].keys().copied())
                .collect();
            if ordinals.is_empty() || !feeds_both(&table.plan, &group[own].plan, side) {
                continue;
            }
            let rows = rows_of_documents(nested(table, side)?, ordinals)?;
            for (effects, edited) in all.iter_mut().zip(&edited) {
                for (ordinal, document) in &edited[side] {
                    let numbers = rows.get(ordinal).cloned().unwrap_or_default();
                    overlay_document(
                        table,
                        side,
                        numbers,
                        document,
                        &mut effects.overlays[index][side],
                    )?;
                    for path in new_uncompared_paths(table, side, &document.after)? {
                        effects.uncompared_paths.push((index, path));
                    }
                }
            }
        }
    }
    Ok(all)
}

/// The numbers of the rows of each document that is `wanted`, by its ordinal.
fn rows_of_documents(
    nested: &Nested,
    mut wanted: BTreeSet<u64>,
) -> Result<HashMap<u64, Range<RowNumber>>> {
    let mut found = HashMap::new();
    scan(nested, |ordinal, rows, _| {
        if wanted.remove(&ordinal) {
            found.insert(ordinal, rows);
        }
        stop_if(wanted.is_empty())
    })?;
    Ok(found)
}

/// Adds to `overlay` what the edits of one document do to its rows, which have these `numbers`.
fn overlay_document(
    table: &StagedTable,
    side: Side,
    numbers: Range<RowNumber>,
    document: &EditedDocument,
    overlay: &mut Overlay,
) -> Result<()> {
    let mut added = rows_of(table, side, &document.after)?;
    for (number, row) in numbers.zip(rows_of(table, side, &document.before)?) {
        // A row that the edits leave as it was takes no part.
        match added
            .iter()
            .position(|new_row| overlay::alike_rows(new_row, &row))
        {
            Some(place) => _ = added.remove(place),
            None => _ = overlay.replaced.insert(number, (row.into(), None)),
        }
    }
    overlay.added.extend(added.into_iter().map(Row::new));
    Ok(())
}

/// The paths of `document` that no table compares, and that no real document has.
fn new_uncompared_paths(table: &StagedTable, side: Side, document: &Value) -> Result<Vec<String>> {
    let mut encoder = Encoder::default();
    encoder.value(document);
    let mut shape = Shape::default();
    shape.add(encoder.first_cell(), &mut 0)?;
    let mut paths = Vec::new();
    for uncompared in table.plan.uncompared_paths_in(side, &shape) {
        let mut known = table.plan.uncompared_paths.iter();
        if !known.any(|known| known.side == side && known.path == uncompared.path) {
            paths.push(uncompared.path);
        }
    }
    Ok(paths)
}
