//! CSV and TSV.

use std::collections::HashSet;
use std::io::{BufRead, Read};

use super::Opened;
use super::dialect::{Dialect, recognise};
use super::kind::extension;
use super::parts::{Part, Position};
use super::records::{Fault, Marking, Record, Records};
use super::stamp::path_text;
use super::text::{ENCODING_HELP, decoded, is_converted, unreadable};
use crate::base::{Error, RedactableText, Result, count};
use crate::config::FileFormat;
use crate::connect::{Column, Content, Reader};
use crate::stage::BatchWriter;
use crate::value::{Type, Value};

/// Enough for the header and a few rows of the widest table. Only the layout is taken from it, never a type.
const START_BYTES: u64 = 256 << 10;

struct Csv {
    files: Vec<CsvFile>,
    columns: Vec<String>,
    format: FileFormat,
}

struct CsvFile {
    part: Part,
    dialect: Dialect,
    names: Vec<String>,
}

pub fn open(parts: Vec<Part>, format: &FileFormat) -> Result<Opened> {
    let mut files = parts
        .into_iter()
        .map(|part| CsvFile::open(part, format))
        .collect::<Result<Vec<_>>>()?;
    // Spark writes a file with no header for a part with no rows.
    let Some(first) = files.iter().position(|file| !file.names.is_empty()) else {
        return Err(files[0].part.error("the file is empty: it has no header"));
    };
    files.swap(0, first);
    let sorted = |file: &CsvFile| file.names.iter().cloned().collect::<HashSet<_>>();
    if let Some(other) = files
        .iter()
        .find(|file| !file.names.is_empty() && sorted(file) != sorted(&files[0]))
    {
        let cause = RedactableText::from("its header differs from that of ")
            .then(path_text(&files[0].part.path));
        return Err(other
            .part
            .error(cause)
            .help("if the parts have no header, set `header` to the list of columns"));
    }
    let mut columns = files[0].names.clone();
    for (name, _) in files.iter().flat_map(|file| &file.part.partition) {
        columns.extend((!columns.contains(name)).then(|| name.clone()));
    }
    let title_note = |file: &CsvFile| {
        let note = RedactableText::from("A title above the header of ")
            .then(path_text(&file.part.path))
            .words(" was skipped: ");
        note.any_data(format!("\"{}\"", file.dialect.title.join("\", \"")))
            .words(".")
    };
    Ok(Opened {
        columns: columns
            .iter()
            .map(|name| Column::new(name, Type::Untyped))
            .collect(),
        notes: files
            .iter()
            .filter(|file| !file.dialect.title.is_empty())
            .map(title_note)
            .collect(),
        title: files
            .iter()
            .flat_map(|file| file.dialect.title.clone())
            .collect(),
        content: Content::Rows(Box::new(Csv {
            files,
            columns,
            format: format.clone(),
        })),
    })
}

impl CsvFile {
    fn open(part: Part, format: &FileFormat) -> Result<CsvFile> {
        let mut start = Vec::new();
        decoded(&part, format)?
            .take(START_BYTES)
            .read_to_end(&mut start)
            .map_err(|cause| unreadable(&part, cause))?;
        if start.iter().take(4).any(|byte| *byte == 0) {
            return Err(part
                .error("this is not UTF-8 text")
                .help("if it is UTF-16 with no byte-order mark, set `encoding` to \"utf-16le\""));
        }
        let usual = match extension(&part.path).as_deref() {
            Some("tsv" | "tab") => b'\t',
            Some("psv") => b'|',
            _ => b',',
        };
        let dialect = recognise(&start, (start.len() as u64) < START_BYTES, usual, format);
        let dialect = dialect.map_err(|error| Error {
            help: error.help,
            ..part.error(error.cause)
        })?;
        let mut file = CsvFile {
            part,
            dialect,
            names: Vec::new(),
        };
        file.names = file.start(format)?.1;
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

    /// The records after the header, and the header's names.
    fn start(&self, format: &FileFormat) -> Result<(Records<impl BufRead + use<>>, Vec<String>)> {
        let (mut records, mut record) = (
            Records::new(decoded(&self.part, format)?, self.dialect.syntax),
            Record::default(),
        );
        for _ in 0..self.dialect.skip {
            records
                .skip_line()
                .map_err(|fault| self.explain(fault, 1))?;
        }
        if let Some(names) = &format.header {
            return Ok((records, names.clone()));
        }
        while records
            .next(&mut record)
            .map_err(|fault| self.explain(fault, record.line))?
            && record.is_blank()
        {}
        let text = self.text(&record, false)?;
        let name = |index| match text.get(record.range(index)).unwrap_or_default().trim() {
            "" => format!("column {}", index + 1),
            name => name.to_owned(),
        };
        let names = (0..record.cells.len().saturating_sub(self.dialect.padding))
            .map(name)
            .collect();
        Ok((records, names))
    }

    fn text<'a>(&self, record: &'a Record, converted: bool) -> Result<&'a str> {
        let whole_characters = |text: &&str| {
            record
                .cells
                .iter()
                .all(|(end, _)| text.is_char_boundary(*end))
        };
        match simdutf8::basic::from_utf8(&record.bytes)
            .ok()
            .filter(whole_characters)
        {
            Some(text) if converted && text.contains('\u{fffd}') => Err(self
                .part
                .error(format!(
                    "line {} is not valid in the file's encoding",
                    record.line
                ))
                .help("check `encoding`, or save the file as UTF-8")),
            Some(text) => Ok(text),
            None => Err(self
                .part
                .error(format!("line {} is not UTF-8", record.line))
                .help(ENCODING_HELP)),
        }
    }

    fn explain(&self, fault: Fault, line: u64) -> Error {
        const QUOTES: &str = "if quotes are plain text in this file, set quote = \"none\"; if they are written \\\", set escape = \"backslash\"";
        match fault {
            Fault::Io(cause) => unreadable(&self.part, cause),
            Fault::UnclosedQuote => self
                .part
                .error(format!(
                    "the quote opened on line {line} is never closed, so the file may be cut short"
                ))
                .help(QUOTES),
            Fault::TextAfterQuote => self
                .part
                .error(format!("line {line} has text after a closing quote"))
                .help(QUOTES),
            Fault::TooLong => self
                .part
                .error(format!(
                    "the row on line {line} is larger than the limit of 512 MB"
                ))
                .help(QUOTES),
        }
    }

    fn read(
        &self,
        format: &FileFormat,
        positions: &[Position],
        out: &mut BatchWriter,
    ) -> Result<()> {
        let ((mut records, _), mut record) = (self.start(format)?, Record::default());
        let padding = if format.header.is_none() {
            self.dialect.padding
        } else {
            0
        };
        let (width, converted) = (
            self.names.len() + padding,
            is_converted(&self.part, format)?,
        );
        let doubled = self.part.doubled(&self.names);
        while records
            .next(&mut record)
            .map_err(|fault| self.explain(fault, record.line))?
        {
            if record.cells.len() != width {
                if record.cells.len() == 1 && record.bytes.trim_ascii().is_empty() {
                    continue;
                }
                let cause = format!(
                    "line {} has {}, but the header has {width}",
                    record.line,
                    count(record.cells.len() as u64, "cell")
                );
                return Err(self
                    .part
                    .error(cause)
                    .help("quote cells that hold the delimiter; `delimiter` and `skip` say how the file is laid out"));
            }
            if let Some(index) = (self.names.len()..width).find(|index| !record.is_empty_at(*index))
            {
                let cause = format!(
                    "line {} has a value in column {}, which has no name",
                    record.line,
                    index + 1
                );
                return Err(self
                    .part
                    .error(cause)
                    .help("name it in the header, or set `header` and `skip`"));
            }
            let text = self.text(&record, converted)?;
            // A file that was joined from several keeps each one's byte-order mark too.
            let names = |(index, name): (usize, &String)| {
                text[record.range(index)]
                    .trim_start_matches('\u{feff}')
                    .trim()
                    == name
            };
            if format.skips_repeated_header != Some(false)
                && self.names.iter().enumerate().all(names)
            {
                let help = "set repeated_header for this side to \"skip\" if files were joined, or to \"keep\" if it is data";
                format.skips_repeated_header.ok_or_else(|| {
                    self.part
                        .error(format!("line {} repeats the header", record.line))
                        .help(help)
                })?;
                continue;
            }
            let cell = |index: usize| match (
                &text[record.range(index)],
                record.cells[index].1,
                &format.null,
            ) {
                (_, Marking::Null, _) | ("", Marking::Bare, None) => None,
                (cell, Marking::Bare, Some(marks)) if marks.iter().any(|mark| mark == cell) => None,
                (cell, ..) => Some(cell),
            };
            for (index, folder) in &doubled {
                self.part.check_in_right_folder(
                    folder,
                    &cell(*index).map_or(Value::Null, Value::text),
                )?;
            }
            for (position, column) in positions.iter().zip(&mut out.columns) {
                match *position {
                    Position::Column(index) => match cell(index) {
                        Some(text) => column.text(text),
                        None => column.null(),
                    },
                    Position::Partition(value) => column.value(value),
                    Position::Missing => column.null(),
                }
            }
            out.end_row()?;
        }
        self.part.stamp.check_unchanged()
    }
}

impl Reader for Csv {
    fn read(&self, picks: &[usize], out: &mut BatchWriter) -> Result<()> {
        self.files.iter().try_for_each(|file| {
            let positions: Vec<_> = picks
                .iter()
                .map(|&pick| file.part.position(&self.columns[pick], &file.names))
                .collect();
            file.read(&self.format, &positions, out)
        })
    }
}
