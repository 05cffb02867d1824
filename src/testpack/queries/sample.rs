//! Choosing real rows and values for cases to start from.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use crate::base::{Result, Side};
use crate::compare::{Mode, Setting, SideView, StagedTable, identifying};
use crate::rows::RowNumber;
use crate::sql::Condition;
use crate::stage::names::{self, ROW_NO};
use crate::value::Value;

/// This many columns tell nearly all rows apart.
const MAX_HASHED_COLUMNS: usize = 8;

/// The numbers of up to `limit` rows, chosen by `seed` whatever order they were read in. With
/// `meeting`, they are rows for which that filter gives that answer.
pub fn sample(
    table: &StagedTable,
    side: Side,
    seed: u64,
    limit: usize,
    meeting: Option<(&Setting, bool)>,
) -> Result<Vec<RowNumber>> {
    let view = SideView::new(table, &table.searchable()?[side], side)?;
    let mut rows = view.from.select().column(ROW_NO);
    if side == Side::Source {
        rows = rows.filter(view.has_promised_parent.clone());
    }
    if let Some((filter, answer)) = meeting {
        let meets = view
            .guarded(filter)?
            .value
            .as_condition()
            .or_if_null(Condition::Always);
        rows = rows.filter(if answer { meets } else { !meets });
    }
    let key = identifying(&table.plan, Mode::Agreement);
    let fields = key
        .into_iter()
        .filter_map(|index| table.plan.columns[index].fields[side].as_ref());
    let cells = fields
        .take(MAX_HASHED_COLUMNS)
        .map(|field| names::native(field.index).expr());
    let shuffled = rows.order_by([table.engine.dialect().hash(seed, cells), ROW_NO.expr()]);
    Ok(table.engine.numbers::<1>(shuffled.limit(limit))?.concat())
}

/// The columns whose cells bear on which rows pair.
pub fn pairing_columns(table: &StagedTable) -> BTreeSet<usize> {
    let mut columns = BTreeSet::new();
    for mode in [Mode::Settings, Mode::Agreement] {
        for index in identifying(&table.plan, mode) {
            columns.insert(index);
            let settings = [
                table.transform(index, Side::Source),
                table.transform(index, Side::Target),
                table.convert(index),
            ];
            for setting in settings.into_iter().flatten() {
                columns.extend(&setting.expression.columns);
            }
        }
    }
    columns
}

/// The least `limit` values that would find a row, as references in the column `index` of `side`.
pub fn reference_values(
    table: &StagedTable,
    index: usize,
    side: Side,
    limit: usize,
) -> Result<Vec<Value>> {
    let lookup = match side {
        Side::Source => table.lookup(index, side).or(table.referenced(index)),
        Side::Target => table.lookup(index, side),
    };
    let Some(lookup) = lookup else {
        return Ok(Vec::new());
    };
    let (rows, usable, matched) = lookup.candidates();
    let least = usable
        .select()
        .order_by([names::native(matched), ROW_NO])
        .limit(limit);
    let mut values = Vec::new();
    rows.for_each(&table.engine, least, &[matched], |_, cells| {
        values.extend(cells);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(values)
}
