//! What a table's result is once its last round is over.

use super::suspect::Suspect;
use crate::base::Result;
use crate::compare::{
    Cause, ColumnCount, Counts, Finding, FindingKind, FindingSink, KeyGroup, Listing, MAX_LISTED,
    RawFinding, Recheck, StagedTable, TableResult, Verdict, allowance_note,
};
use crate::explain;

pub struct Outcome<'a> {
    pub table: &'a StagedTable,
    pub open: &'a [Suspect],
    pub settled: &'a [RawFinding],
    pub rounds: u32,
}

/// The causes that are `left`, and the `first` reading's causes of `schema` findings.
///
/// Only the first reading saw the sound rows. So where it found just the same cause, its word on
/// where that strikes still stands.
fn with_first_reading(mut left: Vec<Cause>, first: Vec<Cause>) -> Vec<Cause> {
    for cause in first {
        let is_same = |other: &&mut Cause| {
            (&other.name, &other.column, other.count) == (&cause.name, &cause.column, cause.count)
        };
        if cause
            .examples
            .iter()
            .any(|example| example.kind == FindingKind::Schema)
        {
            left.push(cause);
        } else if let Some(same) = left.iter_mut().find(is_same) {
            *same = Cause {
                examples: std::mem::take(&mut same.examples),
                ..cause
            };
        }
    }
    left
}

impl Outcome<'_> {
    /// Puts the findings that are still open in place of those of the first reading.
    pub fn replace(
        &self,
        mut result: TableResult,
        mut sink: Option<&mut FindingSink>,
    ) -> Result<TableResult> {
        let plan = &self.table.plan;
        result.counts = Counts {
            schema: result.counts.schema,
            ..Counts::default()
        };
        for column in &mut result.columns {
            column.value = 0;
        }
        let mut findings = std::mem::take(&mut result.findings);
        findings.retain(|finding| finding.kind == FindingKind::Schema);
        let open = || {
            self.open
                .iter()
                .flat_map(|suspect| suspect.findings.iter().map(move |raw| (raw, suspect)))
        };
        let differing_rows = open().map(|(raw, _)| raw.weight).sum();
        let source_rows = open().filter_map(|(raw, suspect)| {
            Some((raw.rows.source?, suspect.last.source.first()?.as_slice()))
        });
        let mut suspects = open().map(|(_, suspect)| suspect);
        let raw_findings = open().map(|(raw, _)| raw.clone()).collect();
        let causes = explain::explain_rechecked(
            self.table,
            raw_findings,
            source_rows,
            &mut |raw, cause| {
                let mut finding = raw.finding(plan, &plan.key);
                let has_changed = suspects.next().is_some_and(|suspect| suspect.has_changed);
                finding.add_detail(if has_changed {
                    "still changing"
                } else {
                    "stays wrong"
                });
                finding.cause = Some(cause.clone());
                count(&mut result, &finding);
                findings.push(finding);
                Ok(())
            },
        )?;
        result.causes = with_first_reading(causes, std::mem::take(&mut result.causes));
        result
            .columns
            .retain(|column| column.value + column.hidden > 0);

        let mut listing = Listing::default();
        for finding in findings {
            if let Some(sink) = &mut sink {
                sink.finding(&self.table.plan.name, &finding)?;
            }
            listing.add(finding);
        }
        result.findings = listing.into_findings();

        let allowed = self.table.plan.settings.allowed();
        if !self.settled.is_empty() {
            // The other notes were about the findings of the first reading.
            result.notes.clone_from(&self.table.plan.notes);
            result.notes.extend(allowance_note(allowed, differing_rows));
            result
                .notes
                .iter_mut()
                .for_each(|note| self.table.plan.redact(note));
        }
        result.verdict = Verdict::pass_if(result.counts.schema == 0 && differing_rows <= allowed);
        result.recheck = Some(self.summary());
        Ok(result)
    }

    fn summary(&self) -> Recheck {
        let group = |findings: Vec<&RawFinding>| KeyGroup {
            count: findings.len() as u64,
            keys: findings
                .iter()
                .take(MAX_LISTED)
                .map(|raw| raw.finding(&self.table.plan, &self.table.plan.key).key)
                .collect(),
        };
        let open = |has_changed: bool| {
            let suspects = self
                .open
                .iter()
                .filter(|suspect| suspect.has_changed == has_changed);
            group(
                suspects
                    .filter_map(|suspect| suspect.findings.first())
                    .collect(),
            )
        };
        Recheck {
            rounds: self.rounds,
            settled: group(self.settled.iter().collect()),
            changing: open(true),
            wrong: open(false),
        }
    }
}

fn count(result: &mut TableResult, finding: &Finding) {
    result.counts[finding.kind] += 1;
    let Some(name) = &finding.column else { return };
    match result
        .columns
        .iter_mut()
        .find(|column| column.name == *name)
    {
        Some(column) => column.value += 1,
        None => result.columns.push(ColumnCount {
            name: name.clone(),
            value: 1,
            hidden: 0,
        }),
    }
}
