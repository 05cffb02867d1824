//! A file's bytes, in order or at random. An object's come in ranges, of which few are held at once.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::object::Object;
use crate::base::Result;

/// Ranges start small, since many readers want only a header.
const MIN_RANGE_BYTES: u64 = 256 << 10;
const MAX_RANGE_BYTES: u64 = 8 << 20;

/// What one range for each place of a [`RandomReader`] may add up to.
const BYTES_OF_ALL_PLACES: u64 = 32 << 20;

/// Moves as many of `bytes` to `buffer` as fit, and gives their number.
fn take_into(bytes: &mut Bytes, buffer: &mut [u8]) -> usize {
    let length = bytes.len().min(buffer.len());
    bytes.copy_to_slice(&mut buffer[..length]);
    length
}

/// Reads from the start to the end.
pub enum FileReader {
    File(File),
    Object(Ranges),
}

pub struct Ranges {
    object: Arc<Object>,
    unread: Bytes,
    /// Where the next range starts, and how long it is.
    position: u64,
    length: u64,
    /// That range, while it is fetched ahead.
    ahead: Option<JoinHandle<Result<Bytes>>>,
}

impl FileReader {
    pub(super) fn of_object(object: &Arc<Object>) -> FileReader {
        let unread = object.kept_from(0).unwrap_or_default();
        FileReader::Object(Ranges {
            object: object.clone(),
            position: unread.len() as u64,
            unread,
            length: MIN_RANGE_BYTES,
            ahead: None,
        })
    }
}

impl Ranges {
    fn fetch(&mut self) -> Result<()> {
        self.unread = match self.ahead.take().map(JoinHandle::join) {
            Some(Ok(fetched)) => fetched?,
            Some(Err(panic)) => std::panic::resume_unwind(panic),
            None => self.object.read(self.position, self.length)?,
        };
        self.position += self.unread.len() as u64;
        let is_past_header = self.length > MIN_RANGE_BYTES;
        self.length = (2 * self.length).min(MAX_RANGE_BYTES);
        if is_past_header && self.position < self.object.info.size {
            let (object, start, length) = (self.object.clone(), self.position, self.length);
            self.ahead = Some(std::thread::spawn(move || object.read(start, length)));
        }
        Ok(())
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            FileReader::File(file) => file.read(buffer),
            FileReader::Object(ranges) => {
                if ranges.unread.is_empty() {
                    ranges.fetch().map_err(io::Error::other)?;
                }
                Ok(take_into(&mut ranges.unread, buffer))
            }
        }
    }
}

/// Reads wherever the Parquet library asks.
pub enum RandomReader {
    File(File),
    Object(Arc<Blocks>),
}

/// An object in blocks of one size, of which those that were last used are kept.
pub struct Blocks {
    object: Arc<Object>,
    block_bytes: u64,
    max_kept: usize,
    /// Each block after its start, with the one that was last used at the back.
    kept: Mutex<VecDeque<(u64, Bytes)>>,
}

impl RandomReader {
    pub(super) fn of_object(object: &Arc<Object>, places: usize) -> RandomReader {
        let share = BYTES_OF_ALL_PLACES / places.max(1) as u64;
        RandomReader::Object(Arc::new(Blocks {
            object: object.clone(),
            block_bytes: share.clamp(MIN_RANGE_BYTES, MAX_RANGE_BYTES),
            // What is read at one place may lie across two blocks.
            max_kept: 2 * places + 1,
            kept: Mutex::default(),
        }))
    }
}

impl Blocks {
    /// Some bytes from `position` on. There are none only at the object's end.
    fn from(&self, position: u64) -> Result<Bytes> {
        if position >= self.object.info.size {
            return Ok(Bytes::new());
        }
        if let Some(bytes) = self.object.kept_from(position) {
            return Ok(bytes);
        }
        let start = position - position % self.block_bytes;
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let place = kept.iter().position(|(known, _)| *known == start);
        let block = match place.and_then(|place| kept.remove(place)) {
            Some((_, block)) => block,
            None => self.object.read(start, self.block_bytes)?,
        };
        if kept.len() >= self.max_kept {
            kept.pop_front();
        }
        kept.push_back((start, block.clone()));
        Ok(block.slice((position - start) as usize..))
    }
}

/// Reads [`Blocks`] from some position on.
struct BlockReader {
    blocks: Arc<Blocks>,
    unread: Bytes,
    /// Where the bytes after `unread` start.
    position: u64,
}

impl Read for BlockReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            self.unread = self.blocks.from(self.position).map_err(io::Error::other)?;
            self.position += self.unread.len() as u64;
        }
        Ok(take_into(&mut self.unread, buffer))
    }
}

impl Seek for BlockReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.blocks.object.info.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => {
                (self.position - self.unread.len() as u64).checked_add_signed(offset)
            }
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        self.unread = Bytes::new();
        Ok(self.position)
    }
}

pub trait ReadAndSeek: Read + Seek + Send {}

impl<T: Read + Seek + Send> ReadAndSeek for T {}

/// Reads at one place, which can be moved.
pub type SeekableReader = Box<dyn ReadAndSeek>;

impl RandomReader {
    pub(super) fn into_seekable(self) -> SeekableReader {
        match self {
            RandomReader::File(file) => Box::new(file),
            RandomReader::Object(blocks) => Box::new(BlockReader {
                blocks,
                unread: Bytes::new(),
                position: 0,
            }),
        }
    }
}

impl Length for RandomReader {
    fn len(&self) -> u64 {
        match self {
            RandomReader::File(file) => file.len(),
            RandomReader::Object(blocks) => blocks.object.info.size,
        }
    }
}

impl ChunkReader for RandomReader {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> Result<Box<dyn Read>, ParquetError> {
        Ok(match self {
            RandomReader::File(file) => Box::new(file.get_read(start)?),
            RandomReader::Object(blocks) => Box::new(BlockReader {
                blocks: blocks.clone(),
                unread: Bytes::new(),
                position: start,
            }),
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if let RandomReader::File(file) = self {
            return file.get_bytes(start, length);
        }
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF(
                "a page lies past the file's end".to_owned(),
            ));
        }
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
