//! What a `convert` loses of the real data: values that it gives one result for, or NULL.

use super::base::Base;
use super::matching::{any, same_in};
use super::{Setting, StagedTable};
use crate::base::{Error, Result, Side};
use crate::plan::ColumnPlan;
use crate::value::Value;

/// Pairs of rows are fetched to see whether the agreement tells them apart. Mostly the first one settles it.
const FIRST_FETCH: usize = 100;
const MAX_FETCH: usize = 100_000;

/// A loss, shown by cells of the source.
pub enum ConvertLoss {
    /// The row has a value, and the `convert` gives NULL.
    Nulled(Vec<Value>),
    /// The two rows get one result, though they differ in `column`.
    Merged {
        rows: [Vec<Value>; 2],
        column: usize,
    },
}

fn is_compared(column: &ColumnPlan) -> bool {
    column.is_paired() && column.is_promised()
}

impl StagedTable {
    /// The other compared columns that are made of the same stored values as the column `index`, as when one name is
    /// split in two.
    pub fn companions(&self, index: usize) -> Vec<usize> {
        let columns = &self.plan.columns;
        let origin = |column: usize| {
            columns[column]
                .fields
                .source
                .as_ref()
                .map(|field| &field.origin)
        };
        let is_companion = |other: &usize| {
            let reads_it = self.convert(*other).is_some_and(|own| {
                !own.expression.columns.contains(other) && own.expression.columns.contains(&index)
            });
            *other != index
                && is_compared(&columns[*other])
                && (origin(*other) == origin(index) || reads_it)
        };
        match self.convert(index) {
            Some(_) => (0..columns.len()).filter(is_companion).collect(),
            None => Vec::new(),
        }
    }

    /// Looks through every promised row of the source, and gives the first loss.
    pub fn convert_loss(&self, index: usize, convert: &Setting) -> Result<Option<ConvertLoss>> {
        let base = Base::new(self, &self.rows.source, Side::Source)?;
        let applied = base.apply(convert, "false")?;
        let mut left_out = Vec::from_iter(applied.skipped);
        if let Some(promise) = self.promise(Side::Source) {
            let meets = base.apply(promise, "true")?;
            left_out.push(format!(
                "(NOT coalesce({}, true) AND NOT {})",
                meets.sql,
                any(meets.skipped)
            ));
        }
        let from = format!("{} WHERE NOT {}", base.from, any(left_out));
        if let Some(row) =
            self.first_nulled(&base, index, &format!("{from} AND {} IS NULL", applied.sql))?
        {
            return Ok(Some(ConvertLoss::Nulled(row)));
        }
        // Inputs that are compared for themselves tell two rows apart. The others have only the result to show them.
        let (mut shown, mut inputs) = (vec![applied.sql], vec![index]);
        let read = convert
            .expression
            .columns
            .iter()
            .copied()
            .filter(|other| *other != index);
        for other in read.chain(self.companions(index)) {
            if !is_compared(&self.plan.columns[other]) {
                inputs.push(other);
            } else if let Some(own) = self.convert(other) {
                shown.push(base.apply(own, "false")?.sql);
                inputs.extend(convert.expression.columns.contains(&other).then_some(other));
            } else {
                shown.extend(base.operand(other).map(|operand| operand.native));
            }
        }
        self.first_merged(&base, &from, &shown, &inputs)
    }

    fn first_nulled(&self, base: &Base, index: usize, from: &str) -> Result<Option<Vec<Value>>> {
        let column = &self.plan.columns[index];
        let (Some(operand), Some(field)) = (base.operand(index), column.fields.source.as_ref())
        else {
            return Ok(None);
        };
        let rule = column.rule.among_sources();
        let query = format!(
            "SELECT row_no AS one, row_no AS other FROM {from} AND NOT {}",
            operand.is_null()
        );
        self.first_of(&query, |[row, _]| {
            (!rule.same(&field.layout.interpret(&row[field.index]), &Value::Null))
                .then(|| row.clone())
        })
    }

    fn first_merged(
        &self,
        base: &Base,
        from: &str,
        shown: &[String],
        inputs: &[usize],
    ) -> Result<Option<ConvertLoss>> {
        let natives = inputs
            .iter()
            .filter_map(|&input| Some(base.operand(input)?.native));
        let selected: Vec<String> = shown
            .iter()
            .cloned()
            .chain(natives)
            .enumerate()
            .map(|(place, sql)| format!("{sql} AS k{place}"))
            .collect();
        let keys = |count: usize| {
            (0..count)
                .map(|place| format!("k{place}"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let (results, all) = (keys(shown.len()), keys(selected.len()));
        let rows = format!("(SELECT row_no, {} FROM {from})", selected.join(", "));
        let distinct = self.engine.materialize(&format!(
            "SELECT {results}, min(row_no) AS one FROM {rows} GROUP BY {all}"
        ))?;
        let merged = format!(
            "SELECT {results}, min(one) AS earliest FROM {} GROUP BY {results} HAVING count(*) > 1",
            distinct.name
        );
        let names: Vec<String> = (0..shown.len()).map(|place| format!("k{place}")).collect();
        let on = same_in(&names, "d", "m");
        let query = format!(
            "SELECT earliest AS one, d.one AS other FROM {} d JOIN ({merged}) m ON {on} WHERE d.one <> earliest",
            distinct.name
        );
        self.first_of(&query, |rows| {
            let differs = |input: &usize| {
                let column = &self.plan.columns[*input];
                column.fields.source.as_ref().is_some_and(|field| {
                    let [one, other] = rows.map(|row| field.layout.interpret(&row[field.index]));
                    !column.rule.among_sources().same(&one, &other)
                })
            };
            Some(ConvertLoss::Merged {
                column: inputs.iter().copied().find(differs)?,
                rows: rows.map(Vec::clone),
            })
        })
    }

    /// The first thing that `find` makes of two rows, of which `query` gives the numbers `one` and `other`. No `other` repeats.
    fn first_of<T>(
        &self,
        query: &str,
        find: impl Fn([&Vec<Value>; 2]) -> Option<T>,
    ) -> Result<Option<T>> {
        let (pairs, mut start, mut count) = (self.engine.materialize(query)?, 0, FIRST_FETCH);
        loop {
            let page = format!(
                "SELECT one, other FROM {} WHERE other >= {start} ORDER BY other LIMIT {count}",
                pairs.name
            );
            let numbers = self.engine.numbers::<2>(&page)?;
            let Some([_, last]) = numbers.last() else {
                return Ok(None);
            };
            let rows = self
                .rows
                .source
                .fetch(&self.engine, numbers.iter().flatten().copied())?;
            for [one, other] in &numbers {
                let pair = rows
                    .get(one)
                    .zip(rows.get(other))
                    .ok_or_else(|| Error::new("a staged row could not be read back"))?;
                if let Some(found) = find(pair.into()) {
                    return Ok(Some(found));
                }
            }
            (start, count) = (last + 1, MAX_FETCH.min(count * 10));
        }
    }
}
