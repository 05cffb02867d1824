//! What a location says that it holds: the tables that can be opened, and an inventory of everything.

use std::path::PathBuf;

use crate::base::{RedactableText, names};

/// A table, view, collection or file that can be opened by name.
#[derive(Clone, Debug)]
pub struct Listed {
    /// What a config writes to read it.
    pub name: String,
    /// What it is called in reports and paired by: no file extension, and no default schema.
    pub short: String,
    /// With no schema at all.
    pub bare: String,
    pub role: Role,
    /// As [`super::Table::identity`].
    pub identity: String,
    /// Where it is, if it is a local file or folder.
    pub path: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It holds data, and needs a partner on either side.
    Table,
    /// It holds data, but is no surprise in a target alone, as an extension's table is not.
    Auxiliary,
    /// Its rows are computed from other tables.
    View,
    /// Its rows are read through another table, as a partition's are.
    Part,
}

impl Listed {
    /// A table that has no schema and no extension.
    pub fn named(name: &str, identity: String) -> Listed {
        let name = name.to_owned();
        Listed {
            short: name.clone(),
            bare: name.clone(),
            name,
            role: Role::Table,
            identity,
            path: None,
        }
    }

    pub fn spellings(&self) -> [&str; 3] {
        [&self.name, &self.short, &self.bare]
    }

    /// The position of the table that `name` means. Any exact spelling comes before a folded one, or
    /// `main.category` would find `main_category`.
    pub fn find<'a>(name: &str, tables: impl Iterator<Item = &'a Listed> + Clone) -> Option<usize> {
        let whole = tables.clone().map(|table| table.name.as_str());
        let short = tables.map(|table| table.short.as_str());
        let exact = whole
            .clone()
            .position(|each| each == name)
            .or(short.clone().position(|each| each == name));
        exact
            .or_else(|| names::find(name, short))
            .or_else(|| names::find(name, whole))
    }
}

/// One entry of a location's inventory.
#[derive(Clone, Debug)]
pub struct Object {
    /// A table's name, or a file's path from the location.
    pub name: String,
    /// The table that it is, or belongs to.
    pub table: Option<Listed>,
    /// A table that reads it has this among its [`super::Table::objects`].
    pub identity: String,
    pub holds: Holds,
}

#[derive(Clone, Debug)]
pub enum Holds {
    Rows,
    /// Data that is not listed as rows, or that the location may be hiding. The sentence says what to do about it.
    Unreadable(RedactableText),
    /// No data of its own. The words say what it is, such as "a view".
    Nothing(&'static str),
}

impl Object {
    /// Something that no table reads.
    pub fn unreadable(name: impl Into<String>, reason: impl Into<RedactableText>) -> Object {
        let name = name.into();
        Object {
            identity: format!("unreadable {name}"),
            name,
            table: None,
            holds: Holds::Unreadable(reason.into()),
        }
    }
}

impl From<Listed> for Object {
    fn from(table: Listed) -> Object {
        let holds = match table.role {
            Role::Table | Role::Auxiliary => Holds::Rows,
            Role::View => Holds::Nothing("a view"),
            Role::Part => Holds::Nothing("a part of another table"),
        };
        Object {
            name: table.name.clone(),
            identity: table.identity.clone(),
            table: Some(table),
            holds,
        }
    }
}

/// A counter that gives out numbers.
#[derive(Clone, Debug)]
pub struct Sequence {
    pub name: String,
    /// With no schema.
    pub bare: String,
    /// Each table and column of numbers that draws from it or owns it. Tables are named as in [`Listed::name`].
    pub columns: Vec<(String, String)>,
    /// It belongs to a column, as a `serial` does, and serves no text. Any other may be called from anywhere.
    pub is_private: bool,
}

/// What a sequence gives next.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    /// The next number is this one, `latest`, or one between them.
    pub earliest: i128,
    pub latest: i128,
    pub step: i128,
    /// It has moved from its start.
    pub is_used: bool,
    /// How to learn the exact number, where `earliest` is not `latest`.
    pub remedy: &'static str,
}

impl Position {
    pub fn exactly(next: i128, step: i128, is_used: bool) -> Position {
        Position {
            earliest: next,
            latest: next,
            step,
            is_used,
            remedy: "",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Listed;

    #[test]
    fn an_exact_name_wins_over_a_folded_one() {
        let in_main = |bare: &str| Listed {
            name: format!("main.{bare}"),
            ..Listed::named(bare, String::new())
        };
        let tables = [in_main("main_category"), in_main("category")];
        assert_eq!(Listed::find("main.category", tables.iter()), Some(1));
        assert_eq!(Listed::find("MainCategory", tables.iter()), Some(0));
        assert_eq!(Listed::find("other", tables.iter()), None);
    }
}
