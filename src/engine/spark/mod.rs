//! A cluster as the engine. Relations are views of its session.

mod expression;
mod staging;
mod tree;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, new_null_array};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Schema};

pub use expression::{bind, failing_rows, parse};
pub use tree::tree;

use crate::base::{Error, Result};
use crate::connect::spark::{Session, Source};

/// Half of the largest message that a server takes by default.
const MAX_UPLOADED_BYTES: usize = 64 << 20;

fn unconverted(cause: arrow::error::ArrowError) -> Error {
    Error::new(format!("rows could not pass to or from Spark: {cause}"))
}

/// Gives a query's batches in the Arrow types that DuckDB gives.
pub fn stream(
    session: &Session,
    sql: &str,
    visit: &mut dyn FnMut(&RecordBatch) -> Result<bool>,
) -> Result<()> {
    let large = |(field, array): (&Arc<Field>, &ArrayRef)| {
        let to = match array.data_type() {
            DataType::Utf8 => DataType::LargeUtf8,
            DataType::Binary => DataType::LargeBinary,
            DataType::List(item) => DataType::LargeList(item.clone()),
            other => other.clone(),
        };
        cast(array, &to).map(|array| (field.name().clone(), array))
    };
    session.stream(sql, &mut |batch| {
        let columns: Result<Vec<_>, _> = batch
            .schema_ref()
            .fields()
            .iter()
            .zip(batch.columns())
            .map(large)
            .collect();
        visit(
            &columns
                .and_then(RecordBatch::try_from_iter)
                .map_err(unconverted)?,
        )
    })
}

fn sent_type(staged: &DataType) -> DataType {
    match staged {
        DataType::LargeUtf8 | DataType::FixedSizeBinary(_) => DataType::Utf8,
        DataType::LargeBinary => DataType::Binary,
        other => other.clone(),
    }
}

/// As [`super::Engine::load`]. The rows go to the cluster in one message.
pub fn upload<T>(
    session: &Session,
    name: &str,
    columns: &[(String, DataType)],
    fill: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<T>,
) -> Result<T> {
    let (mut batches, mut bytes) = (Vec::new(), 0);
    let filled = fill(&mut |batch| {
        bytes += batch
            .columns()
            .iter()
            .filter_map(|column| column.to_data().get_slice_memory_size().ok())
            .sum::<usize>();
        batches.push(batch);
        let help = "let the cluster read it: name it by sc://…, jdbc:postgresql://…, or a path such as file:///… or s3a://…";
        (bytes <= MAX_UPLOADED_BYTES).then_some(()).ok_or_else(|| {
            Error::new("it is larger than the limit of 64 MB that is sent to a cluster").help(help)
        })
    })?;
    // The last batch has every column that came late.
    let fields: Vec<Field> = match batches.last() {
        Some(last) => last
            .schema_ref()
            .fields()
            .iter()
            .map(|field| Field::new(field.name(), sent_type(field.data_type()), true))
            .collect(),
        None => columns
            .iter()
            .map(|(name, staged)| Field::new(name, sent_type(staged), true))
            .collect(),
    };
    let schema = Arc::new(Schema::new(fields));
    let convert = |batch: &RecordBatch| {
        let column = |field: &Arc<Field>| match batch.column_by_name(field.name()) {
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
            Some(array) if let Some(uuids) = array.as_fixed_size_binary_opt() => {
                let text = |bytes: Option<&[u8]>| {
                    uuid::Uuid::from_slice(bytes?)
                        .ok()
                        .map(|uuid| uuid.to_string())
                };
                Ok(Arc::new(uuids.iter().map(text).collect::<StringArray>()) as ArrayRef)
            }
            Some(array) => cast(array, field.data_type()),
        };
        RecordBatch::try_new(
            schema.clone(),
            schema
                .fields()
                .iter()
                .map(column)
                .collect::<Result<_, _>>()?,
        )
    };
    let whole = batches
        .iter()
        .map(convert)
        .collect::<Result<Vec<_>, _>>()
        .and_then(|all| concat_batches(&schema, &all));
    session
        .view(name, Source::Upload(&whole.map_err(unconverted)?))
        .map(|_| filled)
}
