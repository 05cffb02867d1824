//! Questions about particular rows of a staged table.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::{Array, AsArray};
use arrow::datatypes::Int64Type;

use super::base::Base;
use super::matching::{Matcher, Operand, same_in};
use super::sides::{Extent, identifying, select};
use super::{Mode, Setting, StagedTable};
use crate::base::{Error, Result, Side, Sides};
use crate::engine::Staged;
use crate::value::{Rule, SideRule, Use, Value};

/// Stored cells that pick rows of one side, by the positions of their fields.
#[derive(Clone, Debug)]
pub struct Pick {
    pub side: Side,
    pub cells: Vec<(usize, Value)>,
}

/// What some SQL gives for a row.
#[derive(Clone, Debug, PartialEq)]
pub enum Evaluated {
    Value(Value),
    /// A cell is unrepresentable, a lookup finds no row, or the SQL fails.
    Nothing,
}

impl StagedTable {
    /// The numbers of the rows that each pick matches.
    pub fn pick(&self, picks: &[Pick]) -> Result<Vec<Vec<u64>>> {
        let mut groups: BTreeMap<(Side, Vec<usize>), Vec<usize>> = BTreeMap::new();
        for (number, pick) in picks.iter().enumerate() {
            groups
                .entry((
                    pick.side,
                    pick.cells.iter().map(|(index, _)| *index).collect(),
                ))
                .or_default()
                .push(number);
        }
        let mut found = vec![Vec::new(); picks.len()];
        for ((side, indexes), numbers) in groups {
            let (rows, fields): (_, Vec<_>) = (&self.rows[side], self.plan.fields(side).collect());
            let layouts: Vec<_> = indexes
                .iter()
                .map(|&index| fields[index].layout.clone())
                .collect();
            let wanted = Staged::write(&self.engine, &layouts, true, |out| {
                numbers.iter().try_for_each(|&number| {
                    out.row(
                        Some(number as i32),
                        picks[number].cells.iter().map(|(_, cell)| cell),
                    )
                })
            })?;
            let mut matcher = Matcher::new(&self.engine);
            let number = matcher.select(
                Sides {
                    source: "case_no",
                    target: "0",
                }
                .map(String::from),
            );
            let forms = indexes.iter().enumerate().map(|(position, &index)| {
                let operands = Sides {
                    source: Operand::column(&wanted, position),
                    target: Operand::column(rows, index),
                };
                let own = SideRule {
                    zone: fields[index].layout.zone,
                    text: fields[index].text,
                };
                matcher
                    .cells(
                        operands.each_ref(),
                        &Rule {
                            sides: Sides::new(|_| own.clone()),
                            ..Rule::default()
                        },
                        Use::Key,
                    )
                    .map(|cells| cells.form)
            });
            let on = same_in(&forms.collect::<Result<Vec<_>>>()?, "s", "t");
            let matched = matcher.finish(
                &self.engine,
                &Sides {
                    source: wanted.from.clone(),
                    target: rows.from.clone(),
                },
            )?;
            let Sides { source, target } = &matched.from;
            for [number, row] in self.engine.numbers(&format!(
                "SELECT s.{number}, t.row_no FROM {source} s JOIN {target} t ON {on} ORDER BY ALL"
            ))? {
                found[number as usize].push(row);
            }
        }
        Ok(found)
    }

    /// For each case of `probes`: the real rows that would pair with any of its rows, or repeat one.
    pub fn related(
        &self,
        probes: Sides<&Staged>,
        mode: Mode,
    ) -> Result<BTreeMap<usize, Sides<Vec<u64>>>> {
        let all = Sides::new(|side| self.rows[side].followed_by(probes[side]));
        let selection = select(self, all.each_ref(), mode, Extent::Identity)?;
        let (Some((case, identity)), from) =
            (selection.identity.split_first(), &selection.matched.from)
        else {
            return Ok(BTreeMap::new());
        };
        let of_cases = |from: &String| {
            format!(
                "SELECT {} FROM {from} WHERE {case} >= 0",
                selection.identity.join(", ")
            )
        };
        let wanted = self.engine.materialize(&format!(
            "{} UNION {}",
            of_cases(&from.source),
            of_cases(&from.target)
        ))?;
        let mut related: BTreeMap<usize, Sides<Vec<u64>>> = BTreeMap::new();
        for side in Side::BOTH {
            let query = format!(
                "SELECT w.{case}, b.row_no FROM {} b JOIN {} w ON {} WHERE b.{case} < 0 ORDER BY ALL",
                from[side],
                wanted.name,
                same_in(identity, "b", "w")
            );
            for [case, row] in self.engine.numbers(&query)? {
                related.entry(case as usize).or_default()[side].push(row);
            }
        }
        Ok(related)
    }

    /// The numbers of up to `most` rows, chosen by `seed` whatever order they were read in.
    /// With `meeting`, only rows for which that filter gives that answer.
    pub fn sample(
        &self,
        side: Side,
        seed: u64,
        most: usize,
        meeting: Option<(&Setting, bool)>,
    ) -> Result<Vec<u64>> {
        let base = Base::new(self, &self.rows[side], side)?;
        let condition = match meeting {
            Some((filter, answer)) => {
                format!("coalesce({}, true) = {answer}", base.guarded(filter)?.sql)
            }
            None => "true".to_owned(),
        };
        let fields = identifying(self, Mode::Agreement)
            .into_iter()
            .filter_map(|index| self.plan.columns[index].fields[side].as_ref());
        let hashed: String = fields
            .take(8)
            .map(|field| format!(", v{}", field.index))
            .collect();
        let query = format!(
            "SELECT row_no FROM {} WHERE {condition} ORDER BY {}, row_no LIMIT {most}",
            base.from,
            self.engine.dialect().hash(seed, &hashed)
        );
        Ok(self
            .engine
            .numbers::<1>(&query)?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The columns whose cells bear on which rows pair.
    pub fn pairing_columns(&self) -> BTreeSet<usize> {
        let own = [Mode::Settings, Mode::Agreement]
            .into_iter()
            .flat_map(|mode| identifying(self, mode));
        let named = |index: usize| {
            [
                self.transform(index, Side::Source),
                self.transform(index, Side::Target),
                self.convert(index),
            ]
        };
        own.flat_map(|index| {
            named(index)
                .into_iter()
                .flatten()
                .flat_map(|setting| setting.expression.columns.clone())
                .chain([index])
        })
        .collect()
    }

    /// For each of `rows`, which are one side's of cases: what `setting` gives.
    pub fn evaluate(&self, rows: &Staged, side: Side, setting: &Setting) -> Result<Vec<Evaluated>> {
        let base = Base::new(self, rows, side)?;
        let applied = base.apply(setting, "true")?;
        self.values(
            &base,
            &Operand::result(&setting.expression, applied.sql, rows),
            applied.skipped,
        )
    }

    /// For each of `rows`: the column's value after its lookup.
    pub fn looked_up(&self, rows: &Staged, side: Side, column: usize) -> Result<Vec<Evaluated>> {
        let base = Base::new(self, rows, side)?;
        self.values(
            &base,
            &base
                .operand(column)
                .ok_or_else(|| Error::new("a side lacks the column"))?,
            base.lost(column),
        )
    }

    /// For each of the source's `rows`: whether `dangling_is_null` would let the column be NULL.
    pub fn excusable(&self, rows: &Staged, column: usize) -> Result<Vec<bool>> {
        let applies =
            self.plan.columns[column].dangling_is_null() && self.reference_counts(column)?.0 > 0;
        self.dangling(rows, applies.then_some(column))
    }

    /// For each of the source's `rows`: whether `dangling_is_dropped` lets it be missing.
    pub fn droppable(&self, rows: &Staged) -> Result<Vec<bool>> {
        self.dangling(rows, self.dropping_columns()?)
    }

    fn dangling(
        &self,
        rows: &Staged,
        columns: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<bool>> {
        let (base, mut dangling) = (
            Base::new(self, rows, Side::Source)?,
            vec![false; rows.rows as usize],
        );
        let condition = super::matching::any(
            columns
                .into_iter()
                .filter_map(|column| base.dangles(column)),
        );
        self.engine
            .numbers(&format!(
                "SELECT row_no FROM {} WHERE {condition}",
                base.from
            ))?
            .into_iter()
            .for_each(|[row]| dangling[row as usize] = true);
        Ok(dangling)
    }

    fn values(
        &self,
        base: &Base,
        operand: &Operand,
        nothing: Option<String>,
    ) -> Result<Vec<Evaluated>> {
        let mut values = vec![Evaluated::Nothing; base.rows.rows as usize];
        let (stored, nothing) = (
            operand
                .stored
                .as_deref()
                .unwrap_or(crate::stage::NOT_STORED),
            nothing.as_deref().unwrap_or("false"),
        );
        self.engine.stream(
            &format!(
                "SELECT row_no, {}, {stored} FROM {} WHERE NOT {nothing}",
                operand.native, base.from
            ),
            |batch| {
                for (row, number) in batch
                    .column(0)
                    .as_primitive::<Int64Type>()
                    .values()
                    .iter()
                    .enumerate()
                {
                    let cell = operand.layout.stored(
                        batch.column(1),
                        Some(batch.column(2) as &dyn Array),
                        row,
                    )?;
                    values[*number as usize] =
                        Evaluated::Value(operand.layout.interpret(&cell).into_owned());
                }
                Ok(true)
            },
        )?;
        Ok(values)
    }
}
