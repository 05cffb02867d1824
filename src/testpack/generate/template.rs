//! The pairs of rows that cases are planted in: real ones that match today, or a made-up one.

use std::sync::Arc;

use super::oracle::Oracle;
use super::seeds::hard;
use crate::base::{Located, Result, Side, Sides};
use crate::compare::{Evaluated, Mode, Pick, Setting, StagedTable, identifying};
use crate::testpack::cells::{cell, planted_type};
use crate::testpack::overlay::{self, Overlay, Row};
use crate::testpack::pack::Cells;
use crate::testpack::{CellText, cells};
use crate::value::Value;

/// Enough to find matching rows in a table of which most differ.
const SAMPLED: usize = 200;
const KEPT: usize = 12;
/// How many values a made-up row tries in each column.
const ATTEMPTS: usize = 12;

pub struct Template {
    pub rows: Sides<Arc<[Value]>>,
    /// `None` for a made-up pair, which each case inserts.
    pub numbers: Option<Sides<u64>>,
    pub keys: Sides<Cells>,
    /// The real rows that share its key.
    pub related: Sides<Vec<u64>>,
}

/// The cells of `columns` as a pack spells them, leaving out any that it cannot.
pub fn spelled(
    table: &StagedTable,
    side: Side,
    row: &Row,
    columns: impl IntoIterator<Item = usize>,
) -> Cells {
    let plan = &table.plan;
    let spell = |index: usize| {
        let field = plan.columns[index].fields[side].as_ref()?;
        let text = cells::text_for(
            field,
            cells::keeps_absent(plan, side),
            row.cell(field.index),
        )?;
        Some((
            Located::nowhere(plan.columns[index].name.clone()),
            Located::nowhere(text),
        ))
    };
    columns.into_iter().filter_map(spell).collect()
}

/// Matching pairs, from among the rows of `side` for which `meeting` holds.
pub fn real(
    table: &StagedTable,
    side: Side,
    seed: u64,
    meeting: Option<(&Setting, bool)>,
) -> Result<Vec<Template>> {
    let mut numbers = Sides::<Vec<u64>>::default();
    numbers[side] = table.sample(side, seed, SAMPLED, meeting)?;
    let sampled = overlay::fetch(table, numbers.clone())?;
    let untouched = |number: &u64| {
        let mut overlays = Sides::<Overlay>::default();
        overlays[side].replaced.extend(
            sampled[side]
                .get(number)
                .map(|row| (*number, (row.clone(), Some(Row::new(row.clone()))))),
        );
        overlays
    };
    let overlays: Vec<_> = numbers[side].iter().map(untouched).collect();
    let agreed = overlay::observe(table, &overlays, Mode::Agreement)?;
    let set = if table.has_settings() {
        overlay::observe(table, &overlays, Mode::Settings)?
    } else {
        agreed.clone()
    };
    let alone = |related: &Sides<Vec<u64>>| {
        related
            .iter()
            .all(|rows| rows.len() == 1 || table.plan.key.is_empty() && !rows.is_empty())
    };
    let matching = agreed.into_iter().zip(set).filter(|(agreed, set)| {
        agreed.after.is_empty()
            && set.after.is_empty()
            && alone(&agreed.related)
            && alone(&set.related)
    });
    let pairs: indexmap::IndexMap<Sides<u64>, _> = matching
        .map(|(agreed, set)| (agreed.related.map(|rows| rows[0]), set.related))
        .take(KEPT)
        .collect();
    let rows = overlay::fetch(
        table,
        Sides::new(|side| pairs.keys().map(|numbers| numbers[side]).collect()),
    )?;
    let key = identifying(table, Mode::Agreement);
    let template = |(numbers, related): (Sides<u64>, _)| {
        let rows = Sides::new(|side| rows[side].get(&numbers[side]).cloned()).both()?;
        let keys = Sides::new(|side| {
            spelled(
                table,
                side,
                &Row::new(rows[side].clone()),
                key.iter().copied(),
            )
        });
        let whole = keys.iter().all(|cells| {
            cells.len() == key.len() || table.plan.key.is_empty() && !cells.is_empty()
        });
        whole.then_some(Template {
            rows,
            numbers: Some(numbers),
            keys,
            related,
        })
    };
    replayable(table, pairs.into_iter().filter_map(template).collect())
}

/// Keeps the templates whose keys, as a pack spells them, pick their own rows.
fn replayable(table: &StagedTable, templates: Vec<Template>) -> Result<Vec<Template>> {
    let pick = |template: &Template, side: Side| {
        Ok(Pick {
            side,
            cells: template.keys[side]
                .iter()
                .map(|cell| cells::resolve(&table.plan, side, cell))
                .collect::<Result<_>>()?,
        })
    };
    let picks = templates
        .iter()
        .flat_map(|template| Side::BOTH.map(|side| pick(template, side)))
        .collect::<Result<Vec<_>>>()?;
    let picked = table.pick(&picks)?;
    let own = |(template, rows): &(Template, &[Vec<u64>])| {
        template.numbers.is_some_and(|numbers| {
            numbers
                .iter()
                .zip(*rows)
                .all(|(number, rows)| rows.first() == Some(number))
        })
    };
    Ok(templates
        .into_iter()
        .zip(picked.chunks(2))
        .filter(own)
        .map(|(template, _)| template)
        .collect())
}

/// A pair under a new key, for a table that is empty or in which no row matches.
pub fn made_up(table: &StagedTable, random: &mut fastrand::Rng) -> Result<Option<Template>> {
    let plan = &table.plan;
    let real = table
        .rows
        .source
        .fetch(&table.engine, table.sample(Side::Source, 0, 1, None)?)?
        .into_values()
        .next();
    let mut options: Vec<Vec<Sides<Option<Value>>>> = Vec::new();
    for (index, column) in plan.columns.iter().enumerate() {
        let own = column
            .fields
            .source
            .as_ref()
            .zip(real.as_ref())
            .map(|(field, row)| field.layout.interpret(&row[field.index]).into_owned());
        let mut values: Vec<Value> = column
            .fields
            .iter()
            .flatten()
            .flat_map(|field| {
                hard(planted_type(field), random)
                    .into_iter()
                    .take(ATTEMPTS / 2 - 1)
            })
            .collect();
        if !plan.key.contains(&index) {
            values.splice(0..0, own.into_iter().chain([Value::Null]));
        }
        let stored = |side: Side, value: &Value| {
            column.fields[side].as_ref().map(|field| {
                cell(field, cells::keeps_absent(plan, side), value).map(|(_, stored)| stored)
            })
        };
        let mapped = |value: &'_ Value| {
            column
                .rule
                .leeway
                .map
                .iter()
                .find(|(from, _)| from == value)
                .map_or(value, |(_, to)| to)
                .clone()
        };
        let pairs = values.iter().map(|value| Sides {
            source: stored(Side::Source, value),
            target: stored(Side::Target, &mapped(value)),
        });
        options.push(
            pairs
                .filter(|pair| pair.iter().all(|cell| *cell != Some(None)))
                .map(|pair| pair.map(Option::flatten))
                .collect(),
        );
    }
    let mut choices = vec![0; plan.columns.len()];
    for _ in 0..ATTEMPTS {
        let cell = |side: Side, index: usize| {
            options[index]
                .get(choices[index])
                .and_then(|pair| pair[side].clone())
                .unwrap_or(Value::Null)
        };
        let mut rows = Sides::new(|side| {
            Row::new(
                (0..plan.columns.len())
                    .filter(|&index| plan.columns[index].fields[side].is_some())
                    .map(|index| cell(side, index))
                    .collect::<Vec<_>>(),
            )
        });
        convert(table, &mut rows)?;
        let pair = rows.clone().map(|row| vec![row]);
        let expected = Oracle::new(table, std::slice::from_ref(&pair))?
            .findings(0, &(0..plan.columns.len()).collect::<Vec<_>>());
        let mut wrong: Vec<usize> = expected
            .iter()
            .flat_map(|each| {
                each.column
                    .map_or_else(|| identifying(table, Mode::Agreement), |index| vec![index])
            })
            .collect();
        let observed = overlay::observe(
            table,
            &[pair.map(|added| Overlay {
                added,
                ..Overlay::default()
            })],
            Mode::Settings,
        )?
        .remove(0);
        wrong.extend(observed.after.iter().filter_map(|found| found.column));
        if observed.related.iter().any(|rows| !rows.is_empty())
            || observed.after.iter().any(|found| found.column.is_none())
            || observed.failed.is_some()
        {
            wrong.extend(identifying(table, Mode::Settings));
        }
        if wrong.is_empty() {
            let keys = Sides::new(|side| {
                spelled(
                    table,
                    side,
                    &rows[side],
                    identifying(table, Mode::Agreement),
                )
            });
            return Ok(Some(Template {
                rows: rows.map(|row| row.cells().cloned().collect()),
                numbers: None,
                keys,
                related: Sides::default(),
            }));
        }
        std::collections::BTreeSet::from_iter(wrong)
            .into_iter()
            .for_each(|index| choices[index] += 1);
    }
    Ok(None)
}

/// Gives the target what each `convert` makes of the source.
fn convert(table: &StagedTable, rows: &mut Sides<Row>) -> Result<()> {
    let staged = overlay::stage(table, Side::Source, [(0, &rows.source)])?;
    for (index, column) in table.plan.columns.iter().enumerate() {
        let Some((setting, field)) = table.convert(index).zip(column.fields.target.as_ref()) else {
            continue;
        };
        if let Some(Evaluated::Value(value)) = table.evaluate(&staged, Side::Source, setting)?.pop()
        {
            let converted: Option<(CellText, Value)> = cell(
                field,
                cells::keeps_absent(&table.plan, Side::Target),
                &value,
            );
            rows.target
                .changes
                .extend(converted.map(|(_, stored)| (field.index, stored)));
        }
    }
    Ok(())
}
