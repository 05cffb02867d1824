//! Arrow's own formats: the file, which is also Feather, and the stream.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_ipc::Block;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};

use super::BatchReader;
use crate::base::Result;
use crate::connect::file::parts::{Part, guarded};
use crate::connect::storage::SeekableReader;

const FILE_MARK: [u8; 6] = *b"ARROW1";
const MESSAGE_MARK: [u8; 4] = [0xff; 4];
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

type Bytes = BufReader<SeekableReader>;

pub struct Reader<'a> {
    part: &'a Part,
    format: Format,
}

enum Format {
    File(FileReader<Bytes>),
    Stream(StreamReader<Bytes>),
}

impl<'a> Reader<'a> {
    pub fn open(part: &'a Part) -> Result<Reader<'a>> {
        let mut bytes = BufReader::new(part.stamp.open_seekable()?);
        let mut start = [0; FILE_MARK.len()];
        let read = bytes.read_exact(&mut start).and_then(|()| bytes.rewind());
        read.map_err(|cause| part.unreadable(cause))?;
        let format = if start == FILE_MARK {
            guarded(part, || check_footer_lists_all(&mut bytes))?;
            Format::File(guarded(part, || FileReader::try_new(bytes, None))?)
        } else if guarded(part, || has_own_byte_order(&mut bytes))? {
            Format::Stream(guarded(part, || StreamReader::try_new(bytes, None))?)
        } else {
            let cause = "it was written on a machine with another byte order";
            return Err(part.error(cause).help("export it as Parquet"));
        };
        Ok(Reader { part, format })
    }
}

impl BatchReader for Reader<'_> {
    fn schema(&self) -> SchemaRef {
        match &self.format {
            Format::File(file) => file.schema(),
            Format::Stream(stream) => stream.schema(),
        }
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        let part = self.part;
        let stream = match &mut self.format {
            Format::File(file) => return guarded(part, || file.next().transpose()),
            Format::Stream(stream) => stream,
        };
        let batch = guarded(part, || stream.next().transpose())?;
        if batch.is_none() {
            check_end(stream.get_mut(), part.stamp.size())
                .map_err(|cause| part.unreadable(cause))?;
        }
        Ok(batch)
    }
}

/// Fails if there is data before the footer that it does not list. The library reads only what the
/// last footer lists, so two joined files would lose rows.
fn check_footer_lists_all(file: &mut Bytes) -> io::Result<()> {
    /// The mark of the stream's end, and padding.
    const MAX_GAP_BYTES: i128 = 8 + 64;
    /// The file's mark and the frame of its schema, each with padding.
    const MAX_HEAD_BYTES: i128 = 64 + 64;
    // A file ends with its footer's length, in four bytes, and its mark.
    let mut tail = [0; 4 + FILE_MARK.len()];
    file.seek(SeekFrom::End(-(tail.len() as i64)))?;
    file.read_exact(&mut tail)?;
    let length = read_footer_length(tail).map_err(io::Error::other)?;
    let footer_start = file.seek(SeekFrom::End(-((tail.len() + length) as i64)))?;
    let mut footer = vec![0; length];
    file.read_exact(&mut footer)?;
    file.rewind()?;
    let footer = arrow_ipc::root_as_footer(&footer)
        .map_err(|_| io::Error::other("its footer is malformed"))?;
    let batches = footer.recordBatches().unwrap_or_default();
    let dictionaries = footer.dictionaries().unwrap_or_default();
    let listed_end = match batches.iter().chain(dictionaries).map(end_of).max() {
        Some(end) => end,
        // Only the schema comes before such a footer, which is as long since it repeats the schema.
        None => length as i128 + MAX_HEAD_BYTES,
    };
    if i128::from(footer_start) - listed_end > MAX_GAP_BYTES {
        return Err(io::Error::other(
            "it holds more than its footer lists, as joined files do",
        ));
    }
    Ok(())
}

fn end_of(block: &Block) -> i128 {
    i128::from(block.offset()) + i128::from(block.metaDataLength()) + i128::from(block.bodyLength())
}

/// Whether a stream's numbers are in this machine's byte order. The library asks that only of a file,
/// and reads a stream's as if they were.
fn has_own_byte_order(stream: &mut (impl Read + Seek)) -> io::Result<bool> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    if length == MESSAGE_MARK {
        stream.read_exact(&mut length)?;
    }
    let mut first = Vec::new();
    let length = u64::from(u32::from_le_bytes(length));
    stream.by_ref().take(length).read_to_end(&mut first)?;
    stream.rewind()?;
    let schema = arrow_ipc::root_as_message(&first)
        .ok()
        .and_then(|message| message.header_as_schema())
        .ok_or_else(|| io::Error::other("it does not start with a schema"))?;
    Ok(schema.endianness().equals_to_target_endianness())
}

/// The library takes a stream that is cut between two batches for a whole one, and passes over a
/// second stream after the first.
fn check_end(bytes: &mut Bytes, size: u64) -> io::Result<()> {
    if bytes.stream_position()? != size {
        return Err(io::Error::other("there is more after the stream's end"));
    }
    let mut last = [0; END_OF_STREAM.len()];
    bytes.seek(SeekFrom::End(-(last.len() as i64)))?;
    bytes.read_exact(&mut last)?;
    if last != END_OF_STREAM {
        return Err(io::Error::other("the stream lacks the mark of its end"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow_ipc::{Endianness, Message, MessageArgs, MessageHeader, Schema, SchemaArgs};

    use super::*;

    fn stream_in(endianness: Endianness) -> io::Cursor<Vec<u8>> {
        let mut builder = flatbuffers::FlatBufferBuilder::new();
        let schema = SchemaArgs {
            endianness,
            ..SchemaArgs::default()
        };
        let message = MessageArgs {
            header_type: MessageHeader::Schema,
            header: Some(Schema::create(&mut builder, &schema).as_union_value()),
            ..MessageArgs::default()
        };
        let message = Message::create(&mut builder, &message);
        builder.finish_size_prefixed(message, None);
        io::Cursor::new([&MESSAGE_MARK, builder.finished_data()].concat())
    }

    #[test]
    fn a_stream_in_the_other_byte_order_is_told_apart() {
        assert!(has_own_byte_order(&mut stream_in(Endianness::Little)).unwrap());
        assert!(!has_own_byte_order(&mut stream_in(Endianness::Big)).unwrap());
    }
}
