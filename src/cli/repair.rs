//! `reconcile repair`: its arguments, and writing the script to its file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;

use super::arguments::ConfigArgument;
use super::files::{WholeFile, check_new};
use super::process::Process;
use crate::base::Result;
use crate::compare::Verdict;
use crate::connect::script::Language;
use crate::plan::Locations;
use crate::repair::{Repair, first_line};
use crate::report::inert;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArgument,
    /// Where the script goes; only an earlier script is overwritten
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Also delete the rows that only the target has
    #[arg(long)]
    delete_extra: bool,
}

pub fn run(process: &mut Process, arguments: Arguments) -> Result<Verdict> {
    let path = &arguments.out;
    if !is_script(path) {
        check_new(path)?;
    }
    // This comes first, so that a place that cannot be written fails before the comparison.
    let script = WholeFile::begin(path)?;
    let mut config = arguments.config.load()?;
    let engine = process.engine(&mut config)?;
    let locations = Locations::new(&config);
    let repair = Repair::new(&engine, &locations, arguments.delete_extra)?;
    script.write(|out| repair.write(out))?;

    let file = inert(&path.display().to_string());
    let mut summary = format!("Wrote {file}: {}.\n", repair.amounts());
    for line in repair.left() {
        summary += &format!("  Not repaired: {line}\n");
    }
    summary += &format!(
        "Nothing was changed. Read it, then apply it with `{}`.\n",
        repair.client
    );
    process.print(&summary)?;
    Ok(Verdict::Pass)
}

fn is_script(path: &Path) -> bool {
    Language::ALL.map(first_line).iter().any(|line| {
        let mut start = vec![0; line.len()];
        path.is_file()
            && File::open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
            && start == line.as_bytes()
    })
}
