//! A digest of an input that depends on that input alone, and not on the order of its rows.
//!
//! Rows' SHA-256 hashes are added, where XOR would let a row that is repeated cancel itself.
//! Evidence of format 2 keeps these digests, so the bytes that are hashed never change.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use arrow::datatypes::i256;
use sha2::{Digest, Sha256};

use super::reading::InputReading;
use super::result::Input;
use crate::base::{Error, Result, verbose};
use crate::compare::StagedTable;
use crate::connect::digests::Scheme;
use crate::connect::{Column, Partition};
use crate::pair;
use crate::rows::{Cell, Chunk, Decoded, RowWriter};
use crate::value::{bytes, moment};

/// Both sides of a table, and every table that its lookups read, each with what `digest` makes of
/// it.
pub fn inputs(
    table: &StagedTable,
    digest: impl Fn(&InputReading) -> Result<String> + Sync,
) -> Result<Vec<Input>> {
    InputReading::map_all(table, |reading| {
        let read = &reading.input.table;
        Ok(Input {
            side: reading.side,
            looked_up_by: reading.looked_up_by.map(str::to_owned),
            object: read.label.clone(),
            server: read.server.clone(),
            as_of: read.as_of.clone(),
            is_version: read.version.is_some(),
            rows: reading.rows.totals.rows,
            digest: digest(reading)?,
        })
    })
}

/// Starts a digest that a server made. Its scheme follows, and then the digest itself.
const BY_SERVER: &str = "server:";

/// The scheme that a server made `digest` by, or `None` if it was made of the rows themselves.
pub fn scheme_of(digest: &str) -> Option<Scheme> {
    let mut parts = digest.strip_prefix(BY_SERVER)?.split(':');
    let mut number = || {
        parts
            .next()?
            .parse()
            .ok()
            .filter(|number| (1..1 << 24).contains(number))
    };
    Some(Scheme {
        buckets: number()?,
        run: number()?,
        salt: hex::decode(parts.next()?).ok()?.try_into().ok()?,
    })
}

/// The digest that an audit records. A server whose rows were not fetched has to make it.
pub fn digest(reading: &InputReading) -> Result<String> {
    if let Some(narrowed) = &reading.table.narrowed
        && reading.input.digests().is_some()
    {
        let started = Instant::now();
        match by_server(reading, narrowed.scheme) {
            Ok(digest) => return Ok(digest),
            Err(error) => {
                let (label, reason) = (
                    &reading.input.table.label,
                    pair::reason_to_read_rows(error)?,
                );
                verbose::step(&format!("tried digests of {label}: {reason}"), started);
            }
        }
    }
    of_rows(reading)
}

pub fn by_server(reading: &InputReading, scheme: Scheme) -> Result<String> {
    let (table, side) = (reading.table, reading.side);
    let Some(server) = reading.input.digests() else {
        let label = &reading.input.table.label;
        let cause = format!("its digest was made by a server, and none can make one of {label}");
        return Err(Error::new(cause).help("audit it again"));
    };
    let recipe = pair::whole_side_recipe(&table.plan, side, scheme)?;
    // Between equal types, the comparison has asked for just this already.
    let narrowed = table.narrowed.as_ref();
    let narrowed = narrowed.filter(|narrowed| narrowed.recipes[side].as_ref() == Some(&recipe));
    let rows = reading.rows.totals.rows;
    let sum = match narrowed.and_then(|narrowed| narrowed.digests[side]) {
        Some(known) => known,
        None => {
            let (sum, digested) = pair::digest_of_side(server, &recipe)?;
            pair::check_count(reading.input, digested, rows)?;
            sum
        }
    };
    let columns: BTreeSet<String> = reading
        .fields
        .iter()
        .map(|field| described(&field.column))
        .collect();
    let digest = finish(&sum, rows, &String::from_iter(columns));
    let Scheme { salt, buckets, run } = scheme;
    Ok(format!(
        "{BY_SERVER}{buckets}:{run}:{}:{digest}",
        hex::encode(salt)
    ))
}

pub fn of_rows(reading: &InputReading) -> Result<String> {
    let mut sum = i256::ZERO;
    // Which paths of documents become columns depends on the other side, so they are hashed whole.
    if let Some(nested) = &reading.input.nested {
        nested
            .documents
            .for_each_as_bytes(|document| add_hash(&mut sum, document))?;
        let columns: String = reading.input.table.columns.iter().map(described).collect();
        return Ok(finish(&sum.to_le_bytes(), nested.documents.count, &columns));
    }
    let by_name: BTreeMap<String, usize> = reading
        .fields
        .iter()
        .map(|field| (described(&field.column), field.index))
        .collect();
    let order: Vec<usize> = by_name.values().copied().collect();
    let columns: String = by_name.into_keys().collect();
    let (engine, rows) = (&reading.table.engine, reading.rows);
    if rows.is_remote() {
        let sums = rows
            .every_row(engine, &order)?
            .remote_digest(engine, &order)?;
        return Ok(finish(sums.as_bytes(), rows.totals.rows, &columns));
    }
    let mut encoded = Vec::new();
    let add_chunk = |chunk: Chunk| {
        let mut cells = Vec::new();
        for (_, row) in chunk.rows() {
            cells.clear();
            cells.extend(row);
            encoded.clear();
            for &index in &order {
                write_cell(cells[index], &mut encoded);
            }
            add_hash(&mut sum, &encoded);
        }
        Ok(())
    };
    if reading.table.narrowed.is_some() {
        let origins: Vec<_> = reading
            .fields
            .iter()
            .map(|field| field.origin.clone())
            .collect();
        let mut out = RowWriter::new(origins.len(), 0, add_chunk);
        reading
            .input
            .whole()
            .scan(&origins, Partition::WHOLE, &mut out)?;
        pair::check_count(reading.input, out.finish()?.rows, rows.totals.rows)?;
    } else {
        rows.replay()?.for_each_chunk(add_chunk)?;
    }
    Ok(finish(&sum.to_le_bytes(), rows.totals.rows, &columns))
}

/// A column's line in the text that is hashed.
pub fn described(column: &Column) -> String {
    format!("{:?} {:?}\n", column.name, column.declared)
}

pub fn add_hash(sum: &mut i256, row: &[u8]) {
    *sum = sum.wrapping_add(i256::from_le_bytes(Sha256::digest(row).into()));
}

/// The digest of `count` rows, whose hashes add up to `sum`, and whose columns are `described`.
pub fn finish(sum: &[u8], count: u64, described: &str) -> String {
    hex::encode(
        Sha256::new()
            .chain_update(sum)
            .chain_update(format!("{count}\n{described}"))
            .finalize(),
    )
}

/// Writes a cell as [`bytes::write`] would write its value. Making that value for the usual cells
/// would take most of an audit's time.
fn write_cell(cell: Cell, out: &mut Vec<u8>) {
    match cell.decode() {
        Decoded::Number { mantissa, scale } => bytes::write_number(mantissa, scale.into(), out),
        Decoded::Text(text) => bytes::write_utf8(text.as_bytes(), out),
        Decoded::Date(days) => bytes::write_date(days, out),
        Decoded::Timestamp { micros, zoned } => {
            bytes::write_timestamp(i128::from(micros) * moment::MICROSECOND, zoned, out)
        }
        _ => bytes::write(&cell.to_value(), out),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::Encoder;
    use crate::value::{Value, number};

    #[test]
    fn a_cell_is_hashed_as_its_value_is() {
        let values = [
            Value::Number(number::scaled(-1250, 2)),
            Value::Number(number::scaled(i128::MAX, -3)),
            Value::text("é"),
            Value::text("long ".repeat(100)),
            Value::Date(-1),
            Value::Local(1000),
            Value::Instant(-1000),
            Value::Instant(1),
            Value::Null,
        ];
        for value in values {
            let mut encoder = Encoder::default();
            encoder.value(&value);
            let (mut of_cell, mut of_value) = (Vec::new(), Vec::new());
            write_cell(encoder.first_cell(), &mut of_cell);
            bytes::write(&value, &mut of_value);
            assert_eq!(of_cell, of_value, "{value:?}");
        }
    }
}
