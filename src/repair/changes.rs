//! What a script changes in one table, and what it leaves.

use std::collections::BTreeMap;

use crate::compare::Finding;
use crate::connect::script::Obstacle;

/// Whether extra rows are deleted, or else why they stay.
pub type Deleting = Result<(), &'static str>;

#[derive(Default)]
pub struct TableRepair {
    /// A guard that has to come before any change.
    pub first: String,
    /// Rows that refer to others of the table are inserted after those, and deleted before them.
    pub inserts: Vec<String>,
    pub updates: Vec<String>,
    pub deletes: Vec<String>,
    /// Whether an update changes a foreign key. It may then free a row that is to be deleted, or need
    /// one that is to be inserted.
    pub moves_references: bool,
    /// How many findings are left for each reason.
    pub left: BTreeMap<Obstacle, u64>,
    /// A line for each of those that is about one row.
    pub left_rows: Vec<String>,
}

impl TableRepair {
    pub fn all_left(obstacle: impl Into<Obstacle>, findings: u64) -> TableRepair {
        let mut repair = TableRepair::default();
        repair.leave(obstacle, findings);
        repair
    }

    pub fn leave(&mut self, obstacle: impl Into<Obstacle>, findings: u64) {
        if findings > 0 {
            *self.left.entry(obstacle.into()).or_default() += findings;
        }
    }

    pub fn leave_row(&mut self, finding: &Finding, obstacle: Obstacle) {
        let mut key = Vec::new();
        for (name, cell) in &finding.key {
            key.push(format!("{name}={}", cell.as_deref().unwrap_or("NULL")));
        }
        let kind = finding.kind.name();
        self.left_rows
            .push(format!("{kind} {}: {obstacle}", key.join(", ")));
        self.leave(obstacle, 1);
    }

    /// Takes back the deletes, for a table of which some row stays missing. A row whose key was
    /// damaged is one missing and one extra, and the extra one may be all that the target has of it.
    pub fn keep_extra_rows(&mut self) {
        let extra = std::mem::take(&mut self.deletes).len() as u64;
        self.leave("no extra row is deleted while a missing one is left", extra);
    }
}
