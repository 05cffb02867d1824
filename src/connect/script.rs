//! How a location words a repair script. This only makes text: nothing here is ever run.

use super::catalog::Sequence;
use crate::base::Result;
use crate::value::Value;

/// Why something cannot be written exactly. It quotes no data.
pub type Obstacle = String;

/// What a script is written in.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Sql,
    /// JavaScript for MongoDB's shell.
    Mongosh,
}

impl Language {
    pub const ALL: [Language; 2] = [Language::Sql, Language::Mongosh];

    /// What starts a comment that runs to the end of its line.
    pub fn comment(self) -> &'static str {
        match self {
            Language::Sql => "--",
            Language::Mongosh => "//",
        }
    }
}

/// The parts of a script that belong to no table.
pub trait DatabaseScript {
    fn language(&self) -> Language {
        Language::Sql
    }

    /// Starts the transaction, and makes the session read literals in one way.
    fn opening(&self) -> String;

    /// Follows the last change to a row.
    fn after_rows(&self) -> &'static str {
        ""
    }

    /// Moves a sequence past `taken`, unless it is there already. `step` is the sequence's own.
    /// Returns `None` if a script cannot do that.
    fn advance(&self, _sequence: &Sequence, _step: i128, _taken: Taken) -> Result<Option<String>> {
        Ok(None)
    }

    /// Commits, unless a guard has failed.
    fn closing(&self) -> &'static str;

    /// The program that applies the script, and its options.
    fn client(&self) -> &'static str;
}

/// The numbers that a sequence must not give.
pub enum Taken<'a> {
    /// All that a column holds by the end of the script. `table` is its name in SQL.
    InColumn {
        table: &'a str,
        column: &'a str,
    },
    UpTo(i128),
}

/// What the catalog says about writing to a table. All names are as SQL needs them.
pub struct WrittenTable {
    pub name: String,
    /// In the order of [`super::Table::columns`].
    pub columns: Vec<WrittenColumn>,
    pub cascades: Vec<Cascade>,
}

#[derive(Default)]
pub struct WrittenColumn {
    pub name: String,
    /// Whether the server computes it, so that nothing is written to it.
    pub is_generated: bool,
    /// Whether it is `GENERATED ALWAYS AS IDENTITY`.
    pub is_identity: bool,
    /// Whether a row cannot be inserted without it.
    pub is_required: bool,
    /// Whether an update that does not set it changes it, as `ON UPDATE CURRENT_TIMESTAMP` does.
    pub follows_updates: bool,
}

/// A foreign key by which a change to a row may also delete or change rows of `table`.
pub struct Cascade {
    pub table: String,
    pub columns: Vec<String>,
    pub referenced: Vec<String>,
}

/// The words for one table. A `column` is a position among the table's.
pub trait TableScript {
    fn table(&self) -> &WrittenTable;

    /// Whether the column keeps `value` as it is, although that is not of its type.
    fn keeps(&self, _column: usize, _value: &Value) -> bool {
        false
    }

    /// What keeps `value` from being written to the column, whose type has room for it.
    fn obstacle(&self, column: usize, value: &Value) -> Option<Obstacle>;

    /// What keeps a guard from looking for `value`, which the column holds.
    fn obstacle_to_guard(&self, column: usize, value: &Value) -> Option<Obstacle> {
        self.obstacle(column, value)
    }

    /// What is assigned to the column to have it hold `value`.
    fn literal(&self, column: usize, value: &Value) -> String;

    /// A condition that is true only if the column holds just `value`. A server's own `=` is looser
    /// for some types: it may ignore case, or take a day for 24 hours.
    fn holds(&self, column: usize, value: &Value) -> String;

    /// Whether the column's type has an `=` at all.
    fn has_equality(&self, _column: usize) -> bool {
        true
    }

    /// What follows INSERT or UPDATE, so that a conflict is an error whatever the table declares.
    fn on_conflict(&self) -> &'static str {
        ""
    }

    /// What follows WHERE to delete only one of the rows that meet `condition`.
    fn any_one(&self, condition: &str) -> String;

    /// Has `statement` abort the script unless it changes exactly one row.
    fn of_one_row(&self, statement: &str) -> String;

    /// Aborts the script unless `from`, which follows FROM, has just this many rows.
    fn expect_rows(&self, rows: u64, from: &str) -> String;
}
