//! `reconcile accept`: its arguments, and adding to the file of exceptions.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek};
use std::path::Path;

use clap::Args;

use super::arguments::ConfigArgument;
use super::process::Process;
use crate::base::scratch::Scratch;
use crate::base::{Error, Located, Result, count};
use crate::compare::Verdict;
use crate::config::{Exception, ExceptionFile};
use crate::plan::{self, Entry, Locations};
use crate::report::inert;
use crate::run::{self, Acceptance, Choice};

#[derive(Args)]
pub struct Accept {
    #[command(flatten)]
    config: ConfigArgument,
    /// The table whose findings are accepted
    #[arg(long, value_name = "NAME")]
    table: String,
    /// Only the value findings of this column
    #[arg(long, value_name = "COL")]
    column: Option<String>,
    /// Only the findings whose cause is of this kind
    #[arg(long, value_name = "KIND")]
    cause: Option<String>,
    /// Only the rows with this key, as reports show it; may be repeated
    #[arg(long, value_name = "COL=VALUE")]
    key: Vec<String>,
    /// The reason, for the approver
    #[arg(long, value_name = "TEXT")]
    why: String,
}

pub fn run(process: &mut Process, arguments: Accept) -> Result<Verdict> {
    if arguments.why.trim().is_empty() {
        return Err(Error::new("an exception needs a reason in --why"));
    }
    let choice = Choice {
        column: arguments.column,
        cause: arguments.cause,
        key: split_keys(&arguments.key)?,
    };
    let mut config = arguments.config.load()?;
    let Some(file) = config.accepted.clone() else {
        return Err(Error::new("the config names no file of exceptions")
            .help("add accepted = \"accepted.jsonl\" at its top"));
    };
    let engine = process.engine(&mut config)?;
    let locations = Locations::new(&config);
    let entries = plan::plan(&locations, &[Located::nowhere(arguments.table.clone())])?;
    let plan = match entries.first() {
        Some(Entry::Paired(plan)) => plan,
        Some(Entry::Unreadable { error, .. }) => return Err(error.clone()),
        _ => {
            let cause = format!("{} has no rows that are compared", arguments.table);
            return Err(Error::new(cause).help("a whole table can be agreed `unchecked`"));
        }
    };

    let failed = |cause: io::Error| Error::file(&file.path, cause);
    let mut added = BufWriter::new(tempfile::tempfile().map_err(failed)?);
    let acceptance = run::accept(&engine, plan, &choice, &mut |exception| {
        let why = arguments.why.clone();
        let exception = Exception { why, ..exception };
        exception.write_line(&mut added).map_err(failed)
    })?;
    if acceptance.new + acceptance.known == 0 {
        return Err(nothing_matches(&plan.name, &acceptance));
    }
    if acceptance.new > 0 {
        let added = added.into_inner().map_err(|cause| failed(cause.into()))?;
        append(&file, added)?;
    }
    process.print(&summary(&plan.name, &file.path, &acceptance))?;
    Ok(Verdict::Pass)
}

/// The error does not quote the argument, since a key may be redacted.
fn split_keys(arguments: &[String]) -> Result<Vec<(String, String)>> {
    let mut keys = Vec::new();
    for argument in arguments {
        let Some((column, value)) = argument.split_once('=') else {
            return Err(Error::new("--key takes a column and a value").help("write --key id=42"));
        };
        keys.push((column.to_owned(), value.to_owned()));
    }
    Ok(keys)
}

/// Replaces the file with one that also has the lines in `added`. A failure leaves it as it was.
fn append(file: &ExceptionFile, mut added: File) -> Result<()> {
    let failed = |cause: io::Error| Error::file(&file.path, cause);
    // If the file is a link, what it points to is replaced.
    let path = fs::canonicalize(&file.path).unwrap_or_else(|_| file.path.clone());
    let folder = Scratch::beside(&path).map_err(failed)?;
    let draft = tempfile::NamedTempFile::new_in(folder.path()).map_err(failed)?;
    let mut out = BufWriter::new(draft.as_file());
    file.copy_to(&mut out, |exception| exception)?;
    added.rewind().map_err(failed)?;
    io::copy(&mut added, &mut out).map_err(failed)?;
    let written = out.into_inner().map_err(|cause| failed(cause.into()))?;
    // A new file holds values, so it stays private. One that exists keeps its permissions.
    if let Ok(metadata) = path.metadata() {
        written
            .set_permissions(metadata.permissions())
            .map_err(failed)?;
    }
    written.sync_all().map_err(failed)?;
    draft.persist(&path).map_err(|cause| failed(cause.error))?;
    Ok(())
}

const DUPLICATES_STAY: &str = "a `duplicate` cannot be accepted: mend the rows, or the key";

fn nothing_matches(table: &str, acceptance: &Acceptance) -> Error {
    let error = Error::new(format!(
        "no `value`, `missing` or `extra` finding of {table} matches, so nothing was accepted"
    ));
    if acceptance.duplicates > 0 {
        error.help(DUPLICATES_STAY)
    } else {
        error.help("`reconcile run --findings FILE` lists them all")
    }
}

fn summary(table: &str, path: &Path, acceptance: &Acceptance) -> String {
    let mut text = format!(
        "Accepted {} of {} in {}.\n",
        count(acceptance.new, "finding"),
        inert(table),
        inert(&path.display().to_string())
    );
    if acceptance.known > 0 {
        let known = count(acceptance.known, "finding");
        text += &format!("It had {known} already, with the earlier reason.\n");
    }
    if acceptance.duplicates > 0 {
        let left = count(acceptance.duplicates, "finding");
        text += &format!("Left out {left}, since {DUPLICATES_STAY}.\n");
    }
    text
}
