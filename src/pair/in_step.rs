//! Pairing two sides a batch at a time, for as long as both come as Arrow and in the same order.

use super::matcher::Matcher;
use crate::base::{Result, Side, Sides};
use crate::rows::{Batch, NumberedRow};

/// Takes all rows of two batches of one length. It says whether that paid: whether most rows
/// were identical to the row at the same place.
pub fn match_batches(batches: &Sides<Batch>, matcher: &mut Matcher) -> Result<bool> {
    let row_count = batches.source.row_count;
    let differences = batches.source.differences(&batches.target);
    let places: Vec<usize> = match &differences {
        Some(differs) => {
            matcher.drop_identical(&batches.source, &!differs)?;
            differs.set_indices().collect()
        }
        None => (0..row_count).collect(),
    };
    let chunks = Sides::try_new(|side| batches[side].encode_rows(places.iter().copied()))?;
    let pairs = chunks.source.rows().zip(chunks.target.rows());
    for (&place, ((_, source), (_, target))) in places.iter().zip(pairs) {
        let rows = Sides { source, target };
        let pair = Sides::new(|side| NumberedRow {
            number: batches[side].first_row + place as u64,
            row: rows[side],
        });
        if !matcher.try_pair(pair)? {
            for side in Side::BOTH {
                matcher.add(side, pair[side])?;
            }
        }
    }
    Ok(places.len() <= row_count / 2 + 1)
}
