//! A snapshot's delete files, and which of them apply to each data file.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use iceberg::spec::{Literal, PrimitiveLiteral};
use parquet::file::reader::ChunkReader;
use roaring::RoaringTreemap;

use super::entry::{Content, Entry, Vector};
use super::manifests::TableFiles;
use super::types::Types;
use crate::base::{Error, Result};
use crate::connect::file::lake::binding::Binding;
use crate::connect::file::lake::equality::EqualityDeletes;
use crate::connect::file::lake::schema::{Field, StoredAs};
use crate::connect::file::lake::snapshot::{DataFile, open_parquet};
use crate::connect::file::parquet_batches;
use crate::connect::file::parquet_file::ParquetFile;
use crate::connect::storage::{Stamp, file_error, in_file};
use crate::value::{Type, Value};

/// What the bitmap of a deletion vector follows.
const VECTOR_MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];

const VECTORS_IN_A_FILE: usize = 1000;

/// The data files that equality deletes apply to: those of one partition of one spec, or else all.
type Scope = Option<(i32, Vec<Option<Literal>>)>;

fn scope_of(entry: &Entry) -> Scope {
    // A partition stays the same when its column is widened.
    let widened = |value: &Option<Literal>| match value {
        Some(Literal::Primitive(PrimitiveLiteral::Int(number))) => Some(Literal::long(*number)),
        Some(Literal::Primitive(PrimitiveLiteral::Float(real))) => Some(Literal::double(real.0)),
        other => other.clone(),
    };
    let partition = (
        entry.spec.spec_id(),
        entry.partition.iter().map(widened).collect(),
    );
    (!entry.spec.is_unpartitioned()).then_some(partition)
}

#[derive(Default)]
pub struct Deletes {
    /// By the address of the data file. A vector replaces all earlier positions of its file.
    vectors: HashMap<String, RoaringTreemap>,
    positions: HashMap<String, RoaringTreemap>,
    equality: HashMap<Scope, Vec<Arc<EqualityDeletes>>>,
}

impl Deletes {
    /// Reads the delete files `entries` of a snapshot that has `columns` and the files `data`.
    pub fn read(
        files: &TableFiles,
        types: &Types,
        columns: &[Field],
        data: &[&Entry],
        entries: &[&Entry],
    ) -> Result<Deletes> {
        let sequences: HashMap<&str, i64> = data
            .iter()
            .map(|entry| (entry.address.as_str(), entry.sequence))
            .collect();
        let mut deletes = Deletes::default();
        let mut equality: HashMap<(Scope, Vec<i32>), EqualityDeletes> = HashMap::new();
        for entry in entries {
            // Positions may be deleted by the very commit that wrote them.
            let applies_to = |address: &str| {
                sequences
                    .get(address)
                    .is_some_and(|written| *written <= entry.sequence)
            };
            if let Some(vector) = &entry.vector {
                let (address, positions) = (&vector.data_file, read_vector(files, entry, vector)?);
                if applies_to(address)
                    && deletes.vectors.insert(address.clone(), positions).is_some()
                {
                    return Err(Error::new("a data file has two deletion vectors"));
                }
                continue;
            }
            let parquet = open_parquet(&files.parquet(entry)?, Some(entry.row_count))?;
            let added = if entry.content == Content::PositionDeletes {
                deletes.add_positions(&parquet, applies_to)
            } else {
                let ids = entry.equality_ids.clone();
                let key = key_columns(&ids, types, columns)?;
                let known = equality.entry((scope_of(entry), ids));
                add_keys(
                    &parquet,
                    entry.sequence,
                    known.or_insert(EqualityDeletes::new(key)),
                )
            };
            added.map_err(|error| in_file(&parquet.part.path, error))?;
        }
        for ((scope, _), each) in equality {
            deletes
                .equality
                .entry(scope)
                .or_default()
                .push(Arc::new(each));
        }
        Ok(deletes)
    }

    fn add_positions(
        &mut self,
        file: &ParquetFile,
        applies_to: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let malformed = || Error::new("it is not a list of files and positions");
        let column = |name: &str| {
            file.names
                .iter()
                .position(|own| own == name)
                .ok_or_else(malformed)
        };
        let (addresses, positions) = (column("file_path")?, column("pos")?);
        parquet_batches::for_each(file, 0..file.row_count(), |batch| {
            for row in 0..batch.row_count() {
                let position = batch.value(positions, row)?.decimal();
                let position =
                    position.and_then(|position| bigdecimal::ToPrimitive::to_u64(&position));
                let (Value::Text(address), Some(position)) =
                    (batch.value(addresses, row)?, position)
                else {
                    return Err(malformed());
                };
                if applies_to(&address) {
                    self.positions.entry(address).or_default().insert(position);
                }
            }
            Ok(())
        })
    }

    /// Gives `file`, which is that of `entry`, the deletes that apply to it.
    pub fn apply(&self, entry: &Entry, file: &mut DataFile) -> Result<()> {
        let address = entry.address.as_str();
        if let Some(positions) = self.vectors.get(address).or(self.positions.get(address)) {
            file.delete(positions)?;
        }
        for scope in std::iter::once(None).chain(scope_of(entry).map(Some)) {
            let in_scope = self.equality.get(&scope).into_iter().flatten();
            let later = in_scope.filter(|deletes| deletes.last_sequence > entry.sequence);
            file.equality_deletes.extend(later.cloned());
        }
        Ok(())
    }
}

/// The columns that have `ids`. One that has been dropped since still counts.
fn key_columns(ids: &[i32], types: &Types, columns: &[Field]) -> Result<Vec<Field>> {
    let mut key = Vec::new();
    for &wanted in ids {
        let is_wanted = |column: &&Field| matches!(column.stored_as, StoredAs::Id { id, .. } if id == i64::from(wanted));
        let column = match columns.iter().find(is_wanted) {
            Some(column) => Some(column.clone()),
            None => types.former_column(wanted)?,
        };
        let is_scalar =
            |column: &Field| !matches!(column.shape.value_type(), Type::Json | Type::Array(_));
        let unsupported = || Error::new("equality deletes by a nested field are not supported");
        key.push(column.filter(is_scalar).ok_or_else(unsupported)?);
    }
    if key.is_empty() {
        return Err(Error::new("a file of equality deletes names no column"));
    }
    Ok(key)
}

fn add_keys(file: &ParquetFile, sequence: i64, deletes: &mut EqualityDeletes) -> Result<()> {
    let mut key = Vec::new();
    for column in &deletes.columns {
        let binding = Binding::new(column, file.metadata.schema().fields())?;
        if matches!(binding, Binding::Constant(_)) {
            return Err(Error::new(format!(
                "it lacks the column {}, by which it deletes",
                column.name
            )));
        }
        key.push(binding);
    }
    parquet_batches::for_each(file, 0..file.row_count(), |batch| {
        deletes.add(&key, batch, sequence)
    })
}

fn read_vector(files: &TableFiles, entry: &Entry, vector: &Vector) -> Result<RoaringTreemap> {
    let path = files.locate(&entry.address)?;
    let damaged = || file_error(path.shown(), "a deletion vector in it is damaged");
    // A file has many vectors. Saying so has an object fetched in small ranges.
    let reader = Stamp::of(&path)?.open_at_random(VECTORS_IN_A_FILE)?;
    let reader = reader.get_read(vector.start).map_err(|_| damaged())?;
    let mut blob = Vec::new();
    let read = reader.take(vector.length).read_to_end(&mut blob);
    read.map_err(|cause| file_error(path.shown(), cause.to_string()))?;
    let positions = parse_vector(&blob).filter(|positions| positions.len() == entry.row_count);
    positions.ok_or_else(damaged)
}

/// A blob is a length, a body and the body's CRC-32. The body is [`VECTOR_MAGIC`] and a bitmap.
fn parse_vector(blob: &[u8]) -> Option<RoaringTreemap> {
    let (length, rest) = blob.split_first_chunk()?;
    let (body, checksum) = rest.split_last_chunk()?;
    let mut crc = flate2::Crc::new();
    crc.update(body);
    if u32::from_be_bytes(*length) as usize != body.len()
        || u32::from_be_bytes(*checksum) != crc.sum()
    {
        return None;
    }
    RoaringTreemap::deserialize_from(body.strip_prefix(&VECTOR_MAGIC)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_with_any_byte_changed_is_damaged() {
        let positions = RoaringTreemap::from_iter([3, 1 << 40]);
        let mut body = VECTOR_MAGIC.to_vec();
        positions.serialize_into(&mut body).unwrap();
        let mut crc = flate2::Crc::new();
        crc.update(&body);
        let blob = [
            &(body.len() as u32).to_be_bytes(),
            &body[..],
            &crc.sum().to_be_bytes(),
        ]
        .concat();
        assert_eq!(parse_vector(&blob), Some(positions));
        for index in 0..blob.len() {
            let mut damaged = blob.clone();
            damaged[index] ^= 1;
            assert_eq!(parse_vector(&damaged), None);
        }
    }
}
