//! A collection as it was read, once, into a private scratch file.
//!
//! Its columns are known only after its last document, and it may feed several tables.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;

use indexmap::IndexSet;

use super::{Shape, bson, extended};
use crate::base::{Error, Result};
use crate::stage::BatchWriter;
use crate::value::{Value, bytes};

/// How each document's bytes are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Bson,
    /// Extended JSON.
    Json,
    /// A [`Value`], as staging keeps one.
    Staged,
}

impl Encoding {
    fn decode(self, bytes: &[u8]) -> Result<Value> {
        match self {
            Encoding::Bson => bson::decode(bytes),
            Encoding::Json => extended::parse(
                std::str::from_utf8(bytes).map_err(|_| Error::new("it is not UTF-8"))?,
            ),
            Encoding::Staged => {
                postcard::from_bytes(bytes).map_err(|_| Error::new("a row could not be read back"))
            }
        }
    }
}

pub struct Documents {
    pub shape: Shape,
    pub count: u64,
    /// It has no name, so nothing of it is left however the process ends.
    file: File,
    encoding: Encoding,
}

pub struct Spool {
    shape: Shape,
    nodes: usize,
    count: u64,
    out: BufWriter<File>,
    encoding: Encoding,
}

fn scratch_error(cause: std::io::Error) -> Error {
    Error::new(format!("a scratch file cannot be used: {cause}"))
        .help("free some space, or name another folder with --temp-dir")
}

impl Spool {
    pub fn new(encoding: Encoding) -> Result<Spool> {
        let out = BufWriter::with_capacity(1 << 18, tempfile::tempfile().map_err(scratch_error)?);
        Ok(Spool {
            shape: Shape::default(),
            nodes: 0,
            count: 0,
            out,
            encoding,
        })
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn add(&mut self, bytes: &[u8]) -> Result<()> {
        if self.encoding == Encoding::Bson {
            bson::add_to_shape(bytes, &mut self.shape, &mut self.nodes)?;
        } else if let document @ Value::Object(_) = self.encoding.decode(bytes)? {
            self.shape.add(&document, &mut self.nodes)?;
        } else {
            return Err(Error::new(
                "it is not a document: each must be an object, in { }",
            ));
        }
        self.count += 1;
        self.out
            .write_all(&(bytes.len() as u64).to_le_bytes())
            .and_then(|()| self.out.write_all(bytes))
            .map_err(scratch_error)
    }

    /// For a spool of [`Encoding::Staged`].
    pub fn add_value(&mut self, document: &Value) -> Result<()> {
        self.add(
            &postcard::to_stdvec(document)
                .map_err(|cause| Error::new(format!("a row could not be set aside: {cause}")))?,
        )
    }

    pub fn finish(self) -> Result<Documents> {
        if self.shape.is_map {
            return Err(Error::new(
                "the documents have more than the limit of 1,600 distinct top-level fields",
            ));
        }
        let file = self
            .out
            .into_inner()
            .map_err(|cause| scratch_error(cause.into_error()))?;
        Ok(Documents {
            shape: self.shape,
            count: self.count,
            file,
            encoding: self.encoding,
        })
    }
}

/// Reads by position, so that several tables can share the file.
struct Cursor<'a>(&'a File, u64);

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0
            .read_at(buffer, self.1)
            .inspect(|length| self.1 += *length as u64)
    }
}

impl Documents {
    /// Visits documents in order, until `visit` gives false.
    pub fn each(&self, mut visit: impl FnMut(Value) -> Result<bool>) -> Result<()> {
        self.each_raw(|bytes| visit(self.encoding.decode(bytes)?))
    }

    /// Visits each document as bytes that change when it does: its BSON, or else those of [`bytes::write`].
    pub fn each_as_bytes(&self, mut visit: impl FnMut(&[u8])) -> Result<()> {
        let mut encoded = Vec::new();
        self.each_raw(|raw| {
            if self.encoding == Encoding::Bson {
                visit(raw);
            } else {
                encoded.clear();
                bytes::write(&self.encoding.decode(raw)?, &mut encoded);
                visit(&encoded);
            }
            Ok(true)
        })
    }

    /// Writes a row for each document straight from its BSON, if the columns are distinct top-level `fields`.
    /// Most collections are compared so, and it takes a third of the time. `None` if it does not apply.
    pub fn write_fields(
        &self,
        fields: &[&str],
        missing: &Value,
        out: &mut BatchWriter,
    ) -> Option<Result<()>> {
        let columns: IndexSet<&str> = fields.iter().copied().collect();
        let mut written = vec![false; fields.len()];
        let row = |bytes: &[u8]| {
            for (guess, member) in bson::Members::of(bytes)?.enumerate() {
                let (name, element) = member?;
                if let Some(index) = (fields.get(guess) == Some(&name))
                    .then_some(guess)
                    .or_else(|| columns.get_index_of(name))
                {
                    written[index] = true;
                    element.write(&mut out.columns[index])?;
                }
            }
            for (written, column) in written.iter_mut().zip(&mut out.columns) {
                if !std::mem::take(written) {
                    column.value(missing);
                }
            }
            out.end_row().map(|()| true)
        };
        (self.encoding == Encoding::Bson && columns.len() == fields.len())
            .then(|| self.each_raw(row))
    }

    fn each_raw(&self, mut visit: impl FnMut(&[u8]) -> Result<bool>) -> Result<()> {
        let (mut input, mut bytes) = (
            BufReader::with_capacity(1 << 18, Cursor(&self.file, 0)),
            Vec::new(),
        );
        for _ in 0..self.count {
            let mut length = [0; 8];
            input.read_exact(&mut length).map_err(scratch_error)?;
            bytes.resize(u64::from_le_bytes(length) as usize, 0);
            input.read_exact(&mut bytes).map_err(scratch_error)?;
            if !visit(&bytes)? {
                break;
            }
        }
        Ok(())
    }
}
