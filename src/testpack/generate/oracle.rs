//! Works out, in plain Rust, which findings the agreement calls for on some rows.
//!
//! An agreement's own `where` and `convert`, and lookups, run in queries of their own. No setting
//! is ever asked, since the settings are what is on trial.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use crate::base::{Result, Side, Sides};
use crate::compare::{FindingKind, Setting, StagedTable};
use crate::config::Others;
use crate::engine::Staged;
use crate::plan::ColumnPlan;
use crate::testpack::overlay::{self, Row};
use crate::testpack::queries::{self, Evaluated};
use crate::value::Value;

/// What the agreement says about the rows of many cases.
pub struct Oracle<'a> {
    table: &'a StagedTable,
    /// The rows of all cases, one after another.
    rows: Sides<Vec<&'a Row>>,
    /// Where each case starts in `rows`, followed by where the last one ends.
    starts: Vec<Sides<usize>>,
    /// For each column: the columns whose `convert` reads it.
    converted_from: Vec<Vec<usize>>,
    /// By side and column: each row's value after a lookup or `convert`.
    derived: HashMap<(Side, usize), Vec<Evaluated>>,
    /// By column: for each row of the source, whether `dangling_is_null` lets the target be NULL.
    excusable: HashMap<usize, Vec<bool>>,
    /// For each row: whether it meets the agreed `where` and `follows`. `None` stands for every row.
    in_promise: Sides<Option<Vec<bool>>>,
    /// For each row of the source: whether `dangling_is_dropped` lets it be missing.
    droppable: Option<Vec<bool>>,
}

/// A finding that the agreement calls for, on a row of a case.
pub struct Expected {
    pub kind: FindingKind,
    pub side: Side,
    /// The row's place among the case's rows on `side`.
    pub row: usize,
    pub column: Option<usize>,
}

/// For each of `rows`: whether it meets the filter, as it does unless the filter gives false.
pub fn meets(
    table: &StagedTable,
    rows: &Staged,
    side: Side,
    filter: &Setting,
) -> Result<Vec<bool>> {
    let answers = queries::evaluate(table, rows, side, filter)?.into_iter();
    Ok(answers
        .map(|answer| answer != Evaluated::Value(Value::Boolean(false)))
        .collect())
}

impl<'a> Oracle<'a> {
    /// Runs the agreement's queries on the rows of all `cases` at once.
    pub fn new(table: &'a StagedTable, cases: &'a [Sides<Vec<Row>>]) -> Result<Oracle<'a>> {
        let mut end = Sides::<usize>::default();
        let mut starts = vec![end];
        for rows in cases {
            end.source += rows.source.len();
            end.target += rows.target.len();
            starts.push(end);
        }
        let mut oracle = Oracle {
            table,
            rows: Sides::new(|side| cases.iter().flat_map(|rows| &rows[side]).collect()),
            starts,
            converted_from: index_converts(table),
            derived: HashMap::new(),
            excusable: HashMap::new(),
            in_promise: Sides::default(),
            droppable: None,
        };
        for side in Side::BOTH {
            if needs_queries(table, side) {
                oracle.run_queries(side)?;
            }
        }
        Ok(oracle)
    }

    /// Fills in all that the engine has to say of the rows of `side`.
    fn run_queries(&mut self, side: Side) -> Result<()> {
        let table = self.table;
        let rows = overlay::stage(table, side, self.rows[side].iter().copied().enumerate())?;
        if table.plan.limits_rows() {
            let mut in_promise = queries::have_promised_parents(table, &rows, side)?;
            if let Some(promise) = table.promise(side) {
                for (is_in, meets) in in_promise
                    .iter_mut()
                    .zip(meets(table, &rows, side, promise)?)
                {
                    *is_in &= meets;
                }
            }
            self.in_promise[side] = Some(in_promise);
        }
        if may_drop_rows(table, side) {
            self.droppable = Some(queries::droppable(table, &rows)?);
        }
        for (index, column) in table.plan.columns.iter().enumerate() {
            if !column.is_paired() {
                continue;
            }
            if side == Side::Source
                && let Some(convert) = table.convert(index)
            {
                let values = queries::evaluate(table, &rows, side, convert)?;
                self.derived.insert((side, index), values);
            } else if column.lookups[side].is_some() {
                let values = queries::looked_up(table, &rows, side, index)?;
                self.derived.insert((side, index), values);
            }
            if side == Side::Source && column.dangling_is_null() {
                self.excusable
                    .insert(index, queries::excusable(table, &rows, index)?);
            }
        }
        Ok(())
    }

    /// The columns whose `convert` reads `column`.
    pub fn converted_from(&self, column: usize) -> &[usize] {
        &self.converted_from[column]
    }

    /// Whether the agreement promises a row. `row` is its place among the case's rows on `side`.
    pub fn is_promised(&self, case: usize, side: Side, row: usize) -> bool {
        let row = self.starts[case][side] + row;
        let droppable = self.droppable.as_ref().filter(|_| side == Side::Source);
        self.is_in_promise(side, row) && !droppable.is_some_and(|droppable| droppable[row])
    }

    /// `row` is its place among the rows of all cases.
    fn is_in_promise(&self, side: Side, row: usize) -> bool {
        self.in_promise[side].as_ref().is_none_or(|rows| rows[row])
    }

    /// The findings that a case's rows call for, in any column.
    pub fn findings(&self, case: usize) -> Vec<Expected> {
        let all_columns: Vec<usize> = (0..self.table.plan.columns.len()).collect();
        self.findings_with(case, &all_columns, None)
    }

    /// As [`Oracle::findings`], where the columns outside `suspects` are known to agree and the
    /// column `wrong` is known to differ. `suspects` may be in any order, and may repeat.
    pub fn findings_with(
        &self,
        case: usize,
        suspects: &[usize],
        wrong: Option<usize>,
    ) -> Vec<Expected> {
        let columns = &self.table.plan.columns;
        let suspects = suspects
            .iter()
            .copied()
            .filter(|&index| columns[index].is_paired() && columns[index].is_promised())
            .chain(wrong)
            .collect();
        let check = CaseCheck {
            oracle: self,
            case,
            suspects,
            wrong,
        };
        let mut expected = Vec::new();
        for mut group in check.groups() {
            let namesakes = check.take_namesakes(&mut group);
            expected.extend(check.findings(&group));
            expected.extend(check.findings(&namesakes));
        }
        expected
    }

    /// What a row holds in the column `index`, before any lookup or `convert`.
    fn stored(&self, side: Side, row: usize, index: usize) -> Option<Cow<'a, Value>> {
        let field = self.table.plan.columns[index].fields[side].as_ref()?;
        Some(
            field
                .layout
                .interpret(self.rows[side][row].cell(field.index)),
        )
    }

    /// The value that the agreement compares, or `None` for a value that equals nothing.
    fn value(&self, side: Side, row: usize, index: usize) -> Option<Cow<'_, Value>> {
        match self.derived.get(&(side, index)).map(|values| &values[row]) {
            Some(Evaluated::Value(value)) => Some(Cow::Borrowed(value)),
            Some(Evaluated::Nothing) => None,
            None => self.stored(side, row, index),
        }
    }

    /// Whether a row of each side keeps the agreement in the column `index`.
    fn agrees(&self, rows: Sides<usize>, index: usize) -> bool {
        if let Some(excusable) = self.excusable.get(&index)
            && excusable[rows.source]
            && let Some(target) = self.stored(Side::Target, rows.target, index)
            && target.is_null()
        {
            return true;
        }
        let Some(values) = Sides::new(|side| self.value(side, rows[side], index)).both() else {
            return false;
        };
        let rule = self.table.agreed_rule(index);
        rule.same(&values.source, &values.target)
    }

    /// Whether two rows of one side hold the same value in the column `index`.
    fn repeats(&self, side: Side, rows: [usize; 2], index: usize) -> bool {
        let [Some(one), Some(other)] = rows.map(|row| self.value(side, row, index)) else {
            return false;
        };
        // `null_is` and `map` lead from the source to the target, so they do not apply here.
        let mut rule = self.table.agreed_rule(index).into_owned();
        rule.sides[side.other()] = rule.sides[side].clone();
        rule.leeway.null_is = None;
        rule.leeway.map = Vec::new();
        rule.same(&one, &other)
    }
}

/// For each column: the columns whose `convert` reads it.
fn index_converts(table: &StagedTable) -> Vec<Vec<usize>> {
    let count = table.plan.columns.len();
    let mut readers = vec![Vec::new(); count];
    for index in 0..count {
        if let Some(convert) = table.convert(index) {
            for &input in &convert.expression.columns {
                readers[input].push(index);
            }
        }
    }
    readers
}

/// Whether `dangling_is_dropped` may let rows of `side` be missing from the other.
fn may_drop_rows(table: &StagedTable, side: Side) -> bool {
    let columns = &table.plan.columns;
    side == Side::Source && columns.iter().any(ColumnPlan::dangling_is_dropped)
}

/// Whether the agreement has anything to ask the engine about the rows of `side`.
fn needs_queries(table: &StagedTable, side: Side) -> bool {
    if may_drop_rows(table, side) || table.plan.limits_rows() {
        return true;
    }
    let mut paired = table
        .plan
        .columns
        .iter()
        .filter(|column| column.is_paired());
    paired.any(|column| {
        let asks_of_source = column.convert().is_some() || column.dangling_is_null();
        column.lookups[side].is_some() || (side == Side::Source && asks_of_source)
    })
}

/// Rows of one case that share a key, by their places among the rows of all cases.
type Group = Sides<Vec<usize>>;

/// Pairs and compares the rows of one case.
struct CaseCheck<'a> {
    oracle: &'a Oracle<'a>,
    case: usize,
    /// The columns that may differ.
    suspects: BTreeSet<usize>,
    /// A column that is known to differ.
    wrong: Option<usize>,
}

impl CaseCheck<'_> {
    /// Gathers the case's rows by their key, or by all their values if the table has no key.
    fn groups(&self) -> Vec<Group> {
        let key = &self.oracle.table.plan.key;
        let pairing: Vec<usize> = self
            .suspects
            .iter()
            .copied()
            .filter(|index| key.is_empty() || key.contains(index))
            .collect();
        let starts = &self.oracle.starts;
        let mut groups: Vec<Group> = Vec::new();
        for side in Side::BOTH {
            for row in starts[self.case][side]..starts[self.case + 1][side] {
                let found = groups
                    .iter()
                    .position(|group| self.belongs(group, side, row, &pairing));
                if let Some(place) = found {
                    groups[place][side].push(row);
                } else {
                    let mut group = Group::default();
                    group[side].push(row);
                    groups.push(group);
                }
            }
        }
        groups
    }

    /// Takes out the rows that only happen to have the group's key, as another source's may.
    fn take_namesakes(&self, group: &mut Group) -> Group {
        let table = self.oracle.table;
        let mut namesakes = Group::default();
        for side in Side::BOTH {
            let (inside, outside): (Vec<usize>, Vec<usize>) = group[side]
                .iter()
                .partition(|&&row| self.oracle.is_in_promise(side, row));
            let is_picked = side == Side::Target && table.promise_picks_in_target();
            if is_picked || (!inside.is_empty() && !table.plan.key.is_empty()) {
                (group[side], namesakes[side]) = (inside, outside);
            }
        }
        namesakes
    }

    /// Whether a row has the same values as `group` in the `pairing` columns.
    fn belongs(&self, group: &Group, side: Side, row: usize, pairing: &[usize]) -> bool {
        if side == Side::Target
            && let Some(&source) = group.source.first()
        {
            return pairing.iter().all(|&index| self.agrees(source, row, index));
        }
        let Some(&other) = group[side].first() else {
            return false;
        };
        pairing
            .iter()
            .all(|&index| self.oracle.repeats(side, [other, row], index))
    }

    /// The findings that the rows of one group call for.
    fn findings(&self, group: &Group) -> Vec<Expected> {
        let plan = &self.oracle.table.plan;
        let mut expected = Vec::new();
        if !self.has_promised_row(group) {
            if plan.others() == Some(Others::Absent) {
                for &row in &group.target {
                    expected.push(self.finding(FindingKind::Extra, Side::Target, row, None));
                }
            }
            return expected;
        }
        if let (&[source], &[target]) = (&group.source[..], &group.target[..]) {
            for &index in &self.suspects {
                if !self.agrees(source, target, index) {
                    let column = Some(index);
                    expected.push(self.finding(FindingKind::Value, Side::Source, source, column));
                }
            }
            return expected;
        }
        let unpaired = self.unpaired(group);
        if plan.needs_distinct_keys() && group.source.len() > 1 {
            return vec![self.finding(FindingKind::Duplicate, Side::Source, group.source[0], None)];
        }
        let key_repeats = !plan.key.is_empty() && group.iter().any(|rows| rows.len() > 1);
        for (side, kind) in [
            (Side::Source, FindingKind::Missing),
            (Side::Target, FindingKind::Extra),
        ] {
            for &row in &unpaired[side] {
                if key_repeats {
                    // A repeated key is one finding, however many of its rows are left over.
                    return vec![self.finding(FindingKind::Duplicate, side, row, None)];
                }
                expected.push(self.finding(kind, side, row, None));
            }
        }
        expected
    }

    fn has_promised_row(&self, group: &Group) -> bool {
        Side::BOTH.into_iter().any(|side| {
            let mut places = group[side].iter().map(|&row| self.place_in_case(side, row));
            places.any(|place| self.oracle.is_promised(self.case, side, place))
        })
    }

    /// The rows left over once each source row has taken the first target row that agrees with it.
    fn unpaired(&self, group: &Group) -> Group {
        let mut unpaired = Group {
            source: Vec::new(),
            target: group.target.clone(),
        };
        for &source in &group.source {
            let partner = unpaired.target.iter().position(|&target| {
                self.suspects
                    .iter()
                    .all(|&index| self.agrees(source, target, index))
            });
            if let Some(place) = partner {
                unpaired.target.remove(place);
            } else {
                unpaired.source.push(source);
            }
        }
        unpaired
    }

    fn agrees(&self, source: usize, target: usize, index: usize) -> bool {
        Some(index) != self.wrong && self.oracle.agrees(Sides { source, target }, index)
    }

    fn place_in_case(&self, side: Side, row: usize) -> usize {
        row - self.oracle.starts[self.case][side]
    }

    fn finding(
        &self,
        kind: FindingKind,
        side: Side,
        row: usize,
        column: Option<usize>,
    ) -> Expected {
        Expected {
            kind,
            side,
            row: self.place_in_case(side, row),
            column,
        }
    }
}
