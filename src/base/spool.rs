//! Bytes that are set aside on disk until they are needed again.
//!
//! The whole process shares one scratch file, so that a thousand tables do not need a thousand open
//! files. The file has no name, so nothing of it is left however the process ends.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Error, Result};

/// The unit in which the file's space is given out and reused. The unwritten end of a page is a
/// hole in the file, and takes no room on disk.
const PAGE_BYTES: usize = 64 << 10;

static FILE: OnceLock<Result<File>> = OnceLock::new();

static PAGES: Mutex<Pages> = Mutex::new(Pages {
    released: Vec::new(),
    count: 0,
});

struct Pages {
    /// The pages of blocks that were dropped.
    released: Vec<u64>,
    /// How many pages the file has ever had.
    count: u64,
}

fn pages() -> MutexGuard<'static, Pages> {
    PAGES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn scratch_error(cause: std::io::Error) -> Error {
    Error::new(format!("the scratch folder cannot be used: {cause}"))
        .help("free some space, or name another folder with --temp-dir")
}

fn file() -> Result<&'static File> {
    FILE.get_or_init(|| tempfile::tempfile().map_err(scratch_error))
        .as_ref()
        .map_err(Error::clone)
}

/// Bytes that were written to the scratch file. Their space is reused once this is dropped.
pub struct Block {
    pages: Vec<u64>,
    length: usize,
}

impl Block {
    /// Just under four pages, so that the record which passes it seldom starts a fifth.
    pub const USUAL_BYTES: usize = 4 * PAGE_BYTES - (4 << 10);
    /// Takes pages for `length` bytes, and writes nothing yet.
    fn reserve(length: usize) -> Block {
        let mut block = Block {
            pages: Vec::new(),
            length,
        };
        let mut free = pages();
        for _ in 0..length.div_ceil(PAGE_BYTES) {
            let page = free.released.pop().unwrap_or(free.count);
            free.count = free.count.max(page + 1);
            block.pages.push(page);
        }
        block
    }

    /// Where each of its pages starts in the file.
    fn offsets(&self) -> impl Iterator<Item = u64> {
        self.pages.iter().map(|page| page * PAGE_BYTES as u64)
    }

    pub fn write(bytes: &[u8]) -> Result<Block> {
        let block = Block::reserve(bytes.len());
        write_pieces(block.offsets(), bytes)?;
        Ok(block)
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        read_pieces(self.offsets(), self.length)
    }
}

/// Writes a page's worth of `bytes` at each of `offsets`.
fn write_pieces(offsets: impl Iterator<Item = u64>, bytes: &[u8]) -> Result<()> {
    for (offset, piece) in offsets.zip(bytes.chunks(PAGE_BYTES)) {
        file()?.write_all_at(piece, offset).map_err(scratch_error)?;
    }
    Ok(())
}

fn read_pieces(offsets: impl Iterator<Item = u64>, length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    for (offset, piece) in offsets.zip(bytes.chunks_mut(PAGE_BYTES)) {
        file()?
            .read_exact_at(piece, offset)
            .map_err(scratch_error)?;
    }
    Ok(bytes)
}

/// Records that are each read by an address, for as long as this lives. Small ones share a page.
#[derive(Default)]
pub struct Shelf {
    blocks: Vec<Block>,
    /// What is left of the page that is being filled, as offsets in the file.
    room: Range<u64>,
}

impl Shelf {
    /// Writes a record, and gives its address.
    pub fn put(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        let length = bytes.len() as u64;
        let offsets = if self.room.start + length <= self.room.end {
            vec![self.room.start]
        } else {
            let block = Block::reserve(bytes.len());
            let offsets = block.offsets().collect();
            self.blocks.push(block);
            offsets
        };
        write_pieces(offsets.iter().copied(), bytes)?;
        if let [start] = offsets[..] {
            self.room = start + length..(start + 1).next_multiple_of(PAGE_BYTES as u64);
        }
        Ok(std::iter::once(length)
            .chain(offsets)
            .flat_map(u64::to_le_bytes)
            .collect())
    }

    pub fn get(address: &[u8]) -> Result<Vec<u8>> {
        let mut numbers = address
            .as_chunks()
            .0
            .iter()
            .map(|bytes| u64::from_le_bytes(*bytes));
        match numbers.next().map(|length| length as usize) {
            Some(length) if length.div_ceil(PAGE_BYTES) == numbers.len() => {
                read_pieces(numbers, length)
            }
            _ => Err(Error::bug("a record's address is malformed")),
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        pages().released.append(&mut self.pages);
    }
}

/// A list of records that only grows. The latest are in memory, and the rest on disk.
pub struct Spool {
    blocks: Vec<Block>,
    latest: Vec<u8>,
    block_bytes: usize,
}

impl Default for Spool {
    fn default() -> Spool {
        Spool::with_block_bytes(Block::USUAL_BYTES)
    }
}

impl Spool {
    /// Records go to disk once about `block_bytes` of them have gathered.
    pub fn with_block_bytes(block_bytes: usize) -> Spool {
        Spool {
            blocks: Vec::new(),
            latest: Vec::new(),
            block_bytes,
        }
    }

    /// Adds the record that `write` appends to its argument. No record is split between blocks.
    #[inline]
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        write(&mut self.latest);
        if self.latest.len() < self.block_bytes {
            return Ok(());
        }
        self.blocks.push(Block::write(&self.latest)?);
        self.latest.clear();
        // One large record must not leave its room behind in each of many spools.
        self.latest.shrink_to(2 * self.block_bytes);
        Ok(())
    }

    /// Moves the latest records to disk too, for a spool that is kept long.
    pub fn flush(&mut self) -> Result<()> {
        let latest = std::mem::take(&mut self.latest);
        if !latest.is_empty() {
            self.blocks.push(Block::write(&latest)?);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.latest.is_empty()
    }

    /// All records in their order, some whole number of them at a time.
    pub fn blocks(&self) -> impl Iterator<Item = Result<Cow<'_, [u8]>>> {
        let on_disk = self.blocks.iter().map(|block| block.read().map(Cow::Owned));
        on_disk.chain([Ok(Cow::Borrowed(&self.latest[..]))])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_while_other_pages_are_reused() {
        let bytes = |fill: u8| vec![fill; 2 * PAGE_BYTES + 7];
        let kept = Block::write(&bytes(1)).unwrap();
        drop(Block::write(&bytes(2)).unwrap());
        let later = Block::write(&bytes(3)).unwrap();
        assert_eq!(kept.read().unwrap(), bytes(1));
        assert_eq!(later.read().unwrap(), bytes(3));
    }

    #[test]
    fn a_shelf_packs_small_records_and_gives_each_back() {
        let mut shelf = Shelf::default();
        let lengths = (1..200).map(|number| {
            if number % 50 == 0 {
                number * PAGE_BYTES / 50
            } else {
                5 * number
            }
        });
        let records: Vec<Vec<u8>> = lengths
            .enumerate()
            .map(|(fill, length)| vec![fill as u8; length])
            .collect();
        let addresses: Vec<_> = records
            .iter()
            .map(|record| shelf.put(record).unwrap())
            .collect();
        assert!(
            addresses
                .iter()
                .map(|address| Shelf::get(address).unwrap())
                .eq(records)
        );
        assert!(shelf.blocks.len() < 10);
    }

    #[test]
    fn a_spool_gives_whole_records_back_in_order() {
        let mut spool = Spool::with_block_bytes(10);
        for number in 0..100 {
            spool.push(|out| out.extend([number; 3])).unwrap();
        }
        let blocks: Vec<_> = spool.blocks().map(Result::unwrap).collect();
        assert!(blocks.len() > 20 && blocks.iter().all(|block| block.len() % 3 == 0));
        let expected: Vec<u8> = (0..100).flat_map(|number| [number; 3]).collect();
        assert_eq!(blocks.concat(), expected);
    }
}
