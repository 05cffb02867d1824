//! What a table's result is once its last round is over.

use super::suspect::Suspect;
use crate::base::Result;
use crate::compare::{
    ColumnCount, Counts, Finding, FindingKind, FindingSink, KeyGroup, Listing, MAX_LISTED,
    RawFinding, Recheck, TableResult, Verdict, allowance_note,
};
use crate::plan::TablePlan;

pub struct Outcome<'a> {
    pub plan: &'a TablePlan,
    pub open: &'a [Suspect],
    pub settled: &'a [RawFinding],
    pub rounds: u32,
}

impl Outcome<'_> {
    /// Puts the findings that are still open in place of those of the first reading.
    pub fn replace(
        &self,
        mut result: TableResult,
        mut sink: Option<&mut FindingSink>,
    ) -> Result<TableResult> {
        result.counts = Counts {
            schema: result.counts.schema,
            ..Counts::default()
        };
        for column in &mut result.columns {
            column.value = 0;
        }
        let mut findings = std::mem::take(&mut result.findings);
        findings.retain(|finding| finding.kind == FindingKind::Schema);
        let mut differing_rows = 0;
        for suspect in self.open {
            for raw in &suspect.findings {
                let finding = self.finding(raw, suspect);
                count(&mut result, &finding);
                differing_rows += raw.weight;
                findings.push(finding);
            }
        }
        result
            .columns
            .retain(|column| column.value + column.hidden > 0);

        let mut listing = Listing::default();
        for finding in findings {
            if let Some(sink) = &mut sink {
                sink.finding(&self.plan.name, &finding)?;
            }
            listing.add(finding);
        }
        result.findings = listing.into_findings();

        let allowed = self.plan.settings.allowed();
        if !self.settled.is_empty() {
            // The other notes were about the findings of the first reading.
            result.notes.clone_from(&self.plan.notes);
            result.notes.extend(allowance_note(allowed, differing_rows));
            result
                .notes
                .iter_mut()
                .for_each(|note| self.plan.redact(note));
        }
        result.verdict = Verdict::pass_if(result.counts.schema == 0 && differing_rows <= allowed);
        result.recheck = Some(self.summary());
        Ok(result)
    }

    fn finding(&self, raw: &RawFinding, suspect: &Suspect) -> Finding {
        let mut finding = raw.finding(self.plan, &self.plan.key);
        finding.add_detail(if suspect.has_changed {
            "still changing"
        } else {
            "stays wrong"
        });
        finding
    }

    fn summary(&self) -> Recheck {
        let group = |findings: Vec<&RawFinding>| KeyGroup {
            count: findings.len() as u64,
            keys: findings
                .iter()
                .take(MAX_LISTED)
                .map(|raw| raw.finding(self.plan, &self.plan.key).key)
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
