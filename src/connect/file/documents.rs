//! Files of documents: JSON, JSON Lines and mongodump's BSON.

use std::fmt;
use std::io::{BufRead, BufReader, Read};

use serde::de::{Deserializer as _, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::kind::{FileKind, name_of};
use super::opened::Opened;
use super::parts::Part;
use super::text::{ENCODING_HELP, decoded, is_converted};
use crate::base::{Error, Result};
use crate::config::FileFormat;
use crate::connect::documents::{Documents, DocumentsBuilder, Encoding};
use crate::connect::{Collection, Content, DocumentSource};

/// MongoDB's own limit is 16 MB. Files may hold larger documents, but a length past this is damage.
const MAX_DOCUMENT_BYTES: u64 = 256 << 20;

/// How much of a JSON file is looked at to tell how its documents are laid out.
const START_BYTES: u64 = 1 << 20;

struct Files {
    parts: Vec<Part>,
    format: FileFormat,
}

pub fn open(parts: Vec<Part>, format: &FileFormat) -> Result<Opened> {
    let holds_buckets = |part: &&Part| {
        part.kind == FileKind::Bson && name_of(&part.path).starts_with("system.buckets.")
    };
    if let Some(part) = parts.iter().find(holds_buckets) {
        return Err(part
            .error("this is the dump of a time series, which has the server's buckets and not its documents")
            .help("restore it and compare that server, or export the collection with `mongoexport`"));
    }
    if let Some(part) = parts.iter().find(|part| !part.partition.is_empty()) {
        return Err(part.error("documents cannot take columns from folders such as year=2026"));
    }
    Ok(Opened {
        columns: Vec::new(),
        notes: Vec::new(),
        title: None,
        content: Content::Documents(Collection::new(Files {
            parts,
            format: format.clone(),
        })),
    })
}

impl DocumentSource for Files {
    fn read(&self) -> Result<Documents> {
        let is_bson = self.parts.iter().any(|part| part.kind == FileKind::Bson);
        let mut builder = DocumentsBuilder::new(if is_bson {
            Encoding::Bson
        } else {
            Encoding::Cells
        });
        for part in &self.parts {
            match part.kind {
                FileKind::Bson => read_bson(part, &mut builder)?,
                _ => read_json(part, &self.format, &mut builder)?,
            }
            part.stamp.check_unchanged()?;
        }
        builder
            .finish()
            .map_err(|error| error.within(self.parts[0].path.display()))
    }
}

/// Reads documents that follow one another, each starting with its own length.
fn read_bson(part: &Part, builder: &mut DocumentsBuilder) -> Result<()> {
    let mut input = BufReader::new(part.bytes()?);
    let mut append = |length: u64, document: &mut Vec<u8>| {
        let read = input.by_ref().take(length).read_to_end(document);
        read.map_err(|cause| part.unreadable(cause))
    };
    let mut document = Vec::new();
    let mut offset = 0;
    for number in 1u64.. {
        let place = move || {
            format!(
                "{}: document {number}, at byte {offset}",
                part.path.display()
            )
        };
        document.clear();
        if append(4, &mut document)? == 0 {
            break;
        }
        let length: u64 = document[..].try_into().map_or(4, u32::from_le_bytes).into();
        if length > MAX_DOCUMENT_BYTES {
            let error = Error::new("it is not BSON, or is larger than the limit of 256 MB");
            return Err(error.within(place()));
        }
        append(length.saturating_sub(4), &mut document)?;
        if (document.len() as u64) < length {
            return Err(Error::new("the file is cut short").within(place()));
        }
        builder
            .add_bson(&document)
            .map_err(|error| error.within(place()))?;
        offset += length;
    }
    Ok(())
}

/// Reads one array of documents, or documents one after another, on a line each or not.
fn read_json(part: &Part, format: &FileFormat, builder: &mut DocumentsBuilder) -> Result<()> {
    let mut start = Vec::new();
    decoded(part, format)?
        .take(START_BYTES)
        .read_to_end(&mut start)
        .map_err(|cause| part.unreadable(cause))?;
    let start = start.trim_ascii_start();
    let first_line = start
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();

    let mut file = JsonFile {
        part,
        builder,
        is_converted: is_converted(part, format)?,
    };
    let input = decoded(part, format)?;
    if start.starts_with(b"[") {
        file.read_array(input)
    } else if serde_json::from_slice::<&RawValue>(first_line).is_ok() {
        // Whole lines are much faster to read, and give an error its line.
        file.read_lines(input)
    } else {
        file.read_sequence(input)
    }
}

struct JsonFile<'a> {
    part: &'a Part,
    builder: &'a mut DocumentsBuilder,
    /// As [`is_converted`].
    is_converted: bool,
}

impl JsonFile<'_> {
    /// An error names the document by its `unit`, such as "line", and its `number`.
    fn add(&mut self, text: &str, unit: &str, number: u64) -> Result<()> {
        let added = if self.is_converted && text.contains('\u{fffd}') {
            Err(Error::new("it is not valid in the file's encoding"))
        } else if text.len() as u64 > MAX_DOCUMENT_BYTES {
            Err(Error::new("it is larger than the limit of 256 MB"))
        } else {
            self.builder.add_json(text)
        };
        added
            .map_err(|error| error.within(format!("{}: {unit} {number}", self.part.path.display())))
    }

    fn read_lines(&mut self, mut input: impl BufRead) -> Result<()> {
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            let length = input.read_until(b'\n', &mut line);
            if length.map_err(|cause| self.part.unreadable(cause))? == 0 {
                break;
            }
            let Ok(text) = simdutf8::basic::from_utf8(&line) else {
                let error = self.part.error(format!("line {number} is not UTF-8"));
                return Err(error.help(ENCODING_HELP));
            };
            if !text.trim().is_empty() {
                self.add(text.trim(), "line", number)?;
            }
        }
        Ok(())
    }

    fn read_sequence(&mut self, input: impl BufRead) -> Result<()> {
        let documents = Deserializer::from_reader(input).into_iter::<Box<RawValue>>();
        for (document, number) in documents.zip(1..) {
            let document = document.map_err(|cause| self.broken(cause))?;
            self.add(document.get(), "document", number)?;
        }
        Ok(())
    }

    fn read_array(&mut self, input: impl BufRead) -> Result<()> {
        let mut refusal = None;
        let mut json = Deserializer::from_reader(input);
        let elements = Elements {
            file: self,
            refusal: &mut refusal,
        };
        let read = json.deserialize_seq(elements).and_then(|()| json.end());
        match refusal {
            Some(error) => Err(error),
            None => read.map_err(|cause| self.broken(cause)),
        }
    }

    fn broken(&self, cause: serde_json::Error) -> Error {
        if cause.is_eof() {
            self.part.error(format!("the file is cut short: {cause}"))
        } else if cause.to_string().contains("unicode") {
            self.part.error(cause.to_string()).help(ENCODING_HELP)
        } else {
            self.part.error(format!("it is not JSON: {cause}"))
        }
    }
}

/// Adds each element of an array as it is read, until one is refused.
struct Elements<'a, 'b> {
    file: &'a mut JsonFile<'b>,
    refusal: &'a mut Option<Error>,
}

impl<'de> Visitor<'de> for Elements<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of documents")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        let mut number = 0;
        while let Some(document) = elements.next_element::<Box<RawValue>>()? {
            number += 1;
            if let Err(error) = self.file.add(document.get(), "document", number) {
                *self.refusal = Some(error);
                break;
            }
        }
        Ok(())
    }
}
