//! The arguments that both programs take. Their doc comments are the help text.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, value_parser};

use super::files::WholeFile;
use crate::base::{DEFAULT_TIMEOUT_SECONDS, Error, Limits, Result, secrets};
use crate::config::Config;
use crate::engine::BYTES_PER_THREAD;
use crate::pair::UseDigests;
use crate::report::{Format, Html, PageFindings};

pub const EXIT_CODES: &str = "Exit codes: 0 is PASS, 1 is HOLD, 2 is \"could not decide\".";

#[derive(Args)]
pub struct ConfigArgument {
    /// The config [default: reconcile.toml]
    #[arg(long, short, value_name = "CONFIG")]
    config: Option<PathBuf>,
    /// Keep all values and keys out of every output
    #[arg(long)]
    pub redact: bool,
}

impl ConfigArgument {
    pub fn load(&self) -> Result<Config> {
        let path = self
            .config
            .as_deref()
            .unwrap_or(Path::new("reconcile.toml"));
        Ok(Config {
            redact: self.redact,
            ..Config::load(path)?
        })
    }
}

#[derive(Args)]
pub struct HtmlArgument {
    /// Also write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl HtmlArgument {
    pub fn is_wanted(&self) -> bool {
        self.html.is_some()
    }

    pub fn write(&self, report: &impl Html, findings: PageFindings) -> Result<()> {
        let Some(path) = &self.html else {
            return Ok(());
        };
        let page = report.html(findings)?;
        WholeFile::begin(path)?.write(|out| out.write_all(page.as_bytes()))
    }

    /// Fails before the work if the page could not be written. And a slip of the shell must not put
    /// it in place of a config or a data file.
    pub fn check(&self) -> Result<()> {
        let Some(path) = &self.html else {
            return Ok(());
        };
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_file() && extension != "html" && extension != "htm" {
            return Err(Error::file(path, "only an .html file is overwritten"));
        }
        WholeFile::begin(path).map(drop)
    }
}

#[derive(Args, Clone)]
pub struct Common {
    /// What goes to standard output
    #[arg(long, global = true, value_enum, default_value_t, display_order = 100)]
    pub format: Format,
    /// The engine's memory, such as 512MB; past it, work spills to disk [default: half of all]
    #[arg(long, global = true, value_name = "SIZE", display_order = 101)]
    pub memory_limit: Option<bytesize::ByteSize>,
    /// Where scratch files go [default: the system's temporary folder]
    #[arg(long, global = true, value_name = "DIR", display_order = 102)]
    temp_dir: Option<PathBuf>,
    /// Tables, or ranges of one, to read at once; also the most connections to each server
    /// [default: the cores, up to 4]
    #[arg(long, short, global = true, value_name = "N", display_order = 103)]
    #[arg(value_parser = value_parser!(u8).range(1..=64))]
    jobs: Option<u8>,
    /// How long a server may send nothing before it counts as stalled
    #[arg(long, global = true, value_name = "SECONDS", display_order = 104)]
    #[arg(default_value_t = DEFAULT_TIMEOUT_SECONDS)]
    #[arg(value_parser = value_parser!(u64).range(1..=10_000_000))]
    timeout: u64,
    /// Compare inside a cluster, by its Spark Connect URL [default: the config's, else DuckDB]
    #[arg(long, global = true, value_name = "URL", display_order = 105)]
    pub engine: Option<String>,
    /// Have the engine judge every row, even those that are identical; slower, with the same result
    #[arg(long, global = true, display_order = 106)]
    pub no_pairing: bool,
    /// When servers send digests of their rows, so that only the rows that differ travel
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        value_enum,
        default_value_t,
        display_order = 106
    )]
    pub digests: UseDigests,
    /// The most to read from each server in a second, such as 20MB
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_rate, display_order = 104)]
    max_rate: Option<u64>,
    /// Log each step and query, with its time, to standard error; values are left out
    #[arg(long, short, global = true, display_order = 107)]
    pub verbose: bool,
}

impl Common {
    /// Sets what holds for the whole process.
    pub fn apply(&self) {
        let mut jobs = Limits::default().jobs;
        if let Some(limit) = self.memory_limit {
            // Each job fills a table on each side.
            jobs = jobs.min((limit.as_u64() / (2 * BYTES_PER_THREAD)).max(1) as usize);
        }
        let limits = Limits {
            jobs: self.jobs.map_or(jobs, usize::from),
            timeout: Duration::from_secs(self.timeout),
            max_rate: self.max_rate,
        };
        limits.set();
        if let Some(folder) = &self.temp_dir {
            // Only a second call could fail.
            _ = tempfile::env::override_temp_dir(folder);
        }
    }
}

fn parse_rate(text: &str) -> Result<u64, String> {
    let size: bytesize::ByteSize = text.strip_suffix("/s").unwrap_or(text).parse()?;
    match size.as_u64() {
        ..1000 => Err("it has to be at least 1KB".to_owned()),
        bytes => Ok(bytes),
    }
}

/// Parses the command line, or exits with a usage error.
pub fn parse<T: Parser>() -> T {
    let error = match T::try_parse() {
        Ok(arguments) => return arguments,
        Err(error) => error,
    };
    // The error quotes the argument that it is about, which may be a URL with a password.
    let message = error.to_string();
    let masked = secrets::masked(&message);
    if error.use_stderr() && masked != message {
        clap::Error::raw(error.kind(), masked.trim_start_matches("error: ")).exit()
    }
    error.exit()
}
