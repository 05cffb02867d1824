//! Samples of rows that Rust and SQL draw alike.
//!
//! Each row's number gives it a *lot*. A sample is the rows whose lots are below some cutoff, so a
//! smaller sample of a table always lies within a larger one.

use super::chunk::RowNumber;

/// Every lot is below this.
pub const LOTS: u64 = 1 << 31;

/// [`LOTS`] divided by the golden ratio. Its multiples spread any run of numbers evenly.
pub const LOT_STEP: u64 = 1_327_217_885;

#[inline]
pub fn lot(number: RowNumber) -> u64 {
    number % LOTS * LOT_STEP % LOTS
}

/// The cutoff that draws about `wanted` of `total` rows, or all of them if they are no more.
pub fn cutoff_for(wanted: u64, total: u64) -> u64 {
    if total <= wanted {
        LOTS
    } else {
        LOTS * wanted / total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_has_its_share_of_any_regular_set_of_rows() {
        let cutoff = cutoff_for(500, 10_000);
        for (start, step) in [(0, 1), (7, 2), (3, 7), (0, 1000), (1 << 44, 1024)] {
            let numbers = (0..10_000).map(|index| start + index * step);
            let drawn = numbers.filter(|number| lot(*number) < cutoff).count();
            assert!((480..520).contains(&drawn), "{drawn} with a step of {step}");
        }
    }
}
