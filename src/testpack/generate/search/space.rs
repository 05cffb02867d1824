//! The cells to try in each column that some SQL reads, and rows made of them.

use std::collections::BTreeSet;

use chrono_tz::Tz;
use indexmap::{IndexMap, IndexSet};

use super::hints::Hints;
use super::interleave::interleave;
use super::{moments, nested, numbers, texts};
use crate::base::{Result, Side};
use crate::compare::{Setting, StagedTable};
use crate::engine::{Expression, Node, Samples};
use crate::plan::Field;
use crate::sql::Expr;
use crate::stage::Layout;
use crate::testpack::CellText;
use crate::testpack::cells::{self, planted_type};
use crate::testpack::generate::draft::Planted;
use crate::testpack::generate::template::Template;
use crate::value::{Type, Value};

/// How many distinct cells are made of one list of values.
const MAX_CELLS: usize = 12_000;
/// How many of the conditions on a column are run. Each takes a query.
const MAX_CONDITIONS: usize = 24;
/// How many of the ways in which those conditions answer get a representative value.
const MAX_OUTCOMES: usize = 24;

/// Values for some columns, by their positions in the plan. Any other keeps the template's cell.
pub type Choice = Vec<(usize, Value)>;

/// The values and rows on which some settings can be tried.
pub struct Space<'a> {
    pub table: &'a StagedTable,
    pub template: &'a Template,
    pub hints: Hints,
    /// The SQL of each setting that could be taken apart, with the side that it runs on.
    trees: Vec<(Side, Node)>,
    random: fastrand::Rng,
}

impl<'a> Space<'a> {
    pub fn new(
        table: &'a StagedTable,
        template: &'a Template,
        settings: &[(Side, &Setting)],
        seed: u64,
    ) -> Space<'a> {
        let mut hints = Hints::default();
        let mut trees = Vec::new();
        for &(side, setting) in settings {
            // SQL that cannot be taken apart still has its literals.
            let tree = setting.tree(&table.engine, &table.plan, side).ok();
            hints.add_setting(setting, tree.as_ref());
            if let Some(tree) = tree {
                trees.push((side, tree));
            }
        }
        Space {
            table,
            template,
            hints,
            trees,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// `value` as a cell of the column, if `side` has the column and can hold the value.
    pub fn cell(&self, side: Side, index: usize, value: &Value) -> Option<Planted> {
        let plan = &self.table.plan;
        cells::cell(
            plan.columns[index].fields[side].as_ref()?,
            cells::keeps_absent(plan, side),
            value,
        )
    }

    /// What a stored cell of the column means.
    pub fn value(&self, side: Side, index: usize, stored: &Value) -> Value {
        let field = self.table.plan.columns[index].fields[side].as_ref();
        field.map_or(Value::Null, |field| {
            field.layout.interpret(stored).into_owned()
        })
    }

    /// Values for a side of the column, the most promising first. It may be unable to hold some.
    pub fn values(&mut self, side: Side, index: usize) -> Vec<Value> {
        let Some(field) = &self.table.plan.columns[index].fields[side] else {
            return Vec::new();
        };
        let mut values = vec![Value::Null, Value::Absent];
        values.extend(candidates(
            planted_type(field),
            &self.hints,
            field.layout.zone,
            &mut self.random,
        ));
        values
    }

    /// The distinct cells that a side of the column makes of `values`.
    pub fn cells(&self, side: Side, index: usize, values: &[Value]) -> IndexMap<CellText, Value> {
        let mut cells = IndexMap::new();
        for value in values {
            cells.extend(self.cell(side, index, value));
            if cells.len() >= MAX_CELLS {
                break;
            }
        }
        cells
    }

    /// A few values of a column that together drive each of the SQL's conditions on it both ways.
    /// They are followed by those that often swallow another value, such as NULL and 0.
    pub fn representatives(&mut self, side: Side, index: usize) -> Result<Vec<Value>> {
        let values = self.values(side, index);
        let cells: Vec<Value> = self.cells(side, index, &values).into_values().collect();
        let outcomes = self.outcomes(side, index, &cells)?;
        let mut by_outcome: IndexMap<String, Value> = IndexMap::new();
        for (outcome, cell) in outcomes.into_iter().zip(&cells) {
            if !cell.is_null() {
                by_outcome
                    .entry(outcome)
                    .or_insert_with(|| self.value(side, index, cell));
            }
        }
        let mut chosen: Vec<Value> = by_outcome.into_values().take(MAX_OUTCOMES).collect();
        chosen.extend([
            Value::Null,
            Value::integer(0),
            Value::text(""),
            Value::integer(1),
            Value::integer(-1),
            Value::text("a"),
        ]);
        for cell in cells.iter().take(6) {
            chosen.push(self.value(side, index, cell));
        }
        Ok(self
            .cells(side, index, &chosen)
            .values()
            .map(|cell| self.value(side, index, cell))
            .collect())
    }

    /// For each of `cells`: the answers of all the conditions on its column, as one text.
    fn outcomes(&self, side: Side, index: usize, cells: &[Value]) -> Result<Vec<String>> {
        let rows: Vec<_> = cells.iter().map(|cell| vec![(index, cell)]).collect();
        let samples = self.samples(side, &[index], &rows)?;
        let mut outcomes = vec![String::new(); cells.len()];
        for sql in self
            .conditions(side, index)
            .into_iter()
            .take(MAX_CONDITIONS)
        {
            let answers = samples.results(&Expression {
                sql: Expr::raw(sql),
                columns: vec![index],
                literals: Vec::new(),
                result: Layout::of(Type::Boolean),
            });
            for (outcome, answer) in outcomes.iter_mut().zip(answers) {
                *outcome += &format!("{answer:?}");
            }
        }
        Ok(outcomes)
    }

    /// The boolean parts of the side's SQL that read the column `index` and no other.
    fn conditions(&self, side: Side, index: usize) -> IndexSet<&str> {
        self.trees
            .iter()
            .filter(|(tree_side, _)| *tree_side == side)
            .flat_map(|(_, tree)| tree.all())
            .filter(|node| node.value_type == Some(Type::Boolean))
            .filter(|node| node.columns.iter().eq([&index]))
            .map(|node| node.sql.as_str())
            .collect()
    }

    /// Up to `limit` choices from the columns' values: each value alone, and then combinations.
    ///
    /// With several columns, the combinations get half of the limit. If not all of them fit in it,
    /// random ones are taken.
    pub fn combinations(&mut self, columns: &[(usize, Vec<Value>)], limit: usize) -> Vec<Choice> {
        let columns: Vec<&(usize, Vec<Value>)> = columns
            .iter()
            .filter(|(_, values)| !values.is_empty())
            .collect();
        let mut alone: Vec<Vec<Choice>> = Vec::new();
        for (index, values) in &columns {
            alone.push(
                values
                    .iter()
                    .map(|value| vec![(*index, value.clone())])
                    .collect(),
            );
        }
        let mut choices = interleave(&alone);
        if columns.len() > 1 {
            choices.truncate(limit / 2);
            choices.extend(self.joint_choices(&columns, limit / 2));
        }
        choices.truncate(limit);
        choices
    }

    /// Choices with a value for every column: all of them, or else `limit` random ones.
    fn joint_choices(&mut self, columns: &[&(usize, Vec<Value>)], limit: usize) -> Vec<Choice> {
        let total = columns.iter().fold(1usize, |total, (_, values)| {
            total.saturating_mul(values.len())
        });
        let mut choices = Vec::new();
        for number in 0..total.min(limit) {
            // When all fit, `number` is read as one digit for each column.
            let mut digits = number;
            let mut choice = Vec::new();
            for (index, values) in columns {
                // The first values are those that drive conditions, so a random choice leans to
                // them, by drawing from a prefix of random length.
                let prefix = self.random.usize(1..=values.len());
                let place = if total <= limit {
                    digits % values.len()
                } else {
                    self.random.usize(..prefix)
                };
                choice.push((*index, values[place].clone()));
                digits /= values.len();
            }
            choices.push(choice);
        }
        choices
    }

    /// Stages the template's cells of `columns` once for each row of `changes`. A row gives the
    /// stored cells that take the place of the template's.
    pub fn samples(
        &self,
        side: Side,
        columns: &[usize],
        changes: &[Vec<(usize, &Value)>],
    ) -> Result<Samples<'a>> {
        let mut fields: Vec<(usize, &Field)> = Vec::new();
        for &index in columns {
            if let Some(field) = &self.table.plan.columns[index].fields[side] {
                fields.push((index, field));
            }
        }
        let mut rows = Vec::new();
        for changed in changes {
            let mut row: Vec<&Value> = Vec::new();
            for (index, field) in &fields {
                match changed.iter().find(|(column, _)| column == index) {
                    Some(&(_, cell)) => row.push(cell),
                    None => row.push(&self.template.rows[side][field.index]),
                }
            }
            rows.push(row);
        }
        let layouts: Vec<(usize, &Layout)> = fields
            .iter()
            .map(|(index, field)| (*index, &field.layout))
            .collect();
        Samples::new(&self.table.engine, &layouts, &rows)
    }
}

/// The columns that any of `settings` reads.
pub fn columns_read(settings: &[(Side, &Setting)]) -> BTreeSet<usize> {
    settings
        .iter()
        .flat_map(|(_, setting)| setting.expression.columns.iter().copied())
        .collect()
}

/// Whether the SQL sees each of these columns as it is stored, and not through a lookup. Only then
/// can a value be planted for it.
pub fn are_plantable(table: &StagedTable, columns: &[usize]) -> bool {
    columns.iter().all(|&index| {
        table.plan.columns[index]
            .lookups
            .iter()
            .all(Option::is_none)
    })
}

/// The values to try for a type, the most promising first. `zone` is that of the column's clock.
fn candidates(
    value_type: &Type,
    hints: &Hints,
    zone: Tz,
    random: &mut fastrand::Rng,
) -> Vec<Value> {
    match value_type {
        Type::Text { .. } | Type::Untyped | Type::Any => texts::candidates(hints, random)
            .into_iter()
            .map(Value::Text)
            .collect(),
        Type::Binary => {
            let texts = texts::candidates(hints, random)
                .into_iter()
                .map(String::into_bytes);
            texts
                .chain([vec![0], vec![b'a', 0], vec![0xfe], vec![0xff]])
                .map(Value::Binary)
                .collect()
        }
        Type::Integer { .. } | Type::Decimal(_) | Type::Real | Type::Float => {
            numbers::candidates(value_type, hints)
        }
        Type::Date | Type::Timestamp { .. } | Type::Time { .. } | Type::Interval => {
            moments::candidates(value_type, hints, zone)
        }
        Type::Boolean => vec![Value::Boolean(false), Value::Boolean(true)],
        Type::Enum(labels) => labels.iter().map(Value::text).collect(),
        Type::Uuid | Type::ObjectId => {
            let usual = if *value_type == Type::Uuid {
                "0a1b2c3d-4e5f-4a6b-8c7d-0123456789ab"
            } else {
                "0a1b2c3d4e5f0123456789ab"
            };
            let all = hints
                .texts
                .iter()
                .cloned()
                .chain([usual.to_owned()])
                .chain(texts::mutations(usual));
            all.map(Value::Text).collect()
        }
        Type::Json => nested::json_values(hints),
        Type::Array(element) => {
            let elements: Vec<Value> = candidates(element, hints, zone, random)
                .iter()
                .filter_map(|value| element.store(value))
                .collect();
            nested::arrays(&elements, hints)
        }
        // Only the server knows which texts are values of such a type.
        Type::ServerText => Vec::new(),
    }
}
