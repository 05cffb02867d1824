//! A planned table whose two sides have been read.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use chrono_tz::Tz;

use super::lookup::{LOST, StagedLookup};
use super::mode::{Mode, Purpose, identifying};
use super::parents::Parents;
use super::reading::{self, Request, SideRows};
use super::result::InputRead;
use super::settings::{Compiled, Setting, picks_in_target};
use super::widen::wider_type;
use crate::base::{Error, FirstFailure, Result, Side, Sides, verbose};
use crate::connect::Partition;
use crate::engine::{Engine, Staged};
use crate::pair::{self, ColumnUse, Narrowed};
use crate::plan::{ColumnPlan, Entry, Field, LookupPlan, TablePlan};
use crate::rows::RowWriter;
use crate::sql::Expr;
use crate::stage::ColumnSpec;
use crate::value::{Rule, SideRule, TextRole, Value};

/// How many of the source's real references in a column find their row, and how many do not.
#[derive(Clone, Copy, Default)]
pub struct ReferenceCounts {
    pub resolved: u64,
    pub dangling: u64,
}

#[derive(Clone)]
pub struct StagedTable {
    pub engine: Engine,
    pub plan: TablePlan,
    pub rows: Sides<SideRows>,
    pub(super) purpose: Purpose,
    /// Every row, with the columns that bear on which rows pair. `None` unless it was read for a
    /// purpose that searches.
    searchable: Option<Sides<Staged>>,
    pub(super) compiled: Compiled,
    /// For each column of the plan.
    pub(super) lookups: Vec<Sides<Option<StagedLookup>>>,
    pub(super) references: Vec<Option<StagedLookup>>,
    reference_counts: Vec<OnceLock<Result<ReferenceCounts>>>,
    /// What digests showed, if they were used. All that gives rows then gives only those that were
    /// fetched, unless it says otherwise. The totals are of all.
    pub narrowed: Option<Arc<Narrowed>>,
    /// The rows of the table that it follows.
    pub parents: Option<Arc<Parents>>,
}

impl StagedTable {
    /// Finds the mistakes in every table's SQL before a row is read, and tells the progress how many
    /// rows there will be.
    pub fn check_all(engine: &Engine, entries: &[Entry]) -> Result<()> {
        let plans = entries.iter().filter_map(Entry::plan);
        for plan in plans.clone() {
            Compiled::new(engine, plan)?;
        }
        // One side tells about as much of the other's size as its own catalog would.
        let estimates = plans.map(|plan| {
            plan.inputs
                .iter()
                .filter_map(|input| input.estimated_rows())
                .max()
        });
        if let Some(rows) = estimates.sum::<Option<u64>>() {
            engine.progress().expect_rows(2 * rows);
        }
        Ok(())
    }

    pub fn load(engine: &Engine, plan: &TablePlan, purpose: Purpose) -> Result<StagedTable> {
        engine.progress().step("reading", &plan.name);
        if purpose != Purpose::Query {
            let uses = reading::column_uses(plan, &Compiled::new(engine, plan)?.named(), purpose);
            let needs_sample = purpose == Purpose::Search;
            if let Some(narrowed) = pair::narrow(plan, &uses, engine.digests(), needs_sample)? {
                return StagedTable::load_narrowed(engine, plan, purpose, narrowed);
            }
        }
        StagedTable::load_with(engine, plan, purpose, Sides::default())
    }

    /// Counts the rows of a table that digests could pair, and fetches none.
    pub fn load_totals(engine: &Engine, plan: &TablePlan) -> Result<StagedTable> {
        engine.progress().step("counting", &plan.name);
        StagedTable::load_narrowed(engine, plan, Purpose::Compare, pair::without_rows(plan)?)
    }

    fn load_narrowed(
        engine: &Engine,
        plan: &TablePlan,
        purpose: Purpose,
        narrowed: Narrowed,
    ) -> Result<StagedTable> {
        let mut plan = plan.clone();
        plan.inputs = narrowed.inputs.clone();
        let mut table = StagedTable::load_with(engine, &plan, purpose, Sides::default())?;
        for side in Side::BOTH {
            let (fetched, all) = (narrowed.fetched[side], &narrowed.totals[side]);
            pair::check_count(&plan.inputs[side], table.row_count(side), fetched)?;
            engine.progress().add_rows(all.rows - fetched);
            table.rows[side].totals = all.clone();
        }
        table.narrowed = Some(Arc::new(narrowed));
        Ok(table)
    }

    /// This table under `plan`, which differs only in reading its servers anew. A side that has
    /// rows in `ready` is not read again.
    pub fn reloaded(&self, plan: &TablePlan, ready: Sides<Option<&Staged>>) -> Result<StagedTable> {
        Ok(StagedTable {
            // Whether any reference resolves is a fact about the whole table, and not about the
            // rows that are read again.
            reference_counts: self.reference_counts.clone(),
            ..StagedTable::load_with(&self.engine, plan, Purpose::Query, ready)?
        })
    }

    /// Lets go of all its rows, for a table that is kept only to be [`StagedTable::reloaded`].
    pub fn forget_rows(&mut self) -> Result<()> {
        for side in Side::BOTH {
            let specs: Vec<_> = self
                .plan
                .fields(side)
                .map(|field| ColumnSpec::staged(&field.layout))
                .collect();
            self.rows[side] = SideRows::of_staged(Staged::write(&self.engine, &specs, |_| Ok(()))?);
        }
        self.searchable = None;
        Ok(())
    }

    fn load_with(
        engine: &Engine,
        plan: &TablePlan,
        purpose: Purpose,
        ready: Sides<Option<&Staged>>,
    ) -> Result<StagedTable> {
        let started = Instant::now();
        let compiled = Compiled::new(engine, plan)?;
        let uses = reading::column_uses(plan, &compiled.named(), purpose);
        let requests = Sides::new(|side| request(plan, side, &uses, purpose));
        let rows = match reading::pairing_rules(engine, plan, &compiled, &uses, purpose) {
            Some(rules) => reading::stage_unpaired(engine, plan, &rules, &requests)?,
            None => {
                let failure = FirstFailure::default();
                let stage = |side: Side| match ready[side] {
                    Some(staged) => Ok(SideRows::of_staged(staged.clone())),
                    None => requests[side].stage_all(engine, &failure),
                };
                Sides::concurrently(stage).transpose()?
            }
        };
        let load = |lookup: &Option<LookupPlan>| match lookup {
            Some(lookup) => StagedLookup::load(engine, lookup, purpose).map(Some),
            None => Ok(None),
        };
        let mut table = StagedTable {
            engine: engine.clone(),
            plan: plan.clone(),
            rows,
            purpose,
            searchable: None,
            compiled,
            lookups: Vec::new(),
            references: Vec::new(),
            reference_counts: vec![OnceLock::new(); plan.columns.len()],
            narrowed: None,
            parents: None,
        };
        if let Some(follows) = &plan.follows {
            table.parents = Some(Arc::new(Parents::load(engine, follows)?));
        }
        for column in &plan.columns {
            table
                .lookups
                .push(Sides::try_new(|side| load(&column.lookups[side]))?);
            table.references.push(load(&column.references)?);
        }
        table.widen()?;
        if matches!(purpose, Purpose::Search | Purpose::Query) {
            let searchable = Sides::concurrently(|side| table.searchable_with(side, &[]));
            table.searchable = Some(searchable.transpose()?);
        }
        verbose::step(&format!("loaded {}", plan.name), started);
        Ok(table)
    }

    /// The columns that [`StagedTable::searchable`] has.
    pub(super) fn searchable_columns(&self) -> BTreeSet<usize> {
        let uses = reading::column_uses(&self.plan, &self.compiled.named(), self.purpose);
        let mut wanted = BTreeSet::from_iter(identifying(&self.plan, Mode::Agreement));
        for (index, column) in self.plan.columns.iter().enumerate() {
            if uses[index] == ColumnUse::Watched || column.settings.any() {
                wanted.insert(index);
            }
        }
        wanted
    }

    /// Every row of `side`, with the columns of [`StagedTable::searchable`] and `more`.
    pub fn searchable_with(&self, side: Side, more: &[usize]) -> Result<Staged> {
        let mut wanted = self.searchable_columns();
        wanted.extend(more);
        let fields: Vec<&Field> = wanted
            .iter()
            .filter_map(|&index| self.plan.columns[index].fields[side].as_ref())
            .collect();
        self.every_row(side, &fields)
    }

    /// Restages the columns that SQL names, where the data has more digits than their usual type.
    fn widen(&mut self) -> Result<()> {
        for index in self.compiled.named() {
            let wider = Sides::try_new(|side| match &self.plan.columns[index].fields[side] {
                Some(field) => wider_type(&self.engine, &self.rows[side].judged, field.index),
                None => Ok(None),
            })?;
            if wider.iter().all(Option::is_none) {
                continue;
            }
            let mut plan = self.plan.clone();
            for side in Side::BOTH {
                if let (Some(field), Some(sql)) =
                    (&mut plan.columns[index].fields[side], wider[side])
                {
                    field.layout.sql = sql;
                }
            }
            // If the SQL does not take the wider type, those cells skip it, and are compared by
            // the agreement.
            let Ok(compiled) = Compiled::new(&self.engine, &plan) else {
                continue;
            };
            for side in Side::BOTH.into_iter().filter(|side| wider[*side].is_some()) {
                let layouts: Vec<_> = plan
                    .fields(side)
                    .map(|field| field.layout.clone())
                    .collect();
                self.rows[side].judged = self.rows[side].judged.restaged(&self.engine, &layouts)?;
            }
            self.plan = plan;
            self.compiled = compiled;
        }
        Ok(())
    }

    /// Fails if any of its files has changed since it was opened. Call it after the last query.
    pub fn check_unchanged(&self) -> Result<()> {
        if let Some(parents) = &self.parents {
            parents.table.check_unchanged()?;
        }
        let lookups = self
            .looked_up_tables()
            .map(|(_, lookup)| &lookup.plan.input);
        self.plan
            .inputs
            .iter()
            .chain(lookups)
            .try_for_each(|input| input.table.check_unchanged())
    }

    /// Whether either side's rows stay in a cluster.
    pub fn is_remote(&self) -> bool {
        self.rows.iter().any(SideRows::is_remote)
    }

    pub fn row_count(&self, side: Side) -> u64 {
        self.rows[side].totals.rows
    }

    /// How many of a field's cells are neither NULL nor absent.
    pub fn filled(&self, side: Side, field: &Field) -> u64 {
        self.rows[side].totals.filled[field.index]
    }

    /// Every row of each side, with at least its key and each column that has a setting, that SQL
    /// names, or that is looked up.
    pub fn searchable(&self) -> Result<&Sides<Staged>> {
        self.searchable
            .as_ref()
            .ok_or_else(|| Error::bug("a table was searched that was not read for that"))
    }

    /// Every row of `side`, with at least the cells of `fields`.
    pub fn every_row(&self, side: Side, fields: &[&Field]) -> Result<Staged> {
        let columns: Vec<usize> = fields.iter().map(|field| field.index).collect();
        if let Some(searchable) = &self.searchable
            && columns
                .iter()
                .all(|&index| searchable[side].columns[index].presence.is_staged())
        {
            return Ok(searchable[side].clone());
        }
        self.rows[side].every_row(&self.engine, &columns)
    }

    /// Visits the stored cells of `field` in all rows, fetched or not, in no order.
    pub fn for_each_cell(
        &self,
        side: Side,
        field: &Field,
        mut visit: impl FnMut(&Value) -> ControlFlow<()>,
    ) -> Result<()> {
        if self.narrowed.is_none() {
            return self.rows[side]
                .for_each_cell(&self.engine, &[field.index], |_, cell| visit(cell));
        }
        let mut flow = ControlFlow::Continue(());
        let mut out = RowWriter::new(1, 0, |chunk| {
            let mut cells = chunk.rows().flat_map(|(_, row)| row);
            if flow.is_continue() {
                flow = cells.try_for_each(|cell| visit(&cell.to_value()));
            }
            Ok(())
        });
        let origins = std::slice::from_ref(&field.origin);
        self.plan.inputs[side]
            .whole()
            .scan(origins, Partition::WHOLE, &mut out)?;
        out.finish().map(drop)
    }

    /// The table that a column's source values point into, for agreements on dangling references.
    pub fn referenced(&self, index: usize) -> Option<&StagedLookup> {
        self.references[index]
            .as_ref()
            .or(self.lookups[index].source.as_ref())
    }

    pub fn lookup(&self, index: usize, side: Side) -> Option<&StagedLookup> {
        self.lookups[index][side].as_ref()
    }

    pub fn reference_counts(&self, index: usize) -> Result<ReferenceCounts> {
        self.reference_counts[index]
            .get_or_init(|| self.count_references(index))
            .clone()
    }

    fn count_references(&self, index: usize) -> Result<ReferenceCounts> {
        let (Some(lookup), Some(field)) = (
            self.referenced(index),
            &self.plan.columns[index].fields.source,
        ) else {
            return Ok(ReferenceCounts::default());
        };
        // Pairing keeps every cell of a column that is looked up.
        let looked_up = lookup.resolve(&self.engine, &self.rows.source.judged, field)?;
        let counts =
            [!LOST.is_set(), LOST.is_set()].map(|which| Expr::from(which).apply("count_if"));
        let counts = self
            .engine
            .numbers(looked_up.table.select().columns(counts))?;
        let [resolved, dangling] = counts.first().copied().unwrap_or_default();
        Ok(ReferenceCounts { resolved, dangling })
    }

    /// The columns under `dangling_is_dropped`. Like `dangling_is_null`, that excuses nothing if no
    /// reference resolves.
    pub fn dropping_columns(&self) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        for (index, column) in self.plan.columns.iter().enumerate() {
            if column.dangling_is_dropped() && self.reference_counts(index)?.resolved > 0 {
                columns.push(index);
            }
        }
        Ok(columns)
    }

    /// Each table that a lookup or reference reads, with the name of its column.
    pub fn looked_up_tables(&self) -> impl Iterator<Item = (&str, &StagedLookup)> {
        self.plan
            .column_names()
            .enumerate()
            .flat_map(|(index, name)| {
                let lookups = self.lookups[index].iter().chain([&self.references[index]]);
                let steps = lookups.flatten().flat_map(StagedLookup::steps);
                steps.map(move |lookup| (name, lookup))
            })
    }

    pub fn transform(&self, index: usize, side: Side) -> Option<&Setting> {
        self.compiled.transforms[index][side].as_ref()
    }

    pub fn convert(&self, index: usize) -> Option<&Setting> {
        self.compiled.converts[index].as_ref()
    }

    /// Whether a `derive` reads the column, which then needs no partner.
    pub fn feeds_derive(&self, index: usize) -> bool {
        self.compiled.feeds_derive(&self.plan, index)
    }

    /// Whether the agreed `where` picks the source's rows by a column that only the target has.
    pub fn promise_picks_in_target(&self) -> bool {
        picks_in_target(&self.plan, &self.compiled.promised)
    }

    /// As [`StagedTable::promise_picks_in_target`], for the `where` of the settings.
    pub fn filter_picks_in_target(&self) -> bool {
        picks_in_target(&self.plan, &self.compiled.filters)
    }

    /// The `where` of the settings.
    pub fn filter(&self, side: Side) -> Option<&Setting> {
        self.compiled.filters[side].as_ref()
    }

    /// The `where` of the agreement.
    pub fn promise(&self, side: Side) -> Option<&Setting> {
        self.compiled.promised[side].as_ref()
    }

    /// The rule for a column's values once any `convert` has applied.
    pub fn agreed_rule(&self, index: usize) -> Cow<'_, Rule> {
        let mut rule = Cow::Borrowed(&self.plan.columns[index].rule);
        if self.convert(index).is_some() {
            use_for_result(rule.to_mut(), Side::Source);
        }
        rule
    }

    /// Whether the comparison under the settings can differ from that under the agreement.
    pub fn has_settings(&self) -> bool {
        let has_any = |column: &ColumnPlan| {
            column.settings.any() || column.ignored.is_some() && column.is_promised()
        };
        self.plan.settings.allowed() > 0
            || self.compiled.filters.iter().any(Option::is_some)
            || self.plan.columns.iter().any(has_any)
    }

    pub fn inputs_read(&self) -> Sides<InputRead> {
        Sides::new(|side| {
            let input = &self.plan.inputs[side];
            let each = input.nested.as_ref().map(|nested| &nested.each);
            InputRead {
                object: input.table.label.clone(),
                each: each
                    .filter(|each| each.levels() > 0)
                    .map(ToString::to_string),
                server: input.table.server.clone(),
                as_of: input.table.as_of.clone(),
                rows: self.row_count(side),
                fetched_rows: self
                    .narrowed
                    .as_ref()
                    .map(|narrowed| narrowed.fetched[side]),
            }
        })
    }
}

/// Changes `rule` for a side whose values are the results of SQL. Those are in UTC, and have no
/// absent field and no ObjectId, so they are compared as a table's cells are.
pub(super) fn use_for_result(rule: &mut Rule, side: Side) {
    rule.sides[side] = SideRule {
        zone: Tz::UTC,
        text: TextRole::Column,
    };
    rule.documents = false;
}

fn request<'a>(
    plan: &'a TablePlan,
    side: Side,
    uses: &[ColumnUse],
    purpose: Purpose,
) -> Request<'a> {
    let mut request = Request {
        input: &plan.inputs[side],
        fields: Vec::new(),
        is_seen_by_sql: Vec::new(),
        matters: Vec::new(),
        purpose,
    };
    for (index, column) in plan.columns.iter().enumerate() {
        let Some(field) = &column.fields[side] else {
            continue;
        };
        let is_watched = uses[index] == ColumnUse::Watched;
        let is_in_key = plan.key.is_empty() || plan.key.contains(&index);
        request.fields.push(field);
        request.is_seen_by_sql.push(is_watched || is_in_key);
        request
            .matters
            .push(column.is_promised() || column.settings.any() || is_watched);
    }
    request
}
