//! `testpack`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use super::process::Process;
use super::{Common, ConfigArgument, EXIT_CODES};
use crate::base::Result;
use crate::compare::Verdict;
use crate::testpack::{self, Pack};

/// Plants known errors beside correct variants, and reports which ones the comparison missed
#[derive(Parser)]
#[command(name = "testpack", version, max_term_width = 100)]
#[command(after_help = format!("Example:\n  testpack check packs/orders --config reconcile.toml\n\n{EXIT_CODES}"))]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Run the cases of written packs
    #[command(after_help = "Example:\n  testpack check packs/orders")]
    Check(Check),
}

#[derive(Args)]
struct Check {
    /// A folder with a pack.toml
    #[arg(value_name = "PACK", required = true)]
    packs: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigArgument,
}

pub fn main() -> ExitCode {
    let Arguments { command, common } = super::parse();
    Process::run(common, |process| match command {
        Command::Check(arguments) => check(process, arguments),
    })
}

fn check(process: &mut Process, arguments: Check) -> Result<Verdict> {
    let config = arguments.config.load()?;
    let engine = process.engine(&config)?;
    let packs = arguments.packs.iter().map(|path| Pack::load(path)).collect::<Result<Vec<_>>>()?;
    let result = testpack::check_packs(&engine, &config, &packs)?;
    process.report(&result)?;
    Ok(result.verdict)
}
