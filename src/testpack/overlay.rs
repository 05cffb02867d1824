//! Running edits as overlays: the staged rows are never changed, and each case sees them as if it ran alone.
//!
//! Settings are row-local, so a case needs only the rows that could pair with the ones it touches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexSet;

use super::pack::Cells;
use super::{Action, Case, CellText, cells};
use crate::base::{Error, Located, RedactableText, Result, Side, Sides};
use crate::compare::{Diff, Mode, Pick, RawFinding, StagedTable};
use crate::engine::Staged;
use crate::value::Value;

/// Bounds the cells of one query.
const BATCH_CELLS: usize = 2_000_000;

/// A real or made-up row with some cells changed. Thousands of cases share one row.
#[derive(Clone, Debug)]
pub struct Row {
    pub base: Arc<[Value]>,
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
        self.changes
            .iter()
            .rfind(|(each, _)| *each == index)
            .map_or(&self.base[index], |(_, cell)| cell)
    }

    pub fn cells(&self) -> impl Iterator<Item = &Value> {
        (0..self.base.len()).map(|index| self.cell(index))
    }
}

/// Stored in the same way, down to a number's trailing zeros. NaN is like NaN.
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
    /// Real rows by number, and what becomes of each. `None` deletes it.
    pub replaced: BTreeMap<u64, (Arc<[Value]>, Option<Row>)>,
    pub added: Vec<Row>,
}

impl Overlay {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.replaced
            .values()
            .filter_map(|(_, row)| row.as_ref())
            .chain(&self.added)
    }
}

/// What the comparison says of a case's rows.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// With no edit.
    pub before: Vec<RawFinding>,
    pub after: Vec<RawFinding>,
    /// The rows that were compared, with the edits.
    pub rows: Sides<Vec<Row>>,
    /// Every real row that took part.
    pub related: Sides<Vec<u64>>,
    /// A setting fails on one of its rows. The error is known for the first such case of a batch.
    pub failed: Option<Option<Error>>,
}

pub fn describe_key(table: &StagedTable, key: &Cells) -> RedactableText {
    key.iter().enumerate().fold(
        RedactableText::default(),
        |sentence, (position, (name, text))| {
            let column = cells::column(&table.plan, name)
                .map_or(name.as_str(), |index| &table.plan.columns[index].name);
            sentence
                .words(format!("{}{name} = ", if position > 0 { ", " } else { "" }))
                .data(column, text.to_string())
        },
    )
}

/// The real row that each edit's key picks: its number and cells.
pub struct Picked<'a>(HashMap<PickName<'a>, (u64, Arc<[Value]>)>);
type PickName<'a> = (Side, Vec<(&'a str, &'a CellText)>);

fn pick_name(side: Side, key: &Cells) -> PickName<'_> {
    (
        side,
        key.iter()
            .map(|(name, text)| (name.as_str(), &text.value))
            .collect(),
    )
}

impl<'a> Picked<'a> {
    pub fn new(table: &StagedTable, cases: &[&'a Case]) -> Result<Picked<'a>> {
        let (mut names, mut picks, mut keys) = (IndexSet::new(), Vec::new(), Vec::new());
        for (case, edit) in cases
            .iter()
            .flat_map(|case| case.edits.iter().map(move |edit| (case, edit)))
        {
            if !matches!(edit.action, Action::Insert(_))
                && names.insert(pick_name(edit.side, &edit.key))
            {
                check_key(table, &edit.key)?;
                let cells = edit
                    .key
                    .iter()
                    .map(|cell| cells::resolve(&table.plan, edit.side, cell))
                    .collect::<Result<_>>()?;
                picks.push(Pick {
                    side: edit.side,
                    cells,
                });
                keys.push((case, edit));
            }
        }
        let mut numbers = Vec::new();
        for (rows, (case, edit)) in table.pick(&picks)?.into_iter().zip(keys) {
            let cause = || {
                RedactableText::from(format!(
                    "case `{}`: no row of the {} has ",
                    case.name, edit.side
                ))
                .then(describe_key(table, &edit.key))
            };
            numbers.push((
                edit.side,
                *rows.first().ok_or_else(|| edit.key.error(cause()))?,
            ));
        }
        let rows = fetch(
            table,
            Sides::new(|side| {
                numbers
                    .iter()
                    .filter(|(each, _)| *each == side)
                    .map(|(_, number)| *number)
                    .collect()
            }),
        )?;
        Ok(Picked(
            names
                .into_iter()
                .zip(numbers)
                .filter_map(|(name, (side, number))| {
                    Some((name, (number, rows[side].get(&number)?.clone())))
                })
                .collect(),
        ))
    }

    pub fn row(&self, side: Side, key: &'a Located<Cells>) -> Result<&(u64, Arc<[Value]>)> {
        self.0
            .get(&pick_name(side, key))
            .ok_or_else(|| key.error("this edit matches no row"))
    }

    /// A case's edits as overlays. Keys name the rows as they were before any edit.
    pub fn overlays(&self, table: &StagedTable, case: &'a Case) -> Result<Sides<Overlay>> {
        let mut overlays = Sides::<Overlay>::default();
        for edit in case
            .edits
            .iter()
            .filter(|edit| !matches!(edit.action, Action::Document { .. }))
        {
            let overlay = &mut overlays[edit.side];
            let resolve = |cells: &Cells| {
                cells
                    .iter()
                    .map(|cell| cells::resolve(&table.plan, edit.side, cell))
                    .collect::<Result<Vec<_>>>()
            };
            if let Action::Insert(cells) = &edit.action {
                let nothing = if cells::keeps_absent(&table.plan, edit.side) {
                    Value::Absent
                } else {
                    Value::Null
                };
                let mut row = vec![nothing; table.rows[edit.side].columns.len()];
                resolve(cells)?
                    .into_iter()
                    .for_each(|(index, cell)| row[index] = cell);
                overlay.added.push(Row::new(row));
                continue;
            }
            let (number, real) = self.row(edit.side, &edit.key)?;
            let (_, slot) = overlay
                .replaced
                .entry(*number)
                .or_insert_with(|| (real.clone(), Some(Row::new(real.clone()))));
            let row = slot.as_mut().ok_or_else(|| {
                edit.key
                    .error("this edit's row was deleted by an edit before it")
            })?;
            match &edit.action {
                Action::Set(cells) => row.changes.extend(resolve(cells)?),
                Action::Duplicate => overlay.added.push(row.clone()),
                Action::Delete => *slot = None,
                Action::Insert(_) | Action::Document { .. } => {}
            }
        }
        Ok(overlays)
    }
}

/// A key that leaves out a key column could pick, or expect, the wrong row.
pub fn check_key(table: &StagedTable, key: &Located<Cells>) -> Result<()> {
    let plan = &table.plan;
    let named = key
        .iter()
        .map(|(name, _)| cells::column(plan, name))
        .collect::<Result<Vec<_>>>()?;
    if plan.key.is_empty()
        || named.len() == plan.key.len() && plan.key.iter().all(|index| named.contains(index))
    {
        return Ok(());
    }
    let names: Vec<&str> = plan
        .key
        .iter()
        .map(|&index| plan.columns[index].name.as_str())
        .collect();
    Err(key.error(format!(
        "`key` must give exactly the key of {}: {}",
        plan.name,
        names.join(", ")
    )))
}

type ByNumber = BTreeMap<u64, Arc<[Value]>>;

pub fn fetch(table: &StagedTable, numbers: Sides<Vec<u64>>) -> Result<Sides<ByNumber>> {
    Sides::try_new(|side| {
        Ok(table.rows[side]
            .fetch(&table.engine, numbers[side].iter().copied())?
            .into_iter()
            .map(|(number, cells)| (number, cells.into()))
            .collect())
    })
}

pub fn stage<'r>(
    table: &StagedTable,
    side: Side,
    rows: impl IntoIterator<Item = (usize, &'r Row)>,
) -> Result<Staged> {
    table.rows[side].cases(
        &table.engine,
        rows.into_iter().map(|(case, row)| (case, row.cells())),
    )
}

/// Compares the rows of each case, and nothing else.
pub fn compare(
    table: &StagedTable,
    cases: &[Sides<Vec<Row>>],
    mode: Mode,
) -> Result<Vec<Observation>> {
    let rows = Sides::concurrently(|side| {
        stage(
            table,
            side,
            cases
                .iter()
                .enumerate()
                .flat_map(|(case, rows)| rows[side].iter().map(move |row| (case, row))),
        )
    })
    .transpose()?;
    let mut diff = Diff::new(table, rows.each_ref(), mode)?;
    let mut observations = vec![Observation::default(); cases.len()];
    std::mem::take(&mut diff.failed_cases)
        .into_iter()
        .for_each(|(case, error)| observations[case].failed = Some(error));
    diff.each(None, |found| {
        observations[found.case].after.push(found.clone());
        Ok(true)
    })?;
    Ok(observations)
}

pub fn observe(
    table: &StagedTable,
    overlays: &[Sides<Overlay>],
    mode: Mode,
) -> Result<Vec<Observation>> {
    if overlays
        .iter()
        .flat_map(Sides::iter)
        .all(|overlay| overlay.replaced.is_empty() && overlay.added.is_empty())
    {
        return Ok(vec![Observation::default(); overlays.len()]);
    }
    let related = related(table, overlays, mode)?;
    let real = fetch(
        table,
        Sides::new(|side| {
            related
                .iter()
                .flat_map(|rows| rows[side].iter().copied())
                .collect()
        }),
    )?;
    let real_row = |side: Side, number: &u64| real[side].get(number).cloned().map(Row::new);
    let size = (BATCH_CELLS / (2 * table.plan.columns.len().max(1))).max(1);
    let mut observations = Vec::new();
    for (overlays, related) in overlays.chunks(size).zip(related.chunks(size)) {
        let unedited: IndexSet<&Sides<Vec<u64>>> = related.iter().collect();
        let edited = overlays.iter().zip(related).map(|(overlays, related)| {
            Sides::new(|side| {
                let untouched = related[side]
                    .iter()
                    .filter(|number| !overlays[side].replaced.contains_key(number));
                untouched
                    .filter_map(|number| real_row(side, number))
                    .chain(overlays[side].rows().cloned())
                    .collect()
            })
        });
        let before = unedited.iter().map(|related| {
            Sides::new(|side| {
                related[side]
                    .iter()
                    .filter_map(|number| real_row(side, number))
                    .collect()
            })
        });
        let cases: Vec<_> = edited.chain(before).collect();
        let mut compared = compare(table, &cases, mode)?;
        let before = compared.split_off(overlays.len());
        for ((after, rows), related) in compared.into_iter().zip(cases).zip(related) {
            let before = unedited
                .get_index_of(related)
                .map_or(Vec::new(), |index| before[index].after.clone());
            observations.push(Observation {
                before,
                rows,
                related: related.clone(),
                ..after
            });
        }
    }
    Ok(observations)
}

/// For each case, the real rows that pair with a row that it touches, before or after its edits.
fn related(
    table: &StagedTable,
    overlays: &[Sides<Overlay>],
    mode: Mode,
) -> Result<Vec<Sides<Vec<u64>>>> {
    let pairing = table.pairing_columns();
    let pairing = Sides::new(|side| {
        pairing
            .iter()
            .filter_map(|&index| Some(table.plan.columns[index].fields[side].as_ref()?.index))
            .collect::<Vec<_>>()
    });
    // Most cases leave the pairing of a few shared rows as it was, so each such row is asked about once.
    let mut probes: Vec<(Side, Row)> = Vec::new();
    let mut shared: HashMap<(Side, u64), usize> = HashMap::new();
    let mut asked: Vec<Vec<usize>> = Vec::new();
    for overlays in overlays {
        let mut own = Vec::new();
        for side in Side::BOTH {
            let mut probe = |row: Row| {
                probes.push((side, row));
                probes.len() - 1
            };
            for (number, (real, row)) in &overlays[side].replaced {
                own.push(
                    *shared
                        .entry((side, *number))
                        .or_insert_with(|| probe(Row::new(real.clone()))),
                );
                let moved = |row: &&Row| {
                    row.changes
                        .iter()
                        .any(|(index, _)| pairing[side].contains(index))
                };
                own.extend(row.iter().filter(moved).cloned().map(&mut probe));
            }
            own.extend(overlays[side].added.iter().cloned().map(probe));
        }
        asked.push(own);
    }
    let staged = Sides::try_new(|side| {
        stage(
            table,
            side,
            probes
                .iter()
                .enumerate()
                .filter(|(_, (each, _))| *each == side)
                .map(|(case, (_, row))| (case, row)),
        )
    })?;
    let found = table.related(staged.each_ref(), mode)?;
    let gather = |(probes, overlays): (&Vec<usize>, &Sides<Overlay>)| {
        Sides::new(|side| {
            let partners = probes
                .iter()
                .filter_map(|probe| found.get(probe))
                .flat_map(|rows| &rows[side]);
            std::collections::BTreeSet::from_iter(
                partners.chain(overlays[side].replaced.keys()).copied(),
            )
            .into_iter()
            .collect()
        })
    };
    Ok(asked.iter().zip(overlays).map(gather).collect())
}
