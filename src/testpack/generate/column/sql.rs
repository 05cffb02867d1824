//! Runs each column's `convert` and transforms on the cells that could be planted in it.

use super::Column;
use crate::base::{Result, Side, Sides};
use crate::compare::StagedTable;
use crate::plan::Field;
use crate::testpack::generate::draft::Planted;
use crate::testpack::generate::pool::{self, Request};

/// Finds each column's pairs and runs its SQL on them, so that the choice can fall on those that
/// the SQL is blind to. The columns go through each step together, to share staged rows.
pub fn aim(table: &StagedTable, columns: &mut [Column]) -> Result<()> {
    run_converts(table, columns, |column| column.seed_cells())?;
    let all_fields: Sides<Vec<&Field>> = Sides::new(|side| table.plan.fields(side).collect());
    for column in columns.iter_mut() {
        column.find_pairs(&all_fields);
    }
    run_on_pairs(table, columns)?;
    // The results make further pairs, whose cells the SQL has yet to see.
    for column in columns.iter_mut() {
        column.add_transformed_pairs();
    }
    run_on_pairs(table, columns)
}

/// Runs all of each column's SQL on the cells of its starts and pairs.
fn run_on_pairs(table: &StagedTable, columns: &mut [Column]) -> Result<()> {
    run_converts(table, columns, |column| column.distinct_cells(Side::Source))?;
    for side in Side::BOTH {
        run_transforms(table, columns, side)?;
    }
    Ok(())
}

/// Runs each column's `convert` on the source cells that `cells` gives for that column.
fn run_converts(
    table: &StagedTable,
    columns: &mut [Column],
    cells: impl Fn(&Column) -> Vec<Planted>,
) -> Result<()> {
    let mut requests = Vec::new();
    let mut requesters = Vec::new();
    for column in columns {
        let Some(setting) = table.convert(column.index) else {
            continue;
        };
        requests.push(Request {
            column: column.index,
            setting,
            template: column.template.clone(),
            cells: cells(&*column),
        });
        requesters.push(column);
    }
    let results = pool::evaluate(table, Side::Source, &requests)?;
    for (column, results) in requesters.into_iter().zip(results) {
        column.converted.extend(results);
    }
    Ok(())
}

/// Runs each column's transform of `side` on those of its cells that have no result yet.
fn run_transforms(table: &StagedTable, columns: &mut [Column], side: Side) -> Result<()> {
    let mut requests = Vec::new();
    let mut requesters = Vec::new();
    for column in columns {
        let Some(setting) = table.transform(column.index, side) else {
            continue;
        };
        let mut cells = column.distinct_cells(side);
        cells.retain(|(text, _)| !column.transformed[side].contains_key(text));
        requests.push(Request {
            column: column.index,
            setting,
            template: column.template.clone(),
            cells,
        });
        requesters.push(column);
    }
    let results = pool::evaluate(table, side, &requests)?;
    for (column, results) in requesters.into_iter().zip(results) {
        column.transformed[side].extend(results);
    }
    Ok(())
}
