//! The `testpack` command line: its arguments, and what each subcommand does.
//!
//! Doc comments on the argument types are the help text, so other remarks there are plain comments.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use super::arguments::{self, Common, ConfigArgument, EXIT_CODES, HtmlArgument};
use super::files::{check_new, write_new};
use super::process::Process;
use crate::base::{Error, Located, Result, count};
use crate::compare::Verdict;
use crate::config::Config;
use crate::engine::Engine;
use crate::plan::{self, Locations};
use crate::report::Catalogue;
use crate::testpack::{self, Case, CheckResult, Pack};

/// Plants known errors beside correct variants, and reports which ones the comparison missed
#[derive(Parser)]
#[command(name = "testpack", version, max_term_width = 100)]
#[command(after_help = format!(
    "Example:\n  testpack check --config reconcile.toml\n\n{EXIT_CODES}"
))]
pub struct Arguments {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run the cases of written packs or, with none, cases generated from the config's own data
    #[command(after_help = "Examples:\n  testpack check\n  \
                            testpack check packs/orders --config reconcile.toml")]
    Check(Check),
    /// Write the generated cases as a pack to read, edit and keep
    #[command(after_help = "Example:\n  testpack generate --out packs/generated")]
    Generate(Generate),
    /// List the kinds of seeded error and correct variant
    #[command(after_help = "Example:\n  testpack kinds --format markdown")]
    Kinds,
}

// The arguments that `check` and `generate` share.
#[derive(Args)]
struct Generation {
    #[command(flatten)]
    config: ConfigArgument,
    /// Chooses the rows and values of generated cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Generate cases only for this table; may be repeated
    #[arg(long, value_name = "NAME")]
    table: Vec<String>,
}

#[derive(Args)]
pub(super) struct Check {
    /// A folder with a pack.toml
    #[arg(value_name = "PACK", conflicts_with = "table")]
    packs: Vec<PathBuf>,
    #[command(flatten)]
    html: HtmlArgument,
    #[command(flatten)]
    generation: Generation,
}

#[derive(Args)]
pub(super) struct Generate {
    /// The folder to write pack.toml in
    #[arg(long, value_name = "PACK")]
    out: PathBuf,
    #[command(flatten)]
    generation: Generation,
}

/// Runs the `testpack` program.
pub fn main() -> ExitCode {
    let Arguments { command, common } = arguments::parse();
    Process::run(common, |process| command.run(process))
}

impl Command {
    pub(super) fn run(self, process: &mut Process) -> Result<Verdict> {
        match self {
            Command::Check(arguments) => check(process, arguments),
            Command::Generate(arguments) => generate(process, arguments),
            Command::Kinds => {
                process.report(&Catalogue::default())?;
                Ok(Verdict::Pass)
            }
        }
    }
}

impl Generation {
    /// Generates cases from the config's data and checks them. Returns the result and the cases.
    fn run(&self, engine: &Engine, config: &Config) -> Result<(CheckResult, Vec<Case>)> {
        let only: Vec<_> = self.table.iter().cloned().map(Located::nowhere).collect();
        testpack::check_generated(
            engine,
            &plan::plan(&Locations::new(config), &only)?,
            self.seed,
        )
    }
}

/// Runs the cases of the given packs, or generated cases if no pack is given.
fn check(process: &mut Process, arguments: Check) -> Result<Verdict> {
    arguments.html.check()?;
    let mut config = arguments.generation.config.load()?;
    let engine = process.engine(&mut config)?;
    let result = if arguments.packs.is_empty() {
        let (result, _cases) = arguments.generation.run(&engine, &config)?;
        result
    } else {
        let packs = arguments
            .packs
            .iter()
            .map(|path| Pack::load(path))
            .collect::<Result<Vec<_>>>()?;
        testpack::check_packs(&engine, &config, &packs)?
    };
    let written = arguments.html.write(&result, Default::default());
    process.report(&result)?;
    written.map(|()| result.verdict)
}

/// Writes the generated cases to a new `pack.toml`.
fn generate(process: &mut Process, arguments: Generate) -> Result<Verdict> {
    let Generate { out, generation } = arguments;
    let mut config = generation.config.load()?;
    let path = out.join("pack.toml");
    check_new(&path)?;
    if config.redacts_anything() {
        return Err(
            Error::new("a generated pack holds real values, and this config redacts some")
                .help("use `testpack check`, which writes none"),
        );
    }
    // A pack runs among all rows, so its new keys have to be new among all.
    let engine = process.engine(&mut config)?.without_digests();
    let (_, cases) = generation.run(&engine, &config)?;
    if cases.is_empty() {
        return Err(Error::new("no case could be generated").help("`testpack check` says why"));
    }
    write_new(&path, &testpack::pack_text(generation.seed, cases.iter()))?;
    process.print(&format!(
        "Wrote {} to {}.\n",
        count(cases.len() as u64, "case"),
        path.display()
    ))?;
    Ok(Verdict::Pass)
}
