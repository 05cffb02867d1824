//! Paths into documents, as a config writes them.
//!
//! | path | means |
//! |---|---|
//! | `address.city` | a member of the row's element |
//! | `$._id`, `^.code` | a member of the document, or of the enclosing element |
//! | `@`, `#` | the element itself, or its position |
//! | `facilities[].parts[]` | the elements that become rows |
//!
//! A [`Route`] always starts at the document. A [`Path`] starts at a row's element, or at one that
//! encloses it.

use std::fmt;

use crate::base::{Error, Result};
use crate::value::MAX_DEPTH;

/// One step of a [`Route`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The member of an object that has this name.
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
    /// Reads `source_each` or `target_each`, which has to end in `[]` and pick no single element.
    pub fn parse_each(text: &str) -> Result<Route> {
        let steps = parse_steps(text.strip_prefix("$.").unwrap_or(text))?;
        let picks_an_element = steps.iter().any(|step| matches!(step, Step::At(_)));
        if steps.last() != Some(&Step::Each) || picks_an_element {
            return Err(Error::new(format!("`{text}` does not end at an array"))
                .help(format!("write `{text}[]`")));
        }
        Ok(Route(steps))
    }

    /// Reads the `path` of a document edit, which starts from an element of `each`.
    ///
    /// Unlike a column's path, it may pick elements, as in `tags[0]`.
    pub fn parse_place(text: &str, each: &Route) -> Result<Route> {
        let (level, rest) = split_start(text, each)?;
        let mut route = each.to_level(level);
        if !rest.is_empty() {
            route.0.extend(parse_steps(rest)?);
        }
        Ok(route)
    }

    /// The number of `[]` steps in the route.
    pub fn levels(&self) -> usize {
        self.0.iter().filter(|step| **step == Step::Each).count()
    }

    /// The route to the element at `level`. The document is at level 0.
    ///
    /// Level 1 of `albums[].tracks[]` is `albums[]`.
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

    /// This route with one more step at its end.
    pub fn then(&self, step: Step) -> Route {
        Route(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn starts_with(&self, other: &Route) -> bool {
        self.0.starts_with(&other.0)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.0.iter().enumerate() {
            match step {
                Step::Each => f.write_str("[]")?,
                Step::At(position) => write!(f, "[{position}]")?,
                Step::Member(name) => {
                    if index > 0 {
                        f.write_str(".")?;
                    }
                    f.write_str(&spell_name(name))?;
                }
            }
        }
        Ok(())
    }
}

/// A member's name as a path writes it: in double quotes, if it could be taken for syntax.
pub fn spell_name(name: &str) -> String {
    let special = name.contains(['.', '[', ']', '"']) || matches!(name, "" | "$" | "^" | "@" | "#");
    if special {
        format!("\"{}\"", name.replace('"', "\"\""))
    } else {
        name.to_owned()
    }
}

/// Where a cell is, starting from the row's element or from one that encloses it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    /// The element to start from. 0 is the document, and the last level is the row's own element.
    pub level: usize,
    /// The names of the members to follow from that element.
    pub members: Vec<String>,
    /// Whether the cell is the element's position in its array, instead of a value.
    pub position: bool,
}

impl Path {
    /// Reads a path for rows that are the elements of `each`.
    pub fn parse(text: &str, each: &Route) -> Result<Path> {
        let invalid = |cause: &str| Error::new(format!("the path `{text}` {cause}"));
        let (level, rest) = split_start(text, each)?;
        if rest == "#" {
            if level == 0 {
                return Err(invalid("is not inside an array"));
            }
            return Ok(Path {
                level,
                members: Vec::new(),
                position: true,
            });
        }
        // A path such as `@` or `$` is the element itself, but an empty path is an error.
        let steps = if rest.is_empty() && !text.is_empty() {
            Vec::new()
        } else {
            parse_steps(rest.strip_suffix("[]").unwrap_or(rest))?
        };
        let mut members = Vec::new();
        for step in steps {
            let Step::Member(name) = step else {
                return Err(invalid("goes into an array")
                    .help("give the array a table of its own, with source_each or target_each"));
            };
            members.push(name);
        }
        Ok(Path {
            level,
            members,
            position: false,
        })
    }

    /// The route from the document to this place, for rows that are the elements of `each`.
    pub fn route(&self, each: &Route) -> Route {
        let mut route = each.to_level(self.level);
        route
            .0
            .extend(self.members.iter().cloned().map(Step::Member));
        route
    }

    /// Whether `other` is this place or inside it.
    pub fn contains(&self, other: &Path) -> bool {
        self.level == other.level
            && self.position == other.position
            && other.members.starts_with(&self.members)
    }
}

/// Reads the `$`, `^` and `@` that start a path, and gives the level they lead to and the rest.
fn split_start<'a>(text: &'a str, each: &Route) -> Result<(usize, &'a str)> {
    let (mut level, mut rest) = match strip_marker(text, '$') {
        Some(rest) => (0, rest),
        None => (each.levels(), text),
    };
    while let Some(after) = strip_marker(rest, '^') {
        if level == 0 {
            return Err(Error::new(format!(
                "the path `{text}` goes above the document"
            )));
        }
        level -= 1;
        rest = after;
    }
    Ok((level, strip_marker(rest, '@').unwrap_or(rest)))
}

/// The rest of a path whose first step is just `marker`.
///
/// For the marker `$`, the path `$.id` gives `id` and `$` gives empty text. `$id` is an ordinary
/// name, and gives `None`.
fn strip_marker(text: &str, marker: char) -> Option<&str> {
    let rest = text.strip_prefix(marker)?;
    if rest.is_empty() {
        return Some(rest);
    }
    rest.strip_prefix('.').filter(|rest| !rest.is_empty())
}

/// Parses names between dots, each of which may be followed by steps such as `[]` and `[0]`.
fn parse_steps(text: &str) -> Result<Vec<Step>> {
    let invalid = || {
        Error::new(format!("`{text}` is not a path"))
            .help("write names between dots, and a name that holds a dot in \"double quotes\"")
    };
    let mut steps = Vec::new();
    let mut rest = text;
    loop {
        let (name, after) = split_name(rest).ok_or_else(invalid)?;
        steps.push(Step::Member(name));
        rest = after;
        while let Some(inside) = rest.strip_prefix('[')
            && let Some((position, after)) = inside.split_once(']')
        {
            if position.is_empty() {
                steps.push(Step::Each);
            } else {
                steps.push(Step::At(position.parse().map_err(|_| invalid())?));
            }
            rest = after;
        }
        if steps.len() > MAX_DEPTH {
            return Err(Error::new(format!(
                "a path is deeper than the limit of {MAX_DEPTH} levels"
            )));
        }
        if rest.is_empty() {
            return Ok(steps);
        }
        rest = rest.strip_prefix('.').ok_or_else(invalid)?;
    }
}

/// Splits the name off the start of `text`. Inside double quotes, `""` stands for one quote.
///
/// Gives `None` if there is no name, or its quote is not closed.
fn split_name(text: &str) -> Option<(String, &str)> {
    if !text.starts_with('"') {
        let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        if name.is_empty() {
            return None;
        }
        return Some((name.to_owned(), rest));
    }
    let mut name = String::new();
    let mut rest = text;
    while let Some(quoted) = rest.strip_prefix('"') {
        let (part, after) = quoted.split_once('"')?;
        name.push_str(part);
        if after.starts_with('"') {
            name.push('"');
        }
        rest = after;
    }
    Some((name, rest))
}

#[cfg(test)]
mod tests {
    use super::{Path, Route};

    #[test]
    fn a_path_starts_at_the_level_that_its_markers_lead_to() {
        let each = Route::parse_each("albums[].tracks[]").unwrap();
        let route = |text: &str| Path::parse(text, &each).unwrap().route(&each).to_string();
        assert_eq!(route("title"), "albums[].tracks[].title");
        assert_eq!(route("^.id"), "albums[].id");
        assert_eq!(route("$._id"), "_id");
        assert!(Path::parse("^.^.^.id", &each).is_err());
        assert!(Path::parse("$.#", &each).is_err());
    }

    #[test]
    fn a_quoted_name_may_hold_dots_and_quotes() {
        let path = Path::parse(r#""a.""b".c"#, &Route::default()).unwrap();
        assert_eq!(path.members, ["a.\"b", "c"]);
    }
}
