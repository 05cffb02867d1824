//! Writes the log of `--verbose` to standard error. Each line starts with the time since the
//! program began, and then has how long its own step took.

use std::io::Write;
use std::time::Instant;

use log::{LevelFilter, Log, Metadata, Record};

use crate::base::verbose::TARGET;
use crate::report::inert;

struct Logger {
    started: Instant,
}

impl Log for Logger {
    /// Libraries log too, and theirs may hold values and passwords.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target() == TARGET
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let seconds = self.started.elapsed().as_secs_f64();
            // There is nowhere to report a failure of standard error.
            _ = writeln!(
                std::io::stderr(),
                "{seconds:8.3} s {}",
                inert(&record.args().to_string())
            );
        }
    }

    fn flush(&self) {}
}

pub fn start() {
    let logger = Box::leak(Box::new(Logger {
        started: Instant::now(),
    }));
    if log::set_logger(logger).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}
