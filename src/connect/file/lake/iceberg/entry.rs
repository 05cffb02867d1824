//! One entry of a manifest, from its Avro record.
//!
//! The `iceberg` library finds a partition's values by their names, which Avro may have had to escape,
//! and reads NULL where it finds none. So they are taken by position here.

use std::sync::{Arc, Once};

use apache_avro::types::Value as Avro;
use apache_avro::validator::{RecordFieldNameValidator, set_record_field_name_validator};
use bigdecimal::ToPrimitive;
use bigdecimal::num_bigint::BigInt;
use iceberg::spec::{Literal, ManifestFile, PartitionSpec};

use crate::base::{Error, RedactableText, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Data,
    PositionDeletes,
    EqualityDeletes,
}

/// A live file of data or of deletes.
pub struct Entry {
    pub content: Content,
    pub address: String,
    /// In lower case, such as `parquet`.
    pub format: String,
    pub row_count: u64,
    pub size: u64,
    /// The number of the commit that its content belongs to.
    pub sequence: i64,
    pub spec: Arc<PartitionSpec>,
    /// A value for each field of `spec`.
    pub partition: Vec<Option<Literal>>,
    pub equality_ids: Vec<i32>,
    pub vector: Option<Vector>,
}

/// Where a deletion vector is in its file.
pub struct Vector {
    /// The address of the data file whose rows it deletes.
    pub data_file: String,
    pub start: u64,
    pub length: u64,
}

/// Writers leave letters such as `ó` in a name, which Avro's own rule forbids.
struct AnyName;

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> apache_avro::AvroResult<()> {
        Ok(())
    }
}

/// Call it before any Avro is read, since the library then settles on its own rule.
pub fn accept_any_name() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| _ = set_record_field_name_validator(Box::new(AnyName)));
}

pub fn encrypted() -> Error {
    Error::new("encryption is not supported")
}

/// The live entries in the `bytes` of a manifest, which the snapshot has `listed` under `spec`.
pub fn live_entries(
    bytes: &[u8],
    listed: &ManifestFile,
    spec: &Arc<PartitionSpec>,
) -> Result<Vec<Entry>> {
    let unreadable = |cause: apache_avro::Error| {
        Error::new(RedactableText::default().any_data(cause.to_string()))
    };
    let mut entries = Vec::new();
    for record in apache_avro::Reader::new(bytes).map_err(unreadable)? {
        entries.extend(entry(Record(&record.map_err(unreadable)?), listed, spec)?);
    }
    Ok(entries)
}

#[derive(Clone, Copy)]
struct Record<'a>(&'a Avro);

fn malformed(field: &str) -> Error {
    Error::new(format!("an entry's `{field}` is missing or malformed"))
}

/// `None` for NULL.
fn present(value: &Avro) -> Option<&Avro> {
    match value {
        Avro::Null => None,
        Avro::Union(_, inner) => present(inner),
        other => Some(other),
    }
}

fn whole_number<T: TryFrom<i64>>(value: &Avro) -> Option<T> {
    match value {
        Avro::Int(number) => i64::from(*number).try_into().ok(),
        Avro::Long(number) => (*number).try_into().ok(),
        _ => None,
    }
}

impl<'a> Record<'a> {
    fn get(self, field: &str) -> Option<&'a Avro> {
        let Avro::Record(fields) = self.0 else {
            return None;
        };
        let (_, value) = fields.iter().find(|(name, _)| name == field)?;
        present(value)
    }

    fn optional_number<T: TryFrom<i64>>(self, field: &str) -> Result<Option<T>> {
        let read = |value| whole_number(value).ok_or_else(|| malformed(field));
        self.get(field).map(read).transpose()
    }

    fn number<T: TryFrom<i64>>(self, field: &str) -> Result<T> {
        self.optional_number(field)?.ok_or_else(|| malformed(field))
    }

    fn text(self, field: &str) -> Result<String> {
        match self.get(field) {
            Some(Avro::String(text)) => Ok(text.clone()),
            _ => Err(malformed(field)),
        }
    }
}

/// `None` if the entry says that its file was removed.
fn entry(
    record: Record,
    listed: &ManifestFile,
    spec: &Arc<PartitionSpec>,
) -> Result<Option<Entry>> {
    // A file that a commit adds takes its number from the list, as any does in version 1.
    let inherits = match record.number::<u8>("status")? {
        0 => listed.sequence_number == 0,
        1 => true,
        2 => return Ok(None),
        _ => return Err(malformed("status")),
    };
    let sequence = record.optional_number("sequence_number")?;
    let sequence = sequence.or(inherits.then_some(listed.sequence_number));
    let file = Record(
        record
            .get("data_file")
            .ok_or_else(|| malformed("data_file"))?,
    );
    if file.get("key_metadata").is_some() {
        return Err(encrypted());
    }
    let content = match (file.optional_number::<u8>("content")?, listed.content) {
        (None | Some(0), iceberg::spec::ManifestContentType::Data) => Content::Data,
        (Some(1), _) => Content::PositionDeletes,
        (Some(2), _) => Content::EqualityDeletes,
        _ => return Err(malformed("content")),
    };
    let format = file.text("file_format")?.to_lowercase();
    let mut vector = None;
    if format == "puffin" && content == Content::PositionDeletes {
        vector = Some(Vector {
            data_file: file.text("referenced_data_file")?,
            start: file.number("content_offset")?,
            length: file.number("content_size_in_bytes")?,
        });
    }
    let equality_ids = match file.get("equality_ids") {
        Some(Avro::Array(ids)) => ids.iter().map(whole_number).collect(),
        _ => Some(Vec::new()),
    };
    let partition = match file.get("partition") {
        Some(Avro::Record(values)) if values.len() == spec.fields().len() => values
            .iter()
            .map(|(_, value)| present(value).map(literal).transpose())
            .collect(),
        _ => Err(malformed("partition")),
    };
    Ok(Some(Entry {
        content,
        address: file.text("file_path")?,
        format,
        row_count: file.number("record_count")?,
        size: file.number("file_size_in_bytes")?,
        sequence: sequence.ok_or_else(|| malformed("sequence_number"))?,
        spec: spec.clone(),
        partition: partition?,
        equality_ids: equality_ids.ok_or_else(|| malformed("equality_ids"))?,
        vector,
    }))
}

fn literal(value: &Avro) -> Result<Literal> {
    Ok(match value {
        Avro::Boolean(truth) => Literal::bool(*truth),
        Avro::Int(number) | Avro::Date(number) => Literal::int(*number),
        Avro::Long(number)
        | Avro::TimeMicros(number)
        | Avro::TimestampMicros(number)
        | Avro::TimestampNanos(number)
        | Avro::LocalTimestampMicros(number)
        | Avro::LocalTimestampNanos(number) => Literal::long(*number),
        Avro::Float(real) => Literal::float(*real),
        Avro::Double(float) => Literal::double(*float),
        Avro::String(text) => Literal::string(text),
        Avro::Bytes(bytes) | Avro::Fixed(_, bytes) => Literal::binary(bytes.iter().copied()),
        Avro::Uuid(uuid) => Literal::uuid(*uuid),
        Avro::Decimal(decimal) => {
            let mantissa = BigInt::from(decimal.clone()).to_i128();
            Literal::decimal(mantissa.ok_or_else(|| malformed("partition"))?)
        }
        _ => return Err(malformed("partition")),
    })
}
