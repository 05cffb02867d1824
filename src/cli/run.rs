//! `reconcile run`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use super::arguments::{ConfigArgument, HtmlArgument};
use super::process::Process;
use crate::base::{Error, Located, Result, Sides};
use crate::compare::{FindingSink, Verdict};
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::{Entry, Locations};
use crate::report::{ClusterFindings, FindingsFile, PageFindings};
use crate::run::{self, Call, Checkpoints, Options, Remaining, Rounds};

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
    /// Keep each finished table, and reuse those that an unfinished call with --resume kept
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    html: HtmlArgument,
}

/// Where `--findings` go.
enum Export {
    File(FindingsFile),
    Cluster(ClusterFindings),
}

impl Export {
    fn create(engine: &Engine, path: &Path) -> Result<Export> {
        // A warehouse writes no files, so its findings come here.
        Ok(
            match engine
                .cluster()
                .filter(|session| session.cluster().is_some())
            {
                None => Export::File(FindingsFile::create(path)?),
                Some(session) => {
                    let folder = path.display().to_string();
                    Export::Cluster(ClusterFindings::create(session.clone(), folder)?)
                }
            },
        )
    }

    fn sink(&mut self) -> &mut FindingSink<'_> {
        match self {
            Export::File(file) => file,
            Export::Cluster(folder) => folder,
        }
    }

    fn finish(self) -> Result<()> {
        match self {
            Export::File(file) => file.finish(),
            Export::Cluster(folder) => folder.finish(),
        }
    }
}

pub(super) fn run(process: &mut Process, arguments: Run) -> Result<Verdict> {
    let mut config = arguments.config()?;
    arguments.html.check()?;
    let engine = process.engine(&mut config)?;
    let findings = arguments.findings.as_deref();
    let mut export = findings
        .map(|path| Export::create(&engine, path))
        .transpose()?;
    let Remaining {
        entries,
        account,
        skipped,
    } = arguments.plan(&Locations::new(&config))?;
    if let Some(path) = findings {
        check_not_an_input(path, &config, &entries)?;
    }

    let mut page = PageFindings::default();
    let mut sinks: Vec<&mut FindingSink> = Vec::new();
    if let Some(export) = &mut export {
        sinks.push(export.sink());
    }
    if arguments.html.is_wanted() {
        sinks.push(&mut page);
    }
    let has_sink = !sinks.is_empty();
    let mut checkpoints = None;
    if arguments.resume {
        let rechecks = arguments.recheck > 0;
        checkpoints = Some(Checkpoints::open(
            &config,
            &Call::Run { has_sink, rechecks },
        )?);
    }
    let options = Options {
        rounds: Rounds {
            count: arguments.recheck,
            pause: Duration::from_secs(arguments.recheck_pause),
        },
        checkpoints: checkpoints.as_ref(),
    };
    let sink = has_sink.then_some(&mut sinks as &mut FindingSink);
    let mut result = run::run(&engine, &config, &entries, account, options, sink)?;
    if !skipped.is_empty() {
        result.skipped = skipped;
        // Tables were left out, so this result does not speak for the whole source.
        result.account.objects = None;
    }

    // An output that fails is no reason to withhold the others.
    let written = [
        export.map_or(Ok(()), Export::finish),
        arguments.html.write(&result, page),
    ];
    let failures = Vec::from_iter(written.into_iter().filter_map(Result::err));
    if !failures.is_empty() {
        result.verdict = Verdict::Undecided;
    }
    process.report(&result)?;
    let errors = result
        .tables
        .iter()
        .filter_map(|table| table.error.as_ref());
    for error in errors.chain(&failures) {
        process.complain(error);
    }
    let is_on_all_tables = arguments.table.is_empty() && arguments.failed_in.is_none();
    match checkpoints.filter(|_| result.verdict != Verdict::Undecided) {
        Some(checkpoints) if is_on_all_tables => checkpoints.remove_all()?,
        Some(checkpoints) => checkpoints.remove_own()?,
        None => {}
    }
    Ok(result.verdict)
}

impl Run {
    fn config(&self) -> Result<Config> {
        let (Some(source), Some(target)) = (self.source.clone(), self.target.clone()) else {
            return self.config.load();
        };
        Ok(Config {
            redact: self.config.redact,
            ..Config::between(Sides { source, target }, self.key.clone())
        })
    }

    fn plan(&self, locations: &Locations) -> Result<Remaining> {
        if let Some(report) = &self.failed_in {
            return run::plan_failed_in(locations, report);
        }
        let only = Vec::from_iter(self.table.iter().cloned().map(Located::nowhere));
        let (entries, account) = run::plan_with_account(locations, &only)?;
        Ok(Remaining {
            entries,
            account,
            skipped: Vec::new(),
        })
    }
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
