//! Getting an input's rows to the engine: all of them, or those that pairing leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use super::mode::{Mode, Purpose, identifying, is_compared};
use super::sampling::lot_of;
use super::settings::{Compiled, picks_in_target};
use super::spark::staging::stage_in_cluster;
use crate::base::{Error, FirstFailure, Limits, Result, Side, Sides, count, parallel, verbose};
use crate::config::Others;
use crate::connect::Input;
use crate::engine::{Engine, Staged};
use crate::pair::{
    self, ColumnUse, Kept, MAX_SAMPLED_ROWS, PairingRules, Replay, Scan, Scanned, WholeRows,
};
use crate::plan::{ColumnPlan, Field, TablePlan};
use crate::rows::{Encoder, LOTS, Row, RowNumber, Totals, cutoff_for, lot};
use crate::sql::Expr;
use crate::stage::names::ROW_NO;
use crate::stage::{ColumnSpec, Presence};
use crate::value::Value;

/// One side of a table, or a table that a lookup reads.
#[derive(Clone)]
pub struct SideRows {
    /// Counted over every row, whether it was staged or not.
    pub totals: Totals,
    /// What the engine judges. After pairing, that is only some rows, and only some of their cells.
    pub(super) judged: Staged,
    /// Whether pairing showed that no key repeats among the `judged` rows.
    pub(super) has_distinct_keys: bool,
    is_paired: bool,
    replay: Option<Arc<Replay>>,
    /// What pairing kept of the source's rows.
    whole: Option<Arc<WholeRows>>,
}

impl SideRows {
    /// Rows that are all staged already.
    pub fn of_staged(staged: Staged) -> SideRows {
        let filled = staged
            .columns
            .iter()
            .map(|column| column.stats.filled)
            .collect();
        SideRows {
            totals: Totals {
                rows: staged.rows,
                filled,
            },
            judged: staged,
            has_distinct_keys: false,
            is_paired: false,
            replay: None,
            whole: None,
        }
    }

    /// Reads one side by itself, for questions about its rows. It stages none until one is asked.
    pub fn read(engine: &Engine, plan: &TablePlan, side: Side) -> Result<SideRows> {
        let fields: Vec<&Field> = plan.fields(side).collect();
        if let Some(staged) = stage_in_cluster(engine, &plan.inputs[side], &fields, |_| true)? {
            return Ok(SideRows::of_staged(staged));
        }
        let failure = FirstFailure::default();
        let origins = fields.iter().map(|field| field.origin.clone()).collect();
        let input = &plan.inputs[side];
        let scan = Scan::new(
            input,
            origins,
            1,
            !input.can_rescan(),
            engine.progress(),
            &failure,
        );
        let scanned = scan.finish(vec![scan.read(0, |_| Ok(()))?]);
        let specs: Vec<_> = fields
            .iter()
            .map(|field| ColumnSpec::staged(&field.layout))
            .collect();
        Ok(SideRows::of_scanned(
            scanned,
            Staged::write(engine, &specs, |_| Ok(()))?,
        ))
    }

    /// Rows of which only `judged` were staged.
    fn of_scanned(scanned: Scanned, judged: Staged) -> SideRows {
        SideRows {
            totals: scanned.totals,
            judged,
            has_distinct_keys: false,
            is_paired: true,
            replay: scanned.replay.map(Into::into),
            whole: None,
        }
    }

    pub fn is_remote(&self) -> bool {
        self.judged.is_remote
    }

    /// The way to every row as it was read.
    pub fn replay(&self) -> Result<&Replay> {
        self.replay
            .as_deref()
            .ok_or_else(|| Error::bug("rows are needed again, and were not kept"))
    }

    /// Every row, with at least the cells of `columns`. It may have to read them again.
    pub fn every_row(&self, engine: &Engine, columns: &[usize]) -> Result<Staged> {
        if !self.is_paired {
            return Ok(self.judged.clone());
        }
        let replay = self.replay()?;
        Staged::write(engine, &self.specs_of(columns), |out| {
            replay.for_each(|number, row| out.row(number, row))
        })
    }

    /// The specs by which only `columns` are staged.
    fn specs_of(&self, columns: &[usize]) -> Vec<ColumnSpec> {
        let omitted = |layout| ColumnSpec {
            layout,
            presence: Presence::Omitted,
        };
        let mut specs: Vec<ColumnSpec> = self.judged.layouts().into_iter().map(omitted).collect();
        for &index in columns {
            specs[index].presence = Presence::Staged;
        }
        specs
    }

    /// For the source: at least the rows that were judged, with the true cells of `columns`.
    pub(super) fn whole_rows_with(&self, engine: &Engine, columns: &[usize]) -> Result<Staged> {
        let Some(whole) = &self.whole else {
            return Ok(self.judged.clone());
        };
        if !whole.has_judged() {
            return self.every_row(engine, columns);
        }
        Staged::write(engine, &self.specs_of(columns), |out| {
            whole.for_each(|number, row| out.row(number, row))
        })
    }

    /// For the source: visits the whole rows of a sample, and gives the cutoff of its lots. It also
    /// visits those of `numbers` that are at hand, as any row with a value finding is.
    pub fn sample_with(
        &self,
        engine: &Engine,
        numbers: &BTreeSet<RowNumber>,
        mut visit: impl FnMut(RowNumber, Row),
    ) -> Result<u64> {
        const MAX_SAMPLED_CELLS: usize = 400_000;
        if let Some(whole) = &self.whole {
            let wanted: foldhash::HashSet<RowNumber> = numbers.iter().copied().collect();
            whole.for_each(|number, row| {
                if lot(number) < whole.cutoff() || wanted.contains(&number) {
                    visit(number, row);
                }
                Ok(())
            })?;
            if !whole.has_judged() {
                let mut unsampled = numbers.clone();
                unsampled.retain(|number| lot(*number) >= whole.cutoff());
                self.replay()?.for_each_of(&unsampled, visit)?;
            }
            return Ok(whole.cutoff());
        }
        let columns: Vec<usize> = (0..self.judged.columns.len()).collect();
        let size = MAX_SAMPLED_ROWS.min(MAX_SAMPLED_CELLS / columns.len().max(1));
        let cutoff = cutoff_for(size as u64, self.totals.rows);
        let mut is_wanted = lot_of(ROW_NO.expr()).compare("<", Expr::integer(cutoff));
        if cutoff < LOTS && !numbers.is_empty() {
            is_wanted = is_wanted.or(engine
                .dialect()
                .is_among(ROW_NO.expr(), numbers.iter().copied()));
        }
        let mut encoder = Encoder::default();
        self.judged.for_each(
            engine,
            self.judged.table.select().filter(is_wanted),
            &columns,
            |number, cells| {
                encoder.clear();
                cells.iter().for_each(|cell| encoder.value(cell));
                visit(number, encoder.row());
                Ok(ControlFlow::Continue(()))
            },
        )?;
        Ok(cutoff)
    }

    /// Gives `visit` each stored cell of `columns`, with its column's place among them. Once it
    /// breaks for a column, it gets no more cells of that one.
    pub fn for_each_cell(
        &self,
        engine: &Engine,
        columns: &[usize],
        mut visit: impl FnMut(usize, &Value) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut open: Vec<usize> = (0..columns.len()).collect();
        if !self.is_paired {
            return self.judged.for_each(
                engine,
                self.judged.table.select(),
                columns,
                |_, cells| {
                    open.retain(|&place| visit(place, &cells[place]).is_continue());
                    Ok(if open.is_empty() {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    })
                },
            );
        }
        self.replay()?.for_each_chunk(|chunk| {
            let mut cells = Vec::new();
            for (_, row) in chunk.rows() {
                cells.clear();
                cells.extend(row);
                open.retain(|&place| visit(place, &cells[columns[place]].to_value()).is_continue());
            }
            Ok(())
        })
    }

    /// The whole rows with these `numbers`.
    pub fn fetch(
        &self,
        engine: &Engine,
        numbers: impl IntoIterator<Item = RowNumber>,
    ) -> Result<BTreeMap<RowNumber, Vec<Value>>> {
        let numbers: BTreeSet<RowNumber> = numbers.into_iter().collect();
        if self.is_paired
            || self
                .replay
                .as_ref()
                .is_some_and(|replay| replay.is_recorded())
        {
            return self.replay()?.fetch(&numbers);
        }
        let columns: Vec<usize> = (0..self.judged.columns.len()).collect();
        self.judged.fetch(engine, &numbers, &columns)
    }
}

/// What an input is read for, and which of its fields need what.
pub struct Request<'a> {
    pub input: &'a Input,
    pub fields: Vec<&'a Field>,
    /// For each field: whether SQL has to see every one of its cells, however large.
    pub is_seen_by_sql: Vec<bool>,
    /// For each field: whether anything rests on its values.
    pub matters: Vec<bool>,
    pub purpose: Purpose,
}

impl<'a> Request<'a> {
    fn scan(
        &self,
        engine: &'a Engine,
        partitions: usize,
        needs_replay: bool,
        failure: &'a FirstFailure,
    ) -> Scan<'a> {
        // Cases fetch a few rows many times, and a recording has them at hand.
        let records = self.purpose == Purpose::Search || needs_replay && !self.input.can_rescan();
        let origins = self
            .fields
            .iter()
            .map(|field| field.origin.clone())
            .collect();
        Scan::new(
            self.input,
            origins,
            partitions,
            records,
            engine.progress(),
            failure,
        )
    }

    fn spec(&self, engine: &Engine, field: &Field) -> ColumnSpec {
        let is_inline = self.is_seen_by_sql[field.index]
            || self.purpose == Purpose::Query
            || !engine.can_call_back();
        ColumnSpec {
            layout: field.layout.clone(),
            presence: if is_inline {
                Presence::Staged
            } else {
                Presence::StagedUpTo(engine.max_cell_bytes())
            },
        }
    }

    /// Stages every row.
    pub fn stage_all(&self, engine: &Engine, failure: &FirstFailure) -> Result<SideRows> {
        let matters = |field: &Field| self.matters[field.index];
        if let Some(staged) = stage_in_cluster(engine, self.input, &self.fields, matters)? {
            return Ok(SideRows::of_staged(staged));
        }
        let partitions = self.input.max_partitions(Limits::get().jobs);
        let scan = self.scan(
            engine,
            partitions,
            self.purpose == Purpose::CompareAndReplay,
            failure,
        );
        let specs: Vec<ColumnSpec> = self
            .fields
            .iter()
            .map(|field| self.spec(engine, field))
            .collect();
        let stage_partition = |index: usize| {
            let mut read = None;
            let staged = Staged::write(engine, &specs, |out| {
                read = Some(scan.read(index, |chunk| {
                    chunk
                        .rows()
                        .try_for_each(|(number, row)| out.row(number, row))
                })?);
                Ok(())
            });
            staged.map(|staged| (staged, read))
        };
        let mut parts = Vec::new();
        let mut reads = Vec::new();
        parallel::in_order(0..partitions, partitions, stage_partition, |result| {
            let (staged, read) = result?;
            parts.push(staged);
            reads.extend(read);
            Result::Ok(())
        })?;
        let scanned = scan.finish(reads);
        Ok(SideRows {
            totals: scanned.totals,
            judged: parts.remove(0).union(parts),
            has_distinct_keys: false,
            is_paired: false,
            replay: scanned.replay.map(Into::into),
            whole: None,
        })
    }
}

/// What a comparison for `purpose` needs of each column. `named` are those that any SQL names.
pub fn column_uses(plan: &TablePlan, named: &BTreeSet<usize>, purpose: Purpose) -> Vec<ColumnUse> {
    let usage = |(index, column): (usize, &ColumnPlan)| {
        let is_reshaped = column.settings.transforms.iter().any(Option::is_some)
            || column.convert().is_some()
            || column.has_lookup()
            || column.references.is_some()
            || !column.rule.leeway.map.is_empty();
        // The cells of an unchecked column are compared too, to count those that differ.
        let is_needed = purpose.allows(Mode::Agreement)
            || is_compared(column, Mode::Settings)
            || !column.is_promised();
        let is_followed = plan
            .follows
            .as_ref()
            .is_some_and(|own| own.columns.contains(&index));
        if is_reshaped || is_followed || named.contains(&index) {
            ColumnUse::Watched
        } else if column.is_paired() && is_needed {
            ColumnUse::Compared
        } else {
            ColumnUse::Unused
        }
    };
    plan.columns.iter().enumerate().map(usage).collect()
}

/// How the table's rows are paired, unless all of them have to be staged.
pub fn pairing_rules(
    engine: &Engine,
    plan: &TablePlan,
    compiled: &Compiled,
    uses: &[ColumnUse],
    purpose: Purpose,
) -> Option<PairingRules> {
    let key = identifying(plan, Mode::Settings);
    // With no key, an ignored column helps to pair rows in one mode and not in the other.
    let has_two_keys = purpose.allows(Mode::Agreement) && key != identifying(plan, Mode::Agreement);
    // Under these, a row may be extra or missing although the other side has its key, and its
    // finding needs every cell.
    let needs_whole_pairs = plan.others() == Some(Others::Absent)
        || picks_in_target(plan, &compiled.promised)
        || picks_in_target(plan, &compiled.filters);
    if purpose == Purpose::Query
        || engine.pairing_memory() == 0
        || has_two_keys
        || needs_whole_pairs
    {
        return None;
    }
    PairingRules::new(plan, &key, uses)
}

/// Reads both sides at once, and stages what pairing leaves of them.
pub fn stage_unpaired(
    engine: &Engine,
    plan: &TablePlan,
    rules: &PairingRules,
    requests: &Sides<Request>,
) -> Result<Sides<SideRows>> {
    let failure = FirstFailure::default();
    let partitions = plan
        .inputs
        .each_ref()
        .map(|input| input.max_partitions(Limits::get().jobs));
    let partitions = partitions.source.min(partitions.target);
    let scans = Sides::new(|side| {
        // A note on missing rows looks for them in the columns of the target's unique indexes.
        let has_unique_indexes =
            side == Side::Target && !plan.inputs.target.table.unique.is_empty();
        let needs_replay = requests[side].purpose != Purpose::Compare
            || rules.keys_may_repeat()
            || has_unique_indexes;
        requests[side].scan(engine, partitions, needs_replay, &failure)
    });
    let started = Instant::now();
    let (kept, scanned) = std::thread::scope(|scope| {
        // The engine takes a while to start, so it does that while the rest is read.
        let start_engine = move || _ = scope.spawn(|| engine.memory());
        pair::pair(
            rules,
            scans.each_ref(),
            engine.pairing_memory(),
            start_engine,
        )
    })?;
    verbose::step(
        &format!("dropped {}", count(kept.dropped_pairs, "identical pair")),
        started,
    );
    let stage = |side: Side| {
        stage_kept(
            engine,
            plan,
            side,
            &requests[side],
            &kept,
            scanned[side].replay.as_ref(),
        )
    };
    let judged = Sides::concurrently(stage).transpose()?;
    let has_distinct_keys = kept.has_only_single_pairs();
    let rows = |scanned, judged, whole| SideRows {
        has_distinct_keys,
        whole,
        ..SideRows::of_scanned(scanned, judged)
    };
    Ok(Sides {
        source: rows(scanned.source, judged.source, Some(Arc::new(kept.whole))),
        target: rows(scanned.target, judged.target, None),
    })
}

fn stage_kept(
    engine: &Engine,
    plan: &TablePlan,
    side: Side,
    request: &Request,
    kept: &Kept,
    replay: Option<&Replay>,
) -> Result<Staged> {
    let mut specs = Vec::new();
    for (index, column) in plan.columns.iter().enumerate() {
        let Some(field) = &column.fields[side] else {
            continue;
        };
        let mut spec = request.spec(engine, field);
        if !kept.has_column(index) {
            spec.presence = Presence::Identical;
        }
        specs.push(spec);
    }
    Staged::write(engine, &specs, |out| {
        kept.for_each(side, replay, |number, row| out.row(number, row))
    })
}
