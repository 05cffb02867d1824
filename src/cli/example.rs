//! `reconcile example`: writes out a small migration of six orders, and runs each command on it.

use std::path::Path;

use super::files::write_new;
use super::process::Process;
use crate::base::{Error, Result};
use crate::compare::Verdict;

/// The name and text of each file in the example's folder.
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

/// One command of the example.
struct Step {
    /// Printed above the command, to say what it shows.
    comment: &'static str,
    command: &'static str,
    expected: Verdict,
}

const STEPS: [Step; 5] = [
    Step {
        comment: "Under broad settings, the six orders match.",
        command: "reconcile run --config broad.toml",
        expected: Verdict::Pass,
    },
    Step {
        comment: "But those settings miss three of five planted errors.",
        command: "testpack check pack --config broad.toml",
        expected: Verdict::Hold,
    },
    Step {
        comment: "Exact settings catch all five.",
        command: "testpack check pack --config reconcile.toml",
        expected: Verdict::Pass,
    },
    Step {
        comment: "With no pack written, generated cases find the three blind spots.",
        command: "testpack check --config broad.toml",
        expected: Verdict::Hold,
    },
    Step {
        comment: "An audit holds the migration until those are mended or agreed, \
                  and leaves evidence.",
        command: "reconcile audit --config broad.toml --out evidence",
        expected: Verdict::Hold,
    },
];

/// Writes the example into the new `folder`, makes that the working directory, and runs each step
/// through `run_command`.
pub fn run(
    process: &mut Process,
    folder: &Path,
    run_command: fn(&mut Process, &str) -> Result<Verdict>,
) -> Result<Verdict> {
    if folder.symlink_metadata().is_ok() {
        let error = Error::file(folder, "this exists already");
        return Err(error.help("name a new folder for the example"));
    }
    for (name, text) in FILES {
        // In the example, the data files are beside the configs.
        let text = text.replace("../../fixtures/orders/", "");
        write_new(&folder.join(name), &text)?;
    }
    // The report's path is made absolute first, because `folder` may be relative.
    let report = std::path::absolute(folder.join("evidence/report.html"))
        .map_err(|cause| Error::file(folder, cause))?;
    std::env::set_current_dir(folder).map_err(|cause| Error::file(folder, cause))?;
    process.print(&format!("$ cd {}\n", folder.display()))?;
    for step in STEPS {
        process.print(&format!("\n# {}\n$ {}\n", step.comment, step.command))?;
        if run_command(process, step.command)? != step.expected {
            let expected = step.expected.name();
            return Err(Error::new(format!("that should have given {expected}")));
        }
    }
    process.print(&format!("\nOpen the report: {}\n", report.display()))?;
    Ok(Verdict::Pass)
}
