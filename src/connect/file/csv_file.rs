//! One delimited file: how it is laid out, and its header.

use std::collections::HashSet;
use std::io::{BufRead, Read};

use super::dialect::{Dialect, recognise};
use super::footer::{self, Footer};
use super::kind::extension;
use super::margins::is_underline;
use super::parts::Part;
use super::records::{Fault, Record, Records};
use super::text::{ENCODING_HELP, decoded};
use crate::base::{Error, RedactableText, Result};
use crate::config::FileFormat;

/// Enough for the header and a few rows of the widest table. Only the layout is taken from it,
/// never a type.
const START_BYTES: u64 = 256 << 10;

pub struct CsvFile {
    pub part: Part,
    pub dialect: Dialect,
    /// The header. It is empty if the file is.
    pub names: Vec<String>,
    /// Whether a row of dashes under the header is skipped.
    pub has_underline: bool,
    pub footer: Option<Footer>,
}

fn find_footer(part: &Part, format: &FileFormat, count: u64) -> Result<Option<Footer>> {
    Footer::find(decoded(part, format)?, count).map_err(|cause| part.unreadable(cause))
}

fn above_footer(
    part: &Part,
    format: &FileFormat,
    footer: Option<&Footer>,
) -> Result<impl BufRead + use<>> {
    Ok(decoded(part, format)?.take(footer.map_or(u64::MAX, |footer| footer.start)))
}

impl CsvFile {
    pub fn open(part: Part, format: &FileFormat) -> Result<CsvFile> {
        let footer = match format.footer {
            None | Some(0) => None,
            Some(count) => Some(find_footer(&part, format, count)?.ok_or_else(|| {
                part.error(format!(
                    "it has no line above the {count} that `footer` skips"
                ))
            })?),
        };
        let mut start = Vec::new();
        above_footer(&part, format, footer.as_ref())?
            .take(START_BYTES)
            .read_to_end(&mut start)
            .map_err(|cause| part.unreadable(cause))?;
        if start.iter().take(4).any(|byte| *byte == 0) {
            return Err(part
                .error("this is not UTF-8 text")
                .help("if it is UTF-16 with no byte-order mark, set `encoding` to \"utf-16le\""));
        }
        let usual_delimiter = match extension(&part.path).as_deref() {
            Some("tsv" | "tab") => b'\t',
            Some("psv") => b'|',
            _ => b',',
        };
        let is_whole = (start.len() as u64) < START_BYTES;
        let dialect =
            recognise(&start, is_whole, usual_delimiter, format).map_err(|error| Error {
                help: error.help,
                ..part.error(error.cause)
            })?;
        let mut file = CsvFile {
            part,
            dialect,
            names: Vec::new(),
            has_underline: false,
            footer,
        };
        let mut records;
        (records, file.names) = file.start(format)?;
        file.has_underline = file.skips_underline(&mut records, format)?;
        // In a wider file, such a line shows by its width when it is read.
        if file.names.len() == 1
            && format.footer.is_none()
            && let Some(Footer { lines, .. }) = find_footer(&file.part, format, 1)?
            && let Some(error) = lines
                .first()
                .and_then(|last| footer::unskipped_count(&file.part, last))
        {
            return Err(error);
        }
        let mut distinct = HashSet::new();
        if let Some(name) = file.names.iter().find(|name| !distinct.insert(*name)) {
            let help = "rename one, or set `header` to a list of distinct names and `skip = 1`";
            let cause = RedactableText::from("the header names the column `")
                .any_data(name)
                .words("` twice");
            return Err(file.part.error(cause).help(help));
        }
        Ok(file)
    }

    /// Whether the next of `records`, which follow the header, is a row of dashes to skip.
    fn skips_underline(
        &self,
        records: &mut Records<impl BufRead>,
        format: &FileFormat,
    ) -> Result<bool> {
        let mut first = Record::default();
        // A fault in the record is reported when the rows are read.
        let is_drawn = format.header.is_none()
            && matches!(records.next(&mut first), Ok(true))
            && is_underline(&first, &self.names);
        if !is_drawn {
            return Ok(false);
        }
        format.skips_underline.ok_or_else(|| {
            let cause = format!("line {} is a row of dashes under the header", first.line);
            self.part.error(cause).help(
                "set underline = \"skip\", or \"keep\" if it is data. If the cells are padded with \
                 spaces, export it again, as with `psql --csv`, `sqlcmd -W -s,` or SET MARKUP CSV ON",
            )
        })
    }

    /// The lines that are skipped below the rows.
    pub fn footer_lines(&self) -> &[String] {
        self.footer.as_ref().map_or(&[], |footer| &footer.lines)
    }

    /// The first of those that could be a row.
    pub fn row_in_footer(&self) -> Option<&String> {
        self.footer_lines().iter().find(|line| {
            let mut record = Record::default();
            // A line that cannot be split may be the end of a row with a line break in a cell.
            if Records::new(line.as_bytes(), self.dialect.syntax)
                .next(&mut record)
                .is_err()
            {
                return true;
            }
            let cells = record
                .spans()
                .map(|cell| String::from_utf8_lossy(&record.bytes[cell.range()]).into_owned());
            let filled: Vec<String> = cells.filter(|cell| !cell.is_empty()).collect();
            record.cells.len() >= self.names.len() && footer::could_be_a_row(&filled)
        })
    }

    /// The records after the header, and the header's names.
    pub fn start(
        &self,
        format: &FileFormat,
    ) -> Result<(Records<impl BufRead + use<>>, Vec<String>)> {
        let mut records = Records::new(
            above_footer(&self.part, format, self.footer.as_ref())?,
            self.dialect.syntax,
        );
        for _ in 0..self.dialect.skip {
            records
                .skip_line()
                .map_err(|fault| self.explain(fault, 1))?;
        }
        if let Some(names) = &format.header {
            return Ok((records, names.clone()));
        }
        let mut header = Record::default();
        loop {
            let is_there = records
                .next(&mut header)
                .map_err(|fault| self.explain(fault, header.line))?;
            if !is_there || !header.is_blank() {
                break;
            }
        }
        if self.has_underline {
            records
                .skip_line()
                .map_err(|fault| self.explain(fault, header.line))?;
        }
        let text = self.text(&header, false)?;
        let name = |index| match text[header.range(index)].trim() {
            "" => format!("column {}", index + 1),
            name => name.to_owned(),
        };
        let named = header.cells.len().saturating_sub(self.dialect.padding);
        Ok((records, (0..named).map(name).collect()))
    }

    /// A record's bytes as text. In a file that `is_converted`, U+FFFD marks what could not be.
    pub fn text<'a>(&self, record: &'a Record, is_converted: bool) -> Result<&'a str> {
        let line = record.line;
        // Two cells that are not UTF-8 could be, once they are joined.
        let has_whole_characters = |text: &str| {
            record
                .cells
                .iter()
                .all(|(end, _)| text.is_char_boundary(*end))
        };
        let text = match simdutf8::basic::from_utf8(&record.bytes) {
            Ok(text) if has_whole_characters(text) => text,
            _ => {
                return Err(self
                    .part
                    .error(format!("line {line} is not UTF-8"))
                    .help(ENCODING_HELP));
            }
        };
        if is_converted && text.contains('\u{fffd}') {
            return Err(self
                .part
                .error(format!("line {line} is not valid in the file's encoding"))
                .help("check `encoding`, or save the file as UTF-8"));
        }
        Ok(text)
    }

    /// The error for a record, starting on `line`, that cannot be split.
    pub fn explain(&self, fault: Fault, line: u64) -> Error {
        const HELP: &str = "if quotes are plain text in this file, set quote = \"none\"; if they \
                            are written \\\", set escape = \"backslash\"";
        let cause = match fault {
            Fault::Io(cause) => return self.part.unreadable(cause),
            Fault::UnclosedQuote => {
                format!(
                    "the quote opened on line {line} is never closed, so the file may be cut short"
                )
            }
            Fault::TextAfterQuote => format!("line {line} has text after a closing quote"),
            Fault::TooLong => format!("the row on line {line} is larger than the limit of 512 MB"),
        };
        self.part.error(cause).help(HELP)
    }
}
