//! Says what long work is doing: in a line that a terminal redraws, or else in a line now and then.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};

use super::{count, grouped};

/// How often a line is written where standard error is no terminal, as in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// A collection is fetched whole while its tables are planned, and so before any of its rows is read.
static DOCUMENTS_FETCHED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    /// A line for each table that has its verdict.
    finished: Arc<Mutex<Vec<String>>>,
}

impl Progress {
    /// Writes to standard error.
    pub fn shown() -> Progress {
        let bar = ProgressBar::no_length();
        if let Ok(style) = ProgressStyle::with_template("{spinner} {elapsed:>3} {rows}, {wide_msg}")
        {
            let rows = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                _ = out.write_str(&work_done(state.pos(), state.len(), state.elapsed()));
            };
            bar.set_style(style.with_key("rows", rows));
        }
        if bar.is_hidden() {
            let bar = bar.clone();
            std::thread::spawn(move || log_until_finished(&bar));
        } else {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Progress {
            bar,
            ..Progress::default()
        }
    }

    pub fn step(&self, verb: &str, name: &str) {
        self.bar
            .set_message(format!("{verb} {}", name.escape_debug()));
    }

    /// Says about how many rows all the work has to read, so that the time left can be told.
    pub fn expect_rows(&self, rows: u64) {
        self.bar.set_length(rows);
    }

    pub fn add_rows(&self, rows: u64) {
        self.bar.inc(rows);
    }

    /// Counts documents that a server has sent, for every progress line of the process.
    pub fn add_documents(documents: u64) {
        DOCUMENTS_FETCHED.fetch_add(documents, Ordering::Relaxed);
    }

    /// Records a table's verdict, to be reported even if the work is interrupted.
    pub fn finish_table(&self, name: &str, verdict: &str, findings: u64) {
        let line = format!(
            "{verdict}  {}: {}",
            name.escape_debug(),
            count(findings, "finding")
        );
        let mut finished = self.finished.lock().unwrap_or_else(PoisonError::into_inner);
        finished.push(line);
    }

    pub fn finished_tables(&self) -> Vec<String> {
        let finished = self.finished.lock().unwrap_or_else(PoisonError::into_inner);
        finished.clone()
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Default for Progress {
    fn default() -> Self {
        Progress {
            bar: ProgressBar::hidden(),
            finished: Arc::default(),
        }
    }
}

fn log_until_finished(bar: &ProgressBar) {
    loop {
        std::thread::sleep(LOG_INTERVAL);
        if bar.is_finished() {
            return;
        }
        let rows = work_done(bar.position(), bar.length(), bar.elapsed());
        let elapsed = HumanDuration(bar.elapsed());
        _ = writeln!(
            std::io::stderr(),
            "after {elapsed}: {rows}, {}",
            bar.message()
        );
    }
}

/// Says how many documents were fetched, until the first row is read. From then on it counts rows.
fn work_done(rows: u64, expected: Option<u64>, elapsed: Duration) -> String {
    let documents = DOCUMENTS_FETCHED.load(Ordering::Relaxed);
    if documents == 0 || rows > 0 {
        return rows_read(rows, expected, elapsed);
    }
    let fetched = count(documents, "document");
    let rate = grouped(per_second(documents, elapsed) as u64);
    format!("{fetched} fetched, {rate} a second")
}

fn per_second(done: u64, elapsed: Duration) -> f64 {
    done as f64 / elapsed.as_secs_f64().max(1.0)
}

/// Says how many rows were read and how quickly, and how long the rest of those `expected` may take.
fn rows_read(rows: u64, expected: Option<u64>, elapsed: Duration) -> String {
    let mut text = format!("{} read", count(rows, "row"));
    let rate = per_second(rows, elapsed);
    if rate < 1.0 {
        return text;
    }
    _ = write!(text, ", {} a second", grouped(rate as u64));
    if let Some(left) = expected.and_then(|expected| expected.checked_sub(rows))
        && let Ok(time) = Duration::try_from_secs_f64(left as f64 / rate)
    {
        _ = write!(text, ", about {} left", HumanDuration(time));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_is_told_only_while_the_estimate_holds() {
        let after_a_minute = |rows, expected| rows_read(rows, expected, Duration::from_secs(60));
        assert_eq!(
            after_a_minute(60_000, Some(360_000)),
            "60,000 rows read, 1,000 a second, about 5 minutes left"
        );
        assert_eq!(after_a_minute(120, Some(100)), "120 rows read, 2 a second");
        assert_eq!(after_a_minute(0, None), "0 rows read");
    }
}
