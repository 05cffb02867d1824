//! Runs edits as overlays: the staged rows are never changed, and each case sees them as if it ran
//! alone.
//!
//! Settings are row-local, so a case needs only the rows that could pair with the ones it touches.
//! Many cases then run in one query, each under its own number.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use indexmap::IndexSet;

use super::queries;
use crate::base::{Error, Result, Side, Sides};
use crate::compare::{CaseColumns, Diff, Mode, RawFinding, StagedTable};
use crate::engine::Staged;
use crate::value::Value;

/// Cases are compared in batches, so that one query has about this many cells at most.
const BATCH_CELLS: usize = 2_000_000;

/// A real or made-up row with some cells changed.
#[derive(Clone, Debug)]
pub struct Row {
    /// The cells before any change. Thousands of cases may share them.
    pub base: Arc<[Value]>,
    /// New cells by the positions of their fields. The last change of a field wins.
    pub changes: Vec<(usize, Value)>,
}

impl Row {
    pub fn new(cells: impl Into<Arc<[Value]>>) -> Row {
        Row {
            base: cells.into(),
            changes: Vec::new(),
        }
    }

    pub fn cell(&self, index: usize) -> &Value {
        match self.changes.iter().rfind(|(changed, _)| *changed == index) {
            Some((_, cell)) => cell,
            None => &self.base[index],
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = &Value> {
        (0..self.base.len()).map(|index| self.cell(index))
    }
}

/// Whether two cells are stored in the same way, down to a number's trailing zeros. NaN is like
/// NaN.
pub fn alike(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Text(one), Value::Text(other)) => one == other,
        _ => one.kind() == other.kind() && one.to_string() == other.to_string(),
    }
}

pub fn alike_rows(one: &[Value], other: &[Value]) -> bool {
    one.iter().zip(other).all(|(one, other)| alike(one, other))
}

/// What a case does to one side.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    /// Real rows by number: the cells of each, and the row that it becomes. `None` deletes it.
    pub replaced: BTreeMap<u64, (Arc<[Value]>, Option<Row>)>,
    pub added: Vec<Row>,
}

impl Overlay {
    /// The edited rows that are not deleted, and then the added ones.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.replaced
            .values()
            .filter_map(|(_, row)| row.as_ref())
            .chain(&self.added)
    }

    fn is_empty(&self) -> bool {
        self.replaced.is_empty() && self.added.is_empty()
    }
}

/// What the comparison says of a case's rows.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The findings on the rows without the case's edits.
    pub before: Vec<RawFinding>,
    /// The findings on the rows with the edits.
    pub after: Vec<RawFinding>,
    /// The rows that were compared, with the edits.
    pub rows: Sides<Vec<Row>>,
    /// The number of every real row that took part.
    pub related: Sides<Vec<u64>>,
    /// `Some` if a setting fails on one of the case's rows. The error itself is known only for the
    /// first such case of a batch.
    pub failed: Option<Option<Error>>,
}

type RowsByNumber = BTreeMap<u64, Arc<[Value]>>;

/// Reads real rows back from the engine, by their numbers.
pub fn fetch(table: &StagedTable, numbers: Sides<Vec<u64>>) -> Result<Sides<RowsByNumber>> {
    Sides::try_new(|side| {
        Ok(table.rows[side]
            .fetch(&table.engine, numbers[side].iter().copied())?
            .into_iter()
            .map(|(number, cells)| (number, cells.into()))
            .collect())
    })
}

/// Stages rows of `side` for users' SQL to run on. Each comes with the number of its case.
pub fn stage<'r>(
    table: &StagedTable,
    side: Side,
    rows: impl IntoIterator<Item = (usize, &'r Row)>,
) -> Result<Staged> {
    let rows = rows.into_iter().map(|(case, row)| (case, row.cells()));
    table.cases(side, CaseColumns::Searchable, rows)
}

/// If each case is one pair of rows with the same key: the columns in which any may differ. Most
/// cases change one cell, so leaving out the rest saves most of the work on a wide table.
fn differing_columns(table: &StagedTable, cases: &[Sides<Vec<Row>>]) -> Option<BTreeSet<usize>> {
    let rules = table.pairing_rules()?;
    let pairing_columns = queries::pairing_columns(table);
    let columns = &table.plan.columns;
    let column_of_field = Sides::new(|side| {
        Vec::from_iter((0..columns.len()).filter(|&index| columns[index].fields[side].is_some()))
    });
    let mut differing = BTreeSet::new();
    let mut seen_bases = HashSet::new();
    for case in cases {
        let ([source], [target]) = (&case.source[..], &case.target[..]) else {
            return None;
        };
        let pair = Sides { source, target };
        if seen_bases.insert(pair.map(|row| row.base.as_ptr())) {
            differing.extend(rules.differing_columns(pair.map(|row| &row.base[..]))?);
        }
        for side in Side::BOTH {
            for (field, _) in &pair[side].changes {
                let column = column_of_field[side][*field];
                if pairing_columns.contains(&column) {
                    return None;
                }
                differing.insert(column);
            }
        }
    }
    Some(differing)
}

/// Compares the rows of each case, and nothing else. It fills in only `after` and `failed`.
pub fn compare(
    table: &StagedTable,
    cases: &[Sides<Vec<Row>>],
    mode: Mode,
) -> Result<Vec<Observation>> {
    let differing = differing_columns(table, cases);
    let columns = differing
        .as_ref()
        .map_or(CaseColumns::All, CaseColumns::Differing);
    let staged = Sides::concurrently(|side| {
        let numbered_rows = cases
            .iter()
            .enumerate()
            .flat_map(|(case, rows)| rows[side].iter().map(move |row| (case, row.cells())));
        table.cases(side, columns, numbered_rows)
    })
    .transpose()?;
    let mut diff = Diff::of_cases(table, staged.each_ref(), mode)?;
    let mut observations = vec![Observation::default(); cases.len()];
    for (case, error) in std::mem::take(&mut diff.failed_cases) {
        observations[case].failed = Some(error);
    }
    diff.for_each(|found| {
        observations[found.case].after.push(found);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(observations)
}

/// Runs each case's overlays among the real rows that they bear on, with and without the edits.
pub fn observe(
    table: &StagedTable,
    overlays: &[Sides<Overlay>],
    mode: Mode,
) -> Result<Vec<Observation>> {
    if overlays.iter().flat_map(Sides::iter).all(Overlay::is_empty) {
        return Ok(vec![Observation::default(); overlays.len()]);
    }
    let related = related_rows(table, overlays, mode)?;
    let numbers: Sides<Vec<u64>> = Sides::new(|side| {
        related
            .iter()
            .flat_map(|rows| rows[side].iter().copied())
            .collect()
    });
    let real = fetch(table, numbers)?;
    let batch_size = (BATCH_CELLS / (2 * table.plan.columns.len().max(1))).max(1);
    let mut observations = Vec::new();
    for (overlays, related) in overlays.chunks(batch_size).zip(related.chunks(batch_size)) {
        observations.extend(observe_batch(table, overlays, related, &real, mode)?);
    }
    Ok(observations)
}

/// Observes some cases in one comparison. `related` has an item for each of `overlays`.
fn observe_batch(
    table: &StagedTable,
    overlays: &[Sides<Overlay>],
    related: &[Sides<Vec<u64>>],
    real: &Sides<RowsByNumber>,
    mode: Mode,
) -> Result<Vec<Observation>> {
    // The edited cases come first. After them, each distinct set of real rows runs once unedited.
    let mut cases: Vec<Sides<Vec<Row>>> = Vec::new();
    for (overlay, numbers) in overlays.iter().zip(related) {
        cases.push(Sides::new(|side| {
            overlaid_rows(&real[side], &numbers[side], &overlay[side])
        }));
    }
    let unedited: IndexSet<&Sides<Vec<u64>>> = related.iter().collect();
    let no_edits = Overlay::default();
    for &numbers in &unedited {
        cases.push(Sides::new(|side| {
            overlaid_rows(&real[side], &numbers[side], &no_edits)
        }));
    }

    let mut with_edits = compare(table, &cases, mode)?;
    let without_edits = with_edits.split_off(overlays.len());
    let mut observations = Vec::new();
    for ((observation, rows), numbers) in with_edits.into_iter().zip(cases).zip(related) {
        let before = match unedited.get_index_of(numbers) {
            Some(index) => without_edits[index].after.clone(),
            None => Vec::new(),
        };
        observations.push(Observation {
            before,
            rows,
            related: numbers.clone(),
            ..observation
        });
    }
    Ok(observations)
}

/// The real rows among `numbers` that `overlay` leaves alone, followed by the overlay's own rows.
fn overlaid_rows(real: &RowsByNumber, numbers: &[u64], overlay: &Overlay) -> Vec<Row> {
    let mut rows = Vec::new();
    for number in numbers {
        if !overlay.replaced.contains_key(number)
            && let Some(cells) = real.get(number)
        {
            rows.push(Row::new(cells.clone()));
        }
    }
    rows.extend(overlay.rows().cloned());
    rows
}

/// For each case, the numbers of the real rows that it touches, and of those that pair with such a
/// row before or after its edits.
fn related_rows(
    table: &StagedTable,
    overlays: &[Sides<Overlay>],
    mode: Mode,
) -> Result<Vec<Sides<Vec<u64>>>> {
    let mut probes = Probes::new(table);
    let probes_by_case: Vec<Vec<usize>> =
        overlays.iter().map(|case| probes.add_case(case)).collect();
    let staged = Sides::try_new(|side| stage(table, side, probes.on_side(side)))?;
    let partners = table.related(staged.each_ref(), mode)?;

    let mut related = Vec::new();
    for (case, case_probes) in overlays.iter().zip(&probes_by_case) {
        related.push(Sides::new(|side| {
            let mut numbers: BTreeSet<u64> = case[side].replaced.keys().copied().collect();
            for rows in case_probes.iter().filter_map(|probe| partners.get(probe)) {
                numbers.extend(rows[side].iter().copied());
            }
            Vec::from_iter(numbers)
        }));
    }
    Ok(related)
}

/// The rows whose partners among the real rows have to be found. Each is known by its position.
struct Probes {
    /// The positions of the fields that bear on which rows pair.
    pairing_fields: Sides<Vec<usize>>,
    rows: Vec<(Side, Row)>,
    /// The probe of each unedited real row. Most cases edit one of a few shared rows and leave its
    /// pairing as it was, so each such row is asked about once.
    by_real_row: HashMap<(Side, u64), usize>,
}

impl Probes {
    fn new(table: &StagedTable) -> Probes {
        let pairing_columns = queries::pairing_columns(table);
        let pairing_fields = Sides::new(|side| {
            pairing_columns
                .iter()
                .filter_map(|&index| table.plan.columns[index].fields[side].as_ref())
                .map(|field| field.index)
                .collect::<Vec<_>>()
        });
        Probes {
            pairing_fields,
            rows: Vec::new(),
            by_real_row: HashMap::new(),
        }
    }

    /// Adds the rows that a case touches, and gives their probes.
    fn add_case(&mut self, overlays: &Sides<Overlay>) -> Vec<usize> {
        let mut probes = Vec::new();
        for side in Side::BOTH {
            for (number, (real, edited)) in &overlays[side].replaced {
                probes.push(self.add_real(side, *number, real));
                if let Some(edited) = edited
                    && self.may_pair_differently(side, edited)
                {
                    probes.push(self.add(side, edited.clone()));
                }
            }
            for added in &overlays[side].added {
                probes.push(self.add(side, added.clone()));
            }
        }
        probes
    }

    fn may_pair_differently(&self, side: Side, edited: &Row) -> bool {
        let pairing_fields = &self.pairing_fields[side];
        edited
            .changes
            .iter()
            .any(|(index, _)| pairing_fields.contains(index))
    }

    fn add_real(&mut self, side: Side, number: u64, cells: &Arc<[Value]>) -> usize {
        if let Some(&probe) = self.by_real_row.get(&(side, number)) {
            return probe;
        }
        let probe = self.add(side, Row::new(cells.clone()));
        self.by_real_row.insert((side, number), probe);
        probe
    }

    fn add(&mut self, side: Side, row: Row) -> usize {
        self.rows.push((side, row));
        self.rows.len() - 1
    }

    /// The rows of one side, each with its probe.
    fn on_side(&self, side: Side) -> impl Iterator<Item = (usize, &Row)> {
        self.rows
            .iter()
            .enumerate()
            .filter(move |(_, (row_side, _))| *row_side == side)
            .map(|(probe, (_, row))| (probe, row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_change_of_a_cell_wins() {
        let mut row = Row::new(vec![Value::text("a"), Value::text("b")]);
        row.changes.push((1, Value::text("first")));
        row.changes.push((1, Value::text("last")));
        assert_eq!(*row.cell(0), Value::text("a"));
        assert_eq!(*row.cell(1), Value::text("last"));
    }

    #[test]
    fn an_overlay_drops_deleted_rows_and_appends_added_ones() {
        let cells = |text: &str| Row::new(vec![Value::text(text)]).base;
        let real = RowsByNumber::from([(1, cells("deleted")), (2, cells("kept"))]);
        let overlay = Overlay {
            replaced: BTreeMap::from([(1, (cells("deleted"), None))]),
            added: vec![Row::new(cells("added"))],
        };
        let rows = overlaid_rows(&real, &[1, 2], &overlay);
        let first_cells: Vec<Value> = rows.iter().map(|row| row.cell(0).clone()).collect();
        assert_eq!(first_cells, [Value::text("kept"), Value::text("added")]);
    }
}
