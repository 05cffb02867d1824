//! The lines around a table that are not its rows: a title, the dashes under a header, and a footer.

use std::io::{self, Read};
use std::sync::LazyLock;

use regex::Regex;

use super::records::Record;
use crate::base::RedactableText;

/// A footer has to lie within this many bytes of the file's end.
const TAIL_BYTES: usize = 256 << 10;

/// Quotes the lines that were skipped in the file or sheet called `place`.
pub fn notes(place: &RedactableText, title: &[String], footer: &[String]) -> Vec<RedactableText> {
    let mut notes = Vec::new();
    for (what, lines) in [
        ("A title above the header of ", title),
        ("A footer below the rows of ", footer),
    ] {
        if !lines.is_empty() {
            let quoted = format!("\"{}\"", lines.join("\", \""));
            let start = RedactableText::from(what).then(place.clone());
            notes.push(start.words(" was skipped: ").any_data(quoted).words("."));
        }
    }
    notes
}

/// The last lines of a text file.
pub struct Footer {
    /// The number of bytes before it.
    pub start: u64,
    /// Those that are not blank.
    pub lines: Vec<String>,
}

impl Footer {
    /// Reads all of `text`, and takes its last `count` lines, after any blank ones at its very end.
    /// `None` if nothing would be left above them.
    pub fn find(mut text: impl Read, count: u64) -> io::Result<Option<Footer>> {
        let (mut tail, mut dropped) = (Vec::new(), 0);
        while (&mut text).take(TAIL_BYTES as u64).read_to_end(&mut tail)? > 0 {
            let excess = tail.len().saturating_sub(TAIL_BYTES);
            tail.drain(..excess);
            dropped += excess as u64;
        }
        let (mut above, mut start) = (tail.trim_ascii_end(), 0);
        let mut lines = Vec::new();
        for _ in 0..count {
            let Some(line_end) = memchr::memrchr2(b'\n', b'\r', above) else {
                return Ok(None);
            };
            start = line_end + 1;
            let line = above[start..].trim_ascii();
            if !line.is_empty() {
                lines.insert(0, String::from_utf8_lossy(line).into_owned());
            }
            let is_two_bytes = above[..start].ends_with(b"\r\n");
            above = &above[..line_end - usize::from(is_two_bytes)];
        }
        Ok(Some(Footer {
            start: dropped + start as u64,
            lines,
        }))
    }

    /// The number of rows that it says the file has, if it says so.
    pub fn row_count(&self) -> Option<u64> {
        self.lines.iter().find_map(|line| counted_rows(line))
    }
}

/// The number in a line such as psql's `(2 rows)`, sqlcmd's `(2 rows affected)`, SQL*Plus's
/// `2 rows selected.` or Db2's `2 record(s) selected.`
pub fn counted_rows(line: &str) -> Option<u64> {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| {
        let rows = r"(?:row|record)(?:s|\(s\))?";
        Regex::new(&format!(
            r"\A(?:\(([0-9]+) {rows}(?: affected)?\)|([0-9]+) {rows} selected\.?)\z"
        ))
        .expect("the pattern is a constant, and tests run it")
    });
    let (_, [count]) = COUNT.captures(line.trim())?.extract();
    count.parse().ok()
}

/// Whether a cell is part of a line that a client drew.
pub fn is_drawn(cell: &[u8]) -> bool {
    let cell = cell.trim_ascii();
    cell.starts_with(b"-") && cell.iter().all(|byte| b"-+ ".contains(byte))
}

/// Whether `record` is a row of dashes under a header of these `names`.
///
/// Clients draw at least as many as the name has letters. A lone `-` is how people write "none".
pub fn is_underline(record: &Record, names: &[String]) -> bool {
    let dashes = |index: usize| {
        let cell = record.bytes[record.range(index)].trim_ascii();
        if is_drawn(cell) { cell.len() } else { 0 }
    };
    let lengths: Vec<usize> = names.iter().map(|name| name.chars().count()).collect();
    match record.cells.len() {
        // psql draws one line under all columns.
        1 => dashes(0) >= lengths.iter().sum::<usize>().max(2),
        width if width < names.len() => false,
        _ => {
            let is_long_enough = |(index, length): (usize, &usize)| dashes(index) >= *length;
            lengths.iter().enumerate().all(is_long_enough)
                && lengths.iter().any(|length| *length > 1)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::records::{Records, Syntax};
    use super::*;

    #[test]
    fn a_footer_ends_with_the_last_line_that_is_not_blank() {
        for end in ["\n", "\r\n", "\r"] {
            let text = "id\n1\n\n(1 row)\n\n".replace('\n', end);
            let above = |count| {
                let footer = Footer::find(text.as_bytes(), count).unwrap()?;
                assert_eq!(footer.row_count(), Some(1));
                Some(text[..footer.start as usize].replace(end, "\n"))
            };
            assert_eq!(above(1).unwrap(), "id\n1\n\n");
            assert_eq!(above(2).unwrap(), "id\n1\n");
            assert_eq!(above(4), None);
        }
    }

    #[test]
    fn a_footer_is_found_in_a_long_file() {
        let rows = "1234567\n".repeat(100_000);
        let footer = Footer::find(format!("{rows}end").as_bytes(), 1)
            .unwrap()
            .unwrap();
        assert_eq!(
            (footer.start, footer.lines),
            (800_000, vec!["end".to_owned()])
        );
    }

    #[test]
    fn each_client_has_its_own_count() {
        for line in [
            "(2 rows)",
            "(2 rows affected)",
            "2 rows selected.",
            "  2 record(s) selected.",
        ] {
            assert_eq!(counted_rows(line), Some(2));
        }
        assert_eq!(counted_rows("2 rows"), None);
    }

    #[test]
    fn dashes_that_are_shorter_than_the_names_are_data() {
        let is_drawn = |line: &str| {
            let syntax = Syntax {
                delimiter: b',',
                quotes: true,
                backslash_escapes: false,
            };
            let mut record = Record::default();
            Records::new(line.as_bytes(), syntax)
                .next(&mut record)
                .unwrap();
            is_underline(&record, &["id".to_owned(), "name".to_owned()])
        };
        assert!(is_drawn("--,----") && is_drawn("---------- ,-----") && is_drawn("----+------"));
        assert!(!is_drawn("-,-") && !is_drawn("--,-1234") && !is_drawn("--"));
    }
}
