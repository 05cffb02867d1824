//! The account of the source, which puts each object of its inventory in exactly one state.
//!
//! An object is unread unless something shows otherwise. So if a connector lists something that
//! nobody thought of, that object keeps the verdict from being PASS.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use wildmatch::WildMatch;

use super::{Entry, Locations, LookupPlan, TablePlan};
use crate::base::{RedactableText, Result, Side, count};
use crate::connect::{Holds, Listed, Object, path_text, qualified};

/// The suffixes of the files that SQLite and DuckDB keep beside a database.
const SIDE_FILE_SUFFIXES: [&str; 4] = ["-wal", "-shm", "-journal", ".wal"];

/// The state of everything that the source holds.
///
/// Only [`Account::take`] makes one, and it gives every object of the inventory a state.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Account(Vec<Accounted>);

/// One line of the account: a table, a file, or the files of one folder that share a state.
#[derive(Clone, Debug, Serialize)]
pub struct Accounted {
    pub name: String,
    #[serde(flatten)]
    pub state: State,
}

/// What became of an object of the source.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", content = "reason", rename_all = "lowercase")]
pub enum State {
    Compared,
    /// An agreement leaves the object out. The text is that agreement's `why`.
    Excused(String),
    /// The object has no data to migrate. The text says what it is, such as "a view".
    Exempt(&'static str),
    /// The object keeps the verdict from being PASS. The text says why, and what to do about it.
    Unread(RedactableText),
}

impl Account {
    /// Lists the source and gives each object its state.
    ///
    /// `entries` have to be those of every table in the config.
    pub fn take(locations: &Locations, entries: &[Entry]) -> Result<Account> {
        let usage = Usage::new(locations, entries)?;
        let mut groups: IndexMap<String, Vec<Accounted>> = IndexMap::new();
        for object in locations.connection(Side::Source)?.inventory()? {
            let state = usage.state(&object)?;
            let members = groups
                .entry(full_name(&object, group_of(&object)))
                .or_default();
            members.push(Accounted {
                name: full_name(&object, &object.name),
                state,
            });
        }
        let redacts = locations.config.redacts_anything();
        let mut lines = Vec::new();
        for (group, members) in &groups {
            lines.extend(summarize_group(group, members, redacts));
        }
        Ok(Account(lines))
    }

    pub fn objects(&self) -> &[Accounted] {
        &self.0
    }

    /// The name of each unread object, and the reason that it is unread.
    pub fn unread(&self) -> impl Iterator<Item = (&str, &RedactableText)> {
        self.0.iter().filter_map(|line| match &line.state {
            State::Unread(reason) => Some((line.name.as_str(), reason)),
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
            .filter_map(Entry::uncompared_source)
            .collect();
        self.unread()
            .filter(move |(name, _)| !reported.contains(name))
    }
}

/// `name`, after that of the object's entry in `[sources]` if there is one.
fn full_name(object: &Object, name: &str) -> String {
    match &object.source {
        Some(source) => qualified(source, name),
        None => name.to_owned(),
    }
}

/// The name under which the account groups an object.
///
/// A file goes under its table or top folder, so `orders/part-1.parquet` is in `orders`. Any other
/// object is a group of its own.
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

/// Makes one line for each state that a group's files are in, so that a table of 10,000 parts takes
/// one line.
///
/// A line has the group's name if it is the only line, or is that of the compared files. Any other
/// names its first file, as in `orders/a.txt and 2 more files`.
fn summarize_group(group: &str, members: &[Accounted], redacts: bool) -> Vec<Accounted> {
    let tallies = tally_by_state(members);
    let mut lines = Vec::new();
    for tally in &tallies {
        let name = if tallies.len() == 1 || tally.first.state == State::Compared {
            shown_path(group, redacts)
        } else if tally.others == 0 {
            shown_path(&tally.first.name, redacts)
        } else {
            let first = shown_path(&tally.first.name, redacts);
            format!("{first} and {}", count(tally.others, "more file"))
        };
        lines.push(Accounted {
            name,
            state: tally.first.state.clone(),
        });
    }
    lines
}

/// The files of one group that are in the same state.
struct Tally<'a> {
    first: &'a Accounted,
    /// How many files there are besides the first.
    others: u64,
}

/// Counts a group's files by state, in the order in which the states first appear.
///
/// Exempt files, such as `_SUCCESS`, are left out unless the group has nothing else.
fn tally_by_state(members: &[Accounted]) -> Vec<Tally<'_>> {
    let is_exempt = |member: &Accounted| matches!(member.state, State::Exempt(_));
    let has_data = !members.iter().all(is_exempt);
    let mut tallies: Vec<Tally> = Vec::new();
    for member in members {
        if has_data && is_exempt(member) {
            continue;
        }
        match tallies
            .iter_mut()
            .find(|tally| tally.first.state == member.state)
        {
            Some(tally) => tally.others += 1,
            None => tallies.push(Tally {
                first: member,
                others: 0,
            }),
        }
    }
    tallies
}

/// A path as reports give it. A partition's folder, such as `city=Oslo/`, has a value in its name,
/// which redaction hides.
fn shown_path(name: &str, redacts: bool) -> String {
    let mut path = path_text(Path::new(name));
    path.redact(|_| redacts);
    path.to_string()
}

/// What the plan does with the source's objects.
struct Usage<'a> {
    locations: &'a Locations<'a>,
    /// The identities of the objects that compared tables read as their source.
    compared: HashSet<&'a str>,
    /// The identities of the objects that compared tables and their lookups read in the target.
    targets: HashSet<&'a str>,
    /// The names of the sections that have a `source_query`.
    queried: HashSet<&'a str>,
    /// The source's name and the `why` of each table that is agreed `unchecked`.
    excused: Vec<(&'a str, &'a str)>,
    /// The path from the source's folder to the target, if the target lies inside it.
    target_inside: Option<PathBuf>,
}

impl<'a> Usage<'a> {
    fn new(locations: &'a Locations<'a>, entries: &'a [Entry]) -> Result<Usage<'a>> {
        let mut usage = Usage {
            locations,
            compared: HashSet::new(),
            targets: HashSet::new(),
            queried: HashSet::new(),
            excused: Vec::new(),
            target_inside: locations.target_inside_source()?,
        };
        for entry in entries {
            match entry {
                Entry::Paired(plan) => usage.add_plan(plan),
                Entry::Excused {
                    source: Some(source),
                    why,
                    ..
                } => {
                    usage.excused.push((source.as_str(), why.as_str()));
                }
                _ => {}
            }
        }
        Ok(usage)
    }

    fn add_plan(&mut self, plan: &'a TablePlan) {
        let source = &plan.inputs.source.table;
        self.compared
            .extend(source.objects.iter().map(String::as_str));
        let target = &plan.inputs.target.table;
        self.targets
            .extend(target.objects.iter().map(String::as_str));
        for column in &plan.columns {
            for lookup in column.lookups.iter().flatten().flat_map(LookupPlan::steps) {
                if lookup.on == Side::Target {
                    let objects = &lookup.input.table.objects;
                    self.targets.extend(objects.iter().map(String::as_str));
                }
            }
        }
        if plan.queries.source.is_some() {
            self.queried.insert(plan.name.as_str());
        }
    }

    fn state(&self, object: &Object) -> Result<State> {
        if self.compared.contains(object.identity.as_str()) {
            return Ok(State::Compared);
        }
        if self.is_target(object) {
            return Ok(State::Exempt("a target"));
        }
        let mut names = names_of(object);
        let full_names = Vec::from_iter(names.iter().map(|name| full_name(object, name)));
        names.extend(full_names.iter().map(String::as_str));
        let obstacle = match &object.holds {
            Holds::Nothing(what) => return Ok(State::Exempt(what)),
            Holds::Rows if self.is_read_by_a_query(&names) => return Ok(State::Compared),
            Holds::Rows => RedactableText::from("No section compares it. Give it one"),
            Holds::Unreadable(reason) => reason.clone(),
        };
        if let Some(why) = self.why_unchecked(object, &names) {
            return Ok(State::Excused(why));
        }
        if matches!(object.holds, Holds::Rows) && self.is_empty_with_no_collection(object)? {
            return Ok(State::Compared);
        }
        Ok(State::Unread(obstacle.words(", or agree it `unchecked`.")))
    }

    /// Whether the object belongs to the target, although the source lists it.
    fn is_target(&self, object: &Object) -> bool {
        if self.targets.contains(object.identity.as_str()) {
            return true;
        }
        let Some(target) = &self.target_inside else {
            return false;
        };
        let suffix = object.name.strip_prefix(&*target.to_string_lossy());
        Path::new(&object.name).starts_with(target)
            || suffix.is_some_and(|suffix| SIDE_FILE_SUFFIXES.contains(&suffix))
    }

    /// Whether a section with a query has one of `names`, and so stands for that table.
    ///
    /// Nothing shows what the query really reads, but an audit holds until the query is agreed.
    fn is_read_by_a_query(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.queried.contains(*name))
    }

    /// The `why` of the agreement that leaves the object out: that of its section, or else that of
    /// a pattern in the config's `unchecked`.
    fn why_unchecked(&self, object: &Object, names: &[&str]) -> Option<String> {
        for &(source, why) in &self.excused {
            let pattern = WildMatch::new(source);
            if names
                .iter()
                .any(|name| *name == source || pattern.matches(name))
            {
                return Some(why.to_owned());
            }
        }
        let mut spellings = names.to_vec();
        if let Some(table) = &object.table {
            spellings.push(table.bare.as_str());
        }
        let why = self.locations.config.why_unchecked(&spellings)?;
        Some(why.value.clone())
    }

    /// Whether the object is an empty table for which the target has no collection.
    ///
    /// A collection comes into being with its first document, so an empty table leaves none.
    fn is_empty_with_no_collection(&self, object: &Object) -> Result<bool> {
        let Some(listed) = &object.table else {
            return Ok(false);
        };
        let target = self.locations.connection(Side::Target)?;
        if !target.holds_collections()
            || Listed::find(&listed.bare, target.tables()?.iter()).is_some()
        {
            return Ok(false);
        }
        let format = &self.locations.config.formats.source;
        let name = full_name(object, &listed.name);
        let opened = self.locations.open(Side::Source, &name, &name, format);
        // A table that cannot be read is not known to be empty, and so stays unread.
        let Ok(Some(table)) = opened else {
            return Ok(false);
        };
        Ok(table.objects.contains(&object.identity) && matches!(table.has_rows(), Ok(false)))
    }
}

/// All that a config may call the object: its own name, its table's, and each folder that it is in.
fn names_of(object: &Object) -> Vec<&str> {
    let mut names = vec![object.name.as_str()];
    if let Some(table) = &object.table {
        names.extend([table.name.as_str(), table.short.as_str()]);
    }
    if group_of(object) != object.name {
        for (end, _) in object.name.match_indices('/') {
            names.push(&object.name[..end]);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line_names(files: Vec<(&str, State)>) -> Vec<String> {
        let mut members = Vec::new();
        for (name, state) in files {
            members.push(Accounted {
                name: name.to_owned(),
                state,
            });
        }
        let lines = summarize_group("orders", &members, false);
        lines.into_iter().map(|line| line.name).collect()
    }

    #[test]
    fn a_marker_beside_compared_files_takes_no_line() {
        let files = vec![
            ("orders/_SUCCESS", State::Exempt("a marker")),
            ("orders/1.csv", State::Compared),
            ("orders/2.csv", State::Compared),
        ];
        assert_eq!(line_names(files), ["orders"]);
    }

    #[test]
    fn unread_files_beside_compared_ones_are_named() {
        let unread = State::Unread("no reader".into());
        let files = vec![
            ("orders/1.csv", State::Compared),
            ("orders/a.txt", unread.clone()),
            ("orders/b.txt", unread),
        ];
        assert_eq!(
            line_names(files),
            ["orders", "orders/a.txt and 1 more file"]
        );
    }

    #[test]
    fn a_file_answers_to_each_folder_that_it_is_in() {
        let object = Object::unreadable("a/b/c.txt", "no reader");
        assert_eq!(names_of(&object), ["a/b/c.txt", "a", "a/b"]);
    }
}
