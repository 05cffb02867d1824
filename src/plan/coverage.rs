//! The check that no populated path of a collection goes uncompared, across all the tables that it feeds.

use std::collections::{HashMap, HashSet};

use super::sheet::{Candidate, Sheet};
use super::{Stray, TablePlan};
use crate::base::{Result, Side, Sides, count};
use crate::config::TableConfig;
use crate::connect::Origin;
use crate::connect::documents::{Route, Shape, Step};
use crate::value::Kind;

/// A side, and the identity of a collection on it.
type Collection = (Side, String);

fn collection(sheet: &Sheet, side: Side) -> Collection {
    (side, sheet.input.table.identity.clone())
}

/// What the config says in so many words about each collection.
#[derive(Default)]
pub(super) struct Claims {
    exploded: HashMap<Collection, Vec<Route>>,
    /// Paths that a table takes from above its own elements.
    used: HashMap<Collection, Vec<(Route, Route)>>,
}

impl Claims {
    pub fn of(opened: &[(&TableConfig, Sides<Sheet>)]) -> Result<Claims> {
        let mut claims = Claims::default();
        for ((section, sheets), side) in opened.iter().flat_map(|table| Side::BOTH.map(|side| (table, side))) {
            let (sheet, each) = (&sheets[side], sheets[side].each());
            if each.levels() == 0 {
                continue;
            }
            claims.exploded.entry(collection(sheet, side)).or_default().push(each.clone());
            for name in section.columns.iter().filter_map(|column| column.stored[side].as_ref()) {
                let route = sheet.find(name)?.and_then(|found| Some(found.origin.path()?.route(&each)));
                claims
                    .used
                    .entry(collection(sheet, side))
                    .or_default()
                    .extend(route.map(|route| (each.clone(), route)));
            }
        }
        Ok(claims)
    }

    /// Whether the candidate is an array that some table explodes, or is on the way to one.
    pub fn is_exploded(&self, sheet: &Sheet, side: Side, candidate: &Candidate) -> bool {
        let Some(route) = candidate.origin.path().map(|path| path.route(&sheet.each())) else { return false };
        self.exploded.get(&collection(sheet, side)).is_some_and(|all| all.iter().any(|each| each.starts_with(&route)))
    }

    /// Whether another table compares the candidate, or its elements.
    pub fn is_used(&self, sheet: &Sheet, side: Side, candidate: &Candidate) -> bool {
        let Some(route) = candidate.origin.path().map(|path| path.route(&sheet.each())) else { return false };
        let by_another = |(each, used): &(Route, Route)| *each != sheet.each() && route.starts_with(used);
        self.is_exploded(sheet, side, candidate)
            || self.used.get(&collection(sheet, side)).is_some_and(|all| all.iter().any(by_another))
    }
}

#[derive(Default)]
struct Covered {
    whole: HashSet<Route>,
    shells: HashSet<Route>,
    /// The `each` of every table that the collection feeds, with the table's position.
    tables: Vec<(Route, usize)>,
}

pub(super) fn find_strays(plans: &mut [TablePlan], asked: impl Fn(&str) -> bool) {
    let mut collections: indexmap::IndexMap<Collection, Covered> = Default::default();
    for ((index, plan), side) in plans.iter().enumerate().flat_map(|plan| Side::BOTH.map(|side| (plan, side))) {
        let Some(nested) = &plan.inputs[side].nested else { continue };
        let covered = collections.entry((side, plan.inputs[side].table.identity.clone())).or_default();
        covered.tables.push((nested.each.clone(), index));
        for field in plan.fields(side) {
            match &field.origin {
                Origin::Path(path) if !path.position => covered.whole.insert(path.route(&nested.each)),
                Origin::Shell(path) => covered.shells.insert(path.route(&nested.each)),
                _ => false,
            };
        }
    }
    for ((side, identity), mut covered) in collections {
        // A table's own columns are reported by the table that compares its rows.
        for plan in plans
            .iter()
            .filter(|plan| plan.inputs[side].nested.is_none() && plan.inputs[side].table.identity == identity)
        {
            covered.whole.extend(
                plan.fields(side)
                    .filter(|field| {
                        !covered
                            .tables
                            .iter()
                            .any(|(each, _)| each.0.first() == Some(&Step::Member(field.column.name.clone())))
                    })
                    .map(|field| Route(vec![Step::Member(field.column.name.clone())]))
                    .collect::<Vec<_>>(),
            );
        }
        let Some(documents) =
            plans[covered.tables[0].1].inputs[side].nested.as_ref().map(|nested| nested.documents.clone())
        else {
            continue;
        };
        let mut strays = Vec::new();
        covered.walk(&documents.shape, &Route::default(), &mut strays);
        for (route, values) in strays {
            let depth = |(each, index): &&(Route, usize)| {
                (route.starts_with(each).then_some(each.0.len()), asked(&plans[*index].name), usize::MAX - index)
            };
            let Some((each, index)) = covered.tables.iter().max_by_key(depth) else { continue };
            let path = match route.0.strip_prefix(&each.0[..]) {
                Some([]) => "@".to_owned(),
                Some(rest) => Route(rest.to_vec()).to_string(),
                None => format!("$.{route}"),
            };
            plans[*index].strays.push(Stray { side, path, values });
        }
        for (each, index) in &covered.tables {
            plans[*index].notes.extend(covered.note(&documents.shape, each, side).map(Into::into));
        }
    }
}

impl Covered {
    fn walk(&self, shape: &Shape, route: &Route, strays: &mut Vec<(Route, u64)>) {
        if self.whole.contains(route) {
            return;
        }
        let elements = route.then(Step::Each);
        let exploded = self.tables.iter().any(|(each, _)| each.starts_with(&elements));
        let own = if self.shells.contains(route) {
            0
        } else {
            shape.scalars() + if exploded { 0 } else { shape.filled_arrays }
        };
        match own + if shape.is_map { shape.count_of(Kind::Object) } else { 0 } {
            0 => {}
            values => strays.push((route.clone(), values)),
        }
        for (name, member) in shape.members.iter().filter(|_| !shape.is_map) {
            self.walk(member, &route.then(Step::Member(name.clone())), strays);
        }
        if let Some(inner) = shape.elements.as_ref().filter(|_| exploded) {
            self.walk(inner, &elements, strays);
        }
    }

    fn note(&self, shape: &Shape, each: &Route, side: Side) -> Option<String> {
        let parent = each.to_level(each.levels().checked_sub(1)?);
        let array = Route(each.0[..each.0.len() - 1].to_vec());
        let Some(arrays) = shape.at(&array).filter(|found| found.kinds.has(Kind::Array)) else {
            return Some(format!("No document of the {side} has the path `{each}`."));
        };
        let childless = shape.at(&parent)?.found.saturating_sub(arrays.filled_arrays);
        (childless > 0 && !self.tables.iter().any(|(other, _)| *other == parent)).then(|| {
            format!(
                "In the {side}, `{array}` is empty or absent in {}, which give no rows and are in no table.",
                count(childless, "place")
            )
        })
    }
}
