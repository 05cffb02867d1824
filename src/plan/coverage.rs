//! The check that no populated path of a collection goes uncompared, across all the tables that it feeds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::schema::{Candidate, SideSchema};
use super::{TablePlan, UncomparedPath};
use crate::base::{Result, Side, Sides, count};
use crate::config::TableConfig;
use crate::connect::Origin;
use crate::connect::documents::{ParentValue, Route, Shape, Step};
use crate::value::Kind;

/// A side, and the identity of a collection on it.
type Collection = (Side, String);

fn collection(schema: &SideSchema, side: Side) -> Collection {
    (side, schema.input.table.identity.clone())
}

/// What the config says in so many words about each collection.
#[derive(Default)]
pub(super) struct Claims {
    exploded: HashMap<Collection, Vec<Route>>,
    /// Paths that a table takes from above its own elements.
    used: HashMap<Collection, Vec<(Route, Route)>>,
}

impl Claims {
    pub fn of(opened: &[(&TableConfig, Sides<SideSchema>)]) -> Result<Claims> {
        let mut claims = Claims::default();
        for ((section, schemas), side) in opened
            .iter()
            .flat_map(|table| Side::BOTH.map(|side| (table, side)))
        {
            let (schema, each) = (&schemas[side], schemas[side].each());
            let unpivoted = schema
                .input
                .nested
                .iter()
                .flat_map(|nested| &nested.unpivoted);
            claims
                .used
                .entry(collection(schema, side))
                .or_default()
                .extend(unpivoted.map(|route| (each.clone(), route.clone())));
            if each.levels() == 0 {
                continue;
            }
            claims
                .exploded
                .entry(collection(schema, side))
                .or_default()
                .push(each.clone());
            for name in section
                .columns
                .iter()
                .filter_map(|column| column.stored[side].as_ref())
            {
                let route = schema
                    .find(name)?
                    .and_then(|found| Some(found.origin.path()?.route(&each)));
                claims
                    .used
                    .entry(collection(schema, side))
                    .or_default()
                    .extend(route.map(|route| (each.clone(), route)));
            }
        }
        Ok(claims)
    }

    /// Whether the candidate is an array that some table explodes, or is on the way to one.
    pub fn is_exploded(&self, schema: &SideSchema, side: Side, candidate: &Candidate) -> bool {
        let Some(route) = candidate
            .origin
            .path()
            .map(|path| path.route(&schema.each()))
        else {
            return false;
        };
        self.exploded
            .get(&collection(schema, side))
            .is_some_and(|all| all.iter().any(|each| each.starts_with(&route)))
    }

    /// Whether another table compares the candidate, or its elements.
    pub fn is_used(&self, schema: &SideSchema, side: Side, candidate: &Candidate) -> bool {
        let Some(route) = candidate
            .origin
            .path()
            .map(|path| path.route(&schema.each()))
        else {
            return false;
        };
        let by_another =
            |(each, used): &(Route, Route)| *each != schema.each() && route.starts_with(used);
        self.is_exploded(schema, side, candidate)
            || self
                .used
                .get(&collection(schema, side))
                .is_some_and(|all| all.iter().any(by_another))
    }
}

/// What all the tables that one collection feeds compare of it.
#[derive(Default)]
pub struct Covered {
    whole: HashSet<Route>,
    shells: HashSet<Route>,
    /// The `each` and the name of every such table. Of two that could report a path, the later does.
    tables: Vec<(Route, String)>,
}

pub(super) fn find_uncompared_paths(plans: &mut [TablePlan], asked: impl Fn(&str) -> bool) {
    let mut collections: HashMap<Collection, Covered> = HashMap::new();
    let of = |plan: &TablePlan, side: Side| (side, plan.inputs[side].table.identity.clone());
    for (plan, side) in plans
        .iter()
        .rev()
        .flat_map(|plan| Side::BOTH.map(|side| (plan, side)))
    {
        let covered = collections.entry(of(plan, side)).or_default();
        let each = plan.inputs[side]
            .nested
            .as_ref()
            .map(|nested| nested.each.clone());
        for field in plan.fields(side) {
            match (&field.origin, &each) {
                (Origin::Path(path), Some(each)) if !path.position => {
                    covered.whole.insert(path.route(each))
                }
                (Origin::Container(path), Some(each)) => covered.shells.insert(path.route(each)),
                (Origin::Column(_), _) => covered
                    .whole
                    .insert(Route(vec![Step::Member(field.column.name.clone())])),
                _ => false,
            };
        }
        covered.whole.extend(
            plan.inputs[side]
                .nested
                .iter()
                .flat_map(|nested| nested.unpivoted.iter().cloned()),
        );
        covered
            .tables
            .extend(each.map(|each| (each, plan.name.clone())));
        covered.tables.sort_by_key(|(_, name)| asked(name));
    }
    let collections: HashMap<Collection, Arc<Covered>> = collections
        .into_iter()
        .map(|(collection, covered)| (collection, Arc::new(covered)))
        .collect();
    for plan in plans {
        for side in Side::BOTH {
            let Some((nested, covered)) = plan.inputs[side]
                .nested
                .clone()
                .zip(collections.get(&of(plan, side)))
            else {
                continue;
            };
            plan.covered[side] = Some(covered.clone());
            plan.uncompared_paths
                .extend(plan.uncompared_paths_in(side, &nested.documents.shape));
            if nested.unpivoted.is_empty() {
                plan.notes.extend(
                    covered
                        .note(&nested.documents.shape, &nested.each, side)
                        .map(Into::into),
                );
            }
        }
    }
}

/// Tells each table of elements which values from above them no other table would compare without it.
pub(super) fn find_parent_values(plans: &mut [TablePlan]) {
    for index in 0..plans.len() {
        let found = Sides::new(|side| parent_values(plans, &plans[index], side));
        for side in Side::BOTH {
            if let Some(nested) = &mut plans[index].inputs[side].nested {
                nested.parent_values.clone_from(&found[side]);
            }
        }
    }
}

fn parent_values(plans: &[TablePlan], plan: &TablePlan, side: Side) -> Vec<ParentValue> {
    let (input, mut values) = (&plan.inputs[side], Vec::new());
    let Some(each) = input.nested.as_ref().map(|nested| &nested.each) else {
        return values;
    };
    let readers = plans
        .iter()
        .filter(|other| other.inputs[side].table.identity == input.table.identity);
    let promised = plan.columns.iter().filter(|column| column.is_promised());
    for path in promised.filter_map(|column| column.fields[side].as_ref()?.origin.path()) {
        if path.level == each.levels() || path.position {
            continue;
        }
        let carriers: Vec<_> = readers
            .clone()
            .filter_map(|other| carrier(other, side, &path.route(each)))
            .collect();
        // No steps at all are those of a table that has a row for every holder of the value.
        if !carriers.iter().any(Vec::is_empty) {
            values.push(ParentValue {
                path: path.clone(),
                carriers,
            });
        }
    }
    values
}

/// If `plan` has a column for the value at `route`: the steps from the element that holds it to the plan's rows.
fn carrier(plan: &TablePlan, side: Side, route: &Route) -> Option<Vec<Step>> {
    let nested = plan.inputs[side].nested.as_ref();
    if nested.is_some_and(|nested| {
        nested
            .unpivoted
            .iter()
            .any(|field| route.starts_with(field))
    }) {
        return Some(Vec::new());
    }
    plan.fields(side)
        .find_map(|field| match (&field.origin, nested) {
            (Origin::Path(path), Some(nested))
                if !path.position && route.starts_with(&path.route(&nested.each)) =>
            {
                let steps = &nested.each.0[nested.each.to_level(path.level).0.len()..];
                (steps.is_empty() || path.level == route.levels()).then(|| steps.to_vec())
            }
            (Origin::Column(_), _) => {
                (route.0.first() == Some(&Step::Member(field.column.name.clone()))).then(Vec::new)
            }
            _ => None,
        })
}

impl TablePlan {
    /// The uncompared paths of `shape` that this table reports: those nearer to its elements than to another's.
    pub fn uncompared_paths_in(&self, side: Side, shape: &Shape) -> Vec<UncomparedPath> {
        let Some(covered) = &self.covered[side] else {
            return Vec::new();
        };
        let mut uncompared_paths = Vec::new();
        covered.walk(shape, &Route::default(), &mut uncompared_paths);
        let own = |(route, values): (Route, u64)| {
            let nearest = covered
                .tables
                .iter()
                .max_by_key(|(each, _)| route.starts_with(each).then_some(each.0.len()));
            let (each, _) = nearest.filter(|(_, name)| *name == self.name)?;
            let path = match route.0.strip_prefix(&each.0[..]) {
                Some([]) => "@".to_owned(),
                Some(rest) => Route(rest.to_vec()).to_string(),
                None => format!("$.{route}"),
            };
            Some(UncomparedPath {
                side,
                shown: path.clone(),
                path,
                values,
            })
        };
        uncompared_paths.into_iter().filter_map(own).collect()
    }
}

impl Covered {
    fn walk(&self, shape: &Shape, route: &Route, uncompared_paths: &mut Vec<(Route, u64)>) {
        if self.whole.contains(route) {
            return;
        }
        let elements = route.then(Step::Each);
        let exploded = self
            .tables
            .iter()
            .any(|(each, _)| each.starts_with(&elements));
        let own = if self.shells.contains(route) {
            0
        } else {
            shape.scalars() + if exploded { 0 } else { shape.filled_arrays }
        };
        match own
            + if shape.is_map {
                shape.count_of(Kind::Object)
            } else {
                0
            } {
            0 => {}
            values => uncompared_paths.push((route.clone(), values)),
        }
        for (name, member) in shape.members.iter().filter(|_| !shape.is_map) {
            self.walk(
                member,
                &route.then(Step::Member(name.clone())),
                uncompared_paths,
            );
        }
        if let Some(inner) = shape.elements.as_ref().filter(|_| exploded) {
            self.walk(inner, &elements, uncompared_paths);
        }
    }

    fn note(&self, shape: &Shape, each: &Route, side: Side) -> Option<String> {
        let parent = each.to_level(each.levels().checked_sub(1)?);
        let array = Route(each.0[..each.0.len() - 1].to_vec());
        let Some(arrays) = shape
            .at(&array)
            .filter(|found| found.kinds.has(Kind::Array))
        else {
            return Some(format!("No document of the {side} has the path `{each}`."));
        };
        let childless = shape
            .at(&parent)?
            .found
            .saturating_sub(arrays.filled_arrays);
        (childless > 0 && !self.tables.iter().any(|(other, _)| *other == parent)).then(|| {
            format!(
                "In the {side}, `{array}` is empty or absent in {}. If one holds a value that would else be in no table, \
                 it gives a row with no element.",
                count(childless, "place")
            )
        })
    }
}
