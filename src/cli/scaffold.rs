//! `reconcile init` and `reconcile import`, the two commands that write a config.

use std::path::PathBuf;

use clap::Args;

use super::files::{check_new, write_new};
use super::process::Process;
use crate::base::{Result, Sides, count};
use crate::compare::Verdict;
use crate::config::Config;
use crate::plan::Locations;
use crate::report::inert;
use crate::scaffold::{Tool, scaffold};

// The arguments of `reconcile init`. A doc comment here would become help text.
#[derive(Args)]
pub struct Init {
    /// A file, a folder or a database URL
    #[arg(long, value_name = "A")]
    source: String,
    /// What the source was migrated to
    #[arg(long, value_name = "B")]
    target: String,
    /// The config to write, which must not exist
    #[arg(long, value_name = "CONFIG", default_value = "reconcile.toml")]
    out: PathBuf,
}

// The arguments of `reconcile import`.
#[derive(Args)]
pub struct Import {
    #[arg(value_enum)]
    tool: Tool,
    /// That tool's file
    file: PathBuf,
    #[command(flatten)]
    init: Init,
}

/// Writes a config from another tool's file.
pub fn import(process: &mut Process, arguments: Import) -> Result<Verdict> {
    write(
        process,
        arguments.init,
        Some((arguments.tool, arguments.file)),
    )
}

/// Writes a config, from the `imported` file if there is one, and prints what is left to settle.
pub fn write(
    process: &mut Process,
    arguments: Init,
    imported: Option<(Tool, PathBuf)>,
) -> Result<Verdict> {
    let Init {
        source,
        target,
        out,
    } = arguments;
    check_new(&out)?;
    let mut config = Config::between(Sides { source, target }, Vec::new());
    let imported = imported
        .as_ref()
        .map(|(tool, file)| (*tool, file.as_path()));
    let written = scaffold(
        &process.engine(&mut config)?,
        &Locations::new(&config),
        imported,
        &out,
    )?;
    write_new(&out, &written.text)?;

    let tables = count(written.tables as u64, "table");
    let mut summary = format!("Wrote {} with {tables}.\n", out.display());
    for point in &written.open_points {
        summary += &format!("  To settle: {}\n", inert(point));
    }
    summary += "Read it, then run `reconcile run` or `reconcile audit`.\n";
    process.print(&summary)?;
    Ok(Verdict::Pass)
}
