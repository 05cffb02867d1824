//! The lines below a table's rows, and the checks that keep a row from being taken for one.

use std::io::{self, Read};
use std::sync::LazyLock;

use regex::Regex;

use super::parts::Part;
use crate::base::{Error, RedactableText, Result, count};

/// A footer has to lie within this many bytes of the file's end.
const TAIL_BYTES: usize = 256 << 10;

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
        // Tabs at the end of the last line stay, since they may stand between empty cells.
        let last_line_end = tail.trim_ascii_end().len();
        let tabs = tail[last_line_end..]
            .iter()
            .take_while(|byte| **byte == b'\t')
            .count();
        let (mut above, mut start) = (&tail[..last_line_end + tabs], 0);
        let mut lines = Vec::new();
        for _ in 0..count {
            let Some(line_end) = memchr::memrchr2(b'\n', b'\r', above) else {
                return Ok(None);
            };
            start = line_end + 1;
            let line = &above[start..];
            if !line.trim_ascii().is_empty() {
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

/// The error for a `line` that was read as a row, if it is a client's count of the rows.
pub fn unskipped_count(part: &Part, line: &str) -> Option<Error> {
    counted_rows(line)?;
    let cause = format!(
        "the line `{}` is a footer that counts the rows",
        line.trim()
    );
    let help = "set source_footer = 1 or target_footer = 1, for the side that has it, and one more for \
                each line below it. With 0, it is read as a row";
    Some(part.error(cause).help(help))
}

/// Fails if one of a footer's `lines` counts another number of rows than were read.
pub fn check_row_count(part: &Part, lines: &[String], rows: u64) -> Result<()> {
    match lines.iter().find_map(|line| counted_rows(line)) {
        Some(counted) if counted != rows => {
            let cause = format!(
                "its footer counts {}, but it has {rows}",
                count(counted, "row")
            );
            let help = "a cell may hold a line break with no quotes around it. In a file of one \
                        column, a blank line above the footer is a row, unless `footer` includes it";
            Err(part.error(cause).help(help))
        }
        _ => Ok(()),
    }
}

/// Whether a line with these `filled` cells could be a row. One that looks like a remark could: it may
/// be a key, beside NULLs.
pub fn could_be_a_row(filled: &[String]) -> bool {
    static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
        let word =
            r"(grand |sub)?totals?|sum|summe|gesamt|count|rows|records|trailer|eof|end( of \w+)?";
        Regex::new(&format!(
            r"(?i)\A\W*({word})(\W+(rows|records|count|\d+))*\W*\z"
        ))
        .expect("the pattern is a constant, and tests run it")
    });
    filled
        .first()
        .is_some_and(|first| !SUMMARY.is_match(first) && counted_rows(first).is_none())
}

/// The error for a `line` that `footer` would skip, although it could be a row.
///
/// One key may apply to many files, and a file that has no footer would lose its last row to it.
pub fn may_be_a_row(part: &Part, line: &str) -> Error {
    let cause = RedactableText::from("`footer` would skip \"")
        .any_data(line)
        .words("\", which may be a row");
    part.error(cause).help(
        "if it is a row, set `footer` only for the tables and the side that have one. If it is no row, \
         say so by `source_footer` or `target_footer` in this table's own section",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_footer_ends_with_the_last_line_that_is_not_blank() {
        for end in ["\n", "\r\n", "\r"] {
            let text = "id\n1\n\n(1 row)\n\n".replace('\n', end);
            let above = |count| {
                let footer = Footer::find(text.as_bytes(), count).unwrap()?;
                assert_eq!(footer.lines, ["(1 row)"]);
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
    fn only_a_summary_is_surely_no_row() {
        let could_be =
            |line: &str| could_be_a_row(&Vec::from_iter(line.split(',').map(str::to_owned)));
        assert!(could_be("4,d") && could_be("Total Energies,5") && could_be("4"));
        assert!(could_be("SKU-17") && could_be("Mary Ann Smith"));
        assert!(!could_be("Grand Total:,5") && !could_be("TRAILER,2"));
    }
}
