//! Errors that the real data shows a setting to miss. Nothing has to be planted for them.

use super::generate::Trial;
use super::proof::{Claim, Topic};
use super::{CaseResult, Outcome};
use crate::base::{Error, Result, Sides};
use crate::compare::{ConvertLoss, Diff, Finding, FindingKind, Mode, StagedTable};
use crate::value::Value;

// The names of these cases. `CaseResult::is_real` goes by their start.
const HIDDEN_CELL: &str = "real-cell";
const HIDDEN_ROW: &str = "real-row";
const MERGED: &str = "real-values-merged";
const NULLED: &str = "real-value-nulled";

/// What the settings hide of the real rows, for as long as a table is checked. Each comparison is made when it is
/// first asked for.
pub struct Hidden<'a> {
    table: &'a StagedTable,
    by_settings: Option<Diff<'a>>,
    rows: Option<Option<u64>>,
}

impl<'a> Hidden<'a> {
    pub fn new(table: &'a StagedTable) -> Hidden<'a> {
        Hidden {
            table,
            by_settings: None,
            rows: None,
        }
    }

    /// The comparison of `reconcile run`.
    pub fn by_settings(&mut self) -> Result<&Diff<'a>> {
        let diff = match self.by_settings.take() {
            Some(diff) => diff,
            None => Diff::new(self.table, self.table.rows.each_ref(), Mode::Settings)?,
        };
        Ok(self.by_settings.insert(diff))
    }

    /// How many differing rows the filter hides. `None` if the rows that it drops cannot be compared.
    pub fn rows(&mut self) -> Result<Option<u64>> {
        if self.rows.is_none() {
            let (table, seen) = (self.table, self.by_settings()?.differing_rows);
            // A transform may fail on the rows that the filter is there to keep from it.
            let all = [Mode::Unfiltered, Mode::Agreement]
                .into_iter()
                .find_map(|mode| Diff::new(table, table.rows.each_ref(), mode).ok());
            self.rows = Some(all.map(|all| all.differing_rows.saturating_sub(seen)));
        }
        Ok(self.rows.flatten())
    }

    /// A missed case for each claim that the data refutes. A column's settings are asked even if they are proved, in
    /// case a rule is wrong.
    pub fn trials(&mut self, claims: &[Claim]) -> Result<Vec<Trial>> {
        let (table, mut trials) = (self.table, Vec::new());
        for claim in claims {
            let result = match claim.topic {
                Topic::Column(index) if table.plan.columns[index].ignored.is_none() => {
                    self.hidden_cell(index)?
                }
                Topic::Filter if !claim.is_proved => self.hidden_row(claim)?,
                Topic::Convert(index) if !claim.is_proved => convert_loss(table, index)?,
                _ => None,
            };
            trials.extend(result.map(|result| Trial {
                case: None,
                result,
                draft: None,
                topic: Some(claim.topic),
            }));
        }
        Ok(trials)
    }

    fn hidden_row(&mut self, claim: &Claim) -> Result<Option<CaseResult>> {
        match self.rows()? {
            // With nothing else against it, a filter that is vouched for would pass.
            None if claim.voucher.is_some() => Err(Error::new(format!(
                "the rows that the filter of {} drops cannot be compared, so it may hide some that differ",
                self.table.plan.name
            ))
            .help("agree the same `where`, or make each `convert` take every row")),
            None | Some(0) => Ok(None),
            Some(_) => {
                let detail = Some("or a row that differs".to_owned());
                let finding = Finding { detail, ..Finding::new(FindingKind::Missing, Default::default(), None) };
                Ok(Some(missed(self.table, None, HIDDEN_ROW, finding)))
            }
        }
    }

    fn hidden_cell(&mut self, index: usize) -> Result<Option<CaseResult>> {
        let table = self.table;
        let diff = self.by_settings()?;
        let Some(found) = diff.first_hidden(index)? else {
            return Ok(None);
        };
        let finding = found.finding(&table.plan, &diff.key);
        let planted = Some(Sides {
            source: finding.source.clone(),
            target: finding.target.clone(),
        });
        Ok(Some(CaseResult {
            planted,
            ..missed(table, Some(index), HIDDEN_CELL, finding)
        }))
    }
}

fn convert_loss(table: &StagedTable, index: usize) -> Result<Option<CaseResult>> {
    let Some(convert) = table.convert(index) else {
        return Ok(None);
    };
    let shown = |row: &[Value], index: usize| {
        let column = &table.plan.columns[index];
        column.shown(&row[column.fields.source.as_ref()?.index])
    };
    let (kind, row, values, detail) = match table.convert_loss(index, convert)? {
        None => return Ok(None),
        Some(ConvertLoss::Nulled(row)) => {
            let values = Sides {
                source: shown(&row, index),
                target: None,
            };
            (
                NULLED,
                row,
                values,
                "`convert` turns a value into NULL".to_owned(),
            )
        }
        Some(ConvertLoss::Merged {
            rows: [row, other],
            column,
        }) => {
            let values = Sides {
                source: shown(&row, column),
                target: shown(&other, column),
            };
            (
                MERGED,
                row,
                values,
                format!(
                    "`convert` gives one result for two values of {}",
                    table.plan.columns[column].name
                ),
            )
        }
    };
    let key = table
        .plan
        .key
        .iter()
        .map(|&index| (table.plan.columns[index].name.clone(), shown(&row, index)));
    let finding = Finding {
        source: values.source.clone(),
        target: values.target.clone(),
        detail: Some(detail),
        ..Finding::new(
            FindingKind::Value,
            key.collect(),
            Some(table.plan.columns[index].name.clone()),
        )
    };
    Ok(Some(CaseResult {
        planted: Some(values),
        ..missed(table, Some(index), kind, finding)
    }))
}

fn missed(table: &StagedTable, index: Option<usize>, kind: &str, finding: Finding) -> CaseResult {
    let name = format!("{}/{kind}", super::generate::case_prefix(table, index));
    CaseResult {
        column: index.map(|index| table.plan.columns[index].name.clone()),
        kind: Some(kind.to_owned()),
        missed: vec![finding.clone()],
        expected: vec![finding],
        ..CaseResult::new(name, &table.plan.name, Outcome::Missed)
    }
}
