//! A planned table with both sides staged: every row and column, unaltered.

use std::borrow::Cow;
use std::sync::OnceLock;

use chrono_tz::Tz;

use super::lookup::StagedLookup;
use super::settings::Compiled;
use super::staging::{Failure, in_place, stage};
use super::{InputRead, Setting};
use crate::base::{Result, Side, Sides};
use crate::engine::{Engine, Staged};
use crate::plan::{Entry, Field, LookupPlan, TablePlan};
use crate::stage::SqlType;
use crate::value::{Rule, SideRule, TextRole, Type, moment, number};

/// What generated cases plant in a decimal that declares no limit.
const PLANTED_WHOLE_DIGITS: i64 = 18;

#[derive(Clone)]
pub struct StagedTable {
    pub engine: Engine,
    pub plan: TablePlan,
    pub rows: Sides<Staged>,
    pub(super) compiled: Compiled,
    pub(super) lookups: Vec<Sides<Option<StagedLookup>>>,
    pub(super) references: Vec<Option<StagedLookup>>,
    /// For each column: how many of the source's real references resolve, and how many dangle.
    reference_counts: Vec<OnceLock<Result<(u64, u64)>>>,
}

impl StagedTable {
    /// Finds the mistakes in every table's SQL before a row is staged.
    pub fn check_all(engine: &Engine, entries: &[Entry]) -> Result<()> {
        entries
            .iter()
            .filter_map(Entry::plan)
            .try_for_each(|plan| Compiled::new(engine, plan).map(drop))
    }

    pub fn load(engine: &Engine, plan: &TablePlan) -> Result<StagedTable> {
        engine.progress().step("reading", &plan.name);
        StagedTable::load_with(engine, plan, |side| {
            let layouts: Vec<_> = plan
                .fields(side)
                .map(|field| field.layout.clone())
                .collect();
            Staged::in_place(engine, &in_place(plan, side)?, &layouts)
        })
    }

    /// This table under `plan`, which differs only in reading its servers anew.
    pub(super) fn with_inputs(&self, plan: &TablePlan) -> Result<StagedTable> {
        let kept = |side: Side| {
            plan.inputs[side]
                .table
                .server
                .is_none()
                .then(|| self.rows[side].clone())
        };
        // Whether any reference resolves is a fact about the whole table, not about the rows read again.
        Ok(StagedTable {
            reference_counts: self.reference_counts.clone(),
            ..StagedTable::load_with(&self.engine, plan, kept)?
        })
    }

    /// It fails if any of its files has changed since it was opened. Call it after the last query.
    pub fn check_unchanged(&self) -> Result<()> {
        let lookups = self.looked_up_tables().map(|(_, lookup, _)| &lookup.input);
        self.plan
            .inputs
            .iter()
            .chain(lookups)
            .try_for_each(|input| input.table.check_unchanged())
    }

    /// `ready` gives the rows of a side that needs no reading.
    fn load_with(
        engine: &Engine,
        plan: &TablePlan,
        ready: impl Fn(Side) -> Option<Staged> + Sync,
    ) -> Result<StagedTable> {
        let (compiled, failure) = (Compiled::new(engine, plan)?, Failure::default());
        let named = Sides::new(|side| compiled.named_on(side));
        let fields = |side: Side| {
            let named = &named[side];
            plan.columns
                .iter()
                .enumerate()
                .filter_map(move |(index, column)| {
                    let matters = column.is_promised()
                        || column.settings.any()
                        || named.contains(&index)
                        || plan.key.contains(&index);
                    Some((column.fields[side].as_ref()?, matters))
                })
        };
        let read = |side: Side| {
            ready(side).map_or_else(
                || stage(engine, &plan.inputs[side], fields(side), &failure),
                Ok,
            )
        };
        let rows = Sides::concurrently(read).transpose()?;
        let load = |lookup: &Option<LookupPlan>| {
            lookup
                .as_ref()
                .map(|lookup| StagedLookup::load(engine, lookup))
                .transpose()
        };
        let mut table = StagedTable {
            lookups: plan
                .columns
                .iter()
                .map(|column| Sides::try_new(|side| load(&column.lookups[side])))
                .collect::<Result<_>>()?,
            references: plan
                .columns
                .iter()
                .map(|column| load(&column.references))
                .collect::<Result<_>>()?,
            reference_counts: plan.columns.iter().map(|_| OnceLock::new()).collect(),
            engine: engine.clone(),
            plan: plan.clone(),
            rows,
            compiled,
        };
        table.widen()?;
        Ok(table)
    }

    /// Restages the columns that settings name, where the data has more digits than their usual SQL type.
    fn widen(&mut self) -> Result<()> {
        let named: Vec<usize> = Side::BOTH
            .into_iter()
            .flat_map(|side| self.compiled.named_on(side))
            .collect();
        for index in std::collections::BTreeSet::from_iter(named) {
            let mut plan = self.plan.clone();
            let wider = Sides::try_new(|side| {
                plan.columns[index].fields[side]
                    .as_ref()
                    .map_or(Ok(None), |field| self.wider_type(side, field))
            })?;
            for side in Side::BOTH {
                plan.columns[index].fields[side]
                    .iter_mut()
                    .zip(wider[side])
                    .for_each(|(field, sql)| field.layout.sql = sql);
            }
            // If the SQL does not take the wider type, those cells skip it and are compared by the agreement.
            let Some(compiled) = wider
                .iter()
                .any(Option::is_some)
                .then(|| Compiled::new(&self.engine, &plan).ok())
                .flatten()
            else {
                continue;
            };
            for side in Side::BOTH.into_iter().filter(|side| wider[*side].is_some()) {
                self.rows[side] = self.rows[side].restaged(
                    &self.engine,
                    &plan
                        .fields(side)
                        .map(|field| field.layout.clone())
                        .collect::<Vec<_>>(),
                )?;
            }
            (self.plan, self.compiled) = (plan, compiled);
        }
        Ok(())
    }

    fn wider_type(&self, side: Side, field: &Field) -> Result<Option<SqlType>> {
        let (rows, layout) = (&self.rows[side], &field.layout);
        if rows.columns[field.index].stats.unrepresentable == 0 {
            return Ok(None);
        }
        let (mut whole, mut fractions, mut finer, mut in_range) =
            (PLANTED_WHOLE_DIGITS, Vec::new(), false, true);
        rows.each(&self.engine, &[field.index], "", |_, cells| {
            for value in cells.iter().map(|cell| layout.interpret(cell)) {
                if let Some(exact) = value.decimal() {
                    whole = Some(number::whole_digits(&exact))
                        .filter(|digits| *digits <= 29)
                        .map_or(whole, |digits| whole.max(digits));
                    fractions.extend(
                        Some(number::fraction_digits(&exact))
                            .filter(|digits| !fractions.contains(digits)),
                    );
                } else if let Some(nanos) = value.wall_nanos() {
                    finer |= nanos % moment::MICROSECOND != 0;
                    in_range &= i64::try_from(nanos).is_ok();
                }
            }
            Ok(true)
        })?;
        let scale = fractions
            .into_iter()
            .filter(|digits| whole + digits <= SqlType::MAX_DIGITS.into())
            .max()
            .unwrap_or(0) as u8;
        Ok(match layout.sql {
            SqlType::OPEN_DECIMAL if scale > 9 => Some(SqlType::Decimal {
                precision: SqlType::MAX_DIGITS,
                scale,
            }),
            SqlType::Integer
                if layout.value_type == Type::WHOLE && whole > PLANTED_WHOLE_DIGITS =>
            {
                Some(SqlType::Decimal {
                    precision: SqlType::MAX_DIGITS,
                    scale: 0,
                })
            }
            SqlType::Timestamp if finer && in_range => Some(SqlType::TimestampNanos),
            _ => None,
        })
    }

    /// Where a column's source values point, for `dangling_is_null`.
    pub(super) fn referenced(&self, index: usize) -> Option<&StagedLookup> {
        self.references[index]
            .as_ref()
            .or(self.lookups[index].source.as_ref())
    }

    /// How many of the source's references resolve, and how many dangle.
    pub(super) fn reference_counts(&self, index: usize) -> Result<(u64, u64)> {
        let count = || {
            let Some((lookup, field)) = self
                .referenced(index)
                .zip(self.plan.columns[index].fields.source.as_ref())
            else {
                return Ok((0, 0));
            };
            let resolved = lookup.resolve(&self.engine, &self.rows.source, field)?;
            let counts = self.engine.numbers(&format!(
                "SELECT count_if(NOT lost), count_if(lost) FROM {}",
                resolved.name
            ))?;
            Ok(counts
                .first()
                .map_or((0, 0), |[found, lost]| (*found, *lost)))
        };
        self.reference_counts[index].get_or_init(count).clone()
    }

    /// The columns under `dangling_is_dropped`. Like `dangling_is_null`, it excuses nothing if no reference resolves.
    pub(super) fn dropping_columns(&self) -> Result<Vec<usize>> {
        let agreed = (0..self.plan.columns.len())
            .filter(|&index| self.plan.columns[index].dangling_is_dropped());
        agreed
            .filter_map(|index| {
                self.reference_counts(index)
                    .map(|(resolved, _)| (resolved > 0).then_some(index))
                    .transpose()
            })
            .collect()
    }

    /// Some values that a side of the column can hold and find a row for.
    pub fn reference_values(
        &self,
        index: usize,
        side: Side,
        most: usize,
    ) -> Result<Vec<crate::value::Value>> {
        let lookup = if side == Side::Source {
            self.lookups[index]
                .source
                .as_ref()
                .or(self.references[index].as_ref())
        } else {
            self.lookups[index].target.as_ref()
        };
        lookup.map_or(Ok(Vec::new()), |lookup| {
            lookup.some_matches(&self.engine, most)
        })
    }

    /// Each table that a lookup or reference reads, with the name of its column.
    pub fn looked_up_tables(&self) -> impl Iterator<Item = (&str, &LookupPlan, &Staged)> {
        self.plan
            .column_names()
            .zip(&self.lookups)
            .zip(&self.references)
            .flat_map(|((name, lookups), references)| {
                lookups
                    .iter()
                    .chain([references])
                    .flatten()
                    .map(move |lookup| (name, &lookup.plan, &lookup.rows))
            })
    }

    pub fn transform(&self, index: usize, side: Side) -> Option<&Setting> {
        self.compiled.transforms[index][side].as_ref()
    }

    pub fn convert(&self, index: usize) -> Option<&Setting> {
        self.compiled.converts[index].as_ref()
    }

    /// The rule for a column's values once any `convert` has applied.
    pub fn agreed_rule(&self, index: usize) -> Cow<'_, Rule> {
        let mut rule = Cow::Borrowed(&self.plan.columns[index].rule);
        if self.convert(index).is_some() {
            rule.to_mut().sides.source = SideRule {
                zone: Tz::UTC,
                text: TextRole::Column,
            };
            rule.to_mut().documents = false;
        }
        rule
    }

    pub fn filter(&self, side: Side) -> Option<&Setting> {
        self.compiled.filters[side].as_ref()
    }

    pub fn promise(&self, side: Side) -> Option<&Setting> {
        self.compiled.promised[side].as_ref()
    }

    /// Whether the comparison under the settings can differ from that under the agreement.
    pub fn has_settings(&self) -> bool {
        let of_column = |column: &crate::plan::ColumnPlan| {
            column.settings.any() || column.ignored.is_some() && column.is_promised()
        };
        self.plan.settings.allowed() > 0
            || self.compiled.filters.iter().any(Option::is_some)
            || self.plan.columns.iter().any(of_column)
    }

    pub fn inputs_read(&self) -> Sides<InputRead> {
        Sides::new(|side| {
            let input = &self.plan.inputs[side];
            let each = input
                .nested
                .as_ref()
                .filter(|nested| nested.each.levels() > 0)
                .map(|nested| nested.each.to_string());
            InputRead {
                object: input.table.label.clone(),
                each,
                server: input.table.server.clone(),
                as_of: input.table.as_of.clone(),
                rows: self.rows[side].rows,
            }
        })
    }
}
