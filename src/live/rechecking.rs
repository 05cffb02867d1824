//! A table's differing keys, from one round to the next.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use indexmap::IndexMap;

use super::outcome::Outcome;
use super::reread::{KeySearch, is_live, key_searches, reopened_plan};
use super::suspect::{Rows, Suspect};
use crate::base::{Result, Side, Sides, grouped};
use crate::compare::{
    CaseColumns, Diff, FindingSink, Mode, Pick, RawFinding, StagedTable, TableResult, Which,
};
use crate::engine::Staged;
use crate::plan::{Field, Locations};
use crate::rows::RowNumber;

/// Their rows are held in memory, and their keys go to the server in one query.
const MAX_KEYS: u64 = 50_000;

pub struct Rechecking {
    /// It has its plan, and none of its rows.
    table: StagedTable,
    /// The rows of a side that is a file, since that is not read again.
    file_rows: Sides<Option<Staged>>,
    open: Vec<Suspect>,
    /// The first finding of each key that has come to match.
    settled: Vec<RawFinding>,
    rounds: u32,
}

/// If the findings of `diff` have to stand as they are, the note that says why.
pub fn why_not_recheckable(diff: &Diff) -> Option<String> {
    let plan = &diff.table.plan;
    let reason = if !plan.inputs.iter().any(is_live) {
        "both sides are files".to_owned()
    } else if diff.table.engine.cluster().is_some() {
        "the engine is a cluster".to_owned()
    } else if plan.key.is_empty() {
        "the table has no key".to_owned()
    } else if diff.differing_rows > MAX_KEYS {
        format!("more than the limit of {} rows differ", grouped(MAX_KEYS))
    } else {
        return None;
    };
    Some(format!("Nothing was rechecked, since {reason}."))
}

impl Rechecking {
    pub fn new(diff: &Diff) -> Result<Rechecking> {
        let mut by_rows: IndexMap<Sides<Option<RowNumber>>, Vec<RawFinding>> = IndexMap::new();
        diff.for_each_in_full(Which::All, &[], |finding| {
            by_rows.entry(finding.rows).or_default().push(finding);
            Ok(ControlFlow::Continue(()))
        })?;
        let mut table = diff.table.clone();
        let mut cells = Sides::try_new(|side| {
            table.rows[side].fetch(
                &table.engine,
                by_rows.keys().filter_map(|numbers| numbers[side]),
            )
        })?;
        let mut open = Vec::new();
        for (numbers, findings) in by_rows {
            let row = |side: Side| {
                Vec::from_iter(numbers[side].and_then(|number| cells[side].remove(&number)))
            };
            open.push(Suspect::new(Sides::new(row), findings));
        }
        let file_rows = Sides::try_new(|side| {
            if is_live(&table.plan.inputs[side]) {
                return Ok(None);
            }
            let fields: Vec<&Field> = table.plan.fields(side).collect();
            table.every_row(side, &fields).map(Some)
        })?;
        table.forget_rows()?;
        Ok(Rechecking {
            table,
            file_rows,
            open,
            settled: Vec::new(),
            rounds: 0,
        })
    }

    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Reads the open keys again. `locations` have to be new connections, and so new snapshots.
    pub fn round(&mut self, locations: &Locations) -> Result<()> {
        let plan = &self.table.plan;
        self.table.engine.progress().step("rechecking", &plan.name);
        let searches = Sides::new(|side| key_searches(plan, side, &self.open));
        let (mut table, mut rows) = self.read_again(locations, &searches)?;
        // A key that is on neither side was deleted from both, or a server's search for it failed.
        // Only reading every row tells which.
        let is_any_gone = rows.iter().any(|rows| rows.iter().all(Vec::is_empty));
        if is_any_gone && searches.iter().any(|searches| !searches.is_empty()) {
            (table, rows) = self.read_again(locations, &Sides::default())?;
        }
        for (suspect, now) in self.open.iter_mut().zip(rows) {
            suspect.update(now);
        }
        let findings = self.compare_last_rows(&table)?;
        for (suspect, findings) in std::mem::take(&mut self.open).into_iter().zip(findings) {
            if findings.is_empty() {
                self.settled.extend(suspect.findings.into_iter().next());
            } else {
                self.open.push(Suspect {
                    findings,
                    ..suspect
                });
            }
        }
        self.rounds += 1;
        table.check_unchanged()
    }

    /// The findings of each open suspect.
    fn compare_last_rows(&self, table: &StagedTable) -> Result<Vec<Vec<RawFinding>>> {
        let cases = self.as_cases(table, |suspect| &suspect.last)?;
        let mut diff = Diff::of_cases(table, cases.each_ref(), Mode::Settings)?;
        if let Some(error) = diff.failed_cases.values().flatten().next() {
            return Err(error.clone());
        }
        diff.apply_exceptions()?;
        let mut findings = vec![Vec::new(); self.open.len()];
        diff.for_each_in_full(Which::All, &[], |finding| {
            findings[finding.case].push(finding);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(findings)
    }

    /// Stages some rows of each open suspect, as a case of its own.
    fn as_cases(
        &self,
        table: &StagedTable,
        rows_of: fn(&Suspect) -> &Rows,
    ) -> Result<Sides<Staged>> {
        Sides::try_new(|side| {
            let suspects = self.open.iter().enumerate();
            table.cases(
                side,
                CaseColumns::All,
                suspects.flat_map(|(case, suspect)| {
                    rows_of(suspect)[side].iter().map(move |row| (case, row))
                }),
            )
        })
    }

    /// The table as it is now, and the rows that each open key has in it.
    fn read_again(
        &self,
        locations: &Locations,
        searches: &Sides<Vec<KeySearch>>,
    ) -> Result<(StagedTable, Vec<Rows>)> {
        let plan = reopened_plan(&self.table.plan, locations, searches)?;
        let table = self
            .table
            .reloaded(&plan, self.file_rows.each_ref().map(Option::as_ref))?;
        let mut numbers = self.row_numbers(&table)?;
        let cells = Sides::try_new(|side| {
            let of_all = numbers
                .values()
                .flat_map(|numbers| numbers[side].iter().copied());
            table.rows[side].fetch(&table.engine, of_all)
        })?;
        let mut rows = Vec::new();
        for case in 0..self.open.len() {
            let numbers = numbers.remove(&case).unwrap_or_default();
            rows.push(Sides::new(|side| {
                numbers[side]
                    .iter()
                    .filter_map(|number| cells[side].get(number).cloned())
                    .collect()
            }));
        }
        Ok((table, rows))
    }

    /// By the position of each open suspect: the numbers of the rows that its key has in `table`.
    fn row_numbers(&self, table: &StagedTable) -> Result<BTreeMap<usize, Sides<Vec<RowNumber>>>> {
        let first_rows = self.as_cases(table, |suspect| &suspect.first)?;
        let mut related = table.related(first_rows.each_ref(), Mode::Settings)?;
        // A row whose key pairs with nothing, as when its lookup finds no row, is not even related
        // to itself. So each is also looked for by its stored key.
        let (cases, picks): (Vec<usize>, Vec<Pick>) = self.stored_keys().into_iter().unzip();
        for ((case, pick), found) in cases.into_iter().zip(&picks).zip(table.pick(&picks)?) {
            let numbers = &mut related.entry(case).or_default()[pick.side];
            numbers.extend(found);
            numbers.sort_unstable();
            numbers.dedup();
        }
        Ok(related)
    }

    /// The stored key of each row that differed, with the position of its suspect.
    fn stored_keys(&self) -> Vec<(usize, Pick)> {
        let plan = &self.table.plan;
        let mut picks = Vec::new();
        for side in Side::BOTH {
            let key: Vec<&Field> = plan
                .key
                .iter()
                .filter_map(|&index| plan.columns[index].fields[side].as_ref())
                .collect();
            for (case, suspect) in self.open.iter().enumerate() {
                for row in &suspect.first[side] {
                    let cells = key
                        .iter()
                        .map(|field| (field.index, row[field.index].clone()))
                        .collect();
                    picks.push((case, Pick { side, cells }));
                }
            }
        }
        picks
    }

    /// `first`, the result of the first reading, with only the findings that are still open.
    pub fn conclude(
        self,
        first: TableResult,
        sink: Option<&mut FindingSink>,
    ) -> Result<TableResult> {
        let outcome = Outcome {
            table: &self.table,
            open: &self.open,
            settled: &self.settled,
            rounds: self.rounds,
        };
        outcome.replace(first, sink)
    }
}
