//! One Parquet file: its footer, checked, and the types of its columns.

use std::sync::Arc;

use arrow::datatypes::DataType;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};

use super::calendar::LegacyCalendar;
use super::parts::{Part, guarded};
use super::typed_columns::TypedColumns;
use crate::base::Result;
use crate::value::{Kind, Type};

pub const WRONG_COUNT: &str = "it does not hold as many rows as its footer says";

pub struct ParquetFile {
    pub part: Part,
    pub metadata: ArrowReaderMetadata,
    pub names: Vec<String>,
    pub types: Vec<Type>,
    /// The columns that hold INT96 timestamps, at any depth.
    pub int96: Vec<usize>,
    pub calendar: LegacyCalendar,
    /// The columns that may hold values in that calendar.
    pub legacy: Vec<usize>,
}

impl ParquetFile {
    pub fn open(part: Part) -> Result<ParquetFile> {
        ParquetFile::open_with(part, ArrowReaderOptions::new())
    }

    pub fn open_with(part: Part, options: ArrowReaderOptions) -> Result<ParquetFile> {
        let file = part.stamp.open_at_random(1)?;
        let metadata = guarded(&part, || {
            let footer = ParquetMetaDataReader::new().parse_and_finish(&file)?;
            ArrowReaderMetadata::try_new(Arc::new(without_zero_offsets(footer)?), options)
        })?;
        if !counts_agree(metadata.metadata()) {
            return Err(part
                .error(WRONG_COUNT)
                .help("it may be damaged: export it again"));
        }
        let TypedColumns { names, mut types } = TypedColumns::of_arrow(&part, metadata.schema())?;
        let int96 = annotate(&part, &metadata, &mut types)?;
        let fields = metadata.schema().fields();
        let calendar = LegacyCalendar::of(metadata.metadata().file_metadata());
        let is_legacy = |column: &usize| {
            if int96.contains(column) {
                return calendar.int96 || calendar.dates;
            }
            let may_hold_moments =
                fields[*column].data_type().is_nested() || Kind::MOMENTS.has(types[*column].kind());
            calendar.dates && may_hold_moments
        };
        Ok(ParquetFile {
            names,
            legacy: (0..types.len()).filter(is_legacy).collect(),
            part,
            metadata,
            types,
            int96,
            calendar,
        })
    }

    pub fn row_count(&self) -> u64 {
        self.metadata
            .metadata()
            .file_metadata()
            .num_rows()
            .unsigned_abs()
    }

    pub fn has_intervals(&self) -> bool {
        self.types.contains(&Type::Interval)
    }
}

/// Readers stop at the number of rows that the footer gives, so every other count of them has to
/// agree with it.
fn counts_agree(metadata: &ParquetMetaData) -> bool {
    let mut rows = 0;
    for group in metadata.row_groups() {
        rows += i128::from(group.num_rows());
        for chunk in group.columns() {
            let agrees = match chunk.column_descr().max_rep_level() {
                0 => chunk.num_values() == group.num_rows(),
                // Each row of a list has at least one entry.
                _ => {
                    chunk.num_values() >= group.num_rows()
                        && (group.num_rows() > 0 || chunk.num_values() == 0)
                }
            };
            if !agrees || group.num_rows() < 0 {
                return false;
            }
        }
    }
    rows == i128::from(metadata.file_metadata().num_rows())
}

/// Some writers give a dictionary's offset as 0 where they mean none. The file's own mark is there.
fn without_zero_offsets(metadata: ParquetMetaData) -> parquet::errors::Result<ParquetMetaData> {
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    for chunk in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        if chunk.dictionary_page_offset() == Some(0) {
            let rebuilt = chunk
                .clone()
                .into_builder()
                .set_dictionary_page_offset(None);
            *chunk = rebuilt.build()?;
        }
    }
    Ok(builder.set_row_groups(groups).build())
}

/// Adds to `types` what Parquet says and Arrow leaves out. Gives the columns that hold INT96.
fn annotate(part: &Part, metadata: &ArrowReaderMetadata, types: &mut [Type]) -> Result<Vec<usize>> {
    let schema = metadata.parquet_schema();
    let mut int96 = Vec::new();
    for (leaf, column) in schema.columns().iter().enumerate() {
        let root = schema.get_column_root_idx(leaf);
        let Some(mut element) = types.get_mut(root) else {
            continue;
        };
        while let Type::Array(inner) = element {
            element = inner;
        }
        let field = metadata.schema().field(root);
        match (
            column.logical_type_ref(),
            column.converted_type(),
            &*element,
        ) {
            (Some(LogicalType::Uuid), _, Type::Binary) => *element = Type::Uuid,
            (_, ConvertedType::JSON, Type::Text { .. }) => *element = Type::Json,
            (_, ConvertedType::ENUM, Type::Binary) => *element = Type::TEXT,
            // Only an interval that is a whole column can be read apart, by `intervals`.
            (_, ConvertedType::INTERVAL, _)
                if matches!(field.data_type(), DataType::Interval(_)) => {}
            (_, ConvertedType::INTERVAL, _) => {
                let name = field.name();
                return Err(part.error(format!(
                    "column {name} nests an interval, which cannot be read exactly"
                )));
            }
            _ if column.physical_type() == Physical::INT96 && !int96.contains(&root) => {
                int96.push(root)
            }
            _ => {}
        }
    }
    Ok(int96)
}
