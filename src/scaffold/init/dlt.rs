//! Mapping what dlt makes of documents.
//!
//! dlt gives each array a table, such as `orders__items`. A row of it has the element's position in
//! `_dlt_list_idx`, and in `_dlt_parent_id` the `_dlt_id` of the row that it was nested in. Those ids
//! are made up, so lookups lead from them up to the key of the document.

use super::columns::find_members;
use super::nested::find_arrays;
use crate::base::{Result, Side, names};
use crate::config::section::quoted;
use crate::connect::documents::{Route, Shape, Step};
use crate::connect::{Listed, Table};
use crate::plan::TablePlan;
use crate::scaffold::draft::{Draft, TableDraft};
use crate::scaffold::survey::Survey;
use crate::scaffold::syntax::{inline_table, path_from_row};

const ID: &str = "_dlt_id";
const PARENT_ID: &str = "_dlt_parent_id";
const POSITION: &str = "_dlt_list_idx";

fn has_column(table: &Table, name: &str) -> bool {
    table.columns.iter().any(|column| column.name == name)
}

/// Takes dlt's tables of array elements out of `unpaired`, which are the target's.
pub fn take_child_tables(survey: &Survey, unpaired: &mut Vec<Listed>) -> Result<Vec<Listed>> {
    let mut children = Vec::new();
    for table in std::mem::take(unpaired) {
        let is_child = table.bare.contains("__")
            && has_column(&*survey.open(Side::Target, &table.name)?, PARENT_ID);
        if is_child {
            children.push(table);
        } else {
            unpaired.push(table);
        }
    }
    Ok(children)
}

/// Adds a section for each of `children` that holds an array of a collection in the draft, and takes
/// it out of `children`. The collections need their keys by now.
pub fn propose(survey: &Survey, draft: &mut Draft, children: &mut Vec<Listed>) -> Result<()> {
    for plan in survey.plans(draft)? {
        let (Some(nested), Some(root)) =
            (&plan.inputs.source.nested, draft.tables.get_mut(&plan.name))
        else {
            continue;
        };
        if nested.each.levels() > 0 || !has_column(&plan.inputs.target.table, ID) {
            continue;
        }
        let shape = &nested.documents.shape;
        map_renamed_members(shape, &plan.inputs.target.table, root);
        let stored = root.stored.clone();
        let (Some(collection), Some(root_table)) = (stored.source, stored.target) else {
            continue;
        };
        let mut arrays = Vec::new();
        find_arrays(shape, &Route::default(), &mut arrays);
        // Each array so far, with the tables from the root down to its own.
        let mut lines_of_descent = vec![(Route::default(), vec![root_table])];
        for each in arrays.into_iter().filter(|_| !plan.key.is_empty()) {
            let parent = each.to_level(each.levels() - 1);
            let Some((_, ancestors)) = lines_of_descent.iter().find(|(route, _)| *route == parent)
            else {
                continue;
            };
            let mut tables = ancestors.clone();
            let Some(child) = take_table_of(&tables[0], &each, children) else {
                continue;
            };
            let mut section = TableDraft::between(&collection, &child.name);
            section.set("source_each", quoted(&each.to_string()));
            add_key(&plan, &each, &tables, &mut section);
            if let Some(element) = shape.at(&each) {
                let table = survey.open(Side::Target, &child.name)?;
                map_renamed_members(element, &table, &mut section);
                if element.scalars() > 0 && has_column(&table, "value") {
                    section.column("value").stored.source = Some("@".to_owned());
                }
            }
            draft.add(&child.bare, section);
            tables.push(child.name);
            lines_of_descent.push((each, tables));
        }
    }
    Ok(())
}

/// Takes the table that dlt makes for the array at `each` out of `children`.
fn take_table_of(root_table: &str, each: &Route, children: &mut Vec<Listed>) -> Option<Listed> {
    let wanted = names::folded(root_table) + &folded_route(each);
    let position = children.iter().position(|child| {
        let mut spellings = child.spellings().into_iter();
        spellings.any(|name| names::folded(name) == wanted)
    })?;
    Some(children.remove(position))
}

/// Keys the elements of `each` by their document's key, and by their position in each array on the
/// way. `ancestors` are the tables above theirs, from that of the documents down.
fn add_key(root: &TablePlan, each: &Route, ancestors: &[String], section: &mut TableDraft) {
    let level = each.levels();
    let mut key = Vec::new();
    let mut add = |name: &str, path: String, owner: usize, take: &str| {
        let name = section.free_column_name(name);
        let column = section.column(&name);
        column.stored.source = Some(path);
        column.stored.target = Some(PARENT_ID.to_owned());
        column.set("target_lookup", lookup(&ancestors[owner..], take));
        key.push(name);
    };
    for column in root.key.iter().map(|&index| &root.columns[index]) {
        if let Some(fields) = column.fields.each_ref().map(Option::as_ref).both() {
            let path = path_from_row(&fields.source.column.name, 0, level);
            let name = format!("document.{}", column.name);
            add(&name, path, 0, &fields.target.column.name);
        }
    }
    for outer in 1..level {
        let name = format!("position.{outer}");
        add(&name, path_from_row("#", outer, level), outer, POSITION);
    }
    section.column(POSITION).stored.source = Some("#".to_owned());
    key.push(POSITION.to_owned());
    section.key = Some(key);
}

/// The lookup, as TOML, that climbs from the last of `tables` to the first, and takes `take` there.
fn lookup(tables: &[String], take: &str) -> String {
    let mut steps = Vec::new();
    for (index, table) in tables.iter().enumerate().rev() {
        let take = if index == 0 { take } else { PARENT_ID };
        steps.push(inline_table([
            ("from", table.as_str()),
            ("match", ID),
            ("take", take),
        ]));
    }
    match &steps[..] {
        [only] => only.clone(),
        _ => format!("[{}]", steps.join(", ")),
    }
}

/// Writes the path of each column whose name dlt changed by more than its style, as it makes
/// `unit_price` of `unit-price`.
fn map_renamed_members(element: &Shape, table: &Table, section: &mut TableDraft) {
    let mut routes = Vec::new();
    find_members(element, &Route::default(), &mut routes);
    for route in routes {
        let (path, wanted) = (route.to_string(), folded_route(&route));
        let columns = table.columns.iter().map(|column| column.name.as_str());
        if wanted != names::folded(&path)
            && let Some(index) = names::find(&wanted, columns)
        {
            section.column(&table.columns[index].name).stored.source = Some(path);
        }
    }
}

/// What dlt calls the place at `route`, [`names::folded`]. An array in an array is called `list`.
fn folded_route(route: &Route) -> String {
    let mut folded = String::new();
    let mut previous = None;
    for step in &route.0 {
        match (previous, step) {
            (_, Step::Member(name)) => folded += &folded_name(name),
            (Some(&Step::Each), Step::Each) => folded += "list",
            _ => {}
        }
        previous = Some(step);
    }
    folded
}

/// What dlt's `snake_case` makes of a member's name, [`names::folded`].
fn folded_name(name: &str) -> String {
    let mut reduced = String::new();
    let mut is_in_other_run = false;
    for c in name.trim().chars() {
        let kept = match c {
            '+' | '*' => Some('x'),
            '@' => Some('a'),
            '|' => Some('l'),
            '-' | '_' => Some('_'),
            _ => c.is_ascii_alphanumeric().then_some(c),
        };
        // A run of any other characters becomes one underscore.
        if kept.is_some() || !is_in_other_run {
            reduced.push(kept.unwrap_or('_'));
        }
        is_in_other_run = kept.is_none();
    }
    let stem = reduced.trim_end_matches('_');
    names::folded(stem) + &"x".repeat(reduced.len() - stem.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_reduced_as_dlt_reduces_them() {
        for (name, column) in [
            ("unitPrice", "unit_price"),
            ("e-mail", "e_mail"),
            ("@type", "atype"),
            ("size (cm)", "size_cmx"),
            ("größe", "gr_e"),
        ] {
            assert_eq!(folded_name(name), names::folded(column));
        }
        let each = Route::parse_each("grid[][]").unwrap();
        assert_eq!(folded_route(&each), "gridlist");
    }

    #[test]
    fn a_lookup_climbs_one_table_at_a_time() {
        let tables = ["a", "a__b"].map(String::from);
        assert_eq!(
            lookup(&tables, "_id"),
            "[{ from = \"a__b\", match = \"_dlt_id\", take = \"_dlt_parent_id\" }, \
             { from = \"a\", match = \"_dlt_id\", take = \"_id\" }]"
        );
    }
}
