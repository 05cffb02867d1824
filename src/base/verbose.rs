//! What `--verbose` logs: each query, and how long each step took. It never holds a value.

use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;

/// The target of these messages in the `log` crate.
pub const TARGET: &str = "proofload";

/// A wide table makes a query long, and its start says enough.
const MAX_LOGGED_CHARS: usize = 8000;

/// Quoted text, to its end if it is never closed, and numbers that are not part of a name.
static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    let text = r"(?s)\$\w*\$.*|[eE]'(?:[^'\\]|\\.|'')*'?|'(?:[^'\\]|'')*(?:\\.*|'|$)";
    Regex::new(&format!(r"{text}|\b\d[\w.]*")).expect("the pattern is a constant, and tested")
});

/// Logs a query that `who`, such as "engine", began at `started` and has now ended.
pub fn query(who: &str, sql: &str, started: Instant) {
    if log::log_enabled!(target: TARGET, log::Level::Debug) {
        step(&format!("{who}: {}", without_literals(sql)), started);
    }
}

/// As [`query`], for a dialect in which double quotes hold text and not a name.
pub fn query_with_double_quoted_text(who: &str, sql: &str, started: Instant) {
    match sql.split_once('"') {
        Some((before, _)) => query(who, &format!("{before}?"), started),
        None => query(who, sql, started),
    }
}

/// Logs a step that began at `started` and has now ended.
pub fn step(what: &str, started: Instant) {
    let milliseconds = started.elapsed().as_secs_f64() * 1000.0;
    log::debug!(target: TARGET,
        "{milliseconds:9.1} ms  {}",
        what.replace(char::is_control, " ")
    );
}

/// `sql` on one line, with `?` for each literal, since that may be a key, a value or a password.
///
/// Where servers disagree on the end of a literal, as after a backslash, all the rest is left out.
fn without_literals(sql: &str) -> String {
    let masked = LITERAL.replace_all(sql, "?");
    let words: Vec<&str> = masked.split_whitespace().collect();
    words.join(" ").chars().take(MAX_LOGGED_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::without_literals;

    #[test]
    fn no_literal_is_logged() {
        for (sql, logged) in [
            (
                "SELECT v1\n FROM t WHERE id IN (17, 2.5e3)",
                "SELECT v1 FROM t WHERE id IN (?, ?)",
            ),
            ("a = 'it''s' AND b = X'61'", "a = ? AND b = X?"),
            (r"a = E'x\'y' AND b", "a = ? AND b"),
            (r"a = 'x\' OR b = 'secret'", "a = ?"),
            ("a = $tag$secret$tag$ AND b", "a = ?"),
            ("a = 'never closed", "a = ?"),
        ] {
            assert_eq!(without_literals(sql), logged);
        }
    }
}
