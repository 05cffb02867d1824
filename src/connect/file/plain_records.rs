//! Splitting the usual records of delimited text where they lie, many bytes at a time.
//!
//! A record is plain if it is on one line and none of its cells needs unescaping. Whatever else
//! comes, including every mistake, is left to [`super::records`], which is several times slower.

use wide::u8x16;

use super::records::{Marking, Span, Syntax};

const BLOCK_BYTES: usize = 64;

/// The positions of the delimiters, quotes and line ends of some text, in order.
struct Marks<'a> {
    text: &'a [u8],
    delimiter: u8,
    block_start: usize,
    /// A bit for each mark of the current block that has not been given yet.
    bits: u64,
}

impl<'a> Marks<'a> {
    fn new(text: &'a [u8], delimiter: u8) -> Marks<'a> {
        Marks {
            text,
            delimiter,
            block_start: 0,
            bits: marks_in(text, delimiter),
        }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.block_start += BLOCK_BYTES;
            self.bits = marks_in(self.text.get(self.block_start..)?, self.delimiter);
        }
        let position = self.block_start + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(position)
    }
}

/// A bit for each mark in the first block of `text`.
#[inline]
fn marks_in(text: &[u8], delimiter: u8) -> u64 {
    let marks = [delimiter, b'"', b'\n', b'\r'];
    let Some(block) = text.first_chunk::<BLOCK_BYTES>() else {
        return text
            .iter()
            .rfold(0, |bits, byte| bits << 1 | u64::from(marks.contains(byte)));
    };
    let mut bits = 0;
    for (index, bytes) in block.as_chunks::<16>().0.iter().enumerate() {
        let [a, b, c, d] = marks.map(|mark| u8x16::from_array(*bytes).simd_eq(u8x16::splat(mark)));
        bits |= u64::from((a | b | c | d).to_bitmask()) << (16 * index);
    }
    bits
}

pub struct PlainRecords<'a> {
    marks: Marks<'a>,
    quotes: bool,
    consumed: usize,
}

impl<'a> PlainRecords<'a> {
    /// `text` starts with a record, and may end anywhere. `syntax` has no backslash escapes.
    pub fn new(text: &'a str, syntax: Syntax) -> PlainRecords<'a> {
        PlainRecords {
            marks: Marks::new(text.as_bytes(), syntax.delimiter),
            quotes: syntax.quotes,
            consumed: 0,
        }
    }

    /// The bytes of the records that were given so far.
    pub fn consumed(&self) -> usize {
        self.consumed
    }

    /// Gives the next record's cells to `take`. Returns `None` if that does, or if the record is not
    /// plain or not whole, and then no more may be asked for.
    #[inline(always)]
    pub fn next(&mut self, mut take: impl FnMut(Span) -> Option<()>) -> Option<()> {
        let (text, delimiter) = (self.marks.text, self.marks.delimiter);
        let mut start = self.consumed;
        loop {
            let mut end = self.marks.next()?;
            if text[end] == b'"' {
                if end == start && self.quotes {
                    let closing = self.closing_quote()?;
                    // Anything but a delimiter or a line end after it is an escape or a mistake.
                    end = self
                        .marks
                        .next()
                        .filter(|end| *end == closing + 1 && text[*end] != b'"')?;
                    take(Span {
                        start: start + 1,
                        end: closing,
                        marking: Marking::Quoted,
                    })?;
                } else {
                    // In a cell that is not quoted, a quote is text.
                    continue;
                }
            } else {
                take(Span {
                    start,
                    end,
                    marking: Marking::Bare,
                })?;
            }
            start = end + 1;
            if text[end] == delimiter {
                continue;
            }
            if text[end] == b'\r' {
                let line_feed = self
                    .marks
                    .next()
                    .filter(|next| *next == start && text[start] == b'\n')?;
                start = line_feed + 1;
            }
            self.consumed = start;
            return Some(());
        }
    }

    /// As [`PlainRecords::next`], but puts the cells at the start of `cells`, and gives their number.
    #[inline]
    pub fn next_into(&mut self, cells: &mut [Span]) -> Option<usize> {
        let mut count = 0;
        self.next(|cell| {
            *cells.get_mut(count)? = cell;
            count += 1;
            Some(())
        })?;
        Some(count)
    }

    /// The next quote, if it is on the same line.
    #[inline(always)]
    fn closing_quote(&mut self) -> Option<usize> {
        loop {
            let position = self.marks.next()?;
            match self.marks.text[position] {
                b'"' => return Some(position),
                b'\n' | b'\r' => return None,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::records::{Record, Records};
    use super::*;

    /// Whatever is split here has to be just what the general reader gives, wherever it is cut.
    #[test]
    fn plain_records_are_those_of_the_general_reader() {
        const PIECES: [&str; 12] = [
            "a",
            "é",
            "long text here",
            ",",
            ",",
            ",",
            "\"",
            "\"b,c\",",
            "\"\",",
            "\n",
            "\r\n",
            "\r",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        let mut compared = 0;
        for round in 0..20_000 {
            let pieces = &PIECES[..if random.bool() { 11 } else { 12 }];
            let text: String = (0..random.usize(..60))
                .map(|_| *random.choice(pieces).unwrap())
                .collect();
            let seen = &text[..text.floor_char_boundary(random.usize(..200))];
            let syntax = Syntax {
                delimiter: b',',
                quotes: round % 4 != 0,
                backslash_escapes: false,
            };
            let mut plain = PlainRecords::new(seen, syntax);
            let mut general = Records::new(text.as_bytes(), syntax);
            let (mut cells, mut record) = ([Span::default(); 8], Record::default());
            while let Some(count) = plain.next_into(&mut cells) {
                assert!(general.next(&mut record).unwrap());
                let split = cells[..count]
                    .iter()
                    .map(|cell| (&text.as_bytes()[cell.range()], cell.marking));
                let expected = record
                    .spans()
                    .map(|cell| (&record.bytes[cell.range()], cell.marking));
                assert!(split.eq(expected), "{text:?}");
                assert_eq!(
                    general.buffered().unwrap().len(),
                    text.len() - plain.consumed()
                );
                compared += 1;
            }
        }
        assert!(compared > 20_000);
    }
}
