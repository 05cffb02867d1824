//! `reconcile run`: each planned table to its result.

use std::time::Duration;

use super::recheck::Rechecking;
use super::result::MAX_LISTED;
use super::sides::is_compared;
use super::{
    ColumnCount, Coverage, Diff, Finding, FindingSink, Mode, RunResult, StagedTable, TableResult,
    Verdict, excuses, notes,
};
use crate::base::{Error, Limits, RedactableText, Result, Side, count, parallel};
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::{Account, ColumnPlan, Entry, Locations};

/// How often the differing keys are read again, and the pause before each time.
#[derive(Clone, Copy, Default)]
pub struct Rounds {
    pub count: u32,
    pub pause: Duration,
}

/// How far a table gets on a thread of its own.
enum Step {
    Done(TableResult),
    /// Its findings go to the sink, in the order of the tables.
    Loaded(Box<StagedTable>),
    Differs(TableResult, Box<Rechecking>),
}

/// With an `account`, the run speaks for the whole source, and each object that is unread is a finding.
pub fn run(
    engine: &Engine,
    config: &Config,
    entries: &[Entry],
    account: Option<Account>,
    rounds: Rounds,
    mut sink: Option<&mut FindingSink>,
) -> Result<RunResult> {
    StagedTable::check_all(engine, entries)?;
    let (has_sink, mut tables, mut rechecking) = (sink.is_some(), Vec::new(), Vec::new());
    let begin = |entry: &Entry| match entry
        .plan()
        .map(|plan| StagedTable::load(engine, plan))
        .transpose()?
    {
        Some(table) if has_sink => Ok(Step::Loaded(table.into())),
        Some(table) => first_reading(&table, rounds, None),
        None => without_rows(entry).map(Step::Done),
    };
    parallel::in_order(
        entries,
        Limits::get().jobs,
        |entry| (entry, begin(entry)),
        |(entry, step)| {
            let step = step.and_then(|step| match step {
                Step::Loaded(table) => first_reading(&table, rounds, sink.as_deref_mut()),
                Step::Done(result) if let Some(sink) = &mut sink => result
                    .findings
                    .iter()
                    .try_for_each(|finding| sink.finding(&result.name, finding))
                    .map(|()| Step::Done(result)),
                other => Ok(other),
            });
            tables.push(match step {
                Ok(Step::Done(result)) => result,
                Ok(Step::Differs(result, suspects)) => {
                    rechecking.push((tables.len(), Ok(*suspects)));
                    result
                }
                Ok(Step::Loaded(_)) => {
                    return Err(Error::new(format!("{} was not compared", entry.name())));
                }
                Err(error) => undecided(config, entry.name(), error),
            });
            Ok(())
        },
    )?;
    for _ in 0..rounds.count {
        let is_open = |(_, suspects): &&mut (usize, Result<Rechecking>)| {
            suspects.as_ref().is_ok_and(Rechecking::is_open)
        };
        let (open, locations): (Vec<_>, _) = (
            rechecking.iter_mut().filter(is_open).collect(),
            Locations::new(config),
        );
        if open.is_empty() {
            break;
        }
        std::thread::sleep(rounds.pause);
        for (_, suspects) in open {
            if let Some(Err(error)) = suspects
                .as_mut()
                .ok()
                .map(|suspects| suspects.round(&locations))
            {
                *suspects = Err(error);
            }
        }
    }
    for (place, suspects) in rechecking {
        let result = suspects
            .and_then(|suspects| suspects.conclude(tables[place].clone(), sink.as_deref_mut()));
        tables[place] =
            result.unwrap_or_else(|error| undecided(config, &tables[place].name, error));
    }
    for (name, reason) in account
        .iter()
        .flat_map(|account| account.unreported(entries))
    {
        let result = only_in(Side::Source, name, reason.clone());
        if let Some(sink) = &mut sink {
            result
                .findings
                .iter()
                .try_for_each(|finding| sink.finding(name, finding))?;
        }
        tables.push(result);
    }
    let account = Coverage::new(&tables, account);
    let verdict = account.verdict(tables.iter().map(|table| table.verdict));
    Ok(RunResult {
        format: 1,
        verdict,
        tables,
        account,
        tool: crate::base::TOOL.to_owned(),
        engine: engine.version()?,
    })
}

fn first_reading(
    table: &StagedTable,
    rounds: Rounds,
    sink: Option<&mut FindingSink>,
) -> Result<Step> {
    let step = compare(table, Mode::Settings).and_then(|diff| {
        match Some(Rechecking::allowed(&diff))
            .filter(|_| rounds.count > 0 && diff.differing_rows > 0)
        {
            Some(Ok(())) => Ok(Step::Differs(
                summarize(&diff, Mode::Settings, None)?,
                Rechecking::new(&diff)?.into(),
            )),
            refused => {
                let mut result = summarize(&diff, Mode::Settings, sink)?;
                result
                    .notes
                    .extend(refused.and_then(Result::err).map(Into::into));
                Ok(Step::Done(result))
            }
        }
    });
    // A change is the real cause of whatever else went wrong.
    table.check_unchanged().and(step)
}

pub fn undecided(config: &Config, name: &str, mut error: Error) -> TableResult {
    if config.redacts_anything() {
        error.redact();
    }
    TableResult {
        error: Some(error),
        ..TableResult::new(name, Verdict::Undecided)
    }
}

/// The result of an entry that has no pair of tables to read.
pub fn without_rows(entry: &Entry) -> Result<TableResult> {
    match entry {
        Entry::Unpaired {
            name, side, label, ..
        } => Ok(only_in(
            *side,
            name,
            format!("Nothing in the {} is paired with {label}.", side.other()).into(),
        )),
        Entry::Excused { name, .. } | Entry::Empty { name, .. } => {
            let notes = entry.note().into_iter().map(RedactableText::from).collect();
            Ok(TableResult {
                notes,
                ..TableResult::new(name, Verdict::Pass)
            })
        }
        Entry::Unreadable { error, .. } => Err(error.clone()),
        Entry::Paired(plan) => Err(Error::new(format!("{} was not read", plan.name))),
    }
}

/// The result of a table or file that has no partner.
fn only_in(side: Side, name: &str, note: RedactableText) -> TableResult {
    TableResult {
        counts: super::Counts {
            schema: 1,
            ..Default::default()
        },
        findings: vec![Finding::schema(None, side)],
        notes: vec![note],
        ..TableResult::new(name, Verdict::Hold)
    }
}

pub fn judge(
    table: &StagedTable,
    mode: Mode,
    sink: Option<&mut FindingSink>,
) -> Result<TableResult> {
    summarize(&compare(table, mode)?, mode, sink)
}

fn compare(table: &StagedTable, mode: Mode) -> Result<Diff<'_>> {
    table.engine.progress().step("comparing", &table.plan.name);
    Diff::new(table, table.rows.each_ref(), mode)
}

fn summarize(diff: &Diff, mode: Mode, mut sink: Option<&mut FindingSink>) -> Result<TableResult> {
    let (table, plan) = (diff.table, &diff.table.plan);
    let mut findings = schema_findings(table, mode);
    let counts = super::Counts {
        schema: findings.len() as u64,
        ..diff.counts
    };
    sink.iter_mut().try_for_each(|sink| {
        findings
            .iter()
            .try_for_each(|finding| sink.finding(&plan.name, finding))
    })?;
    if diff.is_remote()
        && diff.differing_rows > 0
        && sink
            .as_mut()
            .map(|sink| sink.query(&diff.as_rows()))
            .transpose()?
            == Some(true)
    {
        sink = None;
    }
    diff.each(
        (sink.is_none() || diff.is_remote()).then_some(MAX_LISTED),
        |found| {
            let finding = found.finding(plan, &diff.key);
            sink.iter_mut()
                .try_for_each(|sink| sink.finding(&plan.name, &finding))?;
            findings.extend((findings.len() < MAX_LISTED).then_some(finding));
            Ok(sink.is_some() || findings.len() < MAX_LISTED)
        },
    )?;
    findings.truncate(MAX_LISTED);
    let allowed = if mode == Mode::Settings {
        plan.settings.allowed()
    } else {
        0
    };
    let mut notes = [plan.notes.clone(), notes::patterns(diff)?].concat();
    if (1..=allowed).contains(&diff.differing_rows) {
        notes.push(
            format!(
                "allow_differences = {allowed} lets {} pass.",
                count(diff.differing_rows, "differing row")
            )
            .into(),
        );
    }
    notes.iter_mut().for_each(|note| plan.redact(note));
    let columns = plan
        .columns
        .iter()
        .enumerate()
        .map(|(index, column)| ColumnCount {
            name: column.name.clone(),
            value: diff.differing(index),
            hidden: diff.hidden(index),
        });
    let columns: Vec<ColumnCount> = columns
        .filter(|column| column.value + column.hidden > 0)
        .collect();
    let compared_columns = plan
        .columns
        .iter()
        .filter(|column| is_compared(column, mode) && !column.is_container());
    Ok(TableResult {
        rows_compared: diff.scope.compared,
        cells_compared: diff.scope.compared * compared_columns.count() as u64,
        unpromised_rows: diff.scope.unpromised,
        excused: excuses::counted(diff),
        readings: plan.reading_terms(),
        source_rows: table.rows.source.rows,
        target_rows: table.rows.target.rows,
        counts,
        hidden: columns.iter().map(|column| column.hidden).sum(),
        notes,
        findings,
        columns,
        read: Some(table.inputs_read()),
        key: plan
            .key
            .iter()
            .map(|&index| plan.columns[index].name.clone())
            .collect(),
        settings: plan.setting_terms(),
        agreements: plan.agreement_terms(),
        ..TableResult::new(
            &plan.name,
            Verdict::pass_if(counts.schema == 0 && diff.differing_rows <= allowed),
        )
    })
}

fn schema_findings(table: &StagedTable, mode: Mode) -> Vec<Finding> {
    let plan = &table.plan;
    let unpaired = |column: &ColumnPlan| {
        let side = Side::BOTH
            .into_iter()
            .find(|side| column.fields[side.other()].is_none())?;
        // An absent field is NULL to a table, so a column of NULLs needs no partner in documents.
        let can_be_absent = plan.inputs.iter().any(|input| input.is_documents())
            || column.fields[side].as_ref()?.column.value_type == crate::value::Type::Any;
        let is_empty = table.rows[side].columns[column.fields[side].as_ref()?.index]
            .stats
            .filled
            == 0;
        let left_out = !column.is_promised() || mode == Mode::Settings && column.ignored.is_some();
        (!(left_out || can_be_absent && is_empty))
            .then(|| Finding::schema(Some(&column.name), side))
    };
    let uncompared_paths = plan.uncompared_paths.iter().map(|stray| Finding {
        detail: Some(format!(
            "no table compares this path, which holds {} in the {}",
            count(stray.values, "value"),
            stray.side
        )),
        ..Finding::schema(Some(&stray.shown), stray.side)
    });
    let hidden = plan
        .inputs
        .source
        .table
        .hidden_columns
        .iter()
        .map(|reason| Finding {
            detail: Some(reason.to_string()),
            ..Finding::schema(Some("(hidden columns)"), Side::Source)
        });
    plan.columns
        .iter()
        .filter_map(unpaired)
        .chain(uncompared_paths)
        .chain(hidden)
        .collect()
}
