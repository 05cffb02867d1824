//! The two command lines.

mod example;
mod manuals;
mod process;
pub mod reconcile;
mod scaffold;
pub mod testpack;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use crate::base::{DEFAULT_TIMEOUT_SECONDS, Error, Limits, Result};
use crate::config::Config;
use crate::engine::BYTES_PER_THREAD;
use crate::report::{Format, Html};

const EXIT_CODES: &str = "Exit codes: 0 is PASS, 1 is HOLD, 2 is \"could not decide\".";

#[derive(Args)]
struct ConfigArgument {
    /// The config [default: reconcile.toml]
    #[arg(long, short, value_name = "CONFIG")]
    config: Option<PathBuf>,
    /// Keep all values and keys out of every output
    #[arg(long)]
    redact: bool,
}

impl ConfigArgument {
    fn load(&self) -> Result<Config> {
        let config = Config::load(self.config.as_deref().unwrap_or("reconcile.toml".as_ref()))?;
        Ok(Config {
            redact: self.redact,
            ..config
        })
    }
}

#[derive(Args)]
struct HtmlArgument {
    /// Also write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl HtmlArgument {
    /// The page holds values, so only its owner may read it.
    fn write(&self, report: &impl Html) -> Result<()> {
        let Some(path) = &self.html else {
            return Ok(());
        };
        let page = report.html()?;
        let file = std::fs::File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(path);
        file.and_then(|mut file| file.write_all(page.as_bytes()))
            .map_err(|cause| Error::file(path, cause))
    }

    /// A slip of the shell must not put a page in place of a config or a data file.
    fn check(&self) -> Result<()> {
        let is_page = |path: &&PathBuf| {
            path.extension().is_some_and(|last| {
                last.eq_ignore_ascii_case("html") || last.eq_ignore_ascii_case("htm")
            })
        };
        self.html
            .iter()
            .find(|path| !is_page(path) && path.is_file())
            .map_or(Ok(()), |path| {
                Err(Error::file(path, "only an .html file is overwritten"))
            })
    }
}

#[derive(Args, Clone)]
struct Common {
    /// What goes to standard output
    #[arg(long, global = true, value_enum, default_value_t, display_order = 100)]
    format: Format,
    /// The engine's memory, such as 512MB; past it, work spills to disk [default: half of all]
    #[arg(long, global = true, value_name = "SIZE", display_order = 101)]
    memory_limit: Option<bytesize::ByteSize>,
    /// Where scratch files go [default: the system's temporary folder]
    #[arg(long, global = true, value_name = "DIR", display_order = 102)]
    temp_dir: Option<PathBuf>,
    /// Tables, or ranges of one, to read at once; also the most connections to each server [default: the cores, up to 4]
    #[arg(long, short, global = true, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64), display_order = 103)]
    jobs: Option<u8>,
    /// How long a server may send nothing before it counts as stalled
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT_SECONDS, display_order = 104)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    timeout: u64,
    /// Compare inside a cluster, by its Spark Connect URL [default: the config's, else DuckDB]
    #[arg(long, global = true, value_name = "URL", display_order = 105)]
    engine: Option<String>,
}

impl Common {
    /// Sets what holds for the whole process.
    fn apply(&self) {
        // Each job fills a table on each side.
        let affordable = self.memory_limit.map_or(usize::MAX, |size| {
            (size.as_u64() / (2 * BYTES_PER_THREAD)).max(1) as usize
        });
        let jobs = self
            .jobs
            .map_or(Limits::default().jobs.min(affordable), usize::from);
        Limits {
            jobs,
            timeout: Duration::from_secs(self.timeout),
        }
        .set();
        // Only a second call could fail.
        self.temp_dir
            .iter()
            .for_each(|folder| _ = tempfile::env::override_temp_dir(folder));
    }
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
        Ok(_) => Err(
            Error::file(path, "this exists already, and is never overwritten")
                .help("remove it, or choose another place with --out"),
        ),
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
