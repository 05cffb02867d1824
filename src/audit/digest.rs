//! A digest of an input that ignores the order of its rows.
//!
//! Rows' SHA-256 hashes are added, where XOR would let a row that is repeated cancel itself.
//! Evidence keeps these digests, so the bytes that are hashed are part of its format.

use arrow::array::{Array, ArrayData, RecordBatch};
use arrow::datatypes::{DataType, i256};
use sha2::{Digest, Sha256};

use super::Input;
use crate::base::{Error, Result, Side, Sides};
use crate::compare::StagedTable;
use crate::engine::{Engine, Staged};
use crate::plan::Field;

/// Both sides of a table, and every table that its lookups read.
pub fn inputs(table: &StagedTable) -> Result<Vec<Input>> {
    let input =
        |side, looked_up_by, input: &crate::connect::Input, rows: &Staged, fields: Vec<&Field>, more: String| {
            let read = &input.table;
            let digest = digest(&table.engine, rows, &fields, &more)?;
            Ok(Input {
                side,
                looked_up_by,
                object: read.label.clone(),
                server: read.server.clone(),
                as_of: read.as_of.clone(),
                rows: rows.rows,
                digest,
            })
        };
    let sides = Sides::concurrently(|side: Side| {
        // A path that no table compares has no cells, but that it is there is a fact about the data.
        let strays = table
            .plan
            .strays
            .iter()
            .filter(|stray| stray.side == side)
            .map(|stray| format!("{:?} {}\n", stray.path, stray.values));
        input(
            side,
            None,
            &table.plan.inputs[side],
            &table.rows[side],
            table.plan.fields(side).collect(),
            std::collections::BTreeSet::from_iter(strays).into_iter().collect(),
        )
    });
    let lookups = table.looked_up_tables().map(|(column, plan, rows)| {
        input(plan.on, Some(column.to_owned()), &plan.input, rows, plan.fields.iter().collect(), String::new())
    });
    [sides.source, sides.target].into_iter().chain(lookups).collect()
}

fn digest(engine: &Engine, rows: &Staged, fields: &[&Field], more: &str) -> Result<String> {
    // By name, since documents list their fields in the order in which they were first met.
    let mut fields = fields.to_vec();
    fields.sort_by_key(|field| (field.column.name.clone(), field.origin.path().map(|path| path.level)));
    let parts = |field: &&Field| {
        format!(
            ", v{0}{1}",
            field.index,
            if rows.columns[field.index].has_stored { format!(", r{}", field.index) } else { String::new() }
        )
    };
    let columns: String =
        fields.iter().map(|field| format!("{:?} {:?}\n", field.column.name, field.column.declared)).collect();
    let finish = |sum: &[u8]| {
        hex::encode(Sha256::new().chain_update(sum).chain_update(format!("{}\n{columns}{more}", rows.rows)).finalize())
    };
    if rows.is_remote {
        return rows.hash_sums(engine, fields.iter().map(|field| field.index)).map(|sums| finish(sums.as_bytes()));
    }
    let (mut sum, mut bytes) = (i256::ZERO, Vec::new());
    engine.stream(
        &format!("SELECT true{} FROM {}", fields.iter().map(parts).collect::<String>(), rows.from),
        |batch: &RecordBatch| {
            let columns: Vec<ArrayData> = batch.columns()[1..].iter().map(Array::to_data).collect();
            for row in 0..batch.num_rows() {
                bytes.clear();
                columns.iter().try_for_each(|column| write_cell(column, row, &mut bytes))?;
                sum = sum.wrapping_add(i256::from_le_bytes(Sha256::digest(&bytes).into()));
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
        (other, _) => return Err(Error::new(format!("no digest can be taken of the staged type {other}"))),
    }
    Ok(())
}
