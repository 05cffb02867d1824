//! A collection as it was read, once, into the scratch file.
//!
//! It cannot be compared as it streams in: its columns are known only after its last document, and
//! it may feed several tables.

use std::ops::ControlFlow;

use super::shape::Shape;
use super::{bson, json};
use crate::base::{Error, Result, Spool};
use crate::rows::{Cell, Encoder, Row};
use crate::value::{Value, bytes};

/// How each document is kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    /// As it came, since the evidence holds a digest of those very bytes.
    Bson,
    /// As one [`Cell`].
    Cells,
}

pub struct Documents {
    pub shape: Shape,
    pub count: u64,
    /// Each document's length, as a `u32`, and then its bytes.
    spool: Spool,
    encoding: Encoding,
}

/// Gathers documents, and checks each as it comes.
pub struct DocumentsBuilder {
    documents: Documents,
    /// How many paths the shape has in all.
    paths: usize,
    encoder: Encoder,
}

impl DocumentsBuilder {
    pub fn new(encoding: Encoding) -> DocumentsBuilder {
        DocumentsBuilder {
            documents: Documents {
                shape: Shape::default(),
                count: 0,
                spool: Spool::default(),
                encoding,
            },
            paths: 0,
            encoder: Encoder::default(),
        }
    }

    pub fn count(&self) -> u64 {
        self.documents.count
    }

    pub fn add_bson(&mut self, document: &[u8]) -> Result<()> {
        bson::add_to_shape(document, &mut self.documents.shape, &mut self.paths)?;
        self.documents.push(Encoding::Bson, document)
    }

    /// Adds a document of Extended JSON.
    pub fn add_json(&mut self, text: &str) -> Result<()> {
        self.encoder.clear();
        json::encode(text, &mut self.encoder)?;
        self.add_encoded()
    }

    pub fn add_value(&mut self, document: &Value) -> Result<()> {
        self.encoder.clear();
        self.encoder.value(document);
        self.add_encoded()
    }

    fn add_encoded(&mut self) -> Result<()> {
        let document = self.encoder.first_cell();
        if document.as_object().is_none() {
            return Err(Error::new(
                "it is not a document: each must be an object, in { }",
            ));
        }
        self.documents.shape.add(document, &mut self.paths)?;
        self.documents
            .push(Encoding::Cells, self.encoder.row().bytes())
    }

    pub fn finish(mut self) -> Result<Documents> {
        if self.documents.shape.is_map {
            return Err(Error::new(
                "the documents have more than the limit of 1,600 distinct top-level fields",
            ));
        }
        self.documents.spool.flush()?;
        Ok(self.documents)
    }
}

impl Documents {
    fn push(&mut self, encoding: Encoding, document: &[u8]) -> Result<()> {
        if encoding != self.encoding {
            return Err(Error::bug("one collection was given two encodings"));
        }
        let length = u32::try_from(document.len())
            .map_err(|_| Error::new("a row is larger than the limit of 4 GB"))?;
        self.count += 1;
        self.spool.push(|out| {
            out.extend(length.to_le_bytes());
            out.extend_from_slice(document);
        })
    }

    pub fn is_bson(&self) -> bool {
        self.encoding == Encoding::Bson
    }

    /// Visits the documents in order.
    pub fn for_each(&self, mut visit: impl FnMut(Cell) -> Result<ControlFlow<()>>) -> Result<()> {
        let mut encoder = Encoder::default();
        self.for_each_as_kept(|kept| match self.encoding {
            Encoding::Cells => visit(only_cell(kept)),
            Encoding::Bson => {
                encoder.clear();
                bson::encode(kept, &mut encoder)?;
                visit(encoder.first_cell())
            }
        })
    }

    /// Visits each document as bytes that change when it does: its BSON, or else those of
    /// [`bytes::write`].
    pub fn for_each_as_bytes(&self, mut visit: impl FnMut(&[u8])) -> Result<()> {
        let mut written = Vec::new();
        self.for_each_as_kept(|kept| {
            if self.encoding == Encoding::Bson {
                visit(kept);
            } else {
                written.clear();
                bytes::write(&only_cell(kept).to_value(), &mut written);
                visit(&written);
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    fn for_each_as_kept(
        &self,
        mut visit: impl FnMut(&[u8]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        for block in self.spool.blocks() {
            let block = block?;
            let mut unread = &block[..];
            while let Some((length, rest)) = unread.split_first_chunk() {
                let (document, rest) = rest.split_at(u32::from_le_bytes(*length) as usize);
                if visit(document)?.is_break() {
                    return Ok(());
                }
                unread = rest;
            }
        }
        Ok(())
    }
}

fn only_cell(bytes: &[u8]) -> Cell<'_> {
    Row::new(bytes)
        .next()
        .expect("a document is kept as one cell")
}
