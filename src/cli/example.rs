//! `reconcile example`: writes out the six orders, and runs each command on them.

use std::path::Path;

use clap::Parser;

use super::process::Process;
use super::{reconcile, testpack};
use crate::base::{Error, Result};
use crate::compare::Verdict;

const FILES: [(&str, &str); 5] = [
    (
        "source.csv",
        include_str!("../../fixtures/orders/source.csv"),
    ),
    (
        "target.csv",
        include_str!("../../fixtures/orders/target.csv"),
    ),
    (
        "reconcile.toml",
        include_str!("../../testpacks/orders/reconcile.toml"),
    ),
    (
        "broad.toml",
        include_str!("../../testpacks/orders/broad.toml"),
    ),
    (
        "pack/pack.toml",
        include_str!("../../testpacks/orders/pack.toml"),
    ),
];

const STEPS: [(&str, &str, Verdict); 5] = [
    (
        "Under broad settings, the six orders match.",
        "reconcile run --config broad.toml",
        Verdict::Pass,
    ),
    (
        "But those settings miss three of five planted errors.",
        "testpack check pack --config broad.toml",
        Verdict::Hold,
    ),
    (
        "Exact settings catch all five.",
        "testpack check pack --config reconcile.toml",
        Verdict::Pass,
    ),
    (
        "With no pack written, generated cases find the three blind spots.",
        "testpack check --config broad.toml",
        Verdict::Hold,
    ),
    (
        "An audit holds the migration until those are mended or agreed, and leaves evidence.",
        "reconcile audit --config broad.toml --out evidence",
        Verdict::Hold,
    ),
];

pub fn run(process: &mut Process, folder: &Path) -> Result<Verdict> {
    if folder.symlink_metadata().is_ok() {
        return Err(
            Error::file(folder, "this exists already").help("name a new folder for the example")
        );
    }
    for (name, text) in FILES {
        super::write_new(
            &folder.join(name),
            &text.replace("../../fixtures/orders/", ""),
        )?;
    }
    let report = std::path::absolute(folder.join("evidence/report.html"));
    let report = report.and_then(|report| std::env::set_current_dir(folder).map(|()| report));
    let report = report.map_err(|cause| Error::file(folder, cause))?;
    process.print(&format!("$ cd {}\n", folder.display()))?;
    for (words, command, expected) in STEPS {
        process.print(&format!("\n# {words}\n$ {command}\n"))?;
        let verdict = match command.starts_with("reconcile") {
            true => reconcile::Arguments::parse_from(command.split(' '))
                .command
                .run(process)?,
            false => testpack::Arguments::parse_from(command.split(' '))
                .command
                .run(process)?,
        };
        if verdict != expected {
            return Err(Error::new(format!(
                "that should have given {}",
                expected.name()
            )));
        }
    }
    process
        .print(&format!("\nOpen the report: {}\n", report.display()))
        .map(|()| Verdict::Pass)
}
