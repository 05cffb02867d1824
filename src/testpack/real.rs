//! Errors that the real data shows a setting to miss. Nothing has to be planted for them.

use super::generate::{Trial, case_prefix};
use super::proof::{Claim, Topic};
use super::queries::{self, ConvertLoss};
use super::{CaseResult, Outcome};
use crate::base::{Error, Result, Sides};
use crate::compare::{Diff, Finding, FindingKind, Mark, Mode, StagedTable};
use crate::value::Value;

// The kinds of these cases. `CaseResult::is_real` knows them by their prefix, `real-`.
const HIDDEN_CELL: &str = "real-cell";
const HIDDEN_ROW: &str = "real-row";
const MERGED: &str = "real-values-merged";
const NULLED: &str = "real-value-nulled";

/// What the settings hide of a table's real rows.
///
/// Each comparison is made when it is first asked for, and kept while the table is checked.
pub struct Hidden<'a> {
    table: &'a StagedTable,
    by_settings: Option<Diff<'a>>,
    /// The answer of [`Hidden::by_filter`], once it is known.
    by_filter: Option<Option<u64>>,
}

impl<'a> Hidden<'a> {
    pub fn new(table: &'a StagedTable) -> Hidden<'a> {
        Hidden {
            table,
            by_settings: None,
            by_filter: None,
        }
    }

    /// The comparison that `reconcile run` makes.
    pub fn by_settings(&mut self) -> Result<&Diff<'a>> {
        let diff = match self.by_settings.take() {
            Some(diff) => diff,
            None => Diff::of_table(self.table, Mode::Settings)?,
        };
        Ok(self.by_settings.insert(diff))
    }

    /// How many differing rows the filter hides. `None` if the rows that it drops cannot be
    /// compared.
    pub fn by_filter(&mut self) -> Result<Option<u64>> {
        if let Some(hidden_rows) = self.by_filter {
            return Ok(hidden_rows);
        }
        let table = self.table;
        let reported_rows = self.by_settings()?.differing_rows;
        // A transform may fail on the very rows that the filter is there to keep from it. The
        // rows are then compared by the agreement alone.
        let unfiltered = [Mode::Unfiltered, Mode::Agreement]
            .into_iter()
            .find_map(|mode| Diff::of_table(table, mode).ok());
        let hidden_rows = unfiltered.map(|diff| diff.differing_rows.saturating_sub(reported_rows));
        self.by_filter = Some(hidden_rows);
        Ok(hidden_rows)
    }

    /// A missed case for each claim that the data refutes.
    ///
    /// A column's settings are tested even if they are proved, in case a rule of proof is wrong.
    pub fn trials(&mut self, claims: &[Claim]) -> Result<Vec<Trial>> {
        let table = self.table;
        let mut trials = Vec::new();
        for claim in claims {
            let result = match claim.topic {
                Topic::Column(index) if table.plan.columns[index].ignored.is_none() => {
                    self.hidden_cell(index)?
                }
                Topic::Filter if !claim.is_proved => self.hidden_row(claim)?,
                Topic::Convert(index) if !claim.is_proved => convert_loss(table, index)?,
                _ => None,
            };
            if let Some(result) = result {
                trials.push(Trial {
                    case: None,
                    result,
                    draft: None,
                    topic: Some(claim.topic),
                });
            }
        }
        Ok(trials)
    }

    /// A missed case, if the filter drops a row that differs.
    fn hidden_row(&mut self, claim: &Claim) -> Result<Option<CaseResult>> {
        match self.by_filter()? {
            // This is an error because, with nothing else against it, a filter that is vouched for
            // would pass.
            None if claim.voucher.is_some() => {
                let cause = format!(
                    "the rows that the filter of {} drops cannot be compared, so it may hide some \
                     that differ",
                    self.table.plan.name
                );
                let help = "agree the same `where`, or make each `convert` take every row";
                Err(Error::new(cause).help(help))
            }
            None | Some(0) => Ok(None),
            Some(_) => {
                let finding = Finding {
                    detail: Some("or a row that differs".to_owned()),
                    ..Finding::new(FindingKind::Missing, Default::default(), None)
                };
                Ok(Some(missed_case(self.table, None, HIDDEN_ROW, finding)))
            }
        }
    }

    /// A missed case, if a cell of the column breaks the agreement and gets through the settings.
    fn hidden_cell(&mut self, index: usize) -> Result<Option<CaseResult>> {
        let table = self.table;
        let diff = self.by_settings()?;
        let Some(found) = diff.first_marked(index, Mark::Hidden)? else {
            return Ok(None);
        };
        let finding = found.finding(&table.plan, &diff.key);
        let planted = Some(Sides {
            source: finding.source.clone(),
            target: finding.target.clone(),
        });
        Ok(Some(CaseResult {
            planted,
            ..missed_case(table, Some(index), HIDDEN_CELL, finding)
        }))
    }
}

/// A missed case, if the column's `convert` makes NULL of a real value, or one result of two.
fn convert_loss(table: &StagedTable, index: usize) -> Result<Option<CaseResult>> {
    let Some(convert) = table.convert(index) else {
        return Ok(None);
    };
    let columns = &table.plan.columns;
    let (kind, row, values, detail) = match queries::convert_loss(table, index, convert)? {
        None => return Ok(None),
        Some(ConvertLoss::Nulled(row)) => {
            let values = Sides {
                source: show_source_cell(table, &row, index),
                target: None,
            };
            let detail = "`convert` turns a value into NULL".to_owned();
            (NULLED, row, values, detail)
        }
        Some(ConvertLoss::Merged {
            rows: [row, other_row],
            column,
        }) => {
            let values = Sides {
                source: show_source_cell(table, &row, column),
                target: show_source_cell(table, &other_row, column),
            };
            let name = &columns[column].name;
            let detail = format!("`convert` gives one result for two values of {name}");
            (MERGED, row, values, detail)
        }
    };
    let key = table.plan.key.iter().map(|&key_column| {
        let cell = show_source_cell(table, &row, key_column);
        (columns[key_column].name.clone(), cell)
    });
    let name = columns[index].name.clone();
    let finding = Finding {
        source: values.source.clone(),
        target: values.target.clone(),
        detail: Some(detail),
        ..Finding::new(FindingKind::Value, key.collect(), Some(name))
    };
    Ok(Some(CaseResult {
        planted: Some(values),
        ..missed_case(table, Some(index), kind, finding)
    }))
}

/// The cell of the column `index` in a row of the source, as reports show it.
fn show_source_cell(table: &StagedTable, row: &[Value], index: usize) -> Option<String> {
    let column = &table.plan.columns[index];
    let field = column.fields.source.as_ref()?;
    column.shown(&row[field.index])
}

/// The result of a case that expected `finding` and did not get it.
fn missed_case(
    table: &StagedTable,
    column: Option<usize>,
    kind: &str,
    finding: Finding,
) -> CaseResult {
    let name = format!("{}/{kind}", case_prefix(table, column));
    CaseResult {
        column: column.map(|index| table.plan.columns[index].name.clone()),
        kind: Some(kind.to_owned()),
        missed: vec![finding.clone()],
        expected: vec![finding],
        ..CaseResult::new(name, &table.plan.name, Outcome::Missed)
    }
}
