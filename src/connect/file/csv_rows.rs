//! The records of one delimited file, checked and written as rows.

use std::io::BufRead;
use std::ops::Range;

use super::csv_file::CsvFile;
use super::footer;
use super::margins::is_drawn;
use super::parts::Position;
use super::plain_records::PlainRecords;
use super::records::{Marking, Record, Records, Span};
use super::text::is_converted;
use crate::base::{Result, count};
use crate::config::FileFormat;
use crate::rows::RowWriter;
use crate::value::Value;

/// The least text in which plain records are looked for.
const MIN_WINDOW_BYTES: usize = 512;

/// Writes every row of `file`, with a cell for each of `positions`.
pub fn scan(
    file: &CsvFile,
    format: &FileFormat,
    positions: &[Position],
    out: &mut RowWriter,
) -> Result<()> {
    let padding = if format.header.is_none() {
        file.dialect.padding
    } else {
        0
    };
    let width = file.names.len() + padding;
    let is_in_place = |(place, position): (usize, &Position)| match position {
        Position::Column(index) => *index == place,
        Position::Partition(_) | Position::Missing => false,
    };
    let partition_columns = file.part.doubled(&file.names);
    let rows_before = out.row_count();
    let mut scan = Scan {
        takes_cells_as_they_are: positions.len() == width
            && padding == 0
            && !file.has_underline
            && partition_columns.is_empty()
            && positions.iter().enumerate().all(is_in_place),
        file,
        format,
        positions,
        width,
        is_converted: is_converted(&file.part, format)?,
        partition_columns,
        first_name_byte: file.names.first().and_then(|name| name.bytes().next()),
        underline_on: None,
        out,
    };
    let (mut records, _) = file.start(format)?;
    let mut record = Record::default();
    let mut cells = Vec::new();
    let mut room = vec![Span::default(); width];
    // Text is checked to be UTF-8 before it is split. Were that always the whole buffer, a file of
    // records that are not plain would be checked once for each of them.
    let mut window = MIN_WINDOW_BYTES;
    loop {
        let consumed = scan.plain_records(&mut records, window, &mut room)?;
        if !records
            .next(&mut record)
            .map_err(|fault| file.explain(fault, record.line))?
        {
            file.part.stamp.check_unchanged()?;
            return footer::check_row_count(
                &file.part,
                file.footer_lines(),
                scan.out.row_count() - rows_before,
            );
        }
        cells.clear();
        cells.extend(record.spans());
        if scan.is_row(&record.bytes, &cells, record.line)? {
            scan.write_row(file.text(&record, scan.is_converted)?, &cells, record.line)?;
        }
        window = MIN_WINDOW_BYTES.max(4 * (consumed + record.bytes.len() + cells.len()));
    }
}

struct Scan<'a, 'out> {
    file: &'a CsvFile,
    format: &'a FileFormat,
    positions: &'a [Position<'a>],
    /// Whether `positions` are all the cells of a record, in their order, and none needs checking.
    takes_cells_as_they_are: bool,
    /// How many cells a record has, with any empty ones after the last name.
    width: usize,
    /// As [`is_converted`].
    is_converted: bool,
    /// The file's own columns that a folder such as `year=2026` names too.
    partition_columns: Vec<(usize, &'a (String, Value))>,
    first_name_byte: Option<u8>,
    /// The line after a repeated header, in a file that has dashes under its header.
    underline_on: Option<u64>,
    out: &'a mut RowWriter<'out>,
}

impl Scan<'_, '_> {
    /// Takes the plain records at the start of the next `window` bytes, and gives their size.
    #[inline(never)]
    fn plain_records(
        &mut self,
        records: &mut Records<impl BufRead>,
        window: usize,
        room: &mut [Span],
    ) -> Result<usize> {
        let syntax = self.file.dialect.syntax;
        if syntax.backslash_escapes {
            return Ok(0);
        }
        let mut line = records.lines();
        let buffered = records
            .buffered()
            .map_err(|fault| self.file.explain(fault, line))?;
        let mut text = valid_start(&buffered[..buffered.len().min(window)]);
        if self.is_converted
            && let Some(unconverted) = text.find('\u{fffd}')
        {
            text = &text[..unconverted];
        }
        let mut plain = PlainRecords::new(text, syntax);
        let mut consumed = 0;
        loop {
            if self.takes_cells_as_they_are && !self.could_be_header(&text[consumed..]) {
                if !self.copy_row(text, &mut plain)? {
                    break;
                }
            } else {
                let Some(count) = plain.next_into(room) else {
                    break;
                };
                let cells = &room[..count];
                if self.is_row(text.as_bytes(), cells, line + 1)? {
                    self.write_row(text, cells, line + 1)?;
                }
            }
            line += 1;
            consumed = plain.consumed();
        }
        records.skip_buffered(consumed, line);
        Ok(consumed)
    }

    /// Writes each cell of the next record as soon as it is found. Returns false, with nothing
    /// written, unless that record is plain and has the right width.
    #[inline(always)]
    fn copy_row(&mut self, text: &str, plain: &mut PlainRecords) -> Result<bool> {
        let null_marks = self.format.null.as_deref();
        self.out.try_row_of_texts(
            text,
            #[inline(always)]
            |row| {
                plain.next(
                    #[inline(always)]
                    |cell| row.push(text_range(text, &cell, null_marks)),
                )
            },
        )
    }

    /// Whether a record is anything but a blank line. It fails if the record has the wrong width.
    #[inline(always)]
    fn is_row(&self, bytes: &[u8], cells: &[Span], line: u64) -> Result<bool> {
        let width = self.width;
        if self.underline_on == Some(line)
            && cells.iter().all(|cell| is_drawn(&bytes[cell.range()]))
        {
            return Ok(false);
        }
        if cells.len() != width {
            if let [only] = cells {
                let text = String::from_utf8_lossy(bytes[only.range()].trim_ascii());
                if text.is_empty() {
                    return Ok(false);
                }
                if let Some(error) = footer::unskipped_count(&self.file.part, &text) {
                    return Err(error);
                }
            }
            let found = count(cells.len() as u64, "cell");
            let cause = format!("line {line} has {found}, but the header has {width}");
            let help = "quote cells that hold the delimiter; `delimiter`, `skip` and `footer` say \
                        how the file is laid out";
            return Err(self.file.part.error(cause).help(help));
        }
        let mut unnamed = self.file.names.len()..width;
        if let Some(index) = unnamed.find(|index| !cells[*index].is_empty()) {
            let cause = format!(
                "line {line} has a value in column {}, which has no name",
                index + 1
            );
            let help = "name it in the header, or set `header` and `skip`";
            return Err(self.file.part.error(cause).help(help));
        }
        Ok(true)
    }

    #[inline(always)]
    fn write_row(&mut self, text: &str, cells: &[Span], line: u64) -> Result<()> {
        let could_be_header = cells
            .first()
            .is_some_and(|cell| self.first_name_can_start_with(text.as_bytes().get(cell.start)));
        if could_be_header
            && self.format.skips_repeated_header != Some(false)
            && self.repeats_header(text, cells)
        {
            if self.format.skips_repeated_header.is_some() {
                self.underline_on = self.file.has_underline.then_some(line + 1);
                return Ok(());
            }
            let help = "set repeated_header for this side to \"skip\" if files were joined, or to \
                        \"keep\" if it is data";
            return Err(self
                .file
                .part
                .error(format!("line {line} repeats the header"))
                .help(help));
        }
        let null_marks = self.format.null.as_deref();
        for (index, folder) in &self.partition_columns {
            let cell = &cells[*index];
            let value = if is_null(text, cell, null_marks) {
                Value::Null
            } else {
                Value::text(&text[cell.range()])
            };
            self.file.part.check_in_right_folder(folder, &value)?;
        }
        let range_of = |cell: &Span| text_range(text, cell, null_marks);

        for position in self.positions {
            match *position {
                Position::Column(index) if let Some(range) = range_of(&cells[index]) => {
                    self.out.filled().text(&text[range])
                }
                Position::Partition(value) => self.out.value(value),
                Position::Column(_) | Position::Missing => self.out.null(),
            }
        }
        self.out.end_row()
    }

    /// Whether the record at the start of `text` may begin with the first name of the header.
    #[inline(always)]
    fn could_be_header(&self, text: &str) -> bool {
        let cell = text.strip_prefix('"').unwrap_or(text);
        let is_quote_in_name = self.first_name_byte == Some(b'"');
        if !is_quote_in_name && !self.first_name_can_start_with(cell.as_bytes().first()) {
            return false;
        }
        let cell = cell.trim_start_matches('\u{feff}').trim_start();
        is_quote_in_name
            || self
                .file
                .names
                .first()
                .is_none_or(|name| cell.starts_with(name.as_str()))
    }

    /// A quick test that spares most rows [`Scan::repeats_header`]. A name may follow white space, or
    /// a byte-order mark.
    #[inline(always)]
    fn first_name_can_start_with(&self, byte: Option<&u8>) -> bool {
        self.first_name_byte
            .is_none_or(|first| byte.is_none_or(|byte| *byte == first || !byte.is_ascii_graphic()))
    }

    fn repeats_header(&self, text: &str, cells: &[Span]) -> bool {
        self.file.names.iter().zip(cells).all(|(name, cell)| {
            // A file that was joined from several keeps each one's byte-order mark too.
            cell.end - cell.start >= name.len()
                && text[cell.range()].trim_start_matches('\u{feff}').trim() == name
        })
    }
}

/// Where a cell's text is, unless it is NULL.
#[inline(always)]
fn text_range(text: &str, cell: &Span, marks: Option<&[String]>) -> Option<Range<usize>> {
    if is_null(text, cell, marks) {
        None
    } else {
        Some(cell.range())
    }
}

/// With no `marks`, an empty cell that is not quoted is NULL.
#[inline(always)]
fn is_null(text: &str, cell: &Span, marks: Option<&[String]>) -> bool {
    match (cell.marking, marks) {
        (Marking::Null, _) => true,
        (Marking::Quoted, _) | (Marking::Unescaped, None) => false,
        (Marking::Bare, None) => cell.start == cell.end,
        (Marking::Bare | Marking::Unescaped, Some(marks)) => {
            marks.iter().any(|mark| *mark == text[cell.range()])
        }
    }
}

/// The longest start of `bytes` that is UTF-8.
fn valid_start(bytes: &[u8]) -> &str {
    simdutf8::compat::from_utf8(bytes)
        .or_else(|error| simdutf8::compat::from_utf8(&bytes[..error.valid_up_to()]))
        .unwrap_or_default()
}
