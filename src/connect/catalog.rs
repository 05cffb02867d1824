//! What a location says that it holds: the tables that can be opened, an inventory of everything in
//! it, and its sequences.

use std::path::PathBuf;

use crate::base::{RedactableText, names};

/// A table, view, collection or file that can be opened by name.
#[derive(Clone, Debug)]
pub struct Listed {
    /// The name that a config writes to read the table, such as `public.orders` or `orders.csv`.
    pub name: String,
    /// The name that reports show and that tables are paired by. It has no file extension and no
    /// default schema.
    pub short: String,
    /// The name with no schema at all, default or not.
    pub bare: String,
    pub role: Role,
    /// The same as [`super::Table::identity`] of the opened table.
    pub identity: String,
    /// The table's path, if it is a local file or folder.
    pub path: Option<PathBuf>,
    /// The name of its sheet, if it is a workbook with just one. That is mostly `Sheet1`, so it serves
    /// only where no other name does.
    pub only_sheet: Option<String>,
}

/// Whether a listed table holds data of its own, and so whether it needs a partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It holds data, and needs a partner on either side.
    Table,
    /// It holds data, but is no surprise when only the target has it. An extension's table is one.
    Auxiliary,
    /// All that it holds is also read through a table that it inherits from. It is paired only if the
    /// other side has it too.
    Heir,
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
            only_sheet: None,
        }
    }

    /// Every name by which a config may refer to the table. That of a workbook or a folder covers
    /// each table in it.
    pub fn spellings(&self) -> Vec<&str> {
        let mut spellings = vec![self.name.as_str(), &self.short, &self.bare];
        if self.path.is_some() {
            spellings.extend(self.name.split_once('/').map(|(container, _)| container));
        }
        spellings
    }

    /// Returns the position of the table that `name` means.
    ///
    /// Every exact spelling is tried before a folded one, which ignores case and separators.
    /// Otherwise `main.category` would find `main_category`.
    pub fn find<'a>(name: &str, tables: impl Iterator<Item = &'a Listed> + Clone) -> Option<usize> {
        let full_names = tables.clone().map(|table| table.name.as_str());
        let short_names = tables.map(|table| table.short.as_str());
        full_names
            .clone()
            .position(|full| full == name)
            .or_else(|| short_names.clone().position(|short| short == name))
            .or_else(|| names::find(name, short_names))
            .or_else(|| names::find(name, full_names))
    }
}

/// One entry of a location's inventory.
#[derive(Clone, Debug)]
pub struct Object {
    /// A table's name, or a file's path from the location.
    pub name: String,
    /// The entry of `[sources]` that holds it, if the config has those.
    pub source: Option<String>,
    /// The table that this entry is, or belongs to.
    pub table: Option<Listed>,
    /// A table that reads this entry has this identity among its [`super::Table::objects`].
    pub identity: String,
    pub holds: Holds,
}

/// What kind of data an entry of the inventory holds.
#[derive(Clone, Debug)]
pub enum Holds {
    /// Rows that a table can read.
    Rows,
    /// Data that is not listed as rows, or that the location may be hiding. The text tells the user
    /// what to do about it.
    Unreadable(RedactableText),
    /// No data of its own. The text says what the entry is, such as "a view".
    Nothing(&'static str),
}

impl Object {
    /// An entry for data that no table reads.
    pub fn unreadable(name: impl Into<String>, reason: impl Into<RedactableText>) -> Object {
        let name = name.into();
        Object {
            identity: format!("unreadable {name}"),
            name,
            source: None,
            table: None,
            holds: Holds::Unreadable(reason.into()),
        }
    }
}

impl From<Listed> for Object {
    fn from(table: Listed) -> Object {
        let holds = match table.role {
            Role::Table | Role::Auxiliary | Role::Heir => Holds::Rows,
            Role::View => Holds::Nothing("a view"),
            Role::Part => Holds::Nothing("a part of another table"),
        };
        Object {
            name: table.name.clone(),
            identity: table.identity.clone(),
            source: None,
            table: Some(table),
            holds,
        }
    }
}

/// A counter that gives out numbers.
#[derive(Clone, Debug)]
pub struct Sequence {
    pub name: String,
    /// The name with no schema.
    pub bare: String,
    /// The table and name of each numeric column that draws from the sequence or owns it. Tables
    /// are named as in [`Listed::name`].
    pub columns: Vec<(String, String)>,
    /// Whether the sequence belongs to a column, as that of a `serial` does, and serves no text
    /// column. Any other sequence may be called from anywhere.
    pub is_private: bool,
}

/// What a sequence gives next.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    /// The next number is this one, `latest`, or one between them.
    pub earliest: i128,
    pub latest: i128,
    pub step: i128,
    /// Whether the sequence has moved from its start.
    pub is_used: bool,
    /// How to learn the exact number, where `earliest` is not `latest`.
    pub remedy: &'static str,
}

impl Position {
    /// The position of a sequence whose next number is known exactly.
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
