//! The account of the source: each object of its inventory, in exactly one state.
//!
//! An object is unread unless something shows otherwise. So what a connector lists and nobody thought of holds.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use wildmatch::WildMatch;

use super::{Entry, Locations};
use crate::base::{RedactableText, Result, Side, count};
use crate::connect::{Holds, Object, path_text};

/// Only [`Account::take`] makes one, and it gives every object of the inventory a state.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Account(Vec<Accounted>);

/// A table, a file, or the files of one folder that are in the same state.
#[derive(Clone, Debug, Serialize)]
pub struct Accounted {
    pub name: String,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", content = "reason", rename_all = "lowercase")]
pub enum State {
    Compared,
    /// By an agreement, with its `why`.
    Excused(String),
    /// It holds no data to migrate. The words say what it is.
    Exempt(&'static str),
    /// It holds the verdict. The sentence says why, and what ends the hold.
    Unread(RedactableText),
}

impl Account {
    /// `entries` are those of every table in the config.
    pub fn take(locations: &Locations, entries: &[Entry]) -> Result<Account> {
        let uses = Uses::of(locations, entries)?;
        let mut groups: IndexMap<String, Vec<(Object, State)>> = IndexMap::new();
        for object in locations.connection(Side::Source)?.inventory()? {
            let state = uses.state(&object)?;
            groups
                .entry(group_of(&object).to_owned())
                .or_default()
                .push((object, state));
        }
        let redacts = locations.config.redacts_anything();
        Ok(Account(
            groups
                .iter()
                .flat_map(|(name, members)| lines(name, members, redacts))
                .collect(),
        ))
    }

    pub fn objects(&self) -> &[Accounted] {
        &self.0
    }

    /// The name of each object that holds the verdict, and why it does.
    pub fn unread(&self) -> impl Iterator<Item = (&str, &RedactableText)> {
        self.0.iter().filter_map(|each| match &each.state {
            State::Unread(reason) => Some((each.name.as_str(), reason)),
            State::Compared | State::Excused(_) | State::Exempt(_) => None,
        })
    }

    /// As [`Account::unread`], without the tables whose own entry reports them.
    pub fn unreported<'a>(
        &'a self,
        entries: &'a [Entry],
    ) -> impl Iterator<Item = (&'a str, &'a RedactableText)> {
        let reported: HashSet<&str> = entries
            .iter()
            .filter_map(Entry::source_without_rows)
            .collect();
        self.unread()
            .filter(move |(name, _)| !reported.contains(name))
    }
}

/// A file's table or top folder. Anything else stands alone.
fn group_of(object: &Object) -> &str {
    let is_file = object
        .table
        .as_ref()
        .is_none_or(|table| table.path.is_some());
    if is_file {
        object.name.split('/').next().unwrap_or_default()
    } else {
        &object.name
    }
}

/// One line for each state that a group's files are in, so that a table of 10,000 parts takes one.
fn lines(group: &str, members: &[(Object, State)], redacts: bool) -> Vec<Accounted> {
    let is_exempt = |state: &State| matches!(state, State::Exempt(_));
    let holds_data = members.iter().any(|(_, state)| !is_exempt(state));
    let mut by_state: Vec<(&State, &str, u64)> = Vec::new();
    for (object, state) in members
        .iter()
        .filter(|(_, state)| !(holds_data && is_exempt(state)))
    {
        match by_state.iter_mut().find(|(known, ..)| *known == state) {
            Some((.., more)) => *more += 1,
            None => by_state.push((state, &object.name, 0)),
        }
    }
    // The name of a partition's folder holds a value.
    let shown = |name: &str| {
        let mut path = path_text(name.as_ref());
        path.redact(|_| redacts);
        path.to_string()
    };
    let line = |&(state, first, more): &(&State, &str, u64)| {
        let name = match more {
            _ if by_state.len() == 1 || *state == State::Compared => shown(group),
            0 => shown(first),
            _ => format!("{} and {}", shown(first), count(more, "more file")),
        };
        Accounted {
            name,
            state: state.clone(),
        }
    };
    by_state.iter().map(line).collect()
}

/// What the plan does with the source's objects.
struct Uses<'a> {
    locations: &'a Locations<'a>,
    entries: &'a [Entry],
    /// The identities of what each side of the compared tables reads.
    compared: HashSet<&'a str>,
    targets: HashSet<&'a str>,
    /// The path from the source's folder to the target, if the target lies inside it.
    target_inside: Option<PathBuf>,
}

impl<'a> Uses<'a> {
    fn of(locations: &'a Locations<'a>, entries: &'a [Entry]) -> Result<Uses<'a>> {
        let (mut compared, mut targets) = (HashSet::new(), HashSet::new());
        for plan in entries.iter().filter_map(Entry::plan) {
            compared.extend(plan.inputs.source.table.objects.iter().map(String::as_str));
            let lookups = plan
                .columns
                .iter()
                .flat_map(|column| column.lookups.iter().flatten());
            let in_target = lookups
                .filter(|lookup| lookup.on == Side::Target)
                .map(|lookup| &lookup.input);
            for input in in_target.chain([&plan.inputs.target]) {
                targets.extend(input.table.objects.iter().map(String::as_str));
            }
        }
        Ok(Uses {
            locations,
            entries,
            compared,
            targets,
            target_inside: locations.target_inside_source()?,
        })
    }

    fn state(&self, object: &Object) -> Result<State> {
        if self.compared.contains(object.identity.as_str()) {
            return Ok(State::Compared);
        } else if self.is_target(object) {
            return Ok(State::Exempt("a target"));
        }
        let names = names_of(object);
        let obstacle = match &object.holds {
            Holds::Nothing(what) => return Ok(State::Exempt(what)),
            Holds::Rows if self.is_read_by_a_query(&names) => return Ok(State::Compared),
            Holds::Rows => RedactableText::from("No section compares it. Give it one"),
            Holds::Unreadable(reason) => reason.clone(),
        };
        if let Some(why) = self.why_unchecked(object, &names) {
            return Ok(State::Excused(why));
        } else if matches!(object.holds, Holds::Rows) && self.is_empty_with_no_collection(object)? {
            return Ok(State::Compared);
        }
        Ok(State::Unread(obstacle.words(", or agree it `unchecked`.")))
    }

    fn is_target(&self, object: &Object) -> bool {
        // SQLite and DuckDB keep these beside a database.
        const SIDE_FILES: [&str; 4] = ["-wal", "-shm", "-journal", ".wal"];
        let is_inside = |target: &PathBuf| {
            let rest = object.name.strip_prefix(&*target.to_string_lossy());
            Path::new(&object.name).starts_with(target)
                || rest.is_some_and(|rest| SIDE_FILES.contains(&rest))
        };
        self.targets.contains(object.identity.as_str())
            || self.target_inside.as_ref().is_some_and(is_inside)
    }

    /// A section with a query speaks for the table of its name. The audit holds until that query is agreed.
    fn is_read_by_a_query(&self, names: &[&str]) -> bool {
        let mut plans = self.entries.iter().filter_map(Entry::plan);
        plans.any(|plan| plan.queries.source.is_some() && names.contains(&plan.name.as_str()))
    }

    fn why_unchecked(&self, object: &Object, names: &[&str]) -> Option<String> {
        let means = |written: &str| {
            names
                .iter()
                .any(|name| *name == written || WildMatch::new(written).matches(name))
        };
        for entry in self.entries {
            if let Entry::Excused {
                source: Some(source),
                why,
                ..
            } = entry
                && means(source)
            {
                return Some(why.clone());
            }
        }
        let bare = object.table.as_ref().map(|table| table.bare.as_str());
        let spellings: Vec<&str> = names.iter().copied().chain(bare).collect();
        self.locations
            .config
            .why_unchecked(&spellings)
            .map(|why| why.value.clone())
    }

    /// A collection comes into being with its first document, so an empty table leaves none.
    fn is_empty_with_no_collection(&self, object: &Object) -> Result<bool> {
        let Some(listed) = object.table.as_ref() else {
            return Ok(false);
        };
        let target = self.locations.connection(Side::Target)?;
        if !target.holds_collections()
            || crate::connect::Listed::find(&listed.bare, target.tables()?.iter()).is_some()
        {
            return Ok(false);
        }
        let format = &self.locations.config.formats.source;
        // A table that cannot be read is not known to be empty, and so stays unread.
        let Ok(Some(table)) = self
            .locations
            .open(Side::Source, &listed.name, &listed.name, format)
        else {
            return Ok(false);
        };
        Ok(table.objects.contains(&object.identity)
            && table.has_rows().is_ok_and(|has_rows| !has_rows))
    }
}

/// All that a config may call the object: its own name, its table's, and each folder that it is in.
fn names_of(object: &Object) -> Vec<&str> {
    let mut names = vec![object.name.as_str()];
    if let Some(table) = &object.table {
        names.extend([table.name.as_str(), table.short.as_str()]);
    }
    if group_of(object) != object.name {
        names.extend(
            object
                .name
                .match_indices('/')
                .map(|(end, _)| &object.name[..end]),
        );
    }
    names
}
