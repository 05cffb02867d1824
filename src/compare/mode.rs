//! What a table is read for, what a comparison goes by, and which columns that makes it compare.

use crate::plan::{ColumnPlan, TablePlan};

/// What a comparison goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Each setting replaces the agreement that it stands beside.
    Settings,
    /// As `Settings`, but with no `where`, to tell what a filter hides.
    Unfiltered,
    /// Every setting is off.
    Agreement,
}

/// What a table is read for, which decides how much of it is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// One comparison under the settings.
    Compare,
    /// That, and going through all rows again, as a recheck or a digest does.
    CompareAndReplay,
    /// Comparisons in any mode, and finding any row by its key, as cases need.
    Search,
    /// Any query on any cell. Nothing is paired, and all is staged.
    Query,
}

impl Purpose {
    /// The cheapest that gives the findings with the settings on, and with them off. With no
    /// setting, those are the same.
    pub fn for_both_modes(plan: &TablePlan) -> Purpose {
        if plan.has_settings() {
            Purpose::Search
        } else {
            Purpose::Compare
        }
    }

    /// Whether a table that was read for this can be compared in `mode`.
    pub fn allows(self, mode: Mode) -> bool {
        mode == Mode::Settings || matches!(self, Purpose::Search | Purpose::Query)
    }
}

pub fn is_compared(column: &ColumnPlan, mode: Mode) -> bool {
    if !column.is_paired() {
        return false;
    }
    match mode {
        Mode::Agreement => column.is_promised(),
        Mode::Settings | Mode::Unfiltered => {
            column.ignored.is_none() && (column.is_promised() || column.settings.any())
        }
    }
}

/// The columns by which rows pair and findings are named: the key, or else all that are compared.
pub fn identifying(plan: &TablePlan, mode: Mode) -> Vec<usize> {
    if !plan.key.is_empty() {
        return plan.key.clone();
    }
    (0..plan.columns.len())
        .filter(|&index| is_compared(&plan.columns[index], mode))
        .collect()
}
