//! Comparing all tables, several at a time, and rechecking those that differ.

use std::time::Duration;

use super::summary::{compare, summarize};
use super::unread::{only_in, undecided, without_rows};
use crate::base::{Limits, Located, Result, Side, TOOL, parallel};
use crate::compare::{
    Coverage, FindingSink, Mode, Purpose, RunResult, StagedTable, TableResult, ValueRoom,
};
use crate::config::Config;
use crate::engine::Engine;
use crate::live::{Rechecking, why_not_recheckable};
use crate::plan::{self, Account, Entry, Locations};

/// How often the differing keys are read again, and the pause before each time.
#[derive(Clone, Copy, Default)]
pub struct Rounds {
    pub count: u32,
    pub pause: Duration,
}

/// How far a table gets on a thread of its own.
enum Progress {
    /// It has yet to be compared, since a sink takes findings in the order of the tables.
    Loaded(Box<StagedTable>),
    Compared(Box<Compared>),
}

/// A table after its first reading.
struct Compared {
    result: TableResult,
    /// With this, the result is not final, and no finding has gone to the sink.
    rechecking: Option<Rechecking>,
}

impl Compared {
    fn finally(result: TableResult) -> Compared {
        Compared {
            result,
            rechecking: None,
        }
    }
}

/// Plans the tables called `only`, or all if that is empty. If the run is to speak for the whole
/// source, it also takes the account of that.
pub fn plan_with_account(
    locations: &Locations,
    only: &[Located<String>],
) -> Result<(Vec<Entry>, Option<Account>)> {
    let config = locations.config;
    let entries = plan::plan(locations, only)?;
    if only.is_empty()
        && let Some(file) = &config.accepted
    {
        file.check_tables(entries.iter().map(Entry::name))?;
    }
    if only.is_empty() && (config.tables.is_empty() || config.every_source_table) {
        let account = Account::take(locations, &entries)?;
        return Ok((entries, Some(account)));
    }
    Ok((entries, None))
}

/// With an `account`, the run speaks for the whole source, and each object that is unread is a
/// finding.
pub fn run(
    engine: &Engine,
    config: &Config,
    entries: &[Entry],
    account: Option<Account>,
    rounds: Rounds,
    mut sink: Option<&mut FindingSink>,
) -> Result<RunResult> {
    StagedTable::check_all(engine, entries)?;
    let mut compared = compare_all(engine, config, entries, rounds, sink.as_deref_mut())?;
    recheck(config, &mut compared, rounds);

    let mut tables = Vec::new();
    for Compared {
        mut result,
        rechecking,
    } in compared
    {
        if let Some(rechecking) = rechecking {
            let name = result.name.clone();
            result = rechecking
                .conclude(result, sink.as_deref_mut())
                .unwrap_or_else(|error| undecided(config, &name, error));
        }
        tables.push(result);
    }
    for (name, reason) in account
        .iter()
        .flat_map(|account| account.unreported(entries))
    {
        let result = only_in(Side::Source, name, reason.clone());
        pass_on(&result, sink.as_deref_mut())?;
        tables.push(result);
    }
    let account = Coverage::new(&tables, account);
    Ok(RunResult {
        format: 1,
        verdict: account.verdict(tables.iter().map(|table| table.verdict)),
        tables,
        account,
        skipped: Vec::new(),
        tool: TOOL.to_owned(),
        engine: engine.version(),
    })
}

fn compare_all(
    engine: &Engine,
    config: &Config,
    entries: &[Entry],
    rounds: Rounds,
    mut sink: Option<&mut FindingSink>,
) -> Result<Vec<Compared>> {
    let purpose = if rounds.count > 0 {
        Purpose::CompareAndReplay
    } else {
        Purpose::Compare
    };
    let has_sink = sink.is_some();
    let begin = |entry: &Entry| {
        let Some(plan) = entry.plan() else {
            return Ok(Progress::Compared(
                Compared::finally(without_rows(entry)?).into(),
            ));
        };
        let table = StagedTable::load(engine, plan, purpose)?;
        if has_sink {
            return Ok(Progress::Loaded(table.into()));
        }
        Ok(Progress::Compared(
            first_reading(&table, rounds, None)?.into(),
        ))
    };
    let mut finish = |progress: Result<Progress>| match progress? {
        Progress::Loaded(table) => first_reading(&table, rounds, sink.as_deref_mut()),
        Progress::Compared(compared) => {
            pass_on(&compared.result, sink.as_deref_mut())?;
            Ok(*compared)
        }
    };
    let mut all = Vec::new();
    let mut room = ValueRoom::of_report();
    parallel::in_order(
        entries,
        Limits::get().jobs,
        |entry| (entry, begin(entry)),
        |(entry, progress)| {
            let mut compared = finish(progress)
                .unwrap_or_else(|error| Compared::finally(undecided(config, entry.name(), error)));
            compared
                .result
                .findings
                .iter_mut()
                .for_each(|finding| room.fit(finding));
            all.push(compared);
            Result::Ok(())
        },
    )?;
    Ok(all)
}

/// Gives the sink the findings of a result that lists all it has.
fn pass_on(result: &TableResult, sink: Option<&mut FindingSink>) -> Result<()> {
    let Some(sink) = sink else { return Ok(()) };
    result
        .findings
        .iter()
        .try_for_each(|finding| sink.finding(&result.name, finding))
}

fn first_reading(
    table: &StagedTable,
    rounds: Rounds,
    sink: Option<&mut FindingSink>,
) -> Result<Compared> {
    let compared = compare_once(table, rounds, sink);
    // If a file has changed, that is the real cause of whatever else went wrong.
    table.check_unchanged()?;
    compared
}

fn compare_once(
    table: &StagedTable,
    rounds: Rounds,
    sink: Option<&mut FindingSink>,
) -> Result<Compared> {
    let diff = compare(table, Mode::Settings)?;
    let mut refusal = None;
    if rounds.count > 0 && diff.differing_rows > 0 {
        refusal = why_not_recheckable(&diff);
        if refusal.is_none() {
            let result = summarize(&diff, None)?;
            return Ok(Compared {
                result,
                rechecking: Some(Rechecking::new(&diff)?),
            });
        }
    }
    let mut result = summarize(&diff, sink)?;
    result.notes.extend(refusal.map(Into::into));
    Ok(Compared::finally(result))
}

/// Each round has new connections, which all tables share.
fn recheck(config: &Config, tables: &mut [Compared], rounds: Rounds) {
    let is_open = |table: &Compared| table.rechecking.as_ref().is_some_and(Rechecking::is_open);
    for _ in 0..rounds.count {
        if !tables.iter().any(is_open) {
            return;
        }
        std::thread::sleep(rounds.pause);
        let locations = Locations::new(config);
        for table in tables.iter_mut() {
            if let Some(rechecking) = &mut table.rechecking
                && rechecking.is_open()
                && let Err(error) = rechecking.round(&locations)
            {
                *table = Compared::finally(undecided(config, &table.result.name, error));
            }
        }
    }
}
