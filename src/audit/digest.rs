//! A digest of an input that depends on that input alone, and not on the order of its rows.
//!
//! Rows' SHA-256 hashes are added, where XOR would let a row that is repeated cancel itself.
//! Evidence of format 2 keeps these digests, so the bytes that are hashed never change.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{Date32Type, Decimal128Type, Int64Type, TimestampMicrosecondType, i256};
use sha2::{Digest, Sha256};

use super::Input;
use crate::base::{Result, Side, Sides};
use crate::compare::StagedTable;
use crate::connect::{self, documents::Documents};
use crate::engine::{Engine, Staged};
use crate::plan::Field;
use crate::stage::{Layout, SqlType};
use crate::value::{Type, bytes, moment};

/// A side of a table, or a table that a lookup reads, as it was staged.
pub struct StagedInput<'a> {
    pub table: &'a StagedTable,
    pub side: Side,
    pub looked_up_by: Option<&'a str>,
    pub input: &'a connect::Input,
    pub rows: &'a Staged,
    pub fields: Vec<&'a Field>,
}

/// Both sides of a table, and every table that its lookups read, each with what `digest` makes of it.
pub fn inputs(
    table: &StagedTable,
    digest: fn(&StagedInput) -> Result<String>,
) -> Result<Vec<Input>> {
    let recorded = |staged: StagedInput| {
        let read = &staged.input.table;
        Ok(Input {
            side: staged.side,
            looked_up_by: staged.looked_up_by.map(str::to_owned),
            object: read.label.clone(),
            server: read.server.clone(),
            as_of: read.as_of.clone(),
            rows: staged.rows.rows,
            digest: digest(&staged)?,
        })
    };
    let sides = Sides::concurrently(|side: Side| {
        let (input, rows, fields) = (
            &table.plan.inputs[side],
            &table.rows[side],
            table.plan.fields(side).collect(),
        );
        recorded(StagedInput {
            table,
            side,
            looked_up_by: None,
            input,
            rows,
            fields,
        })
    });
    let lookups = table.looked_up_tables().map(|(column, plan, rows)| {
        let (input, fields) = (&plan.input, plan.fields.iter().collect());
        recorded(StagedInput {
            table,
            side: plan.on,
            looked_up_by: Some(column),
            input,
            rows,
            fields,
        })
    });
    [sides.source, sides.target]
        .into_iter()
        .chain(lookups)
        .collect()
}

/// Which paths of documents become columns depends on the other side, so documents are hashed whole.
pub fn digest(staged: &StagedInput) -> Result<String> {
    let (engine, rows) = (&staged.table.engine, staged.rows);
    let described = |column: &connect::Column| format!("{:?} {:?}\n", column.name, column.declared);
    let by_name: BTreeMap<String, &Field> = staged
        .fields
        .iter()
        .map(|field| (described(&field.column), *field))
        .collect();
    let (sum, count, columns): (Vec<u8>, u64, String) = match &staged.input.nested {
        Some(nested) => {
            let columns = staged.input.table.columns.iter().map(described).collect();
            (
                sum_of_documents(&nested.documents)?.to_le_bytes().into(),
                nested.documents.count,
                columns,
            )
        }
        None if rows.is_remote => {
            let sums = rows.hash_sums(engine, by_name.values().map(|field| field.index))?;
            (sums.into_bytes(), rows.rows, by_name.into_keys().collect())
        }
        None => {
            let indexes: Vec<usize> = by_name.values().map(|field| field.index).collect();
            (
                sum_of_rows(engine, rows, &indexes)?.to_le_bytes().into(),
                rows.rows,
                by_name.into_keys().collect(),
            )
        }
    };
    Ok(hex::encode(
        Sha256::new()
            .chain_update(sum)
            .chain_update(format!("{count}\n{columns}"))
            .finalize(),
    ))
}

pub fn add_hash(sum: &mut i256, row: &[u8]) {
    *sum = sum.wrapping_add(i256::from_le_bytes(Sha256::digest(row).into()));
}

fn sum_of_documents(documents: &Documents) -> Result<i256> {
    let mut sum = i256::ZERO;
    documents.each_as_bytes(|document| add_hash(&mut sum, document))?;
    Ok(sum)
}

fn sum_of_rows(engine: &Engine, rows: &Staged, indexes: &[usize]) -> Result<i256> {
    let selected: String = indexes
        .iter()
        .map(|&index| format!(", {}", rows.select("b", index)))
        .collect();
    let (mut sum, mut encoded) = (i256::ZERO, Vec::new());
    engine.stream(
        &format!("SELECT true{selected} FROM {} b", rows.from),
        |batch| {
            let parts = batch.columns()[1..].chunks(2).zip(indexes);
            let columns: Vec<Cells> = parts
                .map(|(parts, &index)| Cells::new(&rows.columns[index].layout, parts))
                .collect();
            for row in 0..batch.num_rows() {
                encoded.clear();
                columns
                    .iter()
                    .try_for_each(|cells| cells.write(row, &mut encoded))?;
                add_hash(&mut sum, &encoded);
            }
            Ok(true)
        },
    )?;
    Ok(sum)
}

/// One staged column of a batch.
struct Cells<'a> {
    layout: &'a Layout,
    native: &'a ArrayRef,
    stored: &'a ArrayRef,
    shortcut: Option<Shortcut<'a>>,
}

/// Writes a cell from its native part, as [`bytes::write`] would write its value. Making that value would take most
/// of an audit's time.
type Shortcut<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

impl<'a> Cells<'a> {
    /// `parts` are the native and the stored part.
    fn new(layout: &'a Layout, parts: &'a [ArrayRef]) -> Cells<'a> {
        Cells {
            layout,
            native: &parts[0],
            stored: &parts[1],
            shortcut: shortcut(layout, &parts[0]),
        }
    }

    fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match &self.shortcut {
            Some(shortcut) if self.native.is_valid(row) && self.stored.is_null(row) => {
                shortcut(row, out)
            }
            _ => bytes::write(
                &self.layout.stored(self.native, Some(self.stored), row)?,
                out,
            ),
        }
        Ok(())
    }
}

fn shortcut<'a>(layout: &Layout, native: &'a ArrayRef) -> Option<Shortcut<'a>> {
    Some(match (layout.sql, &layout.value_type) {
        (SqlType::Integer, _) => {
            let integers = native.as_primitive_opt::<Int64Type>()?;
            Box::new(|row, out| bytes::write_number(integers.value(row).into(), 0, out))
        }
        (SqlType::Decimal { scale, .. }, _) if layout.has_fixed_scale() => {
            let mantissas = native.as_primitive_opt::<Decimal128Type>()?;
            Box::new(move |row, out| bytes::write_number(mantissas.value(row), scale.into(), out))
        }
        (SqlType::Text, Type::Text { .. } | Type::Untyped) => {
            let texts = native.as_string_opt::<i64>()?;
            Box::new(|row, out| bytes::write_text(texts.value(row), out))
        }
        (SqlType::Date, _) => {
            let days = native.as_primitive_opt::<Date32Type>()?;
            Box::new(|row, out| bytes::write_date(days.value(row).into(), out))
        }
        (SqlType::Timestamp, &Type::Timestamp { zoned, .. }) => {
            let micros = native.as_primitive_opt::<TimestampMicrosecondType>()?;
            Box::new(move |row, out| {
                bytes::write_timestamp(
                    i128::from(micros.value(row)) * moment::MICROSECOND,
                    zoned,
                    out,
                )
            })
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use arrow::compute::cast;
    use arrow::datatypes::DataType;

    use super::*;
    use crate::stage::BatchWriter;
    use crate::value::{Digits, Value};

    /// The native part of one cell, as the engine gives it back.
    fn staged(layout: &Layout, value: &Value) -> ArrayRef {
        let mut native = None;
        let mut writer = BatchWriter::new(std::slice::from_ref(layout), |batch| {
            assert!(
                batch.column_by_name("r0").is_none(),
                "{value} has a stored part"
            );
            native = batch.column_by_name("v0").cloned();
            Ok(())
        });
        writer.row(None, [value]).unwrap();
        writer.finish().unwrap();
        let native = native.unwrap();
        if layout.sql == SqlType::Text {
            cast(&native, &DataType::LargeUtf8).unwrap()
        } else {
            native
        }
    }

    #[test]
    fn a_shortcut_writes_the_bytes_of_the_value() {
        let number = |text: &str| Value::Number(text.parse().unwrap());
        let money = Type::Decimal(Some(Digits {
            precision: 12,
            scale: 2,
        }));
        let cells = [
            (Type::BIGINT, number("-9223372036854775808")),
            (Type::BIGINT, number("1000")),
            (money.clone(), number("0.00")),
            (money, number("-1200.50")),
            (Type::Untyped, Value::Text("é ".into())),
            (Type::Date, Value::Date(-719_162)),
            (
                Type::Timestamp {
                    zoned: true,
                    digits: Some(6),
                },
                Value::Instant(-1_000),
            ),
            (
                Type::Timestamp {
                    zoned: false,
                    digits: Some(6),
                },
                Value::Local(1_000),
            ),
        ];
        for (value_type, value) in cells {
            let layout = Layout::of(value_type);
            let (mut quick, mut whole) = (Vec::new(), Vec::new());
            shortcut(&layout, &staged(&layout, &value)).unwrap()(0, &mut quick);
            bytes::write(&value, &mut whole);
            assert_eq!(quick, whole, "{value}");
        }
    }
}
