//! Drafts the errors and correct variants of one column that both sides have.
//!
//! A *seed* is a value worth trying. Each seed gives a *start*: a cell for each side, such that the
//! two agree. `pairs` applies each kind of error to the starts, which gives *pairs* of cells that
//! could be planted. `sql` runs the column's SQL on those cells, and `choice` picks the pairs to
//! plant, preferring those that the SQL seems blind to.

mod choice;
mod pairs;
mod sql;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

pub use sql::aim;

use super::draft::Planted;
use super::pool::Results;
use super::seeds;
use super::template::Template;
use crate::base::{Result, Side, Sides};
use crate::compare::{Setting, StagedTable};
use crate::kinds::{Family, Kind};
use crate::plan::{ColumnPlan, Field};
use crate::testpack::cells::{self, planted_type};
use crate::testpack::queries;
use crate::value::{Rule, Type, Value};

/// How many of the literals in a column's SQL get seeds around them.
const MAX_LITERALS: usize = 64;

/// A cell on each side that can hold it, such that the two agree.
type Start = Sides<Option<Planted>>;

/// A cell for each side, which could be planted as a case.
#[derive(Clone)]
struct Pair {
    kind: &'static str,
    /// The side that was changed.
    side: Side,
    cells: Sides<Planted>,
    /// What the source held before, if it is the side that was changed.
    source_before: Option<Planted>,
}

/// A column, and what has been worked out so far about what to plant in it.
pub struct Column<'a> {
    table: &'a StagedTable,
    /// The column's position in the plan.
    pub index: usize,
    plan: &'a ColumnPlan,
    fields: Sides<&'a Field>,
    /// The rows to plant in. They hold a value in this column, if any template does.
    pub template: Arc<Template>,
    /// The column's value in each of the table's templates.
    other_rows: Sides<Vec<Value>>,
    /// Values that the column's lookup or reference finds a row for.
    referable: Sides<Vec<Value>>,
    /// Whether other compared columns are made of the same source value. If so, this column's own
    /// `convert` need not keep all of that value.
    has_companions: bool,
    seeds: Vec<Value>,
    starts: Vec<Start>,
    /// Lists of pairs, of each of which one is planted. A kind of error has one list for each side.
    /// A pair that has to be planted in any case has a list to itself.
    choices: Vec<Vec<Pair>>,
    /// What `convert` makes of the source's cells.
    converted: Results,
    /// What each side's transform makes of that side's cells.
    transformed: Sides<Results>,
}

impl<'a> Column<'a> {
    /// Gathers the column's seeds. `templates` must not be empty.
    pub fn new(
        table: &'a StagedTable,
        index: usize,
        fields: Sides<&'a Field>,
        templates: &[Arc<Template>],
        random: &mut fastrand::Rng,
    ) -> Result<Self> {
        let filled = templates.iter().find(|template| {
            Side::BOTH
                .into_iter()
                .filter(|side| table.plan.columns[index].is_stored_on(*side))
                .all(|side| !template.rows[side][fields[side].index].is_null())
        });
        let other_rows = Sides::new(|side| template_values(templates, side, fields[side]));
        let mut seeds = made_up_seeds(table, index, fields, random);
        seeds.extend(other_rows.source.iter().cloned());
        Ok(Column {
            template: filled.unwrap_or(&templates[0]).clone(),
            referable: Sides::try_new(|side| queries::reference_values(table, index, side, 2))?,
            table,
            index,
            plan: &table.plan.columns[index],
            fields,
            other_rows,
            has_companions: !queries::companions(table, index).is_empty(),
            seeds,
            starts: Vec::new(),
            choices: Vec::new(),
            converted: Results::new(),
            transformed: Sides::default(),
        })
    }

    /// Whether `kind` is one for this column's types.
    pub fn suits(&self, kind: &Kind) -> bool {
        let types = self.fields.map(planted_type);
        // A type with no rule of its own can be given only NULL and values it was seen to hold.
        if *types.source == Type::ServerText || *types.target == Type::ServerText {
            return ["value-to-null", "null-to-value", "next-row-value"].contains(&kind.name);
        }
        match kind.family {
            Family::Reference => self.referable.iter().any(|values| !values.is_empty()),
            Family::Document => self.plan.rule.documents,
            family => family.suits(types.source) || family.suits(types.target),
        }
    }

    fn convert(&self) -> Option<&'a Setting> {
        self.table.convert(self.index)
    }

    fn has_transform(&self) -> bool {
        self.plan.settings.transforms.iter().any(Option::is_some)
    }

    fn is_looked_up(&self) -> bool {
        self.plan.lookups.iter().any(Option::is_some)
    }

    /// `value` as a cell of `side`, if that side can hold it.
    fn cell(&self, side: Side, value: &Value) -> Option<Planted> {
        if !self.plan.is_stored_on(side) {
            return None;
        }
        let keeps_absent = cells::keeps_absent(&self.table.plan, side);
        cells::cell(self.fields[side], keeps_absent, value)
    }

    /// What a stored cell of `side` means.
    fn value(&self, side: Side, cell: &Planted) -> Value {
        self.fields[side].layout.interpret(&cell.1).into_owned()
    }

    /// The template's own cell, if a pack can spell it.
    fn template_cell(&self, side: Side) -> Option<Planted> {
        let field = self.fields[side];
        let stored = &self.template.rows[side][field.index];
        let text = cells::text_for(field, cells::keeps_absent(&self.table.plan, side), stored)?;
        Some((text, stored.clone()))
    }

    /// The source's cells that `convert` has to be run on before the starts can be found.
    fn seed_cells(&self) -> Vec<Planted> {
        let mut cells = Vec::new();
        cells.extend(self.template_cell(Side::Source));
        for seed in &self.seeds {
            cells.extend(self.cell(Side::Source, seed));
        }
        cells
    }

    /// Every distinct cell of a side in the starts and the pairs so far.
    fn distinct_cells(&self, side: Side) -> Vec<Planted> {
        let in_starts = self.starts.iter().filter_map(|start| start[side].as_ref());
        let in_pairs = self.choices.iter().flatten().map(|pair| &pair.cells[side]);
        let mut distinct = IndexMap::new();
        for (text, stored) in in_starts.chain(in_pairs) {
            distinct.insert(text, stored);
        }
        distinct
            .into_iter()
            .map(|(text, stored)| (text.clone(), stored.clone()))
            .collect()
    }

    /// Whether two cells are known to keep the agreement.
    ///
    /// Under a lookup, or where `convert` has given no result, only the oracle can tell.
    fn surely_agree(&self, source: &Planted, target: &Planted) -> bool {
        if self.is_looked_up() {
            return false;
        }
        let rule = self.table.agreed_rule(self.index);
        let target = self.value(Side::Target, target);
        if self.convert().is_some() {
            let converted = self.converted.get(&source.0);
            converted.is_some_and(|converted| rule.same(converted, &target))
        } else {
            rule.same(&self.value(Side::Source, source), &target)
        }
    }

    /// Whether the pair changes the source's value to another for which `convert` gives the same.
    fn is_lost_in_convert(&self, pair: &Pair) -> bool {
        let has_to_keep_all = self.convert().is_some() && self.plan.derive().is_none();
        if !has_to_keep_all || self.is_looked_up() || self.has_companions {
            return false;
        }
        let Some(before) = &pair.source_before else {
            return false;
        };
        let after = &pair.cells.source;
        let (Some(one), Some(other)) =
            (self.converted.get(&before.0), self.converted.get(&after.0))
        else {
            return false;
        };
        if !Rule::default().same(one, other) {
            return false;
        }
        let before = self.value(Side::Source, before);
        let after = self.value(Side::Source, after);
        !self.plan.rule.among_sources().same(&before, &after)
    }

    /// Whether the pair may break the agreement. The oracle has the last word.
    fn is_error(&self, pair: &Pair) -> bool {
        !self.surely_agree(&pair.cells.source, &pair.cells.target) || self.is_lost_in_convert(pair)
    }
}

/// What each template holds in `field`.
fn template_values(templates: &[Arc<Template>], side: Side, field: &Field) -> Vec<Value> {
    templates
        .iter()
        .map(|template| &template.rows[side][field.index])
        .map(|stored| field.layout.interpret(stored).into_owned())
        .collect()
}

/// The values of the agreement's `map`, hard values of each side's type, and values around the
/// literals of the column's SQL.
fn made_up_seeds(
    table: &StagedTable,
    index: usize,
    fields: Sides<&Field>,
    random: &mut fastrand::Rng,
) -> Vec<Value> {
    let map = &table.plan.columns[index].rule.leeway.map;
    let mut values: Vec<Value> = map.iter().map(|(from, _)| from.clone()).collect();

    let types = fields.map(planted_type);
    values.extend(seeds::hard(types.source, random));
    if types.target != types.source {
        values.extend(seeds::hard(types.target, random));
    }

    let settings = [
        table.transform(index, Side::Source),
        table.transform(index, Side::Target),
        table.convert(index),
    ];
    let literals: IndexSet<&String> = settings
        .into_iter()
        .flatten()
        .flat_map(|setting| &setting.expression.literals)
        .collect();
    for literal in literals.into_iter().take(MAX_LITERALS) {
        values.extend(seeds::around(literal, types.source));
    }
    values
}
