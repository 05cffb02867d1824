//! Avro's container files.
//!
//! The library decodes the records, but the blocks are walked here. Its own walk takes a file that is
//! cut inside a block for a whole one, and never ends if a block has more records than it says.

use std::io::{self, BufRead, BufReader, Read};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow_avro::reader::{Decoder, DecoderMode, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, SchemaStore};

use super::{BATCH_ROWS, BatchReader};
use crate::base::Result;
use crate::connect::file::calendar::LegacyCalendar;
use crate::connect::file::kind::Compression;
use crate::connect::file::parts::{Part, guarded};

/// Writers make blocks of some kilobytes, or of one record if that is larger.
const MAX_BLOCK_BYTES: u64 = 512 << 20;

/// A batch is ended early once its records have this size.
const BATCH_BYTES: usize = 4 << 20;

/// The random bytes that end the header and each block.
type SyncMarker = [u8; 16];

pub struct Reader<'a> {
    part: &'a Part,
    bytes: BufReader<Box<dyn Read + Send>>,
    codec: String,
    sync: SyncMarker,
    calendar: LegacyCalendar,
    decoder: Decoder,
    block: Block,
}

#[derive(Default)]
struct Block {
    records: Vec<u8>,
    /// Where the next record starts, and how many are left.
    offset: usize,
    left: u64,
}

impl<'a> Reader<'a> {
    pub fn open(part: &'a Part) -> Result<Reader<'a>> {
        let mut bytes = BufReader::new(part.bytes()?);
        let header = guarded(part, || ReaderBuilder::new().build(&mut bytes))?
            .avro_header()
            .clone();
        let text = |key: &str| str::from_utf8(header.get(key)?).ok();
        Ok(Reader {
            part,
            bytes,
            codec: text("avro.codec").unwrap_or("null").to_owned(),
            sync: header.sync(),
            calendar: LegacyCalendar::of_metadata(text),
            decoder: guarded(part, || decoder(text("avro.schema").unwrap_or_default()))?,
            block: Block::default(),
        })
    }

    /// The next block. `None` at the end of the file.
    fn read_block(&mut self) -> io::Result<Option<Block>> {
        if self.bytes.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let count = read_count(&mut self.bytes)?;
        let size = read_count(&mut self.bytes)?;
        let stored = read_limited((&mut self.bytes).take(size))?;
        let mut sync = SyncMarker::default();
        self.bytes.read_exact(&mut sync)?;
        if sync != self.sync {
            return Err(io::Error::other("a block does not end where it says"));
        }
        let records = decompressed(stored, &self.codec)?;
        if count > records.len() as u64 {
            return Err(io::Error::other("a block has fewer records than it says"));
        }
        Ok(Some(Block {
            records,
            offset: 0,
            left: count,
        }))
    }
}

impl BatchReader for Reader<'_> {
    fn schema(&self) -> SchemaRef {
        self.decoder.schema()
    }

    fn calendar(&self) -> LegacyCalendar {
        self.calendar
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        let part = self.part;
        let mut batch_bytes = 0;
        while !self.decoder.batch_is_full() && batch_bytes < BATCH_BYTES {
            if self.block.left > 0 {
                let Block {
                    records,
                    offset,
                    left,
                } = &mut self.block;
                let size = guarded(part, || self.decoder.decode(&records[*offset..]))?;
                *offset += size;
                *left -= 1;
                batch_bytes += size;
            } else if self.block.offset < self.block.records.len() {
                let cause = io::Error::other("a block has more records than it says");
                return Err(part.unreadable(cause));
            } else if let Some(block) = self.read_block().map_err(|cause| part.unreadable(cause))? {
                self.block = block;
            } else {
                break;
            }
        }
        guarded(part, || self.decoder.flush())
    }
}

/// A decoder of single records that were written with `schema`.
fn decoder(schema: &str) -> Result<Decoder, ArrowError> {
    let mut schemas = SchemaStore::new();
    schemas.register(AvroSchema::new(schema.to_owned()))?;
    ReaderBuilder::new()
        .with_batch_size(BATCH_ROWS)
        .with_writer_schema_store(schemas)
        .with_decoder_mode(DecoderMode::UnframedDatum)
        .build_decoder()
}

/// Reads a number that is not negative. Each byte has seven bits of it, and the lowest is its sign.
fn read_count(bytes: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..63).step_by(7) {
        let mut byte = [0];
        bytes.read_exact(&mut byte)?;
        number |= u64::from(byte[0] & 0x7f) << shift;
        if number % 2 == 1 {
            break;
        }
        if byte[0] < 0x80 {
            return Ok(number / 2);
        }
    }
    Err(io::Error::other("a block's size is malformed"))
}

fn read_limited(bytes: impl Read) -> io::Result<Vec<u8>> {
    let mut all = Vec::new();
    bytes.take(MAX_BLOCK_BYTES + 1).read_to_end(&mut all)?;
    check_size(all.len())?;
    Ok(all)
}

fn check_size(bytes: usize) -> io::Result<()> {
    if bytes as u64 > MAX_BLOCK_BYTES {
        return Err(io::Error::other(
            "a block is larger than the limit of 512 MB",
        ));
    }
    Ok(())
}

fn decompressed(stored: Vec<u8>, codec: &str) -> io::Result<Vec<u8>> {
    let compression = match codec {
        "null" => return Ok(stored),
        "deflate" => return read_limited(flate2::bufread::DeflateDecoder::new(&stored[..])),
        "snappy" => return from_snappy(&stored),
        "zstandard" => Compression::Zstd,
        "bzip2" => Compression::Bzip2,
        "xz" => Compression::Xz,
        _ => return Err(io::Error::other("its codec is not one of Avro's")),
    };
    read_limited(compression.decoder(io::Cursor::new(stored))?)
}

/// Avro puts a checksum of the records after what Snappy made of them.
fn from_snappy(stored: &[u8]) -> io::Result<Vec<u8>> {
    let (compressed, checksum) = stored
        .split_last_chunk()
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    check_size(snap::raw::decompress_len(compressed)?)?;
    let records = snap::raw::Decoder::new().decompress_vec(compressed)?;
    let mut crc = flate2::Crc::new();
    crc.update(&records);
    if crc.sum() != u32::from_be_bytes(*checksum) {
        return Err(io::Error::other("a block's checksum is wrong"));
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::read_count;

    #[test]
    fn a_count_is_whole_and_not_negative() {
        let count = |mut bytes: &[u8]| read_count(&mut bytes).ok();
        assert_eq!(count(&[0x04]), Some(2));
        assert_eq!(count(&[0x80, 0x01]), Some(64));
        assert_eq!(count(&[0x03]), None);
        assert_eq!(count(&[0x80]), None);
        assert_eq!(count(&[0x80; 20]), None);
    }
}
