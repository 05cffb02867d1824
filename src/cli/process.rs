//! What both programs do around a command: the engine, signals, errors and the exit code.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use super::Common;
use crate::base::{Error, Located, Progress, Result, interrupt};
use crate::compare::Verdict;
use crate::config::Config;
use crate::engine::{Engine, Options};
use crate::report::{Report, render_error};

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

pub struct Process {
    common: Common,
    progress: Progress,
    redacts: bool,
}

impl Process {
    /// Runs `command`. Whatever goes wrong, the exit code is 2.
    pub fn run(common: Common, command: impl FnOnce(&mut Process) -> Result<Verdict>) -> ExitCode {
        common.apply();
        let mut process = Process {
            common,
            progress: Progress::on_terminal(),
            redacts: false,
        };
        let progress = process.progress.clone();
        // Without the handler a signal still ends the process, and never with 0.
        _ = ctrlc::set_handler(move || {
            progress.clear();
            interrupt::undo_all(|| {
                _ = writeln!(
                    std::io::stderr(),
                    "error: interrupted, so nothing was decided"
                );
                std::process::exit(Verdict::Undecided.exit_code().into());
            });
        });
        // A panic's message may quote data, and the Parquet reader's are reported as damaged files.
        std::panic::set_hook(Box::new(|panic| {
            *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = panic
                .location()
                .map(ToString::to_string)
                .unwrap_or_default();
        }));
        let outcome =
            catch_unwind(AssertUnwindSafe(|| command(&mut process))).unwrap_or_else(|_| {
                Err(Error::new(format!(
                    "Proofload has a bug at {}",
                    LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner)
                )))
            });
        process.progress.clear();
        let verdict = outcome.unwrap_or_else(|error| {
            process.complain(&error);
            Verdict::Undecided
        });
        ExitCode::from(verdict.exit_code())
    }

    /// Call it before anything is read under `config`.
    pub fn begin(&mut self, config: &mut Config) {
        config.engine = self
            .common
            .engine
            .clone()
            .map(Located::nowhere)
            .or(config.engine.take());
        self.redacts = config.redacts_anything();
        self.progress.step("opening", "the source and the target");
    }

    pub fn engine(&mut self, config: &mut Config) -> Result<Engine> {
        self.begin(config);
        self.engine_reading(config, Vec::new())
    }

    pub fn engine_reading(&self, config: &Config, readable: Vec<PathBuf>) -> Result<Engine> {
        let cluster = crate::connect::cluster(config)?;
        let readable = if cluster.is_some() {
            Vec::new()
        } else {
            readable
        };
        let memory_limit = self.common.memory_limit.map(|size| size.as_u64());
        Engine::start(Options {
            memory_limit,
            progress: self.progress.clone(),
            readable,
            cluster,
        })
    }

    pub fn complain(&self, error: &Error) {
        let mut error = error.clone();
        if self.redacts {
            error.redact();
        }
        // There is nowhere left to report a failure of standard error.
        _ = std::io::stderr().write_all(render_error(&error, self.redacts).as_bytes());
    }

    pub fn report(&self, report: &impl Report) -> Result<()> {
        self.print(&report.render(self.common.format)?)
    }

    pub fn print(&self, text: &str) -> Result<()> {
        self.progress.clear();
        let mut out = std::io::stdout().lock();
        out.write_all(text.as_bytes())
            .and_then(|()| out.flush())
            .map_err(|cause| Error::new(format!("the report could not be written: {cause}")))
    }
}
