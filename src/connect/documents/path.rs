//! Paths into documents: `address.city`, `$._id`, `^.code`, `@`, `#`, and `facilities[].parts[]`.

use std::fmt;

use crate::base::{Error, Result};
use crate::value::MAX_DEPTH;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Member(String),
    /// Every element of an array.
    Each,
    /// One element of an array.
    At(usize),
}

/// The steps from a document to a place in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Route(pub Vec<Step>);

impl Route {
    /// Reads `source_each` or `target_each`.
    pub fn parse_each(text: &str) -> Result<Route> {
        let route = Route(steps(text.strip_prefix("$.").unwrap_or(text))?);
        match route.0.last() {
            Some(Step::Each) if !route.0.iter().any(|step| matches!(step, Step::At(_))) => {
                Ok(route)
            }
            _ => Err(Error::new(format!("`{text}` does not end at an array"))
                .help(format!("write `{text}[]`"))),
        }
    }

    /// Reads the `path` of a document edit, from an element of `each`. It may pick elements, as in `tags[0]`.
    pub fn parse_place(text: &str, each: &Route) -> Result<Route> {
        let (level, rest) = start(text, each)?;
        Ok(Route(
            [
                each.to_level(level).0,
                if rest.is_empty() {
                    Vec::new()
                } else {
                    steps(rest)?
                },
            ]
            .concat(),
        ))
    }

    /// How many arrays it goes into.
    pub fn levels(&self) -> usize {
        self.0.iter().filter(|step| **step == Step::Each).count()
    }

    /// The route to the element at `level`. The document is at level 0.
    pub fn to_level(&self, level: usize) -> Route {
        Route(
            self.0
                .split_inclusive(|step| *step == Step::Each)
                .take(level)
                .flatten()
                .cloned()
                .collect(),
        )
    }

    pub fn then(&self, step: Step) -> Route {
        Route(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn starts_with(&self, other: &Route) -> bool {
        self.0.starts_with(&other.0)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(index, step)| match step {
                Step::Each => f.write_str("[]"),
                Step::At(place) => write!(f, "[{place}]"),
                Step::Member(name) => write!(
                    f,
                    "{}{}",
                    if index > 0 { "." } else { "" },
                    spell_name(name)
                ),
            })
    }
}

pub fn spell_name(name: &str) -> String {
    let special = name.contains(['.', '[', ']', '"']) || matches!(name, "" | "$" | "^" | "@" | "#");
    if special {
        format!("\"{}\"", name.replace('"', "\"\""))
    } else {
        name.to_owned()
    }
}

/// A cell's place, from one of the elements that enclose a row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    /// 0 is the document, and the last level is the row's own element.
    pub level: usize,
    pub members: Vec<String>,
    /// The element's position in its array, instead of a value.
    pub position: bool,
}

impl Path {
    /// Reads a path for rows that are the elements of `each`.
    pub fn parse(text: &str, each: &Route) -> Result<Path> {
        let wrong = |cause: &str| Error::new(format!("the path `{text}` {cause}"));
        let (level, rest) = start(text, each)?;
        if rest == "#" {
            return (level > 0)
                .then_some(Path {
                    level,
                    members: Vec::new(),
                    position: true,
                })
                .ok_or_else(|| wrong("is not inside an array"));
        }
        let steps = if rest.is_empty() && !text.is_empty() {
            Vec::new()
        } else {
            steps(rest.strip_suffix("[]").unwrap_or(rest))?
        };
        let member = |step| match step {
            Step::Member(name) => Ok(name),
            Step::Each | Step::At(_) => Err(wrong("goes into an array")
                .help("give the array a table of its own, with source_each or target_each")),
        };
        Ok(Path {
            level,
            members: steps.into_iter().map(member).collect::<Result<_>>()?,
            position: false,
        })
    }

    pub fn route(&self, each: &Route) -> Route {
        let mut route = each.to_level(self.level);
        route
            .0
            .extend(self.members.iter().cloned().map(Step::Member));
        route
    }

    /// Whether `other` is this place or inside it.
    pub fn contains(&self, other: &Path) -> bool {
        (self.level, self.position) == (other.level, other.position)
            && other.members.starts_with(&self.members)
    }
}

/// The level that a path starts at, and the rest of it.
fn start<'a>(text: &'a str, each: &Route) -> Result<(usize, &'a str)> {
    let after = |rest: &'a str, mark: char| match rest.strip_prefix(mark)? {
        "" => Some(""),
        rest => rest.strip_prefix('.').filter(|rest| !rest.is_empty()),
    };
    let (mut level, mut rest) = after(text, '$').map_or((each.levels(), text), |rest| (0, rest));
    while let Some(higher) = after(rest, '^') {
        level = level
            .checked_sub(1)
            .ok_or_else(|| Error::new(format!("the path `{text}` goes above the document")))?;
        rest = higher;
    }
    Ok((level, after(rest, '@').unwrap_or(rest)))
}

fn steps(text: &str) -> Result<Vec<Step>> {
    let wrong = || {
        Error::new(format!("`{text}` is not a path"))
            .help("write names between dots, and a name that holds a dot in \"double quotes\"")
    };
    let (mut steps, mut rest) = (Vec::new(), text);
    loop {
        let mut name = String::new();
        if rest.starts_with('"') {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (part, after) = quoted.split_once('"').ok_or_else(wrong)?;
                name += part;
                name += if after.starts_with('"') { "\"" } else { "" };
                rest = after;
            }
        } else {
            let (part, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            (name, rest) = (
                Some(part)
                    .filter(|part| !part.is_empty())
                    .ok_or_else(wrong)?
                    .to_owned(),
                after,
            );
        }
        steps.push(Step::Member(name));
        while let Some((place, after)) = rest
            .strip_prefix('[')
            .and_then(|inside| inside.split_once(']'))
        {
            steps.push(if place.is_empty() {
                Step::Each
            } else {
                Step::At(place.parse().map_err(|_| wrong())?)
            });
            rest = after;
        }
        if steps.len() > MAX_DEPTH {
            return Err(Error::new(format!(
                "a path is deeper than the limit of {MAX_DEPTH} levels"
            )));
        } else if rest.is_empty() {
            return Ok(steps);
        }
        rest = rest.strip_prefix('.').ok_or_else(wrong)?;
    }
}
