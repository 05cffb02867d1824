//! The `reconcile` command line: its arguments, and what each subcommand does.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};

use super::arguments::{self, Common, ConfigArgument, EXIT_CODES, HtmlArgument};
use super::process::Process;
use super::{accept, example, manuals, repair, scaffold, testpack};
use crate::audit::{self, Draft};
use crate::base::{Error, Located, Result, Sides};
use crate::compare::{FindingSink, Verdict};
use crate::config::Config;
use crate::plan::{Entry, Locations};
use crate::report::{ClusterFindings, FindingsFile, Html, PageFindings};
use crate::run::{Remaining, Rounds};
use crate::testpack::Pack;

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
    Run(Run),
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
    Audit(Audit),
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
pub(super) struct Run {
    #[command(flatten)]
    config: ConfigArgument,
    /// Compare only this table; may be repeated
    #[arg(long, value_name = "NAME")]
    table: Vec<String>,
    /// Skip the tables that passed in this JSON report
    #[arg(long, value_name = "REPORT", conflicts_with = "table")]
    failed_in: Option<PathBuf>,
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
    /// While writes go on: read the differing keys again, up to this many times
    #[arg(long, value_name = "N", default_value_t = 0)]
    recheck: u32,
    /// The pause before each recheck, which should be longer than the copy's lag
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = 2,
        requires = "recheck"
    )]
    recheck_pause: u64,
    #[command(flatten)]
    html: HtmlArgument,
}

#[derive(Args)]
pub(super) struct Audit {
    #[command(flatten)]
    config: ConfigArgument,
    /// A written pack that must pass too; may be repeated
    #[arg(long, value_name = "PACK")]
    pack: Vec<PathBuf>,
    /// A new folder for the evidence
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Chooses the rows and values of generated cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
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
            Command::Run(arguments) => run(process, arguments),
            Command::Init(arguments) => scaffold::write(process, arguments, None),
            Command::Import(arguments) => scaffold::import(process, arguments),
            Command::Accept(arguments) => accept::run(process, arguments),
            Command::Repair(arguments) => repair::run(process, arguments),
            Command::Audit(arguments) => audit(process, arguments),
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

fn run(process: &mut Process, arguments: Run) -> Result<Verdict> {
    let mut config = match (arguments.source, arguments.target) {
        (Some(source), Some(target)) => Config {
            redact: arguments.config.redact,
            ..Config::between(Sides { source, target }, arguments.key)
        },
        _ => arguments.config.load()?,
    };
    arguments.html.check()?;
    let engine = process.engine(&mut config)?;
    let only: Vec<_> = arguments.table.into_iter().map(Located::nowhere).collect();
    let locations = Locations::new(&config);
    let Remaining {
        entries,
        account,
        skipped,
    } = match &arguments.failed_in {
        Some(report) => crate::run::plan_failed_in(&locations, report)?,
        None => {
            let (entries, account) = crate::run::plan_with_account(&locations, &only)?;
            Remaining {
                entries,
                account,
                skipped: Vec::new(),
            }
        }
    };
    if let Some(path) = &arguments.findings {
        check_not_an_input(path, &config, &entries)?;
    }
    let rounds = Rounds {
        count: arguments.recheck,
        pause: Duration::from_secs(arguments.recheck_pause),
    };
    let mut page = PageFindings::default();
    let run = |file: Option<&mut FindingSink>| {
        let mut sinks: Vec<&mut FindingSink> = Vec::new();
        if let Some(file) = file {
            sinks.push(file);
        }
        if arguments.html.is_wanted() {
            sinks.push(&mut page);
        }
        let sink: Option<&mut FindingSink> = if sinks.is_empty() {
            None
        } else {
            Some(&mut sinks)
        };
        crate::run::run(&engine, &config, &entries, account, rounds, sink)
    };
    let mut result = match (&arguments.findings, engine.cluster()) {
        (None, _) => run(None)?,
        (Some(path), None) => {
            let mut file = FindingsFile::create(path)?;
            let result = run(Some(&mut file))?;
            file.finish()?;
            result
        }
        (Some(path), Some(session)) => {
            let mut folder = ClusterFindings::create(session.clone(), path.display().to_string())?;
            let result = run(Some(&mut folder))?;
            folder.finish()?;
            result
        }
    };
    if !skipped.is_empty() {
        result.skipped = skipped;
        // Tables were left out, so this result does not speak for the whole source.
        result.account.objects = None;
    }
    arguments.html.write(&result, page)?;
    process.report(&result)?;
    for error in result
        .tables
        .iter()
        .filter_map(|table| table.error.as_ref())
    {
        process.complain(error);
    }
    Ok(result.verdict)
}

fn check_not_an_input(path: &Path, config: &Config, entries: &[Entry]) -> Result<()> {
    let Some(identity) = crate::connect::file_identity(path) else {
        return Ok(());
    };
    if let Some(accepted) = &config.accepted
        && crate::connect::file_identity(&accepted.path).as_ref() == Some(&identity)
    {
        return Err(Error::file(
            path,
            "this file holds the exceptions, so it is not overwritten",
        ));
    }
    for input in entries
        .iter()
        .filter_map(Entry::plan)
        .flat_map(|plan| plan.inputs.iter())
    {
        if input
            .table
            .files
            .iter()
            .any(|file| file.identity() == identity)
        {
            return Err(Error::file(
                path,
                "this file is being compared, so it is not overwritten",
            ));
        }
    }
    Ok(())
}

fn audit(process: &mut Process, arguments: Audit) -> Result<Verdict> {
    let mut config = arguments.config.load()?;
    let engine = process.engine(&mut config)?;
    let packs = arguments
        .pack
        .iter()
        .map(|path| Pack::load(path))
        .collect::<Result<Vec<_>>>()?;
    let draft = Draft::begin(&arguments.out)?;
    let mut findings = FindingsFile::create(&draft.path().join("findings.jsonl"))?;
    let mut page = PageFindings::default();
    let mut sinks: Vec<&mut FindingSink> = vec![&mut findings, &mut page];
    let mut result = audit::audit(
        &engine,
        &Locations::new(&config),
        &packs,
        arguments.seed,
        &mut sinks,
    )?;
    if result.verdict != Verdict::Undecided {
        findings.finish()?;
        draft.keep_inputs(&config, &packs, &mut result)?;
        result.evidence = Some(draft.seal(&result, &result.html(page)?)?);
    }
    process.report(&result)?;
    for error in result
        .tables
        .iter()
        .filter_map(|table| table.comparison.error.as_ref())
    {
        process.complain(error);
    }
    Ok(result.verdict)
}

fn verify(process: &mut Process, arguments: Verify) -> Result<Verdict> {
    let mut engine = |config: &mut Config| process.engine(config);
    let engine =
        (!arguments.evidence_only).then_some(&mut engine as &mut dyn FnMut(&mut Config) -> _);
    let result = audit::verify(
        &arguments.folder,
        arguments.sha256.as_deref(),
        arguments.config.as_deref(),
        engine,
    )?;
    process.report(&result)?;
    Ok(result.verdict)
}
