//! Looking for two cells that a column's settings take for the same, and its agreement does not.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use bigdecimal::BigDecimal;
use indexmap::IndexMap;

use super::space::{Choice, Space, are_plantable, results};
use crate::base::{Result, Side, Sides};
use crate::compare::{Setting, StagedTable};
use crate::testpack::CellText;
use crate::testpack::generate::draft::Draft;
use crate::testpack::generate::template::Template;
use crate::testpack::kinds::{COLLIDES, nanos, shifted};
use crate::value::{Distance, Leeway, Rule, Value};

const MAX_ROWS: usize = 48_000;
const MAX_CONTEXTS: usize = 64;
/// Several, since one may meet a real row or fail another setting, and then be dropped.
const MAX_DRAFTS: usize = 4;
/// Of the cells that give one result, so many of the source's are held against so many of the target's.
const MAX_COMPARED: usize = 16;

type Cells = IndexMap<CellText, Value>;

/// A cell in a context, which is a choice of values for the other columns that the SQL reads.
struct Tried {
    context: usize,
    cell: usize,
    /// What the agreement compares, which is the cell's value after any `convert`.
    agreed: Value,
    /// What the settings compare.
    result: Value,
}

struct Search<'a> {
    space: Space<'a>,
    index: usize,
    /// Every column that the SQL reads, and the column itself.
    read: Vec<usize>,
    cells: Sides<Cells>,
    contexts: Vec<Choice>,
}

/// Errors that the column's settings seem to miss. The comparison itself then decides.
pub fn collisions(
    table: &StagedTable,
    template: &Arc<Template>,
    index: usize,
    seed: u64,
) -> Result<Vec<Draft>> {
    let mut settings: Vec<(Side, &Setting)> = Vec::new();
    for side in Side::BOTH {
        settings.extend(
            table
                .transform(index, side)
                .map(|transform| (side, transform)),
        );
    }
    let others: BTreeSet<usize> = columns_of(&settings)
        .filter(|other| *other != index)
        .collect();
    settings.extend(
        [
            table.convert(index),
            table.promise(Side::Source),
            table.filter(Side::Source),
        ]
        .into_iter()
        .flatten()
        .map(|own| (Side::Source, own)),
    );
    let read: Vec<usize> = BTreeSet::from_iter(columns_of(&settings).chain([index]))
        .into_iter()
        .collect();
    if !are_plantable(table, &read) {
        return Ok(Vec::new());
    }
    let space = Space::new(table, template, &settings, seed);
    let mut search = Search {
        space,
        index,
        read,
        cells: Sides::default(),
        contexts: vec![Choice::new()],
    };
    search.choose_cells()?;
    let mut drafts = search.drafts(template)?;
    if drafts.is_empty() && !others.is_empty() {
        let mut columns = Vec::new();
        for other in others {
            let side = if table.plan.columns[other].fields.source.is_some() {
                Side::Source
            } else {
                Side::Target
            };
            columns.push((other, search.space.representatives(side, other)?));
        }
        search.contexts = search.space.combinations(&columns, MAX_CONTEXTS);
        drafts = search.drafts(template)?;
    }
    Ok(drafts)
}

fn columns_of<'a>(settings: &'a [(Side, &Setting)]) -> impl Iterator<Item = usize> + 'a {
    settings
        .iter()
        .flat_map(|(_, setting)| setting.expression.columns.iter().copied())
}

impl Search<'_> {
    fn tolerance(&self) -> Option<&Distance> {
        self.space.table.plan.columns[self.index]
            .settings
            .tolerance
            .as_deref()
    }

    fn choose_cells(&mut self) -> Result<()> {
        let leeway = &self.space.table.plan.columns[self.index].rule.leeway;
        let agreed = leeway
            .map
            .iter()
            .flat_map(|(from, to)| [from, to])
            .chain(&leeway.null_is);
        agreed.for_each(|value| self.space.hints.add(value));
        let mut values = self.space.values(Side::Source, self.index);
        // Each side is offered the other's values too, in turns, so that neither's best are cut off.
        let of_target = self.space.values(Side::Target, self.index);
        if of_target.first_chunk::<8>() != values.first_chunk::<8>()
            || of_target.len() != values.len()
        {
            let longest = values.len().max(of_target.len());
            values = (0..longest)
                .flat_map(|place| [values.get(place), of_target.get(place)])
                .flatten()
                .cloned()
                .collect();
        }
        if let Some(tolerance) = self.tolerance() {
            values = values
                .iter()
                .flat_map(|value| [Some(value.clone()), moved(value, tolerance)])
                .flatten()
                .collect();
        }
        self.cells = Sides::new(|side| self.space.cells(side, self.index, &values));
        // What the SQL makes of a value is the likeliest thing to be taken for it.
        let mut made = Vec::new();
        for side in Side::BOTH {
            made.extend(
                self.try_side(side)?
                    .into_iter()
                    .flat_map(|tried| [tried.result, tried.agreed]),
            );
        }
        for side in Side::BOTH {
            let more = self.space.cells(side, self.index, &made);
            self.cells[side].extend(more);
        }
        Ok(())
    }

    /// Runs a side's SQL on its cells in every context. Rows that skip the SQL are left out, and so are those that
    /// are not promised or that the filter drops, which would show nothing of this column.
    fn try_side(&self, side: Side) -> Result<Vec<Tried>> {
        let (table, count) = (
            self.space.table,
            self.cells[side]
                .len()
                .min(MAX_ROWS / self.contexts.len().max(1)),
        );
        let contexts: Vec<_> = self
            .contexts
            .iter()
            .map(|choice| self.stored(side, choice))
            .collect();
        let (mut rows, mut places) = (Vec::new(), Vec::new());
        for (context, stored) in contexts.iter().enumerate() {
            let Some(stored) = stored else { continue };
            for (cell, own) in self.cells[side].values().take(count).enumerate() {
                rows.push(
                    stored
                        .iter()
                        .map(|(index, cell)| (*index, cell))
                        .chain([(self.index, own)])
                        .collect(),
                );
                places.push((context, cell));
            }
        }
        let samples = self.space.samples(side, &self.read, &rows)?;
        let run = |setting: Option<&Setting>| {
            setting.map(|setting| results(&samples, &setting.expression))
        };
        let on_source = |setting| {
            if side == Side::Source {
                run(setting)
            } else {
                None
            }
        };
        let (mut transformed, mut converted) = (
            run(table.transform(self.index, side)),
            on_source(table.convert(self.index)),
        );
        let scopes = [
            on_source(table.promise(side)),
            on_source(table.filter(side)),
        ];
        let mut tried = Vec::new();
        for (row, (context, cell)) in places.into_iter().enumerate() {
            let or_own = |results: &mut Option<Vec<Option<Value>>>| match results {
                Some(results) => results[row].take(),
                None => Some(self.space.value(side, self.index, &self.cells[side][cell])),
            };
            let is_in_scope = scopes
                .iter()
                .flatten()
                .all(|answers| answers[row] != Some(Value::Boolean(false)));
            if let (Some(agreed), Some(result), true) = (
                or_own(&mut converted),
                or_own(&mut transformed),
                is_in_scope,
            ) {
                tried.push(Tried {
                    context,
                    cell,
                    agreed,
                    result,
                });
            }
        }
        Ok(tried)
    }

    /// `None` if the side has one of the columns, and cannot hold its value.
    fn stored(&self, side: Side, choice: &Choice) -> Option<Vec<(usize, Value)>> {
        let on_side = choice
            .iter()
            .filter(|(index, _)| self.space.table.plan.columns[*index].fields[side].is_some());
        on_side
            .map(|(index, value)| Some((*index, self.space.cell(side, *index, value)?.1)))
            .collect()
    }

    /// Two contexts may stand on the two sides of a row if they differ only in columns that are not compared.
    fn context_groups(&self) -> Vec<usize> {
        let columns = &self.space.table.plan.columns;
        let is_compared = |(index, _): &&(usize, Value)| {
            columns[*index].is_promised() && columns[*index].is_paired()
        };
        let compared: Vec<Vec<_>> = self
            .contexts
            .iter()
            .map(|choice| choice.iter().filter(is_compared).collect())
            .collect();
        compared
            .iter()
            .enumerate()
            .map(|(own, part)| {
                compared
                    .iter()
                    .position(|other| other == part)
                    .unwrap_or(own)
            })
            .collect()
    }

    fn drafts(&self, template: &Arc<Template>) -> Result<Vec<Draft>> {
        let (tried, groups) = (
            Sides::try_new(|side| self.try_side(side))?,
            self.context_groups(),
        );
        let mut pairs = equal_results(&tried, &groups);
        if let Some(tolerance) = self.tolerance() {
            pairs.extend(near_results(&tried, &groups, tolerance));
        }
        let agreed = self.space.table.agreed_rule(self.index);
        let set = Rule {
            leeway: Leeway {
                within: self.tolerance().cloned(),
                ..Leeway::default()
            },
            ..Rule::default()
        };
        let mut found = Vec::new();
        for (source, targets) in pairs {
            let slips = |target: &&Tried| {
                !agreed.same(&source.agreed, &target.agreed)
                    && set.same(&source.result, &target.result)
            };
            found.extend(
                targets
                    .into_iter()
                    .find(slips)
                    .map(|target| Sides { source, target }),
            );
        }
        found.sort_by_cached_key(|pair| self.awkwardness(pair));
        Ok(found
            .iter()
            .take(MAX_DRAFTS)
            .map(|pair| self.draft(template, pair))
            .collect())
    }

    /// Short values that can be seen make the best example.
    fn awkwardness(&self, pair: &Sides<&Tried>) -> usize {
        let of_side = |side: Side| match self.cells[side].get_index(pair[side].cell) {
            Some((CellText::Plain(text) | CellText::Json(text), _)) if !text.trim().is_empty() => {
                text.len().max(3)
                    + if text.starts_with('-') || text.contains(char::is_control) {
                        4
                    } else {
                        0
                    }
            }
            _ => 12,
        };
        of_side(Side::Source) + of_side(Side::Target)
    }

    fn draft(&self, template: &Arc<Template>, pair: &Sides<&Tried>) -> Draft {
        let (table, mut draft) = (
            self.space.table,
            Draft::new(COLLIDES.name, Some(self.index), Side::Target, template),
        );
        for side in Side::BOTH {
            let own = self.cells[side]
                .get_index(pair[side].cell)
                .map(|(text, cell)| (self.index, (text.clone(), cell.clone())));
            let context = self.contexts[pair[side].context]
                .iter()
                .filter_map(|(index, value)| Some((*index, self.space.cell(side, *index, value)?)));
            for (index, cell) in own.into_iter().chain(context) {
                draft.set(table, side, index, cell);
            }
        }
        draft
    }
}

/// `value` moved up by the whole tolerance.
fn moved(value: &Value, tolerance: &Distance) -> Option<Value> {
    match value.decimal() {
        Some(exact) => Some(Value::Number(tolerance.around(&exact)? + exact)),
        None => shifted(value, tolerance.nanos()?),
    }
}

/// Where a number or a moment lies.
fn position(value: &Value) -> Option<BigDecimal> {
    value
        .decimal()
        .or_else(|| nanos(value).map(BigDecimal::from))
}

/// Text that equal results share, whatever their types.
fn result_key(value: &Value) -> String {
    match value {
        Value::Null | Value::Absent => "\0".to_owned(),
        Value::Boolean(truth) => u8::from(*truth).to_string(),
        _ => position(value).map_or_else(
            || value.to_string(),
            |exact| exact.normalized().to_plain_string(),
        ),
    }
}

/// Cells of the source, each with cells of the target that give its result.
fn equal_results<'a>(
    tried: &'a Sides<Vec<Tried>>,
    groups: &[usize],
) -> Vec<(&'a Tried, Vec<&'a Tried>)> {
    let mut by_result: IndexMap<(usize, String), Sides<Vec<&Tried>>> = IndexMap::new();
    for side in Side::BOTH {
        for own in &tried[side] {
            let alike = &mut by_result
                .entry((groups[own.context], result_key(&own.result)))
                .or_default()[side];
            // Cells that the agreement takes for the same may come first, so the last place goes to the latest.
            alike.truncate(MAX_COMPARED - 1);
            alike.push(own);
        }
    }
    by_result
        .values()
        .flat_map(|alike| {
            alike
                .source
                .iter()
                .map(|source| (*source, alike.target.clone()))
        })
        .collect()
}

/// Each cell of the source, with the cells of the target whose results are as far from its own as the tolerance allows.
fn near_results<'a>(
    tried: &'a Sides<Vec<Tried>>,
    groups: &[usize],
    tolerance: &Distance,
) -> Vec<(&'a Tried, Vec<&'a Tried>)> {
    let mut targets: HashMap<usize, Vec<(BigDecimal, &Tried)>> = HashMap::new();
    for own in &tried.target {
        targets
            .entry(groups[own.context])
            .or_default()
            .extend(position(&own.result).map(|at| (at, own)));
    }
    targets
        .values_mut()
        .for_each(|line| line.sort_by(|(one, _), (other, _)| one.cmp(other)));
    let farthest = |source: &'a Tried| {
        let (at, line) = (
            position(&source.result)?,
            targets.get(&groups[source.context])?,
        );
        let reach = tolerance
            .around(&at)
            .or_else(|| tolerance.nanos().map(BigDecimal::from))?;
        let (low, high) = (&at - &reach, at + reach);
        let near = &line[line.partition_point(|(own, _)| *own < low)
            ..line.partition_point(|(own, _)| *own <= high)];
        Some((source, vec![near.last()?.1, near.first()?.1]))
    };
    tried.source.iter().filter_map(farthest).collect()
}
