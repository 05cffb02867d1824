//! Binary COPY to rows.

use std::fmt::Write;

use bigdecimal::BigDecimal;
use bytes::Buf;

use super::large_objects::{CONTENT_FOLLOWS, NUMBER_FOLLOWS};
use super::types::Wire;
use crate::base::{Error, Result};
use crate::rows::{Encoder, RowWriter};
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

    pub fn message(&mut self, mut bytes: &[u8], out: &mut RowWriter) -> Result<()> {
        let malformed = || Error::new("the server sent a row that is not in COPY's binary format");
        if !std::mem::replace(&mut self.started, true) {
            bytes = bytes.strip_prefix(HEADER).ok_or_else(malformed)?;
        }
        while !bytes.is_empty() {
            match bytes.try_get_i16() {
                Ok(-1) if bytes.is_empty() && !self.ended => self.ended = true,
                Ok(count) if usize::try_from(count) == Ok(self.columns.len()) && !self.ended => {
                    for (name, wire) in self.columns {
                        let Some(cell) = field(&mut bytes).ok_or_else(malformed)? else {
                            out.null();
                            continue;
                        };
                        write(wire, cell, out.filled()).ok_or_else(|| unreadable(name))?;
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

fn unreadable(column: &str) -> Error {
    Error::new(format!(
        "column {column}: the server sent a value that cannot be read, or is not in its `encoding`"
    ))
}

/// The next length-prefixed field. The inner `None` is NULL.
#[inline]
fn field<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match bytes.try_get_i32().ok()? {
        -1 => Some(None),
        length => bytes.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

/// Writes the cell of what [`value`] gives, without making that value if its type is common.
#[inline]
fn write(wire: &Wire, cell: &[u8], out: &mut Encoder) -> Option<()> {
    match wire {
        Wire::Integer => out.integer(integer(cell)?),
        Wire::Text | Wire::Padded => out.text(text(wire, cell)?),
        Wire::Json | Wire::Jsonb => out.json(text(wire, cell)?),
        Wire::Double => out.float(f64::from_be_bytes(cell.try_into().ok()?)),
        Wire::Bytes => out.binary(cell),
        Wire::Numeric => {
            let numeric = Numeric::parse(cell)?;
            match numeric.mantissa() {
                Some(mantissa) => out.decimal(mantissa, numeric.scale.into()),
                None => out.value(&numeric.value()?),
            }
        }
        Wire::Date if let Value::Date(days) = date(cell)? => out.date(days),
        Wire::Timestamp { zoned } if let Some(micros) = micros(integer(cell)?) => {
            out.timestamp(micros, *zoned)
        }
        _ => out.value(&value(wire, cell)?),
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
        Wire::Encoded(encoding, wire) => {
            let text = encoding.decode_without_bom_handling_and_without_replacement(cell)?;
            value(wire, text.as_bytes())?
        }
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

    /// The mantissa at `scale`, if the number is finite and that fits.
    #[inline]
    fn mantissa(&self) -> Option<i128> {
        const MAX_DIGITS: usize = 9;
        if self.digits.len() > MAX_DIGITS || self.sign & !Self::NEGATIVE != 0 {
            return None;
        }
        let mut digits = self.digits.iter().map(|digit| u16::from_be_bytes(*digit));
        let mut shift = self.exponent() + i32::from(self.scale);
        // The last base-10,000 digit may reach up to three zeros past the scale.
        let last = if shift < 0 { digits.next_back() } else { None };
        let mut mantissa = digits.fold(0, |sum, digit| sum * 10_000 + i128::from(digit));
        if let Some(last) = last {
            let unit = *[1, 10, 100, 1000].get(shift.unsigned_abs() as usize)?;
            if last % unit != 0 {
                return None;
            }
            mantissa = mantissa * i128::from(10_000 / unit) + i128::from(last / unit);
            shift = 0;
        }
        if shift > 0 {
            mantissa = mantissa.checked_mul(10i128.checked_pow(shift.unsigned_abs())?)?;
        }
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
    #[test]
    fn a_numeric_has_the_same_digits_by_the_quick_way_and_the_general_one() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut compared = 0;
        for _ in 0..50_000 {
            let digits: Vec<[u8; 2]> = (0..random.usize(..11))
                .map(|_| *random.choice(&[0u16, 1, 50, 500, 5000, 9999]).unwrap())
                .map(u16::to_be_bytes)
                .collect();
            let sign = if random.bool() { 0 } else { Numeric::NEGATIVE };
            let numeric = Numeric {
                weight: random.i16(-4..11),
                sign,
                scale: random.u16(..30),
                digits: &digits,
            };
            if let Some(mantissa) = numeric.mantissa() {
                let quick = Value::Number(number::scaled(mantissa, numeric.scale.into()));
                assert_eq!(quick.to_string(), numeric.value().unwrap().to_string());
                compared += 1;
            }
        }
        assert!(compared > 10_000);
    }

    /// Seeded fuzzing: cells of the right length with extreme bytes, and then the stream cut
    /// anywhere.
    #[test]
    fn any_bytes_are_read_or_refused_and_a_cut_stream_never_ends() {
        let array = Wire::Array(Box::new(Wire::Numeric));
        let types = [
            (Wire::Numeric, 12),
            (Wire::Date, 4),
            (Wire::Time, 8),
            (Wire::Timestamp { zoned: true }, 8),
            (Wire::Interval, 16),
            (Wire::Jsonb, 3),
            (array, 24),
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..50_000 {
            let (wire, length) = &types[random.usize(..types.len())];
            let cell: Vec<u8> = (0..*length)
                .map(|_| [0, 0, 0, 1, 2, 0x7f, 0x80, 0xff, random.u8(..)][random.usize(..9)])
                .collect();
            let stream = [HEADER, &[0, 1, 0, 0, 0, *length], &cell, &[0xff, 0xff]].concat();
            let decode = |bytes: &[u8]| {
                let columns = [("v", wire)];
                let mut out = RowWriter::new(1, 0, |_| Ok(()));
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
