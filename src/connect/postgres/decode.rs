//! Binary COPY to staged cells.

use std::fmt::Write;

use bigdecimal::BigDecimal;
use bytes::Buf;

use super::large_objects::{CONTENT_FOLLOWS, NUMBER_FOLLOWS};
use super::types::Wire;
use crate::base::{Error, Result};
use crate::stage::{BatchWriter, ColumnWriter};
use crate::value::{Value, json, moment, number};

const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// PostgreSQL counts from 2000.
const EPOCH_DAYS: i64 = 10_957;

pub struct Decoder<'a> {
    columns: &'a [(&'a str, &'a Wire)],
    started: bool,
    ended: bool,
}

impl<'a> Decoder<'a> {
    /// Each column's name and form.
    pub fn new(columns: &'a [(&'a str, &'a Wire)]) -> Self {
        Decoder {
            columns,
            started: false,
            ended: false,
        }
    }

    pub fn message(&mut self, mut bytes: &[u8], out: &mut BatchWriter) -> Result<()> {
        let malformed = || Error::new("the server sent a row that is not in COPY's binary format");
        if !std::mem::replace(&mut self.started, true) {
            bytes = bytes.strip_prefix(HEADER).ok_or_else(malformed)?;
        }
        while !bytes.is_empty() {
            match bytes.try_get_i16() {
                Ok(-1) if bytes.is_empty() && !self.ended => self.ended = true,
                Ok(count) if usize::try_from(count) == Ok(self.columns.len()) && !self.ended => {
                    for ((name, wire), column) in self.columns.iter().zip(&mut out.columns) {
                        match field(&mut bytes).ok_or_else(malformed)? {
                            None => column.null(),
                            Some(cell) => write(wire, cell, column).ok_or_else(|| {
                                Error::new(format!(
                                    "column {name}: the server sent a value that cannot be read"
                                ))
                            })?,
                        }
                    }
                    out.end_row()?;
                }
                _ => return Err(malformed()),
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        if self.ended {
            Ok(())
        } else {
            Err(Error::new("the server's rows stopped before their end"))
        }
    }
}

/// The next length-prefixed field. The inner `None` is NULL.
#[inline]
fn field<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match bytes.try_get_i32().ok()? {
        -1 => Some(None),
        length => bytes.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

#[inline]
fn write(wire: &Wire, cell: &[u8], column: &mut ColumnWriter) -> Option<()> {
    match wire {
        Wire::Integer => column.integer(integer(cell)?),
        Wire::Text | Wire::Padded => column.text(text(wire, cell)?),
        Wire::Json | Wire::Jsonb => column.json(text(wire, cell)?),
        Wire::Double => column.float(f64::from_be_bytes(cell.try_into().ok()?)),
        Wire::Numeric => match Numeric::parse(cell)? {
            ref numeric if let Some(mantissa) = numeric.small() => {
                column.decimal(mantissa, numeric.scale.into())
            }
            numeric => column.value(&numeric.value()?),
        },
        Wire::Date if let Value::Date(days) = date(cell)? => column.date(days),
        Wire::Timestamp { zoned } if let Some(micros) = micros(integer(cell)?) => {
            column.timestamp(micros, *zoned)
        }
        _ => column.value(&value(wire, cell)?),
    }
    Some(())
}

#[inline]
fn integer(cell: &[u8]) -> Option<i64> {
    Some(match cell.len() {
        2 => i16::from_be_bytes(cell.try_into().ok()?).into(),
        4 => i32::from_be_bytes(cell.try_into().ok()?).into(),
        _ => i64::from_be_bytes(cell.try_into().ok()?),
    })
}

#[inline]
fn text<'a>(wire: &Wire, cell: &'a [u8]) -> Option<&'a str> {
    let cell = if matches!(wire, Wire::Jsonb) {
        cell.strip_prefix(&[1])?
    } else {
        cell
    };
    let text = simdutf8::basic::from_utf8(cell).ok()?;
    Some(if matches!(wire, Wire::Padded) {
        text.trim_end_matches(' ')
    } else {
        text
    })
}

#[inline]
fn date(cell: &[u8]) -> Option<Value> {
    Some(match i32::from_be_bytes(cell.try_into().ok()?) {
        days @ (i32::MIN | i32::MAX) => Value::Forever { future: days > 0 },
        days => Value::Date(i64::from(days) + EPOCH_DAYS),
    })
}

/// Microseconds from 1970, or `None` for infinity.
#[inline]
fn micros(sent: i64) -> Option<i128> {
    (sent != i64::MIN && sent != i64::MAX)
        .then(|| i128::from(sent) + i128::from(EPOCH_DAYS) * 86_400_000_000)
}

fn value(wire: &Wire, mut cell: &[u8]) -> Option<Value> {
    Some(match wire {
        Wire::Boolean => Value::Boolean(u8::from_be_bytes(cell.try_into().ok()?) != 0),
        Wire::Integer => Value::integer(integer(cell)?),
        Wire::Oid => Value::integer(u32::from_be_bytes(cell.try_into().ok()?)),
        Wire::Real => Value::Real(f32::from_be_bytes(cell.try_into().ok()?)),
        Wire::Double => Value::Float(f64::from_be_bytes(cell.try_into().ok()?)),
        Wire::Numeric => Numeric::parse(cell)?.value()?,
        Wire::Text | Wire::Padded => Value::text(text(wire, cell)?),
        Wire::Bytes => Value::Binary(cell.to_vec()),
        Wire::LargeObject => match cell.split_first()? {
            (&CONTENT_FOLLOWS, content) => Value::Binary(content.to_vec()),
            (&NUMBER_FOLLOWS, number) => value(&Wire::Oid, number)?,
            _ => return None,
        },
        Wire::Date => date(cell)?,
        Wire::Time => Value::Time(integer(cell)?.checked_mul(1000)?),
        Wire::Timestamp { zoned } => match micros(integer(cell)?) {
            None => Value::Forever {
                future: integer(cell)? > 0,
            },
            Some(micros) if *zoned => Value::Instant(micros * moment::MICROSECOND),
            Some(micros) => Value::Local(micros * moment::MICROSECOND),
        },
        Wire::Interval => match (
            cell.try_get_i64().ok()?,
            cell.try_get_i32().ok()?,
            cell.try_get_i32().ok()?,
        ) {
            (i64::MAX, i32::MAX, i32::MAX) => Value::Forever { future: true },
            (i64::MIN, i32::MIN, i32::MIN) => Value::Forever { future: false },
            (micros, days, months) => Value::Interval {
                months,
                days,
                nanos: i128::from(micros) * moment::MICROSECOND,
            },
        },
        Wire::Uuid => Value::Uuid(u128::from_be_bytes(cell.try_into().ok()?)),
        Wire::Json | Wire::Jsonb => Value::json_cell(text(wire, cell)?),
        Wire::Array(element) => array(element, cell)?,
    })
}

fn array(element: &Wire, mut cell: &[u8]) -> Option<Value> {
    let dimensions = cell
        .try_get_i32()
        .ok()
        .filter(|count| (0..=6).contains(count))?;
    // Whether there are NULLs, and the element's type.
    cell.try_get_i64().ok()?;
    let mut bounds = Vec::new();
    for _ in 0..dimensions {
        bounds.push((
            usize::try_from(cell.try_get_i32().ok()?)
                .ok()
                .filter(|length| *length > 0)?,
            cell.try_get_i32().ok()?,
        ));
    }
    let mut items = Vec::new();
    while !cell.is_empty() {
        items.push(field(&mut cell)?.map_or(Some(Value::Null), |item| value(element, item))?);
    }
    let expected = bounds
        .iter()
        .try_fold(usize::from(dimensions > 0), |total, (length, _)| {
            total.checked_mul(*length)
        });
    if expected != Some(items.len()) {
        return None;
    }
    for (length, _) in bounds.iter().skip(1).rev() {
        items = items
            .chunks(*length)
            .map(|row| Value::Array(row.to_vec()))
            .collect();
    }
    if bounds.iter().all(|(_, lower)| *lower == 1) {
        return Some(Value::Array(items));
    }
    // To PostgreSQL, an array that starts at another index is another value.
    let ranges: String = bounds
        .iter()
        .map(|(length, lower)| format!("[{lower}:{}]", i64::from(*lower) + *length as i64 - 1))
        .collect();
    Some(Value::Other {
        kind: "array".to_owned(),
        text: format!("{ranges}={}", json::spell(&Value::Array(items))),
    })
}

/// Base-10,000 digits, of which the first is worth 10,000 to the power of `weight`.
struct Numeric<'a> {
    weight: i16,
    sign: u16,
    scale: u16,
    digits: &'a [[u8; 2]],
}

impl<'a> Numeric<'a> {
    const NEGATIVE: u16 = 0x4000;

    #[inline]
    fn parse(mut cell: &'a [u8]) -> Option<Self> {
        let (count, weight) = (cell.try_get_u16().ok()?, cell.try_get_i16().ok()?);
        let (sign, scale) = (cell.try_get_u16().ok()?, cell.try_get_u16().ok()?);
        (cell.len() == 2 * usize::from(count)).then_some(Numeric {
            weight,
            sign,
            scale,
            digits: cell.as_chunks().0,
        })
    }

    /// The power of ten that the last digit is worth.
    #[inline]
    fn exponent(&self) -> i32 {
        4 * (i32::from(self.weight) + 1 - self.digits.len() as i32)
    }

    /// The mantissa at `scale`, if it is finite and has at most 16 digits.
    #[inline]
    fn small(&self) -> Option<i128> {
        if self.digits.len() > 4 || self.sign & !Self::NEGATIVE != 0 {
            return None;
        }
        let digits = self.digits.iter().fold(0i64, |sum, digit| {
            sum * 10_000 + i64::from(u16::from_be_bytes(*digit))
        });
        let shift = self.exponent() + i32::from(self.scale);
        let power = 10i64.checked_pow(shift.unsigned_abs())?;
        let mantissa = if shift >= 0 {
            i128::from(digits) * i128::from(power)
        } else {
            (digits % power == 0).then_some(digits / power)?.into()
        };
        Some(if self.sign == Self::NEGATIVE {
            -mantissa
        } else {
            mantissa
        })
    }

    fn value(&self) -> Option<Value> {
        let mut digits = match self.sign {
            0 => "0".to_owned(),
            Self::NEGATIVE => "-0".to_owned(),
            0xC000 => return Some(Value::Float(f64::NAN)),
            0xD000 => return Some(Value::Float(f64::INFINITY)),
            0xF000 => return Some(Value::Float(f64::NEG_INFINITY)),
            _ => return None,
        };
        for digit in self.digits {
            write!(
                digits,
                "{:04}",
                Some(u16::from_be_bytes(*digit)).filter(|digit| *digit < 10_000)?
            )
            .ok()?;
        }
        let exact = BigDecimal::new(digits.parse().ok()?, (-self.exponent()).into());
        Some(Value::Number(exact.with_scale(
            number::fraction_digits(&exact).max(self.scale.into()),
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stage::Layout;
    use crate::value::Type;

    /// Seeded fuzzing: cells of the right length with extreme bytes, and then the stream cut anywhere.
    #[test]
    fn any_bytes_are_read_or_refused_and_a_cut_stream_never_ends() {
        let array = Wire::Array(Box::new(Wire::Numeric));
        let types = [
            (Wire::Numeric, "decimal", 12),
            (Wire::Date, "date", 4),
            (Wire::Time, "time", 8),
            (Wire::Timestamp { zoned: true }, "timestamp", 8),
            (Wire::Interval, "interval", 16),
            (Wire::Jsonb, "json", 3),
            (array, "json", 24),
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..50_000 {
            let (wire, name, length) = &types[random.usize(..types.len())];
            let cell: Vec<u8> = (0..*length)
                .map(|_| [0, 0, 0, 1, 2, 0x7f, 0x80, 0xff, random.u8(..)][random.usize(..9)])
                .collect();
            let stream = [HEADER, &[0, 1, 0, 0, 0, *length], &cell, &[0xff, 0xff]].concat();
            let decode = |bytes: &[u8]| {
                let columns = [("v", wire)];
                let mut out =
                    BatchWriter::new(&[Layout::of(Type::named(name).unwrap())], |_| Ok(()));
                let mut decoder = Decoder::new(&columns);
                decoder
                    .message(bytes, &mut out)
                    .and_then(|()| decoder.finish())
                    .map(|()| out.finish().unwrap().rows)
            };
            assert!(decode(&stream).ok().is_none_or(|rows| rows == 1));
            assert!(decode(&stream[..random.usize(..stream.len())]).is_err());
        }
    }
}
