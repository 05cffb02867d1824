//! The query that joins findings with their cells, and the decoding of its result.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, LargeListArray, RecordBatch};
use arrow::datatypes::Int32Type;

use super::diff::Diff;
use super::finding::FindingKind;
use super::join::{KIND, MARKS, WEIGHT, row_of, rows_of};
use super::mark::Mark;
use super::mode::Mode;
use super::operand::Operand;
use super::raw_finding::{Compared, RawFinding};
use super::settings::Setting;
use super::side_view::SideView;
use crate::base::{Error, Result, Side, Sides};

use crate::engine::{Relation, Staged};
use crate::kinds::Neighbour;
use crate::sql::{Alias, Condition, Expr, Join, Name, Select, Table};
use crate::stage::Layout;
use crate::stage::names::{CASE_NO, ROW_NO};
use crate::value::Value;

/// Two large joins and a sort, all at once, would fail where each alone can spill.
const MAX_JOINED_AT_ONCE: u64 = 100_000;

/// Which findings to read, and with which cells. Columns are positions in the plan.
pub(super) struct Wanted {
    pub rows: Condition,
    /// How many pairs at most.
    pub limit: Option<usize>,
    /// Whether `rows` is true of few, however many differ.
    pub is_few: bool,
    pub order: Vec<Name>,
    /// The mark that makes a finding of a cell, and the columns to look for it in, in their order.
    pub mark: Mark,
    pub columns: Vec<usize>,
    /// Whether to fetch [`RawFinding::compared`].
    pub is_in_full: bool,
    /// The columns of [`RawFinding::others`].
    pub others: Vec<usize>,
    /// The columns that [`RawFinding::made`] may have.
    pub made: Vec<usize>,
    pub neighbours: Vec<Neighbour>,
}

/// The place of some cells in the result. Each has a native part and a stored one.
#[derive(Clone, Copy)]
struct Slot(usize);

impl Slot {
    fn names(self) -> [Name; 2] {
        [
            Name::numbered("native", self.0),
            Name::numbered("stored", self.0),
        ]
    }

    /// Set where SQL or a lookup has no result for the cell.
    fn has_nothing(self) -> Name {
        Name::numbered("nothing", self.0)
    }
}

pub(super) struct Fetch<'a> {
    diff: &'a Diff<'a>,
    wanted: Wanted,
    /// The findings, with all that has been joined to them so far.
    from: Table,
    /// The layout of each slot, and the names of all that the slots select.
    layouts: Vec<Layout>,
    selected: Vec<Name>,
    /// By column: the slots of its cells, and of what is compared in their place.
    stored: Sides<BTreeMap<usize, Slot>>,
    made: Sides<BTreeMap<usize, Slot>>,
    neighbours: Vec<Slot>,
    /// What the query reads, and what has to live as long as it does.
    _steps: Vec<Relation>,
    _views: Vec<SideView<'a>>,
    _beside: Option<Staged>,
}

impl<'a> Fetch<'a> {
    pub fn new(diff: &'a Diff<'a>, wanted: Wanted) -> Result<Fetch<'a>> {
        let mut findings = diff.found()?.select().filter(wanted.rows.clone());
        if let Some(limit) = wanted.limit {
            findings = findings.order_by(wanted.order.clone()).limit(limit);
        }
        let mut fetch = Fetch {
            diff,
            wanted,
            from: findings.table(),
            layouts: Vec::new(),
            selected: Vec::new(),
            stored: Sides::default(),
            made: Sides::default(),
            neighbours: Vec::new(),
            _steps: Vec::new(),
            _views: Vec::new(),
            _beside: None,
        };
        for side in Side::BOTH {
            fetch.join_side(side)?;
        }
        fetch.join_neighbours()?;
        Ok(fetch)
    }

    /// Adds the two parts of `cells` to `select`, under the names of a new slot.
    fn add_slot(&mut self, select: Select, cells: Operand) -> (Select, Slot) {
        let slot = Slot(self.layouts.len());
        let [native, stored] = slot.names();
        let select = select
            .named(stored, cells.stored_or_null())
            .named(native, cells.native);
        self.layouts.push(cells.layout);
        self.selected.extend([native, stored]);
        (select, slot)
    }

    /// Adds to each finding the columns of the one of `rows` that has the number `number`.
    fn join(&mut self, rows: Select, number: Expr) -> Result<()> {
        const JOINED_NO: Name = Name::new("joined_no");
        let (finding, joined) = (Alias("d"), Alias("b"));
        let known = self.selected.len() - rows.width();
        let rows = rows.named(JOINED_NO, ROW_NO).table().called(joined);
        let from =
            self.from
                .called(finding)
                .join(Join::Left, rows, JOINED_NO.expr().equals(number));
        self.from = from
            .select()
            .star_of(finding)
            .columns(self.selected[known..].iter().copied())
            .table();
        let is_bounded = self.wanted.limit.is_some() || self.wanted.is_few;
        if !is_bounded && self.diff.differing_rows > MAX_JOINED_AT_ONCE {
            let step = self.diff.table.engine.materialize(self.from.select())?;
            self.from = step.table.clone();
            self._steps.push(step);
        }
        Ok(())
    }

    fn join_side(&mut self, side: Side) -> Result<()> {
        let diff = self.diff;
        let (plan, rows) = (&diff.table.plan, diff.rows[side]);
        let is_made = |column: &usize| {
            self.wanted.is_in_full
                && (diff.setting(*column, side).is_some()
                    || plan.columns[*column].lookups[side].is_some())
        };
        let mut made_columns = BTreeSet::from_iter(self.wanted.columns.iter().copied());
        made_columns.extend(&self.wanted.made);
        made_columns.retain(is_made);
        // A key that the source lacks names its row by what is derived for it. A pack names its rows
        // by their stored cells.
        let is_derived_key =
            |column: &usize| !rows.has_cases && !plan.columns[*column].is_stored_on(side);
        let derived_key = Vec::from_iter(diff.key.iter().copied().filter(is_derived_key));
        let view = if made_columns.is_empty() && derived_key.is_empty() {
            None
        } else {
            Some(SideView::new(diff.table, rows, side)?)
        };
        let mut select = view
            .as_ref()
            .map_or(&rows.table, |view| &view.from)
            .select();
        for column in [&diff.key[..], &self.wanted.columns, &self.wanted.others].concat() {
            if !self.stored[side].contains_key(&column) {
                let cells = match &view {
                    Some(view) if derived_key.contains(&column) => {
                        made_cells(diff, view, column, side)?.0
                    }
                    _ => Operand::column(rows, field_index(diff, column, side)?),
                };
                let slot;
                (select, slot) = self.add_slot(select, cells);
                self.stored[side].insert(column, slot);
            }
        }
        if let Some(view) = view {
            for column in made_columns {
                let (cells, has_nothing) = made_cells(diff, &view, column, side)?;
                let slot;
                (select, slot) = self.add_slot(select, cells);
                select = select.named(slot.has_nothing(), has_nothing);
                self.selected.push(slot.has_nothing());
                self.made[side].insert(column, slot);
            }
            self._views.push(view);
        }
        self.join(select, row_of(side).expr())
    }

    fn join_neighbours(&mut self) -> Result<()> {
        let (diff, neighbours) = (self.diff, self.wanted.neighbours.clone());
        if neighbours.is_empty() {
            return Ok(());
        }
        let fields: Vec<usize> = neighbours
            .iter()
            .map(|neighbour| field_index(diff, neighbour.column, Side::Source))
            .collect::<Result<_>>()?;
        let rows = diff
            .table
            .rows
            .source
            .whole_rows_with(&diff.table.engine, &fields)?;
        let mut slots = vec![Slot(0); neighbours.len()];
        for rows_later in -1..=1 {
            let mut select = rows.table.select();
            for (place, neighbour) in neighbours.iter().enumerate() {
                if neighbour.rows_later == rows_later {
                    (select, slots[place]) =
                        self.add_slot(select, Operand::column(&rows, fields[place]));
                }
            }
            if select.width() > 0 {
                self.join(
                    select,
                    row_of(Side::Source)
                        .expr()
                        .operate("+", Expr::integer(rows_later)),
                )?;
            }
        }
        self.neighbours = slots;
        self._beside = Some(rows);
        Ok(())
    }

    pub fn for_each(
        self,
        mut visit: impl FnMut(RawFinding) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let diff = self.diff;
        let case = if diff.rows.source.has_cases {
            diff.identity[0].expr()
        } else {
            Expr::integer(0)
        };
        let query = self
            .from
            .select()
            .named(KIND, KIND.expr().bigint())
            .named(CASE_NO, case.bigint())
            .columns(Side::BOTH.map(row_of))
            .columns(Side::BOTH.map(rows_of))
            .columns([WEIGHT, MARKS])
            .columns(self.selected.iter().copied())
            .order_by(self.wanted.order.clone());
        diff.table.engine.stream(query, |batch| {
            let columns = ResultColumns::bind(&self, batch)?;
            for row in 0..batch.num_rows() {
                if columns.visit_findings(row, &mut visit)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}

impl Diff<'_> {
    /// The transform or `convert` whose result is compared in place of the column's cell on `side`.
    fn setting(&self, column: usize, side: Side) -> Option<&Setting> {
        if self.mode != Mode::Agreement && self.table.plan.columns[column].settings.any() {
            self.table.transform(column, side)
        } else {
            self.table.convert(column).filter(|_| side == Side::Source)
        }
    }
}

/// What is compared in place of the column's cells, and where there is nothing to compare.
fn made_cells(
    diff: &Diff,
    view: &SideView,
    column: usize,
    side: Side,
) -> Result<(Operand, Condition)> {
    let Some(setting) = diff.setting(column, side) else {
        return Ok((
            view.operand(column).ok_or_else(unexpected)?,
            view.is_lost(column),
        ));
    };
    let guarded = view.guarded(setting)?;
    let is_unseen = Condition::any(
        setting
            .expression
            .columns
            .iter()
            .map(|&named| view.is_unseen(named)),
    );
    Ok((
        Operand::result(&setting.expression, guarded.value, view.rows),
        is_unseen.or(guarded.fails),
    ))
}

/// The position among `side`'s columns of the plan's `column`.
fn field_index(diff: &Diff, column: usize, side: Side) -> Result<usize> {
    let field = diff.table.plan.columns[column].fields[side].as_ref();
    field
        .map(|field| field.index)
        .ok_or_else(|| Error::bug("a column with no partner has a finding"))
}

fn unexpected() -> Error {
    Error::bug("the engine gave an unexpected result")
}

/// One slot in a batch of findings.
struct SlotArrays<'a> {
    native: &'a ArrayRef,
    stored: &'a ArrayRef,
    has_nothing: Option<&'a ArrayRef>,
}

/// The columns of one batch of the result.
struct ResultColumns<'a> {
    fetch: &'a Fetch<'a>,
    kind: &'a Int64Array,
    case: &'a Int64Array,
    rows: Sides<&'a Int64Array>,
    row_counts: Sides<&'a Int64Array>,
    weight: &'a Int64Array,
    marks: &'a LargeListArray,
    slots: Vec<SlotArrays<'a>>,
}

impl<'a> ResultColumns<'a> {
    fn bind(fetch: &'a Fetch<'a>, batch: &'a RecordBatch) -> Result<ResultColumns<'a>> {
        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        let arrays: HashMap<&String, &ArrayRef> = names.zip(batch.columns()).collect();
        let array = |name: Name| {
            arrays
                .get(&name.to_string())
                .copied()
                .ok_or_else(unexpected)
        };
        let numbers = |name: Name| array(name)?.as_primitive_opt().ok_or_else(unexpected);
        let mut slots = Vec::new();
        for slot in (0..fetch.layouts.len()).map(Slot) {
            let [native, stored] = slot.names();
            slots.push(SlotArrays {
                native: array(native)?,
                stored: array(stored)?,
                has_nothing: array(slot.has_nothing()).ok(),
            });
        }
        Ok(ResultColumns {
            fetch,
            kind: numbers(KIND)?,
            case: numbers(CASE_NO)?,
            rows: Sides::try_new(|side| numbers(row_of(side)))?,
            row_counts: Sides::try_new(|side| numbers(rows_of(side)))?,
            weight: numbers(WEIGHT)?,
            marks: array(MARKS)?.as_list_opt().ok_or_else(unexpected)?,
            slots,
        })
    }

    fn value(&self, slot: Slot, row: usize) -> Result<Value> {
        let arrays = &self.slots[slot.0];
        self.fetch.layouts[slot.0].stored(arrays.native, Some(arrays.stored), row)
    }

    fn cell(&self, side: Side, column: usize, row: usize) -> Result<Value> {
        self.value(
            *self.fetch.stored[side]
                .get(&column)
                .ok_or_else(unexpected)?,
            row,
        )
    }

    fn compared(&self, side: Side, column: usize, row: usize) -> Result<Compared> {
        let Some(&slot) = self.fetch.made[side].get(&column) else {
            return Ok(Compared::AsStored);
        };
        let flags = self.slots[slot.0]
            .has_nothing
            .and_then(|flags| flags.as_boolean_opt())
            .ok_or_else(unexpected)?;
        if flags.is_null(row) || flags.value(row) {
            return Ok(Compared::Nothing);
        }
        self.value(slot, row).map(Compared::Made)
    }

    /// The finding of a row, with no column yet.
    fn of_row(&self, row: usize) -> Result<RawFinding> {
        let number = |array: &Int64Array| array.value(row).unsigned_abs();
        let rows = self
            .rows
            .map(|rows| rows.is_valid(row).then(|| number(rows)));
        let key = |side: Side| {
            let cells = self
                .fetch
                .diff
                .key
                .iter()
                .map(|&column| self.cell(side, column, row));
            rows[side].map(|_| cells.collect()).transpose()
        };
        let made = |side: Side| {
            let mut made = Vec::new();
            for &column in self
                .fetch
                .wanted
                .made
                .iter()
                .filter(|_| rows[side].is_some())
            {
                match self.compared(side, column, row)? {
                    Compared::AsStored => {}
                    other => made.push((column, other)),
                }
            }
            Result::Ok(made)
        };
        Ok(RawFinding {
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
            compared: Sides::default(),
            others: Vec::new(),
            made: Sides::try_new(made)?,
            neighbours: Vec::new(),
        })
    }

    /// Visits the finding of a whole row, or else one for each of the pair's marked cells.
    fn visit_findings(
        &self,
        row: usize,
        visit: &mut impl FnMut(RawFinding) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let wanted = &self.fetch.wanted;
        let mut finding = self.of_row(row)?;
        if finding.kind != FindingKind::Value {
            for &column in &wanted.others {
                finding
                    .others
                    .push((column, self.cell(finding.side(), column, row)?));
            }
            return visit(finding);
        }
        for (neighbour, slot) in wanted.neighbours.iter().zip(&self.fetch.neighbours) {
            finding
                .neighbours
                .push((*neighbour, self.value(*slot, row)?));
        }
        let marks = self.marks.value(row);
        for &mark in marks
            .as_primitive_opt::<Int32Type>()
            .ok_or_else(unexpected)?
            .values()
        {
            let Ok(place) = wanted
                .columns
                .binary_search_by_key(&(mark as usize), |&column| wanted.mark.on(column))
            else {
                continue;
            };
            let column = wanted.columns[place];
            let of_cell = RawFinding {
                column: Some(column),
                cells: Some(Sides::try_new(|side| self.cell(side, column, row))?),
                compared: Sides::try_new(|side| self.compared(side, column, row))?,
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
