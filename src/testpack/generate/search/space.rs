//! The cells to try in each column that some SQL reads, and rows made of them.

use chrono_tz::Tz;
use indexmap::IndexMap;

use super::hints::Hints;
use super::{moments, nested, numbers, texts};
use crate::base::{Result, Side};
use crate::compare::{Setting, StagedTable};
use crate::engine::{Expression, Node, Samples};
use crate::stage::Layout;
use crate::testpack::CellText;
use crate::testpack::cells::{self, planted_type};
use crate::testpack::generate::draft::Planted;
use crate::testpack::generate::template::Template;
use crate::value::{Type, Value};

const MAX_CELLS: usize = 12_000;
/// Each of a column's conditions is one query.
const MAX_CONDITIONS: usize = 24;
const MAX_OUTCOMES: usize = 24;

/// Values for some columns, by their positions in the plan. Any other column keeps the template's cell.
pub type Choice = Vec<(usize, Value)>;

pub struct Space<'a> {
    pub table: &'a StagedTable,
    pub template: &'a Template,
    pub hints: Hints,
    trees: Vec<(Side, Node)>,
    pub random: fastrand::Rng,
}

impl<'a> Space<'a> {
    pub fn new(
        table: &'a StagedTable,
        template: &'a Template,
        settings: &[(Side, &Setting)],
        seed: u64,
    ) -> Space<'a> {
        let (mut hints, mut trees) = (Hints::default(), Vec::new());
        for &(side, setting) in settings {
            // SQL that cannot be taken apart still has its literals.
            let tree = setting.tree(&table.engine, &table.plan, side).ok();
            hints.add_setting(setting, tree.as_ref());
            trees.extend(tree.map(|tree| (side, tree)));
        }
        Space {
            table,
            template,
            hints,
            trees,
            random: fastrand::Rng::with_seed(seed),
        }
    }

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

    /// Values for a side of the column, the most promising first. It may not be able to hold them all.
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

    /// A few values of a column that together drive each of the SQL's conditions on it both ways, followed by those
    /// that often swallow another value, such as NULL and 0.
    pub fn representatives(&mut self, side: Side, index: usize) -> Result<Vec<Value>> {
        let values = self.values(side, index);
        let cells: Vec<Value> = self.cells(side, index, &values).into_values().collect();
        let is_condition = |node: &&Node| {
            node.value_type == Some(Type::Boolean) && node.columns.iter().eq([&index])
        };
        let nodes = self
            .trees
            .iter()
            .filter(|(own, _)| *own == side)
            .flat_map(|(_, tree)| tree.all());
        let conditions: indexmap::IndexSet<&str> = nodes
            .filter(is_condition)
            .map(|node| node.sql.as_str())
            .collect();
        let samples = self.samples(
            side,
            &[index],
            &cells
                .iter()
                .map(|cell| vec![(index, cell)])
                .collect::<Vec<_>>(),
        )?;
        let mut outcomes = vec![String::new(); cells.len()];
        for sql in conditions.into_iter().take(MAX_CONDITIONS) {
            for (outcome, answer) in
                outcomes
                    .iter_mut()
                    .zip(samples.results(sql, &[index], &Layout::of(Type::Boolean)))
            {
                *outcome += &format!("{answer:?}");
            }
        }
        let mut by_outcome: IndexMap<String, Value> = IndexMap::new();
        for (outcome, cell) in outcomes
            .into_iter()
            .zip(&cells)
            .filter(|(_, cell)| !cell.is_null())
        {
            by_outcome
                .entry(outcome)
                .or_insert_with(|| self.value(side, index, cell));
        }
        let usual = [
            Value::Null,
            Value::integer(0),
            Value::text(""),
            Value::integer(1),
            Value::integer(-1),
            Value::text("a"),
        ];
        let first = cells
            .iter()
            .take(6)
            .map(|cell| self.value(side, index, cell));
        let all: Vec<Value> = by_outcome
            .into_values()
            .take(MAX_OUTCOMES)
            .chain(usual)
            .chain(first)
            .collect();
        Ok(self
            .cells(side, index, &all)
            .values()
            .map(|cell| self.value(side, index, cell))
            .collect())
    }

    /// Up to `most` choices from the columns' values: each value alone, and then all combinations or random ones.
    pub fn combinations(&mut self, columns: &[(usize, Vec<Value>)], most: usize) -> Vec<Choice> {
        let columns: Vec<_> = columns
            .iter()
            .filter(|(_, values)| !values.is_empty())
            .collect();
        let longest = columns
            .iter()
            .map(|(_, values)| values.len())
            .max()
            .unwrap_or(0);
        let mut choices: Vec<Choice> = Vec::new();
        for place in 0..longest {
            choices.extend(
                columns
                    .iter()
                    .filter_map(|(index, values)| Some(vec![(*index, values.get(place)?.clone())])),
            );
        }
        if columns.len() > 1 {
            choices.truncate(most / 2);
            let all = columns
                .iter()
                .try_fold(1usize, |all, (_, values)| all.checked_mul(values.len()))
                .filter(|all| *all <= most / 2);
            for number in 0..all.unwrap_or(most / 2) {
                let (mut rest, mut choice) = (number, Vec::new());
                for (index, values) in &columns {
                    // The first values are those that drive conditions, so a random choice leans to them.
                    let reach = self.random.usize(1..=values.len());
                    let place = if all.is_some() {
                        rest % values.len()
                    } else {
                        self.random.usize(..reach)
                    };
                    choice.push((*index, values[place].clone()));
                    rest /= values.len();
                }
                choices.push(choice);
            }
        }
        choices.truncate(most);
        choices
    }

    /// Stages the template's cells of `columns` once for each row of `changes`, which are stored cells.
    pub fn samples(
        &self,
        side: Side,
        columns: &[usize],
        changes: &[Vec<(usize, &Value)>],
    ) -> Result<Samples<'a>> {
        let field = |index: &usize| {
            Some((
                *index,
                self.table.plan.columns[*index].fields[side].as_ref()?,
            ))
        };
        let fields: Vec<_> = columns.iter().filter_map(field).collect();
        let mut rows = Vec::new();
        for changed in changes {
            let cell = |(index, field): &(usize, &crate::plan::Field)| match changed
                .iter()
                .find(|(own, _)| own == index)
            {
                Some((_, cell)) => *cell,
                None => &self.template.rows[side][field.index],
            };
            rows.push(fields.iter().map(cell).collect());
        }
        let layouts: Vec<(usize, &Layout)> = fields
            .iter()
            .map(|(index, field)| (*index, &field.layout))
            .collect();
        Samples::new(&self.table.engine, &layouts, &rows)
    }
}

/// What `expression` gives for each of the samples.
pub fn results(samples: &Samples, expression: &Expression) -> Vec<Option<Value>> {
    samples.results(&expression.sql, &expression.columns, &expression.result)
}

/// Whether the SQL sees each of these columns as it is stored, so that a value can be planted for it.
pub fn are_plantable(table: &StagedTable, columns: &[usize]) -> bool {
    columns.iter().all(|&index| {
        table.plan.columns[index]
            .lookups
            .iter()
            .all(Option::is_none)
    })
}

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
            let elements = candidates(element, hints, zone, random);
            nested::arrays(
                &elements
                    .iter()
                    .filter_map(|value| element.store(value))
                    .collect::<Vec<_>>(),
                hints,
            )
        }
        // Only the server knows which texts are values of such a type.
        Type::ServerText => Vec::new(),
    }
}
