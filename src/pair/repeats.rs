//! Finding the keys that repeat, among rows of which most have been dropped.
//!
//! A third row with the key of a dropped pair is a `duplicate`, not an `extra`, and the engine can
//! tell that only if it gets the pair back. So a hash of every key is logged. Two keys with one
//! hash only bring back more rows than were needed.

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};

use crate::base::{Result, Spool};

/// A large log is split by hash, so that each part can be searched in little memory.
const PARTS: usize = 256;
const PART_BLOCK_BYTES: usize = 16 << 10;

const MAX_KEYS_IN_MEMORY: usize = 1 << 20;

/// What became of one or two rows. It takes the two low bits of their hash in the log.
#[derive(Clone, Copy)]
pub enum Fate {
    /// A pair that was dropped.
    Dropped = 0,
    /// A pair that goes to the engine without its identical cells.
    Trimmed = 1,
    /// A row that goes to the engine whole.
    Unpaired = 2,
}

const FATE_BITS: u32 = 2;

/// The rows that the engine has to get whole, although pairing dropped or trimmed some of them.
#[derive(Debug, PartialEq)]
pub enum Recall {
    Nothing,
    /// Those whose keys have these hashes, without their low bits.
    Keys(HashSet<u64>),
    Everything,
}

impl Recall {
    pub fn includes(&self, hash: u64) -> bool {
        match self {
            Recall::Nothing => false,
            Recall::Keys(hashes) => hashes.contains(&(hash >> FATE_BITS)),
            Recall::Everything => true,
        }
    }
}

/// The key of every row, by its hash.
pub struct KeyLog {
    /// Those of dropped pairs. Nearly all keys come here, and one list is quickest to add to.
    dropped: Spool,
    /// All others, split by their hashes.
    kept: Vec<Spool>,
    kept_count: usize,
    recalls_identical: bool,
}

fn empty_parts() -> Vec<Spool> {
    (0..PARTS)
        .map(|_| Spool::with_block_bytes(PART_BLOCK_BYTES))
        .collect()
}

#[inline]
fn push(entries: &mut Spool, entry: u64) -> Result<()> {
    entries.push(|out| out.extend_from_slice(&entry.to_le_bytes()))
}

fn push_to_part(parts: &mut [Spool], entry: u64) -> Result<()> {
    push(&mut parts[(entry >> 32) as usize % PARTS], entry)
}

impl KeyLog {
    /// With `recalls_identical`, a key that repeats comes back even if all its rows were dropped.
    pub fn new(recalls_identical: bool) -> KeyLog {
        KeyLog {
            dropped: Spool::default(),
            kept: empty_parts(),
            kept_count: 0,
            recalls_identical,
        }
    }

    #[inline]
    pub fn add(&mut self, hash: u64, fate: Fate) -> Result<()> {
        let entry = hash >> FATE_BITS << FATE_BITS | fate as u64;
        if matches!(fate, Fate::Dropped) && !self.recalls_identical {
            return push(&mut self.dropped, entry);
        }
        self.kept_count += 1;
        push_to_part(&mut self.kept, entry)
    }

    /// The keys that have a pair and any other row, unless all their rows were dropped.
    pub fn recall(&self) -> Result<Recall> {
        self.recall_holding(MAX_KEYS_IN_MEMORY)
    }

    fn recall_holding(&self, max_keys: usize) -> Result<Recall> {
        let mut repeated = HashSet::default();
        if self.kept_count <= max_keys {
            find_repeats(&self.kept, &self.dropped, &mut repeated)?;
        } else {
            let mut dropped = empty_parts();
            for_each_entry(&self.dropped, |entry| push_to_part(&mut dropped, entry))?;
            for (kept, dropped) in self.kept.chunks(1).zip(&dropped) {
                find_repeats(kept, dropped, &mut repeated)?;
                // The key is probably the wrong one.
                if repeated.len() > max_keys {
                    return Ok(Recall::Everything);
                }
            }
        }
        Ok(if repeated.is_empty() {
            Recall::Nothing
        } else {
            Recall::Keys(repeated)
        })
    }
}

/// 32 kB, which fits the processor's nearest cache.
const FILTER_BITS: usize = 1 << 18;

fn find_repeats(kept: &[Spool], dropped: &Spool, repeated: &mut HashSet<u64>) -> Result<()> {
    // For each key that the engine gets: whether a pair was among its rows so far.
    let mut has_pair: HashMap<u64, bool> = HashMap::default();
    for entries in kept {
        for_each_entry(entries, |entry| {
            let is_pair = entry % (1 << FATE_BITS) != Fate::Unpaired as u64;
            let had_pair = has_pair.insert(entry >> FATE_BITS, is_pair);
            if had_pair.is_some_and(|had_pair| had_pair || is_pair) {
                repeated.insert(entry >> FATE_BITS);
            }
            Ok(())
        })?;
    }
    // Nearly no dropped key is among those, and one bit shows that sooner than the map does.
    let mut may_be_kept = FixedBitSet::with_capacity(FILTER_BITS);
    for key in has_pair.keys() {
        may_be_kept.insert(*key as usize % FILTER_BITS);
    }
    for_each_entry(dropped, |entry| {
        let key = entry >> FATE_BITS;
        if may_be_kept[key as usize % FILTER_BITS] && has_pair.contains_key(&key) {
            repeated.insert(key);
        }
        Ok(())
    })
}

#[inline]
fn for_each_entry(entries: &Spool, mut visit: impl FnMut(u64) -> Result<()>) -> Result<()> {
    for block in entries.blocks() {
        for entry in block?.as_chunks().0 {
            visit(u64::from_le_bytes(*entry))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Fate::{Dropped, Trimmed, Unpaired};
    use super::*;

    fn is_recalled(fates: &[Fate]) -> bool {
        const HASH: u64 = 0x1234_5678_9abc_def3;
        let mut log = KeyLog::new(false);
        log.add(HASH ^ 4, Trimmed).unwrap();
        fates.iter().for_each(|fate| log.add(HASH, *fate).unwrap());
        let recall = log.recall().unwrap();
        assert!(!recall.includes(HASH ^ 4));
        assert_eq!(recall, log.recall_holding(1).unwrap());
        recall.includes(HASH)
    }

    #[test]
    fn a_key_comes_back_if_the_engine_would_see_only_some_of_its_cells() {
        for fates in [
            [Dropped, Unpaired],
            [Dropped, Trimmed],
            [Trimmed, Trimmed],
            [Unpaired, Trimmed],
            [Trimmed, Unpaired],
        ] {
            assert!(is_recalled(&fates));
        }
        assert!(is_recalled(&[Unpaired, Unpaired, Trimmed]));
    }

    #[test]
    fn a_key_stays_out_if_the_engine_sees_all_of_its_rows_or_needs_none() {
        assert!(!is_recalled(&[Dropped, Dropped]));
        assert!(!is_recalled(&[Unpaired, Unpaired]));
        assert!(!is_recalled(&[Trimmed]));
    }
}
