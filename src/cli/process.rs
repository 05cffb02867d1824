//! What both programs do around a command: the engine, signals, errors and the exit code.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use super::arguments::Common;
use super::logger;
use crate::base::{Error, Located, Progress, Result, interrupt};
use crate::compare::Verdict;
use crate::config::Config;
use crate::engine::{Engine, Options};
use crate::report::{Report, render_error};

/// Where in the source the last panic was.
static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

pub struct Process {
    common: Common,
    progress: Progress,
    redacts: bool,
    /// The last engine that ran in this process. It is never closed, since that would only delay
    /// the exit.
    local_engine: Option<Engine>,
}

impl Process {
    /// Runs `command`. Whatever goes wrong, the exit code is 2.
    pub fn run(common: Common, command: impl FnOnce(&mut Process) -> Result<Verdict>) -> ExitCode {
        common.apply();
        // A line of progress would be drawn over the log.
        let progress = if common.verbose {
            logger::start();
            Progress::default()
        } else {
            Progress::shown()
        };
        exit_on_interrupt(progress.clone());
        let mut process = Process {
            common,
            progress,
            redacts: false,
            local_engine: None,
        };
        let outcome = without_panic(|| command(&mut process));
        process.progress.clear();
        let verdict = outcome.unwrap_or_else(|error| {
            process.complain(&error);
            Verdict::Undecided
        });
        if process.local_engine.is_some() {
            interrupt::undo_all(|| exit_at_once(verdict));
        }
        ExitCode::from(verdict.exit_code())
    }

    /// Starts the engine for `config`. Call it before anything is read under that.
    pub fn engine(&mut self, config: &mut Config) -> Result<Engine> {
        if let Some(url) = &self.common.engine {
            config.engine = Some(Located::nowhere(url.clone()));
        }
        self.redacts = config.redacts_anything();
        self.progress.step("opening", "the source and the target");
        let engine = Engine::start(Options {
            memory_limit: self.common.memory_limit.map(|size| size.as_u64()),
            pairing_memory: if self.common.no_pairing {
                Some(0)
            } else {
                None
            },
            digests: self.common.digests,
            progress: self.progress.clone(),
            cluster: crate::connect::cluster(config)?,
        })?;
        self.local_engine = engine.cluster().is_none().then(|| engine.clone());
        Ok(engine)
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

/// Ends the process without running DuckDB's destructors, which its idle threads may still need.
fn exit_at_once(verdict: Verdict) -> ! {
    // SAFETY: this call has no precondition. All output was flushed when it was written.
    unsafe { libc::_exit(verdict.exit_code().into()) }
}

fn exit_on_interrupt(progress: Progress) {
    // Without the handler a signal still ends the process, and never with 0.
    _ = ctrlc::set_handler(move || {
        progress.clear();
        interrupt::undo_all(|| {
            let mut message = "error: interrupted, so nothing was decided\n".to_owned();
            let finished = progress.finished_tables();
            if !finished.is_empty() {
                message += &format!("These tables were finished:\n  {}\n", finished.join("\n  "));
            }
            _ = std::io::stderr().write_all(message.as_bytes());
            std::process::exit(Verdict::Undecided.exit_code().into());
        });
    });
}

/// Turns a panic into an error that names only its place, since its message may quote data.
fn without_panic(command: impl FnOnce() -> Result<Verdict>) -> Result<Verdict> {
    let last_panic = || LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner);
    std::panic::set_hook(Box::new(move |panic| {
        *last_panic() = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
    }));
    catch_unwind(AssertUnwindSafe(command))
        .unwrap_or_else(|_| Err(Error::bug(format!("it failed at {}", last_panic()))))
}
