//! The lines around a table that are not its rows: notes on those skipped, and the dashes under a header.

use super::records::Record;
use crate::base::RedactableText;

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
