//! Binding lookups and references to the tables that they read.

use super::schema::SideSchema;
use super::{Locations, LookupPlan, typing};
use crate::base::{Located, Result, Sides, names};
use crate::config::section::quoted;
use crate::config::{ColumnConfig, Reference};

pub(super) struct Lookups {
    pub sides: Sides<Option<LookupPlan>>,
    pub references: Option<LookupPlan>,
}

pub(super) fn bind(locations: &Locations, config: &ColumnConfig) -> Result<Lookups> {
    let lookups = &config.lookups;
    Ok(Lookups {
        sides: Sides::try_new(|side| {
            lookups[side]
                .as_ref()
                .map(|lookup| one(locations, &lookup.reference, Some(&lookup.take)))
                .transpose()
        })?,
        references: config
            .references
            .as_ref()
            .map(|reference| one(locations, reference, None))
            .transpose()?,
    })
}

fn one(
    locations: &Locations,
    reference: &Reference,
    take: Option<&Located<String>>,
) -> Result<LookupPlan> {
    let Reference {
        from,
        matched,
        on,
        filter,
        each,
    } = reference;
    let config = locations.config;
    let section = config
        .tables
        .iter()
        .find(|table| table.stored_name(*on).value == from.value);
    let format = section.map_or(&config.formats[*on], |section| &section.formats[*on]);
    let frozen_as = section
        .filter(|_| !locations.is_frozen(from, *on))
        .map_or(from, |section| &section.name);
    let table = locations
        .open(*on, frozen_as, from, format)?
        .ok_or_else(|| locations.unknown_table(*on, from))?;
    let schema = SideSchema::reaching(table, each.as_ref(), [matched].into_iter().chain(take))?;
    let mut candidates = Vec::new();
    for name in [matched].into_iter().chain(take) {
        // No reference could resolve through a path that nothing has, unless there is nothing to refer to.
        let is_empty = schema
            .input
            .nested
            .as_ref()
            .is_some_and(|nested| nested.documents.count == 0);
        candidates.push(
            schema
                .find(name)?
                .filter(|found| found.exists || is_empty)
                .ok_or_else(|| schema.unknown(name))?,
        );
    }
    if let Some(filter) = filter {
        let text = names::folded(&filter.text);
        let mentioned = schema
            .candidates
            .iter()
            .filter(|each| text.contains(&names::folded(&each.column.name)));
        let others: Vec<_> = mentioned
            .filter(|each| !candidates.iter().any(|known| known.origin == each.origin))
            .cloned()
            .collect();
        candidates.extend(others);
    }
    let keys = [
        ("from", Some(from)),
        ("match", Some(matched)),
        ("take", take),
        ("where", filter.as_ref().map(|filter| &filter.text)),
        ("each", each.as_ref()),
    ];
    let written: Vec<String> = keys
        .into_iter()
        .filter_map(|(key, text)| Some(format!("{key} = {}", quoted(text?))))
        .collect();
    Ok(LookupPlan {
        from: from.clone(),
        on: *on,
        fields: candidates
            .iter()
            .enumerate()
            .map(|(index, candidate)| typing::plain_field(candidate, index))
            .collect(),
        input: schema.input,
        has_take: take.is_some(),
        filter: filter.clone(),
        written: format!("{{ {}, on = \"{on}\" }}", written.join(", ")),
    })
}
