//! Reading any Arrow array as values: Parquet's columns, and the engine's results.

use arrow::array::{Array, AsArray};
use arrow::datatypes::*;
use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;

use crate::base::{Error, Result};
use crate::value::{Digits, Type, Value, moment, number};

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
        _ => return None,
    })
}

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
        // DuckDB writes infinity as the largest number, in its results and in its Parquet files.
        Date32 => match at!(Date32Type) {
            days if days.unsigned_abs() == i32::MAX.unsigned_abs() => {
                Value::Forever { future: days > 0 }
            }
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
                _ if *unit == Microsecond && ticks.unsigned_abs() == i64::MAX.unsigned_abs() => {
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
