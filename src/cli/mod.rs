//! The two command lines.

mod process;
pub mod reconcile;
pub mod testpack;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;

use crate::base::{Error, Result};
use crate::config::Config;
use crate::report::Format;

const EXIT_CODES: &str = "Exit codes: 0 is PASS, 1 is HOLD, 2 is \"could not decide\".";

#[derive(Args)]
struct ConfigArgument {
    /// The config [default: reconcile.toml]
    #[arg(long, short, value_name = "CONFIG")]
    config: Option<PathBuf>,
}

impl ConfigArgument {
    fn path(&self) -> PathBuf {
        self.config.clone().unwrap_or_else(|| "reconcile.toml".into())
    }

    fn load(&self) -> Result<Config> {
        Config::load(&self.path())
    }
}

#[derive(Args, Clone)]
struct Common {
    /// What goes to standard output
    #[arg(long, global = true, value_enum, default_value_t, display_order = 100)]
    format: Format,
    /// The engine's memory, such as 512MB; past it, work spills to disk
    #[arg(long, global = true, value_name = "SIZE", display_order = 101)]
    memory_limit: Option<bytesize::ByteSize>,
    /// Where scratch files go [default: the system's temporary folder]
    #[arg(long, global = true, value_name = "DIR", display_order = 102)]
    temp_dir: Option<PathBuf>,
}

/// A usage error quotes the argument that it is about, which may be a URL with a password.
fn parse<T: clap::Parser>() -> T {
    T::try_parse().unwrap_or_else(|error| {
        let said = error.to_string();
        match crate::base::secrets::masked(&said) {
            masked if error.use_stderr() && masked != said => {
                clap::Error::raw(error.kind(), masked.trim_start_matches("error: ")).exit()
            }
            _ => error.exit(),
        }
    })
}

/// Fails before long work does.
fn check_new(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(Error::file(path, "this exists already, and is never overwritten")
            .help("remove it, or choose another place with --out")),
        Err(_) => Ok(()),
    }
}

fn write_new(path: &Path, text: &str) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::File::create_new(path)?.write_all(text.as_bytes())
    };
    write().map_err(|cause| Error::file(path, cause))
}
