//! Runs the SQL of many columns on many values at once.

use std::collections::HashMap;
use std::sync::Arc;

use super::draft::Planted;
use super::template::Template;
use crate::base::{Result, Side};
use crate::compare::{Setting, StagedTable};
use crate::testpack::CellText;
use crate::testpack::overlay::{self, Row};
use crate::testpack::queries::{self, Evaluated};
use crate::value::Value;

/// What a setting makes of each cell. A cell that it skips or fails on is left out.
pub type Results = HashMap<CellText, Value>;

/// A setting to run on each of some cells of one column.
pub struct Request<'a> {
    pub column: usize,
    pub setting: &'a Setting,
    /// The row that gives the cells of the other columns.
    pub template: Arc<Template>,
    pub cells: Vec<Planted>,
}

impl Request<'_> {
    fn reads_only_its_column(&self) -> bool {
        let inputs = &self.setting.expression.columns;
        inputs.iter().all(|input| *input == self.column)
    }
}

/// Gives the results of each request, in the order of `requests`.
pub fn evaluate(table: &StagedTable, side: Side, requests: &[Request]) -> Result<Vec<Results>> {
    let mut results = vec![Results::new(); requests.len()];
    for batch in batches(requests) {
        let members: Vec<&Request> = batch.iter().map(|&index| &requests[index]).collect();
        let rows = shared_rows(table, side, &members);
        let staged = overlay::stage(table, side, rows.iter().enumerate())?;
        for index in batch {
            let request = &requests[index];
            let answers = queries::evaluate(table, &staged, side, request.setting)?;
            for ((text, _), answer) in request.cells.iter().zip(answers) {
                if let Evaluated::Value(value) = answer {
                    results[index].insert(text.clone(), value);
                }
            }
        }
    }
    Ok(results)
}

/// Groups the positions of the requests that can share one table of rows. No group is empty.
///
/// All settings that read only their own column share one, so that 300 columns are staged once.
fn batches(requests: &[Request]) -> Vec<Vec<usize>> {
    let mut batches = Vec::new();
    let mut shared = Vec::new();
    for (index, request) in requests.iter().enumerate() {
        if request.reads_only_its_column() {
            shared.push(index);
        } else {
            batches.push(vec![index]);
        }
    }
    if !shared.is_empty() {
        batches.push(shared);
    }
    batches
}

/// Makes copies of the first request's template, in which row `n` has cell `n` of every request.
fn shared_rows(table: &StagedTable, side: Side, requests: &[&Request]) -> Vec<Row> {
    let lengths = requests.iter().map(|request| request.cells.len());
    let count = lengths.max().unwrap_or(0);
    let mut rows = vec![requests[0].template.rows[side].to_vec(); count];
    for request in requests {
        let Some(field) = &table.plan.columns[request.column].fields[side] else {
            continue;
        };
        for (row, (_, stored)) in rows.iter_mut().zip(&request.cells) {
            row[field.index] = stored.clone();
        }
    }
    rows.into_iter().map(Row::new).collect()
}
