//! `reconcile manuals`: man pages and shell completions, made from the command lines themselves.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{reconcile, testpack};
use crate::base::{Error, Result};

const SHELLS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Zsh, "zsh/site-functions"),
    (Shell::Fish, "fish/vendor_completions.d"),
];

/// `share` is a folder such as `/usr/local/share`.
pub fn write(share: &Path) -> Result<()> {
    let made =
        |folder: &str| std::fs::create_dir_all(share.join(folder)).map(|()| share.join(folder));
    let write = |mut command: clap::Command| {
        let name = command.get_name().to_owned();
        for (shell, folder) in SHELLS {
            clap_complete::generate_to(shell, &mut command, &name, made(folder)?)?;
        }
        clap_mangen::generate_to(command, made("man/man1")?)
    };
    [
        reconcile::Arguments::command(),
        testpack::Arguments::command(),
    ]
    .into_iter()
    .try_for_each(|command| write(command.disable_help_subcommand(true)))
    .map_err(|cause| Error::file(share, cause))
}
