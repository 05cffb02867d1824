//! Rows that wait in memory for their partners.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry as Slot;

use crate::base::{Result, Side};
use crate::rows::{NumberedRow, Row, RowNumber};

/// What a row costs beside its own bytes: its entry, and its slot in the table.
const OVERHEAD_BYTES: usize = size_of::<Entry>() + 2 * size_of::<Latest>();

pub struct Waiting {
    max_bytes: usize,
    /// The bytes of every row that was added since the last [`Waiting::drain`].
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    latest: HashTable<Latest>,
}

struct Entry {
    hash: u64,
    number: RowNumber,
    /// Where its row is in `bytes`.
    start: u32,
    end: u32,
    /// The entry of the row with the same hash that came before it and still waits.
    earlier: Option<u32>,
    side: Side,
    is_taken: bool,
}

/// The last row with some hash that still waits.
struct Latest {
    hash: u64,
    entry: u32,
}

impl Entry {
    fn row<'a>(&self, bytes: &'a [u8]) -> NumberedRow<'a> {
        NumberedRow {
            number: self.number,
            row: Row::new(&bytes[self.start as usize..self.end as usize]),
        }
    }
}

impl Waiting {
    pub fn new(max_bytes: usize) -> Waiting {
        Waiting {
            max_bytes: max_bytes.min(u32::MAX as usize),
            bytes: Vec::new(),
            entries: Vec::new(),
            latest: HashTable::new(),
        }
    }

    #[inline]
    pub fn has_room_for(&self, row: Row) -> bool {
        let entries = (self.entries.len() + 1) * OVERHEAD_BYTES;
        self.bytes.len() + row.bytes().len() + entries <= self.max_bytes
    }

    /// There has to be room for the row.
    #[inline]
    pub fn add(&mut self, side: Side, hash: u64, NumberedRow { number, row }: NumberedRow) {
        let entry = self.entries.len() as u32;
        let earlier =
            match self
                .latest
                .entry(hash, |latest| latest.hash == hash, |latest| latest.hash)
            {
                Slot::Occupied(mut slot) => {
                    Some(std::mem::replace(&mut slot.get_mut().entry, entry))
                }
                Slot::Vacant(slot) => {
                    slot.insert(Latest { hash, entry });
                    None
                }
            };
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(row.bytes());
        self.entries.push(Entry {
            hash,
            number,
            start,
            end: self.bytes.len() as u32,
            earlier,
            side,
            is_taken: false,
        });
    }

    /// Offers `take` the last row with `hash`, if that is of `side`. If it is taken, it waits no
    /// longer, and the result is true.
    #[inline]
    pub fn offer(
        &mut self,
        side: Side,
        hash: u64,
        take: impl FnOnce(NumberedRow) -> Result<bool>,
    ) -> Result<bool> {
        let Ok(mut slot) = self.latest.find_entry(hash, |latest| latest.hash == hash) else {
            return Ok(false);
        };
        let entry = &mut self.entries[slot.get().entry as usize];
        if entry.side != side || !take(entry.row(&self.bytes))? {
            return Ok(false);
        }
        entry.is_taken = true;
        match entry.earlier {
            Some(earlier) => slot.get_mut().entry = earlier,
            None => _ = slot.remove(),
        }
        Ok(true)
    }

    /// Gives `visit` each row that still waits, with its side and hash, and forgets them all.
    pub fn drain(
        &mut self,
        mut visit: impl FnMut(Side, u64, NumberedRow) -> Result<()>,
    ) -> Result<()> {
        for entry in self.entries.drain(..).filter(|entry| !entry.is_taken) {
            visit(entry.side, entry.hash, entry.row(&self.bytes))?;
        }
        self.bytes.clear();
        self.latest.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(waiting: &mut Waiting, hash: u64, number: RowNumber) {
        waiting.add(
            Side::Source,
            hash,
            NumberedRow {
                number,
                row: Row::new(&[0]),
            },
        );
    }

    fn take(waiting: &mut Waiting, side: Side, hash: u64) -> Option<RowNumber> {
        let mut taken = None;
        waiting
            .offer(side, hash, |row| Ok(taken.replace(row.number).is_none()))
            .unwrap();
        taken
    }

    #[test]
    fn each_row_is_taken_once_or_drained() {
        let mut waiting = Waiting::new(1000);
        for (hash, number) in [(7, 1), (7, 2), (8, 3), (9, 4)] {
            add(&mut waiting, hash, number);
        }
        assert_eq!(take(&mut waiting, Side::Target, 7), None);
        assert_eq!(
            [7, 7, 7].map(|hash| take(&mut waiting, Side::Source, hash)),
            [Some(2), Some(1), None]
        );
        assert!(!waiting.offer(Side::Source, 8, |_| Ok(false)).unwrap());
        let mut left = Vec::new();
        waiting
            .drain(|_, _, row| {
                left.push(row.number);
                Ok(())
            })
            .unwrap();
        assert_eq!(left, [3, 4]);
        assert_eq!(take(&mut waiting, Side::Source, 9), None);
    }
}
