//! How a location words a repair script. This only makes text: nothing here is ever run.

use super::catalog::Sequence;
use crate::base::Result;
use crate::value::Value;

/// Cells, each with the position of its column among the table's.
pub type Cells = Vec<(usize, Value)>;

/// A change to one row. `key` is empty if the table has none.
pub enum Change {
    Insert {
        key: Cells,
        others: Cells,
    },
    /// `seen` and `wanted` have the same columns.
    Update {
        key: Cells,
        seen: Cells,
        wanted: Cells,
    },
    Delete {
        key: Cells,
        others: Cells,
    },
}

/// Why something cannot be written exactly. It quotes no data.
pub type Obstacle = String;

/// The parts of a script that belong to no table.
pub trait DatabaseScript {
    /// Starts the transaction, and makes the session read literals in one way.
    fn opening(&self) -> String;

    /// Follows the last change to a row.
    fn after_rows(&self) -> &'static str;

    /// Moves a sequence past `taken`, unless it is there already. `step` is the sequence's own.
    fn advance(&self, sequence: &Sequence, step: i128, taken: Taken) -> Result<String>;

    fn closing(&self) -> &'static str;

    /// The command that applies the script in `file`.
    fn command(&self, file: &str) -> String;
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

/// The statements for one table. Each one aborts the script unless it finds what was seen.
pub trait TableScript {
    /// Whether the server computes the column, so that nothing is written to it.
    fn is_generated(&self, column: usize) -> bool;

    /// What keeps `value` from being written to the column, or looked for in it. The column's type
    /// is known to have room for it.
    fn obstacle(&self, column: usize, value: &Value) -> Option<Obstacle>;

    fn statement(&self, change: &Change) -> Result<String, Obstacle>;

    /// Aborts the script unless the table has just this many rows.
    fn expect_rows(&self, rows: u64) -> String;
}
