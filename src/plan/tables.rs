//! Decides which tables are compared, and takes them through the steps of planning.

use std::collections::{HashMap, HashSet};

use super::claims::Claims;
use super::key::find_column;
use super::opening::{self, Opened};
use super::pairing::{Pairing, pair_tables};
use super::schema::SideSchema;
use super::{
    Entry, Locations, TablePlan, columns, coverage, follows, parent_values, redaction, split,
};
use crate::base::{Error, Located, Result, Side, Sides};
use crate::config::TableConfig;

/// A section, and its two opened sides.
type OpenTable<'a> = (&'a TableConfig, Sides<SideSchema>);

/// The names of all that [`plan`] would make an entry for. No table is opened.
pub fn table_names(locations: &Locations) -> Result<Vec<String>> {
    let sections = &locations.config.tables;
    if sections.is_empty() {
        return Ok(pair_tables(locations)?
            .into_iter()
            .map(|pairing| pairing.name)
            .collect());
    }
    Ok(sections
        .iter()
        .map(|section| section.name.value.clone())
        .collect())
}

/// Plans the tables named in `only`, or all tables if it is empty.
///
/// A mistake in the config, or a location that cannot be reached, fails the whole plan. Any other
/// error makes only its own table an [`Entry::Unreadable`].
pub fn plan(locations: &Locations, only: &[Located<String>]) -> Result<Vec<Entry>> {
    let config = locations.config;
    let mut sections = config.tables.clone();
    let mut entries = Vec::new();
    if sections.is_empty() {
        for pairing in pair_tables(locations)? {
            match section_for(locations, pairing) {
                Ok(section) => sections.push(section),
                Err(entry) => entries.push(*entry),
            }
        }
    }
    check_tables_exist(only, &sections, &entries)?;
    let asked: HashSet<&str> = only.iter().map(|name| name.as_str()).collect();
    let is_asked = |name: &str| asked.is_empty() || asked.contains(name);

    let opened = open_sections(locations, &sections, is_asked, &mut entries)?;
    let claims = Claims::gather(&opened)?;
    let mut plans = Vec::new();
    for (section, schemas) in &opened {
        match columns::bind(locations, section, schemas, &claims) {
            Ok(plan) => plans.push(plan),
            Err(error) => entries.push(opening::unreadable_entry(section, error)?),
        }
    }

    check_key_was_found(&config.key, &plans)?;
    let mut plans = with_parents(plans, &sections, &mut entries)?;
    split::share_columns(&mut plans, &sections)?;
    coverage::find_uncompared_paths(&mut plans, is_asked);
    parent_values::assign(&mut plans);
    redaction::spread(config, &mut plans);
    for mut plan in plans {
        redaction::hide_names(config, &mut plan);
        entries.push(Entry::Paired(Box::new(plan)));
    }

    entries.retain(|entry| is_asked(entry.name()));
    sort_in_section_order(&mut entries, &sections);
    if entries.iter().all(|entry| entry.note().is_some()) {
        return Err(Error::new("there is no table to compare")
            .help("check `source` and `target`, and what is agreed `unchecked`"));
    }
    Ok(entries)
}

/// Gives each plan the parent that it follows. One whose parent is unreadable goes to `entries`.
fn with_parents(
    plans: Vec<TablePlan>,
    sections: &[TableConfig],
    entries: &mut Vec<Entry>,
) -> Result<Vec<TablePlan>> {
    let bound = Vec::from_iter(plans.iter().map(|plan| follows::bind(plan, &plans)));
    let mut readable = Vec::new();
    for (plan, follows) in plans.into_iter().zip(bound) {
        match follows {
            Ok(follows) => readable.push(TablePlan { follows, ..plan }),
            Err(error) => {
                let section = sections.iter().find(|own| own.name.value == plan.name);
                let section = section.ok_or_else(|| Error::bug("a plan has no section"))?;
                entries.push(opening::unreadable_entry(section, error)?);
            }
        }
    }
    Ok(readable)
}

/// Makes the section for a table that was paired by name.
///
/// A table that is excused, or that only one side has, gets no section. Its entry is the `Err`.
fn section_for(locations: &Locations, pairing: Pairing) -> Result<TableConfig, Box<Entry>> {
    let config = locations.config;
    let Pairing { name, listed } = pairing;
    let source = listed.source.as_ref().map(|table| table.name.clone());
    for table in listed.iter().flatten() {
        if let Some(why) = config.why_unchecked(&table.spellings()) {
            return Err(Box::new(Entry::Excused {
                name,
                source,
                why: why.value.clone(),
            }));
        }
    }
    for side in Side::BOTH {
        if listed[side.other()].is_some() {
            continue;
        }
        let stored = listed[side].as_ref().map_or("", |table| &table.name);
        let entry = one_sided_entry(locations, side, &name, stored, source.clone());
        return Err(Box::new(entry.unwrap_or_else(|error| Entry::Unreadable {
            name,
            source,
            error,
        })));
    }
    let mut section = TableConfig::named(Located::nowhere(name), config.formats.clone());
    section.stored = listed.map(|table| table.map(|table| Located::nowhere(table.name)));
    Ok(section)
}

/// Makes the entry for the table `stored`, which only `side` has.
fn one_sided_entry(
    locations: &Locations,
    side: Side,
    name: &str,
    stored: &str,
    source: Option<String>,
) -> Result<Entry> {
    let connection = locations.connection(side)?;
    let format = &locations.config.formats[side];
    // A collection comes into being with its first document, so an empty table leaves none.
    if locations.connection(side.other())?.holds_collections()
        && let Some(table) = locations.open(side, name, stored, format)?
        && !table.has_rows()?
    {
        return Ok(Entry::Empty {
            name: name.to_owned(),
            side,
        });
    }
    Ok(Entry::Unpaired {
        name: name.to_owned(),
        side,
        source,
        label: format!("{stored} in {}", connection.label()),
    })
}

/// Refuses a name in `only` that no table has.
fn check_tables_exist(
    only: &[Located<String>],
    sections: &[TableConfig],
    entries: &[Entry],
) -> Result<()> {
    let known = sections
        .iter()
        .map(|section| section.name.as_str())
        .chain(entries.iter().map(Entry::name));
    let known_set: HashSet<&str> = known.clone().collect();
    if let Some(name) = only.iter().find(|name| !known_set.contains(name.as_str())) {
        let cause = format!("there is no table `{name}` to compare");
        return Err(name.blame(Error::unknown(cause, name, known)));
    }
    Ok(())
}

/// Opens the sections that were asked for, and adds those that are not compared to `entries`.
///
/// It also opens the sections that their plans depend on.
fn open_sections<'a>(
    locations: &Locations,
    sections: &'a [TableConfig],
    is_asked: impl Fn(&str) -> bool,
    entries: &mut Vec<Entry>,
) -> Result<Vec<OpenTable<'a>>> {
    let (asked, mut others): (Vec<&TableConfig>, Vec<&TableConfig>) = sections
        .iter()
        .partition(|section| is_asked(section.name.as_str()));
    opening::prepare(locations, &asked);
    let mut opened: Vec<OpenTable<'a>> = Vec::new();
    for section in asked {
        match opening::open(locations, section)? {
            Opened::Ready(schemas) => opened.push((section, *schemas)),
            Opened::NotCompared(entry) => entries.push(entry),
        }
    }
    // What one of these depends on is needed too, as a parent's own parent is.
    while let Some(position) = others
        .iter()
        .position(|section| opened.iter().any(|table| depends_on(table, section)))
    {
        let section = others.remove(position);
        if let Opened::Ready(schemas) = opening::open(locations, section)? {
            opened.push((section, *schemas));
        }
    }
    Ok(opened)
}

/// Whether `table` follows `section`, or shares its source's columns or its documents with it.
/// Whether a path is compared depends on every table that its collection feeds.
fn depends_on(table: &OpenTable, section: &TableConfig) -> bool {
    let (own, schemas) = table;
    let follows = own.follows();
    if follows.is_some_and(|follows| follows.parent.value == section.name.value) {
        return true;
    }
    if own.split && section.split {
        return true;
    }
    Side::BOTH.into_iter().any(|side| {
        schemas[side].input.nested.is_some() && section.stored_names(side) == own.stored_names(side)
    })
}

/// Refuses a `--key` that fits no table. The error says what the first table lacks.
fn check_key_was_found(key: &[String], plans: &[TablePlan]) -> Result<()> {
    let fits_a_table = plans.iter().any(|plan| missing_column(plan, key).is_none());
    if !fits_a_table
        && let Some(plan) = plans.first()
        && let Some(name) = missing_column(plan, key)
    {
        let cause = format!("--key: {} has no column `{name}`", plan.name);
        return Err(Error::unknown(cause, name, plan.column_names()));
    }
    Ok(())
}

/// The first of `names` that is no column of `plan`.
fn missing_column<'a>(plan: &TablePlan, names: &'a [String]) -> Option<&'a String> {
    names
        .iter()
        .find(|name| find_column(&plan.columns, name).is_none())
}

/// Sorts the entries as their sections are listed. Those with no section come last.
fn sort_in_section_order(entries: &mut [Entry], sections: &[TableConfig]) {
    let mut positions: HashMap<&str, usize> = HashMap::new();
    for (index, section) in sections.iter().enumerate() {
        positions.entry(section.name.as_str()).or_insert(index);
    }
    entries.sort_by_cached_key(|entry| positions.get(entry.name()).copied().unwrap_or(usize::MAX));
}
