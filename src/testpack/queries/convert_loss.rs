//! What a `convert` loses of the real data: values that it gives one result for, or NULL.

use crate::base::{Error, Result, Side};
use crate::compare::{Setting, SideView, StagedTable, same_in};
use crate::plan::{ColumnPlan, Field};
use crate::sql::{Alias, Condition, Expr, Join, Name, Select, Table};
use crate::stage::names::ROW_NO;
use crate::value::Value;

/// Pairs of rows are fetched to see whether the agreement tells them apart. Mostly the first pair
/// settles it, so the pages start small.
const FIRST_PAGE: usize = 100;
const MAX_PAGE: usize = 100_000;
/// The numbers of the two rows of such a pair. No `OTHER` repeats.
const ONE: Name = Name::new("one");
const OTHER: Name = Name::new("other");

/// A loss, shown by rows of the source.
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

/// The other compared columns that are made of the same stored values as the converted column
/// `index`, as when one name is split in two.
pub fn companions(table: &StagedTable, index: usize) -> Vec<usize> {
    let columns = &table.plan.columns;
    if table.convert(index).is_none() {
        return Vec::new();
    }
    let origin = |column: usize| {
        columns[column]
            .fields
            .source
            .as_ref()
            .map(|field| &field.origin)
    };
    let is_made_of_it = |other: usize| {
        let Some(convert) = table.convert(other) else {
            return false;
        };
        convert.expression.columns.contains(&index) && !convert.expression.columns.contains(&other)
    };
    let others = (0..columns.len()).filter(|&other| other != index && is_compared(&columns[other]));
    others
        .filter(|&other| origin(other) == origin(index) || is_made_of_it(other))
        .collect()
}

/// Looks through every promised row of the source, and gives the first loss.
pub fn convert_loss(
    table: &StagedTable,
    index: usize,
    convert: &Setting,
) -> Result<Option<ConvertLoss>> {
    let companions = companions(table, index);
    let source = table.searchable_with(Side::Source, &companions)?;
    let view = SideView::new(table, &source, Side::Source)?;
    let applied = view.apply(convert, Condition::Never)?;
    let is_examined = (!applied.skipped_when).and(view.is_promised()?);
    let search = Search {
        table,
        rows: view.from.filtered(is_examined),
        view,
    };
    if let Some(row) = search.first_nulled(index, &applied.value)? {
        return Ok(Some(ConvertLoss::Nulled(row)));
    }

    // An input that is compared for itself tells two rows apart. The others have only the result
    // to show them.
    let mut shown = vec![applied.value];
    let mut inputs = vec![index];
    let read = &convert.expression.columns;
    for other in read
        .iter()
        .copied()
        .filter(|other| *other != index)
        .chain(companions)
    {
        if !is_compared(&table.plan.columns[other]) {
            inputs.push(other);
        } else if let Some(own) = table.convert(other) {
            shown.push(search.view.apply(own, Condition::Never)?.value);
            if read.contains(&other) {
                inputs.push(other);
            }
        } else {
            shown.extend(search.view.operand(other).map(|operand| operand.native));
        }
    }
    search.first_merged(shown, &inputs)
}

struct Search<'a> {
    table: &'a StagedTable,
    view: SideView<'a>,
    /// The rows of `view` that are examined.
    rows: Table,
}

impl Search<'_> {
    fn source_field(&self, index: usize) -> Option<&Field> {
        self.table.plan.columns[index].fields.source.as_ref()
    }

    /// The first row with a value in the column `index`, for which `result` is NULL.
    fn first_nulled(&self, index: usize, result: &Expr) -> Result<Option<Vec<Value>>> {
        let (Some(operand), Some(field)) = (self.view.operand(index), self.source_field(index))
        else {
            return Ok(None);
        };
        let rule = self.table.plan.columns[index].rule.among_sources();
        let nulled = self
            .rows
            .select()
            .named(ONE, ROW_NO)
            .named(OTHER, ROW_NO)
            .filter(result.is_null().and(!operand.is_null()));
        self.first_of(nulled, |[row, _]| {
            let counts_as_null =
                rule.same(&field.layout.interpret(&row[field.index]), &Value::Null);
            if counts_as_null {
                None
            } else {
                Some(row.clone())
            }
        })
    }

    /// The first two rows that are the same in all that is `shown`, and differ in one of `inputs`.
    fn first_merged(&self, shown: Vec<Expr>, inputs: &[usize]) -> Result<Option<ConvertLoss>> {
        let shown_count = shown.len();
        let mut values = shown;
        values.extend(
            inputs
                .iter()
                .filter_map(|&input| Some(self.view.operand(input)?.native)),
        );
        let names: Vec<Name> = (0..values.len())
            .map(|place| Name::numbered("k", place))
            .collect();
        let results = || names[..shown_count].iter().copied();

        let rows = self
            .rows
            .select()
            .column(ROW_NO)
            .all_named(names.iter().copied().zip(values))
            .table();
        let distinct = rows
            .select()
            .columns(results())
            .named(OTHER, ROW_NO.expr().apply("min"))
            .group_by(names.clone());
        let distinct = self.table.engine.materialize(distinct)?;
        let merged = distinct
            .table
            .select()
            .columns(results())
            .named(ONE, OTHER.expr().apply("min"))
            .group_by(results())
            .having_repeats();

        let (row, group) = (Alias("d"), Alias("m"));
        let joined = distinct.table.called(row).join(
            Join::Inner,
            merged.table().called(group),
            same_in(&names[..shown_count], row, group),
        );
        let pairs = joined
            .select()
            .columns([ONE, OTHER])
            .filter(ONE.expr().compare("<>", OTHER.expr()));
        self.first_of(pairs, |rows| {
            let column = inputs
                .iter()
                .copied()
                .find(|&input| self.differ_in(input, rows))?;
            Some(ConvertLoss::Merged {
                column,
                rows: rows.map(Vec::clone),
            })
        })
    }

    fn differ_in(&self, index: usize, rows: [&Vec<Value>; 2]) -> bool {
        let Some(field) = self.source_field(index) else {
            return false;
        };
        let [one, other] = rows.map(|row| field.layout.interpret(&row[field.index]));
        !self.table.plan.columns[index]
            .rule
            .among_sources()
            .same(&one, &other)
    }

    /// The first thing that `find` makes of two rows, whose numbers `pairs` gives.
    fn first_of<T>(
        &self,
        pairs: Select,
        find: impl Fn([&Vec<Value>; 2]) -> Option<T>,
    ) -> Result<Option<T>> {
        let engine = &self.table.engine;
        let pairs = engine.materialize(pairs)?;
        let (mut start, mut page_size) = (0, FIRST_PAGE);
        loop {
            let rest = pairs
                .table
                .select()
                .columns([ONE, OTHER])
                .filter(OTHER.expr().compare(">=", Expr::integer(start)));
            let page = engine.numbers::<2>(rest.order_by([OTHER]).limit(page_size))?;
            let Some([_, last]) = page.last() else {
                return Ok(None);
            };
            let rows = self.table.rows.source.fetch(engine, page.concat())?;
            for [one, other] in &page {
                let (Some(one), Some(other)) = (rows.get(one), rows.get(other)) else {
                    return Err(Error::bug("a staged row could not be read back"));
                };
                if let Some(found) = find([one, other]) {
                    return Ok(Some(found));
                }
            }
            start = last + 1;
            page_size = MAX_PAGE.min(page_size * 10);
        }
    }
}
