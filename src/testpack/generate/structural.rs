//! Errors in how documents nest, planted before flattening so that the mapping is on trial too.

use std::sync::Arc;

use super::oracle::{Expected, Oracle};
use super::template::{Template, spelled};
use super::{Trial, seeds};
use crate::base::{Located, Result, Side};
use crate::compare::{FindingKind, Mode, StagedTable, identifying};
use crate::connect::documents::{Operation, Route, Step};
use crate::testpack::cells::{cell, planted_type};
use crate::testpack::documents::{self, Change, Effects, Whereabouts};
use crate::testpack::judge::Judgement;
use crate::testpack::kinds::structural as kinds;
use crate::testpack::overlay::{self, Observation};
use crate::testpack::{Action, Case, Edit, Expectation};
use crate::value::Value;

/// The oracle pairs rows one against another, so a case keeps to a few.
const MAX_ROWS: usize = 200;

struct Planting {
    kind: &'static str,
    side: Side,
    edits: Vec<(Arc<Template>, String, Operation)>,
}

/// The cases of the table `own`, for each side on which its rows are elements of an array.
pub fn trials(
    group: &[StagedTable],
    own: usize,
    templates: &[Arc<Template>],
    random: &mut fastrand::Rng,
) -> Result<Vec<Trial>> {
    let table = &group[own];
    let mut plantings = Vec::new();
    for side in Side::BOTH {
        let Some(nested) = table.plan.inputs[side]
            .nested
            .as_ref()
            .filter(|nested| nested.each.levels() > 0 && nested.unpivoted.is_empty())
        else {
            continue;
        };
        let mut places = documents::locate(
            nested,
            templates
                .iter()
                .filter_map(|template| Some(template.numbers?[side]))
                .collect(),
        )?;
        let placed: Vec<_> = templates
            .iter()
            .filter_map(|template| {
                Some((template.clone(), places.remove(&template.numbers?[side])?))
            })
            // The row of a document with no element has nothing to edit.
            .filter(|(_, place)| place.positions.len() == nested.each.levels())
            .collect();
        plantings.extend(
            plant(table, side, &nested.each, &placed, random)
                .into_iter()
                .flatten(),
        );
    }
    let changes = |planting: &Planting| {
        let change = |(template, path, operation): &(Arc<Template>, String, Operation)| {
            Some(Change {
                side: planting.side,
                row: template.numbers?[planting.side],
                path: Located::nowhere(path.clone()),
                operation: operation.clone(),
            })
        };
        planting.edits.iter().filter_map(change).collect()
    };
    let effects = documents::effects(
        group,
        own,
        &plantings.iter().map(changes).collect::<Vec<_>>(),
    )?;
    plantings
        .iter()
        .zip(effects)
        .filter_map(|(planting, effects)| run(group, own, planting, &effects).transpose())
        .collect()
}

fn plant(
    table: &StagedTable,
    side: Side,
    each: &Route,
    placed: &[(Arc<Template>, Whereabouts)],
    random: &mut fastrand::Rng,
) -> Option<Vec<Planting>> {
    let (template, place) = placed.first()?;
    let element = each.at(&place.positions).get(&place.document)?.clone();
    let to_array =
        Route(each.0[each.to_level(each.levels() - 1).0.len()..each.0.len() - 1].to_vec());
    let array = if to_array.0.is_empty() {
        "^".to_owned()
    } else {
        format!("^.{to_array}")
    };
    let edit = |path: &str, operation: Operation| (template.clone(), path.to_owned(), operation);
    let mut all = vec![
        (kinds::CHILD_OMITTED.name, vec![edit("@", Operation::Unset)]),
        (
            kinds::CHILDREN_OMITTED.name,
            vec![edit(&array, Operation::Unset)],
        ),
        (
            kinds::CHILD_REPEATED.name,
            vec![edit(&array, Operation::Push(element.clone()))],
        ),
    ];
    let parent = |place: &Whereabouts| {
        (
            place.ordinal,
            place.positions[..place.positions.len() - 1].to_vec(),
        )
    };
    if let Some((other, _)) = placed
        .iter()
        .find(|(_, other)| parent(other) != parent(place))
    {
        all.push((
            kinds::WRONG_PARENT.name,
            vec![
                (
                    other.clone(),
                    array.clone(),
                    Operation::Push(element.clone()),
                ),
                edit("@", Operation::Unset),
            ],
        ));
    }
    all.extend(rekeyed(table, side, each, &element, random).map(|stale| {
        (
            kinds::STALE_CHILD.name,
            vec![edit(&array, Operation::Push(stale))],
        )
    }));
    if let (Some(Step::Member(name)), true) = (
        to_array.0.last(),
        each.0.len() > 2 && table.plan.inputs[side].is_documents(),
    ) {
        let path = format!("$.{}", Route(vec![Step::Member(name.clone())]));
        all.extend(place.document.member(name).is_none().then(|| {
            (
                kinds::ARRAY_AT_ROOT.name,
                vec![edit(
                    &path,
                    Operation::Set(Value::Array(vec![element.clone()])),
                )],
            )
        }));
    }
    match element {
        Value::Object(_) => all.push((
            kinds::ARRAY_TO_DOCUMENT.name,
            vec![edit(&array, Operation::Set(element))],
        )),
        _ => all.push((
            kinds::PRIMITIVE_TO_DOCUMENT.name,
            vec![edit(
                "@",
                Operation::Set(Value::Object(vec![("value".to_owned(), element)])),
            )],
        )),
    }
    Some(
        all.into_iter()
            .map(|(kind, edits)| Planting { kind, side, edits })
            .collect(),
    )
}

/// The element under an identity that is new.
fn rekeyed(
    table: &StagedTable,
    side: Side,
    each: &Route,
    element: &Value,
    random: &mut fastrand::Rng,
) -> Option<Value> {
    let fields = identifying(table, Mode::Agreement)
        .into_iter()
        .filter_map(|index| table.plan.columns[index].fields[side].as_ref());
    let (field, path) = fields
        .filter_map(|field| Some((field, field.origin.path()?)))
        .find(|(_, path)| path.level == each.levels() && !path.position)?;
    let (_, new) = seeds::hard(planted_type(field), random)
        .iter()
        .find_map(|value| cell(field, false, value))?;
    let mut stale = element.clone();
    Route(path.members.iter().cloned().map(Step::Member).collect())
        .apply(&mut stale, &Operation::Set(new))
        .ok()
        .map(|()| stale)
}

/// What the agreement expects of one table, from the real rows that the edited ones pair with.
fn expectations(table: &StagedTable, agreed: &Observation) -> Result<Vec<Expectation>> {
    let cases = std::slice::from_ref(&agreed.rows);
    let expectation = |Expected {
                           kind,
                           side,
                           row,
                           column,
                       }| Expectation {
        table: Some(Located::nowhere(table.plan.name.clone())),
        kind,
        key: Located::nowhere(spelled(
            table,
            side,
            &agreed.rows[side][row],
            identifying(table, Mode::Agreement),
        )),
        column: column.map(|index: usize| Located::nowhere(table.plan.columns[index].name.clone())),
    };
    Ok(Oracle::new(table, cases)?
        .findings(0, &(0..table.plan.columns.len()).collect::<Vec<_>>())
        .into_iter()
        .map(expectation)
        .collect())
}

fn run(
    group: &[StagedTable],
    own: usize,
    planting: &Planting,
    effects: &Effects,
) -> Result<Option<Trial>> {
    let (mut expect, mut observations) = (Vec::new(), Vec::new());
    for (table, overlays) in group.iter().zip(&effects.overlays) {
        let observe = |mode| {
            overlay::observe(table, std::slice::from_ref(overlays), mode)
                .map(|mut all| all.remove(0))
        };
        let (agreed, set) = (observe(Mode::Agreement)?, observe(Mode::Settings)?);
        if [&agreed, &set].iter().any(|each| {
            !each.before.is_empty()
                || each.failed.is_some()
                || each.rows.iter().any(|rows| rows.len() > MAX_ROWS)
        }) {
            return Ok(None);
        }
        expect.extend(expectations(table, &agreed)?);
        observations.push(set);
    }
    let named = |index: usize| Some(Located::nowhere(group[index].plan.name.clone()));
    let stray = |(index, path): &(usize, String)| Expectation {
        table: named(*index),
        kind: FindingKind::Schema,
        key: Located::nowhere(Default::default()),
        column: Some(Located::nowhere(path.clone())),
    };
    expect.extend(effects.uncompared_paths.iter().map(stray));
    let (table, side) = (&group[own], planting.side);
    let level = documents::nested(table, side)?.each.levels();
    // No row changes when nothing ties an element to its parent, yet the element is gone from where it belongs.
    if planting.kind == kinds::WRONG_PARENT.name
        && expect.is_empty()
        && !table.plan.fields(side).any(|field| {
            field
                .origin
                .path()
                .is_some_and(|path| path.level + 1 == level)
        })
    {
        let key = planting
            .edits
            .last()
            .map(|(template, ..)| template.keys[Side::Source].clone());
        expect.extend(key.map(|key| Expectation {
            table: None,
            kind: FindingKind::Missing,
            key: Located::nowhere(key),
            column: None,
        }));
    }
    let edit = |(template, path, operation): &(Arc<Template>, String, Operation)| Edit {
        side,
        key: Located::nowhere(template.keys[side].clone()),
        action: Action::Document {
            path: Located::nowhere(path.clone()),
            operation: operation.clone(),
        },
    };
    let case = Case {
        name: Located::nowhere(format!("{}/{}/{side}", table.plan.name, planting.kind)),
        table: Located::nowhere(table.plan.name.clone()),
        kind: Some(planting.kind.to_owned()),
        column: None,
        edits: planting.edits.iter().map(edit).collect(),
        expect,
    };
    let result = Judgement::across(
        group,
        own,
        &case,
        observations.iter(),
        &effects.uncompared_paths,
    )?
    .result(table, &case)?;
    Ok(Some(Trial {
        case: Some(case),
        topic: None,
        result,
        draft: None,
    }))
}
