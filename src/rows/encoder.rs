//! Writing cells.

use std::mem::MaybeUninit;
use std::ops::Range;

use bigdecimal::ToPrimitive;

use super::cell::{Cell, Row};
use super::tag;
use crate::value::{Value, exact, moment};

/// Appends cells to a buffer.
///
/// [`Encoder::value`] takes anything. The other methods give the same bytes for common cells with
/// no [`Value`] made first, which would be most of the cost of reading a table.
#[derive(Default)]
pub struct Encoder {
    pub(super) bytes: Vec<u8>,
}

/// An array, object or other cell whose length is not yet known. [`Encoder::close`] ends it.
#[must_use]
pub struct OpenCell(usize);

/// Short text is copied together with the bytes after it, which the next cell overwrites. That takes
/// a few instructions, where a copy of just the right length takes a call.
const NARROW_COPY_BYTES: usize = 16;
const WIDE_COPY_BYTES: usize = tag::MAX_SHORT_TEXT + 1;

/// The least room for the texts of one row. A chunk has that much to spare without growing.
const MIN_ROOM_BYTES: usize = 8 << 10;

/// Room at the end of an encoder, which texts fill without its length being stored for each. Each
/// method gives `None`, and writes nothing, if its cell does not fit.
pub(super) struct TextRoom<'a> {
    room: &'a mut [MaybeUninit<u8>],
    /// This many bytes at its start have been written.
    used: usize,
}

impl TextRoom<'_> {
    #[inline(always)]
    pub fn null(&mut self) -> Option<()> {
        self.room.get_mut(self.used)?.write(tag::NULL);
        self.used += 1;
        Some(())
    }

    #[inline(always)]
    pub fn text(&mut self, buffer: &str, range: Range<usize>) -> Option<()> {
        debug_assert!(buffer.get(range.clone()).is_some());
        let (length, from) = (range.end - range.start, &buffer.as_bytes()[range.start..]);
        let room = &mut self.room[self.used..];
        if length <= tag::MAX_SHORT_TEXT
            && let Some(from) = from.first_chunk::<WIDE_COPY_BYTES>()
            && let Some([tag, to @ ..]) = room.first_chunk_mut::<{ 1 + WIDE_COPY_BYTES }>()
        {
            tag.write(tag::of_short_text(length));
            to[..NARROW_COPY_BYTES].write_copy_of_slice(&from[..NARROW_COPY_BYTES]);
            if length > NARROW_COPY_BYTES {
                to[NARROW_COPY_BYTES..].write_copy_of_slice(&from[NARROW_COPY_BYTES..]);
            }
            self.used += 1 + length;
        } else {
            self.used += write_exactly(room, &from[..length])?;
        }
        Some(())
    }
}

/// Writes the cell of a text at the start of `room`, and gives its size. `None` if it may not fit.
#[inline(never)]
fn write_exactly(room: &mut [MaybeUninit<u8>], text: &[u8]) -> Option<usize> {
    if room.len() < tag::HEADER_BYTES + text.len() {
        return None;
    }
    let header_bytes = if text.len() <= tag::MAX_SHORT_TEXT {
        room[0].write(tag::of_short_text(text.len()));
        1
    } else {
        room[0].write(tag::TEXT);
        room[1..tag::HEADER_BYTES].write_copy_of_slice(&(text.len() as u32).to_le_bytes());
        tag::HEADER_BYTES
    };
    room[header_bytes..][..text.len()].write_copy_of_slice(text);
    Some(header_bytes + text.len())
}

impl Encoder {
    /// Appends the texts that `fill` writes, and gives what that returns.
    #[inline(always)]
    pub(super) fn texts<T>(&mut self, fill: impl FnOnce(&mut TextRoom) -> T) -> T {
        self.bytes.reserve(MIN_ROOM_BYTES);
        let mut room = TextRoom {
            room: self.bytes.spare_capacity_mut(),
            used: 0,
        };
        let outcome = fill(&mut room);
        let used = room.used;
        // SAFETY: a `TextRoom` counts only bytes that it has written, from the start of the spare room.
        unsafe { self.bytes.set_len(self.bytes.len() + used) };
        outcome
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    /// Everything that was written.
    pub fn row(&self) -> Row<'_> {
        Row::new(&self.bytes)
    }

    /// The first cell that was written, or NULL if there is none.
    pub fn first_cell(&self) -> Cell<'_> {
        self.row().next().unwrap_or(Cell::NULL)
    }

    #[inline]
    fn put<const N: usize>(&mut self, tag: u8, body: [u8; N]) {
        // One copy of a fixed size costs less than two of the right sizes.
        let mut cell = [0; 24];
        cell[0] = tag;
        cell[1..=N].copy_from_slice(&body);
        self.put_start(&cell, 1 + N);
    }

    /// Appends the first `length` bytes of `padded`.
    #[inline(always)]
    fn put_start<const N: usize>(&mut self, padded: &[u8; N], length: usize) {
        let end = self.bytes.len() + length;
        self.bytes.extend_from_slice(padded);
        self.bytes.truncate(end);
    }

    /// A length past 32 bits is cut here, and then refused with its row by the row's writer.
    fn put_sized(&mut self, tag: u8, body: &[u8]) {
        self.put(tag, (body.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(body);
    }

    fn open(&mut self, tag: u8) -> OpenCell {
        self.put(tag, [0; 4]);
        OpenCell(self.bytes.len())
    }

    /// Each cell that is written before it is closed is an item.
    pub fn open_array(&mut self) -> OpenCell {
        self.open(tag::ARRAY)
    }

    /// The cells that are written before it is closed are names and values, in turn.
    pub fn open_object(&mut self) -> OpenCell {
        self.open(tag::OBJECT)
    }

    pub fn close(&mut self, OpenCell(start): OpenCell) {
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    #[inline]
    pub fn null(&mut self) {
        self.bytes.push(tag::NULL);
    }

    #[inline]
    pub fn boolean(&mut self, truth: bool) {
        self.bytes.push(if truth { tag::TRUE } else { tag::FALSE });
    }

    #[inline]
    pub fn integer(&mut self, integer: i64) {
        self.put(tag::INTEGER, integer.to_le_bytes());
    }

    /// `mantissa` × 10⁻ˢᶜᵃˡᵉ
    #[inline(always)]
    pub fn decimal(&mut self, mantissa: i128, scale: i32) {
        match (i64::try_from(mantissa), u8::try_from(scale)) {
            (Ok(integer), Ok(0)) => self.integer(integer),
            (Ok(mantissa), Ok(scale)) => {
                let mut body = [scale; 9];
                body[..8].copy_from_slice(&mantissa.to_le_bytes());
                self.put(tag::DECIMAL, body);
            }
            _ => {
                self.put(tag::WIDE_DECIMAL, mantissa.to_le_bytes());
                self.bytes.extend_from_slice(&scale.to_le_bytes());
            }
        }
    }

    #[inline]
    pub fn real(&mut self, real: f32) {
        self.put(tag::REAL, real.to_le_bytes());
    }

    #[inline]
    pub fn float(&mut self, float: f64) {
        self.put(tag::FLOAT, float.to_le_bytes());
    }

    /// Days from 1970.
    #[inline]
    pub fn date(&mut self, days: i64) {
        match i32::try_from(days) {
            Ok(days) => self.put(tag::DATE, days.to_le_bytes()),
            Err(_) => self.exact(&Value::Date(days)),
        }
    }

    /// Microseconds from 1970.
    #[inline]
    pub fn timestamp(&mut self, micros: i128, zoned: bool) {
        match i64::try_from(micros) {
            Ok(micros) if zoned => self.put(tag::INSTANT, micros.to_le_bytes()),
            Ok(micros) => self.put(tag::LOCAL, micros.to_le_bytes()),
            Err(_) if zoned => self.exact(&Value::Instant(micros * moment::MICROSECOND)),
            Err(_) => self.exact(&Value::Local(micros * moment::MICROSECOND)),
        }
    }

    #[inline]
    pub fn uuid(&mut self, bits: u128) {
        self.put(tag::UUID, bits.to_le_bytes());
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        self.utf8(text.as_bytes());
    }

    #[inline]
    pub(super) fn utf8(&mut self, text: &[u8]) {
        if text.len() > tag::MAX_SHORT_TEXT {
            return self.put_sized(tag::TEXT, text);
        }
        self.bytes.push(tag::of_short_text(text.len()));
        self.bytes.extend_from_slice(text);
    }

    /// Writes the text that is the first `length` bytes of `padded`.
    #[inline(always)]
    pub(super) fn short_utf8(&mut self, padded: [u8; 16], length: usize) {
        let mut cell = [tag::of_short_text(length); 17];
        cell[1..].copy_from_slice(&padded);
        self.put_start(&cell, 1 + length);
    }

    /// Writes the text at `range` of a larger buffer.
    #[inline(always)]
    pub(super) fn utf8_within(&mut self, buffer: &[u8], range: Range<usize>) {
        let length = range.end - range.start;
        match buffer[range.start..].first_chunk::<WIDE_COPY_BYTES>() {
            Some(padded) if length <= tag::MAX_SHORT_TEXT => {
                self.bytes.push(tag::of_short_text(length));
                self.put_start(padded, length);
            }
            _ => self.utf8(&buffer[range]),
        }
    }

    /// A JSON cell, by its text. It is parsed only if it turns out to differ.
    pub fn json(&mut self, text: &str) {
        self.put_sized(tag::JSON_TEXT, text.as_bytes());
    }

    pub fn binary(&mut self, bytes: &[u8]) {
        self.put_sized(tag::BINARY, bytes);
    }

    /// Copies a cell that is encoded already.
    #[inline]
    pub fn cell(&mut self, cell: Cell) {
        match cell.bytes() {
            &[tag] => self.bytes.push(tag),
            bytes => self.bytes.extend_from_slice(bytes),
        }
    }

    fn exact(&mut self, value: &Value) {
        let open = self.open(tag::EXACT);
        exact::write(value, &mut self.bytes);
        self.close(open);
    }

    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.null(),
            Value::Absent => self.cell(Cell::ABSENT),
            Value::Boolean(truth) => self.boolean(*truth),
            Value::Number(number) => {
                let (mantissa, scale) = number.as_bigint_and_scale();
                match (mantissa.to_i128(), i32::try_from(scale)) {
                    (Some(mantissa), Ok(scale)) => self.decimal(mantissa, scale),
                    _ => self.exact(value),
                }
            }
            Value::Real(real) => self.real(*real),
            Value::Float(float) => self.float(*float),
            Value::Text(text) => self.text(text),
            Value::Binary(bytes) => self.binary(bytes),
            Value::Date(days) => self.date(*days),
            Value::Local(nanos) if nanos % moment::MICROSECOND == 0 => {
                self.timestamp(nanos / moment::MICROSECOND, false)
            }
            Value::Instant(nanos) if nanos % moment::MICROSECOND == 0 => {
                self.timestamp(nanos / moment::MICROSECOND, true)
            }
            Value::Uuid(bits) => self.uuid(*bits),
            Value::ObjectId(bytes) => self.put(tag::OBJECT_ID, *bytes),
            Value::Json(inner) => {
                let open = self.open(tag::JSON);
                self.value(inner);
                self.close(open);
            }
            Value::Array(items) => {
                let open = self.open_array();
                for item in items {
                    self.value(item);
                }
                self.close(open);
            }
            Value::Object(members) => {
                let open = self.open_object();
                for (name, member) in members {
                    self.text(name);
                    self.value(member);
                }
                self.close(open);
            }
            Value::Local(_)
            | Value::Instant(_)
            | Value::Forever { .. }
            | Value::Time(_)
            | Value::Interval { .. }
            | Value::Other { .. } => self.exact(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::json;

    #[test]
    fn text_of_every_length_is_written_alike_from_inside_a_buffer() {
        let buffer = "x".repeat(300);
        for start in [0, 100, 200] {
            for end in start..=buffer.len() {
                let mut within = Encoder::default();
                within.utf8_within(buffer.as_bytes(), start..end);
                assert_eq!(within.row().to_values(), [Value::text(&buffer[start..end])]);
            }
        }
    }

    fn samples() -> Vec<Value> {
        let number = |text: &str| Value::Number(text.parse().unwrap());
        let mut values = vec![
            Value::Null,
            Value::Absent,
            Value::Boolean(true),
            Value::Boolean(false),
            Value::Real(1.0),
            Value::Float(1.0),
            Value::text(""),
            Value::text("é".repeat(63) + "a"),
            Value::text("é".repeat(64)),
            Value::Binary(Vec::new()),
            Value::Date(1),
            Value::Date(i64::MIN),
            Value::Local(1000),
            Value::Local(1),
            Value::Instant(1000),
            Value::Instant(1000 << 70),
            Value::Forever { future: true },
            Value::Time(1),
            Value::Uuid(1),
            Value::ObjectId([1; 12]),
            Value::json_cell("null"),
            Value::undecodable(b"\xff"),
        ];
        let numbers = [
            "1",
            "1.0",
            "1e3",
            "1e-300",
            "-9223372036854775809",
            &"9".repeat(60),
        ];
        values.extend(numbers.map(number));
        for text in [
            r#"[["a"], "b"]"#,
            r#"[["a", "b"]]"#,
            r#"{"a": {}, "a": []}"#,
        ] {
            values.push(json::parse(text).unwrap());
        }
        values
    }

    #[test]
    fn every_value_comes_back_exactly_and_has_bytes_of_its_own() {
        let mut encoder = Encoder::default();
        samples().iter().for_each(|value| encoder.value(value));
        let cells: Vec<Cell> = encoder.row().collect();
        let back: Vec<Value> = cells.iter().map(|cell| cell.to_value()).collect();
        // `==` would take 1.0 for 1.
        assert_eq!(format!("{back:?}"), format!("{:?}", samples()));
        for (index, cell) in cells.iter().enumerate() {
            assert!(!cells[..index].contains(cell), "{:?}", back[index]);
        }
    }

    #[test]
    fn texts_in_room_are_written_as_each_would_be_alone() {
        let buffer = "0123456789".repeat(30);
        for length in [0, 1, 16, 17, 127, 128, 300] {
            let mut alone = Encoder::default();
            let mut in_room = Encoder::default();
            in_room.texts(|room| {
                for range in [0..length, 300 - length..300] {
                    alone.text(&buffer[range.clone()]);
                    room.text(&buffer, range).unwrap();
                }
                alone.null();
                room.null().unwrap();
            });
            assert_eq!(in_room.bytes, alone.bytes);
        }
    }

    #[test]
    fn text_within_a_buffer_takes_nothing_of_what_follows_it() {
        let buffer = "0123456789".repeat(20);
        for range in [0..0, 3..9, 3..35, 3..36, 190..200, 0..200] {
            let (mut quick, mut plain) = (Encoder::default(), Encoder::default());
            quick.utf8_within(buffer.as_bytes(), range.clone());
            plain.text(&buffer[range]);
            assert_eq!(quick.bytes, plain.bytes);
        }
    }
}
