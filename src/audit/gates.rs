//! Runs the five gates on each table, and gathers their verdicts into that of the audit.

use std::collections::HashMap;

use super::connection::{self, Probes};
use super::sequences::Sequences;
use super::{
    AuditResult, AuditedTable, Gate, GateName, digest, not_checked, records, settings, types,
};
use crate::base::{Limits, RedactableText, Result, Sides, parallel};
use crate::compare::{Coverage, FindingSink, Mode, StagedTable, ValueRoom, Verdict};
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::{self, Account, Entry, Locations, TablePlan};
use crate::run;
use crate::testpack::{self, CaseResult, CheckResult, Outcome, Pack};

/// A pack that a user wrote, and the results of its cases so far.
struct PackRun<'a> {
    pack: &'a Pack,
    cases: Vec<CaseResult>,
}

/// An audit in progress: what its tables share, and what they add to.
struct Audit<'a, 'b> {
    locations: &'a Locations<'a>,
    /// The packs that run on the live tables, since they have no frozen files.
    live_packs: Vec<PackRun<'a>>,
    /// The generated cases, proofs and blind spots of all tables so far.
    generated: CheckResult,
    probes: Probes,
    sink: &'a mut FindingSink<'b>,
    sequences: Sequences,
    seed: u64,
    not_checked: Vec<RedactableText>,
    room: ValueRoom,
}

/// Audits every table of the config. `sink` is given every finding, and `seed` decides the
/// generated cases.
pub fn audit(
    engine: &Engine,
    locations: &Locations,
    packs: &[Pack],
    seed: u64,
    sink: &mut FindingSink,
) -> Result<AuditResult> {
    let config = locations.config;
    let started = crate::value::moment::now().to_string();
    let entries = plan::plan(locations, &[])?;
    StagedTable::check_all(engine, &entries)?;
    if let Some(file) = &config.accepted {
        file.check_tables(entries.iter().map(Entry::name))?;
    }

    let live_packs = prepare_live_packs(packs, &entries)?;
    let frozen_packs = run_frozen_packs(engine, config, packs)?;
    let mut audit = Audit {
        locations,
        live_packs,
        generated: CheckResult::new(engine, Some(seed)),
        probes: Probes::default(),
        sink,
        sequences: Sequences::list(locations)?,
        seed,
        not_checked: Vec::new(),
        room: ValueRoom::of_report(),
    };
    let mut tables = audit.all_tables(engine, &entries)?;

    let mut gates = GateName::ALL.map(Gate::new);
    let mut cases = Vec::new();
    for run in audit.live_packs.into_iter().chain(frozen_packs) {
        judge_pack(&run, &mut tables, &mut gates[GateName::Settings as usize]);
        cases.extend(run.cases);
    }
    cases.extend(audit.generated.cases);
    gather_verdicts(&mut gates, &mut tables);

    // The account is taken last, so that it also has any file that came while the tables were read.
    let account = Account::take(locations, &entries)?;
    let mut uncompared = Vec::new();
    for (name, reason) in account.unreported(&entries) {
        let subject = RedactableText::from(format!("{name} is unread. "));
        gates[GateName::Records as usize].hold(subject.then(reason.clone()));
        uncompared.push(name.to_owned());
    }
    for reason in audit.sequences.behind_source(config)? {
        gates[GateName::Types as usize].hold(reason);
    }
    let coverage = Coverage::new(tables.iter().map(|table| &table.comparison), Some(account));
    let records_gate = &mut gates[GateName::Records as usize];
    if coverage.rows == 0 && records_gate.verdict == Verdict::Pass {
        records_gate.hold("No row was compared.");
    }

    let mut gaps = audit.not_checked;
    gaps.extend(audit.generated.notes);
    gaps.extend(not_checked::ALWAYS.map(RedactableText::from));
    Ok(AuditResult {
        format: 1,
        verdict: coverage.verdict(gates.iter().map(|gate| gate.verdict)),
        gates: gates.into(),
        tool: audit.generated.tool,
        engine: audit.generated.engine,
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
        blind_spots: audit.generated.blind_spots,
        not_checked: gaps,
        cases,
        evidence: None,
    })
}

/// Picks the packs that have no frozen files, and checks that the tables they name are compared.
fn prepare_live_packs<'a>(packs: &'a [Pack], entries: &[Entry]) -> Result<Vec<PackRun<'a>>> {
    // An unreadable table has no plan, and a pack that names it is not to blame for that.
    let any_unreadable = entries
        .iter()
        .any(|entry| matches!(entry, Entry::Unreadable { .. }));
    let mut runs = Vec::new();
    for pack in packs.iter().filter(|pack| pack.frozen.is_empty()) {
        if !any_unreadable {
            testpack::check_tables_compared(pack, entries)?;
        }
        runs.push(PackRun {
            pack,
            cases: Vec::new(),
        });
    }
    Ok(runs)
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

impl Audit<'_, '_> {
    /// Audits every entry. Later tables are staged on other threads while one is audited.
    fn all_tables(&mut self, engine: &Engine, entries: &[Entry]) -> Result<Vec<AuditedTable>> {
        let groups = testpack::groups(entries);
        let mut tables = Vec::new();
        parallel::in_order(
            &groups,
            Limits::get().jobs,
            |plans| (plans, testpack::load(engine, plans)),
            |(plans, staged)| {
                tables.extend(self.group_or_undecided(plans, staged));
                Result::<()>::Ok(())
            },
        )?;
        for entry in entries.iter().filter(|entry| entry.plan().is_none()) {
            match entry.note() {
                Some(note) => {
                    let gap = format!("{}: {note}", entry.name());
                    self.not_checked.push(gap.into());
                }
                None => tables.push(self.table_without_plan(entry)?),
            }
        }
        sort_in_plan_order(&mut tables, entries);
        Ok(tables)
    }

    /// Audits a table that is unpaired or unreadable, and so has no rows to compare.
    fn table_without_plan(&mut self, entry: &Entry) -> Result<AuditedTable> {
        let result = run::without_rows(entry)
            .unwrap_or_else(|error| run::undecided(self.locations.config, entry.name(), error));
        for finding in &result.findings {
            self.sink.finding(&result.name, finding)?;
        }
        Ok(records::judge(result))
    }

    /// Audits a group of tables that share documents.
    ///
    /// They are staged together, so an error in any of them leaves them all undecided.
    fn group_or_undecided(
        &mut self,
        plans: &[&TablePlan],
        staged: Result<Vec<StagedTable>>,
    ) -> Vec<AuditedTable> {
        let error = match staged.and_then(|group| self.group(&group)) {
            Ok(tables) => return tables,
            Err(error) => error,
        };
        let mut tables = Vec::new();
        for plan in plans {
            let result = run::undecided(self.locations.config, &plan.name, error.clone());
            tables.push(records::judge(result));
        }
        tables
    }

    /// Runs the live packs on a staged group, and then audits each of its tables.
    fn group(&mut self, group: &[StagedTable]) -> Result<Vec<AuditedTable>> {
        for run in &mut self.live_packs {
            let cases = testpack::run_written(group, &run.pack.cases)?;
            run.cases.extend(cases);
        }
        (0..group.len())
            .map(|index| self.table(group, index))
            .collect()
    }

    /// Runs the five gates on the table at `index` of `group`.
    fn table(&mut self, group: &[StagedTable], index: usize) -> Result<AuditedTable> {
        let table = &group[index];
        let (comparison, connection_gate) = std::thread::scope(|scope| {
            // The servers count while the engine compares.
            let counting = scope.spawn(|| connection::gate(table, &self.probes));
            let comparison = run::judge(table, Mode::Agreement, Some(self.sink));
            (comparison, parallel::joined(counting))
        });
        let mut comparison = comparison?;
        comparison
            .findings
            .iter_mut()
            .for_each(|finding| self.room.fit(finding));
        let mut audited = records::judge(comparison);
        records::hold_unaccounted(&table.plan, &mut audited);
        *audited.gate_mut(GateName::Connection) = connection_gate?;
        let types_gate = types::gate(table, &audited.comparison, &self.sequences)?;
        *audited.gate_mut(GateName::Types) = types_gate;
        audited.inputs = digest::inputs(table, digest::digest)?;
        let gate = audited.gate_mut(GateName::Settings);
        audited.settings = settings::gate(group, index, self.seed, &mut self.generated, gate)?;

        for gate in &mut audited.gates {
            for sentence in gate.reasons.iter_mut().chain(&mut gate.notes) {
                table.plan.redact(sentence);
            }
        }
        self.not_checked
            .extend(not_checked::in_table(table, &audited));
        table.check_unchanged()?;
        Ok(audited)
    }
}
