//! Reading a comparison's findings back from the engine, with the cells that they are about.

use std::collections::HashMap;
use std::ops::ControlFlow;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, LargeListArray, RecordBatch};
use arrow::datatypes::Int32Type;

use super::diff::Diff;
use super::join::{KIND, MARKS, WEIGHT, has_finding, has_mark, row_of, rows_of};
use super::mark::Mark;
use super::raw_finding::RawFinding;
use super::result::FindingKind;
use crate::base::{Error, Result, Side, Sides};
use crate::engine::Relation;
use crate::sql::{Alias, Condition, Expr, Join, Name, Select};
use crate::stage::Layout;
use crate::stage::names::{self, CASE_NO, ROW_NO};
use crate::value::Value;

/// Two large joins and a sort, all at once, would fail where each alone can spill.
const MAX_JOINED_AT_ONCE: u64 = 100_000;

/// Which findings to read, and with which cells.
struct Wanted<'a> {
    rows: Condition,
    /// How many pairs at most.
    limit: Option<usize>,
    order: Vec<Name>,
    key: &'a [usize],
    /// The mark that makes a finding of a cell, and the columns to look for it in.
    mark: Mark,
    columns: &'a [usize],
}

impl Diff<'_> {
    /// Visits the findings in the order of their keys, from the first `limit` rows that have any.
    pub fn for_each(
        &self,
        limit: Option<usize>,
        visit: impl FnMut(RawFinding) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if self.differing_rows == 0 {
            return Ok(());
        }
        let all_columns = 0..self.table.plan.columns.len();
        let columns: Vec<usize> = all_columns
            .filter(|&column| self.differing(column) > 0)
            .collect();
        let order = [&self.identity[..], &[KIND], &Side::BOTH.map(row_of)].concat();
        self.read(
            Wanted {
                rows: has_finding(),
                limit,
                order,
                key: &self.key,
                mark: Mark::Differs,
                columns: &columns,
            },
            visit,
        )
    }

    /// Visits up to `limit` of one column's differing pairs, in no order. It gives false if `visit`
    /// stopped it.
    pub fn for_each_pair(
        &self,
        column: usize,
        limit: Option<usize>,
        mut visit: impl FnMut(&Sides<Value>) -> ControlFlow<()>,
    ) -> Result<bool> {
        let rows = has_mark(column, Mark::Differs);
        let wanted = Wanted {
            rows,
            limit,
            order: Vec::new(),
            key: &[],
            mark: Mark::Differs,
            columns: &[column],
        };
        let mut flow = ControlFlow::Continue(());
        self.read(wanted, |finding| {
            flow = visit(&finding.cells.ok_or_else(unexpected)?);
            Ok(flow)
        })?;
        Ok(flow.is_continue())
    }

    /// The first of the column's cells that have `mark`, as if it were a value finding.
    pub fn first_marked(&self, column: usize, mark: Mark) -> Result<Option<RawFinding>> {
        if self.marked(column, mark) == 0 {
            return Ok(None);
        }
        let wanted = Wanted {
            rows: has_mark(column, mark),
            limit: Some(1),
            order: vec![row_of(Side::Source)],
            key: &self.key,
            mark,
            columns: &[column],
        };
        let mut first = None;
        self.read(wanted, |finding| {
            first = Some(finding);
            Ok(ControlFlow::Break(()))
        })?;
        first.map(Some).ok_or_else(unexpected)
    }

    fn read(
        &self,
        wanted: Wanted,
        mut visit: impl FnMut(RawFinding) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (query, _steps) = self.query(&wanted)?;
        self.table.engine.stream(query, |batch| {
            let columns = ResultColumns::bind(self, &wanted, batch)?;
            for row in 0..batch.num_rows() {
                if columns.visit_findings(row, &mut visit)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// The wanted findings, each with its cells, and the relations that this query reads.
    fn query(&self, wanted: &Wanted) -> Result<(Select, Vec<Relation>)> {
        let (finding, staged) = (Alias("d"), Alias("b"));
        let mut findings = self.found()?.select().filter(wanted.rows.clone());
        if let Some(limit) = wanted.limit {
            findings = findings.order_by(wanted.order.clone()).limit(limit);
        }
        let mut from = findings.table();
        let mut cells = Vec::new();
        let mut steps = Vec::new();
        for side in Side::BOTH {
            let rows = self.rows[side];
            let on = ROW_NO.of(staged).equals(row_of(side).of(finding));
            let mut joined = from
                .called(finding)
                .join(Join::Left, rows.table.called(staged), on)
                .select()
                .star_of(finding);
            for (place, &column) in wanted.key.iter().chain(wanted.columns).enumerate() {
                let index = self.field_index(column, side)?;
                let (native, stored) =
                    (names::native(place).on(side), names::stored(place).on(side));
                joined = joined
                    .named(native, names::native(index))
                    .named(stored, rows.stored(index));
                cells.extend([native, stored]);
            }
            from = joined.table();
            if wanted.limit.is_none() && self.differing_rows > MAX_JOINED_AT_ONCE {
                let step = self.table.engine.materialize(from.select())?;
                from = step.table.clone();
                steps.push(step);
            }
        }
        let case = if self.rows.source.has_cases {
            self.identity[0].expr()
        } else {
            Expr::integer(0)
        };
        let query = from
            .select()
            .named(KIND, KIND.expr().bigint())
            .named(CASE_NO, case.bigint())
            .columns(Side::BOTH.map(row_of))
            .columns(Side::BOTH.map(rows_of))
            .columns([WEIGHT, MARKS])
            .columns(cells)
            .order_by(wanted.order.clone());
        Ok((query, steps))
    }

    /// The position among `side`'s columns of the plan's `column`.
    fn field_index(&self, column: usize, side: Side) -> Result<usize> {
        let field = self.table.plan.columns[column].fields[side].as_ref();
        field
            .map(|field| field.index)
            .ok_or_else(|| Error::bug("a column with no partner has a finding"))
    }
}

fn unexpected() -> Error {
    Error::bug("the engine gave an unexpected result")
}

/// One side of one column in a batch of findings.
struct CellColumn<'a> {
    layout: &'a Layout,
    native: &'a ArrayRef,
    stored: &'a ArrayRef,
}

impl CellColumn<'_> {
    fn at(&self, row: usize) -> Result<Value> {
        self.layout.stored(self.native, Some(self.stored), row)
    }
}

/// The columns of one batch of [`Diff::query`].
struct ResultColumns<'a> {
    wanted: &'a Wanted<'a>,
    kind: &'a Int64Array,
    case: &'a Int64Array,
    rows: Sides<&'a Int64Array>,
    row_counts: Sides<&'a Int64Array>,
    weight: &'a Int64Array,
    marks: &'a LargeListArray,
    /// Those of the key, and then those of the wanted columns.
    cells: Sides<Vec<CellColumn<'a>>>,
}

impl<'a> ResultColumns<'a> {
    fn bind(
        diff: &'a Diff,
        wanted: &'a Wanted,
        batch: &'a RecordBatch,
    ) -> Result<ResultColumns<'a>> {
        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        let arrays: HashMap<&String, &ArrayRef> = names.zip(batch.columns()).collect();
        let array = |name: Name| {
            arrays
                .get(&name.to_string())
                .copied()
                .ok_or_else(unexpected)
        };
        let numbers = |name: Name| array(name)?.as_primitive_opt().ok_or_else(unexpected);
        let mut cells = Sides::<Vec<CellColumn>>::default();
        for side in Side::BOTH {
            for (place, &column) in wanted.key.iter().chain(wanted.columns).enumerate() {
                cells[side].push(CellColumn {
                    layout: &diff.rows[side].columns[diff.field_index(column, side)?].layout,
                    native: array(names::native(place).on(side))?,
                    stored: array(names::stored(place).on(side))?,
                });
            }
        }
        Ok(ResultColumns {
            wanted,
            kind: numbers(KIND)?,
            case: numbers(CASE_NO)?,
            rows: Sides::try_new(|side| numbers(row_of(side)))?,
            row_counts: Sides::try_new(|side| numbers(rows_of(side)))?,
            weight: numbers(WEIGHT)?,
            marks: array(MARKS)?.as_list_opt().ok_or_else(unexpected)?,
            cells,
        })
    }

    /// Visits the finding of a whole row, or else one for each of the pair's marked cells.
    fn visit_findings(
        &self,
        row: usize,
        visit: &mut impl FnMut(RawFinding) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let number = |array: &Int64Array| array.value(row).unsigned_abs();
        let key_length = self.wanted.key.len();
        let rows = self
            .rows
            .map(|rows| rows.is_valid(row).then(|| number(rows)));
        let key = |side: Side| match rows[side] {
            Some(_) => self.cells[side][..key_length]
                .iter()
                .map(|cells| cells.at(row))
                .collect::<Result<_>>()
                .map(Some),
            None => Ok(None),
        };
        let mut finding = RawFinding {
            case: number(self.case) as usize,
            // A pair that is only marked has no kind of its own.
            kind: FindingKind::ALL
                .get(number(self.kind) as usize)
                .copied()
                .unwrap_or(FindingKind::Value),
            column: None,
            key: Sides::try_new(key)?,
            rows,
            cells: None,
            repeats: self.row_counts.map(number),
            weight: number(self.weight),
        };
        if finding.kind != FindingKind::Value {
            return visit(finding);
        }
        let marks = self.marks.value(row);
        for &mark in marks
            .as_primitive_opt::<Int32Type>()
            .ok_or_else(unexpected)?
            .values()
        {
            let columns = self.wanted.columns;
            let Ok(place) = columns
                .binary_search_by_key(&(mark as usize), |&column| self.wanted.mark.on(column))
            else {
                continue;
            };
            let cells = Sides::try_new(|side| self.cells[side][key_length + place].at(row))?;
            let of_cell = RawFinding {
                column: Some(columns[place]),
                cells: Some(cells),
                ..finding.clone()
            };
            if visit(of_cell)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            // The row counts once, however many of its cells differ.
            finding.weight = 0;
        }
        Ok(ControlFlow::Continue(()))
    }
}
