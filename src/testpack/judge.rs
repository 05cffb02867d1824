//! Decides a case's outcome, by holding what it expected against what the comparison found.

use indexmap::IndexMap;

use super::edits::check_key;
use super::overlay::Observation;
use super::{Action, Case, CaseResult, CellText, Expectation, Outcome, cells};
use crate::base::{Error, Located, REDACTED, Result, Side, Sides};
use crate::compare::{Finding, FindingKind, Mode, RawFinding, StagedTable, identifying};
use crate::plan::TablePlan;
use crate::value::{Rule, SideRule, Value};

/// A case's expected and observed findings, and where the two disagree.
#[derive(Default)]
pub struct Judgement {
    pub expected: Vec<Finding>,
    /// The findings that the case's edits caused.
    pub observed: Vec<Finding>,
    /// The findings that were expected, but not observed.
    pub missed: Vec<Finding>,
    /// The findings that were observed, but not expected.
    pub unexpected: Vec<Finding>,
    /// Whether the observed findings make the table HOLD.
    pub holds: bool,
}

impl Judgement {
    /// Judges a case on one table.
    pub fn new<'a>(
        table: &StagedTable,
        expectations: impl Iterator<Item = &'a Expectation>,
        observation: &Observation,
    ) -> Result<Judgement> {
        let key = identifying(&table.plan, Mode::Settings);
        let to_finding = |found: &RawFinding| found.finding(&table.plan, &key);
        let mut unmatched = new_findings(observation);
        let weight: u64 = unmatched.iter().map(|found| found.weight).sum();
        let mut judgement = Judgement {
            holds: weight > table.plan.settings.allowed(),
            observed: unmatched.iter().copied().map(to_finding).collect(),
            ..Judgement::default()
        };
        let mut caught: Vec<&RawFinding> = Vec::new();
        for expectation in expectations {
            let expected = expected_finding(table, expectation)?;
            let position = unmatched
                .iter()
                .position(|found| fulfils(&table.plan, &key, found, expectation));
            match position {
                Some(position) => caught.push(unmatched.remove(position)),
                None => judgement.missed.push(expected.clone()),
            }
            judgement.expected.push(expected);
        }
        unmatched.retain(|found| !caught.iter().any(|error| follows_from(table, found, error)));
        judgement.unexpected = unmatched.into_iter().map(to_finding).collect();
        Ok(judgement)
    }

    /// Judges a case of `group[case_table]` on every table of the group.
    ///
    /// `observations` has one item for each table. `uncompared_paths` are the paths that the case
    /// populates and no table compares, each with the table that reports it.
    pub fn across<'a>(
        group: &[StagedTable],
        case_table: usize,
        case: &Case,
        observations: impl Iterator<Item = &'a Observation>,
        uncompared_paths: &[(usize, String)],
    ) -> Result<Judgement> {
        check_expected_tables(group, case)?;
        let mut whole = Judgement::default();
        for ((index, table), observation) in group.iter().enumerate().zip(observations) {
            let expectations = case.expect.iter().filter(|expected| match &expected.table {
                Some(name) => name.value == table.plan.name,
                None => index == case_table,
            });
            let mut part = Judgement::new(table, expectations, observation)?;
            for (reporting_table, path) in uncompared_paths {
                if *reporting_table == index {
                    part.observe_uncompared_path(path);
                }
            }
            let other_table = (index != case_table).then_some(table.plan.name.as_str());
            whole.append(part, other_table);
        }
        Ok(whole)
    }

    /// Records the `schema` finding that a populated path draws when no table compares it.
    fn observe_uncompared_path(&mut self, path: &str) {
        let finding = Finding::new(
            FindingKind::Schema,
            Default::default(),
            Some(path.to_owned()),
        );
        if let Some(position) = self.missed.iter().position(|missed| *missed == finding) {
            self.missed.remove(position);
        } else {
            self.unexpected.push(finding.clone());
        }
        self.observed.push(finding);
        self.holds = true;
    }

    /// Adds the judgement of one table. `other_table` names it, unless it is the case's own.
    fn append(&mut self, part: Judgement, other_table: Option<&str>) {
        let labelled = |finding: Finding| Finding {
            table: other_table.map(str::to_owned),
            ..finding
        };
        self.expected
            .extend(part.expected.into_iter().map(labelled));
        self.observed
            .extend(part.observed.into_iter().map(labelled));
        self.missed.extend(part.missed.into_iter().map(labelled));
        self.unexpected
            .extend(part.unexpected.into_iter().map(labelled));
        self.holds |= part.holds;
    }

    /// The case's outcome, with the findings that decide it.
    pub fn result(self, table: &StagedTable, case: &Case) -> Result<CaseResult> {
        let Judgement {
            expected,
            observed,
            mut missed,
            unexpected,
            holds,
        } = self;
        // An error that is found counts as missed all the same if the table would still pass.
        let allowed = !expected.is_empty() && missed.is_empty() && !holds;
        if allowed {
            missed.clone_from(&expected);
        }
        let outcome = if !missed.is_empty() {
            Outcome::Missed
        } else if !unexpected.is_empty() {
            Outcome::FalseAlarm
        } else if expected.is_empty() {
            Outcome::Accepted
        } else {
            Outcome::Caught
        };
        Ok(CaseResult {
            column: subject_column(&table.plan, case, &expected)?,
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

/// The findings after a case's edits, less those that were there before them.
fn new_findings(observation: &Observation) -> Vec<&RawFinding> {
    let mut findings: Vec<&RawFinding> = observation.after.iter().collect();
    for before in &observation.before {
        let position = findings.iter().position(|after| {
            after.kind == before.kind
                && after.column == before.column
                && after.key == before.key
                && after.cells == before.cells
        });
        if let Some(position) = position {
            findings.remove(position);
        }
    }
    findings
}

/// Checks that every table that the case's expectations name is in `group`.
fn check_expected_tables(group: &[StagedTable], case: &Case) -> Result<()> {
    for expectation in &case.expect {
        if let Some(name) = &expectation.table
            && !group.iter().any(|table| table.plan.name == name.value)
        {
            let cause = format!("this case's documents feed no table `{name}`");
            let known = group.iter().map(|table| table.plan.name.as_str());
            return Err(name.blame(Error::unknown(cause, name, known)));
        }
    }
    Ok(())
}

/// Whether `found` is in a column whose transform reads the wrong cell of `error`.
///
/// With the transform `v + w` for `v`, an error in `w` shows in both columns, and the second
/// finding is no false alarm.
fn follows_from(table: &StagedTable, found: &RawFinding, error: &RawFinding) -> bool {
    let (Some(column), Some(wrong_column)) = (found.column, error.column) else {
        return false;
    };
    let mut transforms = Side::BOTH
        .into_iter()
        .filter_map(|side| table.transform(column, side));
    found.rows == error.rows
        && column != wrong_column
        && transforms.any(|transform| transform.expression.columns.contains(&wrong_column))
}

/// The one column that a case is about, if it has one.
///
/// Unless the case says, that is the column of its expected findings, or else the one that its
/// edits set.
fn subject_column(plan: &TablePlan, case: &Case, expected: &[Finding]) -> Result<Option<String>> {
    if let Some(name) = &case.column {
        return column_name(plan, name).map(Some);
    }
    // A generated case that names no column is about whole rows.
    if case.kind.is_some() {
        return Ok(None);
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
            for (name, _) in cells.iter() {
                names.push(column_name(plan, name)?);
            }
        }
    }
    names.dedup();
    Ok(if names.len() == 1 { names.pop() } else { None })
}

/// The plan's name for the column that a pack names.
fn column_name(plan: &TablePlan, name: &Located<String>) -> Result<String> {
    Ok(plan.columns[cells::column(plan, name)?].name.clone())
}

/// An expectation in the form in which reports show findings.
fn expected_finding(table: &StagedTable, expectation: &Expectation) -> Result<Finding> {
    let plan = &table.plan;
    if expectation.kind == FindingKind::Schema {
        let path = expectation.column.as_ref().map(|path| path.value.clone());
        return Ok(Finding::new(expectation.kind, Default::default(), path));
    }
    check_key(table, &expectation.key)?;
    let mut key = IndexMap::new();
    for (name, text) in expectation.key.iter() {
        let column = &plan.columns[cells::column(plan, name)?];
        let shown = if column.redact {
            Some(REDACTED.to_owned())
        } else {
            text.spelled()
        };
        key.insert(column.name.clone(), shown);
    }
    let column = match &expectation.column {
        Some(name) => Some(column_name(plan, name)?),
        None => None,
    };
    Ok(Finding::new(expectation.kind, key, column))
}

/// Whether `found` is the expected finding. `key` lists the columns by which findings are named.
fn fulfils(plan: &TablePlan, key: &[usize], found: &RawFinding, expectation: &Expectation) -> bool {
    let column = expectation
        .column
        .as_ref()
        .and_then(|name| cells::column(plan, name).ok());
    found.kind == expectation.kind
        && found.column == column
        && Side::BOTH
            .into_iter()
            .any(|side| has_expected_key(plan, key, found, expectation, side))
}

/// Whether `found` has a row on `side`, and that row has the key of `expectation`.
fn has_expected_key(
    plan: &TablePlan,
    key: &[usize],
    found: &RawFinding,
    expectation: &Expectation,
    side: Side,
) -> bool {
    let Some(found_cells) = &found.key[side] else {
        return false;
    };
    for (name, text) in expectation.key.iter() {
        // Other columns are passed over: one that the settings leave out cannot tell a keyless
        // table's findings apart.
        if let Ok(column) = cells::column(plan, name)
            && let Some(position) = key.iter().position(|index| *index == column)
            && !spells_cell(plan, column, side, text, &found_cells[position])
        {
            return false;
        }
    }
    true
}

/// Whether `text` stands for the same value as a stored `cell` of the column, with no leeway.
fn spells_cell(plan: &TablePlan, column: usize, side: Side, text: &CellText, cell: &Value) -> bool {
    let Some(field) = &plan.columns[column].fields[side] else {
        return false;
    };
    let Some(wanted) = cells::stored(field, cells::keeps_absent(plan, side), text) else {
        return false;
    };
    let rule = Rule {
        sides: Sides::new(|_| SideRule {
            zone: field.layout.zone,
            text: field.text,
        }),
        ..Rule::default()
    };
    rule.same(
        &field.layout.interpret(&wanted),
        &field.layout.interpret(cell),
    )
}
