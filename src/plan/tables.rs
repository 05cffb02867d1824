//! Which tables are compared, and opening them.

use std::collections::HashSet;
use std::sync::Arc;

use super::schema::SideSchema;
use super::{Entry, Locations, TablePlan, columns, coverage, redaction};
use crate::base::{Error, Located, Result, Side, Sides, names};
use crate::config::TableConfig;
use crate::connect::{Listed, Role, Table};

/// A table's listing on each side that has it.
pub struct Pairing {
    pub name: String,
    pub listed: Sides<Option<Listed>>,
}

/// Pairs all tables of both locations by name.
pub fn pair_tables(locations: &Locations) -> Result<Vec<Pairing>> {
    let connections = Sides::concurrently(|side| locations.connection(side)).transpose()?;
    let mut listed = Sides::try_new(|side| connections[side].tables())?;
    if let Some(target) = locations.target_inside_source()? {
        listed
            .source
            .retain(|table| target.as_os_str() != table.name.as_str());
    }
    let spelled = |spell: fn(&Listed) -> &str| {
        listed
            .each_ref()
            .map(|tables| tables.iter().map(spell).collect::<Vec<_>>())
    };
    let (short, bare) = (spelled(|table| &table.short), spelled(|table| &table.bare));
    let mut partners = names::pair(&short.source, &short.target);
    // Between two servers with schemas, a table in another schema is in the wrong place.
    if !connections
        .iter()
        .all(|connection| connection.has_schemas())
    {
        names::pair_rest(&bare.source, &bare.target, &mut partners, names::folded);
    }
    let any_file = connections
        .iter()
        .any(|connection| connection.is_one_table());
    if any_file && listed.iter().all(|tables| tables.len() == 1) {
        partners = vec![Some(0)];
    }
    let of_source = listed
        .source
        .iter()
        .zip(&partners)
        .map(|(table, partner)| Sides {
            source: Some(table.clone()),
            target: partner.map(|index| listed.target[index].clone()),
        });
    let unpaired = listed
        .target
        .iter()
        .enumerate()
        .filter(|(index, _)| !partners.contains(&Some(*index)));
    let of_target = unpaired.map(|(_, table)| Sides {
        source: None,
        target: Some(table.clone()),
    });
    let mut pairings: Vec<Pairing> = Vec::new();
    for listed in of_source.chain(of_target) {
        let roles = listed
            .each_ref()
            .map(|table| table.as_ref().map(|table| table.role));
        // One source file against a whole location asks about that file's table alone.
        let is_asked = listed.source.is_some() || !connections.source.is_one_table();
        let needs_partner = matches!(roles.source, Some(Role::Table | Role::Auxiliary))
            || roles.target == Some(Role::Table);
        let Some(first) = listed
            .iter()
            .flatten()
            .next()
            .filter(|_| is_asked && needs_partner)
        else {
            continue;
        };
        let taken = pairings.iter().any(|pairing| pairing.name == first.short);
        pairings.push(Pairing {
            name: if taken {
                first.name.clone()
            } else {
                first.short.clone()
            },
            listed,
        });
    }
    Ok(pairings)
}

/// Plans the tables named in `only`, or all. A mistake in the config fails the whole; anything else, its table.
pub fn plan(locations: &Locations, only: &[Located<String>]) -> Result<Vec<Entry>> {
    let config = locations.config;
    let (mut sections, mut entries) = (config.tables.clone(), Vec::new());
    if sections.is_empty() {
        for pairing in pair_tables(locations)? {
            match by_name(locations, pairing) {
                Ok(section) => sections.push(section),
                Err(entry) => entries.push(entry),
            }
        }
    }
    let known = sections
        .iter()
        .map(|section| section.name.as_str())
        .chain(entries.iter().map(Entry::name));
    if let Some(name) = only
        .iter()
        .find(|name| !known.clone().any(|each| each == name.value))
    {
        return Err(name.blame(Error::unknown(
            format!("there is no table `{name}` to compare"),
            name,
            known,
        )));
    }
    let asked = |name: &str| only.is_empty() || only.iter().any(|each| each.value == name);
    let mut opened = Vec::new();
    for section in sections.iter().filter(|section| asked(&section.name)) {
        open(locations, section, &mut opened, &mut entries)?;
    }
    // Whether a path is compared depends on every table that its collection feeds.
    for section in sections.iter().filter(|section| !asked(&section.name)) {
        let shares = |(other, schemas): &(&TableConfig, Sides<SideSchema>)| {
            let same = |side| section.stored_name(side).value == other.stored_name(side).value;
            Side::BOTH
                .into_iter()
                .any(|side| schemas[side].input.nested.is_some() && same(side))
        };
        if opened.iter().any(shares) {
            open(locations, section, &mut opened, &mut Vec::new())?;
        }
    }
    let claims = coverage::Claims::of(&opened)?;
    let mut plans = Vec::new();
    for (section, schemas) in &opened {
        match columns::bind(locations, section, schemas, &claims) {
            Ok(plan) => plans.push(plan),
            Err(error) if error.place.is_some() => return Err(error),
            Err(error) => entries.push(unreadable(section, error)),
        }
    }
    check_key_was_found(locations, &plans)?;
    coverage::find_uncompared_paths(&mut plans, asked);
    coverage::find_parent_values(&mut plans);
    redaction::spread(config, &mut plans);
    plans
        .iter_mut()
        .for_each(|plan| redaction::hide_names(config, plan));
    entries.extend(plans.into_iter().map(|plan| Entry::Paired(Box::new(plan))));
    entries.retain(|entry| asked(entry.name()));
    entries.sort_by_cached_key(|entry| {
        sections
            .iter()
            .position(|section| section.name.value == entry.name())
            .unwrap_or(usize::MAX)
    });
    if entries.iter().all(|entry| entry.note().is_some()) {
        return Err(Error::new("there is no table to compare")
            .help("check `source` and `target`, and what is agreed `unchecked`"));
    }
    Ok(entries)
}

fn check_key_was_found(locations: &Locations, plans: &[TablePlan]) -> Result<()> {
    let key = &locations.config.key;
    let lacking = |plan: &TablePlan| {
        key.iter()
            .find(|name| columns::find(&plan.columns, name).is_none())
    };
    match plans
        .iter()
        .map(|plan| Some((plan, lacking(plan)?)))
        .collect::<Option<Vec<_>>>()
        .as_deref()
    {
        Some([(plan, name), ..]) => Err(Error::unknown(
            format!("--key: {} has no column `{name}`", plan.name),
            name,
            plan.column_names(),
        )),
        _ => Ok(()),
    }
}

fn by_name(locations: &Locations, Pairing { name, listed }: Pairing) -> Result<TableConfig, Entry> {
    let config = locations.config;
    let source = listed.source.as_ref().map(|table| table.name.clone());
    if let Some(why) = listed
        .iter()
        .flatten()
        .find_map(|table| config.why_unchecked(&table.spellings()))
    {
        return Err(Entry::Excused {
            name,
            source,
            why: why.value.clone(),
        });
    }
    let Some(side) = Side::BOTH
        .into_iter()
        .find(|side| listed[side.other()].is_none())
    else {
        let stored = listed.map(|table| table.map(|table| Located::nowhere(table.name)));
        return Ok(TableConfig {
            stored,
            ..TableConfig::named(Located::nowhere(name), config.formats.clone())
        });
    };
    let stored = listed[side].as_ref().map_or("", |table| &table.name);
    let entry = locations.connection(side).and_then(|connection| {
        let table = || locations.open(side, &name, stored, &config.formats[side]);
        if locations.connection(side.other())?.holds_collections()
            && table()?.map(|table| table.has_rows()).transpose()? == Some(false)
        {
            return Ok(Entry::Empty {
                name: name.clone(),
                side,
            });
        }
        let label = format!("{stored} in {}", connection.label());
        Ok(Entry::Unpaired {
            name: name.clone(),
            side,
            source: source.clone(),
            label,
        })
    });
    Err(entry.unwrap_or_else(|error| Entry::Unreadable {
        name,
        source,
        error,
    }))
}

fn unreadable(section: &TableConfig, error: Error) -> Entry {
    let source = Some(section.stored_name(Side::Source).value.clone());
    Entry::Unreadable {
        name: section.name.value.clone(),
        source,
        error,
    }
}

fn open<'a>(
    locations: &Locations,
    section: &'a TableConfig,
    opened: &mut Vec<(&'a TableConfig, Sides<SideSchema>)>,
    entries: &mut Vec<Entry>,
) -> Result<()> {
    let name = section.name.value.clone();
    if let Some(agreement) = section
        .agreement
        .as_ref()
        .filter(|agreement| agreement.unchecked)
    {
        let source = Some(section.stored_name(Side::Source).value.clone());
        entries.push(Entry::Excused {
            name,
            source,
            why: agreement.why.clone(),
        });
        return Ok(());
    }
    // A location that cannot be reached fails every table alike.
    Sides::concurrently(|side| {
        if locations.is_frozen(&name, side) {
            Ok(())
        } else {
            locations.connection(side).map(drop)
        }
    })
    .transpose()?;
    match open_tables(locations, section) {
        Ok(Err(entry)) => entries.push(entry),
        Ok(Ok(schemas)) => opened.push((section, schemas)),
        Err(error) if error.place.is_some() => return Err(error),
        Err(error) => entries.push(unreadable(section, error)),
    }
    Ok(())
}

fn open_tables(
    locations: &Locations,
    section: &TableConfig,
) -> Result<Result<Sides<SideSchema>, Entry>> {
    let found = Sides::try_new(|side| match &section.queries[side] {
        Some(query) if !locations.is_frozen(&section.name, side) => locations
            .connection(side)?
            .open_query(query)
            .map(Some)
            .map_err(|error| query.blame(error)),
        _ => locations.open(
            side,
            &section.name,
            section.stored_name(side),
            &section.formats[side],
        ),
    })?;
    for side in Side::BOTH {
        if let (None, Some(other)) = (&found[side], &found[side.other()])
            && locations.connection(side)?.holds_collections()
            && !other.has_rows()?
        {
            return Ok(Err(Entry::Empty {
                name: section.name.value.clone(),
                side: side.other(),
            }));
        }
    }
    let tables: Sides<Arc<Table>> = Sides::try_new(|side| {
        found[side]
            .clone()
            .ok_or_else(|| locations.unknown_table(side, section.stored_name(side)))
    })?;
    let each = section.each.each_ref().map(|each| each.as_deref());
    // Two folders may share only some of their files, through links or overlapping patterns.
    let in_source: HashSet<&String> = tables.source.objects.iter().collect();
    if tables
        .target
        .objects
        .iter()
        .any(|object| in_source.contains(object))
        && each.source == each.target
    {
        let error = Error::new(format!(
            "source and target are the same object, {}",
            tables.source.label
        ));
        return Err(section.name.blame(
            error.help("a comparison with itself proves nothing: check `source` and `target`"),
        ));
    }
    let mut schemas =
        Sides::concurrently(|side| SideSchema::open(tables[side].clone(), section, side))
            .transpose()?;
    if schemas.iter().all(|schema| schema.input.is_documents()) {
        for side in Side::BOTH {
            schemas[side]
                .input
                .nested
                .iter_mut()
                .for_each(|nested| nested.keeps_absent = true);
        }
    }
    Ok(Ok(schemas))
}
