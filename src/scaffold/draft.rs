//! A config that is still being put together, and how it is written out as TOML.

use indexmap::IndexMap;

use super::location::Location;
use super::syntax::string_array;
use crate::base::{Side, Sides};
use crate::config::section::{bare, quoted};

/// A whole config, but for its `source` and `target`.
#[derive(Default)]
pub struct Draft {
    pub comments: Vec<String>,
    /// What a person has to settle. These points are listed at the top of the config.
    pub open_points: Vec<String>,
    /// What cannot be carried over from another tool. If there is any, no config is written.
    pub refused: Vec<String>,
    /// Top-level lines that follow `source` and `target`.
    pub lines: Vec<String>,
    pub tables: IndexMap<String, TableDraft>,
}

/// One `[tables.NAME]` section.
#[derive(Default)]
pub struct TableDraft {
    pub comments: Vec<String>,
    /// The table's name on each side.
    pub stored: Sides<Option<String>>,
    /// Further keys of the section, and their values as TOML.
    pub entries: IndexMap<String, String>,
    /// `None` leaves `key` unwritten. An empty key means that whole rows are compared.
    pub key: Option<Vec<String>>,
    pub ignore: Vec<String>,
    pub agree: Terms,
    pub columns: IndexMap<String, ColumnDraft>,
    /// Whether to ignore columns that only the target has, because the migrating tool leaves them
    /// to their defaults.
    pub ignores_additions: bool,
}

/// The `columns.NAME.*` lines of one column.
#[derive(Default)]
pub struct ColumnDraft {
    pub comments: Vec<String>,
    /// The column's name, or its path in a document, on each side.
    pub stored: Sides<Option<String>>,
    /// Further keys of the column, and their values as TOML.
    pub entries: IndexMap<String, String>,
    pub agree: Terms,
    /// The terms of an agreement that is written commented out, for a person to accept.
    pub proposed: Option<String>,
}

/// The terms of an `agree = { … }`, and the reasons that make up its `why`.
#[derive(Default, Clone)]
pub struct Terms {
    terms: Vec<String>,
    reasons: Vec<String>,
}

impl Terms {
    /// Adds a term such as `trim = true`. A reason that several terms share is written once.
    pub fn add(&mut self, term: impl Into<String>, why: impl Into<String>) {
        self.terms.push(term.into());
        let why = why.into();
        if !self.reasons.contains(&why) {
            self.reasons.push(why);
        }
    }

    /// The `agree = { … }` line, or `None` if nothing is agreed.
    fn line(&self) -> Option<String> {
        if self.terms.is_empty() {
            return None;
        }
        let terms = self.terms.join(", ");
        let why = quoted(&self.reasons.join("; "));
        Some(format!("agree = {{ {terms}, why = {why} }}"))
    }
}

impl Draft {
    /// Adds a table under `name`, with a suffix if that is taken, and returns the name it got.
    pub fn add(&mut self, name: &str, table: TableDraft) -> String {
        let name = free_name(name, &self.tables);
        self.tables.insert(name.clone(), table);
        name
    }

    /// The text of the whole config.
    pub fn text(&self, locations: &Sides<Location>) -> String {
        let mut text = comments(&self.comments);
        if !self.open_points.is_empty() {
            text += "#\n# To settle:\n";
            for point in &self.open_points {
                text += &comment(&format!("- {point}"));
            }
        }
        text += "\n";
        for side in Side::BOTH {
            if let Some(advice) = &locations[side].comment {
                text += &comment(advice);
            }
            text += &format!("{side} = {}\n", quoted(&locations[side].text));
        }
        for line in &self.lines {
            text += &format!("{line}\n");
        }
        for (name, table) in &self.tables {
            text += &table.text(name);
        }
        text
    }
}

impl TableDraft {
    /// A section that compares the table `source` with the table `target`.
    pub fn between(source: &str, target: &str) -> TableDraft {
        TableDraft {
            stored: Sides { source, target }.map(|name| Some(name.to_owned())),
            ..TableDraft::default()
        }
    }

    /// Sets a key of the section to `value`, which is TOML already.
    pub fn set(&mut self, key: &str, value: String) {
        self.entries.insert(key.to_owned(), value);
    }

    /// The column `name`, which is added if it is not there yet.
    pub fn column(&mut self, name: &str) -> &mut ColumnDraft {
        self.columns.entry(name.to_owned()).or_default()
    }

    /// Adds a column under `name`, with a suffix if that is taken.
    pub fn new_column(&mut self, name: &str) -> &mut ColumnDraft {
        let name = self.free_column_name(name);
        self.columns.entry(name).or_default()
    }

    /// Returns `name`, with a suffix if a column has that name already.
    pub fn free_column_name(&self, name: &str) -> String {
        free_name(name, &self.columns)
    }

    fn text(&self, name: &str) -> String {
        let mut lines = entry_lines(name, &self.stored, &self.entries);
        if let Some(key) = &self.key {
            lines.push(format!("key = {}", string_array(key)));
        }
        if !self.ignore.is_empty() {
            lines.push(format!("ignore = {}", string_array(&self.ignore)));
        }
        lines.extend(self.agree.line());

        let mut text = format!("\n{}[tables.{}]\n", comments(&self.comments), bare(name));
        for line in lines {
            text += &format!("{line}\n");
        }
        for (name, column) in &self.columns {
            text += &column.text(name);
        }
        text
    }
}

impl ColumnDraft {
    /// Sets a key of the column to `value`, which is TOML already.
    pub fn set(&mut self, key: &str, value: String) {
        self.entries.insert(key.to_owned(), value);
    }

    /// A column is written as dotted keys rather than as a section, so that accepting a proposed
    /// agreement takes only the removal of its `#`.
    fn text(&self, name: &str) -> String {
        let mut lines = entry_lines(name, &self.stored, &self.entries);
        lines.extend(self.agree.line());

        let prefix = format!("columns.{}", bare(name));
        let mut text = comments(&self.comments);
        for line in lines {
            text += &format!("{prefix}.{line}\n");
        }
        if let Some(terms) = &self.proposed {
            text += &format!("# {prefix}.agree = {{ {terms}, why = \"\" }}\n");
        }
        text
    }
}

/// The first of `name`, `name_2`, `name_3` and so on that is not a key of `taken`.
fn free_name<T>(name: &str, taken: &IndexMap<String, T>) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while taken.contains_key(&candidate) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}

/// The `key = value` lines of the table or column `name`. A side's stored name is written only
/// where it differs from `name`.
fn entry_lines(
    name: &str,
    stored: &Sides<Option<String>>,
    entries: &IndexMap<String, String>,
) -> Vec<String> {
    let mut lines = Vec::new();
    for side in Side::BOTH {
        if let Some(stored_name) = &stored[side]
            && stored_name != name
        {
            lines.push(format!("{side} = {}", quoted(stored_name)));
        }
    }
    for (key, value) in entries {
        lines.push(format!("{key} = {value}"));
    }
    lines
}

fn comments(texts: &[String]) -> String {
    texts.iter().map(|text| comment(text)).collect()
}

/// Wraps `text` as a TOML comment.
///
/// Control characters become spaces, because a name from a database may hold a line break, which
/// would end the comment.
fn comment(text: &str) -> String {
    let one_line = text.replace(char::is_control, " ");
    let options = textwrap::Options::new(100)
        .initial_indent("# ")
        .subsequent_indent("# ")
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&one_line, options) + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taken_name_gets_the_next_number() {
        let mut draft = Draft::default();
        for expected in ["orders", "orders_2", "orders_3"] {
            assert_eq!(draft.add("orders", TableDraft::default()), expected);
        }
    }

    #[test]
    fn a_line_break_does_not_end_a_comment() {
        assert_eq!(comment("one\ntwo"), "# one two\n");
    }

    #[test]
    fn a_section_repeats_neither_its_name_nor_a_reason() {
        let mut table = TableDraft::between("orders", "sales");
        table.key = Some(vec!["id".to_owned()]);
        table.column("note").agree.add("trim = true", "meant");
        table.column("note").agree.add("scale = 2", "meant");
        assert_eq!(
            table.text("orders"),
            "\n[tables.orders]\n\
             target = \"sales\"\n\
             key = [\"id\"]\n\
             columns.note.agree = { trim = true, scale = 2, why = \"meant\" }\n"
        );
    }
}
