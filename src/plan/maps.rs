//! Objects whose member names are data, such as `{"2026-01-01": 5, "2026-01-02": 7}`.
//!
//! Each member of an object is usually a column of its own. Such an object would make more columns
//! than a table may have, so it is compared whole.

use std::collections::HashMap;

use super::pair::ColumnPair;
use super::schema::Candidate;
use crate::base::{Located, RedactableText, Side};
use crate::connect::Origin;

/// A note for each object that is compared whole, although the config names a path inside it.
pub(super) fn notes(pairs: &[ColumnPair]) -> Vec<RedactableText> {
    let mut notes = Vec::new();
    for pair in pairs
        .iter()
        .filter(|pair| pair.config.name.place.is_none() && pair.ignored.is_none())
    {
        let is_inside = |named: &&ColumnPair| {
            Side::BOTH.into_iter().any(|side| {
                match (&pair.candidates[side], &named.candidates[side]) {
                    (Some(outer), Some(inner)) => outer.holds_members() && outer.encloses(inner),
                    _ => false,
                }
            })
        };
        let is_named =
            |other: &&ColumnPair| other.ignored.is_some() || other.config.name.place.is_some();
        if pair
            .candidates
            .iter()
            .flatten()
            .any(Candidate::holds_members)
            && let Some(named) = pairs.iter().filter(is_named).find(is_inside)
        {
            let (object, member) = (&pair.config.name.value, &named.config.name.value);
            let rest = format!(
                " has too many member names for a column each, so it is compared whole. What the \
                 config says of {member} does not apply inside it."
            );
            notes.push(RedactableText::default().any_data(object).words(rest));
        }
    }
    notes
}

/// Makes whole objects of containers, until `pairs` are no more than `limit` or none is left. A
/// column of the `key` stays, beside the object that it is in.
pub(super) fn collapse(pairs: &mut Vec<ColumnPair>, limit: usize, key: &[Located<String>]) {
    while pairs.len() > limit {
        let paths: Vec<&[String]> = pairs.iter().filter_map(members_of).collect();
        let containers: Vec<&[String]> = pairs
            .iter()
            .filter(|pair| is_container(pair))
            .filter_map(members_of)
            .collect();
        let Some(map) = most_likely_map(&containers, &paths).map(<[String]>::to_vec) else {
            return;
        };
        pairs.retain(|pair| {
            let is_member = members_of(pair)
                .is_some_and(|path| path.len() > map.len() && path.starts_with(&map));
            !is_member || key.iter().any(|name| name.value == pair.config.name.value)
        });
        for pair in pairs
            .iter_mut()
            .filter(|pair| members_of(pair) == Some(&map))
        {
            for candidate in [&mut pair.candidates.source, &mut pair.candidates.target]
                .into_iter()
                .flatten()
            {
                if let Origin::Container(path) = &candidate.origin {
                    candidate.origin = Origin::Path(path.clone());
                }
            }
        }
    }
}

/// The member names that lead to the column, if both sides have it under just those names. Only
/// then does the whole object on each side hold all that the column does.
fn members_of(pair: &ColumnPair) -> Option<&[String]> {
    let source = pair.candidates.source.as_ref()?.origin.path()?;
    let target = pair.candidates.target.as_ref()?.origin.path()?;
    (source.members == target.members).then_some(&source.members[..])
}

fn is_container(pair: &ColumnPair) -> bool {
    pair.candidates
        .iter()
        .flatten()
        .all(|candidate| matches!(candidate.origin, Origin::Container(_)))
}

/// The container with the most `paths` inside it or, if most of those lie in one inner container,
/// that one.
fn most_likely_map<'a>(containers: &[&'a [String]], paths: &[&[String]]) -> Option<&'a [String]> {
    let mut inside: HashMap<&[String], usize> = HashMap::new();
    for path in paths {
        for length in 1..path.len() {
            *inside.entry(&path[..length]).or_default() += 1;
        }
    }
    let count = |container: &[String]| inside.get(container).copied().unwrap_or(0);
    let most = containers.iter().map(|container| count(container)).max()?;
    let large = containers
        .iter()
        .filter(|container| 2 * count(container) > most);
    large.min_by_key(|container| count(container)).copied()
}

#[cfg(test)]
mod tests {
    use super::most_likely_map;

    #[test]
    fn the_map_is_found_inside_an_ordinary_object() {
        let mut paths = vec!["address.city".to_owned(), "profile.name".to_owned()];
        paths.extend((0..9).map(|day| format!("profile.visits.{day}")));
        let split = |path: &str| path.split('.').map(str::to_owned).collect::<Vec<_>>();
        let paths: Vec<Vec<String>> = paths.iter().map(|path| split(path)).collect();
        let paths: Vec<&[String]> = paths.iter().map(Vec::as_slice).collect();
        let [address, profile, visits] = ["address", "profile", "profile.visits"].map(split);
        assert_eq!(
            most_likely_map(&[&address, &profile, &visits], &paths),
            Some(&visits[..])
        );
        assert_eq!(most_likely_map(&[&visits], &paths[..2]), None);
    }
}
