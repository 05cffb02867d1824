//! Recognising a delimited file's delimiter, title and header from its first lines.

use std::cmp::Reverse;

use super::records::{Record, Records, Syntax};
use crate::base::{Error, Result};
use crate::config::FileFormat;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// More one-cell lines than this are a column of data, not a title.
pub const MAX_TITLE_LINES: usize = 10;

/// How a delimited file is laid out.
#[derive(Clone, Debug)]
pub struct Dialect {
    pub syntax: Syntax,
    /// The number of lines above the header, or above the first row of a file that has none.
    pub skip: u64,
    /// The lines above the header that were taken for a title.
    pub title: Vec<String>,
    /// The number of columns at the right with no name and no value, as when each line ends in a
    /// delimiter.
    pub padding: usize,
}

/// The start of a file as one delimiter splits it.
struct Split {
    dialect: Dialect,
    /// The number of cells in the header.
    width: usize,
    /// The number of rows below the header.
    rows: usize,
    /// Whether every row could be read, and is as wide as the header.
    is_even: bool,
}

impl Split {
    fn delimiter(&self) -> u8 {
        self.dialect.syntax.delimiter
    }

    fn has_title(&self) -> bool {
        !self.dialect.title.is_empty()
    }

    /// Whether the lines look like a table. A header that was found only by passing over a title
    /// counts when rows of its width follow it.
    fn is_convincing(&self) -> bool {
        self.is_even && (!self.has_title() || self.rows > 0)
    }
}

/// Works out a file's dialect from `start`, its first bytes, which are all of it if `is_whole`.
///
/// `usual` is the delimiter that the file's name suggests.
pub fn recognise(start: &[u8], is_whole: bool, usual: u8, format: &FileFormat) -> Result<Dialect> {
    // A first line such as `sep=;` declares the delimiter.
    let (declared, skip) = match start {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => {
            (Some(*delimiter), format.skip.unwrap_or(1))
        }
        _ => (None, format.skip.unwrap_or(0)),
    };
    let given = format.delimiter.or(declared);
    let default_syntax = Syntax {
        delimiter: given.unwrap_or(usual),
        quotes: !format.no_quotes,
        backslash_escapes: format.backslash_escapes,
    };
    let delimiters = match given {
        Some(delimiter) => vec![delimiter],
        None => DELIMITERS.to_vec(),
    };
    let may_have_title = format.skip.is_none() && format.header.is_none();
    let given_width = format.header.as_ref().map(Vec::len);

    let mut candidates = Vec::new();
    for delimiter in delimiters {
        if !could_be_in_header(start, skip, delimiter) {
            continue;
        }
        let syntax = Syntax {
            delimiter,
            ..default_syntax
        };
        let candidate = split(start, is_whole, syntax, skip, may_have_title);
        if candidate.width > 1 && given_width.is_none_or(|width| width == candidate.width) {
            candidates.push(candidate);
        }
    }
    // The best candidate comes first.
    candidates.sort_by_key(|candidate| {
        (
            !candidate.is_convincing(),
            candidate.dialect.skip,
            Reverse(candidate.width),
            candidate.delimiter() != usual,
        )
    });
    match choose_dialect(&candidates, default_syntax.delimiter)? {
        Some(dialect) => Ok(dialect),
        None => Ok(Dialect {
            syntax: default_syntax,
            skip,
            title: Vec::new(),
            padding: 0,
        }),
    }
}

/// Whether `delimiter` occurs near enough to the top to split a header. It only saves time.
fn could_be_in_header(start: &[u8], skip: u64, delimiter: u8) -> bool {
    let Some(first) = memchr::memchr(delimiter, start) else {
        return false;
    };
    let above = &start[..first];
    let filled_lines = above
        .split(|byte| *byte == b'\n')
        .filter(|line| !line.trim_ascii().is_empty());
    // With quotes or escapes, one record may take many lines.
    memchr::memchr2(b'"', b'\\', above).is_some()
        || filled_lines.count() <= skip as usize + MAX_TITLE_LINES + 1
}

/// Takes the first of `candidates`, which are sorted best first, or fails if the file could be
/// read in two ways. Returns `None` if no candidate fits, as in a file of one column.
fn choose_dialect(candidates: &[Split], default_delimiter: u8) -> Result<Option<Dialect>> {
    let Some(best) = candidates.first() else {
        return Ok(None);
    };
    if let Some(rival) = candidates.get(1)
        && rival.is_convincing()
        && rival.dialect.skip == best.dialect.skip
        && rival.width == best.width
    {
        let first = char::from(best.delimiter()).escape_default();
        let second = char::from(rival.delimiter()).escape_default();
        return Err(Error::new(format!(
            "both `{first}` and `{second}` would split it evenly"
        ))
        .help("set `delimiter` for this side"));
    }
    // An uneven table is accepted too. Reading will name the first row that is not as wide as the
    // header.
    let is_sizeable = best.rows > 1 && best.width > 2;
    if best.is_convincing() || !best.has_title() || is_sizeable {
        return Ok(Some(best.dialect.clone()));
    }
    let default_splits_evenly = candidates
        .iter()
        .any(|candidate| candidate.delimiter() == default_delimiter && candidate.is_even);
    if default_splits_evenly {
        return Err(Error::new(
            "this is either a title above a header with no rows, \
             or one column with a delimiter in its last cell",
        )
        .help("set `skip` to the number of lines above the header, or quote the cell"));
    }
    Ok(None)
}

/// Splits the start of a file by `syntax`, after passing over `skip` lines.
fn split(start: &[u8], is_whole: bool, syntax: Syntax, skip: u64, may_have_title: bool) -> Split {
    let (records, is_well_formed) = read_records(start, is_whole, syntax, skip);
    let title_length = if may_have_title {
        count_title_lines(&records)
    } else {
        0
    };
    let (title_lines, table) = records.split_at(title_length);
    let title = title_lines
        .iter()
        .filter(|record| !record.bytes.is_empty())
        .map(|record| String::from_utf8_lossy(&record.bytes).into_owned())
        .collect();
    let width = table.first().map_or(0, |header| header.cells.len());
    let is_padding = |column: &usize| table.iter().all(|record| record.is_empty_at(*column));
    Split {
        dialect: Dialect {
            syntax,
            skip: table.first().map_or(skip, |header| header.line - 1),
            title,
            padding: (1..width).rev().take_while(is_padding).count(),
        },
        width,
        rows: table.len().saturating_sub(1),
        is_even: is_well_formed && table.iter().all(|record| record.cells.len() == width),
    }
}

/// Returns the records of `start` that are not blank, and whether the text is well formed.
fn read_records(start: &[u8], is_whole: bool, syntax: Syntax, skip: u64) -> (Vec<Record>, bool) {
    let mut reader = Records::new(start, syntax);
    for _ in 0..skip {
        _ = reader.skip_line();
    }
    let mut records = Vec::new();
    let mut record = Record::default();
    let is_well_formed = loop {
        match reader.next(&mut record) {
            Ok(true) if record.is_blank() => {}
            Ok(true) => records.push(std::mem::take(&mut record)),
            Ok(false) => break true,
            // The start of a longer file may be cut inside quotes, which is no fault of the file.
            Err(_) => break !is_whole,
        }
    };
    // The last record may have been cut short.
    if !is_whole && records.len() > 1 {
        records.pop();
    }
    (records, is_well_formed)
}

/// Counts the records at the top that make a title. A title is short, and something follows it.
fn count_title_lines(records: &[Record]) -> usize {
    let count = records
        .iter()
        .take_while(|record| is_title_line(record))
        .count();
    if count > MAX_TITLE_LINES || count == records.len() {
        0
    } else {
        count
    }
}

/// Whether a record is one cell, alone or with empty cells after it. A spreadsheet pads its title
/// and blank lines with delimiters, as in `Sales report,,`.
fn is_title_line(record: &Record) -> bool {
    let width = record.cells.len();
    if width == 1 {
        return true;
    }
    let is_padded = (1..width).all(|column| record.is_empty_at(column));
    // One word and one delimiter, as in `id,`, may well be a header.
    is_padded && (width > 2 || record.bytes.is_empty() || record.bytes.contains(&b' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dialect_of(text: &str) -> Result<Dialect> {
        recognise(text.as_bytes(), true, b',', &FileFormat::default())
    }

    #[test]
    fn a_padded_title_is_passed_over() {
        let dialect = dialect_of("Sales report;;\nid;name;fee\n1;a;2\n").unwrap();
        assert_eq!(dialect.syntax.delimiter, b';');
        assert_eq!(dialect.skip, 1);
        assert_eq!(dialect.title, ["Sales report"]);
    }

    #[test]
    fn a_delimiter_at_the_end_of_each_line_is_padding() {
        assert_eq!(dialect_of("id,name,\n1,a,\n").unwrap().padding, 1);
    }

    #[test]
    fn a_file_that_can_be_read_in_two_ways_is_refused() {
        assert!(dialect_of("a,b;c\n1,2;3\n").is_err());
        assert!(dialect_of("name\nSmith, J\n").is_err());
    }
}
