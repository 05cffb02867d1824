//! Errors in how documents nest. They are planted before flattening, so that the mapping from
//! documents to rows is on trial too.

use std::sync::Arc;

use super::oracle::Oracle;
use super::seeds;
use super::template::{Template, spelled_key};
use super::trial::Trial;
use crate::base::{Located, Result, Side, Sides};
use crate::compare::{FindingKind, Mode, StagedTable, identifying};
use crate::connect::Nested;
use crate::connect::documents::{Operation, Route, Step};
use crate::kinds::structural as kinds;
use crate::testpack::cells::{cell, planted_type};
use crate::testpack::documents::{self, Change, Effects, Whereabouts};
use crate::testpack::judge::Judgement;
use crate::testpack::overlay::{self, Observation, Overlay};
use crate::testpack::{Action, Case, Edit, Expectation};
use crate::value::Value;

/// The most rows that a case may involve on a side, since the oracle holds each against each.
const MAX_ROWS: usize = 200;

/// An error, as edits to the documents of one side.
struct Planting {
    kind: &'static str,
    side: Side,
    edits: Vec<DocumentEdit>,
}

/// An edit of the document that holds a template's row.
struct DocumentEdit {
    template: Arc<Template>,
    /// The place to edit. `@` is the row's element, `^` its parent, and `$` the whole document.
    path: String,
    operation: Operation,
}

impl Planting {
    /// The edits in the form that is applied to documents.
    fn changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for edit in &self.edits {
            if let Some(numbers) = edit.template.numbers {
                changes.push(Change {
                    side: self.side,
                    row: numbers[self.side],
                    path: Located::nowhere(edit.path.clone()),
                    operation: edit.operation.clone(),
                });
            }
        }
        changes
    }

    /// The planting as a case of a pack.
    fn case(&self, table: &StagedTable, expect: Vec<Expectation>) -> Case {
        let side = self.side;
        let edits = self.edits.iter().map(|edit| Edit {
            side,
            key: Located::nowhere(edit.template.keys[side].clone()),
            action: Action::Document {
                path: Located::nowhere(edit.path.clone()),
                operation: edit.operation.clone(),
            },
        });
        Case {
            name: Located::nowhere(format!("{}/{}/{side}", table.plan.name, self.kind)),
            table: Located::nowhere(table.plan.name.clone()),
            kind: Some(self.kind.to_owned()),
            column: None,
            edits: edits.collect(),
            expect,
        }
    }
}

/// Runs the cases of `group[own]`, for each side on which its rows are elements of an array.
pub fn trials(
    group: &[StagedTable],
    own: usize,
    templates: &[Arc<Template>],
    random: &mut fastrand::Rng,
) -> Result<Vec<Trial>> {
    let table = &group[own];
    let mut plantings = Vec::new();
    for side in Side::BOTH {
        if let Some(nested) = table.plan.inputs[side].nested.as_ref()
            && nested.each.levels() > 0
            && nested.unpivoted.is_empty()
        {
            let located = locate_elements(nested, side, templates)?;
            plantings.extend(plant(table, side, &nested.each, &located, random));
        }
    }
    let changes: Vec<_> = plantings.iter().map(Planting::changes).collect();
    let effects = documents::effects(group, own, &changes)?;
    let mut trials = Vec::new();
    for (planting, effects) in plantings.iter().zip(effects) {
        trials.extend(run(group, own, planting, &effects)?);
    }
    Ok(trials)
}

/// Finds the element of a document that each template's row on `side` was made from.
fn locate_elements(
    nested: &Nested,
    side: Side,
    templates: &[Arc<Template>],
) -> Result<Vec<(Arc<Template>, Whereabouts)>> {
    let rows = templates
        .iter()
        .filter_map(|template| template.numbers)
        .map(|numbers| numbers[side]);
    let mut places = documents::locate(nested, rows.collect())?;
    let mut located = Vec::new();
    for template in templates {
        let Some(numbers) = template.numbers else {
            continue;
        };
        // The row of a document with no element has fewer positions, and nothing to edit.
        if let Some(place) = places.remove(&numbers[side])
            && place.positions.len() == nested.each.levels()
        {
            located.push((template.clone(), place));
        }
    }
    Ok(located)
}

/// Plants each kind of structural error at the first of the `located` elements.
///
/// `each` is the route from a document to its elements, such as `orders[].items[]`.
fn plant(
    table: &StagedTable,
    side: Side,
    each: &Route,
    located: &[(Arc<Template>, Whereabouts)],
    random: &mut fastrand::Rng,
) -> Vec<Planting> {
    let Some((template, place)) = located.first() else {
        return Vec::new();
    };
    let Some(element) = each.at(&place.positions).get(&place.document).cloned() else {
        return Vec::new();
    };
    // The route from the element's parent to its array: `items`, for `orders[].items[]`.
    let parent_steps = each.to_level(each.levels() - 1).0.len();
    let to_array = Route(each.0[parent_steps..each.0.len() - 1].to_vec());
    let array = if to_array.0.is_empty() {
        "^".to_owned()
    } else {
        format!("^.{to_array}")
    };
    let edit = |path: &str, operation: Operation| DocumentEdit {
        template: template.clone(),
        path: path.to_owned(),
        operation,
    };
    let mut plantings = Vec::new();
    let mut add = |kind: &'static str, edits: Vec<DocumentEdit>| {
        plantings.push(Planting { kind, side, edits });
    };

    add(kinds::CHILD_OMITTED.name, vec![edit("@", Operation::Unset)]);
    add(
        kinds::CHILDREN_OMITTED.name,
        vec![edit(&array, Operation::Unset)],
    );
    let repeat = edit(&array, Operation::Push(element.clone()));
    add(kinds::CHILD_REPEATED.name, vec![repeat]);

    let under_other_parent = located
        .iter()
        .find(|(_, other)| parent(other) != parent(place));
    if let Some((other, _)) = under_other_parent {
        let push = DocumentEdit {
            template: other.clone(),
            path: array.clone(),
            operation: Operation::Push(element.clone()),
        };
        add(
            kinds::WRONG_PARENT.name,
            vec![push, edit("@", Operation::Unset)],
        );
    }
    if let Some(stale) = rekeyed(table, side, each, &element, random) {
        add(
            kinds::STALE_CHILD.name,
            vec![edit(&array, Operation::Push(stale))],
        );
    }
    // A route of two steps, such as `items[]`, has its array at the root already.
    if let Some(Step::Member(name)) = to_array.0.last()
        && each.0.len() > 2
        && table.plan.inputs[side].is_documents()
        && place.document.member(name).is_none()
    {
        let path = format!("$.{}", Route(vec![Step::Member(name.clone())]));
        let set = Operation::Set(Value::Array(vec![element.clone()]));
        add(kinds::ARRAY_AT_ROOT.name, vec![edit(&path, set)]);
    }
    if matches!(element, Value::Object(_)) {
        add(
            kinds::ARRAY_TO_DOCUMENT.name,
            vec![edit(&array, Operation::Set(element))],
        );
    } else {
        let set = Operation::Set(Value::Object(vec![("value".to_owned(), element)]));
        add(kinds::PRIMITIVE_TO_DOCUMENT.name, vec![edit("@", set)]);
    }
    plantings
}

/// Identifies an element's parent, by its document and its positions in the outer arrays.
fn parent(place: &Whereabouts) -> (u64, &[usize]) {
    (place.ordinal, &place.positions[..place.positions.len() - 1])
}

/// A copy of `element` under a new identity, if one of its own members identifies it.
fn rekeyed(
    table: &StagedTable,
    side: Side,
    each: &Route,
    element: &Value,
    random: &mut fastrand::Rng,
) -> Option<Value> {
    let fields = identifying(&table.plan, Mode::Agreement)
        .into_iter()
        .filter_map(|index| table.plan.columns[index].fields[side].as_ref());
    let (field, path) = fields
        .filter_map(|field| Some((field, field.origin.path()?)))
        .find(|(_, path)| path.level == each.levels() && !path.position)?;
    let (_, identity) = seeds::hard(planted_type(field), random)
        .iter()
        .find_map(|value| cell(field, false, value))?;
    let route = Route(path.members.iter().cloned().map(Step::Member).collect());
    let mut stale = element.clone();
    route.apply(&mut stale, &Operation::Set(identity)).ok()?;
    Some(stale)
}

/// Runs a planting on every table of the group, or gives `None` if it cannot be judged on one.
fn run(
    group: &[StagedTable],
    own: usize,
    planting: &Planting,
    effects: &Effects,
) -> Result<Option<Trial>> {
    let mut expect = Vec::new();
    let mut observations = Vec::new();
    for (table, overlays) in group.iter().zip(&effects.overlays) {
        let by_agreement = observe(table, overlays, Mode::Agreement)?;
        let by_settings = observe(table, overlays, Mode::Settings)?;
        if !can_be_judged(&by_agreement) || !can_be_judged(&by_settings) {
            return Ok(None);
        }
        expect.extend(expectations(table, &by_agreement)?);
        observations.push(by_settings);
    }
    for (index, path) in &effects.uncompared_paths {
        expect.push(Expectation {
            table: Some(Located::nowhere(group[*index].plan.name.clone())),
            kind: FindingKind::Schema,
            key: Located::nowhere(Default::default()),
            column: Some(Located::nowhere(path.clone())),
        });
    }

    let table = &group[own];
    let level = documents::nested(table, planting.side)?.each.levels();
    // When no column ties an element to its parent, moving it changes no row. Yet the element is
    // gone from where it belongs, so a finding is expected.
    if planting.kind == kinds::WRONG_PARENT.name
        && expect.is_empty()
        && !has_parent_column(table, planting.side, level)
        && let Some(removal) = planting.edits.last()
    {
        expect.push(Expectation {
            table: None,
            kind: FindingKind::Missing,
            key: Located::nowhere(removal.template.keys.source.clone()),
            column: None,
        });
    }

    let case = planting.case(table, expect);
    let uncompared = &effects.uncompared_paths;
    let judgement = Judgement::across(group, own, &case, observations.iter(), uncompared)?;
    let result = judgement.result(table, &case)?;
    Ok(Some(Trial {
        case: Some(case),
        topic: None,
        result,
        draft: None,
    }))
}

fn observe(table: &StagedTable, overlays: &Sides<Overlay>, mode: Mode) -> Result<Observation> {
    let mut observations = overlay::observe(table, std::slice::from_ref(overlays), mode)?;
    Ok(observations.remove(0))
}

/// Whether a case's rows matched before the edit, make no setting fail, and are few enough.
fn can_be_judged(observation: &Observation) -> bool {
    observation.before.is_empty()
        && observation.failed.is_none()
        && observation.rows.iter().all(|rows| rows.len() <= MAX_ROWS)
}

/// Whether a column of `side` is read from the parent of the elements at `level`.
fn has_parent_column(table: &StagedTable, side: Side, level: usize) -> bool {
    table
        .plan
        .fields(side)
        .filter_map(|field| field.origin.path())
        .any(|path| path.level + 1 == level)
}

/// What the agreement expects of one table, from the edited rows and the real ones they pair with.
fn expectations(table: &StagedTable, by_agreement: &Observation) -> Result<Vec<Expectation>> {
    let oracle = Oracle::new(table, std::slice::from_ref(&by_agreement.rows))?;
    let column_name = |index: usize| Located::nowhere(table.plan.columns[index].name.clone());
    let mut expectations = Vec::new();
    for expected in oracle.findings(0) {
        let row = &by_agreement.rows[expected.side][expected.row];
        expectations.push(Expectation {
            table: Some(Located::nowhere(table.plan.name.clone())),
            kind: expected.kind,
            key: Located::nowhere(spelled_key(table, expected.side, row)),
            column: expected.column.map(column_name),
        });
    }
    Ok(expectations)
}
