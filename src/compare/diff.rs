//! One comparison of two relations, kept in the engine and read back as counts and findings.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Int32Type, Int64Type};

use super::join::{self, NO_FINDING};
use super::result::MAX_LISTED;
use super::scope::{self, Scope};
use super::sides::{Extent, Mark, Selection, identifying, select};
use super::{Counts, FindingKind, Mode, RawFinding, StagedTable};
use crate::base::{Error, Result, Side, Sides};
use crate::config::Others;
use crate::engine::{Engine, Relation, Staged};
use crate::stage::NOT_STORED;
use crate::value::Value;

const MAX_JOINED_AT_ONCE: u64 = 100_000;
/// What counting takes for each row, if every row differs.
const COUNTED_ROW_BYTES: u64 = 128;

pub struct Diff<'a> {
    pub(super) table: &'a StagedTable,
    pub(super) rows: Sides<&'a Staged>,
    pub(super) relation: Relation,
    identity: Vec<String>,
    /// The columns that name a finding's row.
    pub key: Vec<usize>,
    /// Schema findings aside.
    pub counts: Counts,
    pub differing_rows: u64,
    marks: BTreeMap<usize, u64>,
    /// It is counted for real rows only.
    pub(super) scope: Scope,
    /// The cases on which a setting fails, and why for the first few.
    pub failed_cases: BTreeMap<usize, Option<Error>>,
}

impl<'a> Diff<'a> {
    /// Compares `rows`: the table's own, or those of cases.
    pub fn new(table: &'a StagedTable, rows: Sides<&'a Staged>, mode: Mode) -> Result<Diff<'a>> {
        let engine = &table.engine;
        let key = identifying(table, mode);
        if key.is_empty()
            && table.rows.iter().any(|rows| rows.rows > 0)
            && table.plan.columns.iter().any(|column| column.is_paired())
        {
            return Err(Error::new(format!(
                "every column of {} is left out, so there is nothing to compare",
                table.plan.name
            )));
        }
        let mut selection = select(table, rows, mode, Extent::Whole)?;
        if selection.identity.is_empty() {
            // With no column in common, only the numbers of rows can be compared.
            selection.matched.from = selection
                .matched
                .from
                .clone()
                .map(|from| format!("(SELECT *, 0 AS nothing FROM {from})"));
            selection.identity.push("nothing".to_owned());
        }
        let mut relation = match differing_if_unique(engine, &selection, rows)? {
            Some(relation) => relation,
            None => differing(engine, &selection, !table.plan.key.is_empty())?,
        };
        if table.plan.others() == Some(Others::Absent) {
            relation = scope::with_others(engine, &selection, relation)?;
        }
        let (failed_cases, scope) = match rows.source.has_cases {
            true => (failed_cases(table, &selection)?, Scope::default()),
            false => (
                BTreeMap::new(),
                Scope::count(engine, &selection, &relation, rows.source.rows)?,
            ),
        };
        let identity = selection.identity;
        let mut diff = Diff {
            table,
            rows,
            relation,
            identity,
            key,
            counts: Counts::default(),
            differing_rows: 0,
            marks: BTreeMap::new(),
            scope,
            failed_cases,
        };
        diff.tally()?;
        Ok(diff)
    }

    fn tally(&mut self) -> Result<()> {
        let (engine, name) = (&self.table.engine, &self.relation.name);
        let kinds = engine.numbers(&format!(
            "SELECT kind, count(*), sum(weight) FROM {name} GROUP BY kind"
        ))?;
        if !kinds.is_empty() {
            let marks = engine.numbers(&format!(
                "SELECT mark, count(*) FROM (SELECT {} AS mark FROM {name}) GROUP BY mark",
                engine.dialect().items("marks")
            ))?;
            self.marks = marks
                .into_iter()
                .map(|[mark, count]| (mark as usize, count))
                .collect();
        }
        for [kind, count, weight] in kinds {
            self.differing_rows += weight;
            FindingKind::ALL
                .get(kind as usize)
                .into_iter()
                .for_each(|kind| self.counts[*kind] = count);
        }
        self.counts.value = (0..self.table.plan.columns.len())
            .map(|column| self.differing(column))
            .sum();
        Ok(())
    }

    pub(super) fn marked(&self, column: usize, mark: Mark) -> u64 {
        self.marks.get(&mark.on(column)).copied().unwrap_or(0)
    }

    /// How many value findings the column has.
    pub fn differing(&self, column: usize) -> u64 {
        self.marked(column, Mark::Differs)
    }

    /// How many of the column's cells break the agreement and get through its settings.
    pub fn hidden(&self, column: usize) -> u64 {
        self.marked(column, Mark::Hidden)
    }

    /// The first of the column's hidden cells, as the finding that it would have been.
    pub fn first_hidden(&self, column: usize) -> Result<Option<RawFinding>> {
        if self.hidden(column) == 0 {
            return Ok(None);
        }
        let (engine, columns) = (&self.table.engine, &self.table.plan.columns);
        let query = format!(
            "SELECT s_row, t_row FROM {} WHERE array_contains(marks, {}) ORDER BY s_row LIMIT 1",
            self.relation.name,
            Mark::Hidden.on(column)
        );
        let [source, target] = engine.numbers(&query)?.pop().ok_or_else(unexpected)?;
        let numbers = Sides { source, target };
        let rows = Sides::try_new(|side| {
            self.rows[side]
                .fetch(engine, [numbers[side]])?
                .into_values()
                .next()
                .ok_or_else(unexpected)
        })?;
        let cell = |side: Side, index: usize| {
            columns[index].fields[side]
                .as_ref()
                .map(|field| rows[side][field.index].clone())
        };
        Ok(Some(RawFinding {
            case: 0,
            kind: FindingKind::Value,
            column: Some(column),
            key: Sides::new(|side| self.key.iter().map(|&index| cell(side, index)).collect()),
            rows: numbers.map(Some),
            cells: Sides::new(|side| cell(side, column)).both(),
            repeats: Sides::default(),
            weight: 1,
        }))
    }

    /// Gives findings to `visit` in key order, from the first `most` rows that have any, until it gives false.
    pub fn each(
        &self,
        most: Option<usize>,
        visit: impl FnMut(RawFinding) -> Result<bool>,
    ) -> Result<()> {
        let identity: String = self
            .identity
            .iter()
            .map(|name| format!("d.{name} NULLS LAST, "))
            .collect();
        let order = format!("ORDER BY {identity}kind, s_row NULLS LAST, t_row NULLS LAST");
        let columns: Vec<usize> = (0..self.table.plan.columns.len())
            .filter(|&column| self.differing(column) > 0)
            .collect();
        self.read(
            &format!("kind <> {NO_FINDING}"),
            most,
            &self.key,
            &columns,
            &order,
            visit,
        )
    }

    /// Gives one column's differing cells to `visit` in no order and perhaps twice, until it gives false.
    /// It gives true if `visit` saw them all. Of remote rows, it sees only some.
    pub(super) fn each_of(
        &self,
        column: usize,
        mut visit: impl FnMut(Sides<Value>) -> bool,
    ) -> Result<bool> {
        let condition = format!("array_contains(marks, {})", Mark::Differs.on(column));
        let mut read = |most: Option<usize>| {
            let mut goes_on = true;
            self.read(&condition, most, &[], &[column], "", |found| {
                goes_on = found.cells.is_some_and(&mut visit);
                Ok(goes_on)
            })
            .map(|()| goes_on)
        };
        // Most questions are settled by the first few, which cost little to fetch.
        let goes_on = read(Some(MAX_LISTED))?;
        if goes_on && self.differing(column) > MAX_LISTED as u64 {
            Ok(!self.is_remote() && read(None)?)
        } else {
            Ok(goes_on)
        }
    }

    pub(super) fn is_remote(&self) -> bool {
        self.rows.iter().any(|rows| rows.is_remote)
    }

    fn read(
        &self,
        condition: &str,
        most: Option<usize>,
        key: &[usize],
        columns: &[usize],
        order: &str,
        mut visit: impl FnMut(RawFinding) -> Result<bool>,
    ) -> Result<()> {
        const FIXED: usize = 8;
        if self.differing_rows == 0 {
            return Ok(());
        }
        let wanted = [key, columns].concat();
        let fields = Sides::new(|side| {
            wanted
                .iter()
                .filter_map(|&column| {
                    Some(self.table.plan.columns[column].fields[side].as_ref()?.index)
                })
                .collect::<Vec<_>>()
        });
        let first = most.map_or(String::new(), |most| format!("{order} LIMIT {most}"));
        let (mut from, mut selected, mut steps) = (
            format!(
                "(SELECT * FROM {} d WHERE {condition} {first})",
                self.relation.name
            ),
            String::new(),
            Vec::new(),
        );
        for side in Side::BOTH {
            let (rows, alias, mut own) = (self.rows[side], &side.name()[..1], String::new());
            for (place, &index) in fields[side].iter().enumerate() {
                let stored = if rows.columns[index].has_stored {
                    format!("b.r{index}")
                } else {
                    NOT_STORED.to_owned()
                };
                own += &format!(", b.v{index} AS {alias}v{place}, {stored} AS {alias}r{place}");
                selected += &format!(", {alias}v{place}, {alias}r{place}");
            }
            from = format!(
                "(SELECT d.*{own} FROM {from} d LEFT JOIN {} b ON b.row_no = {alias}_row)",
                rows.from
            );
            // Two large joins and a sort, all at once, would fail where each alone can spill.
            if most.is_none() && self.differing_rows > MAX_JOINED_AT_ONCE {
                steps.push(
                    self.table
                        .engine
                        .materialize(&format!("SELECT * FROM {from}"))?,
                );
                from = steps[steps.len() - 1].name.clone();
            }
        }
        let case = if self.rows.source.has_cases {
            self.identity[0].as_str()
        } else {
            "0"
        };
        let query = format!(
            "SELECT kind::BIGINT, s_row, t_row, s_rows, t_rows, weight, {case}::BIGINT, marks{selected} FROM {from} d {order}"
        );
        let starts = Sides {
            source: FIXED,
            target: FIXED + 2 * wanted.len(),
        };
        self.table.engine.stream(&query, |batch| {
            for row in 0..batch.num_rows() {
                let number = |column: usize| number(batch, column, row);
                let cell = |side: Side, place: usize| {
                    self.rows[side].cell(fields[side][place], batch, starts[side] + 2 * place, row)
                };
                let has_row = Sides {
                    source: 1,
                    target: 2,
                }
                .map(|column| batch.column(column).is_valid(row));
                let mut found = RawFinding {
                    case: number(6)? as usize,
                    kind: *FindingKind::ALL
                        .get(number(0)? as usize)
                        .ok_or_else(unexpected)?,
                    column: None,
                    key: Sides::try_new(|side| {
                        has_row[side]
                            .then(|| (0..key.len()).map(|place| cell(side, place)).collect())
                            .transpose()
                    })?,
                    rows: Sides::try_new(|side| {
                        has_row[side].then(|| number(1 + side as usize)).transpose()
                    })?,
                    cells: None,
                    repeats: Sides {
                        source: number(3)?,
                        target: number(4)?,
                    },
                    weight: number(5)?,
                };
                if found.kind != FindingKind::Value {
                    if !visit(found)? {
                        return Ok(false);
                    }
                    continue;
                }
                let marks = batch
                    .column(7)
                    .as_list_opt::<i64>()
                    .ok_or_else(unexpected)?
                    .value(row);
                for &mark in marks
                    .as_primitive_opt::<Int32Type>()
                    .ok_or_else(unexpected)?
                    .values()
                {
                    let Ok(place) = columns
                        .binary_search_by_key(&(mark as usize), |&column| Mark::Differs.on(column))
                    else {
                        continue;
                    };
                    let cells = Some(Sides::try_new(|side| cell(side, key.len() + place))?);
                    if !visit(RawFinding {
                        column: Some(columns[place]),
                        cells,
                        ..found.clone()
                    })? {
                        return Ok(false);
                    }
                    found.weight = 0;
                }
            }
            Ok(true)
        })
    }
}

/// One join, where no identity repeats. That saves looking for repeats first, which costs half as much again.
fn differing_if_unique(
    engine: &Engine,
    selection: &Selection,
    rows: Sides<&Staged>,
) -> Result<Option<Relation>> {
    let both = rows.source.rows + rows.target.rows;
    // Once it spills it saves nothing. And its LIMIT would send a cluster's rows through one task.
    if rows.source.has_cases
        || engine
            .memory()
            .is_none_or(|memory| both > memory / COUNTED_ROW_BYTES)
    {
        return Ok(None);
    }
    // It needs the most memory of all queries. Any other cause of failure shows again in the steps taken instead.
    let Ok(counted) = engine.materialize(&join::counted(selection, both + 1)) else {
        return Ok(None);
    };
    let is_unique = engine.numbers(&join::uniqueness(selection, &counted.name))?
        == [[rows.source.rows, rows.target.rows, 0]];
    is_unique
        .then(|| engine.materialize(&join::of_counted(selection, &counted.name)))
        .transpose()
}

fn differing(engine: &Engine, selection: &Selection, has_key: bool) -> Result<Relation> {
    let own = Sides::try_new(|side| engine.materialize(&join::repeated(selection, side)))?;
    let repeated = engine.materialize(&format!(
        "SELECT * FROM {} UNION SELECT * FROM {}",
        own.source.name, own.target.name
    ))?;
    if engine.count(&repeated.name)? == 0 {
        return engine.materialize(&join::singles(selection, None));
    }
    // Step by step, since several sorts and joins in one query would fail where each alone can spill.
    let numbered = Sides::try_new(|side| {
        engine.materialize(&join::numbered(selection, side, &repeated.name))
    })?;
    let lined_up = engine.materialize(&join::lined_up(
        selection,
        numbered.each_ref().map(|rows| rows.name.clone()),
    ))?;
    drop(numbered);
    let repeats = engine.materialize(&join::repeats(selection, &lined_up.name, has_key))?;
    drop(lined_up);
    let singles = engine.materialize(&join::singles(selection, Some(&repeated.name)))?;
    engine.materialize(&format!(
        "SELECT * FROM {} UNION ALL SELECT * FROM {}",
        singles.name, repeats.name
    ))
}

fn unexpected() -> Error {
    Error::new("the engine gave an unexpected result")
}

fn number(batch: &RecordBatch, column: usize, row: usize) -> Result<u64> {
    Ok(batch
        .column(column)
        .as_primitive_opt::<Int64Type>()
        .ok_or_else(unexpected)?
        .value(row)
        .unsigned_abs())
}

fn failed_cases(
    table: &StagedTable,
    selection: &Selection,
) -> Result<BTreeMap<usize, Option<Error>>> {
    let mut failed = BTreeMap::new();
    for side in Side::BOTH {
        let base = &selection.bases[side];
        for (setting, fails) in &selection.failures[side] {
            let query = format!(
                "SELECT case_no, min(row_no) FROM {} WHERE {fails} GROUP BY case_no ORDER BY case_no",
                base.from
            );
            for (position, [case, row]) in table.engine.numbers(&query)?.into_iter().enumerate() {
                let known: &mut Option<Error> = failed.entry(case as usize).or_default();
                *known = known
                    .take()
                    .or_else(|| (position == 0).then(|| base.failure(setting, row)));
            }
        }
    }
    Ok(failed)
}
