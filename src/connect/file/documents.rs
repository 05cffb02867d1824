//! Files of documents: JSON, JSON Lines and mongodump's BSON.

use std::fmt;
use std::io::{BufRead, BufReader, Read};

use serde::de::{Deserializer as _, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::Opened;
use super::kind::FileKind;
use super::parts::Part;
use super::text::{ENCODING_HELP, decoded, is_converted, unreadable};
use crate::base::{Error, Result};
use crate::config::FileFormat;
use crate::connect::documents::{Documents, Encoding, Spool};
use crate::connect::{Collection, Content, DocumentReader};

/// MongoDB's own limit is 16 MB. Files may hold larger documents, but a length past this is damage.
const MAX_DOCUMENT_BYTES: u64 = 256 << 20;

struct Files {
    parts: Vec<Part>,
    format: FileFormat,
}

pub fn open(parts: Vec<Part>, format: &FileFormat) -> Result<Opened> {
    if let Some(part) = parts.iter().find(|part| !part.partition.is_empty()) {
        return Err(part.error("documents cannot take columns from folders such as year=2026"));
    }
    Ok(Opened {
        columns: Vec::new(),
        notes: Vec::new(),
        title: Vec::new(),
        content: Content::Documents(Collection::new(Files {
            parts,
            format: format.clone(),
        })),
    })
}

impl DocumentReader for Files {
    fn read(&self) -> Result<Documents> {
        let is_bson = self.parts.iter().any(|part| part.kind == FileKind::Bson);
        let mut spool = Spool::new(if is_bson {
            Encoding::Bson
        } else {
            Encoding::Json
        })?;
        for part in &self.parts {
            match part.kind {
                FileKind::Bson => read_bson(part, &mut spool)?,
                _ => read_json(part, &self.format, &mut spool)?,
            }
            part.stamp.check_unchanged()?;
        }
        spool
            .finish()
            .map_err(|error| error.within(self.parts[0].path.display()))
    }
}

fn read_bson(part: &Part, spool: &mut Spool) -> Result<()> {
    let (mut input, mut document, mut offset) = (BufReader::new(part.bytes()?), Vec::new(), 0);
    for number in 1u64.. {
        let place = move || {
            format!(
                "{}: document {number}, at byte {offset}",
                part.path.display()
            )
        };
        document.clear();
        if input
            .by_ref()
            .take(4)
            .read_to_end(&mut document)
            .map_err(|cause| unreadable(part, cause))?
            == 0
        {
            break;
        }
        let length = document[..].try_into().map_or(4, u32::from_le_bytes).into();
        if length > MAX_DOCUMENT_BYTES {
            return Err(
                Error::new("it is not BSON, or is larger than the limit of 256 MB").within(place()),
            );
        }
        input
            .by_ref()
            .take(u64::saturating_sub(length, 4))
            .read_to_end(&mut document)
            .map_err(|cause| unreadable(part, cause))?;
        if (document.len() as u64) < length {
            return Err(Error::new("the file is cut short").within(place()));
        }
        spool
            .add(&document)
            .map_err(|error| error.within(place()))?;
        offset += length;
    }
    Ok(())
}

/// Takes one array of documents, or documents one after another, on a line each or not.
fn read_json(part: &Part, format: &FileFormat, spool: &mut Spool) -> Result<()> {
    let (input, converted, mut number) =
        (decoded(part, format)?, is_converted(part, format)?, 0u64);
    let mut add = |text: &str, unit: &str, place: u64| {
        let refusal = match text {
            _ if converted && text.contains('\u{fffd}') => {
                Err(Error::new("it is not valid in the file's encoding"))
            }
            _ if text.len() as u64 > MAX_DOCUMENT_BYTES => {
                Err(Error::new("it is larger than the limit of 256 MB"))
            }
            _ => spool.add(text.as_bytes()),
        };
        refusal.map_err(|error| error.within(format!("{}: {unit} {place}", part.path.display())))
    };
    let mut start = Vec::new();
    decoded(part, format)?
        .take(1 << 20)
        .read_to_end(&mut start)
        .map_err(|cause| unreadable(part, cause))?;
    let start = start.trim_ascii_start();
    let first_line = start
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    let is_array = start.starts_with(b"[");
    // Whole lines are much faster to read, and give an error its line.
    if !is_array && serde_json::from_slice::<&RawValue>(first_line).is_ok() {
        for (line, place) in input.split(b'\n').zip(1..) {
            let line = line.map_err(|cause| unreadable(part, cause))?;
            let text = std::str::from_utf8(&line).map_err(|_| {
                part.error(format!("line {place} is not UTF-8"))
                    .help(ENCODING_HELP)
            })?;
            Some(text.trim())
                .filter(|text| !text.is_empty())
                .map_or(Ok(()), |text| add(text, "line", place))?;
        }
        return Ok(());
    }
    let mut next = |document: Box<RawValue>| {
        number += 1;
        add(document.get(), "document", number)
    };
    let broken = |cause: serde_json::Error| match cause.is_eof() {
        true => part.error(format!("the file is cut short: {cause}")),
        false if cause.to_string().contains("unicode") => {
            part.error(cause.to_string()).help(ENCODING_HELP)
        }
        false => part.error(format!("it is not JSON: {cause}")),
    };
    let mut json = Deserializer::from_reader(input);
    if !is_array {
        return json
            .into_iter()
            .try_for_each(|document| next(document.map_err(broken)?));
    }
    let mut refused = None;
    let read = json
        .deserialize_seq(Elements(&mut |document| {
            next(document)
                .map_err(|error| refused = Some(error))
                .is_ok()
        }))
        .and_then(|()| json.end());
    refused.map_or(read.map_err(broken), Err)
}

/// Gives each element of an array away as it is read, until the taker gives false.
struct Elements<'a>(&'a mut dyn FnMut(Box<RawValue>) -> bool);

impl<'de> Visitor<'de> for Elements<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of documents")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while elements.next_element()?.is_some_and(&mut *self.0) {}
        Ok(())
    }
}
