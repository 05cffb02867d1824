//! Holding what a case expected against what the comparison found.

use super::overlay::{Observation, check_key};
use super::{Action, Case, CaseResult, Expectation, Outcome, cells};
use crate::base::{Error, REDACTED, Result, Side, Sides};
use crate::compare::{Finding, FindingKind, Mode, RawFinding, StagedTable, identifying};
use crate::value::{Rule, SideRule};

#[derive(Default)]
pub struct Judgement {
    pub expected: Vec<Finding>,
    pub observed: Vec<Finding>,
    pub missed: Vec<Finding>,
    pub unexpected: Vec<Finding>,
    /// The findings make the table HOLD.
    pub holds: bool,
}

impl Judgement {
    pub fn new<'a>(
        table: &StagedTable,
        expectations: impl Iterator<Item = &'a Expectation>,
        observation: &Observation,
    ) -> Result<Judgement> {
        let key = identifying(table, Mode::Settings);
        let finding = |found: &RawFinding| found.finding(&table.plan, &key);
        let mut left: Vec<&RawFinding> = observation.after.iter().collect();
        for before in &observation.before {
            let same = |after: &&RawFinding| {
                (after.kind, after.column, &after.key, &after.cells)
                    == (before.kind, before.column, &before.key, &before.cells)
            };
            _ = left.iter().position(same).map(|index| left.remove(index));
        }
        let mut judgement = Judgement {
            holds: left.iter().map(|found| found.weight).sum::<u64>()
                > table.plan.settings.allowed(),
            observed: left.iter().copied().map(finding).collect(),
            ..Judgement::default()
        };
        let mut caught: Vec<&RawFinding> = Vec::new();
        for expectation in expectations {
            let expected = as_finding(table, expectation)?;
            match left
                .iter()
                .position(|found| fulfils(table, &key, found, expectation))
            {
                Some(index) => caught.push(left.remove(index)),
                None => judgement.missed.push(expected.clone()),
            }
            judgement.expected.push(expected);
        }
        left.retain(|found| !caught.iter().any(|error| follows_from(table, found, error)));
        judgement.unexpected = left.into_iter().map(finding).collect();
        Ok(judgement)
    }

    /// A case of the table `own`, with an observation for each table of `group` and the paths that it left uncompared.
    pub fn across<'a>(
        group: &[StagedTable],
        own: usize,
        case: &Case,
        observations: impl Iterator<Item = &'a Observation>,
        uncompared_paths: &[(usize, String)],
    ) -> Result<Judgement> {
        let names = group.iter().map(|table| table.plan.name.as_str());
        if let Some(name) = case
            .expect
            .iter()
            .filter_map(|each| each.table.as_ref())
            .find(|name| !names.clone().any(|each| each == name.value))
        {
            return Err(name.blame(Error::unknown(
                format!("this case's documents feed no table `{name}`"),
                name,
                names,
            )));
        }
        let mut all = Judgement::default();
        for ((index, table), observation) in group.iter().enumerate().zip(observations) {
            let expectations = case.expect.iter().filter(|each| {
                each.table
                    .as_ref()
                    .map_or(index == own, |name| name.value == table.plan.name)
            });
            let mut part = Judgement::new(table, expectations, observation)?;
            for (_, path) in uncompared_paths.iter().filter(|(each, _)| *each == index) {
                let finding =
                    Finding::new(FindingKind::Schema, Default::default(), Some(path.clone()));
                match part.missed.iter().position(|missed| *missed == finding) {
                    Some(place) => _ = part.missed.remove(place),
                    None => part.unexpected.push(finding.clone()),
                }
                part.observed.push(finding);
                part.holds = true;
            }
            let named = |finding: Finding| Finding {
                table: (index != own).then(|| table.plan.name.clone()),
                ..finding
            };
            all.expected.extend(part.expected.into_iter().map(named));
            all.observed.extend(part.observed.into_iter().map(named));
            all.missed.extend(part.missed.into_iter().map(named));
            all.unexpected
                .extend(part.unexpected.into_iter().map(named));
            all.holds |= part.holds;
        }
        Ok(all)
    }

    pub fn result(self, table: &StagedTable, case: &Case) -> Result<CaseResult> {
        let Judgement {
            expected,
            observed,
            mut missed,
            unexpected,
            holds,
        } = self;
        let allowed = !expected.is_empty() && missed.is_empty() && !holds;
        if allowed {
            missed.clone_from(&expected);
        }
        let outcome = match (
            missed.is_empty(),
            unexpected.is_empty(),
            expected.is_empty(),
        ) {
            (false, ..) => Outcome::Missed,
            (_, false, _) => Outcome::FalseAlarm,
            (.., true) => Outcome::Accepted,
            (.., false) => Outcome::Caught,
        };
        Ok(CaseResult {
            column: column(table, case, &expected)?,
            kind: case.kind.clone(),
            expected,
            observed,
            missed,
            unexpected,
            allowed,
            ..CaseResult::new(case.name.value.clone(), &table.plan.name, outcome)
        })
    }
}

/// Whether `found` is in a column whose transform reads the wrong cell of `error`. With `v + w` for `v`, an error in
/// `w` shows in both, and the second finding is no false alarm.
fn follows_from(table: &StagedTable, found: &RawFinding, error: &RawFinding) -> bool {
    let (Some(column), Some(wrong)) = (found.column, error.column) else {
        return false;
    };
    let mut transforms = Side::BOTH
        .into_iter()
        .filter_map(|side| table.transform(column, side));
    found.rows == error.rows
        && column != wrong
        && transforms.any(|transform| transform.expression.columns.contains(&wrong))
}

/// The one column that a case is about, if it has one.
fn column(table: &StagedTable, case: &Case, expected: &[Finding]) -> Result<Option<String>> {
    let name =
        |name| cells::column(&table.plan, name).map(|index| table.plan.columns[index].name.clone());
    // A generated case names its column, or is about whole rows.
    if case.column.is_some() || case.kind.is_some() {
        return case.column.as_ref().map(name).transpose();
    }
    let mut names: Vec<String> = expected
        .iter()
        .filter_map(|finding| finding.column.clone())
        .collect();
    if names.is_empty() {
        for edit in &case.edits {
            let Action::Set(cells) = &edit.action else {
                return Ok(None);
            };
            cells
                .iter()
                .try_for_each(|(column, _)| name(column).map(|column| names.push(column)))?;
        }
    }
    names.dedup();
    Ok(names.pop().filter(|_| names.is_empty()))
}

fn as_finding(table: &StagedTable, expectation: &Expectation) -> Result<Finding> {
    let plan = &table.plan;
    if expectation.kind == FindingKind::Schema {
        return Ok(Finding::new(
            expectation.kind,
            Default::default(),
            expectation.column.as_ref().map(|path| path.value.clone()),
        ));
    }
    check_key(table, &expectation.key)?;
    let mut key = indexmap::IndexMap::new();
    for (name, text) in expectation.key.iter() {
        let column = &plan.columns[cells::column(plan, name)?];
        key.insert(
            column.name.clone(),
            if column.redact {
                Some(REDACTED.to_owned())
            } else {
                text.spelled()
            },
        );
    }
    let column = expectation
        .column
        .as_ref()
        .map(|name| cells::column(plan, name))
        .transpose()?;
    Ok(Finding::new(
        expectation.kind,
        key,
        column.map(|index| plan.columns[index].name.clone()),
    ))
}

fn fulfils(
    table: &StagedTable,
    key: &[usize],
    found: &RawFinding,
    expectation: &Expectation,
) -> bool {
    let plan = &table.plan;
    let column = expectation
        .column
        .as_ref()
        .and_then(|name| cells::column(plan, name).ok());
    let names_row_of = |side: Side| {
        let Some(cells) = &found.key[side] else {
            return false;
        };
        expectation.key.iter().all(|(name, text)| {
            // A column that the settings leave out cannot tell a keyless table's findings apart.
            let Some(place) = cells::column(plan, name)
                .ok()
                .and_then(|index| key.iter().position(|each| *each == index))
            else {
                return true;
            };
            let Some(field) = &plan.columns[key[place]].fields[side] else {
                return false;
            };
            let rule = Rule {
                sides: Sides::new(|_| SideRule {
                    zone: field.layout.zone,
                    text: field.text,
                }),
                ..Rule::default()
            };
            let wanted = cells::stored(field, cells::keeps_absent(plan, side), text);
            wanted.is_some_and(|wanted| {
                rule.same(
                    &field.layout.interpret(&wanted),
                    &field.layout.interpret(&cells[place]),
                )
            })
        })
    };
    found.kind == expectation.kind
        && found.column == column
        && Side::BOTH.into_iter().any(names_row_of)
}
