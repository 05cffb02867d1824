//! `reconcile`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use super::process::{Process, remove_on_interrupt};
use super::{Common, ConfigArgument, EXIT_CODES};
use crate::base::{Error, Located, Result, Sides};
use crate::compare::{self, FindingSink, Verdict};
use crate::config::Config;
use crate::plan::{self, Entry, Locations};
use crate::report::FindingsFile;

/// Compares every value of a data migration
#[derive(Parser)]
#[command(name = "reconcile", version, max_term_width = 100)]
#[command(after_help = format!("Example:\n  reconcile run --source old/ --target postgres://audit@new/shop\n\n{EXIT_CODES}"))]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Compare source and target under the config's settings
    #[command(
        after_help = "Examples:\n  reconcile run --table orders --findings findings.csv\n  reconcile run --source old.csv --target new.parquet --key order_id"
    )]
    Run(Run),
}

#[derive(Args)]
struct Run {
    #[command(flatten)]
    config: ConfigArgument,
    /// Compare only this table; may be repeated
    #[arg(long, value_name = "NAME")]
    table: Vec<String>,
    /// With no config: a file, a folder or a database URL
    #[arg(long, value_name = "A", requires = "target", conflicts_with = "config")]
    source: Option<String>,
    /// With no config: what the source was migrated to
    #[arg(long, value_name = "B", requires = "source")]
    target: Option<String>,
    /// With no config: a key column; may be repeated [default: the primary key]
    #[arg(long, value_name = "COL", requires = "source")]
    key: Vec<String>,
    /// Write every finding to a .csv, .jsonl or .parquet file
    #[arg(long, value_name = "FILE")]
    findings: Option<PathBuf>,
}

pub fn main() -> ExitCode {
    let Arguments { command, common } = super::parse();
    Process::run(common, |process| match command {
        Command::Run(arguments) => run(process, arguments),
    })
}

fn run(process: &mut Process, arguments: Run) -> Result<Verdict> {
    let config = match (Sides { source: arguments.source, target: arguments.target }).both() {
        Some(locations) => Config::between(locations, arguments.key),
        None => arguments.config.load()?,
    };
    let engine = process.engine(&config)?;
    let only: Vec<_> = arguments.table.into_iter().map(Located::nowhere).collect();
    let entries = plan::plan(&Locations::new(&config), &only)?;
    arguments.findings.iter().try_for_each(|path| check_not_an_input(path, &entries))?;
    let mut file = arguments.findings.as_deref().map(FindingsFile::create).transpose()?;
    file.iter().for_each(|file| remove_on_interrupt(file.draft_path()));
    let mut sink = file.as_mut().map(|file| |table: &str, finding: &_| file.write(table, finding));
    let result = compare::run(&engine, &config, &entries, sink.as_mut().map(|sink| sink as &mut FindingSink))?;
    file.map(FindingsFile::finish).transpose()?;
    process.report(&result)?;
    result.tables.iter().filter_map(|table| table.error.as_ref()).for_each(|error| process.complain(error));
    Ok(result.verdict)
}

fn check_not_an_input(path: &Path, entries: &[Entry]) -> Result<()> {
    let Some(identity) = crate::connect::file_identity(path) else { return Ok(()) };
    let reads_it = |entry: &Entry| matches!(entry, Entry::Paired(plan) if plan.inputs.iter().any(|input| input.table.identity.split(';').any(|part| part == identity)));
    if entries.iter().any(reads_it) {
        Err(Error::file(path, "this file is being compared, so it is not overwritten"))
    } else {
        Ok(())
    }
}
