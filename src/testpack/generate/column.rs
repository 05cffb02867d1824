//! The pairs of cells that could be planted in one column, and the choice among them.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::draft::{Draft, Planted};
use super::pool::Results;
use super::seeds;
use super::template::Template;
use crate::base::{Result, Side, Sides};
use crate::compare::{Setting, StagedTable};
use crate::plan::{ColumnPlan, Field};
use crate::testpack::cells::{self, planted_type};
use crate::testpack::kinds::{
    COLLIDES, Context, Family, Kind, Make, TRANSFORMED, UNCHANGED, catalogue,
};
use crate::testpack::overlay::alike;
use crate::value::{Leeway, Rule, Value};

const MAX_AIMED: usize = 4;
/// How many starting values the edges are planted around: a real one, and small, negative, large and zero ones.
const EDGE_STARTS: usize = 7;

/// A value on each side that can hold it, such that the two agree.
type Start = Sides<Option<Planted>>;

#[derive(Clone)]
struct Pair {
    kind: &'static str,
    side: Side,
    cells: Sides<Planted>,
    /// What the source held before a change on that side.
    was: Option<Planted>,
}

pub struct Column<'a> {
    table: &'a StagedTable,
    pub index: usize,
    plan: &'a ColumnPlan,
    fields: Sides<&'a Field>,
    pub template: Arc<Template>,
    other_rows: Sides<Vec<Value>>,
    referable: Sides<Vec<Value>>,
    /// Other compared columns are made of its source's value too, so its own `convert` need not keep all of that.
    has_companions: bool,
    seeds: Vec<Value>,
    starts: Vec<Start>,
    /// Each kind's pairs, of which one is planted, and further pairs that all are.
    choices: Vec<Vec<Pair>>,
    pub converted: Results,
    pub transformed: Sides<Results>,
}

impl<'a> Column<'a> {
    pub fn new(
        table: &'a StagedTable,
        index: usize,
        fields: Sides<&'a Field>,
        templates: &[Arc<Template>],
        random: &mut fastrand::Rng,
    ) -> Result<Self> {
        let plan = &table.plan.columns[index];
        let filled = templates.iter().find(|template| {
            Side::BOTH
                .into_iter()
                .all(|side| !template.rows[side][fields[side].index].is_null())
        });
        let other_rows = Sides::new(|side| {
            templates
                .iter()
                .map(|each| {
                    fields[side]
                        .layout
                        .interpret(&each.rows[side][fields[side].index])
                        .into_owned()
                })
                .collect::<Vec<_>>()
        });
        let mut seeds: Vec<Value> = plan
            .rule
            .leeway
            .map
            .iter()
            .map(|(from, _)| from.clone())
            .collect();
        for side in Side::BOTH.into_iter().filter(|side| {
            *side == Side::Source || planted_type(fields.source) != planted_type(fields.target)
        }) {
            seeds.extend(seeds::hard(planted_type(fields[side]), random));
        }
        let settings = Side::BOTH
            .map(|side| table.transform(index, side))
            .into_iter()
            .chain([table.convert(index)])
            .flatten();
        let literals: indexmap::IndexSet<&String> = settings
            .flat_map(|setting| &setting.expression.literals)
            .collect();
        seeds.extend(
            literals
                .into_iter()
                .take(64)
                .flat_map(|literal| seeds::around(literal, planted_type(fields.source))),
        );
        seeds.extend(other_rows.source.iter().cloned());
        Ok(Column {
            template: filled.unwrap_or(&templates[0]).clone(),
            referable: Sides::try_new(|side| table.reference_values(index, side, 2))?,
            table,
            index,
            plan,
            fields,
            other_rows,
            has_companions: !table.companions(index).is_empty(),
            seeds,
            starts: Vec::new(),
            choices: Vec::new(),
            converted: Results::new(),
            transformed: Sides::default(),
        })
    }

    fn cell(&self, side: Side, value: &Value) -> Option<Planted> {
        cells::cell(
            self.fields[side],
            cells::keeps_absent(&self.table.plan, side),
            value,
        )
    }

    fn value(&self, side: Side, cell: &Planted) -> Value {
        self.fields[side].layout.interpret(&cell.1).into_owned()
    }

    fn real(&self, side: Side) -> Option<Planted> {
        let (field, stored) = (
            self.fields[side],
            &self.template.rows[side][self.fields[side].index],
        );
        Some((
            cells::text_for(field, cells::keeps_absent(&self.table.plan, side), stored)?,
            stored.clone(),
        ))
    }

    /// The source's cells that `convert` has to be run on before [`Column::find_pairs`].
    pub fn seed_cells(&self) -> Vec<Planted> {
        self.real(Side::Source)
            .into_iter()
            .chain(
                self.seeds
                    .iter()
                    .filter_map(|seed| self.cell(Side::Source, seed)),
            )
            .collect()
    }

    /// Every distinct cell of a side in the pairs so far.
    pub fn cells(&self, side: Side) -> Vec<Planted> {
        let of_pairs = self.choices.iter().flatten().map(|pair| &pair.cells[side]);
        let all = self
            .starts
            .iter()
            .filter_map(|start| start[side].as_ref())
            .chain(of_pairs);
        all.map(|(text, stored)| (text, stored))
            .collect::<IndexMap<_, _>>()
            .into_iter()
            .map(|(text, stored)| (text.clone(), stored.clone()))
            .collect()
    }

    pub fn convert(&self) -> Option<&'a Setting> {
        self.table.convert(self.index)
    }

    fn is_looked_up(&self) -> bool {
        self.plan.lookups.iter().any(Option::is_some)
    }

    /// Whether two cells keep the agreement. `None` where only the oracle can tell.
    fn agrees(&self, cells: Sides<&Planted>) -> Option<bool> {
        let source = if self.convert().is_some() {
            self.converted.get(&cells.source.0)?.clone()
        } else {
            self.value(Side::Source, cells.source)
        };
        (!self.is_looked_up()).then(|| {
            self.table
                .agreed_rule(self.index)
                .same(&source, &self.value(Side::Target, cells.target))
        })
    }

    fn start(&self, seed: &Value) -> Start {
        let source = self.cell(Side::Source, seed);
        let mapped = self
            .plan
            .rule
            .leeway
            .map
            .iter()
            .find(|(from, _)| from == seed)
            .map_or(seed, |(_, to)| to);
        let partner = if self.convert().is_some() {
            source
                .as_ref()
                .and_then(|(text, _)| self.converted.get(text))
        } else {
            Some(mapped)
        };
        let target = partner.and_then(|partner| self.cell(Side::Target, partner));
        let clash = source
            .as_ref()
            .zip(target.as_ref())
            .is_some_and(|(source, target)| self.agrees(Sides { source, target }) != Some(true));
        Sides {
            source,
            target: target.filter(|_| !clash),
        }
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

    /// What a kind on `side` starts from: that side's own value, or the other's where only that side can hold it.
    fn starting_value(&self, start: &Start, side: Side) -> Option<Value> {
        let other = start[side.other()]
            .as_ref()
            .filter(|_| self.convert().is_none())
            .map(|cell| self.value(side.other(), cell));
        start[side]
            .as_ref()
            .map(|cell| self.value(side, cell))
            .or(other)
    }

    fn pair(&self, kind: &'static str, side: Side, start: &Start, changed: &Value) -> Option<Pair> {
        let (changed, kept) = (self.cell(side, changed)?, start[side.other()].clone()?);
        if start[side]
            .as_ref()
            .is_some_and(|own| alike(&own.1, &changed.1))
        {
            return None;
        }
        let cells = if side == Side::Source {
            Sides {
                source: changed,
                target: kept,
            }
        } else {
            Sides {
                source: kept,
                target: changed,
            }
        };
        Some(Pair {
            kind,
            side,
            cells,
            was: start.source.clone().filter(|_| side == Side::Source),
        })
    }

    pub fn find_pairs(&mut self) {
        let made_up = self
            .seeds
            .iter()
            .filter(|_| !self.is_looked_up())
            .map(|seed| self.start(seed));
        self.starts = [Sides::new(|side| self.real(side))]
            .into_iter()
            .chain(made_up)
            .collect();
        // With SQL to aim at, every start is tried, to find one that the SQL is blind to.
        let wanted = if self.plan.settings.transforms.iter().any(Option::is_some)
            || self.convert().is_some()
        {
            usize::MAX
        } else {
            1
        };
        let mut choices = Vec::new();
        for side in [Side::Target, Side::Source] {
            // A made-up value of the neighbour's type, since a real one may be redacted.
            let next = self
                .table
                .plan
                .fields(side)
                .nth(self.fields[side].index + 1)
                .or(self.table.plan.fields(side).next());
            let next = next.and_then(|field| {
                seeds::hard(planted_type(field), &mut fastrand::Rng::with_seed(1))
                    .into_iter()
                    .next()
            });
            let context = self.context(side, next.as_ref().filter(|value| !value.is_null()));
            let values: Vec<_> = self
                .starts
                .iter()
                .filter_map(|start| Some((start, self.starting_value(start, side)?)))
                .collect();
            for kind in catalogue().filter(|kind| self.suits(kind)) {
                match kind.make {
                    Make::Change(change) => {
                        let changes = values.iter().filter_map(|(start, value)| {
                            Some((
                                start,
                                change(value, &context).filter(|changed| !alike(changed, value))?,
                            ))
                        });
                        let pairs = changes.filter_map(|(start, changed)| {
                            self.pair(kind.name, side, start, &changed)
                        });
                        let mut errors = 0;
                        let until_enough = |pair: &Pair| {
                            let more_wanted = errors < wanted;
                            errors += usize::from(kind.variant || self.is_error(pair));
                            more_wanted
                        };
                        choices.push(pairs.take_while(until_enough).collect());
                    }
                    Make::Edges(edges) => {
                        let near = values
                            .iter()
                            .enumerate()
                            .filter(|(place, (_, value))| *place < EDGE_STARTS || value.is_null())
                            .filter_map(|(_, (_, value))| edges(value, &context));
                        let pairs = near.flatten().filter_map(|(kept, changed)| {
                            self.edge(kind.name, side, &kept, &changed)
                        });
                        choices.extend(pairs.map(|pair| vec![pair]));
                    }
                    Make::Elsewhere => {}
                }
            }
        }
        self.choices = choices;
    }

    fn edge(&self, kind: &'static str, side: Side, kept: &Value, changed: &Value) -> Option<Pair> {
        let mut start = Start::default();
        start[side.other()] = self.cell(side.other(), kept);
        self.pair(kind, side, &start, changed)
            .filter(|_| !self.is_looked_up())
    }

    /// A type with no rule of its own can be given only NULL and values that it was seen to hold.
    pub fn suits(&self, kind: &Kind) -> bool {
        let opaque = self
            .fields
            .iter()
            .any(|field| *planted_type(field) == crate::value::Type::ServerText);
        match kind.family {
            _ if opaque => {
                ["value-to-null", "null-to-value", "next-row-value"].contains(&kind.name)
            }
            Family::Reference => self.referable.iter().any(|values| !values.is_empty()),
            Family::Document => self.plan.rule.documents,
            family => self
                .fields
                .iter()
                .any(|field| family.suits(planted_type(field))),
        }
    }

    /// Adds each value against what the SQL makes of it.
    pub fn aim_at_results(&mut self) {
        for side in Side::BOTH {
            let results = if side == Side::Source && self.convert().is_some() {
                vec![&self.transformed[side], &self.converted]
            } else {
                vec![&self.transformed[side]]
            };
            let made = |start: &Start| {
                results
                    .iter()
                    .filter_map(|results| results.get(&start[side].as_ref()?.0))
                    .cloned()
                    .collect::<Vec<_>>()
            };
            let pairs = self
                .starts
                .iter()
                .flat_map(|start| made(start).into_iter().map(move |result| (start, result)));
            let pairs: Vec<Pair> = pairs
                .flat_map(|(start, result)| {
                    Side::BOTH.map(|on| self.pair(TRANSFORMED.name, on, start, &result))
                })
                .flatten()
                .collect();
            self.choices.extend((!pairs.is_empty()).then_some(pairs));
        }
    }

    /// Whether `convert` gives one result for two source values that differ.
    fn is_lost_in_convert(&self, pair: &Pair) -> bool {
        let Some(was) = pair
            .was
            .as_ref()
            .filter(|_| self.convert().is_some() && !self.is_looked_up() && !self.has_companions)
        else {
            return false;
        };
        let own = self.plan.rule.among_sources();
        let results = self
            .converted
            .get(&was.0)
            .zip(self.converted.get(&pair.cells.source.0));
        results.is_some_and(|(one, other)| Rule::default().same(one, other))
            && !own.same(
                &self.value(Side::Source, was),
                &self.value(Side::Source, &pair.cells.source),
            )
    }

    fn is_error(&self, pair: &Pair) -> bool {
        self.agrees(pair.cells.each_ref()) != Some(true) || self.is_lost_in_convert(pair)
    }

    /// What the settings compare for a cell, if they see it.
    fn result(&self, side: Side, cell: &Planted) -> Option<Value> {
        match self.table.transform(self.index, side) {
            Some(_) => self.transformed[side].get(&cell.0).cloned(),
            None => Some(self.value(side, cell)),
        }
    }

    /// Whether an error looks as if it would pass. This only guides the choice: the comparison itself decides.
    fn slips(&self, pair: &Pair) -> bool {
        let rule = Rule {
            leeway: Leeway {
                within: self.plan.settings.tolerance.as_deref().cloned(),
                ..Leeway::default()
            },
            ..Rule::default()
        };
        let same = || {
            Sides::new(|side| self.result(side, &pair.cells[side]))
                .both()
                .is_some_and(|results| rule.same(&results.source, &results.target))
        };
        self.is_lost_in_convert(pair)
            || self.plan.settings.transforms.iter().any(Option::is_some)
                && same()
                && self.is_error(pair)
    }

    /// Errors made of any two cells that the SQL gives one result for.
    fn collisions(&self) -> Vec<Pair> {
        let name = |value: &Value| {
            value.decimal().map_or_else(
                || format!("{:?}{value}", value.kind()),
                |number| number.normalized().to_string(),
            )
        };
        let (mut by_result, mut by_conversion): (
            HashMap<String, Vec<Planted>>,
            HashMap<String, Planted>,
        ) = Default::default();
        let mut pairs = Vec::new();
        for source in self.cells(Side::Source) {
            if let Some(result) = self.converted.get(&source.0)
                && let Some(was) = by_conversion.insert(name(result), source.clone())
            {
                pairs.extend(self.cell(Side::Target, result).map(|target| Pair {
                    kind: COLLIDES.name,
                    side: Side::Source,
                    cells: Sides {
                        source: source.clone(),
                        target,
                    },
                    was: Some(was),
                }));
            }
            self.result(Side::Source, &source)
                .into_iter()
                .for_each(|result| {
                    by_result
                        .entry(name(&result))
                        .or_default()
                        .push(source.clone())
                });
        }
        for target in self.cells(Side::Target) {
            let sources = self
                .result(Side::Target, &target)
                .and_then(|result| by_result.get(&name(&result)))
                .into_iter()
                .flatten()
                .take(8);
            pairs.extend(sources.map(|source| Pair {
                kind: COLLIDES.name,
                side: Side::Target,
                cells: Sides {
                    source: source.clone(),
                    target: target.clone(),
                },
                was: None,
            }));
        }
        pairs
            .into_iter()
            .filter(|pair| self.slips(pair))
            .take(MAX_AIMED)
            .collect()
    }

    pub fn drafts(&self) -> Vec<Draft> {
        let has_sql = self.transformed.iter().any(|results| !results.is_empty())
            || !self.converted.is_empty();
        let seen = |pair: &&Pair| {
            Side::BOTH
                .into_iter()
                .all(|side| self.result(side, &pair.cells[side]).is_some())
        };
        let chosen = self.choices.iter().filter_map(|pairs| {
            let errors = || pairs.iter().filter(|pair| self.is_error(pair));
            pairs
                .iter()
                .find(|pair| has_sql && self.slips(pair))
                .or_else(|| errors().find(seen))
                .or_else(|| errors().next())
                .or(pairs.first())
        });
        let copied = self
            .starts
            .iter()
            .filter_map(|start| start.clone().both())
            .take(if has_sql { usize::MAX } else { 4 });
        let copied = copied.map(|cells| Pair {
            kind: UNCHANGED.name,
            side: Side::Target,
            cells,
            was: None,
        });
        let draft = |pair: Pair| {
            let mut draft = Draft {
                lost_in_convert: pair
                    .was
                    .clone()
                    .filter(|_| self.is_lost_in_convert(&pair))
                    .map(|(_, cell)| cell),
                ..Draft::new(pair.kind, Some(self.index), pair.side, &self.template)
            };
            draft.set(self.table, Side::Source, self.index, pair.cells.source);
            draft.set(self.table, Side::Target, self.index, pair.cells.target);
            draft
        };
        let collisions = if has_sql {
            self.collisions()
        } else {
            Vec::new()
        };
        let mut planted = std::collections::HashSet::new();
        let all = chosen.cloned().chain(collisions).chain(copied);
        all.filter(|pair| {
            planted.insert((
                pair.kind,
                pair.cells.source.0.clone(),
                pair.cells.target.0.clone(),
            ))
        })
        .map(draft)
        .collect()
    }
}
