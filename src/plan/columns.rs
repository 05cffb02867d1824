//! Pairing a table's columns, and finding its key.

use super::coverage::Claims;
use super::schema::{Candidate, SideSchema};
use super::{ColumnPlan, Locations, TablePlan, first_rows, lookups, typing};
use crate::base::{Error, Located, RedactableText, Result, Side, Sides, names};
use crate::config::{ColumnConfig, TableConfig};
use crate::connect::Origin;
use crate::connect::documents::Path;
use crate::value::Type;

/// PostgreSQL's own limit.
const MAX_COLUMNS: usize = 1600;

/// A column before its types are settled.
pub(super) struct Pair {
    pub config: ColumnConfig,
    pub candidates: Sides<Option<Candidate>>,
    pub ignored: Option<Located<String>>,
}

pub(super) fn bind(
    locations: &Locations,
    section: &TableConfig,
    schemas: &Sides<SideSchema>,
    claims: &Claims,
) -> Result<TablePlan> {
    let mut notes: Vec<RedactableText> = schemas
        .iter()
        .flat_map(|schema| schema.input.table.notes.clone())
        .collect();
    let mut pairs = section
        .columns
        .iter()
        .map(|config| configured(config, section, schemas, &mut notes))
        .collect::<Result<Vec<_>>>()?;
    by_name(
        &mut pairs,
        schemas,
        claims,
        section.key.as_deref().unwrap_or(&[]),
    );
    first_rows::check_names(schemas, &pairs[section.columns.len()..])?;
    for name in &section.settings.ignore {
        ignore(&mut pairs, name, schemas, &mut notes)?;
    }
    ignore_empty_containers(&mut pairs);
    let position = |pair: &Pair, side: Side| {
        let origin = &pair.candidates[side].as_ref()?.origin;
        schemas[side].candidates.iter().position(|each| {
            each.origin == *origin
                || each.origin.path().is_some() && each.origin.path() == origin.path()
        })
    };
    pairs.sort_by_cached_key(|pair| {
        Side::BOTH.map(|side| position(pair, side).unwrap_or(usize::MAX))
    });
    if let Some(side) = Side::BOTH.into_iter().find(|side| {
        pairs
            .iter()
            .filter(|pair| pair.candidates[*side].is_some())
            .count()
            > MAX_COLUMNS
    }) {
        return Err(Error::new(format!(
            "{} has more than the limit of 1,600 columns",
            schemas[side].input.table.label
        )));
    }
    let mut indexes = Sides::default();
    let mut columns = Vec::new();
    for pair in pairs {
        let lookups = lookups::bind(locations, &pair.config)?;
        columns.push(typing::settle(
            locations.config,
            pair,
            lookups,
            schemas,
            &mut indexes,
        )?);
    }
    let key = key(locations, section, schemas, &columns, &mut notes)?;
    let is_named = |name: &String| find(&columns, name).is_some();
    let names_a_column = !section.columns.is_empty()
        || section.key.as_ref().is_some_and(|key| !key.is_empty())
        || locations.config.key.iter().any(is_named);
    if !names_a_column {
        first_rows::check_titles(schemas)?;
    }
    typing::check_distances(&mut columns, &key, section)?;
    let by_text: Vec<&str> = columns
        .iter()
        .filter(|column| is_server_text(column))
        .map(|column| column.name.as_str())
        .collect();
    if !by_text.is_empty() {
        notes.push(
            format!(
                "Compared by the server's own text, as the type has no other rule: {}.",
                by_text.join(", ")
            )
            .into(),
        );
    }
    Ok(TablePlan {
        name: section.name.value.clone(),
        inputs: schemas.each_ref().map(|schema| schema.input.clone()),
        columns,
        key,
        agreement: section.agreement.clone(),
        settings: section.settings.clone(),
        queries: section.queries.clone(),
        uncompared_paths: Vec::new(),
        covered: Sides::default(),
        notes,
        readings: section.layout_written(),
        has_known_header: names_a_column && !schemas.iter().any(first_rows::may_be_data),
    })
}

fn is_server_text(column: &ColumnPlan) -> bool {
    let printed = |found: &Type| {
        *found == Type::ServerText
            || matches!(found, Type::Array(element) if **element == Type::ServerText)
    };
    column.is_paired()
        && column
            .fields
            .iter()
            .flatten()
            .any(|field| printed(&field.column.value_type))
}

fn configured(
    config: &ColumnConfig,
    section: &TableConfig,
    schemas: &Sides<SideSchema>,
    notes: &mut Vec<RedactableText>,
) -> Result<Pair> {
    let stored = |side: Side| config.stored[side].as_ref().unwrap_or(&config.name);
    let mut candidates = Sides::try_new(|side| schemas[side].find(stored(side)))?;
    let left_out = config
        .agreement
        .as_ref()
        .is_some_and(|agreement| agreement.unchecked)
        || section
            .settings
            .ignore
            .iter()
            .any(|name| name.value == config.name.value);
    for side in Side::BOTH {
        let other_has_it = candidates[side.other()]
            .as_ref()
            .is_some_and(|other| other.exists);
        match &candidates[side] {
            Some(found) if found.exists => {}
            _ if left_out && other_has_it && config.stored[side].is_none() => {
                candidates[side] = None
            }
            Some(_) => notes.push(no_such_path(&schemas[side], side, stored(side))),
            None if other_has_it && config.stored[side].is_none() => {
                let error = schemas[side].unknown(stored(side));
                let nearest = error
                    .help
                    .clone()
                    .map_or(RedactableText::default(), |nearest| nearest.words("; "));
                return Err(error.help(nearest.words(format!(
                    "if the column was renamed, set {side} = \"…\" for it"
                ))));
            }
            None => return Err(schemas[side].unknown(stored(side))),
        }
    }
    Ok(Pair {
        config: config.clone(),
        candidates,
        ignored: None,
    })
}

fn no_such_path(schema: &SideSchema, side: Side, path: &str) -> RedactableText {
    let note = RedactableText::from(format!("No document of the {side} has the path `{path}`."));
    match names::nearest(path, schema.names()) {
        Some(nearest) => note
            .words(" The nearest is `")
            .any_data(nearest)
            .words("`."),
        None => note,
    }
}

/// Adds the columns that have no section.
fn by_name(
    pairs: &mut Vec<Pair>,
    schemas: &Sides<SideSchema>,
    claims: &Claims,
    key: &[Located<String>],
) {
    let both_open = schemas.iter().all(|schema| schema.is_open);
    let left = Sides::new(|side| {
        let taken = |candidate: &Candidate| {
            pairs
                .iter()
                .filter_map(|pair| pair.candidates[side].as_ref())
                .any(|each| each.contains(candidate))
        };
        // An array that has a table of its own is compared there.
        let exploded = |candidate: &Candidate| {
            (both_open || candidate.splits) && claims.is_exploded(&schemas[side], side, candidate)
        };
        schemas[side]
            .candidates
            .iter()
            .filter(|candidate| !taken(candidate) && !exploded(candidate))
            .collect::<Vec<_>>()
    });
    let spelled = left.each_ref().map(|left| {
        left.iter()
            .map(|candidate| candidate.column.name.as_str())
            .collect::<Vec<_>>()
    });
    let partners = names::pair(&spelled.source, &spelled.target);
    let mut found: Vec<Sides<Option<Candidate>>> = Vec::new();
    for (source, target) in left
        .source
        .iter()
        .zip(&partners)
        .filter_map(|(source, partner)| Some((*source, left.target[(*partner)?])))
    {
        // A compound `_id` is one key.
        let opens = |candidate: &Candidate| candidate.splits || both_open && !candidate.is_map;
        let shell = (source.splits || target.splits)
            && opens(source)
            && opens(target)
            && source.column.name != "_id";
        found.push(Sides { source, target }.map(|candidate| {
            Some(if shell {
                as_container(candidate)
            } else {
                candidate.clone()
            })
        }));
    }
    let is_whole = |pair: &Sides<Option<Candidate>>| {
        pair.iter()
            .flatten()
            .all(|each| each.splits && !matches!(each.origin, Origin::Container(_)))
    };
    let whole: Vec<Candidate> = found
        .iter()
        .filter(|pair| is_whole(pair))
        .filter_map(|pair| pair.source.clone())
        .collect();
    found.retain(|pair| {
        !pair.source.iter().any(|own| {
            whole
                .iter()
                .any(|outer| outer.contains(own) && !own.contains(outer))
        })
    });
    let mut paired = left.each_ref().map(|left| vec![false; left.len()]);
    for (source, target) in partners
        .iter()
        .enumerate()
        .filter_map(|(source, target)| Some((source, (*target)?)))
    {
        (paired.source[source], paired.target[target]) = (true, true);
    }
    for side in Side::BOTH {
        let whole: Vec<Candidate> = found
            .iter()
            .filter_map(|pair| pair[side].clone())
            .filter(|each| each.splits && !matches!(each.origin, Origin::Container(_)))
            .collect();
        for candidate in left[side]
            .iter()
            .zip(&paired[side])
            .filter(|(_, paired)| !**paired)
            .map(|(candidate, _)| *candidate)
        {
            if whole.iter().any(|outer| outer.contains(candidate))
                || claims.is_used(&schemas[side], side, candidate)
            {
                continue;
            }
            let mut pair = Sides::default();
            pair[side] = Some(if candidate.splits {
                as_container(candidate)
            } else {
                candidate.clone()
            });
            let other = &schemas[side.other()];
            match candidate.origin.path() {
                // Between documents, a field that one side never has is absent there.
                Some(path) if both_open => {
                    let twin = other.at(&Path {
                        level: other.each().levels(),
                        ..path.clone()
                    });
                    if twin.exists {
                        continue;
                    }
                    pair[side.other()] = Some(if candidate.splits {
                        as_container(&twin)
                    } else {
                        twin
                    });
                }
                // The check of paths looks at these, across all tables.
                Some(_) if candidate.column.value_type == Type::Any || candidate.splits => continue,
                // Where there are no elements at all, or none has the key, the rows are what is missing.
                _ if other.is_open
                    && (other.each_is_empty()
                        || key.iter().any(|name| name.value == candidate.column.name)) =>
                {
                    let path = Path {
                        level: other.each().levels(),
                        members: vec![candidate.column.name.clone()],
                        position: false,
                    };
                    pair[side.other()] = Some(other.at(&path));
                }
                _ => {}
            }
            found.push(pair);
        }
    }
    for candidates in found {
        let mut name = candidates
            .iter()
            .flatten()
            .map(|candidate| candidate.column.name.clone())
            .next()
            .unwrap_or_default();
        if pairs.iter().any(|pair| pair.config.name.value == name) {
            name = format!(
                "{name} ({})",
                if candidates.source.is_some() {
                    Side::Source
                } else {
                    Side::Target
                }
            );
        }
        pairs.push(Pair {
            config: ColumnConfig::named(Located::nowhere(name)),
            candidates,
            ignored: None,
        });
    }
}

fn as_container(candidate: &Candidate) -> Candidate {
    let origin = candidate
        .origin
        .path()
        .map_or(candidate.origin.clone(), |path| {
            Origin::Container(path.clone())
        });
    Candidate {
        origin,
        ..candidate.clone()
    }
}

fn ignore(
    pairs: &mut Vec<Pair>,
    name: &Located<String>,
    schemas: &Sides<SideSchema>,
    notes: &mut Vec<RedactableText>,
) -> Result<()> {
    let named = pairs
        .iter()
        .position(|pair| pair.config.name.value == name.value);
    let found = match named {
        Some(index) => pairs[index].candidates.clone(),
        None => Sides::try_new(|side| schemas[side].find(name))?,
    };
    if found.iter().all(Option::is_none) {
        let known = schemas
            .iter()
            .flat_map(SideSchema::names)
            .chain(pairs.iter().map(|pair| pair.config.name.as_str()));
        return Err(name.blame(Error::unknown(
            format!("neither side has a column `{name}` to ignore"),
            name,
            known,
        )));
    } else if !found.iter().flatten().any(|candidate| candidate.exists) {
        notes.push(format!("No document has the ignored path `{name}`.").into());
    }
    // A name that is exact on one side leaves a merely similar column of the other side alone.
    let exact = |candidate: &Candidate| candidate.column.name == name.value;
    let any_exact = named.is_none() && found.iter().flatten().any(exact);
    for side in Side::BOTH {
        let Some(outer) = found[side]
            .as_ref()
            .filter(|found| found.exists && (!any_exact || exact(found)))
        else {
            continue;
        };
        let mut any = false;
        for (index, pair) in pairs.iter_mut().enumerate() {
            let inside = |own: &Candidate| {
                outer.contains(own)
                    && (named.is_none_or(|named| named == index) || !own.contains(outer))
            };
            if pair.candidates[side].as_ref().is_some_and(inside) {
                (pair.ignored, any) = (Some(name.clone()), true);
            }
        }
        if !any {
            let mut candidates = Sides::default();
            candidates[side] = Some(outer.clone());
            pairs.push(Pair {
                config: ColumnConfig::named(Located::nowhere(name.value.clone())),
                candidates,
                ignored: Some(name.clone()),
            });
        }
    }
    // A path that only one side's documents have is that side's alone, so that ignoring an added field needs no agreement.
    for pair in pairs.iter_mut().filter(|pair| {
        pair.ignored.is_some() && pair.candidates.iter().flatten().any(|each| each.exists)
    }) {
        Side::BOTH
            .into_iter()
            .for_each(|side| _ = pair.candidates[side].take_if(|candidate| !candidate.exists));
    }
    Ok(())
}

/// An object that only one side has, and whose members are all ignored, is ignored with them.
fn ignore_empty_containers(pairs: &mut [Pair]) {
    for index in (0..pairs.len()).rev() {
        let lacking = |side: &Side| {
            pairs[index].candidates[side.other()]
                .as_ref()
                .is_some_and(|other| !other.exists)
        };
        let Some(side) = Side::BOTH.into_iter().find(lacking) else {
            continue;
        };
        let Some(shell) = pairs[index].candidates[side]
            .clone()
            .filter(|own| own.splits && own.usual == Some((Type::Json, true)))
        else {
            continue;
        };
        let inside = |pair: &&Pair| {
            pair.candidates[side]
                .as_ref()
                .is_some_and(|own| shell.contains(own) && !own.contains(&shell))
        };
        let ignored: Option<Vec<_>> = pairs
            .iter()
            .filter(inside)
            .map(|pair| pair.ignored.clone())
            .collect();
        if let Some(name) = ignored.and_then(|mut all| all.pop()) {
            pairs[index].ignored = Some(name);
            pairs[index].candidates[side.other()] = None;
        }
    }
}

/// The column that `name` means: by its name in the config, else by its stored name on either side.
pub fn find(columns: &[ColumnPlan], name: &str) -> Option<usize> {
    names::find(name, columns.iter().map(|column| column.name.as_str())).or_else(|| {
        Side::BOTH
            .into_iter()
            .find_map(|side| stored_as(columns, side, name))
    })
}

fn stored_as(columns: &[ColumnPlan], side: Side, name: &str) -> Option<usize> {
    let stored = |column: &ColumnPlan| {
        column.fields[side]
            .as_ref()
            .is_some_and(|field| field.column.name == name)
    };
    columns
        .iter()
        .position(|column| stored(column) && column.is_paired())
        .or_else(|| columns.iter().position(stored))
}

fn key(
    locations: &Locations,
    section: &TableConfig,
    schemas: &Sides<SideSchema>,
    columns: &[ColumnPlan],
    notes: &mut Vec<RedactableText>,
) -> Result<Vec<usize>> {
    let usable = |index: &usize| {
        columns[*index].is_paired()
            && columns[*index].ignored.is_none()
            && columns[*index].is_promised()
    };
    let asked = &locations.config.key;
    let from_command = (!asked.is_empty()
        && asked.iter().all(|name| find(columns, name).is_some()))
    .then(|| asked.iter().cloned().map(Located::nowhere).collect());
    if let Some(names) = section.key.clone().or(from_command) {
        let known = columns.iter().map(|column| column.name.as_str());
        let mut key = Vec::new();
        for name in names {
            let index = find(columns, &name).ok_or_else(|| {
                name.blame(Error::unknown(
                    format!("the key names no column: `{name}`"),
                    &name,
                    known.clone(),
                ))
            })?;
            if let Some(side) = Side::BOTH
                .into_iter()
                .find(|side| columns[index].fields[*side].is_none())
            {
                let own = columns
                    .iter()
                    .filter_map(|column| Some(column.fields[side].as_ref()?.column.name.as_str()));
                return Err(name.blame(Error::unknown(
                    format!("the {side} has no key column `{name}`"),
                    &name,
                    own,
                )));
            } else if !usable(&index) {
                return Err(name.error(format!(
                    "the key column `{name}` must be neither ignored nor unchecked"
                )));
            }
            // An object is a key through its members.
            let members = (0..columns.len()).filter(|other| {
                columns[index].is_container()
                    && columns[index].encloses(&columns[*other])
                    && usable(other)
            });
            key = key
                .into_iter()
                .chain([index])
                .chain(members)
                .collect::<indexmap::IndexSet<_>>()
                .into_iter()
                .collect();
        }
        return Ok(key);
    }
    let primary = |side: Side| {
        let names = if schemas[side].each().levels() == 0 {
            &schemas[side].input.table.primary_key[..]
        } else {
            &[]
        };
        let key: Vec<usize> = names
            .iter()
            .map(|name| stored_as(columns, side, name).filter(usable))
            .collect::<Option<_>>()?;
        (!key.is_empty()).then_some(key)
    };
    let key = Side::BOTH.into_iter().find_map(primary).unwrap_or_default();
    if key.is_empty() {
        notes.push(
            "No key was given or found, so whole rows are compared: a changed row is one missing and one extra.".into(),
        );
    }
    Ok(key)
}
