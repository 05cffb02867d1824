//! `reconcile audit`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::ConfigArgument;
use super::process::Process;
use crate::audit::{self, Draft};
use crate::base::Result;
use crate::compare::{FindingSink, Verdict};
use crate::plan::Locations;
use crate::report::{FindingsFile, Html, PageFindings};
use crate::run::{Call, Checkpoints};
use crate::testpack::Pack;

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
    /// Keep each finished table, and reuse those that an unfinished call with --resume kept
    #[arg(long)]
    resume: bool,
}

pub(super) fn run(process: &mut Process, arguments: Audit) -> Result<Verdict> {
    let mut config = arguments.config.load()?;
    let engine = process.engine(&mut config)?;
    let packs = arguments
        .pack
        .iter()
        .map(|path| Pack::load(path))
        .collect::<Result<Vec<_>>>()?;
    let draft = Draft::begin(&arguments.out)?;
    let mut checkpoints = None;
    if arguments.resume {
        let call = Call::Audit {
            seed: arguments.seed,
            packs: packs.iter().map(|pack| pack.file.text.clone()).collect(),
        };
        checkpoints = Some(Checkpoints::open(&config, &call)?);
    }
    let mut findings = FindingsFile::create(&draft.path().join("findings.jsonl"))?;
    let mut page = PageFindings::default();
    let mut sinks: Vec<&mut FindingSink> = vec![&mut findings, &mut page];
    let mut result = audit::audit(
        &engine,
        &Locations::new(&config),
        &packs,
        arguments.seed,
        checkpoints.as_ref(),
        &mut sinks,
    )?;

    let mut failure = None;
    if result.verdict != Verdict::Undecided {
        let seal = || {
            findings.finish()?;
            draft.keep_inputs(&config, &packs, &mut result)?;
            draft.seal(&result, &result.html(page)?)
        };
        match seal() {
            Ok(sealed) => result.evidence = Some(sealed),
            // With no evidence there is nothing to sign, but what was found is still reported.
            Err(error) => (result.verdict, failure) = (Verdict::Undecided, Some(error)),
        }
    }
    process.report(&result)?;
    let errors = result
        .tables
        .iter()
        .filter_map(|table| table.comparison.error.as_ref());
    for error in errors.chain(&failure) {
        process.complain(error);
    }
    if let Some(checkpoints) = checkpoints.filter(|_| result.verdict != Verdict::Undecided) {
        checkpoints.remove_all()?;
    }
    Ok(result.verdict)
}
