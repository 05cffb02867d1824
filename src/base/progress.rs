//! A line on the terminal that says what long work is doing.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    /// Draws only where standard error is a terminal.
    pub fn on_terminal() -> Progress {
        let bar = ProgressBar::new_spinner();
        if let Ok(style) =
            ProgressStyle::with_template("{spinner} {elapsed:>3} {human_pos} rows read, {wide_msg}")
        {
            bar.set_style(style);
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Progress(bar)
    }

    pub fn step(&self, verb: &str, name: &str) {
        self.0
            .set_message(format!("{verb} {}", name.escape_debug()));
    }

    pub fn add_rows(&self, rows: u64) {
        self.0.inc(rows);
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}

impl Default for Progress {
    fn default() -> Self {
        Progress(ProgressBar::hidden())
    }
}
