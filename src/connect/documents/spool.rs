//! A collection as it was read, once, into a private scratch file.
//!
//! Its columns are known only after its last document, and it may feed several tables.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;

use super::Shape;
use crate::base::{Error, Result};
use crate::value::Value;

/// Turns one document's bytes into a value.
pub type Decode = fn(&[u8]) -> Result<Value>;

pub struct Documents {
    pub shape: Shape,
    pub count: u64,
    /// It has no name, so nothing of it is left however the process ends.
    file: File,
    decode: Decode,
}

pub struct Spool {
    shape: Shape,
    nodes: usize,
    count: u64,
    out: BufWriter<File>,
    decode: Decode,
}

fn scratch_error(cause: std::io::Error) -> Error {
    Error::new(format!("a scratch file cannot be used: {cause}"))
        .help("free some space, or name another folder with --temp-dir")
}

impl Spool {
    pub fn new(decode: Decode) -> Result<Spool> {
        let out = BufWriter::with_capacity(1 << 18, tempfile::tempfile().map_err(scratch_error)?);
        Ok(Spool { shape: Shape::default(), nodes: 0, count: 0, out, decode })
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn add(&mut self, bytes: &[u8]) -> Result<()> {
        let document = (self.decode)(bytes)?;
        if !matches!(document, Value::Object(_)) {
            return Err(Error::new("it is not a document: each must be an object, in { }"));
        }
        self.shape.add(&document, &mut self.nodes);
        self.count += 1;
        self.out
            .write_all(&(bytes.len() as u64).to_le_bytes())
            .and_then(|()| self.out.write_all(bytes))
            .map_err(scratch_error)
    }

    pub fn finish(self) -> Result<Documents> {
        if self.shape.is_map {
            return Err(Error::new("the documents have more than the limit of 1,600 distinct top-level fields"));
        }
        let file = self.out.into_inner().map_err(|cause| scratch_error(cause.into_error()))?;
        Ok(Documents { shape: self.shape, count: self.count, file, decode: self.decode })
    }
}

/// Reads by position, so that several tables can share the file.
struct Cursor<'a>(&'a File, u64);

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|length| self.1 += *length as u64)
    }
}

impl Documents {
    /// Visits documents in order, until `visit` gives false.
    pub fn each(&self, mut visit: impl FnMut(Value) -> Result<bool>) -> Result<()> {
        self.each_raw(|bytes| visit((self.decode)(bytes)?))
    }

    pub fn each_raw(&self, mut visit: impl FnMut(&[u8]) -> Result<bool>) -> Result<()> {
        let (mut input, mut bytes) = (BufReader::with_capacity(1 << 18, Cursor(&self.file, 0)), Vec::new());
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
