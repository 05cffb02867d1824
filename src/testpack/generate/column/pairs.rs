//! Makes the pairs of cells that could be planted in a column.

use super::{Column, Pair, Start};
use crate::base::{Side, Sides};
use crate::kinds::{Context, Kind, Make, TRANSFORMED, catalogue};
use crate::plan::Field;
use crate::testpack::cells::planted_type;
use crate::testpack::generate::column_rules::mapped;
use crate::testpack::generate::seeds;
use crate::testpack::overlay::alike;
use crate::value::Value;

/// How many starting values the edges are planted around: a real one, and small, negative, large
/// and zero ones.
const EDGE_STARTS: usize = 7;

impl Column<'_> {
    /// Finds the starts, and applies every kind that suits the column to them, on each side.
    ///
    /// `all_fields` are the fields of the whole table, in their staged order.
    pub(super) fn find_pairs(&mut self, all_fields: &Sides<Vec<&Field>>) {
        self.starts = self.find_starts();
        let mut choices = Vec::new();
        for side in [Side::Target, Side::Source] {
            let next_column = self.next_column_value(side, &all_fields[side]);
            let context = self.context(side, next_column.as_ref());
            choices.extend(self.choices_on(side, &context));
        }
        self.choices = choices;
    }

    /// Adds pairs that hold each value against what the column's SQL makes of it.
    pub(super) fn add_transformed_pairs(&mut self) {
        for side in Side::BOTH {
            let mut pairs = Vec::new();
            for start in &self.starts {
                let Some((text, _)) = &start[side] else {
                    continue;
                };
                let mut results: Vec<&Value> = Vec::new();
                results.extend(self.transformed[side].get(text));
                if side == Side::Source && self.convert().is_some() {
                    results.extend(self.converted.get(text));
                }
                for result in results {
                    for changed_side in Side::BOTH {
                        pairs.extend(self.pair(TRANSFORMED.name, changed_side, start, result));
                    }
                }
            }
            if !pairs.is_empty() {
                self.choices.push(pairs);
            }
        }
    }

    /// The template's own cells, and then a start for each seed unless the column has a lookup.
    fn find_starts(&self) -> Vec<Start> {
        let mut starts = vec![Sides::new(|side| self.template_cell(side))];
        if !self.is_looked_up() {
            starts.extend(self.seeds.iter().map(|seed| self.start(seed)));
        }
        starts
    }

    /// Puts `seed` in the source, and what the agreement makes of it in the target.
    fn start(&self, seed: &Value) -> Start {
        let source = self.cell(Side::Source, seed);
        let partner = if self.convert().is_some() {
            source
                .as_ref()
                .and_then(|(text, _)| self.converted.get(text))
        } else {
            Some(mapped(self.plan, seed))
        };
        let mut target = partner.and_then(|partner| self.cell(Side::Target, partner));
        if let (Some(source_cell), Some(target_cell)) = (&source, &target)
            && !self.surely_agree(source_cell, target_cell)
        {
            target = None;
        }
        Sides { source, target }
    }

    /// A value of the type of the next of `fields`, or of the first if this column is the last.
    ///
    /// The value is made up, since a real one may be redacted.
    fn next_column_value(&self, side: Side, fields: &[&Field]) -> Option<Value> {
        let field = fields.get(self.fields[side].index + 1).or(fields.first())?;
        let values = seeds::hard(planted_type(field), &mut fastrand::Rng::with_seed(1));
        values.into_iter().next().filter(|value| !value.is_null())
    }

    fn context<'c>(&'c self, side: Side, next_column: Option<&'c Value>) -> Context<'c> {
        let value_type = planted_type(self.fields[side]);
        Context {
            value_type,
            step: seeds::step(value_type),
            tick: seeds::tick(value_type),
            leeway: &self.plan.rule.leeway,
            day_zone: self.plan.rule.day_zone,
            tolerance: self.plan.settings.tolerance.as_deref(),
            other_rows: &self.other_rows[side],
            next_column,
            referable: &self.referable[side],
            documents: self.plan.rule.documents,
        }
    }

    /// The lists of pairs that the kinds make by changing `side`.
    fn choices_on(&self, side: Side, context: &Context) -> Vec<Vec<Pair>> {
        let values: Vec<(&Start, Value)> = self
            .starts
            .iter()
            .filter_map(|start| Some((start, self.starting_value(start, side)?)))
            .collect();
        let edge_values: Vec<&Value> = values
            .iter()
            .enumerate()
            .filter(|(place, (_, value))| *place < EDGE_STARTS || value.is_null())
            .map(|(_, (_, value))| value)
            .collect();

        let mut choices = Vec::new();
        for kind in catalogue().filter(|kind| self.suits(kind)) {
            match kind.make {
                Make::Change(change) => {
                    let change = |value: &Value| change(value, context);
                    choices.push(self.changed_pairs(kind, side, &values, change));
                }
                Make::Edges(edges) => {
                    let near = edge_values
                        .iter()
                        .filter_map(|&value| edges(value, context));
                    for (kept, changed) in near.flatten() {
                        if let Some(pair) = self.edge_pair(kind.name, side, &kept, &changed) {
                            choices.push(vec![pair]);
                        }
                    }
                }
                Make::Elsewhere => {}
            }
        }
        choices
    }

    /// The value that a kind changes on `side`: that side's own, or else the other side's where
    /// only that one can hold it.
    fn starting_value(&self, start: &Start, side: Side) -> Option<Value> {
        if let Some(cell) = &start[side] {
            return Some(self.value(side, cell));
        }
        if self.convert().is_some() {
            return None;
        }
        let cell = start[side.other()].as_ref()?;
        Some(self.value(side.other(), cell))
    }

    /// Applies a kind's `change` to each starting value, until a pair shows what the kind is for.
    fn changed_pairs(
        &self,
        kind: &Kind,
        side: Side,
        values: &[(&Start, Value)],
        change: impl Fn(&Value) -> Option<Value>,
    ) -> Vec<Pair> {
        // With SQL to aim at, every start is tried, to find one that the SQL is blind to.
        let tries_all = self.has_transform() || self.convert().is_some();
        let mut pairs = Vec::new();
        for (start, value) in values {
            if let Some(changed) = change(value)
                && !alike(&changed, value)
                && let Some(pair) = self.pair(kind.name, side, start, &changed)
            {
                let is_enough = !tries_all && (kind.variant || self.is_error(&pair));
                pairs.push(pair);
                if is_enough {
                    break;
                }
            }
        }
        pairs
    }

    /// A pair with `changed` on `side` and `kept` on the other, unless the column has a lookup.
    fn edge_pair(
        &self,
        kind: &'static str,
        side: Side,
        kept: &Value,
        changed: &Value,
    ) -> Option<Pair> {
        if self.is_looked_up() {
            return None;
        }
        let mut start = Start::default();
        start[side.other()] = self.cell(side.other(), kept);
        self.pair(kind, side, &start, changed)
    }

    /// `start` with `changed` on `side`. It is `None` if a side is left with no cell, or if `side`
    /// stores `changed` as the cell that it had.
    fn pair(&self, kind: &'static str, side: Side, start: &Start, changed: &Value) -> Option<Pair> {
        let changed = self.cell(side, changed)?;
        let kept = start[side.other()].clone()?;
        if let Some(before) = &start[side]
            && alike(&before.1, &changed.1)
        {
            return None;
        }
        let (source, target, source_before) = match side {
            Side::Source => (changed, kept, start.source.clone()),
            Side::Target => (kept, changed, None),
        };
        Some(Pair {
            kind,
            side,
            cells: Sides { source, target },
            source_before,
        })
    }
}
