//! What a server is asked so that digests of its rows travel in place of the rows.
//!
//! Each row is *encoded* as bytes that no other row has, and falls into a *bucket* by its key. A
//! bucket's digest is the SHA-256 of a salt and of its rows' encodings, sorted. A row's encoding is:
//!
//! 1. For each cell of a [`Form::Text`]: its length in bytes, `:`, and its UTF-8. NULL is `N:`.
//! 2. For each cell of another portable form: its spelling, and `;`. NULL is `N;`.
//! 3. After those, the [`Form::Native`] cells, in a way of the server's own that gives each length.
//!
//! So every cell and every row shows where it ends, and none can be taken for another.

use std::time::{Duration, Instant};

use fixedbitset::FixedBitSet;

use crate::base::Result;
use crate::rows::RowWriter;
use crate::value::Value;

/// How a cell is encoded. All but the first are portable: they are the same on every server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// As the server's kind holds its type. See [`Digests::native_type`].
    Native,
    /// Digits with no exponent and no zero at the end of a fraction. A boolean is 0 or 1.
    Number,
    /// Text, or a UUID in lower case.
    Text,
    /// Hexadecimal in lower case.
    Bytes,
    /// `2026-01-31`
    Date,
    /// `2026-01-31 14:05:00.5`, in UTC.
    Timestamp,
    /// `14:05:00.5`
    Time,
}

/// A column, by its position among its table's, and the form of its cells.
pub type Encoded = (usize, Form);

/// What decides a row's bucket. That needs no strength, since a row in the wrong bucket only makes
/// two buckets differ.
#[derive(Clone, Debug, PartialEq)]
pub enum BucketBy {
    /// `abs(column / run % buckets)`, in whole numbers. NULL is in bucket 0.
    Integer(usize),
    /// The first 28 bits of the SHA-256 of these cells' encoding, modulo the number of buckets.
    Hash(Vec<Encoded>),
}

/// What both sides of a table share of a [`Recipe`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scheme {
    pub salt: [u8; 16],
    pub buckets: u32,
    /// How many integers in a row share a bucket, so that damage to a range of keys touches few.
    pub run: u32,
}

/// How one side makes its digests.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    pub scheme: Scheme,
    pub bucket_by: BucketBy,
    pub cells: Vec<Encoded>,
}

/// What is asked under a recipe. Each answer is rows, and the columns are positions in the table.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    /// For each bucket that has rows: its number, how many they are, and its digest.
    Buckets,
    /// For each row: its bucket, the digest of a bucket with only that row, and these columns.
    Rows(&'a [usize]),
    /// These columns of the rows in these buckets.
    Chosen(&'a FixedBitSet, &'a [usize]),
}

/// A table whose server can digest it, in the snapshot that a scan reads.
pub trait Digests: Sync {
    /// Two columns may use [`Form::Native`] only if this is the same for both.
    fn native_type(&self, column: usize) -> String;

    /// Whether the server can make portable forms.
    fn has_portable_forms(&self) -> bool {
        true
    }

    fn ask(&self, recipe: &Recipe, question: Question, out: &mut RowWriter) -> Result<()>;

    /// Writes one row, with the least and the greatest value of a column of numbers.
    fn extremes(&self, column: usize, out: &mut RowWriter) -> Result<()>;

    /// Answers as to [`Question::Buckets`], for made-up rows that are each in the bucket of their
    /// position. Both cells of each have the type of `cell`, and are values that an echo took.
    fn try_encoding(
        &self,
        salt: &[u8],
        cell: Encoded,
        rows: &[[&Value; 2]],
        out: &mut RowWriter,
    ) -> Result<()>;

    /// Whether the catalog shows that reading the table would take next to no time on any link.
    fn is_small(&self) -> bool;

    /// As [`is_link_slow`]. It is measured once for each server.
    fn is_link_slow(&self) -> bool;
}

/// Digests pay for their round trips from about this size of table.
pub(super) const MAX_SMALL_BYTES: u64 = 2 << 20;

/// Whether rows would take longer to arrive than a server takes to digest them. `fetch` has the
/// server send some bytes. If that fails, so will the reading, and with a better message.
pub(super) fn is_link_slow(mut fetch: impl FnMut(usize) -> Result<Duration>) -> bool {
    const PROBE_BYTES: usize = 256 << 10;
    /// This makes about 40 MB a second.
    const MAX_QUICK: Duration = Duration::from_millis(6);
    // A busy machine can only make a link seem slower, so the best of a few tries counts.
    let (mut round_trip, mut transfer) = (Duration::MAX, Duration::MAX);
    for _ in 0..3 {
        let (Ok(empty), Ok(full)) = (fetch(0), fetch(PROBE_BYTES)) else {
            return false;
        };
        (round_trip, transfer) = (round_trip.min(empty), transfer.min(full));
        if transfer <= MAX_QUICK {
            return false;
        }
    }
    transfer.saturating_sub(round_trip) > MAX_QUICK
}

/// How long `request` takes.
pub(super) async fn timed<T>(request: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (request.await, started.elapsed())
}

/// A byte for each eight buckets, in hexadecimal. The lowest bit of each is the first of them.
pub(super) fn bitmap_in_hex(chosen: &FixedBitSet) -> String {
    let mut bytes = vec![0_u8; chosen.len().div_ceil(8)];
    for bucket in chosen.ones() {
        bytes[bucket / 8] |= 1 << (bucket % 8);
    }
    hex::encode(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_slow(round_trip: u64, bytes_per_second: f64) -> bool {
        is_link_slow(|bytes| {
            let transfer = Duration::from_secs_f64(bytes as f64 / bytes_per_second);
            Ok(Duration::from_millis(round_trip) + transfer)
        })
    }

    #[test]
    fn a_link_is_slow_by_its_rate_and_not_by_its_distance() {
        assert!(is_slow(30, 12.5e6) && is_slow(0, 12.5e6));
        assert!(!is_slow(80, 1e9) && !is_slow(0, 125e6));
    }
}
