//! The `reconcile` command line: its arguments, and what each subcommand does.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};

use super::arguments::{self, Common, EXIT_CODES};
use super::process::Process;
use super::{accept, audit, example, manuals, repair, run, scaffold, testpack};
use crate::base::Result;
use crate::compare::Verdict;
use crate::config::Config;

/// Compares every value of a data migration
#[derive(Parser)]
#[command(name = "reconcile", version, max_term_width = 100)]
#[command(after_help = format!(
    "Example:\n  reconcile run --source old/ --target postgres://audit@new/shop\n\n{EXIT_CODES}"
))]
pub struct Arguments {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Compare source and target under the config's settings
    #[command(
        after_help = "Examples:\n  reconcile run --table orders --findings findings.csv\n  \
                      reconcile run --source old.csv --target new.parquet --key order_id"
    )]
    Run(run::Run),
    /// Write a commented config from both catalogs
    #[command(
        after_help = "Example:\n  reconcile init --source mysql://audit@old/shop \
                      --target postgres://audit@new/shop"
    )]
    Init(scaffold::Init),
    /// Write a config from another tool's file
    #[command(after_help = "Example:\n  reconcile import mongopg mapping.yaml \
                      --source mongodb://old/shop --target postgres://new/shop")]
    Import(scaffold::Import),
    /// Record known differences as exceptions, each pinned to its key and values
    #[command(after_help = "Example:\n  reconcile accept --table orders --key id=42 --why FIN-212")]
    Accept(accept::Accept),
    /// Write a script that would make the target match; it runs nothing
    #[command(after_help = "Example:\n  reconcile repair --out fix.sql --delete-extra")]
    Repair(repair::Arguments),
    /// Run all five gates, and leave evidence for an approver
    #[command(after_help = "Example:\n  reconcile audit --pack packs/orders --out evidence")]
    Audit(audit::Audit),
    /// Check that evidence is intact, and that the config and data are still the ones audited
    #[command(after_help = "Example:\n  reconcile verify evidence")]
    Verify(Verify),
    /// Write out an example of six orders, and run each command on it
    #[command(after_help = "Example:\n  reconcile example")]
    Example {
        /// A new folder for it
        #[arg(value_name = "DIR", default_value = "proofload-example")]
        folder: PathBuf,
    },
    /// Write man pages, and completions for bash, zsh and fish
    #[command(after_help = "Example:\n  reconcile manuals ~/.local/share")]
    Manuals {
        /// The `share` folder to put them under
        #[arg(value_name = "DIR")]
        share: PathBuf,
    },
}

#[derive(Args)]
pub(super) struct Verify {
    /// The evidence of an audit
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Check only that the folder is intact, with no config and no connection
    #[arg(long)]
    evidence_only: bool,
    /// The SHA-256 quoted in the approval, which the evidence must have
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Where the audited config is now, if it has moved
    #[arg(long, short, value_name = "CONFIG", conflicts_with = "evidence_only")]
    config: Option<PathBuf>,
}

pub fn main() -> ExitCode {
    let Arguments { command, common } = arguments::parse();
    Process::run(common, |process| command.run(process))
}

impl Command {
    pub(super) fn run(self, process: &mut Process) -> Result<Verdict> {
        match self {
            Command::Run(arguments) => run::run(process, arguments),
            Command::Init(arguments) => scaffold::write(process, arguments, None),
            Command::Import(arguments) => scaffold::import(process, arguments),
            Command::Accept(arguments) => accept::run(process, arguments),
            Command::Repair(arguments) => repair::run(process, arguments),
            Command::Audit(arguments) => audit::run(process, arguments),
            Command::Verify(arguments) => verify(process, arguments),
            Command::Example { folder } => example::run(process, &folder, run_command),
            Command::Manuals { share } => {
                manuals::write(
                    [Arguments::command(), testpack::Arguments::command()],
                    &share,
                )?;
                Ok(Verdict::Pass)
            }
        }
    }
}

/// Runs a command line of either program inside this process.
fn run_command(process: &mut Process, line: &str) -> Result<Verdict> {
    let words = line.split(' ');
    if line.starts_with("reconcile") {
        Arguments::parse_from(words).command.run(process)
    } else {
        testpack::Arguments::parse_from(words).command.run(process)
    }
}

fn verify(process: &mut Process, arguments: Verify) -> Result<Verdict> {
    let mut engine = |config: &mut Config| process.engine(config);
    let engine =
        (!arguments.evidence_only).then_some(&mut engine as &mut dyn FnMut(&mut Config) -> _);
    let result = crate::audit::verify(
        &arguments.folder,
        arguments.sha256.as_deref(),
        arguments.config.as_deref(),
        engine,
    )?;
    process.report(&result)?;
    Ok(result.verdict)
}
