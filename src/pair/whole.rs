//! The source's rows that are kept whole, to say later what the differing ones have in common.
//!
//! Pairing drops most rows, and most cells of the rest. To find that only `region = 'asia'` is
//! damaged takes the other cells of the damaged rows, and some sound rows to hold against them.

use crate::base::Result;
use crate::rows::{LOTS, NumberedRow, NumberedRows, Row, RowNumber, lot};

/// The sample is halved whenever it passes either of these.
pub const MAX_SAMPLED_ROWS: usize = 8192;
const MAX_SAMPLED_BYTES: usize = 4 << 20;

pub struct WholeRows {
    /// Every row that went to the engine. `None` if all rows are recorded anyway.
    judged: Option<NumberedRows>,
    /// Every row whose lot is below `cutoff`.
    sample: Vec<(RowNumber, Box<[u8]>)>,
    sample_bytes: usize,
    cutoff: u64,
}

impl WholeRows {
    /// For a source that `is_recorded`, it keeps only the sample. Where most rows differ, a second
    /// copy of them would be a third of all that goes to disk.
    pub(super) fn new(is_recorded: bool) -> WholeRows {
        WholeRows {
            judged: (!is_recorded).then(NumberedRows::default),
            sample: Vec::new(),
            sample_bytes: 0,
            cutoff: LOTS,
        }
    }

    /// Whether it has the rows that were judged. If not, the source's recording has them.
    pub fn has_judged(&self) -> bool {
        self.judged.is_some()
    }
    /// Whether the row with this number belongs to the sample.
    #[inline]
    pub(super) fn samples(&self, number: RowNumber) -> bool {
        lot(number) < self.cutoff
    }

    /// Every row of the source has to be given once, either to this or to [`WholeRows::judged`].
    #[inline]
    pub(super) fn dropped(&mut self, row: NumberedRow) {
        if self.samples(row.number) {
            self.add_to_sample(row);
        }
    }

    pub(super) fn judged(&mut self, row: NumberedRow) -> Result<()> {
        self.dropped(row);
        match &mut self.judged {
            Some(judged) => judged.push(0, row),
            None => Ok(()),
        }
    }

    #[cold]
    fn add_to_sample(&mut self, NumberedRow { number, row }: NumberedRow) {
        self.sample.push((number, row.bytes().into()));
        self.sample_bytes += row.bytes().len();
        while self.sample.len() > MAX_SAMPLED_ROWS || self.sample_bytes > MAX_SAMPLED_BYTES {
            self.cutoff /= 2;
            self.sample.retain(|(number, _)| lot(*number) < self.cutoff);
            self.sample_bytes = self.sample.iter().map(|(_, bytes)| bytes.len()).sum();
        }
    }

    /// The sample has every row whose lot is below this.
    pub fn cutoff(&self) -> u64 {
        self.cutoff
    }

    /// Visits each row that it has, once.
    pub fn for_each(&self, mut visit: impl FnMut(RowNumber, Row) -> Result<()>) -> Result<()> {
        for (number, bytes) in &self.sample {
            visit(*number, Row::new(bytes))?;
        }
        let Some(judged) = &self.judged else {
            return Ok(());
        };
        judged.for_each(|_, NumberedRow { number, row }| {
            if self.samples(number) {
                Ok(())
            } else {
                visit(number, row)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::Encoder;

    #[test]
    fn it_has_each_judged_row_once_and_a_bounded_sample_of_all() {
        let (mut whole, mut cells) = (WholeRows::new(false), Encoder::default());
        cells.integer(1);
        for number in 0..100_000 {
            let row = NumberedRow {
                number,
                row: cells.row(),
            };
            if number.is_multiple_of(10) {
                whole.judged(row).unwrap()
            } else {
                whole.dropped(row)
            }
        }
        let mut found = Vec::new();
        whole
            .for_each(|number, _| {
                found.push(number);
                Ok(())
            })
            .unwrap();
        found.sort_unstable();
        let is_kept = |number: &u64| number.is_multiple_of(10) || lot(*number) < whole.cutoff();
        assert_eq!(found, Vec::from_iter((0..100_000).filter(is_kept)));
        assert!((MAX_SAMPLED_ROWS / 3..=MAX_SAMPLED_ROWS).contains(&whole.sample.len()));
    }
}
