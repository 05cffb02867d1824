//! Splitting delimited text into records.
//!
//! CSV libraries hide whether a cell was quoted, which is all that tells NULL from empty text. They
//! also accept `"a"b`, and a file that is cut inside quotes. Each of those could make different
//! files look alike.

use std::io::{self, BufRead};

/// Larger than any real row, so that a stray quote in a large file fails instead of filling the
/// memory.
const MAX_RECORD_BYTES: usize = 512 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Syntax {
    pub delimiter: u8,
    pub quotes: bool,
    /// `\N` is NULL and `\t` a tab, as in the text formats of PostgreSQL and MySQL.
    pub backslash_escapes: bool,
}

#[derive(Debug)]
pub enum Fault {
    Io(io::Error),
    UnclosedQuote,
    TextAfterQuote,
    TooLong,
}

/// It takes a whole word, since a processor stalls when it reads more than was just written. With
/// one byte, copying each [`Span`] took a quarter of the time of reading a file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(usize)]
pub enum Marking {
    #[default]
    Bare,
    Quoted,
    /// Neither quoted nor escaped, in a file with backslash escapes. NULL has its own mark there, so
    /// by default an empty cell is empty text.
    Unescaped,
    Null,
}

/// Where one cell's text is among the bytes of its record.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    pub marking: Marking,
}

impl Span {
    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start..self.end
    }

    /// Whether nothing is written there. `""` is a value.
    pub fn is_empty(self) -> bool {
        self.marking == Marking::Bare && self.start == self.end
    }
}

/// One record, with its quotes and escapes taken off.
#[derive(Default)]
pub struct Record {
    pub bytes: Vec<u8>,
    /// Where each cell ends in `bytes`.
    pub cells: Vec<(usize, Marking)>,
    /// The line on which it starts, from 1.
    pub line: u64,
}

impl Record {
    pub fn range(&self, index: usize) -> std::ops::Range<usize> {
        index
            .checked_sub(1)
            .map_or(0, |before| self.cells[before].0)..self.cells[index].0
    }

    pub fn span(&self, index: usize) -> Span {
        let std::ops::Range { start, end } = self.range(index);
        Span {
            start,
            end,
            marking: self.cells[index].1,
        }
    }

    pub fn spans(&self) -> impl Iterator<Item = Span> {
        (0..self.cells.len()).map(|index| self.span(index))
    }

    /// Whether there is a cell at `index`, and nothing is written in it.
    pub fn is_empty_at(&self, index: usize) -> bool {
        index < self.cells.len() && self.span(index).is_empty()
    }

    pub fn is_blank(&self) -> bool {
        self.cells == [(0, Marking::Bare)]
    }
}

pub struct Records<R> {
    input: R,
    syntax: Syntax,
    lines: u64,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, syntax: Syntax) -> Self {
        Records {
            input,
            syntax,
            lines: 0,
        }
    }

    /// How many lines have been read.
    pub fn lines(&self) -> u64 {
        self.lines
    }

    /// The bytes that come next, as many as are at hand.
    pub fn buffered(&mut self) -> Result<&[u8], Fault> {
        self.input.fill_buf().map_err(Fault::Io)
    }

    /// Passes over the first `bytes` of [`Records::buffered`], which end with the line `last_line`.
    pub fn skip_buffered(&mut self, bytes: usize, last_line: u64) {
        self.input.consume(bytes);
        self.lines = last_line;
    }

    #[inline]
    fn peek(&mut self) -> Result<Option<u8>, Fault> {
        Ok(self.input.fill_buf().map_err(Fault::Io)?.first().copied())
    }

    #[inline]
    fn take_if(&mut self, byte: u8) -> Result<bool, Fault> {
        let found = self.peek()? == Some(byte);
        self.input.consume(found.into());
        Ok(found)
    }

    /// Copies up to the first byte that `stop` finds, and takes that byte. `None` is the end of the
    /// input.
    #[inline]
    fn copy_until(
        &mut self,
        out: &mut Vec<u8>,
        stop: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<u8>, Fault> {
        loop {
            let buffer = self.input.fill_buf().map_err(Fault::Io)?;
            let end = stop(buffer);
            let (length, byte) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
            out.extend_from_slice(&buffer[..length]);
            self.input.consume(length + usize::from(byte.is_some()));
            if out.len() > MAX_RECORD_BYTES {
                return Err(Fault::TooLong);
            } else if byte.is_some() || length == 0 {
                return Ok(byte);
            }
        }
    }

    /// Passes over a line, whatever is on it.
    pub fn skip_line(&mut self) -> Result<(), Fault> {
        let end = self.copy_until(&mut Vec::new(), |buffer| {
            memchr::memchr2(b'\n', b'\r', buffer)
        })?;
        self.end_line(end)
    }

    fn end_line(&mut self, end: Option<u8>) -> Result<(), Fault> {
        self.lines += 1;
        if end == Some(b'\r') {
            self.take_if(b'\n').map(drop)
        } else {
            Ok(())
        }
    }

    /// Whether there was another record. A blank line is a record of one empty cell.
    pub fn next(&mut self, record: &mut Record) -> Result<bool, Fault> {
        record.bytes.clear();
        record.cells.clear();
        record.line = self.lines + 1;
        if self.peek()?.is_none() {
            return Ok(false);
        }
        loop {
            let quoted = self.syntax.quotes && self.take_if(b'"')?;
            let (marking, end) = if quoted {
                self.quoted(&mut record.bytes)?
            } else {
                self.bare(&mut record.bytes)?
            };
            record.cells.push((record.bytes.len(), marking));
            if record.cells.len() > MAX_RECORD_BYTES / 64 {
                return Err(Fault::TooLong);
            } else if end != Some(self.syntax.delimiter) {
                return self.end_line(end).map(|()| true);
            }
        }
    }

    #[inline]
    fn bare(&mut self, out: &mut Vec<u8>) -> Result<(Marking, Option<u8>), Fault> {
        let Syntax {
            delimiter,
            backslash_escapes,
            ..
        } = self.syntax;
        if !backslash_escapes {
            return Ok((
                Marking::Bare,
                self.copy_until(out, |buffer| {
                    memchr::memchr3(delimiter, b'\n', b'\r', buffer)
                })?,
            ));
        }
        let (start, mut last_escape) = (out.len(), None);
        loop {
            match self.copy_until(out, |buffer| {
                buffer
                    .iter()
                    .position(|byte| [delimiter, b'\n', b'\r', b'\\'].contains(byte))
            })? {
                Some(b'\\') => last_escape = self.escaped(out)?.or(Some(b'\\')),
                end => {
                    let marking = match last_escape {
                        None => Marking::Unescaped,
                        Some(b'N') if out.len() == start + 1 => Marking::Null,
                        Some(_) => Marking::Quoted,
                    };
                    return Ok((marking, end));
                }
            }
        }
    }

    /// Copies what the byte after a backslash stands for, and gives that byte.
    fn escaped(&mut self, out: &mut Vec<u8>) -> Result<Option<u8>, Fault> {
        let byte = self.peek()?;
        self.input.consume(byte.is_some().into());
        out.push(match byte.unwrap_or(b'\\') {
            b'0' => 0,
            b'b' => 8,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 11,
            b'f' => 12,
            b'r' => b'\r',
            b'Z' => 26,
            other => other,
        });
        self.lines += u64::from(byte == Some(b'\n'));
        Ok(byte)
    }

    fn quoted(&mut self, out: &mut Vec<u8>) -> Result<(Marking, Option<u8>), Fault> {
        let escape = if self.syntax.backslash_escapes {
            b'\\'
        } else {
            b'"'
        };
        loop {
            match self.copy_until(out, |buffer| memchr::memchr3(b'"', b'\n', escape, buffer))? {
                None => return Err(Fault::UnclosedQuote),
                Some(b'\n') => {
                    self.lines += 1;
                    out.push(b'\n');
                }
                Some(b'\\') => _ = self.escaped(out)?,
                Some(_) if self.take_if(b'"')? => out.push(b'"'),
                Some(_) => break,
            }
        }
        let end = self.peek()?;
        if end.is_some_and(|byte| ![self.syntax.delimiter, b'\n', b'\r'].contains(&byte)) {
            return Err(Fault::TextAfterQuote);
        }
        self.input.consume(end.is_some().into());
        Ok((Marking::Quoted, end))
    }
}
