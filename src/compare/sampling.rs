//! Drawing a sample of a comparison's findings, in which no rare column is crowded out.

use std::collections::BTreeMap;

use super::join::{has_mark, is_kind, row_of};
use super::mark::Mark;
use super::raw_finding::{Group, RawFinding};
use crate::base::Side;
use crate::rows::{LOT_STEP, LOTS, lot};
use crate::sql::{Condition, Expr};

/// For each group of findings, the cutoff below which their rows' lots are drawn. A group that has
/// none is left out.
#[derive(Clone, Default)]
pub struct Sampling(pub BTreeMap<Group, u64>);

/// The lot of the row whose number is `number`, as [`lot`] gives it.
pub(super) fn lot_of(number: Expr) -> Expr {
    let modulo = |value: Expr| value.operate("%", Expr::integer(LOTS));
    modulo(modulo(number).operate("*", Expr::integer(LOT_STEP)))
}

impl Sampling {
    pub fn cutoff(&self, group: Group) -> u64 {
        self.0.get(&group).copied().unwrap_or(0)
    }

    /// Whether it draws every finding of its groups.
    pub fn draws_all(&self) -> bool {
        self.0.values().all(|cutoff| *cutoff >= LOTS)
    }

    pub(super) fn draws(&self, finding: &RawFinding) -> bool {
        let number = finding.rows.source.or(finding.rows.target);
        number.is_some_and(|number| lot(number) < self.cutoff(finding.group()))
    }

    /// The rows of a relation of findings that have a finding to draw.
    pub(super) fn condition(&self) -> Condition {
        let lot = lot_of(Expr::call(
            "coalesce",
            Side::BOTH.map(|side| row_of(side).expr()),
        ));
        let is_drawn = |(group, cutoff): (&Group, &u64)| {
            let is_below = lot.clone().compare("<", Expr::integer(*cutoff));
            let is_in_group = match *group {
                Group::Column(column) => has_mark(column, Mark::Differs),
                Group::Rows(kind) => is_kind(kind),
            };
            if *cutoff >= LOTS {
                is_in_group
            } else {
                is_below.and(is_in_group)
            }
        };
        Condition::any(self.0.iter().map(is_drawn))
    }
}
