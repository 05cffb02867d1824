//! The digests that evidence of format 1 holds, so that it still verifies. Nothing here may change.

use arrow::array::{Array, ArrayData, RecordBatch};
use arrow::datatypes::{DataType, i256};
use regex::Regex;
use sha2::{Digest, Sha256};

use super::digest::{StagedInput, add_hash};
use crate::base::{Error, Result};
use crate::config::Config;
use crate::plan::Field;

/// The config's text, masked as it was before its digest was taken. It may still hold a password: never show it.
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

/// It hashes cells as they were staged, which can depend on the other side's types.
pub fn digest(staged: &StagedInput) -> Result<String> {
    let StagedInput {
        table,
        side,
        looked_up_by,
        rows,
        fields,
        ..
    } = staged;
    let engine = &table.engine;
    // A path that no table compares has no cells, but that it is there is a fact about the data.
    let uncompared_paths = table
        .plan
        .uncompared_paths
        .iter()
        .filter(|stray| stray.side == *side && looked_up_by.is_none());
    let uncompared_paths: std::collections::BTreeSet<String> = uncompared_paths
        .map(|stray| format!("{:?} {}\n", stray.path, stray.values))
        .collect();
    let more: String = uncompared_paths.into_iter().collect();
    // By name, since documents list their fields in the order in which they were first met.
    let mut fields = fields.to_vec();
    fields.sort_by_key(|field| {
        (
            field.column.name.clone(),
            field.origin.path().map(|path| path.level),
        )
    });
    let parts = |field: &&Field| {
        format!(
            ", v{0}{1}",
            field.index,
            if rows.columns[field.index].has_stored {
                format!(", r{}", field.index)
            } else {
                String::new()
            }
        )
    };
    let columns: String = fields
        .iter()
        .map(|field| format!("{:?} {:?}\n", field.column.name, field.column.declared))
        .collect();
    let finish = |sum: &[u8]| {
        hex::encode(
            Sha256::new()
                .chain_update(sum)
                .chain_update(format!("{}\n{columns}{more}", rows.rows))
                .finalize(),
        )
    };
    if rows.is_remote {
        return rows
            .hash_sums(engine, fields.iter().map(|field| field.index))
            .map(|sums| finish(sums.as_bytes()));
    }
    let (mut sum, mut bytes) = (i256::ZERO, Vec::new());
    engine.stream(
        &format!(
            "SELECT true{} FROM {}",
            fields.iter().map(parts).collect::<String>(),
            rows.from
        ),
        |batch: &RecordBatch| {
            let columns: Vec<ArrayData> = batch.columns()[1..].iter().map(Array::to_data).collect();
            for row in 0..batch.num_rows() {
                bytes.clear();
                columns
                    .iter()
                    .try_for_each(|column| write_cell(column, row, &mut bytes))?;
                add_hash(&mut sum, &bytes);
            }
            Ok(true)
        },
    )?;
    Ok(finish(&sum.to_le_bytes()))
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
