//! Running a column's SQL on many values at once.

use std::collections::HashMap;
use std::sync::Arc;

use super::template::Template;
use crate::base::{Result, Side};
use crate::compare::{Evaluated, Setting, StagedTable};
use crate::testpack::CellText;
use crate::testpack::overlay::{self, Row};
use crate::value::Value;

/// What a setting makes of each cell. A cell that it skips or fails on is left out.
pub type Results = HashMap<CellText, Value>;

pub struct Request<'a> {
    pub column: usize,
    pub setting: &'a Setting,
    pub template: Arc<Template>,
    pub cells: Vec<(CellText, Value)>,
}

/// Settings that name only their own column share one table of rows, so that 300 columns are staged once.
pub fn evaluate(table: &StagedTable, side: Side, requests: &[Request]) -> Result<Vec<Results>> {
    let (shared, apart): (Vec<usize>, Vec<usize>) = (0..requests.len()).partition(|&index| {
        requests[index]
            .setting
            .expression
            .columns
            .iter()
            .all(|named| *named == requests[index].column)
    });
    let mut results = vec![Results::new(); requests.len()];
    for group in apart
        .into_iter()
        .map(|index| vec![index])
        .chain((!shared.is_empty()).then_some(shared))
    {
        let members = group.iter().map(|&index| &requests[index]);
        let change = |request: &Request, row: usize| {
            Some((
                table.plan.columns[request.column].fields[side]
                    .as_ref()?
                    .index,
                request.cells.get(row)?.1.clone(),
            ))
        };
        let row = |row: usize| {
            let mut cells = requests[group[0]].template.rows[side].to_vec();
            members
                .clone()
                .filter_map(|request| change(request, row))
                .for_each(|(index, cell)| cells[index] = cell);
            Row::new(cells)
        };
        let rows: Vec<Row> = (0..members
            .clone()
            .map(|request| request.cells.len())
            .max()
            .unwrap_or(0))
            .map(row)
            .collect();
        let staged = overlay::stage(table, side, rows.iter().enumerate())?;
        for (&index, request) in group.iter().zip(members) {
            for ((text, _), result) in
                request
                    .cells
                    .iter()
                    .zip(table.evaluate(&staged, side, request.setting)?)
            {
                if let Evaluated::Value(result) = result {
                    results[index].insert(text.clone(), result);
                }
            }
        }
    }
    Ok(results)
}
