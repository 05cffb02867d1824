//! `reconcile init` and `reconcile import`.

use std::path::PathBuf;

use clap::Args;

use super::process::Process;
use crate::base::{Result, Sides, count};
use crate::compare::Verdict;
use crate::config::Config;
use crate::plan::Locations;
use crate::report::inert;
use crate::scaffold::{Tool, scaffold};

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

#[derive(Args)]
pub struct Import {
    #[arg(value_enum)]
    tool: Tool,
    /// That tool's file
    file: PathBuf,
    #[command(flatten)]
    init: Init,
}

pub fn import(process: &mut Process, Import { tool, file, init }: Import) -> Result<Verdict> {
    write(process, init, Some((tool, file)))
}

pub fn write(
    process: &mut Process,
    Init {
        source,
        target,
        out,
    }: Init,
    imported: Option<(Tool, PathBuf)>,
) -> Result<Verdict> {
    super::check_new(&out)?;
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
    super::write_new(&out, &written.text)?;
    let points: String = written
        .open_points
        .iter()
        .map(|point| format!("  To settle: {}\n", inert(point)))
        .collect();
    process.print(&format!(
        "Wrote {} with {}.\n{points}Read it, then run `reconcile run` or `reconcile audit`.\n",
        out.display(),
        count(written.tables as u64, "table")
    ))?;
    Ok(Verdict::Pass)
}
