//! Rows as a query, for a server to which nothing can be uploaded.
//!
//! Each cell is written in digits and ASCII letters, and its column is then cast. So no text passes
//! through the server's rules for escapes or variables.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use arrow::error::ArrowError;

use crate::base::{Error, Result};
use crate::connect::spark::quoted;

/// A query that gives just the rows of `batch`.
pub fn query(batch: &RecordBatch) -> Result<String> {
    let (mut cells, mut selected, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let name = format!("literal_{}", names.len());
        let unsent = || {
            Error::new(format!(
                "values of {} cannot be sent to a warehouse",
                field.data_type()
            ))
        };
        let value = reading(field.data_type(), &name).ok_or_else(unsent)?;
        cells.push(spelled(array).map_err(|_| unsent())?);
        selected.push(format!("{value} AS {}", quoted(field.name())));
        names.push(name);
    }
    let mut rows = Vec::new();
    // `VALUES` needs a row, even if none is wanted.
    for row in 0..batch.num_rows().max(1) {
        let literal = |column: &StringArray| {
            if row < column.len() && column.is_valid(row) {
                format!("'{}'", column.value(row))
            } else {
                "NULL".to_owned()
            }
        };
        rows.push(Vec::from_iter(cells.iter().map(literal)).join(","));
    }
    Ok(format!(
        "SELECT {} FROM VALUES ({}) AS literals ({}) WHERE {}",
        selected.join(", "),
        rows.join("),("),
        names.join(", "),
        batch.num_rows() > 0
    ))
}

/// SQL that makes a value of `data_type` of the text in `column`, which [`spelled`] wrote.
fn reading(data_type: &DataType, column: &str) -> Option<String> {
    let as_type = |name: &str| format!("CAST({column} AS {name})");
    Some(match data_type {
        DataType::Boolean => as_type("BOOLEAN"),
        DataType::Int8 => as_type("TINYINT"),
        DataType::Int16 => as_type("SMALLINT"),
        DataType::Int32 => as_type("INT"),
        DataType::Int64 => as_type("BIGINT"),
        DataType::Float32 => as_type("FLOAT"),
        DataType::Float64 => as_type("DOUBLE"),
        DataType::Decimal128(precision, scale) => as_type(&format!("DECIMAL({precision},{scale})")),
        DataType::Binary => format!("unhex({column})"),
        DataType::Utf8 => format!("CAST(unhex({column}) AS STRING)"),
        DataType::Date32 => format!("date_from_unix_date({})", as_type("INT")),
        DataType::Timestamp(TimeUnit::Microsecond, zone) => {
            let name = if zone.is_some() {
                "TIMESTAMP"
            } else {
                "TIMESTAMP_NTZ"
            };
            format!("CAST(timestamp_micros({}) AS {name})", as_type("BIGINT"))
        }
        _ => return None,
    })
}

fn spelled(array: &ArrayRef) -> Result<StringArray, ArrowError> {
    let number = match array.data_type() {
        DataType::Utf8 | DataType::Binary => {
            let bytes = cast(array, &DataType::Binary)?;
            return Ok(bytes
                .as_binary::<i32>()
                .iter()
                .map(|cell| cell.map(hex::encode))
                .collect());
        }
        DataType::Date32 => cast(array, &DataType::Int32)?,
        DataType::Timestamp(..) => cast(array, &DataType::Int64)?,
        _ => array.clone(),
    };
    Ok(cast(&number, &DataType::Utf8)?.as_string().clone())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn text_is_sent_as_its_bytes() {
        let texts: ArrayRef = Arc::new(StringArray::from(vec![Some("'${a}"), Some(""), None]));
        assert_eq!(
            query(&RecordBatch::try_from_iter([("v", texts)]).unwrap()).unwrap(),
            "SELECT CAST(unhex(literal_0) AS STRING) AS `v` \
             FROM VALUES ('27247b617d'),(''),(NULL) AS literals (literal_0) WHERE true"
        );
    }
}
