//! `reconcile accept`: choosing some of a table's findings, and making an exception of each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};

use crate::base::{Error, Result};
use crate::compare::{
    Diff, FindingId, FindingKind, Mode, Purpose, RawFinding, StagedTable, identifying, real_name,
};
use crate::config::{Exception, Fingerprint, Under};
use crate::engine::Engine;
use crate::explain;
use crate::plan::TablePlan;

/// Which findings to accept. One has to meet all that is given.
pub struct Choice {
    pub column: Option<String>,
    pub cause: Option<String>,
    /// Columns of the key with their values. Of several values for one column, any will do.
    pub key: Vec<(String, String)>,
}

/// What became of the findings that were chosen.
#[derive(Default)]
pub struct Acceptance {
    pub new: u64,
    /// An exception accepts these already.
    pub known: u64,
    /// These cannot be accepted.
    pub duplicates: u64,
}

/// A [`Choice`] of column and key, with the names resolved.
struct Filter<'a> {
    column: Option<usize>,
    /// By the position in a finding's key.
    key: BTreeMap<usize, HashSet<&'a str>>,
}

impl<'a> Filter<'a> {
    fn new(plan: &TablePlan, choice: &'a Choice) -> Result<Filter<'a>> {
        let position = |name: &str| {
            let mut columns = plan.columns.iter();
            columns
                .position(|column| column.name == name || real_name(column) == name)
                .ok_or_else(|| Error::new(format!("{} has no column `{name}`", plan.name)))
        };
        let key_columns = identifying(plan, Mode::Settings);
        let mut key: BTreeMap<usize, HashSet<&str>> = BTreeMap::new();
        for (name, value) in &choice.key {
            let column = position(name)?;
            let Some(place) = key_columns.iter().position(|index| *index == column) else {
                let cause = format!("`{name}` is not in the key of {}", plan.name);
                return Err(Error::new(cause));
            };
            key.entry(place).or_default().insert(value);
        }
        Ok(Filter {
            column: choice.column.as_deref().map(position).transpose()?,
            key,
        })
    }

    /// A key is taken as reports show it, which is the source's if that has the row.
    fn passes(&self, finding: &RawFinding) -> bool {
        let cells = finding.key[finding.side()].as_deref().unwrap_or_default();
        let has_key = self.key.iter().all(|(&place, values)| {
            let text = cells.get(place).and_then(|cell| cell.spelled());
            text.is_some_and(|text| values.contains(text.as_str()))
        });
        has_key && (self.column.is_none() || self.column == finding.column)
    }
}

/// Compares a table as `reconcile run` does, and gives `write` an exception for each chosen finding
/// that has none. They have no `why` yet.
///
/// An audit compares with every setting off, and may then see other values in the same cell or row.
/// Those get exceptions too. But what only an audit would find is never accepted, since the user was
/// not shown it.
pub fn accept(
    engine: &Engine,
    plan: &TablePlan,
    choice: &Choice,
    write: &mut dyn FnMut(Exception) -> Result<()>,
) -> Result<Acceptance> {
    let filter = Filter::new(plan, choice)?;
    let table = StagedTable::load(engine, plan, Purpose::for_both_modes(plan))?;
    let mut diff = Diff::of_table(&table, Mode::Settings)?;
    diff.check_can_accept()?;

    let mut acceptance = Acceptance::default();
    let mut chosen = HashSet::default();
    diff.for_each(|finding| {
        if filter.passes(&finding) {
            if finding.kind == FindingKind::Duplicate {
                acceptance.duplicates += 1;
            } else {
                chosen.insert(finding.id());
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    diff.apply_exceptions()?;
    if let Some(kind) = &choice.cause {
        chosen = with_cause(&diff, &chosen, kind)?;
    }

    let redacts = plan.columns.iter().any(|column| column.redact);
    let mut write = |exception: Exception, under: Option<Under>| {
        let exception = Exception { under, ..exception };
        write(if redacts {
            exception.redacted()
        } else {
            exception
        })
    };
    let mut new = HashSet::default();
    if plan.has_settings() {
        let mut by_agreement = Diff::of_table(&table, Mode::Agreement)?;
        by_agreement.apply_exceptions()?;
        // How many of each exception an audit needs, beyond those that are written for a run.
        let mut needed: HashMap<Fingerprint, u64> = HashMap::default();
        for_each_chosen(&by_agreement, &chosen, &mut new, |exception| {
            *needed.entry(exception.fingerprint()).or_default() += 1;
            Ok(())
        })?;
        let mut take_needed = |exception: &Exception| match needed.get_mut(&exception.fingerprint())
        {
            Some(count) if *count > 0 => {
                *count -= 1;
                true
            }
            _ => false,
        };
        for_each_chosen(&diff, &chosen, &mut new, |exception| {
            let under = (!take_needed(&exception)).then_some(Under::Settings);
            write(exception, under)
        })?;
        for_each_chosen(&by_agreement, &chosen, &mut new, |exception| {
            if take_needed(&exception) {
                write(exception, Some(Under::Agreement))?;
            }
            Ok(())
        })?;
    } else {
        for_each_chosen(&diff, &chosen, &mut new, |exception| write(exception, None))?;
    }
    table.check_unchanged()?;
    acceptance.new = new.len() as u64;
    acceptance.known = (chosen.len() - new.len()) as u64;
    Ok(acceptance)
}

/// Those of the findings `among` whose cause is of `kind`. It is an error if there is none.
fn with_cause(diff: &Diff, among: &HashSet<FindingId>, kind: &str) -> Result<HashSet<FindingId>> {
    let mut found = HashSet::default();
    let mut other_kinds = BTreeSet::new();
    explain::explain(diff, true, &mut |finding, cause| {
        if among.contains(&finding.id()) {
            if cause.kind == kind {
                found.insert(finding.id());
            } else {
                other_kinds.insert(cause.kind.clone());
            }
        }
        Ok(())
    })?;
    if !found.is_empty() {
        return Ok(found);
    }
    let error = Error::new(format!("no finding that is left has the cause `{kind}`"));
    if other_kinds.is_empty() {
        return Err(error);
    }
    let kinds = Vec::from_iter(other_kinds).join(", ");
    Err(error.help(format!("their causes are: {kinds}")))
}

/// Visits the exception of each finding of `diff` that is `chosen`, and adds the finding to `seen`.
fn for_each_chosen(
    diff: &Diff,
    chosen: &HashSet<FindingId>,
    seen: &mut HashSet<FindingId>,
    mut visit: impl FnMut(Exception) -> Result<()>,
) -> Result<()> {
    diff.for_each_whole(|finding| {
        if chosen.contains(&finding.id()) {
            seen.insert(finding.id());
            visit(diff.pin(&finding))?;
        }
        Ok(ControlFlow::Continue(()))
    })
}
