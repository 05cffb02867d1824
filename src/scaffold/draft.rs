//! A config in the making, and its text.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::base::{Error, Result, Side, Sides, secrets};
use crate::config::section::{bare, quoted};

#[derive(Default)]
pub struct Draft {
    pub comments: Vec<String>,
    /// What a person has to settle. It is listed at the top.
    pub open_points: Vec<String>,
    /// What cannot be carried over. With any, nothing is written.
    pub refused: Vec<String>,
    /// Further top-level lines.
    pub lines: Vec<String>,
    pub tables: IndexMap<String, TableDraft>,
}

#[derive(Default)]
pub struct TableDraft {
    pub comments: Vec<String>,
    pub stored: Sides<Option<String>>,
    /// Keys, and their values as TOML.
    pub entries: IndexMap<String, String>,
    pub key: Option<Vec<String>>,
    pub ignore: Vec<String>,
    pub agree: Terms,
    pub columns: IndexMap<String, ColumnDraft>,
    /// Columns that only the target has are ignored, since the tool leaves them to their defaults.
    pub ignores_additions: bool,
}

#[derive(Default)]
pub struct ColumnDraft {
    pub comments: Vec<String>,
    pub stored: Sides<Option<String>>,
    pub entries: IndexMap<String, String>,
    pub agree: Terms,
    /// An agreement that is written commented out, for a person to accept.
    pub proposed: Option<String>,
}

#[derive(Default, Clone)]
pub struct Terms {
    terms: Vec<String>,
    whys: Vec<String>,
}

impl Terms {
    pub fn add(&mut self, term: impl Into<String>, why: impl Into<String>) {
        let why = why.into();
        self.terms.push(term.into());
        self.whys.extend((!self.whys.contains(&why)).then_some(why));
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    fn entry(&self) -> Option<String> {
        (!self.is_empty()).then(|| {
            format!(
                "agree = {{ {}, why = {} }}",
                self.terms.join(", "),
                quoted(&self.whys.join("; "))
            )
        })
    }
}

pub fn list<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    format!(
        "[{}]",
        items
            .into_iter()
            .map(|item| quoted(item))
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// `{ key = "text", … }`
pub fn inline<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    format!(
        "{{ {} }}",
        entries
            .into_iter()
            .map(|(key, text)| format!("{} = {}", bare(key), quoted(text)))
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// A column's name in a setting's SQL.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Names from a database may hold line breaks, which would end a comment.
fn comment(text: &str) -> String {
    let one_line: String = text
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    textwrap::fill(
        &one_line,
        textwrap::Options::new(100)
            .initial_indent("# ")
            .subsequent_indent("# ")
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation),
    ) + "\n"
}

fn entries(
    name: &str,
    stored: &Sides<Option<String>>,
    entries: &IndexMap<String, String>,
) -> Vec<String> {
    let stored = Side::BOTH.into_iter().filter_map(|side| {
        Some(format!(
            "{side} = {}",
            quoted(stored[side].as_ref().filter(|own| *own != name)?)
        ))
    });
    stored
        .chain(
            entries
                .iter()
                .map(|(key, value)| format!("{key} = {value}")),
        )
        .collect()
}

impl TableDraft {
    pub fn between(source: &str, target: &str) -> TableDraft {
        TableDraft {
            stored: Sides { source, target }.map(|name| Some(name.to_owned())),
            ..TableDraft::default()
        }
    }

    pub fn column(&mut self, name: &str) -> &mut ColumnDraft {
        self.columns.entry(name.to_owned()).or_default()
    }

    /// `name` if no column has it yet, else that with a suffix.
    pub fn free_name(&self, name: &str) -> String {
        (1..)
            .map(|number| {
                if number == 1 {
                    name.to_owned()
                } else {
                    format!("{name}_{number}")
                }
            })
            .find(|name| !self.columns.contains_key(name))
            .unwrap_or_default()
    }

    fn text(&self, name: &str) -> String {
        let mut lines = entries(name, &self.stored, &self.entries);
        lines.extend(self.key.iter().map(|key| format!("key = {}", list(key))));
        lines.extend((!self.ignore.is_empty()).then(|| format!("ignore = {}", list(&self.ignore))));
        lines.extend(self.agree.entry());
        let mut text = format!(
            "\n{}[tables.{}]\n",
            self.comments
                .iter()
                .map(|each| comment(each))
                .collect::<String>(),
            bare(name)
        );
        text.extend(lines.iter().map(|line| format!("{line}\n")));
        for (name, column) in &self.columns {
            // Dotted keys, so that a commented line needs only its `#` removed.
            let own = entries(name, &column.stored, &column.entries)
                .into_iter()
                .chain(column.agree.entry());
            text.extend(column.comments.iter().map(|each| comment(each)));
            text.extend(own.map(|entry| format!("columns.{}.{entry}\n", bare(name))));
            text.extend(column.proposed.iter().map(|terms| {
                format!(
                    "# columns.{}.agree = {{ {terms}, why = \"\" }}\n",
                    bare(name)
                )
            }));
        }
        text
    }
}

impl Draft {
    /// Adds a table under `name`, or under that with a suffix if it is taken.
    pub fn add(&mut self, name: &str, table: TableDraft) -> String {
        let free = (1..)
            .map(|number| {
                if number == 1 {
                    name.to_owned()
                } else {
                    format!("{name}_{number}")
                }
            })
            .find(|name| !self.tables.contains_key(name))
            .unwrap_or_default();
        self.tables.insert(free.clone(), table);
        free
    }

    pub fn text(&self, locations: &Sides<Location>) -> String {
        let mut text: String = self.comments.iter().map(|each| comment(each)).collect();
        if !self.open_points.is_empty() {
            text += "#\n# To settle:\n";
            text.extend(
                self.open_points
                    .iter()
                    .map(|point| comment(&format!("- {point}"))),
            );
        }
        text += "\n";
        for side in Side::BOTH {
            text.extend(locations[side].comment.iter().map(|each| comment(each)));
            text += &format!("{side} = {}\n", quoted(&locations[side].text));
        }
        text.extend(self.lines.iter().map(|line| format!("{line}\n")));
        text + &self
            .tables
            .iter()
            .map(|(name, table)| table.text(name))
            .collect::<String>()
    }
}

#[derive(Default)]
pub struct Location {
    text: String,
    comment: Option<String>,
}

/// A location as the config at `out` has to give it: with no password, and with a path that starts at its folder.
pub fn location(given: &str, side: Side, out: &Path) -> Result<Location> {
    let variable = format!("${{{}_PASSWORD}}", side.name().to_uppercase());
    if let Some((scheme, _)) = given.split_once("://") {
        let masked = secrets::masked_location(given);
        let (text, comment) = match scheme {
            "sc" => (without_token(given), None),
            _ if masked == given || only_variables_are_masked(given, &masked) => {
                (given.to_owned(), None)
            }
            "postgres" | "postgresql" | "mysql" if !masked.contains("=***") => {
                let usual = if scheme == "mysql" {
                    "MYSQL_PWD"
                } else {
                    "PGPASSWORD or ~/.pgpass"
                };
                (
                    masked.replace(":***@", "@"),
                    Some(format!(
                        "The password is left out. Give it in {usual}, or write user:{variable}@ here."
                    )),
                )
            }
            _ => (
                masked.replace("***", &variable),
                Some(format!(
                    "The password is left out: {variable} reads it from the environment."
                )),
            ),
        };
        return Ok(Location { text, comment });
    } else if given.contains("${") || Path::new(given).is_absolute() {
        return Ok(Location {
            text: given.to_owned(),
            comment: None,
        });
    }
    let absolute =
        |path: &Path| std::path::absolute(path).map_err(|cause| Error::file(path, cause));
    let text: PathBuf = crate::base::relative_path(
        absolute(out)?.parent().unwrap_or(Path::new("/")),
        &absolute(given.as_ref())?,
    );
    Ok(Location {
        text: text.display().to_string(),
        comment: None,
    })
}

/// A cluster's URL, with any token read from the environment.
pub fn without_token(url: &str) -> String {
    let masked = secrets::masked_location(url);
    if only_variables_are_masked(url, &masked) {
        url.to_owned()
    } else {
        masked.replace("***", "${SPARK_TOKEN}")
    }
}

/// Whether each secret in `given` is a `${NAME}` already.
fn only_variables_are_masked(given: &str, masked: &str) -> bool {
    let pattern = format!(
        "^{}$",
        masked
            .split("***")
            .map(regex::escape)
            .collect::<Vec<_>>()
            .join(r"\$\{\w+\}")
    );
    regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(given))
}
