//! Finds the values that an empty array could take out of the comparison.
//!
//! Say that a table's rows are the elements of `items[]`, and that it has a column `$.customer`. A
//! document with no items gives no row, so its customer is compared only if another table carries
//! it. Each such column becomes a [`ParentValue`], from which the reader can tell, for each
//! document, whether it has to give a row with no element.

use std::collections::HashMap;

use super::TablePlan;
use crate::base::Side;
use crate::connect::Origin;
use crate::connect::documents::{ParentValue, Route, Step};

/// Tells each table of elements which of its values from above the elements could be lost.
pub(super) fn assign(plans: &mut [TablePlan]) {
    for side in Side::BOTH {
        let values_by_plan = find_for_all(plans, side);
        for (plan, values) in plans.iter_mut().zip(values_by_plan) {
            if let Some(nested) = &mut plan.inputs[side].nested {
                nested.parent_values = values;
            }
        }
    }
}

/// The parent values of each of `plans`, in their order.
fn find_for_all(plans: &[TablePlan], side: Side) -> Vec<Vec<ParentValue>> {
    let mut readers: HashMap<&str, Vec<&TablePlan>> = HashMap::new();
    for plan in plans {
        let identity = plan.inputs[side].table.identity.as_str();
        readers.entry(identity).or_default().push(plan);
    }
    let mut values_by_plan = Vec::new();
    for plan in plans {
        let identity = plan.inputs[side].table.identity.as_str();
        values_by_plan.push(find_for_table(plan, side, &readers[identity]));
    }
    values_by_plan
}

/// `readers` are all the tables that read the same collection as `plan`, which is one of them.
fn find_for_table(plan: &TablePlan, side: Side, readers: &[&TablePlan]) -> Vec<ParentValue> {
    let Some(nested) = &plan.inputs[side].nested else {
        return Vec::new();
    };
    let mut values = Vec::new();
    for column in plan.columns.iter().filter(|column| column.is_promised()) {
        let Some(path) = column.stored_path(side) else {
            continue;
        };
        if path.level == nested.each.levels() || path.position {
            continue;
        }
        let route = path.route(&nested.each);
        let carriers: Vec<Vec<Step>> = readers
            .iter()
            .filter_map(|reader| steps_to_carrying_rows(reader, side, &route))
            .collect();
        // A table with no steps has a row for everything that holds the value, so none is lost.
        if !carriers.iter().any(Vec::is_empty) {
            values.push(ParentValue {
                path: path.clone(),
                carriers,
            });
        }
    }
    values
}

/// If `plan` has a column that carries the value at `route`, gives the steps from the document or
/// element that holds the value down to the plan's rows.
///
/// The value reaches the plan only where those steps lead to an element. For `$.customer`, a table
/// of `items[]` gives the steps `items[]`, and a table of the documents themselves gives no steps.
fn steps_to_carrying_rows(plan: &TablePlan, side: Side, route: &Route) -> Option<Vec<Step>> {
    let nested = plan.inputs[side].nested.as_ref();
    // An unpivot makes its rows of the listed fields themselves.
    if let Some(nested) = nested
        && nested
            .unpivoted
            .iter()
            .any(|field| route.starts_with(field))
    {
        return Some(Vec::new());
    }
    for field in plan.fields(side) {
        // A plain column carries all that is inside it, in every row of its table.
        if matches!(field.origin, Origin::Column(_))
            && let Some(Step::Member(name)) = route.0.first()
            && *name == field.column.name
        {
            return Some(Vec::new());
        }
        // A path carries the value if it leads to it, or to something that encloses it.
        if let Origin::Path(path) = &field.origin
            && let Some(nested) = nested
            && !path.position
            && route.starts_with(&path.route(&nested.each))
        {
            let path_start = nested.each.to_level(path.level);
            let steps = &nested.each.0[path_start.0.len()..];
            // The steps begin where the path does. If that is above the value's holder, they cannot
            // be followed from the holder, so the column counts only if there are none to follow.
            let starts_at_holder = path.level == route.levels();
            if starts_at_holder || steps.is_empty() {
                return Some(steps.to_vec());
            }
        }
    }
    None
}
