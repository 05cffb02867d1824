//! Opening a plan's tables on new connections, and asking the servers for only some keys.

use std::sync::Arc;

use super::suspect::Suspect;
use crate::base::{Error, Result, Side, Sides};
use crate::connect::{Connection, Input, Origin, Table, merge};
use crate::plan::{ColumnPlan, Field, Locations, TablePlan};
use crate::value::{Kind, Kinds, Spelling, Type, Value, read};

/// A server finds a key of these kinds by its literal, whatever its settings.
const FINDABLE: Kinds = Kinds::of(&[
    Kind::Number,
    Kind::Text,
    Kind::Uuid,
    Kind::ObjectId,
    Kind::Date,
]);

/// The values that a server is to look for in one column of the key.
pub struct KeySearch {
    /// The column's name on the server.
    name: String,
    values: Vec<Value>,
}

pub fn is_live(input: &Input) -> bool {
    input.table.server.is_some()
}

/// A search for each key column that the server of `side` can search by. With none, the table is
/// read whole, which is slower and as sound.
pub fn key_searches(plan: &TablePlan, side: Side, suspects: &[Suspect]) -> Vec<KeySearch> {
    // The parts of a merged table may have other types than its columns, by which keys are spelled.
    if !is_live(&plan.inputs[side]) || !plan.inputs[side].table.parts.is_empty() {
        return Vec::new();
    }
    plan.key
        .iter()
        .filter_map(|&index| key_search(&plan.columns[index], side, suspects))
        .collect()
}

fn key_search(column: &ColumnPlan, side: Side, suspects: &[Suspect]) -> Option<KeySearch> {
    if column.settings.any() || column.agreement.is_some() || column.has_lookup() {
        return None;
    }
    let fields = column.fields.each_ref().map(Option::as_ref).both()?;
    let name = match &fields[side].origin {
        Origin::Column(_) => &fields[side].column.name,
        Origin::Path(path) if path.level == 0 && path.members.len() == 1 => &path.members[0],
        _ => return None,
    };
    let mut values = Vec::new();
    for holder in Side::BOTH {
        for row in suspects.iter().flat_map(|suspect| &suspect.first[holder]) {
            let stored = &row[fields[holder].index];
            if !FINDABLE.has(stored.kind()) {
                return None;
            }
            // A row that its own key did not find would look deleted, and so settled.
            if holder == side {
                values.push(stored.clone());
            }
            values.extend(spellings(
                &fields[holder].layout.interpret(stored),
                fields[side],
            )?);
        }
    }
    values.sort_by_cached_key(|value| format!("{value:?}"));
    values.dedup();
    Some(KeySearch {
        name: name.clone(),
        values,
    })
}

/// The stored values of `field` that could equal `value`. `None` if they cannot be listed.
fn spellings(value: &Value, field: &Field) -> Option<Vec<Value>> {
    let text = value.to_string();
    if text.contains('\0') || !FINDABLE.has(value.kind()) {
        return None;
    }
    let stored_as =
        |as_type: &Type| as_type.store(&read(&text, &as_type.opened(), Spelling::Cell)?);
    match &field.column.value_type {
        Type::Any if value.kind() == Kind::Date => None,
        Type::Any => {
            let types = [Type::TEXT, Type::Decimal(None), Type::Uuid, Type::ObjectId];
            Some(types.iter().filter_map(stored_as).collect())
        }
        _ if field.layout.reading.is_some() => None,
        Type::Text { .. } => Some(vec![Value::Text(text)]),
        own @ (Type::Integer { .. } | Type::Decimal(_) | Type::Uuid | Type::Date) => {
            Some(Vec::from_iter(stored_as(own)))
        }
        _ => None,
    }
}

/// `plan`, with each server's tables opened through `locations`.
pub fn reopened_plan(
    plan: &TablePlan,
    locations: &Locations,
    searches: &Sides<Vec<KeySearch>>,
) -> Result<TablePlan> {
    let inputs = Sides::concurrently(|side| {
        let query = plan.queries[side].as_deref().map(String::as_str);
        reopened(locations, side, &plan.inputs[side], query, &searches[side])
    });
    let mut plan = plan.clone();
    plan.inputs = inputs.transpose()?;
    for column in &mut plan.columns {
        let lookups = [
            &mut column.lookups.source,
            &mut column.lookups.target,
            &mut column.references,
        ];
        for lookup in lookups.into_iter().flatten() {
            let mut next = Some(lookup);
            while let Some(step) = next {
                step.input = reopened(locations, step.on, &step.input, None, &[])?;
                next = step.next.as_deref_mut();
            }
        }
    }
    if let Some(follows) = &mut plan.follows {
        let parent = reopened_plan(&follows.parent, locations, &Sides::default())?;
        follows.parent = Arc::new(parent);
    }
    Ok(plan)
}

/// A server's table as it is now, narrowed by `searches`. A file stays as it was.
fn reopened(
    locations: &Locations,
    side: Side,
    input: &Input,
    query: Option<&str>,
    searches: &[KeySearch],
) -> Result<Input> {
    if !is_live(input) {
        return Ok(input.clone());
    }
    let connection = locations.connection(side)?;
    if let Some(sources) = connection.sources() {
        let mut parts = input.table.parts.clone();
        for part in parts.iter_mut().filter(|part| part.table.server.is_some()) {
            let connection = sources.named(&part.source)?;
            part.table = reopened_table(connection, &part.table, None, searches)?;
        }
        return input.over(Arc::new(merge(parts)?));
    }
    input.over(reopened_table(&*connection, &input.table, query, searches)?)
}

fn reopened_table(
    connection: &dyn Connection,
    before: &Table,
    query: Option<&str>,
    searches: &[KeySearch],
) -> Result<Arc<Table>> {
    let table = match query {
        Some(query) => Some(connection.open_query(query, &before.format)?),
        None => connection.open(before.name.as_deref().unwrap_or_default(), &before.format)?,
    };
    let table = table.and_then(Arc::into_inner);
    let Some(mut table) = table.filter(|table| declarations(table) == declarations(before)) else {
        let cause = format!("{} was dropped or altered meanwhile", before.label);
        return Err(Error::new(cause).help("run again"));
    };
    for search in searches {
        table.narrow(&search.name, &search.values);
    }
    Ok(Arc::new(table))
}

fn declarations(table: &Table) -> Vec<(&str, &str)> {
    table
        .columns
        .iter()
        .map(|column| (column.name.as_str(), column.declared.as_str()))
        .collect()
}
