//! Hides what else would give a redacted value away: the other columns that hold it, and names that
//! may be data.

use super::{ColumnPlan, Field, TablePlan};
use crate::base::{Side, names};
use crate::config::{Config, TableConfig};
use crate::connect::documents::{Path, Route, Step};
use crate::connect::{Input, Origin};
use crate::value::Type;

/// A column or path of a stored table.
///
/// Its names are folded and matched loosely, since hiding too much does no harm.
#[derive(Clone, PartialEq)]
struct StoredPlace {
    side: Side,
    /// The parts of its table's name: `sales.orders` and `orders.csv` both have `orders`.
    table: Vec<String>,
    /// The column's name, or the names along the path.
    members: Vec<String>,
}

impl StoredPlace {
    fn new<'a>(side: Side, table: &str, members: impl IntoIterator<Item = &'a str>) -> StoredPlace {
        let table = table
            .split(['.', '/', ':'])
            .filter(|part| !part.is_empty())
            .map(names::folded)
            .collect();
        StoredPlace {
            side,
            table,
            members: members.into_iter().map(names::folded).collect(),
        }
    }

    fn at_route(side: Side, table: &str, route: &Route) -> StoredPlace {
        let members = route.0.iter().filter_map(|step| match step {
            Step::Member(name) => Some(name.as_str()),
            Step::Each | Step::At(_) => None,
        });
        StoredPlace::new(side, table, members)
    }

    /// Whether this place is `outer` or lies inside it.
    fn is_inside(&self, outer: &StoredPlace) -> bool {
        let may_be_same_table = self.table.iter().all(|part| outer.table.contains(part))
            || outer.table.iter().all(|part| self.table.contains(part));
        self.side == outer.side && may_be_same_table && self.members.starts_with(&outer.members)
    }
}

/// Redacts each column that shows the values of a redacted one: under another name, in another
/// table, or through a lookup, a foreign key, a `convert` or a query.
pub(super) fn spread(config: &Config, plans: &mut [TablePlan]) {
    if config.redact || !config.redacts_anything() {
        return;
    }
    // This starts from the config, because the sections that `--table` leaves out have no plan.
    let mut hidden: Vec<StoredPlace> = config.tables.iter().flat_map(redacted_in_section).collect();
    // A newly redacted column may hide more places, so this repeats until a round adds none.
    loop {
        let count_before = hidden.len();
        for plan in plans.iter_mut() {
            spread_in_table(plan, &mut hidden);
        }
        if hidden.len() == count_before {
            break;
        }
    }
    let redacts_a_type = config.types.iter().any(|(_, section)| section.redact);
    for plan in plans {
        plan.stores_redacted = redacts_a_type || stores_any(plan, &hidden);
    }
}

/// Whether one of the `hidden` places is in a table that the plan reads.
fn stores_any(plan: &TablePlan, hidden: &[StoredPlace]) -> bool {
    for side in Side::BOTH {
        let tables = plan.inputs[side].table.stored_tables();
        for name in tables.filter_map(|table| table.name.as_ref()) {
            let table = StoredPlace::new(side, name, []);
            if hidden.iter().any(|place| place.is_inside(&table)) {
                return true;
            }
        }
    }
    false
}

/// Redacts the table's columns that show something in `hidden`, and adds their own places to it.
fn spread_in_table(plan: &mut TablePlan, hidden: &mut Vec<StoredPlace>) {
    for index in 0..plan.columns.len() {
        let column = &plan.columns[index];
        let places = places_of_column(plan, column);
        let must_hide = column.redact
            || places
                .iter()
                .any(|place| shows_hidden(column, place, hidden))
            || may_come_from_query(plan, column, hidden)
            || converts_redacted_column(plan, column);
        if !must_hide {
            continue;
        }
        plan.columns[index].redact = true;
        for place in places {
            if !hidden.contains(&place) {
                hidden.push(place);
            }
        }
    }
}

/// Whether `place`, which `column` reads, lies inside a hidden place or has one inside it.
fn shows_hidden(column: &ColumnPlan, place: &StoredPlace, hidden: &[StoredPlace]) -> bool {
    // An object whose members are columns of their own shows none of them.
    let shows_members = !column.is_container();
    hidden
        .iter()
        .any(|other| place.is_inside(other) || (shows_members && other.is_inside(place)))
}

/// The places of the columns that `section` itself marks with `redact`.
fn redacted_in_section(section: &TableConfig) -> Vec<StoredPlace> {
    let mut places = Vec::new();
    for column in section.columns.iter().filter(|column| column.redact) {
        for side in Side::BOTH {
            let name = column.stored[side].as_ref().unwrap_or(&column.name);
            let each = match &section.each[side] {
                Some(each) => Route::parse_each(each).unwrap_or_default(),
                None => Route::default(),
            };
            for table in section.stored_names(side) {
                places.push(match Path::parse(name, &each) {
                    Ok(path) => StoredPlace::at_route(side, table, &path.route(&each)),
                    Err(_) => StoredPlace::new(side, table, [name.as_str()]),
                });
            }
        }
    }
    places
}

/// Every stored place that holds the column's values: its own fields, the columns that its foreign
/// keys refer to, and the `match` and `take` of its lookups.
fn places_of_column(plan: &TablePlan, column: &ColumnPlan) -> Vec<StoredPlace> {
    let mut places = Vec::new();
    for side in Side::BOTH {
        let Some(field) = &column.fields[side] else {
            continue;
        };
        let input = &plan.inputs[side];
        places.extend(places_of_field(side, input, field));
        for key in &input.table.foreign_keys {
            for (referring, referenced) in key.columns.iter().zip(&key.referenced) {
                if *referring == field.column.name {
                    places.push(StoredPlace::new(side, &key.table, [referenced.as_str()]));
                }
            }
        }
    }
    for lookup in column.lookups_and_references() {
        let matched = lookup.fields.first();
        for field in [matched, lookup.own_take()].into_iter().flatten() {
            places.extend(places_of_field(lookup.on, &lookup.input, field));
        }
    }
    places
}

/// The stored places that one field reads. A query has none, and nor has an element's position.
fn places_of_field(side: Side, input: &Input, field: &Field) -> Vec<StoredPlace> {
    let mut places = Vec::new();
    for table in input.table.stored_tables() {
        if let Some(name) = &table.name {
            places.extend(places_in_table(side, name, input, field));
        }
    }
    places
}

/// As [`places_of_field`], in one of the tables that `input` reads.
fn places_in_table(side: Side, table: &str, input: &Input, field: &Field) -> Vec<StoredPlace> {
    match (field.origin.path(), &input.nested) {
        (Some(path), _) if path.position => Vec::new(),
        // In the rows of an unpivot, `value` may come from any listed field, and `name` from none.
        (Some(path), Some(nested)) if path.level > 0 && !nested.unpivoted.is_empty() => {
            if path.members.first().is_some_and(|name| name != "value") {
                return Vec::new();
            }
            nested
                .unpivoted
                .iter()
                .map(|route| StoredPlace::at_route(side, table, route))
                .collect()
        }
        (Some(path), Some(nested)) => vec![StoredPlace::at_route(
            side,
            table,
            &path.route(&nested.each),
        )],
        _ => vec![StoredPlace::new(side, table, [field.column.name.as_str()])],
    }
}

/// Whether a query of the table may put a hidden value into `column`.
///
/// SQL is not traced. So a query that mentions a hidden name taints all of its columns, and a query
/// with a `*` taints the column of that name.
fn may_come_from_query(plan: &TablePlan, column: &ColumnPlan, hidden: &[StoredPlace]) -> bool {
    for place in hidden {
        if let Some(query) = &plan.queries[place.side]
            && let Some(name) = place.members.last()
            && (names::is_mentioned(name, query)
                || (query.contains('*') && names::folded(&column.name) == *name))
        {
            return true;
        }
    }
    false
}

/// Whether the `convert` of `column` mentions a redacted column of its table.
fn converts_redacted_column(plan: &TablePlan, column: &ColumnPlan) -> bool {
    let Some(convert) = column.convert() else {
        return false;
    };
    plan.columns
        .iter()
        .any(|other| other.redact && names::is_mentioned(&other.name, &convert.text))
}

/// Renames each redacted column whose name may be data: a member of an object, as in
/// `acl."ann@example.com"`, or a cell of a first row that may not be a header.
///
/// Under `--redact`, it does the same for the table's uncompared paths.
pub(super) fn hide_names(config: &Config, plan: &mut TablePlan) {
    let has_header = first_row_is_header(plan);
    for (index, column) in plan.columns.iter_mut().enumerate() {
        if column.redact && name_may_be_data(config, column, has_header) {
            let stand_in = stand_in_name(&column.name, index);
            column.hidden_name = Some(std::mem::replace(&mut column.name, stand_in));
        }
    }
    if !config.redact {
        return;
    }
    for (index, uncompared) in plan.uncompared_paths.iter_mut().enumerate() {
        let path = uncompared.path.trim_start_matches("$.");
        if !is_identifier(path) {
            uncompared.shown = stand_in_name(path, plan.columns.len() + index);
        }
    }
}

/// Whether a file's first row is shown to be a header: by the config, or because most columns pair
/// with a side that has real names.
fn first_row_is_header(plan: &TablePlan) -> bool {
    let is_typed = |field: &Field| field.column.value_type != Type::Untyped;
    let confirmed = plan
        .columns
        .iter()
        .filter(|column| column.is_paired() && column.fields.iter().flatten().any(is_typed))
        .count();
    plan.has_known_header || 2 * confirmed > plan.columns.len()
}

/// Whether neither the config nor a side's schema has the column's name.
fn name_may_be_data(config: &Config, column: &ColumnPlan, has_header: bool) -> bool {
    let file = config.file.as_ref();
    let is_in_config =
        column.place.is_some() || file.is_some_and(|file| file.text.contains(column.name.as_str()));
    let mut fields = column.fields.iter().flatten();
    !is_in_config && !fields.any(|field| is_named_by_schema(field, has_header))
}

/// Whether the field's name was chosen by whoever designed its table or documents.
fn is_named_by_schema(field: &Field, has_header: bool) -> bool {
    let is_declared = !matches!(field.column.value_type, Type::Untyped | Type::Any);
    if is_declared {
        return true;
    }
    match &field.origin {
        Origin::Column(_) => has_header,
        Origin::Blank => true,
        Origin::Path(path) | Origin::Container(path) => {
            path.members.len() <= 1 && is_identifier(&field.column.name)
        }
    }
}

/// Whether `name` looks as people name fields. Addresses, numbers and most other data do not.
fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit()) && name.chars().all(names::is_word_character)
}

/// The name that is shown in place of `name`, such as `acl.[redacted 3]` for a member of `acl`.
fn stand_in_name(name: &str, index: usize) -> String {
    let number = index + 1;
    match name.split_once('.') {
        Some((outer, _)) if is_identifier(outer) => format!("{outer}.[redacted {number}]"),
        _ => format!("[redacted {number}]"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_keeps_only_an_outer_name_that_is_no_data() {
        assert_eq!(stand_in_name("acl.ann", 2), "acl.[redacted 3]");
        assert_eq!(stand_in_name("ann@example.com", 0), "[redacted 1]");
    }

    #[test]
    fn a_member_is_inside_its_object_however_the_table_is_spelled() {
        let object = StoredPlace::new(Side::Source, "orders", ["address"]);
        let member = StoredPlace::new(Side::Source, "sales.orders", ["Address", "city"]);
        assert!(member.is_inside(&object));
        assert!(!object.is_inside(&member));
    }
}
