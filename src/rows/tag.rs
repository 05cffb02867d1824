//! The first byte of a cell, which says what follows it. All numbers are little-endian.

pub const NULL: u8 = 0;
pub const ABSENT: u8 = 1;
pub const FALSE: u8 = 2;
pub const TRUE: u8 = 3;
/// An `i64`.
pub const INTEGER: u8 = 4;
/// An `i64` mantissa and a `u8` scale.
pub const DECIMAL: u8 = 5;
/// An `i128` mantissa and an `i32` scale.
pub const WIDE_DECIMAL: u8 = 6;
pub const REAL: u8 = 7;
pub const FLOAT: u8 = 8;
/// Days from 1970, as an `i32`.
pub const DATE: u8 = 9;
/// Microseconds from 1970, as an `i64`.
pub const LOCAL: u8 = 10;
pub const INSTANT: u8 = 11;
pub const UUID: u8 = 12;
pub const OBJECT_ID: u8 = 13;

// A `u32` length follows each of these tags, and then that many bytes.

pub const TEXT: u8 = 16;
/// The text of a JSON cell, which has not been parsed.
pub const JSON_TEXT: u8 = 17;
pub const BINARY: u8 = 18;
/// The one cell that a parsed JSON cell holds.
pub const JSON: u8 = 19;
/// A cell for each item.
pub const ARRAY: u8 = 20;
/// Two cells for each member: its name and its value.
pub const OBJECT: u8 = 21;
/// Any other value, as [`crate::value::exact`] writes it.
pub const EXACT: u8 = 22;

/// Text of up to [`MAX_SHORT_TEXT`] bytes has this tag plus its length.
pub const SHORT_TEXT: u8 = 128;
pub const MAX_SHORT_TEXT: usize = 127;

/// The tag of text that has `length` bytes. A greater length would wrap around to [`NULL`].
#[inline(always)]
pub fn of_short_text(length: usize) -> u8 {
    debug_assert!(length <= MAX_SHORT_TEXT);
    SHORT_TEXT + length as u8
}

/// The bytes of a tag and the length that follows it.
pub const HEADER_BYTES: usize = 5;

/// For each tag: the size of its whole cell, or 0 if a length follows the tag.
pub const CELL_BYTES: [u8; 256] = {
    let mut sizes = [0; 256];
    let mut tag = 0;
    while tag < 256 {
        sizes[tag] = match tag as u8 {
            NULL | ABSENT | FALSE | TRUE => 1,
            REAL | DATE => 5,
            INTEGER | FLOAT | LOCAL | INSTANT => 9,
            DECIMAL => 10,
            OBJECT_ID => 13,
            UUID => 17,
            WIDE_DECIMAL => 21,
            short @ SHORT_TEXT.. => 1 + (short - SHORT_TEXT),
            _ => 0,
        };
        tag += 1;
    }
    sizes
};
