//! Comparing all tables, several at a time, and rechecking those that differ.

use std::time::Duration;

use super::resume::{Checkpoint, Checkpoints, Kept};
use super::summary::{compare, summarize};
use super::unread::{only_in, undecided, without_rows};
use crate::base::{Error, Limits, Located, Result, Side, TOOL, parallel};
use crate::compare::{
    Coverage, FindingSink, Mode, Purpose, RunResult, StagedTable, TableResult, ValueRoom, Verdict,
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

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub rounds: Rounds,
    /// Under `--resume`.
    pub checkpoints: Option<&'a Checkpoints>,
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
    /// Why the rechecks ended early.
    failure: Option<Error>,
}

impl Compared {
    fn finally(result: TableResult) -> Compared {
        Compared {
            result,
            rechecking: None,
            failure: None,
        }
    }

    fn is_open(&self) -> bool {
        self.failure.is_none() && self.rechecking.as_ref().is_some_and(Rechecking::is_open)
    }

    /// The final result. A recheck that fails decides nothing, but what was found before still shows.
    fn conclude(self, config: &Config, sink: Option<&mut FindingSink>) -> TableResult {
        let Some(rechecking) = self.rechecking else {
            return self.result;
        };
        let (mut result, failure) = match rechecking.conclude(self.result.clone(), sink) {
            Ok(result) => (result, self.failure),
            Err(error) => (self.result, self.failure.or(Some(error))),
        };
        if let Some(error) = failure {
            result.verdict = Verdict::Undecided;
            result.error = undecided(config, &result.name, error).error;
        }
        result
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
    options: Options,
    mut sink: Option<&mut FindingSink>,
) -> Result<RunResult> {
    StagedTable::check_all(engine, entries)?;
    let mut compared = compare_all(engine, config, entries, options, sink.as_deref_mut())?;
    recheck(config, &mut compared, options.rounds);

    let mut tables = Vec::new();
    for table in compared {
        tables.push(table.conclude(config, sink.as_deref_mut()));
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

/// A table whose work has begun.
enum Begun {
    Kept(Checkpoint, Box<Kept<TableResult>>),
    Read {
        /// Under `--resume`: where to keep the result, and the time at which its reading began.
        checkpoint: Option<(Checkpoint, String)>,
        progress: Progress,
    },
}

fn compare_all(
    engine: &Engine,
    config: &Config,
    entries: &[Entry],
    options: Options,
    mut sink: Option<&mut FindingSink>,
) -> Result<Vec<Compared>> {
    let has_sink = sink.is_some();
    let mut all = Vec::new();
    let mut room = ValueRoom::of_report();
    parallel::in_order(
        entries,
        Limits::get().jobs,
        |entry| (entry, begin(engine, entry, options, has_sink)),
        |(entry, begun)| {
            let mut compared = begun
                .and_then(|begun| finish(begun, options.rounds, sink.as_deref_mut()))
                .unwrap_or_else(|error| Compared::finally(undecided(config, entry.name(), error)));
            let result = &mut compared.result;
            for finding in &mut result.findings {
                room.fit(finding);
            }
            let (verdict, findings) = (result.verdict.name(), result.counts.total());
            engine
                .progress()
                .finish_table(&result.name, verdict, findings);
            all.push(compared);
            Result::Ok(())
        },
    )?;
    Ok(all)
}

/// The part of a table's work that needs no order among the tables.
fn begin(engine: &Engine, entry: &Entry, options: Options, has_sink: bool) -> Result<Begun> {
    let Some(plan) = entry.plan() else {
        return Ok(Begun::Read {
            checkpoint: None,
            progress: Progress::Compared(Compared::finally(without_rows(entry)?).into()),
        });
    };
    let mut checkpoint = None;
    if let Some(all) = options.checkpoints {
        let own = all.of(&[plan], Vec::new())?;
        if let Some(kept) = own.kept() {
            return Ok(Begun::Kept(own, Box::new(kept)));
        }
        checkpoint = Some((own, crate::value::moment::now().to_string()));
    }
    let purpose = if options.rounds.count > 0 {
        Purpose::CompareAndReplay
    } else {
        Purpose::Compare
    };
    let table = StagedTable::load(engine, plan, purpose)?;
    let progress = if has_sink {
        Progress::Loaded(table.into())
    } else {
        Progress::Compared(first_reading(&table, options.rounds, None)?.into())
    };
    Ok(Begun::Read {
        checkpoint,
        progress,
    })
}

fn finish(begun: Begun, rounds: Rounds, sink: Option<&mut FindingSink>) -> Result<Compared> {
    match begun {
        Begun::Kept(checkpoint, kept) => Ok(Compared::finally(TableResult {
            resumed: true,
            ..checkpoint.replay(*kept, sink)?
        })),
        Begun::Read {
            checkpoint: None,
            progress,
        } => progress.compare(rounds, sink),
        Begun::Read {
            checkpoint: Some((checkpoint, read_at)),
            progress,
        } => {
            let mut recorder = checkpoint.recorder();
            let mut compared = match sink {
                Some(sink) => {
                    let mut both: Vec<&mut FindingSink> = vec![sink, &mut recorder];
                    progress.compare(rounds, Some(&mut both))?
                }
                None => progress.compare(rounds, None)?,
            };
            compared.result.read_at = Some(read_at);
            // Keys that wait for a recheck are in flight, so an old reading says little of them.
            if compared.rechecking.is_none() {
                let note = recorder.keep(&compared.result);
                compared.result.notes.extend(note);
            }
            Ok(compared)
        }
    }
}

impl Progress {
    fn compare(self, rounds: Rounds, sink: Option<&mut FindingSink>) -> Result<Compared> {
        match self {
            Progress::Loaded(table) => first_reading(&table, rounds, sink),
            Progress::Compared(compared) => {
                pass_on(&compared.result, sink)?;
                Ok(*compared)
            }
        }
    }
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
                failure: None,
            });
        }
    }
    let mut result = summarize(&diff, sink)?;
    result.notes.extend(refusal.map(Into::into));
    Ok(Compared::finally(result))
}

/// Each round has new connections, which all tables share.
fn recheck(config: &Config, tables: &mut [Compared], rounds: Rounds) {
    for _ in 0..rounds.count {
        if !tables.iter().any(Compared::is_open) {
            return;
        }
        std::thread::sleep(rounds.pause);
        let locations = Locations::new(config);
        for table in tables.iter_mut().filter(|table| table.is_open()) {
            if let Some(rechecking) = &mut table.rechecking {
                table.failure = rechecking.round(&locations).err();
            }
        }
    }
}
