//! `--failed-in`: comparing only what did not pass in an earlier report.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::tables::plan_with_account;
use crate::base::{Error, Located, Result, TextFile};
use crate::compare::Verdict;
use crate::plan::{Account, Entry, Locations};

/// What is needed of the JSON report of a run or an audit.
#[derive(Deserialize)]
struct EarlierReport {
    tables: Vec<EarlierTable>,
    /// What an audit found unread.
    #[serde(default)]
    uncompared: Vec<String>,
}

#[derive(Deserialize)]
struct EarlierTable {
    name: String,
    verdict: Verdict,
    /// A run has this for each table that it compared.
    read: Option<IgnoredAny>,
}

/// Plans the tables that did not pass in the report at `path`. It takes the account too if that
/// report may have held for something unread.
pub fn plan_failed_in(locations: &Locations, path: &Path) -> Result<(Vec<Entry>, Option<Account>)> {
    let report: EarlierReport =
        serde_json::from_str(&TextFile::read(path)?.text).map_err(|_| {
            Error::file(path, "this is not the JSON report of a run or an audit")
                .help("write one with `reconcile run --format json`")
        })?;
    let (passed, failed): (Vec<EarlierTable>, Vec<EarlierTable>) = report
        .tables
        .into_iter()
        .partition(|table| table.verdict == Verdict::Pass);
    let nothing_left = || {
        Error::file(path, "no table that failed there is left to compare")
            .help("run without --failed-in")
    };
    if failed.is_empty() && report.uncompared.is_empty() {
        return Err(nothing_left());
    }
    if report.uncompared.is_empty() && failed.iter().all(|table| table.read.is_some()) {
        let names = failed.into_iter().map(|table| Located::nowhere(table.name));
        return plan_with_account(locations, &Vec::from_iter(names));
    }

    // What was unread may have a section now, under any name. So only what passed is left out.
    let mut entries = crate::plan::plan(locations, &[])?;
    let account = Account::take(locations, &entries)?;
    let passed: HashSet<String> = passed.into_iter().map(|table| table.name).collect();
    entries.retain(|entry| !passed.contains(entry.name()) && entry.note().is_none());
    if entries.is_empty() && account.unread().next().is_none() {
        return Err(nothing_left());
    }
    Ok((entries, Some(account)))
}
