//! Each input that was read for a table: its two sides, and the tables that its lookups read.

use crate::base::{Result, Side, Sides};
use crate::compare::{SideRows, StagedTable};
use crate::connect::{Input, Origin};
use crate::plan::Field;

pub struct InputReading<'a> {
    pub table: &'a StagedTable,
    pub side: Side,
    /// The column whose lookup read it, unless it is a side of the table.
    pub looked_up_by: Option<&'a str>,
    pub input: &'a Input,
    pub rows: &'a SideRows,
    pub fields: Vec<&'a Field>,
}

impl InputReading<'_> {
    /// What `examine` makes of the source, of the target, and then of each lookup's table. The two
    /// sides are examined at the same time.
    pub fn map_all<T: Send>(
        table: &StagedTable,
        examine: impl Fn(&InputReading) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let sides = Sides::concurrently(|side| {
            examine(&InputReading {
                table,
                side,
                looked_up_by: None,
                input: &table.plan.inputs[side],
                rows: &table.rows[side],
                fields: table
                    .plan
                    .fields(side)
                    .filter(|field| field.origin != Origin::Blank)
                    .collect(),
            })
        });
        let mut results = vec![sides.source?, sides.target?];
        for (column, lookup) in table.looked_up_tables() {
            results.push(examine(&InputReading {
                table,
                side: lookup.plan.on,
                looked_up_by: Some(column),
                input: &lookup.plan.input,
                rows: &lookup.rows,
                fields: lookup.plan.fields.iter().collect(),
            })?);
        }
        Ok(results)
    }
}
