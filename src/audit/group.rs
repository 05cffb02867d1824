//! Runs the five gates on one group of tables. Tables are in a group if they share documents.

use borsh::{BorshDeserialize, BorshSerialize};

use super::connection::{self, Probes};
use super::sequences::Sequences;
use super::{AuditedTable, GateName, digest, not_checked, records, settings, types};
use crate::base::{RedactableText, Result, parallel};
use crate::compare::{FindingSink, Mode, StagedTable};
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::TablePlan;
use crate::run::{self, Checkpoint, Checkpoints, Kept};
use crate::testpack::{self, BlindSpot, CaseResult, CheckResult, Pack};

/// All that some tables add to an audit.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct AuditedGroup {
    pub tables: Vec<AuditedTable>,
    /// For each live pack.
    pub written_cases: Vec<Vec<CaseResult>>,
    pub generated_cases: Vec<CaseResult>,
    pub blind_spots: Vec<BlindSpot>,
    pub not_checked: Vec<RedactableText>,
    /// What could not be planted.
    pub notes: Vec<RedactableText>,
}

impl AuditedGroup {
    pub fn append(&mut self, other: AuditedGroup) {
        self.tables.extend(other.tables);
        for (all, cases) in self.written_cases.iter_mut().zip(other.written_cases) {
            all.extend(cases);
        }
        self.generated_cases.extend(other.generated_cases);
        self.blind_spots.extend(other.blind_spots);
        self.not_checked.extend(other.not_checked);
        self.notes.extend(other.notes);
    }
}

/// A group whose work has begun.
pub enum Begun {
    Kept(Checkpoint, Kept<AuditedGroup>),
    Staged {
        tables: Vec<StagedTable>,
        /// Under `--resume`: where to keep the result, and the time at which its reading began.
        checkpoint: Option<(Checkpoint, String)>,
    },
}

/// What all groups share.
pub struct Auditor<'a> {
    engine: &'a Engine,
    config: &'a Config,
    /// The packs that run on the live tables, since they have no frozen files.
    live_packs: &'a [&'a Pack],
    sequences: &'a Sequences,
    seed: u64,
    checkpoints: Option<&'a Checkpoints>,
    probes: Probes,
}

impl<'a> Auditor<'a> {
    pub fn new(
        engine: &'a Engine,
        config: &'a Config,
        live_packs: &'a [&'a Pack],
        sequences: &'a Sequences,
        seed: u64,
        checkpoints: Option<&'a Checkpoints>,
    ) -> Auditor<'a> {
        Auditor {
            engine,
            config,
            live_packs,
            sequences,
            seed,
            checkpoints,
            probes: Probes::default(),
        }
    }

    pub fn empty_group(&self) -> AuditedGroup {
        AuditedGroup {
            written_cases: vec![Vec::new(); self.live_packs.len()],
            ..AuditedGroup::default()
        }
    }

    /// The part of a group's work that needs no order among the groups.
    pub fn begin(&self, plans: &[&TablePlan]) -> Result<Begun> {
        let mut checkpoint = None;
        if let Some(all) = self.checkpoints {
            let sequences = plans.iter().map(|plan| self.sequences.fingerprint(plan));
            let own = all.of(plans, sequences.collect::<Result<_>>()?)?;
            if let Some(kept) = own.kept() {
                return Ok(Begun::Kept(own, kept));
            }
            checkpoint = Some((own, crate::value::moment::now().to_string()));
        }
        // A written case may name any row, and so all have to be at hand.
        let mut cases = self.live_packs.iter().flat_map(|pack| &pack.cases);
        let has_cases = cases.any(|case| plans.iter().any(|plan| plan.name == case.table.value));
        let tables = if has_cases {
            testpack::load(&self.engine.without_digests(), plans)?
        } else {
            testpack::load(self.engine, plans)?
        };
        Ok(Begun::Staged { tables, checkpoint })
    }

    /// The tables are staged together, so an error in any of them leaves them all undecided.
    pub fn finish(
        &self,
        plans: &[&TablePlan],
        begun: Result<Begun>,
        sink: &mut FindingSink,
    ) -> AuditedGroup {
        let error = match begun.and_then(|begun| self.try_finish(begun, sink)) {
            Ok(group) => return group,
            Err(error) => error,
        };
        let mut group = self.empty_group();
        for plan in plans {
            let result = run::undecided(self.config, &plan.name, error.clone());
            group.tables.push(records::judge(result));
        }
        group
    }

    fn try_finish(&self, begun: Begun, sink: &mut FindingSink) -> Result<AuditedGroup> {
        match begun {
            Begun::Kept(checkpoint, kept) => {
                let mut group = checkpoint.replay(kept, Some(sink))?;
                for table in &mut group.tables {
                    table.comparison.resumed = true;
                }
                Ok(group)
            }
            Begun::Staged {
                tables,
                checkpoint: None,
            } => self.group(&tables, sink),
            Begun::Staged {
                tables,
                checkpoint: Some((checkpoint, read_at)),
            } => {
                let mut recorder = checkpoint.recorder();
                let mut both: Vec<&mut FindingSink> = vec![sink, &mut recorder];
                let mut group = self.group(&tables, &mut both)?;
                for table in &mut group.tables {
                    table.comparison.read_at = Some(read_at.clone());
                }
                let note = recorder.keep(&group);
                for table in &mut group.tables {
                    table.comparison.notes.extend(note.clone());
                }
                Ok(group)
            }
        }
    }

    /// Runs the live packs on a staged group, and then audits each of its tables.
    fn group(&self, staged: &[StagedTable], sink: &mut FindingSink) -> Result<AuditedGroup> {
        let mut group = AuditedGroup::default();
        for pack in self.live_packs {
            let cases = testpack::run_written(staged, &pack.cases)?;
            group.written_cases.push(cases);
        }
        let mut generated = CheckResult::new(self.engine, Some(self.seed));
        for (index, table) in staged.iter().enumerate() {
            let audited = self.table(staged, index, &mut generated, sink)?;
            group
                .not_checked
                .extend(not_checked::in_table(table, &audited));
            group.tables.push(audited);
        }
        Ok(AuditedGroup {
            generated_cases: generated.cases,
            blind_spots: generated.blind_spots,
            notes: generated.notes,
            ..group
        })
    }

    /// Runs the five gates on the table at `index` of `group`.
    fn table(
        &self,
        group: &[StagedTable],
        index: usize,
        generated: &mut CheckResult,
        sink: &mut FindingSink,
    ) -> Result<AuditedTable> {
        let table = &group[index];
        let (comparison, connection_gate) = std::thread::scope(|scope| {
            // The servers count while the engine compares.
            let counting = scope.spawn(|| connection::gate(table, &self.probes));
            let comparison = run::judge(table, Mode::Agreement, Some(sink));
            (comparison, parallel::joined(counting))
        });
        let mut audited = records::judge(comparison?);
        records::hold_unaccounted(&table.plan, &mut audited);
        *audited.gate_mut(GateName::Connection) = connection_gate?;
        let types_gate = types::gate(table, &audited.comparison, self.sequences)?;
        *audited.gate_mut(GateName::Types) = types_gate;
        audited.inputs = digest::inputs(table, digest::digest)?;
        let gate = audited.gate_mut(GateName::Settings);
        audited.settings = settings::gate(group, index, self.seed, generated, gate)?;

        for gate in &mut audited.gates {
            for sentence in gate.reasons.iter_mut().chain(&mut gate.notes) {
                table.plan.redact(sentence);
            }
        }
        table.check_unchanged()?;
        Ok(audited)
    }
}
