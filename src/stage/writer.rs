//! Building one staged column.
//!
//! [`ColumnWriter::value`] takes anything. The other methods do the same for common cells without making a
//! [`Value`], which is most of the cost of reading a table.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::DataType;
use chrono_tz::Tz;

use super::layout::{MAX_DAYS, Native};
use super::{Layout, SqlType};
use crate::base::{Error, Result};
use crate::value::{ColumnStats, Kind, Value, moment, number};

/// Large cells end a batch early.
pub(super) const BATCH_BYTES: usize = 4 << 20;

enum Builder {
    Boolean(BooleanBuilder),
    Days(Int32Builder),
    Long(Int64Builder),
    Decimal(Decimal128Builder),
    Real(Float32Builder),
    Double(Float64Builder),
    Text(LargeStringBuilder),
    Binary(LargeBinaryBuilder),
    Uuid(FixedSizeBinaryBuilder),
}

impl Builder {
    fn new(sql: SqlType, rows: usize, bytes: usize) -> Builder {
        match sql {
            SqlType::Boolean => Builder::Boolean(BooleanBuilder::with_capacity(rows)),
            SqlType::Date => Builder::Days(Int32Builder::with_capacity(rows)),
            SqlType::Integer | SqlType::Time | SqlType::Timestamp | SqlType::TimestampNanos => {
                Builder::Long(Int64Builder::with_capacity(rows))
            }
            SqlType::Decimal { .. } => Builder::Decimal(Decimal128Builder::with_capacity(rows)),
            SqlType::Real => Builder::Real(Float32Builder::with_capacity(rows)),
            SqlType::Double => Builder::Double(Float64Builder::with_capacity(rows)),
            SqlType::Text | SqlType::Json | SqlType::Interval => {
                Builder::Text(LargeStringBuilder::with_capacity(rows, bytes))
            }
            SqlType::Binary => Builder::Binary(LargeBinaryBuilder::with_capacity(rows, bytes)),
            SqlType::Uuid => Builder::Uuid(FixedSizeBinaryBuilder::with_capacity(rows, 16)),
        }
    }
}

macro_rules! with_builder {
    ($builder:expr, $each:ident => $action:expr) => {
        match $builder {
            Builder::Boolean($each) => $action,
            Builder::Days($each) => $action,
            Builder::Long($each) => $action,
            Builder::Decimal($each) => $action,
            Builder::Real($each) => $action,
            Builder::Double($each) => $action,
            Builder::Text($each) => $action,
            Builder::Binary($each) => $action,
            Builder::Uuid($each) => $action,
        }
    };
}

pub struct ColumnWriter {
    layout: Layout,
    /// The kind that the shortcuts take, or `None` when every cell needs the long way.
    usual: Option<Kind>,
    fixed_scale: bool,
    native: Builder,
    /// Filled only up to the last cell that needed it.
    stored: LargeBinaryBuilder,
    rows: usize,
    pub(super) bytes: usize,
    pub(super) stats: ColumnStats,
    pub(super) any_stored: bool,
}

impl ColumnWriter {
    pub(super) fn new(layout: Layout) -> ColumnWriter {
        let native = Builder::new(layout.sql, 0, 0);
        let kind = layout.value_type.kind();
        ColumnWriter {
            usual: (kind != Kind::Local || layout.zone == Tz::UTC).then_some(kind),
            fixed_scale: layout.has_fixed_scale(),
            layout,
            native,
            stored: LargeBinaryBuilder::with_capacity(0, 0),
            rows: 0,
            bytes: 0,
            stats: ColumnStats::default(),
            any_stored: false,
        }
    }

    pub fn value(&mut self, stored: &Value) {
        match stored {
            Value::Null => return self.null(),
            Value::Text(text) if self.layout.reading.is_none() && self.is_text() => {
                return self.text(text);
            }
            _ => {}
        }
        let value = self.layout.interpret(stored);
        self.stats.add(&value);
        let native = self.layout.native(&value);
        self.stats.unrepresentable += u64::from(native.is_none() && !value.is_null());
        if !native
            .as_ref()
            .is_some_and(|(_, whole)| *whole && value.kind() == stored.kind())
        {
            self.keep(stored);
        }
        self.append(native.map(|(native, _)| native));
    }

    fn is_text(&self) -> bool {
        self.usual == Some(Kind::Text)
    }

    fn keep(&mut self, stored: &Value) {
        // Writing to a vector cannot fail. If it did, no bytes would be an error on reading, never a NULL.
        let bytes = postcard::to_stdvec(stored).unwrap_or_default();
        self.stored.append_nulls(self.rows - self.stored.len());
        self.stored.append_value(&bytes);
        self.bytes += bytes.len();
        self.any_stored = true;
    }

    #[inline]
    fn append(&mut self, native: Option<Native>) {
        self.rows += 1;
        match (&mut self.native, native) {
            (Builder::Boolean(builder), Some(Native::Boolean(truth))) => {
                builder.append_value(truth)
            }
            (Builder::Days(builder), Some(Native::Whole(days))) => {
                builder.append_value(days as i32)
            }
            (Builder::Long(builder), Some(Native::Whole(whole))) => {
                builder.append_value(whole as i64)
            }
            (Builder::Decimal(builder), Some(Native::Whole(mantissa))) => {
                builder.append_value(mantissa)
            }
            (Builder::Real(builder), Some(Native::Real(real))) => builder.append_value(real),
            (Builder::Double(builder), Some(Native::Double(float))) => builder.append_value(float),
            (Builder::Text(builder), Some(Native::Text(text))) => {
                self.bytes += text.len();
                builder.append_value(text);
            }
            (Builder::Binary(builder), Some(Native::Binary(bytes))) => {
                self.bytes += bytes.len();
                builder.append_value(bytes);
            }
            (Builder::Uuid(builder), Some(Native::Uuid(bits))) => {
                _ = builder.append_value(bits.to_be_bytes())
            }
            (builder, None) => with_builder!(builder, builder => builder.append_null()),
            // The column comes out a row short, which fails the batch.
            (_, Some(_)) => {}
        }
    }

    #[inline]
    fn usual(&mut self, kind: Kind, native: Native) {
        self.stats.kinds.add(kind);
        self.stats.filled += 1;
        self.append(Some(native));
    }

    #[inline]
    pub fn null(&mut self) {
        self.stats.kinds.add(Kind::Null);
        self.append(None);
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        match &self.layout.reading {
            None if self.is_text() => self.usual(Kind::Text, Native::Text(text.into())),
            Some(reading)
                if self.usual == Some(Kind::Number)
                    && !reading.has_format()
                    && number::is_plain(text) =>
            {
                let exact = rust_decimal::Decimal::from_str_exact(text).ok();
                match exact.and_then(|exact| self.mantissa(exact.mantissa(), exact.scale())) {
                    Some((mantissa, _)) => {
                        self.keep(&Value::text(text));
                        self.usual(Kind::Number, Native::Whole(mantissa));
                    }
                    None => self.value(&Value::text(text)),
                }
            }
            _ => self.value(&Value::text(text)),
        }
    }

    pub fn json(&mut self, text: &str) {
        match Value::json_cell(text) {
            value @ Value::Json(_) if self.usual == Some(Kind::Json) => {
                self.stats.add(&value);
                self.append(Some(Native::Text(text.into())));
            }
            value => self.value(&value),
        }
    }

    #[inline]
    pub fn integer(&mut self, integer: i64) {
        match self.layout.sql {
            SqlType::Integer => self.usual(Kind::Number, Native::Whole(integer.into())),
            _ => self.decimal(integer.into(), 0),
        }
    }

    /// `mantissa` × 10⁻ˢᶜᵃˡᵉ
    #[inline]
    pub fn decimal(&mut self, mantissa: i128, scale: u32) {
        match self.mantissa(mantissa, scale) {
            Some((mantissa, true)) => self.usual(Kind::Number, Native::Whole(mantissa)),
            _ => self.value(&Value::Number(number::scaled(mantissa, scale.into()))),
        }
    }

    /// The native mantissa, and whether it gives the scale back.
    #[inline]
    fn mantissa(&self, mantissa: i128, scale: u32) -> Option<(i128, bool)> {
        let (whole, own_scale) = self.layout.sql.digits()?;
        let native = mantissa
            .checked_mul(*POWERS.get(u32::from(own_scale).checked_sub(scale)? as usize)?)?;
        let most = if self.layout.sql == SqlType::Integer {
            i64::MAX.into()
        } else {
            POWERS[usize::from(whole + own_scale)]
        };
        let shown = if self.fixed_scale {
            scale == u32::from(own_scale)
        } else {
            scale == 0 || mantissa % 10 != 0
        };
        (native.unsigned_abs() < most.unsigned_abs()).then_some((native, shown))
    }

    #[inline]
    pub fn float(&mut self, float: f64) {
        match self.layout.sql {
            SqlType::Double => self.usual(Kind::Float, Native::Double(float)),
            _ => self.value(&Value::Float(float)),
        }
    }

    #[inline]
    pub fn date(&mut self, days: i64) {
        match self.layout.sql {
            SqlType::Date if i128::from(days).abs() < MAX_DAYS => {
                self.usual(Kind::Date, Native::Whole(days.into()))
            }
            _ => self.value(&Value::Date(days)),
        }
    }

    /// Microseconds from 1970.
    #[inline]
    pub fn timestamp(&mut self, micros: i128, zoned: bool) {
        let kind = if zoned { Kind::Instant } else { Kind::Local };
        let nanos = micros * moment::MICROSECOND;
        if self.layout.sql == SqlType::Timestamp
            && self.usual == Some(kind)
            && nanos.abs() < MAX_DAYS * moment::DAY
        {
            self.usual(kind, Native::Whole(micros));
        } else {
            self.value(&if zoned {
                Value::Instant(nanos)
            } else {
                Value::Local(nanos)
            });
        }
    }

    /// The native part, and the stored part if any cell so far has had one.
    pub(super) fn finish(&mut self) -> Result<(ArrayRef, Option<ArrayRef>)> {
        let built: ArrayRef =
            with_builder!(&mut self.native, builder => Arc::new(builder.finish()));
        let native = retyped(&built, self.layout.sql.arrow())?;
        let stored = self.any_stored.then(|| {
            self.stored.append_nulls(self.rows - self.stored.len());
            Arc::new(self.stored.finish()) as ArrayRef
        });
        // The next batch is likely to be as large, and growing would copy it and leave half its room unused.
        self.native = Builder::new(
            self.layout.sql,
            self.rows,
            (self.bytes + self.bytes / 16).min(BATCH_BYTES),
        );
        (self.rows, self.bytes) = (0, 0);
        Ok((native, stored))
    }
}

const POWERS: [i128; 39] = {
    let (mut powers, mut index) = ([1; 39], 1);
    while index < 39 {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

fn retyped(array: &ArrayRef, data_type: DataType) -> Result<ArrayRef> {
    if array.data_type() == &data_type {
        return Ok(array.clone());
    }
    let data = array.to_data().into_builder().data_type(data_type).build();
    data.map(make_array)
        .map_err(|cause| Error::new(format!("staging failed: {cause}")))
}
