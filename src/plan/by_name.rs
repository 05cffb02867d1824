//! Pairs the columns that have no section in the config, by their names.
//!
//! An object in a document can be compared in two ways. It is *whole* if one column holds all of
//! it. It is a *container* if its members are columns of their own, and its own column holds only
//! what is left without them.

use std::collections::HashSet;

use super::claims::Claims;
use super::pair::ColumnPair;
use super::schema::{Candidate, SideSchema};
use crate::base::{Side, Sides, names};
use crate::config::TableConfig;
use crate::connect::documents::Path;
use crate::value::Type;

/// What each side offers for one column.
type Candidates = Sides<Option<Candidate>>;

/// Adds the columns that have no section to `pairs`, which holds those that have one.
pub(super) fn add_pairs(
    pairs: &mut Vec<ColumnPair>,
    schemas: &Sides<SideSchema>,
    claims: &Claims,
    section: &TableConfig,
) {
    let remaining = Sides::new(|side| remaining_candidates(pairs, schemas, side, claims));
    let partners = names::pair(&names_of(&remaining.source), &names_of(&remaining.target));

    let mut found: Vec<Candidates> = Vec::new();
    let mut has_partner = Sides::new(|side| vec![false; remaining[side].len()]);
    for (source, partner) in partners.into_iter().enumerate() {
        if let Some(target) = partner {
            has_partner.source[source] = true;
            has_partner.target[target] = true;
            found.push(with_partner(
                remaining.source[source],
                remaining.target[target],
                schemas,
            ));
        }
    }
    drop_members_of_whole_objects(&mut found);

    for side in Side::BOTH {
        let whole_objects: Vec<Candidate> = found
            .iter()
            .filter_map(|candidates| candidates[side].as_ref())
            .filter(|candidate| candidate.is_whole_object())
            .cloned()
            .collect();
        for (index, &candidate) in remaining[side].iter().enumerate() {
            let is_compared = has_partner[side][index]
                || whole_objects
                    .iter()
                    .any(|object| object.contains(candidate))
                || claims.is_compared_elsewhere(&schemas[side], side, candidate);
            if !is_compared && let Some(column) = without_partner(candidate, side, schemas, section)
            {
                found.push(column);
            }
        }
    }
    name_and_append(pairs, found);
}

fn are_both_open(schemas: &Sides<SideSchema>) -> bool {
    schemas.source.is_open && schemas.target.is_open
}

fn names_of<'a>(candidates: &[&'a Candidate]) -> Vec<&'a str> {
    candidates
        .iter()
        .map(|&candidate| candidate.column.name.as_str())
        .collect()
}

/// The candidates of one side that no section has taken.
fn remaining_candidates<'a>(
    configured: &[ColumnPair],
    schemas: &'a Sides<SideSchema>,
    side: Side,
    claims: &Claims,
) -> Vec<&'a Candidate> {
    let schema = &schemas[side];
    let taken: Vec<&Candidate> = configured
        .iter()
        .filter_map(|pair| pair.candidates[side].as_ref())
        .collect();
    let mut remaining = Vec::new();
    for candidate in &schema.candidates {
        let is_taken = taken.iter().any(|outer| outer.contains(candidate));
        // An array that has a table of its own is compared there.
        let has_own_table = (are_both_open(schemas) || candidate.lists_members)
            && claims.is_exploded(schema, side, candidate);
        if !is_taken && !has_own_table {
            remaining.push(candidate);
        }
    }
    remaining
}

/// Makes a column of two candidates whose names pair.
///
/// Objects become containers if both sides can be compared member by member.
fn with_partner(source: &Candidate, target: &Candidate, schemas: &Sides<SideSchema>) -> Candidates {
    let can_split = |candidate: &Candidate| {
        candidate.lists_members || (are_both_open(schemas) && !candidate.is_map)
    };
    // A compound `_id` stays whole, because it is one key.
    let is_container = (source.lists_members || target.lists_members)
        && can_split(source)
        && can_split(target)
        && source.column.name != "_id";
    let candidates = Sides { source, target };
    if is_container {
        candidates.map(|candidate| Some(candidate.to_container()))
    } else {
        candidates.map(|candidate| Some(candidate.clone()))
    }
}

/// Drops the columns inside an object that both sides compare whole, such as `_id.year` in `_id`.
fn drop_members_of_whole_objects(found: &mut Vec<Candidates>) {
    let whole_objects: Vec<Candidate> = found
        .iter()
        .filter(|candidates| candidates.iter().flatten().all(Candidate::is_whole_object))
        .filter_map(|candidates| candidates.source.clone())
        .collect();
    found.retain(|candidates| match &candidates.source {
        Some(source) => !whole_objects.iter().any(|object| object.encloses(source)),
        None => true,
    });
}

/// Makes a column of a candidate whose name pairs with none, unless it is reported elsewhere.
fn without_partner(
    candidate: &Candidate,
    side: Side,
    schemas: &Sides<SideSchema>,
    section: &TableConfig,
) -> Option<Candidates> {
    let other = &schemas[side.other()];
    let path = candidate.origin.path();
    let mut key = section.key.iter().flatten();
    let is_key = key.any(|name| name.value == candidate.column.name);

    let mut candidates = Candidates::default();
    candidates[side] = Some(candidate.clone());
    // An object is mentioned wherever a member of it is, so it would need a section of its own.
    // Without one, the check for uncompared paths looks at all else that is in it.
    if side == Side::Source && section.may_derive_from(&candidate.column.name) {
        return (!candidate.lists_members).then_some(candidates);
    }
    if let Some(path) = path
        && are_both_open(schemas)
    {
        // Between documents, a field that one side never has is absent there.
        let counterpart = other.at(&Path {
            level: other.each().levels(),
            ..path.clone()
        });
        // In a split table, the check for uncompared paths asks whether any section has it.
        if counterpart.exists || (section.split && side == Side::Source) {
            return None;
        }
        candidates[side.other()] = Some(counterpart);
        if candidate.lists_members {
            return Some(candidates.map(|found| found.as_ref().map(Candidate::to_container)));
        }
    } else if path.is_some()
        && (candidate.column.value_type == Type::Any || candidate.lists_members)
    {
        // The check for uncompared paths looks at these, across all tables.
        return None;
    } else if other.is_open && (other.has_no_elements() || is_key) {
        // If the other side has no elements at all, or none with the key, then what it lacks is
        // the rows and not the column.
        candidates[side.other()] = Some(other.member(&candidate.column.name));
    }
    Some(candidates)
}

/// Names each column after its first side, and appends it to `pairs`.
///
/// A name that is already taken gets the side added, as in `id (target)`.
fn name_and_append(pairs: &mut Vec<ColumnPair>, found: Vec<Candidates>) {
    let mut taken: HashSet<String> = pairs
        .iter()
        .map(|pair| pair.config.name.value.clone())
        .collect();
    for candidates in found {
        let side = if candidates.source.is_some() {
            Side::Source
        } else {
            Side::Target
        };
        let mut name = match &candidates[side] {
            Some(candidate) => candidate.column.name.clone(),
            None => String::new(),
        };
        while taken.contains(&name) {
            name = format!("{name} ({side})");
        }
        taken.insert(name.clone());
        pairs.push(ColumnPair::without_section(name, candidates));
    }
}
