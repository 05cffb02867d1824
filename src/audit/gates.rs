//! Has each table audited, and gathers their verdicts into that of the audit.

use std::collections::HashMap;

use super::group::{AuditedGroup, Auditor};
use super::sequences::Sequences;
use super::{AuditResult, AuditedTable, Gate, GateName, not_checked, records};
use crate::base::{Limits, RedactableText, Result, Sides, TOOL, parallel};
use crate::compare::{Coverage, FindingSink, StagedTable, ValueRoom, Verdict};
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::{self, Account, Entry, Locations};
use crate::run::{self, Checkpoints};
use crate::testpack::{self, CaseResult, Outcome, Pack};

/// A pack that a user wrote, and the results of its cases.
struct PackRun<'a> {
    pack: &'a Pack,
    cases: Vec<CaseResult>,
}

/// Audits every table of the config. `sink` is given every finding, and `seed` decides the
/// generated cases.
pub fn audit(
    engine: &Engine,
    locations: &Locations,
    packs: &[Pack],
    seed: u64,
    checkpoints: Option<&Checkpoints>,
    sink: &mut FindingSink,
) -> Result<AuditResult> {
    let config = locations.config;
    let started = crate::value::moment::now().to_string();
    let entries = plan::plan(locations, &[])?;
    StagedTable::check_all(engine, &entries)?;
    if let Some(file) = &config.accepted {
        file.check_tables(entries.iter().map(Entry::name))?;
    }

    let live_packs = live_packs(packs, &entries)?;
    let frozen_packs = run_frozen_packs(engine, config, packs)?;
    let sequences = Sequences::list(locations)?;
    let auditor = Auditor::new(engine, config, &live_packs, &sequences, seed, checkpoints);
    let audited = all_tables(engine, config, &auditor, &entries, sink)?;
    let mut tables = audited.tables;
    let live_packs = live_packs.iter().zip(audited.written_cases);
    let live_packs = live_packs.map(|(pack, cases)| PackRun { pack, cases });

    let mut gates = GateName::ALL.map(Gate::new);
    let mut cases = Vec::new();
    for run in live_packs.chain(frozen_packs) {
        judge_pack(&run, &mut tables, &mut gates[GateName::Settings as usize]);
        cases.extend(run.cases);
    }
    cases.extend(audited.generated_cases);
    gather_verdicts(&mut gates, &mut tables);

    // The account is taken last, so that it also has any file that came while the tables were read.
    let account = Account::take(locations, &entries)?;
    let mut uncompared = Vec::new();
    for (name, reason) in account.unreported(&entries) {
        let subject = RedactableText::from(format!("{name} is unread. "));
        gates[GateName::Records as usize].hold(subject.then(reason.clone()));
        uncompared.push(name.to_owned());
    }
    for reason in sequences.behind_source(config)? {
        gates[GateName::Types as usize].hold(reason);
    }
    let coverage = Coverage::new(tables.iter().map(|table| &table.comparison), Some(account));
    let records_gate = &mut gates[GateName::Records as usize];
    if coverage.rows == 0 && records_gate.verdict == Verdict::Pass {
        records_gate.hold("No row was compared.");
    }

    let mut gaps = audited.not_checked;
    gaps.extend(audited.notes);
    gaps.extend(not_checked::ALWAYS.map(RedactableText::from));
    Ok(AuditResult {
        format: 1,
        verdict: coverage.verdict(gates.iter().map(|gate| gate.verdict)),
        gates: gates.into(),
        tool: TOOL.to_owned(),
        engine: engine.version(),
        started,
        seed,
        redacted: config.redacts_anything(),
        locations: Sides::try_new(|side| {
            locations
                .connection(side)
                .map(|connection| connection.label())
        })?,
        config: None,
        packs: Vec::new(),
        accepted: None,
        tables,
        account: coverage,
        uncompared,
        unchecked_tables: not_checked::unchecked_tables(config),
        blind_spots: audited.blind_spots,
        not_checked: gaps,
        cases,
        evidence: None,
    })
}

/// Picks the packs that have no frozen files, and checks that the tables they name are compared.
fn live_packs<'a>(packs: &'a [Pack], entries: &[Entry]) -> Result<Vec<&'a Pack>> {
    // An unreadable table has no plan, and a pack that names it is not to blame for that.
    let any_unreadable = entries
        .iter()
        .any(|entry| matches!(entry, Entry::Unreadable { .. }));
    let live = Vec::from_iter(packs.iter().filter(|pack| pack.frozen.is_empty()));
    if !any_unreadable {
        for pack in &live {
            testpack::check_tables_compared(pack, entries)?;
        }
    }
    Ok(live)
}

/// Runs each pack that has frozen files, on those files.
fn run_frozen_packs<'a>(
    engine: &Engine,
    config: &Config,
    packs: &'a [Pack],
) -> Result<Vec<PackRun<'a>>> {
    let mut runs = Vec::new();
    for pack in packs.iter().filter(|pack| !pack.frozen.is_empty()) {
        let cases = testpack::check_packs(engine, config, std::slice::from_ref(pack))?.cases;
        runs.push(PackRun { pack, cases });
    }
    Ok(runs)
}

/// Holds the settings gate of each table on which the pack fails. It also holds `overall`, the
/// audit's own settings gate, if the pack does not pass or caught nothing.
fn judge_pack(run: &PackRun, tables: &mut [AuditedTable], overall: &mut Gate) {
    let name = &run.pack.file.name;
    let mut failed_by_table: HashMap<&str, Vec<&str>> = HashMap::new();
    for case in run.cases.iter().filter(|case| case.outcome.fails()) {
        let failed = failed_by_table.entry(case.table.as_str()).or_default();
        failed.push(case.name.as_str());
    }
    for table in tables {
        if let Some(failed) = failed_by_table.get(table.name.as_str()) {
            let reason = format!("{name} fails on {}.", failed.join(", "));
            table.gate_mut(GateName::Settings).hold(reason);
        }
    }
    if !run.cases.iter().any(|case| case.outcome == Outcome::Caught) {
        overall.hold(format!("{name} caught no error, so it proves nothing."));
    } else if testpack::verdict(&run.cases) != Verdict::Pass {
        overall.hold(format!("{name} does not pass."));
    }
}

/// Gives each table the verdict of its worst gate, and adds its gates to the audit's own.
fn gather_verdicts(overall_gates: &mut [Gate], tables: &mut [AuditedTable]) {
    for table in tables {
        table.verdict = Verdict::of_all(table.gates.iter().map(|gate| gate.verdict));
        let with_name = |sentence: &RedactableText| {
            RedactableText::from(format!("{}: ", table.name)).then(sentence.clone())
        };
        for (overall, gate) in overall_gates.iter_mut().zip(&table.gates) {
            overall.verdict = overall.verdict.max(gate.verdict);
            overall.reasons.extend(gate.reasons.iter().map(with_name));
            overall.notes.extend(gate.notes.iter().map(with_name));
        }
    }
}

fn sort_in_plan_order(tables: &mut [AuditedTable], entries: &[Entry]) {
    let mut positions: HashMap<&str, usize> = HashMap::new();
    for (index, entry) in entries.iter().enumerate() {
        positions.entry(entry.name()).or_insert(index);
    }
    tables.sort_by_key(|table| positions.get(table.name.as_str()).copied());
}

/// Audits every entry. Later tables are staged on other threads while one is audited.
fn all_tables(
    engine: &Engine,
    config: &Config,
    auditor: &Auditor,
    entries: &[Entry],
    sink: &mut FindingSink,
) -> Result<AuditedGroup> {
    let mut all = auditor.empty_group();
    let mut room = ValueRoom::of_report();
    parallel::in_order(
        &testpack::groups(entries),
        Limits::get().jobs,
        |plans| (plans, auditor.begin(plans)),
        |(plans, begun)| {
            let mut group = auditor.finish(plans, begun, sink);
            for table in &mut group.tables {
                for finding in &mut table.comparison.findings {
                    room.fit(finding);
                }
                let verdict = Verdict::of_all(table.gates.iter().map(|gate| gate.verdict));
                let findings = table.comparison.counts.total();
                engine
                    .progress()
                    .finish_table(&table.name, verdict.name(), findings);
            }
            all.append(group);
            Result::<()>::Ok(())
        },
    )?;
    for entry in entries.iter().filter(|entry| entry.plan().is_none()) {
        if let Some(note) = entry.note() {
            all.not_checked
                .push(format!("{}: {note}", entry.name()).into());
            continue;
        }
        // The table is unpaired or unreadable, and so has no rows to compare.
        let result = run::without_rows(entry)
            .unwrap_or_else(|error| run::undecided(config, entry.name(), error));
        for finding in &result.findings {
            sink.finding(&result.name, finding)?;
        }
        all.tables.push(records::judge(result));
    }
    sort_in_plan_order(&mut all.tables, entries);
    Ok(all)
}
