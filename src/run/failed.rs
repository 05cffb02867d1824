//! `--failed-in`: leaving out the tables that passed in an earlier report.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use crate::base::{Error, Located, Result, TextFile};
use crate::compare::Verdict;
use crate::plan::{self, Account, Entry, Locations};

/// What is needed of the JSON report of a run or an audit.
#[derive(Deserialize)]
struct EarlierReport {
    tables: Vec<EarlierTable>,
    account: Option<EarlierAccount>,
}

#[derive(Deserialize)]
struct EarlierTable {
    name: String,
    verdict: Verdict,
}

#[derive(Deserialize)]
struct EarlierAccount {
    objects: Option<Vec<EarlierObject>>,
}

#[derive(Deserialize)]
struct EarlierObject {
    name: String,
    state: String,
}

/// What is left to compare after an earlier report.
pub struct Remaining {
    pub entries: Vec<Entry>,
    /// It is taken if the earlier report found anything unread.
    pub account: Option<Account>,
    /// The tables that passed there.
    pub skipped: Vec<String>,
}

/// Plans every table but those that passed in the report at `path`. So a table that the report does
/// not mention is compared too.
pub fn plan_failed_in(locations: &Locations, path: &Path) -> Result<Remaining> {
    let report: EarlierReport =
        serde_json::from_str(&TextFile::read(path)?.text).map_err(|_| {
            Error::file(path, "this is not the JSON report of a run or an audit")
                .help("write one with `reconcile run --format json`")
        })?;
    let refusal = |cause: &str| Error::file(path, cause).help("run without --failed-in");
    let objects = report
        .account
        .and_then(|account| account.objects)
        .unwrap_or_default();
    let unread = objects.iter().filter(|object| object.state == "unread");
    let unread: HashSet<&String> = unread.map(|object| &object.name).collect();

    let names = plan::table_names(locations)?;
    let known: HashSet<&String> = names.iter().collect();
    let mut passed = HashSet::new();
    for table in &report.tables {
        if table.verdict == Verdict::Pass {
            passed.insert(table.name.as_str());
        } else if !known.contains(&table.name) && !unread.contains(&table.name) {
            return Err(refusal(&format!(
                "`{}` failed there, and is now gone",
                table.name
            )));
        }
    }
    let (skipped, wanted): (Vec<String>, Vec<String>) = names
        .into_iter()
        .partition(|name| passed.contains(name.as_str()));

    let (mut entries, mut account) = (Vec::new(), None);
    if !unread.is_empty() {
        // Only the plan of every table shows what is unread.
        entries = plan::plan(locations, &[])?;
        account = Some(Account::take(locations, &entries)?);
        entries.retain(|entry| !passed.contains(entry.name()));
    } else if !wanted.is_empty() {
        entries = plan::plan(
            locations,
            &Vec::from_iter(wanted.into_iter().map(Located::nowhere)),
        )?;
    }
    let has_unread = account
        .iter()
        .any(|account| account.unread().next().is_some());
    if !has_unread && entries.iter().all(|entry| entry.note().is_some()) {
        return Err(refusal("no table that failed there is left to compare"));
    }
    Ok(Remaining {
        entries,
        account,
        skipped,
    })
}
