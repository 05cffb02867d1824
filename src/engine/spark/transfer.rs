//! Batches to and from a cluster, in the Arrow types that each end uses.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, new_null_array};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;

use crate::base::{Error, Result};
use crate::connect::spark::{Session, Source};

/// Half of the largest message that a server takes by default.
const MAX_UPLOADED_BYTES: usize = 64 << 20;

fn unconverted(cause: ArrowError) -> Error {
    Error::new(format!("rows could not pass to or from Spark: {cause}"))
}

/// Gives a query's batches in the Arrow types that DuckDB gives.
pub fn stream(
    session: &dyn Session,
    sql: &str,
    visit: &mut dyn FnMut(&RecordBatch) -> Result<ControlFlow<()>>,
) -> Result<()> {
    session.stream(sql, &mut |batch| {
        Ok(visit(&as_received(&batch).map_err(unconverted)?)?.is_continue())
    })
}

fn as_received(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let mut columns = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let large = match array.data_type() {
            DataType::Utf8 => DataType::LargeUtf8,
            DataType::Binary => DataType::LargeBinary,
            DataType::List(item) => DataType::LargeList(item.clone()),
            other => other.clone(),
        };
        columns.push((field.name().clone(), cast(array, &large)?));
    }
    RecordBatch::try_from_iter(columns)
}

/// As [`crate::engine::Engine::load`]. The rows go to the cluster in one message.
pub fn upload<T>(
    session: &dyn Session,
    name: &str,
    fields: &[Field],
    fill: impl FnOnce(&mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<T>,
) -> Result<T> {
    let mut batches = Vec::new();
    let mut bytes = 0;
    let filled = fill(&mut |batch| {
        for column in batch.columns() {
            bytes += column
                .to_data()
                .get_slice_memory_size()
                .map_err(unconverted)?;
        }
        if bytes > MAX_UPLOADED_BYTES {
            let help = "let the cluster read it: name it by sc://…, jdbc:postgresql://…, or a path \
                        such as file:///… or s3a://…. With no checkpoints, only Delta and paths stay there";
            return Err(Error::new(
                "it is larger than the limit of 64 MB that is sent to a cluster",
            )
            .help(help));
        }
        batches.push(batch);
        Ok(())
    })?;
    // The last batch has every column that came late.
    let fields: Vec<Field> = match batches.last() {
        Some(last) => last
            .schema_ref()
            .fields()
            .iter()
            .map(|field| sent_field(field))
            .collect(),
        None => fields.iter().map(sent_field).collect(),
    };
    let schema = Arc::new(Schema::new(fields));
    let sent: Result<Vec<_>, _> = batches
        .iter()
        .map(|batch| as_sent(batch, &schema))
        .collect();
    let whole = concat_batches(&schema, &sent.map_err(unconverted)?).map_err(unconverted)?;
    session.view(name, Source::Upload(&whole))?;
    Ok(filled)
}

fn sent_field(staged: &Field) -> Field {
    let data_type = match staged.data_type() {
        DataType::LargeUtf8 | DataType::FixedSizeBinary(_) => DataType::Utf8,
        DataType::LargeBinary => DataType::Binary,
        other => other.clone(),
    };
    Field::new(staged.name(), data_type, true)
}

fn as_sent(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let mut columns: Vec<ArrayRef> = Vec::new();
    for field in schema.fields() {
        columns.push(match batch.column_by_name(field.name()) {
            None => new_null_array(field.data_type(), batch.num_rows()),
            Some(array) if let Some(uuids) = array.as_fixed_size_binary_opt() => {
                let text =
                    |bytes: Option<&[u8]>| Some(uuid::Uuid::from_slice(bytes?).ok()?.to_string());
                Arc::new(uuids.iter().map(text).collect::<StringArray>())
            }
            Some(array) => cast(array, field.data_type())?,
        });
    }
    RecordBatch::try_new(schema.clone(), columns)
}
