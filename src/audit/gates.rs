//! Running the five gates on each table, and gathering their verdicts.

use super::connection::{self, Probes};
use super::sequences::Sequences;
use super::{AuditResult, AuditedTable, Gate, GateName, digest, settings, types};
use crate::base::{Limits, RedactableText, Result, Side, count, grouped, parallel};
use crate::compare::{
    self, Coverage, FindingKind, FindingSink, Mode, StagedTable, TableResult, Verdict,
};
use crate::config::section::quoted;
use crate::engine::Engine;
use crate::plan::{self, Account, Entry, Locations, TablePlan, Term};
use crate::testpack::{self, CaseResult, CheckResult, Outcome, Pack, Status};

const ALWAYS_UNCHECKED: [&str; 2] = [
    "Indexes, defaults, triggers, views, routines and privileges are not compared.",
    "Changes made to either side after it was read are not covered.",
];

struct Audit<'a, 'b> {
    locations: &'a Locations<'a>,
    /// The packs that run on the live tables, each with its results.
    live: Vec<(&'a Pack, Vec<CaseResult>)>,
    generated: CheckResult,
    probes: Probes,
    sink: &'a mut FindingSink<'b>,
    sequences: Sequences,
    seed: u64,
    not_checked: Vec<RedactableText>,
}

/// `sink` takes every finding.
pub fn audit(
    engine: &Engine,
    locations: &Locations,
    packs: &[Pack],
    seed: u64,
    sink: &mut FindingSink,
) -> Result<AuditResult> {
    let (config, started) = (locations.config, crate::value::moment::now().to_string());
    let entries = plan::plan(locations, &[])?;
    StagedTable::check_all(engine, &entries)?;
    let (live, frozen): (Vec<&Pack>, Vec<&Pack>) =
        packs.iter().partition(|pack| pack.frozen.is_empty());
    if !entries
        .iter()
        .any(|entry| matches!(entry, Entry::Unreadable { .. }))
    {
        live.iter()
            .try_for_each(|pack| testpack::check_tables_compared(pack, &entries))?;
    }
    let frozen = frozen
        .into_iter()
        .map(|pack| {
            Ok((
                pack,
                testpack::check_packs(engine, config, std::slice::from_ref(pack))?.cases,
            ))
        })
        .collect::<Result<Vec<_>>>()?;
    let live = live.into_iter().map(|pack| (pack, Vec::new())).collect();
    let generated = CheckResult::new(engine, Some(seed))?;
    let mut audit = Audit {
        locations,
        live,
        generated,
        probes: Probes::default(),
        sink,
        sequences: Sequences::list(locations)?,
        seed,
        not_checked: Vec::new(),
    };
    let (groups, mut tables) = (testpack::groups(&entries), Vec::new());
    parallel::in_order(
        &groups,
        Limits::get().jobs,
        |plans| (plans, testpack::load(engine, plans)),
        |(plans, group)| {
            tables.extend(audit.group(plans, group));
            Result::<()>::Ok(())
        },
    )?;
    for entry in entries.iter().filter(|entry| entry.plan().is_none()) {
        tables.extend(audit.without_rows(entry)?);
    }
    tables.sort_by_key(|table| entries.iter().position(|entry| entry.name() == table.name));
    let mut gates = GateName::ALL.map(Gate::new);
    let written: Vec<(&Pack, Vec<CaseResult>)> = audit.live.into_iter().chain(frozen).collect();
    for (pack, cases) in &written {
        judge_pack(
            pack,
            cases,
            &mut tables,
            &mut gates[GateName::Settings as usize],
        );
    }
    gather(&mut gates, &mut tables);
    // It is taken last, so that it also has any file that came while the tables were read.
    let account = Account::take(locations, &entries)?;
    let mut uncompared = Vec::new();
    for (name, reason) in account.unreported(&entries) {
        gates[GateName::Records as usize]
            .hold(RedactableText::from(format!("{name} is unread. ")).then(reason.clone()));
        uncompared.push(name.to_owned());
    }
    for reason in audit.sequences.behind_source(config)? {
        gates[GateName::Types as usize].hold(reason);
    }
    let account = Coverage::new(tables.iter().map(|table| &table.comparison), Some(account));
    if account.rows == 0 && gates[GateName::Records as usize].verdict == Verdict::Pass {
        gates[GateName::Records as usize].hold("No row was compared.");
    }
    let mut not_checked = audit.not_checked;
    not_checked.extend(
        audit
            .generated
            .notes
            .into_iter()
            .chain(ALWAYS_UNCHECKED.map(RedactableText::from)),
    );
    Ok(AuditResult {
        format: 1,
        verdict: account.verdict(gates.iter().map(|gate| gate.verdict)),
        gates: gates.into(),
        tool: audit.generated.tool,
        engine: audit.generated.engine,
        started,
        seed,
        redacted: config.redacts_anything(),
        config: None,
        packs: Vec::new(),
        tables,
        account,
        uncompared,
        unchecked_tables: unchecked_tables(config),
        blind_spots: audit.generated.blind_spots,
        not_checked,
        cases: written
            .into_iter()
            .flat_map(|(_, cases)| cases)
            .chain(audit.generated.cases)
            .collect(),
        evidence: None,
    })
}

fn unchecked_tables(config: &crate::config::Config) -> Vec<Term> {
    let term = |text: String, why: &str, place: &Option<crate::base::Place>| Term {
        column: None,
        text,
        place: place.as_ref().map(ToString::to_string),
        why: Some(why.to_owned()),
    };
    let patterns = config.unchecked.iter().map(|each| {
        term(
            format!(
                "unchecked = [{}]",
                each.patterns
                    .iter()
                    .map(|pattern| quoted(pattern))
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            &each.why,
            &each.why.place,
        )
    });
    let sections = config.tables.iter().filter_map(|table| {
        Some((
            table,
            table
                .agreement
                .as_ref()
                .filter(|agreement| agreement.unchecked)?,
        ))
    });
    patterns
        .chain(sections.map(|(table, agreement)| {
            term(
                format!("unchecked = [{}]", quoted(&table.name)),
                &agreement.why,
                &agreement.written.place,
            )
        }))
        .collect()
}

fn judge_pack(pack: &Pack, cases: &[CaseResult], tables: &mut [AuditedTable], gate: &mut Gate) {
    let name = &pack.file.name;
    for table in tables {
        let failed: Vec<&str> = cases
            .iter()
            .filter(|case| case.table == table.name && case.outcome.fails())
            .map(|case| case.name.as_str())
            .collect();
        if !failed.is_empty() {
            table.gates[GateName::Settings as usize]
                .hold(format!("{name} fails on {}.", failed.join(", ")));
        }
    }
    if !cases.iter().any(|case| case.outcome == Outcome::Caught) {
        gate.hold(format!("{name} caught no error, so it proves nothing."));
    } else if testpack::verdict(cases) != Verdict::Pass {
        gate.verdict = Verdict::Hold;
    }
}

fn gather(gates: &mut [Gate], tables: &mut [AuditedTable]) {
    for table in tables {
        table.verdict = Verdict::of_all(table.gates.iter().map(|gate| gate.verdict));
        for (all, own) in gates.iter_mut().zip(&table.gates) {
            let named = |sentence: &RedactableText| {
                RedactableText::from(format!("{}: ", table.name)).then(sentence.clone())
            };
            all.verdict = all.verdict.max(own.verdict);
            all.reasons.extend(own.reasons.iter().map(named));
            all.notes.extend(own.notes.iter().map(named));
        }
    }
}

fn with_gates(comparison: TableResult) -> AuditedTable {
    let mut gates = GateName::ALL.map(Gate::new);
    let counts = comparison.counts;
    let said = [
        (FindingKind::Missing, "row", "missing from the target"),
        (FindingKind::Extra, "row", "in the target only"),
        (
            FindingKind::Duplicate,
            "key",
            "with repeated rows that the sides do not share",
        ),
    ];
    for (kind, noun, what) in said.into_iter().filter(|(kind, ..)| counts[*kind] > 0) {
        gates[GateName::Records as usize].hold(format!("{} {what}.", count(counts[kind], noun)));
    }
    if counts.schema > 0 {
        let unpaired = comparison
            .findings
            .iter()
            .filter(|finding| finding.kind == FindingKind::Schema);
        let names: Vec<&str> = unpaired
            .map(|finding| finding.column.as_deref().unwrap_or("the table itself"))
            .take(20)
            .collect();
        gates[GateName::Records as usize].hold(format!("On one side only: {}.", names.join(", ")));
    }
    if counts.value > 0 {
        let columns: Vec<String> = comparison
            .columns
            .iter()
            .take(20)
            .map(|column| format!("{} ({})", column.name, grouped(column.value)))
            .collect();
        gates[GateName::Values as usize].hold(format!(
            "{} between source and target, in {}.",
            count(counts.value, "differing value"),
            columns.join(", ")
        ));
    }
    if let Some(error) = &comparison.error {
        gates
            .iter_mut()
            .for_each(|gate| gate.verdict = Verdict::Undecided);
        gates[GateName::Connection as usize].hold(error.to_string());
    }
    AuditedTable {
        name: comparison.name.clone(),
        verdict: comparison.verdict,
        gates: gates.into(),
        inputs: Vec::new(),
        settings: Vec::new(),
        readings: comparison.readings.clone(),
        excused: comparison.excused.clone(),
        comparison,
    }
}

/// Holds the records gate for rows and columns that no finding names, and that no agreement excuses either.
fn hold_unaccounted(plan: &TablePlan, comparison: &TableResult, records: &mut Gate) {
    if comparison.source_rows > 0 && comparison.rows_compared == 0 {
        records.hold(format!(
            "None of the source's {} is promised. Mend the `where`, or agree the table `unchecked`.",
            count(comparison.source_rows, "row")
        ));
    }
    if comparison.unpromised_rows.target > 0 && plan.others().is_none() {
        records.hold(format!(
            "The target holds {} outside the promised `where`. Add others = \"absent\" to the agreement if there \
             should be none, or others = \"unchecked\" if they may stay.",
            count(comparison.unpromised_rows.target, "row")
        ));
    }
    records
        .reasons
        .extend(plan.inputs.source.table.hidden_columns.clone());
}

impl Audit<'_, '_> {
    fn without_rows(&mut self, entry: &Entry) -> Result<Option<AuditedTable>> {
        if let Some(note) = entry.note() {
            self.not_checked
                .push(format!("{}: {note}", entry.name()).into());
            return Ok(None);
        }
        let result = compare::without_rows(entry)
            .unwrap_or_else(|error| compare::undecided(self.locations.config, entry.name(), error));
        result
            .findings
            .iter()
            .try_for_each(|finding| self.sink.finding(&result.name, finding))?;
        Ok(Some(with_gates(result)))
    }

    /// Tables that share documents are staged together, so they fail together.
    fn group(
        &mut self,
        plans: &[&TablePlan],
        group: Result<Vec<StagedTable>>,
    ) -> Vec<AuditedTable> {
        let run = |group: Vec<StagedTable>| {
            for (pack, results) in &mut self.live {
                results.extend(testpack::run_written(&group, &pack.cases)?);
            }
            (0..group.len())
                .map(|own| self.table(&group, own))
                .collect::<Result<Vec<_>>>()
        };
        group.and_then(run).unwrap_or_else(|error| {
            plans
                .iter()
                .map(|plan| {
                    with_gates(compare::undecided(
                        self.locations.config,
                        &plan.name,
                        error.clone(),
                    ))
                })
                .collect()
        })
    }

    fn table(&mut self, group: &[StagedTable], own: usize) -> Result<AuditedTable> {
        let (table, plan) = (&group[own], &group[own].plan);
        let (comparison, read) = std::thread::scope(|scope| {
            // The servers count while the engine compares.
            let connection = scope.spawn(|| connection::gate(table, &self.probes));
            (
                compare::judge(table, Mode::Agreement, Some(self.sink)),
                parallel::joined(connection),
            )
        });
        let mut audited = with_gates(comparison?);
        hold_unaccounted(
            plan,
            &audited.comparison,
            &mut audited.gates[GateName::Records as usize],
        );
        audited.gates[GateName::Connection as usize] = read?;
        audited.gates[GateName::Types as usize] =
            types::gate(table, &audited.comparison, &self.sequences)?;
        audited.inputs = digest::inputs(table, digest::digest)?;
        let gate = &mut audited.gates[GateName::Settings as usize];
        audited.settings = settings::gate(group, own, self.seed, &mut self.generated, gate)?;
        audited
            .gates
            .iter_mut()
            .flat_map(|gate| gate.reasons.iter_mut().chain(&mut gate.notes))
            .for_each(|sentence| plan.redact(sentence));
        if table.rows.iter().any(|rows| rows.is_remote)
            && audited.comparison.counts.total() > audited.comparison.findings.len() as u64
        {
            self.not_checked.push(
                format!(
                    "{}: only its first findings left the cluster. `reconcile run --findings` has it write all.",
                    plan.name
                )
                .into(),
            );
        }
        for setting in audited
            .settings
            .iter()
            .filter(|setting| setting.status == Status::Vouched)
        {
            let text = &setting.term.text;
            self.not_checked.push(
                format!(
                    "{}: {text} is vouched for. Nothing proves that it hides no error.",
                    plan.name
                )
                .into(),
            );
        }
        self.not_checked.extend(
            not_promised(plan)
                .into_iter()
                .map(|what| format!("{}: {what}", plan.name).into()),
        );
        table.check_unchanged()?;
        Ok(audited)
    }
}

fn not_promised(plan: &TablePlan) -> Vec<String> {
    let columns: Vec<&str> = plan
        .columns
        .iter()
        .filter(|column| !column.is_promised())
        .map(|column| column.name.as_str())
        .collect();
    let mut said = Vec::from_iter((!columns.is_empty()).then(|| {
        format!(
            "these columns are not promised, and were not compared: {}.",
            columns.join(", ")
        )
    }));
    said.extend(
        plan.promised_rows()
            .map(|filter| format!("only rows where {} were compared.", filter.text)),
    );
    let live = Side::BOTH.into_iter().filter(|side| {
        plan.inputs[*side].is_documents() && plan.inputs[*side].table.server.is_some()
    });
    said.extend(live.map(|side| {
        format!("the {side} was not read in a snapshot, so writes to it have to be stopped.")
    }));
    said
}
