//! Reading any Arrow array as cells or values: Parquet's columns, and an engine's results.

use arrow::array::{Array, AsArray, BooleanArray, ByteView, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::*;
use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;

use super::writer::RowWriter;
use crate::base::{Error, Result};
use crate::value::{Digits, Type, Value, moment, number};

/// An Arrow array whose type has been looked at once, so that each of its cells is written quickly.
#[derive(Default)]
pub struct ArrowColumn<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

/// The buffers of the commonest types.
#[derive(Default)]
enum Values<'a> {
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float(&'a [f64]),
    Decimal64 {
        mantissas: &'a [i64],
        scale: i32,
    },
    Decimal128 {
        mantissas: &'a [i128],
        scale: i32,
    },
    Date(&'a [i32]),
    Micros {
        micros: &'a [i64],
        zoned: bool,
    },
    Text {
        offsets: &'a [i32],
        bytes: &'a [u8],
    },
    LargeText {
        offsets: &'a [i64],
        bytes: &'a [u8],
    },
    TextViews(&'a StringViewArray),
    Booleans(&'a BooleanArray),
    #[default]
    Other,
}

impl<'a> ArrowColumn<'a> {
    pub fn new(array: &'a dyn Array) -> ArrowColumn<'a> {
        let values = match array.data_type() {
            DataType::Int32 => Values::Int32(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Values::Int64(array.as_primitive::<Int64Type>().values()),
            DataType::Float64 => Values::Float(array.as_primitive::<Float64Type>().values()),
            DataType::Decimal64(_, scale) => Values::Decimal64 {
                mantissas: array.as_primitive::<Decimal64Type>().values(),
                scale: (*scale).into(),
            },
            DataType::Decimal128(_, scale) => Values::Decimal128 {
                mantissas: array.as_primitive::<Decimal128Type>().values(),
                scale: (*scale).into(),
            },
            DataType::Date32 => Values::Date(array.as_primitive::<Date32Type>().values()),
            DataType::Timestamp(TimeUnit::Microsecond, zone) => Values::Micros {
                micros: array.as_primitive::<TimestampMicrosecondType>().values(),
                zoned: zone.is_some(),
            },
            DataType::Utf8 => Values::Text {
                offsets: array.as_string::<i32>().value_offsets(),
                bytes: array.as_string::<i32>().value_data(),
            },
            DataType::LargeUtf8 => Values::LargeText {
                offsets: array.as_string::<i64>().value_offsets(),
                bytes: array.as_string::<i64>().value_data(),
            },
            DataType::Utf8View => Values::TextViews(array.as_string_view()),
            DataType::Boolean => Values::Booleans(array.as_boolean()),
            _ => Values::Other,
        };
        ArrowColumn {
            nulls: array.nulls(),
            values,
        }
    }

    /// Writes what [`value_at`] gives for `row`, or gives false if the cell is not a common one.
    /// The default column has no common cell.
    #[inline(always)]
    pub fn try_write(&self, row: usize, out: &mut RowWriter) -> bool {
        match self.values {
            _ if self.nulls.is_some_and(|nulls| nulls.is_null(row)) => out.null(),
            Values::Int32(integers) => out.filled().integer(integers[row].into()),
            Values::Int64(integers) => out.filled().integer(integers[row]),
            Values::Float(floats) => out.filled().float(floats[row]),
            Values::Decimal64 { mantissas, scale } => {
                out.filled().decimal(mantissas[row].into(), scale)
            }
            Values::Decimal128 { mantissas, scale } => out.filled().decimal(mantissas[row], scale),
            Values::Date(days) if !is_infinite_date(days[row]) => {
                out.filled().date(days[row].into())
            }
            Values::Micros { micros, zoned } if !is_infinite_timestamp(micros[row]) => {
                out.filled().timestamp(micros[row].into(), zoned)
            }
            Values::Text { offsets, bytes } => out
                .filled()
                .utf8_within(bytes, offsets[row] as usize..offsets[row + 1] as usize),
            Values::LargeText { offsets, bytes } => out
                .filled()
                .utf8_within(bytes, offsets[row] as usize..offsets[row + 1] as usize),
            Values::TextViews(texts) => write_view(texts, row, out),
            Values::Booleans(truths) => out.filled().boolean(truths.value(row)),
            _ => return false,
        }
        true
    }
}

/// A view holds short text itself, after its length, and points into a buffer for any longer.
#[inline(always)]
fn write_view(texts: &StringViewArray, row: usize, out: &mut RowWriter) {
    let raw = texts.views()[row];
    let view = ByteView::from(raw);
    let length = view.length as usize;
    if view.length <= MAX_INLINE_VIEW_LEN {
        return out.filled().short_utf8((raw >> 32).to_le_bytes(), length);
    }
    let start = view.offset as usize;
    out.filled().utf8_within(
        &texts.data_buffers()[view.buffer_index as usize],
        start..start + length,
    );
}

/// DuckDB writes infinity as the largest number, in its results and in its Parquet files.
fn is_infinite_date(days: i32) -> bool {
    days.unsigned_abs() == i32::MAX.unsigned_abs()
}

fn is_infinite_timestamp(micros: i64) -> bool {
    micros.unsigned_abs() == i64::MAX.unsigned_abs()
}

fn unit_nanos(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => moment::SECOND,
        TimeUnit::Millisecond => moment::MILLISECOND,
        TimeUnit::Microsecond => moment::MICROSECOND,
        TimeUnit::Nanosecond => 1,
    }
}

/// The type of the values that [`value_at`] gives, or `None` if it cannot read this type.
pub fn value_type(data_type: &DataType) -> Option<Type> {
    use DataType::*;
    let digits = |unit| Some(9 - unit_nanos(unit).ilog10() as u8);
    Some(match data_type {
        Boolean => Type::Boolean,
        Int8 | Int16 | Int32 | Int64 => Type::signed(8 * data_type.primitive_width()? as u32),
        UInt8 | UInt16 | UInt32 | UInt64 => Type::unsigned(8 * data_type.primitive_width()? as u32),
        Float16 | Float32 => Type::Real,
        Float64 => Type::Float,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => Type::Decimal(Some(Digits {
            precision: (*precision).into(),
            scale: (*scale).into(),
        })),
        Null | Utf8 | LargeUtf8 | Utf8View => Type::TEXT,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Binary,
        Date32 | Date64 => Type::Date,
        Time32(unit) | Time64(unit) => Type::Time {
            digits: digits(unit),
        },
        Timestamp(unit, zone) => Type::Timestamp {
            digits: digits(unit),
            zoned: zone.is_some(),
        },
        Duration(_) | Interval(_) => Type::Interval,
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            Type::Array(Box::new(value_type(item.data_type())?))
        }
        Struct(fields) => fields
            .iter()
            .all(|field| value_type(field.data_type()).is_some())
            .then_some(Type::Json)?,
        Map(entries, _) => value_type(entries.data_type())?,
        Dictionary(_, values) => value_type(values)?,
        // As in SQLite, each cell is compared as what it is, whatever its column declares.
        Union(fields, _) => fields
            .iter()
            .all(|(_, field)| value_type(field.data_type()).is_some())
            .then_some(Type::TEXT)?,
        _ => return None,
    })
}

/// The value of one cell, exactly.
pub fn value_at(array: &dyn Array, row: usize) -> Result<Value> {
    use DataType::*;
    use TimeUnit::*;
    if array.data_type() == &Null || array.is_null(row) {
        return Ok(Value::Null);
    }
    macro_rules! at {
        ($arrow:ty) => {
            array.as_primitive::<$arrow>().value(row)
        };
    }
    let items = |items: &dyn Array| {
        (0..items.len())
            .map(|index| value_at(items, index))
            .collect::<Result<Vec<_>>>()
    };
    Ok(match array.data_type() {
        Boolean => Value::Boolean(array.as_boolean().value(row)),
        Int8 => Value::integer(at!(Int8Type)),
        Int16 => Value::integer(at!(Int16Type)),
        Int32 => Value::integer(at!(Int32Type)),
        Int64 => Value::integer(at!(Int64Type)),
        UInt8 => Value::integer(at!(UInt8Type)),
        UInt16 => Value::integer(at!(UInt16Type)),
        UInt32 => Value::integer(at!(UInt32Type)),
        UInt64 => Value::integer(at!(UInt64Type)),
        Float16 => Value::Real(at!(Float16Type).to_f32()),
        Float32 => Value::Real(at!(Float32Type)),
        Float64 => Value::Float(at!(Float64Type)),
        Decimal32(_, scale) => {
            Value::Number(number::scaled(at!(Decimal32Type).into(), (*scale).into()))
        }
        Decimal64(_, scale) => {
            Value::Number(number::scaled(at!(Decimal64Type).into(), (*scale).into()))
        }
        Decimal128(_, scale) => Value::Number(number::scaled(at!(Decimal128Type), (*scale).into())),
        Decimal256(_, scale) => {
            let mantissa = BigInt::from_signed_bytes_le(&at!(Decimal256Type).to_le_bytes());
            Value::Number(BigDecimal::new(mantissa, (*scale).into()))
        }
        Utf8 => Value::text(array.as_string::<i32>().value(row)),
        LargeUtf8 => Value::text(array.as_string::<i64>().value(row)),
        Utf8View => Value::text(array.as_string_view().value(row)),
        Binary => Value::Binary(array.as_binary::<i32>().value(row).to_vec()),
        LargeBinary => Value::Binary(array.as_binary::<i64>().value(row).to_vec()),
        BinaryView => Value::Binary(array.as_binary_view().value(row).to_vec()),
        FixedSizeBinary(_) => Value::Binary(array.as_fixed_size_binary().value(row).to_vec()),
        Date32 => match at!(Date32Type) {
            days if is_infinite_date(days) => Value::Forever { future: days > 0 },
            days => Value::Date(days.into()),
        },
        Date64 => {
            let moment = Value::Local(i128::from(at!(Date64Type)) * moment::MILLISECOND);
            Type::Date.store(&moment).unwrap_or(moment)
        }
        Time32(Second) => Value::Time(i64::from(at!(Time32SecondType)) * 1_000_000_000),
        Time32(_) => Value::Time(i64::from(at!(Time32MillisecondType)) * 1_000_000),
        Time64(Nanosecond) => Value::Time(at!(Time64NanosecondType)),
        Time64(_) => {
            let nanos = at!(Time64MicrosecondType).checked_mul(1000);
            Value::Time(nanos.ok_or_else(|| Error::new("a time of day is out of range"))?)
        }
        Timestamp(unit, zone) => {
            let ticks = match unit {
                Second => at!(TimestampSecondType),
                Millisecond => at!(TimestampMillisecondType),
                Microsecond => at!(TimestampMicrosecondType),
                Nanosecond => at!(TimestampNanosecondType),
            };
            match i128::from(ticks) * unit_nanos(unit) {
                _ if *unit == Microsecond && is_infinite_timestamp(ticks) => {
                    Value::Forever { future: ticks > 0 }
                }
                nanos if zone.is_some() => Value::Instant(nanos),
                nanos => Value::Local(nanos),
            }
        }
        Duration(unit) => {
            let ticks = match unit {
                Second => at!(DurationSecondType),
                Millisecond => at!(DurationMillisecondType),
                Microsecond => at!(DurationMicrosecondType),
                Nanosecond => at!(DurationNanosecondType),
            };
            Value::Interval {
                months: 0,
                days: 0,
                nanos: i128::from(ticks) * unit_nanos(unit),
            }
        }
        Interval(IntervalUnit::YearMonth) => Value::Interval {
            months: at!(IntervalYearMonthType),
            days: 0,
            nanos: 0,
        },
        Interval(IntervalUnit::DayTime) => {
            let IntervalDayTime { days, milliseconds } = at!(IntervalDayTimeType);
            Value::Interval {
                months: 0,
                days,
                nanos: i128::from(milliseconds) * moment::MILLISECOND,
            }
        }
        Interval(IntervalUnit::MonthDayNano) => {
            let IntervalMonthDayNano {
                months,
                days,
                nanoseconds,
            } = at!(IntervalMonthDayNanoType);
            Value::Interval {
                months,
                days,
                nanos: nanoseconds.into(),
            }
        }
        List(_) => Value::Array(items(&array.as_list::<i32>().value(row))?),
        LargeList(_) => Value::Array(items(&array.as_list::<i64>().value(row))?),
        FixedSizeList(..) => Value::Array(items(&array.as_fixed_size_list().value(row))?),
        Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            Value::Object(
                members
                    .map(|(field, column)| Ok((field.name().clone(), value_at(column, row)?)))
                    .collect::<Result<_>>()?,
            )
        }
        Map(..) => {
            let entries = array.as_map().value(row);
            let names = items(entries.column(0))?
                .into_iter()
                .map(|name| name.to_string());
            Value::Object(names.zip(items(entries.column(1))?).collect())
        }
        Union(..) => value_at(&array.as_union().value(row), 0)?,
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let index = value_at(dictionary.keys(), row)?
                .decimal()
                .and_then(|key| bigdecimal::ToPrimitive::to_usize(&key));
            let index = index.filter(|index| *index < dictionary.values().len());
            value_at(
                dictionary.values(),
                index.ok_or_else(|| Error::new("a dictionary's key is out of range"))?,
            )?
        }
        other => {
            return Err(Error::new(format!(
                "values of the type {other} cannot be compared"
            )));
        }
    })
}
