//! Building one staged column.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::DataType;
use chrono_tz::Tz;

use super::layout::{Layout, MAX_DAYS, Native};
use crate::base::{Error, Result, Shelf};
use crate::rows::{Cell, Decoded};
use crate::sql::SqlType;
use crate::value::{ColumnStats, Kind, SmallDecimal, Value, exact, moment};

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

pub(super) struct ColumnWriter {
    layout: Layout,
    /// The kind of cell that is its own native part. `None` if each has to be shifted by a zone.
    usual_kind: Option<Kind>,
    has_fixed_scale: bool,
    /// A cell of more bytes than this is set aside.
    max_cell_bytes: usize,
    native: Builder,
    /// Filled only up to the last cell that needed it.
    stored: LargeBinaryBuilder,
    /// Reused for each stored part.
    encoded: Vec<u8>,
    /// The rows of the current batch, and the size of their cells that vary in size.
    rows: usize,
    bytes: usize,
    pub stats: ColumnStats,
    pub has_stored: bool,
    pub large_cells: Shelf,
}

impl ColumnWriter {
    pub fn new(layout: Layout, max_cell_bytes: usize) -> ColumnWriter {
        let kind = layout.value_type.kind();
        ColumnWriter {
            usual_kind: (kind != Kind::Local || layout.zone == Tz::UTC).then_some(kind),
            has_fixed_scale: layout.has_fixed_scale(),
            max_cell_bytes,
            native: Builder::new(layout.sql, 0, 0),
            layout,
            stored: LargeBinaryBuilder::with_capacity(0, 0),
            encoded: Vec::new(),
            rows: 0,
            bytes: 0,
            stats: ColumnStats::default(),
            has_stored: false,
            large_cells: Shelf::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds any value.
    pub fn value(&mut self, stored: &Value) {
        match stored {
            Value::Null => return self.null(),
            Value::Text(text) if self.is_plain_text() => {
                return self.usual(Kind::Text, Native::Text(text.into()));
            }
            _ => {}
        }
        let value = self.layout.interpret(stored);
        self.stats.add(&value);
        let native = self.layout.native(&value);
        self.stats.unrepresentable += u64::from(native.is_none() && !value.is_null());
        let is_given_back = matches!(native, Some((_, true))) && value.kind() == stored.kind();
        if !is_given_back {
            self.store(|out| exact::write(stored, out));
        }
        self.append(native.map(|(native, _)| native));
    }

    /// Adds a cell as [`ColumnWriter::value`] would add its value. For common cells it makes no
    /// such value, which would be most of the cost.
    #[inline]
    pub fn cell(&mut self, cell: Cell) -> Result<()> {
        if cell.bytes().len() > self.max_cell_bytes {
            return self.set_aside(cell);
        }
        match (cell.decode(), self.layout.sql) {
            (Decoded::Null, _) => self.null(),
            (Decoded::Absent, _) => {
                self.stats.kinds.add(Kind::Absent);
                self.store(|out| out.extend(exact::ABSENT));
                self.append(None);
            }
            (Decoded::Text(text), _) if self.is_plain_text() => {
                self.usual(Kind::Text, Native::Text(text.as_str().into()))
            }
            (Decoded::Text(text), _) if let Some(mantissa) = self.read_number(text.as_bytes()) => {
                self.store(|out| exact::write_text(text.as_str(), out));
                self.usual(Kind::Number, Native::Whole(mantissa));
            }
            (Decoded::Number { mantissa, scale }, _)
                if let Some(native) = self.native_mantissa(SmallDecimal { mantissa, scale }) =>
            {
                if !self.gives_scale_back(SmallDecimal { mantissa, scale }) {
                    self.store(|out| exact::write(&cell.to_value(), out));
                }
                self.usual(Kind::Number, Native::Whole(native));
            }
            (Decoded::Boolean(truth), SqlType::Boolean) => {
                self.usual(Kind::Boolean, Native::Boolean(truth))
            }
            (Decoded::Float(float), SqlType::Double) => {
                self.usual(Kind::Float, Native::Double(float))
            }
            (Decoded::Uuid(bits), SqlType::Uuid) => self.usual(Kind::Uuid, Native::Uuid(bits)),
            (Decoded::Date(days), SqlType::Date) if i128::from(days).abs() < MAX_DAYS => {
                self.usual(Kind::Date, Native::Whole(days.into()))
            }
            (Decoded::Timestamp { micros, zoned }, SqlType::Timestamp) => {
                self.timestamp(cell, micros, zoned)
            }
            (Decoded::JsonText(text), _) if self.layout.reading.is_none() => {
                self.json(text.as_str())
            }
            _ => self.value(&cell.to_value()),
        }
        Ok(())
    }

    fn is_plain_text(&self) -> bool {
        self.usual_kind == Some(Kind::Text) && self.layout.reading.is_none()
    }

    /// The native mantissa of text that is read as a plainly written number.
    #[inline]
    fn read_number(&self, text: &[u8]) -> Option<i128> {
        let reading = self.layout.reading.as_ref()?;
        if self.usual_kind != Some(Kind::Number) || reading.has_format() {
            return None;
        }
        self.native_mantissa(SmallDecimal::parse(text)?)
    }

    /// `None` if the number needs a closer look, or the column holds no decimals.
    #[inline]
    fn native_mantissa(&self, number: SmallDecimal) -> Option<i128> {
        let (whole, scale) = self.layout.sql.digits()?;
        let shift = u32::from(scale).checked_sub(u32::try_from(number.scale).ok()?)?;
        let native = match shift {
            0 => number.mantissa,
            _ => number.mantissa.checked_mul(POWERS[shift as usize])?,
        };
        let limit = match self.layout.sql {
            SqlType::Integer => i64::MAX.into(),
            _ => POWERS[usize::from(whole + scale)],
        };
        (native.unsigned_abs() < limit.unsigned_abs()).then_some(native)
    }

    /// Whether reading the native part back gives `number` with just its own trailing zeros.
    #[inline]
    fn gives_scale_back(&self, number: SmallDecimal) -> bool {
        match self.layout.sql.digits() {
            Some((_, scale)) if self.has_fixed_scale => number.scale == i32::from(scale),
            _ => number.scale == 0 || number.mantissa % 10 != 0,
        }
    }

    #[inline]
    fn timestamp(&mut self, cell: Cell, micros: i64, zoned: bool) {
        let kind = if zoned { Kind::Instant } else { Kind::Local };
        let nanos = i128::from(micros) * moment::MICROSECOND;
        if self.usual_kind == Some(kind) && nanos.abs() < MAX_DAYS * moment::DAY {
            self.usual(kind, Native::Whole(micros.into()));
        } else {
            self.value(&cell.to_value());
        }
    }

    /// JSON that parses is its own native part.
    fn json(&mut self, text: &str) {
        match Value::json_cell(text) {
            value @ Value::Json(_) if self.usual_kind == Some(Kind::Json) => {
                self.stats.add(&value);
                self.append(Some(Native::Text(text.into())));
            }
            value => self.value(&value),
        }
    }

    /// Stages only the address of a large cell. With no native part, it counts as unrepresentable,
    /// so it is compared by its value and never by SQL.
    #[cold]
    fn set_aside(&mut self, cell: Cell) -> Result<()> {
        self.stats.add(&self.layout.interpret(&cell.to_value()));
        self.stats.unrepresentable += 1;
        let address = self.large_cells.put(cell.bytes())?;
        self.store(|out| {
            out.push(exact::NO_VALUE);
            out.extend(address);
        });

        self.append(None);
        Ok(())
    }

    #[inline]
    fn null(&mut self) {
        self.stats.kinds.add(Kind::Null);
        self.append(None);
    }

    #[inline]
    fn usual(&mut self, kind: Kind, native: Native) {
        self.stats.kinds.add(kind);
        self.stats.filled += 1;
        self.append(Some(native));
    }

    /// Gives the next cell the stored part that `write` writes.
    fn store(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.encoded.clear();
        write(&mut self.encoded);
        self.stored.append_nulls(self.rows - self.stored.len());
        self.stored.append_value(&self.encoded);
        self.bytes += self.encoded.len();
        self.has_stored = true;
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

    /// The batch's native part, and its stored part if any cell so far has had one.
    pub fn finish_batch(&mut self) -> Result<(ArrayRef, Option<ArrayRef>)> {
        let built: ArrayRef =
            with_builder!(&mut self.native, builder => Arc::new(builder.finish()));
        let native = retyped(&built, self.layout.sql.arrow())?;
        let mut stored = None;
        if self.has_stored {
            self.stored.append_nulls(self.rows - self.stored.len());
            stored = Some(Arc::new(self.stored.finish()) as ArrayRef);
        }
        // The next batch is likely to be as large. Growing would copy it, and leave half its room
        // unused.
        let expected_bytes = (self.bytes + self.bytes / 16).min(BATCH_BYTES);
        self.native = Builder::new(self.layout.sql, self.rows, expected_bytes);
        self.rows = 0;
        self.bytes = 0;
        Ok((native, stored))
    }
}

/// The powers of ten that fit 128 bits.
const POWERS: [i128; 39] = {
    let (mut powers, mut index) = ([1; 39], 1);
    while index < 39 {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// The same buffers under `data_type`, as when 64-bit integers are timestamps.
fn retyped(array: &ArrayRef, data_type: DataType) -> Result<ArrayRef> {
    if array.data_type() == &data_type {
        return Ok(array.clone());
    }
    let data = array.to_data().into_builder().data_type(data_type).build();
    data.map(make_array)
        .map_err(|cause| Error::bug(format!("staging failed: {cause}")))
}
