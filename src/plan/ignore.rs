//! Applies the `ignore` lists of the config and of a table to the table's columns.

use wildmatch::WildMatch;

use super::pair::ColumnPair;
use super::schema::{Candidate, SideSchema};
use crate::base::{Error, Located, RedactableText, Result, Side, Sides};
use crate::config::{Config, TableConfig};
use crate::value::Type;

/// Marks the ignored columns. Those of `section.columns` come first in `pairs`.
pub(super) fn apply_all(
    pairs: &mut Vec<ColumnPair>,
    config: &Config,
    section: &TableConfig,
    schemas: &Sides<SideSchema>,
    notes: &mut Vec<RedactableText>,
) -> Result<()> {
    for entry in &config.ignore {
        for name in matching(pairs, section, schemas, entry) {
            apply(pairs, &name, entry, schemas, notes)?;
        }
    }
    for entry in &section.settings.ignore {
        // A column's own name may hold a wildcard. What matches nothing is reported as a name.
        let is_name = !entry.contains(['*', '?'])
            || schemas
                .iter()
                .flat_map(SideSchema::names)
                .any(|name| name == entry.value);
        let mut names = matching(pairs, section, schemas, entry);
        if is_name || names.is_empty() {
            names = vec![entry.clone()];
        }
        for name in names {
            apply(pairs, &name, entry, schemas, notes)?;
        }
    }
    Ok(())
}

/// The names of the columns that `pattern` matches. A column that has a section, or is in the key,
/// is meant to be compared, and so is never among them.
fn matching(
    pairs: &[ColumnPair],
    section: &TableConfig,
    schemas: &Sides<SideSchema>,
    pattern: &Located<String>,
) -> Vec<Located<String>> {
    let wildcards = WildMatch::new(pattern);
    let mut names = Vec::new();
    for pair in pairs.iter().skip(section.columns.len()) {
        let name = &pair.config.name.value;
        let is_key = match &section.key {
            Some(key) => key.iter().any(|key| key.value == *name),
            None => {
                let mut declared = schemas.iter().map(|schema| &schema.input.table.primary_key);
                pair.candidates.iter().all(Option::is_some)
                    && declared.any(|key| key.contains(name))
            }
        };
        if wildcards.matches(name) && !is_key {
            names.push(Located {
                value: name.clone(),
                ..pattern.clone()
            });
        }
    }
    names
}

/// Marks the column or path `name` as ignored by `entry`, with every column inside it.
///
/// # Errors
/// If neither side could have such a column.
fn apply(
    pairs: &mut Vec<ColumnPair>,
    name: &Located<String>,
    entry: &Located<String>,
    schemas: &Sides<SideSchema>,
    notes: &mut Vec<RedactableText>,
) -> Result<()> {
    let named_pair = pairs
        .iter()
        .position(|pair| pair.config.name.value == name.value);
    let found = match named_pair {
        Some(index) => pairs[index].candidates.clone(),
        None => Sides::try_new(|side| schemas[side].find(name))?,
    };
    if found.iter().all(Option::is_none) {
        let known = schemas
            .iter()
            .flat_map(SideSchema::names)
            .chain(pairs.iter().map(|pair| pair.config.name.as_str()));
        let cause = format!("neither side has a column `{name}` to ignore");
        return Err(name.blame(Error::unknown(cause, name, known)));
    }
    if !exists_on_a_side(&found) {
        notes.push(format!("No document has the ignored path `{name}`.").into());
    }

    // A name that is exact on one side leaves a merely similar column of the other side alone.
    let is_exact = |candidate: &Candidate| candidate.column.name == name.value;
    let exact_only = named_pair.is_none() && found.iter().flatten().any(is_exact);
    for side in Side::BOTH {
        if let Some(candidate) = &found[side]
            && candidate.exists
            && (!exact_only || is_exact(candidate))
        {
            ignore_on_side(pairs, entry, side, candidate, named_pair);
        }
    }
    drop_absent_sides(pairs);
    Ok(())
}

fn exists_on_a_side(candidates: &Sides<Option<Candidate>>) -> bool {
    candidates
        .iter()
        .flatten()
        .any(|candidate| candidate.exists)
}

/// Marks the columns that read `ignored`, or something inside it, on `side`. If there is none, it
/// adds one.
///
/// `named_pair` is the position of the column that `entry` names, if there is one. Then another
/// column that reads the very same value under its own name is not ignored.
fn ignore_on_side(
    pairs: &mut Vec<ColumnPair>,
    entry: &Located<String>,
    side: Side,
    ignored: &Candidate,
    named_pair: Option<usize>,
) {
    let mut marked_any = false;
    for (index, pair) in pairs.iter_mut().enumerate() {
        let Some(candidate) = &pair.candidates[side] else {
            continue;
        };
        let is_covered = match named_pair {
            Some(named) if named != index => ignored.encloses(candidate),
            _ => ignored.contains(candidate),
        };
        if is_covered {
            pair.ignored = Some(entry.clone());
            marked_any = true;
        }
    }
    if !marked_any {
        let mut candidates: Sides<Option<Candidate>> = Sides::default();
        candidates[side] = Some(ignored.clone());
        let mut pair = ColumnPair::without_section(entry.value.clone(), candidates);
        pair.ignored = Some(entry.clone());
        pairs.push(pair);
    }
}

/// Makes an ignored path that only one side's documents have a column of that side alone.
///
/// That way, ignoring a field that the target added needs no agreement.
fn drop_absent_sides(pairs: &mut [ColumnPair]) {
    for pair in pairs {
        if pair.ignored.is_none() || !exists_on_a_side(&pair.candidates) {
            continue;
        }
        for side in Side::BOTH {
            if is_absent(pair, side) {
                pair.candidates[side] = None;
            }
        }
    }
}

/// Whether the column has a path on `side` that no document has.
fn is_absent(pair: &ColumnPair, side: Side) -> bool {
    pair.candidates[side]
        .as_ref()
        .is_some_and(|candidate| !candidate.exists)
}

/// Ignores each object that only one side has, if all of its members are ignored.
pub(super) fn extend_to_containers(pairs: &mut [ColumnPair]) {
    // Members are listed after their object, so going backwards settles inner objects first.
    for index in (0..pairs.len()).rev() {
        let pair = &pairs[index];
        if let Some(side) = Side::BOTH
            .into_iter()
            .find(|side| is_absent(pair, side.other()))
            && let Some(object) = &pair.candidates[side]
            && is_always_an_object(object)
            && let Some(name) = entry_ignoring_all_members(pairs, side, object)
        {
            pairs[index].ignored = Some(name);
            pairs[index].candidates[side.other()] = None;
        }
    }
}

fn is_always_an_object(candidate: &Candidate) -> bool {
    let usual = candidate.usual.as_ref();
    candidate.lists_members
        && usual.is_some_and(|usual| usual.is_uniform && usual.value_type == Type::Json)
}

/// The entry of `ignore` that covers the last member of `object`, if every member is ignored.
fn entry_ignoring_all_members(
    pairs: &[ColumnPair],
    side: Side,
    object: &Candidate,
) -> Option<Located<String>> {
    let mut last = None;
    for pair in pairs {
        if let Some(member) = &pair.candidates[side]
            && object.encloses(member)
        {
            last = Some(pair.ignored.as_ref()?);
        }
    }
    last.cloned()
}
