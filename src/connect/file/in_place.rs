//! Which Parquet columns the engine may read by itself.
//!
//! Its reader turns wide decimals into doubles and cuts nanoseconds, so only types that it keeps are listed.

use arrow::datatypes::{DataType, TimeUnit};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::{ConvertedType as Converted, LogicalType, TimeUnit as Unit, Type as Physical};
use parquet::file::statistics::Statistics;

use crate::stage::MAX_DAYS;

/// How many cells of the column `index` are not NULL, if the engine reads each just as Arrow does.
pub fn filled(file: &ArrowReaderMetadata, index: usize) -> Option<u64> {
    use DataType::*;
    let (schema, groups) = (file.parquet_schema(), file.metadata().row_groups());
    let leaf = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == index)?;
    let column = schema.column(leaf);
    let unit = match column.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => Some(&timestamp.unit),
        _ => None,
    };
    let is_plain =
        column.converted_type() == Converted::NONE && column.logical_type_ref().is_none();
    let ticks_a_day = match (
        file.schema().field(index).data_type(),
        column.physical_type(),
        column.converted_type(),
    ) {
        (Boolean | Int32 | Int64 | Float32 | Float64, ..) if is_plain => None,
        (Int8, _, Converted::INT_8) | (Int16, _, Converted::INT_16) => None,
        (Int32, _, Converted::INT_32) | (Int64, _, Converted::INT_64) => None,
        (Utf8 | LargeUtf8 | Utf8View, _, Converted::UTF8) => None,
        (Decimal64(precision, scale) | Decimal128(precision, scale), _, Converted::DECIMAL)
            if (column.type_precision(), column.type_scale())
                == ((*precision).into(), (*scale).into()) =>
        {
            None
        }
        (Date32, _, Converted::DATE) => Some(1),
        (Timestamp(TimeUnit::Millisecond, _), Physical::INT64, _)
            if unit == Some(&Unit::MILLIS) =>
        {
            Some(86_400_000)
        }
        (Timestamp(TimeUnit::Microsecond, _), Physical::INT64, _)
            if unit == Some(&Unit::MICROS) =>
        {
            Some(86_400_000_000)
        }
        _ => return None,
    };
    let filled = groups.iter().map(|group| {
        let (statistics, rows) = (
            group.column(leaf).statistics()?,
            u64::try_from(group.num_rows()).ok()?,
        );
        let filled = rows.checked_sub(statistics.null_count_opt()?)?;
        ticks_a_day
            .is_none_or(|ticks| filled == 0 || is_within(statistics, MAX_DAYS * ticks))
            .then_some(filled)
    });
    filled.sum()
}

/// A date beyond the staged range has to skip settings, which only staging arranges.
fn is_within(statistics: &Statistics, most: i128) -> bool {
    let ends = match statistics {
        Statistics::Int32(ends) => {
            [ends.min_opt(), ends.max_opt()].map(|end| end.copied().map(i128::from))
        }
        Statistics::Int64(ends) => {
            [ends.min_opt(), ends.max_opt()].map(|end| end.copied().map(i128::from))
        }
        _ => return false,
    };
    ends.into_iter()
        .all(|end| end.is_some_and(|end| end.abs() < most))
}
