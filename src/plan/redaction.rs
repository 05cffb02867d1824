//! What else has to be hidden for a redacted value to stay hidden: the other columns that hold it, and names that
//! may be data.

use super::{ColumnPlan, Field, TablePlan};
use crate::base::{Side, names};
use crate::config::{Config, TableConfig};
use crate::connect::documents::{Path, Route, Step};
use crate::connect::{Input, Origin};
use crate::value::Type;

/// A column or path of a stored table. Names are folded, since hiding too much does no harm.
#[derive(Clone, PartialEq)]
struct Place {
    side: Side,
    /// The parts of its table's name: `sales.orders` and `orders.csv` both have `orders`.
    table: Vec<String>,
    members: Vec<String>,
}

impl Place {
    fn new<'a>(side: Side, table: &str, members: impl IntoIterator<Item = &'a str>) -> Place {
        let table = table
            .split(['.', '/'])
            .filter(|part| !part.is_empty())
            .map(names::folded)
            .collect();
        Place {
            side,
            table,
            members: members.into_iter().map(names::folded).collect(),
        }
    }

    fn at(side: Side, table: &str, route: &Route) -> Place {
        let members = route.0.iter().filter_map(|step| {
            if let Step::Member(name) = step {
                Some(&**name)
            } else {
                None
            }
        });
        Place::new(side, table, members)
    }

    fn is_inside(&self, outer: &Place) -> bool {
        let covers =
            |one: &Place, other: &Place| one.table.iter().all(|part| other.table.contains(part));
        self.side == outer.side
            && (covers(self, outer) || covers(outer, self))
            && self.members.starts_with(&outer.members)
    }
}

/// Redacts each column that shows the values of a redacted one: under another name, in another table, or through a
/// lookup, a foreign key, a `convert` or a query.
pub(super) fn spread(config: &Config, plans: &mut [TablePlan]) {
    if config.redact || !config.redacts_anything() {
        return;
    }
    // Sections that `--table` leaves out have no plan.
    let mut hidden: Vec<Place> = config.tables.iter().flat_map(written_places).collect();
    loop {
        let known = hidden.len();
        for plan in plans.iter_mut() {
            for index in 0..plan.columns.len() {
                let (column, places) = (&plan.columns[index], places(plan, &plan.columns[index]));
                // An object whose members are columns of their own shows none of them.
                let shows = |own: &Place, other: &Place| {
                    own.is_inside(other) || !column.is_container() && other.is_inside(own)
                };
                let is_shown = places
                    .iter()
                    .any(|own| hidden.iter().any(|other| shows(own, other)));
                if column.redact || is_shown || is_computed_from(plan, column, &hidden) {
                    plan.columns[index].redact = true;
                    let new: Vec<Place> = places
                        .into_iter()
                        .filter(|place| !hidden.contains(place))
                        .collect();
                    hidden.extend(new);
                }
            }
        }
        if hidden.len() == known {
            return;
        }
    }
}

fn written_places(section: &TableConfig) -> Vec<Place> {
    let mut places = Vec::new();
    for column in section.columns.iter().filter(|column| column.redact) {
        for side in Side::BOTH {
            let (table, name) = (
                section.stored_name(side),
                column.stored[side].as_ref().unwrap_or(&column.name),
            );
            let each = section.each[side]
                .as_ref()
                .and_then(|each| Route::parse_each(each).ok())
                .unwrap_or_default();
            places.push(match Path::parse(name, &each) {
                Ok(path) => Place::at(side, table, &path.route(&each)),
                Err(_) => Place::new(side, table, [name.as_str()]),
            });
        }
    }
    places
}

/// Every stored place that holds the column's values.
fn places(plan: &TablePlan, column: &ColumnPlan) -> Vec<Place> {
    let mut places = Vec::new();
    for side in Side::BOTH {
        let (input, Some(field)) = (&plan.inputs[side], &column.fields[side]) else {
            continue;
        };
        places.extend(places_of_field(side, input, field));
        for key in &input.table.foreign_keys {
            let referenced = key
                .columns
                .iter()
                .zip(&key.referenced)
                .filter(|(own, _)| **own == field.column.name);
            places
                .extend(referenced.map(|(_, name)| Place::new(side, &key.table, [name.as_str()])));
        }
    }
    for lookup in column.lookups.iter().chain([&column.references]).flatten() {
        for field in lookup.fields.iter().take(1 + usize::from(lookup.has_take)) {
            places.extend(places_of_field(lookup.on, &lookup.input, field));
        }
    }
    places
}

fn places_of_field(side: Side, input: &Input, field: &Field) -> Vec<Place> {
    let Some(table) = &input.table.name else {
        return Vec::new();
    };
    match (field.origin.path(), &input.nested) {
        (Some(path), _) if path.position => Vec::new(),
        (Some(path), Some(nested)) if path.level > 0 && !nested.unpivoted.is_empty() => {
            let is_value = path.members.first().is_none_or(|name| name == "value");
            nested
                .unpivoted
                .iter()
                .filter(|_| is_value)
                .map(|route| Place::at(side, table, route))
                .collect()
        }
        (Some(path), Some(nested)) => vec![Place::at(side, table, &path.route(&nested.each))],
        _ => vec![Place::new(side, table, [field.column.name.as_str()])],
    }
}

/// SQL is not traced, so a mention of a hidden name is enough.
fn is_computed_from(plan: &TablePlan, column: &ColumnPlan, hidden: &[Place]) -> bool {
    let mentions = |sql: &str, name: &str| {
        let mut words = sql
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .map(names::folded);
        let is_one_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if is_one_word {
            words.any(|word| word == names::folded(name))
        } else {
            names::folded(sql).contains(&names::folded(name))
        }
    };
    let in_query = |place: &Place| {
        let query = plan.queries[place.side].as_ref().zip(place.members.last());
        query.is_some_and(|(query, name)| {
            mentions(query, name) || query.contains('*') && names::folded(&column.name) == *name
        })
    };
    let in_convert = |other: &ColumnPlan| {
        other.redact
            && column
                .convert()
                .is_some_and(|convert| mentions(&convert.text, &other.name))
    };
    hidden.iter().any(in_query) || plan.columns.iter().any(in_convert)
}

/// Renames each redacted column whose name may be data: a member of an object, as in `acl."ann@example.com"`, or a
/// cell of a first row that may not be a header.
pub(super) fn hide_names(config: &Config, plan: &mut TablePlan) {
    let is_written = |name: &str| {
        config
            .file
            .as_ref()
            .is_some_and(|file| file.text.contains(name))
    };
    let is_declared = |field: &Field| !matches!(field.column.value_type, Type::Untyped | Type::Any);
    // A first row is a header if the config, or a side that has real names, calls a column as it does.
    let is_confirmed = |column: &&ColumnPlan| {
        column.is_paired()
            && column
                .fields
                .iter()
                .flatten()
                .any(|field| field.column.value_type != Type::Untyped)
    };
    let has_header = plan.has_known_header
        || 2 * plan.columns.iter().filter(is_confirmed).count() > plan.columns.len();
    let is_schema = |field: &Field| match &field.origin {
        _ if is_declared(field) => true,
        Origin::Column(_) => has_header,
        Origin::Path(path) | Origin::Container(path) => {
            path.members.len() <= 1 && is_identifier(&field.column.name)
        }
    };
    for (index, column) in plan
        .columns
        .iter_mut()
        .enumerate()
        .filter(|(_, column)| column.redact)
    {
        let is_known = column.place.is_some() || is_written(&column.name);
        if !is_known && !column.fields.iter().flatten().any(is_schema) {
            let hidden = hidden_name(&column.name, index);
            column.hidden_name = Some(std::mem::replace(&mut column.name, hidden));
        }
    }
    for (index, stray) in plan
        .uncompared_paths
        .iter_mut()
        .enumerate()
        .filter(|_| config.redact)
    {
        if !is_identifier(stray.path.trim_start_matches("$.")) {
            stray.shown = hidden_name(
                stray.path.trim_start_matches("$."),
                plan.columns.len() + index,
            );
        }
    }
}

/// People name fields so. Addresses, numbers and most other data look different.
fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// `acl.[redacted 3]` for a member of `acl`.
fn hidden_name(name: &str, index: usize) -> String {
    let outer = name
        .split_once('.')
        .map(|(outer, _)| outer)
        .filter(|outer| is_identifier(outer));
    format!(
        "{}[redacted {}]",
        outer.map_or(String::new(), |outer| format!("{outer}.")),
        index + 1
    )
}
