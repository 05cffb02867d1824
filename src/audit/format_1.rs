//! The digests that evidence of format 1 holds, so that it still verifies. Nothing here may change.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use arrow::array::{Array, ArrayData};
use arrow::datatypes::{DataType, i256};
use regex::Regex;

use super::digest::{add_hash, described, finish};
use super::reading::InputReading;
use crate::base::{Error, Result};
use crate::config::Config;
use crate::engine::{Engine, Staged};
use crate::sql::Condition;
use crate::stage::names;

/// The config's text, masked as it was before its digest was taken. It may still hold a password:
/// never show it.
pub fn config_text(config: &Config) -> String {
    let pattern =
        |text: &str| Regex::new(text).expect("the patterns are constants, and tests run them");
    let in_url = pattern(r"(?m)(:/+[^:/@\s]*:)[^\n]*@");
    let in_parameter = pattern(
        r#"(?mi)((?:password|passwd|pwd|token|secret|authMechanismProperties)\s*=\s*)(?:'[^'\n]*'|"[^"\n]*"$|[^&;"'\s]+)"#,
    );
    let (mut text, mut start) = (String::new(), 0);
    for line in config
        .file
        .iter()
        .flat_map(|file| file.text.split_inclusive('\n'))
    {
        let end = start + line.len();
        let mut places = config
            .locations
            .iter()
            .chain(&config.engine)
            .filter_map(|location| location.place.as_ref());
        let in_location = places.any(|place| place.span.start < end && start < place.span.end);
        let comment = line
            .find('#')
            .filter(|from| line[..*from].trim().is_empty() || line[*from..].contains("://"));
        let (kept, rest) = line.split_at(if in_location {
            0
        } else {
            comment.unwrap_or(line.len())
        });
        text += kept;
        text += &in_parameter.replace_all(&in_url.replace_all(rest, "${1}***@"), "${1}***");
        start = end;
    }
    text
}

/// It hashes cells as they were staged, which can depend on the other side's types. So the table
/// has to be read for [`crate::compare::Purpose::Query`].
pub fn digest(reading: &InputReading) -> Result<String> {
    let engine = &reading.table.engine;
    // They go by name, since documents list their fields in the order in which they were first met.
    let mut fields = reading.fields.clone();
    fields.sort_by_key(|field| {
        (
            &field.column.name,
            field.origin.path().map(|path| path.level),
        )
    });
    let order: Vec<usize> = fields.iter().map(|field| field.index).collect();
    let mut description: String = fields
        .iter()
        .map(|field| described(&field.column))
        .collect();

    // A path that no table compares has no cells, but that it is there is a fact about the data.
    let mut uncompared = BTreeSet::new();
    for path in &reading.table.plan.uncompared_paths {
        if path.side == reading.side && reading.looked_up_by.is_none() {
            uncompared.insert(format!("{:?} {}\n", path.path, path.values));
        }
    }
    description.extend(uncompared);

    let rows = reading.rows.every_row(engine, &order)?;
    let sum = if rows.is_remote {
        rows.remote_digest(engine, &order)?.into_bytes()
    } else {
        sum_of_rows(engine, &rows, &order)?.to_le_bytes().to_vec()
    };
    Ok(finish(&sum, rows.rows, &description))
}

fn sum_of_rows(engine: &Engine, rows: &Staged, order: &[usize]) -> Result<i256> {
    // The constant is there for a table with no columns.
    let mut query = rows.table.select().column(Condition::Always);
    for &index in order {
        query = query.column(names::native(index));
        if rows.columns[index].has_stored {
            query = query.column(names::stored(index));
        }
    }
    let mut sum = i256::ZERO;
    let mut bytes = Vec::new();
    engine.stream(query, |batch| {
        let columns: Vec<ArrayData> = batch.columns()[1..].iter().map(Array::to_data).collect();
        for row in 0..batch.num_rows() {
            bytes.clear();
            for column in &columns {
                write_cell(column, row, &mut bytes)?;
            }
            add_hash(&mut sum, &bytes);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(sum)
}

/// A mark for NULL or not, then the cell's bytes, after their length where that varies.
#[inline]
fn write_cell(column: &ArrayData, row: usize, out: &mut Vec<u8>) -> Result<()> {
    out.push(column.is_valid(row).into());
    let place = column.offset() + row;
    match (column.data_type(), column.buffers()) {
        _ if column.is_null(row) => {}
        (DataType::Boolean, [bits]) => out.push(bits[place / 8] >> (place % 8) & 1),
        (DataType::LargeUtf8 | DataType::LargeBinary, [offsets, bytes]) => {
            let offsets = offsets.typed_data::<i64>();
            out.extend(((offsets[place + 1] - offsets[place]) as u32).to_le_bytes());
            out.extend_from_slice(&bytes[offsets[place] as usize..offsets[place + 1] as usize]);
        }
        (fixed, [values]) if let Some(width) = fixed.primitive_width() => {
            out.extend_from_slice(&values[place * width..][..width])
        }
        (other, _) => {
            return Err(Error::new(format!(
                "no digest can be taken of the staged type {other}"
            )));
        }
    }
    Ok(())
}
