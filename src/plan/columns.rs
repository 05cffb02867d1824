//! Turns an opened table into its plan: pairs the columns, settles their types and finds the key.

use std::collections::HashMap;

use super::claims::Claims;
use super::pair::ColumnPair;
use super::schema::{Candidate, MAX_COLUMNS, SideSchema, check_column_count};
use super::{
    ColumnPlan, Locations, TablePlan, by_name, first_rows, ignore, key, leeway, lookups, maps,
    typing,
};
use crate::base::{Error, Located, RedactableText, Result, Side, Sides, names};
use crate::config::{ColumnConfig, Config, TableConfig};
use crate::connect::Origin;
use crate::connect::documents::Path;
use crate::value::{Kind, Precision, Type};

/// Plans one table. What depends on the other tables, such as its uncompared paths, is added later.
pub(super) fn bind(
    locations: &Locations,
    section: &TableConfig,
    schemas: &Sides<SideSchema>,
    claims: &Claims,
) -> Result<TablePlan> {
    let config = locations.config;
    let mut notes: Vec<RedactableText> = schemas
        .iter()
        .flat_map(|schema| schema.input.table.notes.clone())
        .collect();
    let pairs = pair_columns(config, section, schemas, claims, &mut notes)?;

    let mut all_lookups = Vec::new();
    for pair in &pairs {
        all_lookups.push(lookups::bind(locations, pair, &pairs)?);
    }
    let mut next_indexes = Sides::default();
    let mut columns = Vec::new();
    for (pair, lookups) in pairs.into_iter().zip(all_lookups) {
        columns.push(typing::settle(
            config,
            pair,
            lookups,
            schemas,
            &mut next_indexes,
        )?);
    }

    lookups::keep_exact_takes(&mut columns);

    let key = key::choose(config, section, schemas, &columns, &mut notes)?;
    let names_a_column = user_names_a_column(config, section, &columns);
    if !names_a_column {
        first_rows::check_titles(schemas)?;
    }
    leeway::check_distances(&mut columns, &key, section)?;
    notes.extend(idle_zone_notes(section, &columns));
    if let Some(note) = server_text_note(&columns) {
        notes.push(note.into());
    }
    Ok(TablePlan {
        name: section.name.value.clone(),
        inputs: schemas.each_ref().map(|schema| schema.input.clone()),
        columns,
        key,
        agreement: section.agreement.clone(),
        follows: None,
        exceptions: config
            .accepted
            .as_ref()
            .and_then(|file| file.of_table(&section.name)),
        settings: section.settings.clone(),
        queries: section.queries.clone(),
        uncompared_paths: Vec::new(),
        covered: Sides::default(),
        stores_redacted: false,
        notes,
        has_section: section.name.place.is_some(),
        readings: section.layout_written(),
        has_known_header: names_a_column && !schemas.iter().any(first_rows::header_may_be_data),
    })
}

/// Names each zone that a column's own section sets for a side whose timestamps have theirs already.
fn idle_zone_notes(section: &TableConfig, columns: &[ColumnPlan]) -> Vec<RedactableText> {
    let mut notes = Vec::new();
    for written in section
        .columns
        .iter()
        .filter(|written| written.zones.iter().any(Option::is_some))
    {
        let Some(column) = columns
            .iter()
            .find(|column| column.name == written.name.value)
        else {
            continue;
        };
        let counts_days = column.rule.leeway.precision == Some(Precision::Day);
        let has_own_zone = |side: &Side| {
            let field = column.fields[*side].as_ref();
            field.is_some_and(|field| field.column.value_type.kind() == Kind::Instant)
        };
        let mut sides = Side::BOTH
            .into_iter()
            .filter(|side| written.zones[*side].is_some())
            .peekable();
        if !counts_days
            && !column.has_lookup()
            && sides.peek().is_some()
            && sides.all(|side| has_own_zone(&side))
        {
            let note = format!(
                "The zone that is set for {} changes nothing, since those timestamps have a zone of their own.",
                column.name
            );
            notes.push(note.into());
        }
    }
    notes
}

/// Pairs the columns that have a section, then the others by name, and marks those to ignore.
fn pair_columns(
    config: &Config,
    section: &TableConfig,
    schemas: &Sides<SideSchema>,
    claims: &Claims,
    notes: &mut Vec<RedactableText>,
) -> Result<Vec<ColumnPair>> {
    let mut pairs = Vec::new();
    for column in &section.columns {
        pairs.push(pair_configured(column, section, schemas, notes)?);
    }
    let key_names = section.key.as_deref().unwrap_or(&[]);
    by_name::add_pairs(&mut pairs, schemas, claims, section);
    let mut paired_by_name = pairs.split_off(section.columns.len());
    maps::collapse(
        &mut paired_by_name,
        MAX_COLUMNS.saturating_sub(pairs.len()),
        key_names,
    );
    pairs.append(&mut paired_by_name);
    first_rows::check_names(schemas, &pairs[section.columns.len()..])?;
    ignore::apply_all(&mut pairs, config, section, schemas, notes)?;
    ignore::extend_to_containers(&mut pairs);
    check_column_limit(&pairs, schemas)?;
    if schemas.iter().any(|schema| {
        schema.candidates.len() >= MAX_COLUMNS
            || schema.candidates.iter().any(|candidate| candidate.is_map)
    }) {
        notes.extend(maps::notes(&pairs));
    }
    sort_in_stored_order(&mut pairs, schemas);
    Ok(pairs)
}

/// Finds both sides of a column that has a section.
fn pair_configured(
    column: &ColumnConfig,
    section: &TableConfig,
    schemas: &Sides<SideSchema>,
    notes: &mut Vec<RedactableText>,
) -> Result<ColumnPair> {
    let stored = Sides::new(|side| column.stored[side].as_ref().unwrap_or(&column.name));
    let mut candidates = Sides::try_new(|side| schemas[side].find(stored[side]))?;
    let is_unchecked = column
        .agreement
        .as_ref()
        .is_some_and(|agreement| agreement.unchecked);
    let ignored = &section.settings.ignore;
    let is_left_out = is_unchecked || ignored.iter().any(|name| name.value == column.name.value);
    for side in Side::BOTH {
        if candidates[side].as_ref().is_some_and(|found| found.exists) {
            continue;
        }
        let other_has_it = candidates[side.other()]
            .as_ref()
            .is_some_and(|other| other.exists);
        // If the section gives this side a name of its own, that name is meant to be found.
        let may_be_one_sided = other_has_it && column.stored[side].is_none();
        let is_only_an_input = side == Side::Target
            && column.derive().is_none()
            && (section.split || section.may_derive_from(&column.name));
        if may_be_one_sided && side == Side::Source && column.derive().is_some() {
            candidates.source = candidates.target.as_ref().map(Candidate::blank);
        } else if may_be_one_sided && (is_left_out || is_only_an_input) {
            candidates[side] = None;
        } else if candidates[side].is_some() {
            notes.push(no_such_path_note(&schemas[side], side, stored[side]));
        } else if may_be_one_sided {
            return Err(maybe_renamed_error(&schemas[side], side, stored[side]));
        } else {
            return Err(schemas[side].unknown(stored[side]));
        }
    }
    if let Some(lookup) = column.lookups.source.first()
        && candidates
            .source
            .as_ref()
            .is_some_and(|own| own.origin == Origin::Blank)
    {
        return Err(lookup.take.blame(schemas.source.unknown(stored.source)));
    }
    Ok(ColumnPair {
        config: column.clone(),
        candidates,
        ignored: None,
    })
}

fn no_such_path_note(schema: &SideSchema, side: Side, path: &str) -> RedactableText {
    let note = RedactableText::from(format!("No document of the {side} has the path `{path}`."));
    match names::nearest(path, schema.names()) {
        Some(nearest) => note
            .words(" The nearest is `")
            .any_data(nearest)
            .words("`."),
        None => note,
    }
}

/// The error for a column that `side` lacks and the other side has.
fn maybe_renamed_error(schema: &SideSchema, side: Side, name: &Located<String>) -> Error {
    let error = schema.unknown(name);
    let help = match &error.help {
        Some(nearest) => nearest.clone().words("; "),
        None => RedactableText::default(),
    };
    let advice = format!("if the column was renamed, set {side} = \"…\" for it");
    error.help(help.words(advice))
}

fn check_column_limit(pairs: &[ColumnPair], schemas: &Sides<SideSchema>) -> Result<()> {
    for side in Side::BOTH {
        let on_side = pairs.iter().filter(|pair| pair.candidates[side].is_some());
        check_column_count(&schemas[side].input.table, on_side.count())?;
    }
    Ok(())
}

/// An [`Origin`] as the key of a map. An object has the same key whether or not it is a container.
#[derive(PartialEq, Eq, Hash)]
enum OriginKey {
    Column(usize),
    Path(Path),
    Blank,
}

impl OriginKey {
    fn new(origin: &Origin) -> OriginKey {
        match origin {
            Origin::Column(index) => OriginKey::Column(*index),
            Origin::Blank => OriginKey::Blank,
            Origin::Path(path) | Origin::Container(path) => OriginKey::Path(path.clone()),
        }
    }
}

/// Sorts the columns as the source lists them. The others follow, as the target lists them.
fn sort_in_stored_order(pairs: &mut [ColumnPair], schemas: &Sides<SideSchema>) {
    let positions = schemas.each_ref().map(candidate_positions);
    let position = |pair: &ColumnPair, side: Side| {
        let candidate = pair.candidates[side].as_ref()?;
        positions[side]
            .get(&OriginKey::new(&candidate.origin))
            .copied()
    };
    pairs.sort_by_cached_key(|pair| {
        Side::BOTH.map(|side| position(pair, side).unwrap_or(usize::MAX))
    });
}

fn candidate_positions(schema: &SideSchema) -> HashMap<OriginKey, usize> {
    let mut positions = HashMap::new();
    for (index, candidate) in schema.candidates.iter().enumerate() {
        positions
            .entry(OriginKey::new(&candidate.origin))
            .or_insert(index);
    }
    positions
}

/// Whether the section or `--key` names one of the columns, which shows where a file's header is.
fn user_names_a_column(config: &Config, section: &TableConfig, columns: &[ColumnPlan]) -> bool {
    !section.columns.is_empty()
        || section.key.as_ref().is_some_and(|names| !names.is_empty())
        || config
            .key
            .iter()
            .any(|name| key::find_column(columns, name).is_some())
}

/// A note that lists the columns that are compared as their server prints them, if there are any.
fn server_text_note(columns: &[ColumnPlan]) -> Option<String> {
    let mut listed = Vec::new();
    for column in columns.iter().filter(|column| column.is_paired()) {
        let mut fields = column.fields.iter().flatten();
        if fields.any(|field| is_server_text(&field.column.value_type)) {
            listed.push(column.name.as_str());
        }
    }
    if listed.is_empty() {
        return None;
    }
    Some(format!(
        "Compared by the server's own text, as the type has no other rule: {}.",
        listed.join(", ")
    ))
}

fn is_server_text(value_type: &Type) -> bool {
    match value_type {
        Type::Array(element) => **element == Type::ServerText,
        other => *other == Type::ServerText,
    }
}
