//! Staging cases: a few rows each, which are compared as if they stood among a table's real rows.

use std::collections::BTreeSet;

use super::reading::{column_uses, pairing_rules};
use super::table::StagedTable;
use crate::base::{Result, Side};
use crate::engine::Staged;
use crate::pair::PairingRules;
use crate::stage::Presence;
use crate::value::Value;

/// Which of the plan's columns the rows of some cases are staged with.
#[derive(Clone, Copy)]
pub enum CaseColumns<'a> {
    All,
    /// Those of [`StagedTable::searchable`]. They serve to find rows and to run users' SQL, but not
    /// for a comparison.
    Searchable,
    /// The same, and these. Each case has to be one pair that is identical in all others.
    Differing(&'a BTreeSet<usize>),
}

impl StagedTable {
    /// Stages the rows of some cases for `side`. Each comes with the number of its case.
    pub fn cases<'a>(
        &self,
        side: Side,
        columns: CaseColumns,
        rows: impl IntoIterator<Item = (usize, impl IntoIterator<Item = &'a Value>)>,
    ) -> Result<Staged> {
        let searchable = self.searchable_columns();
        let mut presence = Vec::new();
        for (index, column) in self.plan.columns.iter().enumerate() {
            if column.fields[side].is_none() {
                continue;
            }
            presence.push(match columns {
                _ if searchable.contains(&index) => Presence::Staged,
                CaseColumns::All => Presence::Staged,
                CaseColumns::Searchable => Presence::Omitted,
                CaseColumns::Differing(differing) if differing.contains(&index) => Presence::Staged,
                CaseColumns::Differing(_) => Presence::Identical,
            });
        }
        self.searchable()?[side].cases(&self.engine, &presence, rows)
    }

    /// How its real rows were paired, if they were.
    pub fn pairing_rules(&self) -> Option<PairingRules> {
        let uses = column_uses(&self.plan, &self.compiled.named(), self.purpose);
        pairing_rules(
            &self.engine,
            &self.plan,
            &self.compiled,
            &uses,
            self.purpose,
        )
    }
}
