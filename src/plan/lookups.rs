//! Binds a column's lookups and its `references` to the tables that they read.

use std::sync::Arc;

use super::field::plain_field;
use super::schema::{Candidate, SideSchema};
use super::{Field, Locations, LookupPlan};
use crate::base::{Located, Result, Side, Sides, names};
use crate::config::section::quoted;
use crate::config::{ColumnConfig, Reference};
use crate::connect::Table;

/// The other tables that one column reads.
pub(super) struct Lookups {
    /// The column's `source_lookup` and `target_lookup`.
    pub sides: Sides<Option<LookupPlan>>,
    pub references: Option<LookupPlan>,
}

impl Lookups {
    /// The field that is compared in place of the column's own, if `side` has a lookup.
    pub fn taken_field(&self, side: Side) -> Option<&Field> {
        self.sides[side].as_ref()?.take()
    }
}

pub(super) fn bind(locations: &Locations, column: &ColumnConfig) -> Result<Lookups> {
    let mut lookups = Lookups {
        sides: Sides::default(),
        references: None,
    };
    for side in Side::BOTH {
        if let Some(lookup) = &column.lookups[side] {
            let plan = bind_one(locations, &lookup.reference, Some(&lookup.take))?;
            lookups.sides[side] = Some(plan);
        }
    }
    if let Some(reference) = &column.references {
        lookups.references = Some(bind_one(locations, reference, None)?);
    }
    Ok(lookups)
}

/// Binds a lookup, or `references` if there is no `take`.
fn bind_one(
    locations: &Locations,
    reference: &Reference,
    take: Option<&Located<String>>,
) -> Result<LookupPlan> {
    let mut wanted = vec![&reference.matched];
    wanted.extend(take);
    let table = open_table(locations, &reference.from, reference.on)?;
    let schema = SideSchema::reaching(table, reference.each.as_ref(), wanted.iter().copied())?;

    let mut candidates = Vec::new();
    for name in wanted {
        candidates.push(find_existing(&schema, name)?);
    }
    if let Some(filter) = &reference.filter {
        let others = other_columns_mentioned(&schema, &filter.text, &candidates);
        candidates.extend(others);
    }
    Ok(LookupPlan {
        from: reference.from.clone(),
        on: reference.on,
        fields: candidates
            .iter()
            .enumerate()
            .map(|(index, candidate)| plain_field(candidate, index))
            .collect(),
        input: schema.input,
        has_take: take.is_some(),
        filter: reference.filter.clone(),
        written: as_written(reference, take),
    })
}

/// Opens the table that a lookup reads.
///
/// If a section compares that table too, the lookup uses the section's file format. It also uses
/// the section's frozen file, unless the pack has one under the name `from`.
fn open_table(locations: &Locations, from: &Located<String>, side: Side) -> Result<Arc<Table>> {
    let config = locations.config;
    let section = config
        .tables
        .iter()
        .find(|table| table.stored_name(side).value == from.value);
    let format = match section {
        Some(section) => &section.formats[side],
        None => &config.formats[side],
    };
    let frozen_as = match section {
        Some(section) if !locations.is_frozen(from, side) => &section.name,
        _ => from,
    };
    locations
        .open(side, frozen_as, from, format)?
        .ok_or_else(|| locations.unknown_table(side, from))
}

/// Finds the column of `match` or `take`.
///
/// No reference could resolve through a path that no document has. So such a path is an error,
/// unless there are no documents to refer to.
fn find_existing(schema: &SideSchema, name: &Located<String>) -> Result<Candidate> {
    let nested = schema.input.nested.as_ref();
    let has_no_documents = nested.is_some_and(|nested| nested.documents.count == 0);
    match schema.find(name)? {
        Some(candidate) if candidate.exists || has_no_documents => Ok(candidate),
        _ => Err(schema.unknown(name)),
    }
}

/// The columns besides `known` that `sql` may use. It is not parsed, so any mention counts.
fn other_columns_mentioned(schema: &SideSchema, sql: &str, known: &[Candidate]) -> Vec<Candidate> {
    let sql = names::folded(sql);
    schema
        .candidates
        .iter()
        .filter(|candidate| sql.contains(&names::folded(&candidate.column.name)))
        .filter(|candidate| !known.iter().any(|other| other.origin == candidate.origin))
        .cloned()
        .collect()
}

/// Spells a lookup as an inline table, such as `{ from = "users", match = "id", on = "source" }`.
fn as_written(reference: &Reference, take: Option<&Located<String>>) -> String {
    let keys = [
        ("from", Some(&reference.from)),
        ("match", Some(&reference.matched)),
        ("take", take),
        (
            "where",
            reference.filter.as_ref().map(|filter| &filter.text),
        ),
        ("each", reference.each.as_ref()),
    ];
    let mut written = Vec::new();
    for (key, text) in keys {
        if let Some(text) = text {
            written.push(format!("{key} = {}", quoted(text)));
        }
    }
    let on = reference.on;
    format!("{{ {}, on = \"{on}\" }}", written.join(", "))
}
