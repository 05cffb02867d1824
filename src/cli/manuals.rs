//! `reconcile manuals`: man pages and shell completions, made from the command lines themselves.

use std::io;
use std::path::{Path, PathBuf};

use clap_complete::Shell;

use crate::base::{Error, Result};

/// Each shell, and the folder under `share` in which it looks for completions.
const SHELLS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Zsh, "zsh/site-functions"),
    (Shell::Fish, "fish/vendor_completions.d"),
];

/// Writes the files of each program under `share`, a folder such as `/usr/local/share`.
pub fn write(programs: [clap::Command; 2], share: &Path) -> Result<()> {
    for command in programs {
        write_for(command, share).map_err(|cause| Error::file(share, cause))?;
    }
    Ok(())
}

fn write_for(command: clap::Command, share: &Path) -> io::Result<()> {
    let mut command = command.disable_help_subcommand(true);
    let name = command.get_name().to_owned();
    for (shell, folder) in SHELLS {
        clap_complete::generate_to(shell, &mut command, &name, create_folder(share, folder)?)?;
    }
    clap_mangen::generate_to(command, create_folder(share, "man/man1")?)
}

fn create_folder(share: &Path, folder: &str) -> io::Result<PathBuf> {
    let path = share.join(folder);
    std::fs::create_dir_all(&path)?;
    Ok(path)
}
