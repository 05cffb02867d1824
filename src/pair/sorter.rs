//! Sorting matched rows into those that are dropped and those that the engine has to judge.

use arrow::buffer::BooleanBuffer;

use super::kept::Kept;
use super::repeats::{Fate, KeyLog, Recall};
use super::rules::{KeyFamilies, KeyHashes, PairingRules};
use super::whole::WholeRows;
use crate::base::{Result, Side, Sides};
use crate::rows::{Batch, Encoder, NumberedRow, NumberedRows, Row};

pub struct Sorter<'a, 'f> {
    rules: &'a PairingRules,
    /// Called once, when it becomes certain that the engine is needed.
    on_first_kept: Option<Box<dyn FnOnce() + 'f>>,
    kept: Sides<NumberedRows>,
    whole: WholeRows,
    kept_columns: Vec<bool>,
    has_unpaired: bool,
    dropped_pairs: u64,
    trimmed_pairs: u64,
    /// `None` if no key can repeat.
    log: Option<KeyLog>,
    families: KeyFamilies,
    /// For each column: whether the pair at hand keeps its cells.
    keeps: Vec<bool>,
    scratch: Sides<Encoder>,
}

impl<'a, 'f> Sorter<'a, 'f> {
    pub fn new(
        rules: &'a PairingRules,
        whole: WholeRows,
        on_first_kept: impl FnOnce() + 'f,
    ) -> Sorter<'a, 'f> {
        let always_kept: Vec<bool> = rules
            .columns
            .iter()
            .map(|column| column.is_always_kept)
            .collect();
        Sorter {
            rules,
            on_first_kept: Some(Box::new(on_first_kept)),
            kept: Sides::default(),
            whole,
            kept_columns: always_kept.clone(),
            has_unpaired: false,
            dropped_pairs: 0,
            trimmed_pairs: 0,
            log: rules
                .keys_may_repeat()
                .then(|| KeyLog::new(rules.needs_distinct_keys)),
            families: rules.no_families(),
            keeps: always_kept,
            scratch: Sides::default(),
        }
    }

    #[inline]
    pub fn hash_key(&mut self, side: Side, row: Row) -> KeyHashes {
        self.rules
            .hash_key(side, row, &mut self.families, &mut self.scratch[side])
    }

    /// Takes two rows as a pair if they have the same key, and says whether it did.
    #[inline]
    pub fn try_pair(&mut self, pair: Sides<NumberedRow>) -> Result<bool> {
        let rows = pair.map(|numbered| numbered.row);
        let have_same_bytes = self.rules.bytes_decide && rows.source == rows.target;
        if !have_same_bytes && !self.rules.have_same_key(rows, &mut self.scratch) {
            return Ok(false);
        }
        // A pair that is kept needs to know its differing cells, even if it has none.
        let needs_look = !have_same_bytes || self.rules.keeps_every_pair;
        let differs = needs_look
            && self
                .rules
                .find_differences(rows, &mut self.keeps, &mut self.scratch);
        if differs || self.rules.keeps_every_pair {
            self.keep_trimmed(pair)?;
        } else {
            self.dropped_pairs += 1;
            self.whole.dropped(pair.source);
            self.log(Side::Source, rows.source, Fate::Dropped)?;
        }
        Ok(true)
    }

    /// Drops the rows at `places` of a batch of the source, each with a row of the target that is
    /// stored just like it. The rules have to be such that [`PairingRules::drops_same_bytes`].
    pub fn drop_identical(&mut self, source: &Batch, places: &BooleanBuffer) -> Result<()> {
        let number_at = |place: usize| source.first_row + place as u64;
        let sampled: Vec<usize> = places
            .set_indices()
            .filter(|place| self.whole.samples(number_at(*place)))
            .collect();
        for (&place, (_, row)) in sampled
            .iter()
            .zip(source.encode_rows(sampled.iter().copied())?.rows())
        {
            self.whole.dropped(NumberedRow {
                number: number_at(place),
                row,
            });
        }
        let Some(log) = &mut self.log else {
            self.dropped_pairs += places.count_set_bits() as u64;
            return Ok(());
        };
        let columns = self
            .rules
            .key_fields(Side::Source)
            .map(|field| source.columns[field].clone());
        let keys = Batch {
            columns: columns.collect(),
            ..*source
        }
        .encode_rows(places.set_indices())?;
        self.dropped_pairs += keys.row_count;
        for (_, key) in keys.rows() {
            let hashes = self.rules.hash_key_cells(
                Side::Source,
                key,
                &mut self.families,
                &mut self.scratch.source,
            );
            log.add(hashes.group, Fate::Dropped)?;
        }
        Ok(())
    }

    /// Takes a row for which no partner was found.
    pub fn keep_unpaired(&mut self, side: Side, unpaired: NumberedRow) -> Result<()> {
        self.has_unpaired = true;
        if side == Side::Source {
            self.whole.judged(unpaired)?;
        }
        self.note_kept();
        let hash = self.log(side, unpaired.row, Fate::Unpaired)?;
        self.kept[side].push(hash, unpaired)
    }

    /// Keeps both rows, with NULL for each cell that `keeps` does not ask for.
    fn keep_trimmed(&mut self, pair: Sides<NumberedRow>) -> Result<()> {
        self.trimmed_pairs += 1;
        self.whole.judged(pair.source)?;
        self.note_kept();
        let hash = self.log(Side::Source, pair.source.row, Fate::Trimmed)?;
        for side in Side::BOTH {
            let trimmed = &mut self.scratch[side];
            trimmed.clear();
            let columns = self.rules.columns.iter().zip(&self.keeps);
            for ((_, keeps), cell) in columns
                .filter(|(column, _)| column.is_on[side])
                .zip(pair[side].row)
            {
                if *keeps {
                    trimmed.cell(cell)
                } else {
                    trimmed.null()
                }
            }
            self.kept[side].push(
                hash,
                NumberedRow {
                    row: trimmed.row(),
                    ..pair[side]
                },
            )?;
        }
        for (is_kept, keeps) in self.kept_columns.iter_mut().zip(&self.keeps) {
            *is_kept |= keeps;
        }
        Ok(())
    }

    fn note_kept(&mut self) {
        if let Some(notify) = self.on_first_kept.take() {
            notify();
        }
    }

    /// Logs the row's key, and gives the hash that it was logged by.
    #[inline]
    fn log(&mut self, side: Side, row: Row, fate: Fate) -> Result<u64> {
        let Some(log) = &mut self.log else {
            return Ok(0);
        };
        let hash = self
            .rules
            .hash_key(side, row, &mut self.families, &mut self.scratch[side])
            .group;
        log.add(hash, fate)?;
        Ok(hash)
    }

    pub fn finish(self) -> Result<Kept<'a>> {
        let has_kept = self.has_unpaired || self.trimmed_pairs > 0;
        let has_pairs = self.dropped_pairs + self.trimmed_pairs > 0;
        let may_recall = has_pairs && (has_kept || self.rules.needs_distinct_keys);
        let recall = match &self.log {
            Some(log) if may_recall && self.families.are_uniform() => log.recall()?,
            Some(_) if may_recall => Recall::Everything,
            _ => Recall::Nothing,
        };
        Ok(Kept {
            rules: self.rules,
            rows: self.kept,
            kept_columns: self.kept_columns,
            has_unpaired: self.has_unpaired,
            recall,
            dropped_pairs: self.dropped_pairs,
            whole: self.whole,
        })
    }
}
