//! The types in which an engine holds cells.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};

use crate::value::{Digits, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlType {
    Boolean,
    Integer,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Real,
    Double,
    Text,
    Binary,
    Date,
    Time,
    Timestamp,
    TimestampNanos,
    /// Held as text, since an engine calls a month equal to 30 days.
    Interval,
    Uuid,
    Json,
}

impl SqlType {
    pub const MAX_DIGITS: u8 = 38;
    /// For decimals with no declared limit: room for 18 whole and 9 fraction digits, and for
    /// arithmetic on them.
    pub const OPEN_DECIMAL: SqlType = SqlType::Decimal {
        precision: 38,
        scale: 9,
    };

    /// The type that holds the usual values of `value_type`.
    pub fn of(value_type: &Type) -> SqlType {
        match value_type {
            Type::Text { .. }
            | Type::Enum(_)
            | Type::ServerText
            | Type::Untyped
            | Type::Any
            | Type::ObjectId => SqlType::Text,
            Type::Integer { most, .. } if *most == i128::from(u64::MAX) => SqlType::Decimal {
                precision: 20,
                scale: 0,
            },
            Type::Integer { .. } => SqlType::Integer,
            Type::Decimal(Some(Digits {
                precision: precision @ 1..=38,
                scale,
            })) if (0..=*precision).contains(scale) => SqlType::Decimal {
                precision: *precision as u8,
                scale: *scale as u8,
            },
            Type::Decimal(_) => SqlType::OPEN_DECIMAL,
            Type::Real => SqlType::Real,
            Type::Float => SqlType::Double,
            Type::Boolean => SqlType::Boolean,
            Type::Date => SqlType::Date,
            Type::Time { .. } => SqlType::Time,
            Type::Timestamp { .. } => SqlType::Timestamp,
            Type::Interval => SqlType::Interval,
            Type::Uuid => SqlType::Uuid,
            Type::Binary => SqlType::Binary,
            Type::Json | Type::Array(_) => SqlType::Json,
        }
    }

    /// Whole and fraction digits, for the exact number types.
    pub fn digits(self) -> Option<(u8, u8)> {
        match self {
            SqlType::Integer => Some((19, 0)),
            SqlType::Decimal { precision, scale } => Some((precision - scale, scale)),
            _ => None,
        }
    }

    pub fn arrow(self) -> DataType {
        match self {
            SqlType::Boolean => DataType::Boolean,
            SqlType::Integer => DataType::Int64,
            SqlType::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            SqlType::Real => DataType::Float32,
            SqlType::Double => DataType::Float64,
            SqlType::Text | SqlType::Json | SqlType::Interval => DataType::LargeUtf8,
            SqlType::Binary => DataType::LargeBinary,
            SqlType::Date => DataType::Date32,
            SqlType::Time => DataType::Time64(TimeUnit::Microsecond),
            SqlType::Timestamp => {
                DataType::Timestamp(TimeUnit::Microsecond, Some(Arc::from("UTC")))
            }
            // With a zone, the engine would cut these to microseconds on the way in.
            SqlType::TimestampNanos => DataType::Timestamp(TimeUnit::Nanosecond, None),
            SqlType::Uuid => DataType::FixedSizeBinary(16),
        }
    }
}

/// The type's name in DuckDB's SQL.
impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            SqlType::Decimal { precision, scale } => {
                return write!(f, "DECIMAL({precision},{scale})");
            }
            SqlType::Boolean => "BOOLEAN",
            SqlType::Integer => "BIGINT",
            SqlType::Real => "FLOAT",
            SqlType::Double => "DOUBLE",
            SqlType::Text | SqlType::Json | SqlType::Interval => "VARCHAR",
            SqlType::Binary => "BLOB",
            SqlType::Date => "DATE",
            SqlType::Time => "TIME",
            SqlType::Timestamp => "TIMESTAMPTZ",
            SqlType::TimestampNanos => "TIMESTAMP_NS",
            SqlType::Uuid => "UUID",
        })
    }
}
