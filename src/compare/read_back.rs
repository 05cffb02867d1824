//! Reading a comparison's findings back from the engine, with the cells that they are about.

use std::ops::ControlFlow;

use super::diff::Diff;
use super::fetch::{Fetch, Wanted};
use super::finding::FindingKind;
use super::join::{KIND, has_finding, has_mark, is_kind, row_of};
use super::mark::Mark;
use super::mode::is_compared;
use super::raw_finding::RawFinding;
use super::sampling::Sampling;
use crate::base::{Error, Result, Side};
use crate::kinds::Neighbour;

/// Which findings to read.
#[derive(Clone, Copy)]
pub enum Which<'a> {
    All,
    /// Those of so many rows.
    First(usize),
    Sample(&'a Sampling),
}

impl Diff<'_> {
    /// Visits every finding in the order of their keys, with no more than its key and cells.
    pub fn for_each(&self, visit: impl FnMut(RawFinding) -> Result<ControlFlow<()>>) -> Result<()> {
        self.read(self.all_findings(), visit)
    }

    /// Visits every finding that an exception could accept, with all the values that it is about.
    ///
    /// That leaves out duplicates, whose rows are not read back.
    pub fn for_each_whole(
        &self,
        visit: impl FnMut(RawFinding) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut wanted = Wanted {
            is_in_full: true,
            ..self.all_findings()
        };
        wanted.rows = wanted.rows.and(!is_kind(FindingKind::Duplicate));
        if self.counts.missing + self.counts.extra > 0 {
            wanted.others = self.compared_beside_key();
            if !wanted.others.iter().all(|&column| self.is_staged(column)) {
                return Err(Error::bug("a row with no partner was not staged whole"));
            }
        }
        wanted.made = [&self.key[..], &wanted.others].concat();
        self.read(wanted, visit)
    }

    fn compared_beside_key(&self) -> Vec<usize> {
        let columns = &self.table.plan.columns;
        (0..columns.len())
            .filter(|index| is_compared(&columns[*index], self.mode) && !self.key.contains(index))
            .collect()
    }

    /// Pairing stages no cell of a column that is identical in all the rows that it left.
    fn is_staged(&self, column: usize) -> bool {
        let fields = &self.table.plan.columns[column].fields;
        Side::BOTH.into_iter().all(|side| {
            fields[side]
                .as_ref()
                .is_some_and(|field| self.rows[side].columns[field.index].presence.is_staged())
        })
    }

    /// Visits findings in the order of their keys, with all that helps to explain them.
    pub fn for_each_in_full(
        &self,
        which: Which,
        neighbours: &[Neighbour],
        mut visit: impl FnMut(RawFinding) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut wanted = Wanted {
            is_in_full: true,
            neighbours: neighbours.to_vec(),
            ..self.all_findings()
        };
        if self.counts.missing + self.counts.extra + self.counts.duplicate > 0 {
            let columns = &self.table.plan.columns;
            wanted.others = self.compared_beside_key();
            wanted
                .others
                .retain(|&index| self.is_staged(index) && !columns[index].is_container());
        }
        match which {
            Which::All => self.read(wanted, visit),
            Which::First(rows) => {
                wanted.limit = Some(rows);
                self.read(wanted, visit)
            }
            Which::Sample(sampling) => {
                wanted.rows = wanted.rows.and(sampling.condition());
                wanted.is_few = true;
                self.read(wanted, |finding| {
                    if sampling.draws(&finding) {
                        visit(finding)
                    } else {
                        Ok(ControlFlow::Continue(()))
                    }
                })
            }
        }
    }

    /// The first of the column's cells that have `mark`, as if it were a value finding.
    pub fn first_marked(&self, column: usize, mark: Mark) -> Result<Option<RawFinding>> {
        if self.marked(column, mark) == 0 {
            return Ok(None);
        }
        let wanted = Wanted {
            rows: has_mark(column, mark),
            limit: Some(1),
            order: vec![row_of(Side::Source)],
            mark,
            columns: vec![column],
            ..self.all_findings()
        };
        let mut first = None;
        Fetch::new(self, wanted)?.for_each(|finding| {
            first = Some(finding);
            Ok(ControlFlow::Break(()))
        })?;
        first
            .map(Some)
            .ok_or_else(|| Error::bug("a marked cell was not found again"))
    }

    fn all_findings(&self) -> Wanted {
        let all_columns = 0..self.table.plan.columns.len();
        Wanted {
            rows: has_finding(),
            limit: None,
            is_few: false,
            order: [&self.identity[..], &[KIND], &Side::BOTH.map(row_of)].concat(),
            mark: Mark::Differs,
            columns: all_columns
                .filter(|&column| self.differing(column) > 0)
                .collect(),
            is_in_full: false,
            others: Vec::new(),
            made: Vec::new(),
            neighbours: Vec::new(),
        }
    }

    fn read(
        &self,
        wanted: Wanted,
        visit: impl FnMut(RawFinding) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if self.differing_rows == 0 {
            return Ok(());
        }
        Fetch::new(self, wanted)?.for_each(visit)
    }
}
