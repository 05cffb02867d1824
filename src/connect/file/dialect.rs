//! Recognising a delimited file's delimiter, title and header from its first lines.

use super::records::{Marking, Record, Records, Syntax};
use crate::base::{Error, Result};
use crate::config::FileFormat;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// More one-cell lines than this are a column of data, not a title.
const MAX_TITLE_LINES: usize = 10;

#[derive(Clone, Debug)]
pub struct Dialect {
    pub syntax: Syntax,
    /// Lines above the header, or above the first row of a file that has none.
    pub skip: u64,
    pub title: Vec<String>,
    /// Columns at the right with no name and no value, as when each line ends in a delimiter.
    pub padding: usize,
}

/// The start of a file as one delimiter splits it.
struct Split {
    dialect: Dialect,
    width: usize,
    rows: usize,
    /// Every row is as wide as the header.
    even: bool,
}

/// `start` is the whole file if `whole`. `usual` is the delimiter that its name suggests.
pub fn recognise(start: &[u8], whole: bool, usual: u8, format: &FileFormat) -> Result<Dialect> {
    let (named, skip) = match start {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => {
            (Some(*delimiter), format.skip.or(Some(1)))
        }
        _ => (None, format.skip),
    };
    let split = |delimiter| {
        let syntax = Syntax {
            delimiter,
            quotes: !format.no_quotes,
            backslash_escapes: format.backslash_escapes,
        };
        split(
            start,
            whole,
            syntax,
            skip.unwrap_or(0),
            format.skip.is_none() && format.header.is_none(),
        )
    };
    let given = format.delimiter.or(named);
    let mut splits: Vec<Split> = given
        .map_or(DELIMITERS.to_vec(), |given| vec![given])
        .into_iter()
        .map(split)
        .collect();
    // A header that only the title lines lead to counts when rows of its width follow it.
    let sound = |each: &Split| each.even && (each.dialect.title.is_empty() || each.rows > 0);
    splits.retain(|each| {
        each.width > 1
            && format
                .header
                .as_ref()
                .is_none_or(|names| names.len() == each.width)
    });
    splits.sort_by_key(|each| {
        (
            !sound(each),
            each.dialect.skip,
            usize::MAX - each.width,
            each.dialect.syntax.delimiter != usual,
        )
    });
    let is_usual = |each: &Split| each.dialect.syntax.delimiter == given.unwrap_or(usual);
    match &splits[..] {
        [first, second, ..]
            if sound(second) && (first.dialect.skip, first.width) == (second.dialect.skip, second.width) =>
        {
            let [first, second] =
                [first, second].map(|each| char::from(each.dialect.syntax.delimiter).escape_default());
            Err(Error::new(format!("both `{first}` and `{second}` would split it evenly"))
                .help("set `delimiter` for this side"))
        }
        [first, ..] if sound(first) || first.dialect.title.is_empty() => Ok(first.dialect.clone()),
        // Reading will name the first row that is not as wide as the header.
        [first, ..] if first.rows > 1 && first.width > 2 => Ok(first.dialect.clone()),
        all if all.iter().any(|each| is_usual(each) && each.even) => Err(Error::new(
            "this is either a title above a header with no rows, or one column with a delimiter in its last cell",
        )
        .help("set `skip` to the number of lines above the header, or quote the cell")),
        _ => {
            let syntax = Syntax {
                delimiter: given.unwrap_or(usual),
                quotes: !format.no_quotes,
                backslash_escapes: format.backslash_escapes,
            };
            Ok(Dialect { syntax, skip: skip.unwrap_or(0), title: Vec::new(), padding: 0 })
        }
    }
}

fn split(start: &[u8], whole: bool, syntax: Syntax, skip: u64, titles: bool) -> Split {
    let mut records = Records::new(start, syntax);
    (0..skip).for_each(|_| drop(records.skip_line()));
    let (mut all, mut record, mut clean) = (Vec::new(), Record::default(), true);
    loop {
        match records.next(&mut record) {
            Ok(true) if record.is_blank() => {}
            Ok(true) => all.push(std::mem::take(&mut record)),
            Ok(false) => break,
            Err(_) => break clean = !whole,
        }
    }
    if !whole && all.len() > 1 {
        all.pop();
    }
    // A spreadsheet pads its title and blank lines with delimiters.
    let one_cell = |record: &Record| {
        let padded = record.cells[1..]
            .iter()
            .all(|cell| *cell == (record.cells[0].0, Marking::Bare));
        record.cells.len() == 1
            || padded
                && (record.cells.len() > 2
                    || record.bytes.is_empty()
                    || record.bytes.contains(&b' '))
    };
    let above = if titles {
        all.iter().take_while(|record| one_cell(record)).count()
    } else {
        0
    };
    let above = if above > MAX_TITLE_LINES || above == all.len() {
        0
    } else {
        above
    };
    let (title, rest) = all.split_at(above);
    let title = title.iter().filter(|record| !record.bytes.is_empty());
    let width = rest.first().map_or(0, |header| header.cells.len());
    let is_padding = |index: &usize| rest.iter().all(|record| record.is_empty_at(*index));
    Split {
        dialect: Dialect {
            syntax,
            skip: rest.first().map_or(skip, |header| header.line - 1),
            title: title
                .map(|record| String::from_utf8_lossy(&record.bytes).into_owned())
                .collect(),
            padding: (1..width).rev().take_while(is_padding).count(),
        },
        width,
        rows: rest.len().saturating_sub(1),
        even: clean && rest.iter().all(|record| record.cells.len() == width),
    }
}
