//! Finds the populated paths of a collection that none of the tables that it feeds compares.
//!
//! Each such path becomes a finding, so that a field that the migration forgot cannot pass.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::claims::{CollectionId, collection_id};
use super::{TablePlan, UncomparedPath};
use crate::base::{Side, count};
use crate::connect::Origin;
use crate::connect::documents::{Route, Shape, Step};
use crate::value::Kind;

/// What all the tables that one collection feeds compare of it.
#[derive(Default)]
pub struct Covered {
    /// The routes that are compared with everything inside them.
    whole: HashSet<Route>,
    /// The routes that are compared without their members, which need columns of their own.
    containers: HashSet<Route>,
    /// The tables that read the collection as documents. Of two that could report a path, the later
    /// one does.
    tables: Vec<FedTable>,
}

/// A table whose rows come from a collection.
#[derive(PartialEq)]
struct FedTable {
    name: String,
    /// The array whose elements are its rows. It is empty if the documents themselves are.
    each: Route,
}

/// Gives each plan the uncompared paths that it reports, and notes on its empty arrays.
///
/// `is_asked` says whether the user asked for a table. Such a table is preferred to report a path,
/// since the others' results are not shown.
pub(super) fn find_uncompared_paths(plans: &mut [TablePlan], is_asked: impl Fn(&str) -> bool) {
    let collections = covered_by_collection(plans, is_asked);
    for plan in plans {
        for side in Side::BOTH {
            let Some(nested) = plan.inputs[side].nested.clone() else {
                continue;
            };
            let Some(covered) = collections.get(&collection_id(&plan.inputs[side], side)) else {
                continue;
            };
            let shape = &nested.documents.shape;
            plan.covered[side] = Some(covered.clone());
            let paths = plan.uncompared_paths_in(side, shape);
            plan.uncompared_paths.extend(paths);
            if nested.unpivoted.is_empty()
                && let Some(note) = covered.empty_array_note(shape, &nested.each, side)
            {
                plan.notes.push(note.into());
            }
        }
    }
}

fn covered_by_collection(
    plans: &[TablePlan],
    is_asked: impl Fn(&str) -> bool,
) -> HashMap<CollectionId, Arc<Covered>> {
    let mut collections: HashMap<CollectionId, Covered> = HashMap::new();
    // The last of `Covered::tables` wins a tie, so the config's first table is added last, and the
    // tables that were asked for are then moved behind the others.
    for plan in plans.iter().rev() {
        for side in Side::BOTH {
            let id = collection_id(&plan.inputs[side], side);
            collections.entry(id).or_default().add(plan, side);
        }
    }
    let mut shared = HashMap::new();
    for (id, mut covered) in collections {
        covered
            .tables
            .sort_by_key(|table| is_asked(table.name.as_str()));
        shared.insert(id, Arc::new(covered));
    }
    shared
}

impl TablePlan {
    /// Whether some section compares a part of the source's documents with anything but the same
    /// part of this table's target.
    pub fn has_parts_elsewhere(&self) -> bool {
        let Some(covered) = self.covered.each_ref().map(Option::as_ref).both() else {
            return true;
        };
        let mut fed = covered.source.tables.iter();
        fed.any(|table| !covered.target.tables.contains(table))
    }

    /// The uncompared paths of `shape` that this table reports, which are those nearer to its
    /// elements than to another table's.
    pub fn uncompared_paths_in(&self, side: Side, shape: &Shape) -> Vec<UncomparedPath> {
        let Some(covered) = &self.covered[side] else {
            return Vec::new();
        };
        let mut routes = Vec::new();
        covered.collect_uncompared(shape, &Route::default(), &mut routes);
        let mut paths = Vec::new();
        for (route, values) in routes {
            if let Some(table) = covered.nearest_table(&route)
                && table.name == self.name
            {
                let path = spell_from_element(&route, &table.each);
                paths.push(UncomparedPath {
                    side,
                    shown: path.clone(),
                    path,
                    values,
                });
            }
        }
        paths
    }
}

/// Spells `route` as a config would in a table whose rows are the elements of `each`.
fn spell_from_element(route: &Route, each: &Route) -> String {
    match route.0.strip_prefix(&each.0[..]) {
        Some([]) => "@".to_owned(),
        Some(rest) => Route(rest.to_vec()).to_string(),
        None => format!("$.{route}"),
    }
}

impl Covered {
    /// Adds what one side of a table compares.
    fn add(&mut self, plan: &TablePlan, side: Side) {
        let nested = plan.inputs[side].nested.as_ref();
        for field in plan.fields(side) {
            match (&field.origin, nested) {
                (Origin::Path(path), Some(nested)) if !path.position => {
                    self.whole.insert(path.route(&nested.each));
                }
                (Origin::Container(path), Some(nested)) => {
                    self.containers.insert(path.route(&nested.each));
                }
                (Origin::Column(_), _) => {
                    let step = Step::Member(field.column.name.clone());
                    self.whole.insert(Route(vec![step]));
                }
                _ => {}
            }
        }
        if let Some(nested) = nested {
            self.whole.extend(nested.unpivoted.iter().cloned());
            self.tables.push(FedTable {
                name: plan.name.clone(),
                each: nested.each.clone(),
            });
        }
    }

    /// The table with the deepest elements that enclose `route`, or the last table if none do.
    fn nearest_table(&self, route: &Route) -> Option<&FedTable> {
        self.tables
            .iter()
            .filter(|table| route.starts_with(&table.each))
            .max_by_key(|table| table.each.0.len())
            .or(self.tables.last())
    }

    /// Adds each uncompared route at or below `route` to `found`, with its number of values.
    ///
    /// `shape` describes what the documents hold at `route`.
    fn collect_uncompared(&self, shape: &Shape, route: &Route, found: &mut Vec<(Route, u64)>) {
        if self.whole.contains(route) {
            return;
        }
        let elements = route.then(Step::Each);
        let is_exploded = self
            .tables
            .iter()
            .any(|table| table.each.starts_with(&elements));

        let mut values = 0;
        if !self.containers.contains(route) {
            values += shape.scalars();
            if !is_exploded {
                values += shape.filled_arrays;
            }
        }
        // A map's members are not all listed, so each object counts as one value.
        if shape.is_map {
            values += shape.count_of(Kind::Object);
        }
        if values > 0 {
            found.push((route.clone(), values));
        }

        if !shape.is_map {
            for (name, member) in &shape.members {
                self.collect_uncompared(member, &route.then(Step::Member(name.clone())), found);
            }
        }
        if is_exploded && let Some(element) = &shape.elements {
            self.collect_uncompared(element, &elements, found);
        }
    }

    /// A note for a table of the elements of `each`, if no document has that array, or if it is
    /// empty in some parents that are not rows of any table themselves.
    fn empty_array_note(&self, shape: &Shape, each: &Route, side: Side) -> Option<String> {
        let parent = each.to_level(each.levels().checked_sub(1)?);
        let array = Route(each.0[..each.0.len() - 1].to_vec());
        let arrays = match shape.at(&array) {
            Some(arrays) if arrays.kinds.has(Kind::Array) => arrays,
            _ => return Some(format!("No document of the {side} has the path `{each}`.")),
        };
        let parents = shape.at(&parent)?.found;
        let childless = parents.saturating_sub(arrays.filled_arrays);
        if childless == 0 || self.tables.iter().any(|table| table.each == parent) {
            return None;
        }
        Some(format!(
            "In the {side}, `{array}` is empty or absent in {}. If one holds a value that would \
             else be in no table, it gives a row with no element.",
            count(childless, "place")
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_spelled_from_the_element_if_it_is_inside_it() {
        let each = Route::parse_each("items[]").unwrap();
        let sku = each.then(Step::Member("sku".to_owned()));
        let customer = Route(vec![Step::Member("customer".to_owned())]);
        assert_eq!(spell_from_element(&sku, &each), "sku");
        assert_eq!(spell_from_element(&each, &each), "@");
        assert_eq!(spell_from_element(&customer, &each), "$.customer");
    }
}
