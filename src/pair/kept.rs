//! What pairing leaves for the engine.

use super::repeats::Recall;
use super::replay::Replay;
use super::rules::PairingRules;
use super::whole::WholeRows;
use crate::base::{Error, Result, Side, Sides};
use crate::rows::{Encoder, NumberedRows, Row, RowNumber};

pub struct Kept<'a> {
    pub(super) rules: &'a PairingRules,
    pub(super) rows: Sides<NumberedRows>,
    /// For each column of the plan: whether it has a cell in any pair of `rows`.
    pub(super) kept_columns: Vec<bool>,
    pub(super) has_unpaired: bool,
    pub(super) recall: Recall,
    /// How many pairs were dropped, before any was recalled.
    pub dropped_pairs: u64,
    pub whole: WholeRows,
}

impl Kept<'_> {
    /// Whether the plan's column `index` has any cell here. If not, it is identical in every pair,
    /// or of no use.
    pub fn has_column(&self, index: usize) -> bool {
        self.kept_columns[index] || self.has_unpaired || self.recall != Recall::Nothing
    }

    /// Whether each row has a partner here, and shares its key with no other row of its side.
    pub fn has_only_single_pairs(&self) -> bool {
        !self.has_unpaired && self.recall == Recall::Nothing
    }

    /// Visits each row of `side` that the engine has to judge. A cell that it need not is NULL.
    pub fn for_each(
        &self,
        side: Side,
        replay: Option<&Replay>,
        mut visit: impl FnMut(RowNumber, Row) -> Result<()>,
    ) -> Result<()> {
        self.rows[side].for_each(|hash, kept| {
            if self.recall.includes(hash) {
                Ok(())
            } else {
                visit(kept.number, kept.row)
            }
        })?;
        if self.recall == Recall::Nothing {
            return Ok(());
        }
        let replay =
            replay.ok_or_else(|| Error::bug("dropped rows are needed, and were not kept"))?;
        let mut families = self.rules.no_families();
        let mut scratch = Encoder::default();
        replay.for_each(|number, row| {
            let hash = self
                .rules
                .hash_key(side, row, &mut families, &mut scratch)
                .group;
            if self.recall.includes(hash) {
                visit(number, row)
            } else {
                Ok(())
            }
        })
    }
}
