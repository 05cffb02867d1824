//! Looks for two cells that a column's settings take for the same, and its agreement does not.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::interleave::interleave;
use super::pairing::{Tried, equal_results, near_results};
use super::space::{Choice, Space, are_plantable, columns_read};
use crate::base::{Result, Side, Sides};
use crate::compare::{Setting, StagedTable};
use crate::engine::Samples;
use crate::kinds::{COLLIDES, shifted};
use crate::testpack::CellText;
use crate::testpack::generate::column_rules::tolerance_rule;
use crate::testpack::generate::draft::Draft;
use crate::testpack::generate::template::Template;
use crate::value::{Distance, Value};

/// How many rows a side's SQL is run on, over all contexts.
const MAX_ROWS: usize = 48_000;
const MAX_CONTEXTS: usize = 64;
/// Several drafts are made, since one may meet a real row or fail another setting, and be dropped.
const MAX_DRAFTS: usize = 4;

/// The search for collisions in one column.
struct Search<'a> {
    space: Space<'a>,
    /// The column's position in the plan.
    index: usize,
    /// Every column that the SQL reads, and the column itself.
    inputs: Vec<usize>,
    /// The cells to try on each side, as they are spelled and as they are stored.
    cells: Sides<IndexMap<CellText, Value>>,
    /// Choices of values for the other columns that the transforms read.
    contexts: Vec<Choice>,
}

/// Drafts errors that the column's settings seem to miss. The comparison itself then decides.
pub fn collisions(
    table: &StagedTable,
    template: &Arc<Template>,
    index: usize,
    seed: u64,
) -> Result<Vec<Draft>> {
    let mut settings: Vec<(Side, &Setting)> = Vec::new();
    for side in Side::BOTH {
        if let Some(transform) = table.transform(index, side) {
            settings.push((side, transform));
        }
    }
    let mut other_columns = columns_read(&settings);
    other_columns.remove(&index);

    let on_source = [
        table.convert(index),
        table.promise(Side::Source),
        table.filter(Side::Source),
    ];
    for setting in on_source.into_iter().flatten() {
        settings.push((Side::Source, setting));
    }
    let mut inputs = columns_read(&settings);
    inputs.insert(index);
    let inputs: Vec<usize> = inputs.into_iter().collect();
    if !are_plantable(table, &inputs) {
        return Ok(Vec::new());
    }

    // The other columns first keep the template's cells, and are varied only if that finds nothing.
    let mut search = Search {
        space: Space::new(table, template, &settings, seed),
        index,
        inputs,
        cells: Sides::default(),
        contexts: vec![Choice::new()],
    };
    search.choose_cells()?;
    let drafts = search.drafts(template)?;
    if !drafts.is_empty() || other_columns.is_empty() {
        return Ok(drafts);
    }
    search.choose_contexts(other_columns)?;
    search.drafts(template)
}

impl Search<'_> {
    fn tolerance(&self) -> Option<&Distance> {
        self.space.table.plan.columns[self.index]
            .settings
            .tolerance
            .as_deref()
    }

    /// Fills `cells` with the column's candidate values, and with what the SQL makes of those.
    fn choose_cells(&mut self) -> Result<()> {
        let values = self.candidate_values();
        self.cells = Sides::new(|side| self.space.cells(side, self.index, &values));
        // What the SQL makes of a value is the likeliest thing to be taken for it.
        let mut outputs = Vec::new();
        for side in Side::BOTH {
            for tried in self.try_side(side)? {
                outputs.extend([tried.result, tried.agreed]);
            }
        }
        for side in Side::BOTH {
            let more = self.space.cells(side, self.index, &outputs);
            self.cells[side].extend(more);
        }
        Ok(())
    }

    /// The values to offer to both sides of the column, the most promising first.
    fn candidate_values(&mut self) -> Vec<Value> {
        let table = self.space.table;
        let leeway = &table.plan.columns[self.index].rule.leeway;
        for (from, to) in &leeway.map {
            self.space.hints.add(from);
            self.space.hints.add(to);
        }
        if let Some(default) = &leeway.null_is {
            self.space.hints.add(default);
        }
        let of_source = self.space.values(Side::Source, self.index);
        let of_target = self.space.values(Side::Target, self.index);
        let look_the_same = of_target.first_chunk::<8>() == of_source.first_chunk::<8>()
            && of_target.len() == of_source.len();
        // Each side is offered the other's values too, in turns, so neither's best are cut off.
        let values = if look_the_same {
            of_source
        } else {
            interleave(&[of_source, of_target])
        };
        let Some(tolerance) = self.tolerance() else {
            return values;
        };
        let mut with_edges = Vec::new();
        for value in values {
            let edge = moved(&value, tolerance);
            with_edges.push(value);
            with_edges.extend(edge);
        }
        with_edges
    }

    /// Fills `contexts` with combinations of values for `other_columns`.
    fn choose_contexts(&mut self, other_columns: BTreeSet<usize>) -> Result<()> {
        let mut columns = Vec::new();
        for other in other_columns {
            let side = if self.space.table.plan.columns[other].fields.source.is_some() {
                Side::Source
            } else {
                Side::Target
            };
            columns.push((other, self.space.representatives(side, other)?));
        }
        self.contexts = self.space.combinations(&columns, MAX_CONTEXTS);
        Ok(())
    }

    /// Runs a side's SQL on its cells in every context.
    ///
    /// Rows that skip the SQL are left out. So are those that are not promised or that the filter
    /// drops, which would show nothing of this column.
    fn try_side(&self, side: Side) -> Result<Vec<Tried>> {
        let table = self.space.table;
        let (samples, places) = self.stage(side)?;
        let run = |setting: &Setting| samples.results(&setting.expression);
        let mut transformed = table.transform(self.index, side).map(run);
        let mut converted = None;
        let mut scopes: Vec<Vec<Option<Value>>> = Vec::new();
        if side == Side::Source {
            converted = table.convert(self.index).map(run);
            scopes.extend(table.promise(side).map(run));
            scopes.extend(table.filter(side).map(run));
        }

        let mut tried = Vec::new();
        for (row, (context, cell)) in places.into_iter().enumerate() {
            // Where there is no SQL, the cell's own value is what is compared.
            let result_or_cell = |results: &mut Option<Vec<Option<Value>>>| match results {
                Some(results) => results[row].take(),
                None => Some(self.space.value(side, self.index, &self.cells[side][cell])),
            };
            let is_in_scope = scopes
                .iter()
                .all(|answers| answers[row] != Some(Value::Boolean(false)));
            if is_in_scope
                && let Some(agreed) = result_or_cell(&mut converted)
                && let Some(result) = result_or_cell(&mut transformed)
            {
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

    /// Stages a row for each of the side's cells in each context that the side can hold. It also
    /// gives the places of each row's context and cell.
    fn stage(&self, side: Side) -> Result<(Samples<'_>, Vec<(usize, usize)>)> {
        let cells_per_context = MAX_ROWS / self.contexts.len().max(1);
        let contexts: Vec<_> = self
            .contexts
            .iter()
            .map(|choice| self.stored_context(side, choice))
            .collect();
        let mut rows = Vec::new();
        let mut places = Vec::new();
        for (context, others) in contexts.iter().enumerate() {
            let Some(others) = others else { continue };
            for (cell, stored) in self.cells[side]
                .values()
                .take(cells_per_context)
                .enumerate()
            {
                let mut row: Vec<(usize, &Value)> = others
                    .iter()
                    .map(|(index, other)| (*index, other))
                    .collect();
                row.push((self.index, stored));
                rows.push(row);
                places.push((context, cell));
            }
        }
        let samples = self.space.samples(side, &self.inputs, &rows)?;
        Ok((samples, places))
    }

    /// A context as `side` stores it, or `None` if it has one of the columns but cannot hold the
    /// value.
    fn stored_context(&self, side: Side, choice: &Choice) -> Option<Vec<(usize, Value)>> {
        let mut cells = Vec::new();
        for (index, value) in choice {
            if self.space.table.plan.columns[*index].fields[side].is_some() {
                let (_, stored) = self.space.cell(side, *index, value)?;
                cells.push((*index, stored));
            }
        }
        Some(cells)
    }

    /// Gives each context a group, which is the place of the first context like it.
    ///
    /// Two contexts may stand on the two sides of a row, and so share a group, if they differ only
    /// in columns that are not compared.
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
        let mut groups = Vec::new();
        for (place, values) in compared.iter().enumerate() {
            let first_alike = compared.iter().position(|other| other == values);
            groups.push(first_alike.unwrap_or(place));
        }
        groups
    }

    /// Tries the present cells and contexts, and drafts the most readable of the errors that slip.
    fn drafts(&self, template: &Arc<Template>) -> Result<Vec<Draft>> {
        let table = self.space.table;
        let tried = Sides::try_new(|side| self.try_side(side))?;
        let groups = self.context_groups();
        let mut partners = equal_results(&tried, &groups);
        if let Some(tolerance) = self.tolerance() {
            partners.extend(near_results(&tried, &groups, tolerance));
        }
        let agreement = table.agreed_rule(self.index);
        let settings = tolerance_rule(&table.plan.columns[self.index]);
        let mut found = Vec::new();
        for (source, targets) in partners {
            let slipping = targets.into_iter().find(|target| {
                !agreement.same(&source.agreed, &target.agreed)
                    && settings.same(&source.result, &target.result)
            });
            if let Some(target) = slipping {
                found.push(Sides { source, target });
            }
        }
        found.sort_by_cached_key(|pair| self.pair_awkwardness(pair));
        Ok(found
            .iter()
            .take(MAX_DRAFTS)
            .map(|pair| self.draft(template, pair))
            .collect())
    }

    /// The cell that was tried on `side`, as it is spelled and as it is stored.
    fn tried_cell(&self, side: Side, tried: &Tried) -> Option<(&CellText, &Value)> {
        self.cells[side].get_index(tried.cell)
    }

    fn pair_awkwardness(&self, pair: &Sides<&Tried>) -> usize {
        Side::BOTH
            .into_iter()
            .filter_map(|side| self.tried_cell(side, pair[side]))
            .map(|(text, _)| awkwardness(text))
            .sum()
    }

    fn draft(&self, template: &Arc<Template>, pair: &Sides<&Tried>) -> Draft {
        let table = self.space.table;
        let mut draft = Draft::new(COLLIDES.name, Some(self.index), Side::Target, template);
        for side in Side::BOTH {
            if let Some((text, stored)) = self.tried_cell(side, pair[side]) {
                draft.set(table, side, self.index, (text.clone(), stored.clone()));
            }
            for (index, value) in &self.contexts[pair[side].context] {
                if let Some(cell) = self.space.cell(side, *index, value) {
                    draft.set(table, side, *index, cell);
                }
            }
        }
        draft
    }
}

/// How poor an example a cell makes. Short values that can be seen make the best.
fn awkwardness(cell: &CellText) -> usize {
    match cell {
        CellText::Plain(text) | CellText::Json(text) if !text.trim().is_empty() => {
            let is_hard_to_read = text.starts_with('-') || text.contains(char::is_control);
            let penalty = if is_hard_to_read { 4 } else { 0 };
            text.len().max(3) + penalty
        }
        _ => 12,
    }
}

/// `value` moved up by the whole tolerance.
fn moved(value: &Value, tolerance: &Distance) -> Option<Value> {
    match value.decimal() {
        Some(exact) => Some(Value::Number(tolerance.around(&exact)? + exact)),
        None => shifted(value, tolerance.nanos()?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_visible_value_makes_the_best_example() {
        let plain = |text: &str| awkwardness(&CellText::Plain(text.to_owned()));
        assert!(plain("7") < plain("7.001"));
        assert!(plain("7") < plain("-7"));
        assert!(plain("-7") < plain(" "));
        assert_eq!(plain(" "), awkwardness(&CellText::Null));
    }
}
